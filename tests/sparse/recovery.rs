//! The choice of a method, and what a solve does when one fails.

use clathra::ndarray::Array2;
use clathra::num_complex::Complex32;
use clathra::sparse::Method::{Auto, BiCgStab, Cg, Gmres, Minres};
use clathra::sparse::{CsrMatrix, Method, Multigrid, Options, Preconditioner, Report, Shape, Solver, Status, System};
use clathra::{Base, Value};

use crate::common::random::Random;
use crate::common::{Refusal, assert_refused, device};
use crate::methods::{pin, solve};
use crate::systems::{closed_box, random_vector, saddle_point};
use crate::{operator, reference};

fn methods_of(report: &Report) -> Vec<Method> {
    [&report.earlier_methods[..], &[report.method]].concat()
}

/// The report and the iterate of a solve that fails, whose residual must be the reported one.
pub fn fail<'a, T: Value>(
    method: Method,
    system: System<'_, T>,
    matrix: &CsrMatrix<T>,
    b: &'a [T],
    options: Options<'a, T>,
) -> (Report, Vec<T>) {
    let mut solver = pin(method, system);
    let report = solver.run(b, options).unwrap_err().failure().unwrap().report().clone();
    let x = solver.solution().to_vec().unwrap();
    assert!((reference::relative_residual(matrix, &x, b) / report.relative_residual - 1.0).abs() < 1e-3, "{report:?}");
    (report, x)
}

#[test]
fn auto_chooses_from_the_matrix_and_again_after_an_update() {
    let (mut solver, b) = (pin(Auto, &closed_box(12, 0.0, 1.0)), random_vector::<f64>(144, 1));
    for (wind, shift, expected) in [
        (0.0, 0.1, &[Cg][..]),
        (1.0, 0.1, &[BiCgStab]),
        // The diagonal is positive, but the matrix is not definite.
        (0.0, -0.5, &[Cg, Minres]),
        (0.0, -4.1, &[Minres]),
        (0.0, -30.0, &[Cg]),
    ] {
        let matrix = closed_box(12, wind, shift);
        solver.update(&matrix).unwrap();
        assert_eq!(methods_of(&solve(&mut solver, &matrix, &b)), expected, "{wind}, {shift}");
    }
}

#[test]
fn auto_finds_out_whether_operators_are_hermitian() {
    let (symmetric, windy, b) = (closed_box(12, 0.0, 0.1), closed_box(12, 0.2, 0.1), random_vector::<f64>(144, 1));
    for (matrix, expected) in [(&symmetric, Cg), (&windy, BiCgStab)] {
        let mut solver = pin(Auto, System::matrix_free(144, operator(matrix).0));
        assert_eq!(methods_of(&solve(&mut solver, matrix, &b)), [expected]);
    }
    for (wind, expected) in [(0.0, Cg), (1.0, Gmres)] {
        let own = Preconditioner::Custom(operator(&closed_box(12, wind, 30.0)).0);
        let mut solver = pin(Auto, System::new(&symmetric).preconditioner(own));
        assert_eq!(methods_of(&solve(&mut solver, &symmetric, &b)), [expected]);
    }
}

/// Moves each unknown to the next place. From the first unit vector, no residual is lower until the last step.
fn cyclic_shift(size: usize) -> (CsrMatrix<f64>, Vec<f64>) {
    let matrix = CsrMatrix::from_triplets(size, size, (0..size).map(|row| ((row + 1) % size, row, 1.0))).unwrap();
    (matrix, (0..size).map(|row| f64::from(row == 0)).collect())
}

#[test]
fn auto_moves_on_after_a_breakdown_and_a_single_method_names_it() {
    let (matrix, b) = cyclic_shift(20);
    let report = solve(&mut pin(Auto, &matrix), &matrix, &b);
    assert_eq!((methods_of(&report), report.iterations), (vec![BiCgStab, Gmres], 20));
    assert_refused(pin(BiCgStab, &matrix).run(&b, Options::new()), Refusal::Breakdown, &["of bicgstab", "broke down"]);

    let (matrix, b) = cyclic_shift(100);
    let (report, x) = fail(Auto, System::new(&matrix), &matrix, &b, Options::new());
    assert_eq!((report.status, methods_of(&report), x), (Status::Stagnation, vec![BiCgStab, Gmres], vec![0.0; 100]));
    assert_refused(pin(Gmres, &matrix).run(&b, Options::new()), Refusal::NotConverged, &["no longer falls"]);
}

#[test]
fn auto_moves_on_after_stagnation() {
    // GMRES makes no progress on an indefinite matrix if it restarts after each step.
    let (matrix, b) = (closed_box(12, 0.1, -0.3), random_vector::<f64>(144, 1));
    let own = Preconditioner::Custom(operator(&closed_box(12, 0.0, 1e3)).0);
    let resident =
        Base::new(device(), Solver::new().restart(1)).unwrap().load(System::new(&matrix).preconditioner(own));
    let mut solver = resident.unwrap().pin(Shape::vector()).unwrap();
    assert_eq!(methods_of(&solve(&mut solver, &matrix, &b)), [Gmres, BiCgStab]);
}

#[test]
fn each_method_has_the_default_limit_and_all_share_the_callers() {
    // The eigenvalues surround 0, so BiCGStab often needs more than its 400 iterations. GMRES needs one cycle.
    let (mut moved_on, b) = (0, random_vector::<f64>(40, 1));
    for seed in 0..40 {
        let mut random = Random(seed);
        let entries = Vec::from_iter((0..1600).map(|entry| (entry / 40, entry % 40, random.normal_pair().0)));
        let matrix = CsrMatrix::from_triplets(40, 40, entries).unwrap();
        let resident = Base::new(device(), Solver::new().restart(40)).unwrap().load(&matrix).unwrap();
        let report = solve(&mut resident.pin(Shape::vector()).unwrap(), &matrix, &b);
        if report.iterations > 400 {
            moved_on += 1;
            assert!(methods_of(&report) == [BiCgStab, Gmres] && report.iterations <= 480, "{report:?}");
            let (report, _) = fail(Auto, System::new(&matrix), &matrix, &b, Options::new().max_iterations(400));
            assert_eq!((report.status, report.iterations), (Status::LimitReached, 400));
        }
    }
    assert!(moved_on > 0);
}

#[test]
fn only_the_right_hand_sides_that_fail_move_on() {
    // The constants are an eigenvector, on which conjugate gradient succeeds.
    let matrix = closed_box(12, 0.0, -0.5);
    let mut b = Array2::from_shape_vec((2, 144), random_vector::<f64>(288, 1)).unwrap();
    b.row_mut(0).fill(1.0);
    let system = System::matrix_free(144, operator(&matrix).0);
    let mut solver = Base::new(device(), Solver::new()).unwrap().load(system).unwrap().pin(Shape::vectors(2)).unwrap();
    let reports = solver.run_many(&b, Options::new()).unwrap();
    assert_eq!([methods_of(&reports[0]), methods_of(&reports[1])], [vec![Cg], vec![Cg, Minres]]);
    for (x, b) in solver.solution().to_vec().unwrap().chunks(144).zip(b.rows()) {
        assert!(reference::relative_residual(&matrix, x, &b.to_vec()) <= 1e-8);
    }
}

#[test]
fn rounding_is_no_reason_to_move_on_or_to_call_a_matrix_singular() {
    for (wind, method) in [(0.0, Cg), (1.0, BiCgStab)] {
        let (matrix, b) = (closed_box(12, wind, 1e-2), vec![1.0; 144]);
        for (asked, ran) in [(Auto, method), (Gmres, Gmres)] {
            let options = Options::new().rtol(1e-15).max_iterations(100_000);
            let error = pin(asked, &matrix).run(&b, options).unwrap_err();
            let report = error.failure().unwrap().report();
            assert_eq!((report.status, methods_of(report)), (Status::Stagnation, vec![ran]), "{error}");
            assert!(report.relative_residual < 1e-11 && error.to_string().contains("rounding"), "{error}");
        }
    }
}

/// b is in the range of a closed box, plus `offset` in each row. Each method solves it without the offset. With it, the
/// solve is named and ends near the least residual, with an x of ordinary size.
fn assert_singular_is_named<T: Value>(side: usize, wind: f64, offset: f64, preconditioner: &Preconditioner<T>) {
    let matrix = closed_box(side, wind, 0.0).map(|value| T::from_complex((0.37 * value).into()));
    let in_range = reference::multiply(&matrix, &reference::widen(&random_vector::<T>(side * side, 1)));
    let b = |offset: f64| Vec::from_iter(in_range.iter().map(|value| T::from_complex(value + offset)));
    let system = || System::new(&matrix).preconditioner(preconditioner.clone());
    for &method in Method::ALL.iter().filter(|method| wind == 0.0 || ![Cg, Minres].contains(method)) {
        solve(&mut pin(method, system()), &matrix, &b(0.0));
        let (report, x) = fail(method, system(), &matrix, &b(offset), Options::new());
        let (largest, case) =
            (x.iter().map(|x| x.to_complex().norm()).fold(0.0, f64::max), (side, wind, offset, preconditioner));
        assert_eq!(report.status, Status::Singular, "{method}, {case:?}: {report:?}");
        // The offset's norm bounds the least residual. Two of the methods do not minimise it, and multigrid's norm is
        // far from the 2-norm.
        let is_least =
            ![Cg, BiCgStab].contains(&report.method) && !matches!(preconditioner, Preconditioner::Multigrid(_));
        let most = offset * side as f64 * if is_least { 1.1 } else { 20.0 };
        assert!(report.residual <= most && report.relative_residual <= 1.0, "{method}, {case:?}: {report:?}");
        assert!(largest <= 1e4, "{method}, {case:?}: x reaches {largest:e}");
    }
}

#[test]
fn a_singular_system_with_b_outside_its_range_is_named_and_does_not_blow_up() {
    for (side, wind) in [(2, 0.0), (5, 0.0), (30, 0.0), (3, 0.5), (20, 0.1)] {
        for offset in [1.0, 1e-2, 1e-6] {
            assert_singular_is_named::<f64>(side, wind, offset, &Preconditioner::Jacobi);
            assert_singular_is_named::<f64>(side, wind, offset, &Preconditioner::None);
        }
        assert_singular_is_named::<Complex32>(side, wind, 0.1, &Preconditioner::Jacobi);
    }
    assert_singular_is_named::<f64>(40, 0.0, 1e-2, &Multigrid::new().into());
}

#[test]
fn gmres_does_not_blow_up_once_a_singular_matrix_has_exhausted_its_krylov_space() {
    for side in [4, 5, 6, 8] {
        let matrix = closed_box(side, 0.0, 0.0).map(|value| Complex32::from(0.37 * value as f32));
        let mut solver = pin(Gmres, &matrix);
        for seed in 0..60 {
            let in_range =
                reference::multiply(&matrix, &reference::widen(&random_vector::<Complex32>(side * side, seed)));
            let b = Vec::from_iter(in_range.iter().map(|value| Complex32::from_complex(value + 0.1)));
            let status = solver.run(&b, Options::new()).unwrap_err().failure().unwrap().report().status;
            let largest = solver.solution().to_vec().unwrap().iter().map(|x| x.norm()).fold(0.0, f32::max);
            assert!(status == Status::Singular && largest <= 1e4, "{side}, {seed}: {status}, x reaches {largest:e}");
        }
    }
}

#[test]
fn null_vectors_of_other_kinds_are_found() {
    // An isolated node, a constraint that is given twice, a b that is itself the null vector, and no matrix at all.
    let isolated = CsrMatrix::from_triplets(26, 26, closed_box(5, 0.0, 0.1).triplets()).unwrap();
    let twice = [(45, 0, 1.0), (0, 45, 1.0), (45, 1, -0.5), (1, 45, -0.5)];
    let redundant = CsrMatrix::from_triplets(46, 46, saddle_point(6, 1.0).triplets().chain(twice)).unwrap();
    let (closed, nothing) =
        (closed_box(9, 0.0, 0.0).map(|value| 0.37 * value), CsrMatrix::from_triplets(3, 3, []).unwrap());
    for (matrix, b) in [
        (&isolated, random_vector(26, 1)),
        (&redundant, random_vector(46, 1)),
        (&closed, vec![1.0; 81]),
        (&nothing, vec![1.0; 3]),
    ] {
        for system in [System::new(matrix), System::matrix_free(b.len(), operator(matrix).0)] {
            let (report, x) = fail(Auto, system, matrix, &b, Options::new());
            assert!(report.status == Status::Singular && report.relative_residual <= 1.0 + 1e-14, "{report:?}");
            assert!(x.iter().all(|x| x.abs() < 1e3), "{x:?}");
        }
    }
    assert_refused(pin(Auto, &closed).run(&[1.0; 81], Options::new()), Refusal::NotConverged, &["singular", "range"]);
}

#[test]
fn a_badly_scaled_matrix_is_not_taken_for_a_singular_one() {
    let entries = (0..6).map(|row| (row, row, 1e3f64.powi(row as i32)));
    let (matrix, b) = (CsrMatrix::from_triplets(6, 6, entries).unwrap(), [1.0; 6]);
    for method in [Auto, Cg] {
        let mut solver = pin(method, System::matrix_free(6, operator(&matrix).0));
        solver.run(&b, Options::new().max_iterations(1000)).unwrap();
        assert!(reference::relative_residual(&matrix, &solver.solution().to_vec().unwrap(), &b) <= 1e-8);
    }
}

#[test]
fn bicgstab_ends_at_its_best_iterate() {
    let (matrix, b) = (closed_box(20, 0.3, -0.2), random_vector::<f64>(400, 1));
    let history = pin(BiCgStab, &matrix).run(&b, Options::new().history(true)).unwrap().history;
    let least = |limit: usize| history[..=limit].iter().copied().fold(f64::INFINITY, f64::min);
    let peaks = Vec::from_iter((1..history.len()).filter(|&limit| history[limit] > 3.0 * least(limit)));
    assert!(peaks.len() > 10, "{history:?}");
    for &limit in peaks.iter().step_by(5) {
        let (report, _) = fail(BiCgStab, System::new(&matrix), &matrix, &b, Options::new().max_iterations(limit));
        assert_eq!((report.status, report.iterations), (Status::LimitReached, limit));
        assert!((report.residual / least(limit) - 1.0).abs() < 0.011, "{report:?} for {}", least(limit));
    }
}
