//! New values for a model's atoms, from NumPy's arrays.

use clathra::ndarray::ArrayView1;
use clathra::xray::{Atom, Displacement, UnitCell};
use numpy::{PyReadonlyArray1, PyReadonlyArray2};
use pyo3::prelude::*;

/// The keyword arguments of `clathra.xray.Model.replace`, with a row for each atom.
#[derive(FromPyObject)]
#[pyo3(from_item_all)]
pub struct Values<'py> {
    sites: Option<PyReadonlyArray2<'py, f64>>,
    cartesian: Option<PyReadonlyArray2<'py, f64>>,
    occupancies: Option<PyReadonlyArray1<'py, f64>>,
    u_iso: Option<PyReadonlyArray1<'py, f64>>,
    u_aniso: Option<PyReadonlyArray2<'py, f64>>,
    added_u_iso: Option<PyReadonlyArray1<'py, f64>>,
    f_prime: Option<PyReadonlyArray1<'py, f64>>,
    f_double_prime: Option<PyReadonlyArray1<'py, f64>>,
}

impl Values<'_> {
    /// A row of NaN in `u_aniso` makes an atom isotropic.
    pub fn apply(self, cell: &UnitCell, atoms: &mut [Atom]) {
        set_rows(atoms, self.sites, |atom, site| atom.site = site);
        set_rows(atoms, self.cartesian, |atom, site| atom.site = cell.to_fractional(site));
        set_values(atoms, self.occupancies, |atom, occupancy| atom.occupancy = occupancy);
        set_values(atoms, self.f_prime, |atom, value| atom.f_prime = value);
        set_values(atoms, self.f_double_prime, |atom, value| atom.f_double_prime = value);
        set_rows(atoms, self.u_aniso, |atom, u| {
            atom.displacement = match atom.displacement {
                old if u.iter().all(|value| value.is_nan()) => Displacement::Isotropic(old.u_equivalent()),
                Displacement::Both(added, _) => Displacement::Both(added, u),
                _ => Displacement::Anisotropic(u),
            }
        });
        set_values(atoms, self.u_iso, |atom, u| {
            if let Displacement::Isotropic(own) = &mut atom.displacement {
                *own = u;
            }
        });
        set_values(atoms, self.added_u_iso, |atom, added| {
            if let (_, Some(u)) = atom.displacement.parts() {
                atom.displacement =
                    if added.is_nan() { Displacement::Anisotropic(u) } else { Displacement::Both(added, u) };
            }
        });
    }
}

/// `atoms`, with all that `Values` can change taken from `source`.
pub fn with_values_of(mut atoms: Vec<Atom>, source: &[Atom]) -> Vec<Atom> {
    for (atom, source) in atoms.iter_mut().zip(source) {
        (atom.site, atom.occupancy, atom.displacement) = (source.site, source.occupancy, source.displacement);
        (atom.f_prime, atom.f_double_prime) = (source.f_prime, source.f_double_prime);
    }
    atoms
}

fn set_values(atoms: &mut [Atom], values: Option<PyReadonlyArray1<'_, f64>>, set: impl Fn(&mut Atom, f64)) {
    atoms.iter_mut().zip(values.iter().flat_map(|own| own.as_array())).for_each(|(atom, &value)| set(atom, value));
}

fn set_rows<const N: usize>(
    atoms: &mut [Atom],
    rows: Option<PyReadonlyArray2<'_, f64>>,
    set: impl Fn(&mut Atom, [f64; N]),
) {
    if let Some(rows) = rows {
        atoms.iter_mut().zip(rows.as_array().outer_iter()).for_each(|(atom, row)| set(atom, fixed(row)));
    }
}

fn fixed<const N: usize>(row: ArrayView1<'_, f64>) -> [f64; N] {
    std::array::from_fn(|column| row.get(column).copied().unwrap_or(f64::NAN))
}
