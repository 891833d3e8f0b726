//! Diffusion on a plate with a known solution, and constraints C x = g that are added as a penalty P C* W C.

use std::f64::consts::FRAC_PI_2;

use clathra::Value;
use clathra::sparse::CsrMatrix;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Constraint {
    /// Boundary values on the whole edge, with W = 1.
    Diagonal,
    /// The same, with the mass matrix of linear elements for W.
    BoundaryMass,
    /// The same for values that are 0 on three sides.
    Lid,
    /// Two ties x_a - x_b = g.
    Ties,
    /// The same with g = 0.
    TiesWithoutGap,
    /// A tie for each line, from the left edge to the right.
    PeriodicJump,
    /// x_a cos t + x_b sin t = g for pairs along one edge, with angles up to this one.
    Supports(f64),
}

pub const ARC: Constraint = Constraint::Supports(FRAC_PI_2);

#[derive(Clone, Copy, Debug)]
pub struct Constrained {
    pub constraint: Constraint,
    pub penalty: f64,
    pub side: usize,
}

impl Constrained {
    pub fn new(constraint: Constraint, penalty: f64) -> Self {
        Self { constraint, penalty, side: 20 }
    }

    /// It meets the constraints exactly, so it is the solution for any penalty.
    fn exact(&self, cell: usize) -> f64 {
        let (n, line, place) = (self.side, cell / self.side, cell % self.side);
        let smooth =
            |place: usize| 1.0 + (3.0 * line as f64 / n as f64).sin() + (place * place) as f64 / (n * n) as f64;
        match self.constraint {
            Constraint::Lid if line > 0 && (line == n - 1 || place == 0 || place == n - 1) => 0.0,
            Constraint::TiesWithoutGap => smooth(place.min(n - 1 - place)),
            _ => smooth(place),
        }
    }

    /// The entries of C* W C.
    fn penalised_entries(&self) -> Vec<(usize, usize, f64)> {
        let (n, last) = (self.side, self.side - 1);
        let pair = |a, b, [p, q]: [f64; 2]| [(a, a, p * p), (a, b, p * q), (b, a, p * q), (b, b, q * q)];
        let tie = |line| pair(line * n, line * n + last, [1.0, -1.0]);
        let sides =
            |k| [(k, k + 1), (last * n + k, last * n + k + 1), (k * n, k * n + n), (k * n + last, k * n + n + last)];
        let edges = (0..last).flat_map(sides);
        match self.constraint {
            Constraint::Diagonal => edges.flat_map(|(a, b)| [(a, a, 0.5), (b, b, 0.5)]).collect(),
            Constraint::BoundaryMass | Constraint::Lid => {
                let mass = |(a, b)| [(a, a, 1.0 / 3.0), (a, b, 1.0 / 6.0), (b, a, 1.0 / 6.0), (b, b, 1.0 / 3.0)];
                edges.flat_map(mass).collect()
            }
            Constraint::Ties | Constraint::TiesWithoutGap => [n / 2, last].into_iter().flat_map(tie).collect(),
            Constraint::PeriodicJump => (0..n).flat_map(tie).collect(),
            Constraint::Supports(greatest) => {
                let angle = |k: usize| greatest * (k + 1) as f64 / n as f64;
                (0..n).flat_map(|k| pair(last * n + k, (last - 1) * n + k, angle(k).sin_cos().into())).collect()
            }
        }
    }

    pub fn system<T: Value>(&self) -> (CsrMatrix<T>, Vec<T>) {
        let (n, size) = (self.side, self.side * self.side);
        let across = (0..size).filter(|cell| cell % n > 0).map(|cell| (cell, cell - 1));
        let link = |(a, b): (usize, usize)| {
            let weight = 1.0 + 0.3 * (a as f64).sin();
            [(a, b, -weight), (b, a, -weight), (a, a, weight), (b, b, weight)]
        };
        let links = across.chain((n..size).map(|cell| (cell, cell - n))).flat_map(link);
        let plain = Vec::from_iter(links.chain((0..n).map(|cell| (cell, cell, 1.1))));
        let penalised = self.penalised_entries();
        let times_exact = |entries: &[(usize, usize, f64)]| {
            let mut product = vec![0.0; size];
            entries.iter().for_each(|&(row, column, value)| product[row] += value * self.exact(column));
            product
        };
        let b = times_exact(&plain).into_iter().zip(times_exact(&penalised)).map(|(f, g)| f + self.penalty * g);
        let entries = plain.iter().copied().chain(penalised.iter().map(|&(i, j, value)| (i, j, self.penalty * value)));
        let narrow = |value: f64| T::from_complex(value.into());
        (CsrMatrix::from_triplets(size, size, entries).unwrap().map(narrow), b.map(narrow).collect())
    }

    #[track_caller]
    pub fn assert_solved<T: Value>(&self, x: &[T], limit: f64) {
        assert_eq!(x.len(), self.side * self.side);
        for (cell, value) in x.iter().enumerate() {
            let error = (value.to_complex() - self.exact(cell)).norm();
            assert!(error <= limit, "{self:?}: cell {cell} is off by {error:e}");
        }
    }
}
