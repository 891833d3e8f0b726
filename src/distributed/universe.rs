//! Starts and ends MPI so that a rank that fails ends the job.
//!
//! `MPI_Finalize` waits for all ranks. Called while `main` returns an error or unwinds, it would wait for ranks that
//! are themselves waiting for this one, and the error would never be printed. So MPI ends when the process exits: by
//! then the error is out, and the exit status is known.

use std::fmt;
use std::mem::ManuallyDrop;
use std::ops::{Deref, DerefMut};

use mpi::topology::SimpleCommunicator;
use mpi::traits::Communicator;
use mpi::{Threading, environment};

/// Starts MPI for a process with threads, of which only the calling one uses MPI. `None` if it was already started.
pub fn initialize() -> Option<Universe> {
    initialize_with_threading(Threading::Funneled).map(|(universe, _)| universe)
}

/// Like [`initialize`], and gives the level of threading that MPI provides. It asks for at least
/// [`Funneled`](Threading::Funneled), since OpenCL runtimes and this library start threads.
pub fn initialize_with_threading(threading: Threading) -> Option<(Universe, Threading)> {
    let (universe, provided) = environment::initialize_with_threading(threading.max(Threading::Funneled))?;
    let ranks = universe.world().duplicate();
    Some((Universe(ManuallyDrop::new(Started { ranks, universe })), provided))
}

/// A started MPI, with the methods of the `mpi` crate's [`Universe`](environment::Universe).
///
/// Once it is dropped, MPI is finalised when the process exits. If the exit status is not 0 and other ranks are still
/// running five seconds later, the whole job is aborted with that status.
pub struct Universe(ManuallyDrop<Started>);

/// Dropping it finalises MPI.
struct Started {
    /// A copy of the world, on which ranks tell each other that they are exiting.
    #[cfg_attr(not(all(target_os = "linux", target_env = "gnu")), expect(dead_code))]
    ranks: SimpleCommunicator,
    universe: environment::Universe,
}

impl Deref for Universe {
    type Target = environment::Universe;

    fn deref(&self) -> &Self::Target {
        &self.0.universe
    }
}

impl DerefMut for Universe {
    fn deref_mut(&mut self) -> &mut Self::Target {
        &mut self.0.universe
    }
}

impl Drop for Universe {
    fn drop(&mut self) {
        // SAFETY: the field is not used again.
        finalize_at_exit(unsafe { ManuallyDrop::take(&mut self.0) });
    }
}

impl fmt::Debug for Universe {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Universe of {} ranks", self.world().size())
    }
}

#[cfg(all(target_os = "linux", target_env = "gnu"))]
fn finalize_at_exit(started: Started) {
    use std::ffi::{c_int, c_void};
    use std::time::{Duration, Instant};

    use mpi::traits::CommunicatorCollectives;

    /// Ranks that fail together get this long to print their own errors and exit too.
    const GRACE: Duration = Duration::from_secs(5);

    unsafe extern "C" {
        fn on_exit(function: extern "C" fn(c_int, *mut c_void), argument: *mut c_void) -> c_int;
    }

    extern "C" fn finalize(status: c_int, started: *mut c_void) {
        // SAFETY: this is the box that was registered below, and the C library calls each handler once.
        let started = unsafe { Box::from_raw(started.cast::<Started>()) };
        let (mut barrier, start) = (started.ranks.immediate_barrier(), Instant::now());
        while let Err(pending) = barrier.test() {
            if status != 0 && start.elapsed() > GRACE {
                started.universe.world().abort(status);
            }
            barrier = pending;
            std::thread::sleep(Duration::from_millis(1));
        }
    }

    // SAFETY: the handler takes the box. Should registering fail, MPI is never finalised, and `mpirun` ends the job.
    unsafe { on_exit(finalize, Box::into_raw(Box::new(started)).cast()) };
}

/// Other C libraries do not pass the exit status to a handler, so only a panic can be told from success.
#[cfg(not(all(target_os = "linux", target_env = "gnu")))]
fn finalize_at_exit(started: Started) {
    if std::thread::panicking() {
        // `mpirun` ends the job when a rank exits without finalising.
        std::mem::forget(started);
    }
}
