//! Times and checks a layer's plans, and pins the one that a `Tuning` has recorded.

use std::time::Duration;

use half::f16;
use ndarray::{Array4, Ix4};

use super::choice;
use super::tuning::Tuning;
use crate::conv::kernels::plan::Plan;
use crate::conv::layer::activation::Activation;
use crate::conv::layer::arithmetic::Arithmetic;
use crate::conv::layer::formula::Math;
use crate::conv::layer::geometry::Problem;
use crate::conv::layer::number::Number;
use crate::conv::layer::settings::{Convolution, Shape};
use crate::{Base, DeviceArray, Pinned, Resident, Result};

const RUNS: usize = 7;

impl<A: Arithmetic> Base<Resident<Convolution<A>>> {
    /// Times the plans for a shape on random input, and records the fastest in `tuning`. Returns them, fastest first.
    ///
    /// A plan whose output differs from that of [`Plan::Direct`] is left out. From then on these filters neither list
    /// nor pin it for this layer, and neither does [`pin_tuned`](Self::pin_tuned) with `tuning` or its file.
    pub fn tune(&self, shape: impl Into<Shape>, tuning: &mut Tuning) -> Result<Vec<(Plan, Duration)>> {
        let (shape, device) = (shape.into(), self.device());
        let problem = self.tuned_problem(shape, tuning)?;
        // Allocating on the device first refuses a shape that would exhaust the host.
        let mut input = DeviceArray::uninit(device, shape.0)?;
        input.assign(&random_images::<A::Input>(shape))?;
        let expected = self.direct_output(&input)?;
        let tolerance = match problem.settings.activation {
            _ if !problem.formula.is_float() => 0.0,
            Activation::None => tolerance(&problem, &expected),
            // An activation can hide how large the sums are, and their rounding errors grow with them.
            activation => {
                let sums = self.with_settings(self.settings().activation(Activation::None))?.direct_output(&input)?;
                let gain = if let Activation::LeakyRelu(slope) = activation { slope.abs().max(1.0) } else { 1.0 };
                f64::from(gain) * tolerance(&problem, &sums)
            }
        };
        let (key, mut timed) = (problem.key(problem.formula.math), Vec::new());
        for plan in choice::worth_timing(device.properties(), &problem) {
            match self.time_plan(shape, plan, &input, |found| agree(found, &expected, tolerance)) {
                Ok(Some(time)) => timed.push((plan, time)),
                Ok(None) => {
                    log::warn!("plan `{plan}` gives wrong results on {}, and will not be used", device.name());
                    self.state.loaded.wrong_plans.insert(&key, &plan.code());
                }
                Err(error) if error.rules_out_plan() => log::info!("plan `{plan}` cannot be used: {error}"),
                Err(error) => return Err(error),
            }
        }
        for plan in self.state.loaded.wrong_plans.of(&key) {
            tuning.insert_wrong(device.properties(), &key, plan);
        }
        timed.sort_by_key(|&(_, time)| time);
        let best = timed.first().map_or(Plan::Direct, |&(plan, _)| plan);
        tuning.insert(device.properties(), &key, best.code());
        Ok(timed)
    }

    /// Like [`pin`](Self::pin), with the plan that `tuning` has for this device, driver and layer, if it has one that
    /// the layer's [`Math`] allows.
    pub fn pin_tuned(&self, shape: impl Into<Shape>, tuning: &Tuning) -> Result<Base<Pinned<Convolution<A>>>> {
        let (shape, device) = (shape.into(), self.device().properties());
        let problem = self.tuned_problem(shape, tuning)?;
        let plans = choice::worth_timing(device, &problem);
        let named = |code: &str| plans.iter().copied().chain([Plan::Direct]).find(|plan| plan.code() == code);
        // A choice made for exact math serves fast math too, unless it would displace Winograd's method.
        let is_winograd = |plan: Plan| matches!(plan, Plan::Winograd { .. });
        let serves = |code: &&str| !is_winograd(plans[0]) || named(code).is_some_and(is_winograd);
        let code = match tuning.get(device, &problem.key(problem.formula.math)) {
            None if problem.formula.math == Math::Fast => tuning.get(device, &problem.key(Math::Exact)).filter(serves),
            code => code,
        };
        let Some(code) = code else { return self.pin(shape) };
        let plan = named(code).ok_or_else(|| invalid!("the layer has no such plan with {} math", problem.formula.math));
        plan.and_then(|plan| self.pin_with(shape, plan)).or_else(|error| {
            log::warn!("the tuned plan `{}` is ignored: {error}", code.escape_debug());
            self.pin(shape)
        })
    }

    /// Adds the plans that `tuning` records as wrong to these filters' list, and returns the problem with that list.
    fn tuned_problem(&self, shape: Shape, tuning: &Tuning) -> Result<Problem> {
        let problem = self.state.problem(shape)?;
        let key = problem.key(problem.formula.math);
        for plan in tuning.wrong_plans(self.device().properties(), &key) {
            self.state.loaded.wrong_plans.insert(&key, plan);
        }
        self.state.problem(shape)
    }

    fn direct_output(&self, input: &DeviceArray<A::Input, Ix4>) -> Result<Vec<A::Output>> {
        self.pin_with(input.raw_dim(), Plan::Direct)?.run(input)?.to_vec()
    }

    /// The plan's median time, or `None` if its output is wrong.
    fn time_plan(
        &self,
        shape: Shape,
        plan: Plan,
        input: &DeviceArray<A::Input, Ix4>,
        is_right: impl Fn(&[A::Output]) -> bool,
    ) -> Result<Option<Duration>> {
        let mut layer = self.pin_with(shape, plan)?;
        let is_right = is_right(&layer.run(input)?.to_vec()?);
        is_right.then(|| layer.time(RUNS, |layer| layer.run(input).map(drop))).transpose()
    }
}

/// Uniform values: over an integer type's whole range, or in [-1, 1] for floats.
fn random_images<T: Number>(shape: Shape) -> Array4<T> {
    let ([low, high], mut random) = (T::RANGE.unwrap_or([-1, 1]).map(f64::from), fastrand::Rng::with_seed(0));
    Array4::from_shape_simple_fn(shape.0, || T::from_f64(low + (high - low) * random.f64()))
}

/// The largest difference between two plans' outputs that rounding explains, on a layer with these sums.
fn tolerance<T: Number>(problem: &Problem, sums: &[T]) -> f64 {
    let is_half = size_of::<T>() == 2;
    let relative = if is_half || problem.formula.math == Math::Tf32 { 2e-3 } else { 2e-5 };
    // In a very deep layer, the error of the direct sum itself is larger.
    let relative = ((problem.depth() as f64).sqrt() * f64::from(f32::EPSILON)).max(relative);
    let largest = sums.iter().map(|sum| sum.to_f64().abs()).filter(|sum| sum.is_finite()).fold(0.0, f64::max);
    let least = if is_half { f16::MIN_POSITIVE_SUBNORMAL.into() } else { f32::MIN_POSITIVE.into() };
    (relative * largest).max(least)
}

/// Outputs whose expected value is not finite are not compared.
fn agree<T: Number>(found: &[T], expected: &[T], tolerance: f64) -> bool {
    let mut pairs = found.iter().zip(expected).map(|(a, b)| (a.to_f64(), b.to_f64()));
    pairs.all(|(a, b)| !b.is_finite() || (a - b).abs() <= tolerance)
}

#[cfg(test)]
mod tests {
    use super::{Convolution, Problem, agree, tolerance};

    #[test]
    fn a_wrong_output_is_noticed() {
        let (problem, expected) = (Problem::new(&Convolution::new(), &[1; 4], [1; 4]).unwrap(), [100.0f32, 1.0]);
        let passes = |found: [f32; 2]| agree(&found, &expected, tolerance(&problem, &expected));
        assert!(passes([100.0, 1.001]) && !passes([100.0, 1.01]) && !passes([100.0, f32::NAN]));
        assert!(agree(&[1i8, 2], &[1, 2], 0.0) && !agree(&[1 << 30, 2], &[1 << 30, 3], 0.0));
    }
}
