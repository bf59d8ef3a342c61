//! The reserve of free disk, below which ingest pauses so that commits and compactions never run out.

use std::path::PathBuf;

use crate::error::{Kind, Result};
use crate::settings::Settings;

#[derive(Clone)]
pub struct Disk {
    pub folder: PathBuf,
    pub reserve_bytes: u64,
}

impl Disk {
    pub fn new(settings: &Settings) -> Self {
        Self { folder: settings.data.clone(), reserve_bytes: settings.storage.reserve_mib.saturating_mul(1 << 20) }
    }

    pub fn free_bytes(&self) -> Result<u64> {
        Ok(fs4::available_space(&self.folder)?)
    }

    pub fn check(&self) -> Result<()> {
        let free = self.free_bytes()? >> 20;
        let reserve = self.reserve_bytes >> 20;
        if free < reserve {
            return Err(Kind::DiskFull.error(format!(
                "ingest is paused: the disk has {free} MiB free, which is under storage.reserve_mib ({reserve})"
            )));
        }
        Ok(())
    }
}
