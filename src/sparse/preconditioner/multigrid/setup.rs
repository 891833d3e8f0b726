//! Builds block Jacobi, Chebyshev and multigrid. All three have one form: levels that smooth, and below them an
//! explicit inverse. Block Jacobi has only the inverse, and Chebyshev only one level.

use std::sync::Arc;

use super::aggregates::Aggregates;
use super::algebra::Algebra;
use super::galerkin::{Factors, Galerkin};
use super::hierarchy::{Hierarchy, Matrices, Precision, Stage, Structure};
use super::inverse::{self, Inverse};
use super::level::{Level, Smoother};
use super::near_null::NearNull;
use super::ranks::{Ghosts, Numbering};
use super::scaling::{Finest, Input};
use super::strength::Strength;
use crate::driver::poll_interrupt;
use crate::sparse::matrix::algebra::epsilon;
use crate::sparse::preconditioner::choice::{Multigrid, Preconditioner};
use crate::sparse::product::device_matrix::DeviceMatrix;
use crate::{DeviceArray, Element, Real, Result, Value};

/// A level with at most this many rows is inverted as a dense matrix.
const COARSEST: usize = 200;
/// A smoothed coarse matrix may have as many entries as the one before, and all levels this many times the finest's.
const MOST_COMPLEXITY: usize = 3;
/// Single precision moves the scaled matrix's eigenvalues by up to 1e-7, so the least must be well above that.
const LEAST_IN_SINGLE: f64 = 3e-6;
/// With a wider spread of the diagonal, the scaled residual could leave the range of single precision.
const WIDEST_DIAGONAL_IN_SINGLE: f64 = 1e24;

impl<T: Value> Hierarchy<T> {
    /// Collective. `None` for a preconditioner without a set-up. The levels keep the aggregates and patterns of an
    /// `earlier` hierarchy of the same matrix, from the finest on, for as long as those fit the new values.
    pub(crate) fn new(
        input: &Input<'_, T>,
        choice: &Preconditioner<T>,
        earlier: Option<&Self>,
    ) -> Result<Option<Self>> {
        let (smoothing_steps, allows_single) = match choice {
            Preconditioner::None | Preconditioner::Jacobi | Preconditioner::Custom(_) => return Ok(None),
            Preconditioner::BlockJacobi(_) => (0, true),
            Preconditioner::Chebyshev(steps) => (*steps, true),
            Preconditioner::Multigrid(settings) => (settings.smoothing_steps, settings.allows_single),
        };
        let finish = |precision, Outcome { structure, sizes, least_eigenvalue }| {
            log::info!("preconditioner: levels {sizes:?}, least eigenvalue about {least_eigenvalue:.1e}");
            Ok(Some(Self { precision: Arc::new(precision), structure: Arc::new(structure), smoothing_steps, sizes }))
        };
        let (kept, mut trial) = (earlier.map(|earlier| &*earlier.structure), None);
        // Only the coarsest levels show the condition, so single precision is tried, unless it has failed before.
        let was_single = earlier.is_none_or(|earlier| matches!(*earlier.precision, Precision::Single(_)));
        let [least, greatest] = input.range;
        if T::Real::BITS == 64 && allows_single && was_single && greatest <= WIDEST_DIAGONAL_IN_SINGLE * least {
            let (matrices, outcome) = build(input, choice, kept)?;
            if outcome.least_eigenvalue >= LEAST_IN_SINGLE {
                return finish(Precision::Single(matrices), outcome);
            }
            trial = Some(outcome.structure);
        }
        let (matrices, outcome) = build(input, choice, trial.as_ref().or(kept))?;
        finish(Precision::Full(matrices), outcome)
    }
}

struct Outcome {
    structure: Structure,
    sizes: Vec<(usize, usize)>,
    /// An estimate of the least eigenvalue that the cycle inverts.
    least_eigenvalue: f64,
}

struct Builder<'a, U: Value> {
    stages: Vec<Stage<U>>,
    smoothers: Vec<Smoother<U>>,
    outcome: Outcome,
    kept: Option<&'a Structure>,
    /// Up to this, a diagonal entry or a pivot is the rounding of a zero.
    negligible: f64,
}

fn build<T: Value, U: Value>(
    input: &Input<'_, T>,
    choice: &Preconditioner<T>,
    kept: Option<&Structure>,
) -> Result<(Matrices<T, U>, Outcome)> {
    let for_blocks = matches!(choice, Preconditioner::BlockJacobi(_));
    let finest = Finest::new::<U>(input, for_blocks, kept.map(|kept| &kept.finest))?;
    let level = finest.level::<U>()?;
    let (ranks, is_hermitian) = (level.numbering.ranks.clone(), input.is_hermitian);
    let structure =
        Structure { finest: level.matrix.pattern().clone(), is_hermitian, levels: Vec::new(), inverse: None };
    let mut builder = Builder {
        stages: Vec::new(),
        smoothers: Vec::new(),
        outcome: Outcome { structure, sizes: Vec::new(), least_eigenvalue: f64::INFINITY },
        kept: kept.filter(|kept| kept.is_hermitian == is_hermitian),
        negligible: 30.0 * epsilon::<U::Real>(),
    };
    match choice {
        Preconditioner::BlockJacobi(size) => {
            builder.push_inverse(&level, inverse::of_blocks(&level, *size, builder.negligible)?, None)?;
        }
        Preconditioner::Multigrid(settings) => builder.coarsen(level, finest.near_null(settings)?, settings)?,
        _ => {
            let smoother = level.smoother(&Algebra::new(input.matrix.device())?, None, builder.negligible)?;
            builder.push_level(level, smoother);
        }
    }
    let Builder { stages, smoothers, mut outcome, .. } = builder;
    outcome.least_eigenvalue = -ranks.max(-outcome.least_eigenvalue)?;
    Ok((Matrices { scaling: finest.scaling, stages, smoothers }, outcome))
}

impl<U: Value> Builder<'_, U> {
    fn push_level(&mut self, Level { matrix, ghosts, .. }: Level<U>, smoother: Smoother<U>) {
        self.outcome.least_eigenvalue = self.outcome.least_eigenvalue.min(smoother.least_diagonal);
        self.stages.push(Stage { matrix, ghosts });
        self.smoothers.push(smoother);
    }

    fn push_inverse(&mut self, level: &Level<U>, inverse: Inverse<U>, ghosts: Option<Arc<Ghosts>>) -> Result<()> {
        let kept = self.kept.and_then(|kept| kept.inverse.as_ref());
        let matrix = match kept.filter(|kept| kept.on_host.as_ref() == Some(&inverse.matrix.pattern)) {
            Some(kept) => DeviceMatrix::filled(kept, |values| values.assign(inverse.matrix.values())),
            None => DeviceMatrix::upload(level.matrix.pattern().kernels.clone(), &inverse.matrix),
        }?;
        self.outcome.least_eigenvalue = self.outcome.least_eigenvalue.min(inverse.least_pivot);
        self.outcome.structure.inverse = Some(matrix.pattern().clone());
        self.stages.push(Stage { matrix, ghosts });
        Ok(())
    }

    /// Collective.
    fn coarsen<T: Value>(
        &mut self,
        mut level: Level<U>,
        mut near_null: NearNull<U>,
        settings: &Multigrid<T>,
    ) -> Result<()> {
        let algebra = &Algebra::new(level.matrix.device())?;
        // No aggregate crosses ranks, so coarsening ends at about one for each.
        let coarsest = COARSEST.max(2 * near_null.vectors * level.numbering.ends.len());
        // More vectors than a node has unknowns give a coarse matrix larger blocks.
        let growth = |near_null: &NearNull<U>| near_null.vectors.div_ceil(near_null.node_size).pow(2);
        let mut budget = (MOST_COMPLEXITY * growth(&near_null)).saturating_mul(level.matrix.pattern().entries());
        let mut kept = self.kept.map_or(&[][..], |kept| &kept.levels);
        loop {
            poll_interrupt()?;
            let (depth, entries) = (self.smoothers.len(), level.matrix.pattern().entries());
            self.outcome.sizes.push((level.rows(), entries));
            if level.numbering.size() <= coarsest {
                let (inverse, numbering) = inverse::of_level(&level, self.negligible)?;
                return self.push_inverse(&level, inverse, numbering.ghosts(&level.matrix.pattern().kernels)?);
            }
            let smoother = level.smoother(algebra, near_null.single(), self.negligible)?;
            if depth == 0 {
                near_null.improve(algebra, &level, &smoother)?;
            }
            let strength = Strength::new(algebra, (&level, &smoother, &near_null), settings.strength, depth)?;
            let aggregates = match kept.get(depth) {
                Some((earlier, _)) if still_fit(earlier, &strength, (&level, &near_null))? => earlier.clone(),
                _ => {
                    kept = &[];
                    let finer = self.outcome.structure.levels.last().map(|finer| &*finer.0);
                    Arc::new(aggregate(algebra, &strength, (&level, &near_null), finer)?)
                }
            };
            drop(strength);
            let numbering = &Numbering::new(&level.numbering.ranks, aggregates.coarse_rows())?;
            if numbering.size() == 0 || 5 * numbering.size() > 4 * level.numbering.size() {
                self.push_level(level, smoother);
                return Ok(());
            }

            let (tentative, values) = aggregates.fit(algebra, &near_null)?;
            budget = budget.saturating_sub(entries);
            let most_entries = (growth(&near_null) * entries).min(budget).max(coarsest * coarsest);
            let (fine, smoothing) = (&level, &smoother);
            let factors = Factors {
                algebra,
                level: fine,
                smoother: smoothing,
                near_null: &near_null,
                aggregates: &aggregates,
                tentative: &tentative,
                numbering,
            };
            let Galerkin { restriction, prolongation, coarse, patterns } =
                factors.multiply(kept.get(depth).map(|kept| &kept.1), most_entries)?;

            let vectors = near_null.vectors;
            let labels = aggregates.labels.as_ref().map(|labels| with_ghosts(&coarse, labels, 1)).transpose()?;
            near_null =
                NearNull { values: with_ghosts(&coarse, &values, vectors)?, vectors, node_size: vectors, labels };
            let transfers = [(restriction, level.ghosts.clone()), (prolongation, coarse.ghosts.clone())];
            self.push_level(std::mem::replace(&mut level, coarse), smoother);
            self.stages.extend(transfers.map(|(matrix, ghosts)| Stage { matrix, ghosts }));
            self.outcome.structure.levels.push((aggregates, patterns));
        }
    }
}

/// Collective. Whether `earlier` aggregates serve for the present values.
fn still_fit<U: Value>(
    earlier: &Aggregates,
    strength: &Strength<'_, U>,
    (level, near_null): (&Level<U>, &NearNull<U>),
) -> Result<bool> {
    Ok(!level.numbering.ranks.any(!earlier.suit(near_null))? && strength.fits(&earlier.graph, earlier.is_unfiltered)?)
}

/// Collective.
fn aggregate<U: Value>(
    algebra: &Algebra<U>,
    strength: &Strength<'_, U>,
    (level, near_null): (&Level<U>, &NearNull<U>),
    finer: Option<&Aggregates>,
) -> Result<Aggregates> {
    let new = |is_unfiltered| Aggregates::new(algebra, strength, near_null, (level, finer), is_unfiltered);
    let (aggregates, numbering) = (new(false)?, &level.numbering);
    // Each near-null vector takes a coarse row, so aggregates along one strong direction can be too small to pay.
    let are_too_small = near_null.vectors > 1
        && 2.0 * numbering.ranks.sum([aggregates.coarse_rows() as f64])?[0] > numbering.size() as f64;
    if are_too_small { new(true) } else { Ok(aggregates) }
}

/// Collective. `width` values for each of a level's columns, from those of this rank's own rows.
fn with_ghosts<U: Value, E: Element>(level: &Level<U>, own: &DeviceArray<E>, width: usize) -> Result<DeviceArray<E>> {
    let mut all = DeviceArray::uninit(own.device(), level.numbering.columns() * width)?;
    all.memory_mut().copy_range(0, own.memory(), 0..own.len())?;
    Ghosts::fill(level.ghosts.as_deref(), &mut all, width).map(|()| all)
}
