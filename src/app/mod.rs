//! Puts the parts together from the settings, and runs them.

mod connections;
mod contact;
mod jobs;
mod serve;
mod settings;
mod wiring;

pub use connections::{Finding, Verdict, try_connections};
pub use contact::Contact;
pub use serve::{bind, serve};
pub use settings::{check_settings, load_settings};
pub use wiring::{offline_node, open_store, serving_node, with_topics};
