//! What follows a breakdown, stagnation or the default limit: finding its cause, and moving on to another method.

use super::convergence::Convergence;
use super::convergence::best::rounding_of;
use super::methods::{crossing, default_limit};
use super::outcome::{SINGULAR, STALLED, STOPPED};
use super::steps::Steps;
use crate::error::{Method, Status};
use crate::sparse::product::scalars::Stop;
use crate::{Real, Result, Value};

/// The condition number at which a direction is taken for a null vector, once x has blown up under the usual limit. A
/// preconditioner that magnifies the null space makes the condition number look smaller.
const STRICT_CONDITION_LIMIT: f64 = 1e6;

impl<T: Value> Steps<'_, '_, T> {
    /// Collective. Once all right-hand sides have ended, resumes those that may yet succeed, or names why they failed.
    /// Returns whether any was resumed.
    pub(super) fn recover(&mut self) -> Result<bool> {
        let is_open = |state: &Convergence| match state.outcome.map(|outcome| outcome.0) {
            Some(Status::Stagnation | Status::Breakdown | Status::NotPositiveDefinite) => true,
            Some(Status::NotFinite) => state.has_finite_iterate(),
            Some(Status::LimitReached) => self.options.max_iterations.is_none(),
            _ => false,
        };
        let mut open = Vec::from_iter((0..self.states.len()).filter(|&vector| is_open(&self.states[vector])));
        if open.is_empty() {
            return Ok(false);
        }
        let knows_rounding = self.workspace.prepare_term_sizes()?;
        self.run.diagnosis.lacks_memory |= !knows_rounding;
        let drifted = if knows_rounding { self.set_rounding_aside(&mut open)? } else { Vec::new() };
        if self.start_over(&drifted)? || self.lift_condition_limit(&open)? || self.move_on(&open)? {
            return Ok(true);
        }
        // Under any other limit, a large x has been found to belong to a residual that can be reduced.
        if self.run.has_started_over && self.run.condition_limit.is_finite() {
            open.extend(drifted);
        }
        self.name_singular(open)?;
        if self.run.diagnosis.is_stopped {
            let failed = self.states.iter_mut().filter(|state| !state.has_status(Status::Converged));
            failed.for_each(|state| state.outcome = Some(STOPPED));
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

    /// Collective. Restarts from 0 those that have `drifted` for lack of a solution, and returns whether any did.
    fn start_over(&mut self, drifted: &[usize]) -> Result<bool> {
        let vectors = if self.run.has_started_over { Vec::new() } else { self.inconsistent(drifted)? };
        if vectors.is_empty() {
            return Ok(false);
        }
        (self.run.condition_limit, self.run.has_started_over) = (STRICT_CONDITION_LIMIT, true);
        let size = self.system.size;
        for vector in vectors {
            self.workspace.x.memory_mut().write_at(vector * size, &vec![T::zero(); size])?;
            self.states[vector].resume();
        }
        self.workspace.unpermute(self.system).map(|()| true)
    }

    /// Collective. Resumes those that met the condition limit although they may have a solution, and returns whether
    /// any did. Their matrix is badly scaled or ill-conditioned, and the same method may get there.
    fn lift_condition_limit(&mut self, open: &[usize]) -> Result<bool> {
        let met_limit =
            |state: &Convergence| state.last_stop == Some(Stop::NullDirection) && state.iterations_left() > 0;
        let is_finite = self.run.condition_limit.is_finite();
        let vectors = Vec::from_iter(open.iter().copied().filter(|&own| is_finite && met_limit(&self.states[own])));
        let vectors = self.without_inconsistent(vectors)?;
        if vectors.is_empty() || self.run.diagnosis.is_cut_short() {
            return Ok(false);
        }
        self.run.condition_limit = f64::INFINITY;
        vectors.into_iter().for_each(|vector| self.states[vector].resume());
        Ok(true)
    }

    /// Collective. Resumes those that may gain from the next method, and returns whether any did.
    fn move_on(&mut self, open: &[usize]) -> Result<bool> {
        let has_default_limit = self.options.max_iterations.is_none();
        // Without a solution, all that is left to gain is the least residual, which MINRES finds after CG.
        let is_cg = self.methods.method() == Method::Cg;
        let may_gain = |state: &Convergence| {
            (has_default_limit || state.iterations_left() > 0) && (is_cg || !state.is_inconsistent)
        };
        let vectors = Vec::from_iter(open.iter().copied().filter(|&vector| may_gain(&self.states[vector])));
        if vectors.is_empty() || self.run.diagnosis.is_stopped || !self.select_next_method()? {
            return Ok(false);
        }
        for vector in vectors {
            self.states[vector].resume();
            if has_default_limit {
                self.states[vector].allow(default_limit(self.system));
            }
        }
        Ok(true)
    }

    /// Collective. Selects the next method that all ranks have memory for, and returns whether there is one.
    fn select_next_method(&mut self) -> Result<bool> {
        let failed = self.methods.method();
        while let Some((&next, later)) = self.run.later.split_first() {
            self.run.later = later;
            let selected = self.methods.select(next, self.workspace, self.system);
            if self.workspace.if_all_have_memory(selected, &format!("move on from {failed} to {next}"))?.is_some() {
                return Ok(true);
            }
        }
        self.methods.select(failed, self.workspace, self.system).map(|()| false)
    }

    /// Collective. Gives the status `Singular` to those that have no solution.
    fn name_singular(&mut self, mut failed: Vec<usize>) -> Result<()> {
        if self.methods.method() == Method::Cg && self.system.diagonal.wrong_sign.is_some() {
            return Ok(());
        }
        // With the default limit, a small system ends before it can be seen to stall.
        let ends_early = default_limit(self.system) < 20 * crossing(self.system);
        let is_suspect =
            |state: &Convergence| state.could_be_singular() && (ends_early || !state.has_status(Status::LimitReached));
        failed.retain(|&vector| is_suspect(&self.states[vector]));
        let vectors = self.inconsistent(&failed)?;
        if vectors.is_empty() {
            return Ok(());
        }
        self.remove_null_parts(vectors.clone())?;
        // The rounding of a large x need not lie in the range either, and says nothing about b.
        let sizes = self.workspace.term_sizes(self.system)?;
        for vector in vectors {
            if self.states[vector].residual() > rounding_of::<T::Real>(sizes[vector]) {
                self.states[vector].outcome = Some(SINGULAR);
            }
        }
        Ok(())
    }

    /// Collective. Tests these right-hand sides, and marks and leaves out those that have no solution.
    fn without_inconsistent(&mut self, mut vectors: Vec<usize>) -> Result<Vec<usize>> {
        self.inconsistent(&vectors)?.into_iter().for_each(|vector| self.states[vector].is_inconsistent = true);
        vectors.retain(|&vector| !self.states[vector].is_inconsistent);
        Ok(vectors)
    }
}
