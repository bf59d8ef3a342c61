//! Errors, typed by their remedy. HTTP statuses and retries follow from the kind.

use serde::{Deserialize, Serialize};

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Kind {
    /// Fix the request, the input or the configuration.
    Invalid,
    NotFound,
    TooLarge,
    /// The answer needs what the store does not know, such as a window that has expired.
    Unknown,
    /// Send a token.
    Unauthorized,
    /// No retry with this token or from this origin will help.
    Forbidden,
    /// Send faster.
    SlowClient,
    /// Try again with fewer requests at once.
    Busy,
    /// Try again later.
    Unavailable,
    /// Do not try again: the change is stored, and only not visible yet.
    Pending,
    /// Free some disk.
    DiskFull,
    /// Another process holds the store.
    Locked,
    /// Restore a backup.
    Damaged,
    /// Look at the machine.
    Failed,
    /// Stop: whoever was reading the output has gone.
    BrokenPipe,
}

#[derive(Clone, Debug, thiserror::Error, Serialize, Deserialize)]
#[error("{message}")]
pub struct Error {
    pub kind: Kind,
    pub message: String,
}

impl Kind {
    pub fn error(self, message: impl ToString) -> Error {
        Error { kind: self, message: message.to_string() }
    }
}

pub fn invalid(message: impl ToString) -> Error {
    Kind::Invalid.error(message)
}

pub fn unavailable(message: impl ToString) -> Error {
    Kind::Unavailable.error(message)
}

pub fn damaged(what: impl std::fmt::Display) -> Error {
    Kind::Damaged.error(format!("the store is damaged ({what}); restore a backup, or replay into a new folder"))
}

impl Error {
    /// Names what the error is about, in front of its message.
    pub fn about(self, subject: impl std::fmt::Display) -> Self {
        self.kind.error(format!("{subject}: {}", self.message))
    }
}

impl From<std::io::Error> for Error {
    fn from(error: std::io::Error) -> Self {
        match error.downcast::<Error>() {
            Ok(ours) => ours,
            Err(error) if error.kind() == std::io::ErrorKind::StorageFull => Kind::DiskFull.error(error),
            Err(error) if error.kind() == std::io::ErrorKind::BrokenPipe => Kind::BrokenPipe.error(error),
            Err(error) => Kind::Failed.error(error),
        }
    }
}

impl From<rocksdb::Error> for Error {
    fn from(error: rocksdb::Error) -> Self {
        match error.kind() {
            rocksdb::ErrorKind::Corruption => damaged(error),
            _ => Kind::Failed.error(error),
        }
    }
}

/// Turns a figure that the store does not know into `None`.
pub fn unless_unknown<T>(result: Result<T>) -> Result<Option<T>> {
    match result {
        Err(error) if error.kind == Kind::Unknown => Ok(None),
        other => other.map(Some),
    }
}
