//! The files in which a machine keeps its copy of the [replicated store](cave_cluster::store).

mod store_file;
mod stored_config;
mod viewpoint_file;

pub use store_file::{StoreFile, create_author, get_state_directory};
pub use stored_config::{
    apply_loadable_edits, apply_stored_edits, read_room_data, read_save_time, record_config_file,
};
pub use viewpoint_file::ViewpointFile;
