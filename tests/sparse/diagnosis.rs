//! The test of whether b lies outside a singular matrix's range: its verdicts, its limits and its memory.

use std::ops::ControlFlow;

use clathra::sparse::Method::{Auto, BiCgStab, Cg, Gmres, Minres};
use clathra::sparse::{CsrMatrix, Options, Progress, Shape, Solver, Status, System};
use clathra::{Base, DeviceArray};

use crate::common::device;
use crate::methods::{pin, solve};
use crate::recovery::fail;
use crate::systems::{closed_box, random_vector};
use crate::{operator, reference};

fn diagonal(entries: &[f64]) -> CsrMatrix<f64> {
    let triplets = entries.iter().enumerate().map(|(row, &entry)| (row, row, entry));
    CsrMatrix::from_triplets(entries.len(), entries.len(), triplets).unwrap()
}

/// A closed box after two unknowns that swap places, and a b in the range on which BiCGStab breaks down at once.
fn swap_and_box(side: usize, shift: f64) -> (CsrMatrix<f64>, Vec<f64>) {
    let (block, size) = (closed_box(side, 0.0, shift), side * side + 2);
    let moved = block.triplets().map(|(row, column, value)| (row + 2, column + 2, value));
    let matrix = CsrMatrix::from_triplets(size, size, moved.chain([(0, 1, 1.0), (1, 0, 1.0)])).unwrap();
    (matrix, (0..size).map(|row| f64::from(row == 0)).collect())
}

#[test]
fn a_singular_and_badly_scaled_system_with_b_in_its_range_is_solved() {
    let (matrix, b) = (diagonal(&[0.0, 1.0, 1e-10]), [0.0, 1.0, 1.0]);
    for method in [BiCgStab, Auto, Cg, Minres, Gmres] {
        solve(&mut pin(method, System::matrix_free(3, operator(&matrix).0)), &matrix, &b);
    }
}

#[test]
fn the_rounding_of_a_large_solution_is_not_taken_for_a_part_of_b_outside_the_range() {
    // A Householder reflection mixes the eigenvalues into all rows, so that A x cancels.
    let normal = random_vector::<f64>(12, 3);
    let square: f64 = normal.iter().map(|value| value * value).sum();
    let reflection = |row: usize, column: usize| f64::from(row == column) - 2.0 * normal[row] * normal[column] / square;
    let b = Vec::from_iter((0..12).map(|row| (1..12).map(|k| reflection(row, k)).sum::<f64>()));
    for least in [1e-9, 1e-10, 1e-11] {
        let eigenvalue = |k: usize| if k == 1 { least } else { 1.0 + k as f64 / 12.0 };
        let entry = |row, column| (1..12).map(|k| eigenvalue(k) * (reflection(row, k) * reflection(column, k))).sum();
        let entries = (0..144).map(|at| (at / 12, at % 12, entry(at / 12, at % 12)));
        let matrix = CsrMatrix::<f64>::from_triplets(12, 12, entries).unwrap();
        for method in [Auto, Cg, Minres, BiCgStab, Gmres] {
            let error = pin(method, &matrix).run(&b, Options::new().rtol(1e-10)).unwrap_err();
            assert_ne!(error.failure().unwrap().report().status, Status::Singular, "{least:e}: {error}");
        }
    }
}

#[test]
fn a_breakdown_with_b_in_the_range_is_not_blamed_on_the_matrix() {
    let (matrix, b) = swap_and_box(6, 0.0);
    assert_eq!(fail(BiCgStab, System::new(&matrix), &matrix, &b, Options::new()).0.status, Status::Breakdown);
}

#[test]
fn the_default_limit_with_b_in_the_range_is_not_blamed_on_the_matrix() {
    // GMRES converges slowly on a chain with free ends if it restarts after each step, and slower with weak links.
    for (weak, offset, status) in [(0.02, 0.0, Status::LimitReached), (1.0, 0.1, Status::Singular)] {
        let link = |node: usize| {
            let weight = [1.0, weak][node % 2];
            [(node, node, weight), (node + 1, node + 1, weight), (node, node + 1, -weight), (node + 1, node, -weight)]
        };
        let matrix = CsrMatrix::from_triplets(40, 40, (0..39).flat_map(link)).unwrap();
        let parabola = Vec::from_iter((0..40).map(|node| f64::from(node * node)));
        let in_range = reference::multiply(&matrix, &reference::widen(&parabola));
        let resident = Base::new(device(), Solver::new().method(Gmres).restart(1)).unwrap().load(&matrix).unwrap();
        let mut solver = resident.pin(Shape::vector()).unwrap();
        let b = Vec::from_iter(in_range.iter().map(|value| value.re + offset));
        let error = solver.run(&b, Options::new()).unwrap_err();
        assert_eq!(error.failure().unwrap().report().status, status, "{error}");
    }
}

#[test]
fn each_right_hand_side_gets_its_own_verdict() {
    let (matrix, b) = (diagonal(&[0.0, 1.0, 1e-10]), clathra::ndarray::array![[0.0, 1.0, 1.0], [1.0, 1.0, 0.0]]);
    let system = System::matrix_free(3, operator(&matrix).0);
    let resident = Base::new(device(), Solver::new().method(BiCgStab)).unwrap().load(system).unwrap();
    let error = resident.pin(Shape::vectors(2)).unwrap().run_many(&b, Options::new()).unwrap_err();
    let statuses = Vec::from_iter(error.failure().unwrap().reports().iter().map(|report| report.status));
    assert_eq!(statuses, [Status::Converged, Status::Singular]);
}

#[test]
fn the_callers_limit_bounds_the_diagnosis() {
    let (matrix, b) = swap_and_box(60, 1e-3);
    let (apply, products) = operator(&matrix);
    let (report, _) =
        fail(BiCgStab, System::matrix_free(b.len(), apply), &matrix, &b, Options::new().max_iterations(10));
    // Two products an iteration, for the solve, the diagnosis and their returns to the best iterate.
    let products = *products.lock().unwrap();
    assert!(report.status == Status::Breakdown && products <= 80, "{products} products: {report:?}");
}

#[test]
fn the_progress_callback_can_stop_the_diagnosis() {
    let (matrix, b) = swap_and_box(60, 1e-3);
    let ((apply, products), mut seen) = (operator(&matrix), Vec::new());
    let stop = |progress: Progress| {
        seen.push((progress.iterations, progress.residual));
        Ok(if seen.len() < 2 { ControlFlow::Continue(()) } else { ControlFlow::Break(()) })
    };
    let (report, _) =
        fail(BiCgStab, System::matrix_free(b.len(), apply), &matrix, &b, Options::new().progress(5, stop));
    let products = *products.lock().unwrap();
    assert!(report.status == Status::Stopped && products <= 40, "{products} products: {report:?}");
    assert_eq!(seen, [(report.iterations, report.residual); 2]);
}

#[test]
fn a_failure_keeps_its_report_and_iterate_if_its_diagnosis_lacks_memory() {
    const MEMORY: usize = 1 << 20;
    let mut properties = device().properties().clone();
    properties.global_memory_bytes = MEMORY as u64;
    let (device, matrix) = (device().imitate(&properties).unwrap(), closed_box(20, 0.0, 0.0));
    let b = Vec::from_iter(random_vector::<f64>(400, 1).iter().map(|value| value + 0.2));
    let resident = Base::new(&device, Solver::new().method(Minres)).unwrap().load(&matrix).unwrap();
    let mut solver = resident.pin(Shape::vector()).unwrap();
    for (vectors, status) in [(0, Status::Breakdown), (1, Status::Breakdown), (2, Status::Singular)] {
        let room = vectors * size_of_val(&b[..]);
        let _ballast = DeviceArray::<u8>::zeros(&device, MEMORY - device.usage().bytes_in_use as usize - room).unwrap();
        let error = solver.run(&b, Options::new()).unwrap_err();
        let report = error.failure().unwrap_or_else(|| panic!("{error}")).report();
        let residual = reference::relative_residual(&matrix, &solver.solution().to_vec().unwrap(), &b);
        assert!(report.status == status && residual < 0.6, "{vectors}: {report:?}");
        assert!((residual / report.relative_residual - 1.0).abs() < 1e-6, "{residual} for {report:?}");
    }
}
