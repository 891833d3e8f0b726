//! Command queues and their events.

pub(super) mod event;
pub(super) mod queues;
