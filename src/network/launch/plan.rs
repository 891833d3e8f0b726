//! The choice of kernels for a whole network.

/// Which kernels a network uses. Each layer takes the first of its [`conv::Plan`](crate::conv::Plan)s of that kind
/// which the device can build, and a profile lists them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
#[non_exhaustive]
pub enum Plan {
    /// Wide vectors, and much work for each work-item.
    #[strum(to_string = "kernels for CPUs")]
    Cpu,
    /// Many work-items, which read neighbouring memory.
    #[strum(to_string = "kernels for GPUs")]
    Gpu,
    /// One work-item for each output of each layer. It is slow.
    #[strum(to_string = "direct kernels")]
    Direct,
}
