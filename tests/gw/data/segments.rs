//! The layout of segments, their spectra, and the choice of their PSDs.

use std::ops::Range;

use clathra::gw::{Average, Psd, PsdSource, Segmentation, Segments, Truncation, Welch};
use clathra::num_complex::Complex64;
use proptest::prelude::*;

use super::{RATE, START, assert_close, assert_same_filter, precisions, reference, strain, white_strain};
use crate::common::{device, seeded};

/// Each segment's beginning and its searched range, in seconds.
fn layout(segmentation: Segmentation, seconds: usize) -> Vec<(f64, Range<f64>)> {
    let segments = segmentation.split(&strain(vec![0.0; seconds * 128])).unwrap();
    let time = |samples: usize| samples as f64 / RATE;
    segments.iter().map(|one| (time(one.first_sample), time(one.searched.start)..time(one.searched.end))).collect()
}

#[track_caller]
fn assert_spectrum(segments: &Segments, segment: usize, samples: &[f64], tolerance: f64) {
    let parts =
        |bins: &[Complex64], scale: f64| Vec::from_iter(bins.iter().flat_map(|z| [z.re, z.im]).map(|x| x * scale));
    assert_close(&parts(segments.spectrum(segment), RATE), &parts(&reference::dft(samples), 1.0), tolerance);
}

#[test]
fn the_layout_is_that_of_pycbc() {
    let usual = Segmentation::new(256.0, 80.0, 16.0);
    assert_eq!(layout(usual, 496), [(0.0, 80.0..214.0), (134.0, 80.0..214.0), (240.0, 108.0..240.0)]);
    assert_eq!(layout(usual, 256), [(0.0, 80.0..240.0)]);
    assert_eq!(layout(usual, 257), [(0.0, 80.0..161.0), (1.0, 160.0..240.0)]);
    assert_eq!(layout(usual, 416), [(0.0, 80.0..240.0), (160.0, 80.0..240.0)]);

    let between = |start: f64, end: f64| usual.trigger_times(Some(START + start), Some(START + end));
    assert_eq!(layout(between(100.0, 401.0), 496), [(20.0, 80.0..231.0), (161.0, 90.0..240.0)]);
    assert_eq!(layout(between(300.0, 310.0), 496), [(70.0, 230.0..240.0)]);
    assert_eq!(layout(between(80.0, 480.0), 496), layout(usual, 496));
    assert_eq!(layout(usual.trigger_times(Some(START + 400.0), None), 496), [(240.0, 160.0..240.0)]);
}

proptest! {
    #![proptest_config(seeded(300))]

    #[test]
    fn every_sample_is_searched_once_and_clear_of_the_pads(
        (start_pad, end_pad, spare) in (0..250usize, 0..250usize, 0..3000usize),
        (from, share) in (0.0..1.0, 0.0..1.0),
    ) {
        let (possible, time) = (512 + spare - start_pad - end_pad, |samples: usize| samples as f64 / RATE);
        let skipped = (from * possible as f64) as usize;
        let (first, count) = (start_pad + skipped, 1 + (share * (possible - skipped) as f64) as usize);
        let segmentation = Segmentation::new(4.0, time(start_pad), time(end_pad))
            .trigger_times(Some(START + time(first)), Some(START + time(first + count)));
        let mut next = first;
        for segment in segmentation.split(&strain(vec![0.0; 512 + spare])).unwrap() {
            let Range { start, end } = segment.searched;
            prop_assert!(start_pad <= start && start < end && end <= 512 - end_pad && segment.first_sample <= spare);
            prop_assert_eq!(segment.first_sample + start, next);
            next += end - start;
        }
        prop_assert_eq!(next, first + count);
    }
}

#[test]
fn each_segment_has_its_spectrum_and_the_estimate_that_overlaps_it_most() {
    let (input, segmentation) = (white_strain(1, 150), Segmentation::new(32.0, 10.0, 2.0));
    // The pieces' count and length, the samples in an estimate, where those in use begin, and who takes which.
    let cases: [(_, _, _, &[usize], _); 4] = [
        (Some(31), 4, 8192, &[0, 2752, 5504, 11_008], [0, 0, 1, 2, 2, 3, 3]),
        (None, 4, 19_200, &[0], [0; 7]),
        // Estimates shorter than a segment, most of which go unused.
        (Some(7), 4, 2048, &[0, 2856, 5712, 8568, 10_472, 13_328, 15_232], [0, 1, 2, 3, 4, 5, 6]),
        // Pieces longer than a segment.
        (Some(3), 64, 16_384, &[0, 2816], [0, 0, 0, 0, 0, 1, 1]),
    ];
    for (device, tolerance) in precisions() {
        for (count, seconds, span, starts, numbers) in cases {
            let welch = Welch::new(seconds as f64, seconds as f64 / 2.0);
            let source = PsdSource::Welch(count.map_or(welch, |count| welch.segments(count)));
            let plain = segmentation.apply(device, &input, &source, 15.0).unwrap();
            let truncated =
                segmentation.truncation(2.0, Truncation::Hann).apply(device, &input, &source, 15.0).unwrap();
            assert_eq!(Vec::from_iter(plain.segments().iter().map(|segment| segment.psd)), numbers);
            assert_eq!((plain.psds().len(), plain.segments()), (starts.len(), truncated.segments()));
            for (number, &start) in starts.iter().enumerate() {
                let part = &input.samples()[start..start + span];
                let estimate = reference::welch(part, RATE, 128 * seconds, 64 * seconds, Average::Median);
                let expected = reference::interpolate(&estimate, 2049);
                assert_close(plain.psds()[number].values(), &expected, tolerance);
                let expected = reference::truncate(&expected, 256, 480, true);
                assert_same_filter(truncated.psds()[number].values(), &expected, tolerance);
            }
            for (number, segment) in plain.segments().iter().enumerate() {
                assert_spectrum(&plain, number, &input.samples()[segment.first_sample..][..4096], tolerance);
            }
        }
    }
}

#[test]
fn a_table_or_a_fixed_psd_serves_all_segments() {
    let (input, segmentation) = (white_strain(2, 60), Segmentation::new(32.0, 10.0, 2.0));
    let (frequencies, values) = (vec![5.0, 20.0, 64.0], vec![9e-46, 1e-46, 2e-46]);
    let table = Psd::from_table(&frequencies, &values, 2049, 1.0 / 32.0, 15.0).unwrap();
    let segments = segmentation.apply(device(), &input, &PsdSource::Table { frequencies, values }, 15.0).unwrap();
    assert!(segments.psds() == [table] && segments.segments().iter().all(|segment| segment.psd == 0));
    assert_eq!((segments.length(), segments.sample_rate(), segments.delta_f()), (4096, RATE, 1.0 / 32.0));
    assert_eq!((segments.start_time(), segments.f_low(), segments.start_pad()), (START, 15.0, 10.0));
    assert_eq!(segments.searched_times(), START + 10.0..START + 58.0);

    // It is coarser than the segments' bins, zero below the cutoff, and goes on past their Nyquist frequency.
    let coarse: Vec<f64> = (0..200).map(|bin| if bin < 15 { 0.0 } else { 1e-46 * f64::from(bin) }).collect();
    let fixed = PsdSource::Fixed(Psd::new(&coarse[..], 1.0).unwrap());
    let segments = segmentation.truncation(0.0, Truncation::Hard).apply(device(), &input, &fixed, 15.0).unwrap();
    assert_close(segments.psds()[0].values(), &reference::interpolate(&coarse[..65], 2049), 1e-15);
}

#[test]
fn a_segment_that_would_begin_before_the_strain_is_filled_with_zeros() {
    let (input, source) = (white_strain(3, 60), PsdSource::Welch(Welch::new(4.0, 2.0)));
    let early = Segmentation::new(32.0, 10.0, 2.0).trigger_times(Some(START + 12.0), Some(START + 20.0));
    assert_eq!(layout(early, 60), [(0.0, 12.0..20.0)]);
    let segments = early.apply(device(), &input, &source, 15.0).unwrap();
    assert_eq!(segments.searched_times(), START + 12.0..START + 20.0);
    assert_spectrum(&segments, 0, &[&input.samples()[..22 * 128], &[0.0; 1280]].concat(), precisions()[0].1);
}
