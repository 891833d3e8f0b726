//! Conjugate gradient in `f64`. It times one Jacobi iteration, for one right-hand side and for eight, and reading a
//! matrix. An iteration's time is that of a solve, with its start and its final check, divided by its iterations.

mod common;

use std::io::BufWriter;
use std::path::PathBuf;

use anyhow::{Result, ensure};
use clathra::io;
use clathra::ndarray::Array2;
use clathra::sparse::{ConjugateGradient, CsrMatrix, Options, Shape};
use clathra::{Base, DeviceArray};
use common::random::Random;
use common::{Bench, Floor, matrices};
use rayon::prelude::*;
use serde_json::json;

const TOGETHER: usize = 8;
const NO_FLOOR: Floor = Floor { bytes: 0, flops: 0, bits: 64 };

fn measure(bench: &Bench, name: &str, make: impl FnOnce() -> clathra::Result<CsrMatrix<f64>>) -> Result<()> {
    if !bench.wants(name) {
        return Ok(());
    }
    let matrix = make()?;
    let (rows, entries) = (matrix.rows(), matrix.values().len());
    let path = matrices::export(&matrix)?;
    let compiled = Base::new(&bench.device, ConjugateGradient::new())?;
    let resident = compiled.load(&matrix)?;
    let b = DeviceArray::from_host(&bench.device, &vec![1.0; rows])?;
    let (limit, mut single) = (if bench.is_gpu() { 200 } else { 50 }, f64::NAN);

    for plan in bench.select(resident.plans(Shape::vector())?) {
        let (mut solver, mut ending) = (resident.pin_with(Shape::vector(), plan)?, (0, f64::NAN));
        let solve = || {
            let result = solver.run(&b, Options::new().max_iterations(limit));
            let report =
                result.or_else(|error| error.failure().map(|failure| failure.report().clone()).ok_or(error))?;
            ending = (report.iterations, report.relative_residual);
            Ok(())
        };
        let seconds = bench.median(|| Ok(()), solve)?;
        let ((iterations, residual), x) = (ending, solver.solution().to_vec()?);
        let square = |row| (1.0 - matrix.row(row).map(|(column, value)| value * x[column]).sum::<f64>()).powi(2);
        let on_host = ((0..rows).into_par_iter().map(square).sum::<f64>() / rows as f64).sqrt();
        ensure!(
            (on_host - residual).abs() <= 0.05 * residual,
            "{name}: {plan} reports {residual:e}, but leaves {on_host:e}"
        );
        ensure!(iterations == limit || residual <= 1e-8, "{name}: {plan} gave up after {iterations} iterations");

        // The least traffic: the matrix's values without their indices, and ten vector elements for each row.
        let floor = Floor { bytes: 8 * entries + 80 * rows, flops: 2 * entries + 13 * rows, bits: 64 };
        let problem = json!({"kind": "jacobi", "path": path, "rows": rows, "entries": entries, "iterations": iterations, "residual": residual});
        single = seconds / iterations as f64;
        bench.report(name, plan, single, floor, problem);
    }

    let mut random = Random(1);
    let many = DeviceArray::from_host(
        &bench.device,
        &Array2::from_shape_simple_fn((TOGETHER, rows), || random.uniform(0.5, 1.5)),
    )?;
    let (mut solver, mut rounds, mut converged) = (resident.pin(Shape::vectors(TOGETHER))?, 0, false);
    let solve = || {
        let result = solver.run_many(&many, Options::new().max_iterations(limit));
        converged = result.is_ok();
        let reports = result.or_else(|error| error.failure().map(|failure| failure.reports().to_vec()).ok_or(error))?;
        rounds = reports.iter().map(|report| report.iterations).min().unwrap_or(0);
        Ok(())
    };
    let seconds = bench.median(|| Ok(()), solve)? / rounds as f64;
    ensure!(rounds == limit || converged, "{name}: several right-hand sides gave up after {rounds} iterations");
    let floor =
        Floor { bytes: 8 * entries + 72 * TOGETHER * rows, flops: TOGETHER * (2 * entries + 13 * rows), bits: 64 };
    bench.report(
        &format!("{name}, {TOGETHER} at once"),
        solver.plan(),
        seconds,
        floor,
        json!({"peer": "one", "seconds": single}),
    );
    Ok(())
}

fn read(bench: &Bench, name: &str) -> Result<()> {
    if !bench.wants(name) {
        return Ok(());
    }
    let (matrix, scratch) = (matrices::poisson(84)?, tempfile::tempdir()?);
    let path = std::env::var_os("CLATHRA_EXPORT").map_or(scratch.path().into(), PathBuf::from).join("poisson.mtx");
    io::write_matrix_market(BufWriter::new(std::fs::File::create(&path)?), &matrix)?;
    let seconds = bench.median(|| Ok(()), || Ok(io::read_matrix_market(&path).map(drop)?))?;
    ensure!(io::read_matrix_market(&path)? == io::Matrix::Real(matrix), "the matrix reads back differently");
    bench.report(name, "on the host", seconds, NO_FLOOR, json!({"kind": "read", "path": path}));
    Ok(())
}

fn main() -> Result<()> {
    let bench = Bench::new()?;
    for side in [32, 100, 256].into_iter().filter(|&side| bench.is_gpu() || side < 256) {
        measure(&bench, &format!("Poisson {side}^3"), || matrices::poisson(side))?;
    }
    measure(&bench, "finite elements", || matrices::finite_elements(1100))?;
    measure(&bench, "uneven rows", || matrices::uneven(1_000_000))?;
    read(&bench, "reading 4.1 million entries")
}
