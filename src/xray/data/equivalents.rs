//! What symmetry says of a reflection: which others are its equals, and how its intensity is distributed.

use crate::xray::symmetry::operation::Operation;
use crate::xray::symmetry::space_group::SpaceGroup;

/// A reflection with its symmetry mates and their Friedel mates.
#[derive(Clone, Copy)]
pub(super) struct Equivalents {
    /// The same for all of them.
    pub(super) greatest: [i64; 3],
    /// Whether only Friedel's law leads from the reflection to `greatest`.
    pub(super) is_minus: bool,
    pub(super) is_centric: bool,
    pub(super) is_absent: bool,
    pub(super) epsilon: u8,
}

/// Finds the equivalents of many reflections, with one pass over the rotations for each.
pub(super) fn finder(group: &SpaceGroup) -> impl Fn([i32; 3]) -> Equivalents {
    let factored = group.factored(false);
    move |hkl| {
        let own = hkl.map(i64::from);
        let is_shifted = |operation: &Operation| operation.phase(hkl) != 0;
        let (mut greatest, mut least, mut epsilon) = (own, own, 1);
        let mut is_absent = factored.centrings[1..].iter().any(is_shifted);
        for operation in &factored.on_reflections[1..] {
            let mate = operation.rotate_index(hkl);
            (greatest, least) = (greatest.max(mate), least.min(mate));
            if mate == own {
                epsilon += 1;
                is_absent |= is_shifted(operation);
            }
        }
        let inverted = least.map(|index| -index);
        let (is_minus, is_centric) = (inverted > greatest, inverted == greatest);
        Equivalents { greatest: greatest.max(inverted), is_minus, is_centric, is_absent, epsilon }
    }
}
