//! A search for compact binaries in gravitational-wave strain, with the steps and the answers of `pycbc_inspiral`
//! (Allen et al., Phys. Rev. D 85, 122006, 2012; Usman et al., Class. Quantum Grav. 33, 215004, 2016).
//!
//! ```
//! use clathra::gw::{self, Approximant, Conditioning, PsdSource, Search, Segmentation, Strain, Template, Welch};
//! # fn find(samples: Vec<f64>) -> clathra::Result<()> {
//! let device = clathra::Device::best()?;
//! let strain = Strain::new(samples, 4096.0, 1126259446.0)?;
//! let (strain, _) = Conditioning::new().high_pass(15.0).sample_rate(2048.0).pad(2.0).apply(&device, &strain)?;
//! let psd = PsdSource::Welch(Welch::new(4.0, 2.0));
//! let segments = Segmentation::new(16.0, 5.0, 2.0).apply(&device, &strain, &psd, 25.0)?;
//!
//! let bank = [Template::new(Approximant::ImrPhenomD, 36.0, 29.0)];
//! for trigger in gw::search(&device, Search::new(6.0).chisq_bins(8), &segments, &bank)? {
//!     println!("GPS {:.3}: re-weighted SNR {:.1}", trigger.end_time, trigger.newsnr);
//! }
//! # Ok(()) }
//! ```
//!
//! For templates of your own, pass the spectra and PSDs of the [`Segments`] to a
//! [`MatchedFilter`](crate::matched_filter::MatchedFilter).

mod cluster;
mod data;
mod search;
mod waveform;

pub use data::{
    Autogating, Average, Conditioning, Gate, Psd, PsdSource, Segment, Segmentation, Segments, Strain, Truncation, Welch,
};
pub use search::{BankSize, Search, Trigger, newsnr, search};
pub use waveform::{Approximant, Template, waveforms};
