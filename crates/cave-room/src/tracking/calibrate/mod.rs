//! Tracker calibration: estimates a tracker's unit, axes and origin, and the wand's tip offset,
//! from known points of the room that were touched with the wand.

mod fit;
mod landmarks;
mod rigid_alignment;
#[cfg(test)]
mod tests;

pub use fit::{
    CalibrationError, MIN_POINTS_FOR_TIP, PointSample, PointSpread, TrackerCalibration,
    check_spread, fit_calibration,
};
pub use landmarks::{Landmark, select_landmarks};
