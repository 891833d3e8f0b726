//! MINRES, BiCGStab and GMRES.

use std::ops::ControlFlow;

use clathra::ndarray::Array2;
use clathra::num_complex::{Complex32, Complex64};
use clathra::sparse::{
    CsrMatrix, Method, Multigrid, Operator, Options, Preconditioner, Report, Shape, Solver, Status, Step, System,
};
use clathra::{Base, Pinned, Real, Resident, Value};

use crate::boundary::Boundary::{Eliminated, Identity, Penalty};
use crate::boundary::Plate;
use crate::common::{Refusal, assert_refused, device, few_or_many, plans_to_try, tries_every_plan};
use crate::systems::{METHODS, closed_box, random_vector, saddle_point, suited};
use crate::{epsilon, operator, reference};

fn load<'a, T: Value>(settings: Solver<T>, system: impl Into<System<'a, T>>) -> Base<Resident<Solver<T>>> {
    Base::new(device(), settings).unwrap().load(system).unwrap()
}

pub fn pin<'a, T: Value>(method: Method, system: impl Into<System<'a, T>>) -> Base<Pinned<Solver<T>>> {
    load(Solver::new().method(method), system).pin(Shape::vector()).unwrap()
}

/// Solves to the default tolerance, and checks the residual on the host.
#[track_caller]
pub fn solve<T: Value>(solver: &mut Base<Pinned<Solver<T>>>, matrix: &CsrMatrix<T>, b: &[T]) -> Report {
    let report = solver.run(b, Options::new()).unwrap_or_else(|error| panic!("{solver:?}: {error}"));
    let residual = reference::relative_residual(matrix, &solver.solution().to_vec().unwrap(), b);
    assert!(residual <= if T::Real::BITS == 64 { 1.01e-8 } else { 1.01e-5 }, "{residual:e}: {report:?}");
    report
}

/// Under each plan, the iterates of all right-hand sides are those of the reference. GMRES restarts on the way.
fn assert_iterates_match<T: Value>(size: usize, vectors: usize, restart: usize, solves: bool) {
    for method in METHODS {
        let matrix = suited::<T>(method, size, size as u64);
        let b = Array2::from_shape_vec((vectors, size), random_vector::<T>(vectors * size, 2)).unwrap();
        let resident = load(Solver::new().method(method).restart(restart), &matrix);
        let iterations = if method == Method::Gmres { restart + 2 } else { 3 };
        for plan in plans_to_try(resident.plans(Shape::vectors(vectors)).unwrap()) {
            let mut solver = resident.pin_with(Shape::vectors(vectors), plan).unwrap();
            // At its limit, a solve would go back to its best iterate.
            let options = Options::new().rtol(0.0).replace_residual_every(2);
            let options = options.progress(iterations, |_| Ok(ControlFlow::Break(())));
            let error = solver.run_many(&b, options).unwrap_err();
            let x = solver.solution().to_vec().unwrap();
            for (number, report) in error.failure().unwrap().reports().iter().enumerate() {
                let expected = reference::iterate_of(method, restart, &matrix, &b.row(number).to_vec(), iterations);
                let error = reference::distance(&reference::widen(&x[number * size..][..size]), &expected);
                assert!(error <= 300.0 * epsilon::<T>(), "{method}, {plan}: iterate {number} is off by {error:e}");
                assert_eq!((report.method, report.status, report.iterations), (method, Status::Stopped, iterations));
            }
            if solves {
                let rtol = 200.0 * epsilon::<T>();
                solver.run_many(&b, Options::new().rtol(rtol)).unwrap();
                for (x, b) in solver.solution().to_vec().unwrap().chunks(size).zip(b.rows()) {
                    assert!(reference::relative_residual(&matrix, x, &b.to_vec()) <= 1.02 * rtol, "{method}, {plan}");
                }
            }
        }
    }
}

#[test]
fn every_plan_gives_the_iterates_of_the_reference() {
    assert_iterates_match::<f64>(20_011, 1, 19, true);
    assert_iterates_match::<Complex32>(219, 3, 6, true);
    if few_or_many(false, true) {
        assert_iterates_match::<f32>(30_001, 9, 7, true);
        assert_iterates_match::<Complex64>(300_007, 1, 13, true);
    }
}

#[test]
fn small_systems_run_the_kernels_of_every_method() {
    assert_iterates_match::<Complex32>(37, 2, 5, false);
    // An operator is tried on random vectors, and GMRES keeps the results of a preconditioner.
    let (matrix, b) = (suited::<Complex32>(Method::Gmres, 5, 1), random_vector(5, 2));
    let system = System::matrix_free(5, operator(&matrix).0).preconditioner(Preconditioner::Custom(copy()));
    assert_eq!(solve(&mut pin(Method::Auto, system), &matrix, &b).method, Method::Gmres);
}

fn copy<T: Value>() -> Operator<T> {
    Operator::new(|r, z| Ok(z.assign(r)?))
}

#[test]
fn each_right_hand_side_ends_on_its_own_with_the_iterates_that_it_has_alone() {
    let matrix = closed_box(12, 0.0, 0.1);
    let mut b = Array2::from_shape_vec((4, 144), random_vector::<f64>(4 * 144, 1)).unwrap();
    // An eigenvector, which takes one step without a preconditioner, a zero and a NaN.
    b.row_mut(0).fill(1.0);
    b.row_mut(1).fill(0.0);
    b[(2, 5)] = f64::NAN;
    for method in METHODS {
        let system = System::new(&matrix).preconditioner(Preconditioner::None);
        let resident = load(Solver::new().method(method), system);
        let mut solver = resident.pin(Shape::vectors(4)).unwrap();
        let error = solver.run_many(&b, Options::new()).unwrap_err();
        let (reports, x) = (error.failure().unwrap().reports(), solver.solution().to_vec().unwrap());
        let alone = resident.run(b.row(3), Options::new()).unwrap();
        let endings = Vec::from_iter(reports.iter().map(|report| (report.status, report.iterations)));
        assert_eq!(endings[..3], [(Status::Converged, 1), (Status::Converged, 0), (Status::NotFinite, 0)], "{method}");
        assert!(reports[3].status == Status::Converged && reports[3].iterations.abs_diff(alone.report.iterations) <= 3);
        assert!(x[..144].iter().all(|x| (x - 10.0).abs() < 1e-10) && x[144..288] == [0.0; 144], "{method}");
        assert!(reference::relative_residual(&matrix, &x[3 * 144..], &b.row(3).to_vec()) <= 1e-8, "{method}");
    }
}

#[test]
fn stepping_gives_the_same_iterates_as_running_and_their_residuals() {
    for method in METHODS {
        let (matrix, b) = (closed_box(9, if method == Method::Minres { 0.0 } else { 1.0 }, 0.2), random_vector(81, 1));
        let mut solver = load(Solver::new().method(method).restart(7), &matrix).pin(Shape::vector()).unwrap();
        let (report, x) = (solve(&mut solver, &matrix, &b), solver.solution().to_vec().unwrap());
        let history = solver.run(&b, Options::new().history(true)).unwrap().history;
        let mut steps = solver.start(&b, Options::new()).unwrap();
        for (iteration, &recorded) in history[..report.iterations].iter().enumerate().skip(1) {
            let Step::Continue(progress) = steps.step().unwrap() else { panic!("{method} ended at {iteration}") };
            let residual = reference::relative_residual(&matrix, &steps.solution().to_vec().unwrap(), &b);
            assert_eq!((progress.iterations, progress.residual), (iteration, recorded), "{method}");
            assert!((progress.relative_residual / residual - 1.0).abs() < 1e-4, "{method} at {iteration}");
        }
        assert_eq!(steps.step().unwrap(), Step::Converged(report));
        assert_eq!(steps.solution().to_vec().unwrap(), x, "{method}");
    }
}

#[test]
fn every_preconditioner_and_operator_serves_every_method() {
    let (matrix, b) = (closed_box(30, 0.0, 0.01), random_vector::<f64>(900, 1));
    let inverse = CsrMatrix::from_triplets(900, 900, (0..900).map(|i| (i, i, 1.0 / matrix.get(i, i)))).unwrap();
    for method in METHODS {
        let iterations = |system| solve(&mut pin(method, system), &matrix, &b).iterations;
        let with = |preconditioner| System::new(&matrix).preconditioner(preconditioner);
        let jacobi = iterations(with(Preconditioner::Jacobi));
        let own = Preconditioner::Custom(operator(&inverse).0);
        let matrix_free = System::matrix_free(900, operator(&matrix).0).preconditioner(own.clone());
        for count in [iterations(with(own)), iterations(matrix_free)] {
            assert!(10 * count.abs_diff(jacobi) <= jacobi, "{method}: {count} for {jacobi}");
        }
        for (preconditioner, gain) in
            [(Preconditioner::BlockJacobi(30), 1), (Preconditioner::Chebyshev(4), 2), (Multigrid::new().into(), 8)]
        {
            assert!(gain * iterations(with(preconditioner.clone())) < jacobi, "{method}, {preconditioner:?}");
        }
    }
}

#[test]
fn gmres_takes_a_preconditioner_that_changes_in_each_step() {
    let (matrix, b) = (closed_box(12, 2.0, 0.1), random_vector::<f64>(144, 1));
    let (mut inner, mut calls) = (pin(Method::Gmres, &matrix), 0);
    let few_steps = Operator::new(move |r, z| {
        calls += 1;
        let _unfinished = inner.run(r, Options::new().max_iterations(8 + calls % 5));
        Ok(z.assign(inner.solution())?)
    });
    let system = System::new(&matrix).preconditioner(Preconditioner::Custom(few_steps));
    let report = solve(&mut pin(Method::Gmres, system), &matrix, &b);
    assert!(report.iterations <= 15 && report.true_residuals == 1, "{report:?}");
}

/// With one plain pass of Gram-Schmidt, the basis loses its orthogonality here, and the residual stops near 1e-5.
#[test]
fn gmres_converges_where_gram_schmidt_loses_orthogonality() {
    let entries = (0..100).map(|row| (row, row, 1.2f64.powi(row as i32))).chain([(0, 99, 30.0)]);
    let matrix = CsrMatrix::from_triplets(100, 100, entries).unwrap();
    let system = System::new(&matrix).preconditioner(Preconditioner::None);
    let solution =
        load(Solver::new().method(Method::Gmres).restart(500), system).run(&[1.0; 100], Options::new().rtol(1e-7));
    let report = solution.unwrap().report;
    assert!(report.iterations <= 100 && report.true_residuals == 1, "{report:?}");
}

/// A step leaves out basis vectors whose coefficients are small, most of all where the matrix is nearly symmetric.
#[test]
fn a_long_cycle_has_the_residuals_of_the_reference() {
    for wind in [0.0, 0.1, 1.0] {
        let (matrix, b) = (closed_box(40, wind, 1e-3), random_vector::<f64>(1600, 1));
        let resident = load(Solver::new().method(Method::Gmres).restart(120), &matrix);
        let report = resident.run(&b, Options::new().rtol(0.0).max_iterations(120)).unwrap_err();
        let expected = reference::multiply(&matrix, &reference::iterate_of(Method::Gmres, 120, &matrix, &b, 120));
        let ratio = report.failure().unwrap().report().relative_residual
            / reference::distance(&expected, &reference::widen(&b));
        assert!((ratio - 1.0).abs() < 1e-6, "{wind}: {ratio}");
    }
}

fn assert_scale_is_immaterial<T: Value>(scales: &[(f64, f64)]) {
    for (method, preconditioner) in
        METHODS.into_iter().flat_map(|m| [(m, Preconditioner::Jacobi), (m, Preconditioner::None)])
    {
        let iterations = |&(of_matrix, of_b): &(f64, f64)| {
            let matrix = closed_box(12, if method == Method::Minres { 0.0 } else { 1.0 }, 1.0);
            let matrix = matrix.map(|value| T::from_complex((of_matrix * value).into()));
            let b =
                Vec::from_iter(random_vector::<Complex64>(144, 1).iter().map(|value| T::from_complex(of_b * value)));
            solve(&mut pin(method, System::new(&matrix).preconditioner(preconditioner.clone())), &matrix, &b).iterations
        };
        let (usual, scaled) = (iterations(&(1.0, 1.0)), Vec::from_iter(scales.iter().map(iterations)));
        assert!(scaled.iter().all(|count| count.abs_diff(usual) <= 2), "{method}: {scaled:?} for {usual}");
    }
}

#[test]
fn tiny_and_huge_scales_solve_like_ordinary_ones() {
    assert_scale_is_immaterial::<Complex32>(&[(1.0, 1e-25), (1.0, 1e30), (1e30, 1.0), (1e-30, 1e-30)]);
    assert_scale_is_immaterial::<f64>(&[(1.0, 1e-170), (1.0, 1e300), (1e250, 1.0), (1e-250, 1e-250)]);
}

fn assert_boundaries_solve<T: Value>(preconditioners: &[Preconditioner<T>]) {
    let identities = [1.0, -3.0, 1e-12, 1e30].into_iter().flat_map(|entry| [Identity(entry), Eliminated(entry)]);
    for boundary in [1e6, 1e10, 1e16, 1e30].map(Penalty).into_iter().chain(identities) {
        for (method, (sign, level)) in
            METHODS.into_iter().flat_map(|m| [(m, (1.0, 1.0)), (m, (1.0, 0.0)), (m, (-1.0, 1.0))])
        {
            let wind = if method == Method::Minres { 0.0 } else { 0.7 };
            let plate = Plate { sign, level, wind, side: 16, ..Plate::new(boundary) };
            let (matrix, b) = plate.system::<T>();
            for preconditioner in preconditioners {
                let mut solver = pin(method, System::new(&matrix).preconditioner(preconditioner.clone()));
                solver.run(&b, Options::new()).unwrap_or_else(|error| panic!("{plate:?}, {preconditioner:?}: {error}"));
                plate.assert_solved(&solver.solution().to_vec().unwrap());
            }
        }
    }
}

#[test]
fn penalties_and_identity_rows_leave_x_right() {
    assert_boundaries_solve::<f64>(&[Preconditioner::Jacobi, Preconditioner::None]);
    if tries_every_plan() {
        assert_boundaries_solve::<Complex32>(&[Preconditioner::Jacobi, Preconditioner::None]);
    }
}

#[test]
fn a_saddle_point_solves_by_default_in_any_units_and_with_penalties() {
    let exact = random_vector::<f64>(180, 1);
    let iterations = |stiffness: f64, penalty: f64, stabiliser: f64| {
        let stabilised = (144..180).map(|row| (row, row, -stabiliser));
        let plain =
            CsrMatrix::from_triplets(180, 180, saddle_point(12, stiffness).triplets().chain(stabilised)).unwrap();
        // The multipliers have the units of the stiffness. Cell 0 is penalised, and takes part in a constraint.
        let unit = |row: usize| if row < 144 { 1.0 } else { stiffness };
        let x = Vec::from_iter((0..180).map(|row| Complex64::from(unit(row) * exact[row])));
        let matrix = CsrMatrix::from_triplets(180, 180, plain.triplets().chain([(0, 0, penalty * stiffness)])).unwrap();
        let b = Vec::from_iter(reference::multiply(&matrix, &x).iter().map(|value| value.re));
        let mut solver = pin(Method::Auto, &matrix);
        let (report, found) = (solve(&mut solver, &matrix, &b), solver.solution().to_vec().unwrap());
        assert!((0..180).all(|row| (found[row] / unit(row) - exact[row]).abs() < 1e-5), "{stiffness}, {penalty}");
        assert_eq!((report.method, report.earlier_methods), (Method::Minres, vec![]));
        report.iterations
    };
    let usual = iterations(1.0, 0.0, 0.0);
    for (stiffness, penalty, stabiliser) in [(1e9, 0.0, 0.0), (1e-6, 0.0, 0.0), (1.0, 1e30, 0.0), (1.0, 1e30, 1e-12)] {
        assert!(iterations(stiffness, penalty, stabiliser) <= usual * 5 / 4, "{stiffness}, {penalty}, {stabiliser}");
    }
}

#[test]
fn an_update_and_a_run_allocate_nothing_and_a_renumbered_system_comes_out_in_order() {
    let device = device().reopen().unwrap();
    for method in METHODS {
        let (old, b) = (suited::<f64>(method, 300, 1), random_vector(300, 2));
        let weight = |row: usize| if row.is_multiple_of(4) { -2.0 } else { 1.0 };
        let entries = old.triplets().map(|(row, column, value)| (row, column, -weight(row) * weight(column) * value));
        let new = CsrMatrix::from_triplets(300, 300, entries).unwrap();
        let system = |matrix| System::new(matrix).renumber(true);
        let compiled = Base::new(&device, Solver::new().method(method)).unwrap();
        let mut solver = compiled.load(system(&old)).unwrap().pin(Shape::vector()).unwrap();
        solver.update(system(&new)).unwrap();
        let before = device.usage();
        let report = solve(&mut solver, &new, &b);
        let after = device.usage();
        assert_eq!((after.allocations, after.programs_built), (before.allocations, before.programs_built));
        assert_eq!(report, solve(&mut pin(method, system(&new)), &new, &b));
    }
}

#[test]
fn bad_settings_and_systems_are_named() {
    assert_refused(Base::new(device(), Solver::<f64>::new().restart(0)), Refusal::InvalidInput, &["restart", "0"]);
    assert_refused("qmr".parse::<Method>(), Refusal::InvalidInput, &["auto, cg, minres, bicgstab, gmres", "qmr"]);
    for method in [Method::Cg, Method::Minres] {
        let compiled = Base::new(device(), Solver::new().method(method)).unwrap();
        assert_refused(compiled.load(&closed_box(3, 1.0, 1.0)), Refusal::InvalidInput, &["symmetric"]);
    }
    let (matrix, empty) = (closed_box(3, 0.0, 1.0), closed_box(0, 0.0, 1.0));
    let negative = System::new(&matrix).preconditioner(Preconditioner::Custom(operator(&matrix.map(|v| -v)).0));
    let result = pin(Method::Minres, negative).run(&[1.0; 9], Options::new());
    assert_refused(result, Refusal::Breakdown, &["preconditioner is not positive definite"]);
    for &method in Method::ALL {
        assert_eq!(pin(method, &empty).run(&[0.0; 0], Options::new()).unwrap().iterations, 0);
        let broken = Operator::new(|_, y| Ok(y.assign(&[f64::NAN; 9])?));
        let mut solver = pin(method, System::matrix_free(9, broken));
        assert_refused(solver.run(&[1.0; 9], Options::new()), Refusal::Breakdown, &["not finite"]);
        assert_eq!(solver.solution().to_vec().unwrap(), [0.0; 9]);
    }
}

/// Intel's runtime for CPUs runs kernels on the stack of the thread that waits for them.
#[test]
fn small_stacks_suffice_for_gmres() {
    let (matrix, b) = (crate::endings::laplacian(40, 0.5), vec![1.0; 40]);
    let resident = Base::new(device(), Solver::new().method(Method::Gmres)).unwrap().load(&matrix).unwrap();
    let mut solver = resident.pin(Shape::vector()).unwrap();
    let thread = std::thread::Builder::new().stack_size(512 << 10);
    let report = thread.spawn(move || solver.run(&b, Options::new())).unwrap().join().unwrap().unwrap();
    assert!(report.relative_residual <= 1e-8);
}
