//! A kernel from one C statement.

use std::fmt;

use super::expression::Parameters;
use crate::driver::{Argument, Kernel, Source, with_largest_group};
use crate::{Device, Result};

/// Does a statement for each index `i` below `n`, the length of the arrays that it indexes with `[i]`.
pub struct Elementwise {
    kernel: Kernel,
    parameters: Parameters,
    tile: usize,
}

impl Elementwise {
    /// `parameters` is a C list such as `float a, const float* x, float* y`, and `operation` one or more statements
    /// such as `y[i] += a * x[i]`. A `Complex32` is a `float2`.
    pub fn new(device: &Device, parameters: &str, operation: &str) -> Result<Self> {
        Self::with_prelude(device, Source::default(), parameters, operation)
    }

    /// Like [`new`](Self::new), after the functions, types and defines of `prelude`, and with its options.
    pub fn with_prelude(device: &Device, prelude: Source, parameters: &str, operation: &str) -> Result<Self> {
        let parameters = Parameters::parse(parameters, operation)?;
        let properties = device.properties();
        let (group_size, steps) = if properties.is_cpu() { (1, 8192) } else { (properties.group_size(256), 4) };
        let source = prelude
            .append(cl_file!("algebra/elementwise.cl"))
            .header("parameters", &parameters.declaration)
            .header("operation", operation)
            .define("CLATHRA_STEPS", steps);
        let kernel = with_largest_group(group_size, |size| {
            device.compile(&source.clone().define("CLATHRA_GROUP", size))?.kernel("elementwise", size)
        })?;
        Ok(Self { tile: kernel.group_size() * steps, kernel, parameters })
    }

    /// Checks the arguments and their lengths, and queues the kernel.
    ///
    /// # Safety
    /// Any index but `[i]` must be in bounds, and one `i` must not touch what another writes.
    pub unsafe fn run(&mut self, arguments: &[&dyn Argument]) -> Result<()> {
        let length = self.parameters.length(&self.kernel, arguments)?;
        // SAFETY: `i` stays below the length of the arrays that it indexes; the caller answers for the rest.
        unsafe { self.kernel.launch(length.div_ceil(self.tile), &[arguments, args![length as u64]].concat()) }
    }
}

impl fmt::Debug for Elementwise {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Elementwise").field(&self.parameters.declaration).finish()
    }
}
