//! Size-limited file reads.

use std::fs::{self, File};
use std::io::{self, Read, Seek, SeekFrom};
use std::path::Path;

use rayon::prelude::*;

use super::error::InputError;
use super::text::decode_lines;

const READ_CHUNK_BYTES: usize = 1 << 24;

/// Reads a regular file of at most `max_bytes`. Devices and pipes are rejected, because their
/// length is unbounded.
pub fn read_bytes(file: &Path, max_bytes: u64) -> Result<Vec<u8>, InputError> {
    let metadata = fs::metadata(file).map_err(|error| InputError::in_file(file, error))?;
    if !metadata.is_file() {
        return Err(InputError::in_file(file, "not a regular file"));
    }
    let size = metadata.len();
    if size > max_bytes {
        let cause = format!("the size of {size} bytes is over the limit of {max_bytes}");
        return Err(InputError::in_file(file, cause));
    }
    let mut bytes = bytemuck::try_zeroed_vec(size as usize)
        .map_err(|()| InputError::in_file(file, format!("not enough memory for {size} bytes")))?;
    // Copying and page faults are slower than a fast disk, so the chunks are read in parallel.
    bytes
        .par_chunks_mut(READ_CHUNK_BYTES)
        .enumerate()
        .try_for_each(|(index, chunk)| read_chunk(file, index * READ_CHUNK_BYTES, chunk))
        .map_err(|error| InputError::in_file(file, error))?;
    Ok(bytes)
}

fn read_chunk(path: &Path, offset: usize, chunk: &mut [u8]) -> io::Result<()> {
    let mut file = File::open(path)?;
    file.seek(SeekFrom::Start(offset as u64))?;
    file.read_exact(chunk)
}

/// Reads a text file of at most `max_bytes`, and decodes it with [`decode_lines`].
pub fn read_text(file: &Path, max_bytes: u64) -> Result<String, InputError> {
    let bytes = decode_lines(read_bytes(file, max_bytes)?);
    String::from_utf8(bytes).map_err(|error| InputError::in_file(file, error))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read_text_from(bytes: &[u8], max_bytes: u64) -> Result<String, InputError> {
        let file = tempfile::NamedTempFile::new().unwrap();
        fs::write(&file, bytes).unwrap();
        read_text(file.path(), max_bytes)
    }

    #[test]
    fn read_text_decodes_by_byte_order_mark() {
        let marked = "\u{feff}é = 1\r\n";
        let encodings = [
            "é = 1\r\n".as_bytes().to_vec(),
            marked.as_bytes().to_vec(),
            marked.encode_utf16().flat_map(u16::to_le_bytes).collect(),
            marked.encode_utf16().flat_map(u16::to_be_bytes).collect(),
        ];
        for bytes in encodings {
            assert_eq!(read_text_from(&bytes, 100).unwrap(), "é = 1\r\n", "{bytes:x?}");
        }
    }

    #[test]
    fn read_text_converts_carriage_return_line_endings() {
        assert_eq!(read_text_from(b"one\rtwo\r", 100).unwrap(), "one\ntwo\n");
    }

    #[test]
    fn read_text_replaces_malformed_bytes_after_a_byte_order_mark() {
        assert_eq!(read_text_from(b"\xef\xbb\xbf# caf\xe9\n", 100).unwrap(), "# caf\u{fffd}\n");
    }

    #[test]
    fn file_over_the_size_limit_is_rejected() {
        let message = read_text_from(b"12345", 4).unwrap_err().to_string();
        assert!(message.contains("5 bytes is over the limit of 4"), "{message}");
    }

    #[test]
    fn directory_is_rejected() {
        let directory = tempfile::tempdir().unwrap();
        let message = read_bytes(directory.path(), u64::MAX).unwrap_err().to_string();
        assert!(message.contains("not a regular file"), "{message}");
    }
}
