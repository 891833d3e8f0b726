//! Copies into and out of a device array. Those with host memory block until it has been read or written.

use ndarray::{Array, ArrayViewMut, Dimension};

use super::element::Element;
use super::input::{ArrayInput, ensure_shape};
use super::owned::DeviceArray;
use super::view::{DeviceView, DeviceViewMut};
use crate::Result;
use crate::driver::device::handle::Device;

impl<T: Element, D: Dimension> DeviceArray<T, D> {
    /// A copy of a slice, of an `ndarray` array in any memory order, or of another array on this device.
    pub fn from_host<'a>(device: &Device, values: impl Into<ArrayInput<'a, T, D>>) -> Result<Self>
    where
        D: 'a,
    {
        let values = values.into();
        let mut array = Self::uninit(device, values.raw_dim())?;
        array.assign(values).map(|()| array)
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
        self.view_mut().assign(values)
    }

    /// Waits for the work that fills the array and copies it to the host.
    pub fn to_host(&self) -> Result<Array<T, D>> {
        self.view().to_host()
    }

    /// Like [`to_host`](Self::to_host), but flat, in row-major order.
    pub fn to_vec(&self) -> Result<Vec<T>> {
        self.view().to_vec()
    }

    /// Like [`to_host`](Self::to_host), into the caller's own slice, `ndarray` array or view of the same shape.
    pub fn read_into<'a>(&self, target: impl Into<ArrayViewMut<'a, T, D>>) -> Result<()> {
        self.view().read_into(target)
    }
}

impl<T: Element, D: Dimension> DeviceView<'_, T, D> {
    /// Like [`to_host`](Self::to_host), into the caller's own slice, `ndarray` array or view of the same shape.
    pub fn read_into<'a>(&self, target: impl Into<ArrayViewMut<'a, T, D>>) -> Result<()> {
        let mut target = target.into();
        ensure_shape(target.shape(), self.shape(), "the host array")?;
        match target.as_slice_mut() {
            Some(slice) => self.memory.read_at(0, slice),
            None => self.to_host().map(|values| target.assign(&values)),
        }
    }
}

impl<T: Element, D: Dimension> DeviceViewMut<'_, T, D> {
    /// Overwrites the view's elements with host or device values of the same shape.
    pub fn assign<'a>(&mut self, values: impl Into<ArrayInput<'a, T, D>>) -> Result<()>
    where
        D: 'a,
    {
        let values = values.into();
        values.ensure_fits(self.device(), self.shape(), "the array to copy")?;
        values.copy_to(self.memory)
    }

    /// Fails unless a run on `device` can write a result of this shape here.
    pub(crate) fn ensure_output(&self, device: &Device, shape: &[usize]) -> Result<()> {
        ArrayInput::from(self.view()).ensure_fits(device, shape, "the output")
    }
}
