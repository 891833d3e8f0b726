//! `Findchirp` on series whose peaks do not rise for many blocks, so that a wide device uses `cl/peaks/findchirp.cl`.

use std::sync::LazyLock;

use clathra::ndarray::Array2;
use clathra::num_complex::Complex32;
use clathra::peaks::{Mode, Peaks, Shape};
use clathra::{Base, Device, DeviceArray};

use crate::assert_modes_match;
use crate::common::random::Random;
use crate::common::{Refusal, assert_refused, device};

const ROWS: usize = 11;

/// The device under test, with so many compute units that every walk gives up after 16 blocks.
fn wide_device() -> Device {
    let mut wide = device().properties().clone();
    wide.compute_units = 1 << 24;
    device().imitate(&wide).unwrap()
}

/// One row of each shape. The first is constant, so that a walk gives up and the whole batch takes those kernels.
fn slopes(length: usize, window: usize) -> Array2<Complex32> {
    let mut random = Random(window as u64);
    Array2::from_shape_fn((ROWS, length), |(row, index)| {
        let (left, noise) = ((length - index) as f32, random.normal_pair().0 as f32);
        let tooth = |period: usize| (index % period) as f32 + (length / period - index / period) as f32;
        let magnitude = match row {
            0 => 2.0,
            1 => left,
            2 => left + noise * window as f32 / 8.0,
            // Saw-teeth whose peaks fall, a little longer and much shorter than a window.
            3 => tooth(window + 2),
            4 => tooth(window / 3 + 2),
            // Plateaus, and ties at random.
            5 => (left / (2.5 * window as f32)).ceil() + 1.0,
            6 => random.below(4) as f32,
            // Equal spikes with quiet chunks and blocks between them.
            7 => 2.0 * f32::from(random.below(window) < 2),
            8 => index as f32,
            9 => [noise, 3.0 * noise, f32::NAN, 1e30, f32::INFINITY][random.below(4 + usize::from(index % 50 == 0))],
            _ => left * 1e-30,
        };
        Complex32::new(magnitude, 0.0)
    })
}

fn assert_slopes_match(length: usize, window: usize) {
    static WIDE: LazyLock<Device> = LazyLock::new(wide_device);
    let mut thresholds = [1.5; ROWS];
    thresholds[ROWS - 1] = 1e-30 * length as f64 / 10.0;
    let series = slopes(length, window);
    for device in [device(), &WIDE] {
        assert_modes_match(device, &[Mode::Findchirp], &series, &thresholds, window, 3..length - 2);
    }
}

#[test]
fn series_that_never_rise_match_the_reference() {
    // Up to three levels of tables, and windows around the bitmap's words.
    for window in [1, 2, 3, 7, 33, 63, 64] {
        assert_slopes_match(70_000, window);
    }
    // Several chunks in a block, which need not divide it.
    for window in [4096, 8192, 9001] {
        assert_slopes_match(330_000, window);
    }
    for window in [35_000, 70_000] {
        assert_slopes_match(70_000, window);
    }
}

#[test]
fn a_row_may_end_around_the_longest_walk_or_a_table() {
    for blocks in [15, 16, 17, 18, 31, 32, 33, 64, 65, 1024, 1025] {
        for cut in [0, 6] {
            assert_slopes_match(5 + 7 * blocks - cut, 7);
        }
    }
}

#[test]
fn small_slopes_run_every_kernel() {
    assert_slopes_match(1100, 1);
    assert_slopes_match(1300, 37);
}

#[test]
fn only_a_series_that_never_rises_costs_more_launches_and_memory() {
    let (device, length, window) = (wide_device(), 1 << 20, 63);
    let mut series = vec![Complex32::new(2.0, 0.0); length];
    series[1000].re = 3.0;
    let series = DeviceArray::from_host(&device, &series).unwrap();
    let compiled = Base::new(&device, Peaks::new().mode(Mode::Findchirp)).unwrap();
    let mut peaks = compiled.pin(Shape::new(length, window)).unwrap();
    let mut run = |threshold: f64| {
        let before = device.usage();
        let indices = Vec::from_iter(peaks.run(&series, threshold).unwrap().iter().map(|trigger| trigger.index));
        let after = device.usage();
        assert_eq!(after.programs_built, before.programs_built);
        (indices, after.launches - before.launches, after.allocations - before.allocations)
    };
    let all = Vec::from_iter((0..960).step_by(window + 1).chain((1000..length).step_by(window + 1)));
    assert_eq!(run(2.5), (vec![1000], 2, 0));
    // The list of triggers grows too, and is filled again.
    assert!(run(1.0) == (all.clone(), 7, 3));
    assert!(run(1.0) == (all, 6, 0));
    assert_eq!(run(2.5), (vec![1000], 2, 0));
}

#[test]
fn lack_of_memory_is_named_and_the_next_run_works() {
    let mut small = wide_device().properties().clone();
    // Room for the series and the list of triggers, but not for the bitmap.
    small.global_memory_bytes = 4 << 20;
    let compiled = Base::new(&device().imitate(&small).unwrap(), Peaks::new().mode(Mode::Findchirp)).unwrap();
    let mut series = vec![Complex32::new(2.0, 0.0); 400_000];
    series[1000].re = 3.0;
    let mut peaks = compiled.pin(Shape::new(series.len(), 1)).unwrap();
    assert_refused(peaks.run(&series, 1.0), Refusal::OutOfMemory, &["findchirp", "raise the threshold"]);
    assert_eq!(peaks.run(&series, 2.5).unwrap()[0].index, 1000);
}
