//! A space group, as the full list of its operations.

use std::collections::BTreeSet;
use std::fmt;

use super::cell::UnitCell;
use super::operation::Operation;
use super::{hall, symbols};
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
pub(crate) struct Factored {
    pub(crate) on_atoms: Vec<Operation>,
    pub(crate) on_reflections: Vec<Operation>,
    /// Pure translations, the identity included.
    pub(crate) centrings: Vec<Operation>,
}

impl SpaceGroup {
    /// The group with a Hermann-Mauguin symbol (`P 1 21/c 1`, `P21/c`, `H 3`, `F d -3 m:1`), a number, or the Hall
    /// symbol of a tabulated setting. Where a symbol leaves a choice, this takes unique axis b, hexagonal axes and
    /// origin choice 2, as cctbx does; [`Crystal::from_symbol`](super::crystal::Crystal::from_symbol) lets the cell decide.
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

    /// The settings that a symbol can mean, the usual one first.
    #[cfg(feature = "io")]
    pub(crate) fn settings(symbol: &str) -> Result<Vec<Self>> {
        symbols::settings(symbol)
    }

    /// Whether the two can be one space group in two settings. This is exact for tabulated settings. For others it
    /// compares the kinds of their axes and planes, which a few different groups have in common.
    #[cfg(feature = "io")]
    pub(crate) fn may_be_same_type(&self, other: &Self) -> bool {
        self == other
            || match (self.number(), other.number()) {
                (Some(own), Some(other)) => own == other,
                _ => self.symmetry_elements() == other.symmetry_elements(),
            }
    }

    /// For each rotation of order k its determinant and trace, and the share (in 216ths) of its operations whose k-th
    /// power is k times a lattice vector: those that have a fixed point, up to a lattice translation along the axis or
    /// plane. No change of axes or origin alters this list.
    #[cfg(feature = "io")]
    fn symmetry_elements(&self) -> Vec<(i64, i64, usize)> {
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
            (operation.determinant(), trace, 216 * count / (centrings.len() * order.pow(3)))
        };
        let mut elements: Vec<_> = on_reflections.iter().map(describe).collect();
        elements.sort_unstable();
        elements
    }

    /// The first operation that would distort the cell.
    pub(crate) fn misfit(&self, cell: &UnitCell) -> Option<&Operation> {
        self.operations.iter().find(|operation| !cell.allows(&operation.real_rotation()))
    }

    /// With `on_atoms` the reflections get only the inversion, whose mates cost nothing.
    pub(crate) fn factored(&self, on_atoms: bool) -> Factored {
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
    pub(crate) fn unfactored(&self) -> Factored {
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
