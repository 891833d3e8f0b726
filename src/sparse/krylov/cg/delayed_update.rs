//! The directions that x has yet to move along.

use crate::driver::{Argument, Kernel};
use crate::{Device, DeviceArray, Result, Value};

/// `KEPT` of `cl/sparse/iterate.cl`.
const KEPT: usize = 4;

/// The first direction is the workspace's `p`, and the others are here.
pub(crate) struct Kept<T: Value> {
    kernel: Kernel,
    later: [DeviceArray<T>; KEPT - 1],
    steps: DeviceArray<T::Real>,
    /// The number of the present direction.
    last: usize,
}

impl<T: Value> Kept<T> {
    /// `kernel` is `update_kept_directions`.
    pub(crate) fn new(device: &Device, kernel: Kernel, size: usize, vectors: usize) -> Result<Self> {
        let vector = || DeviceArray::zeros(device, vectors * size);
        let (later, steps) = ([vector()?, vector()?, vector()?], DeviceArray::zeros(device, KEPT * vectors)?);
        Ok(Self { kernel, later, steps, last: 0 })
    }

    pub(crate) fn clear(&mut self) {
        self.last = 0;
    }

    /// The present direction, unless it is the first.
    pub(crate) fn present(&mut self) -> Option<&mut DeviceArray<T>> {
        self.last.checked_sub(1).map(|index| &mut self.later[index])
    }

    /// Makes the next direction. x moves if it `must`, or if there is no room for another.
    ///
    /// # Safety
    /// `first`, `x` and `rest`, the kernel's arguments after x, must suit `grid` and the sizes given to `new`.
    pub(super) unsafe fn advance(
        &mut self,
        grid: (usize, usize),
        must: bool,
        [first, x]: [&mut DeviceArray<T>; 2],
        rest: &[&dyn Argument],
    ) -> Result<()> {
        let Self { kernel, later: [p1, p2, p3], steps, last } = self;
        let moves = must || *last == KEPT - 1;
        let present = std::mem::replace(last, if moves { 0 } else { *last + 1 }) as u32;
        let own = args![first, p1, p2, p3, present, steps, moves.then_some(x)];
        // SAFETY: there are `KEPT` steps for each right-hand side, and the caller answers for the rest.
        unsafe { kernel.launch(grid, &[own, rest].concat()) }
    }
}
