//! Whole solves in `f64`, to 1e-8: from CSR arrays on the host to x on the host, in a warm process. It also times an
//! `update` with new values from the host, and the solve after it.

mod common;

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use clathra::Base;
use clathra::ndarray::Array2;
use clathra::sparse::{ConjugateGradient, CsrMatrix, Multigrid, Options, Preconditioner, Shape, System};
use common::{Bench, Floor, matrices};
use rayon::prelude::*;
use serde_json::{Value, json};

const NO_FLOOR: Floor = Floor { bytes: 0, flops: 0, bits: 64 };

fn ensure_solved(matrix: &CsrMatrix<f64>, x: &[f64]) -> Result<()> {
    let square = |row| (1.0 - matrix.row(row).map(|(column, value)| value * x[column]).sum::<f64>()).powi(2);
    let residual = ((0..x.len()).into_par_iter().map(square).sum::<f64>() / x.len() as f64).sqrt();
    ensure!(residual <= 1.01e-8, "the residual is {residual:e}");
    Ok(())
}

fn measure(bench: &Bench, name: &str, matrix: &CsrMatrix<f64>, choice: Preconditioner<f64>, peer: Value) -> Result<()> {
    if !bench.wants(name) {
        return Ok(());
    }
    let (rows, (offsets, columns)) = (matrix.rows(), matrices::csr_indices(matrix));
    let (compiled, b) = (Base::new(&bench.device, ConjugateGradient::new())?, vec![1.0; rows]);
    let (mut last, mut stages) = (None, Vec::new());
    let whole = || -> Result<Duration> {
        last = None;
        let begun = Instant::now();
        let lap = || bench.device.finish().map(|()| begun.elapsed());
        let (own, converted) = (CsrMatrix::from_csr(rows, rows, &offsets, &columns, matrix.values())?, lap()?);
        let (resident, loaded) = (compiled.load(System::new(&own).preconditioner(choice.clone()))?, lap()?);
        let (mut solver, pinned) = (resident.pin(Shape::vector())?, lap()?);
        let iterations = solver.run(&b, Options::new())?.iterations;
        let (x, solved) = (solver.solution().to_vec()?, lap()?);
        ensure_solved(matrix, &x)?;
        stages.push([solved, converted, loaded - converted, pinned - loaded, solved - pinned]);
        last = Some((solver, own, iterations));
        Ok(solved)
    };
    let seconds = bench.median_of(whole)?;
    let Some((mut solver, mut own, iterations)) = last else { return Ok(()) };
    stages.sort_unstable();
    let [_, from_csr, load, pin, solve] = stages[stages.len() / 2 - 1].map(|time| 1e3 * time.as_secs_f64());
    let entries: usize = solver.levels().iter().map(|level| level.entries).sum();
    let complexity =
        if entries > 0 { format!(", complexity {:.2}", entries as f64 / columns.len() as f64) } else { String::new() };
    let outcome = format!(
        "{iterations} iterations{complexity}; from_csr {from_csr:.1}, load {load:.1}, pin {pin:.1}, solve {solve:.1} ms"
    );
    bench.report(name, outcome, seconds, NO_FLOOR, peer);

    let mut iterations = 0;
    let again = || -> Result<Duration> {
        own.values_mut().par_iter_mut().for_each(|value| *value *= 1.1);
        let begun = Instant::now();
        solver.update(System::new(&own).preconditioner(choice.clone()))?;
        iterations = solver.run(&b, Options::new())?.iterations;
        let (x, time) = (solver.solution().to_vec()?, begun.elapsed());
        ensure_solved(&own, &x).map(|()| time)
    };
    let seconds = bench.median_of(again)?;
    bench.report(
        &format!("{name}, update and solve"),
        format!("{iterations} iterations"),
        seconds,
        NO_FLOOR,
        Value::Null,
    );
    Ok(())
}

/// `modes` are the near-null vectors, if it has any but a constant.
fn solve_all(
    bench: &Bench,
    name: &str,
    make: impl FnOnce() -> clathra::Result<(CsrMatrix<f64>, Option<Array2<f64>>)>,
) -> Result<()> {
    let names = ["multigrid", "Jacobi", "multigrid with modes"].map(|own| format!("{name}, {own}"));
    if !names.iter().any(|name| bench.wants(name)) {
        return Ok(());
    }
    let (matrix, modes) = make()?;
    let path = matrices::export(&matrix)?;
    let peer = json!({"kind": "multigrid", "path": path, "rows": matrix.rows(), "entries": matrix.values().len()});
    // PyAMG's conjugate gradient needs a symmetric matrix, and its levels fill in on a graph with hubs.
    let peer = if name.starts_with("identity") || name.starts_with("uneven") { Value::Null } else { peer };
    measure(bench, &names[0], &matrix, Multigrid::new().into(), peer)?;
    if let Some(modes) = modes {
        measure(bench, &names[2], &matrix, Multigrid::new().near_null(&modes).into(), Value::Null)?;
    }
    // A CPU would take minutes on the others.
    if bench.is_gpu() || name.starts_with("Poisson") {
        measure(bench, &names[1], &matrix, Preconditioner::Jacobi, Value::Null)?;
    }
    Ok(())
}

/// The Poisson problem with the values on one face prescribed by rows of the identity, which the host classifies.
fn with_identity_rows(side: usize) -> clathra::Result<CsrMatrix<f64>> {
    let plain = matrices::poisson(side)?;
    let replaced =
        |(row, column, value)| (row, column, if row < side * side { f64::from(row == column) } else { value });
    CsrMatrix::from_triplets(plain.rows(), plain.rows(), plain.triplets().map(replaced))
}

fn main() -> Result<()> {
    let bench = Bench::new()?;
    for side in [100, 200].into_iter().filter(|&side| bench.is_gpu() || side < 200) {
        solve_all(&bench, &format!("Poisson {side}^3"), || Ok((matrices::poisson(side)?, None)))?;
    }
    solve_all(&bench, "identity rows, 100^3", || Ok((with_identity_rows(100)?, None)))?;
    solve_all(&bench, "finite elements", || Ok((matrices::finite_elements(1100)?, None)))?;
    let side = if bench.is_gpu() { 64 } else { 32 };
    solve_all(&bench, &format!("elasticity {side}^3"), || {
        matrices::elasticity(side).map(|(matrix, modes)| (matrix, Some(modes)))
    })?;
    let nodes = if bench.is_gpu() { 1_000_000 } else { 200_000 };
    solve_all(&bench, "uneven rows", || Ok((matrices::uneven(nodes)?, None)))
}
