//! The halo exchange, which completes the product of one rank's block with the values of x that other ranks hold.
//!
//! [`Halo::send`] is queued before the block's own product, and the messages travel while the device computes that.

use ndarray::Ix1;

use super::device_matrix::{Border, DeviceMatrix};
use super::multiplier::{Fusion, Multiplier};
use super::plan::{Plan, Shape};
use super::planner;
use super::true_residual::residual_source;
use crate::driver::{HostArray, Kernel, Readback};
use crate::{Device, DeviceArray, Result, Value};

pub(crate) struct Halo<T: Value> {
    plan: Plan,
    /// The block's rows.
    length: usize,
    vectors: usize,
    pack: Kernel,
    add: Kernel,
    residual: Kernel,
    multiplier: Multiplier<T>,
    packed: DeviceArray<T>,
    outgoing: Readback<T>,
    incoming: HostArray<T, Ix1>,
    ghosts: DeviceArray<T>,
    /// The coupling times the ghosts.
    remote: DeviceArray<T>,
}

fn border_of<T: Value>(matrix: &DeviceMatrix<T>) -> Result<&Border<T>> {
    matrix.border().ok_or_else(|| invalid!("the solver was pinned to one rank's rows of a matrix"))
}

impl<T: Value> Halo<T> {
    /// `None` for a matrix that is whole. The other methods take this matrix again.
    pub(crate) fn new(device: &Device, matrix: &DeviceMatrix<T>, plan: &Plan, vectors: usize) -> Result<Option<Self>> {
        let Some(Border { halo, matrix: coupling, .. }) = matrix.border() else { return Ok(None) };
        let program = device.compile(&residual_source::<T>(plan, &[cl_file!("sparse/halo.cl")]))?;
        let own_plan = planner::best_like::<T>(device.properties(), coupling.pattern(), Shape::vectors(vectors), plan)?;
        Ok(Some(Self {
            plan: *plan,
            length: matrix.pattern().rows(),
            vectors,
            pack: program.kernel("pack_halo", plan.group_size)?,
            add: program.kernel("add_halo", plan.group_size)?,
            residual: program.kernel("border_residual", plan.group_size)?,
            multiplier: Multiplier::new(device, coupling, &own_plan, &[Fusion::Plain], vectors)?,
            packed: DeviceArray::zeros(device, vectors * halo.sent_rows.len())?,
            outgoing: Readback::new(device, vectors * halo.sent_rows.len())?,
            incoming: HostArray::zeros(device, vectors * halo.ghosts.len())?,
            ghosts: DeviceArray::zeros(device, vectors * halo.ghosts.len())?,
            remote: DeviceArray::zeros(device, vectors * halo.border_rows.len())?,
        }))
    }

    pub(crate) fn refresh(&mut self, matrix: &DeviceMatrix<T>) -> Result<()> {
        self.multiplier.refresh(&border_of(matrix)?.matrix)
    }

    /// Queues the copy to the host of the values of x that neighbours need. x is interleaved in sets of `set_size`,
    /// which is 1 without interleaving.
    pub(crate) fn send(&mut self, matrix: &DeviceMatrix<T>, x: &DeviceArray<T>, set_size: usize) -> Result<()> {
        self.check(x, set_size)?;
        let rows = &border_of(matrix)?.sent_rows;
        let (grid, [length, set_size, count]) =
            (self.grid(rows.len()), [self.length, set_size, rows.len()].map(|n| n as u32));
        // SAFETY: x was just checked, the rows are the block's, and there is room for each.
        unsafe { self.pack.launch(grid, args![&mut self.packed, x, length, set_size, rows, count]) }?;
        self.outgoing.start(&self.packed)
    }

    /// Adds the ghosts' terms of A x to y, and their terms of x . A x to the partial `sums`.
    pub(crate) fn add(
        &mut self,
        matrix: &DeviceMatrix<T>,
        (x, set_size): (&DeviceArray<T>, usize),
        y: &mut DeviceArray<T>,
        sums: Option<&mut DeviceArray<T::Real>>,
    ) -> Result<()> {
        let Border { matrix: coupling, rows, .. } = self.receive(matrix)?;
        self.check(x, set_size).and(self.check(y, 1))?;
        let sum_count = 2 * self.vectors * self.plan.groups;
        ensure_input!(sums.as_ref().is_none_or(|sums| sums.len() == sum_count), "partial sums must fit the plan");
        self.multiplier.multiply(coupling, self.ghosts.memory(), self.remote.memory_mut())?;
        let [length, set_size, count, groups] = [self.length, set_size, rows.len(), self.plan.groups].map(|n| n as u32);
        let (grid, scratch) = (self.grid(rows.len()), self.plan.scratch::<T>());
        let arguments = args![y, &self.remote, x, length, set_size, rows, count, sums, groups, scratch];
        // SAFETY: the arrays were just checked, and the grid is no larger than the plan's.
        unsafe { self.add.launch(grid, arguments) }
    }

    /// Overwrites the border rows of the block's own r = b - A x with those of the whole matrix.
    pub(crate) fn complete_residual(
        &mut self,
        matrix: &DeviceMatrix<T>,
        x: &DeviceArray<T>,
        b: &DeviceArray<T>,
        r: &mut DeviceArray<T>,
    ) -> Result<()> {
        let Border { halo, matrix: coupling, rows, .. } = self.receive(matrix)?;
        [x, b, r].into_iter().try_for_each(|vector| self.check(vector, 1))?;
        let (own, other, grid) = (matrix.arrays(), coupling.arrays(), self.grid(rows.len()));
        let [length, count, ghost_count] = [self.length, rows.len(), halo.ghosts.len()].map(|n| n as u32);
        let block: &[_] = args![r, x, b, length, own.0, own.1, own.2];
        let border = args![rows, count, other.0, other.1, other.2, &self.ghosts, ghost_count];
        // SAFETY: the vectors were just checked, and the coupling has the border rows and a column for each ghost.
        unsafe { self.residual.launch(grid, &[block, border].concat()) }
    }

    /// Waits for the packed values but not for later work, swaps them with the neighbours, and uploads the ghosts.
    fn receive<'m>(&mut self, matrix: &'m DeviceMatrix<T>) -> Result<&'m Border<T>> {
        let (border, vectors) = (border_of(matrix)?, self.vectors);
        self.ghosts.device().flush()?;
        border.halo.exchange(vectors, self.outgoing.wait()?, self.incoming.as_mut_slice());
        if vectors == 1 {
            self.ghosts.assign(self.incoming.as_slice())?;
        } else {
            let of_vector = |vector| self.incoming.as_slice().iter().skip(vector).step_by(vectors).copied();
            self.ghosts.assign(&(0..vectors).flat_map(of_vector).collect::<Vec<_>>())?;
        }
        Ok(border)
    }

    fn check(&self, x: &DeviceArray<T>, set_size: usize) -> Result<()> {
        ensure_input!(x.len() == self.vectors.next_multiple_of(set_size) * self.length, "vectors must fit the matrix");
        Ok(())
    }

    fn grid(&self, rows: usize) -> (usize, usize) {
        (self.plan.groups_for(rows), self.vectors)
    }
}
