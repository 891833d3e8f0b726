//! A linear map that the caller supplies, in place of a matrix or of a preconditioner.

use std::fmt;
use std::sync::{Arc, Mutex};

use crate::driver::lock;
use crate::{Device, DeviceArray, Error, Result, Value};

type Apply<T> = dyn FnMut(&DeviceArray<T>, &mut DeviceArray<T>) -> anyhow::Result<()> + Send;

/// The caller's own linear map. Clones share it.
#[derive(Clone)]
pub struct Operator<T: Value>(Arc<Mutex<Apply<T>>>);

impl<T: Value> Operator<T> {
    /// `apply(x, y)` overwrites y with the map of x. It need only queue its work on the [`Device::queue`]. The solver
    /// runs ahead of its convergence checks, so there can be a few more calls than iterations.
    pub fn new(apply: impl FnMut(&DeviceArray<T>, &mut DeviceArray<T>) -> anyhow::Result<()> + Send + 'static) -> Self {
        Self(Arc::new(Mutex::new(apply)))
    }

    fn apply(&self, x: &DeviceArray<T>, y: &mut DeviceArray<T>) -> Result<()> {
        let result = lock(&self.0)(x, y);
        // The closure can put another array in y's place, and the kernels after it rely on the length.
        if y.len() != x.len() || y.device() != x.device() {
            let found = format!("{:?}", std::mem::replace(y, x.try_clone()?));
            return Err(invalid!("an operator must leave its result as {x:?}, but left {found}"));
        }
        result.map_err(Error::Callback)
    }
}

impl<T: Value> fmt::Debug for Operator<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Operator").finish_non_exhaustive()
    }
}

/// Applies an [`Operator`] to several vectors in one array, by copying each in turn into an array of its own.
pub(crate) struct Splitter<T: Value>(Option<[DeviceArray<T>; 2]>);

impl<T: Value> Splitter<T> {
    pub(crate) fn new(device: &Device, length: usize, vectors: usize) -> Result<Self> {
        let one = || DeviceArray::zeros(device, length);
        Ok(Self(if vectors == 1 { None } else { Some([one()?, one()?]) }))
    }

    pub(crate) fn apply(&mut self, operator: &Operator<T>, x: &DeviceArray<T>, y: &mut DeviceArray<T>) -> Result<()> {
        let Some([input, output]) = &mut self.0 else { return operator.apply(x, y) };
        let length = input.len();
        (0..x.len()).step_by(length.max(1)).try_for_each(|first| {
            input.memory_mut().copy_range(0, x.memory(), first..first + length)?;
            operator.apply(input, output)?;
            y.memory_mut().copy_range(first, output.memory(), 0..length)
        })
    }
}
