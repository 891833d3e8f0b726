//! Borrowed device arrays. A view always begins at its array's first element, so it needs no OpenCL sub-buffer.

use std::any::Any;
use std::fmt;

use ndarray::{Array, Dimension, IntoDimension, Ix1, IxDyn};

use super::element::{Element, Sealed};
use super::memory::{Memory, reshaped};
use super::owned::DeviceArray;
use crate::Result;
use crate::driver::device::handle::Device;
use crate::driver::runtime::host_memory::host_zeros;

/// The start of a [`DeviceArray`], in any shape, to read. Algorithms and kernels take a view wherever they take an array.
///
/// ```
/// use clathra::{Device, DeviceArray};
///
/// let array = DeviceArray::from_host(&Device::best()?, &[1, 2, 3, 4, 5, 6])?;
/// let two_rows = array.view().reshape((3, 2))?.leading(2)?;
/// assert_eq!(two_rows.to_host()?, clathra::ndarray::array![[1, 2], [3, 4]]);
/// # Ok::<(), clathra::Error>(())
/// ```
#[derive(Clone, Copy)]
pub struct DeviceView<'a, T: Element, D: Dimension = Ix1> {
    /// Has at least the elements of `dim`.
    pub(crate) memory: &'a Memory<T>,
    pub(super) dim: D,
}

/// Like [`DeviceView`], to write. `run_into` and kernels take a `&mut` to one.
pub struct DeviceViewMut<'a, T: Element, D: Dimension = Ix1> {
    /// Has at least the elements of `dim`.
    pub(crate) memory: &'a mut Memory<T>,
    pub(super) dim: D,
}

/// Where `run_into` can put a result: a [`DeviceArray`], a [`DeviceViewMut`] or a
/// [`ForeignArray`](crate::driver::ForeignArray).
pub trait ArrayOutput<T: Element, D: Dimension = Ix1>: Sealed {
    /// All of its elements.
    fn view_mut(&mut self) -> DeviceViewMut<'_, T, D>;
}

impl<T: Element, D: Dimension> DeviceArray<T, D> {
    /// Borrows the array, to read.
    pub fn view(&self) -> DeviceView<'_, T, D> {
        DeviceView { memory: &self.memory, dim: self.raw_dim() }
    }

    /// Borrows the array, to write.
    pub fn view_mut(&mut self) -> DeviceViewMut<'_, T, D> {
        DeviceViewMut { dim: self.raw_dim(), memory: &mut self.memory }
    }
}

macro_rules! common_methods {
    ($view:ident) => {
        impl<'a, T: Element, D: Dimension> $view<'a, T, D> {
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

            /// The same elements in another shape.
            pub fn reshape<S: IntoDimension>(self, shape: S) -> Result<$view<'a, T, S::Dim>> {
                Ok($view { dim: reshaped::<T, S>(self.shape(), shape)?, memory: self.memory })
            }

            /// The first `count` entries along the first axis: elements of a vector, or rows of a matrix.
            pub fn leading(mut self, count: usize) -> Result<Self> {
                let shape = self.shape();
                ensure_input!(
                    shape.first().is_some_and(|&length| count <= length),
                    "an array of shape {shape:?} does not have {count} entries along its first axis"
                );
                self.dim[0] = count;
                Ok(self)
            }
        }

        impl<T: Element, D: Dimension> fmt::Debug for $view<'_, T, D> {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                let (view, element) = (stringify!($view), std::any::type_name::<T>());
                write!(f, "{view}<{element}>{:?} on {}", self.shape(), self.device().name())
            }
        }
    };
}
common_methods!(DeviceView);
common_methods!(DeviceViewMut);

impl<'a, T: Element, D: Dimension> DeviceView<'a, T, D> {
    /// Waits for the work that fills the array and copies the view's elements to the host.
    pub fn to_host(&self) -> Result<Array<T, D>> {
        Array::from_shape_vec(self.raw_dim(), self.to_vec()?).map_err(|error| invalid!("{error}"))
    }

    /// Like [`to_host`](Self::to_host), but flat, in row-major order.
    pub fn to_vec(&self) -> Result<Vec<T>> {
        let mut values = host_zeros(self.len(), "a device array")?;
        self.memory.read_at(0, &mut values).map(|()| values)
    }

    pub(super) fn into_dyn(self) -> DeviceView<'a, T, IxDyn> {
        DeviceView { memory: self.memory, dim: self.dim.into_dyn() }
    }

    /// The same view if `T` is `U`, for generic code that has a faster way for one type.
    pub(crate) fn downcast<U: Element>(&self) -> Option<DeviceView<'a, U, D>> {
        Some(DeviceView { memory: (self.memory as &dyn Any).downcast_ref()?, dim: self.raw_dim() })
    }
}

impl<T: Element, D: Dimension> DeviceViewMut<'_, T, D> {
    /// The same elements, to read.
    pub fn view(&self) -> DeviceView<'_, T, D> {
        DeviceView { memory: self.memory, dim: self.raw_dim() }
    }
}

impl<'a, T: Element, D: Dimension> From<&'a DeviceArray<T, D>> for DeviceView<'a, T, D> {
    fn from(array: &'a DeviceArray<T, D>) -> Self {
        array.view()
    }
}

impl<T: Element, D: Dimension> Sealed for DeviceArray<T, D> {}
impl<T: Element, D: Dimension> Sealed for DeviceViewMut<'_, T, D> {}

impl<T: Element, D: Dimension> ArrayOutput<T, D> for DeviceArray<T, D> {
    fn view_mut(&mut self) -> DeviceViewMut<'_, T, D> {
        self.view_mut()
    }
}

impl<T: Element, D: Dimension> ArrayOutput<T, D> for DeviceViewMut<'_, T, D> {
    fn view_mut(&mut self) -> DeviceViewMut<'_, T, D> {
        DeviceViewMut { dim: self.raw_dim(), memory: self.memory }
    }
}
