//! The matched filter, split by templates.

use num_complex::{Complex, Complex32};

use super::cluster::Cluster;
use super::state::{Distributed, Divisible};
use crate::matched_filter::{Bank, MatchedFilter, Search, Trigger};
use crate::{ArrayInput, Compiled, Pinned, Real, Resident, Result};

/// A trigger is sent as this many `f64`, in which its integers are exact.
const FIELDS: usize = 7;

impl Divisible for MatchedFilter {
    fn common(search: &Search) -> String {
        format!("{search:?}")
    }
}

/// Fails on all ranks unless their PSDs have the same length and checksum.
fn ensure_common_psd(cluster: &Cluster, (bins, checksum): (usize, u32)) -> Result<()> {
    cluster.link.ensure_common("the length of the spectra", bins)?;
    cluster.link.ensure_common("the PSD", checksum)
}

impl Distributed<Compiled<MatchedFilter>> {
    /// Loads this rank's templates, which may be none. The whole bank is those of all ranks, in their order.
    /// All ranks pass the same PSD.
    pub fn load(&self, bank: Bank<'_>) -> Result<Distributed<Resident<MatchedFilter>>> {
        let resident = self.advance(self.base.load(bank))?;
        ensure_common_psd(&self.cluster, resident.base.psd_identity())?;
        let counts = self.cluster.gather(&[resident.base.sigmasq().len() as u64])?;
        Ok(Distributed { first_template: counts[..self.cluster.rank()].iter().sum::<u64>() as usize, ..resident })
    }
}

impl Distributed<Pinned<MatchedFilter>> {
    /// Filters a segment, which each rank passes, and gives every rank the triggers of the whole bank, in order.
    /// The data must be the same, bit for bit, in the bins that are used.
    pub fn run<'a, T: Real>(
        &mut self,
        data: impl Into<ArrayInput<'a, Complex<T>>>,
        threshold: f64,
    ) -> Result<Vec<Trigger>> {
        let pack = |Trigger { template, index, snr, sigmasq, chisq }| -> [f64; FIELDS] {
            let (has_chisq, chisq) = (chisq.is_some().into(), chisq.unwrap_or(0.0).into());
            [
                (self.first_template + template) as f64,
                index as f64,
                snr.re.into(),
                snr.im.into(),
                sigmasq,
                has_chisq,
                chisq,
            ]
        };
        let unpack = |&[template, index, re, im, sigmasq, has_chisq, chisq]: &[f64; FIELDS]| Trigger {
            template: template as usize,
            index: index as usize,
            snr: Complex32::new(re as f32, im as f32),
            sigmasq,
            chisq: (has_chisq != 0.0).then_some(chisq as f32),
        };
        self.cluster.link.ensure_common("the thresholds", threshold.to_bits())?;
        let own: Vec<f64> = self.cluster.agree(self.base.run(data, threshold))?.into_iter().flat_map(pack).collect();
        // The PSD can differ only if a device failed during an update.
        self.cluster.link.ensure_common("the data and the PSD", self.base.checksums())?;
        Ok(self.cluster.link.all_gather(&own)?.concat().as_chunks().0.iter().map(unpack).collect())
    }

    /// The variance of the last segment once whitened, which is near 1 for noise that the PSD describes.
    pub fn whitened_variance(&self) -> Option<f64> {
        self.base.whitened_variance()
    }

    /// Replaces this rank's templates and the PSD. If any rank's bank is refused, all ranks keep their old ones.
    pub fn update(&mut self, bank: Bank<'_>) -> Result<()> {
        let (bank, psd) = self.cluster.agree(self.base.checked_update(bank))?;
        ensure_common_psd(&self.cluster, psd)?;
        self.cluster.agree(self.base.update(bank))
    }

    /// Replaces the PSD, with the same on each rank. If any rank refuses it, all ranks keep the old one.
    pub fn update_psd<'a, P: Real>(&mut self, psd: impl Into<ArrayInput<'a, P>>) -> Result<()> {
        let (checked, psd) = self.cluster.agree(self.base.checked_psd(&psd.into()))?;
        ensure_common_psd(&self.cluster, psd)?;
        self.cluster.agree(self.base.adopt_psd(checked))
    }
}
