//! Plots the frame time against the size of the BIM city, with gnuplot.

use std::fs;
use std::path::Path;
use std::process::Command;

use super::measurement::get_median_frame_ms;
use super::report::Row;

/// With fewer data points than this, no curve has two points, and only the script is written.
const MIN_POINT_COUNT: usize = 3;

/// The names of the camera paths. Each has its own dash type.
const PATH_NAMES: [&str; 2] = ["street", "air"];
/// The name and colour of each program, in the order of the data's columns.
const PROGRAMS: [(&str, &str); 3] =
    [("cave", "#2b6cb0"), ("OpenSceneGraph", "#c05621"), ("VTK", "#2f855a")];

pub fn write_svg(svg_path: &Path, adapter_name: &str, rows: &[Row]) {
    let script_path = svg_path.with_extension("gnuplot");
    fs::write(&script_path, format_script(svg_path, adapter_name, rows)).unwrap();
    let point_count = rows.iter().filter_map(|row| row.case.plotted_object_count()).count();
    if point_count < MIN_POINT_COUNT {
        return;
    }
    let status = Command::new("gnuplot").arg(&script_path).status();
    if !status.is_ok_and(|status| status.success()) {
        println!("\ngnuplot failed to run {}.", script_path.display());
    }
}

fn format_script(svg_path: &Path, adapter_name: &str, rows: &[Row]) -> String {
    let mut script = format!(
        "set terminal svg size 640,400 font 'sans,13' background 'white'\nset output {svg_path:?}\n\
         set title {adapter_name:?} noenhanced\nset logscale xy\nset grid\n\
         set key top left Left reverse\nset format '%.0f'\n\
         set xlabel 'Objects'\nset ylabel 'Milliseconds a frame'\n"
    );
    let mut curves = Vec::new();
    for (dash_type, path_name) in (1..).zip(PATH_NAMES) {
        script += &format!("${path_name} << END\n");
        for row in rows.iter().filter(|row| row.path_name == path_name) {
            if let Some(object_count) = row.case.plotted_object_count() {
                let cave_ms = get_median_frame_ms(&row.cave.measurement.report);
                let osg_ms = get_median_frame_ms(&row.osg.measurement.report);
                let vtk_ms = get_median_frame_ms(&row.vtk.measurement.report);
                script += &format!("{object_count} {cave_ms} {osg_ms} {vtk_ms}\n");
            }
        }
        script += "END\n";
        for (column, (program_name, color)) in (2..).zip(PROGRAMS) {
            curves.push(format!(
                "${path_name} using 1:{column} with linespoints pt 7 lw 2 dt {dash_type} \
                 lc '{color}' title '{program_name}, {path_name}'"
            ));
        }
    }
    format!("{script}plot {}", curves.join(", "))
}
