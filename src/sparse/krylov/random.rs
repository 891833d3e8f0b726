//! Random vectors, with which the solver examines a system. They are the same in every run, however ranks split them.

use super::layout::Layout;
use super::loaded::Loaded;
use crate::driver::{Kernel, reals};
use crate::{DeviceArray, Real, Result, Value};

pub(super) struct Randomiser {
    layout: Layout,
    kernel: Kernel,
}

impl Randomiser {
    pub(super) fn new(layout: &Layout) -> Result<Self> {
        Ok(Self { layout: layout.clone(), kernel: layout.kernel("scramble")? })
    }

    /// Fills the target with random vector number `seed`, whose reals lie in [-1, 1).
    pub(super) fn fill<T: Value>(&mut self, system: &Loaded<T>, target: &mut DeviceArray<T>, seed: u8) -> Result<()> {
        self.launch(system, target, None, seed, 1.0)
    }

    /// Fills it with `size` times random vector number 0.
    pub(super) fn fill_scaled<T: Value>(
        &mut self,
        system: &Loaded<T>,
        target: &mut DeviceArray<T>,
        size: f64,
    ) -> Result<()> {
        self.launch(system, target, None, 0, size)
    }

    /// Copies the source with random signs, which are independent of any vector from [`fill`](Self::fill).
    pub(super) fn flip_signs<T: Value>(
        &mut self,
        system: &Loaded<T>,
        target: &mut DeviceArray<T>,
        source: &DeviceArray<T>,
    ) -> Result<()> {
        self.launch(system, target, Some(source), u8::MAX, 1.0)
    }

    fn launch<T: Value>(
        &mut self,
        system: &Loaded<T>,
        target: &mut DeviceArray<T>,
        source: Option<&DeviceArray<T>>,
        seed: u8,
        size: f64,
    ) -> Result<()> {
        let first = (u64::from(seed) << 48) + reals::<T>(system.halo().map_or(0, |halo| halo.rows.start)) as u64;
        // SAFETY: see `Layout`.
        unsafe {
            self.layout
                .launch(&mut self.kernel, args![target, source, self.layout.length, first, T::Real::from_f64(size)])
        }
    }
}
