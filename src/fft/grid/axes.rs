//! Builds and launches the transforms along one axis of a grid. `cl/fft/axis.h` explains the method and its terms.

use bytemuck::{Pod, Zeroable};
use num_complex::Complex;

use super::plan::{Plan3d, capacity};
use crate::driver::{Argument, DeviceStruct, Kernel, Local, Memory, Program, with_largest_group};
use crate::fft::lengths::{fewest_radices, radices};
use crate::fft::plan::VECTOR_RADIX;
use crate::fft::settings::Direction;
use crate::fft::twiddles;
use crate::{Device, DeviceArray, Element, Real, Result};

/// `FOR_RADICES` of `cl/fft/axis_groups.cl`.
const GROUP_RADICES: [usize; 12] = [2, 3, 4, 5, 6, 7, 8, 10, 12, 14, 15, 16];

/// In the order of the `enum` of `cl/fft/axis.h`.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Kind {
    Columns,
    Rows,
    FromReal,
    ToReal,
}

/// `Axis` of `cl/fft/axis.h`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Pod, Zeroable)]
#[repr(C)]
struct Sizes {
    kind: u32,
    points: u32,
    lines: u32,
    stride: u32,
    tile: u32,
    stages: u32,
}

impl DeviceStruct for Sizes {}

pub(super) struct Axis<T: Real> {
    kernel: Kernel,
    sizes: Sizes,
    groups: usize,
    /// The values in local memory, if the kernel has any.
    exchange: Option<usize>,
    twiddles: DeviceArray<Complex<T>>,
    order: DeviceArray<u32>,
}

/// What differs between the two kernels.
struct Tiling {
    kernel: Kernel,
    radices: Vec<usize>,
    order: Vec<u32>,
    tile: usize,
    groups: usize,
    exchange: Option<usize>,
}

/// Makes the axes of one plan.
pub(super) struct Builder<'a> {
    device: &'a Device,
    program: Program,
    plan: Plan3d,
}

impl<'a> Builder<'a> {
    pub(super) fn new<T: Real>(device: &'a Device, shape: [usize; 3], plan: Plan3d) -> Result<Self> {
        plan.check(shape)?;
        if let Plan3d::Vectors { width, .. } = plan {
            let fits = device.properties().is_cpu() || width == 1;
            ensure_supported!(fits, "plan `{plan}` needs more private memory than a GPU has");
        }
        Ok(Self { device, program: device.compile(&plan.source::<T>())?, plan })
    }

    /// The first two axes of a complex grid.
    pub(super) fn columns<T: Real>(&self, [n0, n1, n2]: [usize; 3]) -> Result<[Axis<T>; 2]> {
        Ok([self.axis(Kind::Columns, [1, n0, n1 * n2])?, self.axis(Kind::Columns, [n0, n1, n2])?])
    }

    /// The last axis.
    pub(super) fn rows<T: Real>(&self, kind: Kind, [n0, n1, n2]: [usize; 3]) -> Result<Axis<T>> {
        self.axis(kind, [n0 * n1, n2, 1])
    }

    /// The middle axis of a grid of this shape.
    fn axis<T: Real>(&self, kind: Kind, shape @ [outer, points, stride]: [usize; 3]) -> Result<Axis<T>> {
        let Tiling { kernel, radices, order, tile, groups, exchange } = match self.plan {
            Plan3d::Groups { points: most, items } => self.groups::<T>(kind, shape, most, items)?,
            Plan3d::Vectors { longest, width } => self.vectors::<T>(kind, shape, longest, width)?,
        };
        let [points, lines, stride, tile, stages] =
            [points, outer * stride, stride, tile, radices.len()].map(|n| n as u32);
        Ok(Axis {
            kernel,
            sizes: Sizes { kind: kind as u32, points, lines, stride, tile, stages },
            groups,
            exchange,
            twiddles: DeviceArray::from_host(self.device, &twiddles::stage_twiddles(&radices, exchange.is_some()))?,
            order: DeviceArray::from_host(self.device, &order)?,
        })
    }

    /// For `cl/fft/axis_groups.cl`, which draws the blocks and their gaps.
    fn groups<T: Real>(&self, kind: Kind, shape: [usize; 3], most: usize, items: usize) -> Result<Tiling> {
        let (device, [outer, points, stride]) = (self.device.properties(), shape);
        let radices = fewest_radices(points, &GROUP_RADICES);
        let (block, mut order) = (points / radices[radices.len() - 1], twiddles::order(&radices));
        let gap = (block | 1) - block;
        order[..points].iter_mut().for_each(|position| *position += (*position as usize / block * gap) as u32);
        let pitch = (points + points / block * gap) | 1;

        let room = device.usable_local_bytes() / size_of::<Complex<T>>() / pitch;
        ensure_supported!(room > 0, "lines of {points} points do not fit in local memory");
        let together = if matches!(kind, Kind::FromReal | Kind::ToReal) { 2 } else { 1 };
        // A small grid gets smaller tiles, two for each compute unit. That saved a tenth at 64 x 64 x 96 on an H100.
        let share = (outer * stride / together / (2 * device.compute_units.max(1))).max(4);
        let count = 1 << (most / points).clamp(1, room.min(items).min(share)).ilog2();
        let kernel = with_largest_group(items, |size| self.program.kernel("transform_axis_groups", size))?;
        let (tile, exchange) = (count * together, Some(count * pitch));
        Ok(Tiling { kernel, radices, order, tile, groups: (outer * stride).div_ceil(tile), exchange })
    }

    /// For `cl/fft/axis_vectors.cl`.
    fn vectors<T: Real>(&self, kind: Kind, shape: [usize; 3], longest: usize, width: usize) -> Result<Tiling> {
        let ([outer, points, stride], radices) = (shape, radices(shape[1], VECTOR_RADIX));
        let (tile, groups) = if kind == Kind::Columns {
            // A tile of columns is four cache lines wide.
            let packs = (256 / (size_of::<Complex<T>>() * width)).clamp(1, capacity(longest) / (points + 1));
            (packs * width, outer * stride.div_ceil(packs * width))
        } else {
            (4 * width, outer.div_ceil(4 * width))
        };
        let (kernel, order) = (self.program.kernel("transform_axis_vectors", 1)?, twiddles::order(&radices));
        Ok(Tiling { kernel, radices, order, tile, groups, exchange: None })
    }
}

impl<T: Real> Axis<T> {
    /// Transforms `input` into `output`, or without one `output` in place.
    ///
    /// # Safety
    /// The arrays have the shapes that this axis was made for. Real rows have an `input`.
    pub(super) unsafe fn launch<Y: Element, X: Element>(
        &mut self,
        output: &mut Memory<Y>,
        input: Option<&Memory<X>>,
        direction: Direction,
    ) -> Result<()> {
        let (sign, exchange) = (direction.sign::<T>(), self.exchange.map(Local::<Complex<T>>::new));
        let (twiddles, order) = (&self.twiddles, &self.order);
        let mut arguments: Vec<&dyn Argument> = vec![&output, &input, &twiddles, &order, &self.sizes, &sign];
        arguments.extend(exchange.as_ref().map(|exchange| exchange as &dyn Argument));
        // SAFETY: the caller's promise, and the work-groups cover each line once.
        unsafe { self.kernel.launch(self.groups, &arguments) }
    }

    /// # Safety
    /// The lines are complex, and the grid has the shape that this axis was made for.
    pub(super) unsafe fn launch_in_place(&mut self, grid: &mut Memory<Complex<T>>, direction: Direction) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { self.launch::<_, T>(grid, None, direction) }
    }
}
