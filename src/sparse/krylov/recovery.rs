//! What follows a breakdown or stagnation: finding its cause, and moving on to another method.

use super::convergence::Convergence;
use super::convergence::best::rounding_of;
use super::methods::crossing;
use super::outcome::{SINGULAR, STALLED};
use super::steps::Steps;
use crate::error::{Method, Status};
use crate::sparse::product::scalars::Stop;
use crate::{Error, Real, Result, Value};

/// The guard for a singular matrix whose x has blown up under the usual one. A preconditioner that magnifies the null
/// space hides it.
const STRICT_GUARD: f64 = 1e6;

impl<T: Value> Steps<'_, '_, T> {
    /// Collective. Once all right-hand sides have ended, resumes those that may yet succeed, or names why they failed.
    /// Returns whether any was resumed.
    pub(super) fn recover(&mut self) -> Result<bool> {
        // With the default limit, a small system ends before it can be seen to stall.
        let ends_early = self.options.max_iterations.is_none() && self.rounds < 20 * crossing(self.system);
        let is_open = |state: &Convergence| match state.outcome.map(|outcome| outcome.0) {
            Some(Status::Stagnation | Status::Breakdown | Status::NotPositiveDefinite) => true,
            Some(Status::NotFinite) => state.has_finite_iterate(),
            Some(Status::LimitReached) => ends_early,
            _ => false,
        };
        let mut open = Vec::from_iter((0..self.states.len()).filter(|&vector| is_open(&self.states[vector])));
        let drifted = self.set_rounding_aside(&mut open)?;
        let can_go_on = |&vector: &usize| self.states[vector].iterations_left() > 0;
        if self.run.guard > STRICT_GUARD && drifted.iter().any(can_go_on) && self.is_singular()? {
            self.run.guard = STRICT_GUARD;
            let size = self.system.size;
            for &vector in &drifted {
                self.workspace.x.memory_mut().write_at(vector * size, &vec![T::zero(); size])?;
                self.states[vector].start_over();
            }
            return self.workspace.unpermute(self.system).map(|()| true);
        }
        let resumable =
            Vec::from_iter(open.iter().copied().filter(|&vector| self.states[vector].iterations_left() > 0));
        let met_null_direction =
            resumable.iter().any(|&vector| self.states[vector].last_stop == Some(Stop::NullDirection));
        let resumes = if met_null_direction && self.run.guard.is_finite() && !self.is_singular()? {
            // The matrix is only badly scaled or ill-conditioned, and the same method may get there.
            self.run.guard = f64::INFINITY;
            true
        } else {
            // With a singular matrix, all that is left to gain is the least residual, which MINRES finds.
            let is_hopeless = self.run.is_singular == Some(true) && self.methods.method() != Method::Cg;
            !resumable.is_empty() && !is_hopeless && self.move_on()?
        };
        if resumes {
            resumable.into_iter().for_each(|vector| self.states[vector].resume());
            return Ok(true);
        }

        open.extend(drifted);
        open.retain(|&vector| self.states[vector].could_be_singular());
        let is_indefinite = self.methods.method() == Method::Cg && self.system.diagonal.wrong_sign.is_some();
        if !open.is_empty() && !is_indefinite && self.is_singular()? {
            open.iter().for_each(|&vector| self.states[vector].outcome = Some(SINGULAR));
            self.remove_null_parts(open)?;
        }
        Ok(false)
    }

    /// Collective. Takes the right-hand sides that rounding has stopped out of the `open` ones, since no method would
    /// do better. Returns those among them whose x is so large that it may have drifted along a null vector.
    fn set_rounding_aside(&mut self, open: &mut Vec<usize>) -> Result<Vec<usize>> {
        let stagnant =
            Vec::from_iter(open.iter().copied().filter(|&own| self.states[own].has_status(Status::Stagnation)));
        let sizes = if stagnant.is_empty() { Vec::new() } else { self.workspace.term_sizes(self.system)? };
        let mut drifted = Vec::new();
        for vector in stagnant {
            let (state, rounding) = (&mut self.states[vector], rounding_of::<T::Real>(sizes[vector]));
            if state.residual() > rounding && !state.is_too_stiff {
                state.outcome = Some(STALLED);
                continue;
            }
            open.retain(|&own| own != vector);
            // In single precision, that much rounding is usual.
            drifted.extend((T::Real::BITS == 64 && rounding > 1e-6 * state.reference()).then_some(vector));
        }
        Ok(drifted)
    }

    /// Collective. Selects the next method that all ranks have memory for, and returns whether there is one.
    fn move_on(&mut self) -> Result<bool> {
        let failed = self.methods.method();
        while let Some((&next, later)) = self.run.later.split_first() {
            self.run.later = later;
            let lacks_memory = match self.methods.select(next, self.workspace, self.system) {
                Err(Error::OutOfMemory(message)) => {
                    log::warn!("the solver cannot move on from {failed} to {next}: {message}");
                    true
                }
                other => other.map(|()| false)?,
            };
            if !self.workspace.inner_product.any(lacks_memory)? {
                return Ok(true);
            }
        }
        self.methods.select(failed, self.workspace, self.system).map(|()| false)
    }
}
