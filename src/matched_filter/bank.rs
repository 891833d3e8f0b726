//! The caller's templates and PSD: their checks, and their whitening and normalisation on the host in `f64`.

use std::fmt;
use std::sync::Arc;

use ndarray::{ArrayView2, Ix2, Zip, s};
use num_complex::{Complex, Complex32, Complex64};
use rayon::prelude::*;

use super::chisq;
use super::noise::{Noise, ensure_psd_bins, on_host, to_double};
use super::settings::MatchedFilter;
use crate::driver::index_u32;
use crate::{ArrayInput, Real, Result, Value};

/// The data times a smaller gain could underflow.
const SMALLEST_GAIN: f64 = 1e-16;

/// Fills a slice with the first bins of the template of this number.
type ReadTemplate<'a> = dyn Fn(usize, &mut [Complex64]) -> Result<()> + Send + Sync + 'a;
type ReadNoise<'a> = dyn Fn(&MatchedFilter) -> Result<Noise> + Send + Sync + 'a;

/// Templates, and the PSD of the noise in which they are sought. Both may be `f32` or `f64`, on the host or the device.
///
/// They are whitened and normalised on the host in `f64`, so they may have any scale, that of plain strain included.
#[derive(Clone)]
pub struct Bank<'a> {
    /// The number of templates, and of bins in each.
    dim: (usize, usize),
    read_template: Arc<ReadTemplate<'a>>,
    psd_bins: usize,
    read_noise: Arc<ReadNoise<'a>>,
    edges: Option<ArrayView2<'a, usize>>,
    /// Set if MPI ranks have already checked this bank, to agree on an update before any of them makes it.
    pub(super) checked: Option<CheckedBank>,
}

impl<'a> Bank<'a> {
    /// One template a row, and the one-sided PSD, each with the N / 2 + 1 bins of a series of N samples.
    ///
    /// Within the band the PSD must be positive; infinity there is a notch. Outside it, values do not matter.
    pub fn new<T: Real, P: Real>(
        templates: impl Into<ArrayInput<'a, Complex<T>, Ix2>>,
        psd: impl Into<ArrayInput<'a, P>>,
    ) -> Self {
        let (templates, psd) = (templates.into(), psd.into());
        let dim = (templates.shape()[0], templates.shape()[1]);
        let read_template = Arc::new(move |template: usize, bins: &mut [Complex64]| {
            let mut copy;
            let row = match &templates {
                ArrayInput::Host(view) => view.slice(s![template, ..bins.len()]),
                ArrayInput::Device(view) => {
                    copy = vec![Complex::default(); bins.len()];
                    view.memory.read_at(template * dim.1, &mut copy)?;
                    copy[..].into()
                }
            };
            Zip::from(bins).and(row).for_each(|bin, value| *bin = to_double(value));
            Ok(())
        });
        let psd_bins = psd.shape()[0];
        let read_noise = Arc::new(move |filter: &MatchedFilter| on_host(&psd, |psd| Noise::new(filter, psd)));
        Self { dim, read_template, psd_bins, read_noise, edges: None, checked: None }
    }

    /// Computes the power chi-squared with the given bins. Each template has a row of ascending frequency bins, one
    /// more than there are chi-squared bins. This overrides [`MatchedFilter::chisq_bins`].
    #[must_use]
    pub fn chisq_edges(self, edges: impl Into<ArrayView2<'a, usize>>) -> Self {
        Self { edges: Some(edges.into()), ..self }
    }

    pub(super) fn check(&self, filter: &MatchedFilter) -> Result<CheckedBank> {
        let (count, bins) = self.dim;
        ensure_psd_bins(self.psd_bins, bins)?;
        let noise = (self.read_noise)(filter)?;
        index_u32(count, "the number of templates")?;
        let given = self.edges.map(|edges| chisq::checked_edges(edges, count, &noise)).transpose()?;
        let chisq_bins = self.edges.map_or(filter.chisq_bins.unwrap_or(0), |edges| edges.ncols() - 1);
        ensure_input!(
            chisq_bins <= noise.band.len(),
            "the band has {} frequency bins, too few for {chisq_bins} chi-squared bins",
            noise.band.len()
        );
        let has_given_edges = given.is_some();
        let measure = |spectrum: &mut Vec<Complex64>, template| {
            (self.read_template)(template, spectrum)?;
            let sigmasq = sigmasq(&noise, template, spectrum)?;
            let bins = if has_given_edges { 0 } else { chisq_bins };
            Ok((sigmasq, chisq::equal_power_edges(spectrum, &noise, bins)))
        };
        // Collected first, so that the error is always that of the first faulty template.
        let results: Vec<Result<_>> =
            (0..count).into_par_iter().map_init(|| vec![Complex64::ZERO; noise.band.end], measure).collect();
        let (sigmasq, edges): (_, Vec<_>) = results.into_iter().collect::<Result<_>>()?;
        Ok(CheckedBank { noise, sigmasq, chisq_bins, edges: given.unwrap_or_else(|| edges.concat()), has_given_edges })
    }

    /// Fills `rows` with the templates from `first` on, as the kernels read them: whitened, conjugated and normalised.
    pub(super) fn prepare(&self, checked: &CheckedBank, first: usize, rows: &mut [Complex32]) -> Result<()> {
        let noise = &checked.noise;
        let prepare = |spectrum: &mut Vec<Complex64>, (number, row): (usize, &mut [Complex32])| {
            (self.read_template)(first + number, spectrum)?;
            let norm = 4.0 * noise.delta_f / checked.sigmasq[first + number].sqrt();
            for bin in noise.band.clone() {
                let value = Complex32::from_complex((spectrum[bin] * noise.stored_weight(bin)).conj() * norm);
                // A notch may hide any value. The stand-in vanishes there too, and overflows if the notch ever goes.
                row[bin] = if value.is_finite() { value } else { f32::MAX.into() };
            }
            Ok(())
        };
        let rows = rows.par_chunks_mut(noise.row_length()).enumerate();
        rows.try_for_each_init(|| vec![Complex64::ZERO; noise.band.end], prepare)
    }
}

/// Whitens a template's `spectrum`, which ends with the band, and returns its power.
fn sigmasq(noise: &Noise, template: usize, spectrum: &mut [Complex64]) -> Result<f64> {
    // The power in bins whose gain single precision cannot hold.
    let mut lost = 0.0;
    for (bin, (value, &weight)) in spectrum.iter_mut().zip(&*noise.weights).enumerate() {
        *value = if weight > 0.0 { *value * weight } else { Complex64::ZERO };
        if weight < SMALLEST_GAIN * noise.stored_weight(bin) {
            lost += value.norm_sqr();
        }
    }
    let power = spectrum.iter().map(Complex::norm_sqr).sum::<f64>();
    let sigmasq = 4.0 * noise.delta_f * power;
    if sigmasq.is_normal() && lost <= f64::EPSILON * power {
        return Ok(sigmasq);
    }
    Err(match spectrum.iter().position(|value| !value.is_finite()) {
        Some(bin) => invalid!("template {template} must be finite inside the band, but is not in bin {bin}"),
        None if spectrum.iter().all(|&value| value == Complex64::ZERO) => {
            invalid!("template {template} has no power inside the band, bins {:?}", noise.band)
        }
        None if sigmasq.is_normal() => invalid!(
            "template {template} has its power where the PSD is over 1e56 times its least value in the band; narrow \
             the band, or mend the PSD"
        ),
        None if sigmasq.is_finite() => invalid!("the power of template {template} underflows; scale it"),
        None => invalid!("the power of template {template} overflows; scale it"),
    })
}

impl fmt::Debug for Bank<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Bank").field(&self.dim).finish()
    }
}

/// What the host keeps of a bank that has passed all checks.
#[derive(Clone)]
pub(super) struct CheckedBank {
    pub(super) noise: Noise,
    pub(super) sigmasq: Vec<f64>,
    /// 0 without a chi-squared.
    pub(super) chisq_bins: usize,
    /// `chisq_bins + 1` for each template, or none without a chi-squared.
    pub(super) edges: Vec<u32>,
    /// Whether the edges are the caller's, which a new PSD does not move.
    pub(super) has_given_edges: bool,
}

impl CheckedBank {
    pub(super) fn edges_at(&self, template: usize) -> &[u32] {
        &self.edges[template * (self.chisq_bins + 1)..][..self.chisq_bins + 1]
    }

    pub(super) fn edges_of(&self, template: usize) -> Option<Vec<usize>> {
        Some(self.edges.chunks(self.chisq_bins + 1).nth(template)?.iter().map(|&edge| edge as usize).collect())
    }
}
