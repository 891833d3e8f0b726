//! The caller's templates and PSD, in either precision and on either side.

use std::fmt;
use std::sync::Arc;

use ndarray::{ArrayView2, Ix2, s};
use num_complex::{Complex, Complex64};

use super::loaded::Survey;
use crate::{ArrayInput, Real, Result};

pub(super) fn widened<T: Real>(value: &Complex<T>) -> Complex64 {
    Complex64::new(value.re.into(), value.im.into())
}

pub(super) trait Templates: Send + Sync {
    /// The templates, and the bins of each.
    fn size(&self) -> (usize, usize);

    /// The first bins of one template.
    fn read(&self, template: usize, bins: &mut [Complex64]) -> Result<()>;
}

impl<T: Real> Templates for ArrayInput<'_, Complex<T>, Ix2> {
    fn size(&self) -> (usize, usize) {
        (self.shape()[0], self.shape()[1])
    }

    fn read(&self, template: usize, bins: &mut [Complex64]) -> Result<()> {
        match self {
            Self::Host(view) => {
                let row = view.slice(s![template, ..bins.len()]);
                ndarray::Zip::from(bins).and(row).for_each(|bin, value| *bin = widened(value));
            }
            Self::Device(array) => {
                let mut row = vec![Complex::default(); bins.len()];
                array.memory.read_at(template * self.size().1, &mut row)?;
                bins.iter_mut().zip(&row).for_each(|(bin, value)| *bin = widened(value));
            }
        }
        Ok(())
    }
}

/// Templates with the noise that they are matched against. Both may be `f32` or `f64`, on the host or on the device.
///
/// They are weighted and normalised on the host in `f64`, so any common scale will do, that of plain strain included.
#[derive(Clone)]
pub struct Bank<'a> {
    pub(super) templates: Arc<dyn Templates + 'a>,
    pub(super) psd: Arc<dyn Fn() -> Result<Vec<f64>> + Send + Sync + 'a>,
    pub(super) is_psd_single: bool,
    pub(super) edges: Option<ArrayView2<'a, usize>>,
    /// The checks of an update, where ranks have made them beforehand in order to agree.
    pub(super) survey: Option<Survey>,
}

impl<'a> Bank<'a> {
    /// One template a row, and the one-sided PSD, each with the N / 2 + 1 bins of a series of N samples.
    ///
    /// Within the band the PSD must be positive; infinity there is a notch. Outside it, values do not matter.
    pub fn new<T: Real, P: Real>(
        templates: impl Into<ArrayInput<'a, Complex<T>, Ix2>>,
        psd: impl Into<ArrayInput<'a, P>>,
    ) -> Self {
        let psd = psd.into();
        let read = move || match &psd {
            ArrayInput::Host(view) => Ok(view.iter().map(|&value| value.into()).collect()),
            ArrayInput::Device(array) => Ok(array.to_vec()?.into_iter().map(Into::into).collect()),
        };
        Self {
            templates: Arc::new(templates.into()),
            psd: Arc::new(read),
            is_psd_single: P::BITS == 32,
            edges: None,
            survey: None,
        }
    }

    /// Takes the power chi-squared with given bins: a row of ascending frequency bins for each template, one more than
    /// there are chi-squared bins. This overrides [`chisq_bins`](super::settings::MatchedFilter::chisq_bins).
    #[must_use]
    pub fn chisq_edges(self, edges: impl Into<ArrayView2<'a, usize>>) -> Self {
        Self { edges: Some(edges.into()), ..self }
    }
}

impl fmt::Debug for Bank<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Bank").field(&self.templates.size()).finish()
    }
}
