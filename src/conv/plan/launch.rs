//! Builds a plan's kernels and arrays, and launches them.

use bytemuck::{Pod, Zeroable};
use ndarray::Ix4;

use crate::conv::kernels::dot::Dot;
use crate::conv::kernels::implicit_gemm::{self, Tiling};
use crate::conv::kernels::plan::Plan;
use crate::conv::kernels::recipe::{KernelCall, Recipe};
use crate::conv::kernels::warpgroups::{self, Sizes};
use crate::conv::kernels::{
    depthwise, depthwise_planes, depthwise_rows, direct, dots, narrow_groups, pad, pixels, tiles, vectors, winograd,
};
use crate::conv::layer::activation::Constants;
use crate::conv::layer::arithmetic::Arithmetic;
use crate::conv::layer::filters::Loaded;
use crate::conv::layer::formula::{Formula, Math};
use crate::conv::layer::geometry::{Border, Geometry, Problem};
use crate::conv::layer::input::Input;
use crate::conv::layer::number::Number;
use crate::driver::{Argument, DeviceStruct, Kernel, Staging, index_u32};
use crate::{ArrayInput, Device, DeviceArray, DeviceViewMut, Error, Properties, Result};

pub struct Workspace<A: Arithmetic> {
    pub(crate) launcher: Launcher<A>,
    pub(crate) output: DeviceArray<A::Output, Ix4>,
}

pub(crate) struct Launcher<A: Arithmetic> {
    convolve: BoundKernel,
    /// The kernel that adds a reflected or replicated border, and its copy of the input.
    padding: Option<(BoundKernel, DeviceArray<A::Input, Ix4>)>,
    arrange: Option<BoundKernel>,
    geometry: Geometry,
    constants: Constants,
    per_filter: Option<DeviceArray<PerFilter>>,
    /// The kernel that packs the weights, and its result, as words of the bias's type.
    packing: Option<(BoundKernel, DeviceArray<<A::Weight as Number>::Bias>)>,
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

/// A built kernel, with the size of its launch and its last arguments.
struct BoundKernel {
    kernel: Kernel,
    items: usize,
    sizes: Vec<i32>,
}

impl BoundKernel {
    fn new(
        device: &Device,
        KernelCall { source, name, items, sizes }: KernelCall,
        group_size: Option<usize>,
    ) -> Result<Self> {
        let program = device.compile(&source)?;
        let kernel = group_size.map_or_else(|| program.loose_kernel(name), |size| program.kernel(name, size))?;
        index_u32(items.div_ceil(kernel.group_size()), "the number of work-groups")?;
        Ok(Self { kernel, items, sizes: sizes.iter().map(|&size| size as i32).collect() })
    }

    /// # Safety
    /// The arrays must have the sizes that the recipe was made for.
    unsafe fn launch(&mut self, first: &[&dyn Argument]) -> Result<()> {
        let arguments: Vec<_> = first.iter().copied().chain(self.sizes.iter().map(|size| size as _)).collect();
        // SAFETY: the recipe sized the launch, and the caller answers for the arrays.
        unsafe { self.kernel.launch_items(self.items, &arguments) }
    }
}

/// Fails if the plan, which a caller may have changed or taken from another layer, does not suit the problem.
fn recipe(device: &Properties, problem: &Problem, plan: &Plan) -> Result<Recipe> {
    ensure_supported!(
        problem.formula.math != Math::Exact || !matches!(plan, Plan::Winograd { .. }),
        "plan `{plan}` needs floats and `Math::Fast`, since it is less accurate than a plain sum"
    );
    let recipe = match *plan {
        Plan::Direct => Some(direct::recipe(problem)),
        _ if problem.is_empty() || problem.has_long_sums() => None,
        Plan::Matrix { tile, team, chunks, stages, split, instruction } => {
            implicit_gemm::recipe(device, problem, Tiling { tile, team, chunks, stages, split }, instruction)
        }
        Plan::Warpgroups { tile, stages, has_patch, instruction } => {
            warpgroups::recipe(device, problem, Sizes { tile, stages, has_patch }, instruction)
        }
        Plan::Tiles { tile, item, depth } => tiles::recipe(problem, tile, item, depth),
        Plan::Vectors { width, vectors, pixels } => vectors::recipe(device, problem, [width, vectors, pixels]),
        Plan::Pixels { width, vectors, filters } => {
            pixels::recipe(device, problem, Dot::PLAIN, [width, vectors, filters])
        }
        Plan::Dots { instruction, per_word, width, vectors, rows } => {
            dots::recipe(device, problem, Dot { instruction, per_word }, [width, vectors, rows])
        }
        Plan::NarrowGroups { width, vectors } => narrow_groups::recipe(device, problem, width, vectors),
        Plan::Winograd { width, vectors } => winograd::recipe(device, problem, width, vectors),
        Plan::Depthwise { width, patch } => depthwise::recipe(device, problem, width, patch),
        Plan::DepthwisePlanes { width, rows } => depthwise_planes::recipe(device, problem, width, rows),
        Plan::DepthwiseRows { width } => depthwise_rows::recipe(device, problem, width),
    };
    recipe.ok_or_else(|| Error::Unsupported(format!("plan `{plan}` does not suit this convolution")))
}

fn per_filter(Formula { multipliers, weight_offsets, .. }: &Formula, filters: usize) -> Vec<PerFilter> {
    let pairs = multipliers.iter().cycle().zip(weight_offsets.iter().cycle()).take(filters);
    pairs.map(|(&multiplier, &weight_offset)| PerFilter { multiplier, weight_offset }).collect()
}

impl<A: Arithmetic> Launcher<A> {
    pub(crate) fn new(device: &Device, problem: &Problem, plan: &Plan) -> Result<Self> {
        let Recipe { convolve, group_size, geometry, pack, arrange, taps, scratch } =
            recipe(device.properties(), problem, plan)?;
        let (formula, build) = (&problem.formula, |call| BoundKernel::new(device, call, None));
        let for_integers = || DeviceArray::from_host(device, &per_filter(formula, problem.filters));
        let with_packed_array = |call: KernelCall| -> Result<_> {
            // `cl/conv/vectors.cl` reads the zeros at the end in place of padding.
            let length = index_u32(call.items, "the number of packed weights")? as usize + vectors::BLOCK_DEPTH;
            Ok((build(call)?, DeviceArray::zeros(device, length)?))
        };
        let with_padded_array = |border: Border| -> Result<_> {
            let padded = DeviceArray::uninit(device, problem.input_shape())?;
            Ok((build(pad::call(device.properties(), problem, &border)?)?, padded))
        };
        Ok(Self {
            padding: problem.border.map(with_padded_array).transpose()?,
            convolve: BoundKernel::new(device, convolve, group_size)?,
            arrange: arrange.map(build).transpose()?,
            geometry,
            constants: problem.settings.activation.constants::<A::Output>(formula, problem.largest_sum)?,
            per_filter: (!formula.is_float()).then(for_integers).transpose()?,
            packing: pack.map(with_packed_array).transpose()?,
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
        Input { images, residual }: Input<'_, A::Input, A::Output>,
        output: DeviceViewMut<'_, A::Output, Ix4>,
    ) -> Result<()> {
        let (device, shape) = (loaded.weights.device(), problem.output_shape());
        output.ensure_output(device, &shape)?;
        ensure_input!(
            residual.is_none() || problem.formula.residual.is_some(),
            "a quantized residual needs its scale and zero point; give them with `QLinear::residual`"
        );
        residual.map(|residual| ArrayInput::from(residual).ensure_fits(device, &shape, "the residual")).transpose()?;
        let mut input = &*self.input.on_device(images, &problem.unpadded_shape(), "the input")?;
        if let Some((pad, padded)) = &mut self.padding {
            // SAFETY: the input has the unpadded shape, and the copy the padded one.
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
