//! Times a layer's plans.

use std::time::Duration;

use ndarray::{Array4, Ix4};

use super::{Arithmetic, Convolution, Math, Number, Plan, Shape, Tuning, choice};
use crate::{Base, DeviceArray, Pinned, Resident, Result};

const RUNS: usize = 7;

impl<A: Arithmetic> Base<Resident<Convolution<A>>> {
    /// Times the plans for a shape on random input, and notes the fastest in `tuning`. Returns them, fastest first.
    ///
    /// A plan whose output differs from that of [`Plan::Direct`] is left out, with a warning in the log.
    pub fn tune(&self, shape: impl Into<Shape>, tuning: &mut Tuning) -> Result<Vec<(Plan, Duration)>> {
        let (shape, device) = (shape.into(), self.device());
        let problem = self.state.problem(shape)?;
        // The device refuses what is too large before the host tries it.
        let mut input = DeviceArray::uninit(device, shape.0)?;
        input.assign(&random_images::<A::Input>(shape))?;
        let expected = self.pin_with(shape, Plan::Direct)?.run(&input)?.to_vec()?;
        let mut timed = Vec::new();
        for plan in choice::worth_timing(device.properties(), &problem) {
            match self.time_plan(shape, plan, &input, &expected) {
                Ok(Some(time)) => timed.push((plan, time)),
                Ok(None) => log::warn!("plan `{plan}` gives wrong results on {}, and is left out", device.name()),
                Err(error) if error.rules_out_plan() => {
                    log::info!("plan `{plan}` cannot be used: {error}");
                }
                Err(error) => return Err(error),
            }
        }
        timed.sort_by_key(|&(_, time)| time);
        let best = timed.first().map_or(Plan::Direct, |&(plan, _)| plan);
        tuning.insert(device.properties(), &problem.key(), best.code());
        Ok(timed)
    }

    /// Like [`pin`](Self::pin), with the plan that `tuning` has for this device, driver and layer, if it has one.
    pub fn pin_tuned(&self, shape: impl Into<Shape>, tuning: &Tuning) -> Result<Base<Pinned<Convolution<A>>>> {
        let (shape, device) = (shape.into(), self.device().properties());
        let problem = self.state.problem(shape)?;
        let Some(code) = tuning.get(device, &problem.key()) else { return self.pin(shape) };
        let plan =
            choice::worth_timing(device, &problem).into_iter().chain([Plan::Direct]).find(|plan| plan.code() == code);
        let pinned = plan.ok_or_else(|| invalid!("there is no such plan")).and_then(|plan| self.pin_with(shape, plan));
        pinned.or_else(|error| {
            log::warn!("the tuned plan `{}` is ignored: {error}", code.escape_debug());
            self.pin(shape)
        })
    }

    /// `None` if its output is wrong.
    fn time_plan(
        &self,
        shape: Shape,
        plan: Plan,
        input: &DeviceArray<A::Input, Ix4>,
        expected: &[A::Output],
    ) -> Result<Option<Duration>> {
        let mut layer = self.pin_with(shape, plan)?;
        let is_right = agree(&layer.run(input)?.to_vec()?, expected, layer.state.problem.formula.math);
        is_right.then(|| layer.time(RUNS, |layer| layer.run(input).map(drop))).transpose()
    }
}

/// Over an integer type's whole range, or in [-1, 1].
fn random_images<T: Number>(shape: Shape) -> Array4<T> {
    let ([low, high], mut state) = (T::RANGE.unwrap_or([-1, 1]).map(f64::from), 0u64);
    Array4::from_shape_simple_fn(shape.0, || {
        state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        T::from_f64(low + (high - low) * (state >> 40) as f64 / f64::from(1 << 24))
    })
}

/// Integers exactly, and floats within their rounding. Where the expected value is not finite, any will do.
fn agree<T: Number>(found: &[T], expected: &[T], math: Math) -> bool {
    let pairs = || found.iter().zip(expected).map(|(a, b)| (a.to_f64(), b.to_f64())).filter(|(_, b)| b.is_finite());
    let share = T::RANGE.map_or(if size_of::<T>() == 2 || math == Math::Tf32 { 2e-3 } else { 2e-5 }, |_| 0.0);
    let tolerance = share * pairs().fold(0.0, |most, (_, b)| b.abs().max(most));
    pairs().all(|(a, b)| (a - b).abs() <= tolerance)
}

#[cfg(test)]
mod tests {
    use super::{Math, Number};

    fn agree<T: Number>(found: &[T], expected: &[T]) -> bool {
        super::agree(found, expected, Math::Exact)
    }

    #[test]
    fn a_wrong_output_is_noticed() {
        assert!(agree(&[100.0f32, 1.001], &[100.0, 1.0]) && agree(&[1i8, 2], &[1, 2]));
        assert!(!agree(&[100.0f32, 1.01], &[100.0, 1.0]) && !agree(&[f32::NAN], &[1.0]));
        assert!(!agree(&[1 << 30, 2], &[1 << 30, 3]));
    }
}
