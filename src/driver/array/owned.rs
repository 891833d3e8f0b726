//! Arrays that stay on their device.

use std::fmt;

use ndarray::{Dimension, IntoDimension, Ix1};

use super::element::Element;
use super::memory::{Memory, reshaped};
use crate::Result;
use crate::driver::device::handle::Device;

/// An array in a device's memory, in row-major order. Algorithms take and give these, so that stages chain without a
/// copy to the host.
///
/// ```
/// use clathra::{Device, DeviceArray, ndarray::array};
///
/// let device = Device::best()?;
/// let on_device = DeviceArray::from_host(&device, &array![[1.0f32, 2.0], [3.0, 4.0]].t())?;
/// assert_eq!(on_device.to_vec()?, [1.0, 3.0, 2.0, 4.0]);
/// # Ok::<(), clathra::Error>(())
/// ```
pub struct DeviceArray<T: Element, D: Dimension = Ix1> {
    pub(crate) memory: Memory<T>,
    pub(crate) dim: D,
}

impl<T: Element, D: Dimension> DeviceArray<T, D> {
    /// An array of zeros.
    pub fn zeros(device: &Device, shape: impl IntoDimension<Dim = D>) -> Result<Self> {
        let mut array = Self::uninit(device, shape)?;
        array.memory.clear()?;
        Ok(array)
    }

    /// An array whose values are arbitrary until they are written.
    pub(crate) fn uninit(device: &Device, shape: impl IntoDimension<Dim = D>) -> Result<Self> {
        let dim = shape.into_dimension();
        Ok(Self { memory: Memory::allocate(device, dim.slice())?, dim })
    }

    /// Takes over the start of the caller's own buffer, which must belong to the device's context. Work on it from
    /// another queue must be finished first, and no other array may share it.
    pub fn from_buffer(
        device: &Device,
        buffer: ocl::Buffer<T::Storage>,
        shape: impl IntoDimension<Dim = D>,
    ) -> Result<Self> {
        let dim = shape.into_dimension();
        Ok(Self { memory: Memory::adopt(device, buffer, dim.slice())?, dim })
    }

    /// The buffer behind the array, for the caller's own `ocl` code. That of an empty array has one element.
    /// From then on [`map`](Self::map) lends a copy.
    pub fn buffer(&self) -> &ocl::Buffer<T::Storage> {
        self.memory.expose()
    }

    /// The device that holds the array.
    pub fn device(&self) -> &Device {
        self.memory.device()
    }

    /// The length of each axis.
    pub fn shape(&self) -> &[usize] {
        self.dim.slice()
    }

    /// The shape as `ndarray` has it.
    pub fn raw_dim(&self) -> D {
        self.dim.clone()
    }

    /// The shape as a number or a tuple, which `pin` takes.
    pub fn dim(&self) -> D::Pattern {
        self.raw_dim().into_pattern()
    }

    /// The number of elements.
    pub fn len(&self) -> usize {
        self.dim.size()
    }

    /// Whether there are no elements.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The same elements in another shape, without a copy.
    pub fn into_shape<S: IntoDimension>(self, shape: S) -> Result<DeviceArray<T, S::Dim>> {
        Ok(DeviceArray { dim: reshaped::<T, S>(self.shape(), shape)?, memory: self.memory })
    }

    pub(crate) fn memory(&self) -> &Memory<T> {
        &self.memory
    }

    pub(crate) fn memory_mut(&mut self) -> &mut Memory<T> {
        &mut self.memory
    }
}

impl<T: Element, D: Dimension> fmt::Debug for DeviceArray<T, D> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "DeviceArray<{}>{:?} on {}", std::any::type_name::<T>(), self.shape(), self.device().name())
    }
}
