//! `cave track` without `--json`: a periodically refreshed table of all tracked bodies.

use std::fmt::{self, Write as _};
use std::io::{self, IsTerminal, Write as _};
use std::time::Duration;

use anyhow::Result;
use cave_geometry::Pose;
use cave_room::config::Config;
use cave_room::tracking::{
    BodyRole, BodyState, TrackerDiagnostic, TrackerEvent, TrackerPipeline, TrackerReceiver,
    WandInput, compute_room_pose, format_body_label,
};
use enum_map::EnumMap;
use glam::{DVec3, EulerRot};

const REFRESH_INTERVAL: Duration = Duration::from_millis(250);
/// The ANSI sequences that move the cursor to the top left and clear the screen.
const CLEAR_SCREEN: &str = "\x1b[H\x1b[J";

/// The values whose change causes another table when the output is not a terminal.
#[derive(Clone, Copy, Default, PartialEq)]
struct TrackerActivity {
    packet_count: u64,
    are_all_bodies_lost: bool,
}

pub(super) struct BodyTablePrinter<'a> {
    config: &'a Config,
    is_terminal: bool,
    next_refresh_time: Duration,
    printed_activity: TrackerActivity,
    /// Poses that `cave track replay` sends in room space belong to no body of the tracker.
    replayed_poses: EnumMap<BodyRole, Option<Pose>>,
}

impl<'a> BodyTablePrinter<'a> {
    pub fn new(config: &'a Config) -> Self {
        Self {
            config,
            is_terminal: io::stdout().is_terminal(),
            next_refresh_time: Duration::ZERO,
            printed_activity: TrackerActivity::default(),
            replayed_poses: EnumMap::default(),
        }
    }

    /// Records `events`, and prints the table if it is due and not empty.
    pub fn refresh_table(
        &mut self,
        now: Duration,
        pipeline: &TrackerPipeline,
        events: &[TrackerEvent],
    ) -> Result<()> {
        let receiver = pipeline.receiver();
        self.record_replayed_poses(receiver, events);
        let bodies = &receiver.body_table.bodies;
        let activity = TrackerActivity {
            packet_count: receiver.packet_count,
            are_all_bodies_lost: bodies.values().all(|state| state.live_pose(now).is_none()),
        };
        let is_empty = bodies.is_empty() && self.replayed_poses.values().all(Option::is_none);
        let is_redundant = !self.is_terminal && activity == self.printed_activity;
        if now < self.next_refresh_time || is_empty || is_redundant {
            return Ok(());
        }
        self.next_refresh_time = now + REFRESH_INTERVAL;
        self.printed_activity = activity;

        let mut text = String::new();
        if self.is_terminal {
            writeln!(text, "{CLEAR_SCREEN}{}; Ctrl-C ends\n", receiver.settings.describe_source())?;
        }
        self.write_table(&mut text, now, receiver)?;
        if self.is_terminal {
            // Clearing the screen also erases the log, so its diagnostics are repeated here.
            for diagnostic in TrackerDiagnostic::diagnose(pipeline, now) {
                writeln!(text, "\n{}", diagnostic.message)?;
            }
        }
        writeln!(io::stdout(), "{text}")?;
        Ok(())
    }

    fn record_replayed_poses(&mut self, receiver: &TrackerReceiver, events: &[TrackerEvent]) {
        for event in events {
            if let TrackerEvent::Pose(role, pose, _) = *event
                && receiver.body_table.body_for_role(role).is_none()
            {
                self.replayed_poses[role] = Some(pose);
            }
        }
    }

    fn write_table(
        &self,
        text: &mut String,
        now: Duration,
        receiver: &TrackerReceiver,
    ) -> fmt::Result {
        let x_heading = format!("x ({})", self.config.coordinates.unit);
        write!(text, "{:5} {:24} {:>6} {:>8} ", "used", "id", "Hz", "age")?;
        writeln!(text, "{x_heading:>9} {:>9} {:>9}   yaw pitch  roll", "y", "z")?;
        for (body_id, state) in &receiver.body_table.bodies {
            let role = receiver.body_table.role_for_body(body_id);
            let role_name = role.map_or("", BodyRole::name);
            write!(text, "{role_name:5} {:24}", format_body_label(body_id, state))?;
            if let Some(room_pose) = compute_room_pose(&receiver.settings, role, state) {
                self.write_pose_columns(text, now, state, room_pose)?;
            } else if state.is_occluded {
                write!(text, "  occluded")?;
            }
            if let Some(WandInput { buttons, stick }) = state.input {
                let pressed: Vec<_> =
                    (0..u32::BITS).filter(|bit| buttons & (1 << bit) != 0).collect();
                write!(text, "  buttons {pressed:?}, stick {stick:.2?}")?;
            }
            writeln!(text)?;
        }
        for (role, pose) in self.replayed_poses {
            if let Some(pose) = pose {
                writeln!(text, "{:5} {:40} {}", role.name(), "replayed", self.format_pose(pose))?;
            }
        }
        Ok(())
    }

    /// Writes a body's sample rate, the age of its position, and `room_pose`.
    fn write_pose_columns(
        &self,
        text: &mut String,
        now: Duration,
        state: &BodyState,
        room_pose: Pose,
    ) -> fmt::Result {
        let is_live = state.live_pose(now).is_some();
        let sample_rate = if is_live { state.sample_rate } else { 0.0 };
        let age = format_age(now - state.position_received_at);
        write!(text, " {sample_rate:6.0} {age:>8} {}", self.format_pose(room_pose))?;
        if !is_live {
            write!(text, "  lost")?;
        }
        Ok(())
    }

    /// Formats the position in the config's coordinates, and the rotation in degrees.
    fn format_pose(&self, room_pose: Pose) -> String {
        let [x, y, z] = self.config.coordinates.point_from_room(room_pose.position).to_array();
        let radians = DVec3::from(room_pose.rotation.to_euler(EulerRot::YXZ));
        // Adding zero converts -0 to 0.
        let [yaw, pitch, roll] = radians.to_array().map(|angle| angle.to_degrees().round() + 0.0);
        format!("{x:9.3} {y:9.3} {z:9.3} {yaw:5} {pitch:5} {roll:5}")
    }
}

fn format_age(age: Duration) -> String {
    let seconds = age.as_secs_f64();
    if seconds < 1.0 { format!("{:.0} ms", seconds * 1e3) } else { format!("{seconds:.0} s") }
}
