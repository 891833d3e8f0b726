//! Counts of what a device has done.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

#[derive(Default)]
pub(crate) struct Counters {
    programs_built: AtomicU64,
    launches: AtomicU64,
    allocations: AtomicU64,
    bytes_in_use: AtomicU64,
    peak_bytes: AtomicU64,
    bytes_to_host: AtomicU64,
}

/// What a device has done since it was opened.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Usage {
    /// Programs compiled; those taken from the cache do not count.
    pub programs_built: u64,
    /// Kernels launched.
    pub launches: u64,
    /// Arrays allocated.
    pub allocations: u64,
    /// The size of the arrays that exist now.
    pub bytes_in_use: u64,
    /// The most that `bytes_in_use` has been.
    pub peak_bytes: u64,
    /// Data copied from the device to the host.
    pub bytes_to_host: u64,
}

impl Counters {
    pub(crate) fn usage(&self) -> Usage {
        Usage {
            programs_built: self.programs_built.load(Relaxed),
            launches: self.launches.load(Relaxed),
            allocations: self.allocations.load(Relaxed),
            bytes_in_use: self.bytes_in_use.load(Relaxed),
            peak_bytes: self.peak_bytes.load(Relaxed),
            bytes_to_host: self.bytes_to_host.load(Relaxed),
        }
    }

    pub(crate) fn built_program(&self) {
        self.programs_built.fetch_add(1, Relaxed);
    }

    pub(crate) fn launched(&self) {
        self.launches.fetch_add(1, Relaxed);
    }

    pub(crate) fn allocated(&self, bytes: u64) {
        self.allocations.fetch_add(1, Relaxed);
        self.peak_bytes.fetch_max(self.bytes_in_use.fetch_add(bytes, Relaxed) + bytes, Relaxed);
    }

    pub(crate) fn freed(&self, bytes: u64) {
        self.bytes_in_use.fetch_sub(bytes, Relaxed);
    }

    pub(crate) fn downloaded(&self, bytes: usize) {
        self.bytes_to_host.fetch_add(bytes as u64, Relaxed);
    }
}
