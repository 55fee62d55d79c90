//! Timestamps received packets, passes them through the pipeline to a callback, and logs dropped
//! packets and tracker diagnostics at a limited rate.

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::time::Duration;

use anyhow::Result;
use cave_room::config::Config;
use cave_room::tracking::protocols::PacketError;
use cave_room::tracking::{
    DiagnosticKind, Packet, TrackerDiagnostic, TrackerEvent, TrackerPipeline,
};
use tokio::sync::watch;
use tracing::warn;

use super::warnings::{PortHolder, TrackerWarning};
use crate::platform::clock;

/// The minimum time between two warnings about dropped packets.
const DROP_WARNING_INTERVAL: Duration = Duration::from_secs(5);
/// A warning quotes this many bytes of the dropped packet.
const MAX_LOGGED_BYTES: usize = 60;
/// The period at which diagnostics are evaluated.
const DIAGNOSIS_INTERVAL: Duration = Duration::from_millis(100);
/// A diagnostic is logged once it has applied continuously for this long.
const DIAGNOSTIC_DELAY: Duration = Duration::from_millis(800);
/// A longer gap between two ticks means that the process was suspended.
const SUSPEND_THRESHOLD: Duration = Duration::from_millis(500);

type EventCallback<'a> =
    Box<dyn FnMut(Duration, &TrackerPipeline, &[TrackerEvent]) -> Result<()> + 'a>;

/// Selects the conditions that are logged as problems.
#[derive(Clone, Copy)]
pub(super) struct LogOptions {
    /// Whether to warn if nothing arrives.
    pub expects_data: bool,
    /// Whether to warn about implausible positions.
    pub checks_position: bool,
}

enum DiagnosticState {
    Pending { log_at: Duration },
    Logged,
}

pub(super) struct PacketHandler<'a> {
    pub pipeline: TrackerPipeline,
    /// Whether the process has been suspended since this flag was last cleared.
    pub was_suspended: bool,
    pub port_holder: PortHolder,
    warnings: watch::Sender<Vec<TrackerWarning>>,
    config: &'a Config,
    log_options: LogOptions,
    on_events: EventCallback<'a>,
    /// The events of the current packet. The allocation is reused.
    events: Vec<TrackerEvent>,
    /// The callback's first error, which the next tick returns.
    callback_error: Option<anyhow::Error>,
    last_tick_at: Duration,
    dropped_count: u64,
    next_drop_warning_at: Duration,
    next_diagnosis_at: Duration,
    active_diagnostics: BTreeMap<DiagnosticKind, DiagnosticState>,
}

impl<'a> PacketHandler<'a> {
    pub fn new(
        config: &'a Config,
        log_options: LogOptions,
        warnings: watch::Sender<Vec<TrackerWarning>>,
        on_events: EventCallback<'a>,
    ) -> Self {
        Self {
            pipeline: TrackerPipeline::new(config),
            port_holder: PortHolder::Expected,
            warnings,
            was_suspended: false,
            config,
            log_options,
            on_events,
            events: Vec::new(),
            callback_error: None,
            last_tick_at: clock::now(),
            dropped_count: 0,
            next_drop_warning_at: Duration::ZERO,
            next_diagnosis_at: Duration::ZERO,
            active_diagnostics: BTreeMap::new(),
        }
    }

    pub fn handle_datagram(&mut self, bytes: &[u8], sender: SocketAddr) {
        let now = clock::now();
        if let Err(error) =
            self.dispatch_packet(now, Packet::Datagram { sender: sender.ip(), bytes })
        {
            self.record_dropped_packet(now, error, bytes, sender);
        }
    }

    /// Handles the next bytes of a TCP stream. Fails if the stream cannot be decoded any further.
    pub fn handle_stream_bytes(
        &mut self,
        bytes: &[u8],
        sender: SocketAddr,
    ) -> Result<(), PacketError> {
        let now = clock::now();
        match self.dispatch_packet(now, Packet::Stream(bytes)) {
            Ok(()) => {}
            Err(error @ (PacketError::Malformed(_) | PacketError::WrongProtocol(_))) => {
                return Err(error);
            }
            Err(error) => self.record_dropped_packet(now, error, bytes, sender),
        }
        Ok(())
    }

    /// Invokes the callback with any held input, and reports diagnostics. Fails if the callback has failed.
    pub fn handle_tick(&mut self) -> Result<()> {
        let now = clock::now();
        if now > self.last_tick_at + SUSPEND_THRESHOLD {
            self.was_suspended = true;
        }
        self.last_tick_at = now;
        if !self.was_suspended {
            self.events.extend(self.pipeline.repeat_held_input(now));
        }
        self.invoke_callback(now);
        if now >= self.next_diagnosis_at {
            self.next_diagnosis_at = now + DIAGNOSIS_INTERVAL;
            let diagnostics = TrackerDiagnostic::diagnose(&self.pipeline, now);
            self.publish_warnings(&diagnostics);
            self.log_diagnostics(now, diagnostics);
        }
        self.callback_error.take().map_or(Ok(()), Err)
    }

    fn dispatch_packet(&mut self, now: Duration, packet: Packet) -> Result<(), PacketError> {
        let result = self.pipeline.handle_packet(now, packet, &mut self.events);
        if !self.events.is_empty() {
            self.invoke_callback(now);
        }
        result
    }

    fn invoke_callback(&mut self, now: Duration) {
        if self.callback_error.is_none() {
            self.callback_error = (self.on_events)(now, &self.pipeline, &self.events).err();
        }
        self.events.clear();
    }

    fn record_dropped_packet(
        &mut self,
        now: Duration,
        error: PacketError,
        bytes: &[u8],
        sender: SocketAddr,
    ) {
        if error == PacketError::PositionOutOfRange && !self.log_options.checks_position {
            return;
        }
        self.dropped_count += 1;
        if now >= self.next_drop_warning_at {
            self.next_drop_warning_at = now + DROP_WARNING_INTERVAL;
            let excerpt = bytes[..bytes.len().min(MAX_LOGGED_BYTES)].escape_ascii();
            warn!(
                "dropped the tracker packet \"{excerpt}\" from {sender} ({} so far): {error}",
                self.dropped_count
            );
        }
    }

    fn publish_warnings(&self, diagnostics: &[TrackerDiagnostic]) {
        let port_warning = TrackerWarning::from_port_holder(&self.config.tracker, self.port_holder);
        let pose_warnings = diagnostics.iter().filter_map(TrackerWarning::from_diagnostic);
        self.warnings.send_replace(port_warning.into_iter().chain(pose_warnings).collect());
    }

    /// Logs each diagnostic once, after it has applied for [`DIAGNOSTIC_DELAY`].
    fn log_diagnostics(&mut self, now: Duration, mut diagnostics: Vec<TrackerDiagnostic>) {
        diagnostics.retain(|diagnostic| match diagnostic.kind {
            DiagnosticKind::NoData => self.log_options.expects_data && self.dropped_count == 0,
            DiagnosticKind::HeadPosition | DiagnosticKind::WrongCoordinates => {
                self.log_options.checks_position
            }
            // Their packets are logged as dropped.
            DiagnosticKind::RejectedSenders => false,
            _ => true,
        });
        self.active_diagnostics
            .retain(|kind, _| diagnostics.iter().any(|diagnostic| diagnostic.kind == *kind));
        for TrackerDiagnostic { kind, message } in diagnostics {
            let new_state = DiagnosticState::Pending { log_at: now + DIAGNOSTIC_DELAY };
            let state = self.active_diagnostics.entry(kind).or_insert(new_state);
            if let DiagnosticState::Pending { log_at } = *state
                && now >= log_at
            {
                warn!("{message}");
                *state = DiagnosticState::Logged;
            }
        }
    }
}

impl Drop for PacketHandler<'_> {
    fn drop(&mut self) {
        if self.dropped_count > 0 {
            warn!("{} tracker packets were dropped in total", self.dropped_count);
        }
    }
}
