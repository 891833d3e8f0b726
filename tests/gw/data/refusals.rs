//! Bad strain and bad settings get an error that says what to change.

use std::fmt::Debug;

use clathra::gw::{Autogating, Average, Conditioning, Gate, Psd, PsdSource, Segmentation, Strain, Truncation, Welch};

use super::{RATE, START, noise, strain, white_strain};
use crate::common::{Refusal, assert_refused, device};

#[track_caller]
fn refused<T: Debug>(result: clathra::Result<T>, parts: &[&str]) {
    assert_refused(result, Refusal::InvalidInput, parts);
}

fn welch() -> PsdSource {
    PsdSource::Welch(Welch::new(4.0, 2.0))
}

fn usual() -> Segmentation {
    Segmentation::new(32.0, 10.0, 2.0)
}

#[test]
fn a_gap_is_named_with_the_longest_clean_stretch() {
    let mut samples = noise(1, 1280);
    samples[256..384].fill(f64::NAN);
    let new = |samples: &[f64]| Strain::new(samples, RATE, START);
    refused(new(&samples), &["a gap", "GPS 1200000002 to 1200000003", "GPS 1200000003 to 1200000010"]);
    samples[512..].fill(f64::INFINITY);
    refused(new(&samples), &["2 gaps", "GPS 1200000002 to 1200000003", "GPS 1200000000 to 1200000002"]);
    refused(new(&samples[256..384]), &["all of it"]);
    refused(new(&[0.0, 1e200]), &["1e200", "1200000000.0078125"]);
    refused(new(&[]), &["at least 1 sample"]);
}

#[test]
fn conditioning_names_the_setting_at_fault() {
    let input = white_strain(2, 40);
    refused(input.between(START - 1.0, START + 5.0), &["1199999999", "spans 1200000000 to 1200000040"]);
    refused(input.between(START, START + 41.0), &["1200000041", "spans 1200000000 to 1200000040"]);
    refused(input.between(START + 5.0, START + 4.0), &["after the start"]);
    refused(input.resample(50.0), &["divide", "128 Hz", "take 64 or 42.6"]);
    refused(input.resample(256.0), &["divide", "take 128"]);
    refused(input.resample(0.25), &["needs 10242", "5120"]);
    refused(input.high_pass(64.0), &["Nyquist frequency of 64 Hz"]);
    refused(input.gate(&[Gate::new(START, -1.0, 0.0)]), &["width", "-1"]);

    let (apply, new) = (|conditioning: Conditioning| conditioning.apply(device(), &input), Conditioning::new);
    refused(apply(new().sample_rate(64.0).high_pass(40.0)), &["Nyquist frequency of 32 Hz"]);
    refused(apply(new().pad(20.0)), &["20 s", "leaves nothing", "40 s"]);
    refused(apply(new().pad(0.3)), &["whole number of samples", "38.4"]);
    refused(apply(new().autogating(Autogating::new(50.0))), &["high-pass"]);
    refused(apply(new().high_pass(10.0).autogating(Autogating::new(50.0))), &["24", "shorten the autogating pad"]);
}

#[test]
fn a_layout_names_the_setting_at_fault() {
    let input = white_strain(3, 60);
    let split = |length, start_pad, end_pad| Segmentation::new(length, start_pad, end_pad).split(&input);
    refused(split(64.0, 10.0, 2.0), &["64 s", "60 s", "shorten the segment"]);
    refused(split(32.0, 30.0, 2.0), &["leave nothing"]);
    refused(split(32.1, 10.0, 2.0), &["segment length", "whole number of samples"]);
    refused(split(32.0, 10.0, 0.1), &["end pad", "whole number of samples"]);
    refused(split(375.0 / RATE, 0.0, 0.0), &["even", "375"]);
    assert_refused(split(22.0, 10.0, 2.0), Refusal::Unsupported, &["22 s", "2816", "power of two"]);
    for (start, end) in [(9.0, 20.0), (20.0, 59.0), (30.0, 30.0), (30.0, 20.0), (f64::NAN, 20.0)] {
        let outside = usual().trigger_times(Some(START + start), Some(START + end));
        refused(outside.split(&input), &["1200000010 to 1200000058"]);
    }
}

#[test]
fn a_psd_names_the_setting_at_fault() {
    let input = white_strain(4, 60);
    let apply = |source: PsdSource| usual().apply(device(), &input, &source, 15.0);
    let median_mean = Welch::new(4.0, 2.0).average(Average::MedianMean);
    refused(apply(PsdSource::Welch(median_mean.segments(30))), &["need 62 s", "60 s", "at most 29"]);
    refused(apply(PsdSource::Welch(median_mean.segments(usize::MAX))), &["at most 29"]);
    refused(apply(PsdSource::Welch(median_mean.segments(1))), &["median-mean needs 2"]);
    refused(apply(PsdSource::Welch(Welch::new(64.0, 2.0))), &["segment length", "60 s", "64 s"]);
    refused(usual().apply(device(), &input, &welch(), 64.0), &["Nyquist frequency of 64 Hz"]);
    refused(usual().apply(device(), &input.high_pass(20.0).unwrap(), &welch(), 15.0), &["20 Hz", "15 Hz"]);
    refused(usual().truncation(33.0, Truncation::Hard).apply(device(), &input, &welch(), 15.0), &["32 s", "33"]);
    refused("mode".parse::<Average>(), &["median, mean, median-mean"]);

    let table =
        |rows: [f64; 3], values: [f64; 3]| apply(PsdSource::Table { frequencies: rows.into(), values: values.into() });
    refused(table([0.0, 20.0, 64.0], [1.0; 3]), &["15 Hz", "begins at 20 Hz"]);
    refused(table([10.0, 20.0, 50.0], [1.0; 3]), &["64 Hz", "ends at 50 Hz"]);
    refused(table([10.0, 70.0, 64.0], [1.0; 3]), &["sorted", "row 3"]);
    refused(table([10.0, 20.0, 64.0], [0.0, 1.0, 1.0]), &["positive", "row 1"]);
    refused(table([10.0, 20.0, 64.0], [1.0, f64::NAN, 1.0]), &["NaN", "row 2"]);
    refused(table([10.0, 20.0, 64.0], [f64::INFINITY; 3]), &["infinite throughout"]);
    refused(Psd::from_table(&[1.0, 2.0], &[1.0], 9, 0.25, 1.0), &["2 frequencies and 1 values"]);

    let fixed = |values: &[f64]| apply(PsdSource::Fixed(Psd::new(values, 4.0)?));
    refused(fixed(&[1.0; 16]), &["64 Hz", "ends at 60 Hz"]);
    refused(fixed(&[1.0, -1.0]), &["negative", "4 Hz"]);
    // Interpolation from this zero would give the first bins far too much weight.
    refused(fixed(&[&[0.0; 4], &[1.0; 13][..]].concat()), &["positive", "12 Hz"]);
}

#[test]
fn strain_without_noise_has_no_psd() {
    for value in [0.0, 1e-21] {
        let constant = strain(vec![value; 7680]);
        refused(Conditioning::new().high_pass(10.0).apply(device(), &constant), &["constant", "1200000060"]);
        refused(usual().apply(device(), &constant, &welch(), 15.0), &["constant"]);
        refused(Welch::new(4.0, 2.0).estimate(device(), &constant), &["constant"]);

        // A dropout that was filled with one value, in which the high-pass rings.
        let mut samples = noise(5, 51_200);
        samples[5000..45_000].fill(value);
        let (dropout, _) = Conditioning::new().high_pass(10.0).apply(device(), &strain(samples)).unwrap();
        refused(usual().apply(device(), &dropout, &welch(), 15.0), &["zero or gated", "1200000008 to 1200000392"]);
    }
}

#[test]
fn an_absurd_number_is_refused_wherever_it_stands() {
    let (input, psd) = (white_strain(6, 60), Psd::new([1.0; 257], 0.25).unwrap());
    let segments = |segmentation: Segmentation, f_low| segmentation.apply(device(), &input, &welch(), f_low).map(drop);
    let find = |autogating: Autogating, f_low, pad| autogating.find(device(), &input, f_low, pad).map(drop);
    let calls: [&dyn Fn(f64) -> clathra::Result<()>; 21] = [
        &|x| Strain::new([1.0], x, START).map(drop),
        &|x| input.between(START, x).map(drop),
        &|x| input.high_pass(x).map(drop),
        &|x| input.resample(x).map(drop),
        &|x| input.gate(&[Gate::new(START, x, 1.0)]).map(drop),
        &|x| Conditioning::new().pad(x).apply(device(), &input).map(drop),
        &|x| find(Autogating::new(9.0).taper(x), 10.0, 2.0),
        &|x| find(Autogating::new(9.0).pad(x), 10.0, 2.0),
        &|x| find(Autogating::new(9.0), x, 2.0),
        &|x| find(Autogating::new(9.0), 10.0, x),
        &|x| Welch::new(x, 2.0).estimate(device(), &input).map(drop),
        &|x| Welch::new(4.0, x).estimate(device(), &input).map(drop),
        &|x| psd.interpolate(x).map(drop),
        &|x| psd.truncate(device(), x, 10.0, Truncation::Hann).map(drop),
        &|x| psd.truncate(device(), 1.0, x, Truncation::Hann).map(drop),
        &|x| Psd::from_table(&[1.0, 64.0], &[1.0; 2], 257, x, 10.0).map(drop),
        &|x| segments(Segmentation::new(x, 10.0, 2.0), 15.0),
        &|x| segments(Segmentation::new(32.0, x, 2.0), 15.0),
        &|x| segments(usual().trigger_times(None, Some(x)), 15.0),
        &|x| segments(usual().truncation(x, Truncation::Hard), 15.0),
        &|x| segments(usual(), x),
    ];
    for (number, call) in calls.iter().enumerate() {
        for absurd in [f64::NAN, f64::INFINITY, -1.0, 1e300, 1e18] {
            let result = call(absurd);
            assert!(matches!(result, Err(clathra::Error::InvalidInput(_))), "call {number}, {absurd}: {result:?}");
        }
    }
    refused(psd.interpolate(1e-300), &["bins"]);
    refused(input.resample(1e-300), &["resampling"]);
    refused(Psd::from_table(&[1.0, 64.0], &[1.0; 2], usize::MAX, 0.25, 10.0), &["bins"]);
    refused(Strain::new([1.0], RATE, f64::NAN), &["start time"]);
}
