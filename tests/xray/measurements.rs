//! The merging of mates, and French and Wilson's amplitudes against their integrals.

use clathra::xray::{Crystal, Measurements, SpaceGroup, UnitCell};
use proptest::prelude::*;

use crate::common::random::Random;
use crate::common::{Refusal, assert_refused, seeded};
use crate::{CRYSTALS, crystal};

fn cubic(symbol: &str) -> Crystal {
    Crystal::from_symbol(UnitCell::cubic(50.0).unwrap(), symbol).unwrap()
}

/// The posterior's mean and deviation, by the midpoint rule over the amplitudes that it allows.
fn posterior(intensity: f64, sigma: f64, expected: f64, is_centric: bool) -> [f64; 2] {
    let centre = intensity - sigma * sigma / if is_centric { 2.0 * expected } else { expected };
    let (start, end) = ((centre - 9.0 * sigma).max(0.0).sqrt(), (centre + centre.min(0.0).hypot(9.0 * sigma)).sqrt());
    let weighted = (0..20_000).map(|point| {
        let f = start + (end - start) * (f64::from(point) + 0.5) / 20_000.0;
        let exponent = ((f * f - centre).powi(2) - centre.min(0.0).powi(2)) / (2.0 * sigma * sigma);
        (f, (-exponent).exp() * if is_centric { 1.0 } else { f })
    });
    let weighted: Vec<_> = weighted.collect();
    let sum = |of: &dyn Fn(f64) -> f64| weighted.iter().map(|&(f, weight)| weight * of(f)).sum::<f64>();
    let mean = sum(&|f| f) / sum(&|_| 1.0);
    [mean, (sum(&|f| (f - mean).powi(2)) / sum(&|_| 1.0)).sqrt()]
}

#[test]
fn epsilon_counts_rotations_without_centring() {
    for (symbol, hkl, epsilon) in [
        ("P 1", [1, 0, 0], 1),
        ("C 2", [0, 2, 0], 2),
        ("C 2", [1, 1, 1], 1),
        ("H 3", [0, 0, 3], 3),
        ("P 61", [0, 0, 6], 6),
        ("F m -3 m", [2, 0, 0], 8),
        ("F m -3 m", [1, 1, 1], 6),
    ] {
        assert_eq!(SpaceGroup::from_symbol(symbol).unwrap().epsilon(hkl), epsilon, "{symbol} {hkl:?}");
    }
}

#[test]
fn french_wilson_agrees_with_its_integrals_at_any_signal() {
    // Acentric and centric, each with an epsilon of 1 and of more, in a single shell.
    let indices = [[1, 2, 3], [0, 0, 4], [1, 2, 0], [5, 1, 1]];
    let near = (-100..=100).map(|step| f64::from(step) * 0.113);
    for signal in near.chain([-1e3, -50.0, -8.0, 8.0, 50.0, 1e3, 1e6]) {
        for crystal in [cubic("P 4"), cubic("P 4 2 2")] {
            let (group, sigma) = (crystal.space_group(), 3.0);
            let values = [signal * sigma, signal * sigma, signal * sigma, 1e4];
            let epsilons = indices.map(|hkl| group.epsilon(hkl) as f64);
            let mean = (0..4).map(|i| values[i] / epsilons[i]).sum::<f64>() / 4.0;
            let rows = Measurements::intensities(&indices, &values).with_sigmas(&[3.0; 4]);
            let found = rows.merge(&crystal).unwrap().0;
            for i in 0..4 {
                let wanted = posterior(values[i], sigma, epsilons[i] * mean, group.is_centric(indices[i]));
                let found = [found.amplitudes()[i], found.sigmas().unwrap()[i]];
                assert!((0..2).all(|k| (found[k] / wanted[k] - 1.0).abs() < 1e-5), "{signal}: {found:?}, {wanted:?}");
            }
        }
    }
}

#[test]
fn amplitudes_keep_the_true_mean_intensity_from_strong_shells_to_noise() {
    let (crystal, mut random) = (cubic("P 1"), Random(1));
    let indices = crystal.unique_reflections(2.5).unwrap();
    let expected = |hkl| 1e3 * (-100.0 / crystal.cell().d_spacing(hkl).powi(2)).exp();
    let mut measure = |&hkl| -expected(hkl) * random.uniform(1e-12, 1.0).ln() + random.normal_pair().0;
    let values: Vec<_> = indices.iter().map(&mut measure).collect();
    let sigmas = vec![1.0; values.len()];
    let found = Measurements::intensities(&indices, &values).with_sigmas(&sigmas).merge(&crystal).unwrap().0;
    assert_eq!(found.indices(), indices);
    for shell in [5.0..8.0, 4.0..5.0, 3.5..4.0, 2.5..3.0] {
        let rows = (0..indices.len()).filter(|&row| shell.contains(&crystal.cell().d_spacing(indices[row])));
        let mean = |of: &dyn Fn(usize) -> f64| rows.clone().map(of).sum::<f64>() / rows.clone().count() as f64;
        let truth = mean(&|row| expected(indices[row]));
        let estimate = mean(&|row| found.amplitudes()[row].powi(2) + found.sigmas().unwrap()[row].powi(2));
        assert!((estimate - truth).abs() < 0.1 * truth + 0.1, "{shell:?}: {estimate}, {truth}");
    }
}

#[test]
fn a_shell_without_a_positive_mean_gives_amplitudes_below_the_noise() {
    let crystal = cubic("P 2");
    let indices = crystal.unique_reflections(8.0).unwrap();
    for value in [0.0, -1.0, -1e3] {
        let (values, sigmas) = (vec![value; indices.len()], vec![1.0; indices.len()]);
        let found = Measurements::intensities(&indices, &values).with_sigmas(&sigmas).merge(&crystal).unwrap().0;
        assert!(found.amplitudes().iter().all(|amplitude| (0.01..0.5).contains(amplitude)), "{value}");
    }
}

#[test]
fn mates_are_weighted_by_their_sigmas_and_copies_count_once() {
    let indices = [[1, 1, 1], [1, 1, 2], [1, 1, 3], [1, 0, 4], [1, 1, 5], [1, 1, 6]];
    let rows = Measurements::amplitudes(&indices, &[10.0, f64::NAN, 7.0, 8.0, 9.0, f64::NAN]).with_sigmas(&[
        3.0,
        f64::NAN,
        1.0,
        2.0,
        0.0,
        1.0,
    ]);
    let rows = rows.with_mates(&[35.0, 6.0, 0.0, 8.0, 11.0, f64::NAN], Some(&[4.0, 5.0, 0.0, 2.0, 3.0, 1.0]));
    let (found, counts) = rows.merge(&cubic("P 2")).unwrap();
    assert_eq!((found.indices(), counts.missing), (&indices[..5], 1));
    let is_near = |found: &[f64], wanted: [f64; 5]| (0..5).all(|i| (found[i] - wanted[i]).abs() < 1e-12);
    assert!(is_near(found.amplitudes(), [19.0, 6.0, 7.0, 8.0, 11.0]), "{found:?}");
    assert!(is_near(found.sigmas().unwrap(), [2.4, 5.0, 1.0, 2.0, 3.0]), "{found:?}");
}

#[test]
fn intensities_without_sigmas_give_their_square_roots() {
    let rows = Measurements::intensities(&[[1, 0, 0], [2, 0, 0], [-1, 0, 0]], &[7.0, -1.0, 11.0]);
    for rows in [rows, rows.with_sigmas(&[0.0; 3]), rows.with_sigmas(&[-1.0; 3]), rows.with_sigmas(&[f64::NAN; 3])] {
        let (found, counts) = rows.merge(&cubic("P 1")).unwrap();
        assert_eq!((found.amplitudes(), found.sigmas(), counts.not_positive), (&[3.0][..], None, 1));
    }
}

#[test]
fn faulty_rows_are_refused() {
    let one = Measurements::amplitudes(&[[1, 2, 3]], &[1.0]);
    for (rows, cause) in [
        (one.with_sigmas(&[]), "as many sigmas"),
        (one.with_mates(&[1.0; 2], None), "as many values"),
        (one.with_free(&[]), "as many free flags"),
        (one.with_sigmas(&[f64::INFINITY]), "finite"),
        (Measurements::amplitudes(&[[i32::MIN, 0, 0]], &[1.0]), "at most 20000"),
        (Measurements::amplitudes(&[[1, 2, 3]], &[f64::NAN]), "no reflection is left"),
    ] {
        assert_refused(rows.merge(&cubic("P 1")), Refusal::InvalidInput, &[cause]);
    }
}

proptest! {
    #![proptest_config(seeded(24))]

    #[test]
    fn a_whole_sphere_merges_to_the_unique_reflections(number in 0..CRYSTALS.len(), seed: u64) {
        let (crystal, mut random) = (crystal(number), Random(seed));
        let (unique, mut rows) = (crystal.unique_reflections(3.0).unwrap(), Vec::new());
        for (place, hkl) in unique.iter().enumerate() {
            let rotations = crystal.space_group().operations().iter().map(|operation| operation.rotation());
            for (rotation, sign) in rotations.flat_map(|rotation| [(rotation, 1), (rotation, -1)]) {
                let mate = [0, 1, 2].map(|j| sign * (0..3).map(|i| hkl[i] * rotation[i][j]).sum::<i32>());
                rows.push((mate, (10 * place as i32 + 10 + sign) as f64, place % 7 == 0 && sign > 0));
            }
        }
        random.shuffle(&mut rows);
        let (indices, values, free): (Vec<_>, Vec<_>, Vec<_>) = rows.into_iter().collect();
        let (found, counts) = Measurements::amplitudes(&indices, &values).with_free(&free).merge(&crystal).unwrap();
        prop_assert_eq!(counts.merged, indices.len() - unique.len());
        let mut merged: Vec<_> = found.amplitudes().iter().copied().zip(found.free().iter().copied()).collect();
        merged.sort_by(|one, other| one.0.total_cmp(&other.0));
        let wanted: Vec<_> = (0..unique.len()).map(|place| (10.0 * (place + 1) as f64, place % 7 == 0)).collect();
        prop_assert_eq!(merged, wanted);
    }
}
