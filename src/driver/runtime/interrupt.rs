//! Lets a caller end long work, as Ctrl-C does in Python.

use std::cell::Cell;

use crate::{Error, Result};

type Check = fn() -> anyhow::Result<()>;

thread_local! {
    static CHECK: Cell<Option<Check>> = const { Cell::new(None) };
}

/// Does `work`, whose long calls on this thread ask `check` now and then whether to go on. An error from `check` ends
/// such a call with [`Error::Callback`], and leaves its base ready for another run.
///
/// Solves, multigrid's set-up, sums of structure factors and the matched filter ask. Do not use it around the
/// collective calls of MPI ranks, which must all end together.
pub fn interruptible<R>(check: fn() -> anyhow::Result<()>, work: impl FnOnce() -> R) -> R {
    struct Restore(Option<Check>);
    impl Drop for Restore {
        fn drop(&mut self) {
            CHECK.set(self.0);
        }
    }
    let _outer = Restore(CHECK.replace(Some(check)));
    work()
}

/// Fails if the caller of [`interruptible`] wants the work to end.
pub(crate) fn poll_interrupt() -> Result<()> {
    CHECK.get().map_or(Ok(()), |check| check().map_err(Error::Callback))
}

pub(crate) fn is_interruptible() -> bool {
    CHECK.get().is_some()
}
