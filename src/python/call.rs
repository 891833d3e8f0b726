//! Runs library calls without the GIL, and copes with threads, Ctrl-C, `fork` and the interpreter's exit.

use std::cell::Cell;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Mutex, OnceLock, PoisonError};
use std::thread::{self, ThreadId};
use std::time::{Duration, Instant};

use clathra::{Error, Result, anyhow};
use pyo3::prelude::*;

use crate::errors::to_python;

/// Taking the GIL from a busy thread costs 5 ms, so signals are looked for only this often.
const SIGNAL_INTERVAL: Duration = Duration::from_millis(50);
/// A daemon thread's callback may block for ever, and must not keep the process from ending.
const LONGEST_WAIT_AT_EXIT: Duration = Duration::from_secs(30);

static FIRST_PROCESS: OnceLock<u32> = OnceLock::new();
static EXITING_THREAD: OnceLock<ThreadId> = OnceLock::new();
static THREADS_AT_WORK: AtomicUsize = AtomicUsize::new(0);

thread_local! {
    /// When this thread last looked for signals; `None` outside a call.
    static LAST_CHECK: Cell<Option<Instant>> = const { Cell::new(None) };
}

/// Does `work` with the GIL released.
pub fn call<R: Send>(py: Python<'_>, work: impl FnOnce() -> Result<R> + Send) -> PyResult<R> {
    let result = py.detach(|| {
        // Neither the runtime's threads nor the library's survive `fork`, and a lock may be held for ever.
        if is_forked() {
            return Err(Error::Unsupported(
                "clathra cannot be used in a child made by fork after its parent has used it; start processes with \
                 multiprocessing.get_context(\"spawn\")"
                    .into(),
            ));
        }
        // A callback's own call is nested in one that is counted already.
        let _at_work = LAST_CHECK.get().is_none().then(AtWork::start);
        clathra::driver::interruptible(check_signals, work)
    });
    result.map_err(|error| to_python(py, error))
}

fn is_forked() -> bool {
    *FIRST_PROCESS.get_or_init(std::process::id) != std::process::id()
}

fn is_left_behind() -> bool {
    EXITING_THREAD.get().is_some_and(|&exiting| exiting != thread::current().id())
}

fn check_signals() -> anyhow::Result<()> {
    anyhow::ensure!(!is_left_behind(), "the interpreter is exiting");
    if LAST_CHECK.get().is_some_and(|last| last.elapsed() >= SIGNAL_INTERVAL) {
        Python::attach(|py| py.check_signals())?;
        LAST_CHECK.set(Some(Instant::now()));
    }
    Ok(())
}

/// Counts a thread as inside the library. Once the interpreter exits, daemon threads stop here for good.
struct AtWork;

impl AtWork {
    fn start() -> Self {
        THREADS_AT_WORK.fetch_add(1, SeqCst);
        LAST_CHECK.set(Some(Instant::now()));
        if is_left_behind() {
            drop(Self);
        }
        Self
    }
}

impl Drop for AtWork {
    fn drop(&mut self) {
        LAST_CHECK.set(None);
        THREADS_AT_WORK.fetch_sub(1, SeqCst);
        while is_left_behind() {
            thread::park();
        }
    }
}

/// For `atexit`: ends other threads' calls and waits for all devices. A runtime that is still at work crashes the exit.
#[pyfunction]
pub fn end_calls(py: Python<'_>) {
    if is_forked() {
        return;
    }
    py.detach(|| {
        EXITING_THREAD.get_or_init(|| thread::current().id());
        let start = Instant::now();
        while THREADS_AT_WORK.load(SeqCst) > 0 && start.elapsed() < LONGEST_WAIT_AT_EXIT {
            thread::sleep(Duration::from_millis(1));
        }
        crate::device::finish_all();
    });
}

/// A value that threads use in turn. Lock it only inside [`call`], or a callback could wait for the GIL for ever.
pub struct InTurn<T> {
    value: Mutex<T>,
    holder: Mutex<Option<ThreadId>>,
}

impl<T> InTurn<T> {
    pub fn new(value: T) -> Self {
        Self { value: Mutex::new(value), holder: Mutex::default() }
    }

    pub fn with<R>(&self, work: impl FnOnce(&mut T) -> Result<R>) -> Result<R> {
        let (holder, own) = (|| self.holder.lock().unwrap_or_else(PoisonError::into_inner), thread::current().id());
        if *holder() == Some(own) {
            return Err(Error::InvalidInput("a callback cannot use the object whose run called it".into()));
        }
        let mut value = self.value.lock().unwrap_or_else(PoisonError::into_inner);
        *holder() = Some(own);
        let result = work(&mut value);
        *holder() = None;
        result
    }
}
