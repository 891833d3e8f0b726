//! What goes to standard error while the command works: notes, and on a terminal a spinner.

use std::io::IsTerminal;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread::JoinHandle;
use std::time::Duration;

use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};
use log::{Level, LevelFilter, Log, Metadata, Record};

/// The spinner appears after this time.
const DELAY: Duration = Duration::from_secs(1);
const TICK: Duration = Duration::from_millis(100);

pub struct Progress {
    bar: ProgressBar,
    /// Dropping the sender ends the thread.
    ticker: Option<(mpsc::Sender<()>, JoinHandle<()>)>,
}

impl Progress {
    pub fn start() -> Self {
        let style = ProgressStyle::with_template("{spinner} {msg} ({elapsed})")
            .unwrap_or_else(|_| ProgressStyle::default_spinner());
        let bar = ProgressBar::hidden().with_style(style);
        if log::set_logger(Box::leak(Box::new(Notes(bar.clone())))).is_ok() {
            let level = std::env::var("CLATHRA_LOG").ok().and_then(|level| level.parse().ok());
            log::set_max_level(level.unwrap_or(LevelFilter::Warn));
        }
        let ticker = std::io::stderr().is_terminal().then(|| {
            let ((sender, receiver), bar) = (mpsc::channel(), bar.clone());
            let is_still_working = move |wait| receiver.recv_timeout(wait) == Err(RecvTimeoutError::Timeout);
            let tick = move || {
                if is_still_working(DELAY) {
                    bar.set_draw_target(ProgressDrawTarget::stderr());
                    while is_still_working(TICK) {
                        bar.tick();
                    }
                }
            };
            (sender, std::thread::spawn(tick))
        });
        Self { bar, ticker }
    }

    /// Says what is being done now.
    pub fn stage(&self, message: impl Into<String>) {
        self.bar.set_message(message.into());
    }

    pub fn is_shown(&self) -> bool {
        self.ticker.is_some()
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        if let Some((sender, thread)) = self.ticker.take() {
            drop(sender);
            // A spinner that failed has nothing to clean up.
            let _ = thread.join();
        }
        self.bar.finish_and_clear();
    }
}

/// Prints the library's log above the spinner.
struct Notes(ProgressBar);

impl Log for Notes {
    fn enabled(&self, _: &Metadata<'_>) -> bool {
        true
    }

    fn log(&self, record: &Record<'_>) {
        let kind = if record.level() <= Level::Warn { "note" } else { "log" };
        self.0.suspend(|| super::output::remark(format_args!("{kind}: {}", record.args())));
    }

    fn flush(&self) {}
}
