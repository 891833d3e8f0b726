//! The caller's templates and PSD: their checks, and their whitening and normalisation on the host in `f64`.

use std::fmt;
use std::sync::Arc;

use ndarray::{ArrayView2, Ix2, Zip, s};
use num_complex::{Complex, Complex32, Complex64};
use rayon::prelude::*;

use super::chisq;
use super::noise::{Noise, to_double};
use super::settings::MatchedFilter;
use crate::driver::index_u32;
use crate::{ArrayInput, Real, Result, Value};

/// Fills a slice with the first bins of the template of this number.
type ReadTemplate<'a> = dyn Fn(usize, &mut [Complex64]) -> Result<()> + Send + Sync + 'a;

/// Templates, and the PSD of the noise in which they are sought. Both may be `f32` or `f64`, on the host or the device.
///
/// They are whitened and normalised on the host in `f64`, so they may have any scale, that of plain strain included.
#[derive(Clone)]
pub struct Bank<'a> {
    /// The number of templates, and of bins in each.
    dim: (usize, usize),
    read_template: Arc<ReadTemplate<'a>>,
    read_psd: Arc<dyn Fn() -> Result<Vec<f64>> + Send + Sync + 'a>,
    is_psd_single: bool,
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
        let read_psd = Arc::new(move || match &psd {
            ArrayInput::Host(view) => Ok(view.iter().map(|&value| value.into()).collect()),
            ArrayInput::Device(view) => Ok(view.to_vec()?.into_iter().map(Into::into).collect()),
        });
        Self { dim, read_template, read_psd, is_psd_single: P::BITS == 32, edges: None, checked: None }
    }

    /// Computes the power chi-squared with the given bins. Each template has a row of ascending frequency bins, one
    /// more than there are chi-squared bins. This overrides [`MatchedFilter::chisq_bins`].
    #[must_use]
    pub fn chisq_edges(self, edges: impl Into<ArrayView2<'a, usize>>) -> Self {
        Self { edges: Some(edges.into()), ..self }
    }

    pub(super) fn check(&self, filter: &MatchedFilter) -> Result<CheckedBank> {
        let (psd, (count, bins)) = ((self.read_psd)()?, self.dim);
        let found = psd.len();
        ensure_input!(found == bins, "the templates have {bins} bins, so the PSD needs as many, but it has {found}");
        let noise = Noise::new(filter, &psd, self.is_psd_single)?;
        index_u32(count, "the number of templates")?;
        let given = self.edges.map(|edges| chisq::checked_edges(edges, count, &noise)).transpose()?;
        let chisq_bins = self.edges.map_or(filter.chisq_bins.unwrap_or(0), |edges| edges.ncols() - 1);
        ensure_input!(
            chisq_bins <= noise.band.len(),
            "the band has {} frequency bins, too few for {chisq_bins} chi-squared bins",
            noise.band.len()
        );
        let needs_edges = chisq_bins > 0 && given.is_none();
        let measure = |spectrum: &mut Vec<Complex64>, template| {
            let sigmasq = self.whiten(&noise, template, spectrum)?;
            Ok((sigmasq, if needs_edges { chisq::equal_power_edges(spectrum, &noise, chisq_bins) } else { Vec::new() }))
        };
        // Collected first, so that the error is always that of the first faulty template.
        let results: Vec<Result<_>> =
            (0..count).into_par_iter().map_init(|| vec![Complex64::ZERO; noise.band.end], measure).collect();
        let (sigmasq, edges): (_, Vec<_>) = results.into_iter().collect::<Result<_>>()?;
        Ok(CheckedBank { noise, sigmasq, chisq_bins, edges: given.unwrap_or_else(|| edges.concat()) })
    }

    /// Fills `rows` with the templates from `first` on, as the kernels read them: whitened, conjugated and normalised.
    pub(super) fn prepare(&self, noise: &Noise, first: usize, rows: &mut [Complex32]) -> Result<()> {
        let prepare = |spectrum: &mut Vec<Complex64>, (number, row): (usize, &mut [Complex32])| {
            let norm = 4.0 * noise.delta_f / self.whiten(noise, first + number, spectrum)?.sqrt();
            row.iter_mut().zip(spectrum).for_each(|(bin, value)| *bin = Complex32::from_complex(value.conj() * norm));
            Ok(())
        };
        let rows = rows.par_chunks_mut(noise.row_length()).enumerate();
        rows.try_for_each_init(|| vec![Complex64::ZERO; noise.band.end], prepare)
    }

    /// Whitens a template into `spectrum`, which ends with the band, and returns its sigmasq.
    fn whiten(&self, noise: &Noise, template: usize, spectrum: &mut [Complex64]) -> Result<f64> {
        (self.read_template)(template, spectrum)?;
        for (value, &weight) in spectrum.iter_mut().zip(&noise.weights) {
            *value = if weight > 0.0 { *value * weight } else { Complex64::ZERO };
        }
        let sigmasq = 4.0 * noise.delta_f * spectrum.iter().map(Complex::norm_sqr).sum::<f64>();
        if sigmasq.is_normal() {
            return Ok(sigmasq);
        }
        Err(match spectrum.iter().position(|value| !value.is_finite()) {
            Some(bin) => invalid!("template {template} must be finite inside the band, but is not in bin {bin}"),
            None if spectrum.iter().all(|&value| value == Complex64::ZERO) => {
                invalid!("template {template} has no power inside the band, bins {:?}", noise.band)
            }
            None if sigmasq.is_finite() => invalid!("the power of template {template} underflows; scale it"),
            None => invalid!("the power of template {template} overflows; scale it"),
        })
    }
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
}

impl CheckedBank {
    pub(super) fn edges_of(&self, template: usize) -> Option<Vec<usize>> {
        Some(self.edges.chunks(self.chisq_bins + 1).nth(template)?.iter().map(|&edge| edge as usize).collect())
    }
}
