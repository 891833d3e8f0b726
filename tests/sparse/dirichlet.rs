//! Boundary values set by penalties and identity rows, and negative definite matrices.

use clathra::ndarray::{Array2, Axis, stack};
use clathra::num_complex::{Complex32, Complex64};
use clathra::sparse::{
    self, ConjugateGradient, CsrMatrix, Multigrid, Options, Preconditioner, Shape, Status, Step, System,
};
use clathra::{Base, Pinned, Real, Resident, Value};

use crate::boundary::Boundary::{Eliminated, Identity, Penalty};
use crate::boundary::Plate;
use crate::common::random::Random;
use crate::common::{Refusal, assert_refused, device, plans_to_try, tries_every_plan};
use crate::endings::laplacian;
use crate::{operator, reference};

pub fn load<'a, T: Value>(system: impl Into<System<'a, T>>) -> Base<Resident<ConjugateGradient<T>>> {
    Base::new(device(), ConjugateGradient::new()).unwrap().load(system).unwrap()
}

fn pin<'a, T: Value>(system: impl Into<System<'a, T>>) -> Base<Pinned<ConjugateGradient<T>>> {
    load(system).pin(Shape::vector()).unwrap()
}

/// The solution is right, and takes about the iterations of the condensed system.
fn assert_solves<T: Value>(plate: Plate, preconditioner: &Preconditioner<T>) {
    let solve = |(matrix, b): &(CsrMatrix<T>, Vec<T>)| {
        let result =
            sparse::solve(device(), System::new(matrix).preconditioner(preconditioner.clone()), b, Options::new());
        result.unwrap_or_else(|error| panic!("{plate:?}, {preconditioner:?}: {error}"))
    };
    let system = plate.system::<T>();
    let (solution, usual) = (solve(&system), solve(&plate.condensed()).report.iterations);
    plate.assert_solved(&solution.x);
    // A fixed penalty row that shifts the solution by more than the tolerance takes a restart.
    let restarts = matches!(plate.boundary, Penalty(penalty) if (penalty / plate.sign).abs() < 1e9)
        && (plate.sign < 0.0 || matches!(preconditioner, Preconditioner::None));
    // Small identity rows make |b| small, and so the tolerance tight.
    let is_tight = matches!(plate.boundary, Identity(diagonal) if 10.0 * diagonal.abs() < plate.sign.abs());
    let most = if restarts || is_tight { 2 * usual } else { usual + usual / 8 + 2 };
    assert!(solution.report.iterations <= most, "{plate:?}, {preconditioner:?}: {:?} for {usual}", solution.report);

    // Rounding rules out the plain tolerance only where b is far smaller than A x's terms, or x underflows.
    let is_in_reach = match plate.boundary {
        Identity(_) => !is_tight,
        Penalty(penalty) => T::Real::BITS == 64 || penalty < 1e31,
        Eliminated(_) => true,
    };
    let residual = reference::relative_residual(&system.0, &solution.x, &system.1);
    assert!(!is_in_reach || residual <= if T::Real::BITS == 64 { 1.01e-8 } else { 1.01e-5 }, "{plate:?}: {residual:e}");
}

fn assert_all_solve<T: Value>(preconditioners: &[Preconditioner<T>]) {
    let extreme = if T::Real::BITS == 64 { 1e200 } else { 1e37 };
    let penalties = [1e6, 1e10, 1e16, 1e30, extreme].map(Penalty);
    let identities =
        [1.0, -3.0, 1e-12, 1e30].into_iter().flat_map(|diagonal| [Identity(diagonal), Eliminated(diagonal)]);
    for boundary in penalties.into_iter().chain(identities) {
        for (sign, level) in [(1.0, 1.0), (1.0, 0.0), (-1.0, 1.0), (-1.0, 0.0)] {
            let plate = Plate { sign, level, ..Plate::new(boundary) };
            preconditioners.iter().for_each(|preconditioner| assert_solves(plate, preconditioner));
        }
    }
}

#[test]
fn every_boundary_solves_like_the_condensed_system() {
    let multigrid = Multigrid::new().into();
    assert_all_solve::<f64>(&[Preconditioner::Jacobi, Preconditioner::None, Preconditioner::Chebyshev(3), multigrid]);
    assert_all_solve::<f32>(&[Preconditioner::Jacobi, Preconditioner::None]);
    if tries_every_plan() {
        assert_all_solve::<f32>(&[Multigrid::new().into()]);
        assert_all_solve::<Complex64>(&[Preconditioner::Jacobi]);
        assert_all_solve::<Complex32>(&[Preconditioner::Jacobi]);
    }
}

#[test]
fn the_operator_may_have_any_scale_and_fixed_regions_any_shape() {
    let block = |cell: usize, side: usize| cell / side < 8 && cell % side < 8;
    for (sign, boundary) in [
        (1e11, Identity(1.0)),
        (1e-12, Identity(1.0)),
        (1e-12, Eliminated(1.0)),
        (1e4, Identity(1.0)),
        (1e-9, Penalty(1.0)),
    ] {
        let plate = Plate { sign, ..Plate::new(boundary) };
        assert_solves::<f32>(plate, &Preconditioner::Jacobi);
        for preconditioner in [Preconditioner::Jacobi, Multigrid::new().into()] {
            assert_solves::<f64>(plate, &preconditioner);
            assert_solves::<f64>(Plate { is_fixed: block, ..plate }, &preconditioner);
        }
    }
}

#[test]
fn blocks_near_null_vectors_and_own_preconditioners_leave_fixed_rows_alone() {
    for (sign, boundary) in [(1.0, Identity(1.0)), (-1.0, Identity(1.0)), (1.0, Penalty(1e30)), (1.0, Penalty(1e8))] {
        let plate = Plate { sign, ..Plate::new(boundary) };
        let ((matrix, b), size) = (plate.system::<f64>(), plate.size());
        let modes = Array2::from_shape_fn((size, 3), |(cell, mode)| [1, cell / 24, cell % 24][mode] as f64);
        // It has the matrix's sign, and couples all neighbours, fixed or not.
        let root = |cell: usize| matrix.get(cell, cell).abs().sqrt();
        let entry =
            |(row, column, _)| (row, column, sign * if row == column { 1.0 } else { 0.1 } / root(row) / root(column));
        let own = operator(&CsrMatrix::from_triplets(size, size, matrix.triplets().map(entry)).unwrap()).0;
        for preconditioner in
            [Preconditioner::BlockJacobi(6), Multigrid::new().near_null(&modes).into(), Preconditioner::Custom(own)]
        {
            let system = System::new(&matrix).preconditioner(preconditioner);
            plate.assert_solved(&sparse::solve(device(), system, &b, Options::new()).unwrap().x);
        }
    }
}

#[test]
fn guesses_steps_and_replacements_work_in_any_numbering() {
    for boundary in [Penalty(1e30), Penalty(1e7), Identity(2.0)] {
        for (level, renumbers) in [(0.0, false), (1.0, false), (0.0, true), (1.0, true)] {
            let plate = Plate { level, ..Plate::new(boundary) };
            let (matrix, b) = plate.system::<f64>();
            let mut solver = pin(System::new(&matrix).renumber(renumbers));
            let (report, x) = (solver.run(&b, Options::new()).unwrap(), solver.solution().to_vec().unwrap());
            assert!(report.condensed_relative_residual.unwrap() <= 2e-8, "{plate:?}: {report:?}");

            let mut steps = solver.start(&b, Options::new()).unwrap();
            while let Step::Continue(progress) = steps.step().unwrap() {
                assert!(progress.relative_residual > 1e-9);
            }
            assert_eq!(steps.solution().to_vec().unwrap(), x);
            assert_eq!(solver.run(&b, Options::new().warm_start()).unwrap().iterations, 0);

            let guess = vec![3.0; b.len()];
            for options in [Options::new().initial_guess(&guess), Options::new().replace_residual_every(7)] {
                assert!(solver.run(&b, options).unwrap().iterations <= report.iterations * 5 / 4, "{plate:?}");
                plate.assert_solved(&solver.solution().to_vec().unwrap());
            }
        }
    }
}

#[test]
fn a_failure_reports_both_residuals_and_an_absolute_tolerance_can_be_met() {
    let plate = Plate::new(Penalty(1e30));
    let ((matrix, b), (condensed, condensed_b)) = (plate.system::<f64>(), plate.condensed::<f64>());
    let (mut solver, limited) = (pin(&matrix), || Options::new().max_iterations(5));
    let [error, expected] =
        [solver.run(&b, limited()), pin(&condensed).run(&condensed_b, limited())].map(Result::unwrap_err);
    let (report, expected) = (error.failure().unwrap().report(), expected.failure().unwrap().report());
    assert_eq!((report.status, expected.condensed_relative_residual), (Status::LimitReached, None));
    assert!(report.relative_residual < 1e-15 && report.residual > 1e10, "{report:?}");
    assert!((report.condensed_relative_residual.unwrap() / expected.relative_residual - 1.0).abs() < 1e-9);
    assert!(error.to_string().contains(&format!("{:.2e} with the Dirichlet rows", expected.relative_residual)));

    solver.run(&b, Options::new().rtol(0.0).atol(1e-7)).unwrap();
    plate.assert_solved(&solver.solution().to_vec().unwrap());
    assert_eq!(
        solver.run(&b, Options::new().rtol(1e-20)).unwrap_err().failure().unwrap().report().status,
        Status::Stagnation
    );
    for poison in [f64::NAN, f64::INFINITY] {
        assert_refused(solver.run(&[&[poison], &b[1..]].concat(), Options::new()), Refusal::Breakdown, &["not finite"]);
    }
}

#[test]
fn small_plates_solve_several_right_hand_sides() {
    let plates = [1.0, 0.0].map(|level| Plate { side: 5, level, sign: -1.0, ..Plate::new(Penalty(1e30)) });
    let [(matrix, first), (_, second)] = plates.map(|plate| plate.system::<f64>());
    // The last has only a boundary value, in a corner that no free cell touches.
    let corner: Vec<f64> = (0..25).map(|cell| if cell == 0 { 2e30 } else { 0.0 }).collect();
    let b = stack![Axis(0), first, second, vec![0.0; 25], corner];
    let (resident, guess) = (load(&matrix), Array2::ones(b.dim()));
    for plan in plans_to_try(resident.plans(Shape::vectors(4)).unwrap()) {
        let mut solver = resident.pin_with(Shape::vectors(4), plan).unwrap();
        solver.run_many(&b, Options::new().initial_guess(&guess)).unwrap();
        let x = solver.solution().to_vec().unwrap();
        plates.iter().zip(x.chunks(25)).for_each(|(plate, x)| plate.assert_solved(x));
        assert!(x[50..75] == [0.0; 25] && (x[75] - 2.0).abs() < 1e-15, "{plan}");
        assert!(x[76..].iter().all(|value| value.abs() < 1e-7), "{plan}");
    }
}

#[test]
fn an_update_may_fix_and_free_rows_and_change_the_sign() {
    let plate = |sign, boundary| Plate { side: 40, sign, ..Plate::new(boundary) };
    let plates = [
        plate(1.0, Eliminated(1.0)),
        Plate { is_fixed: |cell, side| cell < side * side / 2, ..plate(1.0, Penalty(1e30)) },
        Plate { is_fixed: |cell, side| cell < side, ..plate(1.0, Penalty(1e30)) },
        Plate { is_fixed: |cell, side| cell < side, ..plate(-2.0, Identity(1.0)) },
        plate(1.0, Penalty(1e9)),
        plate(1.0, Eliminated(1.0)),
    ];
    for (preconditioner, renumbers) in [(Preconditioner::Jacobi, true), (Multigrid::new().into(), false)] {
        let systems = plates.map(|plate| plate.system::<f64>());
        let system =
            |number: usize| System::new(&systems[number].0).preconditioner(preconditioner.clone()).renumber(renumbers);
        let mut solver = pin(system(0));
        for (number, plate) in plates.iter().enumerate().skip(1) {
            solver.update(system(number)).unwrap();
            let b = &systems[number].1;
            assert_eq!(solver.run(b, Options::new()).unwrap(), pin(system(number)).run(b, Options::new()).unwrap());
            plate.assert_solved(&solver.solution().to_vec().unwrap());
        }
    }
}

/// The chain's few eigenvalues end the iteration before the identity rows are solved.
#[test]
fn identity_rows_too_small_to_show_in_the_residual_get_their_values() {
    let inner = laplacian(4, 0.0).map(|value| 1e11 * value);
    let matrix = CsrMatrix::from_triplets(5, 5, inner.triplets().chain([(4, 4, 1.0)])).unwrap();
    for preconditioner in [Preconditioner::Jacobi, Preconditioner::None] {
        let system = System::new(&matrix).preconditioner(preconditioner);
        let x = sparse::solve(device(), system, &[0.0, 0.0, 0.0, 5e11, 5.0], Options::new()).unwrap().x;
        assert!(
            reference::distance(&reference::widen(&x), &reference::widen(&[1.0, 2.0, 3.0, 4.0, 5.0])) < 1e-8,
            "{x:?}"
        );
    }
}

#[test]
fn a_negative_definite_matrix_or_operator_takes_the_iterations_of_its_negative() {
    let (positive, b) = Plate::new(Identity(1.0)).condensed::<f64>();
    let negative = positive.map(|value| -value);
    let systems = |matrix| {
        let multigrid = System::new(matrix).preconditioner(Multigrid::new());
        [System::new(matrix), multigrid, System::matrix_free(b.len(), operator(matrix).0)]
    };
    for pair in systems(&positive).into_iter().zip(systems(&negative)) {
        let [up, down] = [pair.0, pair.1].map(|system| sparse::solve(device(), system, &b, Options::new()).unwrap());
        assert_eq!((up.report, up.x), (down.report, down.x.iter().map(|value| -value).collect()));
    }
    let indefinite = laplacian(50, -1.0).map(|value| -value);
    let b: Vec<f64> = (0..50).map(|row| f64::from(row).sin()).collect();
    for system in [System::new(&indefinite), System::matrix_free(50, operator(&indefinite).0)] {
        assert_refused(sparse::solve(device(), system, &b, Options::new()), Refusal::Breakdown, &["negative definite"]);
    }
}

#[test]
fn bad_scaling_high_contrast_and_small_time_steps_are_no_dirichlet_rows() {
    let (plain, mut random) = (Plate::new(Identity(1.0)).condensed::<f64>().0, Random(3));
    let size = plain.rows();
    let scales: Vec<f64> = (0..size).map(|_| 10f64.powf(random.uniform(-6.0, 6.0))).collect();
    let scaled = plain.triplets().map(|(row, column, value)| (row, column, scales[row] * scales[column] * value));
    let links = |weight: &dyn Fn(usize) -> f64| -> Vec<_> {
        let link = |(a, b, _)| [(a, b, -weight(a)), (b, a, -weight(a)), (a, a, weight(a)), (b, b, weight(a))];
        let lower = plain.triplets().filter(|entry| entry.0 > entry.1);
        lower.flat_map(link).chain((0..size).map(|row| (row, row, 1.0))).collect()
    };
    for entries in [scaled.collect(), links(&|row| scales[row]), links(&|row| if row < size / 2 { 1e-7 } else { 1.0 })]
    {
        let matrix = CsrMatrix::from_triplets(size, size, entries).unwrap();
        let b = vec![1.0; size];
        let failure = sparse::solve(device(), &matrix, &b, Options::new().max_iterations(3)).unwrap_err();
        let failure = failure.failure().unwrap();
        assert_eq!(failure.report().condensed_relative_residual, None);
        let x = reference::widen(failure.last_iterate::<f64>().unwrap());
        assert!(reference::distance(&x, &reference::iterate(&matrix, &b, true, 3)) < 1e-9);
    }
}
