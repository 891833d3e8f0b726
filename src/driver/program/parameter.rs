//! What a kernel declares, and the check of each argument against it.
//!
//! `ocl`'s own check matches substrings of type names, so it refuses right arguments and accepts wrong ones.

use ocl::ffi;

use super::argument::{ArgumentValue, Kind};
use super::compile::Program;
use super::source::SourceFile;
use crate::Result;
use crate::driver::array::element::Scalar;
use crate::driver::array::owned::DeviceArray;
use crate::driver::device::handle::Device;
use crate::driver::device::program_cache::Unit;
use crate::driver::runtime::query;

const PROBE: SourceFile = cl_file!("driver/probe_types.cl");

#[derive(Clone, Copy, PartialEq)]
enum Class {
    Global,
    Constant,
    Local,
    Private,
    Image,
    Sampler,
}

/// One kernel parameter. A property that the runtime does not report is `None`, and goes unchecked.
#[derive(Clone)]
pub(crate) struct Parameter {
    pub(crate) name: String,
    /// Such as "parameter `x` (global float*) of kernel `scale`".
    pub(super) title: String,
    /// Without the `*`.
    type_name: String,
    class: Option<Class>,
    scalar: Option<Scalar>,
    /// The size of the value, or for a pointer of one element.
    pub(crate) bytes: Option<usize>,
    may_write: bool,
}

impl Parameter {
    pub(super) fn is_global(&self) -> bool {
        self.class == Some(Class::Global)
    }

    /// # Safety
    /// `kernel` must be a live handle.
    pub(crate) unsafe fn list(kernel: ffi::cl_kernel, kernel_name: &str, program: &Program) -> Vec<Self> {
        // SAFETY: the kernel is alive, and `query` passes a buffer of the size that it states.
        let count = query::number::<u32>(|size, value, written| unsafe {
            ffi::clGetKernelInfo(kernel, ffi::CL_KERNEL_NUM_ARGS, size, value, written)
        });
        let ask = |index, question| {
            // SAFETY: as above.
            move |size, value, written| unsafe {
                ffi::clGetKernelArgInfo(kernel, index, question, size, value, written)
            }
        };
        let parameter = |index| {
            let name = query::text(ask(index, ffi::CL_KERNEL_ARG_NAME)).unwrap_or_else(|| format!("#{index}"));
            // POCL's headers rename whatever is called like a built-in function, such as `step` or `length`.
            let name = name.trim_start_matches("_cl_").to_owned();
            let declared = query::text(ask(index, ffi::CL_KERNEL_ARG_TYPE_NAME)).unwrap_or_default();
            let qualifiers = query::number::<u64>(ask(index, ffi::CL_KERNEL_ARG_TYPE_QUALIFIER));
            let access = query::number::<u32>(ask(index, ffi::CL_KERNEL_ARG_ACCESS_QUALIFIER));
            let is_image =
                access.is_some_and(|access| access != ffi::CL_KERNEL_ARG_ACCESS_NONE) && declared.contains("image");
            let (class, prefix) = match query::number::<u32>(ask(index, ffi::CL_KERNEL_ARG_ADDRESS_QUALIFIER)) {
                _ if is_image => (Some(Class::Image), ""),
                _ if declared == "sampler_t" => (Some(Class::Sampler), ""),
                Some(ffi::CL_KERNEL_ARG_ADDRESS_GLOBAL) => (Some(Class::Global), "global "),
                Some(ffi::CL_KERNEL_ARG_ADDRESS_CONSTANT) => (Some(Class::Constant), "constant "),
                Some(ffi::CL_KERNEL_ARG_ADDRESS_LOCAL) => (Some(Class::Local), "local "),
                Some(ffi::CL_KERNEL_ARG_ADDRESS_PRIVATE) => (Some(Class::Private), ""),
                _ => (None, ""),
            };
            let type_name = declared.trim_end_matches(['*', ' ']).to_owned();
            let (scalar, bytes) = Scalar::parse(&type_name).unzip();
            // The library's own launches must not depend on whether a runtime reports `const`.
            let is_mutable = !program.built.unit.is_built_in
                && qualifiers.is_some_and(|bits| bits & ffi::CL_KERNEL_ARG_TYPE_CONST == 0);
            let may_write = class == Some(Class::Global) && is_mutable
                || is_image && access != Some(ffi::CL_KERNEL_ARG_ACCESS_READ_ONLY);
            let title = format!("parameter `{name}` ({prefix}{declared}) of kernel `{kernel_name}`");
            Self { name, title, type_name, class, scalar, bytes, may_write }
        };
        let mut parameters: Vec<Self> = (0..count.unwrap_or(0)).map(parameter).collect();
        if !program.built.unit.is_built_in
            && let Err(error) = probe_types(program, &mut parameters)
        {
            log::warn!("the typedefs and structs of kernel `{kernel_name}` cannot be checked: {error}");
        }
        parameters
    }

    pub(super) fn accept(&self, value: &ArgumentValue<'_>, device: &Device) -> Result<()> {
        let title = &self.title;
        let right_class = self.class.is_none_or(|class| match value.kind {
            Kind::Number(_) => class == Class::Private && self.bytes.is_none_or(|bytes| bytes == value.bytes),
            Kind::Array { .. } | Kind::Host { .. } | Kind::Null => matches!(class, Class::Global | Class::Constant),
            Kind::Local => class == Class::Local,
            Kind::Image { .. } => class == Class::Image && self.type_name.ends_with("image2d_t"),
            Kind::Sampler { .. } => class == Class::Sampler,
        });
        // Callers may keep the bits of `half` values in `u16` arrays.
        let fits =
            |(declared, given): (Scalar, Scalar)| declared == given || (declared.0, given.0) == ("half", "ushort");
        if !(right_class && self.scalar.zip(value.scalar).is_none_or(fits)) {
            let size = self
                .bytes
                .filter(|_| self.class == Some(Class::Private))
                .map(|bytes| format!(", which has {bytes} bytes,"));
            return Err(invalid!("{title}{} was given {}", size.unwrap_or_default(), value.describe()));
        }

        if let Kind::Array { device: owner, .. }
        | Kind::Image { device: owner, .. }
        | Kind::Sampler { device: owner, .. } = value.kind
        {
            device.ensure_same(owner, title)?;
        }
        if let Kind::Array { writable, .. } | Kind::Image { writable, .. } | Kind::Host { writable, .. } = value.kind {
            ensure_input!(
                writable || !self.may_write,
                "{title} can be written, so it needs `&mut`, `Out` or `InOut`; declare it const if it is only read"
            );
            let limit = device.properties().constant_memory_bytes;
            ensure_supported!(
                self.class != Some(Class::Constant) || value.bytes <= limit,
                "{title} takes at most {limit} bytes, but the array has {}",
                value.bytes
            );
        }
        Ok(())
    }
}

/// Runtimes give only the name of a typedef or a struct, so a small kernel asks the compiler what it stands for.
fn probe_types(program: &Program, parameters: &mut [Parameter]) -> Result<()> {
    let is_unknown = |parameter: &&mut Parameter| {
        let is_data = matches!(parameter.class, Some(Class::Global | Class::Constant | Class::Local | Class::Private));
        is_data && parameter.scalar.is_none() && !matches!(parameter.type_name.as_str(), "" | "void")
    };
    let unknown: Vec<_> = parameters.iter_mut().filter(is_unknown).collect();
    if unknown.is_empty() {
        return Ok(());
    }
    let (unit, device) = (&program.built.unit, &program.device);
    let probes: String = unknown.iter().map(|parameter| format!(" CLATHRA_PROBE({})", parameter.type_name)).collect();
    let text = format!("{}#define CLATHRA_PROBES{probes}\n#line 1 \"{}\"\n{}", unit.text, PROBE.name, PROBE.text);
    let mut kernel = device.compile_unit(Unit { text, is_built_in: true, ..unit.clone() })?.kernel("probe_types", 1)?;
    let mut answers = DeviceArray::<u32>::uninit(device, 2 * unknown.len())?;
    // SAFETY: one work-item writes two answers for each type.
    unsafe { kernel.launch(1, args![&mut answers]) }?;
    for (parameter, answer) in unknown.into_iter().zip(answers.to_vec()?.chunks_exact(2)) {
        parameter.bytes = Some(answer[0] as usize);
        parameter.scalar = Scalar::ALL.get(answer[1] as usize).map(|&(scalar, _)| scalar);
    }
    Ok(())
}
