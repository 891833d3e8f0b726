//! Occupancies and displacements, which mmCIF and small-molecule CIF tag alike.

use std::f64::consts::PI;

use crate::Result;
use crate::io::cif::block::{Block, Column};
use crate::xray::{Atom, Displacement};

/// The letters that name a displacement in a tag, each with the factor that turns it into U.
pub(crate) const DISPLACEMENT_UNITS: [(&str, f64); 2] = [("u", 1.0), ("b", 1.0 / (8.0 * PI * PI))];

/// The columns of the atoms' occupancies and isotropic displacements.
pub(crate) struct SiteColumns<'b, 'a> {
    occupancy: Option<&'b Column<'a>>,
    isotropic: Vec<(&'b Column<'a>, f64)>,
}

impl<'b, 'a> SiteColumns<'b, 'a> {
    pub(crate) fn new(block: &'b Block<'a>) -> Self {
        let column = |(letter, unit)| Some((block.column(&format!("_atom_site_{letter}_iso_or_equiv"))?, unit));
        Self {
            occupancy: block.column("_atom_site_occupancy"),
            isotropic: DISPLACEMENT_UNITS.into_iter().filter_map(column).collect(),
        }
    }

    pub(crate) fn fill(&self, atom: &mut Atom, row: usize) -> Result<()> {
        if let Some(column) = self.occupancy {
            atom.occupancy = column.number(row)?.unwrap_or(1.0);
        }
        if let Some((column, unit)) = self.isotropic.iter().find(|(column, _)| column.field(row).is_some()) {
            atom.displacement = Displacement::Isotropic(unit * column.required_number(row)?);
        }
        Ok(())
    }
}

/// Gives an atom its anisotropic U. Six zeros stand for none, and leave it isotropic.
pub(crate) fn set_anisotropic(atom: &mut Atom, u: [f64; 6]) {
    if u != [0.0; 6] {
        atom.displacement = Displacement::Anisotropic(u);
    }
}
