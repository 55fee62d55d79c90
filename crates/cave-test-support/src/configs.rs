//! The text of sample configs.

/// The `[room]` table of a 3 m cube whose floor ends 0.6 m short of the back.
pub const BOX_ROOM: &str = "[room]\nwidth = 3\ndepth = 3\nheight = 3\nfloor_offset = 0.6\n";
/// The walls of [`format_four_wall_config`], in config order.
pub const WALL_NAMES: [&str; 4] = ["front", "left", "right", "floor"];

/// Returns [`BOX_ROOM`] with four wall tables, each of which contains `wall_keys`.
pub fn format_four_wall_config(wall_keys: &str) -> String {
    let wall_tables = WALL_NAMES.map(|name| format!("[walls.{name}]\n{wall_keys}\n"));
    BOX_ROOM.to_owned() + &wall_tables.concat()
}
