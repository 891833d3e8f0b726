//! Compiles kernel files, once for each device and set of defines.

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, Mutex};

use ocl::core::Error as CoreError;
use ocl::ffi;

use super::status::{Owned, guarded};
use super::{Device, Real, info, lock};
use crate::{Error, Result};

/// Embeds a file of the folder `cl`.
macro_rules! cl_file {
    ($path:literal) => {
        $crate::driver::SourceFile {
            name: concat!("cl/", $path),
            text: include_str!(concat!(env!("CARGO_MANIFEST_DIR"), "/cl/", $path)),
        }
    };
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct SourceFile {
    pub(crate) name: &'static str,
    pub(crate) text: &'static str,
}

/// A program's files, headers first and the main file last, and what specialises them.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Source {
    files: Vec<SourceFile>,
    defines: BTreeMap<&'static str, i64>,
}

impl Source {
    /// `cl/common/real.h` comes before `files`, with `real` as `float`.
    pub(crate) fn new(files: &[SourceFile]) -> Self {
        let files = [&[cl_file!("common/real.h")], files].concat();
        Self { files, defines: BTreeMap::from([("REAL_BITS", 32)]) }
    }

    /// Defines a macro as an integer or a `bool`; one outside 32 bits is an error at the build. There are no textual
    /// values, so none can hold the bare space on which oclgrind hangs.
    pub(crate) fn define(mut self, name: &'static str, value: impl TryInto<i64>) -> Self {
        self.defines.insert(name, value.try_into().unwrap_or(i64::MAX));
        self
    }

    /// Makes `real` the type `T`.
    pub(crate) fn real<T: Real>(self) -> Self {
        self.define("REAL_BITS", T::BITS)
    }

    fn main_file(&self) -> &'static str {
        self.files.last().map_or("", |file| file.name)
    }

    /// Fails if the device lacks something that the program needs.
    pub(super) fn ensure_supported(&self, device: &super::Properties) -> Result<()> {
        ensure_supported!(
            device.has_f64 || self.defines["REAL_BITS"] != 64,
            "{} has no double precision (cl_khr_fp64); use f32 or another device",
            device.name
        );
        Ok(())
    }

    fn builder(&self, device: &Device) -> Result<ocl::builders::ProgramBuilder<'static>> {
        let mut builder = ocl::Program::builder();
        // Without `-cl-kernel-arg-info` POCL does not describe parameters, and arguments could not be checked.
        builder.devices(device.0.hardware).cmplr_opt("-cl-std=CL1.2").cmplr_opt("-cl-kernel-arg-info");
        if !log::log_enabled!(log::Level::Debug) {
            // POCL prints a count of warnings on standard error.
            builder.cmplr_opt("-w");
        } else if device.properties().nvidia_capability.is_some() {
            builder.cmplr_opt("-cl-nv-verbose");
        }
        builder.cmplr_def("OCLGRIND", (device.properties().platform == "Oclgrind").into());
        for (&name, &value) in &self.defines {
            let too_large = |_| Error::Unsupported(format!("{name} is {value}, but at most {} is supported", i32::MAX));
            builder.cmplr_def(name, i32::try_from(value).map_err(too_large)?);
        }
        for file in &self.files {
            builder.source(format!("#line 1 \"{}\"\n{}\n", file.name, file.text));
        }
        Ok(builder)
    }
}

/// `ocl` frames the compiler's log with rows of `#`.
fn without_banner(log: &str) -> String {
    log.lines().filter(|line| !line.starts_with("####")).collect::<Vec<_>>().join("\n").trim().into()
}

/// A built program. Clones are cheap.
#[derive(Clone)]
pub struct Program {
    pub(super) built: Arc<Owned<ocl::ProQue>>,
    pub(super) device: Device,
}

/// Locked while its program is built, so that threads wait for one build, and only for the one that they need.
type Slot = Arc<Mutex<Option<Arc<Owned<ocl::ProQue>>>>>;

/// Programs are cached in memory only: the runtimes keep their own binaries, and a damaged one crashes POCL.
#[derive(Default)]
pub(super) struct ProgramCache(Mutex<HashMap<Source, Slot>>);

impl ProgramCache {
    /// A process that pins ever new shapes must not keep every program. Those in use outlive the cache's reference.
    const CAPACITY: usize = 512;

    fn slot(&self, source: &Source) -> Slot {
        let mut slots = lock(&self.0);
        if slots.len() >= Self::CAPACITY && !slots.contains_key(source) {
            slots.clear();
        }
        slots.entry(source.clone()).or_default().clone()
    }
}

impl Device {
    /// Builds the program, or takes it from the cache.
    pub(crate) fn program(&self, source: &Source) -> Result<Program> {
        super::fork::ensure_not_forked()?;
        let slot = self.0.programs.slot(source);
        let mut slot = lock(&slot);
        let built = match &*slot {
            Some(built) => built,
            None => slot.insert(Arc::new(Owned::new(self.build(source)?))),
        };
        Ok(Program { built: built.clone(), device: self.clone() })
    }

    fn build(&self, source: &Source) -> Result<ocl::ProQue> {
        source.ensure_supported(self.properties())?;
        let builder = source.builder(self)?;
        let options = builder.get_compiler_options().unwrap_or_default().to_string_lossy().into_owned();
        let refused = |log| Error::Compile { file: source.main_file().into(), options: options.clone(), log };
        let program = guarded("building a program", || match builder.build(&self.0.context) {
            Err(ocl::Error::OclCore(CoreError::ProgramBuild(log))) => Ok(Err(without_banner(&log.to_string()))),
            other => other.map(Ok),
        })?
        .map_err(refused)?;

        let (handle, hardware) = (program.as_core().as_ptr(), self.0.hardware.as_raw());
        let ask = |question| {
            // SAFETY: both handles are alive, and `info` passes a buffer of the size that it states.
            move |size, value, written| unsafe {
                ffi::clGetProgramBuildInfo(handle, hardware, question, size, value, written)
            }
        };
        // `ocl` takes a failed build with an empty log for a success.
        if info::number::<i32>(ask(ffi::CL_PROGRAM_BUILD_STATUS)) != Some(ffi::CL_BUILD_SUCCESS) {
            return Err(refused("the compiler gave no reason".into()));
        }
        log::debug!(
            "built {} with `{options}`\n{}",
            source.main_file(),
            info::text(ask(ffi::CL_PROGRAM_BUILD_LOG)).unwrap_or_default()
        );
        self.0.counters.built_program();
        // `ProQueBuilder` would make a second queue, and work would lose its order.
        guarded("building a program", || {
            Ok(ocl::ProQue::new(ocl::Context::clone(&self.0.context), self.queue().clone(), program, None::<usize>))
        })
    }
}
