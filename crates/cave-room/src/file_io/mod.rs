//! File input and output: size-limited reads, atomic writes, text decoding and CSV tables.

mod atomic_write;
mod csv_table;
mod error;
mod new_file;
mod read;
mod text;

pub use atomic_write::{Durability, write_atomically};
pub use csv_table::{CsvError, CsvRow, parse_csv_rows};
pub use error::InputError;
pub use new_file::{FileAccess, create_new_file};
pub use read::{read_bytes, read_text};
pub(crate) use text::normalize_line_endings;
pub use text::{decode_lines, normalize_minus_signs, parse_decimal};
