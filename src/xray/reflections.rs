//! The reflections that a summation is pinned to.

use super::Crystal;
use super::runs::{Direction, LARGEST_INDEX, RunCount};
use super::space_group::Factored;
use crate::Result;
use crate::driver::index_u32;

/// Where F is computed. `pin` and `run` take `impl Into<Reflections>`: pass a reference to a slice, an array or a `Vec`
/// of `[i32; 3]` or of `[f64; 3]`.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum Reflections<'a> {
    /// Miller indices, in any order, with repeats if wanted.
    Indices(&'a [[i32; 3]]),
    /// Points between the reflections, for the diffraction of a single particle. The particle is each atom as given
    /// under each operation, whose translation lies in [0, 1); nothing is moved back into the cell.
    Points(&'a [[f64; 3]]),
}

impl Reflections<'_> {
    /// The reflections as real numbers.
    pub fn to_points(self) -> Vec<[f64; 3]> {
        match self {
            Self::Indices(list) => list.iter().map(|hkl| hkl.map(f64::from)).collect(),
            Self::Points(list) => list.to_vec(),
        }
    }
}

macro_rules! reflections_from {
    ($variant:ident, $index:ty) => {
        impl<'a> From<&'a [[$index; 3]]> for Reflections<'a> {
            fn from(list: &'a [[$index; 3]]) -> Self {
                Self::$variant(list)
            }
        }

        impl<'a> From<&'a Vec<[$index; 3]>> for Reflections<'a> {
            fn from(list: &'a Vec<[$index; 3]>) -> Self {
                Self::$variant(list)
            }
        }

        impl<'a, const N: usize> From<&'a [[$index; 3]; N]> for Reflections<'a> {
            fn from(list: &'a [[$index; 3]; N]) -> Self {
                Self::$variant(list)
            }
        }
    };
}
reflections_from!(Indices, i32);
reflections_from!(Points, f64);

/// A reflection that is not systematically absent.
pub(super) struct Present {
    pub(super) hkl: [f64; 3],
    /// Its place in the caller's list.
    pub(super) output: u32,
}

/// A checked list of reflections.
pub struct Problem {
    pub(super) outputs: usize,
    pub(super) present: Vec<Present>,
    pub(super) symmetry: Factored,
    /// Atoms times the operations left in `symmetry`.
    pub(super) images: usize,
    /// The axes along which runs are possible, and how many runs each length needs. None for points off the lattice.
    pub(super) directions: Vec<(Direction, Vec<RunCount>)>,
}

impl Problem {
    pub(super) fn new(crystal: &Crystal, atoms: usize, reflections: Reflections<'_>) -> Result<Self> {
        let group = crystal.space_group();
        let list = reflections.to_points();
        let symmetry =
            if matches!(reflections, Reflections::Indices(_)) { group.factored() } else { group.unfactored() };
        let outputs = index_u32(list.len(), "the number of reflections")?;
        let images = atoms.saturating_mul(symmetry.operations.len());
        index_u32(images, "the number of atoms times operations")?;
        if let Some(place) =
            list.iter().position(|hkl| !hkl.iter().all(|index| index.abs() <= f64::from(LARGEST_INDEX)))
        {
            return Err(invalid!(
                "indices must lie within ±{LARGEST_INDEX}, but reflection {place} is {:?}",
                list[place]
            ));
        }

        let mut present: Vec<_> = (0..outputs).zip(list).map(|(output, hkl)| Present { hkl, output }).collect();
        let mut directions = Vec::new();
        if let Reflections::Indices(list) = reflections {
            present.retain(|reflection| !group.is_absent(list[reflection.output as usize]));
            let along = |axis| Direction::along(axis, &symmetry.centrings);
            directions.extend((0..3).map(along).map(|direction| (direction, direction.count_runs(&present))));
        }
        Ok(Self { outputs: outputs as usize, present, symmetry, images, directions })
    }

    pub(super) fn is_on_lattice(&self) -> bool {
        !self.directions.is_empty()
    }
}
