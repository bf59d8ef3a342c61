//! Keeps a second process out of a data folder. The system releases the lock when its holder dies.

use std::fs::{DirBuilder, File, TryLockError};
use std::os::unix::fs::DirBuilderExt;
use std::path::Path;

use crate::error::{Error, Kind, Result};

pub struct FolderLock(#[expect(dead_code, reason = "held for its lock")] File);

impl FolderLock {
    pub fn take(folder: &Path) -> Result<Self> {
        let file = create_lock_file(folder).map_err(|error| Error::from(error).about(folder.display()))?;
        match file.try_lock() {
            Ok(()) => Ok(Self(file)),
            Err(TryLockError::Error(error)) => Err(error.into()),
            Err(TryLockError::WouldBlock) => {
                Err(Kind::Locked.error(format!("{} is in use by another process", folder.display())))
            }
        }
    }

    pub fn is_held(folder: &Path) -> bool {
        let Ok(file) = File::open(folder.join("lock")) else { return false };
        matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock))
    }
}

fn create_lock_file(folder: &Path) -> std::io::Result<File> {
    // Only its owner may enter the folder, as it holds users' ids.
    DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
    File::create(folder.join("lock"))
}
