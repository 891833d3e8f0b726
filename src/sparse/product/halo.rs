//! Completes a block's product with the values of other parts.
//!
//! [`Halo::send`] is queued before the block's own product, and the messages travel while the device computes that.

use ndarray::Ix1;

use super::device_matrix::{Border, DeviceMatrix};
use super::multiplier::{Multiplier, Role, scratch};
use super::plan::{self, Plan, Shape};
use super::true_residual::residual_source;
use crate::driver::{HostArray, Kernel, Readback};
use crate::{Device, DeviceArray, Real, Result, Value};

/// A CPU's work-group takes at least this many rows.
const STRETCH: usize = 4096;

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
    matrix.border().ok_or_else(|| invalid!("the solver was pinned to a part of a matrix"))
}

impl<T: Value> Halo<T> {
    /// `None` for a matrix that is whole. The other methods take this matrix again.
    pub(crate) fn new(device: &Device, matrix: &DeviceMatrix<T>, plan: &Plan, vectors: usize) -> Result<Option<Self>> {
        let Some(Border { routes, matrix: coupling, .. }) = matrix.border() else { return Ok(None) };
        let program = device.compile(&residual_source::<T>(plan, &[cl_file!("sparse/halo.cl")]))?;
        let own_plan = plan::best_like::<T>(device.properties(), coupling.pattern(), Shape::vectors(vectors), plan)?;
        Ok(Some(Self {
            plan: *plan,
            length: matrix.pattern().rows(),
            vectors,
            pack: program.kernel("pack_halo", plan.group_size)?,
            add: program.kernel("add_halo", plan.group_size)?,
            residual: program.kernel("border_residual", plan.group_size)?,
            multiplier: Multiplier::new(device, coupling, &own_plan, &[Role::Plain], vectors)?,
            packed: DeviceArray::zeros(device, vectors * routes.sent_rows.len())?,
            outgoing: Readback::new(device, vectors * routes.sent_rows.len())?,
            incoming: HostArray::zeros(device, vectors * routes.ghosts.len())?,
            ghosts: DeviceArray::zeros(device, vectors * routes.ghosts.len())?,
            remote: DeviceArray::zeros(device, vectors * routes.border_rows.len())?,
        }))
    }

    pub(crate) fn refresh(&mut self, matrix: &DeviceMatrix<T>) -> Result<()> {
        self.multiplier.refresh(&border_of(matrix)?.matrix)
    }

    /// Starts x's values on their way. x is interleaved in sets of `together`, or that is 1.
    pub(crate) fn send(&mut self, matrix: &DeviceMatrix<T>, x: &DeviceArray<T>, together: usize) -> Result<()> {
        self.check(x, together)?;
        let rows = &border_of(matrix)?.sent_rows;
        let grid = self.grid(rows.len());
        // SAFETY: x was just checked, the rows are the block's, and there is room for each.
        unsafe {
            self.pack
                .launch(grid, args![&mut self.packed, x, self.length as u32, together as u32, rows, rows.len() as u32])
        }?;
        self.outgoing.start(&self.packed)
    }

    /// Adds `factor` times the other parts' terms of A x to y, and those of x . A x to the plan's `shares`.
    pub(crate) fn add(
        &mut self,
        matrix: &DeviceMatrix<T>,
        (x, together): (&DeviceArray<T>, usize),
        factor: f64,
        y: &mut DeviceArray<T>,
        shares: Option<&mut DeviceArray<T::Real>>,
    ) -> Result<()> {
        let Border { matrix: coupling, rows, .. } = self.receive(matrix)?;
        self.check(x, together).and(self.check(y, 1))?;
        let share_room = 2 * self.vectors * self.plan.groups;
        ensure_input!(shares.as_ref().is_none_or(|shares| shares.len() == share_room), "shares must fit the plan");
        let (grid, nothing) = (self.grid(rows.len()), None::<&DeviceArray<T>>);
        let [length, together, count, groups] = [self.length, together, rows.len(), self.plan.groups].map(|n| n as u32);
        let (ghosts, factor, scratch) = (self.ghosts.memory(), T::Real::from_f64(factor), scratch::<T>(&self.plan));
        // SAFETY: the role's arrays are null, the others were just checked, and the grid is no larger than the plan's.
        unsafe {
            self.multiplier.launch(Role::Plain, coupling, ghosts, self.remote.memory_mut(), args![nothing, nothing])?;
            self.add
                .launch(grid, args![y, &self.remote, factor, x, length, together, rows, count, shares, groups, scratch])
        }
    }

    /// Overwrites the border rows of the block's own r = b - A x with those of the whole matrix.
    pub(crate) fn complete_residual(
        &mut self,
        matrix: &DeviceMatrix<T>,
        x: &DeviceArray<T>,
        b: &DeviceArray<T>,
        r: &mut DeviceArray<T>,
    ) -> Result<()> {
        let Border { routes, matrix: coupling, rows, .. } = self.receive(matrix)?;
        [x, b, r].into_iter().try_for_each(|vector| self.check(vector, 1))?;
        let (own, other, grid) = (matrix.arrays(), coupling.arrays(), self.grid(rows.len()));
        let [length, count, ghost_count] = [self.length, rows.len(), routes.ghosts.len()].map(|n| n as u32);
        let arguments = args![
            r,
            x,
            b,
            length,
            own.0,
            own.1,
            own.2,
            rows,
            count,
            other.0,
            other.1,
            other.2,
            &self.ghosts,
            ghost_count
        ];
        // SAFETY: the vectors were just checked, and the coupling has the border rows and a column for each ghost.
        unsafe { self.residual.launch(grid, arguments) }
    }

    /// Waits for the packed values but not for later work, swaps them with the neighbours, and uploads the ghosts.
    fn receive<'m>(&mut self, matrix: &'m DeviceMatrix<T>) -> Result<&'m Border<T>> {
        let (border, vectors) = (border_of(matrix)?, self.vectors);
        self.ghosts.device().flush()?;
        border.routes.exchange(vectors, self.outgoing.wait()?, self.incoming.as_mut_slice());
        if vectors == 1 {
            self.ghosts.assign(self.incoming.as_slice())?;
        } else {
            let of_vector = |vector| self.incoming.as_slice().iter().skip(vector).step_by(vectors).copied();
            self.ghosts.assign(&(0..vectors).flat_map(of_vector).collect::<Vec<_>>())?;
        }
        Ok(border)
    }

    fn check(&self, x: &DeviceArray<T>, together: usize) -> Result<()> {
        ensure_input!(x.len() == self.vectors.next_multiple_of(together) * self.length, "vectors must fit the matrix");
        Ok(())
    }

    fn grid(&self, rows: usize) -> (usize, usize) {
        let each = if self.plan.group_size > 1 { self.plan.group_size } else { STRETCH };
        (rows.div_ceil(each).min(self.plan.groups), self.vectors)
    }
}
