//! Pose filtering and prediction.
//!
//! A [`Predictor`] runs on the node that receives the packets, where their arrival times are known
//! best. Its [`MotionEstimate`] is small enough to send to the leader, which extrapolates it to the
//! time of display.

mod gated_filter;
mod kalman;
mod motion_estimate;
mod predictor;
mod sample_clock;
#[cfg(test)]
mod tests;

pub use motion_estimate::MotionEstimate;
pub use predictor::Predictor;
