//! What the readers of reflections return.

use crate::xray::{Reflections, UnitCell};

/// Reflections from a file. A reference to one can be given to `pin` and `run`.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum ReflectionList {
    /// Every index is an integer.
    Indices(Vec<[i32; 3]>),
    /// Some are not.
    Points(Vec<[f64; 3]>),
}

impl ReflectionList {
    pub(super) fn new(points: Vec<[f64; 3]>) -> Self {
        let is_integer = |&index: &f64| f64::from(index as i32) == index;
        match points.as_flattened().iter().all(is_integer) {
            true => Self::Indices(points.iter().map(|hkl| hkl.map(|index| index as i32)).collect()),
            false => Self::Points(points),
        }
    }
}

impl<'a> From<&'a ReflectionList> for Reflections<'a> {
    fn from(list: &'a ReflectionList) -> Self {
        match list {
            ReflectionList::Indices(indices) => indices.into(),
            ReflectionList::Points(points) => points.into(),
        }
    }
}

/// The reflections in a file.
pub(super) struct Found {
    pub(super) points: Vec<[f64; 3]>,
    /// The cells that the file states, if any.
    pub(super) cells: Vec<UnitCell>,
}

/// Whether the cells agree as those of isomorphous crystals do: within 1% and one degree.
pub(crate) fn is_isomorphous(data: &UnitCell, model: &UnitCell) -> bool {
    (0..3).all(|i| {
        (data.lengths()[i] / model.lengths()[i] - 1.0).abs() <= 0.01
            && (data.angles()[i] - model.angles()[i]).abs() <= 1.0
    })
}
