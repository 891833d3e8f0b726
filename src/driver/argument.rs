//! Kernel arguments, and their check against the kernel's parameters.
//!
//! `ocl`'s own check matches substrings of type names, so it refuses right arguments and accepts wrong ones.

use std::ffi::c_void;
use std::marker::PhantomData;
use std::ptr::null;

use ndarray::Dimension;
use ocl::ffi;

use super::info;
use super::{Device, DeviceArray, Element, Memory, Scalar};
use crate::Result;

/// A kernel's arguments: `&array` to read, `&mut array` to write, `Option`s of those (`None` is a null pointer),
/// numbers and [`Local`] memory.
macro_rules! args {
    ($($argument:expr),* $(,)?) => { &[$(&$argument as &dyn $crate::driver::Argument),*] };
}

pub(crate) trait Argument {
    fn value(&self) -> Value<'_>;
}

pub(crate) struct Value<'a> {
    kind: Kind<'a>,
    scalar: Option<Scalar>,
    bytes: usize,
}

enum Kind<'a> {
    Number(*const c_void),
    Array { memory: ffi::cl_mem, device: &'a Device, writable: bool },
    Null,
    Local,
}

/// Local memory for a number of elements.
pub(crate) struct Local<T>(usize, PhantomData<T>);

impl<T> Local<T> {
    pub(crate) fn new(elements: usize) -> Self {
        Self(elements, PhantomData)
    }
}

impl<T: Element> Argument for Local<T> {
    fn value(&self) -> Value<'_> {
        Value { kind: Kind::Local, scalar: T::SCALAR, bytes: self.0.max(1).saturating_mul(size_of::<T>()) }
    }
}

impl<T: Element> Argument for T {
    fn value(&self) -> Value<'_> {
        Value { kind: Kind::Number(std::ptr::from_ref(self).cast()), scalar: T::SCALAR, bytes: size_of::<T>() }
    }
}

impl<T: Element, D: Dimension> Argument for &DeviceArray<T, D> {
    fn value(&self) -> Value<'_> {
        Value::array(self.memory(), false)
    }
}

impl<T: Element, D: Dimension> Argument for &mut DeviceArray<T, D> {
    fn value(&self) -> Value<'_> {
        Value::array(self.memory(), true)
    }
}

impl<T: Element> Argument for &Memory<T> {
    fn value(&self) -> Value<'_> {
        Value::array(self, false)
    }
}

impl<A: Argument> Argument for Option<A> {
    fn value(&self) -> Value<'_> {
        self.as_ref().map_or(Value { kind: Kind::Null, scalar: None, bytes: 0 }, A::value)
    }
}

impl<'a> Value<'a> {
    fn array<T: Element>(array: &'a Memory<T>, writable: bool) -> Self {
        let kind = Kind::Array { memory: array.raw(), device: array.device(), writable };
        Self { kind, scalar: T::SCALAR, bytes: array.bytes() }
    }

    pub(super) fn local_bytes(&self) -> usize {
        if matches!(self.kind, Kind::Local) { self.bytes } else { 0 }
    }

    /// The size and pointer for `clSetKernelArg`.
    pub(super) fn raw(&self) -> (usize, *const c_void) {
        match &self.kind {
            Kind::Number(value) => (self.bytes, *value),
            Kind::Array { memory, .. } => (size_of::<ffi::cl_mem>(), std::ptr::from_ref(memory).cast()),
            Kind::Null => (size_of::<ffi::cl_mem>(), null()),
            Kind::Local => (self.bytes, null()),
        }
    }

    fn describe(&self) -> String {
        let element = self.scalar.map_or("struct", |scalar| scalar.0);
        match self.kind {
            Kind::Number(_) => format!("a value of {} bytes of {element}", self.bytes),
            Kind::Array { .. } => format!("an array of {element}"),
            Kind::Null => "a null pointer".into(),
            Kind::Local => format!("local memory of {element}"),
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Space {
    Global,
    Constant,
    Local,
    Private,
}

/// What a kernel declares about one parameter.
pub(super) struct Parameter {
    /// Such as "parameter `x` (global float*) of kernel `scale`".
    pub(super) title: String,
    /// `None` where the runtime does not say.
    space: Option<Space>,
    scalar: Option<Scalar>,
    may_write: bool,
}

impl Parameter {
    /// # Safety
    /// `kernel` must be a live handle.
    pub(super) unsafe fn list(kernel: ffi::cl_kernel, kernel_name: &str) -> Vec<Self> {
        // SAFETY: the kernel is alive, and `info` passes a buffer of the size that it states.
        let count = info::number::<u32>(|size, value, written| unsafe {
            ffi::clGetKernelInfo(kernel, ffi::CL_KERNEL_NUM_ARGS, size, value, written)
        });
        let indices = 0..count.unwrap_or(0);
        let ask = |index, question| {
            // SAFETY: as above.
            move |size, value, written| unsafe {
                ffi::clGetKernelArgInfo(kernel, index, question, size, value, written)
            }
        };
        let is_const = |index| {
            let qualifiers = info::number::<u64>(ask(index, ffi::CL_KERNEL_ARG_TYPE_QUALIFIER));
            qualifiers.unwrap_or(0) & ffi::CL_KERNEL_ARG_TYPE_CONST != 0
        };
        // A runtime that reports `const` nowhere may just not report it.
        let reports_const = indices.clone().any(is_const);
        let parameter = |index| {
            let name = info::text(ask(index, ffi::CL_KERNEL_ARG_NAME)).unwrap_or_else(|| format!("#{index}"));
            let type_name = info::text(ask(index, ffi::CL_KERNEL_ARG_TYPE_NAME)).unwrap_or_default();
            let (space, prefix) = match info::number::<u32>(ask(index, ffi::CL_KERNEL_ARG_ADDRESS_QUALIFIER)) {
                Some(ffi::CL_KERNEL_ARG_ADDRESS_GLOBAL) => (Some(Space::Global), "global "),
                Some(ffi::CL_KERNEL_ARG_ADDRESS_CONSTANT) => (Some(Space::Constant), "constant "),
                Some(ffi::CL_KERNEL_ARG_ADDRESS_LOCAL) => (Some(Space::Local), "local "),
                Some(ffi::CL_KERNEL_ARG_ADDRESS_PRIVATE) => (Some(Space::Private), ""),
                _ => (None, ""),
            };
            Self {
                title: format!("parameter `{name}` ({prefix}{type_name}) of kernel `{kernel_name}`"),
                space,
                scalar: Scalar::parse(&type_name),
                may_write: reports_const && space == Some(Space::Global) && !is_const(index),
            }
        };
        indices.map(parameter).collect()
    }

    pub(super) fn accept(&self, value: &Value<'_>, device: &Device) -> Result<()> {
        let title = &self.title;
        let right_space = self.space.is_none_or(|space| match value.kind {
            Kind::Number(_) => space == Space::Private,
            Kind::Array { .. } | Kind::Null => matches!(space, Space::Global | Space::Constant),
            Kind::Local => space == Space::Local,
        });
        let right_type = self.scalar.zip(value.scalar).is_none_or(|(declared, given)| declared == given);
        ensure_input!(right_space && right_type, "{title} was given {}", value.describe());
        if let Kind::Array { device: owner, writable, .. } = value.kind {
            device.ensure_same(owner, title)?;
            ensure_input!(writable || !self.may_write, "{title} is not const, so it needs a `&mut` array");
            let limit = device.properties().constant_memory_bytes;
            ensure_supported!(
                self.space != Some(Space::Constant) || value.bytes <= limit,
                "{title} takes at most {limit} bytes, but the array has {}",
                value.bytes
            );
        }
        Ok(())
    }
}
