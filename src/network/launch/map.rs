//! The launch of `cl/network/map.cl`.

use bytemuck::{Pod, Zeroable};

use super::grid::{Grid, Operand, type_code};
use super::plan::Plan;
use crate::driver::{ByValue, Prepared, Source};
use crate::network::graph::builder::MOST_AXES;
use crate::network::graph::map::{Map, Step};
use crate::network::schedule::view::View;
use crate::{Device, Properties, Result};

const INPUTS: usize = Map::MOST_INPUTS;
pub(super) const INPUT_NAMES: [&str; INPUTS] = ["input0", "input1", "input2", "input3"];
/// Nearly all chains have no more axes than this once they are joined, so they share programs.
const FEW_AXES: usize = 3;

/// The length of an axis, and its stride in each view.
pub(super) type Axis = (usize, Vec<isize>);

/// `Chain` of `cl/network/functions.h`.
#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Chain {
    lengths: [u32; MOST_AXES],
    strides: [[i32; MOST_AXES]; INPUTS + 1],
    offsets: [i32; INPUTS + 1],
    scales: [f32; INPUTS],
    zero_points: [f32; INPUTS],
    constants: [[f32; 2]; Map::MOST_STEPS],
    vectors: u32,
    run: u32,
}

impl Chain {
    /// `views` are the inputs and then the output.
    pub(super) fn new(map: &Map, views: &[&View], axes: &[Axis]) -> Self {
        let mut chain = Self { lengths: [1; MOST_AXES], ..Self::default() };
        for (view, place) in (0..views.len() - 1).chain([INPUTS]).enumerate() {
            chain.offsets[place] = views[view].offset as i32;
            for (axis, (length, strides)) in axes.iter().enumerate() {
                (chain.lengths[axis], chain.strides[place][axis]) = (*length as u32, strides[view] as i32);
            }
        }
        for (place, own) in map.quantizations.iter().enumerate() {
            (chain.scales[place], chain.zero_points[place]) = (own.scale, own.zero_point);
        }
        chain.constants.iter_mut().zip(&map.steps).for_each(|(constants, step)| *constants = step.constants);
        chain
    }
}

/// How the kernel reads an input along the fastest axis.
#[derive(Clone, Copy)]
enum Access {
    Adjacent,
    Repeated,
    Strided,
}

/// The length of each axis and its stride in each view, from the output's fastest axis on. Axes that follow each other
/// in all views are joined. The output is the last view.
fn joined_axes(views: &[&View]) -> Vec<Axis> {
    let (output, mut axes) = (views[views.len() - 1], Vec::<Axis>::new());
    for axis in output.order().into_iter().rev().filter(|&axis| output.shape[axis] > 1) {
        let strides = Vec::from_iter(views.iter().map(|view| view.strides[axis]));
        match axes.last_mut() {
            Some((length, own)) if own.iter().zip(&strides).all(|(own, next)| own * *length as isize == *next) => {
                *length *= output.shape[axis];
            }
            _ => axes.push((output.shape[axis], strides)),
        }
    }
    if axes.is_empty() { vec![(1, vec![1; views.len()])] } else { axes }
}

/// The joined axes, in the order in which a plan goes along them.
pub(super) fn axes(plan: Plan, views: &[&View]) -> Vec<Axis> {
    let mut axes = joined_axes(views);
    // On a CPU, starting a row costs more than a few values do, such as the three channels of an image.
    if plan.is_for_cpus() && axes.len() > 1 && axes[0].0 < 4 && axes[1].0 > axes[0].0 {
        axes.swap(0, 1);
    }
    axes
}

/// A byte for each step, from the lowest.
pub(super) fn codes(map: &Map) -> u64 {
    let code = |(place, step): (usize, &Step)| {
        (1 + step.function as u64 + 32 * step.input.unwrap_or(INPUTS) as u64) << (8 * place)
    };
    map.steps.iter().enumerate().map(code).sum()
}

fn source(grid: &Grid, axes: usize, map: &Map, types: usize, accesses: &[Access]) -> Source {
    grid.source(cl_file!("network/map.cl"))
        .define("AXES", if axes <= FEW_AXES { FEW_AXES } else { MOST_AXES })
        .define("FUNCTIONS", format!("{:#x}UL", codes(map)))
        .define("TYPES", types)
        .define(
            "ACCESSES",
            accesses.iter().enumerate().map(|(input, &own)| (own as usize) << (2 * input)).sum::<usize>(),
        )
}

/// The program that moves the three channels of most networks' input last.
pub(crate) fn general_source(device: &Properties, plan: Plan) -> Source {
    source(&Grid::new(device, plan, [1, 3], 1, 1), FEW_AXES, &Map::copy(), 0, &[Access::Strided])
}

pub(super) fn prepare(
    device: &Device,
    plan: Plan,
    map: &Map,
    inputs: &[Operand<'_>],
    output: Operand<'_>,
) -> Result<Prepared> {
    let views = Vec::from_iter(inputs.iter().chain([&output]).map(|operand| operand.view));
    let axes = axes(plan, &views);
    let ((length, fastest), slower) = (&axes[0], &axes[1..]);
    let is_aligned = (0..views.len())
        .filter(|&view| fastest[view] == 1)
        .all(|view| views[view].offset.is_multiple_of(4) && slower.iter().all(|(_, strides)| strides[view] % 4 == 0));
    let widest = if fastest[inputs.len()] == 1 && (is_aligned || plan.is_for_cpus()) { usize::MAX } else { 1 };
    let grid = Grid::new(device.properties(), plan, [output.view.len() / length, *length], widest, inputs.len());

    let chain = Chain { vectors: grid.vectors as u32, run: grid.run as u32, ..Chain::new(map, &views, &axes) };
    let places = inputs.iter().enumerate().chain([(INPUTS, &output)]);
    let types = places.map(|(place, operand)| type_code(operand.data_type) << (2 * place)).sum();
    let access = |stride: &isize| match stride {
        _ if grid.width == 1 => Access::Strided,
        1 => Access::Adjacent,
        0 => Access::Repeated,
        _ => Access::Strided,
    };
    let source = source(&grid, axes.len(), map, types, &Vec::from_iter(fastest[..inputs.len()].iter().map(access)));
    let [a, b, c, d] = std::array::from_fn(|place| inputs.get(place).map(|input| input.memory));
    grid.prepare(device, &source, "map_values", args![output.memory, a, b, c, d, ByValue(chain)])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn axes_are_joined_where_all_views_allow() {
        let images = View::dense(0, &[2, 8, 5, 7], &[0, 2, 3, 1]);
        let per_channel = View::dense(1, &[8, 1, 1], &[0, 1, 2]).broadcast(&images.shape);
        assert_eq!(joined_axes(&[&images, &images]), [(560, vec![1, 1])]);
        assert_eq!(joined_axes(&[&per_channel, &images]), [(8, vec![1, 1]), (70, vec![0, 8])]);
    }
}
