//! One Jacobi iteration of conjugate gradient in `f64`: a solve's whole time, with its start and its final check, over
//! its iterations.
//!
//! If `CLATHRA_EXPORT` names a folder, each matrix's CSR arrays are written there for the peers.

mod common;

use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use clathra::sparse::{ConjugateGradient, CsrMatrix, Options, Shape};
use clathra::{Base, DeviceArray};
use common::{Bench, Floor, matrices};
use rayon::prelude::*;
use serde_json::json;

/// Little-endian row offsets and columns as `i32`, then values as `f64`.
fn export(matrix: &CsrMatrix<f64>, path: &Path) -> Result<()> {
    let (mut file, mut offset) = (BufWriter::with_capacity(1 << 20, std::fs::File::create(path)?), 0i32);
    for row in 0..=matrix.rows() {
        file.write_all(&offset.to_le_bytes())?;
        offset += matrix.row(row).len() as i32;
    }
    matrix.triplets().try_for_each(|(_, column, _)| file.write_all(&(column as i32).to_le_bytes()))?;
    matrix.values().iter().try_for_each(|value| file.write_all(&value.to_le_bytes()))?;
    Ok(file.flush()?)
}

fn measure(bench: &Bench, name: &str, make: impl FnOnce() -> clathra::Result<CsrMatrix<f64>>) -> Result<()> {
    if !bench.wants(name) {
        return Ok(());
    }
    let matrix = make()?;
    let (rows, entries) = (matrix.rows(), matrix.values().len());
    let path =
        std::env::var_os("CLATHRA_EXPORT").map(|folder| PathBuf::from(folder).join(format!("{rows}-{entries}.csr")));
    path.iter().try_for_each(|path| export(&matrix, path))?;
    let resident = Base::new(&bench.device, ConjugateGradient::new())?.load(&matrix)?;
    let b = DeviceArray::from_host(&bench.device, &vec![1.0; rows])?;
    let limit = if bench.is_gpu() { 200 } else { 50 };

    for plan in bench.select(resident.plans(Shape::vector())?) {
        let (mut solver, mut ending) = (resident.pin_with(Shape::vector(), plan)?, (0, f64::NAN));
        let solve = || {
            let result = solver.run(&b, Options::new().max_iterations(limit));
            let report = result.or_else(|error| error.failure().map(|failure| failure.report()).ok_or(error))?;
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

        // The matrix once, p and q in the product, and ten more values a row in the two updates.
        let floor = Floor { bytes: 12 * entries + 96 * rows, flops: 2 * entries + 13 * rows, bits: 64 };
        let problem =
            json!({"path": path, "rows": rows, "entries": entries, "iterations": iterations, "residual": residual});
        bench.report(name, plan, seconds / iterations as f64, floor, problem);
    }
    Ok(())
}

fn main() -> Result<()> {
    let bench = Bench::new()?;
    for side in [32, 100, 256].into_iter().filter(|&side| bench.is_gpu() || side < 256) {
        measure(&bench, &format!("Poisson {side}^3"), || matrices::poisson(side))?;
    }
    measure(&bench, "finite elements", || matrices::finite_elements(1100))?;
    measure(&bench, "uneven rows", || matrices::uneven(1_000_000))
}
