//! The solver's scalars for one right-hand side. They stay on the device, where the products read them too.

use crate::Real;

/// `Scalars` of `cl/sparse/scalars.h`.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[repr(C)]
pub(crate) struct Scalars<R> {
    rz: R,
    rr: R,
    alpha: R,
    scale: R,
    target_rr: R,
    /// Since the last restart.
    pub(crate) iterations: u32,
    limit: u32,
    stop: u32,
    restarts: u32,
}
generic_device_struct!(Scalars, reals: 5, words: 4);

/// Why the kernels stopped iterating.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Stop {
    /// The iteration's residual is small, or the limit is reached.
    NeedsCheck,
    IndefiniteMatrix,
    IndefinitePreconditioner,
    NotFinite,
}

impl<R: Real> Scalars<R> {
    /// For at most `limit` iterations, until the residual's norm is `target`. The kernels multiply the residual by
    /// `scale`. `signs` are those that r . z and alpha must have, or 0 for either.
    pub(crate) fn restart(scale: f64, target: f64, limit: usize, signs: [f64; 2]) -> Self {
        let [rz, alpha, scale, target_rr] = [signs[0], signs[1], scale, (scale * target).powi(2)].map(R::from_f64);
        let limit = limit.try_into().unwrap_or(u32::MAX);
        Self { rz, alpha, scale, target_rr, limit, restarts: 1, ..Self::default() }
    }

    /// For a right-hand side that takes no further part.
    pub(crate) fn ended() -> Self {
        Self { scale: R::one(), stop: 1, ..Self::default() }
    }

    pub(crate) fn stop(&self) -> Option<Stop> {
        let reasons = [Stop::NeedsCheck, Stop::IndefiniteMatrix, Stop::IndefinitePreconditioner, Stop::NotFinite];
        reasons.get((self.stop as usize).checked_sub(1)?).copied()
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
