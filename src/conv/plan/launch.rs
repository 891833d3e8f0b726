//! A convolution's kernels and arrays.

use bytemuck::{Pod, Zeroable};
use ndarray::Ix4;

use crate::conv::kernels::plan::Plan;
use crate::conv::kernels::recipe::{self, Recipe, Step};
use crate::conv::kernels::vectors;
use crate::conv::layer::activation::Constants;
use crate::conv::layer::arithmetic::{Arithmetic, Formula, Number};
use crate::conv::layer::filters::Loaded;
use crate::conv::layer::geometry::{Border, Geometry, Problem};
use crate::conv::layer::input::Input;
use crate::driver::{Argument, DeviceStruct, Kernel, Staging, index_u32};
use crate::{Device, DeviceArray, DeviceView, DeviceViewMut, Result};

pub struct Workspace<A: Arithmetic> {
    pub(crate) launcher: Launcher<A>,
    pub(crate) output: DeviceArray<A::Output, Ix4>,
}

pub(crate) struct Launcher<A: Arithmetic> {
    convolve: Ready,
    /// The input with a border that is not zeros, and the kernel that makes it.
    padding: Option<(Ready, DeviceArray<A::Input, Ix4>)>,
    arrange: Option<Ready>,
    geometry: Geometry,
    constants: Constants,
    per_filter: Option<DeviceArray<PerFilter>>,
    /// The filters as the plan reads them, in words of the bias's type, and the kernel that makes them.
    packing: Option<(Ready, DeviceArray<<A::Weight as Number>::Bias>)>,
    /// The kernel's last arguments, where it has them.
    taps: Option<DeviceArray<i32>>,
    scratch: Option<DeviceArray<f32>>,
    input: Staging<A::Input>,
}

/// `PerFilter` of `cl/conv/numbers.h`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Pod, Zeroable)]
#[repr(C)]
struct PerFilter {
    multiplier: f32,
    weight_offset: i32,
}

impl DeviceStruct for PerFilter {}

/// A kernel, ready to launch after the arguments that differ between kernels.
struct Ready {
    kernel: Kernel,
    items: usize,
    counts: Vec<i32>,
}

impl Ready {
    fn new(device: &Device, step: Step, group_size: Option<usize>) -> Result<Self> {
        let (program, items) = (device.compile(&step.source)?, step.items);
        let kernel =
            group_size.map_or_else(|| program.loose_kernel(step.kernel), |size| program.kernel(step.kernel, size))?;
        index_u32(items.div_ceil(kernel.group_size()), "the number of work-groups")?;
        Ok(Self { kernel, items, counts: step.counts.iter().map(|&count| count as i32).collect() })
    }

    /// # Safety
    /// The arrays must have the sizes that the recipe was made for.
    unsafe fn launch(&mut self, first: &[&dyn Argument]) -> Result<()> {
        let arguments: Vec<_> = first.iter().copied().chain(self.counts.iter().map(|count| count as _)).collect();
        // SAFETY: the recipe sized the launch, and the caller answers for the arrays.
        unsafe { self.kernel.launch_items(self.items, &arguments) }
    }
}

fn per_filter(Formula { multipliers, weight_offsets, .. }: &Formula, filters: usize) -> Vec<PerFilter> {
    let pairs = multipliers.iter().cycle().zip(weight_offsets.iter().cycle()).take(filters);
    pairs.map(|(&multiplier, &weight_offset)| PerFilter { multiplier, weight_offset }).collect()
}

impl<A: Arithmetic> Launcher<A> {
    pub(crate) fn new(device: &Device, problem: &Problem, plan: &Plan) -> Result<Self> {
        let Recipe { source, kernel, geometry, group_size, items, packing, arranging, taps, scratch, counts } =
            Recipe::new(device, problem, plan)?;
        let (formula, helper) = (&problem.formula, |step| Ready::new(device, step, None));
        let for_integers = || DeviceArray::from_host(device, &per_filter(formula, problem.filters));
        let with_array = |step: Step| -> Result<_> {
            // The last values stay 0, for taps outside the image to read.
            let length = index_u32(step.items, "the number of packed weights")? as usize + vectors::CHUNK;
            Ok((helper(step)?, DeviceArray::zeros(device, length)?))
        };
        let with_copy = |border: Border| -> Result<_> {
            let padded = DeviceArray::uninit(device, problem.input_shape())?;
            Ok((helper(recipe::padding(device.properties(), problem, &border)?)?, padded))
        };
        Ok(Self {
            padding: problem.border.map(with_copy).transpose()?,
            convolve: Ready::new(device, Step { source, kernel, items, counts }, group_size)?,
            arrange: arranging.map(helper).transpose()?,
            geometry,
            constants: problem.settings.activation.constants::<A::Output>(formula, problem.largest_sum)?,
            per_filter: (!formula.is_float()).then(for_integers).transpose()?,
            packing: packing.map(with_array).transpose()?,
            taps: taps.map(|taps| DeviceArray::from_host(device, &taps)).transpose()?,
            scratch: scratch.map(|length| DeviceArray::zeros(device, length)).transpose()?,
            input: Staging::new(device, &problem.unpadded_shape())?,
        })
    }

    pub(crate) fn pack(&mut self, loaded: &Loaded<A::Weight>) -> Result<()> {
        let Some((pack, packed)) = &mut self.packing else { return Ok(()) };
        let (count, per_filter) = (pack.items as u32, self.per_filter.as_ref());
        // SAFETY: the kernel writes `count` values, and reads only the weights that the geometry describes.
        unsafe { pack.launch(args![packed, count, &loaded.weights, per_filter, self.constants, self.geometry]) }
    }

    pub(crate) fn run(
        &mut self,
        loaded: &Loaded<A::Weight>,
        problem: &Problem,
        Input { images, residual }: Input<'_, A::Input>,
        output: DeviceViewMut<'_, A::Output, Ix4>,
    ) -> Result<()> {
        let shape = problem.output_shape();
        for (found, what) in [(Some(output.shape()), "output"), (residual.as_ref().map(DeviceView::shape), "residual")]
        {
            let found = found.unwrap_or(&shape);
            ensure_input!(found == shape, "the {what} must have shape {shape:?}, but has {found:?}");
        }
        let mut input = self.input.on_device(images, &problem.unpadded_shape(), "the input")?;
        if let Some((pad, padded)) = &mut self.padding {
            // SAFETY: the input has the border's size, and the copy the problem's.
            unsafe { pad.launch(args![&mut *padded, input]) }?;
            input = padded.memory();
        }
        let Self { per_filter, packing, taps, scratch, constants, geometry, .. } = self;
        if let Some(arrange) = &mut self.arrange {
            // SAFETY: the input has the geometry's sizes, and the recipe sized the scratch.
            unsafe { arrange.launch(args![scratch.as_mut(), input, *constants, *geometry]) }?;
        }
        let (plain, packed) = (&loaded.weights, packing.as_ref().map(|(_, packed)| packed));
        let (bias, per_filter, taps, scratch) = (&loaded.bias, per_filter.as_ref(), taps.as_ref(), scratch.as_mut());
        let weights: &dyn Argument = packed.as_ref().map_or(&plain, |packed| packed);
        let mut arguments: Vec<&dyn Argument> =
            vec![&output.memory, &input, weights, &bias, &residual, &per_filter, &*constants, &*geometry];
        arguments.extend(taps.iter().map(|taps| taps as &dyn Argument));
        arguments.extend(scratch.iter().map(|scratch| scratch as &dyn Argument));
        // SAFETY: all arrays have the geometry's sizes, and the recipe sized the launch and its own arrays.
        unsafe { self.convolve.launch(&arguments) }
    }
}
