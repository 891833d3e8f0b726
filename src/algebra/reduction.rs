//! A reduction from C expressions.

use std::fmt;

use super::expression::Parameters;
use super::scalar::DeviceScalar;
use crate::driver::{Argument, Kernel, Source, with_largest_group};
use crate::{Device, DeviceArray, Element, Result};

/// The most work-groups in a reduction's first pass: enough to balance the load and keep sums short, and few enough
/// for one work-group to combine their results.
pub(super) const MOST_GROUPS: usize = 4096;

/// Maps each index `i` below `n` to a value of type `T`, and combines the values into one. The order is the same in
/// every run, but not from left to right, so combining must be associative and commutative.
pub struct Reduction<T: Element> {
    reduce: Kernel,
    finish: Kernel,
    parameters: Parameters,
    /// The fewest elements that a work-group takes: a whole number of tiles.
    least_chunk: usize,
    partial_results: DeviceArray<T>,
}

impl<T: Element> Reduction<T> {
    /// `parameters` is as for [`Elementwise`](super::elementwise::Elementwise). `map` is an expression such as `x[i] * y[i]`,
    /// `combine` one in `a` and `b` such as `a + b`, and `neutral` the value that changes nothing, such as `0`.
    pub fn new(device: &Device, parameters: &str, map: &str, combine: &str, neutral: &str) -> Result<Self> {
        Self::with_prelude(device, Source::default(), parameters, map, combine, neutral)
    }

    /// Like [`new`](Self::new), after the functions, types and defines of `prelude`, and with its options.
    pub fn with_prelude(
        device: &Device,
        prelude: Source,
        parameters: &str,
        map: &str,
        combine: &str,
        neutral: &str,
    ) -> Result<Self> {
        let parameters = Parameters::parse(parameters, map)?;
        let properties = device.properties();
        let (group_size, steps, tiles) =
            if properties.is_cpu() { (1, 32, 256) } else { (properties.group_size(256), 8, 1) };
        let source = prelude
            .append(cl_file!("algebra/reduce.cl"))
            .header("parameters", &parameters.declaration)
            .header("map", map)
            .header("combine", combine)
            .header("neutral", neutral)
            .define("CLATHRA_TYPE", crate::driver::type_name::<T>())
            .define("CLATHRA_STEPS", steps);
        let (reduce, finish) = with_largest_group(group_size, |size| {
            let program = device.compile(&source.clone().define("CLATHRA_GROUP", size))?;
            Ok((program.kernel("reduce", size)?, program.kernel("reduce_partial_results", size)?))
        })?;
        Ok(Self {
            least_chunk: reduce.group_size() * steps * tiles,
            reduce,
            finish,
            parameters,
            partial_results: DeviceArray::uninit(device, MOST_GROUPS)?,
        })
    }

    /// Reduces, and waits for the result. Empty arrays give the neutral value.
    ///
    /// # Safety
    /// Any index but `[i]` must be in bounds.
    pub unsafe fn run(&mut self, arguments: &[&dyn Argument]) -> Result<T> {
        let mut result = DeviceScalar::new(self.partial_results.device(), T::default())?;
        // SAFETY: the caller's promise is passed on.
        unsafe { self.run_into(arguments, &mut result) }?;
        result.get()
    }

    /// Queues the reduction, and leaves its result on the device.
    ///
    /// # Safety
    /// As for [`run`](Self::run).
    pub unsafe fn run_into(&mut self, arguments: &[&dyn Argument], result: &mut DeviceScalar<T>) -> Result<()> {
        let length = self.parameters.length(&self.reduce, arguments)?;
        let chunk = length.div_ceil(MOST_GROUPS).max(1).next_multiple_of(self.least_chunk);
        let groups = length.div_ceil(chunk);
        // SAFETY: `i` stays below the length of the arrays that it indexes, and each work-group has a partial result.
        unsafe {
            self.reduce
                .launch(groups, &[arguments, args![length as u64, chunk as u64, &mut self.partial_results]].concat())?;
            self.finish.launch(1, args![result, &self.partial_results, groups as u32])
        }
    }
}

impl<T: Element> fmt::Debug for Reduction<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Reduction").field(&self.parameters.declaration).finish()
    }
}
