//! Thresholds and clusters complex series, as a gravitational-wave search does with its signal-to-noise ratio.
//!
//! The **power** of a sample is `re*re + im*im` in `f32`, each operation rounded, but with no overflow or underflow; a
//! NaN counts as 0. A sample is **loud** when its power is strictly above the squared threshold. The series consists
//! of **blocks** of one window, and a block's **peak** is its earliest sample of greatest power. A [`Mode`] says which
//! samples become triggers.
//!
//! ```
//! use clathra::peaks::{Peaks, Shape};
//! use clathra::{Base, Device, num_complex::Complex32};
//!
//! let mut series = vec![Complex32::ZERO; 1000];
//! series[420] = Complex32::new(6.0, 8.0);
//! series[510] = Complex32::new(7.0, 0.0);
//!
//! let mut peaks = Base::new(&Device::best()?, Peaks::new())?.pin(Shape::new(series.len(), 100))?;
//! let triggers = peaks.run(&series, 5.5)?;
//! assert_eq!(triggers.iter().map(|trigger| trigger.index).collect::<Vec<_>>(), [420]);
//! # Ok::<(), clathra::Error>(())
//! ```

mod algorithm;
mod findchirp;
mod launch;
mod layout;
mod plan;
mod selector;
mod settings;
mod threshold;
mod trigger_list;

pub use algorithm::find;
pub use plan::Plan;
pub use settings::{Mode, Peaks, Shape};
pub use threshold::{Squaring, Thresholds};
pub use trigger_list::Trigger;

pub(crate) use layout::{Layout, Problem};
pub(crate) use selector::{POWER, SERIES, Selector};
