//! Brings a run's input to the device, wherever it is.

use std::ops::Deref;

use ndarray::{ArrayView, Dimension};

use super::element::Element;
use super::input::ArrayInput;
use super::memory::Memory;
use crate::driver::device::handle::Device;
use crate::{Error, Result};

/// A device buffer for one host input, so that a pinned run allocates nothing.
///
/// Runtimes commit the memory on first use, so it is free for callers who pass device arrays. Allocate it after a
/// workspace's other arrays: if it does not fit, only host input is refused.
pub(crate) struct Staging<T: Element> {
    device: Device,
    buffer: Result<Memory<T>, String>,
}

/// Device memory that begins with an input. Keep it until all launches that read it are queued.
pub(crate) enum Staged<'s, T: Element> {
    OnDevice(&'s Memory<T>),
    /// The caller's own host memory, which a CPU reads in place. Dropping this waits for the device.
    InPlace(Memory<T>),
}

impl<T: Element> Staging<T> {
    pub(crate) fn new(device: &Device, shape: &[usize]) -> Result<Self> {
        let buffer = match Memory::allocate(device, shape) {
            Err(Error::OutOfMemory(message)) => Err(message),
            other => Ok(other?),
        };
        Ok(Self { device: device.clone(), buffer })
    }

    /// The input must have `shape`, with at most as many elements as this buffer. `what` names it in messages.
    pub(crate) fn on_device<'s, 'a: 's, D: Dimension>(
        &'s mut self,
        input: ArrayInput<'a, T, D>,
        shape: &[usize],
        what: &str,
    ) -> Result<Staged<'s, T>> {
        let view = match Staged::without_copy(&self.device, input, shape, what)? {
            Ok(staged) => return Ok(staged),
            Err(view) => view,
        };
        let buffer = self.buffer.as_mut().map_err(|message| Error::OutOfMemory(message.clone()))?;
        buffer.write(view).map(|()| Staged::OnDevice(buffer))
    }
}

impl<'s, T: Element> Staged<'s, T> {
    /// Like [`Staging::on_device`], for an algorithm with a buffer to spare. `None` means that the input is now there.
    pub(crate) fn or_copied_to<'a: 's, D: Dimension>(
        buffer: &mut Memory<T>,
        input: ArrayInput<'a, T, D>,
        shape: &[usize],
        what: &str,
    ) -> Result<Option<Self>> {
        match Self::without_copy(buffer.device(), input, shape, what)? {
            Ok(staged) => Ok(Some(staged)),
            Err(view) => buffer.write(view).map(|()| None),
        }
    }

    /// Checks the input, and hands it back if the device cannot read it where it is.
    fn without_copy<'a: 's, D: Dimension>(
        device: &Device,
        input: ArrayInput<'a, T, D>,
        shape: &[usize],
        what: &str,
    ) -> Result<Result<Self, ArrayView<'a, T, D>>> {
        input.ensure_fits(device, shape, what)?;
        let view = match input {
            ArrayInput::Device(view) => return Ok(Ok(Self::OnDevice(view.memory))),
            ArrayInput::Host(view) => view,
        };
        let Some(values) = view.to_slice().filter(|values| Memory::can_read_in_place(device, values)) else {
            return Ok(Err(view));
        };
        // SAFETY: `Staged` gives only shared access, and waits for the device before the borrow of `values` ends.
        unsafe { Memory::in_place(device, values) }.map(|memory| Ok(Self::InPlace(memory)))
    }
}

impl<T: Element> Deref for Staged<'_, T> {
    type Target = Memory<T>;

    fn deref(&self) -> &Memory<T> {
        match self {
            Self::OnDevice(memory) => memory,
            Self::InPlace(memory) => memory,
        }
    }
}

impl<T: Element> Drop for Staged<'_, T> {
    fn drop(&mut self) {
        if let Self::InPlace(memory) = self
            && let Err(error) = memory.device().finish()
        {
            log::warn!("{error}");
        }
    }
}
