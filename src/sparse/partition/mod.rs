//! A matrix that is split by rows over several ranks.

#[cfg_attr(not(feature = "mpi"), allow(dead_code, reason = "only `distributed` makes parts"))]
pub(crate) mod part;
