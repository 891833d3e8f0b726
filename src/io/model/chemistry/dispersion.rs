//! The f' and f'' that a CIF file gives its atom types.

use super::labels::species_of_type;
use crate::Result;
use crate::io::cif::block::Block;
use crate::xray::model::species::{element_of, split_charge};
use crate::xray::{Scattering, Table};

#[derive(Clone, Debug, Default)]
pub(crate) struct Dispersion {
    /// Each type with its element, f' and f''.
    types: Vec<(String, &'static str, [f64; 2])>,
    /// An error in these items is kept here, and reported only if f' and f'' are asked for.
    fault: Option<String>,
}

impl Dispersion {
    pub(crate) fn read(block: &Block<'_>) -> Self {
        let mut dispersion = Self::default();
        dispersion.fault = dispersion.fill(block).err().map(|error| error.to_string());
        dispersion
    }

    fn fill(&mut self, block: &Block<'_>) -> Result<()> {
        let Some(symbols) = block.column("_atom_type_symbol") else { return Ok(()) };
        let columns = ["real", "imag"].map(|part| block.column(&format!("_atom_type_scat_dispersion_{part}")));
        for row in 0..symbols.len() {
            let [real, imaginary] = columns.map(|column| column.map_or(Ok(None), |column| column.number(row)));
            let (real, imaginary) = (real?, imaginary?);
            let species = species_of_type(symbols.text(row).unwrap_or(""));
            if let Some(element) = element_of(&split_charge(species).0).filter(|_| real.or(imaginary).is_some()) {
                self.types.push((species.into(), element, [real, imaginary].map(|term| term.unwrap_or(0.0))));
            }
        }
        Ok(())
    }

    pub(crate) fn add_to(&self, mut scattering: Scattering) -> Result<Scattering> {
        if let Some(fault) = &self.fault {
            return Err(invalid!("{fault}"));
        }
        ensure_input!(
            !self.types.is_empty(),
            "the model's file gives no f' and f'' (_atom_type_scat_dispersion_real); give them for each element \
             (--anomalous, Scattering::anomalous)"
        );
        ensure_input!(
            matches!(scattering.table(), Table::It92 | Table::Wk95),
            "a file's f' and f'' are for X-rays, but the table is {}",
            scattering.table()
        );
        for (species, element, terms) in &self.types {
            // Terms that all ions of an element share are given to the element, so that they apply without charges too.
            let is_shared = self.types.iter().all(|other| other.1 != *element || other.2 == *terms);
            scattering = scattering.anomalous(if is_shared { element } else { species }, terms[0], terms[1]);
        }
        Ok(scattering)
    }
}
