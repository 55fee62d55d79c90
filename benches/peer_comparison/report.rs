//! Prints the results as Markdown tables.

use serde_json::Value;

use super::cases::Case;
use super::cave_runner::CaveResults;
use super::measurement::{Measurement, get_median_frame_ms};
use super::peer_runner::{PeerResults, select_faster_peer};

const TIME_COLUMN_TITLES: [&str; 8] = [
    "Scene",
    "`cave`",
    "OSG",
    "VTK",
    "Image error, `cave` / OSG / VTK",
    "Speed-up",
    "Speed-up at the peer's error (`lod_error`)",
    "`cave` with shadows",
];
const DETAIL_COLUMN_TITLES: [&str; 7] = [
    "Scene",
    "Triangles for each pixel, `cave` (at the peer's error) / OSG / VTK",
    "Peak MiB",
    "`cave`'s CPU time",
    "`cave` after a jump",
    "`cave`'s first frame, cold / cached",
    "Fastest settings, OSG / VTK",
];

/// The results of one camera path through one scene.
pub struct Row {
    pub case: &'static Case,
    pub path_name: &'static str,
    /// For one eye.
    pub pixel_count: u32,
    pub cave: CaveResults,
    pub osg: PeerResults,
    pub vtk: PeerResults,
}

impl Row {
    fn format_title(&self) -> String {
        format!("`{}`, {}", self.case.name, self.path_name)
    }

    /// Returns the ratio of the faster peer's frame time to that of `measurement`.
    fn compute_speedup(&self, measurement: &Measurement) -> f64 {
        let peer_ms =
            get_median_frame_ms(&select_faster_peer(&self.osg, &self.vtk).measurement.report);
        peer_ms / get_median_frame_ms(&measurement.report)
    }

    fn format_matched_speedup(&self) -> String {
        let CaveResults { matched_measurement, matched_lod_error, .. } = &self.cave;
        let peer_error = select_faster_peer(&self.osg, &self.vtk).measurement.image_error;
        let remark =
            if matched_measurement.image_error > peer_error { ", not matched" } else { "" };
        format!("{:.1}x ({matched_lod_error}{remark})", self.compute_speedup(matched_measurement))
    }

    fn format_triangle_density(&self, measurement: &Measurement) -> String {
        let triangle_count = measurement.report["triangles"]["p50"].as_f64().unwrap_or(f64::NAN);
        // The peers count each point as a triangle.
        let point_count = measurement.report["points"]["p50"].as_f64().unwrap_or(0.0);
        format!("{:.2}", (triangle_count + point_count) / f64::from(self.pixel_count))
    }

    /// Formats one value of each program, in the order `cave`, OSG, VTK.
    fn format_each_program(&self, format_value: fn(&Measurement) -> String) -> String {
        let measurements = [&self.cave.measurement, &self.osg.measurement, &self.vtk.measurement];
        measurements.map(format_value).join(" / ")
    }

    /// Prints the cells of [`TIME_COLUMN_TITLES`].
    pub fn print_times(&self) {
        print_cells(&[
            self.format_title(),
            format_times(&self.cave.measurement.report["frame_ms"]),
            format_times(&self.osg.measurement.report["frame_ms"]),
            format_times(&self.vtk.measurement.report["frame_ms"]),
            self.format_each_program(|measurement| format!("{:.1}", measurement.image_error)),
            format!("{:.1}x", self.compute_speedup(&self.cave.measurement)),
            self.format_matched_speedup(),
            format_times(&self.cave.report_with_shadows["frame_ms"]),
        ]);
    }

    /// Prints the cells of [`DETAIL_COLUMN_TITLES`].
    fn print_details(&self) {
        let first_frame_times = [&self.cave.cold_report, &self.cave.measurement.report]
            .map(|report| format_integer(report["first_frame_ms"].as_f64()));
        let settings = [&self.osg, &self.vtk]
            .map(|results| Vec::from_iter(results.settings.values().copied()).join(", "));
        print_cells(&[
            self.format_title(),
            format!(
                "{} ({}) / {} / {}",
                self.format_triangle_density(&self.cave.measurement),
                self.format_triangle_density(&self.cave.matched_measurement),
                self.format_triangle_density(&self.osg.measurement),
                self.format_triangle_density(&self.vtk.measurement),
            ),
            self.format_each_program(|measurement| {
                format_integer(measurement.report["peak_rss_mb"].as_f64())
            }),
            format_times(&self.cave.measurement.report["cpu_ms"]),
            format!(
                "{:.1}x",
                self.cave.jump_frame_ms / get_median_frame_ms(&self.cave.measurement.report)
            ),
            first_frame_times.join(" / "),
            settings.join(" / "),
        ]);
    }
}

pub fn print_time_header() {
    print_header(&TIME_COLUMN_TITLES);
}

/// Prints the worst and the best speed-up, and the table of details.
pub fn print_summary(rows: &[Row]) {
    let mut sorted_rows = Vec::from_iter(rows);
    let get_speedup = |row: &Row| row.compute_speedup(&row.cave.matched_measurement);
    sorted_rows.sort_by(|left, right| get_speedup(left).total_cmp(&get_speedup(right)));
    println!();
    for (label, row) in [("Worst", sorted_rows[0]), ("Best", sorted_rows[rows.len() - 1])] {
        println!("{label} speed-up: {} on {}.", row.format_matched_speedup(), row.format_title());
    }
    println!();
    print_header(&DETAIL_COLUMN_TITLES);
    for row in rows {
        row.print_details();
    }
}

fn print_header(titles: &[&str]) {
    println!("| {} |\n{}|", titles.join(" | "), "|---".repeat(titles.len()));
}

fn print_cells(cells: &[String]) {
    println!("| {} |", cells.join(" | "));
}

/// Formats an object with the keys `p50` and `p99`.
fn format_times(percentiles: &Value) -> String {
    let median = percentiles["p50"].as_f64().unwrap_or(f64::NAN);
    let p99 = percentiles["p99"].as_f64().unwrap_or(f64::NAN);
    let precision = if median < 20.0 { 2 } else { 0 };
    format!("{median:.precision$} ({p99:.precision$})")
}

fn format_integer(number: Option<f64>) -> String {
    number.map_or("unknown".to_owned(), |number| format!("{number:.0}"))
}
