//! The solver's scalars for one right-hand side. They stay on the device, where the products read them too.

use strum::VariantArray;

use crate::Real;

/// `Scalars` of `cl/sparse/scalars.h`.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[repr(C)]
pub(crate) struct Scalars<R> {
    rz: R,
    alpha: R,
    shortest: R,
    growth: R,
    rr: R,
    least_rr: R,
    scale: R,
    target_rr: R,
    condition_limit: R,
    /// Since the last restart.
    pub(crate) iterations: u32,
    best: u32,
    limit: u32,
    patience: u32,
    stop: u32,
    restarts: u32,
}
generic_device_struct!(Scalars, reals: 9, words: 6);

/// Why the kernels stopped iterating.
#[derive(Clone, Copy, PartialEq, strum::VariantArray)]
pub(crate) enum Stop {
    /// The iteration's residual is small, or the limit is reached.
    NeedsCheck,
    IndefiniteMatrix,
    IndefinitePreconditioner,
    NotFinite,
    /// The residual has reached no new low for long.
    Stalled,
    /// BiCGStab has divided by 0, or diverged.
    Breakdown,
    /// The matrix maps a direction to nearly 0.
    NullDirection,
}

impl<R: Real> Scalars<R> {
    /// For at most `limit` iterations, until the residual's norm is `target`. The kernels multiply the residual by
    /// `scale`. `signs` are those that r . z and alpha must have, or 0 for either.
    pub(crate) fn restart(scale: f64, target: f64, limit: usize, signs: [f64; 2]) -> Self {
        let [rz, alpha, scale, target_rr] = [signs[0], signs[1], scale, (scale * target).powi(2)].map(R::from_f64);
        let limit = limit.try_into().unwrap_or(u32::MAX);
        Self { rz, alpha, scale, target_rr, limit, restarts: 1, ..Self::default() }.giving_up(usize::MAX, f64::INFINITY)
    }

    /// Also stops after `patience` iterations without progress and at a direction that shows the condition number
    /// `condition_limit`.
    pub(crate) fn giving_up(self, patience: usize, condition_limit: f64) -> Self {
        Self {
            patience: patience.try_into().unwrap_or(u32::MAX),
            condition_limit: R::from_f64(condition_limit),
            ..self
        }
    }

    pub(crate) fn limit(&self) -> usize {
        self.limit as usize
    }

    /// The condition number that conjugate gradient's last direction shows.
    pub(crate) fn condition(&self) -> f64 {
        self.growth.into() * f64::abs(self.alpha.into()) / self.shortest.into()
    }

    /// The iteration that brought the estimate to its last low, and that low.
    pub(crate) fn low(&self) -> (usize, f64) {
        (self.best as usize, f64::sqrt(self.least_rr.into()) / self.scale.into())
    }

    /// For a right-hand side that takes no further part.
    pub(crate) fn ended() -> Self {
        Self { scale: R::one(), stop: 1, ..Self::default() }
    }

    pub(crate) fn stop(&self) -> Option<Stop> {
        Stop::VARIANTS.get((self.stop as usize).checked_sub(1)?).copied()
    }

    /// The iteration's estimate of |b - Ax|.
    pub(crate) fn residual(&self) -> f64 {
        f64::sqrt(self.rr.into()) / self.scale.into()
    }

    /// The index of a vector's `stop` in an array of these, in 32-bit words, for a kernel of another precision.
    pub(crate) fn stop_word(vector: u32) -> u32 {
        (vector * size_of::<Self>() as u32 + std::mem::offset_of!(Self, stop) as u32) / 4
    }
}
