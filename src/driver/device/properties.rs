//! What a device is and what it allows, as plain data.

use std::fmt;

use ocl::ffi;

use crate::driver::runtime::host_memory::container_bytes;
use crate::driver::runtime::query;

/// The kind of hardware, which decides the shape of the kernels.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, strum::Display)]
#[strum(serialize_all = "kebab-case")]
#[non_exhaustive]
pub enum DeviceKind {
    /// A graphics processor.
    Gpu,
    /// The host's processor.
    Cpu,
    /// Anything else.
    Accelerator,
}

/// A device's description and limits. Plans are pure functions of these and a problem's shape.
///
/// The default describes a modest GPU; change its fields to ask which plans another device would get.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Properties {
    /// The device's name.
    pub name: String,
    /// Its maker.
    pub vendor: String,
    /// The name of its OpenCL runtime.
    pub platform: String,
    /// That runtime's version.
    pub driver_version: String,
    /// GPU, CPU or other.
    pub kind: DeviceKind,
    /// Cores of a CPU, multiprocessors of a GPU.
    pub compute_units: usize,
    /// The highest clock rate.
    pub clock_mhz: usize,
    /// The most work-items in a work-group.
    pub max_group_size: usize,
    /// The most along each of its axes.
    pub max_group_shape: [usize; 3],
    /// Local memory for one work-group.
    pub local_memory_bytes: usize,
    /// The largest array that a `constant` parameter can take.
    pub constant_memory_bytes: usize,
    /// All of the device's memory.
    pub global_memory_bytes: u64,
    /// The largest single array that the runtime promises.
    pub max_allocation_bytes: u64,
    /// Whether the device shares the host's memory.
    pub unified_memory: bool,
    /// Whether it computes in double precision.
    pub has_f64: bool,
    /// Whether `f32` results below 1.2e-38 are kept, and not flushed to zero.
    pub has_subnormals: bool,
    /// Whether a fused multiply-add of `f32` is an instruction, and not emulated.
    pub has_fma: bool,
    /// The number of `f32` in its native vector: 8 with AVX2, 1 on most GPUs.
    pub vector_width_f32: usize,
    /// The compute capability (major, minor) under NVIDIA's driver.
    pub nvidia_capability: Option<(u32, u32)>,
    /// The x86 instructions that its kernels may use, of `avx2`, `avx512bw`, `avx512_vnni` and `avx_vnni`.
    pub x86_extensions: Vec<String>,
    /// Its OpenCL extensions.
    pub extensions: Vec<String>,
}

impl Default for Properties {
    fn default() -> Self {
        Self {
            name: "described device".into(),
            vendor: String::new(),
            platform: String::new(),
            driver_version: String::new(),
            kind: DeviceKind::Gpu,
            compute_units: 16,
            clock_mhz: 1000,
            max_group_size: 256,
            max_group_shape: [256; 3],
            local_memory_bytes: 32 << 10,
            constant_memory_bytes: PORTABLE_CONSTANT_BYTES,
            global_memory_bytes: 4 << 30,
            max_allocation_bytes: 1 << 30,
            unified_memory: false,
            has_f64: true,
            has_subnormals: true,
            has_fma: true,
            vector_width_f32: 1,
            nvidia_capability: None,
            x86_extensions: Vec::new(),
            extensions: Vec::new(),
        }
    }
}

/// NVIDIA's limit on `constant` memory. POCL enforces none, so it is applied on all devices: a kernel that passes in CI
/// then runs in production.
const PORTABLE_CONSTANT_BYTES: usize = 64 << 10;
const POCL: &str = "Portable Computing Language";
const NVIDIA_OWN_LOCAL_BYTES: usize = 16;
const NVIDIA_CAPABILITY_MAJOR: u32 = 0x4000;
const NVIDIA_CAPABILITY_MINOR: u32 = 0x4001;

impl Properties {
    pub(crate) fn is_hopper(&self) -> bool {
        self.nvidia_capability == Some((9, 0))
    }

    /// Whether barrier-free vector kernels suit the device better than tiled ones.
    pub(crate) fn is_cpu(&self) -> bool {
        self.kind == DeviceKind::Cpu
    }

    pub(crate) fn is_oclgrind(&self) -> bool {
        self.platform == "Oclgrind"
    }

    /// Whether `cl/common/copy.h` can use NVIDIA's `cp.async`.
    pub(crate) fn has_async_copy(&self) -> bool {
        self.nvidia_capability >= Some((8, 0))
    }

    /// The local memory that a kernel can declare. NVIDIA's driver adds a few bytes, for which only cards from compute
    /// capability 8.0 on have room beyond what they report.
    pub(crate) fn usable_local_bytes(&self) -> usize {
        let is_tight = self.nvidia_capability.is_some_and(|capability| capability < (8, 0));
        self.local_memory_bytes.saturating_sub(if is_tight { NVIDIA_OWN_LOCAL_BYTES } else { 0 })
    }

    /// That limit on `CL_KERNEL_LOCAL_MEM_SIZE`, which includes the bytes that NVIDIA's driver adds.
    pub(crate) fn counted_local_bytes(&self) -> usize {
        self.usable_local_bytes() + self.nvidia_capability.map_or(0, |_| NVIDIA_OWN_LOCAL_BYTES)
    }

    /// `wanted`, or the largest power of two that the device allows in a work-group.
    pub(crate) fn group_size(&self, wanted: usize) -> usize {
        wanted.min(1 << self.max_group_size.max(1).ilog2())
    }

    /// The lanes of `T` in a CPU kernel's vector. Tests run those kernels on GPUs too, with vectors of 16 bytes.
    pub(crate) fn vector_width<T>(&self) -> usize {
        ((1 << self.vector_width_f32.clamp(4, 16).ilog2()) * size_of::<f32>() / size_of::<T>()).max(1)
    }

    /// Intel's optimiser for CPUs (2026.2) takes a negated float that outlives a barrier to be the same for all
    /// work-items, and that of POCL 7.1 gets exchanges through local memory wrong. POCL 3.1 has neither fault.
    pub(crate) fn miscompiles_barriers(&self) -> bool {
        self.is_intel_cpu() || self.is_cpu() && self.is_pocl() && !self.driver_version.starts_with("3.")
    }

    /// Whether it is a CPU under Intel's runtime.
    pub(crate) fn is_intel_cpu(&self) -> bool {
        self.is_cpu() && self.platform.starts_with("Intel")
    }

    /// Whether the library's tests have run on this runtime, for this kind of device.
    pub(crate) fn is_tested(&self) -> bool {
        self.nvidia_capability.is_some() || self.is_oclgrind() || self.is_intel_cpu() || self.is_cpu() && self.is_pocl()
    }

    pub(crate) fn is_llvmpipe(&self) -> bool {
        self.name.starts_with("llvmpipe")
    }

    pub(crate) fn is_pocl(&self) -> bool {
        self.platform == POCL
    }

    /// A copy with its counts clamped, so that planners can multiply and divide by a caller's values.
    pub(crate) fn plausible(&self) -> Self {
        let [compute_units, max_group_size, local_memory_bytes] =
            [self.compute_units, self.max_group_size, self.local_memory_bytes].map(|count| count.clamp(1, 1 << 24));
        Self { compute_units, max_group_size, local_memory_bytes, ..self.clone() }
    }

    /// The kind and sizes of `described`, within this device's limits and instructions, and without NVIDIA's.
    pub(super) fn imitating(&self, described: &Self) -> Self {
        Self {
            platform: self.platform.clone(),
            driver_version: self.driver_version.clone(),
            max_group_size: described.max_group_size.min(self.max_group_size),
            max_group_shape: [0, 1, 2].map(|axis| described.max_group_shape[axis].min(self.max_group_shape[axis])),
            local_memory_bytes: described.local_memory_bytes.min(self.local_memory_bytes),
            global_memory_bytes: described.global_memory_bytes.min(self.global_memory_bytes),
            max_allocation_bytes: described.max_allocation_bytes.min(self.max_allocation_bytes),
            has_f64: described.has_f64 && self.has_f64,
            has_subnormals: described.has_subnormals && self.has_subnormals,
            nvidia_capability: None,
            x86_extensions: described
                .x86_extensions
                .iter()
                .filter(|name| self.x86_extensions.contains(name))
                .cloned()
                .collect(),
            ..described.clone()
        }
    }

    pub(crate) fn of(device: ocl::Device) -> Self {
        let text = |question| query::text(ask(device, question)).unwrap_or_default();
        let small = |question| query::number::<u32>(ask(device, question)).unwrap_or(0);
        let large = |question| query::number::<u64>(ask(device, question)).unwrap_or(0);
        let size = |question| query::number::<usize>(ask(device, question)).unwrap_or(0);

        let platform = size(ffi::CL_DEVICE_PLATFORM) as ffi::cl_platform_id;
        // SAFETY: the handle came from the runtime, and `query` passes a buffer of the size that it states.
        let platform = query::text(|size, value, written| unsafe {
            ffi::clGetPlatformInfo(platform, ffi::CL_PLATFORM_NAME, size, value, written)
        });
        let platform = platform.unwrap_or_default();
        let extensions: Vec<String> = text(ffi::CL_DEVICE_EXTENSIONS).split_whitespace().map(Into::into).collect();
        let has = |name: &str| extensions.iter().any(|extension| extension == name);
        let kind = match large(ffi::CL_DEVICE_TYPE) {
            bits if bits & ffi::CL_DEVICE_TYPE_GPU != 0 => DeviceKind::Gpu,
            bits if bits & ffi::CL_DEVICE_TYPE_CPU != 0 => DeviceKind::Cpu,
            _ => DeviceKind::Accelerator,
        };
        // POCL reports the whole machine's memory in a container too.
        let memory_limit = (kind == DeviceKind::Cpu).then(container_bytes).flatten().unwrap_or(u64::MAX);
        let is_nvidia_driver = is_nvidia_driver(&platform, &extensions);
        let f32_features = large(ffi::CL_DEVICE_SINGLE_FP_CONFIG);
        // Only POCL is known to take inline assembly. A remote device mirrors its name, but not its version.
        let name = text(ffi::CL_DEVICE_NAME);
        let is_own_processor = platform == POCL
            && !text(ffi::CL_DEVICE_VERSION).to_lowercase().contains("remote")
            && ["pthread", "cpu", "basic"].iter().any(|driver| name.starts_with(driver));
        Self {
            name,
            vendor: text(ffi::CL_DEVICE_VENDOR),
            platform,
            driver_version: text(ffi::CL_DRIVER_VERSION),
            kind,
            compute_units: small(ffi::CL_DEVICE_MAX_COMPUTE_UNITS).max(1) as usize,
            clock_mhz: small(ffi::CL_DEVICE_MAX_CLOCK_FREQUENCY) as usize,
            max_group_size: size(ffi::CL_DEVICE_MAX_WORK_GROUP_SIZE).max(1),
            max_group_shape: query::number(ask(device, ffi::CL_DEVICE_MAX_WORK_ITEM_SIZES)).unwrap_or([usize::MAX; 3]),
            local_memory_bytes: large(ffi::CL_DEVICE_LOCAL_MEM_SIZE) as usize,
            constant_memory_bytes: large(ffi::CL_DEVICE_MAX_CONSTANT_BUFFER_SIZE).min(PORTABLE_CONSTANT_BYTES as u64)
                as usize,
            global_memory_bytes: large(ffi::CL_DEVICE_GLOBAL_MEM_SIZE).min(memory_limit),
            max_allocation_bytes: large(ffi::CL_DEVICE_MAX_MEM_ALLOC_SIZE),
            unified_memory: small(ffi::CL_DEVICE_HOST_UNIFIED_MEMORY) != 0,
            has_f64: has("cl_khr_fp64"),
            has_subnormals: f32_features & ffi::CL_FP_DENORM != 0,
            has_fma: f32_features & ffi::CL_FP_FMA != 0,
            vector_width_f32: small(ffi::CL_DEVICE_NATIVE_VECTOR_WIDTH_FLOAT).max(1) as usize,
            nvidia_capability: is_nvidia_driver
                .then(|| (small(NVIDIA_CAPABILITY_MAJOR), small(NVIDIA_CAPABILITY_MINOR))),
            x86_extensions: if is_own_processor { super::x86::extensions() } else { Vec::new() },
            extensions,
        }
    }
}

impl fmt::Display for Properties {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} ({}, {})", self.name, self.kind, self.platform)
    }
}

/// POCL's CUDA back end has the same extension, but not the compiler or the behaviour of NVIDIA's driver.
fn is_nvidia_driver(platform: &str, extensions: &[String]) -> bool {
    platform.starts_with("NVIDIA") && extensions.iter().any(|name| name == "cl_nv_device_attribute_query")
}

/// A `clGetDeviceInfo` query.
pub(super) fn ask(device: ocl::Device, question: u32) -> impl query::Query {
    // SAFETY: the handle came from the runtime, and `query` passes a buffer of the size that it states.
    move |size, value, written| unsafe { ffi::clGetDeviceInfo(device.as_raw(), question, size, value, written) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pocl_on_an_nvidia_card_is_not_its_driver() {
        let extensions = ["cl_nv_device_attribute_query".into()];
        assert!(is_nvidia_driver("NVIDIA CUDA", &extensions));
        assert!(!is_nvidia_driver("Portable Computing Language", &extensions));
    }
}
