//! The unit cell and its coordinate systems.

use std::fmt;

use super::matrix::{Matrix, PACKED, apply, dot, transform_symmetric, transpose};
use crate::Result;

/// A unit cell. Cartesian axes have a along x and b in the xy plane, as in the PDB.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct UnitCell {
    lengths: [f64; 3],
    angles: [f64; 3],
    orthogonalization: Matrix,
    fractionalization: Matrix,
}

impl UnitCell {
    /// The cell with lengths a, b, c in Å and angles alpha, beta, gamma in degrees.
    pub fn new(lengths: [f64; 3], angles: [f64; 3]) -> Result<Self> {
        ensure_input!(
            lengths.iter().all(|length| (1e-6..1e9).contains(length)),
            "the cell is impossible: its lengths must be positive numbers of Å, but are {lengths:?}"
        );
        let [a, b, c] = lengths;
        let [cos_alpha, cos_beta, cos_gamma] =
            angles.map(|angle| if angle == 90.0 { 0.0 } else { angle.to_radians().cos() });
        let sin_gamma = angles[2].to_radians().sin();
        let skew = (cos_alpha - cos_beta * cos_gamma) / sin_gamma;
        let height_squared = 1.0 - cos_beta * cos_beta - skew * skew;
        ensure_input!(
            angles.iter().all(|&angle| angle > 0.0 && angle < 180.0) && height_squared * sin_gamma * sin_gamma > 1e-12,
            "the cell is impossible: angles of {angles:?} degrees enclose no volume"
        );
        let m =
            [[a, b * cos_gamma, c * cos_beta], [0.0, b * sin_gamma, c * skew], [0.0, 0.0, c * height_squared.sqrt()]];
        let corner = (m[0][1] * m[1][2] - m[0][2] * m[1][1]) / (m[0][0] * m[1][1] * m[2][2]);
        let inverse = [
            [1.0 / m[0][0], -m[0][1] / (m[0][0] * m[1][1]), corner],
            [0.0, 1.0 / m[1][1], -m[1][2] / (m[1][1] * m[2][2])],
            [0.0, 0.0, 1.0 / m[2][2]],
        ];
        Ok(Self { lengths, angles, orthogonalization: m, fractionalization: inverse })
    }

    /// A cube with this edge in Å.
    pub fn cubic(edge: f64) -> Result<Self> {
        Self::new([edge; 3], [90.0; 3])
    }

    /// a, b and c in Å.
    pub fn lengths(&self) -> [f64; 3] {
        self.lengths
    }

    /// alpha, beta and gamma in degrees.
    pub fn angles(&self) -> [f64; 3] {
        self.angles
    }

    /// The volume in Å³.
    pub fn volume(&self) -> f64 {
        (0..3).map(|i| self.orthogonalization[i][i]).product()
    }

    /// Fractional coordinates from Cartesian ones in Å.
    pub fn to_fractional(&self, cartesian: [f64; 3]) -> [f64; 3] {
        apply(&self.fractionalization, cartesian)
    }

    /// Cartesian coordinates in Å from fractional ones.
    pub fn to_cartesian(&self, fractional: [f64; 3]) -> [f64; 3] {
        apply(&self.orthogonalization, fractional)
    }

    /// The resolution d of a reflection, in Å.
    pub fn d_spacing(&self, hkl: [i32; 3]) -> f64 {
        self.inverse_d_squared(hkl.map(f64::from)).sqrt().recip()
    }

    /// Cartesian U from the U of a small-molecule CIF file, both in the order 11, 22, 33, 12, 13, 23.
    pub fn cartesian_u_from_cif(&self, u: [f64; 6]) -> [f64; 6] {
        let reciprocal = self.fractionalization.map(|row| dot(row, row).sqrt());
        self.cartesian_u(std::array::from_fn(|k| u[k] * reciprocal[PACKED[k].0] * reciprocal[PACKED[k].1]))
    }

    /// Cartesian U from U*, for which T = exp(-2 pi² h U* h).
    pub fn cartesian_u(&self, u_star: [f64; 6]) -> [f64; 6] {
        transform_symmetric(&self.orthogonalization, u_star)
    }

    pub(crate) fn inverse_d_squared(&self, hkl: [f64; 3]) -> f64 {
        let vector = apply(&transpose(&self.fractionalization), hkl);
        dot(vector, vector)
    }

    /// U* from Cartesian U.
    pub(crate) fn u_star(&self, u: [f64; 6]) -> [f64; 6] {
        transform_symmetric(&self.fractionalization, u)
    }

    /// The matrix whose rows are a*, b* and c* on Cartesian axes.
    pub(crate) fn reciprocal_axes(&self) -> Matrix {
        self.fractionalization
    }

    /// The cell with this metric averaged over a group's rotations, so that it fits the group exactly.
    pub(super) fn averaged(&self, rotations: impl ExactSizeIterator<Item = Matrix>) -> Result<Self> {
        let metric = |axes: Matrix| PACKED.map(|(i, j)| dot(axes[i], axes[j]));
        let (own, count, mut shift) = (metric(transpose(&self.orthogonalization)), rotations.len() as f64, [0.0; 6]);
        for rotation in rotations {
            let rotated = metric(transpose(&rotation).map(|axis| self.to_cartesian(axis)));
            shift = std::array::from_fn(|k| shift[k] + (rotated[k] - own[k]) / count);
        }
        if PACKED.iter().zip(shift).all(|(&(i, j), shift)| shift.abs() < 1e-14 * self.lengths[i] * self.lengths[j]) {
            return Ok(*self);
        }
        let lengths = [0, 1, 2].map(|k| (own[k] + shift[k]).sqrt());
        let cosine = |k: usize| (own[k] + shift[k]) / (lengths[PACKED[k].0] * lengths[PACKED[k].1]);
        Self::new(lengths, [5, 4, 3].map(|k| (cosine(k).acos().to_degrees() * 1e12).round() / 1e12))
    }

    /// Whether a rotation of fractional coordinates keeps lengths and angles, within about 1% and 1 degree.
    pub(crate) fn allows(&self, rotation: &Matrix) -> bool {
        let axes = transpose(&self.orthogonalization);
        let rotated = transpose(rotation).map(|axis| self.to_cartesian(axis));
        PACKED.iter().all(|&(i, j)| {
            let allowance = if i == j { 0.02 } else { 0.035 };
            (dot(rotated[i], rotated[j]) - dot(axes[i], axes[j])).abs() <= allowance * self.lengths[i] * self.lengths[j]
        })
    }
}

impl fmt::Display for UnitCell {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let ([a, b, c], [alpha, beta, gamma]) = (self.lengths, self.angles);
        write!(f, "{a} {b} {c} Å, {alpha} {beta} {gamma} degrees")
    }
}
