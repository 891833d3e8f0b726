//! The gravitational-wave search and each of its steps.

#[path = "../common/mod.rs"]
mod common;
mod data;
#[path = "../matched_filter/reference.rs"]
mod filter_reference;
#[path = "../peaks/reference.rs"]
mod peaks_reference;
mod search;
#[path = "../common/strain.rs"]
mod simulated;
mod waveform;
