//! A matrix that is split by rows over several ranks.
#![cfg_attr(not(feature = "mpi"), allow(dead_code, reason = "only `distributed` splits a matrix"))]

pub(crate) mod communicator;
pub(crate) mod local_rows;
