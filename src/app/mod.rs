//! Puts the parts together from the settings, and runs them.

mod contact;
mod jobs;
mod serve;
mod settings;
mod wiring;

pub use contact::Contact;
pub use serve::{bind, serve};
pub use settings::{check_settings, load_settings};
pub use wiring::{offline_node, open_store, serving_node, with_topics};
