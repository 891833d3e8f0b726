//! The peak finder against its reference and known answers.

#[path = "../common/mod.rs"]
mod common;
mod findchirp;
mod reference;

use std::ops::Range;

use clathra::ndarray::{Array2, Array3, s};
use clathra::num_complex::Complex32;
use clathra::peaks::{self, Mode, Peaks, Plan, Shape, Squaring};
use clathra::{Base, Device, DeviceArray, Value};
use common::random::Random;
use common::{Refusal, assert_refused, device, plans_to_try, seeded, tries_every_plan};
use proptest::prelude::*;

/// Kinds of series that the modes treat differently: noise, ties, slopes, a constant, rare spikes, and extreme values.
const KINDS: usize = 6;

fn batch(kind: usize, seed: u64, shape: (usize, usize)) -> Array2<Complex32> {
    let mut random = Random(seed);
    Array2::from_shape_fn(shape, |(_, index)| {
        let (re, im) = random.normal_pair();
        let (re, im) = match kind {
            0 => (re, im),
            1 => (random.below(3) as f64, random.below(2) as f64),
            2 => (3.0 - 3.0 * (index % 997) as f64 / 997.0, 0.05 * im),
            3 => (2.0, 0.0),
            4 => (if random.below(200) == 0 { 9.0 * re } else { 0.0 }, 0.0),
            _ => ([re, re, re, re, f64::NAN, f64::INFINITY, 1e30, 1e-22][random.below(8)], im),
        };
        Complex32::new(re as f32, im as f32)
    })
}

fn assert_plans_match(series: &Array2<Complex32>, thresholds: &[f64], window: usize, range: Range<usize>) {
    assert_modes_match(device(), Mode::ALL, series, thresholds, window, range);
}

fn assert_modes_match(
    device: &Device,
    modes: &[Mode],
    series: &Array2<Complex32>,
    thresholds: &[f64],
    window: usize,
    range: Range<usize>,
) {
    let shape = Shape::new(series.ncols(), window).rows(series.nrows()).range(range.clone());
    let bits = |value: Complex32| (value.re.to_bits(), value.im.to_bits());
    for &mode in modes {
        let mut expected = Vec::new();
        for (row, &threshold) in thresholds.iter().enumerate() {
            let searched = series.slice(s![row, range.clone()]).to_vec();
            let found = reference::triggers(&searched, threshold, window, mode);
            expected.extend(found.into_iter().map(|index| (row, range.start + index, bits(searched[index]))));
        }
        let compiled = Base::new(device, Peaks::new().mode(mode).squaring(Squaring::RoundFirst)).unwrap();
        for plan in plans_to_try(compiled.plans(shape.clone()).unwrap()) {
            let triggers = compiled.pin_with(shape.clone(), plan).unwrap().run(series, thresholds).unwrap();
            let found: Vec<_> =
                triggers.iter().map(|trigger| (trigger.row, trigger.index, bits(trigger.value))).collect();
            assert!(
                found == expected,
                "{mode}, window {window}, {plan}: {} triggers for {}",
                found.len(),
                expected.len()
            );
        }
    }
}

/// A series that is shorter than the window or a chunk needs a program for its own length, so `make test` has few.
fn lengths() -> impl Strategy<Value = usize> {
    let [short, medium]: [Range<usize>; 2] = if tries_every_plan() { [0..40, 0..2000] } else { [0..9, 2100..4000] };
    prop_oneof![short, medium, 9000..30_000usize]
}

proptest! {
    #![proptest_config(seeded(150))]

    #[test]
    fn every_mode_matches_the_reference(
        (kind, seed) in (0..KINDS, any::<u64>()),
        length in lengths(),
        // These ranges share a few programs.
        window in prop_oneof![1..9usize, 33..65usize, 2049..12_000usize, Just(usize::MAX)],
        thresholds in prop::collection::vec(0.0..3.5f64, 1..4),
        (cut_start, cut_end) in prop_oneof![Just((0, 0)), (0..20usize, 0..20usize)],
    ) {
        let start = cut_start.min(length);
        let range = start..length.saturating_sub(cut_end).max(start);
        assert_plans_match(&batch(kind, seed, (thresholds.len(), length)), &thresholds, window, range);
    }
}

/// The series times 2^exponent, rounded once.
fn scaled(series: &Array2<Complex32>, exponent: i32) -> Array2<Complex32> {
    series.mapv(|z| Complex32::from_complex(z.to_complex() * 2f64.powi(exponent)))
}

#[test]
fn series_of_any_magnitude_match_the_reference() {
    // Around each magnitude at which samples or their squares overflow or underflow, or the scans change their method.
    for exponent in [-147, -135, -126, -110, -95, -80, -75, -63, -50, -31, 19, 29, 63, 70, 94, 125] {
        for (kind, window) in [(0, 37), (1, 37), (0, 2100)] {
            let series = scaled(&batch(kind, 3, (4, 4500)), exponent);
            let thresholds = [2.3 * 2f64.powi(exponent), 2f64.powi(exponent), 0.0, 2.3];
            assert_plans_match(&series, &thresholds, window, 2..4500);
        }
    }
}

#[test]
fn one_series_may_span_all_magnitudes() {
    let mut random = Random(4);
    let mut any = || f32::from_bits(random.below(1 << 32) as u32);
    let mut series = Array2::from_shape_simple_fn((9, 3000), || Complex32::new(any(), any()));
    // Quiet stretches, so that small samples are peaks too.
    series.indexed_iter_mut().for_each(|((_, index), z)| *z = z.scale(0.5f32.powi((index / 150 * 7) as i32)));
    (series[(7, 9)], series[(8, 9)]) = (Complex32::new(f32::MAX, f32::MAX), Complex32::new(f32::INFINITY, 0.0));
    let thresholds = [0.0, 1e-300, 1e-42, 1e-25, 1.0, 1e25, f64::INFINITY, 4e38, 1e300];
    for window in [2, 37] {
        assert_plans_match(&series, &thresholds, window, 0..3000);
    }
}

#[test]
fn the_louder_sample_wins_where_squares_overflow_or_underflow() {
    for size in [1e-43, 1e-24, 1e21, 1e37] {
        let series = [0., 6., 0., 0., 7., 9., 0., 5., 0.].map(|magnitude| (magnitude * size) as f32);
        for threshold in [0.0, 5.5 * size] {
            assert_eq!(indices(Peaks::new(), &series, threshold, 3), [5], "{size:e}");
        }
        // This mode needs no window.
        assert_eq!(indices(Peaks::new().mode(Mode::Threshold), &series, 5.5 * size, 0), [1, 4, 5], "{size:e}");
    }
}

#[test]
fn the_list_grows_no_further_than_the_largest_allocation() {
    let mut small = device().properties().clone();
    small.max_allocation_bytes = 1 << 20;
    let compiled = Base::new(&device().imitate(&small).unwrap(), Peaks::new().mode(Mode::Threshold)).unwrap();
    let mut peaks = compiled.pin(Shape::new(70_000, 0)).unwrap();
    let rising = Vec::from_iter((0..70_000).map(|index| Complex32::new(index as f32, 0.0)));
    assert!(peaks.run(&rising, 4999.5).unwrap().iter().map(|trigger| trigger.index).eq(5000..70_000));
    assert_refused(peaks.run(&rising, 0.5), Refusal::OutOfMemory, &["69999 triggers", "raise the threshold"]);
    assert_eq!(peaks.run(&rising, 69_998.5).unwrap().len(), 1);
}

#[test]
fn small_series_run_every_kernel() {
    assert_plans_match(&scaled(&batch(0, 1, (2, 301)), -130), &[0.0, 1e-39], 37, 3..300);
    assert_plans_match(&batch(0, 1, (2, 301)), &[1.5, 2.5], 37, 3..300);
    assert_plans_match(&batch(2, 2, (1, 9000)), &[2.98], 4200, 0..9000);
}

fn indices(peaks: Peaks, magnitudes: &[f32], threshold: f64, window: usize) -> Vec<usize> {
    let series: Vec<_> = magnitudes.iter().map(|&re| Complex32::new(re, 0.0)).collect();
    let mut pinned = Base::new(device(), peaks).unwrap().pin(Shape::new(series.len(), window)).unwrap();
    pinned.run(&series, threshold).unwrap().iter().map(|trigger| trigger.index).collect()
}

#[test]
fn the_modes_differ_as_documented() {
    // Blocks of three, with peaks 5, 5, none, 4, 6, 6 and 2.
    let series = [0., 5., 5., 5., 0., 0., 0., 1., 0., 4., 0., 0., 0., 0., 6., 6., 0., 3., 2.];
    for (mode, expected) in [
        (Mode::Threshold, &[1, 2, 3, 9, 14, 15, 17, 18][..]),
        (Mode::WindowMax, &[1, 3, 9, 14, 15, 18]),
        (Mode::Symmetric, &[14]),
        (Mode::SymmetricKeepTies, &[1, 3, 14, 15]),
        (Mode::Distance, &[1, 3, 9, 14, 15, 18]),
        (Mode::Findchirp, &[1, 9, 14, 18]),
    ] {
        assert_eq!(indices(Peaks::new().mode(mode), &series, 1.0, 3), expected, "{mode}");
        assert_eq!(mode.to_string().parse::<Mode>().unwrap(), mode);
    }
    assert_eq!(indices(Peaks::new(), &series, 1.0, 3), [14]);
    assert_eq!(indices(Peaks::new().mode(Mode::Distance), &[0., 0., 4., 0., 6., 0.], 1.0, 3), [4]);
}

#[test]
fn the_two_squarings_differ_in_the_last_bit() {
    let rounds_up = |&t: &f64| t as f32 * t as f32 > (t * t) as f32;
    let threshold = (1..100).map(|step| 5.0 + f64::from(step) / 100.0).find(rounds_up).unwrap();
    let count = |peaks: Peaks| indices(peaks, &[threshold as f32], threshold, 1).len();
    for (mode, by_default) in [(Mode::Symmetric, 0), (Mode::Threshold, 1), (Mode::Findchirp, 1)] {
        let peaks = Peaks::new().mode(mode);
        let counts = [peaks, peaks.squaring(Squaring::RoundFirst), peaks.squaring(Squaring::SquareFirst)].map(count);
        assert_eq!(counts, [by_default, 0, 1], "{mode}");
    }
}

#[test]
fn powers_are_rounded_without_a_fused_multiply_add() {
    // On a circle, rounding alone decides each block's peak.
    let circle = Array2::from_shape_fn((1, 4000), |(_, index)| Complex32::from_polar(3.0, index as f32));
    assert!(circle.iter().any(|z| z.re.mul_add(z.re, z.im * z.im) != z.norm_sqr()));
    assert_plans_match(&circle, &[3.0], 40, 0..4000);
}

#[test]
fn the_list_grows_until_every_trigger_fits_and_an_empty_one_costs_a_small_copy() {
    let (device, length) = (device().reopen().unwrap(), 300_000);
    let series = DeviceArray::from_host(&device, &vec![Complex32::new(2.0, 0.0); length]).unwrap();
    let compiled = Base::new(&device, Peaks::new().mode(Mode::Threshold)).unwrap();
    // On an untried runtime, the check of the compiler has downloaded its answers.
    let before = device.usage().bytes_to_host;
    let mut peaks = compiled.pin(Shape::new(length, 1)).unwrap();
    assert!(peaks.run(&series, 2.0).unwrap().is_empty());
    assert!(device.usage().bytes_to_host - before <= 256);
    for _ in 0..2 {
        assert!(peaks.run(&series, 1.0).unwrap().iter().map(|trigger| trigger.index).eq(0..length));
    }
}

#[test]
#[ignore = "for make test-all"]
fn one_launch_keeps_no_triggers_from_the_run_before() {
    let (blocks, window) = (5000, 256);
    let rising = Vec::from_iter((0..blocks * window).map(|index| Complex32::new((index / window) as f32, 0.0)));
    let compiled = Base::new(device(), Peaks::new().mode(Mode::WindowMax)).unwrap();
    let shape = Shape::new(rising.len(), window);
    let plans = compiled.plans(shape.clone()).unwrap();
    let plan = *plans.iter().find(|plan| matches!(plan, Plan::Blocks { .. })).unwrap();
    let mut peaks = compiled.pin_with(shape.clone(), plan).unwrap();
    // The third run overfills the list.
    for first_loud in [4990, 4997, 1, 5000, 2000] {
        let triggers = peaks.run(&rising, first_loud as f64 - 0.5).unwrap();
        assert!(triggers.iter().map(|trigger| trigger.index).eq((first_loud..blocks).map(|block| block * window)));
    }
    let walking = Base::new(device(), Peaks::new().mode(Mode::Findchirp)).unwrap();
    assert_refused(walking.pin_with(shape, plan), Refusal::Unsupported, &["one launch", "findchirp"]);
}

#[test]
fn more_rows_than_a_grid_axis_holds_each_keep_their_threshold() {
    let series =
        Array2::from_shape_fn((70_000, 8), |(row, index)| Complex32::new(f32::from(index == row % 8) * 2.0, 0.0));
    let mut peaks = Base::new(device(), Peaks::new()).unwrap().pin(Shape::of(series.shape(), 8).unwrap()).unwrap();
    for parity in [0, 1] {
        let thresholds: Vec<f64> = (0..70_000).map(|row| if row % 2 == parity { 1.0 } else { 3.0 }).collect();
        let triggers = peaks.run(&series, &thresholds).unwrap();
        assert!(
            triggers
                .iter()
                .map(|trigger| (trigger.row, trigger.index))
                .eq((parity..70_000).step_by(2).map(|row| (row, row % 8)))
        );
    }
}

#[test]
fn bad_input_is_named_and_empty_input_is_accepted() {
    let series = Array2::<Complex32>::zeros((2, 10));
    assert_refused(peaks::find(device(), &series, 1.0, 0), Refusal::InvalidInput, &["window", "0"]);
    assert_refused(peaks::find(device(), &series, f64::NAN, 4), Refusal::InvalidInput, &["threshold", "NaN"]);
    assert_refused(peaks::find(device(), &series, -1.0, 4), Refusal::InvalidInput, &["threshold", "-1"]);
    assert_refused(peaks::find(device(), &series, &[1.0; 3], 4), Refusal::InvalidInput, &["2 thresholds", "3"]);
    assert_refused(peaks::find(device(), &Array3::zeros((1, 2, 3)), 1.0, 4), Refusal::InvalidInput, &["[1, 2, 3]"]);
    assert_refused("loudest".parse::<Mode>(), Refusal::InvalidInput, &["loudest", "findchirp"]);
    let compiled = Base::new(device(), Peaks::new()).unwrap();
    assert_refused(compiled.pin(Shape::new(10, 4).range(5..11)), Refusal::InvalidInput, &["5..11", "10 samples"]);
    assert_refused(compiled.pin(Shape::new(1 << 31, 4)), Refusal::Unsupported, &["2147483648"]);
    assert_refused(compiled.pin(Shape::new(1 << 20, 1).rows(1 << 20)), Refusal::Unsupported, &["number of windows"]);
    assert_refused(
        compiled.pin(Shape::new(20, 4)).unwrap().run(&series, 1.0),
        Refusal::InvalidInput,
        &["[1, 20]", "[2, 10]"],
    );
    for shape in [(0, 10), (3, 0)] {
        assert_eq!(peaks::find(device(), &Array2::zeros(shape), 1.0, 4).unwrap(), []);
    }
}
