//! Welch's method, interpolation, tables and truncation.

use clathra::gw::{Average, Psd, Truncation, Welch};

use super::{RATE, SIGMA, assert_close, assert_same_filter, noise, precisions, reference, strain, white_strain};
use crate::common::device;

const AVERAGES: [Average; 3] = [Average::Median, Average::Mean, Average::MedianMean];

#[test]
fn welch_matches_its_definition() {
    let input = strain(noise(1, 5001));
    // The length and the stride, the count if one is asked for, and the samples that are used.
    let cases = [
        (512, 256, None, 69..4933),
        (512, 256, Some(7), 1477..3525),
        (512, 256, Some(2), 2117..2885),
        (512, 128, None, 5..4997),
        (512, 1024, None, 709..4293),
        // Lengths that the FFT does not take directly.
        (254, 128, None, 6..4996),
        (255, 128, Some(10), 1797..3204),
    ];
    for (device, tolerance) in precisions() {
        for ((length, stride, count, used), average) in cases.iter().flat_map(|case| AVERAGES.map(|a| (case, a))) {
            let welch = Welch::new(*length as f64 / RATE, *stride as f64 / RATE).average(average);
            let psd = count.map_or(welch, |count| welch.segments(count)).estimate(device, &input).unwrap();
            assert_eq!(psd.delta_f(), RATE / *length as f64);
            let expected = reference::welch(&input.samples()[used.clone()], RATE, *length, *stride, average);
            assert_close(psd.values(), &expected, tolerance);
        }
    }
}

#[test]
fn white_noise_has_its_level_over_several_batches() {
    // 2,099 pieces, so the last batch is not full.
    let input = white_strain(2, 4200);
    for average in AVERAGES {
        let psd = Welch::new(4.0, 2.0).average(average).estimate(device(), &input).unwrap();
        let level = psd.values()[1..256].iter().sum::<f64>() / 255.0 / (2.0 * SIGMA * SIGMA / RATE);
        assert!((level - 1.0).abs() < 0.01, "{average}: {level}");
        // From 1,000 pieces on, the median's bias is taken as its limit.
        let tolerance = if average == Average::Mean { precisions()[0].1 } else { 1e-3 };
        assert_close(psd.values(), &reference::welch(input.samples(), RATE, 512, 256, average), tolerance);
    }
}

#[test]
fn interpolation_is_linear_and_keeps_notches() {
    let psd = Psd::new([4.0, 2.0, f64::INFINITY, 1.0, 3.0], 1.0).unwrap();
    let notch = f64::INFINITY;
    assert_eq!(
        psd.interpolate(0.5).unwrap(),
        Psd::new([4.0, 3.0, 2.0, notch, notch, notch, 1.0, 2.0, 3.0], 0.5).unwrap()
    );
    assert_eq!(psd.interpolate(4.0).unwrap().values(), [4.0, 3.0]);
    assert_eq!(psd.interpolate(1.5).unwrap().values(), [4.0, notch, 1.0, 3.0]);
    assert_eq!(psd.interpolate(1.0).unwrap(), psd);
}

#[test]
fn a_table_is_interpolated_as_power_laws() {
    let law = |frequency: f64| 1e-46 * (frequency / 20.0).powi(if frequency < 20.0 { -4 } else { 2 });
    // As PSDs are often saved: from 0 Hz, with zeros below the band. One row is repeated.
    let frequencies = [0.0, 3.0, 9.0, 20.0, 20.0, 33.3, 100.0];
    let values = frequencies.map(|frequency| if frequency < 9.0 { 0.0 } else { law(frequency) });
    let psd = Psd::from_table(&frequencies, &values, 129, 0.5, 10.2).unwrap();
    let expected: Vec<f64> = (0..129).map(|bin| law(f64::from(bin.max(20)) / 2.0)).collect();
    assert_close(psd.values(), &expected, 1e-14);

    // A table may begin at a cutoff that lies inside a bin, and end with a notch or with a zero at the last bin.
    let table = |frequencies: &[f64], values: &[f64]| Psd::from_table(frequencies, values, 6, 1.0, 1.5).unwrap();
    let notch = f64::INFINITY;
    assert_eq!(table(&[1.5, 2.0, 3.0, 9.0], &[7.0, 5.0, 4.0, notch]).values(), [7.0, 7.0, 5.0, 4.0, notch, notch]);
    assert_eq!(
        table(&[0.5, 1.5, 2.0, 3.0, 4.0, 5.0], &[0.0, 7.0, 5.0, 4.0, 3.0, 0.0]).values()[1..5],
        [7.0, 5.0, 4.0, 3.0]
    );
}

#[test]
fn truncation_matches_its_definition() {
    let mut values: Vec<f64> = noise(3, 257).iter().map(|value| value * value + SIGMA * SIGMA).collect();
    (values[0], values[100], values[256]) = (0.0, f64::INFINITY, 0.0);
    let psd = Psd::new(&values[..], 0.25).unwrap();
    for (device, tolerance) in precisions() {
        for (seconds, window) in [(1.0, Truncation::Hann), (0.5, Truncation::Hard), (4.0, Truncation::Hann)] {
            let truncated = psd.truncate(device, seconds, 10.1, window).unwrap();
            let expected = reference::truncate(&values, (seconds * RATE) as usize, 40, window == Truncation::Hann);
            assert_same_filter(truncated.values(), &expected, tolerance);
        }
    }
}

#[test]
fn the_choices_have_the_names_of_the_options() {
    assert_eq!(["median", "mean", "median-mean"].map(|name| name.parse::<Average>().unwrap()), AVERAGES);
    assert_eq!(["hann", "hard"].map(|name| name.parse::<Truncation>().unwrap()), [Truncation::Hann, Truncation::Hard]);
}
