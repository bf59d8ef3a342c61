//! Tallyfold folds activity and visit events into per-window bitmaps and sketches, and answers questions from
//! them. `ARCHITECTURE.md` explains the layers; each module here imports only from those listed after it.

pub mod cli;

pub mod app;

pub mod http;
pub mod rollup;
pub mod simulate;

pub mod node;

pub mod cluster;

pub mod source;

pub mod kafka;

pub mod shard;

pub mod query;

pub mod store;

pub mod numbering;

pub mod cell;

pub mod settings;

pub mod event;

pub mod calendar;
pub mod client;
pub mod clock;
pub mod codec;
pub mod error;
pub mod files;
pub mod limits;
pub mod rewards;
pub mod shape;
pub mod sketch;
pub mod stop;
pub mod tabular;
pub mod telemetry;
pub mod text;
pub mod watchdog;
