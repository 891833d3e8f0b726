//! `cl/conv/pad.cl`: the copy of the input with a reflected or replicated border.

use super::recipe::KernelCall;
use crate::conv::layer::geometry::{Border, Problem};
use crate::conv::layer::settings::PaddingMode;
use crate::driver::{Source, index_u32};
use crate::{Properties, Result};

pub(crate) fn call(device: &Properties, problem: &Problem, border: &Border) -> Result<KernelCall> {
    let (planes, pixel_step) =
        if problem.channels_last() { (problem.batch, problem.channels) } else { (problem.batch * problem.channels, 1) };
    let (width, [height, columns]) = (device.vector_width::<f32>(), problem.size);
    let items = planes.saturating_mul(height * (columns * pixel_step).div_ceil(width));
    let items = index_u32(items, "the number of vectors in the padded batch")? as usize;
    let source = Source::built_in(&[cl_file!("common/vector.h"), cl_file!("conv/pad.cl")])
        .define("WIDTH", width)
        .define("INPUT", problem.formula.types[0].as_str())
        .define("BITS", ["uchar", "ushort", "uint"][problem.formula.input_bytes.ilog2() as usize])
        .define("REFLECTS", problem.settings.padding_mode == PaddingMode::Reflect);
    let sizes = [[items, pixel_step], border.size, problem.size, [border.pads[0], border.pads[1]]].concat();
    Ok(KernelCall { source, name: "pad_input", items, sizes })
}
