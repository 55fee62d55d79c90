//! The errors of building a warp.

use std::fmt::Display;

use crate::config::Projector;
use crate::file_io::InputError;

/// The reason why a calibration grid yields no usable warp mesh.
#[derive(Debug, thiserror::Error)]
pub(super) enum WarpError {
    #[error(
        "the grid is too noisy: approximating it within one pixel takes more than \
         {max_patch_count} patches"
    )]
    TooNoisy { max_patch_count: usize },
    #[error(
        "no part of the projector's image maps onto the wall; check the calibration's `values` \
         and `frustum`"
    )]
    NothingVisible,
    #[error("the screen's points span no area")]
    DegenerateScreen,
}

/// Prefixes `cause` with the config path of the projector's setting `key`.
pub(super) fn create_setting_error(
    projector: &Projector,
    key: &str,
    cause: impl Display,
) -> InputError {
    InputError::new(format!("`{}.{key}`: {cause}", projector.config_path))
}
