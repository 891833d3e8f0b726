//! Compiles source, once for each device and set of defines.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::path::Path;
use std::sync::Arc;
use std::{fmt, fs};

use ocl::core::Error as CoreError;
use ocl::enums::{ProgramInfo, ProgramInfoResult};
use ocl::ffi;

use super::source::Source;
use super::{hopper, llvmpipe};
use crate::driver::device::handle::Device;
use crate::driver::device::program_cache::{Built, Unit};
use crate::driver::runtime::status::{Owned, guarded};
use crate::driver::runtime::{fork, query};
use crate::{Error, Result};

/// A built program, from which [kernels](Self::kernel) are made. Clones are cheap.
#[derive(Clone)]
pub struct Program {
    pub(super) built: Arc<Built>,
    pub(crate) device: Device,
}

impl Program {
    /// What the compiler printed, such as warnings.
    pub fn log(&self) -> &str {
        &self.built.log
    }

    /// The names of the program's kernels.
    pub fn kernel_names(&self) -> Vec<String> {
        // SAFETY: the program is alive, and `query` passes a buffer of the size that it states.
        let names = query::text(|size, value, written| unsafe {
            ffi::clGetProgramInfo(self.raw(), ffi::CL_PROGRAM_KERNEL_NAMES, size, value, written)
        });
        names.unwrap_or_default().split(';').filter(|name| !name.is_empty()).map(Into::into).collect()
    }

    pub(crate) fn raw(&self) -> ffi::cl_program {
        self.built.pro_que.program().as_core().as_ptr()
    }
}

impl fmt::Debug for Program {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Program({}) on {}", self.built.unit.name, self.device.name())
    }
}

impl Device {
    /// Builds a program, or takes it from the cache. Its kernels launch on this handle's queue unless told otherwise.
    pub fn compile(&self, source: &Source) -> Result<Program> {
        let unit = source.unit(self.properties())?;
        if unit.is_built_in {
            self.ensure_sound_compiler()?;
        }
        self.compile_unit(unit)
    }

    pub(super) fn compile_unit(&self, unit: Unit) -> Result<Program> {
        fork::ensure_not_forked()?;
        let built = self.shared.programs.get_or_build(&unit, || match self.build(&unit)? {
            built if unit.is_built_in && self.shared.own_properties.is_llvmpipe() => self.build_for_llvmpipe(built),
            built => Ok(built),
        })?;
        Ok(Program { built, device: self.clone() })
    }

    /// The first build tells the kernels' parameters, which macros may hide in the text.
    fn build_for_llvmpipe(&self, first: Built) -> Result<Built> {
        let mut unit = Unit { text: [llvmpipe::PRELUDE, &first.unit.text].concat(), ..first.unit.clone() };
        let program = Program { built: Arc::new(first), device: self.clone() };
        for name in program.kernel_names() {
            unit.text = llvmpipe::with_masked_loads(&unit.text, &name, &program.global_pointers(&name)?);
        }
        self.build(&unit)
    }

    fn builder(&self, unit: &Unit, with_arg_info: bool) -> ocl::builders::ProgramBuilder<'static> {
        let mut builder = ocl::Program::builder();
        builder.source(&unit.text);
        if with_arg_info {
            builder.cmplr_opt("-cl-kernel-arg-info");
        }
        if !unit.options.iter().any(|option| option.starts_with("-cl-std")) {
            builder.cmplr_opt("-cl-std=CL1.2");
            if self.properties().is_pocl() {
                // POCL 7.1 declares its image functions only under this macro of OpenCL C 3.0.
                builder.cmplr_def("__opencl_c_images", 1);
            }
        }
        if log::log_enabled!(log::Level::Debug) && self.properties().nvidia_capability.is_some() {
            builder.cmplr_opt("-cl-nv-verbose");
        }
        if unit.is_built_in {
            // POCL prints a count of warnings on standard error.
            builder.cmplr_opt("-w");
        }
        if self.properties().is_oclgrind() {
            builder.cmplr_def("OCLGRIND", 1);
        }
        if unit.is_built_in && self.shared.own_properties.is_intel_cpu() {
            builder.cmplr_def("INTEL_CPU", 1);
        }
        if !self.properties().has_fma {
            builder.cmplr_def("EMULATED_FMA", 1);
        }
        // A device that imitates another in tests must flush subnormals if the other would.
        if self.shared.own_properties.has_subnormals && !self.properties().has_subnormals {
            builder.cmplr_opt("-cl-denorms-are-zero");
        }
        // This costs users nothing: only the GPU plans have barriers, and a CPU runs those only in tests.
        if unit.is_built_in && unit.has_barriers() && self.shared.own_properties.miscompiles_barriers() {
            builder.cmplr_opt("-cl-opt-disable");
        }
        for option in &unit.options {
            builder.cmplr_opt(option);
        }
        for (name, value) in &unit.integers {
            builder.cmplr_def(name, *value);
        }
        builder
    }

    /// Checking arguments needs `-cl-kernel-arg-info`, but with that option NVIDIA's compiler writes invalid PTX for a
    /// kernel without parameters. Such a program is built again without it.
    fn build(&self, unit: &Unit) -> Result<Built> {
        match self.build_as(unit, true) {
            Err(Error::Compile { log, .. }) if log.contains("Parsing error near '}'") => {
                let built = self.build_as(unit, false)?;
                log::warn!("{} has a kernel without parameters, so the others' arguments may go unchecked", unit.name);
                Ok(built)
            }
            result => result,
        }
    }

    fn build_as(&self, unit: &Unit, with_arg_info: bool) -> Result<Built> {
        const ACTION: &str = "building a program";
        let builder = self.builder(unit, with_arg_info);
        let options =
            builder.get_compiler_options().unwrap_or_default().to_string_lossy().into_owned() + &unit.shown_defines;
        dump(&unit.name, &builder)?;
        let locate = |log: String| true_positions(&log, &builder);
        let refused = |log| Error::Compile { file: unit.name.clone(), options: options.clone(), log: locate(log) };
        // `ProgramBuilder::build` panics on a caller's context that was made without properties.
        let (context, hardware) = (&*self.shared.context, [self.shared.hardware]);
        let build = || {
            let (text, options) = (builder.get_src_strings()?, builder.get_compiler_options()?);
            let program = ocl::Program::with_source(context, &text, Some(&hardware), &options)?;
            if !unit.is_for_hopper {
                return Ok(Ok(program));
            }
            let Some(ptx) = binary(&program).and_then(|binary| hopper::retarget(&binary)) else {
                return Ok(Err("the compiler's output is not PTX for sm_90".into()));
            };
            ocl::Program::with_binary(context, &hardware, &[ptx.as_bytes()], &options).map(Ok)
        };
        let program = guarded(ACTION, || match build() {
            Err(ocl::Error::OclCore(CoreError::ProgramBuild(log))) => Ok(Err(without_banner(&log.to_string()))),
            Err(error) if error.api_status() == Some(ocl::core::Status::CL_INVALID_BUILD_OPTIONS) => {
                Ok(Err("the compiler does not accept these options".into()))
            }
            Err(error) if unit.is_for_hopper => Ok(Err(error.to_string())),
            other => other,
        })?
        .map_err(refused)?;

        let (handle, hardware) = (program.as_core().as_ptr(), self.shared.hardware.as_raw());
        let ask = |question| {
            // SAFETY: both handles are alive, and `query` passes a buffer of the size that it states.
            move |size, value, written| unsafe {
                ffi::clGetProgramBuildInfo(handle, hardware, question, size, value, written)
            }
        };
        // `ocl` takes a failed build with an empty log for a success.
        if query::number::<i32>(ask(ffi::CL_PROGRAM_BUILD_STATUS)) != Some(ffi::CL_BUILD_SUCCESS) {
            return Err(refused("the compiler gave no reason".into()));
        }
        let log = locate(query::text(ask(ffi::CL_PROGRAM_BUILD_LOG)).unwrap_or_default());
        log::debug!("built {} with `{options}`\n{log}", unit.name);
        self.shared.counters.built_program();
        // `ProQueBuilder` would make a second queue, and work would lose its order.
        let queue = &*self.shared.queues.main.handle;
        let pro_que = guarded(ACTION, || Ok(ocl::ProQue::new(context.clone(), queue.clone(), program, None::<usize>)))?;
        Ok(Built { pro_que: Owned::new(pro_que), unit: unit.clone(), log })
    }
}

/// Writes the program into the folder that `CLATHRA_DUMP` names, if any, with its options as the first line.
fn dump(name: &str, builder: &ocl::builders::ProgramBuilder<'_>) -> Result<()> {
    let Some(folder) = std::env::var_os("CLATHRA_DUMP").filter(|folder| !folder.is_empty()) else { return Ok(()) };
    let options = builder.get_compiler_options().unwrap_or_default();
    let text = format!("// {}\n{}", options.to_string_lossy().trim(), whole_text(builder));
    let stem = Path::new(name).file_stem().unwrap_or_default().to_string_lossy();
    let hash = BuildHasherDefault::<DefaultHasher>::new().hash_one(&text);
    let file = Path::new(&folder).join(format!("{stem}-{hash:016x}.cl"));
    fs::create_dir_all(&folder).and_then(|()| fs::write(&file, text)).map_err(|cause| Error::Io { file, cause })
}

fn whole_text(builder: &ocl::builders::ProgramBuilder<'_>) -> String {
    builder.get_src_strings().unwrap_or_default().iter().map(|text| text.to_string_lossy()).collect()
}

/// The binary of a program that was built for one of its context's devices.
fn binary(program: &ocl::Program) -> Option<Vec<u8>> {
    let ProgramInfoResult::Binaries(binaries) = program.info(ProgramInfo::Binaries).ok()? else { return None };
    binaries.into_iter().find(|binary| !binary.is_empty())
}

/// `ocl` frames the compiler's log with rows of `#`.
fn without_banner(log: &str) -> String {
    log.lines().filter(|line| !line.starts_with("####")).collect::<Vec<_>>().join("\n").trim().into()
}

/// Rewrites the log's positions as file and line. NVIDIA's compiler and oclgrind ignore `#line`, and count lines from
/// the start of the whole program.
fn true_positions(log: &str, builder: &ocl::builders::ProgramBuilder<'_>) -> String {
    let given = whole_text(builder);
    let lines: Vec<&str> = given.lines().collect();
    let relocate = |message: &str| {
        let (number, rest) =
            ["<kernel>:", "input.cl:"].iter().find_map(|name| message.strip_prefix(name))?.split_once(':')?;
        let above = lines.get(..number.parse::<usize>().ok()?.checked_sub(1)?)?;
        above.iter().rev().enumerate().find_map(|(distance, line)| {
            let (first, file) = line.strip_prefix("#line ")?.split_once(' ')?;
            Some(format!("{}:{}:{rest}", file.trim_matches('"'), first.parse::<usize>().ok()? + distance))
        })
    };
    log.lines().map(|message| relocate(message).unwrap_or_else(|| message.into())).collect::<Vec<_>>().join("\n")
}
