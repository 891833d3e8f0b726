//! Gives POCL's threads stacks that hold a work-group's private memory.
//!
//! POCL keeps the private arrays of all of a group's work-items on one thread's stack, and crashes if they do not fit.
//! It reports 1024 private bytes for every kernel, so the need cannot be checked before a launch.

use std::mem::MaybeUninit;

/// Twice what 256 work-items need at 512 KiB each, NVIDIA's limit for private memory. This is address space: only the
/// pages that a kernel touches take memory.
const STACK_BYTES: usize = 256 << 20;

// Extensions of glibc and musl.
unsafe extern "C" {
    fn pthread_getattr_default_np(attributes: *mut libc::pthread_attr_t) -> libc::c_int;
    fn pthread_setattr_default_np(attributes: *const libc::pthread_attr_t) -> libc::c_int;
}

/// Threads that start during `start` get large stacks, unless they ask for a size or address space is limited.
pub(crate) fn with_large_stacks<R>(start: impl FnOnce() -> R) -> R {
    let is_unlimited = |resource| {
        let mut limit = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
        // SAFETY: the call writes one `rlimit`.
        unsafe { libc::getrlimit(resource, &mut limit) == 0 && limit.rlim_cur == libc::RLIM_INFINITY }
    };
    if !(is_unlimited(libc::RLIMIT_AS) && is_unlimited(libc::RLIMIT_DATA)) {
        return start();
    }
    let previous = change_default(|bytes| bytes.max(STACK_BYTES));
    let result = start();
    previous.and_then(|bytes| change_default(|_| bytes));
    result
}

/// Changes the stack size of new threads, and returns the previous one.
fn change_default(change: impl FnOnce(usize) -> usize) -> Option<usize> {
    let (mut attributes, mut bytes) = (MaybeUninit::uninit(), 0);
    let attributes = attributes.as_mut_ptr();
    // SAFETY: the first call initialises the attributes, and the last destroys them.
    unsafe {
        if pthread_getattr_default_np(attributes) != 0 {
            return None;
        }
        libc::pthread_attr_getstacksize(attributes, &mut bytes);
        libc::pthread_attr_setstacksize(attributes, change(bytes));
        pthread_setattr_default_np(attributes);
        libc::pthread_attr_destroy(attributes);
    }
    Some(bytes)
}
