//! Checks a matrix on the device, and takes its diagonal. The host looks at the entries only to name a fault, or to
//! classify rows that may hold boundary conditions.

use std::borrow::Cow;

use super::analysis::Analysis;
use super::classify::least_penalty;
use super::coupled_penalties::LEAST_RATIO;
use super::diagonal::Diagonal;
use super::system::{Needs, System};
use crate::driver::reals;
use crate::sparse::matrix::algebra::{diagonal_of, from_leading_bits};
use crate::sparse::matrix::checks::{MOST_ASYMMETRY, ensure_finite, ensure_hermitian};
use crate::sparse::matrix::csr::CsrMatrix;
use crate::sparse::matrix::ordering::Permutation;
use crate::sparse::matrix::row_kinds::RowKinds;
use crate::sparse::partition::local_rows::LocalRows;
use crate::sparse::pattern::kernels::Kernels;
use crate::sparse::product::device_matrix::DeviceMatrix;
use crate::sparse::product::multiplier::source_with_numbers;
use crate::{Device, DeviceArray, Real, Result, Value};

/// The device rounds otherwise than the host, so its screen passes a little more.
const SLACK: f64 = 0.99;

/// What a survey finds, in the solver's order.
pub(super) struct Findings<T> {
    pub(super) kinds: RowKinds,
    pub(super) diagonal: Diagonal,
    /// Of the whole matrix, without its identity rows and their columns. True for an operator, which cannot be seen.
    pub(super) is_hermitian: bool,
    /// The diagonal, if not all rows are free or it has a wrong sign.
    pub(super) entries: Vec<T>,
}

impl<T> Findings<T> {
    pub(super) const OF_OPERATOR: Self =
        Self { kinds: RowKinds::FREE, diagonal: Diagonal::UNKNOWN, is_hermitian: true, entries: Vec::new() };
}

/// The kernels of `cl/sparse/survey.cl`.
pub(super) struct Survey(Kernels);

impl Survey {
    pub(super) fn new<T: Value>(device: &Device) -> Result<Self> {
        let files = [cl_file!("sparse/polar.h"), cl_file!("pattern/entries.h"), cl_file!("sparse/survey.cl")];
        Kernels::new(device, |size| source_with_numbers::<T>(&files, size)).map(Self)
    }

    /// `matrix` is the system's own in the solver's order, and `given` the same as the caller gave it. `divisors` gets
    /// what a preconditioner divides each row by, or 0 for a row of zeros.
    pub(super) fn check<T: Value>(
        &self,
        (system, given, needs): (&System<'_, T>, &CsrMatrix<T>, Needs),
        (matrix, permutation): (&DeviceMatrix<T>, Option<&Permutation>),
        divisors: &mut DeviceArray<T>,
    ) -> Result<Findings<T>> {
        if let Some(part) = &system.part {
            let (first, analysis) = (part.coupling.halo.rows.start, part.analysis.clone());
            ensure_finite(given, |row, column| (first + row, first + column))?;
            if needs.hermitian && !part.is_hermitian {
                ensure_hermitian(given, &diagonal_of(given), &analysis.kinds, first)?;
            }
            return from_host(analysis, part.is_hermitian, divisors);
        }

        let ((offsets, columns, values), real) = (matrix.arrays(), T::Real::from_f64);
        let (rows, entries) = (matrix.pattern().rows(), values.len());
        ensure_input!([divisors.len(), matrix.pattern().column_count] == [rows; 2], "a diagonal must fit its matrix");
        let limits = [least_penalty::<T>(), LEAST_RATIO].map(|limit| real(SLACK * limit));
        // SAFETY: see `DevicePattern`; the matrix is square, and the diagonal has its rows.
        let ([greatest, least, has_positive, has_negative], [is_not_finite, is_asymmetric], [is_unusual]) = unsafe {
            let diagonal = args![&mut *divisors, offsets, columns, values, rows as u32];
            let found = self.0.count("extract_diagonal", rows, diagonal)?;
            let common: &[_] = args![offsets, columns, values, &*divisors, rows as u32];
            let faults = self.0.count("check_entries", entries, &[common, args![real(MOST_ASYMMETRY)]].concat())?;
            (found, faults, self.0.count("screen_rows", rows, &[common, args![limits[0], limits[1]]].concat())?)
        };
        let (is_unusual, is_refused) =
            (is_unusual + has_positive * has_negative > 0, needs.hermitian && is_asymmetric > 0);
        let range = if greatest > 0 { [(!least).max(1), greatest].map(from_leading_bits::<T::Real>) } else { [1.0; 2] };
        let sign = if has_negative > 0 { -1.0 } else { 1.0 };
        let (diagonal, is_hermitian) =
            (Diagonal::of_range(range, sign, &system.preconditioner), needs.hermitian || is_asymmetric == 0);
        if !is_unusual && !is_refused && is_not_finite == 0 {
            return Ok(Findings {
                kinds: RowKinds { sign, ..RowKinds::FREE },
                diagonal,
                is_hermitian,
                entries: Vec::new(),
            });
        }

        let given = match &system.values {
            Some(values) => Cow::Owned(CsrMatrix { pattern: given.pattern.clone(), values: values.to_vec()? }),
            None => Cow::Borrowed(given),
        };
        if is_not_finite > 0 {
            ensure_finite(&given, |row, column| (row, column))?;
        }
        let analysis =
            Analysis::new(LocalRows { block: &given, coupling: None }, &system.preconditioner, needs.definite)?;
        if is_refused {
            ensure_hermitian(&given, &diagonal_of(&given), &analysis.kinds, 0)?;
        }
        from_host(analysis.in_order(permutation), is_hermitian, divisors)
    }

    /// Fills Jacobi's positive diagonal, once for each real of a vector, and the `inverse` of the divisors themselves.
    pub(super) fn prepare_jacobi<T: Value>(
        &self,
        (sizes, inverse): (&mut DeviceArray<T::Real>, Option<&mut DeviceArray<T>>),
        divisors: &DeviceArray<T>,
        sign: f64,
    ) -> Result<()> {
        let rows = divisors.len();
        let fits = sizes.len() == reals::<T>(rows) && inverse.as_ref().is_none_or(|inverse| inverse.len() == rows);
        ensure_input!(fits, "a diagonal must fit its matrix");
        // SAFETY: the arrays were just checked.
        unsafe {
            self.0.run("prepare_jacobi", rows, args![sizes, inverse, divisors, rows as u32, T::Real::from_f64(sign)])
        }
    }
}

fn from_host<T: Value>(
    analysis: Analysis<T>,
    is_hermitian: bool,
    divisors: &mut DeviceArray<T>,
) -> Result<Findings<T>> {
    divisors.assign(&analysis.divisors())?;
    let Analysis { kinds, diagonal, entries, .. } = analysis;
    Ok(Findings { kinds, diagonal, is_hermitian, entries })
}
