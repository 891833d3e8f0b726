//! A solve's options, and every way in which it can end.

use std::ops::ControlFlow;

use clathra::sparse::{
    self, ConjugateGradient, CsrMatrix, Operator, Options, Preconditioner, Shape, Status, Step, System,
};
use clathra::{Base, DeviceArray, Error, Pinned, Value};

use crate::common::{Refusal, assert_refused, device, plans_to_try};
use crate::reference;

/// The second difference, plus `shift` on the diagonal.
pub fn laplacian(size: usize, shift: f64) -> CsrMatrix<f64> {
    let neighbours = (1..size).flat_map(|row| [(row, row - 1, -1.0), (row - 1, row, -1.0)]);
    CsrMatrix::from_triplets(size, size, neighbours.chain((0..size).map(|row| (row, row, 2.0 + shift)))).unwrap()
}

fn wave(size: usize) -> Vec<f64> {
    (0..size).map(|row| 1.0 + (row as f64).sin()).collect()
}

fn pinned<'a, T: Value>(system: impl Into<System<'a, T>>) -> Base<Pinned<ConjugateGradient<T>>> {
    Base::new(device(), ConjugateGradient::new()).unwrap().load(system).unwrap().pin(Shape::vector()).unwrap()
}

fn status<T: std::fmt::Debug>(result: clathra::Result<T>) -> Status {
    result.unwrap_err().failure().unwrap().report().status
}

#[test]
fn the_second_difference_of_a_parabola_is_constant() {
    let solution = sparse::solve(device(), &laplacian(99, 0.0), &[2.0; 99], Options::new()).unwrap();
    // Only 50 eigenvectors are symmetric, as b is.
    assert_eq!(
        (solution.report.status, solution.report.iterations, solution.report.true_residuals),
        (Status::Converged, 50, 1)
    );
    for (i, x) in (1..).zip(solution.x) {
        assert!((x - f64::from(i * (100 - i))).abs() < 1e-8);
    }
}

#[test]
fn trivial_systems_take_no_iteration() {
    let mut solver = pinned(&laplacian(3, 0.0));
    let zero = solver.run(&[0.0; 3], Options::new().initial_guess(&[5.0; 3])).unwrap();
    assert_eq!((zero.iterations, zero.relative_residual, solver.solution().to_vec().unwrap()), (0, 0.0, vec![0.0; 3]));
    let exact = solver.run(&[0.0, 0.0, 4.0], Options::new().rtol(0.0).initial_guess(&[1.0, 2.0, 3.0])).unwrap();
    assert_eq!((exact.iterations, solver.solution().to_vec().unwrap()), (0, vec![1.0, 2.0, 3.0]));
    assert_eq!(solver.run(&[0.0, 0.0, 4.0], Options::new().warm_start()).unwrap().iterations, 0);
    assert_eq!(solver.run(&[1e-3; 3], Options::new().atol(1e-2)).unwrap().iterations, 0);
    assert!(sparse::solve(device(), &laplacian(0, 0.0), &[0.0; 0], Options::new()).unwrap().x.is_empty());
}

fn assert_scale_is_immaterial<T: Value>(scales: &[(f64, f64)], rtol: f64) {
    for preconditioner in [Preconditioner::<T>::Jacobi, Preconditioner::None] {
        let iterations = |&(of_matrix, of_b): &(f64, f64)| {
            let matrix = laplacian(300, 0.1).map(|value| T::from_complex((of_matrix * value).into()));
            let b: Vec<T> = wave(300).into_iter().map(|value| T::from_complex((of_b * value).into())).collect();
            let system = System::new(&matrix).preconditioner(preconditioner.clone());
            let solution = sparse::solve(device(), system, &b, Options::new()).unwrap();
            assert!(reference::relative_residual(&matrix, &solution.x, &b) <= rtol, "{of_matrix:e}, {of_b:e}");
            solution.report.iterations
        };
        let usual = iterations(&(1.0, 1.0));
        assert!(scales.iter().map(iterations).all(|count| count.abs_diff(usual) <= 2));
    }
}

#[test]
fn tiny_and_huge_scales_solve_like_ordinary_ones() {
    assert_scale_is_immaterial::<f32>(&[(1.0, 1e-25), (1.0, 1e30), (1e30, 1.0), (1e-30, 1e-30)], 1e-5);
    assert_scale_is_immaterial::<f64>(&[(1.0, 1e-170), (1.0, 1e300), (1e250, 1.0), (1e-250, 1e-250)], 1e-8);
}

#[test]
fn a_guess_that_is_far_off_is_recovered_from() {
    let (matrix, b) = (laplacian(200, 0.1), wave(200));
    let solution = sparse::solve(device(), &matrix, &b, Options::new().initial_guess(&vec![1e15; 200])).unwrap();
    assert!(solution.report.true_residuals > 2 && reference::relative_residual(&matrix, &solution.x, &b) <= 1e-8);
}

#[test]
fn a_singular_system_with_an_isolated_node_solves() {
    let matrix = CsrMatrix::from_triplets(3, 3, [(0, 0, 1.0), (0, 1, -1.0), (1, 0, -1.0), (1, 1, 1.0)]).unwrap();
    assert_eq!(sparse::solve(device(), &matrix, &[1.0, -1.0, 0.0], Options::new()).unwrap().x, [0.5, -0.5, 0.0]);
}

#[test]
fn the_limit_keeps_the_last_iterate_and_its_true_residual() {
    let (matrix, b) = (laplacian(200, 0.0), wave(200));
    let Err(Error::NotConverged(failure)) = sparse::solve(device(), &matrix, &b, Options::new().max_iterations(21))
    else {
        panic!()
    };
    let (report, x) = (failure.report(), failure.last_iterate::<f64>().unwrap());
    assert_eq!((report.status, report.iterations), (Status::LimitReached, 21));
    assert!(reference::distance(&reference::widen(x), &reference::iterate(&matrix, &b, true, 21)) < 1e-12);
    assert!((report.relative_residual / reference::relative_residual(&matrix, x, &b) - 1.0).abs() < 1e-9);
    assert_eq!(status(pinned(&matrix).run(&b, Options::new().max_iterations(0))), Status::LimitReached);
}

#[test]
fn a_tolerance_below_rounding_is_stagnation_and_never_success() {
    let (matrix, b) = (
        laplacian(400, 0.0).map(|value| value as f32),
        wave(400).iter().map(|&value| value as f32).collect::<Vec<_>>(),
    );
    for options in [Options::new(), Options::new().replace_residual_every(1), Options::new().replace_residual_every(30)]
    {
        assert_eq!(status(pinned(&matrix).run(&b, options.rtol(1e-6).max_iterations(100_000))), Status::Stagnation);
    }
    assert_eq!(status(pinned(&laplacian(400, 0.1)).run(&wave(400), Options::new().rtol(0.0))), Status::Stagnation);
}

#[test]
fn breakdowns_are_named_and_leave_a_finite_iterate() {
    let (b, good) = (wave(50), laplacian(50, 0.1));
    let mut indefinite = pinned(&laplacian(50, -1.0));
    let result = indefinite.run(&b, Options::new());
    assert!(
        matches!(result, Err(Error::Breakdown(_)))
            && indefinite.solution().to_vec().unwrap().iter().all(|x| x.is_finite())
    );
    assert_refused(result, Refusal::Breakdown, &["matrix is not positive definite"]);

    let result = pinned(&laplacian(50, -2.0)).run(&b, Options::new());
    assert!(matches!(result, Err(Error::Breakdown(_))));
    assert_refused(result, Refusal::Breakdown, &["not positive definite", "diagonal is 0 in row 0"]);

    let (negate, _) = crate::operator(&good.map(|value| -value));
    let result = pinned(System::new(&good).preconditioner(Preconditioner::Custom(negate))).run(&b, Options::new());
    assert_refused(result, Refusal::Breakdown, &["preconditioner is not positive definite"]);

    let mut solver = pinned(&good);
    for poison in [f64::NAN, f64::INFINITY] {
        let poisoned = [&b[1..], &[poison]].concat();
        assert_eq!(status(solver.run(&poisoned, Options::new())), Status::NotFinite);
        assert_eq!(status(solver.run(&b, Options::new().initial_guess(&poisoned))), Status::NotFinite);
        let broken = Operator::new(move |_, y| Ok(y.assign(&poisoned)?));
        assert_eq!(status(pinned(System::matrix_free(50, broken)).run(&b, Options::new())), Status::NotFinite);
    }
    assert_eq!(solver.run(&b, Options::new()).unwrap().status, Status::Converged);
}

#[test]
fn stepping_gives_the_same_iterates_as_running() {
    let (matrix, b) = (laplacian(120, 0.2), wave(120));
    let mut solver = pinned(&matrix);
    let (report, x) = (solver.run(&b, Options::new()).unwrap(), solver.solution().to_vec().unwrap());
    let mut steps = solver.start(&b, Options::new()).unwrap();
    for iteration in 1..report.iterations {
        let Step::Continue(progress) = steps.step().unwrap() else { panic!("it ended at {iteration}") };
        let residual = reference::relative_residual(&matrix, &steps.solution().to_vec().unwrap(), &b);
        assert!(progress.iterations == iteration && (progress.relative_residual / residual - 1.0).abs() < 1e-4);
    }
    assert_eq!(
        [steps.step().unwrap(), steps.step().unwrap()],
        [Step::Converged(report.clone()), Step::Converged(report)]
    );
    assert_eq!(steps.solution().to_vec().unwrap(), x);
}

#[test]
fn a_callback_sees_progress_and_can_stop_or_fail_the_solve() {
    let (mut solver, b, mut seen) = (pinned(&laplacian(200, 0.0)), wave(200), Vec::new());
    let watch = Options::new().progress(11, |progress| {
        seen.push(progress.iterations);
        Ok(if seen.len() == 3 { ControlFlow::Break(()) } else { ControlFlow::Continue(()) })
    });
    let report = solver.run(&b, watch).unwrap_err().failure().unwrap().report().clone();
    assert_eq!((report.status, report.iterations, seen), (Status::Stopped, 33, vec![11, 22, 33]));
    let result = solver.run(&b, Options::new().progress(1, |_| anyhow::bail!("disk full")));
    assert!(matches!(result, Err(Error::Callback(error)) if error.to_string() == "disk full"));
}

#[test]
fn replacements_are_counted_and_the_host_seldom_reads_the_scalars() {
    let device = device().reopen().unwrap();
    let resident = Base::new(&device, ConjugateGradient::new()).unwrap().load(&laplacian(400, 0.01)).unwrap();
    let plain = resident.run(&wave(400), Options::new()).unwrap().report;
    // One read of the scalars moves 96 bytes, so this allows one in seven iterations.
    assert!(7 * device.usage().bytes_to_host < 96 * plain.iterations as u64, "{:?}", device.usage());
    let replaced = resident.run(&wave(400), Options::new().replace_residual_every(10)).unwrap().report;
    assert!(replaced.iterations.abs_diff(plain.iterations) <= 1);
    assert_eq!((plain.true_residuals, replaced.true_residuals), (1, replaced.iterations / 10 + 1));
}

#[test]
fn bad_systems_and_options_are_named() {
    let compiled = Base::new(device(), ConjugateGradient::new()).unwrap();
    assert_refused(
        compiled.load(&CsrMatrix::from_triplets(2, 3, []).unwrap()),
        Refusal::InvalidInput,
        &["square", "2 x 3"],
    );
    assert_refused(compiled.load(&laplacian(4, f64::NAN)), Refusal::InvalidInput, &["finite", "NaN"]);
    let lower =
        CsrMatrix::from_triplets(3, 3, laplacian(3, 0.0).triplets().filter(|entry| entry.0 != 1 || entry.1 != 2));
    assert_refused(
        compiled.load(&lower.unwrap()),
        Refusal::InvalidInput,
        &["symmetric", "entry (2, 1) is -1.0", "entry (1, 2) is 0.0"],
    );
    let shrink = Operator::new(|x, y| DeviceArray::zeros(x.device(), 1).map(|short| *y = short).map_err(Into::into));
    assert_refused(
        compiled.load(System::matrix_free(4, shrink.clone()).preconditioner(Preconditioner::Jacobi)),
        Refusal::InvalidInput,
        &["diagonal"],
    );
    assert_refused(
        pinned(System::matrix_free(4, shrink)).run(&[1.0; 4], Options::new()),
        Refusal::InvalidInput,
        &["operator", "[4]", "[1]"],
    );

    let (matrix, b) = (laplacian(4, 0.0), [1.0; 4]);
    let mut solver = pinned(&matrix);
    assert_refused(solver.run(&[1.0; 3], Options::new()), Refusal::InvalidInput, &["right-hand side", "[4]", "[3]"]);
    assert_refused(solver.run(&b, Options::new().initial_guess(&[1.0])), Refusal::InvalidInput, &["initial guess"]);
    assert_refused(solver.run(&b, Options::new().rtol(-1.0)), Refusal::InvalidInput, &["rtol", "-1"]);
    assert_refused(solver.run(&b, Options::new().atol(f64::NAN)), Refusal::InvalidInput, &["atol"]);
    assert_refused(solver.run(&b, Options::new().replace_residual_every(0)), Refusal::InvalidInput, &["every 0"]);
    assert_refused(solver.update(&laplacian(5, 0.0)), Refusal::InvalidInput, &["positions"]);
    assert_refused(
        solver.update(System::new(&matrix).preconditioner(Preconditioner::None)),
        Refusal::InvalidInput,
        &["preconditioner"],
    );
    assert_eq!(solver.run(&b, Options::new()).unwrap().iterations, 2);
}

#[test]
fn the_history_has_the_residual_after_each_iteration() {
    let (matrix, b) = (laplacian(120, 0.2), wave(120));
    let resident = Base::new(device(), ConjugateGradient::new()).unwrap().load(&matrix).unwrap();
    for plan in plans_to_try(resident.plans(Shape::vector()).unwrap()) {
        let mut solver = resident.pin_with(Shape::vector(), plan).unwrap();
        let (plain, report) =
            (solver.run(&b, Options::new()).unwrap(), solver.run(&b, Options::new().history(true)).unwrap());
        assert!(plain.history.is_empty() && report.history.len() == plain.iterations + 1, "{plan}");
        assert_eq!(report.history[plain.iterations], plain.residual);
        for done in [0, 1, 7] {
            let stopped = solver.run(&b, Options::new().max_iterations(done)).unwrap_err();
            assert!(
                (report.history[done] / stopped.failure().unwrap().report().residual - 1.0).abs() < 1e-12,
                "{plan}"
            );
        }
    }
}
