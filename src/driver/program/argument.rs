//! What can be given to a kernel.

use std::cell::RefCell;
use std::ffi::c_void;
use std::marker::PhantomData;

use ndarray::{ArrayView, ArrayViewMut, Dimension, Ix1};

use crate::Result;
use crate::driver::array::element::{Element, Scalar};
use crate::driver::array::memory::Memory;
use crate::driver::array::owned::DeviceArray;
use crate::driver::array::view::{DeviceView, DeviceViewMut};
use crate::driver::device::handle::Device;

/// A kernel's arguments, in the order of its parameters. [`Argument`](self::Argument) lists what they can be.
#[macro_export]
macro_rules! args {
    ($($argument:expr),* $(,)?) => { &[$(&$argument as &dyn $crate::driver::Argument),*] };
}

/// Something that a kernel's parameter can take.
///
/// | Parameter | Argument |
/// |---|---|
/// | `int`, `float`, `double2`, ... | The number of that exact type; a `Complex` for two floats |
/// | A struct, or another vector | [`ByValue`] |
/// | `global const T*`, `constant T*` | `&DeviceArray`, a [`DeviceView`], [`In`], or `None` for a null pointer |
/// | `global T*` | `&mut DeviceArray`, `&mut DeviceViewMut`, [`Out`], [`InOut`] or `None` |
/// | `local T*` | [`Local`] |
/// | `image2d_t`, `sampler_t` | A reference to an [`Image`](crate::driver::Image) or a [`Sampler`](crate::driver::Sampler) |
///
/// An array fits a pointer to its element, to a vector of that element, or to any struct.
pub trait Argument {
    /// Other crates cannot name the return type, which seals the trait.
    #[doc(hidden)]
    fn value(&self) -> ArgumentValue<'_>;
}

/// An argument with its Rust type erased, ready to be checked against a parameter.
pub struct ArgumentValue<'a> {
    pub(crate) kind: Kind<'a>,
    pub(crate) scalar: Option<Scalar>,
    pub(crate) bytes: usize,
}

pub(crate) enum Kind<'a> {
    Number(*const c_void),
    Array { handle: &'a ocl::core::Mem, device: &'a Device, writable: bool },
    Host { array: &'a dyn HostArgument, writable: bool },
    Image { handle: &'a ocl::core::Mem, device: &'a Device, writable: bool },
    Sampler { handle: &'a ocl::core::Sampler, device: &'a Device },
    Local,
    Null,
}

impl<'a> ArgumentValue<'a> {
    fn of<T: Element>(kind: Kind<'a>, len: usize) -> Self {
        Self { kind, scalar: T::SCALAR, bytes: len.saturating_mul(size_of::<T>()) }
    }

    pub(crate) fn array<T: Element>(array: &'a Memory<T>, writable: bool) -> Self {
        Self::of::<T>(Kind::Array { handle: array.handle(), device: array.device(), writable }, array.len())
    }

    pub(crate) fn describe(&self) -> String {
        let element = self.scalar.map_or("struct", |scalar| scalar.0);
        match self.kind {
            Kind::Number(_) => format!("a value of {} bytes of {element}", self.bytes),
            Kind::Array { .. } | Kind::Host { .. } => format!("an array of {element}"),
            Kind::Image { .. } => "an image".into(),
            Kind::Sampler { .. } => "a sampler".into(),
            Kind::Local => format!("local memory of {element}"),
            Kind::Null => "a null pointer".into(),
        }
    }
}

impl<T: Element> Argument for T {
    fn value(&self) -> ArgumentValue<'_> {
        ArgumentValue::of::<T>(Kind::Number(std::ptr::from_ref(self).cast()), 1)
    }
}

impl<T: Element, D: Dimension> Argument for &DeviceArray<T, D> {
    fn value(&self) -> ArgumentValue<'_> {
        ArgumentValue::array(self.memory(), false)
    }
}

impl<T: Element, D: Dimension> Argument for &mut DeviceArray<T, D> {
    fn value(&self) -> ArgumentValue<'_> {
        ArgumentValue::array(self.memory(), true)
    }
}

impl<T: Element, D: Dimension> Argument for DeviceView<'_, T, D> {
    fn value(&self) -> ArgumentValue<'_> {
        ArgumentValue { bytes: self.len() * size_of::<T>(), ..ArgumentValue::array(self.memory, false) }
    }
}

impl<T: Element, D: Dimension> Argument for &mut DeviceViewMut<'_, T, D> {
    fn value(&self) -> ArgumentValue<'_> {
        ArgumentValue { bytes: self.len() * size_of::<T>(), ..ArgumentValue::array(self.memory, true) }
    }
}

impl<T: Element> Argument for &Memory<T> {
    fn value(&self) -> ArgumentValue<'_> {
        ArgumentValue::array(self, false)
    }
}

impl<T: Element> Argument for &mut Memory<T> {
    fn value(&self) -> ArgumentValue<'_> {
        ArgumentValue::array(self, true)
    }
}

impl<A: Argument> Argument for Option<A> {
    fn value(&self) -> ArgumentValue<'_> {
        self.as_ref().map_or(ArgumentValue { kind: Kind::Null, scalar: None, bytes: 0 }, A::value)
    }
}

/// A `#[repr(C)]` struct, or an array for a vector such as `float4`. Its size is checked against the parameter's; its
/// fields must agree, and OpenCL aligns a vector to its whole size.
#[derive(Clone, Copy, Debug)]
pub struct ByValue<T: Copy>(pub T);

impl<T: Copy> Argument for ByValue<T> {
    fn value(&self) -> ArgumentValue<'_> {
        ArgumentValue { kind: Kind::Number(std::ptr::from_ref(&self.0).cast()), scalar: None, bytes: size_of::<T>() }
    }
}

/// Local memory, which CUDA calls dynamic shared memory.
#[derive(Clone, Copy, Debug)]
pub struct Local<T>(usize, PhantomData<T>);

impl<T: Element> Local<T> {
    /// Room for this many elements in each work-group.
    pub fn new(elements: usize) -> Self {
        Self(elements, PhantomData)
    }
}

impl<T: Element> Argument for Local<T> {
    fn value(&self) -> ArgumentValue<'_> {
        ArgumentValue::of::<T>(Kind::Local, self.0.max(1))
    }
}

/// Runs after a launch: copies a host argument back if the kernel wrote it, and frees its device copy.
pub(crate) type Retrieve<'a> = Box<dyn FnOnce() -> Result<()> + 'a>;

/// A host array that is copied for one launch.
pub(crate) trait HostArgument {
    /// Makes the device copy.
    fn stage(&self, device: &Device) -> Result<(ocl::ffi::cl_mem, Retrieve<'_>)>;
}

/// A host array that is copied to the device before the launch.
#[derive(Debug)]
pub struct In<'a, T, D: Dimension = Ix1>(ArrayView<'a, T, D>);

/// A host array that the kernel fills. It starts as zeros on the device, and the launch waits to copy it back.
#[derive(Debug)]
pub struct Out<'a, T, D: Dimension = Ix1>(RefCell<ArrayViewMut<'a, T, D>>);

/// A host array that is copied to the device before the launch, which then waits to copy it back.
#[derive(Debug)]
pub struct InOut<'a, T, D: Dimension = Ix1>(RefCell<ArrayViewMut<'a, T, D>>);

impl<'a, T: Element, D: Dimension> In<'a, T, D> {
    /// Takes a reference to a slice, a `Vec` or an `ndarray` array, or a view. The kernel sees it in row-major order.
    pub fn new(values: impl Into<ArrayView<'a, T, D>>) -> Self {
        Self(values.into())
    }
}

impl<T: Element, D: Dimension> HostArgument for In<'_, T, D> {
    fn stage(&self, device: &Device) -> Result<(ocl::ffi::cl_mem, Retrieve<'_>)> {
        let array = DeviceArray::from_host(device, self.0.view())?;
        let raw = array.memory().raw();
        let keep = move || {
            drop(array);
            Ok(())
        };
        Ok((raw, Box::new(keep)))
    }
}

impl<T: Element, D: Dimension> Argument for In<'_, T, D> {
    fn value(&self) -> ArgumentValue<'_> {
        ArgumentValue::of::<T>(Kind::Host { array: self, writable: false }, self.0.len())
    }
}

macro_rules! written_host_argument {
    ($name:ident, |$device:ident, $view:ident| $start:expr) => {
        impl<'a, T: Element, D: Dimension> $name<'a, T, D> {
            /// Takes a mutable reference to a slice, a `Vec` or an `ndarray` array, or a mutable view. The kernel sees
            /// it in row-major order.
            pub fn new(values: impl Into<ArrayViewMut<'a, T, D>>) -> Self {
                Self(RefCell::new(values.into()))
            }
        }

        impl<T: Element, D: Dimension> HostArgument for $name<'_, T, D> {
            fn stage(&self, $device: &Device) -> Result<(ocl::ffi::cl_mem, Retrieve<'_>)> {
                let $view = self.0.borrow();
                let array: DeviceArray<T, D> = $start?;
                Ok((array.memory().raw(), Box::new(move || array.read_into(self.0.borrow_mut().view_mut()))))
            }
        }

        impl<T: Element, D: Dimension> Argument for $name<'_, T, D> {
            fn value(&self) -> ArgumentValue<'_> {
                ArgumentValue::of::<T>(Kind::Host { array: self, writable: true }, self.0.borrow().len())
            }
        }
    };
}
written_host_argument!(Out, |device, view| DeviceArray::zeros(device, view.raw_dim()));
written_host_argument!(InOut, |device, view| DeviceArray::from_host(device, view.view()));
