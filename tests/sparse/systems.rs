//! Systems that conjugate gradient cannot solve.

use clathra::Value;
use clathra::num_complex::Complex64;
use clathra::sparse::{CsrMatrix, Method};

use crate::common::random::Random;

pub const METHODS: [Method; 3] = [Method::Minres, Method::BiCgStab, Method::Gmres];

pub fn random_vector<T: Value>(size: usize, seed: u64) -> Vec<T> {
    let mut random = Random(seed);
    (0..size).map(|_| T::from_complex(Complex64::new(random.uniform(-1.0, 1.0), random.uniform(-1.0, 1.0)))).collect()
}

/// A well-conditioned matrix that takes all that the method can: Hermitian with both signs on the diagonal for MINRES,
/// and otherwise general, with any phase on the diagonal. Row 0 is long, and none is a row of the identity.
pub fn suited<T: Value>(method: Method, size: usize, seed: u64) -> CsrMatrix<T> {
    let (mut random, mut entries, mut sums) = (Random(seed), Vec::new(), vec![0.1; size]);
    for (link, value) in random_vector::<T>(3 * size, seed).into_iter().map(T::to_complex).enumerate() {
        let (row, column) = (link % size, if link % 5 == 0 { 0 } else { (link + 1 + random.below(size - 1)) % size });
        let mirror = if method == Method::Minres { value.conj() } else { 0.6 * value };
        if row != column {
            entries.extend([(row, column, value), (column, row, mirror)]);
            [row, column].into_iter().for_each(|end| sums[end] += value.norm());
        }
    }
    let has_phases = T::IS_COMPLEX && method != Method::Minres;
    let phase = |row: usize| if has_phases { Complex64::cis(row as f64) } else { [1.0, 1.0, -1.0][row % 3].into() };
    entries.extend(sums.iter().enumerate().map(|(row, sum)| (row, row, sum * phase(row))));
    CsrMatrix::from_triplets(size, size, entries).unwrap().map(T::from_complex)
}

/// Diffusion in a closed box of `side`² cells with upwind convection, plus `shift` on the diagonal. Without that, the
/// constants are its null space.
pub fn closed_box(side: usize, wind: f64, shift: f64) -> CsrMatrix<f64> {
    let size = side * side;
    let across = (0..size).filter(|cell| cell % side > 0).map(|cell| (cell, cell - 1));
    let link = |(a, b): (usize, usize)| {
        let weight = 1.0 + (a % 7) as f64 / 3.0;
        [(a, b, -weight - wind), (b, a, -weight), (a, a, weight + wind), (b, b, weight)]
    };
    let links = across.chain((side..size).map(|cell| (cell, cell - side))).flat_map(link);
    CsrMatrix::from_triplets(size, size, links.chain((0..size).map(|cell| (cell, cell, shift)))).unwrap()
}

/// A saddle point: the rows of a definite box times `stiffness`, then constraints between pairs of its cells, whose
/// diagonal is 0.
pub fn saddle_point(side: usize, stiffness: f64) -> CsrMatrix<f64> {
    let (block, cells) = (closed_box(side, 0.0, 0.1).map(|value| stiffness * value), side * side);
    let constraint = |number: usize| {
        let (row, cell) = (cells + number, 4 * number);
        [(row, cell, 1.0), (cell, row, 1.0), (row, cell + 1, -0.5), (cell + 1, row, -0.5)]
    };
    let size = cells + cells / 4;
    CsrMatrix::from_triplets(size, size, block.triplets().chain((0..cells / 4).flat_map(constraint))).unwrap()
}
