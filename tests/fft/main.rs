//! The Fourier transform against a reference in at least twice its precision.

#[path = "../common/mod.rs"]
mod common;
mod dft;
mod grid;
mod reference;

use clathra::fft::{self, Direction, Fft, Plan, Shape};
use clathra::ndarray::{Array2, array};
use clathra::num_complex::{Complex, Complex32, Complex64};
use clathra::{Base, DeviceArray, Real};
use common::random::Random;
use common::{Refusal, assert_refused, device, few_or_many, plans_to_try, seeded, tries_every_plan};
use proptest::prelude::*;
use rustfft::FftPlanner;

/// Tries the plans that `is_wanted` picks by their rank and kind.
fn assert_plans_match<T: Real>(
    rows: usize,
    length: usize,
    direction: Direction,
    is_wanted: impl Fn(usize, &Plan) -> bool,
) {
    let mut random = Random(length as u64);
    let mut value = || T::from_f64(random.uniform(-1.0, 1.0));
    let input = Array2::from_shape_simple_fn((rows, length), || Complex::new(value(), value()));
    let to_double = |value: &Complex<T>| Complex64::new(value.re.into(), value.im.into());
    let mut expected: Vec<_> = input.iter().map(to_double).collect();
    match (T::BITS, direction) {
        (32, Direction::Forward) => FftPlanner::new().plan_fft_forward(length).process(&mut expected),
        (32, Direction::Inverse) => FftPlanner::new().plan_fft_inverse(length).process(&mut expected),
        (_, Direction::Forward) => reference::transform_rows(&mut expected, length, -1.0),
        (_, Direction::Inverse) => reference::transform_rows(&mut expected, length, 1.0),
    }

    let compiled = Base::new(device(), Fft::<T>::new()).unwrap();
    let plans = compiled.plans(input.dim()).unwrap().into_iter().enumerate();
    for (_, plan) in plans_to_try(plans.filter(|(rank, plan)| is_wanted(*rank, plan)).collect()) {
        let found = compiled.pin_with(input.dim(), plan).unwrap().run(&input, direction).unwrap().to_vec().unwrap();
        let errors = found.iter().zip(&expected).map(|(found, expected)| (to_double(found) - expected).norm());
        // The outputs' magnitude is about the square root of the length.
        let error = errors.max_by(f64::total_cmp).unwrap() / (length as f64).sqrt() / T::epsilon().into();
        assert!(error < 16.0, "f{}, {rows} x {length}, {plan}: off by {error} epsilon", T::BITS);
    }
}

fn has_groups(_: usize, plan: &Plan) -> bool {
    matches!(plan, Plan::Groups { .. })
}

proptest! {
    #![proptest_config(seeded(60))]

    /// This kernel is not compiled for each length, so many lengths cost little.
    #[test]
    fn vectors_match_for_any_length(exponent in 0.0..17f64, rows in 1..40usize, is_forward: bool) {
        let length = fft::next_length(exponent.exp2() as usize).unwrap();
        let (rows, direction) = (rows.min(200_000 / length), if is_forward { Direction::Forward } else { Direction::Inverse });
        assert_plans_match::<f32>(rows, length, direction, |rank, plan| !has_groups(rank, plan));
        // Shorter lengths need three more programs.
        if length > 2048 || tries_every_plan() {
            assert_plans_match::<f64>(rows, length, direction, |rank, plan| !has_groups(rank, plan));
        }
    }
}

#[test]
fn errors_do_not_build_up_over_many_stages_of_odd_radix() {
    for length in [3usize.pow(9), 5usize.pow(6), 7usize.pow(5), 9600] {
        assert_plans_match::<f64>(3, length, Direction::Inverse, |rank, _| rank == 0);
    }
}

#[test]
#[ignore = "for make test-all"]
fn groups_match_for_each_kind_of_length() {
    for (rows, length) in [(3, 1), (300, 7), (37, 210), (3, 6561), (2, 8192), (3, 8232), (2, 1 << 20)] {
        assert_plans_match::<f32>(rows, length, Direction::Forward, has_groups);
    }
    for (rows, length) in [(5, 500), (2, 1 << 15)] {
        assert_plans_match::<f64>(rows, length, Direction::Inverse, has_groups);
    }
}

proptest! {
    #![proptest_config(seeded(few_or_many(2, 12)))]

    #[test]
    #[ignore = "for make test-all"]
    fn groups_match_for_any_length(exponent in 1.0..21f64, rows in 1..4usize) {
        assert_plans_match::<f32>(rows, fft::next_length(exponent.exp2() as usize).unwrap(), Direction::Inverse, has_groups);
    }
}

#[test]
fn a_transform_may_take_three_passes() {
    assert_plans_match::<f32>(1, 7usize.pow(7), Direction::Forward, |rank, _| rank == 0);
}

#[test]
#[ignore = "for make test-all"]
fn the_longest_transforms_match() {
    assert_plans_match::<f32>(1, fft::LONGEST, Direction::Forward, |rank, _| rank == 0);
    assert_plans_match::<f64>(1, fft::LONGEST / 2, Direction::Inverse, |rank, _| rank == 0);
    assert_plans_match::<f32>(1, 7usize.pow(8), Direction::Inverse, |rank, _| rank == 0);
}

#[test]
fn small_transforms_run_every_kernel() {
    assert_plans_match::<f32>(3, 420, Direction::Forward, |_, _| true);
    assert_plans_match::<f64>(1, 4200, Direction::Inverse, |_, _| true);
}

#[test]
fn strain_sized_and_huge_series_round_as_ordinary_ones_do() {
    let mut random = Random(1);
    let input = Array2::from_shape_simple_fn((3, 420), || Complex32::new(random.uniform(-1.0, 1.0) as f32, 0.5));
    let (compiled, shape) = (Base::new(device(), Fft::<f32>::new()).unwrap(), Shape::new(420).rows(3));
    for plan in plans_to_try(compiled.plans(shape).unwrap()) {
        let mut pinned = compiled.pin_with(shape, plan).unwrap();
        let expected = pinned.run(&input, Direction::Forward).unwrap().to_host().unwrap();
        for scale in [2f32.powi(-85), 2f32.powi(100)] {
            let found = pinned.run(&(&input * scale), Direction::Forward).unwrap().to_host().unwrap();
            assert_eq!(found, &expected * scale, "{plan}");
        }
    }
}

#[test]
fn a_pinned_transform_builds_and_allocates_nothing_and_keeps_its_input() {
    let device = device().reopen().unwrap();
    let values = array![[1.0, 2.0, 0.0, 0.0], [0.0, 0.0, 3.0, 0.0]].mapv(Complex32::from);
    let input = DeviceArray::from_host(&device, &values).unwrap();
    let mut pinned = Base::new(&device, Fft::<f32>::new()).unwrap().pin(Shape::of(input.shape()).unwrap()).unwrap();
    let before = device.usage();
    let spectrum = pinned.run(&input, Direction::Forward).unwrap().to_host().unwrap();
    assert_eq!(spectrum[[0, 1]], Complex32::new(1.0, -2.0));
    assert_eq!(pinned.run(&spectrum, Direction::Inverse).unwrap().to_host().unwrap(), (&values * 4.0).into_dyn());
    assert_eq!(
        (device.usage().programs_built, device.usage().allocations),
        (before.programs_built, before.allocations)
    );
    assert_eq!(input.to_host().unwrap(), values);
    assert_refused(pinned.run(values.row(0), Direction::Forward), Refusal::InvalidInput, &["[2, 4]", "[4]"]);
}

#[test]
fn unsupported_lengths_name_the_nearest_supported_ones_and_empty_input_is_accepted() {
    let compiled = Base::new(device(), Fft::<f32>::new()).unwrap();
    assert_refused(compiled.pin(Shape::new(1001)), Refusal::Unsupported, &["1001", "1000 and 1008"]);
    assert_refused(compiled.pin(Shape::new(1 << 25)), Refusal::Unsupported, &["at most 2^24", "is 16777216"]);
    assert_eq!([0, 11, fft::LONGEST + 1].map(fft::next_length), [Some(1), Some(12), None]);
    for shape in [(0, 8), (3, 0)] {
        assert_eq!(
            fft::transform(device(), &Array2::<Complex32>::zeros(shape), Direction::Forward).unwrap().dim(),
            shape
        );
    }
}

#[test]
fn transforms_chain_through_the_callers_arrays() {
    let series = [1.0, 2.0, 0.0, -1.0].map(Complex::<f32>::from);
    let mut pinned = Base::new(device(), Fft::<f32>::new()).unwrap().pin(Shape::new(4).rows(1)).unwrap();
    let [mut spectrum, mut back, mut short] = [4, 4, 3].map(|length| DeviceArray::zeros(device(), length).unwrap());
    pinned.run_into(&series, Direction::Forward, &mut spectrum).unwrap();
    pinned.run_into(&spectrum, Direction::Inverse, &mut back).unwrap();
    assert_eq!(back.to_vec().unwrap(), series.map(|value| 4.0 * value));
    assert_refused(pinned.run_into(&series, Direction::Forward, &mut short), Refusal::InvalidInput, &["[3]", "[4]"]);
}

#[test]
fn pinning_takes_the_dim_of_a_series_or_a_batch() {
    let compiled = Base::new(device(), Fft::<f32>::new()).unwrap();
    let batch = array![[1.0, 2.0], [3.0, 5.0], [0.0, 1.0]].mapv(Complex32::from);
    let expected = array![[3.0, -1.0], [8.0, -2.0], [1.0, -1.0]].mapv(Complex32::from);
    let series = DeviceArray::from_host(device(), batch.row(1)).unwrap();
    let (mut many, mut one) = (compiled.pin(batch.dim()).unwrap(), compiled.pin(series.dim()).unwrap());
    assert_eq!(many.run(&batch, Direction::Forward).unwrap().to_host().unwrap(), expected.view().into_dyn());
    assert_eq!(one.run(&series, Direction::Forward).unwrap().to_host().unwrap(), expected.row(1).into_dyn());
}
