//! Arrays in buffers that another OpenCL library owns.

use std::fmt;

use ndarray::{Dimension, IntoDimension, Ix1};

use super::element::{Element, Sealed};
use super::memory::Memory;
use super::view::{ArrayOutput, DeviceView, DeviceViewMut};
use crate::Result;
use crate::driver::device::handle::Device;

/// The start of a buffer that another library made, such as PyOpenCL, as an array. Algorithms read its
/// [`view`](Self::view), and `run_into` writes to it. It does not count towards the device's [`usage`](Device::usage).
pub struct ForeignArray<T: Element, D: Dimension = Ix1> {
    memory: Memory<T>,
    dim: D,
}

impl<T: Element, D: Dimension> ForeignArray<T, D> {
    /// The buffer must belong to the device's context. Work on it from another queue must be finished first, and a run
    /// must not write a buffer that it also reads.
    pub fn new(device: &Device, buffer: ocl::core::Mem, shape: impl IntoDimension<Dim = D>) -> Result<Self> {
        let dim = shape.into_dimension();
        Ok(Self { memory: Memory::foreign(device, buffer, dim.slice())?, dim })
    }

    /// Borrows the array, to read.
    pub fn view(&self) -> DeviceView<'_, T, D> {
        DeviceView { memory: &self.memory, dim: self.dim.clone() }
    }

    /// Borrows the array, to write.
    pub fn view_mut(&mut self) -> DeviceViewMut<'_, T, D> {
        DeviceViewMut { memory: &mut self.memory, dim: self.dim.clone() }
    }
}

impl<T: Element, D: Dimension> Sealed for ForeignArray<T, D> {}

impl<T: Element, D: Dimension> ArrayOutput<T, D> for ForeignArray<T, D> {
    fn view_mut(&mut self) -> DeviceViewMut<'_, T, D> {
        self.view_mut()
    }
}

impl<T: Element, D: Dimension> fmt::Debug for ForeignArray<T, D> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("ForeignArray").field(&self.view()).finish()
    }
}
