//! Command queues, their events, and large copies through them.

pub(super) mod bounce;
pub(super) mod event;
pub(super) mod queues;
