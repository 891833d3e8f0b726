//! Recognises a model file's format, and chooses its data block.

use std::path::Path;

use super::chemistry::dispersion::Dispersion;
use super::choice::ModelChoice;
use super::formats::mmcif;
use super::formats::pdb;
use super::formats::small_molecule;
use super::formats::truncation;
use super::occupancy::ensemble;
use super::structure::Model;
use crate::Result;
use crate::io::cif::block::Block;
use crate::io::cif::parse::{is_cif, parse};
use crate::io::file::File;

/// Reads a PDB, mmCIF or small-molecule CIF file, recognised by its content.
///
/// Models whose occupancies add up to one crystal are read together. Of independent models or data blocks it takes the
/// first, as [`Model::selection`] tells. Where the file contradicts itself, the error names the [`ModelChoice`] that
/// settles it.
pub fn read_model(path: impl AsRef<Path>) -> Result<Model> {
    ModelChoice::default().read(path)
}

impl ModelChoice {
    /// Reads a file as [`read_model`] does, with these choices.
    pub fn read(&self, path: impl AsRef<Path>) -> Result<Model> {
        self.parse(&path, &File(path.as_ref()).text()?)
    }

    /// Like [`read`](Self::read), for a file's text. Errors call it `name`.
    pub fn parse(&self, name: impl AsRef<Path>, text: &str) -> Result<Model> {
        let file = File(name.as_ref());
        if !is_cif(text) {
            return match &self.block {
                Some(name) => {
                    Err(file.error(format!("the block `{name}` is asked for, but only CIF files have blocks")))
                }
                None => pdb::read(file, text, self),
            };
        }

        let blocks = parse(file, text)?;
        let has = |block: &Block<'_>, tag| block.column(tag).is_some_and(|column| column.len() > 0);
        let structures: Vec<_> = blocks
            .iter()
            .filter(|block| has(block, "_atom_site_fract_x") || has(block, "_atom_site_cartn_x"))
            .collect();
        if structures.is_empty() {
            return Err(file.error(
                "the file has no atoms (_atom_site.Cartn_x or _atom_site_fract_x); it may be truncated, or hold no \
                 model",
            ));
        }
        let names: Vec<_> = structures.iter().map(|block| block.name).collect();
        let block = structures[match &self.block {
            None => 0,
            Some(wanted) => ensemble::find(file, "block", &names, wanted).or_else(|error| {
                let place = wanted.parse::<usize>().ok().filter(|place| (1..=names.len()).contains(place));
                place.map(|place| place - 1).ok_or(error)
            })?,
        }];

        if !self.allow_incomplete {
            truncation::check_cif(block, text)?;
        }
        let is_mmcif =
            has(block, "_atom_site_cartn_x") && !(has(block, "_atom_site_fract_x") && has(block, "_atom_site_label"));
        let mut model = if is_mmcif { mmcif::read(block, self)? } else { small_molecule::read(block, self)? };
        (model.selection.block, model.selection.blocks_in_file) = (Some(block.name.into()), names.len());
        model.dispersion = Dispersion::read(block);
        Ok(model)
    }
}
