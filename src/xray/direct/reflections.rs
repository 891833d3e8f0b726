//! The reflections that a summation is pinned to.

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
    pub(crate) fn len(self) -> usize {
        match self {
            Self::Indices(list) => list.len(),
            Self::Points(list) => list.len(),
        }
    }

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
