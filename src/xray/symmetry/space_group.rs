//! A space group, as the full list of its operations. `symbols.rs` and `hall.rs` add its symbols.

use std::collections::BTreeSet;

use super::cell::UnitCell;
use super::matrix::determinant;
use super::operation::Operation;
use crate::Result;

/// The largest group in a conventional cell has 192 operations; this leaves room for a cell doubled on each axis.
const MAX_OPERATIONS: usize = 8 * 192;

/// A space group in one setting. Two are equal if they have the same operations.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SpaceGroup {
    /// The identity first, then in a fixed order, so that results do not depend on the order given.
    operations: Vec<Operation>,
}

/// A coset decomposition: every operation is one of `on_atoms`, then one of `on_reflections`, then a centring. A sum
/// applies the first kind to its atoms, and the second kind to its reflections.
pub(crate) struct Factored {
    pub(crate) on_atoms: Vec<Operation>,
    pub(crate) on_reflections: Vec<Operation>,
    /// Pure translations, the identity included.
    pub(crate) centrings: Vec<Operation>,
}

impl SpaceGroup {
    /// The group that these operations generate. Order and repeats do not matter.
    pub fn from_operations(operations: impl IntoIterator<Item = Operation>) -> Result<Self> {
        let mut generators = Vec::new();
        let mut group = BTreeSet::from([Operation::IDENTITY]);
        for generator in operations {
            if group.contains(&generator) {
                continue;
            }
            generators.push(generator);
            let mut unvisited: Vec<Operation> = group.iter().copied().collect();
            while let Some(member) = unvisited.pop() {
                for product in generators.iter().map(|generator| generator.after(&member)) {
                    if group.insert(product) {
                        ensure_input!(
                            product.is_crystallographic() && group.len() <= MAX_OPERATIONS,
                            "the operations form no space group: `{generator}` does not fit with those before it"
                        );
                        unvisited.push(product);
                    }
                }
            }
        }
        group.remove(&Operation::IDENTITY);
        Ok(Self { operations: std::iter::once(Operation::IDENTITY).chain(group).collect() })
    }

    /// All operations, centring included, with the identity first.
    pub fn operations(&self) -> &[Operation] {
        &self.operations
    }

    /// Whether symmetry makes F zero at this reflection, whatever the atoms.
    pub fn is_absent(&self, hkl: [i32; 3]) -> bool {
        let fixes = |operation: &&Operation| operation.rotate_index(hkl) == hkl.map(i64::from);
        self.operations.iter().filter(fixes).any(|operation| operation.phase(hkl) != 0)
    }

    /// Whether an operation takes the reflection to its Friedel mate.
    pub fn is_centric(&self, hkl: [i32; 3]) -> bool {
        self.operations.iter().any(|operation| operation.rotate_index(hkl) == hkl.map(|index| -i64::from(index)))
    }

    /// The number of rotations that fix the reflection, without centring. Its expected intensity is that many times
    /// the usual one.
    pub fn epsilon(&self, hkl: [i32; 3]) -> usize {
        let count = |test: &dyn Fn(&Operation) -> bool| self.operations.iter().filter(|one| test(one)).count();
        count(&|operation| operation.rotate_index(hkl) == hkl.map(i64::from)) / count(&Operation::is_translation)
    }

    /// An invariant of the group under changes of axes and origin. Each rotation, of order k, gives its determinant,
    /// its trace, and the fraction (in 216ths) of its operations that have no screw or glide part: those whose k-th
    /// power is k times a lattice vector.
    #[cfg(feature = "io")]
    pub(super) fn symmetry_elements(&self) -> Vec<(i64, i64, usize)> {
        let Factored { on_reflections, centrings, .. } = self.factored(false);
        let is_in_lattice = |vector: [f64; 3]| {
            let is_whole = |x: f64| (x - x.round()).abs() < 1e-4;
            centrings.iter().any(|centring| (0..3).all(|i| is_whole(vector[i] - centring.translation()[i])))
        };
        let describe = |operation: &Operation| {
            let powers = std::iter::successors(Some(*operation), |power| Some(power.after(operation)));
            let order = 1 + powers.take_while(|power| !power.is_translation()).count();
            let mut count = 0;
            for (centring, cell) in centrings.iter().flat_map(|one| (0..order.pow(3)).map(move |cell| (one, cell))) {
                let shift =
                    centring.apply([cell % order, cell / order % order, cell / order / order].map(|n| n as f64));
                let step = |point| [0, 1, 2].map(|i| operation.apply(point)[i] + shift[i]);
                let power = (0..order).fold([0.0; 3], |point, _| step(point));
                count += usize::from(is_in_lattice(power.map(|x| x / order as f64)));
            }
            let trace = (0..3).map(|i| operation.rotation[i][i]).sum();
            (determinant(&operation.rotation), trace, 216 * count / (centrings.len() * order.pow(3)))
        };
        let mut elements: Vec<_> = on_reflections.iter().map(describe).collect();
        elements.sort_unstable();
        elements
    }

    /// The first operation that would distort the cell.
    pub(crate) fn misfit(&self, cell: &UnitCell) -> Option<&Operation> {
        self.operations.iter().find(|operation| !cell.allows(&operation.real_rotation()))
    }

    /// Applies all rotations to the reflections or, with `on_atoms`, to the atoms. An inversion always goes to the
    /// reflections, since a Friedel mate needs no sum of its own.
    pub(crate) fn factored(&self, on_atoms: bool) -> Factored {
        let all = || self.operations.iter().copied();
        let mut seen = BTreeSet::new();
        let mut on_reflections: Vec<_> = all().filter(|operation| seen.insert(operation.rotation)).collect();
        let mut images = vec![Operation::IDENTITY];
        if on_atoms {
            images.clone_from(&on_reflections);
            on_reflections.retain(|operation| operation.is_translation() || operation.is_inversion());
            images.retain(|operation| on_reflections.len() == 1 || determinant(&operation.rotation) > 0);
        }
        Factored { on_atoms: images, on_reflections, centrings: all().filter(Operation::is_translation).collect() }
    }

    /// Applies every operation to the atoms, for non-integer points. There a shift by a whole cell changes a term.
    pub(crate) fn unfactored(&self) -> Factored {
        let identity = vec![Operation::IDENTITY];
        Factored { on_atoms: self.operations.clone(), on_reflections: identity.clone(), centrings: identity }
    }
}
