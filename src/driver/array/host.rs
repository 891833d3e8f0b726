//! Host memory that the device reaches quickly: page-locked arrays, and device arrays mapped to the host.

use std::fmt;
use std::ptr::{NonNull, null, null_mut};

use ndarray::{Array, ArrayView, ArrayViewMut, Dimension, IntoDimension, Ix1};
use ocl::ffi;

use super::element::Element;
use super::input::ArrayInput;
use super::memory::Memory;
use super::owned::DeviceArray;
use crate::driver::device::handle::Device;
use crate::driver::runtime::status::check;
use crate::{Error, Result};

/// A buffer's elements in the host's address space. `M` owns the buffer or borrows it mutably.
struct Mapping<T: Element, D, M: AsRef<Memory<T>>> {
    memory: M,
    start: NonNull<T>,
    dim: D,
}

// SAFETY: a mapping is the only way to its elements, as a `Vec` is, and OpenCL allows unmapping from any thread.
unsafe impl<T: Element, D: Send, M: AsRef<Memory<T>> + Send> Send for Mapping<T, D, M> {}
// SAFETY: through `&` the elements are only read.
unsafe impl<T: Element, D: Sync, M: AsRef<Memory<T>> + Sync> Sync for Mapping<T, D, M> {}

impl<T: Element, D: Dimension, M: AsRef<Memory<T>>> Mapping<T, D, M> {
    /// `memory` has the elements of `dim`.
    fn new(memory: M, dim: D) -> Result<Self> {
        let (buffer, bytes) = (memory.as_ref().raw(), memory.as_ref().bytes().max(size_of::<T>()));
        let start = memory.as_ref().device().submit(|queue| {
            let (access, mut status) = (ffi::CL_MAP_READ | ffi::CL_MAP_WRITE, 0);
            // SAFETY: the range is the whole of a live buffer, which has room for at least one element.
            let start = unsafe {
                ffi::clEnqueueMapBuffer(
                    queue,
                    buffer,
                    ffi::CL_TRUE,
                    access,
                    0,
                    bytes,
                    0,
                    null(),
                    null_mut(),
                    &mut status,
                )
            };
            check(status, "mapping an array to the host").map(|()| start)
        })?;
        let start = NonNull::new(start.cast::<T>())
            .ok_or_else(|| Error::OutOfMemory(format!("the host cannot map {bytes} bytes")))?;
        memory.as_ref().device().shared.bounce.add_locked(start.addr().get(), bytes);
        Ok(Self { memory, start, dim })
    }

    fn view(&self) -> ArrayView<'_, T, D> {
        // SAFETY: the mapping holds these elements until it is dropped, aligned as any buffer is, and any bits are
        // valid.
        unsafe { ArrayView::from_shape_ptr(self.dim.clone(), self.start.as_ptr()) }
    }

    fn view_mut(&mut self) -> ArrayViewMut<'_, T, D> {
        // SAFETY: as in `view`, and `&mut self` makes this the only reference.
        unsafe { ArrayViewMut::from_shape_ptr(self.dim.clone(), self.start.as_ptr()) }
    }
}

impl<T: Element, D, M: AsRef<Memory<T>>> Drop for Mapping<T, D, M> {
    fn drop(&mut self) {
        let (memory, start) = (self.memory.as_ref(), self.start.as_ptr().cast());
        memory.device().shared.bounce.remove_locked(self.start.addr().get());
        let unmapped = memory.device().submit(|queue| {
            // SAFETY: this is the mapping made in `new`, and nothing refers to it any more.
            check(
                unsafe { ffi::clEnqueueUnmapMemObject(queue, memory.raw(), start, 0, null(), null_mut()) },
                "unmapping an array",
            )
        });
        if let Err(error) = unmapped {
            log::warn!("{error}");
        }
    }
}

/// A page-locked array on the host. Copies between it and a GPU run at the speed of the bus and take no time of the host's cores,
/// and [asynchronous ones](Device::upload) overlap with kernels.
pub struct HostArray<T: Element, D: Dimension = Ix1>(Mapping<T, D, Memory<T>>);

impl<T: Element, D: Dimension> HostArray<T, D> {
    /// An array of zeros, locked for this device.
    pub fn zeros(device: &Device, shape: impl IntoDimension<Dim = D>) -> Result<Self> {
        let dim = shape.into_dimension();
        let mut array = Self(Mapping::new(Memory::allocate_on_host(device, dim.slice())?, dim)?);
        array.as_mut_slice().fill(T::default());
        Ok(array)
    }

    /// The elements, to read.
    pub fn view(&self) -> ArrayView<'_, T, D> {
        self.0.view()
    }

    /// The elements, to write.
    pub fn view_mut(&mut self) -> ArrayViewMut<'_, T, D> {
        self.0.view_mut()
    }

    /// The elements in row-major order, to read.
    pub fn as_slice(&self) -> &[T] {
        self.view().to_slice().unwrap_or_default()
    }

    /// The elements in row-major order, to write.
    pub fn as_mut_slice(&mut self) -> &mut [T] {
        self.view_mut().into_slice().unwrap_or_default()
    }
}

impl<'a, T: Element, D: Dimension> From<&'a HostArray<T, D>> for ArrayInput<'a, T, D> {
    fn from(array: &'a HostArray<T, D>) -> Self {
        array.view().into()
    }
}

impl<T: Element, D: Dimension> fmt::Debug for HostArray<T, D> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.view().fmt(f)
    }
}

/// A device array's elements, lent to the host. Dropping this hands them back, with what was written.
pub struct Mapped<'a, T: Element, D: Dimension = Ix1>(Loan<'a, T, D>);

enum Loan<'a, T: Element, D: Dimension> {
    InPlace(Mapping<T, D, &'a mut Memory<T>>),
    /// For a buffer that the caller holds too, and could write to while it is mapped.
    Copied(Array<T, D>, &'a mut Memory<T>),
}

impl<T: Element, D: Dimension> Mapped<'_, T, D> {
    /// The elements, to read.
    pub fn view(&self) -> ArrayView<'_, T, D> {
        match &self.0 {
            Loan::InPlace(mapping) => mapping.view(),
            Loan::Copied(values, _) => values.view(),
        }
    }

    /// The elements, to write.
    pub fn view_mut(&mut self) -> ArrayViewMut<'_, T, D> {
        match &mut self.0 {
            Loan::InPlace(mapping) => mapping.view_mut(),
            Loan::Copied(values, _) => values.view_mut(),
        }
    }
}

impl<T: Element, D: Dimension> Drop for Mapped<'_, T, D> {
    fn drop(&mut self) {
        if let Loan::Copied(values, memory) = &mut self.0
            && let Err(error) = memory.write(values.view())
        {
            log::warn!("{error}");
        }
    }
}

impl<T: Element, D: Dimension> fmt::Debug for Mapped<'_, T, D> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.view().fmt(f)
    }
}

impl<T: Element, D: Dimension> DeviceArray<T, D> {
    /// An array of zeros in host memory that is mapped into the device. Kernels take it like any other, and
    /// [`map`](Self::map) gives it to the host: without a copy where the two share memory, and otherwise at the speed
    /// of page-locked memory.
    pub fn zeros_on_host(device: &Device, shape: impl IntoDimension<Dim = D>) -> Result<Self> {
        let dim = shape.into_dimension();
        let mut memory = Memory::allocate_on_host(device, dim.slice())?;
        memory.clear()?;
        Ok(Self { memory, dim })
    }

    /// Waits for all work on the device, streams included, and lends the elements to the host: a copy of them, if the
    /// array came from [`from_buffer`](Self::from_buffer) or has given out its [`buffer`](Self::buffer).
    pub fn map(&mut self) -> Result<Mapped<'_, T, D>> {
        self.device().main().finish()?;
        Ok(Mapped(if self.memory.is_exposed() {
            Loan::Copied(self.to_host()?, &mut self.memory)
        } else {
            Loan::InPlace(Mapping::new(&mut self.memory, self.dim.clone())?)
        }))
    }
}
