//! The steps on the host: parts, filters and gates.

use std::f64::consts::TAU;

use clathra::gw::{Gate, Strain};

use super::{RATE, START, assert_close, noise, reference, strain, white_strain};

fn sine(frequency: f64, times: impl Iterator<Item = f64>) -> Vec<f64> {
    times.map(|time| (TAU * frequency * time).sin()).collect()
}

fn times(rate: f64, samples: usize) -> impl Iterator<Item = f64> {
    (0..samples).map(move |sample| sample as f64 / rate)
}

#[test]
fn a_part_keeps_its_times() {
    let whole = white_strain(1, 10);
    let part = whole.between(START + 2.0, START + 10.0).unwrap();
    assert_eq!((part.start_time(), part.end_time(), part.sample_rate()), (START + 2.0, whole.end_time(), RATE));
    assert_eq!(part.into_samples(), whole.samples()[256..]);
    assert_eq!(whole.between(START + 1.9 / RATE, START + 4.9 / RATE).unwrap().samples(), &whole.samples()[1..4]);

    // These times have no exact binary form, and half of them fall just short of their sample.
    let decimal = Strain::new(Vec::from_iter((0..1000).map(f64::from)), 1000.0, START).unwrap();
    for sample in (0..999).map(f64::from) {
        let part = decimal.between(START + sample / 1000.0, START + (sample + 1.0) / 1000.0).unwrap();
        assert_eq!(part.samples(), [sample]);
    }
}

#[test]
fn the_high_pass_has_its_gain_and_no_delay() {
    assert!((reference::high_pass_gain(20.0, 20.0, 1024.0).powi(2) - 0.9).abs() < 1e-15);
    for frequency in [10.0, 16.0, 20.0, 30.0, 500.0] {
        let input = sine(frequency, times(1024.0, 1 << 16));
        let output = Strain::new(&input[..], 1024.0, START).unwrap().high_pass(20.0).unwrap();
        let gain = reference::high_pass_gain(frequency, 20.0, 1024.0);
        let expected: Vec<f64> = input.iter().map(|sample| gain * sample).collect();
        assert_close(&output.samples()[2048..63_488], &expected[2048..63_488], 1e-10 / gain);
    }
}

#[test]
fn the_high_pass_matches_one_serial_filter_up_to_the_ends() {
    // From less than the filter's memory to several blocks. The offset and the drift are far above the noise.
    for (samples, cutoff) in [(1, 15.0), (90, 15.0), (8193, 15.0), (50_001, 15.0), (150_000, 0.5), (20_000, 60.0)] {
        let drift = sine(0.01, times(RATE, samples));
        let input: Vec<f64> = noise(2, samples).iter().zip(drift).map(|(x, slow)| x + 1e-20 * (1.0 + slow)).collect();
        let output = strain(&input[..]).high_pass(cutoff).unwrap();
        assert_close(output.samples(), &reference::high_pass(&input, cutoff, RATE), 1e-11);
    }
}

#[test]
fn resampling_matches_the_sum_up_to_the_ends() {
    for (samples, factor) in [(42, 2), (40_000, 2), (40_001, 2), (30_001, 3), (30_002, 3), (70_007, 8)] {
        let input = Strain::new(noise(3, samples), 384.0, START).unwrap();
        let output = input.resample(384.0 / factor as f64).unwrap();
        assert_eq!((output.sample_rate(), output.start_time()), (384.0 / factor as f64, START));
        assert_close(output.samples(), &reference::resample(input.samples(), factor), 1e-13);
        assert_eq!(input.resample(384.0).unwrap(), input);
    }
}

#[test]
fn resampling_keeps_a_low_sine_one_sample_early_and_stops_a_high_one() {
    let resampled =
        |frequency| Strain::new(sine(frequency, times(4096.0, 8192)), 4096.0, START).unwrap().resample(1024.0).unwrap();
    let expected = sine(100.0, times(1024.0, 2048).map(|time| time + 1.0 / 4096.0));
    assert_close(&resampled(100.0).samples()[10..2038], &expected[10..2038], 2e-3);
    assert!(resampled(700.0).samples().iter().all(|sample| sample.abs() < 2e-3));
}

#[test]
fn a_gate_may_overlap_the_ends_and_other_gates() {
    let input = white_strain(4, 8);
    let in_samples =
        [(301, 16, 32), (330, 0, 20), (500, 7, 0), (10, 16, 32), (-20, 16, 32), (1030, 4, 64), (-99, 8, 8)];
    let (mut expected, seconds) = (input.samples().to_vec(), |samples: i64| samples as f64 / RATE);
    in_samples.iter().for_each(|&(peak, width, taper)| reference::gate(&mut expected, peak, width, taper));
    let gates = in_samples.map(|(peak, width, taper)| Gate::new(START + seconds(peak), seconds(width), seconds(taper)));
    assert_close(input.gate(&gates).unwrap().samples(), &expected, 1e-15);

    assert_eq!(input.gate(&[Gate::new(-1e300, 1.0, 1.0), Gate::new(1e300, 1.0, 1.0)]).unwrap(), input);
    assert!(input.gate(&[Gate::new(START, 1e8, 1e8)]).unwrap().samples().iter().all(|&sample| sample == 0.0));
}

#[test]
fn a_gate_between_samples_rounds_down() {
    // It begins at sample 108.8, and has 64 samples with tapers of 12.8.
    let gated = strain([1.0; 256]).gate(&[Gate::new(START + 1.1, 0.15, 0.1)]).unwrap();
    let mut expected = [1.0; 256];
    reference::gate(&mut expected, 108 + 32, 20, 12);
    assert_close(gated.samples(), &expected, 1e-15);
}
