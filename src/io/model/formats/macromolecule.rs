//! What PDB and mmCIF files share: Cartesian atoms, with reduced occupancies, on their way into the crystal.

use crate::Result;
use crate::io::file::File;
use crate::io::model::chemistry::formula::Formula;
use crate::io::model::chemistry::riding;
use crate::io::model::choice::{Ensemble, Frame, ModelChoice};
use crate::io::model::geometry::frame::{Scale, Transform, to_usual_axes};
use crate::io::model::occupancy::copies;
use crate::io::model::occupancy::ensemble::{Models, Wanted};
use crate::io::model::occupancy::ncs::Ncs;
use crate::io::model::structure::Model;
use crate::io::model::symmetry::evidence::Evidence;
use crate::xray::{Atom, Crystal, UnitCell};

/// An atom whose site is still Cartesian. Its label is its name, residue, chain and residue number.
pub(crate) fn cartesian_atom(species: &str, names: [&str; 4], position: [f64; 3]) -> Atom {
    let mut atom = Atom::new(species, position);
    (atom.label, atom.occupancy_is_reduced) = (names.join(" "), true);
    atom
}

pub(crate) struct Macromolecule<'a> {
    pub(crate) file: File<'a>,
    /// Those of the wanted models.
    pub(crate) atoms: Vec<Atom>,
    pub(crate) models: Models,
    pub(crate) atoms_in_first_model: usize,
    /// The file's own.
    pub(crate) cell: Result<UnitCell>,
    pub(crate) scale: Result<Option<Scale>>,
    /// The operations whose copies the file says that it lacks.
    pub(crate) ncs: Vec<Transform>,
}

impl Macromolecule<'_> {
    /// `crystal` adds the file's symmetry to a cell.
    pub(crate) fn into_model(
        self,
        crystal: impl FnOnce(UnitCell, &Evidence<'_>) -> Result<Crystal>,
        choice: &ModelChoice,
    ) -> Result<Model> {
        let Self { file, mut atoms, models, .. } = self;
        // SCALE belongs to the file's own cell.
        let own_cell = self.cell.as_ref().ok().copied();
        let cell = choice.cell.map_or(self.cell, Ok)?;
        let scale_cell = own_cell.or((choice.frame == Some(Frame::Scale)).then_some(cell));
        let to_fractional = match scale_cell.filter(|_| choice.frame != Some(Frame::Cell)) {
            Some(cell) => self.scale?.map_or(Ok(None), |scale| {
                scale.to_fractional(&cell, choice.frame).map_err(|error| file.error_at(scale.line, error))
            })?,
            None => None,
        };
        let placer = |cell: UnitCell| {
            let frame_cell = scale_cell.filter(|_| choice.cell.is_some()).unwrap_or(cell);
            let turn = to_fractional.map(|transform| to_usual_axes(&transform, &frame_cell));
            move |atom: &mut Atom| {
                if let Some(turn) = &turn {
                    turn.move_atom(atom);
                }
                atom.site = cell.to_fractional(atom.site);
            }
        };
        if models.wanted == Wanted::All(Ensemble::Average) {
            atoms.iter_mut().for_each(|atom| atom.occupancy /= models.names.len() as f64);
        }

        let placed = |atoms: &[Atom], cell| {
            let mut atoms = atoms.to_vec();
            atoms.iter_mut().for_each(placer(cell));
            atoms
        };
        let no_formula = Formula::default();
        let crystal = crystal(cell, &Evidence::new(|| placed(&atoms, cell), &no_formula, None))?;
        let place = placer(*crystal.cell());
        if models.wanted == Wanted::FirstAndCopies {
            let mut all = placed(&atoms, *crystal.cell());
            copies::remove(&crystal, &mut all, &no_formula, Some(crate::io::model::choice::Copies::Merge));
            if all.len() > self.atoms_in_first_model {
                return Err(models.ambiguity(file));
            }
            atoms.truncate(self.atoms_in_first_model);
        }

        let mut originals = if self.ncs.is_empty() { Vec::new() } else { atoms.clone() };
        atoms.iter_mut().for_each(&place);
        for (index, displacement) in riding::displacements(&crystal, &atoms).map_err(|error| file.error(error))? {
            atoms[index].displacement = displacement;
            originals.get_mut(index).into_iter().for_each(|atom| atom.displacement = displacement);
        }
        let listed = atoms.len();
        if !originals.is_empty() {
            let ncs = Ncs { crystal: &crystal, operations: &self.ncs, place: &place };
            ncs.expand(&originals, &mut atoms, choice.copies).map_err(|error| file.error(error))?;
        }
        // Generated copies can be millions, so they are searched only if the listed atoms had symmetry copies.
        let mut generated = atoms.split_off(listed);
        let copies_left_out = copies::remove(&crystal, &mut atoms, &no_formula, choice.copies);
        atoms.append(&mut generated);
        if copies_left_out > 0 && !originals.is_empty() {
            copies::remove(&crystal, &mut atoms, &no_formula, choice.copies);
        }

        let mut model = Model::new(crystal, atoms, copies_left_out);
        model.selection.frame = if to_fractional.is_some() { Frame::Scale } else { Frame::Cell };
        model.selection.models_in_file = models.names.len();
        model.selection.model = match models.wanted {
            Wanted::One(place) => Some(models.names[place].clone()),
            Wanted::FirstAndCopies => Some(models.names[0].clone()),
            Wanted::All(_) => None,
        };
        Ok(model)
    }
}
