//! A convolution's kernels and arrays.

use ndarray::Ix4;

use super::activation::Constants;
use super::arithmetic::Formula;
use super::filters::Loaded;
use super::geometry::{Geometry, Problem};
use super::recipe::{Recipe, direct_source};
use super::{Arithmetic, Input, Number, Plan};
use crate::driver::{Argument, Kernel, Staging, index_u32};
use crate::{Device, DeviceArray, Result};

pub struct Workspace<A: Arithmetic> {
    pub(super) launcher: Launcher<A>,
    pub(super) output: DeviceArray<A::Output, Ix4>,
}

pub(super) struct Launcher<A: Arithmetic> {
    convolve: Kernel,
    items: usize,
    geometry: Geometry,
    constants: Constants,
    per_filter: Option<DeviceArray<PerFilter>>,
    packing: Option<Packing<A>>,
    /// The kernel's last arguments, where it has them.
    taps: Option<DeviceArray<i32>>,
    scratch: Option<DeviceArray<f32>>,
    counts: Vec<i32>,
    input: Staging<A::Input>,
}

/// `PerFilter` of `cl/conv/numbers.h`.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[repr(C)]
struct PerFilter {
    multiplier: f32,
    weight_offset: i32,
}
device_struct!(PerFilter);

/// The filters as a plan reads them; `pack_filters` in `cl/conv/direct.cl` describes the order.
struct Packing<A: Arithmetic> {
    kernel: Kernel,
    /// In the type of the sums, which is that of the bias.
    packed: DeviceArray<<A::Weight as Number>::Bias>,
    /// Filters in a set, filters in a panel, and the padded depth.
    sizes: [i32; 3],
    is_transformed: bool,
}

impl<A: Arithmetic> Packing<A> {
    fn new(device: &Device, problem: &Problem, plan: &Plan, sizes @ [set, panel, depth]: [usize; 3]) -> Result<Self> {
        let count = (problem.filters / set * set.next_multiple_of(panel)).saturating_mul(depth);
        index_u32(count, "the number of packed weights")?;
        Ok(Self {
            kernel: device
                .compile(&direct_source(problem))?
                .kernel("pack_filters", device.properties().group_size(128))?,
            // The last value stays 0, for taps outside the image to read.
            packed: DeviceArray::zeros(device, count + 1)?,
            sizes: sizes.map(|size| size as i32),
            is_transformed: matches!(plan, Plan::Winograd { .. }),
        })
    }
}

fn per_filter(Formula { multipliers, weight_offsets, .. }: &Formula, filters: usize) -> Vec<PerFilter> {
    let pairs = multipliers.iter().cycle().zip(weight_offsets.iter().cycle()).take(filters);
    pairs.map(|(&multiplier, &weight_offset)| PerFilter { multiplier, weight_offset }).collect()
}

impl<A: Arithmetic> Launcher<A> {
    pub(super) fn new(device: &Device, problem: &Problem, plan: &Plan) -> Result<Self> {
        let (recipe, formula) = (Recipe::new(device, problem, plan)?, &problem.formula);
        index_u32(recipe.items.div_ceil(recipe.group_size), "the number of work-groups")?;
        let for_integers = || DeviceArray::from_host(device, &per_filter(formula, problem.filters));
        Ok(Self {
            convolve: device.compile(&recipe.source)?.kernel(recipe.kernel, recipe.group_size)?,
            items: recipe.items,
            geometry: problem.geometry(),
            constants: problem.settings.activation.constants(formula)?,
            per_filter: (!formula.is_float()).then(for_integers).transpose()?,
            packing: recipe.packing.map(|sizes| Packing::new(device, problem, plan, sizes)).transpose()?,
            taps: recipe.taps.map(|taps| DeviceArray::from_host(device, &taps)).transpose()?,
            scratch: recipe.scratch.map(|length| DeviceArray::zeros(device, length)).transpose()?,
            counts: recipe.counts.iter().map(|&count| count as i32).collect(),
            input: Staging::new(device, &problem.input_shape())?,
        })
    }

    pub(super) fn pack(&mut self, loaded: &Loaded<A::Weight>) -> Result<()> {
        let Some(Packing { kernel, packed, sizes: [set, panel, depth], is_transformed }) = &mut self.packing else {
            return Ok(());
        };
        let (count, per_filter) = (packed.len() - 1, self.per_filter.as_ref());
        let arguments = args![
            packed,
            count as u32,
            &loaded.weights,
            per_filter,
            self.geometry,
            *set,
            *panel,
            *depth,
            i32::from(*is_transformed)
        ];
        // SAFETY: the kernel writes `count` values, and reads only the weights that the geometry describes.
        unsafe { kernel.launch_items(count, arguments) }
    }

    pub(super) fn run(
        &mut self,
        loaded: &Loaded<A::Weight>,
        problem: &Problem,
        Input { images, residual }: Input<'_, A::Input>,
        output: &mut DeviceArray<A::Output, Ix4>,
    ) -> Result<()> {
        let shape = problem.output_shape();
        for (found, what) in [(Some(output.shape()), "output"), (residual.map(DeviceArray::shape), "residual")] {
            let found = found.unwrap_or(&shape);
            ensure_input!(found == shape, "the {what} must have shape {shape:?}, but has {found:?}");
        }
        let input = self.input.on_device(images.into(), &problem.input_shape(), "the input")?;
        let Self { per_filter, packing, taps, scratch, counts, constants, geometry, .. } = self;
        let (plain, packed) = (&loaded.weights, packing.as_ref().map(|packing| &packing.packed));
        let (bias, per_filter, taps, scratch) = (&loaded.bias, per_filter.as_ref(), taps.as_ref(), scratch.as_mut());
        let weights: &dyn Argument = packed.as_ref().map_or(&plain, |packed| packed);
        let mut arguments: Vec<&dyn Argument> =
            vec![&output, &input, weights, &bias, &residual, &per_filter, &*constants, &*geometry];
        arguments.extend(taps.iter().map(|taps| taps as &dyn Argument));
        arguments.extend(scratch.iter().map(|scratch| scratch as &dyn Argument));
        arguments.extend(counts.iter().map(|count| count as &dyn Argument));
        // SAFETY: all arrays have the geometry's sizes, and the recipe sized the launch and its own arrays.
        unsafe { self.convolve.launch_items(self.items, &arguments) }
    }
}
