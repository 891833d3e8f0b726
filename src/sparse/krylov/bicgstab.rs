//! The iteration of BiCGStab (van der Vorst, 1992). Its kernels are in `cl/sparse/bicgstab.cl`.

use super::dirichlet::Subset;
use super::iteration::{DoubleBuffer, Iteration};
use super::layout::Layout;
use super::loaded::Loaded;
use super::preconditioner::Scaling;
use super::workspace::Workspace;
use crate::driver::{Argument, Kernel};
use crate::sparse::product::scalars::Scalars;
use crate::{DeviceArray, Real, Result, Value};

/// `Recurrence` of `cl/sparse/bicgstab.cl`, which only the kernels read.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[repr(C)]
struct Recurrence<R>([R; 10], [u32; 4]);
generic_device_struct!(Recurrence, reals: 10, words: 4);

/// What the kernels pass on to each other.
struct State<T: Value> {
    scalars: DoubleBuffer<Scalars<T::Real>>,
    recurrence: DoubleBuffer<Recurrence<T::Real>>,
}

impl<T: Value> State<T> {
    /// Queues a kernel that ends in `STATE_PARAMETERS`.
    ///
    /// # Safety
    /// The other arguments have the sizes that the layout describes.
    unsafe fn launch(&mut self, layout: &Layout, kernel: &mut Kernel, others: &[&dyn Argument]) -> Result<()> {
        let Self { scalars, recurrence } = self;
        let state = args![&mut scalars.next, &scalars.present, &mut recurrence.next, &recurrence.present];
        // SAFETY: the caller's promise.
        unsafe { layout.launch(kernel, &[others, state, args![layout.length, layout.plan.scratch::<T>()]].concat()) }?;
        scalars.swap();
        recurrence.swap();
        Ok(())
    }
}

/// The workspace's q holds t.
pub(super) struct BiCgStab<T: Value> {
    residual: DeviceArray<T>,
    shadow: DeviceArray<T>,
    p: DeviceArray<T>,
    v: DeviceArray<T>,
    /// The partial sums of an inner product, and of its first vector's squared norm.
    dots: [DeviceArray<T::Real>; 2],
    /// Those of shadow . r, and of r . r.
    residual_sums: [DeviceArray<T::Real>; 2],
    pp_sums: DeviceArray<T::Real>,
    state: State<T>,
    dot: Kernel,
    first_half: Kernel,
    second_half: Kernel,
    replace_residual: Kernel,
    direction: Kernel,
}

impl<T: Value> BiCgStab<T> {
    pub(super) fn new(work: &mut Workspace<T>) -> Result<Self> {
        work.operator.prepare_plain_vectors()?;
        let layout = &work.layout;
        let source = layout.source_with_numbers::<T>(&[cl_file!("sparse/bicgstab.cl")]);
        let names = [
            "bicgstab_dot",
            "bicgstab_first_half",
            "bicgstab_second_half",
            "bicgstab_replace_residual",
            "bicgstab_direction",
        ];
        let [dot, first_half, second_half, replace_residual, direction] = layout.kernels(source, names)?;
        let sums = || layout.partial_sums::<T>(layout.groups);
        Ok(Self {
            residual: layout.vector()?,
            shadow: layout.vector()?,
            p: layout.vector()?,
            v: layout.vector()?,
            dots: [sums()?, sums()?],
            residual_sums: [sums()?, sums()?],
            pp_sums: sums()?,
            state: State {
                scalars: DoubleBuffer::new(|| layout.scalars())?,
                recurrence: DoubleBuffer::new(|| layout.scalars())?,
            },
            dot,
            first_half,
            second_half,
            replace_residual,
            direction,
        })
    }

    /// Queues the preconditioner and the product, and the inner products that the step length needs.
    fn multiply(&mut self, work: &mut Workspace<T>, system: &Loaded<T>, is_first_half: bool) -> Result<()> {
        let Workspace { layout, operator, preconditioner, inner_product, r, q, .. } = work;
        let (scalars, [dots, squares]) = (&self.state.scalars.present, &mut self.dots);
        preconditioner.apply(system, r, scalars)?;
        let product = if is_first_half { &mut self.v } else { &mut *q };
        operator.multiply(system, product, preconditioner.z(r), None, Some(scalars))?;
        let (a, b) = if is_first_half { (&self.v, &self.shadow) } else { (&*q, &self.residual) };
        let arguments = args![&mut *dots, &mut *squares, a, b, scalars, layout.length, layout.plan.scratch::<T>()];
        // SAFETY: see `Layout`.
        unsafe { layout.launch(&mut self.dot, arguments) }?;
        inner_product.all_reduce(&mut [dots, squares, &mut self.pp_sums][..2 + usize::from(is_first_half)])
    }

    /// Takes the true residual in q for r.
    fn replace_residual(&mut self, work: &mut Workspace<T>, system: &Loaded<T>) -> Result<()> {
        let (Workspace { layout, operator, q, .. }, [rho, rr]) = (work, &mut self.residual_sums);
        operator.dirichlet.clear(system, Subset::Fixed, q)?;
        let (scalars, scratch) = (&self.state.scalars.present, layout.plan.scratch::<T>());
        let arguments = args![&mut self.residual, &*q, &self.shadow, rho, rr, scalars, layout.length, scratch];
        // SAFETY: see `Layout`.
        unsafe { layout.launch(&mut self.replace_residual, arguments) }
    }

    fn update_direction(&mut self, work: &mut Workspace<T>, system: &Loaded<T>) -> Result<()> {
        let [rho, rr] = &mut self.residual_sums;
        work.inner_product.all_reduce(&mut [rho, rr])?;
        let (inverse, factor) = (system.inverse_diagonal.as_ref(), T::Real::from_f64(Scaling::of(system).factor));
        let vectors: &[_] = args![&mut self.p, &mut self.shadow, &self.residual, &self.v];
        let rest = args![&*rho, &*rr, &mut self.pp_sums, &mut work.r, inverse, factor];
        // SAFETY: see `Layout`; the inverse diagonal has `length` reals too.
        unsafe { self.state.launch(&work.layout, &mut self.direction, &[vectors, rest].concat()) }
    }
}

impl<T: Value> Iteration<T> for BiCgStab<T> {
    fn restart(&mut self, work: &mut Workspace<T>, system: &Loaded<T>, scalars: &[Scalars<T::Real>]) -> Result<()> {
        self.state.scalars.present.assign(scalars)?;
        self.replace_residual(work, system)?;
        self.update_direction(work, system)
    }

    fn iterate(&mut self, work: &mut Workspace<T>, system: &Loaded<T>, replaces: bool) -> Result<()> {
        self.multiply(work, system, true)?;
        let Workspace { layout, preconditioner, x, r, .. } = work;
        let (inverse, factor) = (system.inverse_diagonal.as_ref(), T::Real::from_f64(Scaling::of(system).factor));
        let vectors: &[_] = args![x, &mut self.residual, &self.v, preconditioner.output()];
        let rest = args![&self.dots[0], &self.dots[1], &self.pp_sums, r, inverse, factor];
        // SAFETY: as in `update_direction`.
        unsafe { self.state.launch(layout, &mut self.first_half, &[vectors, rest].concat()) }?;

        self.multiply(work, system, false)?;
        let Workspace { layout, preconditioner, x, r, q, .. } = work;
        let ([dots, squares], [rho, rr]) = (&self.dots, &mut self.residual_sums);
        let arguments = args![x, &mut self.residual, &*q, preconditioner.z(r), &self.shadow, dots, squares, rho, rr];
        // SAFETY: see `Layout`.
        unsafe { self.state.launch(layout, &mut self.second_half, arguments) }?;
        if replaces {
            work.true_residual(system)?;
            self.replace_residual(work, system)?;
        }
        self.update_direction(work, system)
    }

    fn scalars(&self) -> &DeviceArray<Scalars<T::Real>> {
        &self.state.scalars.present
    }
}
