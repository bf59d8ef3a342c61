//! Tests of the library on real RocksDB stores, in one binary so that it is linked once.

mod decoding;
mod format;
mod history;
mod imports;
mod mistakes;
mod naive;
mod pages;
mod people;
mod properties;
mod rewards;
mod rig;
mod scheduler;
