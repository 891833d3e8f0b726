//! The solver's renumbering of the unknowns, which the caller must not see.

use clathra::ndarray::Array2;
use clathra::num_complex::Complex64;
use clathra::sparse::{
    ConjugateGradient, CsrMatrix, Multigrid, Options, Preconditioner, Shape, Storage, System, solve,
};
use clathra::{Base, Value};

use crate::common::random::Random;
use crate::common::{Refusal, assert_refused, device, tries_every_plan};
use crate::endings::laplacian;
use crate::{random_system, reference};

fn assert_it_is_invisible<T: Value>(size: usize) {
    let (matrix, b) = random_system::<T>(&mut Random(1), size);
    let compiled = Base::new(device(), ConjugateGradient::new()).unwrap();
    let mut solver = compiled.load(System::new(&matrix).renumber(true)).unwrap().pin(Shape::vector()).unwrap();
    let mut steps = solver.start(&b, Options::new()).unwrap();
    for done in 1..3 {
        steps.step().unwrap();
        let found = reference::widen(&steps.solution().to_vec().unwrap());
        assert!(reference::distance(&found, &reference::iterate(&matrix, &b, true, done)) < 1e-13);
    }

    // The same pattern with another diagonal, and b for a guess.
    let raised = |(row, column, value): (usize, usize, T)| {
        (row, column, if row == column { value + T::from_complex((row as f64).into()) } else { value })
    };
    let matrix = CsrMatrix::from_triplets(size, size, matrix.triplets().map(raised)).unwrap();
    solver.update(&matrix).unwrap();
    solver.run(&b, Options::new().initial_guess(&b).max_iterations(0)).unwrap_err();
    assert_eq!(solver.solution().to_vec().unwrap(), b);
    solver.run(&b, Options::new().max_iterations(2)).unwrap_err();
    let found = reference::widen(&solver.solution().to_vec().unwrap());
    assert!(reference::distance(&found, &reference::iterate(&matrix, &b, true, 2)) < 1e-13);
    for other in [size - 1, size, size + 1] {
        assert_refused(
            solver.update(&random_system::<T>(&mut Random(2), other).0),
            Refusal::InvalidInput,
            &["positions"],
        );
    }
}

#[test]
fn small_renumbered_systems_step_guess_and_update_in_the_callers_order() {
    assert_it_is_invisible::<f64>(23);
    if tries_every_plan() {
        assert_it_is_invisible::<Complex64>(10);
    }
}

#[test]
fn every_preconditioner_and_several_right_hand_sides_come_out_in_order() {
    let (matrix, b) = random_system::<f64>(&mut Random(3), 500);
    let (compiled, ones) = (Base::new(device(), ConjugateGradient::new()).unwrap(), Array2::ones((500, 1)));
    let system =
        |preconditioner: Preconditioner<f64>| System::new(&matrix).preconditioner(preconditioner).renumber(true);
    let [plain, with_vectors] = [Multigrid::new(), Multigrid::new().near_null(&ones)].map(Preconditioner::from);
    for preconditioner in
        [Preconditioner::Chebyshev(3), Preconditioner::BlockJacobi(4), plain.clone(), with_vectors.clone()]
    {
        let x = solve(device(), system(preconditioner), &b, Options::new()).unwrap().x;
        assert!(reference::relative_residual(&matrix, &x, &b) <= 1e-8);
    }
    assert_refused(
        compiled.load(system(plain)).unwrap().update(system(with_vectors)),
        Refusal::InvalidInput,
        &["near-null", "renumbered"],
    );

    let many = Array2::from_shape_fn((11, 500), |(vector, row)| b[(row + vector) % 500]);
    let mut solver = compiled.load(system(Preconditioner::Jacobi)).unwrap().pin(Shape::vectors(11)).unwrap();
    solver.run_many(&many, Options::new()).unwrap();
    for (x, b) in solver.solution().to_vec().unwrap().chunks(500).zip(many.rows()) {
        assert!(reference::relative_residual(&matrix, x, &b.to_vec()) <= 1e-8);
    }
}

#[test]
fn a_shuffled_chain_is_found_to_be_banded() {
    let (size, mut random) = (70_000, Random(4));
    let mut numbers = Vec::from_iter(0..size);
    random.shuffle(&mut numbers);
    let chain = laplacian(size, 0.5);
    let shuffled = chain.triplets().map(|(row, column, value)| (numbers[row], numbers[column], value));
    let matrix = CsrMatrix::from_triplets(size, size, shuffled).unwrap();
    let compiled = Base::new(device(), ConjugateGradient::new()).unwrap();
    let is_banded = |system: System<'_, f64>| {
        let plans = compiled.load(system).unwrap().plans(Shape::vector()).unwrap();
        plans.iter().any(|plan| plan.group_size == 1 && plan.storage != Storage::Csr)
    };
    assert!(is_banded(System::new(&matrix)) && !is_banded(System::new(&matrix).renumber(false)));
    let b = Vec::from_iter((0..size).map(|_| random.uniform(-1.0, 1.0)));
    assert!(
        reference::relative_residual(&matrix, &solve(device(), &matrix, &b, Options::new()).unwrap().x, &b) <= 1e-8
    );
}
