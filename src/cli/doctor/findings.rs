//! The results of `cave doctor`, and their text and JSON formats.

use std::fmt;

use anyhow::{Result, ensure};
use serde::Serialize;

/// The subject of a finding. The serialized names are specified in `docs/operation.md`.
#[derive(Clone, Copy, PartialEq, Serialize, strum::IntoStaticStr)]
#[serde(into = "&'static str")]
#[strum(serialize_all = "lowercase")]
pub enum Topic {
    Config,
    /// This machine's GPU.
    Gpu,
    /// The GPUs of the running nodes.
    #[strum(serialize = "drawing")]
    NodeGpus,
    /// The presentation features of this machine's graphics driver.
    Driver,
    Monitors,
    Vsync,
    /// The windows of the running nodes.
    Displays,
    /// Whether scan-out times are reported or estimated.
    Timing,
    Genlock,
    Nodes,
    Key,
    Versions,
    /// Whether all nodes have the same config file.
    #[strum(serialize = "copies")]
    ConfigCopies,
    Tracker,
    Head,
    // The topics of `cave doctor --gpu`, which `docs/commands.md` specifies.
    Pixels,
    Instances,
    Culling,
    Points,
    Multiview,
    Seams,
    Speed,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
enum Severity {
    #[serde(rename = "ok")]
    Passed,
    /// The room runs, but with reduced quality or performance.
    Warning,
    /// The room does not run correctly. The exit status is 1.
    Problem,
}

#[derive(Serialize)]
struct Finding {
    topic: Topic,
    #[serde(rename = "verdict")]
    severity: Severity,
    #[serde(rename = "finding")]
    message: String,
    fix: Option<String>,
}

/// The findings, in the order in which they were added.
#[derive(Default, Serialize)]
pub struct Findings(Vec<Finding>);

impl Findings {
    pub fn add_ok(&mut self, topic: Topic, message: impl ToString) {
        self.add(topic, Severity::Passed, message, None);
    }

    pub fn add_warning(&mut self, topic: Topic, message: impl ToString, fix: &str) {
        self.add(topic, Severity::Warning, message, Some(fix));
    }

    pub fn add_problem(&mut self, topic: Topic, message: impl ToString, fix: &str) {
        self.add(topic, Severity::Problem, message, Some(fix));
    }

    /// Reports that `topic` passed, unless it already has a finding.
    pub fn add_ok_if_no_findings(&mut self, topic: Topic, message: impl ToString) {
        if self.0.iter().all(|finding| finding.topic != topic) {
            self.add(topic, Severity::Passed, message, None);
        }
    }

    pub fn count_problems(&self) -> usize {
        self.0.iter().filter(|finding| finding.severity == Severity::Problem).count()
    }

    pub fn ensure_no_problems(&self) -> Result<()> {
        let problem_count = self.count_problems();
        let phrase = if problem_count == 1 { "problem needs" } else { "problems need" };
        ensure!(problem_count == 0, "{problem_count} {phrase} fixing");
        Ok(())
    }

    fn add(&mut self, topic: Topic, severity: Severity, message: impl ToString, fix: Option<&str>) {
        let message = message.to_string();
        self.0.push(Finding { topic, severity, message, fix: fix.map(String::from) });
    }
}

impl fmt::Display for Findings {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        for finding in &self.0 {
            let severity = match finding.severity {
                Severity::Passed => "ok",
                Severity::Warning => "warning",
                Severity::Problem => "PROBLEM",
            };
            let topic: &str = finding.topic.into();
            writeln!(formatter, "{severity:<9}{topic:<10}{}", finding.message)?;
            if let Some(fix) = &finding.fix {
                writeln!(formatter, "{:19}Fix: {fix}", "")?;
            }
        }
        Ok(())
    }
}
