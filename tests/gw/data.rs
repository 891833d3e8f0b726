//! Conditioning, segments and PSDs.

mod autogating;
mod psd;
mod reference;
mod refusals;
mod segments;
mod strain;

use std::sync::OnceLock;

use clathra::Device;
use clathra::gw::Strain;

use crate::common::device;
use crate::common::random::Random;

const START: f64 = 1_200_000_000.0;
const RATE: f64 = 128.0;
/// The noise's standard deviation. Its square is below the range of `f32`.
const SIGMA: f64 = 1e-23;

fn noise(seed: u64, samples: usize) -> Vec<f64> {
    let mut random = Random(seed);
    (0..samples).map(|_| SIGMA * random.normal_pair().0).collect()
}

fn strain(samples: impl Into<Vec<f64>>) -> Strain {
    Strain::new(samples, RATE, START).unwrap()
}

fn white_strain(seed: u64, seconds: usize) -> Strain {
    strain(noise(seed, seconds * RATE as usize))
}

/// The device with and without `f64`, each with the relative error to allow it.
fn precisions() -> [(&'static Device, f64); 2] {
    static SINGLE: OnceLock<Device> = OnceLock::new();
    let single = SINGLE.get_or_init(|| {
        let mut properties = device().properties().clone();
        properties.has_f64 = false;
        device().imitate(&properties).unwrap()
    });
    [(device(), if device().properties().has_f64 { 1e-11 } else { 3e-5 }), (single, 3e-5)]
}

/// Each value within `tolerance` of the largest expected one.
#[track_caller]
fn assert_close(found: &[f64], expected: &[f64], tolerance: f64) {
    assert_eq!(found.len(), expected.len());
    let allowed = tolerance * expected.iter().fold(0.0, |largest, value| value.abs().max(largest));
    assert!(allowed > 0.0 && allowed.is_finite());
    for (index, (found, expected)) in found.iter().zip(expected).enumerate() {
        assert!((found - expected).abs() <= allowed, "value {index} is {found:e}, not {expected:e}");
    }
}

/// Compares PSDs by their whitening filters, since a PSD is all rounding where its filter is near zero.
#[track_caller]
fn assert_same_filter(found: &[f64], expected: &[f64], tolerance: f64) {
    let filter = |psd: &[f64]| Vec::from_iter(psd.iter().map(|value| value.powf(-0.5)));
    assert_close(&filter(found), &filter(expected), tolerance);
}
