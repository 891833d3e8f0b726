//! Templates from masses and spins, and the whole search.

use clathra::gw::{self, Approximant, Template};
use clathra::num_complex::Complex32;
use clathra::{Base, Pinned, Resident, Result};
use numpy::{PyArray1, PyReadonlyArray1, PyReadonlyArray2};
use pyo3::prelude::*;
use pyo3::types::PyTuple;

use crate::call::{InTurn, call};
use crate::device::Device;
use crate::errors::parse;
use crate::filter::reporter;
use crate::segments::Segments;

#[pyclass(frozen, module = "clathra._core")]
pub struct Templates(Vec<Template>);

#[pymethods]
impl Templates {
    /// For each template, `kinds` has an index into `names`, and `rows` its two masses and two spins.
    #[new]
    fn new(names: Vec<String>, kinds: PyReadonlyArray1<'_, u8>, rows: PyReadonlyArray2<'_, f64>) -> PyResult<Self> {
        let approximants: Vec<Approximant> =
            names.iter().map(|name| parse(rows.py(), name)).collect::<PyResult<_>>()?;
        let templates =
            kinds.as_slice()?.iter().zip(rows.as_slice()?.chunks_exact(4)).map(|(&kind, row)| {
                Template::new(approximants[usize::from(kind)], row[0], row[1]).spins(row[2], row[3])
            });
        Ok(Self(templates.collect()))
    }

    fn end_frequencies(&self, py: Python<'_>) -> PyResult<Vec<f64>> {
        call(py, || self.0.iter().map(|template| template.check().map(|()| template.end_frequency())).collect())
    }

    /// One after another.
    fn waveforms<'py>(
        &self,
        device: &Bound<'py, Device>,
        delta_f: f64,
        bins: usize,
        f_low: f64,
    ) -> PyResult<Bound<'py, PyArray1<Complex32>>> {
        let (py, device) = (device.py(), device.get());
        Ok(PyArray1::from_vec(py, call(py, || gw::waveforms(device, &self.0, delta_f, bins, f_low)?.to_vec())?))
    }
}

type PinnedSearch = Base<Pinned<gw::Search>>;

#[pyclass(frozen, module = "clathra._core")]
pub struct Search {
    resident: Base<Resident<gw::Search>>,
    /// Pinned for the largest number of templates so far.
    pinned: InTurn<Option<(usize, PinnedSearch)>>,
    has_chisq: bool,
}

#[pymethods]
impl Search {
    #[new]
    fn new(
        device: &Bound<'_, Device>,
        segments: &Segments,
        snr_threshold: f64,
        mode: &str,
        window: f64,
        chisq_bins: Option<usize>,
        newsnr_threshold: Option<f64>,
    ) -> PyResult<Self> {
        let (py, device) = (device.py(), device.get());
        let settings = gw::Search::new(snr_threshold).mode(parse(py, mode)?).window(window);
        let settings = chisq_bins.into_iter().fold(settings, gw::Search::chisq_bins);
        let settings = newsnr_threshold.into_iter().fold(settings, gw::Search::newsnr_threshold);
        let resident = call(py, || Base::new(device, settings)?.load(&segments.0))?;
        Ok(Self { resident, pinned: InTurn::new(None), has_chisq: chisq_bins.is_some() })
    }

    fn check(&self, py: Python<'_>, templates: &Templates) -> PyResult<()> {
        self.with_pinned(py, templates, |pinned| pinned.check(&templates.0))
    }

    /// The fields of `clathra.gw.SearchTriggers`. `progress` gets the number of templates that are done.
    fn run<'py>(
        &self,
        py: Python<'py>,
        templates: &Templates,
        progress: Option<Py<PyAny>>,
    ) -> PyResult<Bound<'py, PyTuple>> {
        let report = reporter(progress.as_ref());
        let found = self.with_pinned(py, templates, |pinned| pinned.run_with_progress(&templates.0, report))?;
        let columns = (
            PyArray1::from_iter(py, found.iter().map(|trigger| trigger.template as i64)),
            PyArray1::from_iter(py, found.iter().map(|trigger| trigger.end_time)),
            PyArray1::from_iter(py, found.iter().map(|trigger| trigger.snr)),
            self.has_chisq.then(|| PyArray1::from_iter(py, found.iter().filter_map(|trigger| trigger.chisq))),
            PyArray1::from_iter(py, found.iter().map(|trigger| trigger.newsnr)),
            PyArray1::from_iter(py, found.iter().map(|trigger| trigger.sigmasq)),
            PyArray1::from_iter(py, found.iter().map(|trigger| trigger.template_duration)),
        );
        columns.into_pyobject(py)
    }
}

impl Search {
    fn with_pinned<R: Send>(
        &self,
        py: Python<'_>,
        templates: &Templates,
        work: impl FnOnce(&mut PinnedSearch) -> Result<R> + Send,
    ) -> PyResult<R> {
        let count = templates.0.len().max(1);
        call(py, || {
            self.pinned.with(|kept| {
                let enough = kept.take().filter(|(most, _)| *most >= count);
                let pinned = enough.map_or_else(|| self.resident.pin(count).map(|pinned| (count, pinned)), Ok)?;
                work(&mut kept.insert(pinned).1)
            })
        })
    }
}

#[pyfunction]
pub fn newsnr<'py>(
    snr: PyReadonlyArray1<'py, f64>,
    reduced_chisq: PyReadonlyArray1<'py, f64>,
) -> PyResult<Bound<'py, PyArray1<f64>>> {
    // Two bins have two degrees of freedom.
    let pairs = snr.as_slice()?.iter().zip(reduced_chisq.as_slice()?);
    Ok(PyArray1::from_iter(snr.py(), pairs.map(|(&snr, &reduced)| gw::newsnr(snr, 2.0 * reduced, 2))))
}
