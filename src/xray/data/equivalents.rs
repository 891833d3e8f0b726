//! What symmetry says of a reflection: which others are its equals, and how its intensity is distributed.

use crate::xray::symmetry::matrix::{apply, dot};
use crate::xray::symmetry::operation::Operation;
use crate::xray::symmetry::space_group::SpaceGroup;

/// Far beyond any crystal's, and small enough that a rotated index has under 20 bits.
pub(in crate::xray) const LARGEST_INDEX: u32 = 20_000;
/// h . `PACKING` holds the three indices in one number, which is negated when they are.
const PACKING: [i64; 3] = [1 << 42, 1 << 21, 1];

/// A reflection with its symmetry mates and their Friedel mates.
#[derive(Clone, Copy)]
pub(in crate::xray) struct Equivalents {
    /// The greatest of their packed indices.
    pub(in crate::xray) greatest: i64,
    /// Whether only Friedel's law leads from the reflection to `greatest`.
    pub(in crate::xray) is_minus: bool,
    pub(in crate::xray) is_centric: bool,
    pub(in crate::xray) is_absent: bool,
    pub(in crate::xray) epsilon: u8,
}

/// Finds the equivalents of many reflections, with one dot product for each rotation.
pub(in crate::xray) fn finder(group: &SpaceGroup) -> impl Fn([i32; 3]) -> Equivalents {
    let factored = group.factored(false);
    let packings: Vec<_> = factored.on_reflections.iter().map(|one| apply(&one.rotation, PACKING)).collect();
    move |hkl| {
        let is_shifted = |operation: &Operation| operation.phase(hkl) != 0;
        let mut is_absent = factored.centrings[1..].iter().any(is_shifted);
        let indices = hkl.map(i64::from);
        let own = dot(indices, PACKING);
        let (mut greatest, mut least, mut epsilon) = (own, own, 1);
        for (&packing, operation) in packings.iter().zip(&factored.on_reflections).skip(1) {
            let mate = dot(indices, packing);
            (greatest, least) = (greatest.max(mate), least.min(mate));
            if mate == own {
                epsilon += 1;
                is_absent |= is_shifted(operation);
            }
        }
        let (is_minus, is_centric) = (-least > greatest, -least == greatest);
        Equivalents { greatest: greatest.max(-least), is_minus, is_centric, is_absent, epsilon }
    }
}
