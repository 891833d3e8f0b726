//! What the process does around OpenCL: `fork` and `exit`.

use std::ffi::c_int;
use std::sync::Once;
use std::sync::atomic::{AtomicBool, Ordering};

use crate::Result;

static FORKED: AtomicBool = AtomicBool::new(false);

unsafe extern "C" {
    fn atexit(handler: extern "C" fn()) -> c_int;
    #[cfg(unix)]
    fn pthread_atfork(
        prepare: Option<extern "C" fn()>,
        parent: Option<extern "C" fn()>,
        child: Option<extern "C" fn()>,
    ) -> c_int;
}

/// Installs the handlers. Call it once the runtimes are loaded: exit handlers run last in, first out, and ours must
/// come before theirs.
pub(super) fn watch() {
    static INSTALL: Once = Once::new();
    // SAFETY: both handlers are plain functions that live as long as the process and do not unwind.
    INSTALL.call_once(|| unsafe {
        atexit(finish_queues);
        #[cfg(unix)]
        pthread_atfork(None, None, Some(mark_forked));
    });
}

/// A runtime's worker threads do not survive `fork`, so any call in the child would hang.
pub(super) fn ensure_not_forked() -> Result<()> {
    ensure_supported!(
        !FORKED.load(Ordering::Relaxed),
        "OpenCL cannot be used in a child made by fork after it has started; fork first, or start a new program"
    );
    Ok(())
}

#[cfg(unix)]
extern "C" fn mark_forked() {
    FORKED.store(true, Ordering::Relaxed);
}

/// POCL crashes if the process exits while it still compiles a launch, and `process::exit` runs no destructors.
extern "C" fn finish_queues() {
    if ensure_not_forked().is_ok() {
        super::device::finish_all();
    }
}
