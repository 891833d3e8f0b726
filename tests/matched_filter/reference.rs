//! The matched filter's definition, in double precision on the host.

use std::ops::Range;

use clathra::num_complex::Complex64;
use rustfft::FftPlanner;

pub struct Reference<'a> {
    pub template: &'a [Complex64],
    pub data: &'a [Complex64],
    pub psd: &'a [f64],
    pub delta_f: f64,
    pub band: Range<usize>,
}

impl Reference<'_> {
    pub fn power(&self, bins: Range<usize>) -> f64 {
        4.0 * self.delta_f * bins.map(|k| self.template[k].norm_sqr() / self.psd[k]).sum::<f64>()
    }

    /// The SNR series, summed over these bins alone.
    pub fn series(&self, bins: Range<usize>) -> Vec<Complex64> {
        let norm = 4.0 * self.delta_f / self.power(self.band.clone()).sqrt();
        let mut series = vec![Complex64::ZERO; 2 * (self.psd.len() - 1)];
        for k in bins.filter(|k| self.band.contains(k)) {
            series[k] = norm * self.template[k].conj() * self.data[k] / self.psd[k];
        }
        FftPlanner::new().plan_fft_inverse(series.len()).process(&mut series);
        series
    }

    /// The power chi-squared at every sample.
    pub fn chisq(&self, edges: &[usize]) -> Vec<f64> {
        let mut chisq: Vec<f64> = self.series(self.band.clone()).iter().map(|snr| -snr.norm_sqr()).collect();
        for bin in edges.windows(2) {
            let part = self.series(bin[0]..bin[1]);
            chisq.iter_mut().zip(part).for_each(|(chisq, part)| *chisq += (edges.len() - 1) as f64 * part.norm_sqr());
        }
        chisq
    }
}
