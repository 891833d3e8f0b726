//! Lets every algorithm take host and device arrays alike.

use ndarray::{ArrayBase, ArrayView, Data, Dimension, Ix1, IxDyn};

use super::element::Element;
use super::memory::Memory;
use super::owned::DeviceArray;
use super::view::DeviceView;
use crate::Result;
use crate::driver::device::handle::Device;

/// A borrowed array on the host or on the device.
///
/// Functions take `impl Into<ArrayInput>`: pass a reference to a slice, a `Vec`, an `ndarray` array or a
/// [`DeviceArray`], an `ndarray` view in any memory order, or a [`DeviceView`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum ArrayInput<'a, T: Element, D: Dimension = Ix1> {
    /// Copied to the device when it is used.
    Host(ArrayView<'a, T, D>),
    /// Used where it is.
    Device(DeviceView<'a, T, D>),
}

impl<'a, T: Element, D: Dimension> ArrayInput<'a, T, D> {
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

    pub(crate) fn into_dyn(self) -> AnyInput<'a, T> {
        match self {
            Self::Host(view) => ArrayInput::Host(view.into_dyn()),
            Self::Device(view) => ArrayInput::Device(view.into_dyn()),
        }
    }

    /// Fails unless the input has this shape, and is on the host or on `device`. `what` names it in messages.
    pub(crate) fn ensure_fits(&self, device: &Device, shape: &[usize], what: &str) -> Result<()> {
        ensure_shape(self.shape(), shape, what)?;
        if let Self::Device(view) = self { device.ensure_same(view.device(), what) } else { Ok(()) }
    }

    /// Copies the elements to the start of `target`.
    pub(crate) fn copy_to(&self, target: &mut Memory<T>) -> Result<()> {
        match self {
            Self::Host(view) => target.write(view.view()),
            Self::Device(view) => target.copy_range(0, view.memory, 0..view.len()),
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
        Self::Device(array.view())
    }
}

impl<'a, T: Element, D: Dimension> From<DeviceView<'a, T, D>> for ArrayInput<'a, T, D> {
    fn from(view: DeviceView<'a, T, D>) -> Self {
        Self::Device(view)
    }
}

/// An [`ArrayInput`] with any number of axes.
pub type AnyInput<'a, T> = ArrayInput<'a, T, IxDyn>;

pub(super) fn ensure_shape(found: &[usize], expected: &[usize], what: &str) -> Result<()> {
    ensure_input!(found == expected, "{what} must have shape {expected:?}, but has {found:?}");
    Ok(())
}

/// The rows and length of a batch of series. The rows are `None` for an array with one axis.
pub(crate) fn rows_and_length(shape: &[usize]) -> Result<(Option<usize>, usize)> {
    match *shape {
        [length] => Ok((None, length)),
        [rows, length] => Ok((Some(rows), length)),
        _ => Err(invalid!("a series has one axis and a batch has two, but this array has shape {shape:?}")),
    }
}
