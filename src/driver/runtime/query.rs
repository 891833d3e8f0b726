//! Reads the answers of OpenCL's `clGet*Info` calls.

use std::ffi::c_void;
use std::ptr::null_mut;

/// A `clGet*Info` call whose object and parameter name are bound. It takes the last three arguments.
pub(crate) trait Query: Fn(usize, *mut c_void, *mut usize) -> i32 {}
impl<F: Fn(usize, *mut c_void, *mut usize) -> i32> Query for F {}

/// A numeric answer, or `None` if the runtime has none.
pub(crate) fn number<T: Default>(query: impl Query) -> Option<T> {
    let mut value = T::default();
    (query(size_of::<T>(), (&raw mut value).cast(), null_mut()) == 0).then_some(value)
}

/// A textual answer, or `None` if the runtime has none.
pub(crate) fn text(query: impl Query) -> Option<String> {
    let mut size = 0;
    if query(0, null_mut(), &mut size) != 0 {
        return None;
    }
    let mut bytes = vec![0u8; size.max(1)];
    (query(bytes.len(), bytes.as_mut_ptr().cast(), null_mut()) == 0)
        .then(|| String::from_utf8_lossy(&bytes).trim_matches(|c: char| c == '\0' || c.is_whitespace()).to_owned())
}
