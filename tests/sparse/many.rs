//! Several vectors at once.

use clathra::ndarray::Array2;
use clathra::num_complex::{Complex32, Complex64};
use clathra::sparse::{
    ConjugateGradient, CsrMatrix, Multigrid, Options, Preconditioner, Product, Shape, Status, System,
};
use clathra::{Base, DeviceArray, Error, Value};

use crate::common::random::Random;
use crate::common::{Refusal, assert_refused, device, few_or_many, plans_to_try, tries_every_plan};
use crate::endings::laplacian;
use crate::{epsilon, operator, random_entries, random_system, random_value, reference};

fn random_rows<T: Value>(rows: usize, length: usize) -> Array2<T> {
    let mut random = Random(3);
    Array2::from_shape_simple_fn((rows, length), || random_value(&mut random))
}

fn assert_products_match(rows: usize, columns: usize, count: usize) {
    let matrix = CsrMatrix::<f64>::from_triplets(rows, columns, random_entries(&mut Random(1), rows, columns)).unwrap();
    let resident = Base::new(device(), Product::new()).unwrap().load(&matrix).unwrap();
    let (shape, x) = (Shape::vectors(count), random_rows(count, columns));
    let expected: Vec<_> =
        x.rows().into_iter().flat_map(|x| reference::multiply(&matrix, &reference::widen(&x.to_vec()))).collect();
    let for_one = resident.plans(Shape::vector()).unwrap()[0];
    for plan in plans_to_try([resident.plans(shape).unwrap(), vec![for_one]].concat()) {
        let mut pinned = resident.pin_with(shape, plan).unwrap();
        let found = pinned.run_many(&x).unwrap().to_vec().unwrap();
        let mut own = DeviceArray::zeros(device(), [x.nrows(), found.len() / x.nrows()]).unwrap();
        pinned.run_into(&x, &mut own).unwrap();
        assert_eq!(own.to_vec().unwrap(), found);
        assert!(reference::distance(&reference::widen(&found), &expected) < 1e-14, "{plan}");
    }
}

#[test]
fn a_product_takes_more_vectors_than_go_together() {
    assert_products_match(301, 450, 11);
}

#[test]
fn small_products_pad_their_last_set_of_vectors() {
    assert_products_match(35, 40, 3);
}

/// The right-hand sides differ in scale and in the iterations that they need, and one is zero.
fn assert_each_is_solved_as_alone<T: Value>(
    system: System<'_, T>,
    matrix: &CsrMatrix<T>,
    count: usize,
    most_plans: usize,
) {
    let (size, rtol) = (matrix.rows(), 1000.0 * epsilon::<T>());
    let mut b = random_rows::<T>(count, size);
    b.row_mut(0).mapv_inplace(|value| value * T::from_complex(1e-20.into()));
    b.row_mut(1).fill(T::zero());
    let options = || Options::new().rtol(rtol).atol(1e-22).replace_residual_every(7);
    let resident = Base::new(device(), ConjugateGradient::new()).unwrap().load(system).unwrap();
    let alone: Vec<_> = b.rows().into_iter().map(|b| resident.run(b, options()).unwrap()).collect();
    for plan in plans_to_try(resident.plans(Shape::vectors(count)).unwrap()).into_iter().take(most_plans) {
        let mut solver = resident.pin_with(Shape::vectors(count), plan).unwrap();
        let reports = solver.run_many(&b, options()).unwrap();
        let x = solver.solution().to_vec().unwrap();
        for (number, (report, alone)) in reports.iter().zip(&alone).enumerate() {
            let own = &x[number * size..][..size];
            assert!(
                report.iterations.abs_diff(alone.report.iterations) <= 1,
                "{plan}: {report:?} for {:?}",
                alone.report
            );
            match number {
                0 => assert!(report.relative_residual > rtol && report.residual <= 1e-22, "{report:?}"),
                1 => assert!(own.iter().all(|&value| value == T::zero())),
                _ => assert!(
                    reference::relative_residual(matrix, own, &b.row(number).to_vec()) <= 1.02 * rtol,
                    "{plan}: {number}"
                ),
            }
        }
        let guess = Array2::from_shape_vec((count, size), x).unwrap();
        let again = solver.run_many(&b, Options::new().rtol(rtol).atol(1e-22).initial_guess(&guess)).unwrap();
        assert!(again.iter().all(|report| report.iterations == 0));
    }
}

#[test]
fn each_right_hand_side_is_solved_as_it_would_be_alone() {
    let (real, complex) =
        (random_system::<f64>(&mut Random(2), 333).0, random_system::<Complex32>(&mut Random(2), 77).0);
    assert_each_is_solved_as_alone(System::new(&real), &real, 11, usize::MAX);
    let plans = few_or_many(1, usize::MAX);
    assert_each_is_solved_as_alone(System::new(&real).preconditioner(Multigrid::new()), &real, 8, plans);
    if tries_every_plan() {
        assert_each_is_solved_as_alone(System::new(&complex), &complex, 3, few_or_many(3, usize::MAX));
        let (narrow, wide) =
            (random_system::<f32>(&mut Random(4), 90).0, random_system::<Complex64>(&mut Random(5), 90).0);
        assert_each_is_solved_as_alone(System::new(&narrow), &narrow, 5, plans);
        assert_each_is_solved_as_alone(System::new(&wide), &wide, 9, plans);
    }
    let identity = CsrMatrix::from_triplets(333, 333, (0..333).map(|i| (i, i, 1.0 / real.get(i, i)))).unwrap();
    let free =
        System::matrix_free(333, operator(&real).0).preconditioner(Preconditioner::Custom(operator(&identity).0));
    assert_each_is_solved_as_alone(free, &real, 3, plans);
}

#[test]
fn small_failures_leave_the_other_right_hand_sides_solved() {
    let (matrix, mut b) = (laplacian(9, 3.0), random_rows::<f64>(3, 9));
    b[(1, 4)] = f64::NAN;
    let resident = Base::new(device(), ConjugateGradient::new()).unwrap().load(&matrix).unwrap();
    for plan in plans_to_try(resident.plans(Shape::vectors(3)).unwrap()) {
        let mut solver = resident.pin_with(Shape::vectors(3), plan).unwrap();
        let Err(Error::Breakdown(failure)) = solver.run_many(&b, Options::new().rtol(0.01)) else { panic!("{plan}") };
        let statuses: Vec<_> = failure.reports().iter().map(|report| report.status).collect();
        assert_eq!(statuses, [Status::Converged, Status::NotFinite, Status::Converged]);
        assert!(failure.to_string().starts_with("right-hand side 1: "));
        assert!(
            reference::relative_residual(&matrix, &solver.solution().to_vec().unwrap()[18..], &b.row(2).to_vec())
                <= 0.01
        );
        assert_refused(solver.run(b.row(0), Options::new()), Refusal::InvalidInput, &["[3, 9]", "[9]"]);
    }
    let none = resident.pin(Shape::vectors(0)).unwrap().run_many(&random_rows::<f64>(0, 9), Options::new());
    assert_eq!(none.unwrap(), []);
}

#[test]
fn solutions_have_a_row_each_and_can_land_in_the_callers_array() {
    let (matrix, b) = (laplacian(9, 3.0), random_rows::<f64>(3, 9));
    let compiled = Base::new(device(), ConjugateGradient::new()).unwrap();
    let resident = compiled.load(System::new(&matrix).renumber(true)).unwrap();
    let (mut solver, mut x) = (resident.pin(Shape::vectors(3)).unwrap(), DeviceArray::zeros(device(), (4, 9)).unwrap());
    assert_eq!(solver.run_into(&b, Options::new(), &mut x.view_mut().leading(3).unwrap()).unwrap().len(), 3);
    let (rows, found) = (solver.solutions().unwrap().to_host().unwrap(), x.to_vec().unwrap());
    assert_eq!((rows.dim(), rows.as_slice().unwrap(), &found[27..]), ((3, 9), &found[..27], &[0.0; 9][..]));
    for (x, b) in rows.rows().into_iter().zip(b.rows()) {
        assert!(reference::relative_residual(&matrix, &x.to_vec(), &b.to_vec()) <= 1e-8);
    }
    assert_refused(solver.run_into(&b, Options::new(), &mut x), Refusal::InvalidInput, &["output", "[3, 9]", "[4, 9]"]);
    let failed = solver.run_into(&b, Options::new().max_iterations(1), &mut x.view_mut().leading(3).unwrap());
    assert_refused(failed, Refusal::NotConverged, &["limit"]);
    assert_eq!(x.to_vec().unwrap(), found);

    let mut one = DeviceArray::zeros(device(), 9).unwrap();
    resident.pin(Shape::vector()).unwrap().run_into(b.row(1), Options::new(), &mut one).unwrap();
    assert!(reference::relative_residual(&matrix, &one.to_vec().unwrap(), &b.row(1).to_vec()) <= 1e-8);
}

/// The right-hand sides stop after different iterations, one of them at once, and the limits cut every round short.
fn assert_delayed_updates_change_nothing<T: Value>(size: usize, limits: &[usize]) {
    let (matrix, mut b) = (random_system::<T>(&mut Random(2), size).0, random_rows::<T>(4, size));
    for (mut row, scale) in b.rows_mut().into_iter().zip([1.0, 0.0, 1e-3, 1e-4]) {
        row.mapv_inplace(|value| value * T::from_complex(scale.into()));
    }
    let resident = Base::new(device(), ConjugateGradient::new()).unwrap().load(&matrix).unwrap();
    let mut plans = resident.plans(Shape::vectors(4)).unwrap();
    plans.retain(|plan| !plan.interleaved);
    plans.dedup_by_key(|plan| plan.group_size);
    for mut plan in plans_to_try(plans) {
        let [mut plain, mut keeping] = [false, true].map(|keeps| {
            (plan.fused, plan.keeps_directions) = (false, keeps);
            resident.pin_with(Shape::vectors(4), plan).unwrap()
        });
        for &limit in limits {
            let [expected, found] = [&mut plain, &mut keeping].map(|solver| {
                let options = Options::new().rtol(0.0).atol(1e-4).max_iterations(limit).replace_residual_every(7);
                let result = solver.run_many(&b, options);
                let reports = result.unwrap_or_else(|error| error.failure().unwrap().reports().to_vec());
                let iterations = Vec::from_iter(reports.iter().map(|report| report.iterations));
                (iterations, reference::widen(&solver.solution().to_vec().unwrap()))
            });
            assert_eq!(found.0, expected.0, "{plan}");
            for (found, expected) in found.1.chunks(size).zip(expected.1.chunks(size)) {
                assert!(
                    found == expected || reference::distance(found, expected) <= 16.0 * epsilon::<T>(),
                    "{plan}, {limit}"
                );
            }
        }
    }
}

#[test]
#[ignore = "for make test-all"]
fn delayed_updates_change_nothing() {
    assert_delayed_updates_change_nothing::<f64>(333, &[1, 2, 3, 4, 5, 9, 100]);
    assert_delayed_updates_change_nothing::<Complex32>(77, &[6, 100]);
}

#[test]
fn small_systems_delay_updates() {
    assert_delayed_updates_change_nothing::<f64>(9, &[5]);
}
