//! The Poisson equation in a cube, split by rows among MPI ranks. Each rank makes only its own rows.
//!
//! Run it as it is, or under `mpirun -n 4`.

use anyhow::{Context, ensure};
use clathra::distributed::{Cluster, Distributed, SplitMatrix};
use clathra::sparse::{ConjugateGradient, Options, Shape};

const SIDE: usize = 48;

/// The (column, value) of each entry in a row.
fn stencil(row: usize) -> impl Iterator<Item = (usize, f64)> {
    let neighbours = [1, SIDE, SIDE * SIDE].into_iter().flat_map(move |step| {
        let place = row / step % SIDE;
        [(place > 0).then(|| row - step), (place + 1 < SIDE).then_some(row + step)]
    });
    neighbours.flatten().map(|column| (column, -1.0)).chain([(row, 6.0)])
}

fn main() -> anyhow::Result<()> {
    let universe = clathra::mpi::initialize().context("MPI was already started")?;
    let cluster = Cluster::new(&universe.world())?;
    let rows = cluster.share(SIDE.pow(3));
    let entries = rows.clone().flat_map(|row| stencil(row).map(move |(column, value)| (row, column, value)));
    let matrix = SplitMatrix::from_triplets(&cluster, rows.clone(), entries)?;

    let mut solver = Distributed::new(&cluster, ConjugateGradient::<f64>::new())?.load(&matrix)?.pin(Shape::vector())?;
    let report = solver.run(&vec![1.0; rows.len()], Options::new().rtol(1e-9))?;

    let x = cluster.gather(solver.solution())?;
    let square = |row| (1.0 - stencil(row).map(|(column, value)| value * x[column]).sum::<f64>()).powi(2);
    let residual = ((0..x.len()).map(square).sum::<f64>() / x.len() as f64).sqrt();
    ensure!(residual <= 1.01e-9, "the relative residual is {residual:e}");
    if cluster.rank() == 0 {
        println!("{cluster:?}: {} iterations, relative residual {residual:.1e}", report.iterations);
        println!("{:?}", cluster.traffic());
    }
    Ok(())
}
