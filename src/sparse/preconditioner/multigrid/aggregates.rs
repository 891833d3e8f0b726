//! Groups neighbouring unknowns into aggregates, and fits the near-null vectors on each (Vaněk, Mandel and Brezina,
//! 1996).

use rayon::prelude::*;

use crate::sparse::matrix::algebra::{by_rows, conj, scaled, square};
use crate::sparse::matrix::csr::CsrMatrix;
use crate::{Result, Value};

const NONE: u32 = u32::MAX;

/// One level's aggregates.
pub(crate) struct Aggregates {
    /// For each row, its aggregate and its position there. A row without neighbours has the aggregate `NONE`, and only
    /// the smoother acts on it.
    places: Vec<(u32, u32)>,
    /// The rows of aggregate a are `members[starts[a]..starts[a + 1]]`.
    members: Vec<u32>,
    starts: Vec<usize>,
    /// Where each aggregate's unknowns begin on the next level. There, each aggregate is one node.
    pub(super) coarse_nodes: Vec<usize>,
}

impl Aggregates {
    /// Node n has the rows from `nodes[n]` to `nodes[n + 1]`, which stay in one aggregate. `inverse` is the inverse
    /// diagonal. An aggregate gets `vectors` coarse unknowns, or as many as it has rows if those are fewer.
    pub(crate) fn new<T: Value>(
        matrix: &CsrMatrix<T>,
        inverse: &[f64],
        nodes: &[usize],
        strength: f64,
        vectors: usize,
    ) -> Self {
        let count = nodes.len() - 1;
        let node_of: Vec<u32> =
            (0..count).flat_map(|node| (nodes[node]..nodes[node + 1]).map(move |_| node as u32)).collect();
        // A node's strong neighbours, each with |a_ij|^2 / (a_ii a_jj).
        let neighbours = |node: usize| {
            let of_row = move |row: usize| {
                matrix.row(row).map(move |(column, value)| (column, square(value) * inverse[row] * inverse[column]))
            };
            let couplings =
                (nodes[node]..nodes[node + 1]).flat_map(of_row).map(|(column, size)| (node_of[column] as usize, size));
            couplings.filter(move |&(other, size)| other != node && size > strength * strength)
        };

        // A node whose neighbours are all unaggregated forms an aggregate with them. Each remaining node then joins the
        // aggregate of its strongest neighbour.
        let (mut first_pass, mut aggregates) = (vec![NONE; count], 0);
        for node in 0..count {
            if first_pass[node] == NONE
                && neighbours(node).all(|(other, _)| first_pass[other] == NONE)
                && neighbours(node).next().is_some()
            {
                neighbours(node).for_each(|(other, _)| first_pass[other] = aggregates);
                first_pass[node] = aggregates;
                aggregates += 1;
            }
        }
        let joined = |node: usize| {
            let closest =
                || neighbours(node).filter(|&(other, _)| first_pass[other] != NONE).max_by(|a, b| a.1.total_cmp(&b.1));
            if first_pass[node] == NONE {
                closest().map_or(NONE, |(other, _)| first_pass[other])
            } else {
                first_pass[node]
            }
        };
        let owners: Vec<u32> = (0..count).into_par_iter().map(joined).collect();

        let mut sizes = vec![0u32; aggregates as usize];
        let place = |&node: &u32| {
            let owner = owners[node as usize];
            (owner, sizes.get_mut(owner as usize).map_or(0, |size| std::mem::replace(size, *size + 1)))
        };
        let places: Vec<_> = node_of.iter().map(place).collect();
        let offsets = |most: usize| -> Vec<usize> {
            let ends = sizes.iter().scan(0, |end, &size| {
                *end += most.min(size as usize);
                Some(*end)
            });
            [0].into_iter().chain(ends).collect()
        };
        let (starts, coarse_nodes) = (offsets(usize::MAX), offsets(vectors));
        let mut members = vec![0; starts[sizes.len()]];
        for (row, &(owner, place)) in (0..).zip(&places).filter(|(_, place)| place.0 != NONE) {
            members[starts[owner as usize] + place as usize] = row;
        }
        Self { places, members, starts, coarse_nodes }
    }

    pub(super) fn coarse_rows(&self) -> usize {
        self.coarse_nodes[self.coarse_nodes.len() - 1]
    }

    /// The tentative prolongation, whose orthonormal columns span the near-null vectors on each aggregate, and the next
    /// level's near-null vectors. Near-null vectors are stored row by row, `vectors` values in each.
    pub(crate) fn fit<T: Value>(&self, near_null: &[T], vectors: usize) -> Result<(CsrMatrix<T>, Vec<T>)> {
        let factor = |aggregate: usize| {
            let rows = &self.members[self.starts[aggregate]..self.starts[aggregate + 1]];
            let column = |vector| rows.iter().map(|&row| near_null[row as usize * vectors + vector]).collect();
            let columns: Vec<Vec<T>> = (0..vectors).map(column).collect();
            let basis = orthonormal_basis(&columns, vectors.min(rows.len()));
            let coarse: Vec<T> = basis.iter().flat_map(|unit| columns.iter().map(|column| dot(unit, column))).collect();
            (basis, coarse)
        };
        let (bases, coarse): (Vec<_>, Vec<_>) = (0..self.starts.len() - 1).into_par_iter().map(factor).unzip();
        let prolongation = by_rows(self.places.len(), self.coarse_rows(), |row, sums| {
            let (owner, place) = self.places[row];
            for (number, unit) in bases.get(owner as usize).into_iter().flatten().enumerate() {
                sums.add(self.coarse_nodes[owner as usize] + number, unit[place as usize]);
            }
        })?;
        Ok((prolongation, coarse.concat()))
    }
}

fn dot<T: Value>(a: &[T], b: &[T]) -> T {
    a.iter().zip(b).fold(T::zero(), |sum, (&a, &b)| sum + conj(a) * b)
}

/// Gram-Schmidt. Unit vectors replace columns that are linearly dependent, so that the basis always has `count`
/// vectors.
fn orthonormal_basis<T: Value>(columns: &[Vec<T>], count: usize) -> Vec<Vec<T>> {
    let length = columns[0].len();
    let units = (0..length).map(|one| (0..length).map(|row| if row == one { T::one() } else { T::zero() }).collect());
    let mut basis: Vec<Vec<T>> = Vec::with_capacity(count);
    for mut column in columns.iter().cloned().chain(units) {
        let before = dot(&column, &column).to_complex().re;
        // The second round removes what the first one's rounding left.
        for unit in basis.iter().chain(&basis) {
            let overlap = dot(unit, &column);
            column.iter_mut().zip(unit).for_each(|(value, &unit)| *value = *value - overlap * unit);
        }
        let after = dot(&column, &column).to_complex().re;
        if after.is_normal() && after > 1e-20 * before {
            basis.push(column.into_iter().map(|value| scaled(value, after.sqrt().recip())).collect());
        }
        if basis.len() == count {
            break;
        }
    }
    // The basis falls short only if a value is not finite, and the pattern must not depend on the values.
    basis.resize(count, vec![T::zero(); length]);
    basis
}
