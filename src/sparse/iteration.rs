//! Conjugate gradient's vectors and kernels. Nothing here decides when to stop.

use super::multiplier::{Multiplier, scratch};
use super::system::{Loaded, Map};
use super::{Plan, Storage, Value};
use crate::driver::{Kernel, Readback, Source, reals};
use crate::{Device, DeviceArray, Real, Result};

/// `Scalars` of `cl/sparse/scalars.h`.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[repr(C)]
pub(super) struct Scalars<R> {
    rz: R,
    pub(super) rr: R,
    alpha: R,
    /// Since the last restart.
    pub(super) iterations: u32,
    stop: u32,
}
device_struct!(Scalars<R>, R: Real);

/// Why the kernels stopped iterating.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Stop {
    SmallResidual,
    IndefiniteMatrix,
    IndefinitePreconditioner,
    NotFinite,
}

impl<R> Scalars<R> {
    pub(super) fn stop(&self) -> Option<Stop> {
        let reasons = [Stop::SmallResidual, Stop::IndefiniteMatrix, Stop::IndefinitePreconditioner, Stop::NotFinite];
        reasons.get((self.stop as usize).checked_sub(1)?).copied()
    }
}

/// The iterations from one restart to the next.
#[derive(Clone, Copy, Default)]
pub(super) struct Cycle {
    /// The power of two that r and p carry.
    pub(super) scale: f64,
    /// The kernels stop at this |r|, without the scale.
    pub(super) target: f64,
}

/// Which kind of `update_direction` ends a step.
#[derive(Clone, Copy, PartialEq)]
enum Ending {
    Plain,
    Replaced,
    Restart,
}

struct Kernels {
    update_residual: Kernel,
    update_direction: Kernel,
    update_solution: Kernel,
    replace_residual: Kernel,
    dot_products: Kernel,
    subtract_from: Kernel,
    measure_norm: Kernel,
}

/// Every vector has `length` reals, every array of shares has a pair for each of the plan's work-groups, and every
/// launch has that many work-groups. The `unsafe` launches rest on this.
pub struct Workspace<T: Value> {
    plan: Plan,
    length: u32,
    kernels: Kernels,
    multiplier: Option<Multiplier<T>>,
    pub(super) b: DeviceArray<T>,
    pub(super) x: DeviceArray<T>,
    r: DeviceArray<T>,
    p: DeviceArray<T>,
    /// A p, and between iterations the true residual.
    q: DeviceArray<T>,
    /// Only a custom preconditioner's is stored.
    z: Option<DeviceArray<T>>,
    pq_shares: DeviceArray<T::Real>,
    shares: DeviceArray<T::Real>,
    gap_shares: DeviceArray<T::Real>,
    current: DeviceArray<Scalars<T::Real>>,
    halfway: DeviceArray<Scalars<T::Real>>,
    /// Two, so that one can be read while the other is on its way.
    snapshots: [Readback<Scalars<T::Real>>; 2],
    norm_shares: Readback<T::Real>,
}

pub(super) fn source<T: Value>(plan: &Plan) -> Source {
    Source::built_in(&[
        cl_file!("common/vector.h"),
        cl_file!("common/group.h"),
        cl_file!("common/packs.h"),
        cl_file!("sparse/scalars.h"),
        cl_file!("sparse/iterate.cl"),
    ])
    .real::<T::Real>()
    .define("GROUP_SIZE", plan.group_size)
    .define("WIDTH", plan.width)
}

impl<T: Value> Workspace<T> {
    pub(super) fn new(device: &Device, system: &Loaded<T>, plan: &Plan) -> Result<Self> {
        plan.check()?;
        let multiplier = match &system.map {
            Map::Matrix(matrix) => Some(Multiplier::new(device, matrix, plan)?),
            Map::Operator(_) => None,
        };
        ensure_supported!(multiplier.is_some() || plan.storage == Storage::MatrixFree, "plan `{plan}` needs a matrix");
        let program = device.compile(&source::<T>(plan))?;
        let kernel = |name| program.kernel(name, plan.group_size);
        let vector = || DeviceArray::zeros(device, system.size);
        let shares = || DeviceArray::zeros(device, 2 * plan.groups);
        Ok(Self {
            plan: *plan,
            length: reals::<T>(system.size) as u32,
            kernels: Kernels {
                update_residual: kernel("update_residual")?,
                update_direction: kernel("update_direction")?,
                update_solution: kernel("update_solution")?,
                replace_residual: kernel("replace_residual")?,
                dot_products: kernel("dot_products")?,
                subtract_from: kernel("subtract_from")?,
                measure_norm: kernel("measure_norm")?,
            },
            multiplier,
            b: vector()?,
            x: vector()?,
            r: vector()?,
            p: vector()?,
            q: vector()?,
            z: system.custom_preconditioner().map(|_| vector()).transpose()?,
            pq_shares: shares()?,
            shares: shares()?,
            gap_shares: shares()?,
            current: DeviceArray::zeros(device, 1)?,
            halfway: DeviceArray::zeros(device, 1)?,
            snapshots: [Readback::new(device, 1)?, Readback::new(device, 1)?],
            norm_shares: Readback::new(device, 2 * plan.groups)?,
        })
    }

    pub(super) fn refresh(&mut self, system: &Loaded<T>) -> Result<()> {
        match &system.map {
            Map::Matrix(matrix) => pinned(&mut self.multiplier)?.refresh(matrix),
            Map::Operator(_) => Ok(()),
        }
    }

    /// Makes b the true residual, as it is for x = 0, and returns its norm.
    pub(super) fn measure_b(&mut self) -> Result<f64> {
        self.q.assign(&self.b)?;
        self.measure_residual()
    }

    /// Queues b - A x.
    pub(super) fn recompute_residual(&mut self, system: &Loaded<T>) -> Result<()> {
        match &system.map {
            Map::Matrix(matrix) => pinned(&mut self.multiplier)?.residual(matrix, &self.x, &self.b, &mut self.q),
            Map::Operator(operator) => {
                operator.apply(&self.x, &mut self.q)?;
                // SAFETY: see `Workspace`.
                unsafe { self.kernels.subtract_from.launch(self.plan.groups, args![&mut self.q, &self.b, self.length]) }
            }
        }
    }

    /// Waits for the norm of the true residual.
    pub(super) fn measure_residual(&mut self) -> Result<f64> {
        let arguments = args![&mut self.gap_shares, &self.q, self.length, scratch::<T>(&self.plan)];
        // SAFETY: see `Workspace`.
        unsafe { self.kernels.measure_norm.launch(self.plan.groups, arguments) }?;
        self.norm_shares.start(&self.gap_shares)?;
        let shares = self.norm_shares.wait()?;
        let norms = shares.chunks_exact(2).map(|share| share[0].into() * f64::sqrt(share[1].into()));
        Ok(norms.fold(0.0, f64::hypot))
    }

    /// Begins a cycle from the true residual.
    pub(super) fn restart(&mut self, system: &Loaded<T>, cycle: Cycle) -> Result<()> {
        self.halfway.memory_mut().clear()?;
        self.replace_residual(system, cycle)?;
        self.update_direction(system, cycle, Ending::Restart)
    }

    /// Queues one iteration, which takes the true residual for its own if it `replaces`.
    pub(super) fn iterate(&mut self, system: &Loaded<T>, cycle: Cycle, replaces: bool) -> Result<()> {
        let (groups, length, scratch) = (self.plan.groups, self.length, || scratch::<T>(&self.plan));
        match &system.map {
            Map::Matrix(matrix) => {
                let fused = Some((&mut self.pq_shares, &self.current));
                pinned(&mut self.multiplier)?.multiply(matrix, self.p.memory(), &mut self.q, fused)?;
            }
            Map::Operator(operator) => {
                operator.apply(&self.p, &mut self.q)?;
                // SAFETY: see `Workspace`.
                unsafe {
                    self.kernels
                        .dot_products
                        .launch(groups, args![&mut self.pq_shares, &self.p, &self.q, length, scratch()])
                }?;
            }
        }
        let arguments = args![
            &mut self.r,
            &self.q,
            system.inverse_diagonal.as_ref(),
            length,
            &mut self.shares,
            &self.pq_shares,
            &mut self.halfway,
            &self.current,
            scratch(),
        ];
        // SAFETY: see `Workspace`; the inverse diagonal has `length` reals too.
        unsafe { self.kernels.update_residual.launch(groups, arguments) }?;
        if !replaces {
            return self.update_direction(system, cycle, Ending::Plain);
        }
        let arguments = args![&mut self.x, &self.p, length, &self.halfway, T::Real::from_f64(cycle.scale.recip())];
        // SAFETY: see `Workspace`.
        unsafe { self.kernels.update_solution.launch(groups, arguments) }?;
        self.recompute_residual(system)?;
        self.replace_residual(system, cycle)?;
        self.update_direction(system, cycle, Ending::Replaced)
    }

    fn replace_residual(&mut self, system: &Loaded<T>, cycle: Cycle) -> Result<()> {
        let arguments = args![
            &mut self.r,
            &self.q,
            system.inverse_diagonal.as_ref(),
            self.length,
            &mut self.shares,
            &mut self.gap_shares,
            T::Real::from_f64(cycle.scale),
            scratch::<T>(&self.plan),
        ];
        // SAFETY: see `Workspace`; the inverse diagonal has `length` reals too.
        unsafe { self.kernels.replace_residual.launch(self.plan.groups, arguments) }
    }

    fn update_direction(&mut self, system: &Loaded<T>, cycle: Cycle, ending: Ending) -> Result<()> {
        let (groups, length, scratch) = (self.plan.groups, self.length, || scratch::<T>(&self.plan));
        if let Some((preconditioner, z)) = system.custom_preconditioner().zip(self.z.as_mut()) {
            preconditioner.apply(&self.r, z)?;
            // SAFETY: see `Workspace`.
            unsafe {
                self.kernels.dot_products.launch(groups, args![&mut self.shares, &self.r, &*z, length, scratch()])
            }?;
        }
        let [inverse_scale, target_rr] =
            [cycle.scale.recip(), (cycle.scale * cycle.target).powi(2)].map(T::Real::from_f64);
        let arguments = args![
            &mut self.p,
            (ending == Ending::Plain).then_some(&mut self.x),
            self.z.as_ref().unwrap_or(&self.r),
            system.inverse_diagonal.as_ref(),
            length,
            &self.shares,
            (ending == Ending::Replaced).then_some(&self.gap_shares),
            &mut self.current,
            &self.halfway,
            inverse_scale,
            target_rr,
            u32::from(ending == Ending::Restart),
            scratch(),
        ];
        // SAFETY: see `Workspace`; the inverse diagonal has `length` reals too.
        unsafe { self.kernels.update_direction.launch(groups, arguments) }
    }

    /// Asks for the scalars as they will be after the work queued so far. Numbers of equal parity share a place.
    pub(super) fn request_snapshot(&mut self, number: usize) -> Result<()> {
        self.snapshots[number % 2].start(&self.current)
    }

    pub(super) fn await_snapshot(&mut self, number: usize) -> Result<Scalars<T::Real>> {
        Ok(self.snapshots[number % 2].wait()?.first().copied().unwrap_or_default())
    }
}

fn pinned<T: Value>(multiplier: &mut Option<Multiplier<T>>) -> Result<&mut Multiplier<T>> {
    multiplier.as_mut().ok_or_else(|| invalid!("the solver was pinned without a matrix"))
}
