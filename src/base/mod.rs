//! The typestate that carries every algorithm.

mod algorithm;

use std::fmt;
use std::sync::Arc;
use std::time::{Duration, Instant};

pub use algorithm::Algorithm;
pub(crate) use algorithm::{Permit, no_operand};

use crate::{Device, Error, Properties, Result};

/// An algorithm on a device. `T` is the state of its buffers:
///
/// | State | Reached by | Promise |
/// |---|---|---|
/// | [`Compiled`] | [`new`](Self::new) | The general program is built. |
/// | [`Resident`] | [`load`](Self::load) | The operand is checked and on the device. It runs on input of any shape. |
/// | [`Pinned`] | [`pin`](Self::pin) | A plan is chosen for one shape. Running builds and allocates nothing on the
/// device. |
///
/// The exceptions: a list of triggers grows when it must, the first call for gradients prepares them, and a solve
/// allocates once its first method has failed.
///
/// Transitions borrow, so one operand serves several shapes and a failed one loses nothing. Every state is `Send`
/// and `Sync`.
pub struct Base<T> {
    device: Device,
    pub(crate) state: T,
}

/// The state of a [`Base`] whose general program is built. Compile errors and missing device features surface here.
pub struct Compiled<A: Algorithm> {
    pub(crate) algorithm: A,
}

/// The state of a [`Base`] whose operand is on the device.
pub struct Resident<A: Algorithm> {
    pub(crate) algorithm: A,
    pub(crate) loaded: Arc<A::Loaded>,
}

/// The state of a [`Base`] that is planned for one shape. Only output of unbounded length may still grow.
pub struct Pinned<A: Algorithm> {
    pub(crate) resident: Resident<A>,
    pub(crate) problem: A::Problem,
    pub(crate) workspace: A::Workspace,
    plan: A::Plan,
}

impl<T> Base<T> {
    /// The device that does the work.
    pub fn device(&self) -> &Device {
        &self.device
    }

    /// Calls `run` `repeat` times, at least once, and returns the median time until the device had finished each.
    pub fn time<E: From<Error>>(
        &mut self,
        repeat: usize,
        mut run: impl FnMut(&mut Self) -> Result<(), E>,
    ) -> Result<Duration, E> {
        self.device.finish()?;
        let mut times = Vec::new();
        for _ in 0..repeat.max(1) {
            let start = Instant::now();
            run(self)?;
            self.device.finish()?;
            times.push(start.elapsed());
        }
        times.sort_unstable();
        Ok(times[(times.len() - 1) / 2])
    }

    /// Another state on the same device.
    pub(crate) fn with_state<S>(&self, state: S) -> Base<S> {
        Base { device: self.device.clone(), state }
    }
}

impl<A: Algorithm> Base<Compiled<A>> {
    /// Checks the algorithm's settings and builds its general program.
    pub fn new(device: &Device, algorithm: A) -> Result<Self> {
        device.compile(&algorithm.source(device.properties())?)?;
        Ok(Self { device: device.clone(), state: Compiled { algorithm } })
    }

    /// Checks the operand and copies it to the device.
    pub fn load<'a>(&self, operand: impl Into<A::Operand<'a>>) -> Result<Base<Resident<A>>> {
        let algorithm = self.state.algorithm.clone();
        let loaded = Arc::new(algorithm.upload(&self.device, operand.into())?);
        Ok(self.with_state(Resident { algorithm, loaded }))
    }
}

/// An algorithm without an operand needs no `load`.
impl<A: for<'a> Algorithm<Operand<'a> = ()>> Base<Compiled<A>> {
    /// Prepares for one shape, with the best plan that the device can build and has memory for.
    pub fn pin<'a>(&self, shape: impl Into<A::Shape<'a>>) -> Result<Base<Pinned<A>>> {
        self.load(())?.pin(shape)
    }

    /// Like [`pin`](Self::pin), with a plan from [`plans`](Self::plans) and no fall-back.
    pub fn pin_with<'a>(&self, shape: impl Into<A::Shape<'a>>, plan: A::Plan) -> Result<Base<Pinned<A>>> {
        self.load(())?.pin_with(shape, plan)
    }

    /// The plans for a shape on this device, best first.
    pub fn plans<'a>(&self, shape: impl Into<A::Shape<'a>>) -> Result<Vec<A::Plan>> {
        self.load(())?.plans(shape)
    }

    /// The plans that a device of this description would get.
    pub fn plans_for<'a>(&self, device: &Properties, shape: impl Into<A::Shape<'a>>) -> Result<Vec<A::Plan>> {
        self.load(())?.plans_for(device, shape)
    }
}

impl<A: Algorithm> Base<Resident<A>> {
    /// The algorithm, with its settings.
    pub fn settings(&self) -> A {
        self.state.algorithm.clone()
    }

    /// Prepares for one shape, with the best plan that the device can build and has memory for.
    pub fn pin<'a>(&self, shape: impl Into<A::Shape<'a>>) -> Result<Base<Pinned<A>>> {
        let problem = self.state.problem(shape.into())?;
        let plans = self.state.algorithm.plans(self.device.properties(), &problem);
        self.pin_first(problem, plans)
    }

    /// Like [`pin`](Self::pin), with a plan from [`plans`](Self::plans) and no fall-back.
    pub fn pin_with<'a>(&self, shape: impl Into<A::Shape<'a>>, plan: A::Plan) -> Result<Base<Pinned<A>>> {
        self.pin_first(self.state.problem(shape.into())?, vec![plan])
    }

    /// The plans for a shape on this device, best first.
    pub fn plans<'a>(&self, shape: impl Into<A::Shape<'a>>) -> Result<Vec<A::Plan>> {
        self.plans_for(self.device.properties(), shape)
    }

    /// The plans that a device of this description would get.
    pub fn plans_for<'a>(&self, device: &Properties, shape: impl Into<A::Shape<'a>>) -> Result<Vec<A::Plan>> {
        Ok(self.state.algorithm.plans(&device.plausible(), &self.state.problem(shape.into())?))
    }

    /// Replaces the operand's values and keeps its structure. Other bases made from the same `load` keep the old ones.
    pub fn update<'a>(&mut self, operand: impl Into<A::Operand<'a>>) -> Result<()> {
        self.state.update(operand.into())
    }

    /// Pins the first of `plans` that builds and fits.
    fn pin_first(&self, problem: A::Problem, plans: Vec<A::Plan>) -> Result<Base<Pinned<A>>> {
        let Resident { algorithm, loaded } = &self.state;
        let build = |plan: &A::Plan| algorithm.workspace(Permit(()), &self.device, loaded, &problem, plan);
        let (plan, workspace) = first_usable(&self.device, plans, build)?;
        Ok(self.with_state(Pinned { resident: self.state.clone(), problem, workspace, plan }))
    }
}

/// The first of `plans` that builds and fits, with what it built.
pub(crate) fn first_usable<P: fmt::Display, B>(
    device: &Device,
    plans: Vec<P>,
    build: impl Fn(&P) -> Result<B>,
) -> Result<(P, B)> {
    let mut refusal = None;
    for plan in plans {
        match build(&plan) {
            Ok(built) => return Ok((plan, built)),
            Err(error) if error.rules_out_plan() => {
                // A compile error is a fault in the kernel or the driver, and the next plan may be much slower.
                let level = if matches!(error, Error::Compile { .. }) { log::Level::Warn } else { log::Level::Info };
                log::log!(level, "plan `{plan}` cannot be used: {error}");
                refusal = refusal.filter(|earlier| matches!(earlier, Error::OutOfMemory(_))).or(Some(error));
            }
            Err(error) => return Err(error),
        }
    }
    // The first lack of memory is the most useful error. Failing that, it is the last plan's, the most general.
    Err(refusal.unwrap_or_else(|| Error::Unsupported(format!("no plan suits {}", device.name()))))
}

impl<A: Algorithm> Resident<A> {
    pub(crate) fn problem(&self, shape: A::Shape<'_>) -> Result<A::Problem> {
        self.algorithm.problem(&self.loaded, shape)
    }

    fn update(&mut self, operand: A::Operand<'_>) -> Result<()> {
        self.change(|algorithm, loaded| algorithm.overwrite(loaded, operand))
    }

    /// Changes the operand, or a copy of it if other bases share it.
    pub(crate) fn change<R>(&mut self, change: impl FnOnce(&A, &mut A::Loaded) -> Result<R>) -> Result<R> {
        if let Some(loaded) = Arc::get_mut(&mut self.loaded) {
            return change(&self.algorithm, loaded);
        }
        let mut loaded = self.algorithm.duplicate(&self.loaded)?;
        let result = change(&self.algorithm, &mut loaded)?;
        self.loaded = Arc::new(loaded);
        Ok(result)
    }
}

impl<A: Algorithm> Base<Pinned<A>> {
    /// The algorithm, with its settings.
    pub fn settings(&self) -> A {
        self.state.resident.algorithm.clone()
    }

    /// The same operand, to pin for another shape.
    pub fn resident(&self) -> Base<Resident<A>> {
        self.with_state(self.state.resident.clone())
    }

    /// The plan in use.
    pub fn plan(&self) -> &A::Plan {
        &self.state.plan
    }

    /// Replaces the operand's values and keeps its structure and the plan. Other bases made from the same `load` keep
    /// the old values; while there are any, the first update allocates a copy of the operand.
    pub fn update<'a>(&mut self, operand: impl Into<A::Operand<'a>>) -> Result<()> {
        let Pinned { resident, problem, workspace, .. } = &mut self.state;
        resident.update(operand.into())?;
        resident.algorithm.refresh(&resident.loaded, problem, workspace)
    }

    /// One run. Each algorithm wraps this in a public `run` with its own parameters.
    pub(crate) fn launch(&mut self, input: A::Input<'_>) -> Result<A::Output<'_>> {
        let Pinned { resident, problem, workspace, .. } = &mut self.state;
        resident.algorithm.launch(&resident.loaded, problem, workspace, input)
    }
}

impl<A: Algorithm> Clone for Compiled<A> {
    fn clone(&self) -> Self {
        Self { algorithm: self.algorithm.clone() }
    }
}

impl<A: Algorithm> Clone for Resident<A> {
    fn clone(&self) -> Self {
        Self { algorithm: self.algorithm.clone(), loaded: self.loaded.clone() }
    }
}

impl<T: Clone> Clone for Base<T> {
    fn clone(&self) -> Self {
        self.with_state(self.state.clone())
    }
}

impl<T: fmt::Debug> fmt::Debug for Base<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?} on {}", self.state, self.device.name())
    }
}

impl<A: Algorithm> fmt::Debug for Compiled<A> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Compiled").field(&self.algorithm).finish()
    }
}

impl<A: Algorithm> fmt::Debug for Resident<A> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Resident").field(&self.algorithm).finish()
    }
}

impl<A: Algorithm> fmt::Debug for Pinned<A> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Pinned").field(&self.resident.algorithm).field(&self.plan).finish()
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Mutex;

    use super::*;
    use crate::driver::{Sealed, Source};

    /// An algorithm whose plans are the texts of programs.
    #[derive(Clone, Debug)]
    struct Texts([&'static str; 2]);

    impl Sealed for Texts {}

    impl Algorithm for Texts {
        no_operand!();

        type Shape<'a> = ();
        type Plan = &'static str;
        type Problem = ();
        type Workspace = ();
        type Input<'a> = ();
        type Output<'w> = ();

        fn source(&self, _: &Properties) -> Result<Source> {
            Ok(Source::new("general.cl", self.0[1]))
        }

        fn problem(&self, (): &(), (): ()) -> Result<()> {
            Ok(())
        }

        fn plans(&self, _: &Properties, (): &()) -> Vec<Self::Plan> {
            self.0.into()
        }

        fn workspace(&self, _: Permit, device: &Device, (): &(), (): &(), plan: &Self::Plan) -> Result<()> {
            device.compile(&Source::new("plan.cl", *plan)).map(drop)
        }

        fn launch(&self, (): &(), (): &(), (): &mut (), (): ()) -> Result<()> {
            Ok(())
        }
    }

    struct Warnings(Mutex<String>);

    impl log::Log for Warnings {
        fn enabled(&self, _: &log::Metadata<'_>) -> bool {
            true
        }

        fn log(&self, record: &log::Record<'_>) {
            self.0.lock().unwrap().push_str(&record.args().to_string());
        }

        fn flush(&self) {}
    }

    #[test]
    fn pin_warns_of_a_plan_that_does_not_compile_and_takes_the_next() {
        static WARNINGS: Warnings = Warnings(Mutex::new(String::new()));
        log::set_logger(&WARNINGS).unwrap();
        log::set_max_level(log::LevelFilter::Warn);
        let texts = ["not OpenCL C", "kernel void sound(global int* y) {}"];
        let pinned = Base::new(&Device::best().unwrap(), Texts(texts)).unwrap().pin(()).unwrap();
        assert_eq!(pinned.state.plan, texts[1]);
        assert!(WARNINGS.0.lock().unwrap().contains("plan `not OpenCL C` cannot be used: plan.cl did not compile"));
    }
}
