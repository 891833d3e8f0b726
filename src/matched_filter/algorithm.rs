//! The matched filter in each state of [`Base`].

use std::ops::ControlFlow;

use num_complex::{Complex, Complex32};

use super::bank::Bank;
use super::correlator::general_source;
use super::data::Data;
use super::launch::{Callback, Workspace};
use super::loaded::Loaded;
use super::noise::on_host;
use super::plan::{Plan, Problem, candidates};
use super::settings::{MatchedFilter, Search};
use super::trigger::Trigger;
use crate::base::Permit;
use crate::driver::{Sealed, Source};
use crate::{Algorithm, ArrayInput, Base, Device, DeviceArray, Pinned, Properties, Real, Resident, Result};

/// How far a run has come.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Progress {
    /// The templates that are done.
    pub templates: usize,
}

/// Filters one segment with a bank, in one call.
pub fn search<'a, T: Real>(
    device: &Device,
    filter: MatchedFilter,
    bank: Bank<'_>,
    data: impl Into<ArrayInput<'a, Complex<T>>>,
    threshold: f64,
    search: Search,
) -> Result<Vec<Trigger>> {
    Base::new(device, filter)?.load(bank)?.run(data, threshold, search)
}

impl Resident<MatchedFilter> {
    fn update_psd<P: Real>(&mut self, psd: &ArrayInput<'_, P>) -> Result<()> {
        self.change(|filter, loaded| {
            let reweighted = on_host(psd, |psd| loaded.reweigh(filter, psd))?;
            loaded.adopt(reweighted)
        })
    }
}

impl Base<Resident<MatchedFilter>> {
    /// Replaces the PSD, and re-weights the templates where they are. A refused PSD changes nothing, and other bases
    /// made from the same `load` keep the old one.
    pub fn update_psd<'a, P: Real>(&mut self, psd: impl Into<ArrayInput<'a, P>>) -> Result<()> {
        self.state.update_psd(&psd.into())
    }

    /// Filters one segment, for any window and range.
    pub fn run<'a, T: Real>(
        &self,
        data: impl Into<ArrayInput<'a, Complex<T>>>,
        threshold: f64,
        search: Search,
    ) -> Result<Vec<Trigger>> {
        self.pin(search)?.run(data, threshold)
    }

    /// Each template's noise-weighted power.
    pub fn sigmasq(&self) -> &[f64] {
        &self.state.loaded.bank.sigmasq
    }

    /// The edges of a template's chi-squared bins, as frequency bins; `None` without such bins or such a template.
    pub fn chisq_edges(&self, template: usize) -> Option<Vec<usize>> {
        self.state.loaded.bank.edges_of(template)
    }
}

impl Base<Pinned<MatchedFilter>> {
    /// Filters a segment's spectrum with every template. The triggers are ordered by template and then by index.
    ///
    /// `data` has the PSD's N / 2 + 1 bins, in single or double precision. `threshold` bounds the magnitude of the SNR.
    /// If the data and the PSD are scaled so differently that the squared SNR overflows or underflows `f32`, that is an
    /// error, unless the threshold is scaled with the SNR.
    pub fn run<'a, T: Real>(
        &mut self,
        data: impl Into<ArrayInput<'a, Complex<T>>>,
        threshold: f64,
    ) -> Result<Vec<Trigger>> {
        self.run_with_progress(data, threshold, |_| Ok(ControlFlow::Continue(())))
    }

    /// Like [`run`](Self::run). `progress` is called after each batch; `Break` ends the run with the triggers so far.
    pub fn run_with_progress<'a, T: Real>(
        &mut self,
        data: impl Into<ArrayInput<'a, Complex<T>>>,
        threshold: f64,
        mut progress: impl FnMut(Progress) -> anyhow::Result<ControlFlow<()>>,
    ) -> Result<Vec<Trigger>> {
        let data = Data::new(data.into(), &self.state.resident.loaded.bank.noise)?;
        self.launch((data, threshold, &mut |templates| progress(Progress { templates })))
    }

    /// Replaces the PSD, and re-weights the templates where they are. A refused PSD changes nothing, and other bases
    /// made from the same `load` keep the old one. The first call builds and allocates what later ones need.
    pub fn update_psd<'a, P: Real>(&mut self, psd: impl Into<ArrayInput<'a, P>>) -> Result<()> {
        self.state.resident.update_psd(&psd.into())
    }

    /// One template's whole SNR series, of N samples.
    pub fn snr<'a, T: Real>(
        &mut self,
        data: impl Into<ArrayInput<'a, Complex<T>>>,
        template: usize,
    ) -> Result<&DeviceArray<Complex32>> {
        let Pinned { resident, workspace, .. } = &mut self.state;
        workspace.snr(&resident.loaded, Data::new(data.into(), &resident.loaded.bank.noise)?, template)
    }

    /// The variance of the last segment once whitened: the mean of 2 df |data|^2 / psd over the band, without notches.
    /// `None` before the first segment.
    ///
    /// It is near 1 for noise that the PSD describes. Far from 1, the SNR is off by its square root: the PSD may be an
    /// amplitude spectral density, or scaled differently from the data.
    pub fn whitened_variance(&self) -> Option<f64> {
        self.state.workspace.whitener.statistics.map(|statistics| statistics.mean_square / 2.0)
    }

    /// Each template's noise-weighted power.
    pub fn sigmasq(&self) -> &[f64] {
        &self.state.resident.loaded.bank.sigmasq
    }

    /// The edges of a template's chi-squared bins, as frequency bins; `None` without such bins or such a template.
    pub fn chisq_edges(&self, template: usize) -> Option<Vec<usize>> {
        self.state.resident.loaded.bank.edges_of(template)
    }
}

impl Sealed for MatchedFilter {}

impl Algorithm for MatchedFilter {
    type Operand<'a> = Bank<'a>;
    type Shape<'a> = Search;
    type Plan = Plan;
    type Loaded = Loaded;
    type Problem = Problem;
    type Workspace = Workspace;
    type Input<'a> = (Data<'a>, f64, &'a mut Callback<'a>);
    type Output<'w> = Vec<Trigger>;

    fn source(&self, device: &Properties) -> Result<Source> {
        self.check().map(|()| general_source(device))
    }

    fn upload(&self, device: &Device, bank: Bank<'_>) -> Result<Loaded> {
        Loaded::new(device, self, &bank)
    }

    fn overwrite(&self, loaded: &mut Loaded, bank: Bank<'_>) -> Result<()> {
        loaded.overwrite(self, bank)
    }

    fn duplicate(&self, loaded: &Loaded) -> Result<Loaded> {
        loaded.try_clone()
    }

    fn problem(&self, loaded: &Loaded, search: Search) -> Result<Problem> {
        Problem::new(self.peaks.mode, loaded, search)
    }

    fn plans(&self, device: &Properties, problem: &Problem) -> Vec<Plan> {
        candidates(device, problem)
    }

    fn workspace(
        &self,
        _: Permit,
        device: &Device,
        loaded: &Loaded,
        problem: &Problem,
        plan: &Plan,
    ) -> Result<Workspace> {
        Workspace::new(device, loaded, problem, plan)
    }

    fn launch(
        &self,
        loaded: &Loaded,
        _: &Problem,
        workspace: &mut Workspace,
        (data, threshold, progress): Self::Input<'_>,
    ) -> Result<Vec<Trigger>> {
        workspace.run(loaded, data, (self.peaks, threshold), progress)
    }
}
