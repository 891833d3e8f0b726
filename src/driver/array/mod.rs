//! Arrays on a device, and copies to and from the host.

#[macro_use]
pub(super) mod element;
mod copy;
pub(super) mod foreign;
pub(super) mod host;
pub(super) mod input;
pub(super) mod memory;
pub(super) mod owned;
pub(super) mod staging;
pub(super) mod transfer;
pub(super) mod value;
pub(super) mod view;
