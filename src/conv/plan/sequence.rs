//! Runs small layers one after another in one launch of `cl/conv/layers.cl`. The arrays are the caller's.

use bytemuck::{Pod, Zeroable};

use super::calls::{Calls, per_filter};
use super::choice::is_depthwise;
use crate::conv::kernels::plan::{Instruction, Plan};
use crate::conv::kernels::{implicit_gemm, layers, warpgroups};
use crate::conv::layer::activation::Constants;
use crate::conv::layer::geometry::{Geometry, Problem};
use crate::driver::{Argument, ByValue, DeviceStruct, Prepared};
use crate::{Device, DeviceArray, Error, Properties, Result};

/// The kernel's parameters for activations, and for weights.
pub(crate) const ARRAYS: usize = 8;
pub(crate) const LAYERS: usize = 32;
/// Beside a longer layer, a launch counts for little.
const MOST_MICROSECONDS: f64 = 20.0;

/// A way to run a layer in a sequence.
pub(crate) struct Choice {
    pub(crate) plan: Plan,
    /// Equal for layers that can share a launch.
    pub(crate) program: String,
    /// An estimate of how much longer it takes than the layer's best plan.
    pub(crate) extra_microseconds: f64,
}

/// The layers that one launch may have. With more than one, work-groups must see each other's stores.
pub(crate) fn most_layers(device: &Properties) -> usize {
    if device.has_async_copy() || device.is_pocl() && device.is_cpu() { LAYERS } else { 1 }
}

/// An estimate of the layer's microseconds with its best plan, if that is a matrix product; and its choices.
pub(crate) fn choices(device: &Properties, problem: &Problem) -> (Option<f64>, Vec<Choice>) {
    if problem.is_empty() || problem.has_long_sums() || is_depthwise(problem) {
        return Default::default();
    }
    let timed = implicit_gemm::plans(device, problem, Instruction::best(device, problem));
    let least = timed.iter().chain(&warpgroups::plans(device, problem)).map(|own| own.0).min_by(f64::total_cmp);
    let choice = |(microseconds, plan): (f64, Plan)| {
        let program = layers::recipe(device, problem, plan)?.convolve.source.shown_defines();
        Some(Choice { plan, program, extra_microseconds: microseconds - least? })
    };
    (least, timed.into_iter().filter(|own| own.0 <= MOST_MICROSECONDS).filter_map(choice).collect())
}

/// The calls of a layer with the plan of one of its [`choices`]. They pack its weights; [`prepare`] makes the launch.
pub(crate) fn calls(device: &Device, problem: &Problem, plan: Plan) -> Result<Calls> {
    let recipe = layers::recipe(device.properties(), problem, plan);
    let recipe = recipe.ok_or_else(|| Error::Unsupported(format!("plan `{plan}` does not suit a sequence")))?;
    Calls::of_recipe(device, problem, recipe)
}

pub(crate) struct Step<'a> {
    pub(crate) problem: &'a Problem,
    pub(crate) calls: &'a Calls,
    /// Packed.
    pub(crate) weights: &'a dyn Argument,
    /// The bits of each filter's bias.
    pub(crate) bias: Vec<i32>,
    /// The numbers of the arrays for the input, any residual and the output.
    pub(crate) arrays: [Option<usize>; 3],
}

/// `Layer` of the kernel.
#[derive(Clone, Copy, Debug, Default, PartialEq, Pod, Zeroable)]
#[repr(C)]
struct Entry(Constants, Geometry, [i32; 4], [i32; 3], [u32; 2]);

impl DeviceStruct for Entry {}

/// What the launch reads, besides the caller's arrays.
pub(crate) struct Tables {
    _counters: DeviceArray<u32>,
    _entries: DeviceArray<Entry>,
    _terms: DeviceArray<i32>,
}

/// The launch of all steps, which must share a program, and each one's `first` and the last one's `end`.
pub(crate) fn prepare(
    device: &Device,
    steps: &[Step<'_>],
    arrays: [&dyn Argument; ARRAYS],
) -> Result<(Prepared, Vec<u32>, Tables)> {
    let (mut entries, mut terms, mut starts) = (Vec::new(), Vec::new(), vec![0]);
    for Step { problem, calls, bias, arrays, .. } in steps {
        let mut add = |values: &[i32]| {
            // The kernel loads four at a time.
            let start = terms.len().next_multiple_of(4);
            terms.resize(start, 0);
            terms.extend(values);
            start as u32
        };
        let places = [add(bias), add(&per_filter(&problem.formula, problem.filters))];
        let (sizes, arrays) = (&calls.convolve.sizes, arrays.map(|own| own.map_or(-1, |number| number as i32)));
        entries.push(Entry(calls.constants, calls.geometry, std::array::from_fn(|own| sizes[own]), arrays, places));
        starts.push(starts[starts.len() - 1] + calls.convolve.groups() as u32);
    }
    let (end, mut counters) = (starts[steps.len()], DeviceArray::zeros(device, 64)?);
    let (entries, terms) = (DeviceArray::from_host(device, &entries)?, DeviceArray::from_host(device, &terms)?);
    let firsts: [u32; LAYERS] = std::array::from_fn(|own| starts.get(own).copied().unwrap_or(end));
    let weights: [_; LAYERS] =
        std::array::from_fn(|own| steps.get(own).map_or(&None::<&DeviceArray<u32>> as _, |own| own.weights));
    let launch = (steps[0].calls.convolve.kernel).prepare(
        end as usize,
        &[args![&mut counters, &entries, &terms, ByValue(firsts), 0u32, end], &arrays[..], &weights[..]].concat(),
    )?;
    Ok((launch, starts, Tables { _counters: counters, _entries: entries, _terms: terms }))
}
