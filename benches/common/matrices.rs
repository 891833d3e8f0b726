//! The matrices of the sparse benchmarks.

use std::collections::BTreeMap;
use std::f64::consts::TAU;
use std::io::Write;
use std::path::PathBuf;

use clathra::Result;
use clathra::ndarray::Array2;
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

/// Linear elasticity with Poisson's ratio 0.3, on a block of `side`³ nodes of trilinear cubes that is held at one face.
/// Returns the matrix, and the six rigid-body modes as columns.
pub fn elasticity(side: usize) -> Result<(CsrMatrix<f64>, Array2<f64>)> {
    let (lambda, mu) = (0.3 / (1.3 * 0.4), 1.0 / 2.6);
    // The integral over a cube of the derivatives of two corners' shape functions, along axes i and j.
    let integral = |[a, b]: [usize; 2], i: usize, j: usize| {
        let factor = |axis: usize| {
            let [own, other] = [a, b].map(|corner| if corner >> axis & 1 == 1 { 1.0 } else { -1.0 });
            match (axis == i, axis == j) {
                (true, true) => own * other,
                (true, false) => own / 2.0,
                (false, true) => other / 2.0,
                (false, false) => (3.0 + own * other) / 12.0,
            }
        };
        (0..3).map(factor).product::<f64>()
    };
    let place = |node: usize| [node % side, node / side % side, node / side / side];
    let row = |row: usize| {
        let (own, i, mut entries) = (place(row / 3), row % 3, BTreeMap::new());
        for corners in (0..64).map(|pair| [pair / 8, pair % 8]) {
            let at =
                |axis: usize, corner: usize| (own[axis] + (corner >> axis & 1)).wrapping_sub(corners[0] >> axis & 1);
            // The cubes below the first layer of nodes reach the face that is held.
            let exists = (0..3).all(|axis| at(axis, 7) < side && (axis == 2 || at(axis, 0) < side));
            if !exists || at(2, corners[1]) >= side {
                continue;
            }
            let other = at(0, corners[1]) + side * (at(1, corners[1]) + side * at(2, corners[1]));
            for j in 0..3 {
                let trace: f64 = (0..3).filter(|_| i == j).map(|axis| integral(corners, axis, axis)).sum();
                let value = lambda * integral(corners, i, j) + mu * (integral(corners, j, i) + trace);
                *entries.entry(3 * other + j).or_insert(0.0) += value;
            }
        }
        Vec::from_iter(entries.into_iter().map(|(column, value)| (row, column, value)))
    };
    let rows = 3 * side.pow(3);
    let mode = |(row, mode): (usize, usize)| match (mode, (row + 3 - mode % 3) % 3) {
        (0..3, turn) => f64::from(turn == 0),
        (_, 0) => 0.0,
        (_, 1) => -(place(row / 3)[(mode + 2) % 3] as f64),
        _ => place(row / 3)[(mode + 1) % 3] as f64,
    };
    let entries: Vec<_> = (0..rows).into_par_iter().map(row).collect();
    Ok((CsrMatrix::from_triplets(rows, rows, entries.into_iter().flatten())?, Array2::from_shape_fn((rows, 6), mode)))
}

/// The row offsets and the columns, as SciPy has them.
pub fn csr_indices(matrix: &CsrMatrix<f64>) -> (Vec<i32>, Vec<i32>) {
    let mut offsets = vec![0];
    (0..matrix.rows()).for_each(|row| offsets.push(offsets[row] + matrix.row(row).len() as i32));
    (offsets, matrix.triplets().map(|(_, column, _)| column as i32).collect())
}

/// If `CLATHRA_EXPORT` names a folder, writes a file there for the peers: the row offsets and the columns as `i32`, and
/// then the values as `f64`.
pub fn export(matrix: &CsrMatrix<f64>) -> std::io::Result<Option<PathBuf>> {
    let Some(folder) = std::env::var_os("CLATHRA_EXPORT") else { return Ok(None) };
    let path = PathBuf::from(folder).join(format!("{}-{}.csr", matrix.rows(), matrix.values().len()));
    let ((offsets, columns), mut file) = (csr_indices(matrix), std::fs::File::create(&path)?);
    let parts = [bytemuck::cast_slice(&offsets), bytemuck::cast_slice(&columns), bytemuck::cast_slice(matrix.values())];
    parts.into_iter().try_for_each(|bytes| file.write_all(bytes)).map(|()| Some(path))
}
