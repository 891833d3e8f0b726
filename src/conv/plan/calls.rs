//! A plan's kernels, built, and the order of their arguments. The arrays are the caller's.

use crate::conv::kernels::dot::Dot;
use crate::conv::kernels::implicit_gemm::{self, Tiling};
use crate::conv::kernels::plan::Plan;
use crate::conv::kernels::recipe::{KernelCall, Recipe};
use crate::conv::kernels::warpgroups::{self, Sizes};
use crate::conv::kernels::{
    depthwise, depthwise_dots, depthwise_planes, depthwise_rows, direct, dots, narrow_groups, pixels, tiles, vectors,
    winograd,
};
use crate::conv::layer::activation::Constants;
use crate::conv::layer::formula::{Formula, Math};
use crate::conv::layer::geometry::{Geometry, Problem};
use crate::driver::{Argument, Kernel, Prepared, index_u32};
use crate::{Device, DeviceArray, Error, Properties, Result};

pub(crate) struct Calls {
    pub(super) convolve: BoundKernel,
    arrange: Option<BoundKernel>,
    pack: Option<BoundKernel>,
    pub(super) geometry: Geometry,
    pub(super) constants: Constants,
    per_filter: Option<DeviceArray<i32>>,
    taps: Option<DeviceArray<i32>>,
    /// The floats of scratch that the plan needs.
    pub(crate) scratch: Option<usize>,
    /// Whether the output may be the residual's array.
    pub(crate) may_overwrite_residual: bool,
    /// How the plan packs the weights, if it does.
    pub(crate) packing: Option<Packing>,
}

/// Two plans of one layer with equal packings can read the same packed weights.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Packing {
    /// The array's length in 32-bit words. It must start as zeros.
    pub(crate) words: usize,
    call: (&'static str, String, Vec<usize>),
}

/// The arrays of one run. `weights` are packed if the plan packs them; `residual` and `scratch` may be null.
pub(crate) struct Arrays<'a> {
    pub(crate) output: &'a dyn Argument,
    pub(crate) input: &'a dyn Argument,
    pub(crate) weights: &'a dyn Argument,
    pub(crate) bias: &'a dyn Argument,
    pub(crate) residual: &'a dyn Argument,
    pub(crate) scratch: &'a dyn Argument,
}

/// A built kernel, with the size of its launch and its last arguments.
pub(super) struct BoundKernel {
    pub(super) kernel: Kernel,
    items: usize,
    pub(super) sizes: Vec<i32>,
}

impl BoundKernel {
    pub(super) fn new(
        device: &Device,
        KernelCall { source, name, items, sizes }: KernelCall,
        group_size: Option<usize>,
    ) -> Result<Self> {
        let program = device.compile(&source)?;
        let kernel = group_size.map_or_else(|| program.loose_kernel(name), |size| program.kernel(name, size))?;
        index_u32(items.div_ceil(kernel.group_size()), "the number of work-groups")?;
        Ok(Self { kernel, items, sizes: sizes.iter().map(|&size| size as i32).collect() })
    }

    fn arguments<'a>(sizes: &'a [i32], first: &[&'a dyn Argument]) -> Vec<&'a dyn Argument> {
        first.iter().copied().chain(sizes.iter().map(|size| size as _)).collect()
    }

    pub(super) fn groups(&self) -> usize {
        self.items.div_ceil(self.kernel.group_size())
    }

    fn prepare(&self, first: &[&dyn Argument]) -> Result<Prepared> {
        self.kernel.prepare(self.groups(), &Self::arguments(&self.sizes, first))
    }

    /// # Safety
    /// The arrays must have the sizes that the recipe was made for.
    pub(super) unsafe fn launch(&mut self, first: &[&dyn Argument]) -> Result<()> {
        // SAFETY: the recipe sized the launch, and the caller answers for the arrays.
        unsafe { self.kernel.launch_items(self.items, &Self::arguments(&self.sizes, first)) }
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
        Plan::Warpgroups { tile, chunks, stages, patches, shares_patch, instruction } => {
            warpgroups::recipe(device, problem, Sizes { tile, chunks, stages, patches, shares_patch }, instruction)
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
        Plan::Winograd { width, vectors, is_fused } => winograd::recipe(device, problem, [width, vectors], is_fused),
        Plan::Depthwise { width, patch } => depthwise::recipe(device, problem, width, patch),
        Plan::DepthwiseDots { patch, instruction } => depthwise_dots::recipe(device, problem, patch, instruction),
        Plan::DepthwisePlanes { width, rows } => depthwise_planes::recipe(device, problem, width, rows),
        Plan::DepthwiseRows { width } => depthwise_rows::recipe(device, problem, width),
    };
    recipe.ok_or_else(|| Error::Unsupported(format!("plan `{plan}` does not suit this convolution")))
}

/// `per_filter` of `cl/conv/numbers.h`.
pub(super) fn per_filter(Formula { multipliers, weight_offsets, .. }: &Formula, filters: usize) -> Vec<i32> {
    let factors = multipliers.iter().map(|factor| factor.to_bits().cast_signed());
    factors.cycle().take(filters).chain(weight_offsets.iter().copied().cycle().take(filters)).collect()
}

impl Calls {
    /// The problem's border, if it has one, is left to the caller.
    pub(crate) fn new(device: &Device, problem: &Problem, plan: &Plan) -> Result<Self> {
        Self::of_recipe(device, problem, recipe(device.properties(), problem, plan)?)
    }

    pub(super) fn of_recipe(device: &Device, problem: &Problem, recipe: Recipe) -> Result<Self> {
        let Recipe { convolve, group_size, geometry, pack, arrange, taps, scratch, may_overwrite_residual } = recipe;
        let (formula, build) = (&problem.formula, |call| BoundKernel::new(device, call, None));
        let for_integers = || DeviceArray::from_host(device, &per_filter(formula, problem.filters));
        let packing = |call: &KernelCall| -> Result<_> {
            // `cl/conv/vectors.cl` reads the zeros at the end in place of padding.
            let words = index_u32(call.items, "the number of packed weights")? as usize + vectors::BLOCK_DEPTH;
            Ok(Packing { words, call: (call.name, call.source.shown_defines(), call.sizes.clone()) })
        };
        Ok(Self {
            packing: pack.as_ref().map(packing).transpose()?,
            convolve: BoundKernel::new(device, convolve, group_size)?,
            arrange: arrange.map(build).transpose()?,
            pack: pack.map(build).transpose()?,
            geometry,
            constants: problem.settings.activation.constants(formula, problem.largest_sum)?,
            per_filter: (!formula.is_float()).then(for_integers).transpose()?,
            taps: taps.map(|taps| DeviceArray::from_host(device, &taps)).transpose()?,
            scratch,
            may_overwrite_residual,
        })
    }

    /// # Safety
    /// `packed` must have the words of the packing, and `weights` the layer's shape.
    pub(crate) unsafe fn pack(&mut self, packed: &dyn Argument, weights: &dyn Argument) -> Result<()> {
        let Some(pack) = &mut self.pack else { return Ok(()) };
        let (count, per_filter) = (pack.items as u32, self.per_filter.as_ref());
        // SAFETY: the kernel writes `count` values, and reads only the weights that the geometry describes.
        unsafe { pack.launch(&[packed, &count, weights, &per_filter, &self.constants, &self.geometry]) }
    }

    /// # Safety
    /// The arrays must have the problem's sizes, and those that the plan asks for.
    pub(super) unsafe fn launch(&mut self, arrays: &Arrays<'_>) -> Result<()> {
        // SAFETY: the caller's promise is passed on.
        self.each(arrays, |kernel, arguments| unsafe { kernel.launch(arguments) })
    }

    /// The launches of a run, in order, with these arrays in place.
    pub(crate) fn prepare(&mut self, arrays: &Arrays<'_>) -> Result<Vec<Prepared>> {
        let mut all = Vec::new();
        self.each(arrays, |kernel, arguments| kernel.prepare(arguments).map(|prepared| all.push(prepared)))?;
        Ok(all)
    }

    fn each(
        &mut self,
        &Arrays { output, input, weights, bias, residual, scratch }: &Arrays<'_>,
        mut call: impl FnMut(&mut BoundKernel, &[&dyn Argument]) -> Result<()>,
    ) -> Result<()> {
        if let Some(arrange) = &mut self.arrange {
            call(arrange, &[scratch, input, &self.constants, &self.geometry])?;
        }
        let (per_filter, taps) = (self.per_filter.as_ref(), self.taps.as_ref());
        let mut arguments = vec![output, input, weights, bias, residual, &per_filter, &self.constants, &self.geometry];
        arguments.extend(taps.iter().map(|taps| taps as &dyn Argument));
        arguments.extend(self.scratch.map(|_| scratch));
        call(&mut self.convolve, &arguments)
    }
}
