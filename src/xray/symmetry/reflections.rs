//! A borrowed list of reflections.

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
    pub(in crate::xray) fn len(self) -> usize {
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
    ($list:ty => $variant:ident $(, const $length:ident)?) => {
        impl<'a $(, const $length: usize)?> From<&'a $list> for Reflections<'a> {
            fn from(list: &'a $list) -> Self {
                Self::$variant(list)
            }
        }
    };
}
reflections_from!([[i32; 3]] => Indices);
reflections_from!(Vec<[i32; 3]> => Indices);
reflections_from!([[i32; 3]; N] => Indices, const N);
reflections_from!([[f64; 3]] => Points);
reflections_from!(Vec<[f64; 3]> => Points);
reflections_from!([[f64; 3]; N] => Points, const N);
