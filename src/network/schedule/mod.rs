//! From a graph to launches on buffers: the layout of each value, and the memory that they share.

pub(super) mod layout;
pub(super) mod memory;
pub(super) mod tasks;
pub(super) mod view;
