//! What the system says about open files.

use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::Path;

/// How many files this process may have open, after asking for as many as it is allowed.
pub fn open_limit() -> u64 {
    rlimit::increase_nofile_limit(u64::MAX).unwrap_or(1024)
}

/// Whether some process that this one may look at has the file open for writing.
pub fn is_being_written(path: &Path) -> bool {
    let Ok(wanted) = path.metadata() else { return false };
    for process in Path::new("/proc").read_dir().into_iter().flatten().flatten() {
        for descriptor in process.path().join("fd").read_dir().into_iter().flatten().flatten() {
            // The link's own mode is that of the descriptor.
            let is_for_writing = descriptor.metadata().is_ok_and(|link| link.permissions().mode() & 0o200 != 0);
            let is_same = |file: std::fs::Metadata| (file.dev(), file.ino()) == (wanted.dev(), wanted.ino());
            if is_for_writing && descriptor.path().metadata().is_ok_and(is_same) {
                return true;
            }
        }
    }
    false
}
