//! Copies that the host does not wait for.

use std::fmt;
use std::ptr::null;

use ndarray::{Array, Dimension, Ix1};
use ocl::ffi;

use super::element::{Element, Sealed};
use super::host::HostArray;
use super::input::ArrayInput;
use super::memory::Memory;
use super::owned::DeviceArray;
use super::view::{DeviceView, DeviceViewMut};
use crate::Result;
use crate::driver::device::handle::Device;
use crate::driver::queue::event::Event;

/// Host memory that stays in place when its owner moves: a [`HostArray`] or a `Vec`.
pub trait HostMemory<T>: Sealed + Send {
    #[doc(hidden)]
    fn elements(&mut self) -> &mut [T];
}

impl<T: Element> Sealed for Vec<T> {}

impl<T: Element> HostMemory<T> for Vec<T> {
    fn elements(&mut self) -> &mut [T] {
        self
    }
}

impl<T: Element, D: Dimension> Sealed for HostArray<T, D> {}

impl<T: Element, D: Dimension> HostMemory<T> for HostArray<T, D> {
    fn elements(&mut self) -> &mut [T] {
        self.as_mut_slice()
    }
}

/// A copy in flight, which owns its host memory until it is done. Dropping it waits.
#[must_use = "dropping a transfer waits for it"]
pub struct Transfer<H> {
    // Dropped first, so that the memory outlives the wait.
    pending: Pending,
    host: H,
}

struct Pending(Event);

impl Drop for Pending {
    fn drop(&mut self) {
        if let Err(error) = self.0.wait() {
            log::warn!("{error}");
        }
    }
}

impl<H> Transfer<H> {
    /// The copy's event: to poll, to time, or for another stream to wait for.
    pub fn event(&self) -> &Event {
        &self.pending.0
    }

    /// Waits for the copy, and gives the host memory back.
    pub fn wait(self) -> Result<H> {
        self.event().wait().map(|()| self.host)
    }
}

impl<H> fmt::Debug for Transfer<H> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Transfer").field(self.event()).finish()
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Purpose {
    Upload,
    Download,
    /// A download without profiling, which returns sooner.
    Readback,
    /// An upload without profiling.
    QueuedUpload,
}

impl Device {
    /// Queues a copy of `host` into an array with as many elements, and returns at once.
    pub fn upload<T: Element, D: Dimension, H: HostMemory<T>>(
        &self,
        host: H,
        target: &mut DeviceArray<T, D>,
    ) -> Result<Transfer<H>> {
        self.transfer(host, target.memory(), Purpose::Upload)
    }

    /// Queues a copy of an array into `host`, which has as many elements, and returns at once.
    pub fn download<T: Element, D: Dimension, H: HostMemory<T>>(
        &self,
        source: &DeviceArray<T, D>,
        host: H,
    ) -> Result<Transfer<H>> {
        self.transfer(host, source.memory(), Purpose::Download)
    }

    fn transfer<T: Element, H: HostMemory<T>>(
        &self,
        mut host: H,
        array: &Memory<T>,
        purpose: Purpose,
    ) -> Result<Transfer<H>> {
        self.ensure_same(array.device(), "the array to copy")?;
        let (length, found) = (array.len(), host.elements().len());
        ensure_input!(found == length, "the device array has {length} elements, but the host memory has {found}");
        let is_upload = matches!(purpose, Purpose::Upload | Purpose::QueuedUpload);
        let (buffer, bytes, start) = (array.raw(), array.bytes(), host.elements().as_mut_ptr().cast());
        // SAFETY: both sides have `bytes` bytes, and the transfer keeps `host` to itself until the event is done.
        // `Pending` waits for that even if a later step fails.
        let enqueue = |queue| unsafe {
            Event::of(queue, "copying an array", |event| match (bytes, is_upload) {
                (0, _) => ffi::clEnqueueMarkerWithWaitList(queue, 0, null(), event),
                (_, true) => ffi::clEnqueueWriteBuffer(queue, buffer, ffi::CL_FALSE, 0, bytes, start, 0, null(), event),
                (_, false) => ffi::clEnqueueReadBuffer(queue, buffer, ffi::CL_FALSE, 0, bytes, start, 0, null(), event),
            })
            .map(Pending)
        };
        let pending = if matches!(purpose, Purpose::Readback | Purpose::QueuedUpload) {
            self.submit(enqueue)
        } else {
            self.submit_timed(|queue| enqueue(queue.raw()))
        }?;
        self.shared.counters.downloaded(if is_upload { 0 } else { bytes });
        Ok(Transfer { pending, host })
    }
}

impl<T: Element, D: Dimension> DeviceView<'_, T, D> {
    /// Queues a copy to the host, and gives a function that waits for it.
    pub(crate) fn start_to_host(self) -> Result<impl FnOnce() -> Result<Array<T, D>>> {
        // A larger copy gains nothing from being queued, and has a faster way.
        let is_queued = self.len() == self.memory.len() && self.memory.bytes() <= 64 << 10;
        let start = || self.device().transfer(vec![T::default(); self.len()], self.memory, Purpose::Readback);
        let transfer = is_queued.then(start).transpose()?;
        Ok(move || match transfer {
            Some(own) => Array::from_shape_vec(self.raw_dim(), own.wait()?).map_err(|error| invalid!("{error}")),
            None => self.to_host(),
        })
    }
}

/// Uploads a small array to a CPU from a copy, since waking the host again would take longer than making one.
#[derive(Default)]
pub(crate) struct QueuedUpload<T>(Option<Transfer<Vec<T>>>);

impl<T: Element> QueuedUpload<T> {
    /// Like [`DeviceViewMut::assign`].
    pub(crate) fn assign<'a, D: Dimension + 'a>(
        &mut self,
        mut target: DeviceViewMut<'_, T, D>,
        values: ArrayInput<'a, T, D>,
    ) -> Result<()> {
        let (device, memory) = (target.device(), &*target.memory);
        let is_small = device.properties().is_cpu() && memory.bytes() <= 128 << 10;
        let whole = match &values {
            ArrayInput::Host(view) if is_small && view.shape() == target.shape() => view.to_slice(),
            _ => None,
        };
        let Some(whole) = whole.filter(|whole| whole.len() == memory.len()) else { return target.assign(values) };
        let mut copy = self.0.take().map_or(Ok(Vec::new()), Transfer::wait)?;
        whole.clone_into(&mut copy);
        self.0 = Some(device.transfer(copy, memory, Purpose::QueuedUpload)?);
        Ok(())
    }
}

/// A reusable page-locked buffer for downloading a small array without blocking.
pub(crate) struct Readback<T: Element> {
    idle: Option<HostArray<T, Ix1>>,
    in_flight: Option<Transfer<HostArray<T, Ix1>>>,
}

impl<T: Element> Readback<T> {
    pub(crate) fn new(device: &Device, length: usize) -> Result<Self> {
        Ok(Self { idle: Some(HostArray::zeros(device, length)?), in_flight: None })
    }

    pub(crate) fn start(&mut self, array: &DeviceArray<T>) -> Result<()> {
        self.wait()?;
        // A failed transfer has dropped the buffer.
        let buffer = self.idle.take().map_or_else(|| HostArray::zeros(array.device(), array.len()), Ok)?;
        self.in_flight = Some(array.device().transfer(buffer, array.memory(), Purpose::Readback)?);
        Ok(())
    }

    /// Waits for the last copy, but not for work queued after it, and returns its values.
    pub(crate) fn wait(&mut self) -> Result<&[T]> {
        if let Some(transfer) = self.in_flight.take() {
            self.idle = Some(transfer.wait()?);
        }
        Ok(self.idle.as_ref().map_or(&[], HostArray::as_slice))
    }
}
