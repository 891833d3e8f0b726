//! Reads a block of macromolecular CIF (mmCIF).

use std::collections::HashMap;

use super::macromolecule::{Macromolecule, cartesian_atom};
use super::site_columns::{DISPLACEMENT_UNITS, SiteColumns, set_anisotropic};
use crate::Result;
use crate::io::cif::block::{Block, Column, numbers};
use crate::io::model::chemistry::atom_names::{self, Name};
use crate::io::model::chemistry::labels::without_variant;
use crate::io::model::choice::ModelChoice;
use crate::io::model::geometry::frame::{Scale, Transform, decimals};
use crate::io::model::occupancy::ensemble::{Models, Origin};
use crate::io::model::structure::Model;
use crate::io::model::symmetry::cif_crystal;
use crate::xray::Atom;

const TENSOR: [&str; 6] = ["[1][1]", "[2][2]", "[3][3]", "[1][2]", "[1][3]", "[2][3]"];

fn text<'a>(column: Option<&Column<'a>>, row: usize) -> &'a str {
    column.and_then(|column| column.text(row)).unwrap_or("")
}

pub(crate) fn read(block: &Block<'_>, choice: &ModelChoice) -> Result<Model> {
    let required = |axis| block.required(&format!("_atom_site_cartn_{axis}"));
    let position = [required("x")?, required("y")?, required("z")?];
    let either = |name| block.first_of(&[&format!("_atom_site_auth_{name}"), &format!("_atom_site_label_{name}")]);
    let names = ["atom_id", "comp_id", "asym_id", "seq_id"].map(either);
    let [element, charge, location] =
        ["type_symbol", "pdbx_formal_charge", "label_alt_id"].map(|name| block.column(&format!("_atom_site_{name}")));
    let site_columns = SiteColumns::new(block);
    let (models, rows_of_models) = models(block, position[0].len(), choice)?;

    // Each row's place among the atoms; none for the rows of other models.
    let (mut atoms, mut places, mut unnamed) = (Vec::new(), vec![None; position[0].len()], Vec::new());
    let wanted = rows_of_models.iter().enumerate().filter(|&(place, _)| models.includes(place));
    let mut origins = Vec::new();
    for (model, row) in wanted.flat_map(|(model, rows)| rows.iter().map(move |&row| (model, row))) {
        origins.push(Origin { model, location: text(location, row), serial: "" });
        let label = names.map(|column| text(column, row));
        let mut atom = cartesian_atom(without_variant(text(element, row)), label, numbers(&position, row)?);
        if atom.element.is_empty() {
            let line = position[0].field(row).map_or(0, |field| field.line);
            unnamed.push(Name { index: atoms.len(), name: label[0], residue: label[1], starts_left: false, line });
        }
        if let Some(charge) = charge.map(|column| column.number(row)).transpose()?.flatten() {
            atom.charge = charge as i32;
        }
        site_columns.fill(&mut atom, row)?;
        places[row] = Some(atoms.len());
        atoms.push(atom);
    }
    atom_names::assign(block.file, &unnamed, &mut atoms, choice)?;
    read_anisotropic(block, &places, &mut atoms)?;
    add_deuterium(block, &places, &mut atoms, &mut origins)?;

    let molecule = Macromolecule {
        file: block.file,
        atoms,
        models,
        origins,
        cell: cif_crystal::cell(block),
        scale: scale(block),
        ncs: missing_copies(block)?,
    };
    molecule.into_model(|cell, evidence| cif_crystal::crystal(block, cell, evidence, choice), choice)
}

/// The models, and the rows of each.
fn models(block: &Block<'_>, rows: usize, choice: &ModelChoice) -> Result<(Models, Vec<Vec<usize>>)> {
    let numbers = block.column("_atom_site_pdbx_pdb_model_num");
    let (mut names, mut places, mut members) = (Vec::new(), HashMap::new(), Vec::<Vec<usize>>::new());
    for row in 0..rows {
        let name = numbers.and_then(|column| column.text(row)).unwrap_or("1");
        let place = *places.entry(name).or_insert(names.len());
        if place == names.len() {
            names.push(name.to_owned());
            members.push(Vec::new());
        }
        members[place].push(row);
    }
    // Refinement programs may name no method, but an R factor shows that there was a crystal.
    let has_r_factor =
        block.first_of(&["_refine_ls_r_factor_r_work", "_refine_ls_r_factor_obs", "_refine_ls_d_res_high"]);
    let method = match block.first_of(&["_exptl_method", "_refine_pdbx_refine_id"]) {
        Some(methods) => methods.texts().collect(),
        None => String::from(if has_r_factor.is_some() { "DIFFRACTION" } else { "" }),
    };
    Ok((Models::select(block.file, names, &method, choice)?, members))
}

fn read_anisotropic(block: &Block<'_>, places: &[Option<usize>], atoms: &mut [Atom]) -> Result<()> {
    let id = block.column("_atom_site_id");
    let rows =
        std::cell::LazyCell::new(|| (0..places.len()).rev().map(|row| (text(id, row), row)).collect::<HashMap<_, _>>());
    for (letter, unit) in DISPLACEMENT_UNITS.into_iter().rev() {
        for (prefix, owners) in [("aniso", None), ("anisotrop", Some("_atom_site_anisotrop_id"))] {
            let Some(tensor) = block.columns(&format!("_atom_site_{prefix}_{letter}"), TENSOR)? else { continue };
            let owners = owners.map(|tag| block.required(tag)).transpose()?;
            for row in (0..tensor[0].len()).filter(|&row| tensor[0].field(row).is_some()) {
                let owner = if owners.is_some() { rows.get(text(owners, row)).copied() } else { Some(row) };
                let unknown = || {
                    let id = text(owners, row);
                    tensor[0].error(
                        row,
                        format!("no atom has the id `{id}` of this anisotropic U; the list of atoms may be truncated"),
                    )
                };
                if let Some(place) = owner.and_then(|owner| places.get(owner)).ok_or_else(unknown)? {
                    set_anisotropic(&mut atoms[*place], numbers(&tensor, row)?.map(|value| unit * value));
                }
            }
        }
    }
    Ok(())
}

/// Refmac lists an exchanged hydrogen once, with the fraction of it that is deuterium. That becomes an H and a D atom.
fn add_deuterium(
    block: &Block<'_>,
    places: &[Option<usize>],
    atoms: &mut Vec<Atom>,
    origins: &mut Vec<Origin<'_>>,
) -> Result<()> {
    let Some(column) = block.column("_atom_site_ccp4_deuterium_fraction") else { return Ok(()) };
    for (row, place) in places.iter().enumerate() {
        let Some(place) = place.filter(|&place| ["H", "D"].contains(&atoms[place].element.as_str())) else { continue };
        let atom = &mut atoms[place];
        let fraction = column.number(row)?.unwrap_or(0.0);
        if !(0.0..=1.0).contains(&fraction) {
            return Err(column.error(row, format!("a deuterium fraction must lie from 0 to 1, but is {fraction}")));
        } else if fraction == 1.0 {
            atom.element = "D".into();
        } else if fraction > 0.0 {
            let mut deuterium = atom.clone().with_occupancy(atom.occupancy * fraction);
            (deuterium.element, atom.element) = ("D".into(), "H".into());
            atom.occupancy *= 1.0 - fraction;
            atoms.push(deuterium);
            origins.push(origins[place]);
        }
    }
    Ok(())
}

/// `_atom_sites.fract_transf_*`, or the core dictionary's `_atom_sites_fract_tran_*`.
fn scale(block: &Block<'_>) -> Result<Option<Scale>> {
    let column = |i: usize, j: usize| {
        let tags = match j {
            4 => [format!("transf_vector[{i}]"), format!("tran_vector_{i}")],
            _ => [format!("transf_matrix[{i}][{j}]"), format!("tran_matrix_{i}{j}")],
        };
        tags.iter().find_map(|tag| block.first_of(&[&format!("_atom_sites_fract_{tag}")]))
    };
    let mut scale = Scale { rows: [None; 3], decimals: 0, line: 0 };
    for (i, row) in (1..).zip(&mut scale.rows) {
        let [Some(x), Some(y), Some(z)] = [1, 2, 3].map(|j| column(i, j)) else { continue };
        let shift = column(i, 4).map_or(Ok(0.0), |column| column.required_number(0))?;
        *row = Some(numbers(&[x, y, z], 0).map(|[x, y, z]| [x, y, z, shift])?);
        for field in [x, y, z].into_iter().filter_map(|column| column.field(0)) {
            (scale.decimals, scale.line) = (scale.decimals.max(decimals(field.text)), field.line);
        }
    }
    Ok(Some(scale).filter(|scale| scale.line > 0))
}

/// The `_struct_ncs_oper` operations whose copies are marked to be generated.
fn missing_copies(block: &Block<'_>) -> Result<Vec<Transform>> {
    let Some(code) = block.column("_struct_ncs_oper_code") else { return Ok(Vec::new()) };
    let operation = |row| {
        let mut operation = [[0.0; 4]; 3];
        for (i, j) in (0..3).flat_map(|i| (0..4).map(move |j| (i, j))) {
            let item = if j < 3 { format!("matrix[{}][{}]", i + 1, j + 1) } else { format!("vector[{}]", i + 1) };
            operation[i][j] = block.required(&format!("_struct_ncs_oper_{item}"))?.required_number(row)?;
        }
        Ok(Transform(operation))
    };
    (0..code.len())
        .filter(|&row| code.text(row).is_some_and(|code| code.eq_ignore_ascii_case("generate")))
        .map(operation)
        .collect()
}
