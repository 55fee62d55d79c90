//! Prints the rows as a table, and writes them as JSON lines.

use std::fs::File;
use std::io::Write;
use std::path::Path;

use serde::Serialize;

use super::runs::Row;
use super::statistics::Samples;
use crate::modelled_room::layer::Driver;
use crate::percentiles::Percentiles;

const RESULTS_FILE_NAME: &str = "scanout.jsonl";
const TABLE_HEADER: &str = "| Case | Driver | Frames | Within one refresh, % | Same refresh, % | \
    Frames per second | Skew, refreshes | Latency, refreshes | Horizon error, ms | \
    Mean absolute error on a wall, ms | Longest gap, ms | Others resume, ms | Rejoins, ms |\n\
    |---|---|---|---|---|---|---|---|---|---|---|---|---|";

/// One line of the results file. [`Samples`] defines the figures.
#[derive(Serialize)]
struct Summary<'a> {
    case: &'a str,
    driver: &'a str,
    frame_count: usize,
    complete_count: usize,
    within_refresh_count: usize,
    same_refresh_count: usize,
    /// Of the frames that all required walls showed.
    frame_rate: f64,
    skew_refreshes: Option<Percentiles>,
    latency_refreshes: Option<Percentiles>,
    horizon_error_ms: Option<Percentiles>,
    absolute_horizon_error_ms: Option<Percentiles>,
    mean_wall_horizon_error_ms: f64,
    longest_gap_ms: f64,
    resume_ms: Option<f64>,
    rejoin_ms: Option<f64>,
}

impl<'a> Summary<'a> {
    fn new(case: &'a str, driver: &'a str, samples: &Samples) -> Self {
        let horizon_errors = samples.horizon_errors_ms.iter().copied();
        let wall_errors = &samples.wall_horizon_errors_ms;
        Self {
            case,
            driver,
            frame_count: samples.frame_count,
            complete_count: samples.complete_count,
            within_refresh_count: samples.within_refresh_count,
            same_refresh_count: samples.same_refresh_count,
            frame_rate: samples.complete_count as f64 / samples.seconds,
            skew_refreshes: Percentiles::from_samples(samples.skews.iter().copied()),
            latency_refreshes: Percentiles::from_samples(samples.latencies.iter().copied()),
            horizon_error_ms: Percentiles::from_samples(horizon_errors.clone()),
            absolute_horizon_error_ms: Percentiles::from_samples(horizon_errors.map(f64::abs)),
            mean_wall_horizon_error_ms: wall_errors.iter().sum::<f64>() / wall_errors.len() as f64,
            longest_gap_ms: samples.longest_gap_ms,
            resume_ms: samples.resume_ms,
            rejoin_ms: samples.rejoin_ms,
        }
    }

    /// Percentiles are given as median (99th percentile). The horizon's median has a sign, and its
    /// 99th percentile is that of the absolute error.
    fn format_table_row(&self) -> String {
        let format_share = |count| format!("{:.2}", 100.0 * count as f64 / self.frame_count as f64);
        let format_percentiles = |percentiles: Option<Percentiles>| {
            percentiles.map_or_default(|Percentiles { p50, p99 }| format!("{p50:.2} ({p99:.2})"))
        };
        let format_duration =
            |duration_ms: Option<f64>| duration_ms.map_or_default(|value| format!("{value:.0}"));
        let horizon_errors = self.horizon_error_ms.zip(self.absolute_horizon_error_ms);
        let cells = [
            self.case.into(),
            self.driver.into(),
            self.frame_count.to_string(),
            format_share(self.within_refresh_count),
            format_share(self.same_refresh_count),
            format!("{:.1}", self.frame_rate),
            format_percentiles(self.skew_refreshes),
            format_percentiles(self.latency_refreshes),
            horizon_errors.map_or_default(|(signed, absolute)| {
                format!("{:+.1} ({:.1})", signed.p50, absolute.p99)
            }),
            format!("{:.1}", self.mean_wall_horizon_error_ms),
            format!("{:.0}", self.longest_gap_ms),
            format_duration(self.resume_ms),
            format_duration(self.rejoin_ms),
        ];
        format!("| {} |", cells.join(" | "))
    }
}

pub struct Report {
    results_file: File,
    /// The samples of all drivers, for each case.
    pooled_rows: Vec<Row>,
}

impl Report {
    pub fn start() -> Self {
        println!("{TABLE_HEADER}");
        let path = Path::new(env!("CARGO_TARGET_TMPDIR")).join(RESULTS_FILE_NAME);
        Self { results_file: File::create(path).unwrap(), pooled_rows: Vec::new() }
    }

    pub fn add_rows(&mut self, driver: Driver, rows: Vec<Row>) {
        for row in rows {
            self.print_row(&row, &driver.to_string());
            match self.pooled_rows.iter_mut().find(|pooled| pooled.name == row.name) {
                Some(pooled) => pooled.samples.merge(row.samples),
                None => self.pooled_rows.push(row),
            }
        }
    }

    pub fn print_pooled_rows(&self) {
        println!("\n{TABLE_HEADER}");
        for row in &self.pooled_rows {
            self.print_row(row, "all");
        }
    }

    fn print_row(&self, row: &Row, driver_name: &str) {
        let summary = Summary::new(row.name, driver_name, &row.samples);
        println!("{}", summary.format_table_row());
        writeln!(&self.results_file, "{}", serde_json::to_string(&summary).unwrap()).unwrap();
    }
}
