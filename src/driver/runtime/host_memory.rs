//! Refuses work that the host's memory cannot hold, before the allocator aborts or the system ends the process.

use rayon::prelude::*;
use sysinfo::System;

use crate::{Error, Result};

/// Asking the system takes about 100 us, so smaller requests are not checked.
const LEAST_CHECKED_BYTES: usize = 32 << 20;
/// Address space that stays free for the runtime's compiler, which aborts if it cannot allocate.
const HEADROOM_BYTES: usize = 128 << 20;
pub(crate) const HUGE_PAGE: usize = 2 << 20;

/// Fails unless the host can hold `bytes` more, within any limit on the process or its container. `what` is the
/// subject of the message.
pub(crate) fn ensure_host_room(bytes: usize, what: impl std::fmt::Display) -> Result<()> {
    if bytes < LEAST_CHECKED_BYTES {
        return Ok(());
    }
    let refuse = |limit: &str| {
        let mebibytes = bytes.div_ceil(1 << 20);
        Err(Error::OutOfMemory(format!("the host has no room for {what}: {mebibytes} MiB are needed, {limit}")))
    };
    if let Some(free) = free_bytes().filter(|&free| bytes as u64 > free) {
        return refuse(&format!("but {} MiB of memory are free", free >> 20));
    }
    // A limit on address space (`ulimit -v`) shows when reserving, which touches no page.
    let mut probe = Vec::<u8>::new();
    let reserved = probe.try_reserve_exact(bytes.saturating_add(HEADROOM_BYTES));
    std::hint::black_box(probe);
    reserved.or_else(|_| refuse("which is more memory than this process may take"))
}

/// A vector of zeros, or an error that names it as `what` if the host has no room.
pub(crate) fn host_zeros<T: bytemuck::Zeroable>(count: usize, what: &str) -> Result<Vec<T>> {
    let what = format!("the {count} values of {what}");
    ensure_host_room(count.saturating_mul(size_of::<T>()), &what)?;
    // The system zeroes a large block page by page, on whichever thread first writes it.
    let mut zeros =
        bytemuck::try_zeroed_vec(count).map_err(|()| Error::OutOfMemory(format!("the host has no room for {what}")))?;
    advise_huge_pages(&mut zeros);
    Ok(zeros)
}

/// An empty vector with room for `count` values in huge pages, or an error that names it as `what`.
pub(crate) fn host_reserve<T>(count: usize, what: &str) -> Result<Vec<T>> {
    let mut room = Vec::new();
    room.try_reserve_exact(count).map_err(|_| Error::OutOfMemory(format!("the host has no room for {what}")))?;
    advise_huge_pages(room.spare_capacity_mut());
    Ok(room)
}

/// Like [`host_zeros`], with these values, which all threads write.
pub(crate) fn host_collect<T: Send>(values: impl IndexedParallelIterator<Item = T>, what: &str) -> Result<Vec<T>> {
    let what = format!("the {} values of {what}", values.len());
    ensure_host_room(values.len().saturating_mul(size_of::<T>()), &what)?;
    let mut all = host_reserve(values.len(), &what)?;
    // Two threads that fault one huge page in would both clear one.
    values.with_min_len(HUGE_PAGE / size_of::<T>().max(1)).collect_into_vec(&mut all);
    Ok(all)
}

/// Asks Linux for huge pages. With small ones, faulting a new block in takes longer than copying into it.
fn advise_huge_pages<T>(block: &mut [T]) {
    let start = block.as_mut_ptr().cast::<u8>();
    let skipped = start.addr().next_multiple_of(HUGE_PAGE) - start.addr();
    let bytes = size_of_val(block).saturating_sub(skipped) / HUGE_PAGE * HUGE_PAGE;
    if bytes > 0 {
        // SAFETY: the range lies within `block`, and the advice changes no value. A refusal only costs time.
        #[cfg(target_os = "linux")]
        let _ = unsafe { libc::madvise(start.add(skipped).cast(), bytes, libc::MADV_HUGEPAGE) };
    }
}

/// The memory of the container that the process runs in, if there is one.
pub(crate) fn container_bytes() -> Option<u64> {
    Some(system()?.cgroup_limits()?.total_memory)
}

fn free_bytes() -> Option<u64> {
    let system = system()?;
    // A container's own count of free memory leaves out cached files, which it can drop.
    let in_container = system.cgroup_limits().map_or(u64::MAX, |limits| limits.total_memory.saturating_sub(limits.rss));
    Some(system.available_memory().min(in_container) + system.free_swap())
}

/// `None` where the system does not describe its memory.
fn system() -> Option<System> {
    let mut system = System::new();
    system.refresh_memory();
    (system.total_memory() > 0).then_some(system)
}
