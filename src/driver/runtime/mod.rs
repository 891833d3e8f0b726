//! The OpenCL runtime and the process around it: status codes, queries, `fork` and host memory.

pub(super) mod fork;
pub(super) mod host_memory;
pub(super) mod query;
#[cfg(target_os = "linux")]
pub(super) mod stacks;
pub(super) mod status;
