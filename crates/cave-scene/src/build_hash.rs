//! Identifies the build of the running program, including the versions of its dependencies.

use std::fs::File;
use std::io;
use std::sync::OnceLock;

/// Returns the BLAKE3 hash of the running executable. The file is read only by the first
/// successful call.
pub fn compute_build_hash() -> io::Result<blake3::Hash> {
    static BUILD_HASH: OnceLock<blake3::Hash> = OnceLock::new();
    if let Some(hash) = BUILD_HASH.get() {
        return Ok(*hash);
    }
    let hash = blake3::Hasher::new().update_reader(open_executable()?)?.finalize();
    Ok(*BUILD_HASH.get_or_init(|| hash))
}

pub(crate) fn open_executable() -> io::Result<File> {
    // On Linux this link still opens the running program after an upgrade has replaced its file.
    File::open("/proc/self/exe").or_else(|_| File::open(std::env::current_exe()?))
}
