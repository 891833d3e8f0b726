//! The gravitational-wave search and each of its steps.

#[path = "../common/mod.rs"]
mod common;
mod data;
mod waveform;
