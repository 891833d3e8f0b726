//! Device memory without a shape: allocation and copies.

use std::ffi::c_void;
use std::ptr::{null, null_mut};
use std::sync::atomic::{AtomicBool, Ordering};

use ndarray::{ArrayView, Dimension, IntoDimension};
use ocl::ffi;

use super::element::Element;
use crate::driver::device::handle::Device;
use crate::driver::queue::bounce::DeviceSide;
use crate::driver::runtime::host_memory::{HUGE_PAGE, ensure_host_room, host_reserve};
use crate::driver::runtime::query;
use crate::driver::runtime::status::{Owned, check, guarded};
use crate::{Error, Result};

/// Kernels load up to this many bytes through a plain pointer; wider vectors go through `vload`.
const ALIGNMENT: usize = 16;

/// For a smaller input, making a buffer and waiting for the device cost more than a copy.
const LEAST_BYTES_IN_PLACE: usize = 256 << 10;

enum Handle<S: ocl::OclPrm> {
    /// It counts towards the device's usage.
    Own(ocl::Buffer<S>),
    /// Another library's buffer, or the caller's host memory. No `DeviceArray` has one.
    Borrowed(ocl::core::Mem),
}

/// The elements of a device array.
pub struct Memory<T: Element> {
    handle: Owned<Handle<T::Storage>>,
    len: usize,
    device: Device,
    /// Whether the caller may hold a clone of the buffer, which the borrow checker does not see.
    is_exposed: AtomicBool,
}

impl<T: Element> Memory<T> {
    /// Uninitialised memory for an array of this shape.
    pub(crate) fn allocate(device: &Device, shape: &[usize]) -> Result<Self> {
        // POCL allocates a plain buffer at its first use, and aborts if it cannot. Host memory fails here instead.
        if device.shared.own_properties.is_pocl() && device.shared.own_properties.is_cpu() {
            return match checked_bytes::<T>(device, shape)? {
                bytes @ HUGE_PAGE.. => Self::allocate_huge_pages(device, shape, bytes),
                _ => Self::allocate_on_host(device, shape),
            };
        }
        Self::allocate_with(device, shape, ocl::MemFlags::new().read_write())
    }

    /// Like `allocate`, in page-locked host memory.
    pub(super) fn allocate_on_host(device: &Device, shape: &[usize]) -> Result<Self> {
        Self::allocate_with(device, shape, ocl::MemFlags::new().read_write().alloc_host_ptr())
    }

    /// A buffer in a block of our own, since faulting the runtime's small pages in takes longer than most kernels.
    fn allocate_huge_pages(device: &Device, shape: &[usize], bytes: usize) -> Result<Self> {
        extern "C" fn free(_: ffi::cl_mem, block: *mut c_void) {
            // SAFETY: it is the box below, and the runtime calls this once.
            drop(unsafe { Box::from_raw(block.cast::<Vec<u8>>()) });
        }
        let what = format!("an array of shape {shape:?}");
        ensure_host_room(bytes, &what)?;
        let block = Box::into_raw(Box::new(host_reserve::<u8>(bytes + HUGE_PAGE, &what)?));
        // SAFETY: the block has `bytes` from its first huge page on. Only the runtime touches them, and frees them
        // last.
        let buffer = guarded("allocating an array", || unsafe {
            let start = (*block).as_mut_ptr().map_addr(|address| address.next_multiple_of(HUGE_PAGE));
            let values = std::slice::from_raw_parts(start.cast::<T::Storage>(), bytes / size_of::<T::Storage>());
            let builder = ocl::Buffer::builder().queue(device.queue().clone()).flags(ocl::MemFlags::new().read_write());
            builder.len(values.len()).use_host_slice(values).build().inspect_err(|_| free(null_mut(), block.cast()))
        })?;
        // SAFETY: the buffer is alive.
        let status =
            unsafe { ffi::clSetMemObjectDestructorCallback(buffer.as_core().as_ptr(), Some(free), block.cast()) };
        check(status, "allocating an array").map(|()| Self::counted(device, buffer, bytes))
    }

    fn allocate_with(device: &Device, shape: &[usize], flags: ocl::MemFlags) -> Result<Self> {
        let bytes = checked_bytes::<T>(device, shape)?;
        if device.shared.own_properties.is_cpu() || flags.contains(ocl::MemFlags::ALLOC_HOST_PTR) {
            ensure_host_room(bytes, format_args!("an array of shape {shape:?}"))?;
        }
        // OpenCL has no empty buffers.
        let length = bytes.max(size_of::<T>()) / size_of::<T::Storage>();
        let buffer = guarded("allocating an array", || {
            ocl::Buffer::builder().queue(device.queue().clone()).flags(flags).len(length).build()
        })?;
        Ok(Self::counted(device, buffer, bytes))
    }

    /// Takes over the start of a caller's buffer.
    pub(super) fn adopt(device: &Device, buffer: ocl::Buffer<T::Storage>, shape: &[usize]) -> Result<Self> {
        let bytes = check_buffer::<T>(device, buffer.as_core(), shape)?;
        let adopted = Self::counted(device, buffer, bytes);
        adopted.expose();
        Ok(adopted)
    }

    /// Shares the start of another library's buffer.
    pub(super) fn foreign(device: &Device, buffer: ocl::core::Mem, shape: &[usize]) -> Result<Self> {
        check_buffer::<T>(device, &buffer, shape).map(|bytes| Self::new(device, Handle::Borrowed(buffer), bytes))
    }

    /// Whether kernels had better read these host values where they are than a copy of them.
    pub(super) fn can_read_in_place(device: &Device, values: &[T]) -> bool {
        let properties = device.properties();
        // Other runtimes copy memory that is not aligned to a page, into a new allocation.
        let alignment = if properties.is_pocl() { ALIGNMENT } else { 4096 };
        properties.is_cpu()
            && size_of_val(values) >= LEAST_BYTES_IN_PLACE
            && values.as_ptr().addr().is_multiple_of(alignment)
    }

    /// # Safety
    /// Nothing may write the result, and all work that reads it must end while `values` is borrowed.
    pub(super) unsafe fn in_place(device: &Device, values: &[T]) -> Result<Self> {
        let (flags, bytes) = (ocl::MemFlags::new().read_only().use_host_ptr(), bytemuck::cast_slice::<T, u8>(values));
        let buffer = guarded("lending an array to the device", || {
            // SAFETY: the caller's promise.
            Ok(unsafe { ocl::core::create_buffer(&*device.shared.context, flags, bytes.len(), Some(bytes)) }?)
        })?;
        Ok(Self::new(device, Handle::Borrowed(buffer), bytes.len()))
    }

    fn counted(device: &Device, buffer: ocl::Buffer<T::Storage>, bytes: usize) -> Self {
        device.shared.counters.allocated(bytes as u64);
        Self::new(device, Handle::Own(buffer), bytes)
    }

    fn new(device: &Device, handle: Handle<T::Storage>, bytes: usize) -> Self {
        let (handle, device) = (Owned::new(handle), device.clone());
        Self { handle, len: bytes / size_of::<T>(), device, is_exposed: false.into() }
    }

    pub(crate) fn handle(&self) -> &ocl::core::Mem {
        match &*self.handle {
            Handle::Own(buffer) => buffer.as_core(),
            Handle::Borrowed(buffer) => buffer,
        }
    }

    /// The buffer of a `DeviceArray`, for the caller's own code.
    pub(super) fn expose(&self) -> &ocl::Buffer<T::Storage> {
        self.is_exposed.store(true, Ordering::Relaxed);
        let Handle::Own(buffer) = &*self.handle else { unreachable!("a device array owns its buffer") };
        buffer
    }

    pub(super) fn is_exposed(&mut self) -> bool {
        *self.is_exposed.get_mut()
    }

    pub(crate) fn device(&self) -> &Device {
        &self.device
    }

    pub(crate) fn len(&self) -> usize {
        self.len
    }

    /// Overwrites the elements with those of a view, in row-major order.
    pub(crate) fn write<D: Dimension>(&mut self, view: ArrayView<'_, T, D>) -> Result<()> {
        match view.as_slice() {
            Some(slice) => self.write_at(0, slice),
            None => self.write_at(0, &view.iter().copied().collect::<Vec<_>>()),
        }
    }

    /// Sets every element to zero.
    pub(crate) fn clear(&mut self) -> Result<()> {
        if self.len == 0 {
            return Ok(());
        }
        // The pattern's size must be a power of two that divides the array's; a longer one fills faster.
        let (zeros, pattern) = ([0u8; 16], 1 << self.bytes().trailing_zeros().min(4));
        let (buffer, zeros, bytes) = (self.raw(), zeros.as_ptr().cast(), self.bytes());
        // SAFETY: the range lies in the buffer, and the runtime copies the pattern before it returns.
        self.enqueue("clearing an array", |queue| unsafe {
            ffi::clEnqueueFillBuffer(queue, buffer, zeros, pattern, 0, bytes, 0, null(), null_mut())
        })
    }

    /// Overwrites the elements from `start` on, and waits until `values` has been read.
    pub(crate) fn write_at(&mut self, start: usize, values: &[T]) -> Result<()> {
        let Some((offset, bytes)) = self.byte_range(start, values.len())? else { return Ok(()) };
        if let Some(to) = self.bounced(offset, bytemuck::cast_slice(values)) {
            // SAFETY: the range lies in the buffer.
            return self
                .device
                .submit(|_| unsafe { self.device.shared.bounce.upload(bytemuck::cast_slice(values), to) });
        }
        let host = values.as_ptr().cast();
        // SAFETY: the range lies in the buffer and in `values`, and the call blocks while it uses them.
        self.enqueue("copying an array to the device", |queue| unsafe {
            ffi::clEnqueueWriteBuffer(queue, self.raw(), ffi::CL_TRUE, offset, bytes, host, 0, null(), null_mut())
        })
    }

    /// Waits for earlier work and fills `values` with the elements from `start` on.
    pub(crate) fn read_at(&self, start: usize, values: &mut [T]) -> Result<()> {
        let Some((offset, bytes)) = self.byte_range(start, values.len())? else { return Ok(()) };
        self.device.shared.counters.downloaded(bytes);
        if let Some(from) = self.bounced(offset, bytemuck::cast_slice(values)) {
            let host = bytemuck::cast_slice_mut(values);
            // SAFETY: the range lies in the buffer.
            return self.device.submit(|_| unsafe { self.device.shared.bounce.download(from, host) });
        }
        let host = values.as_mut_ptr().cast();
        // SAFETY: as in `write_at`, and any bits are a valid `T`.
        self.enqueue("copying an array to the host", |queue| unsafe {
            ffi::clEnqueueReadBuffer(queue, self.raw(), ffi::CL_TRUE, offset, bytes, host, 0, null(), null_mut())
        })
    }

    /// The device's side of a copy of `host`, if that should go through bounce buffers.
    fn bounced(&self, offset: usize, host: &[u8]) -> Option<DeviceSide<'_>> {
        let properties = self.device.properties();
        // Oclgrind calls itself a GPU, and crashes if two threads use a queue.
        let is_card = !properties.is_cpu() && !properties.unified_memory && !properties.is_oclgrind();
        (is_card && self.device.shared.bounce.suit(host)).then(|| DeviceSide {
            queue: &self.device.queue,
            buffer: self.handle(),
            offset,
        })
    }

    /// Queues a copy of some of `source`'s elements to this array's from `start` on.
    pub(crate) fn copy_range(&mut self, start: usize, source: &Self, range: std::ops::Range<usize>) -> Result<()> {
        let ranges = self.byte_range(start, range.len())?.zip(source.byte_range(range.start, range.len())?);
        let Some(((to, bytes), (from, _))) = ranges else { return Ok(()) };
        // SAFETY: the range lies in both buffers, which the runtime keeps until the copy is done.
        self.enqueue("copying an array on the device", |queue| unsafe {
            ffi::clEnqueueCopyBuffer(queue, source.raw(), self.raw(), from, to, bytes, 0, null(), null_mut())
        })
    }

    fn enqueue(&self, action: &str, command: impl FnOnce(ffi::cl_command_queue) -> i32) -> Result<()> {
        self.device.submit(|queue| check(command(queue), action))
    }

    pub(crate) fn raw(&self) -> ffi::cl_mem {
        self.handle().as_ptr()
    }

    pub(crate) fn bytes(&self) -> usize {
        self.len * size_of::<T>()
    }

    /// The offset and size in bytes, or `None` for an empty range, which some runtimes refuse to transfer.
    fn byte_range(&self, start: usize, count: usize) -> Result<Option<(usize, usize)>> {
        ensure_input!(
            start.checked_add(count).is_some_and(|end| end <= self.len),
            "{count} elements from index {start} do not lie in an array of {}",
            self.len
        );
        Ok((count > 0).then(|| (start * size_of::<T>(), count * size_of::<T>())))
    }
}

impl<T: Element> AsRef<Self> for Memory<T> {
    fn as_ref(&self) -> &Self {
        self
    }
}

impl<T: Element> Drop for Memory<T> {
    fn drop(&mut self) {
        if let Handle::Own(_) = *self.handle {
            self.device.shared.counters.freed(self.bytes() as u64);
        }
    }
}

/// The size of an array at the start of a caller's buffer, if the device can use that.
fn check_buffer<T>(device: &Device, buffer: &ocl::core::Mem, shape: &[usize]) -> Result<usize> {
    let ask = |question| {
        // SAFETY: the buffer is alive, and `query` passes room of the size that it states.
        query::number::<usize>(|size, value, written| unsafe {
            ffi::clGetMemObjectInfo(buffer.as_ptr(), question, size, value, written)
        })
    };
    ensure_input!(
        ask(ffi::CL_MEM_CONTEXT) == Some(device.raw_context() as usize),
        "the buffer belongs to another OpenCL context than the device; make the device with `Device::from_queue`"
    );
    ensure_input!(
        ask(ffi::CL_MEM_HOST_PTR).unwrap_or(0).is_multiple_of(ALIGNMENT),
        "the host memory behind a buffer must be aligned to {ALIGNMENT} bytes, but is not"
    );
    let room = ask(ffi::CL_MEM_SIZE).unwrap_or(0);
    byte_size::<T>(shape)
        .filter(|&bytes| bytes <= room)
        .ok_or_else(|| invalid!("shape {shape:?} does not fit in a buffer of {} elements", room / size_of::<T>()))
}

/// The size of an array, or `None` if it overflows. As in `ndarray`, an empty array's other axes must not overflow.
pub(super) fn byte_size<T>(shape: &[usize]) -> Option<usize> {
    let bytes = shape.iter().try_fold(size_of::<T>(), |bytes, &length| bytes.checked_mul(length.max(1)))?;
    (bytes <= isize::MAX as usize).then_some(if shape.contains(&0) { 0 } else { bytes })
}

/// `new`, if it has as many elements as `old`.
pub(super) fn reshaped<T, S: IntoDimension>(old: &[usize], new: S) -> Result<S::Dim> {
    let new = new.into_dimension();
    ensure_input!(
        byte_size::<T>(new.slice()) == byte_size::<T>(old),
        "an array of shape {old:?} cannot take shape {:?}, which has another number of elements",
        new.slice()
    );
    Ok(new)
}

/// The size of a new array, if the device has room for it. Runtimes commit memory late, and some crash if they cannot.
fn checked_bytes<T>(device: &Device, shape: &[usize]) -> Result<usize> {
    let properties = device.properties();
    let free = properties.global_memory_bytes.saturating_sub(device.usage().bytes_in_use);
    // NVIDIA's driver promises a quarter of the memory in one piece, but gives all of it.
    let limit = if properties.nvidia_capability.is_some() { free } else { free.min(properties.max_allocation_bytes) };
    match byte_size::<T>(shape) {
        Some(bytes) if bytes as u64 <= limit => Ok(bytes),
        bytes => Err(Error::OutOfMemory(format!(
            "an array of shape {shape:?} needs {} bytes, but the largest that {} can allocate now has {limit}; \
             split the problem",
            bytes.map_or("over 2^63".into(), |bytes| bytes.to_string()),
            properties.name
        ))),
    }
}
