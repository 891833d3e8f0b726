//! Turns OpenCL status codes, and `ocl`'s panics, into errors.
//!
//! `ocl` panics on a status that it does not know, and unwraps in `Drop`. So calls made per launch go through
//! `ocl::ffi` and [`check`], the rest through [`guarded`], and `ocl` objects are held in an [`Owned`].

use std::mem::ManuallyDrop;
use std::ops::{Deref, DerefMut};
use std::panic::{AssertUnwindSafe, catch_unwind};

use ocl::core::Status;

use super::fork;
use crate::{Error, Result};

/// Turns the status of a raw call into a result. `action` continues "OpenCL failed while".
pub(crate) fn check(status: i32, action: &str) -> Result<()> {
    if status == 0 { Ok(()) } else { Err(failure(status, action)) }
}

pub(crate) fn failure(status: i32, action: &str) -> Error {
    let message = format!("{} (status {status})", meaning(status));
    if status == Status::CL_MEM_OBJECT_ALLOCATION_FAILURE as i32 || status == Status::CL_OUT_OF_HOST_MEMORY as i32 {
        return Error::OutOfMemory(format!("memory ran out while {action}: {message}; use a smaller problem"));
    }
    Error::OpenCl { action: action.into(), status: Some(status), message }
}

fn meaning(status: i32) -> &'static str {
    match status {
        -2 => "the device is not available",
        -3 => "the device has no compiler",
        -4 => "the device could not allocate a buffer",
        -5 => "the device is out of resources, or a kernel faulted",
        -6 => "the runtime could not allocate host memory",
        -14 => "an earlier command failed",
        -30 => "a value is invalid",
        -36 => "the queue is invalid, perhaps because a kernel faulted",
        -43 => "the compiler's options are invalid",
        -46 => "the program has no such kernel",
        -51 => "an argument has the wrong size",
        -54 | -55 => "the work-group size is invalid",
        -61 => "the buffer size is invalid",
        -9999 => "a kernel accessed memory out of bounds",
        _ => "see the runtime's list of status codes",
    }
}

/// Runs a call into `ocl`, catching its panics.
pub(crate) fn guarded<T>(action: &str, call: impl FnOnce() -> ocl::Result<T>) -> Result<T> {
    fork::ensure_not_forked()?;
    let message = match catch_unwind(AssertUnwindSafe(call)) {
        Ok(Ok(value)) => return Ok(value),
        Ok(Err(error)) => match error.api_status() {
            Some(status) => return Err(failure(status as i32, action)),
            None => error.to_string(),
        },
        Err(panic) => panic.downcast_ref::<String>().cloned().unwrap_or_else(|| "the runtime gave no reason".into()),
    };
    Err(Error::OpenCl { action: action.into(), status: None, message })
}

/// An `ocl` object whose release cannot panic, and is skipped in a forked child, where it would hang.
pub(crate) struct Owned<T>(ManuallyDrop<T>);

impl<T> Owned<T> {
    pub(crate) fn new(object: T) -> Self {
        Self(ManuallyDrop::new(object))
    }
}

impl<T> Deref for Owned<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.0
    }
}

impl<T> DerefMut for Owned<T> {
    fn deref_mut(&mut self) -> &mut T {
        &mut self.0
    }
}

impl<T> Drop for Owned<T> {
    fn drop(&mut self) {
        let released = guarded("releasing an object", || {
            // SAFETY: this is the only drop of the object, and `self` is not used afterwards.
            unsafe { ManuallyDrop::drop(&mut self.0) };
            Ok(())
        });
        if let Err(error) = released {
            log::warn!("{error}");
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn unknown_statuses_and_panics_in_ocl_become_errors() {
        assert!(matches!(check(-71, "testing"), Err(Error::OpenCl { status: Some(-71), .. })));
        assert!(matches!(check(-4, "testing"), Err(Error::OutOfMemory(_))));
        let status = -1002;
        let caught = guarded::<()>("testing", || panic!("Invalid error code: '{status}'"));
        assert!(caught.unwrap_err().to_string().contains("-1002"));

        struct FailsToRelease;
        impl Drop for FailsToRelease {
            fn drop(&mut self) {
                panic!("release failed");
            }
        }
        assert!(catch_unwind(|| drop(Owned::new(FailsToRelease))).is_ok());
    }
}
