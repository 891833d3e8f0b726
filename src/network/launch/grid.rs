//! What the kernels in `cl/network` share: their vectors, and how those are divided among work-items.

use super::plan::Plan;
use crate::driver::{Argument, Prepared, Source, SourceFile};
use crate::dynamic::DataType;
use crate::network::schedule::view::View;
use crate::{Device, DeviceArray, Properties, Result};

/// With fewer work-items than this for each core of a CPU, one core finishes long after the others.
const ITEMS_PER_CORE: usize = 4;
/// A CPU's work-item should load at least this many vectors, or handing it out costs more than it does.
const LEAST_LOADS: usize = 1024;

/// Rows, each taken in vectors.
pub(super) struct Grid {
    pub(super) width: usize,
    pub(super) vectors: usize,
    /// The vectors of one work-item.
    pub(super) run: usize,
    is_serial: bool,
}

/// The type's number in `cl/network/values.h`.
pub(super) fn type_code(data_type: DataType) -> usize {
    [DataType::F32, DataType::F16, DataType::I8].iter().take_while(|&&own| own != data_type).count()
}

/// `file` after the shared headers.
pub(super) fn source(file: SourceFile, width: usize, is_serial: bool) -> Source {
    let headers = [
        cl_file!("common/vector.h"),
        cl_file!("network/values.h"),
        cl_file!("network/functions.h"),
        cl_file!("network/window.h"),
    ];
    Source::built_in(&[&headers[..], &[file]].concat())
        .define("WIDTH", width)
        .define("IS_ALIGNED", !is_serial)
        .define("IS_SERIAL", is_serial)
}

impl Grid {
    /// Vectors have at most `widest` values, and each output needs this many `loads`. A GPU's vectors are aligned if
    /// all rows start at a multiple of `widest`.
    pub(super) fn new(
        device: &Properties,
        plan: Plan,
        [rows, length]: [usize; 2],
        widest: usize,
        loads: usize,
    ) -> Self {
        let is_serial = plan.is_for_cpus();
        let width = match widest.min(length) {
            // Each width is another program, and those below 4 gain little.
            ..4 => 1,
            most if is_serial => device.vector_width::<f32>().min(1 << most.ilog2()),
            _ => {
                if length.is_multiple_of(4) {
                    4
                } else {
                    1
                }
            }
        };
        let vectors = rows * length.div_ceil(width);
        let share = vectors.div_ceil(ITEMS_PER_CORE * device.compute_units.max(1));
        Self { width, vectors, run: if is_serial { share.max(LEAST_LOADS / loads.max(1)) } else { 1 }, is_serial }
    }

    pub(super) fn source(&self, file: SourceFile) -> Source {
        source(file, self.width, self.is_serial)
    }

    pub(super) fn prepare(
        &self,
        device: &Device,
        source: &Source,
        name: &str,
        arguments: &[&dyn Argument],
    ) -> Result<Prepared> {
        let program = device.compile(source)?;
        let kernel = if self.is_serial { program.kernel(name, 1) } else { program.loose_kernel(name) }?;
        kernel.prepare(self.vectors.div_ceil(self.run).div_ceil(kernel.group_size()), arguments)
    }
}

/// One of a task's arrays.
#[derive(Clone, Copy)]
pub(super) struct Operand<'a> {
    pub(super) memory: &'a DeviceArray<u8>,
    pub(super) data_type: DataType,
    pub(super) view: &'a View,
}

/// `source` with the types of a kernel that has one input.
pub(super) fn with_types(source: Source, input: Operand<'_>, output: Operand<'_>) -> Source {
    source.define("INPUT_TYPE", type_code(input.data_type)).define("OUTPUT_TYPE", type_code(output.data_type))
}
