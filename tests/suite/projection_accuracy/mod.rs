//! Each eye's marker appears within half a pixel of an independently computed position, through
//! every stereo mode, image transform and warp.

mod calibration_formats;
mod cylinder;
mod image_transforms;
mod marker;
