//! The matrices of the sparse benchmark.

use std::f64::consts::TAU;

use clathra::Result;
use clathra::sparse::CsrMatrix;
use rayon::prelude::*;

use super::random::Random;

/// Seven-point diffusion on `side`³ cells, with a conductivity that varies smoothly by 100 and roughly by 3.
pub fn poisson(side: usize) -> Result<CsrMatrix<f64>> {
    let (rows, steps) = (side.pow(3), [side * side, side, 1]);
    let conductivity = |row: usize| {
        let wave: f64 =
            steps.iter().map(|step| (TAU * ((row / step % side) as f64 + 0.5) / side as f64).sin()).product();
        10f64.powf(wave) * (0.5 + f64::from((row as u32 + 1).wrapping_mul(2_654_435_761)) / 2f64.powi(32))
    };
    let k: Vec<f64> = (0..rows).into_par_iter().map(conductivity).collect();
    let (mut offsets, mut columns, mut values) = (vec![0], Vec::with_capacity(7 * rows), Vec::with_capacity(7 * rows));
    for row in 0..rows {
        let before = steps.map(|step| (row / step % side > 0).then(|| row - step));
        let after = steps.map(|step| (row / step % side + 1 < side).then_some(row + step));
        // A face weighs the harmonic mean of its cells, and a wall twice its cell.
        let weight =
            |other: Option<usize>| other.map_or(2.0 * k[row], |other| 2.0 * k[row] * k[other] / (k[row] + k[other]));
        let diagonal: f64 = before.into_iter().chain(after).map(weight).sum();
        for column in before.into_iter().chain([Some(row)]).chain(after.into_iter().rev()).flatten() {
            columns.push(column as u32);
            values.push(if column == row { diagonal } else { -weight(Some(column)) });
        }
        offsets.push(columns.len());
    }
    CsrMatrix::from_csr(rows, rows, &offsets, &columns, &values)
}

/// Linear elements for diffusion with absorption, on a mesh of `side`² jittered nodes whose triangles are cut at random
/// and whose numbers are shuffled locally.
pub fn finite_elements(side: usize) -> Result<CsrMatrix<f64>> {
    let (nodes, mut random) = (side * side, Random(2));
    let place = |node: usize| [node % side, node / side].map(|line| line as f64 + random.uniform(-0.2, 0.2));
    let places: Vec<[f64; 2]> = (0..nodes).map(place).collect();
    let mut numbers: Vec<usize> = (0..nodes).collect();
    numbers.chunks_mut(256).for_each(|stretch| random.shuffle(stretch));

    let mut triplets = Vec::new();
    for corner in (0..nodes - side).filter(|node| node % side + 1 < side) {
        let mut square = [corner, corner + 1, corner + side + 1, corner + side];
        square.rotate_left(random.below(2));
        for triangle in [[square[0], square[1], square[2]], [square[2], square[3], square[0]]] {
            let edges = [0, 1, 2]
                .map(|i| [0, 1].map(|axis| places[triangle[(i + 2) % 3]][axis] - places[triangle[(i + 1) % 3]][axis]));
            let area = (edges[0][0] * edges[1][1] - edges[0][1] * edges[1][0]).abs() / 2.0;
            for (i, j) in (0..9).map(|pair| (pair / 3, pair % 3)) {
                let stiffness = (edges[i][0] * edges[j][0] + edges[i][1] * edges[j][1]) / (4.0 * area);
                triplets.push((
                    numbers[triangle[i]],
                    numbers[triangle[j]],
                    stiffness + if i == j { 1e-4 * area } else { 0.0 },
                ));
            }
        }
    }
    CsrMatrix::from_triplets(nodes, nodes, triplets)
}

/// The shifted Laplacian of a graph grown by preferential attachment: most rows have a few entries, some thousands.
pub fn uneven(nodes: usize) -> Result<CsrMatrix<f64>> {
    let (mut random, mut ends) = (Random(3), vec![0]);
    let mut numbers: Vec<usize> = (0..nodes).collect();
    random.shuffle(&mut numbers);
    let mut triplets: Vec<_> = (0..nodes).map(|node| (node, node, random.uniform(0.0, 1e-3))).collect();
    for node in 1..nodes {
        for _ in 0..1 + random.below(7) {
            let (other, weight) = (ends[random.below(ends.len())], 10f64.powf(random.uniform(-2.0, 2.0)));
            let (a, b) = (numbers[node], numbers[other]);
            triplets.extend([(a, a, weight), (b, b, weight), (a, b, -weight), (b, a, -weight)]);
            ends.extend([node, other]);
        }
    }
    CsrMatrix::from_triplets(nodes, nodes, triplets)
}
