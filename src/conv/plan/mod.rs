//! Chooses, tunes and launches a kernel.

pub(crate) mod choice;
pub(crate) mod launch;
pub(crate) mod tune;
pub(crate) mod tuning;
pub(crate) mod tuning_file;
