//! The matched filter.

use std::ops::ControlFlow;

use clathra::matched_filter::{self, MatchedFilter, Progress, Search, Trigger};
use clathra::ndarray::{Ix1, Ix2};
use clathra::num_complex::{Complex, Complex32, Complex64};
use clathra::{Base, Pinned, Real};
use numpy::{PyArray1, PyReadonlyArray2};
use pyo3::prelude::*;
use pyo3::types::PyTuple;

use crate::arrays::{Input, Item, Output, is_double};
use crate::call::{InTurn, call};
use crate::device::Device;
use crate::errors::parse;

/// Tells a Python function, if there is one, how many templates are done.
pub fn reporter(progress: Option<&Py<PyAny>>) -> impl Fn(Progress) -> anyhow::Result<ControlFlow<()>> {
    move |done| {
        if let Some(progress) = progress {
            Python::attach(|py| progress.call1(py, (done.templates,)).map(drop))?;
        }
        Ok(ControlFlow::Continue(()))
    }
}

/// Templates, a PSD and any chi-squared edges, as the caller gave them.
#[pyclass(frozen, module = "clathra._core")]
pub struct Bank {
    templates: Py<PyAny>,
    psd: Py<PyAny>,
    edges: Option<Py<PyAny>>,
}

#[pymethods]
impl Bank {
    #[new]
    fn new(templates: Py<PyAny>, psd: Py<PyAny>, edges: Option<Py<PyAny>>) -> Self {
        Self { templates, psd, edges }
    }
}

impl Bank {
    /// Lends the library's bank to `work`, which runs without the GIL.
    fn lend<R: Send>(
        &self,
        py: Python<'_>,
        device: &clathra::Device,
        work: impl FnOnce(matched_filter::Bank<'_>) -> clathra::Result<R> + Send,
    ) -> PyResult<R> {
        let (templates, psd) = (self.templates.bind(py), self.psd.bind(py));
        let edges: Option<PyReadonlyArray2<'_, usize>> =
            self.edges.as_ref().map(|edges| edges.bind(py).extract()).transpose()?;
        macro_rules! with {
            ($template:ty, $psd:ty) => {{
                let (templates, psd) =
                    (Input::<$template, Ix2>::new(device, templates)?, Input::<$psd, Ix1>::new(device, psd)?);
                let bank = matched_filter::Bank::new(templates.get(), psd.get());
                let bank = edges.iter().fold(bank, |bank, edges| bank.chisq_edges(edges.as_array()));
                call(py, || work(bank))
            }};
        }
        match (is_double(templates)?, is_double(psd)?) {
            (false, false) => with!(Complex32, f32),
            (false, true) => with!(Complex32, f64),
            (true, false) => with!(Complex64, f32),
            (true, true) => with!(Complex64, f64),
        }
    }
}

#[pyclass(frozen, module = "clathra._core")]
pub struct Filter {
    device: clathra::Device,
    pinned: InTurn<Base<Pinned<MatchedFilter>>>,
    sample_rate: f64,
    has_chisq: bool,
}

#[pymethods]
impl Filter {
    /// `band` is delta_f, f_low and f_high, and `search` the window, the start and the end.
    #[new]
    fn new(
        device: &Bound<'_, Device>,
        bank: &Bank,
        band: [f64; 3],
        search: [usize; 3],
        mode: &str,
        chisq_bins: Option<usize>,
        memory_limit: Option<usize>,
    ) -> PyResult<Self> {
        let (py, device, [window, start, end]) = (device.py(), device.get(), search);
        let settings = MatchedFilter::new(band[0], band[1]).f_high(band[2]).mode(parse(py, mode)?);
        let settings = chisq_bins.into_iter().fold(settings, MatchedFilter::chisq_bins);
        let settings = memory_limit.into_iter().fold(settings, MatchedFilter::memory_limit);
        let search = Search::new(window).range(start..end);
        let pinned = bank.lend(py, device, |bank| Base::new(device, settings)?.load(bank)?.pin(search))?;
        let sample_rate = 2.0 * (bank.psd.bind(py).len()? as f64 - 1.0) * band[0];
        let has_chisq = chisq_bins.is_some() || bank.edges.is_some();
        Ok(Self { device: pinned.device().clone(), pinned: InTurn::new(pinned), sample_rate, has_chisq })
    }

    fn update(&self, py: Python<'_>, bank: &Bank) -> PyResult<()> {
        bank.lend(py, &self.device, |bank| self.pinned.with(|pinned| pinned.update(bank)))
    }

    fn update_psd(&self, psd: &Bound<'_, PyAny>) -> PyResult<()> {
        if is_double(psd)? { self.reweight::<f64>(psd) } else { self.reweight::<f32>(psd) }
    }

    /// The fields of `clathra.gw.Triggers`. `progress` gets the number of templates that are done.
    fn run<'py>(
        &self,
        data: &Bound<'py, PyAny>,
        threshold: f64,
        epoch: f64,
        progress: Option<Py<PyAny>>,
    ) -> PyResult<Bound<'py, PyTuple>> {
        let (py, search) = (data.py(), if is_double(data)? { Self::search::<f64> } else { Self::search::<f32> });
        let found = search(self, data, threshold, progress.as_ref())?;
        let columns = (
            PyArray1::from_iter(py, found.iter().map(|trigger| trigger.template as i64)),
            PyArray1::from_iter(py, found.iter().map(|trigger| trigger.index as i64)),
            PyArray1::from_iter(py, found.iter().map(|trigger| epoch + trigger.index as f64 / self.sample_rate)),
            PyArray1::from_iter(py, found.iter().map(|trigger| trigger.snr)),
            PyArray1::from_iter(py, found.iter().map(|trigger| trigger.sigmasq)),
            self.has_chisq.then(|| PyArray1::from_iter(py, found.iter().filter_map(|trigger| trigger.chisq))),
        );
        columns.into_pyobject(py)
    }

    fn snr(&self, data: &Bound<'_, PyAny>, template: usize, out: &Bound<'_, PyAny>) -> PyResult<()> {
        if is_double(data)? { self.series::<f64>(data, template, out) } else { self.series::<f32>(data, template, out) }
    }

    fn sigmasq<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyArray1<f64>>> {
        Ok(PyArray1::from_vec(py, call(py, || self.pinned.with(|pinned| Ok(pinned.sigmasq().to_vec())))?))
    }

    fn whitened_variance(&self, py: Python<'_>) -> PyResult<Option<f64>> {
        call(py, || self.pinned.with(|pinned| Ok(pinned.whitened_variance())))
    }
}

impl Filter {
    fn reweight<P: Real + Item>(&self, psd: &Bound<'_, PyAny>) -> PyResult<()> {
        let (py, psd) = (psd.py(), Input::<P, Ix1>::new(&self.device, psd)?);
        let psd = psd.get();
        call(py, || self.pinned.with(|pinned| pinned.update_psd(psd)))
    }

    fn search<T: Real>(
        &self,
        data: &Bound<'_, PyAny>,
        threshold: f64,
        progress: Option<&Py<PyAny>>,
    ) -> PyResult<Vec<Trigger>>
    where
        Complex<T>: Item,
    {
        let (py, data) = (data.py(), Input::<Complex<T>, Ix1>::new(&self.device, data)?);
        let data = data.get();
        call(py, || self.pinned.with(|pinned| pinned.run_with_progress(data, threshold, reporter(progress))))
    }

    fn series<T: Real>(&self, data: &Bound<'_, PyAny>, template: usize, out: &Bound<'_, PyAny>) -> PyResult<()>
    where
        Complex<T>: Item,
    {
        let (py, data) = (data.py(), Input::<Complex<T>, Ix1>::new(&self.device, data)?);
        let mut out = Output::<Complex32, Ix1>::new(&self.device, out)?;
        let (data, out) = (data.get(), out.get());
        call(py, || self.pinned.with(|pinned| out.fill(pinned.snr(data, template)?.view())))
    }
}
