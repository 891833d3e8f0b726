//! Structure factors and their gradients.

use clathra::ndarray::{Array2, Ix1};
use clathra::num_complex::Complex;
use clathra::xray::{self, Displacement, Gaussians, Reflections};
use clathra::{Base, Error, Pinned, Real};
use numpy::{PyArray2, PyReadonlyArray2};
use pyo3::prelude::*;

use crate::arrays::{Input, Item, Output};
use crate::call::{InTurn, call};
use crate::device::Device;
use crate::errors::{parse, to_python};
use crate::model::{Model, Shell, table, unique_set};

/// A name, the pairs of a and b, and the constant.
type FormFactor = (String, Vec<(f64, f64)>, f64);

#[pyclass(frozen, eq, module = "clathra._core")]
#[derive(PartialEq)]
pub struct Scattering(pub xray::Scattering);

#[pymethods]
impl Scattering {
    /// The f' and f'' of `file` come before those of `anomalous`.
    #[new]
    fn new(
        py: Python<'_>,
        table: &str,
        charges: bool,
        extrapolate: bool,
        anomalous: Vec<(String, f64, f64)>,
        form_factors: Vec<FormFactor>,
        file: Option<&Model>,
    ) -> PyResult<Self> {
        let mut scattering = xray::Scattering::new(parse(py, table)?).charges(charges).extrapolate(extrapolate);
        if let Some(model) = file {
            let from_file = model.file.as_ref().map(|file| file.anomalous_scattering(scattering));
            let no_file =
                || Err(Error::InvalidInput("anomalous=\"model\" needs a model that was read from a file".into()));
            scattering = from_file.unwrap_or_else(no_file).map_err(|error| to_python(py, error))?;
        }
        for (species, f_prime, f_double_prime) in anomalous {
            scattering = scattering.anomalous(&species, f_prime, f_double_prime);
        }
        for (species, terms, constant) in form_factors {
            scattering = scattering.gaussians(&species, Gaussians::new(terms, constant));
        }
        Ok(Self(scattering))
    }

    fn neutral_ions(&self, model: &Model) -> Vec<String> {
        self.0.neutral_ions(&model.atoms)
    }

    /// Whether any of the model's atoms takes this form factor.
    fn uses(&self, model: &Model, terms: Vec<(f64, f64)>, constant: f64) -> bool {
        let wanted = Gaussians::new(terms, constant);
        model.atoms.iter().any(|atom| self.0.form_factor(&atom.element, atom.charge).is_ok_and(|own| *own == wanted))
    }
}

#[derive(FromPyObject)]
enum Wanted<'py> {
    Indices(PyReadonlyArray2<'py, i32>),
    Points(PyReadonlyArray2<'py, f64>),
    Unique(Shell),
}

type Sum<T> = InTurn<Base<Pinned<xray::StructureFactors<T>>>>;

enum AnySum {
    Single(Sum<f32>),
    Double(Sum<f64>),
}

macro_rules! each_precision {
    ($any:expr, $sum:pat => $body:expr) => {
        match $any {
            AnySum::Single($sum) => $body,
            AnySum::Double($sum) => $body,
        }
    };
}

#[pyclass(frozen, module = "clathra._core")]
pub struct StructureFactors {
    device: clathra::Device,
    sum: AnySum,
    /// Empty unless the unique set was asked for.
    unique: Vec<[i32; 3]>,
    /// As it was loaded.
    model: Py<Model>,
}

#[pymethods]
impl StructureFactors {
    #[new]
    fn new(
        device: &Device,
        model: Bound<'_, Model>,
        scattering: &Scattering,
        wanted: Wanted<'_>,
        is_double: bool,
        tolerance: f64,
    ) -> PyResult<Self> {
        let (py, loaded, mut unique) = (model.py(), model.get(), Vec::new());
        let reflections = match &wanted {
            Wanted::Indices(hkl) => Ok(Reflections::Indices(hkl.as_slice()?.as_chunks().0)),
            Wanted::Points(hkl) => Ok(Reflections::Points(hkl.as_slice()?.as_chunks().0)),
            Wanted::Unique(shell) => Err(*shell),
        };
        let sum = call(py, || match is_double {
            true => pin(device, loaded, scattering, tolerance, reflections, &mut unique).map(AnySum::Double),
            false => pin(device, loaded, scattering, tolerance, reflections, &mut unique).map(AnySum::Single),
        })?;
        Ok(Self { device: (**device).clone(), sum, unique, model: model.unbind() })
    }

    fn unique_reflections<'py>(&self, py: Python<'py>) -> Bound<'py, PyArray2<i32>> {
        table(py, self.unique.clone())
    }

    fn update(&self, py: Python<'_>, model: &Model) -> PyResult<()> {
        call(py, || {
            let atoms = model.atoms_in(&self.model.get().crystal)?;
            each_precision!(&self.sum, sum => sum.with(|sum| sum.update(atoms)))
        })
    }

    /// Whether an `update` with this model gives what loading it would.
    fn suits(&self, py: Python<'_>, model: &Model) -> PyResult<bool> {
        let kinds = |model: &'_ Model| {
            let kind = |atom: &xray::Atom| {
                (atom.element.clone(), atom.charge, matches!(atom.displacement, Displacement::Isotropic(_)))
            };
            (model.atoms.iter().map(kind).collect::<Vec<_>>(), model.crystal.site_orders(&model.atoms))
        };
        let loaded = self.model.get();
        call(py, || Ok(model.crystal == loaded.crystal && kinds(model) == kinds(loaded)))
    }

    fn run(&self, out: &Bound<'_, PyAny>) -> PyResult<()> {
        each_precision!(&self.sum, sum => {
            let (py, mut out) = (out.py(), Output::<_, Ix1>::new(&self.device, out)?);
            let out = out.get();
            call(py, || sum.with(|sum| out.fill(sum.run()?.view())))
        })
    }

    fn gradients<'py>(&self, by_factor: &Bound<'py, PyAny>) -> PyResult<Bound<'py, PyAny>> {
        each_precision!(&self.sum, sum => self.gradients_as(sum, by_factor))
    }
}

impl StructureFactors {
    fn gradients_as<'py, T: Real + Item>(
        &self,
        sum: &Sum<T>,
        by_factor: &Bound<'py, PyAny>,
    ) -> PyResult<Bound<'py, PyAny>>
    where
        Complex<T>: Item,
    {
        let (py, by_factor) = (by_factor.py(), Input::<Complex<T>, Ix1>::new(&self.device, by_factor)?);
        let by_factor = by_factor.get();
        let gradients = call(py, || sum.with(|sum| sum.gradients(by_factor)?.to_vec()))?;
        Ok(gradient_rows(py, &gradients))
    }
}

/// A row for each atom, with the fields of `clathra.xray.Gradients` side by side.
pub fn gradient_rows<'py, T: Real + Item>(py: Python<'py>, gradients: &[xray::Gradient<T>]) -> Bound<'py, PyAny> {
    let row = |by: &xray::Gradient<T>| {
        let (scalars, anomalous) = ([by.occupancy, by.u_iso], [by.f_prime, by.f_double_prime]);
        let mut values = by.site.into_iter().chain(by.cartesian).chain(scalars).chain(by.u_aniso).chain(anomalous);
        std::array::from_fn::<T, 16, _>(|_| values.next().unwrap_or_default())
    };
    PyArray2::from_owned_array(py, Array2::from(gradients.iter().map(row).collect::<Vec<_>>())).into_any()
}

/// Pins to the given reflections, or else to a shell's unique set, which goes to `unique`.
fn pin<T: Real>(
    device: &clathra::Device,
    model: &Model,
    scattering: &Scattering,
    tolerance: f64,
    reflections: Result<Reflections<'_>, Shell>,
    unique: &mut Vec<[i32; 3]>,
) -> clathra::Result<Sum<T>> {
    let settings = xray::StructureFactors::new(&model.crystal).scattering(scattering.0.clone()).tolerance(tolerance);
    let resident = Base::new(device, settings)?.load(&model.atoms)?;
    let reflections = match reflections {
        Ok(listed) => listed,
        Err(shell) => {
            *unique = resident.unique_reflections(unique_set(shell))?;
            Reflections::Indices(unique)
        }
    };
    resident.pin(reflections).map(InTurn::new)
}
