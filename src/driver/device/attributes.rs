//! Everything that a device says about itself.

use std::fmt;

use super::handle::Device;
use super::properties::ask;
use crate::driver::runtime::query;

/// One of a device's attributes.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Attribute {
    /// Yes or no.
    Flag(bool),
    /// A count, a size in bytes, or one of OpenCL's enumerations or bit fields.
    Number(u64),
    /// One size for each axis.
    Sizes([usize; 3]),
    /// A name, a version or a list of words.
    Text(String),
}

impl Attribute {
    /// The value, if it is a number.
    pub fn as_number(&self) -> Option<u64> {
        if let Self::Number(number) = self { Some(*number) } else { None }
    }
}

impl fmt::Display for Attribute {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Flag(flag) => flag.fmt(f),
            Self::Number(number) => number.fmt(f),
            Self::Sizes([x, y, z]) => write!(f, "{x} x {y} x {z}"),
            Self::Text(text) => text.fmt(f),
        }
    }
}

/// The C type of an answer.
#[derive(Clone, Copy)]
enum Form {
    Flag,
    U32,
    U64,
    Size,
    Sizes,
    Text,
}

/// The queries of OpenCL 1.2, and of NVIDIA's and AMD's extensions. Each row has the code of its first name, and the
/// other names have the codes after it.
const QUERIES: [(u32, Form, &str); 34] = [
    (0x1000, Form::U64, "type"),
    (0x1001, Form::U32, "vendor_id max_compute_units max_work_item_dimensions"),
    (0x1004, Form::Size, "max_work_group_size"),
    (0x1005, Form::Sizes, "max_work_item_sizes"),
    (0x1006, Form::U32, "preferred_vector_width_char preferred_vector_width_short preferred_vector_width_int"),
    (0x1009, Form::U32, "preferred_vector_width_long preferred_vector_width_float preferred_vector_width_double"),
    (0x100c, Form::U32, "max_clock_frequency address_bits max_read_image_args max_write_image_args"),
    (0x1010, Form::U64, "max_mem_alloc_size"),
    (0x1011, Form::Size, "image2d_max_width image2d_max_height image3d_max_width image3d_max_height image3d_max_depth"),
    (0x1016, Form::Flag, "image_support"),
    (0x1017, Form::Size, "max_parameter_size"),
    (0x1018, Form::U32, "max_samplers mem_base_addr_align min_data_type_align_size"),
    (0x101b, Form::U64, "single_fp_config"),
    (0x101c, Form::U32, "global_mem_cache_type global_mem_cacheline_size"),
    (0x101e, Form::U64, "global_mem_cache_size global_mem_size max_constant_buffer_size"),
    (0x1021, Form::U32, "max_constant_args local_mem_type"),
    (0x1023, Form::U64, "local_mem_size"),
    (0x1024, Form::Flag, "error_correction_support"),
    (0x1025, Form::Size, "profiling_timer_resolution"),
    (0x1026, Form::Flag, "endian_little available compiler_available"),
    (0x1029, Form::U64, "execution_capabilities queue_properties"),
    (0x102b, Form::Text, "name vendor driver_version profile version extensions"),
    (0x1032, Form::U64, "double_fp_config half_fp_config"),
    (0x1034, Form::U32, "preferred_vector_width_half"),
    (0x1035, Form::Flag, "host_unified_memory"),
    (0x1036, Form::U32, "native_vector_width_char native_vector_width_short native_vector_width_int"),
    (
        0x1039,
        Form::U32,
        "native_vector_width_long native_vector_width_float native_vector_width_double native_vector_width_half",
    ),
    (0x103d, Form::Text, "opencl_c_version"),
    (0x103e, Form::Flag, "linker_available"),
    (0x1040, Form::Size, "image_max_buffer_size image_max_array_size"),
    (0x1049, Form::Size, "printf_buffer_size"),
    (0x4000, Form::U32, "compute_capability_major_nv compute_capability_minor_nv registers_per_block_nv warp_size_nv"),
    (0x4004, Form::Flag, "gpu_overlap_nv kernel_exec_timeout_nv integrated_memory_nv"),
    (0x4040, Form::U32, "simd_per_compute_unit_amd simd_width_amd simd_instruction_width_amd wavefront_width_amd"),
];

fn queries() -> impl Iterator<Item = (&'static str, u32, Form)> {
    QUERIES
        .into_iter()
        .flat_map(|(first, form, names)| names.split(' ').zip(first..).map(move |(name, code)| (name, code, form)))
}

impl Device {
    /// One attribute, by its OpenCL name in any letter case, with or without `CL_DEVICE_`; `None` if the device has no
    /// answer. The usual ones are also fields of [`properties`](Self::properties).
    pub fn attribute(&self, name: &str) -> Option<Attribute> {
        let name = name.to_lowercase();
        let name = name.strip_prefix("cl_device_").or(name.strip_prefix("cl_")).unwrap_or(&name);
        queries().find(|query| query.0 == name).and_then(|(_, code, form)| self.query(code, form))
    }

    /// All attributes that the device has an answer for.
    pub fn attributes(&self) -> Vec<(&'static str, Attribute)> {
        queries().filter_map(|(name, code, form)| Some((name, self.query(code, form)?))).collect()
    }

    fn query(&self, code: u32, form: Form) -> Option<Attribute> {
        let question = ask(self.shared.hardware, code);
        match form {
            Form::Flag => query::number::<u32>(question).map(|flag| Attribute::Flag(flag != 0)),
            Form::U32 => query::number::<u32>(question).map(|number| Attribute::Number(number.into())),
            Form::U64 => query::number(question).map(Attribute::Number),
            Form::Size => query::number::<usize>(question).map(|size| Attribute::Number(size as u64)),
            Form::Sizes => query::number(question).map(Attribute::Sizes),
            Form::Text => query::text(question).map(Attribute::Text),
        }
    }
}
