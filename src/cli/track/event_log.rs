//! `cave track --json`: one JSON line for each tracker event.

use std::time::Duration;

use anyhow::Result;
use cave_geometry::Pose;
use cave_room::config::CoordinateSystem;
use cave_room::tracking::{BodyRole, LIVE_TIMEOUT, TrackerEvent, WandInput};
use enum_map::EnumMap;
use serde_json::json;

use crate::cli::Context;

#[derive(Default)]
struct BodyHistory {
    /// The latest pose, in room space.
    pose: Option<Pose>,
    received_at: Duration,
    /// Whether the latest line for this body reported it as not tracked.
    is_reported_lost: bool,
}

pub(super) struct EventLogPrinter<'a> {
    context: &'a Context,
    coordinates: CoordinateSystem,
    histories: EnumMap<BodyRole, BodyHistory>,
    last_input: Option<WandInput>,
}

impl<'a> EventLogPrinter<'a> {
    pub fn new(context: &'a Context, coordinates: CoordinateSystem) -> Self {
        Self { context, coordinates, histories: EnumMap::default(), last_input: None }
    }

    /// Prints a line for each body whose pose has timed out, and then for each of `events`.
    pub fn print_events(&mut self, now: Duration, events: &[TrackerEvent]) -> Result<()> {
        for role in BodyRole::ALL {
            let history = &self.histories[role];
            if history.pose.is_some() && now > history.received_at + LIVE_TIMEOUT {
                self.print_loss(role)?;
            }
        }
        for event in events {
            match *event {
                TrackerEvent::Pose(role, pose, _) | TrackerEvent::RotationAmended(role, pose) => {
                    self.histories[role] =
                        BodyHistory { pose: Some(pose), received_at: now, is_reported_lost: false };
                    self.print_body(role)?;
                }
                TrackerEvent::Lost(role) => self.print_loss(role)?,
                TrackerEvent::Input(input) => self.print_input(input)?,
            }
        }
        Ok(())
    }

    /// Prints that a body is not tracked, once for each loss.
    fn print_loss(&mut self, role: BodyRole) -> Result<()> {
        let history = &mut self.histories[role];
        if history.is_reported_lost {
            return Ok(());
        }
        history.is_reported_lost = true;
        self.print_body(role)
    }

    fn print_body(&self, role: BodyRole) -> Result<()> {
        let BodyHistory { pose, is_reported_lost, .. } = self.histories[role];
        let pose = pose.map(|pose| self.coordinates.from_room(pose));
        let line = json!({
            "body": role.name(),
            "tracked": !is_reported_lost,
            "position": pose.map(|pose| pose.position),
            "rotation": pose.map(|pose| pose.rotation),
        });
        self.context.print(line, "")
    }

    /// Prints the wand's buttons and stick if they have changed.
    fn print_input(&mut self, input: WandInput) -> Result<()> {
        if self.last_input == Some(input) {
            return Ok(());
        }
        self.last_input = Some(input);
        let line = json!({ "body": "input", "buttons": input.buttons, "stick": input.stick });
        self.context.print(line, "")
    }
}
