//! One symmetry operation, in exact arithmetic.

use std::array::from_fn;
use std::fmt;
use std::str::FromStr;

use super::matrix::{Matrix, apply, determinant, dot, multiply, transpose};
use crate::{Error, Result};

/// Translations are multiples of one over this: all crystallographic fractions, and any four decimals.
/// It is `PHASE_PARTS` in `cl/xray/layout.h`.
const DENOMINATOR: i64 = 720_000;
/// Far above any real setting; it keeps a wrong list of operations from growing without bound.
const LARGEST_ENTRY: i64 = 12;

/// A symmetry operation x' = R x + t on fractional coordinates, with t in [0, 1).
///
/// It parses from and prints as a triplet such as `-x, y+1/2, -z`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Operation {
    pub(super) rotation: Matrix<i64>,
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

    /// The rows of R.
    pub fn rotation(&self) -> [[i32; 3]; 3] {
        self.rotation.map(|row| row.map(|entry| entry as i32))
    }

    /// t.
    pub fn translation(&self) -> [f64; 3] {
        self.translation.map(|t| t as f64 / DENOMINATOR as f64)
    }

    /// R x + t.
    pub fn apply(&self, site: [f64; 3]) -> [f64; 3] {
        let (turned, shift) = (apply(&self.real_rotation(), site), self.translation());
        from_fn(|i| turned[i] + shift[i])
    }

    pub(super) fn real_rotation(&self) -> Matrix {
        self.rotation.map(|row| row.map(|entry| entry as f64))
    }

    /// `self` after `other`.
    pub(super) fn after(&self, other: &Self) -> Self {
        let turned = apply(&self.rotation, other.translation);
        Self {
            rotation: multiply(&self.rotation, &other.rotation),
            translation: from_fn(|i| (turned[i] + self.translation[i]).rem_euclid(DENOMINATOR)),
        }
    }

    /// h R.
    pub(super) fn rotate_index(&self, hkl: [i32; 3]) -> [i64; 3] {
        apply(&transpose(&self.rotation), hkl.map(i64::from))
    }

    /// h . t, less whole turns, in parts of `DENOMINATOR`.
    pub(super) fn phase(&self, hkl: [i32; 3]) -> u32 {
        dot(hkl.map(i64::from), self.translation).rem_euclid(DENOMINATOR) as u32
    }

    pub(super) fn determinant(&self) -> i64 {
        determinant(&self.rotation)
    }

    pub(super) fn is_translation(&self) -> bool {
        self.rotation == Self::IDENTITY.rotation
    }

    pub(super) fn is_inversion(&self) -> bool {
        self.rotation == Self::IDENTITY.rotation.map(|row| row.map(|entry| -entry))
    }

    /// Whether the rotation has order 1, 2, 3, 4 or 6.
    pub(super) fn is_crystallographic(&self) -> bool {
        self.rotation.as_flattened().iter().all(|entry| entry.abs() <= LARGEST_ENTRY)
            && std::iter::successors(Some(*self), |power| Some(power.after(self)))
                .take(6)
                .any(|power| power.is_translation())
    }
}

impl FromStr for Operation {
    type Err = Error;

    fn from_str(triplet: &str) -> Result<Self> {
        let compact: String =
            triplet.to_lowercase().chars().filter(|c| !c.is_whitespace() && !"'\"*".contains(*c)).collect();
        let rows: Option<Vec<_>> = compact.split(',').map(parse_row).collect();
        match rows.as_deref() {
            Some(&[x, y, z]) => Self::new([x.0, y.0, z.0], [x.1, y.1, z.1]),
            _ => Err(invalid!("a symmetry operation looks like `-x, y+1/2, -z`, but this is `{triplet}`")),
        }
    }
}

/// One coordinate of a triplet, such as `1/2-x+y`: its row of R and its translation.
fn parse_row(text: &str) -> Option<([i32; 3], f64)> {
    let (mut row, mut shift) = ([0i32; 3], 0.0);
    let spaced = text.replace('-', "+-");
    for term in spaced.strip_prefix('+').unwrap_or(&spaced).replace("++", "+").split('+') {
        if let Some(axis) = ['x', 'y', 'z'].iter().position(|&axis| term.ends_with(axis)) {
            row[axis] = row[axis].checked_add(match &term[..term.len() - 1] {
                "" => 1,
                "-" => -1,
                factor => factor.parse().ok()?,
            })?;
        } else {
            let (numerator, denominator) = term.split_once('/').unwrap_or((term, "1"));
            shift += numerator.parse::<f64>().ok()? / denominator.parse::<f64>().ok()?;
        }
    }
    Some((row, shift))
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
