//! The atoms of a macromolecular CIF block.

use std::collections::{HashMap, HashSet};
use std::f64::consts::PI;

use super::pdb::element_from_name;
use super::{NcsOperation, choose, expand_ncs, macromolecular_atom, set_anisotropic};
use crate::Result;
use crate::io::cif::{Block, Column, numbers};
use crate::xray::{Atom, Displacement, UnitCell};

const TENSOR: [&str; 6] = ["[1][1]", "[2][2]", "[3][3]", "[1][2]", "[1][3]", "[2][3]"];
/// The letters that name a displacement, and what turns each into U.
pub(super) const DISPLACEMENT_UNITS: [(&str, f64); 2] = [("u", 1.0), ("b", 1.0 / (8.0 * PI * PI))];

/// An atom's occupancy and isotropic displacement, which both dialects of CIF tag alike.
pub(super) struct SiteColumns<'b, 'a> {
    occupancy: Option<&'b Column<'a>>,
    isotropic: Vec<(&'b Column<'a>, f64)>,
}

impl<'b, 'a> SiteColumns<'b, 'a> {
    pub(super) fn new(block: &'b Block<'a>) -> Self {
        let column = |(letter, unit)| Some((block.column(&format!("_atom_site_{letter}_iso_or_equiv"))?, unit));
        Self {
            occupancy: block.column("_atom_site_occupancy"),
            isotropic: DISPLACEMENT_UNITS.into_iter().filter_map(column).collect(),
        }
    }

    pub(super) fn fill(&self, atom: &mut Atom, row: usize) -> Result<()> {
        if let Some(column) = self.occupancy {
            atom.occupancy = column.number(row)?.unwrap_or(1.0);
        }
        if let Some((column, unit)) = self.isotropic.iter().find(|(column, _)| column.field(row).is_some()) {
            atom.displacement = Displacement::Isotropic(unit * column.required_number(row)?);
        }
        Ok(())
    }
}

pub(super) fn atoms(block: &Block<'_>, cell: &UnitCell, wanted_model: Option<usize>) -> Result<Vec<Atom>> {
    let required = |axis| block.required(&format!("_atom_site_cartn_{axis}"));
    let position = [required("x")?, required("y")?, required("z")?];
    let either = |name| block.first_of(&[&format!("_atom_site_auth_{name}"), &format!("_atom_site_label_{name}")]);
    let names = ["atom_id", "comp_id", "asym_id", "seq_id"].map(either);
    let [id, element, charge, model] = ["id", "type_symbol", "pdbx_formal_charge", "pdbx_pdb_model_num"]
        .map(|name| block.column(&format!("_atom_site_{name}")));
    let text = |column: Option<&Column<'_>>, row| column.and_then(|column| column.text(row)).unwrap_or("").to_owned();
    let site_columns = SiteColumns::new(block);

    // Each row's place among the atoms; none for the rows of other models.
    let (mut atoms, mut places) = (Vec::new(), vec![None; position[0].len()]);
    let model_of = |row| model.and_then(|column| column.text(row)).unwrap_or("1");
    let mut seen = HashSet::new();
    let models: Vec<_> = (0..places.len()).map(model_of).filter(|&name| seen.insert(name)).map(String::from).collect();
    let chosen = &models[choose(block.file, "model", &models, wanted_model)?];
    for row in (0..position[0].len()).filter(|&row| model_of(row) == chosen) {
        let label = names.map(|column| text(column, row));
        let mut species = text(element, row);
        if species.is_empty() {
            // Names are not set in columns here, so only a lone ion's or selenium's can have a two-letter element.
            let indent = if label[0].eq_ignore_ascii_case("SE") { "" } else { " " };
            species = element_from_name(&format!("{indent}{}", label[0]), &label[1]).into();
        }
        let mut atom = macromolecular_atom(&species, label.join(" "), cell, numbers(&position, row)?);
        if let Some(charge) = charge.map(|column| column.number(row)).transpose()?.flatten() {
            atom.charge = charge as i32;
        }
        site_columns.fill(&mut atom, row)?;
        places[row] = Some(atoms.len());
        atoms.push(atom);
    }
    note_empty_chains(block);

    let rows: HashMap<String, usize> = (0..places.len()).rev().map(|row| (text(id, row), row)).collect();
    for (letter, unit) in DISPLACEMENT_UNITS.into_iter().rev() {
        for (prefix, owners) in [("aniso", None), ("anisotrop", Some("_atom_site_anisotrop_id"))] {
            let Some(tensor) = block.columns(&format!("_atom_site_{prefix}_{letter}"), TENSOR)? else { continue };
            let owners = owners.map(|tag| block.required(tag)).transpose()?;
            for row in (0..tensor[0].len()).filter(|&row| tensor[0].field(row).is_some()) {
                let owner = if owners.is_some() { rows.get(&text(owners, row)).copied() } else { Some(row) };
                let unknown = || {
                    tensor[0].error(row, format!("no atom has the id `{}` of this anisotropic U", text(owners, row)))
                };
                if let Some(place) = owner.and_then(|owner| places.get(owner)).ok_or_else(unknown)? {
                    set_anisotropic(&mut atoms[*place], numbers(&tensor, row)?.map(|value| unit * value));
                }
            }
        }
    }
    expand_ncs(block.file, &mut atoms, cell, &missing_copies(block)?)?;
    Ok(atoms)
}

/// A file that is cut between two atoms is still valid, but then lacks chains that it announces.
fn note_empty_chains(block: &Block<'_>) {
    let Some((announced, of_atoms)) = block.column("_struct_asym_id").zip(block.column("_atom_site_label_asym_id"))
    else {
        return;
    };
    let present: HashSet<_> = (0..of_atoms.len()).map(|row| of_atoms.text(row)).collect();
    if let Some(chain) = (0..announced.len()).map(|row| announced.text(row)).find(|chain| !present.contains(chain)) {
        block.file.note(format!("chain {} has no atoms, so the file may be truncated", chain.unwrap_or("?")));
    }
}

/// The `_struct_ncs_oper` operations whose copies the file does not hold.
fn missing_copies(block: &Block<'_>) -> Result<Vec<NcsOperation>> {
    let Some(code) = block.column("_struct_ncs_oper_code") else { return Ok(Vec::new()) };
    let operation = |row| {
        let mut operation = [[0.0; 4]; 3];
        for (i, j) in (0..3).flat_map(|i| (0..4).map(move |j| (i, j))) {
            let item = if j < 3 { format!("matrix[{}][{}]", i + 1, j + 1) } else { format!("vector[{}]", i + 1) };
            operation[i][j] = block.required(&format!("_struct_ncs_oper_{item}"))?.required_number(row)?;
        }
        Ok(operation)
    };
    (0..code.len())
        .filter(|&row| code.text(row).is_some_and(|code| code.eq_ignore_ascii_case("generate")))
        .map(operation)
        .collect()
}
