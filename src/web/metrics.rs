//! `GET /metrics`: the status of the whole room as Prometheus metrics.

use std::sync::Arc;
use std::sync::atomic::AtomicU64;

use axum::extract::State;
use axum::http::header;
use axum::response::IntoResponse;
use cave_room::tracking::TrackingStatus;
use prometheus_client::encoding::text::encode;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::registry::Registry;

use super::error::HttpError;
use super::state::ConsoleState;
use crate::control::{NodeState, NodeSummary, Percentiles, RoomSummary};
use crate::net::{DisplayState, DisplayStatus, HardwareBarrierStatus};

const CONTENT_TYPE: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

/// The names and values of a sample's labels.
type Labels = Vec<(&'static str, String)>;
type GaugeFamily = Family<Labels, Gauge<f64, AtomicU64>>;

pub async fn get_metrics(
    State(state): State<Arc<ConsoleState>>,
) -> Result<impl IntoResponse, HttpError> {
    let summary = state.get_summary().await;
    let mut body = String::new();
    encode(&mut body, &build_registry(&summary))?;
    Ok(([(header::CONTENT_TYPE, CONTENT_TYPE)], body))
}

fn build_registry(summary: &RoomSummary) -> Registry {
    let mut metrics =
        NodeMetrics { registry: Registry::with_prefix("cave"), nodes: &summary.nodes };
    metrics.add_flag("node_up", "Whether the node responds", |node| node.version.is_some());
    metrics.add_flag("node_locked", "Whether the node is in frame lock", |node| {
        node.state == NodeState::Locked
    });
    metrics.add_flag("node_leads", "Whether the node is the leader", |node| {
        summary.leader.as_ref() == Some(&node.name)
    });
    metrics.add_gauge("frame", "The number of the node's last frame", |node| {
        node.frame_number.map(|number| number as f64)
    });
    metrics.add_gauge("frames_per_second", "The frame rate over the last 120 frames", |node| {
        node.frame_rate
    });
    metrics.add_timing("frame_seconds", "The time between presents", |node| node.frame_ms);
    metrics.add_timing("draw_seconds", "The time from draw command to GPU completion", |node| {
        node.draw_ms
    });
    metrics.add_timing("barrier_wait_seconds", "The time from GPU completion to release", |node| {
        node.wait_ms
    });
    metrics.add_timing(
        "pose_age_seconds",
        "The head pose's age when a frame is computed",
        |node| node.pose_age_ms,
    );
    add_scanout_metrics(&mut metrics);

    let mut registry = metrics.registry;
    let skew = GaugeFamily::default();
    if let Some(skew_ms) = summary.scanout_skew_ms {
        set_quantiles(&skew, &Labels::new(), skew_ms);
    }
    let help = "The time between the first and the last display's scan-out of a frame";
    registry.register("scanout_skew_seconds", help, skew);
    let head_tracked = Gauge::<i64>::default();
    head_tracked.set((summary.tracking == Some(TrackingStatus::Live)).into());
    registry.register("head_tracked", "Whether head poses are being received", head_tracked);
    registry
}

fn add_scanout_metrics(metrics: &mut NodeMetrics<'_>) {
    metrics.add_timing("latency_seconds", "The time from pose to scan-out", |node| node.latency_ms);
    metrics.add_counter("missed_refreshes", "The refreshes that repeated a frame", |node| {
        node.missed_refreshes
    });
    metrics.add_display_gauge("display_refresh_hertz", "The measured refresh rate", |display| {
        display.refresh_rate
    });
    metrics.add_display_gauge(
        "display_synchronized",
        "Whether frames are scheduled for the display's refreshes",
        |display| Some((display.state == DisplayState::Synchronized).into()),
    );
    metrics.add_display_gauge(
        "display_hardware_barrier",
        "Whether the hardware swap barrier is active",
        |display| Some((display.hardware_barrier == HardwareBarrierStatus::Active).into()),
    );
}

/// Sets one sample in seconds for each percentile, with `labels` and the label `quantile`.
fn set_quantiles(family: &GaugeFamily, labels: &Labels, percentiles_ms: Percentiles) {
    for (quantile, milliseconds) in [("0.5", percentiles_ms.p50), ("0.99", percentiles_ms.p99)] {
        let mut labels = labels.clone();
        labels.push(("quantile", quantile.into()));
        family.get_or_create(&labels).set(milliseconds / 1e3);
    }
}

/// Registers metrics that have the label `node`. A node without a value has no sample.
struct NodeMetrics<'a> {
    registry: Registry,
    nodes: &'a [NodeSummary],
}

impl NodeMetrics<'_> {
    fn add_flag(&mut self, name: &str, help: &str, is_set: impl Fn(&NodeSummary) -> bool) {
        self.add_gauge(name, help, |node| Some(is_set(node).into()));
    }

    fn add_gauge(
        &mut self,
        name: &str,
        help: &str,
        get_value: impl Fn(&NodeSummary) -> Option<f64>,
    ) {
        let family = GaugeFamily::default();
        for node in self.nodes {
            if let Some(value) = get_value(node) {
                family.get_or_create(&vec![("node", node.name.clone())]).set(value);
            }
        }
        self.registry.register(name, help, family);
    }

    fn add_counter(
        &mut self,
        name: &str,
        help: &str,
        get_count: impl Fn(&NodeSummary) -> Option<u64>,
    ) {
        let family = Family::<Labels, Counter>::default();
        for node in self.nodes {
            if let Some(count) = get_count(node) {
                family.get_or_create(&vec![("node", node.name.clone())]).inc_by(count);
            }
        }
        self.registry.register(name, help, family);
    }

    /// Adds a metric that also has the labels `display`, an index within the node, and `walls`.
    fn add_display_gauge(
        &mut self,
        name: &str,
        help: &str,
        get_value: impl Fn(&DisplayStatus) -> Option<f64>,
    ) {
        let family = GaugeFamily::default();
        for node in self.nodes {
            for (index, display) in node.displays.iter().enumerate() {
                let Some(value) = get_value(display) else { continue };
                let labels = vec![
                    ("node", node.name.clone()),
                    ("display", index.to_string()),
                    ("walls", display.walls.clone()),
                ];
                family.get_or_create(&labels).set(value);
            }
        }
        self.registry.register(name, help, family);
    }

    /// Adds a metric in seconds that also has the label `quantile`.
    fn add_timing(
        &mut self,
        name: &str,
        help: &str,
        get_milliseconds: impl Fn(&NodeSummary) -> Option<Percentiles>,
    ) {
        let family = GaugeFamily::default();
        for node in self.nodes {
            let Some(percentiles) = get_milliseconds(node) else { continue };
            set_quantiles(&family, &vec![("node", node.name.clone())], percentiles);
        }
        self.registry.register(name, help, family);
    }
}

#[cfg(test)]
mod tests {
    use cave_test_support::assertions::assert_contains_all;

    use super::*;

    #[test]
    fn scanout_metrics_have_the_documented_names_and_labels() {
        let display = DisplayStatus {
            walls: "front".into(),
            state: DisplayState::Synchronized,
            refresh_rate: Some(59.5),
            ..DisplayStatus::default()
        };
        let stalled_display = DisplayStatus { state: DisplayState::Stalled, ..display.clone() };
        let node = NodeSummary {
            name: "pc1".into(),
            latency_ms: Some(Percentiles { p50: 8.0, p99: 9.0 }),
            missed_refreshes: Some(7),
            displays: vec![display, stalled_display],
            ..NodeSummary::default()
        };
        let summary = RoomSummary {
            scanout_skew_ms: Some(Percentiles { p50: 1.0, p99: 2.0 }),
            nodes: vec![node],
            ..RoomSummary::default()
        };
        let mut body = String::new();
        encode(&mut body, &build_registry(&summary)).unwrap();
        let expected = [
            r#"cave_latency_seconds{node="pc1",quantile="0.5"} 0.008"#,
            r#"cave_missed_refreshes_total{node="pc1"} 7"#,
            r#"cave_scanout_skew_seconds{quantile="0.99"} 0.002"#,
            r#"cave_display_refresh_hertz{node="pc1",display="0",walls="front"} 59.5"#,
            r#"cave_display_synchronized{node="pc1",display="0",walls="front"} 1"#,
            r#"cave_display_synchronized{node="pc1",display="1",walls="front"} 0"#,
            r#"cave_display_hardware_barrier{node="pc1",display="0",walls="front"} 0"#,
        ];
        assert_contains_all(&body, &expected);
    }
}
