//! Chooses, tunes and launches a kernel.

pub(super) mod calls;
pub(super) mod choice;
pub(super) mod launch;
pub(crate) mod sequence;
mod tune;
pub(super) mod tuning;
mod tuning_file;
