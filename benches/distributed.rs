//! One Jacobi iteration on the Poisson problem, split among the ranks of `mpirun`, beside the plain solver on rank 0.
//! It prints a row of a table, with the memory and the traffic of the busiest rank, and multigrid's iterations.

mod common;

use std::time::Instant;

use anyhow::{Context, Result, ensure};
use clathra::distributed::{Cluster, Distributed, SplitMatrix, SplitSystem};
use clathra::sparse::{ConjugateGradient, Multigrid, Options, Report, Shape};
use clathra::{Base, DeviceArray};

const SIDE: usize = 100;
const ITERATIONS: usize = 100;
const RUNS: usize = 9;

/// The seconds of an iteration, and the residual.
fn timed<'a>(solve: impl FnOnce(Options<'a, f64>) -> clathra::Result<Report>, iterations: usize) -> Result<[f64; 2]> {
    let begun = Instant::now();
    let error = solve(Options::new().max_iterations(iterations)).err().context("the solve ended early")?;
    let residual = error.failure().with_context(|| error.to_string())?.report().relative_residual;
    Ok([begun.elapsed().as_secs_f64() / iterations as f64, residual])
}

fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

fn main() -> Result<()> {
    let universe = clathra::mpi::initialize().context("MPI was already started")?;
    let (cluster, whole) = (Cluster::new(&universe.world())?, common::matrices::poisson(SIDE)?);
    let (device, rows) = (cluster.device(), cluster.share(whole.rows()));
    let matrix =
        SplitMatrix::from_triplets(&cluster, rows.clone(), whole.triplets().filter(|entry| rows.contains(&entry.0)))?;
    let mut split = Distributed::new(&cluster, ConjugateGradient::new())?.load(&matrix)?.pin(Shape::vector())?;
    let memory = device.usage().bytes_in_use;
    let mut plain = Base::new(device, ConjugateGradient::new())?.load(&whole)?.pin(Shape::vector())?;
    let [own_b, whole_b] = [rows.len(), whole.rows()].map(|length| DeviceArray::from_host(device, &vec![1.0; length]));
    let (own_b, whole_b) = (own_b?, whole_b?);

    // The difference between two solves leaves out their start and their final check.
    let mut counts = Vec::new();
    for iterations in [1, 2] {
        let before = cluster.traffic();
        timed(|options| split.run(&own_b, options), iterations)?;
        let after = cluster.traffic();
        counts.push([
            after.all_reduces - before.all_reduces,
            after.messages - before.messages,
            after.bytes - before.bytes,
        ]);
    }
    let mut most = vec![memory];
    most.extend((0..3).map(|count| counts[1][count] - counts[0][count]));
    for count in &mut most {
        *count = cluster.gather(&[*count])?.into_iter().max().unwrap_or(0);
    }

    let (mut split_times, mut plain_times) = (Vec::new(), Vec::new());
    for _ in 0..RUNS {
        cluster.agree(Ok(()))?;
        let [seconds, residual] = timed(|options| split.run(&own_b, options), ITERATIONS)?;
        split_times.push(seconds);
        if cluster.rank() == 0 {
            let [seconds, expected] = timed(|options| plain.run(&whole_b, options), ITERATIONS)?;
            ensure!((residual / expected - 1.0).abs() < 1e-6, "the residual is {residual:e}, but {expected:e} alone");
            plain_times.push(seconds);
        }
    }
    let system = SplitSystem::new(&matrix).preconditioner(Multigrid::new());
    let mut multigrid = Distributed::new(&cluster, ConjugateGradient::new())?.load(system)?.pin(Shape::vector())?;
    let iterations = multigrid.run(&own_b, Options::new())?.iterations;
    if cluster.rank() == 0 {
        let [split, plain] = [split_times, plain_times].map(|times| 1e3 * median(times));
        println!("| ranks | iteration | plain | times that | memory | all-reduces | messages | bytes | multigrid |");
        let (ranks, ratio, megabytes) = (cluster.size(), split / plain, most[0] as f64 / 1e6);
        let traffic = format!("{} | {} | {}", most[1], most[2], most[3]);
        println!(
            "| {ranks} | {split:.3} ms | {plain:.3} ms | {ratio:.2} | {megabytes:.1} MB | {traffic} | {iterations} |"
        );
    }
    Ok(())
}
