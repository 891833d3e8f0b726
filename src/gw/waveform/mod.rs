//! Templates, from masses and spins.
//!
//! The host works out a template's coefficients in f64, as functions of u, the frequency times the total mass in
//! seconds. The device evaluates them at each bin.

mod binary;
mod coefficients;
pub(super) mod generator;
mod phenom_d;
mod taylor_f2;
pub(super) mod template;

pub use generator::waveforms;
pub use template::{Approximant, Template};
