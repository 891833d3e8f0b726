//! Products against the plain sum, and solves of systems whose solution is known.

use clathra::sparse::{CsrMatrix, Method, Multigrid, Options, Preconditioner, Product, Shape, Solver, System};
use clathra::{Base, Real, Value};

use super::super::accuracy::{noise, relative_error};
use super::report::Report;

const SIDE: usize = 40;
const ROWS: usize = SIDE * SIDE;

/// Diffusion on a grid. `drift` makes it nonsymmetric, and `hub` joins the first cell to all others, for a long row.
fn entries(drift: f64, hub: f64) -> Vec<(usize, usize, f64)> {
    let mut entries = Vec::from_iter((0..ROWS).map(|cell| (cell, cell, 4.25)));
    for cell in 1..ROWS {
        for other in [(cell % SIDE > 0).then(|| cell - 1), cell.checked_sub(SIDE)].into_iter().flatten() {
            entries.extend([(cell, other, -1.0 - drift), (other, cell, drift - 1.0)]);
        }
        if hub != 0.0 {
            entries.extend([(cell, 0, -hub), (0, cell, -hub), (cell, cell, hub), (0, 0, hub)]);
        }
    }
    entries
}

pub fn check<T: Real + Value>(report: &mut Report<'_>) {
    let (device, x) = (report.device, Vec::from_iter((0..ROWS).map(noise)));
    let (rtol, limit) = if T::BITS == 64 { (1e-11, 1e-8) } else { (1e-5, 1e-3) };
    let narrow = |values: &[f64]| Vec::from_iter(values.iter().map(|&value| T::from_f64(value)));
    let multigrid = || Preconditioner::Multigrid(Multigrid::new());
    let cases = [
        ("Jacobi", Method::Cg, Preconditioner::Jacobi, 0.0, 0.0),
        ("multigrid", Method::Cg, multigrid(), 0.0, 1.0 / 1024.0),
        ("block Jacobi", Method::Minres, Preconditioner::BlockJacobi(4), 0.0, 0.0),
        ("no preconditioner", Method::BiCgStab, Preconditioner::None, 0.25, 0.0),
        ("multigrid", Method::Gmres, multigrid(), 0.25, 0.0),
    ];
    for (name, method, preconditioner, drift, hub) in cases {
        let (entries, mut b) = (entries(drift, hub), vec![0.0; ROWS]);
        entries.iter().for_each(|&(row, column, value)| b[row] += value * x[column]);
        let matrix = CsrMatrix::from_triplets(ROWS, ROWS, entries).expect("the entries are inside").map(T::from_f64);
        if hub != 0.0 {
            let resident = Base::new(device, Product::<T>::new()).and_then(|base| base.load(&matrix));
            let (problem, limit) = (format!("sparse product, f{}", T::BITS), 100.0 * T::epsilon().into());
            report.each_plan(&problem, resident, Shape::vector(), limit, |product| {
                Ok(relative_error(&product.run(&narrow(&x))?.to_vec()?, &b))
            });
        }
        let resident = Base::new(device, Solver::<T>::new().method(method))
            .and_then(|base| base.load(System::new(&matrix).preconditioner(preconditioner)));
        report.each_plan(&format!("{method} with {name}, f{}", T::BITS), resident, Shape::vector(), limit, |solver| {
            solver.run(&narrow(&b), Options::new().rtol(rtol).max_iterations(300))?;
            Ok(relative_error(&solver.solution().to_vec()?, &x))
        });
    }
}
