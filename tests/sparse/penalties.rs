//! Penalties that are not confined to the diagonal, or that are too small to fix their unknown.

use clathra::Value;
use clathra::ndarray::{Axis, stack};
use clathra::num_complex::Complex64;
use clathra::sparse::{self, CsrMatrix, Multigrid, Options, Preconditioner, Shape, Solution, Status, System};

use crate::common::{device, plans_to_try, tries_every_plan};
use crate::constraints::Constraint::{BoundaryMass, Diagonal, Lid, PeriodicJump, Supports, Ties, TiesWithoutGap};
use crate::constraints::{ARC, Constrained, Constraint};
use crate::dirichlet::load;
use crate::endings::laplacian;

const SINGULAR: [Constraint; 6] = [Ties, TiesWithoutGap, PeriodicJump, Supports(0.5), Supports(2e-4), ARC];

fn solve<T: Value>(plate: Constrained, preconditioner: &Preconditioner<T>) -> clathra::Result<Solution<Vec<T>>> {
    let (matrix, b) = plate.system::<T>();
    sparse::solve(device(), System::new(&matrix).preconditioner(preconditioner.clone()), &b, Options::new())
}

#[track_caller]
fn assert_solves<T: Value>(plate: Constrained, preconditioner: &Preconditioner<T>, limit: f64) {
    let solution =
        solve(plate, preconditioner).unwrap_or_else(|error| panic!("{plate:?}, {preconditioner:?}: {error}"));
    plate.assert_solved(&solution.x, limit);
}

#[test]
fn a_definite_penalty_of_any_size_leaves_x_right() {
    for constraint in [Diagonal, BoundaryMass, Lid] {
        for penalty in [2e2, 9e2, 1e4, 1e8, 1e12, 1e16, 1e30] {
            let plate = Constrained::new(constraint, penalty);
            assert_solves::<f64>(plate, &Preconditioner::Jacobi, 3e-7);
            assert_solves::<f64>(plate, &Multigrid::new().into(), 3e-7);
            assert_solves::<f32>(plate, &Preconditioner::Jacobi, 3e-4);
            if tries_every_plan() {
                assert_solves::<Complex64>(plate, &Preconditioner::Jacobi, 3e-7);
            }
        }
    }
}

#[test]
fn ties_and_supports_are_solved_as_far_as_their_rounding_allows() {
    for constraint in SINGULAR {
        for (penalty, limit) in [(1e3, 1e-6), (1e4, 1e-6), (1e6, 1e-6), (1e8, 1e-6), (1e9, 1e-5)] {
            for preconditioner in [Preconditioner::Jacobi, Multigrid::new().into()] {
                assert_solves::<f64>(Constrained::new(constraint, penalty), &preconditioner, limit);
            }
        }
    }
}

#[test]
fn a_constraint_that_erases_the_other_terms_is_named() {
    for (constraint, penalty) in SINGULAR.into_iter().flat_map(|own| [1e16, 1e20, 1e30].map(|penalty| (own, penalty))) {
        let (plate, narrow) = (Constrained::new(constraint, penalty), Constrained::new(constraint, penalty.sqrt()));
        let errors = [
            solve::<f64>(plate, &Preconditioner::Jacobi).map(drop),
            solve::<f64>(plate, &Multigrid::new().into()).map(drop),
            solve::<f32>(narrow, &Preconditioner::Jacobi).map(drop),
        ];
        for error in errors.map(|result| result.expect_err(&format!("{plate:?}"))) {
            assert!(error.failure().is_some() && error.to_string().contains("lower the penalty"), "{plate:?}: {error}");
        }
    }
}

#[test]
fn near_the_limit_of_a_precision_x_is_right_or_the_penalty_is_named() {
    fn assert_right_or_named<T: Value>(plate: Constrained, limit: f64) {
        match solve::<T>(plate, &Preconditioner::Jacobi) {
            Ok(solution) => plate.assert_solved(&solution.x, limit),
            Err(error) => assert!(error.to_string().contains("lower the penalty"), "{plate:?}: {error}"),
        }
    }
    for (constraint, power) in SINGULAR.into_iter().flat_map(|own| (0..5).map(move |power| (own, power))) {
        assert_right_or_named::<f64>(Constrained::new(constraint, 1e10 * 10f64.powi(power)), 1e-4);
        assert_right_or_named::<f32>(Constrained::new(constraint, 1e3 * 10f64.powi(power)), 2e-3);
    }
}

#[test]
fn guesses_replacements_and_updates_work_with_coupled_penalties() {
    let plates =
        [(BoundaryMass, 0.0), (BoundaryMass, 1e30), (Lid, 1e10)].map(|(own, size)| Constrained::new(own, size));
    let systems = plates.map(|plate| plate.system::<f64>());
    let mut solver = load(System::new(&systems[0].0).renumber(true)).pin(Shape::vector()).unwrap();
    for (plate, (matrix, b)) in plates.iter().zip(&systems).skip(1) {
        solver.update(matrix).unwrap();
        for options in [Options::new().warm_start(), Options::new().replace_residual_every(50), Options::new()] {
            assert!(solver.run(b, options).unwrap().condensed_relative_residual.unwrap() <= 1e-8);
            plate.assert_solved(&solver.solution().to_vec().unwrap(), 3e-7);
        }
        assert_eq!(solver.run(b, Options::new().warm_start()).unwrap().iterations, 0);
    }
}

#[test]
fn small_boundary_masses_solve_several_right_hand_sides() {
    let plates = [BoundaryMass, Lid].map(|constraint| Constrained { side: 5, ..Constrained::new(constraint, 1e12) });
    let [(matrix, first), (_, second)] = plates.map(|plate| plate.system::<f64>());
    let (resident, b) = (load(&matrix), stack![Axis(0), first, second, vec![0.0; 25]]);
    for plan in plans_to_try(resident.plans(Shape::vectors(3)).unwrap()) {
        let mut solver = resident.pin_with(Shape::vectors(3), plan).unwrap();
        solver.run_many(&b, Options::new()).unwrap();
        let x = solver.solutions().unwrap().to_host().unwrap();
        plates.iter().zip(x.rows()).for_each(|(plate, x)| plate.assert_solved(&x.to_vec(), 3e-7));
        assert_eq!(x.row(2).to_vec(), [0.0; 25]);
    }
}

/// The stiff part floats, so rounding keeps the residual above the tolerance there too.
#[test]
fn a_stiff_material_is_no_penalty() {
    let link = |(a, b, _): (usize, usize, f64)| {
        let weight = if (30..60).contains(&a) { 1e9 } else { 1.0 };
        [(a, b, -weight), (b, a, -weight), (a, a, weight), (b, b, weight)]
    };
    let chain = laplacian(90, 0.0);
    let links = chain.triplets().filter(|entry| entry.0 > entry.1).flat_map(link);
    let matrix = CsrMatrix::from_triplets(90, 90, links.chain([(0, 0, 1.0)])).unwrap();
    let error = sparse::solve(device(), &matrix, &[1.0; 90], Options::new().max_iterations(100_000)).unwrap_err();
    assert_eq!(error.failure().unwrap().report().status, Status::Stagnation);
    assert!(!error.to_string().contains("penalty"), "{error}");
}
