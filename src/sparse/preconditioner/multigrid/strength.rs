//! The graph of strong connections between a level's nodes, which `cl/multigrid/strength.cl` defines.

use std::sync::Arc;

use num_complex::Complex;

use super::algebra::{Algebra, selection};
use super::level::{Level, Smoother};
use super::near_null::NearNull;
use crate::driver::Argument;
use crate::sparse::pattern::device_pattern::DevicePattern;
use crate::sparse::pattern::transpose::Transpose;
use crate::sparse::product::device_matrix::DeviceMatrix;
use crate::{DeviceArray, Real, Result, Value};

/// Bilinear elements for a problem with one strong direction have weights of a quarter that must count as weak.
const THRESHOLD: f64 = 0.3;
/// Coarse rows with more entries than a cube of trilinear elements gives get a lower threshold.
const NEIGHBOURS: f64 = 27.0;
/// A coarse row without the negative weights of such elements gets at most this share of the threshold. A plane grid's
/// coarse stencil would otherwise lose its corners, and the aggregates their regular shape.
const SHARE_WITHOUT_NEGATIVES: f64 = 0.75;
/// Between nodes, the weights are the norms of blocks. Those have no sign, and so tell less.
const THRESHOLD_OF_NODES: f64 = 0.1;
/// A coarse level's graph no longer fits once more than this share of its rows have changed their strong entries. Its
/// entries are differences, so a few change even if the finest level's hardly do. There one row is enough, since a
/// small inclusion that has moved slows the whole solve.
const MOST_CHANGED: f64 = 0.05;

/// `Thresholds` of `cl/multigrid/strength.cl`.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[repr(C)]
struct Thresholds<R>([R; 3]);
generic_device_struct!(Thresholds, reals: 3, words: 0);

pub(super) struct Strength<'a, U: Value> {
    algebra: &'a Algebra<U>,
    level: &'a Level<U>,
    smoother: &'a Smoother<U>,
    near_null: &'a NearNull<U>,
    /// With several near-null vectors, the squared weights between nodes.
    nodes: Option<DeviceMatrix<U>>,
    thresholds: Thresholds<U::Real>,
    depth: usize,
}

impl<'a, U: Value> Strength<'a, U> {
    /// An entry is also weak if it is at most `least` times sqrt(a_ii a_jj). `depth` counts the finer levels.
    pub(super) fn new(
        algebra: &'a Algebra<U>,
        (level, smoother, near_null): (&'a Level<U>, &'a Smoother<U>, &'a NearNull<U>),
        least: f64,
        depth: usize,
    ) -> Result<Self> {
        let nodes = (near_null.vectors > 1).then(|| between_nodes(algebra, level, smoother, near_null.node_size));
        // Coarse couplings are spread over more neighbours.
        let length = level.matrix.pattern().entries() as f64 / level.rows().max(1) as f64;
        let share = if depth == 0 { 1.0 } else { (NEIGHBOURS / length).powi(2).clamp(0.25, 1.0) };
        let shares = [share, if depth == 0 { share } else { share.min(SHARE_WITHOUT_NEGATIVES) }];
        let [usual, lower] = shares.map(|share| share * if nodes.is_some() { THRESHOLD_OF_NODES } else { THRESHOLD });
        let thresholds = Thresholds([usual, lower, least * 0.5f64.powi(depth as i32)].map(U::Real::from_f64));
        Ok(Self { algebra, level, smoother, near_null, nodes: nodes.transpose()?, thresholds, depth })
    }

    fn matrix(&self) -> &DeviceMatrix<U> {
        self.nodes.as_ref().unwrap_or(&self.level.matrix)
    }

    /// Calls `launch` with `own` arguments, and `STRENGTH_PARAMETERS` after them. With `is_unfiltered`, all entries
    /// but zeros count as strong, whatever their row's greatest.
    fn with_parameters<R>(
        &self,
        is_unfiltered: bool,
        own: &[&dyn Argument],
        launch: impl FnOnce(usize, &[&dyn Argument]) -> R,
    ) -> R {
        let ((offsets, columns, values), rows) = (self.matrix().arrays(), self.matrix().pattern().rows() as u32);
        let (vector, labels) = (self.near_null.single(), self.near_null.labels.as_ref());
        let Smoother { weights, roots, .. } = self.smoother;
        let (Thresholds([.., least]), tiny) = (self.thresholds, U::Real::from_f64(1e-6));
        let thresholds = if is_unfiltered { Thresholds([tiny, tiny, least]) } else { self.thresholds };
        let parameters = args![offsets, columns, values, vector, weights, roots, labels, thresholds, rows];
        launch(self.level.work(self.algebra), &[own, parameters].concat())
    }

    /// The graph, and each of its entries' weight over the greatest in its row.
    pub(super) fn graph(&self, is_unfiltered: bool) -> Result<(Arc<DevicePattern>, DeviceArray<f32>)> {
        let (kernels, pattern) = (&self.algebra.kernels, self.matrix().pattern());
        let (mut offsets, mut measures) =
            (kernels.array(pattern.rows() + 1)?, kernels.array::<Complex<U::Real>>(pattern.rows())?);
        // SAFETY: see `DevicePattern` and `NearNull`; the arrays have a value for each row.
        self.with_parameters(is_unfiltered, args![&mut offsets, &mut measures], |work, all| unsafe {
            kernels.run("count_strong", work, all)
        })?;
        let entries = pattern.kernels.scan_lengths(&mut offsets)?;
        let (mut columns, mut strengths) = (kernels.array(entries)?, kernels.array(entries)?);
        let arguments = args![&mut columns, &mut strengths, &offsets, &measures];
        // SAFETY: as above, and each row fills exactly the room that it counted.
        self.with_parameters(is_unfiltered, arguments, |work, all| unsafe { kernels.run("list_strong", work, all) })?;
        Ok((pattern.derive(offsets, columns, (pattern.column_count, 1)), strengths))
    }

    /// Collective. Whether the `graph` of earlier values, of the same pattern, is still good.
    pub(super) fn fits(&self, graph: &DevicePattern, is_unfiltered: bool) -> Result<bool> {
        ensure_input!(graph.rows() == self.matrix().pattern().rows(), "a graph must fit its matrix");
        let [changed, freed] =
            self.with_parameters(is_unfiltered, args![&graph.offsets, &graph.columns], |work, all| {
                // SAFETY: as in `graph`.
                unsafe { self.algebra.kernels.count("count_misfits", work, all) }
            })?;
        let counts = [changed.into(), freed.into(), graph.rows() as f64];
        let [changed, freed, rows] = self.level.numbering.ranks.sum(counts)?;
        log::debug!(
            "multigrid: of {rows} rows on level {}, {changed} changed and {freed} need an aggregate",
            self.depth
        );
        Ok(freed == 0.0 && changed <= if self.depth == 0 { 0.0 } else { MOST_CHANGED * rows })
    }
}

/// The sums of |a_ij|^2 / (a_ii a_jj) over the blocks between this rank's own nodes.
fn between_nodes<U: Value>(
    algebra: &Algebra<U>,
    level: &Level<U>,
    smoother: &Smoother<U>,
    node_size: usize,
) -> Result<DeviceMatrix<U>> {
    let (pattern, (offsets, columns, values), rows) = (level.matrix.pattern(), level.matrix.arrays(), level.rows());
    let squares = DeviceMatrix::filled(pattern, |squares| {
        let arguments = args![squares, offsets, columns, values, &smoother.roots, rows as u32];
        // SAFETY: see `DevicePattern`; there is a root for each column.
        unsafe { algebra.kernels.run("square_couplings", pattern.entries(), arguments) }
    })?;
    let node_of = |count| {
        let nodes = (0..rows).map(|row| (row / node_size) as u32).collect();
        selection::<U>(pattern, (count, rows.div_ceil(node_size)), nodes)
    };
    let own = node_of(rows)?;
    let sums = algebra.adjoint(&Transpose::new(own.pattern(), own.pattern().column_count)?, &own)?;
    let columns = if pattern.column_count > rows { node_of(pattern.column_count)? } else { own };
    algebra.multiply(None, &sums, &algebra.multiply(None, &squares, &columns)?)
}
