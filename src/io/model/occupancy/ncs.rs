//! The copies that non-crystallographic symmetry (NCS) generates.

use super::ensemble::median;
use crate::Result;
use crate::io::model::choice::Copies;
use crate::io::model::geometry::frame::Transform;
use crate::io::model::geometry::grid::{Grid, distance};
use crate::xray::{Atom, Crystal};

/// A large virus, 60 times 100,000 atoms, has well under half of this.
const MOST_COPIES: usize = 1 << 24;
/// A listed copy was refined on its own, and so lies up to this far from the generated one, in Å.
const SAME_ATOM: f64 = 1.5;
/// Two operations that move points this nearly alike, in Å, are one.
const SAME_OPERATION: f64 = 0.1;
/// This many atoms show whether an operation's copy is listed.
const SAMPLE: usize = 128;

/// Operations that a file says it has not applied.
pub(crate) struct Ncs<'a> {
    pub(crate) crystal: &'a Crystal,
    /// On the file's Cartesian axes.
    pub(crate) operations: &'a [Transform],
    /// Takes an atom from those axes into the crystal.
    pub(crate) place: &'a dyn Fn(&mut Atom),
}

impl Ncs<'_> {
    /// Appends the copies of `originals`, which are on the file's axes, to `atoms`, which are the same in the crystal.
    /// Files forget to mark copies as given, so an operation whose copy is there already is passed over.
    pub(crate) fn expand(&self, originals: &[Atom], atoms: &mut Vec<Atom>, choice: Option<Copies>) -> Result<()> {
        ensure_input!(
            originals.len().saturating_mul(self.operations.len()) <= MOST_COPIES,
            "{} non-crystallographic operations on {} atoms make over {MOST_COPIES} copies, which is the limit",
            self.operations.len(),
            originals.len()
        );
        let is_identity =
            |one: &Transform| (0..12).all(|k| (one.0[k / 4][k % 4] - f64::from(k / 4 == k % 4)).abs() < 1e-5);
        let mut operations: Vec<_> = self.operations.iter().filter(|operation| !is_identity(operation)).collect();
        if choice == Some(Copies::Merge) {
            self.add_unlisted(&operations, originals, atoms);
            return Ok(());
        }
        // Molecules of half occupancy or less can be meant to overlap.
        if choice.is_none() && median(originals.iter().map(|atom| atom.occupancy).collect()) > 0.5 {
            operations = self.distinct(operations, originals[0].site);
            let listed = self.count_listed(&operations, originals, atoms);
            if listed == operations.len() {
                return Ok(());
            }
            ensure_input!(
                listed == 0,
                "the file asks for {} NCS copies (MTRIX, _struct_ncs_oper), but already lists {listed} of them; generate \
                 only the atoms that are missing, or keep both (--copies, ModelChoice::copies)",
                operations.len()
            );
        }
        for operation in operations {
            atoms.extend(originals.iter().map(|atom| self.copy(operation, atom)));
        }
        Ok(())
    }

    fn copy(&self, operation: &Transform, atom: &Atom) -> Atom {
        let mut copy = atom.clone();
        operation.move_atom(&mut copy);
        (self.place)(&mut copy);
        copy
    }

    /// Without those that the space group makes of the identity or of an earlier one.
    fn distinct<'t>(&self, mut operations: Vec<&'t Transform>, start: [f64; 3]) -> Vec<&'t Transform> {
        // Four points that span space fix an operation.
        let probes = [0, 1, 2, 3].map(|axis| Atom::new("", [0, 1, 2].map(|i| start[i] + 9.7 * f64::from(i == axis))));
        let (mut grid, mut seen) =
            (Grid::new(self.crystal, SAME_OPERATION, operations.len() + 1), Vec::<[_; 4]>::new());
        let mut is_new = |operation: &Transform| {
            let own = probes.each_ref().map(|probe| self.copy(operation, probe).site);
            let is_same = |other: usize, _| {
                self.crystal.space_group().operations().iter().any(|symmetry| {
                    (0..4)
                        .all(|k| distance(self.crystal.cell(), symmetry.apply(own[k]), seen[other][k]) < SAME_OPERATION)
                })
            };
            let is_new = grid.find(own[0], is_same).is_none();
            if is_new {
                grid.insert(own[0], seen.len());
                seen.push(own);
            }
            is_new
        };
        is_new(&Transform::IDENTITY);
        operations.retain(|operation| is_new(operation));
        operations
    }

    /// The number of operations that take a molecule's worth of the atoms onto listed ones of the same name.
    fn count_listed(&self, operations: &[&Transform], originals: &[Atom], atoms: &[Atom]) -> usize {
        let grid = Grid::of(self.crystal, SAME_ATOM, atoms, |_| true);
        // Waters are often listed on both sides of an interface.
        let is_water = |index: &usize| name(&originals[*index]).any(|word| word == "HOH");
        let sample = (0..originals.len()).step_by(originals.len().div_ceil(SAMPLE));
        let sample: Vec<_> = sample.filter(|index| !is_water(index)).collect();
        // A file with n copies and the original may have each operation move only the original onto a copy.
        let least = sample.len().div_ceil((2 * (operations.len() + 1)).min(20)).max(1);
        let is_listed = |operation: &Transform| {
            let lands = |&&index: &&usize| {
                let copy = self.copy(operation, &originals[index]);
                // An atom on the operation's axis lands on itself.
                distance(self.crystal.cell(), atoms[index].site, copy.site) > SAME_ATOM
                    && grid.find(copy.site, |other, _| is_namesake(&atoms[other], &copy)).is_some()
            };
            sample.iter().filter(lands).count() >= least
        };
        operations.iter().filter(|operation| is_listed(operation)).count()
    }

    /// Appends only the copies that land on no namesake.
    fn add_unlisted(&self, operations: &[&Transform], originals: &[Atom], atoms: &mut Vec<Atom>) {
        let mut grid = Grid::new(self.crystal, SAME_ATOM, originals.len() * (operations.len() + 1));
        let mut held = 0;
        for operation in operations {
            (held..atoms.len()).for_each(|index| grid.insert(atoms[index].site, index));
            held = atoms.len();
            for copy in originals.iter().map(|atom| self.copy(operation, atom)) {
                if grid.find(copy.site, |other, _| is_namesake(&atoms[other], &copy)).is_none() {
                    atoms.push(copy);
                }
            }
        }
    }
}

/// The names of the atom and of its residue, with which its label begins.
fn name(atom: &Atom) -> impl Iterator<Item = &str> {
    atom.label.split(' ').take(2)
}

fn is_namesake(one: &Atom, other: &Atom) -> bool {
    one.element == other.element && name(one).eq(name(other))
}
