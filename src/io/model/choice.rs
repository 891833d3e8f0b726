//! The explicit choices that settle what a model file leaves open.

use strum::VariantArray;

use crate::xray::UnitCell;

/// Which of a file's structures to read, and what to do where the file is silent or contradicts itself:
/// `ModelChoice::default().block("phase_2").space_group("F d -3 m:1").read(path)`.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct ModelChoice {
    pub(crate) block: Option<String>,
    pub(crate) model: Option<usize>,
    pub(crate) ensemble: Option<Ensemble>,
    pub(crate) cell: Option<UnitCell>,
    pub(crate) space_group: Option<String>,
    pub(crate) listed_operations: bool,
    pub(crate) frame: Option<Frame>,
    pub(crate) copies: Option<Copies>,
    pub(crate) occupancies: Option<Occupancies>,
    pub(crate) ignore_multiplicities: bool,
    pub(crate) allow_incomplete: bool,
    elements: Vec<(String, String)>,
}

// `UnitCell` is never NaN, so equality is reflexive.
impl Eq for ModelChoice {}

impl ModelChoice {
    /// The CIF data block with this name, without `data_`. If none has it, a number counts those with atoms from 1.
    #[must_use]
    pub fn block(self, name: impl Into<String>) -> Self {
        Self { block: Some(name.into()), ..self }
    }

    /// Only the model that the file gives this number. Models without one count from 1.
    #[must_use]
    pub fn model(self, number: usize) -> Self {
        Self { model: Some(number), ensemble: None, ..self }
    }

    /// All of the file's models, as one crystal.
    #[must_use]
    pub fn ensemble(self, ensemble: Ensemble) -> Self {
        Self { model: None, ensemble: Some(ensemble), ..self }
    }

    /// This cell in place of the file's, as models from NMR and cryo-EM need. Cartesian coordinates keep their values
    /// in Å, and fractional ones stay fractional.
    #[must_use]
    pub fn cell(self, cell: UnitCell) -> Self {
        Self { cell: Some(cell), ..self }
    }

    /// This space group in place of the file's symbols and operations. It takes the symbols of
    /// [`SpaceGroup::from_symbol`](crate::xray::SpaceGroup::from_symbol).
    #[must_use]
    pub fn space_group(self, symbol: impl Into<String>) -> Self {
        Self { space_group: Some(symbol.into()), ..self }
    }

    /// Whether to take the group that a CIF file's listed operations generate, whatever its symbols say.
    #[must_use]
    pub fn listed_operations(self, listed_operations: bool) -> Self {
        Self { listed_operations, ..self }
    }

    /// Whether the cell or the `SCALE` matrix turns Cartesian coordinates into fractional ones.
    #[must_use]
    pub fn frame(self, frame: Frame) -> Self {
        Self { frame: Some(frame), ..self }
    }

    /// What becomes of atoms that are listed together with their symmetry or NCS copies.
    #[must_use]
    pub fn copies(self, copies: Copies) -> Self {
        Self { copies: Some(copies), ..self }
    }

    /// How the file writes occupancies. Without this, one of 10 or more is an error.
    #[must_use]
    pub fn occupancies(self, occupancies: Occupancies) -> Self {
        Self { occupancies: Some(occupancies), ..self }
    }

    /// Whether site symmetry comes from the coordinates alone, and not from the multiplicities that a file states.
    #[must_use]
    pub fn ignore_multiplicities(self, ignore_multiplicities: bool) -> Self {
        Self { ignore_multiplicities, ..self }
    }

    /// Whether to read a file that seems truncated, because it has fewer atoms, chains or models than it announces.
    #[must_use]
    pub fn allow_incomplete(self, allow_incomplete: bool) -> Self {
        Self { allow_incomplete, ..self }
    }

    /// The element of the atoms with this name or label, where the file gives them none or an ambiguous type such as
    /// `CO3`. `HEM:NA` names the atom `NA` in residues called `HEM`.
    #[must_use]
    pub fn element(mut self, name: impl Into<String>, element: impl Into<String>) -> Self {
        self.elements.push((name.into(), element.into()));
        self
    }

    pub(crate) fn element_for(&self, residue: &str, name: &str) -> Option<&str> {
        let find = |wanted: &str| self.elements.iter().rfind(|(key, _)| key.eq_ignore_ascii_case(wanted));
        if self.elements.is_empty() {
            return None;
        }
        find(&format!("{residue}:{name}")).or_else(|| find(name)).map(|(_, element)| element.as_str())
    }
}

/// How the models of a file make up one crystal.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display, VariantArray)]
#[strum(serialize_all = "kebab-case")]
#[non_exhaustive]
pub enum Ensemble {
    /// With their occupancies as written.
    Sum,
    /// With their occupancies divided by the number of models. Occupancies of 0 throughout count as 1.
    Average,
}

/// The relation of a file's Cartesian axes to its cell.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display, VariantArray)]
#[strum(serialize_all = "kebab-case")]
#[non_exhaustive]
pub enum Frame {
    /// a along x and b in the xy plane, with a common origin.
    Cell,
    /// As the `SCALE` records or `_atom_sites.fract_transf_*` give it.
    Scale,
}

/// What becomes of an atom that lies on a symmetry or NCS copy of another atom of its element.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display, VariantArray)]
#[strum(serialize_all = "kebab-case")]
#[non_exhaustive]
pub enum Copies {
    /// It is left out, even if the occupancies leave room for both.
    Merge,
    /// It counts, even if that fills the site twice.
    Keep,
}

/// How a file writes occupancies.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display, VariantArray)]
#[strum(serialize_all = "kebab-case")]
#[non_exhaustive]
pub enum Occupancies {
    /// As fractions, however large.
    AsWritten,
    /// As percentages: 100 is a full site.
    Percent,
    /// With SHELX's code for a fixed value: 11 is a full site, and so is 10.5 on a twofold axis.
    Shelx,
}

from_str_by_name!(Occupancies, "notation for occupancies");
from_str_by_name!(Ensemble, "kind of ensemble");
from_str_by_name!(Frame, "frame");
from_str_by_name!(Copies, "treatment of copies");
