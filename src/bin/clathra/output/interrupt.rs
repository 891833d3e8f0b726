//! Holds back Ctrl-C while a temporary file exists, so that the file is removed before the process ends.

use std::io::{self, Write};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, OnceLock};

use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::{flag, low_level};

pub struct Interrupt {
    ends_at_once: Arc<AtomicBool>,
    /// The signal that was held back, or 0.
    pending: Arc<AtomicUsize>,
}

impl Interrupt {
    /// Call it before a device is opened. POCL's compiler installs handlers that pass a signal on only to older ones.
    pub fn new() -> io::Result<Self> {
        // All share their flags, or one destination's handler would end the process while another is written.
        static FLAGS: OnceLock<(Arc<AtomicBool>, Arc<AtomicUsize>)> = OnceLock::new();
        let (ends_at_once, pending) = FLAGS.get_or_init(|| (Arc::new(true.into()), Arc::default())).clone();
        for signal in [SIGINT, SIGTERM] {
            flag::register_conditional_default(signal, Arc::clone(&ends_at_once))?;
            flag::register_usize(signal, Arc::clone(&pending), signal as usize)?;
        }
        Ok(Self { ends_at_once, pending })
    }

    /// A signal during `work` takes effect after it.
    pub fn defer(&self, work: impl FnOnce() -> io::Result<()>) -> io::Result<()> {
        self.ends_at_once.store(false, SeqCst);
        let result = work();
        self.ends_at_once.store(true, SeqCst);
        match self.pending.load(SeqCst) {
            0 => result,
            signal => low_level::emulate_default_handler(signal as i32),
        }
    }

    /// A writer that fails once a signal is held back.
    pub fn watch(&self, writer: impl Write) -> impl Write {
        Watched { writer, pending: &self.pending }
    }
}

struct Watched<'a, W> {
    writer: W,
    pending: &'a AtomicUsize,
}

impl<W: Write> Write for Watched<'_, W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        match self.pending.load(SeqCst) {
            0 => self.writer.write(&bytes[..bytes.len().min(1 << 24)]),
            _ => Err(io::Error::other("interrupted")),
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        self.writer.flush()
    }
}
