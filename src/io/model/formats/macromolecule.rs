//! The steps that PDB and mmCIF files share: combining models, making sites fractional, and adding or removing copies.

use crate::Result;
use crate::io::file::File;
use crate::io::model::chemistry::formula::Formula;
use crate::io::model::chemistry::riding;
use crate::io::model::choice::{Copies, Frame, ModelChoice};
use crate::io::model::geometry::frame::{Scale, Transform, to_standard_axes};
use crate::io::model::occupancy::copies::{self, Relation};
use crate::io::model::occupancy::ensemble::{Models, Origin, Wanted};
use crate::io::model::occupancy::ncs::Ncs;
use crate::io::model::occupancy::notation;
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
    /// The atoms of the wanted models, with Cartesian sites.
    pub(crate) atoms: Vec<Atom>,
    /// One for each atom.
    pub(crate) origins: Vec<Origin<'a>>,
    pub(crate) models: Models,
    /// The file's own cell. An error here or in `scale` counts only if the caller's choices do not replace the value.
    pub(crate) cell: Result<UnitCell>,
    pub(crate) scale: Result<Option<Scale>>,
    /// The NCS operations whose copies must be generated.
    pub(crate) ncs: Vec<Transform>,
}

impl Macromolecule<'_> {
    /// `crystal` adds the file's symmetry to a cell.
    pub(crate) fn into_model(
        self,
        crystal: impl FnOnce(UnitCell, &Evidence<'_>) -> Result<Crystal>,
        choice: &ModelChoice,
    ) -> Result<Model> {
        let Self { file, mut atoms, mut origins, mut models, .. } = self;
        let in_file = |error| file.error(error);
        notation::decode(&mut atoms, choice.occupancies).map_err(in_file)?;
        models.combine(&mut atoms, &mut origins).map_err(in_file)?;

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
        // Gives the function that makes a Cartesian atom fractional in a cell.
        let placer = |cell: UnitCell| {
            let frame_cell = scale_cell.filter(|_| choice.cell.is_some()).unwrap_or(cell);
            let rotation = to_fractional.map(|transform| to_standard_axes(&transform, &frame_cell));
            move |atom: &mut Atom| {
                if let Some(rotation) = &rotation {
                    rotation.move_atom(atom);
                }
                atom.site = cell.to_fractional(atom.site);
            }
        };

        let placed = |atoms: &[Atom], cell| {
            let mut atoms = atoms.to_vec();
            atoms.iter_mut().for_each(placer(cell));
            atoms
        };
        let no_formula = Formula::default();
        let crystal = crystal(cell, &Evidence::new(|| placed(&atoms, cell), &no_formula, None))?;
        let place = placer(*crystal.cell());
        if models.wanted == Wanted::FirstIfOthersAreCopies {
            let (mut all, in_first) =
                (placed(&atoms, *crystal.cell()), origins.iter().filter(|one| one.model == 0).count());
            let relation = |a: usize, b: usize| match origins[a].location == origins[b].location {
                true => Relation::SameRecord,
                false => Relation::Alternatives,
            };
            copies::remove(&crystal, &mut all, &no_formula, Some(Copies::Merge), relation)?;
            if all.len() > in_first {
                return Err(models.ambiguity(file));
            }
            models.wanted = Wanted::One(0);
            copies::retain(&mut atoms, &Vec::from_iter(origins.iter().map(|one| one.model == 0)));
            origins.retain(|one| one.model == 0);
        }

        let mut originals = if self.ncs.is_empty() { Vec::new() } else { atoms.clone() };
        atoms.iter_mut().for_each(&place);
        for (index, displacement) in riding::displacements(&crystal, &atoms).map_err(in_file)? {
            atoms[index].displacement = displacement;
            originals.get_mut(index).into_iter().for_each(|atom| atom.displacement = displacement);
        }
        let listed = atoms.len();
        if !originals.is_empty() {
            let ncs = Ncs { crystal: &crystal, operations: &self.ncs, place: &place };
            ncs.expand(&originals, &mut atoms, choice.copies).map_err(in_file)?;
        }
        // Generated copies can be millions, so they are searched only if the listed atoms had symmetry copies.
        let mut generated = atoms.split_off(listed);
        let relation = |a: usize, b: usize| origins[a].relation(&origins[b]);
        let copies_left_out =
            copies::remove(&crystal, &mut atoms, &no_formula, choice.copies, relation).map_err(in_file)?;
        atoms.append(&mut generated);
        if copies_left_out > 0 && !originals.is_empty() {
            copies::remove(&crystal, &mut atoms, &no_formula, choice.copies, |_, _| Relation::Alternatives)
                .map_err(in_file)?;
        }

        let mut model = Model::new(crystal, atoms, copies_left_out);
        model.selection.frame = if to_fractional.is_some() { Frame::Scale } else { Frame::Cell };
        model.selection.models_in_file = models.names.len();
        model.selection.model = match models.wanted {
            Wanted::One(place) => Some(models.names[place].clone()),
            _ => None,
        };
        Ok(model)
    }
}
