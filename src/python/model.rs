//! Atomic models, and lists of reflections for them.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use clathra::io::{self, ModelChoice, ReflectionChoice};
use clathra::ndarray::Array2;
use clathra::xray::{Atom, Crystal, Displacement, Reflections, SpaceGroup, UniqueSet, UnitCell};
use numpy::{PyArray1, PyArray2};
use pyo3::prelude::*;

use crate::call::call;
use crate::errors::{parse, to_python};
use crate::model_values::{Values, with_values_of};

/// The keyword arguments of `clathra.xray.read_model`.
#[derive(FromPyObject)]
#[pyo3(from_item_all)]
struct Choices {
    block: Option<String>,
    model: Option<usize>,
    ensemble: Option<String>,
    cell: Option<[f64; 6]>,
    space_group: Option<String>,
    listed_operations: bool,
    frame: Option<String>,
    copies: Option<String>,
    occupancies: Option<String>,
    ignore_multiplicities: bool,
    allow_incomplete: bool,
    element: HashMap<String, String>,
}

impl Choices {
    fn typed(self, py: Python<'_>) -> PyResult<ModelChoice> {
        let mut choice = ModelChoice::default()
            .listed_operations(self.listed_operations)
            .ignore_multiplicities(self.ignore_multiplicities)
            .allow_incomplete(self.allow_incomplete);
        choice = self.block.into_iter().fold(choice, ModelChoice::block);
        choice = self.model.into_iter().fold(choice, ModelChoice::model);
        choice = self.space_group.into_iter().fold(choice, ModelChoice::space_group);
        choice = self.cell.iter().try_fold(choice, |choice, cell| unit_cell(py, cell).map(|cell| choice.cell(cell)))?;
        choice =
            self.ensemble.iter().try_fold(choice, |choice, name| parse(py, name).map(|how| choice.ensemble(how)))?;
        choice = self.frame.iter().try_fold(choice, |choice, name| parse(py, name).map(|how| choice.frame(how)))?;
        choice = self.copies.iter().try_fold(choice, |choice, name| parse(py, name).map(|how| choice.copies(how)))?;
        choice = self
            .occupancies
            .iter()
            .try_fold(choice, |choice, name| parse(py, name).map(|how| choice.occupancies(how)))?;
        Ok(self.element.into_iter().fold(choice, |choice, (name, element)| choice.element(name, element)))
    }
}

fn unit_cell(py: Python<'_>, &[a, b, c, alpha, beta, gamma]: &[f64; 6]) -> PyResult<UnitCell> {
    UnitCell::new([a, b, c], [alpha, beta, gamma]).map_err(|error| to_python(py, error))
}

pub fn table<T: numpy::Element + Copy, const N: usize>(py: Python<'_>, rows: Vec<[T; N]>) -> Bound<'_, PyArray2<T>>
where
    [T; N]: Clone,
    Array2<T>: From<Vec<[T; N]>>,
{
    PyArray2::from_owned_array(py, Array2::from(rows))
}

#[derive(FromPyObject)]
enum Group {
    Symbol(String),
    Operations(Vec<String>),
}

impl Group {
    fn crystal(&self, cell: UnitCell) -> clathra::Result<Crystal> {
        match self {
            Self::Symbol(symbol) => Crystal::from_symbol(cell, symbol),
            Self::Operations(texts) => {
                let operations = texts.iter().map(|text| text.parse()).collect::<clathra::Result<Vec<_>>>()?;
                Crystal::new(cell, SpaceGroup::from_operations(operations)?)
            }
        }
    }
}

#[pyclass(frozen, module = "clathra._core")]
pub struct Model {
    pub crystal: Crystal,
    pub atoms: Vec<Atom>,
    /// What was read, without its atoms. It has the file's f' and f''.
    pub file: Option<Arc<io::Model>>,
    /// The atoms of a dropped model, among those that `replace` has made from one another. They have the same names,
    /// and copying names would take most of the time of an update.
    spare: Arc<Mutex<Option<Vec<Atom>>>>,
}

impl Drop for Model {
    fn drop(&mut self) {
        if let Ok(mut spare) = self.spare.try_lock() {
            *spare = Some(std::mem::take(&mut self.atoms));
        }
    }
}

impl Model {
    /// The atoms, for an update of what was loaded in `crystal`.
    pub fn atoms_in(&self, crystal: &Crystal) -> clathra::Result<&[Atom]> {
        let changed = || clathra::Error::InvalidInput("an update must keep the cell and the space group".into());
        (self.crystal == *crystal).then_some(&self.atoms[..]).ok_or_else(changed)
    }
}

#[pymethods]
impl Model {
    /// Point atoms at the origin, for `replace` to fill in.
    #[new]
    fn new(py: Python<'_>, cell: [f64; 6], group: Group, species: Vec<String>, are_reduced: bool) -> PyResult<Self> {
        let crystal = group.crystal(unit_cell(py, &cell)?).map_err(|error| to_python(py, error))?;
        let mut atoms: Vec<_> = species.iter().map(|species| Atom::new(species, [0.0; 3])).collect();
        atoms.iter_mut().for_each(|atom| atom.occupancy_is_reduced = are_reduced);
        Ok(Self { crystal, atoms, file: None, spare: Arc::default() })
    }

    /// Reads `text` if it is given, and then `path` only names it in messages.
    #[staticmethod]
    fn read(py: Python<'_>, path: PathBuf, text: Option<&str>, choices: Choices) -> PyResult<Self> {
        let choice = choices.typed(py)?;
        let mut file = call(py, || text.map_or_else(|| choice.read(&path), |text| choice.parse(&path, text)))?;
        Ok(Self {
            crystal: file.crystal.clone(),
            atoms: std::mem::take(&mut file.atoms),
            file: Some(Arc::new(file)),
            spare: Arc::default(),
        })
    }

    /// A copy with the given values.
    fn replace(&self, values: Values<'_>) -> Self {
        let spare = self.spare.try_lock().ok().and_then(|mut spare| spare.take());
        let mut atoms = spare.map_or_else(|| self.atoms.clone(), |spare| with_values_of(spare, &self.atoms));
        values.apply(self.crystal.cell(), &mut atoms);
        Self { crystal: self.crystal.clone(), atoms, file: self.file.clone(), spare: self.spare.clone() }
    }

    fn __len__(&self) -> usize {
        self.atoms.len()
    }

    fn cell(&self) -> [[f64; 3]; 2] {
        [self.crystal.cell().lengths(), self.crystal.cell().angles()]
    }

    fn space_group(&self) -> String {
        self.crystal.space_group().to_string()
    }

    fn elements(&self) -> Vec<&str> {
        self.atoms.iter().map(|atom| &*atom.element).collect()
    }

    fn labels(&self) -> Vec<&str> {
        self.atoms.iter().map(|atom| &*atom.label).collect()
    }

    fn sites<'py>(&self, py: Python<'py>, are_cartesian: bool) -> Bound<'py, PyArray2<f64>> {
        let site = |atom: &Atom| if are_cartesian { self.crystal.cell().to_cartesian(atom.site) } else { atom.site };
        table(py, self.atoms.iter().map(site).collect())
    }

    fn occupancies<'py>(&self, py: Python<'py>) -> Bound<'py, PyArray1<f64>> {
        PyArray1::from_iter(py, self.atoms.iter().map(|atom| atom.occupancy))
    }

    fn u_iso<'py>(&self, py: Python<'py>) -> Bound<'py, PyArray1<f64>> {
        PyArray1::from_iter(py, self.atoms.iter().map(|atom| atom.displacement.u_equivalent()))
    }

    fn u_aniso<'py>(&self, py: Python<'py>) -> Bound<'py, PyArray2<f64>> {
        table(py, self.atoms.iter().map(|atom| atom.displacement.parts().1.unwrap_or([f64::NAN; 6])).collect())
    }

    fn added_u_iso<'py>(&self, py: Python<'py>) -> Bound<'py, PyArray1<f64>> {
        let added = |atom: &Atom| if let Displacement::Both(u, _) = atom.displacement { u } else { f64::NAN };
        PyArray1::from_iter(py, self.atoms.iter().map(added))
    }

    /// Each atom's own f' and f''.
    fn anomalous<'py>(&self, py: Python<'py>) -> Bound<'py, PyArray2<f64>> {
        table(py, self.atoms.iter().map(|atom| [atom.f_prime, atom.f_double_prime]).collect())
    }

    fn unique_reflections<'py>(&self, py: Python<'py>, shell: Shell) -> PyResult<Bound<'py, PyArray2<i32>>> {
        Ok(table(py, call(py, || self.crystal.unique_reflections(unique_set(shell)))?))
    }
}

/// d_min, d_max and whether Friedel mates are wanted.
pub type Shell = (f64, Option<f64>, Option<bool>);

pub fn unique_set((d_min, d_max, friedel_mates): Shell) -> UniqueSet {
    friedel_mates
        .into_iter()
        .fold(d_max.into_iter().fold(UniqueSet::new(d_min), UniqueSet::d_max), UniqueSet::friedel_mates)
}

/// The rows of a file of reflections, as real numbers. A model's cell must fit the file's.
#[pyfunction]
pub fn read_reflections<'py>(
    py: Python<'py>,
    path: PathBuf,
    model: Option<&Model>,
    columns: Option<Vec<usize>>,
    block: Option<String>,
) -> PyResult<Bound<'py, PyArray2<f64>>> {
    let mut choice =
        model.map_or_else(ReflectionChoice::default, |model| ReflectionChoice::for_crystal(&model.crystal));
    choice = columns.into_iter().fold(choice, ReflectionChoice::columns);
    choice = block.into_iter().fold(choice, ReflectionChoice::block);
    Ok(table(py, Reflections::from(&call(py, || choice.read(path))?).to_points()))
}
