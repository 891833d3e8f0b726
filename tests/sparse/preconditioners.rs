//! Block Jacobi, Chebyshev and multigrid.

use clathra::Base;
use clathra::Value;
use clathra::ndarray::Array2;
use clathra::num_complex::{Complex32, Complex64};
use clathra::sparse::{self, ConjugateGradient, CsrMatrix, Multigrid, Options, Preconditioner, Shape, System};

use crate::common::random::Random;
use crate::common::{Refusal, assert_refused, device, plans_to_try, tries_every_plan};
use crate::endings::laplacian;
use crate::{random_system, random_value, reference};

/// The five-point Laplacian on `side`² nodes. Each edge along x carries `along_x`, and walls pull with `wall`.
pub fn grid<T: Value>(side: usize, along_x: Complex64, wall: f64) -> CsrMatrix<T> {
    let mut triplets = Vec::new();
    for node in 0..side * side {
        for (step, weight, place) in [(1, along_x, node % side), (side, Complex64::ONE, node / side)] {
            let (other, size) = (node + step, Complex64::from(weight.norm()));
            triplets.extend((place == 0 || place + 1 == side).then_some((node, node, wall * size)));
            if place + 1 < side {
                triplets.extend([
                    (node, node, size),
                    (other, other, size),
                    (node, other, -weight),
                    (other, node, -weight.conj()),
                ]);
            }
        }
    }
    CsrMatrix::from_triplets(side * side, side * side, triplets).unwrap().map(T::from_complex)
}

/// The most iterations of any plan, each of which must solve a random system that has a solution.
pub fn iterations<T: Value>(matrix: &CsrMatrix<T>, preconditioner: impl Into<Preconditioner<T>>, rtol: f64) -> usize {
    let mut random = Random(1);
    let x: Vec<T> = (0..matrix.rows()).map(|_| random_value(&mut random)).collect();
    let b: Vec<T> = reference::multiply(matrix, &reference::widen(&x)).into_iter().map(T::from_complex).collect();
    let system = System::new(matrix).preconditioner(preconditioner);
    let resident = Base::new(device(), ConjugateGradient::new()).unwrap().load(system).unwrap();
    let solve = |plan| {
        let mut solver = resident.pin_with(Shape::vector(), plan).unwrap();
        let report = solver.run(&b, Options::new().rtol(rtol)).unwrap();
        assert!(
            reference::relative_residual(matrix, &solver.solution().to_vec().unwrap(), &b) <= 1.02 * rtol,
            "{plan}"
        );
        report.iterations
    };
    plans_to_try(resident.plans(Shape::vector()).unwrap()).into_iter().map(solve).max().unwrap()
}

#[test]
fn block_jacobi_inverts_its_blocks() {
    let (full, _) = random_system::<Complex64>(&mut Random(4), 103);
    let blocks =
        CsrMatrix::from_triplets(103, 103, full.triplets().filter(|entry| entry.0 / 25 == entry.1 / 25)).unwrap();
    assert_eq!(iterations(&blocks.map(|value| value.re), Preconditioner::BlockJacobi(25), 1e-6), 1);
    if tries_every_plan() {
        assert_eq!(iterations(&blocks, Preconditioner::BlockJacobi(25), 1e-6), 1);
    }
    let lines = grid::<f64>(24, 100.0.into(), 1.0);
    assert!(
        5 * iterations(&lines, Preconditioner::BlockJacobi(24), 1e-9)
            < iterations(&lines, Preconditioner::Jacobi, 1e-9)
    );
}

#[test]
fn chebyshev_divides_the_iterations_by_about_its_steps() {
    let matrix = grid::<f64>(40, Complex64::ONE, 1.0);
    let jacobi = iterations(&matrix, Preconditioner::Jacobi, 1e-9);
    assert!(iterations(&matrix, Preconditioner::Chebyshev(1), 1e-9).abs_diff(jacobi) <= 2);
    assert!(4 * iterations(&matrix, Preconditioner::Chebyshev(6), 1e-9) < jacobi);
}

#[test]
fn multigrid_needs_few_iterations_whatever_the_size_precision_and_scale() {
    for side in [10, 50, 200] {
        let matrix = grid::<f64>(side, Complex64::ONE, 1.0);
        let (single, double) = [true, false]
            .map(|allows| iterations(&matrix, Multigrid::new().allow_single_precision(allows), 1e-10))
            .into();
        assert!(double <= 16 && single <= double + 1, "{side}: {single} and {double} iterations");
    }
    assert!(
        iterations(&grid::<f64>(50, Complex64::ONE, 1.0).map(|value| value * 1e-170), Multigrid::new(), 1e-10) <= 16
    );
    if tries_every_plan() {
        assert!(
            iterations(&grid::<f32>(50, Complex64::ONE, 1.0).map(|value| value * 1e20), Multigrid::new(), 1e-5) <= 8
        );
    }
}

#[test]
fn multigrid_takes_singular_anisotropic_and_diagonal_matrices() {
    let free = grid::<f64>(60, Complex64::ONE, 0.0);
    let with_strays =
        free.triplets().chain([(3601, 3601, 1.0), (3602, 3602, 1.0), (3601, 3602, -1.0), (3602, 3601, -1.0)]);
    assert!(iterations(&CsrMatrix::from_triplets(3603, 3603, with_strays).unwrap(), Multigrid::new(), 1e-10) <= 18);
    for along_x in [30.0, 1e3, 1e-6] {
        assert!(iterations(&grid::<f64>(60, along_x.into(), 1.0), Multigrid::new(), 1e-10) <= 20, "{along_x}");
    }
    let diagonal = CsrMatrix::from_triplets(500, 500, (0..500).map(|i| (i, i, 1.0 + i as f64))).unwrap();
    assert!(iterations(&diagonal, Multigrid::new(), 1e-10) <= 2);
    assert_eq!(iterations(&CsrMatrix::<f64>::from_triplets(1, 1, [(0, 0, 2.0)]).unwrap(), Multigrid::new(), 1e-6), 1);
    let empty = CsrMatrix::<f64>::from_triplets(0, 0, []).unwrap();
    assert!(
        sparse::solve(device(), System::new(&empty).preconditioner(Multigrid::new()), &[], Options::new())
            .unwrap()
            .x
            .is_empty()
    );
}

#[test]
#[ignore = "for make test-all"]
fn complex_near_null_vectors_tell_multigrid_what_is_smooth() {
    // The phase on each edge moves the smooth vectors from constants to a wave.
    let (side, phase) = (60, 2.0);
    let matrix = grid::<Complex64>(side, Complex64::cis(phase), 1.0);
    let wave = Array2::from_shape_fn((side * side, 1), |(node, _)| Complex64::cis(-phase * (node % side) as f64));
    let informed = iterations(&matrix, Multigrid::new().near_null(&wave), 1e-10);
    assert!(informed <= 16 && 2 * informed < iterations(&matrix, Multigrid::new(), 1e-10), "{informed}");
    let narrow = wave.mapv(Complex32::from_complex);
    assert!(iterations(&matrix.map(Complex32::from_complex), Multigrid::new().near_null(&narrow), 1e-5) <= 8);
}

#[test]
fn near_null_vectors_may_repeat_or_vanish() {
    // Two unknowns at each node.
    let scalar = grid::<f64>(40, Complex64::ONE, 1.0);
    let pairs = scalar
        .triplets()
        .flat_map(|(i, j, value)| (0..4).map(move |k| (2 * i + k / 2, 2 * j + k % 2, value * [2.0, 1.0, 1.0, 3.0][k])));
    let modes = Array2::from_shape_fn((3200, 4), |(row, mode)| f64::from(mode < 3 && row % 2 == mode % 2));
    assert!(
        iterations(&CsrMatrix::from_triplets(3200, 3200, pairs).unwrap(), Multigrid::new().near_null(&modes), 1e-10)
            <= 20
    );
}

#[test]
fn bad_settings_and_diagonals_are_named() {
    let (matrix, compiled) = (laplacian(300, 0.0), Base::new(device(), ConjugateGradient::new()).unwrap());
    for (preconditioner, part) in [
        (Preconditioner::BlockJacobi(0), "size of a block"),
        (Preconditioner::Chebyshev(0), "Chebyshev steps"),
        (Multigrid::new().strength(f64::NAN).into(), "strength"),
        (Multigrid::new().near_null(&Array2::ones((2, 300))).into(), "[2, 300]"),
        (Multigrid::new().near_null(&Array2::from_elem((300, 1), f64::NAN)).into(), "finite"),
    ] {
        assert_refused(
            compiled.load(System::new(&matrix).preconditioner(preconditioner)),
            Refusal::InvalidInput,
            &[part],
        );
    }
    let negative = CsrMatrix::from_triplets(300, 300, matrix.triplets().chain([(17, 17, -3.0)])).unwrap();
    for preconditioner in
        [Preconditioner::None, Preconditioner::BlockJacobi(4), Preconditioner::Chebyshev(3), Multigrid::new().into()]
    {
        let result =
            sparse::solve(device(), System::new(&negative).preconditioner(preconditioner), &[1.0; 300], Options::new());
        assert_refused(result, Refusal::Breakdown, &["diagonal is -1 in row 17"]);
    }
}
