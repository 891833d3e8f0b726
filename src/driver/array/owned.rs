//! Arrays that stay on their device.

use std::fmt;

use ndarray::{Array, ArrayViewMut, Dimension, IntoDimension, Ix1};

use super::element::Element;
use super::input::ArrayInput;
use super::memory::{Memory, byte_size};
use crate::Result;
use crate::driver::device::handle::Device;
use crate::driver::runtime::host_memory::host_zeros;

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

    /// A copy of a slice, of an `ndarray` array in any memory order, or of another array on this device.
    pub fn from_host<'a>(device: &Device, values: impl Into<ArrayInput<'a, T, D>>) -> Result<Self>
    where
        D: 'a,
    {
        let values = values.into();
        let mut array = Self::uninit(device, values.raw_dim())?;
        array.assign(values)?;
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
        let dim = shape.into_dimension();
        ensure_input!(
            byte_size::<T>(dim.slice()) == Some(self.memory.bytes()),
            "an array of shape {:?} cannot take shape {:?}, which has another number of elements",
            self.shape(),
            dim.slice()
        );
        Ok(DeviceArray { memory: self.memory, dim })
    }

    /// A copy on the same device.
    pub fn try_clone(&self) -> Result<Self> {
        Self::from_host(self.device(), self)
    }

    /// Overwrites the array with host or device values of the same shape.
    pub fn assign<'a>(&mut self, values: impl Into<ArrayInput<'a, T, D>>) -> Result<()>
    where
        D: 'a,
    {
        let values = values.into();
        values.ensure_fits(self, "the array to copy")?;
        match values {
            ArrayInput::Host(view) => self.memory.write(view),
            ArrayInput::Device(source) => self.memory.copy_from(&source.memory),
        }
    }

    /// Waits for the work that fills the array and copies it to the host.
    pub fn to_host(&self) -> Result<Array<T, D>> {
        Array::from_shape_vec(self.raw_dim(), self.to_vec()?).map_err(|error| invalid!("{error}"))
    }

    /// Like [`to_host`](Self::to_host), but flat, in row-major order.
    pub fn to_vec(&self) -> Result<Vec<T>> {
        let mut values = host_zeros(self.len(), "a device array")?;
        self.memory.read_at(0, &mut values)?;
        Ok(values)
    }

    /// Like [`to_host`](Self::to_host), into the caller's own slice, `ndarray` array or view of the same shape.
    pub fn read_into<'a>(&self, target: impl Into<ArrayViewMut<'a, T, D>>) -> Result<()> {
        let mut target = target.into();
        ArrayInput::from(target.view()).ensure_fits(self, "the host array")?;
        match target.as_slice_mut() {
            Some(slice) => self.memory.read_at(0, slice),
            None => self.to_host().map(|values| target.assign(&values)),
        }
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
