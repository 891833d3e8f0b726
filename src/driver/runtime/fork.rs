//! Notices when the process is a child made by `fork`.

use std::sync::atomic::{AtomicBool, Ordering};

use crate::Result;

static FORKED: AtomicBool = AtomicBool::new(false);

/// Starts to watch for `fork`, where the system has it.
pub(crate) fn watch() {
    #[cfg(unix)]
    {
        extern "C" fn mark_forked() {
            FORKED.store(true, Ordering::Relaxed);
        }
        static INSTALL: std::sync::Once = std::sync::Once::new();
        // SAFETY: the handler is a plain function that lives as long as the process and does not unwind.
        INSTALL.call_once(|| _ = unsafe { libc::pthread_atfork(None, None, Some(mark_forked)) });
    }
}

/// A runtime's worker threads do not survive `fork`, so any call in the child would hang.
pub(crate) fn ensure_not_forked() -> Result<()> {
    ensure_supported!(
        !FORKED.load(Ordering::Relaxed),
        "OpenCL cannot be used in a child made by fork after it has started; fork first, or start a new program"
    );
    Ok(())
}
