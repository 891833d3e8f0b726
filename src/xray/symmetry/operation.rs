//! One symmetry operation, in exact arithmetic.

use std::array::from_fn;
use std::fmt;
use std::str::FromStr;

use super::matrix::{Matrix, apply, dot, multiply, transpose};
use crate::{Error, Result};

/// The common denominator of translations. It makes all crystallographic fractions exact, and any four decimals.
/// It is `PHASE_PARTS` in `cl/xray/layout.h`.
const DENOMINATOR: i64 = 720_000;
/// A limit on a rotation's entries, far above any real setting. It stops wrong generators from growing without bound.
const MAX_ENTRY: i64 = 12;

/// A symmetry operation x' = R x + t on fractional coordinates, with t in [0, 1).
///
/// It parses from and prints as a triplet such as `-x, y+1/2, -z`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Operation {
    pub(crate) rotation: Matrix<i64>,
    translation: [i64; 3],
}

impl Operation {
    /// `x, y, z`.
    pub const IDENTITY: Self = Self { rotation: [[1, 0, 0], [0, 1, 0], [0, 0, 1]], translation: [0; 3] };

    /// The operation with the rows of R and the translation t. A translation within 0.001 of a multiple of 1/24, such
    /// as 0.333, is taken as that multiple.
    pub fn new(rotation: [[i32; 3]; 3], translation: [f64; 3]) -> Result<Self> {
        ensure_input!(
            translation.iter().all(|t| t.is_finite()),
            "a translation must be finite, but is {translation:?}"
        );
        let translation = translation.map(|t| {
            let (t, nearest) = (t.rem_euclid(1.0), (t.rem_euclid(1.0) * 24.0).round() / 24.0);
            (if (t - nearest).abs() < 1e-3 { nearest } else { t } * DENOMINATOR as f64).round() as i64 % DENOMINATOR
        });
        let operation = Self { rotation: rotation.map(|row| row.map(i64::from)), translation };
        ensure_input!(operation.is_crystallographic(), "`{operation}` is not a symmetry operation of a lattice");
        Ok(operation)
    }

    pub(super) fn from_real(rotation: Matrix, translation: [f64; 3]) -> Result<Self> {
        ensure_input!(
            rotation.as_flattened().iter().all(|entry| (entry - entry.round()).abs() < 1e-9),
            "a symmetry operation needs integer coefficients, but has {rotation:?}"
        );
        Self::new(rotation.map(|row| row.map(|entry| entry.round() as i32)), translation)
    }

    /// The rows of R.
    pub fn rotation(&self) -> [[i32; 3]; 3] {
        self.rotation.map(|row| row.map(|entry| entry as i32))
    }

    /// The translation t.
    pub fn translation(&self) -> [f64; 3] {
        self.translation.map(|t| t as f64 / DENOMINATOR as f64)
    }

    /// The image R x + t of a fractional site.
    pub fn apply(&self, site: [f64; 3]) -> [f64; 3] {
        let (rotated, shift) = (apply(&self.real_rotation(), site), self.translation());
        from_fn(|i| rotated[i] + shift[i])
    }

    pub(crate) fn real_rotation(&self) -> Matrix {
        self.rotation.map(|row| row.map(|entry| entry as f64))
    }

    /// The product that applies `other` first, and then `self`.
    pub(crate) fn after(&self, other: &Self) -> Self {
        let rotated = apply(&self.rotation, other.translation);
        Self {
            rotation: multiply(&self.rotation, &other.rotation),
            translation: from_fn(|i| (rotated[i] + self.translation[i]).rem_euclid(DENOMINATOR)),
        }
    }

    /// The symmetry mate h R of a reflection.
    pub(crate) fn rotate_index(&self, hkl: [i32; 3]) -> [i64; 3] {
        apply(&transpose(&self.rotation), hkl.map(i64::from))
    }

    /// The phase shift h . t, modulo one turn, in units of 1 / `DENOMINATOR` turn.
    pub(crate) fn phase(&self, hkl: [i32; 3]) -> u32 {
        dot(hkl.map(i64::from), self.translation).rem_euclid(DENOMINATOR) as u32
    }

    pub(super) fn is_translation(&self) -> bool {
        self.rotation == Self::IDENTITY.rotation
    }

    pub(super) fn is_inversion(&self) -> bool {
        self.rotation == Self::IDENTITY.rotation.map(|row| row.map(|entry| -entry))
    }

    /// Whether the rotation has order 1, 2, 3, 4 or 6.
    pub(super) fn is_crystallographic(&self) -> bool {
        self.rotation.as_flattened().iter().all(|entry| entry.abs() <= MAX_ENTRY)
            && std::iter::successors(Some(*self), |power| Some(power.after(self)))
                .take(6)
                .any(|power| power.is_translation())
    }
}

impl FromStr for Operation {
    type Err = Error;

    fn from_str(triplet: &str) -> Result<Self> {
        let (rotation, translation) = parse_triplet(triplet)
            .ok_or_else(|| invalid!("a symmetry operation looks like `-x, y+1/2, -z`, but this is `{triplet}`"))?;
        Self::from_real(rotation, translation)
    }
}

/// The matrix and the translation of a triplet, whose factors may be fractions.
pub(super) fn parse_triplet(triplet: &str) -> Option<(Matrix, [f64; 3])> {
    let compact: String =
        triplet.to_lowercase().chars().filter(|c| !c.is_whitespace() && !"'\"*".contains(*c)).collect();
    let rows: [_; 3] = compact.split(',').map(parse_row).collect::<Option<Vec<_>>>()?.try_into().ok()?;
    Some((rows.map(|[x, y, z, _]| [x, y, z]), rows.map(|row| row[3])))
}

/// One coordinate of a triplet, such as `1/2-x+y`: the factors of x, y and z, and the constant.
fn parse_row(text: &str) -> Option<[f64; 4]> {
    let mut row = [0.0; 4];
    let spaced = text.replace('-', "+-");
    for term in spaced.strip_prefix('+').unwrap_or(&spaced).replace("++", "+").split('+') {
        let axis = ['x', 'y', 'z'].into_iter().enumerate().find(|&(_, axis)| term.contains(axis));
        let number = axis.map_or(term.into(), |(_, axis)| term.replacen(axis, "", 1));
        let (numerator, denominator) = number.split_once('/').unwrap_or((&number, "1"));
        let numerator = match numerator {
            "" if axis.is_some() => 1.0,
            "-" if axis.is_some() => -1.0,
            digits => digits.parse().ok()?,
        };
        row[axis.map_or(3, |(place, _)| place)] += numerator / denominator.parse::<f64>().ok()?;
    }
    Some(row)
}

impl fmt::Display for Operation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let rows = [0, 1, 2].map(|i| {
            let mut text = String::new();
            for (factor, axis) in self.rotation[i].into_iter().zip(['x', 'y', 'z']) {
                match factor {
                    0 => {}
                    1 => text += &format!("+{axis}"),
                    -1 => text += &format!("-{axis}"),
                    _ => text += &format!("{factor:+}{axis}"),
                }
            }
            let t = self.translation[i];
            match (1..=48).find(|parts| t * parts % DENOMINATOR == 0) {
                Some(1) => {}
                Some(parts) => text += &format!("+{}/{parts}", t * parts / DENOMINATOR),
                None => text += &format!("+{}", self.translation()[i]),
            }
            text.trim_start_matches('+').to_owned()
        });
        f.write_str(&rows.join(","))
    }
}
