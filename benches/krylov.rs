//! A step of each Krylov method with Jacobi in `f64`. Its time is that of a solve, with its start and its final check,
//! divided by its steps. GMRES does whole cycles, and the others solve to a tolerance.
//!
//! If `CLATHRA_EXPORT` names a folder, the matrix is written there for the peers.

mod common;

use std::fs::File;
use std::io::BufWriter;
use std::path::PathBuf;

use anyhow::{Result, ensure};
use clathra::sparse::{CsrMatrix, Method, Options, Shape, Solver, Status};
use clathra::{Base, DeviceArray, io};
use common::{Bench, Floor, matrices};
use serde_json::json;

const SIDE: usize = 100;

/// A method, GMRES's steps in a cycle, and the products and vector elements that a step takes at least.
struct Workload {
    method: Method,
    restart: Option<usize>,
    products: usize,
    elements: usize,
}

fn measure(bench: &Bench, matrix: &CsrMatrix<f64>, path: Option<&PathBuf>, workload: Workload) -> Result<()> {
    let Workload { method, restart, products, elements } = workload;
    let name = format!("Poisson {SIDE}^3, {method}{}", restart.map_or(String::new(), |restart| format!("({restart})")));
    if !bench.wants(&name) {
        return Ok(());
    }
    let (rows, entries) = (matrix.rows(), matrix.values().len());
    let settings = restart.into_iter().fold(Solver::new().method(method), Solver::restart);
    let resident = Base::new(&bench.device, settings)?.load(matrix)?;
    let b = DeviceArray::from_host(&bench.device, &vec![1.0; rows])?;
    let (rtol, steps) = if bench.is_gpu() { (1e-8, 300) } else { (1e-2, 60) };
    for plan in bench.select(resident.plans(Shape::vector())?) {
        let (mut solver, mut ending) = (resident.pin_with(Shape::vector(), plan)?, (0, f64::NAN));
        let solve = || {
            let options =
                if restart.is_some() { Options::new().max_iterations(steps) } else { Options::new().rtol(rtol) };
            let result = solver.run(&b, options);
            let report =
                result.or_else(|error| error.failure().map(|failure| failure.report().clone()).ok_or(error))?;
            let expected = if restart.is_some() { Status::LimitReached } else { Status::Converged };
            ensure!(report.status == expected, "{name}: {plan} ends with {report:?}");
            ending = (report.iterations, report.relative_residual);
            Ok(())
        };
        let seconds = bench.median(|| Ok(()), solve)?;
        let ((iterations, residual), x) = (ending, solver.solution().to_vec()?);
        let square = |row| (1.0 - matrix.row(row).map(|(column, value)| value * x[column]).sum::<f64>()).powi(2);
        let on_host = ((0..rows).map(square).sum::<f64>() / rows as f64).sqrt();
        ensure!(
            (on_host - residual).abs() <= 0.05 * residual,
            "{name}: {plan} reports {residual:e}, but leaves {on_host:e}"
        );

        let words = products * entries + elements * rows;
        let problem = json!({
            "method": method.to_string(), "restart": restart, "path": path, "rtol": rtol,
            "iterations": iterations, "residual": residual,
        });
        bench.report(
            &name,
            plan,
            seconds / iterations as f64,
            Floor { bytes: 8 * words, flops: 2 * words, bits: 64 },
            problem,
        );
    }
    Ok(())
}

fn main() -> Result<()> {
    let (bench, matrix) = (Bench::new()?, matrices::poisson(SIDE)?);
    let path = std::env::var_os("CLATHRA_EXPORT").map(|folder| PathBuf::from(folder).join("krylov.mtx"));
    if let Some(path) = &path {
        io::write_matrix_market(BufWriter::new(File::create(path)?), &matrix)?;
    }
    // GMRES reads half of its basis in a mean step, and again for x at the end of a cycle.
    let gmres = |restart| (Method::Gmres, Some(restart), 1, restart / 2 + 10);
    let others = [(Method::Cg, None, 1, 10), (Method::Minres, None, 1, 13), (Method::BiCgStab, None, 2, 22)];
    for (method, restart, products, elements) in others.into_iter().chain([gmres(20), gmres(30)]) {
        measure(&bench, &matrix, path.as_ref(), Workload { method, restart, products, elements })?;
    }
    Ok(())
}
