//! Sparse matrices, their product and the solvers against their references.

mod boundary;
#[path = "../common/mod.rs"]
mod common;
mod constraints;
mod diagnosis;
mod dirichlet;
mod endings;
mod many;
mod methods;
mod ordering;
mod penalties;
mod preconditioners;
mod recovery;
mod reference;
mod setup;
mod systems;

use std::sync::{Arc, Mutex};

use clathra::num_complex::{Complex32, Complex64};
use clathra::sparse::{
    self, ConjugateGradient, CsrMatrix, Operator, Options, Preconditioner, Product, Shape, Storage, System,
};
use clathra::{Base, Real, Value};
use common::random::Random;
use common::{Refusal, assert_refused, device, few_or_many, plans_to_try, seeded, tries_every_plan};
use proptest::prelude::*;

fn epsilon<T: Value>() -> f64 {
    if T::Real::BITS == 64 { f64::EPSILON } else { f32::EPSILON.into() }
}

fn random_value<T: Value>(random: &mut Random) -> T {
    let (re, im) = random.normal_pair();
    T::from_complex(Complex64::new(re, im))
}

/// Rows of very different lengths: empty, short, and a few that are long.
fn random_entries<T: Value>(random: &mut Random, rows: usize, columns: usize) -> Vec<(usize, usize, T)> {
    let mut entries = Vec::new();
    for row in (0..rows).filter(|_| columns > 0) {
        let length = if row % 97 == 5 { columns } else { [0, 1, 3, 3, 11][random.below(5)] };
        entries.extend((0..length).map(|_| (row, random.below(columns), random_value(random))));
    }
    entries
}

/// Hermitian, with a dominant diagonal of uneven size.
fn random_system<T: Value>(random: &mut Random, size: usize) -> (CsrMatrix<T>, Vec<T>) {
    let (mut triplets, mut diagonal) = (Vec::new(), vec![1.0; size]);
    for (row, column, value) in random_entries::<T>(random, size, size).into_iter().filter(|entry| entry.0 != entry.1) {
        triplets.extend([(row, column, value), (column, row, T::from_complex(value.to_complex().conj()))]);
        [row, column].into_iter().for_each(|end| diagonal[end] += value.to_complex().norm());
    }
    triplets.extend(diagonal.into_iter().enumerate().map(|(row, value)| (row, row, T::from_complex(value.into()))));
    (CsrMatrix::from_triplets(size, size, triplets).unwrap(), (0..size).map(|_| random_value(random)).collect())
}

fn assert_products_match<T: Value>(rows: usize, columns: usize, seed: u64) {
    let mut random = Random(seed);
    let mut matrix = CsrMatrix::<T>::from_triplets(rows, columns, random_entries(&mut random, rows, columns)).unwrap();
    let x: Vec<T> = (0..columns).map(|_| random_value(&mut random)).collect();
    let resident = Base::new(device(), Product::new()).unwrap().load(&matrix).unwrap();
    matrix.values_mut().iter_mut().for_each(|value| *value = random_value(&mut random));
    let expected = reference::multiply(&matrix, &reference::widen(&x));
    for plan in plans_to_try(resident.plans(Shape::vector()).unwrap()) {
        let mut product = resident.pin_with(Shape::vector(), plan).unwrap();
        product.update(&matrix).unwrap();
        let error = reference::distance(&reference::widen(&product.run(&x).unwrap().to_vec().unwrap()), &expected);
        assert!(error <= 64.0 * epsilon::<T>(), "{plan}: {error:e}");
    }
}

fn assert_solves_match<T: Value>(size: usize, jacobi: bool, seed: u64) {
    let (matrix, b) = random_system::<T>(&mut Random(seed), size);
    let system =
        System::new(&matrix).preconditioner(if jacobi { Preconditioner::Jacobi } else { Preconditioner::None });
    let resident = Base::new(device(), ConjugateGradient::new()).unwrap().load(system).unwrap();
    let rtol = 200.0 * epsilon::<T>();
    for plan in plans_to_try(resident.plans(Shape::vector()).unwrap()) {
        let mut solver = resident.pin_with(Shape::vector(), plan).unwrap();
        let early = solver.run(&b, Options::new().max_iterations(3).replace_residual_every(2));
        let done = early.unwrap_or_else(|error| error.failure().unwrap().report().clone()).iterations;
        let error = reference::distance(
            &reference::widen(&solver.solution().to_vec().unwrap()),
            &reference::iterate(&matrix, &b, jacobi, done),
        );
        assert!(error <= 2000.0 * epsilon::<T>(), "{plan}: iterate {done} is off by {error:e}");

        let report = solver.run(&b, Options::new().rtol(rtol)).unwrap();
        let residual = reference::relative_residual(&matrix, &solver.solution().to_vec().unwrap(), &b);
        assert!(
            residual <= 1.02 * rtol && (residual - report.relative_residual).abs() <= 0.05 * rtol,
            "{plan}: {residual:e}, {report:?}"
        );
    }
}

/// One of the four value types. Each needs its own kernels, so `make test` takes only `f64` and `Complex32`.
fn value_type() -> impl Strategy<Value = usize> {
    proptest::sample::select(if tries_every_plan() { vec![0, 1, 2, 3] } else { vec![0, 3] })
}

proptest! {
    #![proptest_config(seeded(few_or_many(6, 30)))]

    #[test]
    fn every_product_plan_matches_the_reference(rows in 0..700usize, columns in 0..700usize, kind in value_type(), seed: u64) {
        let checks = [assert_products_match::<f64>, assert_products_match::<f32>, assert_products_match::<Complex64>, assert_products_match::<Complex32>];
        checks[kind](rows, columns, seed);
    }

    #[test]
    fn every_solver_plan_matches_the_reference(size in prop_oneof![1..40usize, 40..1500usize], kind in value_type(), jacobi: bool, seed: u64) {
        let checks = [assert_solves_match::<f64>, assert_solves_match::<f32>, assert_solves_match::<Complex64>, assert_solves_match::<Complex32>];
        checks[kind](size, jacobi, seed);
    }
}

/// An operator that multiplies on the device, and counts its calls.
fn operator<T: Value>(matrix: &CsrMatrix<T>) -> (Operator<T>, Arc<Mutex<usize>>) {
    let mut product = Base::new(device(), Product::new()).unwrap().load(matrix).unwrap().pin(Shape::vector()).unwrap();
    let calls = Arc::new(Mutex::new(0));
    let counter = calls.clone();
    let apply = Operator::new(move |x, y| {
        *counter.lock().unwrap() += 1;
        Ok(y.assign(product.run(x)?)?)
    });
    (apply, calls)
}

fn assert_own_operators_match_jacobi<T: Value>(size: usize, rtol: f64) {
    let (matrix, b) = random_system::<T>(&mut Random(7), size);
    let inverse = CsrMatrix::from_triplets(size, size, (0..size).map(|i| (i, i, T::one() / matrix.get(i, i)))).unwrap();
    let options = || Options::new().rtol(rtol);
    let built_in = sparse::solve(device(), &matrix, &b, options()).unwrap();
    let ((apply, calls), (precondition, _)) = (operator(&matrix), operator(&inverse));
    for system in [System::new(&matrix), System::matrix_free(size, apply)] {
        let system = system.preconditioner(Preconditioner::Custom(precondition.clone()));
        let resident = Base::new(device(), ConjugateGradient::new()).unwrap().load(system).unwrap();
        for plan in plans_to_try(resident.plans(Shape::vector()).unwrap()) {
            *calls.lock().unwrap() = 0;
            let mut solver = resident.pin_with(Shape::vector(), plan).unwrap();
            let report = solver.run(&b, options()).unwrap();
            assert_eq!(report.iterations, built_in.report.iterations, "{plan}");
            assert!(reference::relative_residual(&matrix, &solver.solution().to_vec().unwrap(), &b) <= rtol);
            assert!(*calls.lock().unwrap() <= report.iterations + 5);
        }
    }
}

#[test]
fn own_operators_and_preconditioners_match_the_built_in_ones() {
    assert_own_operators_match_jacobi::<f64>(601, 1e-9);
    if tries_every_plan() {
        assert_own_operators_match_jacobi::<Complex32>(77, 1e-4);
    }
}

#[test]
fn small_systems_run_every_kernel() {
    assert_products_match::<f64>(40, 300, 1);
    assert_own_operators_match_jacobi::<f64>(5, 0.1);
    let (matrix, b) = random_system::<Complex32>(&mut Random(1), 219);
    let resident = Base::new(device(), ConjugateGradient::new()).unwrap().load(&matrix).unwrap();
    for plan in plans_to_try(resident.plans(Shape::vector()).unwrap()) {
        let mut solver = resident.pin_with(Shape::vector(), plan).unwrap();
        assert!(solver.run(&b, Options::new().max_iterations(2).replace_residual_every(2)).is_err());
        assert!(
            reference::distance(
                &reference::widen(&solver.solution().to_vec().unwrap()),
                &reference::iterate(&matrix, &b, true, 2)
            ) < 1e-5
        );
    }
}

#[test]
fn a_large_system_spreads_over_many_work_groups() {
    let (matrix, b) = (endings::laplacian(300_001, 0.5), (0..300_001).map(|i| f64::from(i % 17)).collect::<Vec<_>>());
    let resident = Base::new(device(), ConjugateGradient::new()).unwrap().load(&matrix).unwrap();
    let plans = resident.plans(Shape::vector()).unwrap();
    assert!(plans.iter().any(|plan| matches!(plan.storage, Storage::SlicedEll { sort_window: 1, .. })));
    for plan in plans_to_try(plans) {
        let mut solver = resident.pin_with(Shape::vector(), plan).unwrap();
        solver.run(&b, Options::new()).unwrap();
        assert!(
            plan.groups > 1 && reference::relative_residual(&matrix, &solver.solution().to_vec().unwrap(), &b) <= 1e-8,
            "{plan}"
        );
    }
}

/// Rows of `block` x `block` blocks at these distances from the diagonal, or each at a random place within `scatter`.
fn assert_storage_matches(rows: usize, block: usize, distances: &[usize], scatter: usize) {
    let (mut random, nodes, mut triplets) = (Random(5), rows / block, Vec::new());
    for (node, distance) in (0..nodes).flat_map(|node| distances.iter().map(move |distance| (node, distance))) {
        let other = node + distance + random.below(scatter);
        let entries = (0..block * block).filter(|_| other < nodes && (node + distance) % 37 > 0);
        triplets
            .extend(entries.map(|k| (node * block + k / block, other * block + k % block, random.uniform(-1.0, 1.0))));
    }
    let matrix = CsrMatrix::from_triplets(rows, rows, triplets).unwrap();
    let x: Vec<f64> = (0..rows).map(|_| random_value(&mut random)).collect();
    let resident = Base::new(device(), Product::new()).unwrap().load(&matrix).unwrap();
    let is_sliced =
        |plan: &sparse::Plan| matches!(plan.storage, Storage::SlicedEll { block: found, .. } if found == block);
    let plan = resident.plans(Shape::vector()).unwrap().into_iter().find(is_sliced).unwrap();
    let found = resident.pin_with(Shape::vector(), plan).unwrap().run(&x).unwrap().to_vec().unwrap();
    assert!(
        reference::distance(&reference::widen(&found), &reference::multiply(&matrix, &reference::widen(&x))) < 1e-15,
        "{plan}"
    );
}

#[test]
#[ignore = "for make test-all"]
fn slices_hold_diagonals_short_and_wide_indices_and_blocks() {
    for (block, scatter) in [(1, 1), (1, 60_000), (1, 70_000), (2, 1), (3, 50), (4, 9), (6, 1)] {
        assert_storage_matches(150_000, block, &[0, 1, 5, 3000], scatter);
    }
}

/// The diagonals begin and end inside slices, and have gaps that x's infinities lie in.
fn assert_bands_match<T: Value>(rows: usize, columns: usize) {
    let mut random = Random(7);
    let positions =
        (0..rows).flat_map(|row| [-37, -1, 0, 2, 40].map(|distance| (row, row.wrapping_add_signed(distance))));
    let positions = positions.filter(|&(_, column)| column < columns && column % 61 != 60);
    let entries: Vec<_> = positions.map(|(row, column)| (row, column, random_value(&mut random))).collect();
    let matrix = CsrMatrix::<T>::from_triplets(rows, columns, entries).unwrap();
    let mut x: Vec<T> = (0..columns).map(|_| random_value(&mut random)).collect();
    x.iter_mut().skip(60).step_by(61).for_each(|value| *value = T::from_complex(f64::INFINITY.into()));
    let resident = Base::new(device(), Product::new()).unwrap().load(&matrix).unwrap();
    let mut plans = resident.plans(Shape::vector()).unwrap();
    plans.retain(|plan| plan.group_size == 1 && plan.storage != Storage::Csr);
    let y = resident.pin_with(Shape::vector(), plans[0]).unwrap().run(&x).unwrap().to_vec().unwrap();
    assert!(
        reference::distance(&reference::widen(&y), &reference::multiply(&matrix, &reference::widen(&x)))
            <= 8.0 * epsilon::<T>()
    );
}

#[test]
fn small_bands_have_a_plan_for_cpus() {
    assert_bands_match::<f64>(1003, 1003);
    if tries_every_plan() {
        assert_bands_match::<f32>(992, 1010);
    }
}

#[cfg(feature = "sprs")]
#[test]
fn sprs_matrices_come_in_either_order() {
    let by_columns = sprs::CsMat::new_csc((2, 3), vec![0, 1, 1, 3], vec![1, 0, 1], vec![1.0, 2.0, 3.0]);
    let expected = CsrMatrix::from_triplets(2, 3, [(1, 0, 1.0), (0, 2, 2.0), (1, 2, 3.0)]).unwrap();
    for matrix in [by_columns.to_csr(), by_columns] {
        assert_eq!(CsrMatrix::from_sprs(matrix.view()).unwrap(), expected);
    }
}

#[test]
fn an_infinity_in_x_reaches_only_the_rows_that_use_it() {
    let matrix = CsrMatrix::from_triplets(3, 3, [(0, 0, 1.0), (0, 1, 1.0), (0, 2, 1.0), (1, 1, 2.0)]).unwrap();
    let resident = Base::new(device(), Product::new()).unwrap().load(&matrix).unwrap();
    for plan in plans_to_try(resident.plans(Shape::vector()).unwrap()) {
        let mut product = resident.pin_with(Shape::vector(), plan).unwrap();
        let y = product.run(&[f64::INFINITY, 1.0, 1.0]).unwrap().to_vec().unwrap();
        assert_eq!(y, [f64::INFINITY, 2.0, 0.0], "{plan}");
    }
}

#[test]
fn csr_and_triplets_are_sorted_summed_and_checked() {
    let expected = [(0, 1, 2.0), (0, 2, 4.0), (2, 0, 0.0)];
    let from_csr = CsrMatrix::from_csr(3, 3, &[0i64, 3, 3, 4], &[2u8, 1, 2, 0], &[1.0, 2.0, 3.0, 0.0]).unwrap();
    assert!(from_csr.triplets().eq(expected));
    assert_eq!(CsrMatrix::from_triplets(3, 3, [(2, 0, 0.0), (0, 2, 1.0), (0, 1, 2.0), (0, 2, 3.0)]).unwrap(), from_csr);
    assert_eq!(from_csr.find_asymmetry(0.0), Some((0, 1)));

    let csr = |offsets: &[i32], columns: &[i32]| CsrMatrix::from_csr(2, 2, offsets, columns, &[1.0, 2.0]);
    assert_refused(csr(&[0, 2], &[0, 1]), Refusal::InvalidInput, &["3 offsets", "2"]);
    assert_refused(csr(&[1, 1, 2], &[0, 1]), Refusal::InvalidInput, &["offset 0 is 1"]);
    assert_refused(csr(&[0, 3, 2], &[0, 1]), Refusal::InvalidInput, &["offset 1 is 3"]);
    assert_refused(csr(&[0, 1, 1], &[0, 1]), Refusal::InvalidInput, &["offset 2 is 1"]);
    assert_refused(csr(&[0, 1, 2], &[0, -1]), Refusal::InvalidInput, &["entry 1", "-1", "out of range"]);
    assert_refused(csr(&[0, 1, 2], &[0]), Refusal::InvalidInput, &["2 columns"]);
    assert_refused(CsrMatrix::from_triplets(2, 3, [(2, 0, 1.0)]), Refusal::InvalidInput, &["(2, 0)", "2 x 3"]);
    assert_refused(CsrMatrix::<f32>::from_triplets(1 << 31, 1, []), Refusal::Unsupported, &["rows", "2147483648"]);
    assert_refused(sparse::multiply(device(), &from_csr, &[1.0; 2]), Refusal::InvalidInput, &["[3]", "[2]"]);
}
