//! The finest level: the solver's matrix, scaled to a unit diagonal and perhaps rounded to single precision. Dirichlet
//! rows are decoupled from the others, so they join no aggregate. So are a saddle point's constraints, which leaves the
//! usual block-diagonal preconditioner: a cycle for the definite block, and Jacobi for the Schur complement.

use std::sync::Arc;

use rayon::prelude::*;

use super::components::Components;
use super::level::Level;
use super::near_null::{NearNull, well_conditioned};
use super::ranks::{Ghosts, Numbering, Ranks};
use crate::driver::{Source, index_u32};
use crate::sparse::matrix::csr::CsrMatrix;
use crate::sparse::matrix::row_kinds::RowKinds;
use crate::sparse::partition::local_rows::LocalRows;
use crate::sparse::pattern::device_pattern::DevicePattern;
use crate::sparse::pattern::kernels::Kernels;
use crate::sparse::preconditioner::choice::Multigrid;
use crate::sparse::product::device_matrix::DeviceMatrix;
use crate::sparse::product::multiplier::source_with_numbers;
use crate::{DeviceArray, Real, Result, Value};

/// A checked system on the device, in the solver's order.
pub(crate) struct Input<'a, T: Value> {
    pub(crate) matrix: &'a DeviceMatrix<T>,
    /// This rank's rows on the host, if the matrix is split.
    pub(crate) split: Option<LocalRows<'a, T>>,
    /// Each row's diagonal entry, or what stands for it.
    pub(crate) diagonal: &'a DeviceArray<T>,
    /// The least and the greatest of its magnitudes in the free rows of all ranks.
    pub(crate) range: [f64; 2],
    pub(crate) kinds: &'a RowKinds,
    /// The diagonal itself, if an entry of any rank's is 0 or has the other sign than `kinds.sign`.
    pub(crate) indefinite_diagonal: Option<&'a [T]>,
    /// Whether the preconditioner is to be Hermitian and positive definite.
    pub(crate) is_hermitian: bool,
    /// The caller's number of each row, if the unknowns are renumbered.
    pub(crate) order: Option<&'a DeviceArray<u32>>,
}

/// The diagonal matrices L and R of `cl/multigrid/scale.cl`.
pub(super) struct Scaling<T: Value> {
    /// `None` if it is R.
    pub(super) left: Option<DeviceArray<T>>,
    pub(super) right: DeviceArray<T::Real>,
}

/// The kernels between a solver in `T` and a cycle in `U`.
pub(super) fn source<T: Value, U: Value>(group_size: usize) -> Source {
    let own = [cl_file!("multigrid/scale.cl"), cl_file!("multigrid/components.cl")];
    let files = [[cl_file!("sparse/polar.h"), cl_file!("pattern/entries.h")], own].concat();
    source_with_numbers::<T>(&files, group_size).define("CYCLE_BITS", U::Real::BITS)
}

pub(super) struct Finest<'a, T: Value> {
    input: &'a Input<'a, T>,
    kernels: Kernels,
    /// For a split matrix, this rank's rows with the ghosts' columns.
    joined: Option<DeviceMatrix<T>>,
    numbering: Numbering,
    ghosts: Option<Arc<Ghosts>>,
    /// `FREE`, `PENALTY`, `FIXED` or `CONSTRAINT` for each column; `None` if all are free.
    kinds: Option<DeviceArray<u32>>,
    pub(super) scaling: Scaling<T>,
}

impl<'a, T: Value> Finest<'a, T> {
    /// Collective, except `for_blocks`, which takes only this rank's own columns, and keeps constraints coupled. `kept`
    /// is the pattern that the level had for earlier values.
    pub(super) fn new<U: Value>(
        input: &'a Input<'a, T>,
        for_blocks: bool,
        kept: Option<&Arc<DevicePattern>>,
    ) -> Result<Self> {
        let (pattern, split) = (input.matrix.pattern(), input.split.filter(|_| !for_blocks));
        let (kernels, rows) = (Kernels::new(pattern.device(), source::<T, U>)?, pattern.rows());
        let halo = split.and_then(|split| split.coupling).map(|coupling| &coupling.halo);
        let mut numbering = Numbering::new(&Ranks(halo.map(|halo| halo.communicator.clone())), rows)?;
        halo.iter().flat_map(|halo| &halo.ghosts).for_each(|&ghost| _ = numbering.local(ghost));
        let (ghosts, columns) = (numbering.ghosts(&pattern.kernels)?, numbering.columns());
        let join = |split: LocalRows<'_, T>| {
            let entries = (0..rows).flat_map(|row| split.row(row).map(move |(column, value)| (row, column, value)));
            let joined = CsrMatrix::from_triplets(rows, columns, entries)?;
            match kept {
                Some(kept) => DeviceMatrix::filled(kept, |values| values.assign(joined.values())),
                None => DeviceMatrix::upload(pattern.kernels.clone(), &joined),
            }
        };
        let joined = split.map(join).transpose()?;

        let (own, signed) = (input.kinds, input.indefinite_diagonal.filter(|_| !for_blocks));
        let is_constraint =
            |entry: T| entry == T::zero() || input.is_hermitian && own.sign * entry.to_complex().re < 0.0;
        let code = |row| match row {
            _ if row >= rows => 0,
            _ if !own.is_free(row) => 1 + u32::from(own.is_fixed(row)),
            _ => 3 * u32::from(signed.is_some_and(|entries| is_constraint(entries[row]))),
        };
        let upload =
            || DeviceArray::from_host(kernels.device(), &(0..columns).into_par_iter().map(code).collect::<Vec<_>>());
        let mut kinds = numbering.ranks.any(own.kinds.is_some() || signed.is_some())?.then(upload).transpose()?;
        kinds.iter_mut().try_for_each(|kinds| Ghosts::fill(ghosts.as_deref(), kinds, 1))?;

        let (mut left, mut right) =
            ((!input.is_hermitian).then(|| kernels.array(rows)).transpose()?, kernels.array(columns)?);
        ensure_input!(input.diagonal.len() == rows, "a diagonal must fit its matrix");
        // SAFETY: each array has a value for each row.
        unsafe {
            kernels.run(
                "find_scaling",
                rows,
                args![left.as_mut(), &mut right, input.diagonal, kinds.as_ref(), rows as u32],
            )
        }?;
        Ghosts::fill(ghosts.as_deref(), &mut right, 1)?;
        Ok(Self { input, kernels, joined, numbering, ghosts, kinds, scaling: Scaling { left, right } })
    }

    fn matrix(&self) -> &DeviceMatrix<T> {
        self.joined.as_ref().unwrap_or(self.input.matrix)
    }

    /// `U` is the type that this was made for.
    pub(super) fn level<U: Value>(&self) -> Result<Level<U>> {
        let (pattern, (offsets, columns, values)) = (self.matrix().pattern(), self.matrix().arrays());
        let (Scaling { left, right }, sign) = (&self.scaling, T::Real::from_f64(self.input.kinds.sign));
        let matrix = DeviceMatrix::filled(pattern, |scaled| {
            let (left, kinds, rows) = (left.as_ref(), self.kinds.as_ref(), pattern.rows() as u32);
            let arguments = args![scaled, offsets, columns, values, left, right, kinds, rows, sign];
            // SAFETY: see `DevicePattern`; R and the kinds have a value for each column, and L one for each row.
            unsafe { self.kernels.run("scale_matrix", pattern.entries(), arguments) }
        })?;
        let (numbering, ghosts) = (self.numbering.clone(), self.ghosts.clone());
        Ok(Level { matrix, numbering, ghosts, is_hermitian: self.input.is_hermitian, masses: None })
    }

    /// Collective. The settings' vectors, or else a constant for each component.
    pub(super) fn near_null<U: Value>(&self, settings: &Multigrid<T>) -> Result<NearNull<U>> {
        let (kernels, numbering, order) = (&self.kernels, &self.numbering, self.input.order);
        let (rows, given) = (numbering.own.len(), settings.near_null.as_deref());
        let vectors = given.map_or(1, |given| given.ncols());
        let length = index_u32(numbering.columns() * vectors, "the number of values in the near-null vectors")?;
        let upload = |given| DeviceArray::from_host(kernels.device(), &well_conditioned(&numbering.ranks, given)?);
        let (given, mut values) = (given.map(upload).transpose()?, kernels.array::<U>(length as usize)?);
        // This puts the roots of the diagonal on either side of 1.
        let factor = T::Real::from_f64(self.input.range.map(|size| size.powf(-0.25)).iter().product());
        let (right, kinds) = (&self.scaling.right, self.kinds.as_ref());
        let arguments = args![&mut values, given.as_ref(), right, kinds, rows as u32, vectors as u32, factor];
        // SAFETY: `Preconditioner::check` has found that the given vectors have the matrix's rows.
        unsafe { kernels.run("scale_near_null", rows, arguments) }?;
        Ghosts::fill(self.ghosts.as_deref(), &mut values, vectors)?;

        let components = Components::find(kernels, self.matrix(), numbering, order)?;
        let (mut labels, mut node_size) = (None, 1);
        if vectors > 1 {
            let pattern = self.input.matrix.pattern();
            let blocks = || pattern.block_size(&pattern.lengths(usize::MAX)?);
            node_size = components.and_then(Components::node_size).map_or_else(blocks, Ok)?;
        } else if let Some(components) = components {
            let own = labels.insert(components.labels(kernels, numbering, order)?);
            Ghosts::fill(self.ghosts.as_deref(), own, 1)?;
        }
        Ok(NearNull { values, vectors, node_size, labels })
    }
}
