//! Dot products and norms, on one device or over all ranks.
//!
//! A dot product stays on the device as one partial sum for each work-group, and the kernel that needs it adds those
//! up. With several ranks, [`InnerProduct::all_reduce`] first replaces them by the total of all ranks.

use std::sync::Arc;

use super::layout::Layout;
use crate::driver::{Kernel, Readback};
use crate::sparse::partition::communicator::Communicator;
use crate::{DeviceArray, Real, Result, Value};

pub(super) struct InnerProduct<T: Value> {
    layout: Layout,
    communicator: Option<Arc<dyn Communicator>>,
    dot_products: Kernel,
    measure_norm: Kernel,
    norm_sums: DeviceArray<T::Real>,
    readback: Readback<T::Real>,
}

impl<T: Value> InnerProduct<T> {
    pub(super) fn new(layout: &Layout, communicator: Option<Arc<dyn Communicator>>) -> Result<Self> {
        Ok(Self {
            layout: layout.clone(),
            communicator,
            dot_products: layout.kernel("dot_products")?,
            measure_norm: layout.kernel("measure_norm")?,
            norm_sums: layout.partial_sums::<T>(layout.groups)?,
            readback: Readback::new(&layout.device, 2 * layout.groups * layout.vectors)?,
        })
    }

    /// Queues this rank's partial sums of (a . b, a . a).
    pub(super) fn dot(
        &mut self,
        sums: &mut DeviceArray<T::Real>,
        a: &DeviceArray<T>,
        b: &DeviceArray<T>,
    ) -> Result<()> {
        queue_dot(&self.layout, &mut self.dot_products, sums, [a, b])
    }

    /// Waits for the real part of a . b of the first right-hand side.
    pub(super) fn first_dot(&mut self, a: &DeviceArray<T>, b: &DeviceArray<T>) -> Result<f64> {
        queue_dot(&self.layout, &mut self.dot_products, &mut self.norm_sums, [a, b])?;
        let mut total = totals(&self.norm_sums.to_vec()?[..2 * self.layout.groups]);
        self.communicator.iter().try_for_each(|communicator| communicator.sum_in_solve(&mut total))?;
        Ok(total[0])
    }

    /// Makes each array's partial sums add up to the total of all ranks, with one all-reduce for all the arrays.
    pub(super) fn all_reduce(&self, arrays: &mut [&mut DeviceArray<T::Real>]) -> Result<()> {
        let vectors = self.layout.vectors;
        self.all_reduce_runs(arrays, vectors, |array| array.len() / (2 * vectors))
    }

    /// The same for an array that begins with `count` pairs of sums for each right-hand side, each in `parts` parts.
    pub(super) fn all_reduce_several(
        &self,
        array: &mut DeviceArray<T::Real>,
        count: usize,
        parts: usize,
    ) -> Result<()> {
        self.all_reduce_runs(&mut [array], count * self.layout.vectors, |_| parts)
    }

    /// Each array begins with `runs` runs of partial sums, and `parts` gives the pairs in one of them.
    fn all_reduce_runs(
        &self,
        arrays: &mut [&mut DeviceArray<T::Real>],
        runs: usize,
        parts: impl Fn(&DeviceArray<T::Real>) -> usize,
    ) -> Result<()> {
        let Some(communicator) = &self.communicator else { return Ok(()) };
        let mut all = Vec::new();
        for array in arrays.iter() {
            all.extend(array.to_vec()?.chunks_exact(2 * parts(array)).take(runs).flat_map(totals));
        }
        communicator.sum_in_solve(&mut all)?;
        arrays.iter_mut().zip(all.chunks_exact(2 * runs)).try_for_each(|(array, totals)| {
            let mut sums = vec![T::Real::default(); array.len()];
            for (own, total) in sums.chunks_exact_mut(2 * parts(array)).zip(totals.chunks_exact(2)) {
                (own[0], own[1]) = (T::Real::from_f64(total[0]), T::Real::from_f64(total[1]));
            }
            array.assign(&sums)
        })
    }

    /// Waits for the 2-norm of each right-hand side's vector.
    pub(super) fn norms(&mut self, vector: &DeviceArray<T>) -> Result<Vec<f64>> {
        let arguments = args![&mut self.norm_sums, vector, self.layout.length, self.layout.plan.scratch::<T>()];
        // SAFETY: see `Layout`.
        unsafe { self.layout.launch(&mut self.measure_norm, arguments) }?;
        self.readback.start(&self.norm_sums)?;
        let norm = |sums: &[T::Real]| {
            sums.chunks_exact(2).map(|pair| pair[0].into() * f64::sqrt(pair[1].into())).fold(0.0, f64::hypot)
        };
        let norms: Vec<f64> = self.readback.wait()?.chunks_exact(2 * self.layout.groups).map(norm).collect();
        let Some(communicator) = &self.communicator else { return Ok(norms) };

        // Extreme norms are scaled before squaring, to avoid underflow and overflow.
        let units = [-600.0, 0.0, 600.0].map(f64::exp2);
        let squares = |norm: f64| {
            let (mut squares, class) = ([0.0; 3], usize::from(norm > 1e-140) + usize::from(norm > 1e140));
            squares[class] = (norm / units[class]).powi(2);
            squares
        };
        let mut sums: Vec<f64> = norms.into_iter().flat_map(squares).collect();
        communicator.sum_in_solve(&mut sums)?;
        let norm = |sums: &[f64]| sums.iter().zip(units).map(|(sum, unit)| sum.sqrt() * unit).fold(0.0, f64::hypot);
        Ok(sums.chunks_exact(3).map(norm).collect())
    }

    /// Whether it is true on any rank.
    pub(super) fn any(&self, is_true: bool) -> Result<bool> {
        let mut count = [f64::from(is_true)];
        self.communicator.iter().try_for_each(|communicator| communicator.sum_in_solve(&mut count))?;
        Ok(count[0] > 0.0)
    }
}

fn queue_dot<T: Value>(
    layout: &Layout,
    kernel: &mut Kernel,
    sums: &mut DeviceArray<T::Real>,
    [a, b]: [&DeviceArray<T>; 2],
) -> Result<()> {
    // SAFETY: see `Layout`.
    unsafe { layout.launch(kernel, args![sums, a, b, layout.length, layout.plan.scratch::<T>()]) }
}

/// Adds up pairs of partial sums.
fn totals<R: Real>(sums: &[R]) -> [f64; 2] {
    [0, 1].map(|half| sums[half..].iter().step_by(2).map(|&sum| sum.into()).sum())
}
