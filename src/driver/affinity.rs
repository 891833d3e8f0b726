//! Gives each of POCL's threads a core of its own, on a small Linux machine.
//!
//! A launch wakes a thread for each core while the caller still holds one, so two often start on the same core and stay
//! there for milliseconds. With two cores that halves the speed of short launches.

use std::ffi::c_void;
use std::ptr::{null, null_mut};
use std::sync::{Condvar, Mutex, Once, PoisonError};
use std::time::Duration;

use ocl::ffi;

use super::device::properties::Properties;
use super::lock;
use super::runtime::status::{Owned, check, guarded};
use crate::Result;

/// With more, one idle core costs little, and processes that share the machine lose more by being bound.
const MOST_CORES: usize = 4;
/// Threads that are busy for longer than this all stay unbound.
const PATIENCE: Duration = Duration::from_millis(200);

/// Each thread waits here for the others, so that none takes two cores.
struct Meeting {
    free_cores: Vec<usize>,
    is_abandoned: bool,
}

static MEETING: Mutex<Meeting> = Mutex::new(Meeting { free_cores: Vec::new(), is_abandoned: false });
static ARRIVAL: Condvar = Condvar::new();

/// Binds the threads if there is one for each core that the caller may use, and `POCL_AFFINITY` leaves it open. The
/// variable itself would do the same, but a library cannot soundly set it.
pub(super) fn bind_threads(context: &ocl::Context, hardware: ocl::Device, properties: &Properties) {
    static ONCE: Once = Once::new();
    let cores = allowed_cores();
    let gains = (2..=MOST_CORES).contains(&cores.len()) && cores.len() == properties.compute_units;
    if properties.is_pocl() && properties.is_cpu() && gains && std::env::var_os("POCL_AFFINITY").is_none() {
        ONCE.call_once(|| {
            lock(&MEETING).free_cores = cores;
            if let Err(error) = call_threads(context, hardware, properties.compute_units) {
                log::info!("POCL's threads stay unbound: {error}");
            }
        });
    }
}

fn allowed_cores() -> Vec<usize> {
    // SAFETY: zeros are an empty set, the call is given the set's size, and each index is within it.
    unsafe {
        let mut set: libc::cpu_set_t = std::mem::zeroed();
        libc::sched_getaffinity(0, size_of_val(&set), &mut set);
        (0..libc::CPU_SETSIZE as usize).filter(|&core| libc::CPU_ISSET(core, &set)).collect()
    }
}

/// Native kernels run on the runtime's threads, and those of separate queues at the same time.
fn call_threads(context: &ocl::Context, hardware: ocl::Device, count: usize) -> Result<()> {
    const ACTION: &str = "binding threads";
    let new_queue = |_| guarded(ACTION, || ocl::Queue::new(context, hardware, None)).map(Owned::new);
    let queues = (0..count).map(new_queue).collect::<Result<Vec<_>>>()?;
    for queue in queues.iter().map(|queue| queue.as_core().as_ptr()) {
        // SAFETY: the queue is alive, and the function takes no arguments and uses only statics.
        let status = unsafe {
            ffi::clEnqueueNativeKernel(queue, Some(take_core), null_mut(), 0, 0, null(), null(), 0, null(), null_mut())
        };
        check(status, ACTION)?;
    }
    queues.iter().try_for_each(|queue| guarded(ACTION, || queue.finish()))
}

extern "C" fn take_core(_: *mut c_void) {
    let mut meeting = lock(&MEETING);
    let Some(core) = meeting.free_cores.pop() else { return };
    ARRIVAL.notify_all();
    let (mut meeting, wait) = ARRIVAL
        .wait_timeout_while(meeting, PATIENCE, |meeting| !meeting.free_cores.is_empty() && !meeting.is_abandoned)
        .unwrap_or_else(PoisonError::into_inner);
    meeting.is_abandoned |= wait.timed_out();
    if !meeting.is_abandoned {
        // SAFETY: as in `allowed_cores`, which gave the index. A failure leaves the thread unbound.
        unsafe {
            let mut set: libc::cpu_set_t = std::mem::zeroed();
            libc::CPU_SET(core, &mut set);
            libc::sched_setaffinity(0, size_of_val(&set), &set);
        }
    }
}
