//! The work on the device that finding a solve's best iterate takes.

use super::convergence::best::rounding_of;
use super::convergence::{Convergence, Residual};
use super::steps::Steps;
use crate::driver::poll_interrupt;
use crate::sparse::product::scalars::Scalars;
use crate::{Result, Value};

/// A replay waits for the device after this many iterations, so that an interrupt finds few of them queued.
const BETWEEN_WAITS: usize = 100;

impl<T: Value> Steps<'_, '_, T> {
    /// Takes each x that has gone astray back to its best iterate, and returns whether there was one. Repeating the
    /// iterations up to it spares all other solves a copy of x in each.
    pub(super) fn replay(&mut self, residuals: &[Residual]) -> Result<bool> {
        let (system, method) = (self.system, self.methods.method());
        let replay = |(state, residual): (&Convergence, &Residual)| state.replay(residual.judged, method, system);
        let replays = Vec::from_iter(self.states.iter().zip(residuals).map(replay));
        let Some(count) = replays.iter().flatten().map(Scalars::limit).max() else { return Ok(false) };
        (0..replays.len())
            .filter(|&vector| replays[vector].is_some())
            .try_for_each(|own| self.workspace.restore(own))?;
        self.workspace.true_residual(system)?;
        let scalars = Vec::from_iter(replays.into_iter().map(|replay| replay.unwrap_or_else(Scalars::ended)));
        let (interval, iteration) = (self.replace_every(), self.methods.iteration());
        iteration.restart(self.workspace, system, &scalars)?;
        for round in 1..=count {
            let replaces = interval.is_some_and(|interval| (self.run.restarted_at + round).is_multiple_of(interval));
            iteration.iterate(self.workspace, system, replaces)?;
            if round.is_multiple_of(BETWEEN_WAITS) {
                self.workspace.x.device().finish()?;
                poll_interrupt()?;
            }
        }
        iteration.complete(self.workspace, system)?;
        iteration.update_solution(self.workspace, system)?;
        self.workspace.unpermute(system).map(|()| true)
    }

    /// The rounding of each step from the best iterate that gains little, and 0 for the others. A huge step along a
    /// null vector can lower the residual by chance. The true residual stays in q.
    pub(super) fn roundings_of_small_gains(&mut self, residuals: &[Residual]) -> Result<Vec<f64>> {
        let are_small =
            Vec::from_iter(self.states.iter().zip(residuals).map(|(state, own)| state.gains_little(own.judged)));
        if !are_small.contains(&true) || !self.workspace.prepare_term_sizes()? {
            return Ok(vec![0.0; residuals.len()]);
        }
        let sizes = self.workspace.step_sizes(self.system)?;
        self.workspace.true_residual(self.system)?;
        let rounding = |(size, is_small)| if is_small { rounding_of::<T::Real>(size) } else { 0.0 };
        Ok(sizes.into_iter().zip(are_small).map(rounding).collect())
    }
}
