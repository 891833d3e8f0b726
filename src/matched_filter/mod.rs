//! The inner loop of a gravitational-wave search: from a bank of templates to triggers, with the SNR series kept on the
//! device. The method is that of FINDCHIRP (Allen et al., Phys. Rev. D 85, 122006, 2012).
//!
//! For a template h, with sums over the band:
//!
//! ```text
//! sigmasq = 4 df sum |h[k]|^2 / psd[k]
//! snr[n]  = 4 df / sqrt(sigmasq) sum conj(h[k]) data[k] / psd[k] exp(2 pi i k n / N)
//! ```
//!
//! ```
//! use clathra::matched_filter::{Bank, MatchedFilter, Search};
//! use clathra::num_complex::Complex64;
//! use clathra::{Base, Device, ndarray::Array2};
//!
//! // A click at sample 100 of 1024, and a template for a click at sample 0.
//! let data: Vec<_> = (0..513).map(|k| Complex64::cis(-std::f64::consts::TAU * (100 * k) as f64 / 1024.0)).collect();
//! let (templates, psd) = (Array2::from_elem((1, 513), Complex64::ONE), vec![1.0; 513]);
//!
//! let filter = Base::new(&Device::best()?, MatchedFilter::new(1.0, 112.0))?;
//! // A click is so short that hardly any samples wrap round.
//! let search = Search::new(64).range(16..1008);
//! let triggers = filter.load(Bank::new(&templates, &psd))?.pin(search)?.run(&data, 8.0)?;
//! assert_eq!((triggers.len(), triggers[0].index), (1, 100));
//! assert!((triggers[0].snr.re - 40.0).abs() < 1e-3);
//! # Ok::<(), clathra::Error>(())
//! ```

mod algorithm;
mod bank;
mod chisq;
mod correlator;
mod data;
mod launch;
mod loaded;
mod noise;
mod plan;
mod power;
#[cfg(feature = "mpi")]
mod ranks;
mod reweight;
mod rows;
mod scale;
mod settings;
mod streaming;
mod trigger;

pub use algorithm::{Progress, search};
pub use bank::Bank;
pub use plan::Plan;
pub use settings::{MatchedFilter, Search};
pub use trigger::Trigger;

pub(crate) use chisq::Chisq;
pub(crate) use correlator::{Correlator, series_layout};
pub(crate) use launch::Callback;
pub(crate) use plan::CPU_BATCH_BYTES;
pub(crate) use power::{Measured, PowerSums, SMALLEST_POWER};
pub(crate) use rows::{Operands, ROW_ALIGNMENT, Rows};
