//! Inverts small dense matrices, which are stored row by row.

use crate::Value;

/// Inverts a Hermitian matrix of `size` rows in place, by Gauss-Jordan with the largest pivot first, and returns the
/// least pivot. Unknowns whose pivots are under `negligible`, as in a singular matrix, get a row of the identity, and
/// the least pivot is then 0.
pub(crate) fn invert_hermitian<T: Value>(matrix: &mut [T], size: usize, negligible: f64) -> f64 {
    let (mut left, mut least): (Vec<usize>, _) = ((0..size).collect(), f64::INFINITY);
    loop {
        let diagonal = |k: usize| matrix[k * size + k].to_complex().re;
        let Some(place) = (0..left.len()).max_by(|&a, &b| diagonal(left[a]).total_cmp(&diagonal(left[b]))) else {
            break;
        };
        let pivot = diagonal(left[place]);
        if pivot.is_nan() || pivot <= negligible {
            least = 0.0;
            break;
        }
        least = least.min(pivot);
        let k = left.swap_remove(place);
        matrix[k * size + k] = T::one();
        let pivot_row: Vec<T> =
            matrix[k * size..][..size].iter().map(|&value| value * T::from_complex(pivot.recip().into())).collect();
        eliminate(matrix, k, &pivot_row);
    }
    for k in left {
        (0..size).for_each(|other| (matrix[k * size + other], matrix[other * size + k]) = (T::zero(), T::zero()));
        matrix[k * size + k] = T::one();
    }
    least
}

/// The same for any matrix, with the largest pivot of each column. A pivot under `negligible` counts as 1.
pub(crate) fn invert<T: Value>(matrix: &mut [T], size: usize, negligible: f64) -> f64 {
    let (mut swaps, mut least) = (Vec::new(), f64::INFINITY);
    for k in 0..size {
        let magnitude = |row: usize| matrix[row * size + k].to_complex().norm();
        let best = (k..size).max_by(|&a, &b| magnitude(a).total_cmp(&magnitude(b))).unwrap_or(k);
        let (is_regular, pivot) = (magnitude(best) > negligible, matrix[best * size + k]);
        least = least.min(if is_regular { magnitude(best) } else { 0.0 });
        (0..size).for_each(|column| matrix.swap(k * size + column, best * size + column));
        swaps.push((k, best));
        matrix[k * size + k] = T::one();
        let inverse = if is_regular { T::one() / pivot } else { T::one() };
        let pivot_row: Vec<T> = matrix[k * size..][..size].iter().map(|&value| value * inverse).collect();
        eliminate(matrix, k, &pivot_row);
    }
    for (k, other) in swaps.into_iter().rev() {
        matrix.chunks_exact_mut(size).for_each(|row| row.swap(k, other));
    }
    least
}

/// Makes `pivot_row` row k, and clears column k with it. The inverse's column takes that place.
fn eliminate<T: Value>(matrix: &mut [T], k: usize, pivot_row: &[T]) {
    let size = pivot_row.len();
    for row in matrix.chunks_exact_mut(size) {
        let factor = std::mem::replace(&mut row[k], T::zero());
        row.iter_mut().zip(pivot_row).for_each(|(value, &other)| *value = *value - factor * other);
    }
    matrix[k * size..][..size].copy_from_slice(pivot_row);
}
