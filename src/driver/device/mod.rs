//! Finding, describing and opening a device.

pub(super) mod attributes;
pub(super) mod discovery;
pub(super) mod handle;
pub(super) mod program_cache;
pub(super) mod properties;
pub(super) mod stream;
pub(super) mod usage;
mod x86;
