//! A model against measured data.

use std::path::PathBuf;

use clathra::io::{DataChoice, Mtz, read_observations, write_ccp4_map};
use clathra::ndarray::{Ix1, Ix3};
use clathra::num_complex::Complex64;
use clathra::xray::{self, Columns, Crystal, Map, Measurements, Observations, Shell, Solvent, Target};
use clathra::{Base, DeviceArray, Error, Pinned, Real};
use numpy::{PyArray, PyArray1, PyArray2, PyReadonlyArray1, PyReadonlyArray2};
use pyo3::prelude::*;
use pyo3::types::PyBytes;

use crate::arrays::{Item, Output};
use crate::call::{InTurn, call};
use crate::device::Device;
use crate::model::{Model, table};
use crate::xray::{Scattering, gradient_rows};

/// The indices, the amplitudes, their sigmas and the free flags.
type Arrays<'py> = (
    Bound<'py, PyArray2<i32>>,
    Bound<'py, PyArray1<f64>>,
    Option<Bound<'py, PyArray1<f64>>>,
    Bound<'py, PyArray1<bool>>,
);

#[pyclass(frozen, module = "clathra._core")]
pub struct Data {
    observations: Observations,
    #[pyo3(get)]
    columns: Vec<String>,
    #[pyo3(get)]
    other_columns: Vec<Vec<String>>,
    #[pyo3(get)]
    free_flag: Option<(String, String)>,
}

#[pymethods]
impl Data {
    /// Without `finds_free` there is no free set, unless `free` names it.
    #[staticmethod]
    fn read(
        py: Python<'_>,
        path: PathBuf,
        model: &Model,
        columns: Option<Vec<String>>,
        free: Option<(String, String)>,
        finds_free: bool,
    ) -> PyResult<Self> {
        let choice = columns.into_iter().fold(DataChoice::new().crystal(&model.crystal), DataChoice::columns);
        let choice = match free {
            Some((column, value)) => choice.free(column, value),
            None if finds_free => choice,
            None => choice.no_free_set(),
        };
        let data = call(py, || read_observations(path, &choice))?;
        let (columns, other_columns) = (data.columns, data.other_columns);
        Ok(Self { observations: data.observations, columns, other_columns, free_flag: data.free })
    }

    #[new]
    fn new(
        model: &Model,
        hkl: PyReadonlyArray2<'_, i32>,
        values: PyReadonlyArray1<'_, f64>,
        sigmas: Option<PyReadonlyArray1<'_, f64>>,
        free: Option<PyReadonlyArray1<'_, bool>>,
        are_intensities: bool,
    ) -> PyResult<Self> {
        let new = if are_intensities { Measurements::intensities } else { Measurements::amplitudes };
        let mut given = new(hkl.as_slice()?.as_chunks().0, values.as_slice()?);
        if let Some(sigmas) = &sigmas {
            given = given.with_sigmas(sigmas.as_slice()?);
        }
        if let Some(free) = &free {
            given = given.with_free(free.as_slice()?);
        }
        let (observations, _) = call(hkl.py(), || given.merge(&model.crystal))?;
        Ok(Self { observations, columns: Vec::new(), other_columns: Vec::new(), free_flag: None })
    }

    fn arrays<'py>(&self, py: Python<'py>) -> Arrays<'py> {
        let (own, reals) = (&self.observations, |values| PyArray1::from_slice(py, values));
        let (hkl, free) = (table(py, own.indices().to_vec()), PyArray1::from_slice(py, own.free()));
        (hkl, reals(own.amplitudes()), own.sigmas().map(reals), free)
    }
}

type Fit<T> = InTurn<Base<Pinned<xray::FModel<T>>>>;

enum AnyFit {
    Single(Fit<f32>),
    Double(Fit<f64>),
}

/// The scattering, the tolerance, the mask's probe, shrink radius and spacing, and the target's name.
type Settings<'py> = (Bound<'py, Scattering>, f64, Option<[f64; 3]>, String);
/// The target, R-work, R-free, B, and a row for each shell in the order of `clathra.xray.Shell`.
type Statistics = (f64, f64, Option<f64>, [f64; 6], Vec<(f64, f64, usize, usize, f64, Option<f64>, f64, f64, f64)>);

#[pyclass(frozen, module = "clathra._core")]
pub struct FModel {
    device: clathra::Device,
    fit: AnyFit,
    crystal: Crystal,
    data: Py<Data>,
}

macro_rules! each_precision {
    ($any:expr, $fit:pat => $body:expr) => {
        match $any {
            AnyFit::Single($fit) => $body,
            AnyFit::Double($fit) => $body,
        }
    };
}

#[pymethods]
impl FModel {
    #[new]
    fn new(
        device: &Device,
        model: &Model,
        data: Bound<'_, Data>,
        settings: Settings<'_>,
        is_double: bool,
    ) -> PyResult<Self> {
        let ((scattering, tolerance, solvent, target), observations) = (settings, &data.get().observations);
        let solvent =
            solvent.map(|[probe, shrink, spacing]| Solvent::new().probe(probe).shrink(shrink).spacing(spacing));
        let target = match target.as_str() {
            "ls" => Target::LeastSquares,
            "ls_sigma" => Target::WeightedLeastSquares,
            _ => Target::Likelihood,
        };
        let scattering = &scattering.get().0;
        macro_rules! pinned {
            () => {{
                let settings = xray::FModel::new(&model.crystal).scattering(scattering.clone()).tolerance(tolerance);
                let compiled = Base::new(device, settings.solvent(solvent).target(target))?;
                let mut pinned = compiled.load(&model.atoms)?.pin(observations)?;
                pinned.rescale().map(|()| InTurn::new(pinned))
            }};
        }
        let fit =
            call(data.py(), || if is_double { pinned!().map(AnyFit::Double) } else { pinned!().map(AnyFit::Single) })?;
        Ok(Self { device: (**device).clone(), fit, crystal: model.crystal.clone(), data: data.unbind() })
    }

    fn update(&self, py: Python<'_>, model: &Model) -> PyResult<()> {
        call(py, || each_precision!(&self.fit, fit => fit.with(|fit| fit.update(model.atoms_in(&self.crystal)?))))
    }

    fn rescale(&self, py: Python<'_>) -> PyResult<()> {
        call(py, || each_precision!(&self.fit, fit => fit.with(|fit| fit.rescale())))
    }

    fn statistics(&self, py: Python<'_>) -> PyResult<Statistics> {
        let all = call(py, || each_precision!(&self.fit, fit => fit.with(|fit| fit.statistics())))?;
        let row = |&Shell { d_max, d_min, n_work, n_free, r_work, r_free, fom, k_isotropic, k_mask, .. }: &Shell| {
            (d_max, d_min, n_work, n_free, r_work, r_free, fom, k_isotropic, k_mask)
        };
        Ok((all.target, all.r_work, all.r_free, all.b_anisotropic, all.shells.iter().map(row).collect()))
    }

    /// Copies the field of `Columns` with this name to `out`.
    fn column(&self, name: &str, out: &Bound<'_, PyAny>) -> PyResult<()> {
        each_precision!(&self.fit, fit => match name {
            "f_calc" => self.copy(fit, |all| &all.f_calc, out),
            "f_mask" => self.copy(fit, |all| &all.f_mask, out),
            "f_model" => self.copy(fit, |all| &all.f_model, out),
            "fwt" => self.copy(fit, |all| &all.fwt, out),
            "delfwt" => self.copy(fit, |all| &all.delfwt, out),
            "k_mask" => self.copy(fit, |all| &all.k_mask, out),
            "k_total" => self.copy(fit, |all| &all.k_total, out),
            "d" => self.copy(fit, |all| &all.d, out),
            "beta" => self.copy(fit, |all| &all.beta, out),
            "fom" => self.copy(fit, |all| &all.fom, out),
            _ => self.copy(fit, |all| &all.by_f_calc, out),
        })
    }

    fn gradients<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        each_precision!(&self.fit, fit => {
            let gradients = call(py, || fit.with(|fit| fit.gradients()?.to_vec()))?;
            Ok(gradient_rows(py, &gradients))
        })
    }

    fn map<'py>(&self, py: Python<'py>, is_difference: bool, sample_rate: f64) -> PyResult<Bound<'py, PyAny>> {
        let kind = if is_difference { Map::Difference } else { Map::Density };
        each_precision!(&self.fit, fit => {
            let map = call(py, || fit.with(|fit| fit.map(kind, sample_rate)?.to_host()))?;
            Ok(PyArray::from_owned_array(py, map).into_any())
        })
    }

    fn mask<'py>(&self, py: Python<'py>) -> PyResult<Option<Bound<'py, PyAny>>> {
        each_precision!(&self.fit, fit => {
            let mask = call(py, || fit.with(|fit| fit.mask()?.map(DeviceArray::to_host).transpose()))?;
            Ok(mask.map(|mask| PyArray::from_owned_array(py, mask).into_any()))
        })
    }

    /// The bytes of a CCP4 file.
    fn ccp4<'py>(&self, map: numpy::PyReadonlyArray<'py, f32, Ix3>) -> PyResult<Bound<'py, PyBytes>> {
        let (mut bytes, view) = (Vec::new(), map.as_array());
        call(map.py(), || write_ccp4_map(&mut bytes, &self.crystal, view).map_err(refusal))?;
        Ok(PyBytes::new(map.py(), &bytes))
    }

    /// The bytes of an MTZ file with F_model, FWT and DELFWT.
    fn mtz<'py>(
        &self,
        py: Python<'py>,
        columns: [PyReadonlyArray1<'py, Complex64>; 3],
    ) -> PyResult<Bound<'py, PyBytes>> {
        let (mut bytes, observations) = (Vec::new(), &self.data.get().observations);
        let (f_model, fwt, delfwt) = (columns[0].as_slice()?, columns[1].as_slice()?, columns[2].as_slice()?);
        call(py, || {
            Mtz::with_map_coefficients(&self.crystal, observations, f_model, fwt, delfwt)?
                .write(&mut bytes)
                .map_err(refusal)
        })?;
        Ok(PyBytes::new(py, &bytes))
    }
}

/// Writing to memory fails only for what the format cannot hold.
fn refusal(error: std::io::Error) -> Error {
    Error::InvalidInput(error.to_string())
}

impl FModel {
    fn copy<T: Real, E: Item>(
        &self,
        fit: &Fit<T>,
        pick: fn(&Columns<T>) -> &DeviceArray<E>,
        out: &Bound<'_, PyAny>,
    ) -> PyResult<()> {
        let (py, mut out) = (out.py(), Output::<E, Ix1>::new(&self.device, out)?);
        let out = out.get();
        call(py, || fit.with(|fit| out.fill(pick(fit.run()?).view())))
    }
}
