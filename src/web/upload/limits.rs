//! The limits of an upload, in addition to `console.upload_mb`.

pub const MAX_FILE_COUNT: usize = 10_000;
/// The maximum length of one name in a file's path.
pub const MAX_COMPONENT_BYTES: usize = 255;
/// The maximum number of names in a file's path.
pub const MAX_COMPONENT_COUNT: usize = 12;
