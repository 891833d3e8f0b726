//! From a file's Cartesian coordinates to the cell: `SCALE` records and `_atom_sites.fract_transf_*`.

use crate::Result;
use crate::io::model::choice::Frame;
use crate::xray::symmetry::matrix::{Matrix, apply, determinant, dot, inverse, multiply, transform_symmetric};
use crate::xray::{Atom, Displacement, UnitCell};

pub(crate) const GIVE_CELL: &str = "give the cell (--cell, ModelChoice::cell)";
pub(crate) const CHOOSE_FRAME: &str = "choose the frame of the cell or that of SCALE (--frame, ModelChoice::frame)";
/// One unit in the last digit: of lengths and angles in `CRYST1`, and of the matrix and shifts in `SCALE`.
const LENGTH_ROUNDING: f64 = 1e-3;
const ANGLE_ROUNDING: f64 = 1e-2;
const MATRIX_ROUNDING: f64 = 1e-6;
const SHIFT_ROUNDING: f64 = 1e-5;
/// A matrix that stretches the model by more than this fraction belongs to another crystal.
const MOST_STRAIN: f64 = 0.05;

/// x' = M x + t. Each row has three entries of M and one of t.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Transform(pub(crate) [[f64; 4]; 3]);

impl Transform {
    pub(crate) const IDENTITY: Self = Self([[1.0, 0.0, 0.0, 0.0], [0.0, 1.0, 0.0, 0.0], [0.0, 0.0, 1.0, 0.0]]);

    fn new(matrix: Matrix, shift: [f64; 3]) -> Self {
        Self([0, 1, 2].map(|i| [matrix[i][0], matrix[i][1], matrix[i][2], shift[i]]))
    }

    fn matrix(&self) -> Matrix {
        self.0.map(|[x, y, z, _]| [x, y, z])
    }

    pub(crate) fn apply(&self, point: [f64; 3]) -> [f64; 3] {
        self.0.map(|[x, y, z, shift]| dot([x, y, z], point) + shift)
    }

    /// Moves an atom whose site is Cartesian, and rotates its U.
    pub(crate) fn move_atom(&self, atom: &mut Atom) {
        atom.site = self.apply(atom.site);
        if let Displacement::Anisotropic(u) = &mut atom.displacement {
            *u = transform_symmetric(&self.matrix(), *u);
        }
    }
}

/// Models from NMR and microscopy carry a cube of 1 Å in place of a cell.
pub(crate) fn real_cell(lengths: [f64; 3], angles: [f64; 3]) -> Result<UnitCell> {
    ensure_input!(
        lengths != [1.0; 3],
        "the cell is the placeholder of 1 Å, so the model is not of a crystal; {GIVE_CELL}"
    );
    UnitCell::new(lengths, angles).map_err(|error| invalid!("{error}; {GIVE_CELL}"))
}

/// The transform from Cartesian to fractional coordinates that a file states.
pub(crate) struct Scale {
    /// A row is `None` where the file lacks it.
    pub(crate) rows: [Option<[f64; 4]>; 3],
    /// The most decimals that an entry of the matrix is written with.
    pub(crate) decimals: usize,
    pub(crate) line: usize,
}

/// The number of digits after the point; full precision where the number has an exponent.
pub(crate) fn decimals(number: &str) -> usize {
    if number.contains(['e', 'E']) {
        return f64::DIGITS as usize;
    }
    number.split_once('.').map_or(0, |(_, rest)| rest.bytes().take_while(u8::is_ascii_digit).count())
}

impl Scale {
    /// The transform to fractional coordinates; `None` if it equals the cell's standard frame within rounding, since
    /// the cell gives that more exactly.
    pub(crate) fn to_fractional(&self, cell: &UnitCell, choice: Option<Frame>) -> Result<Option<Transform>> {
        let standard = cell.reciprocal_axes();
        let rows = [0, 1, 2].map(|i| self.rows[i].unwrap_or(Transform::new(standard, [0.0; 3]).0[i]));
        let (matrix, shift) = (Transform(rows).matrix(), rows.map(|row| row[3]));
        // Programs that know no cell write the identity or zeros.
        if choice.is_none() && (matrix == Transform::IDENTITY.matrix() || matrix == [[0.0; 3]; 3]) {
            return Ok(None);
        }
        let allowed = self.allowance(cell);
        let is_standard =
            (0..9).all(|k| (matrix[k / 3][k % 3] - standard[k / 3][k % 3]).abs() <= allowed[k / 3][k % 3]);
        if is_standard && shift.iter().all(|part| part.abs() <= SHIFT_ROUNDING) {
            return Ok(None);
        }
        ensure_input!(self.rows.iter().all(Option::is_some), "SCALE lacks one of its three rows; {CHOOSE_FRAME}");

        // From the file's axes to the standard ones. This should be a rotation.
        let rotation = multiply(&inverse(&standard), &matrix);
        let strain = |k: usize| (dot(rotation[k / 3], rotation[k % 3]) - f64::from(k / 3 == k % 3)).abs() / 2.0;
        ensure_input!(
            choice == Some(Frame::Scale)
                || is_standard
                || determinant(&rotation) > 0.0 && (0..9).all(|k| strain(k) <= MOST_STRAIN),
            "the SCALE (fract_transf) matrix disagrees with the cell {cell}: it would mirror the model or stretch it \
             by over {}%; {CHOOSE_FRAME}",
            100.0 * MOST_STRAIN
        );
        Ok(Some(Transform::new(if is_standard { standard } else { matrix }, shift)))
    }

    /// How far rounding can move each entry of the matrix from that of the cell.
    fn allowance(&self, cell: &UnitCell) -> Matrix {
        let standard = cell.reciprocal_axes();
        let mut allowed = [[(0.5 * 0.1f64.powi(self.decimals.clamp(3, 9) as i32)).max(MATRIX_ROUNDING); 3]; 3];
        for parameter in 0..6 {
            let (mut lengths, mut angles) = (cell.lengths(), cell.angles());
            match parameter {
                0..3 => lengths[parameter] += LENGTH_ROUNDING,
                _ => angles[parameter - 3] += ANGLE_ROUNDING,
            }
            let moved = UnitCell::new(lengths, angles).map_or(standard, |cell| cell.reciprocal_axes());
            (0..9).for_each(|k| allowed[k / 3][k % 3] += (moved[k / 3][k % 3] - standard[k / 3][k % 3]).abs());
        }
        allowed
    }
}

/// The transform from the file's Cartesian axes to this cell's standard ones: a along x, and b in the xy plane.
pub(crate) fn to_standard_axes(to_fractional: &Transform, cell: &UnitCell) -> Transform {
    let to_cartesian = inverse(&cell.reciprocal_axes());
    Transform::new(
        multiply(&to_cartesian, &to_fractional.matrix()),
        apply(&to_cartesian, to_fractional.0.map(|row| row[3])),
    )
}
