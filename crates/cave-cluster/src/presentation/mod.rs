//! Presentation on one display, as state machines without I/O, and the values that a node's displays
//! exchange with the frame lock.
//!
//! A [`DisplayScheduler`] learns its display's refresh times and reports them. From the reports of
//! all nodes, the leader chooses a [`ScanoutInterval`] for each frame. Each scheduler then presents
//! the frame for the one refresh of its display that lies in that interval.

mod calibration;
mod display_clock;
mod display_scheduler;
#[cfg(test)]
mod display_scheduler_tests;
mod display_state;
mod hardware_barrier_member;
mod messages;
mod present_margin;
mod presenter_action;
mod refresh_grid;
mod refresh_tracker;
mod scanout_history;
mod swapchain_state;

pub use display_scheduler::DisplayScheduler;
pub use display_state::DisplayState;
pub use hardware_barrier_member::BarrierExitCause;
pub use messages::{
    FrameTimes, HardwareBarrierReport, PresentReport, Release, ScanoutInterval, ScanoutTiming,
};
pub use presenter_action::{PresenterAction, ShownFrame};
pub use refresh_grid::RefreshGrid;
