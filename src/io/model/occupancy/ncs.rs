//! The copies that non-crystallographic symmetry (NCS) generates.

use super::ensemble::median;
use crate::Result;
use crate::io::model::chemistry::riding::is_hydrogen;
use crate::io::model::choice::Copies;
use crate::io::model::geometry::frame::Transform;
use crate::io::model::geometry::grid::{Grid, distance};
use crate::xray::{Atom, Crystal};

/// The most atoms that are generated. A large virus, with 60 copies of 100,000 atoms, has under half as many.
const MOST_COPIES: usize = 1 << 24;
/// A listed copy was refined on its own, so its atoms lie up to this far from the generated ones, in Å. A disulfide
/// bond between two copies is just longer.
const SAME_ATOM: f64 = 2.0;
/// Two molecules whose atoms, hydrogens aside, come this close in Å run through each other.
const CLASH: f64 = 1.8;
/// Two operations are the same if their images of a point are this close, in Å.
const SAME_OPERATION: f64 = 0.1;
/// The number of atoms that are tested to see whether an operation's copy is listed.
const SAMPLE: usize = 128;

/// The NCS operations whose copies a file asks the reader to generate.
pub(crate) struct Ncs<'a> {
    pub(crate) crystal: &'a Crystal,
    /// On the file's Cartesian axes.
    pub(crate) operations: &'a [Transform],
    /// Takes an atom from those axes into the crystal.
    pub(crate) place: &'a dyn Fn(&mut Atom),
}

impl Ncs<'_> {
    /// Appends the copies to `atoms`, the listed atoms with fractional sites. `originals` are the same atoms on the
    /// file's Cartesian axes. Files forget to mark copies as given, so an operation whose copy is listed is skipped.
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
        if choice.is_none() && median(originals.iter().map(|atom| atom.occupancy)) > 0.5 {
            operations = self.distinct(operations, originals[0].site);
            let listed = self.count_listed(&operations, originals, atoms)?;
            if listed == operations.len() {
                return Ok(());
            }
            ensure_input!(
                listed == 0,
                "the file asks for {} NCS copies (MTRIX, _struct_ncs_oper), but already lists {listed} of them; \
                 generate only the atoms that are missing, or keep both (--copies, ModelChoice::copies)",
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

    /// Leaves out each operation that equals the identity or an earlier operation, up to a space-group operation.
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

    /// The number of operations whose copy is listed: they move a molecule's atoms onto atoms of the same names. It is
    /// an error if an operation moves them into other atoms, since that may be a listed copy that has shifted far.
    fn count_listed(&self, operations: &[&Transform], originals: &[Atom], atoms: &[Atom]) -> Result<usize> {
        // Waters are often listed on both sides of an interface.
        let is_solute = |index: usize| name(&atoms[index]).all(|word| word != "HOH");
        let grid = Grid::of(self.crystal, SAME_ATOM, atoms, is_solute);
        let sample = (0..originals.len()).step_by(originals.len().div_ceil(SAMPLE));
        let sample: Vec<_> = sample.filter(|&index| is_solute(index)).collect();
        // Of n + 1 listed molecules, an operation may move only one onto another. Half of that one's atoms suffice.
        let least = sample.len().div_ceil((2 * (operations.len() + 1)).min(20)).max(1);
        let mut listed = 0;
        for operation in operations {
            let copies = sample.iter().map(|&index| (index, self.copy(operation, &originals[index])));
            // An atom on the operation's axis lands on itself.
            let is_moved = |(index, copy): &(usize, Atom)| {
                distance(self.crystal.cell(), atoms[*index].site, copy.site) > SAME_ATOM
            };
            let copies: Vec<_> = copies.filter(is_moved).map(|(_, copy)| copy).collect();
            let count = |lands_on: &dyn Fn(&Atom, &Atom, f64) -> bool| {
                let lands =
                    |copy: &&Atom| grid.find(copy.site, |other, gap| lands_on(copy, &atoms[other], gap)).is_some();
                copies.iter().filter(lands).count()
            };
            let clashes = |copy: &Atom, other: &Atom, gap: f64| {
                gap < CLASH && copy.occupancy + other.occupancy > 1.5 && !is_hydrogen(copy) && !is_hydrogen(other)
            };
            if count(&|copy, other, _| is_namesake(copy, other)) >= least {
                listed += 1;
            } else {
                ensure_input!(
                    count(&clashes) < least.max(2),
                    "an NCS copy that the file asks for (MTRIX, _struct_ncs_oper) runs through listed atoms, which \
                     may be that copy; mark the operation as given, or keep both (--copies keep, ModelChoice::copies)"
                );
            }
        }
        Ok(listed)
    }

    /// Appends only the copied atoms that do not land on an atom of the same name.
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
