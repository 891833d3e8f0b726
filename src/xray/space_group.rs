//! A space group, as the full list of its operations.

use std::collections::BTreeSet;
use std::fmt;

use super::{Operation, UnitCell, hall, symbols};
use crate::Result;

/// The largest group in a conventional cell has 192 operations; this leaves room for a cell doubled on each axis.
const MOST_OPERATIONS: usize = 8 * 192;

/// A space group in one setting. Two are equal if they have the same operations.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SpaceGroup {
    /// The identity first, then in a fixed order, so that results do not depend on the order given.
    operations: Vec<Operation>,
}

/// A group as a product: every operation is one of `on_atoms`, then one of `on_reflections`, then a centring.
/// The first make images of the atoms, and the second make mates of the reflections.
pub(super) struct Factored {
    pub(super) on_atoms: Vec<Operation>,
    pub(super) on_reflections: Vec<Operation>,
    /// Pure translations, the identity included.
    pub(super) centrings: Vec<Operation>,
}

impl SpaceGroup {
    /// The group with a Hermann-Mauguin symbol (`P 1 21/c 1`, `P21/c`, `H 3`, `F d -3 m:1`), a number, or the Hall
    /// symbol of a tabulated setting. Where a symbol leaves a choice, this takes unique axis b, hexagonal axes and
    /// origin choice 2, as cctbx does; [`Crystal::from_symbol`](super::Crystal::from_symbol) lets the cell decide.
    pub fn from_symbol(symbol: &str) -> Result<Self> {
        Ok(symbols::settings(symbol)?.swap_remove(0))
    }

    /// The group with any Hall symbol, a change of basis included. Some, such as `P 4 2`, would read as another group's
    /// Hermann-Mauguin symbol.
    pub fn from_hall_symbol(symbol: &str) -> Result<Self> {
        hall::group(symbol)
    }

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
                            product.is_crystallographic() && group.len() <= MOST_OPERATIONS,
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

    /// The extended Hermann-Mauguin symbol, if this is a tabulated setting.
    pub fn symbol(&self) -> Option<&'static str> {
        symbols::identify(self).map(|(_, symbol)| symbol)
    }

    /// The number in International Tables, if this is a tabulated setting.
    pub fn number(&self) -> Option<u32> {
        symbols::identify(self).map(|(number, _)| number)
    }

    /// Whether symmetry makes F zero at this reflection, whatever the atoms.
    pub fn is_absent(&self, hkl: [i32; 3]) -> bool {
        let keeps = |operation: &&Operation| operation.rotate_index(hkl) == hkl.map(i64::from);
        self.operations.iter().filter(keeps).any(|operation| operation.phase(hkl) != 0)
    }

    /// Whether an operation takes the reflection to its Friedel mate.
    pub fn is_centric(&self, hkl: [i32; 3]) -> bool {
        self.operations.iter().any(|operation| operation.rotate_index(hkl) == hkl.map(|index| -i64::from(index)))
    }

    /// The first operation that would distort the cell.
    pub(super) fn misfit(&self, cell: &UnitCell) -> Option<&Operation> {
        self.operations.iter().find(|operation| !cell.allows(&operation.real_rotation()))
    }

    /// With `on_atoms` the reflections get only the inversion, whose mates cost nothing.
    pub(super) fn factored(&self, on_atoms: bool) -> Factored {
        let all = || self.operations.iter().copied();
        let mut seen = BTreeSet::new();
        let mut on_reflections: Vec<_> = all().filter(|operation| seen.insert(operation.rotation)).collect();
        let mut images = vec![Operation::IDENTITY];
        if on_atoms {
            images.clone_from(&on_reflections);
            on_reflections.retain(|operation| operation.is_translation() || operation.is_inversion());
            images.retain(|operation| on_reflections.len() == 1 || operation.determinant() > 0);
        }
        Factored { on_atoms: images, on_reflections, centrings: all().filter(Operation::is_translation).collect() }
    }

    /// The trivial product, for points off the lattice, where moving an atom by a whole cell changes its term.
    pub(super) fn unfactored(&self) -> Factored {
        let identity = vec![Operation::IDENTITY];
        Factored { on_atoms: self.operations.clone(), on_reflections: identity.clone(), centrings: identity }
    }
}

impl fmt::Display for SpaceGroup {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.symbol() {
            Some(symbol) => f.write_str(symbol),
            None => write!(f, "a setting with {} operations", self.operations.len()),
        }
    }
}
