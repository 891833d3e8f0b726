//! MINRES, BiCGStab, GMRES and the choice among them.

use std::ops::{ControlFlow, Range};

use clathra::distributed::{Cluster, Distributed, SplitSystem};
use clathra::ndarray::{Array2, s};
use clathra::num_complex::Complex32;
use clathra::sparse::{CsrMatrix, Method, Multigrid, Options, Preconditioner, Report, Shape, Solver, Status, System};
use clathra::{Base, Value};

use crate::boundary::{Boundary, Plate};
use crate::solver::split;
use crate::systems::{METHODS, closed_box, random_vector, saddle_point, suited};
use crate::{reference, splits};

fn report_of(result: clathra::Result<Report>) -> Report {
    result.unwrap_or_else(|error| error.failure().unwrap_or_else(|| panic!("{error}")).report().clone())
}

/// The report and the whole x from all ranks. The solve must end as it does on one device.
fn solve(
    cluster: &Cluster,
    method: Method,
    (whole, b): (&CsrMatrix<f64>, &[f64]),
    rows: &Range<usize>,
    preconditioner: Preconditioner<f64>,
) -> (Report, Vec<f64>) {
    let (settings, matrix) = (Solver::new().method(method), split(cluster, whole, rows));
    let system = SplitSystem::new(&matrix).preconditioner(preconditioner.clone());
    let mut solver = Distributed::new(cluster, settings).unwrap().load(system).unwrap().pin(Shape::vector()).unwrap();
    let (report, x) =
        (report_of(solver.run(&b[rows.clone()], Options::new())), cluster.gather(solver.solution()).unwrap());
    let resident =
        Base::new(cluster.device(), settings).unwrap().load(System::new(whole).preconditioner(preconditioner));
    let alone = report_of(resident.unwrap().run(b, Options::new()).map(|solution| solution.report));
    assert_eq!(
        (report.status, report.method, &report.earlier_methods),
        (alone.status, alone.method, &alone.earlier_methods)
    );
    // Rounding moves BiCGStab's count most, and that of a solve that fails.
    let is_like = 5 * report.iterations.abs_diff(alone.iterations) <= alone.iterations + 15;
    assert!(is_like || report.status != Status::Converged, "{report:?} for {alone:?}");
    (report, x)
}

fn assert_iterates_match<T: Value>(cluster: &Cluster, limit: f64) {
    let b = Array2::from_shape_vec((2, 37), random_vector::<T>(2 * 37, 2)).unwrap();
    let rows = splits(cluster, 37).swap_remove(if cluster.size() == 4 { 3 } else { 0 });
    for (method, iterations) in METHODS.into_iter().zip([3, 3, 7]) {
        let whole = suited::<T>(method, 37, 1);
        let compiled = Distributed::new(cluster, Solver::new().method(method).restart(5)).unwrap();
        let resident = compiled.load(&split(cluster, &whole, &rows)).unwrap();
        for plan in resident.plans(Shape::vectors(2)).unwrap() {
            let mut solver = resident.pin_with(Shape::vectors(2), plan).unwrap();
            let options = Options::new().rtol(0.0).progress(iterations, |_| Ok(ControlFlow::Break(())));
            solver.run_many(b.slice(s![.., rows.clone()]), options).unwrap_err();
            let own = solver.solution().to_vec().unwrap();
            for number in 0..2 {
                let x = cluster.gather(&own[number * rows.len()..][..rows.len()]).unwrap();
                let expected = reference::iterate_of(method, 5, &whole, &b.row(number).to_vec(), iterations);
                assert!(reference::distance(&reference::widen(&x), &expected) < limit, "{method}, {plan}");
            }
        }
    }
}

pub fn every_plan_gives_the_iterates_of_the_reference(cluster: &Cluster) {
    assert_iterates_match::<Complex32>(cluster, 3e-5);
}

pub fn every_method_solves_as_on_one_device(cluster: &Cluster) {
    for (method, rows) in
        METHODS.into_iter().flat_map(|method| splits(cluster, 400).into_iter().map(move |rows| (method, rows)))
    {
        let (whole, b) =
            (closed_box(20, if method == Method::Minres { 0.0 } else { 0.5 }, 0.05), random_vector(400, 1));
        for preconditioner in [Preconditioner::Jacobi, Preconditioner::Chebyshev(3), Multigrid::new().into()] {
            let (report, x) = solve(cluster, method, (&whole, &b), &rows, preconditioner);
            assert!(report.status == Status::Converged && reference::relative_residual(&whole, &x, &b) <= 1.01e-8);
        }
    }
}

pub fn all_ranks_choose_and_move_on_together(cluster: &Cluster) {
    let symmetric = closed_box(12, 0.0, 0.1);
    let with = |entry| CsrMatrix::from_triplets(144, 144, symmetric.triplets().chain([entry])).unwrap();
    // One rank alone sees each asymmetry: in its own block, or in its coupling. The last ranks hold only constraints.
    for (whole, expected) in [
        (with((143, 142, 0.3)), &[Method::BiCgStab][..]),
        (with((143, 0, 0.3)), &[Method::BiCgStab]),
        (closed_box(12, 0.0, -0.5), &[Method::Cg, Method::Minres]),
        (saddle_point(12, 1e6), &[Method::Minres]),
    ] {
        let (size, count) = (whole.rows(), cluster.size());
        let start = |rank: usize| if rank == 0 { 0 } else { size - 11 * (count - rank) };
        let b = Vec::from_iter(
            reference::multiply(&whole, &reference::widen(&random_vector::<f64>(size, 1))).iter().map(|v| v.re),
        );
        let rows = start(cluster.rank())..start(cluster.rank() + 1);
        let (report, x) = solve(cluster, Method::Auto, (&whole, &b), &rows, Preconditioner::Jacobi);
        assert_eq!([&report.earlier_methods[..], &[report.method]].concat(), expected);
        assert!(reference::relative_residual(&whole, &x, &b) <= 1.01e-8);
    }
}

pub fn boundary_values_and_singular_systems_are_found_across_ranks(cluster: &Cluster) {
    for (method, boundary) in [(Method::BiCgStab, Boundary::Penalty(1e30)), (Method::Gmres, Boundary::Identity(1.0))] {
        let plate = Plate { wind: 0.7, side: 16, ..Plate::new(boundary) };
        let (whole, b) = plate.system::<f64>();
        plate.assert_solved(&solve(cluster, method, (&whole, &b), &splits(cluster, 256)[1], Preconditioner::Jacobi).1);
    }
    let b = Vec::from_iter(random_vector::<f64>(144, 1).iter().map(|value| value + 0.2));
    for wind in [0.0, 0.1] {
        let whole = closed_box(12, wind, 0.0);
        let (report, x) = solve(cluster, Method::Auto, (&whole, &b), &splits(cluster, 144)[2], Preconditioner::Jacobi);
        assert!(report.status == Status::Singular && report.relative_residual < 0.6, "{report:?}");
        assert!((reference::relative_residual(&whole, &x, &b) / report.relative_residual - 1.0).abs() < 1e-9);
    }
}
