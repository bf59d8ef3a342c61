//! What a server leaves in its data folder for the commands of whoever can read that.

use std::io::Write;
use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::error::Result;
use crate::settings::{Secret, Settings};

#[derive(Serialize, Deserialize)]
pub struct Contact {
    pub url: String,
    pub token: String,
}

impl Contact {
    const FILE: &str = "server.json";

    pub fn url(settings: &Settings, address: SocketAddr) -> String {
        let ip = if address.ip().is_unspecified() { IpAddr::from(Ipv4Addr::LOCALHOST) } else { address.ip() };
        format!("{}://{}", settings.scheme(), SocketAddr::new(ip, address.port()))
    }

    pub fn leave(folder: &Path, url: &str, secret: &Secret) -> Result<()> {
        let contact = Self { url: url.into(), token: secret.expose().into() };
        let mut file = std::fs::File::options()
            .write(true)
            .create(true)
            .truncate(true)
            .mode(0o600)
            .open(folder.join(Self::FILE))?;
        Ok(file.write_all(&serde_json::to_vec(&contact).expect("plain data encodes"))?)
    }

    /// Whoever opens the store does this, so that nobody is sent to a server that has gone.
    pub fn remove(folder: &Path) {
        let _ = std::fs::remove_file(folder.join(Self::FILE));
    }

    pub fn read(folder: &Path) -> Option<Self> {
        serde_json::from_slice(&std::fs::read(folder.join(Self::FILE)).ok()?).ok()
    }
}
