//! The OpenCL runtime and the process around it: status codes, queries, `fork`, interrupts and host memory.

pub(super) mod fork;
pub(super) mod host_memory;
pub(super) mod interrupt;
pub(super) mod query;
#[cfg(target_os = "linux")]
pub(super) mod stacks;
pub(super) mod status;

/// Locks a mutex whose data stays valid if a holder panics.
pub(crate) fn lock<T: ?Sized>(mutex: &std::sync::Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
}
