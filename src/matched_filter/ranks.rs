//! What MPI ranks compare, so that all filter the same data against the same noise.

use super::bank::Bank;
use super::noise::on_host;
use super::reweight::Reweighted;
use super::settings::MatchedFilter;
use crate::{ArrayInput, Base, Pinned, Real, Resident, Result};

impl Base<Resident<MatchedFilter>> {
    /// The PSD's length and checksum.
    pub(crate) fn psd_identity(&self) -> (usize, u32) {
        (self.state.loaded.bank.noise.bins, self.state.loaded.bank.noise.checksum)
    }
}

impl Base<Pinned<MatchedFilter>> {
    /// The checksums of the PSD and of the last segment.
    pub(crate) fn checksums(&self) -> (u32, Option<u32>) {
        let data = self.state.workspace.whitener.statistics.map(|statistics| statistics.checksum);
        (self.state.resident.loaded.bank.noise.checksum, data)
    }

    /// Makes the checks of `update`, which then does not repeat them. Also returns the new PSD's length and checksum.
    pub(crate) fn checked_update<'a>(&self, mut bank: Bank<'a>) -> Result<(Bank<'a>, (usize, u32))> {
        let Resident { algorithm, loaded } = &self.state.resident;
        let checked = loaded.check_update(algorithm, &bank)?;
        let psd = (checked.noise.bins, checked.noise.checksum);
        bank.checked = Some(checked);
        Ok((bank, psd))
    }

    /// The first half of `update_psd`, which changes no result. Also returns the new PSD's length and checksum.
    pub(crate) fn checked_psd<P: Real>(&mut self, psd: &ArrayInput<'_, P>) -> Result<(Reweighted, (usize, u32))> {
        let checked = self.state.resident.change(|filter, loaded| on_host(psd, |psd| loaded.reweigh(filter, psd)))?;
        let psd = (checked.noise.bins, checked.noise.checksum);
        Ok((checked, psd))
    }

    /// The second half.
    pub(crate) fn adopt_psd(&mut self, checked: Reweighted) -> Result<()> {
        self.state.resident.change(|_, loaded| loaded.adopt(checked))
    }
}
