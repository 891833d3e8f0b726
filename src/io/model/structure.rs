//! The model that a file gives.

use super::chemistry::dispersion::Dispersion;
use super::choice::Frame;
use crate::Result;
use crate::xray::{Atom, Crystal, Scattering};

/// A crystal and the atoms of its asymmetric unit. Two models are equal if their crystals and atoms are.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Model {
    /// The cell and the space group.
    pub crystal: Crystal,
    /// The atoms in the file's order, hydrogens, waters and alternative locations included, but no symmetry copies.
    /// Then come the D atoms of partly exchanged hydrogens, and the copies that non-crystallographic symmetry
    /// generates.
    pub atoms: Vec<Atom>,
    /// Which block, models and frame of the file were read.
    pub selection: Selection,
    pub(crate) dispersion: Dispersion,
}

/// Which parts of a file make up a [`Model`].
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Selection {
    /// The name of the CIF data block.
    pub block: Option<String>,
    /// The number of data blocks with atoms.
    pub blocks_in_file: usize,
    /// The number that the file gives the model; `None` where all of several models were read.
    pub model: Option<String>,
    /// The number of models.
    pub models_in_file: usize,
    /// Whether the cell or the `SCALE` matrix turned Cartesian coordinates into fractional ones.
    pub frame: Frame,
    /// The number of listed atoms that were left out as repeats or symmetry copies of others.
    pub copies_left_out: usize,
}

impl Model {
    /// With the selection of a file that has one model.
    pub(crate) fn new(crystal: Crystal, atoms: Vec<Atom>, copies_left_out: usize) -> Self {
        let (model, frame) = (Some("1".into()), Frame::Cell);
        let selection = Selection { block: None, blocks_in_file: 0, model, models_in_file: 1, frame, copies_left_out };
        Self { crystal, atoms, selection, dispersion: Dispersion::default() }
    }

    /// Adds the f' and f'' of a CIF file (`_atom_type_scat_dispersion_real` and `_imag`) to `scattering`. Fails if the
    /// file has none, or if the table is not for X-rays.
    pub fn anomalous_scattering(&self, scattering: impl Into<Scattering>) -> Result<Scattering> {
        self.dispersion.add_to(scattering.into())
    }
}

impl PartialEq for Model {
    fn eq(&self, other: &Self) -> bool {
        self.crystal == other.crystal && self.atoms == other.atoms
    }
}
