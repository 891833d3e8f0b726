//! Finding glitches, and the steps of conditioning together.

use clathra::Device;
use clathra::gw::{Autogating, Conditioning, Gate, PsdSource, Segmentation, Strain, Truncation, Welch};

use super::{RATE, SIGMA, START, assert_close, noise, precisions, reference, strain};
use crate::common::device;

/// White noise with spikes of so many standard deviations.
fn with_spikes(samples: usize, spikes: &[(usize, f64)]) -> Vec<f64> {
    let mut series = noise(1, samples);
    spikes.iter().for_each(|&(sample, height)| series[sample] += height * SIGMA);
    series
}

fn peaks(autogating: Autogating, device: &Device, strain: &Strain) -> Vec<usize> {
    let gates = autogating.find(device, strain, 10.0, 2.0).unwrap();
    gates.iter().map(|gate| ((gate.time - START) * RATE) as usize).collect()
}

#[test]
fn the_threshold_applies_to_the_whitened_strain() {
    // The second length is a power of two, which is doubled.
    for samples in [7001, 4096] {
        let input = strain(noise(2, samples)).high_pass(10.0).unwrap();
        let whitened = reference::whiten(input.samples(), 128, 10.0, 384);
        let searched = 384..samples - 384;
        let variance = whitened[searched.clone()].iter().map(|x| x * x).sum::<f64>() / searched.len() as f64;
        assert!((0.9..1.4).contains(&variance), "{variance}");
        let loudest = searched.clone().max_by(|&a, &b| whitened[a].abs().total_cmp(&whitened[b].abs())).unwrap();
        for (device, tolerance) in precisions() {
            let above = |threshold| peaks(Autogating::new(threshold).pad(1.0).cluster(0.0), device, &input);
            assert_eq!(above(whitened[loudest].abs() * (1.0 - tolerance)), [loudest]);
            assert_eq!(above(whitened[loudest].abs() * (1.0 + tolerance)), [0; 0]);
            assert_eq!(above(2.5), Vec::from_iter(searched.clone().filter(|&n| whitened[n].abs() > 2.5)));
        }
    }
}

#[test]
fn glitches_are_clustered_and_the_pads_are_left_alone() {
    // The default pad ends at sample 2304, and the default window has 640 samples.
    let spikes = [(2303, 70.0), (3000, 70.0), (3640, -80.0), (4281, 70.0), (4400, 62.0), (13_056, 70.0)];
    let input = strain(with_spikes(15_360, &spikes));
    for (device, _) in precisions() {
        assert_eq!(peaks(Autogating::new(40.0), device, &input), [3640, 4281]);
        assert_eq!(peaks(Autogating::new(40.0).pad(15.99).cluster(0.5), device, &input), spikes.map(|spike| spike.0));
        // Each further look finds those that a louder neighbour hid.
        assert_eq!(peaks(Autogating::new(40.0).max_iterations(usize::MAX), device, &input), [3640, 4281, 3000, 4400]);
    }
    let gates = Autogating::new(40.0).find(device(), &input, 10.0, 2.0).unwrap();
    assert_eq!(gates[0], Gate::new(START + 3640.0 / RATE, 0.25, 0.25));
}

#[test]
fn strain_that_is_too_long_for_one_transform_is_whitened_in_blocks() {
    let mut properties = device().properties().clone();
    properties.max_allocation_bytes = 1 << 20;
    let small = device().imitate(&properties).unwrap();
    // Blocks of 65,536 samples search 49,152 each, from sample 2304 on. The line rings wherever a block cuts it off.
    let spikes = [2304, 51_455, 51_456, 100_607, 100_608, 127_695];
    let mut samples = with_spikes(130_000, &spikes.map(|sample| (sample, 100.0)));
    samples.iter_mut().zip(0..).for_each(|(sample, n)| *sample += 100.0 * SIGMA * f64::from(2 * n).sin());
    let whitened = reference::whiten(&samples, 128, 10.0, 2304);
    let found = peaks(Autogating::new(3.0).cluster(0.0), &small, &strain(samples));
    assert!(spikes.iter().all(|spike| found.contains(spike)));
    assert!(found.iter().all(|&n| whitened[n].abs() > 2.97) && found.is_sorted_by(|a, b| a < b));
    assert!((2304..127_696).all(|n| whitened[n].abs() < 3.03 || found.contains(&n)));
}

fn conditioning() -> Conditioning {
    let autogating = Autogating::new(30.0).width(0.125).taper(0.5).pad(4.0);
    let known = Gate::new(START + 30.0, 0.5, 0.25);
    Conditioning::new().high_pass(10.0).sample_rate(RATE).pad(2.0).gates([known]).autogating(autogating)
}

/// At four times the rate, with one glitch in the known gate.
fn raw_strain() -> Strain {
    Strain::new(with_spikes(102_400, &[(15_361, 900.0), (40_001, 900.0)]), 4.0 * RATE, START).unwrap()
}

#[test]
fn conditioning_takes_the_steps_in_order() {
    let input = raw_strain();
    let mut expected = reference::resample(&reference::high_pass(input.samples(), 10.0, 4.0 * RATE), 4);
    reference::gate(&mut expected, 3840, 64, 32);
    reference::gate(&mut expected, 10_000, 16, 64);
    let expected = reference::high_pass(&expected, 10.0, RATE);
    for (device, _) in precisions() {
        let (output, found) = conditioning().apply(device, &input).unwrap();
        assert_eq!(found, [Gate::new(START + 10_000.0 / RATE, 0.125, 0.5)]);
        assert_eq!((output.start_time(), output.end_time(), output.sample_rate()), (START + 2.0, START + 198.0, RATE));
        assert_close(output.samples(), &expected[256..25_344], 1e-11);
    }
    let unpadded = input.between(START + 8.0, START + 192.0).unwrap();
    assert_eq!(Conditioning::new().high_pass(0.0).apply(device(), &input).unwrap(), (unpadded, Vec::new()));
}

#[test]
fn the_number_of_threads_changes_nothing() {
    let with_threads = |threads| {
        rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap().install(|| {
            let (strain, _) = conditioning().apply(device(), &raw_strain()).unwrap();
            let segmentation = Segmentation::new(32.0, 4.0, 2.0).truncation(2.0, Truncation::Hann);
            segmentation.apply(device(), &strain, &PsdSource::Welch(Welch::new(4.0, 2.0)), 15.0).unwrap()
        })
    };
    assert!(with_threads(1) == with_threads(5));
}
