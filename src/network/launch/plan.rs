//! The choice of kernels for a whole network.

/// Which kernels a network uses. Each layer takes the first of its [`conv::Plan`](crate::conv::Plan)s of that kind
/// which the device can build, and a profile lists them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
#[non_exhaustive]
pub enum Plan {
    /// Like [`Cpu`](Self::Cpu), but neighbouring steps in `f32` that take only microseconds run in one launch.
    #[strum(to_string = "kernels for CPUs, with small steps in sequences")]
    CpuSequences,
    /// Wide vectors, and much work for each work-item.
    #[strum(to_string = "kernels for CPUs")]
    Cpu,
    /// Like [`Gpu`](Self::Gpu), but neighbouring layers that take only microseconds run in one launch.
    #[strum(to_string = "kernels for GPUs, with small layers in sequences")]
    GpuSequences,
    /// Many work-items, which read neighbouring memory.
    #[strum(to_string = "kernels for GPUs")]
    Gpu,
    /// One work-item for each output of each layer. It is slow.
    #[strum(to_string = "direct kernels")]
    Direct,
}

impl Plan {
    pub(super) fn is_for_cpus(self) -> bool {
        matches!(self, Self::CpuSequences | Self::Cpu)
    }
}
