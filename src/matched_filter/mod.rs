//! The inner loop of a gravitational-wave search: from a bank of templates to triggers, with the series kept on the
//! device.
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

mod bank;
mod chisq;
mod data;
mod launch;
mod loaded;
mod noise;
mod plan;
#[cfg(feature = "mpi")]
mod ranks;
mod scale;
mod settings;
mod streaming;

use std::ops::ControlFlow;

use num_complex::{Complex, Complex32};

pub use bank::Bank;
pub use plan::Plan;
pub use settings::{MatchedFilter, Search};

use self::data::Data;
use self::launch::Workspace;
use self::loaded::Loaded;
use self::plan::Problem;
use crate::base::Permit;
use crate::driver::{Sealed, Source};
use crate::{Algorithm, ArrayInput, Base, Device, DeviceArray, Pinned, Properties, Real, Resident, Result};

/// A peak of one template's signal-to-noise ratio.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Trigger {
    /// The template's row in the bank.
    pub template: usize,
    /// The sample's index in the whole series.
    pub index: usize,
    /// The complex signal-to-noise ratio.
    pub snr: Complex32,
    /// The template's power against the noise.
    pub sigmasq: f64,
    /// The power chi-squared, if bins were asked for. With p bins it has 2 p - 2 degrees of freedom.
    pub chisq: Option<f32>,
}

/// Where a run stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Progress {
    /// The templates that are done.
    pub templates: usize,
}

type Callback<'a> = dyn FnMut(Progress) -> anyhow::Result<ControlFlow<()>> + 'a;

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

impl Base<Resident<MatchedFilter>> {
    /// Filters one segment, for any window and range.
    pub fn run<'a, T: Real>(
        &self,
        data: impl Into<ArrayInput<'a, Complex<T>>>,
        threshold: f64,
        search: Search,
    ) -> Result<Vec<Trigger>> {
        self.pin(search)?.run(data, threshold)
    }

    /// Each template's power against the noise.
    pub fn sigmasq(&self) -> &[f64] {
        &self.state.loaded.sigmasq
    }

    /// The edges of a template's chi-squared bins, as frequency bins; `None` without such bins or such a template.
    pub fn chisq_edges(&self, template: usize) -> Option<Vec<usize>> {
        self.state.loaded.edges_of(template)
    }
}

impl Base<Pinned<MatchedFilter>> {
    /// Filters a segment's spectrum with every template. The triggers are ordered by template and then by index.
    ///
    /// `data` has the PSD's N / 2 + 1 bins, in single or double precision. `threshold` bounds the magnitude of the SNR.
    /// Data that are scaled so differently from the PSD that the squared SNR leaves single precision are an error,
    /// unless the threshold is scaled with the SNR.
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
        let data = Data::new(data.into(), &self.state.resident.loaded.noise)?;
        self.launch((data, threshold, &mut progress))
    }

    /// One template's whole SNR series, of N samples.
    pub fn snr<'a, T: Real>(
        &mut self,
        data: impl Into<ArrayInput<'a, Complex<T>>>,
        template: usize,
    ) -> Result<&DeviceArray<Complex32>> {
        let Pinned { resident, workspace, .. } = &mut self.state;
        workspace.snr(&resident.loaded, Data::new(data.into(), &resident.loaded.noise)?, template)
    }

    /// The variance of the last segment once whitened: the mean of 2 df |data|^2 / psd over the band, without notches.
    /// `None` before the first segment.
    ///
    /// It is near 1 for noise that the PSD describes. Far from 1, the SNR is off by about its root: the PSD may be an
    /// amplitude spectral density, or scaled differently from the data.
    pub fn whitened_variance(&self) -> Option<f64> {
        self.state.workspace.whitener.statistics().map(|statistics| statistics.mean_square / 2.0)
    }

    /// Each template's power against the noise.
    pub fn sigmasq(&self) -> &[f64] {
        &self.state.resident.loaded.sigmasq
    }

    /// The edges of a template's chi-squared bins, as frequency bins; `None` without such bins or such a template.
    pub fn chisq_edges(&self, template: usize) -> Option<Vec<usize>> {
        self.state.resident.loaded.edges_of(template)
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
        self.check().map(|()| launch::general_source(device))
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
        plan::candidates(device, problem)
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
