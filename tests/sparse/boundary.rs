//! Diffusion on a square plate with a known solution, whose boundary values are set in each of the usual ways.

use clathra::num_complex::Complex64;
use clathra::sparse::CsrMatrix;
use clathra::{Real, Value};

/// Each has the number on the diagonal. All keep the pattern, with explicit zeros.
#[derive(Clone, Copy, Debug)]
pub enum Boundary {
    Penalty(f64),
    /// The columns are kept.
    Identity(f64),
    /// The columns are moved to the right-hand side.
    Eliminated(f64),
}

#[derive(Clone, Copy, Debug)]
pub struct Plate {
    pub side: usize,
    pub boundary: Boundary,
    /// The factor of the operator, which may be any number.
    pub sign: f64,
    /// The factor of the boundary values.
    pub level: f64,
    /// The speed of a flow, whose upwind differences make the operator nonsymmetric.
    pub wind: f64,
    /// From a cell and the side.
    pub is_fixed: fn(usize, usize) -> bool,
}

impl Plate {
    pub fn new(boundary: Boundary) -> Self {
        let is_edge = |cell: usize, side: usize| [cell / side, cell % side].iter().any(|&k| k == 0 || k == side - 1);
        Self { side: 24, boundary, sign: 1.0, level: 1.0, wind: 0.0, is_fixed: is_edge }
    }

    pub fn size(&self) -> usize {
        self.side * self.side
    }

    fn fixes(&self, cell: usize) -> bool {
        (self.is_fixed)(cell, self.side)
    }

    fn exact<T: Value>(&self, cell: usize) -> Complex64 {
        let (u, v) = ((cell / self.side) as f64 / self.side as f64, (cell % self.side) as f64 / self.side as f64);
        let value = Complex64::new(1.0 + u * v + (5.0 * u).sin() / 3.0, if T::IS_COMPLEX { u - v } else { 0.0 });
        if self.fixes(cell) { self.level * value } else { value }
    }

    /// The operator's entries, before any boundary condition.
    fn entries<T: Value>(&self) -> Vec<(usize, usize, Complex64)> {
        let across = (0..self.size()).filter(|cell| cell % self.side > 0).map(|cell| (cell, cell - 1));
        let link = |(a, b): (usize, usize)| {
            let weight = self.sign * (1.0 + (a % 3) as f64 / 4.0);
            let value = -Complex64::from_polar(weight, if T::IS_COMPLEX { 0.05 } else { 0.0 });
            let flow = self.sign * self.wind;
            [(a, b, value - flow), (b, a, value.conj()), (a, a, (weight + flow).into()), (b, b, weight.into())]
        };
        across.chain((self.side..self.size()).map(|cell| (cell, cell - self.side))).flat_map(link).collect()
    }

    pub fn system<T: Value>(&self) -> (CsrMatrix<T>, Vec<T>) {
        let (Boundary::Penalty(diagonal) | Boundary::Identity(diagonal) | Boundary::Eliminated(diagonal)) =
            self.boundary;
        let is_kept = |row, column| match self.boundary {
            Boundary::Penalty(_) => true,
            Boundary::Identity(_) => !self.fixes(row),
            Boundary::Eliminated(_) => !self.fixes(row) && !self.fixes(column),
        };
        let mut entries = self.entries::<T>();
        entries.iter_mut().filter(|entry| !is_kept(entry.0, entry.1)).for_each(|entry| entry.2 = Complex64::ZERO);
        let mut b = vec![Complex64::ZERO; self.size()];
        for &(row, column, value) in entries.iter().filter(|entry| !self.fixes(entry.0)) {
            b[row] += value * self.exact::<T>(column);
        }
        for cell in (0..self.size()).filter(|&cell| self.fixes(cell)) {
            entries.push((cell, cell, diagonal.into()));
            b[cell] = diagonal * self.exact::<T>(cell);
        }
        let matrix = CsrMatrix::from_triplets(self.size(), self.size(), entries).unwrap();
        (matrix.map(T::from_complex), b.into_iter().map(T::from_complex).collect())
    }

    /// The system of the free cells alone.
    pub fn condensed<T: Value>(&self) -> (CsrMatrix<T>, Vec<T>) {
        let (matrix, b) = Self { boundary: Boundary::Eliminated(1.0), ..*self }.system::<T>();
        let free: Vec<usize> = (0..self.size()).filter(|&cell| !self.fixes(cell)).collect();
        let place = |cell| free.binary_search(&cell).ok();
        let entries = matrix.triplets().filter_map(|(row, column, value)| Some((place(row)?, place(column)?, value)));
        (CsrMatrix::from_triplets(free.len(), free.len(), entries).unwrap(), free.iter().map(|&cell| b[cell]).collect())
    }

    /// For the default tolerance. A penalty misses the boundary values by about the operator over the penalty.
    #[track_caller]
    pub fn assert_solved<T: Value>(&self, x: &[T]) {
        let shift =
            if let Boundary::Penalty(penalty) = self.boundary { 10.0 * (self.sign / penalty).abs() } else { 0.0 };
        let limit = shift + if T::Real::BITS == 64 { 2e-6 } else { 2e-3 };
        assert_eq!(x.len(), self.size());
        for (cell, value) in x.iter().enumerate() {
            let error = (value.to_complex() - self.exact::<T>(cell)).norm();
            assert!(error <= limit, "{self:?}: cell {cell} is off by {error:e}");
        }
    }
}
