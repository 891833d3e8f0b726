//! Lets every algorithm take host and device arrays alike.

use ndarray::{ArrayBase, ArrayView, ArrayViewD, Data, Dimension, Ix1};

use super::element::Element;
use super::memory::Memory;
use super::owned::DeviceArray;
use crate::driver::device::handle::Device;
use crate::{Error, Result};

/// A borrowed array on the host or on the device.
///
/// Functions take `impl Into<ArrayInput>`: pass a reference to a slice, a `Vec`, an `ndarray` array or a
/// [`DeviceArray`], or an `ndarray` view in any memory order.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum ArrayInput<'a, T: Element, D: Dimension = Ix1> {
    /// Copied to the device when it is used.
    Host(ArrayView<'a, T, D>),
    /// Used where it is.
    Device(&'a DeviceArray<T, D>),
}

impl<T: Element, D: Dimension> ArrayInput<'_, T, D> {
    /// The length of each axis.
    pub fn shape(&self) -> &[usize] {
        match self {
            Self::Host(view) => view.shape(),
            Self::Device(array) => array.shape(),
        }
    }

    pub(crate) fn raw_dim(&self) -> D {
        match self {
            Self::Host(view) => view.raw_dim(),
            Self::Device(array) => array.raw_dim(),
        }
    }

    /// Fails unless the input can be assigned to `target`. `what` names it in messages.
    pub(crate) fn ensure_fits(&self, target: &DeviceArray<T, D>, what: &str) -> Result<()> {
        ensure_shape(self.shape(), target.shape(), what)?;
        match self {
            Self::Host(_) => Ok(()),
            Self::Device(array) => target.device().ensure_same(array.device(), what),
        }
    }
}

impl<'a, T: Element, D: Dimension> From<ArrayView<'a, T, D>> for ArrayInput<'a, T, D> {
    fn from(view: ArrayView<'a, T, D>) -> Self {
        Self::Host(view)
    }
}

impl<'a, T: Element, S: Data<Elem = T>, D: Dimension> From<&'a ArrayBase<S, D>> for ArrayInput<'a, T, D> {
    fn from(array: &'a ArrayBase<S, D>) -> Self {
        Self::Host(array.view())
    }
}

impl<'a, T: Element> From<&'a [T]> for ArrayInput<'a, T> {
    fn from(slice: &'a [T]) -> Self {
        Self::Host(slice.into())
    }
}

impl<'a, T: Element, const N: usize> From<&'a [T; N]> for ArrayInput<'a, T> {
    fn from(array: &'a [T; N]) -> Self {
        array.as_slice().into()
    }
}

impl<'a, T: Element> From<&'a Vec<T>> for ArrayInput<'a, T> {
    fn from(vector: &'a Vec<T>) -> Self {
        vector.as_slice().into()
    }
}

impl<'a, T: Element, D: Dimension> From<&'a DeviceArray<T, D>> for ArrayInput<'a, T, D> {
    fn from(array: &'a DeviceArray<T, D>) -> Self {
        Self::Device(array)
    }
}

/// An [`ArrayInput`] with any number of axes.
pub enum AnyInput<'a, T: Element> {
    Host(ArrayViewD<'a, T>),
    Device(&'a Memory<T>, &'a [usize]),
}

impl<'a, T: Element, D: Dimension> From<ArrayInput<'a, T, D>> for AnyInput<'a, T> {
    fn from(input: ArrayInput<'a, T, D>) -> Self {
        match input {
            ArrayInput::Host(view) => Self::Host(view.into_dyn()),
            ArrayInput::Device(array) => Self::Device(array.memory(), array.shape()),
        }
    }
}

impl<T: Element> AnyInput<'_, T> {
    pub(crate) fn shape(&self) -> &[usize] {
        match self {
            Self::Host(view) => view.shape(),
            Self::Device(_, shape) => shape,
        }
    }

    /// Checks the input's device and its `shape`, which has as many elements as `target`. `what` names it in messages.
    pub(crate) fn ensure_fits(&self, target: &Memory<T>, shape: &[usize], what: &str) -> Result<()> {
        ensure_shape(self.shape(), shape, what)?;
        if let Self::Device(memory, _) = self { target.device().ensure_same(memory.device(), what) } else { Ok(()) }
    }

    pub(crate) fn copy_to(&self, target: &mut Memory<T>) -> Result<()> {
        match self {
            Self::Host(view) => target.write(view.view()),
            Self::Device(memory, _) => target.copy_from(memory),
        }
    }
}

/// Room on the device for one host input, so that a pinned run allocates nothing.
///
/// Runtimes commit the memory on first use, so it is free for callers who pass device arrays. Make it last: if it does
/// not fit, only host input is refused.
pub(crate) struct Staging<T: Element> {
    device: Device,
    room: Result<Memory<T>, String>,
}

impl<T: Element> Staging<T> {
    pub(crate) fn new(device: &Device, shape: &[usize]) -> Result<Self> {
        let room = match Memory::allocate(device, shape) {
            Err(Error::OutOfMemory(message)) => Err(message),
            other => Ok(other?),
        };
        Ok(Self { device: device.clone(), room })
    }

    /// Checks the input's device and its `shape`, which has as many elements as this room, and copies it here if it is
    /// on the host. `what` names it in messages.
    pub(crate) fn on_device<'s, 'a: 's>(
        &'s mut self,
        input: AnyInput<'a, T>,
        shape: &[usize],
        what: &str,
    ) -> Result<&'s Memory<T>> {
        ensure_shape(input.shape(), shape, what)?;
        match (input, &mut self.room) {
            (AnyInput::Device(memory, _), _) => self.device.ensure_same(memory.device(), what).map(|()| memory),
            (AnyInput::Host(view), Ok(room)) => room.write(view).map(|()| &*room),
            (AnyInput::Host(_), Err(message)) => Err(Error::OutOfMemory(message.clone())),
        }
    }
}

fn ensure_shape(found: &[usize], expected: &[usize], what: &str) -> Result<()> {
    ensure_input!(found == expected, "{what} must have shape {expected:?}, but has {found:?}");
    Ok(())
}

/// The rows and length of a batch of series. One series has no rows.
pub(crate) fn rows_and_length(shape: &[usize]) -> Result<(Option<usize>, usize)> {
    match *shape {
        [length] => Ok((None, length)),
        [rows, length] => Ok((Some(rows), length)),
        _ => Err(invalid!("a series has one axis and a batch has two, but this array has shape {shape:?}")),
    }
}
