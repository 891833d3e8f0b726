//! Templates, against their formulas in f64 and against LALSuite.

mod reference;

use std::sync::LazyLock;

use clathra::gw::Approximant::{self, ImrPhenomD, SpaTmplt, TaylorF2};
use clathra::gw::{Template, waveforms};
use clathra::ndarray::{Array2, s};
use clathra::num_complex::{Complex32, Complex64};
use clathra::{Device, DeviceKind};

use crate::common::described::described;
use crate::common::random::Random;
use crate::common::{Refusal, assert_refused, device};

/// The device, and the same with the other kind's kernel. The imitated GPU has no f64, fma or subnormal numbers.
fn devices() -> [&'static Device; 2] {
    static OTHER: LazyLock<Device> = LazyLock::new(|| {
        let mut other = described("mali");
        if device().properties().kind != DeviceKind::Cpu {
            (other.kind, other.has_fma) = (DeviceKind::Cpu, true);
        }
        device().imitate(&other).unwrap()
    });
    [device(), &OTHER]
}

fn make(device: &Device, templates: &[Template], delta_f: f64, bins: usize, f_low: f64) -> Array2<Complex32> {
    waveforms(device, templates, delta_f, bins, f_low).unwrap().to_host().unwrap()
}

fn widen(value: Complex32) -> Complex64 {
    Complex64::new(value.re.into(), value.im.into())
}

/// Compares every `step`-th bin, in magnitude and phase together. Zeros must be exact.
#[track_caller]
fn assert_formulas(templates: &[Template], (delta_f, bins, f_low): (f64, usize, f64), step: usize, tolerance: f64) {
    let made = devices().map(|device| make(device, templates, delta_f, bins, f_low));
    for (row, template) in templates.iter().enumerate() {
        let formula = reference::waveform(template, delta_f, f_low);
        for (k, expected) in (0..bins).step_by(step).map(|k| (k, formula(k))) {
            for found in made.iter().map(|rows| widen(rows[[row, k]])) {
                // Far into a ringdown the strain is subnormal.
                let allowed = if expected == Complex64::ZERO { 0.0 } else { tolerance * expected.norm() + 3e-38 };
                assert!((found - expected).norm() <= allowed, "{template:?}, bin {k}: {found:e} is not {expected:e}");
            }
        }
    }
}

/// Masses from `lightest` to 18 times that, which is the range of IMRPhenomD's fits.
fn random_bank(count: usize, lightest: f64) -> Vec<Template> {
    let mut random = Random(1);
    let mut draw = |number: usize| {
        let [mass1, mass2] = [(); 2].map(|()| lightest * 18f64.powf(random.uniform(0.0, 1.0)));
        let [spin1z, spin2z] = [(); 2].map(|()| random.uniform(-1.2, 1.2).clamp(-1.0, 1.0));
        Template::new(Approximant::ALL[number % 3], mass1, mass2).spins(spin1z, spin2z)
    };
    (0..count).map(&mut draw).collect()
}

fn of_each_approximant(binaries: &[[f64; 4]]) -> Vec<Template> {
    let all = |&[m1, m2, c1, c2]: &[f64; 4]| {
        Approximant::ALL.iter().map(move |&approximant| Template::new(approximant, m1, m2).spins(c1, c2))
    };
    binaries.iter().flat_map(all).collect()
}

#[test]
fn small_bank_follows_the_formulas() {
    let bank = of_each_approximant(&[[1.4, 1.3, 0.1, 0.0], [29.0, 36.0, -0.4, 0.3], [12.0, 4.0, 0.9, -0.9]]);
    assert_formulas(&bank, (8.0, 83, 20.0), 1, 1e-5);
}

#[test]
fn random_banks_follow_the_formulas() {
    assert_formulas(&random_bank(150, 1.0), (1.0, 4097, 20.0), 1, 1e-5);
    // The heaviest of these begin in the merger, or end below the cutoff.
    assert_formulas(&random_bank(150, 20.0), (0.25, 4097, 45.1), 1, 1e-5);
}

#[test]
fn phases_of_ten_million_radians_stay_right() {
    let light = of_each_approximant(&[[0.1, 0.1, 0.0, 0.0], [0.3, 0.1, 0.9, -0.5], [1.4, 1.4, 0.05, 0.05]]);
    assert_formulas(&light, (1.0 / 64.0, 20_000, 3.2), 1, 1e-5);
}

#[test]
fn bins_that_a_float_cannot_count_stay_right() {
    let (bins, template) = ((1 << 24) + (1 << 16), Template::new(ImrPhenomD, 0.2, 0.2));
    assert_formulas(&[template], (2f64.powi(-19), bins, 31.99), 101, 1e-5);
}

#[test]
fn extreme_binaries_follow_the_formulas() {
    let corners = [[1.0, 1.0], [1.0, -1.0], [-1.0, 1.0], [-1.0, -1.0]];
    let equal = of_each_approximant(&corners.map(|[c1, c2]| [30.0, 30.0, c1, c2]));
    assert_formulas(&equal, (1.0, 800, 10.0), 1, 1e-5);
    // The merger's arctangent is a single float, and its coefficient grows with the mass ratio.
    let unequal = of_each_approximant(&corners.map(|[c1, c2]| [100.0, 1.0, c1, c2]));
    assert_formulas(&unequal, (0.5, 900, 10.0), 1, 1e-4);
    assert_formulas(&[Template::new(ImrPhenomD, 0.1, 100.0).spins(1.0, 0.5)], (0.5, 900, 10.0), 1, 1e-3);
    assert_formulas(&[Template::new(TaylorF2, 1e6, 10.0).spins(-1.0, 1.0)], (1e-6, 5000, 1e-3), 1, 1e-5);
}

#[test]
fn lalsuite_agrees() {
    // From LALSuite's SimInspiralChooseFDWaveform: the bins that are not zero, and some magnitudes and arguments.
    let agrees = |template: Template, band: std::ops::Range<usize>, values: &[(usize, f64, f64)], tolerance: f64| {
        let made = make(device(), &[template], 0.25, 8193, 20.1);
        assert!((0..8193).filter(|&k| made[[0, k]] != Complex32::ZERO).eq(band), "{template:?}");
        for &(k, magnitude, argument) in values {
            let ratio = widen(made[[0, k]]) / Complex64::from_polar(magnitude, argument);
            assert!((ratio - 1.0).norm() < tolerance, "{template:?}, bin {k}: {ratio}");
        }
    };
    let values = [(81, 2.669542e-21, -0.130531), (4000, 2.822275e-23, -1.658595)];
    agrees(Template::new(TaylorF2, 1.4, 1.3).spins(0.3, -0.2), 81..6515, &values, 1e-5);
    let values = [(100, 6.522753e-21, -1.183413), (1352, 3.125778e-22, 2.355166)];
    agrees(Template::new(TaylorF2, 3.0, 10.0).spins(-1.0, 1.0), 81..1353, &values, 1e-5);
    // Its ringdown table is another.
    let values = [(80, 3.487574e-20, -0.464694), (400, 4.455736e-21, -1.091281), (1200, 8.727282e-22, -1.297569)];
    agrees(Template::new(ImrPhenomD, 29.0, 36.0).spins(-0.4, 0.3), 80..2498, &values, 1e-4);
    let values = [(200, 9.917615e-21, 2.493142), (1200, 1.393785e-21, -2.879650)];
    agrees(Template::new(ImrPhenomD, 30.0, 30.0).spins(1.0, -1.0), 80..2707, &values, 1e-4);
    let values = [(100, 2.444563e-20, -1.783772), (700, 2.922072e-21, -1.257434)];
    agrees(Template::new(ImrPhenomD, 100.0, 10.0).spins(0.98, -1.0), 80..1476, &values, 1e-4);
}

#[test]
fn durations_and_ends_are_pycbcs() {
    for (approximant, [mass1, mass2, spin1z, spin2z], duration, end) in [
        (SpaTmplt, [1.4, 1.3, 0.3, -0.2], 58.094763, 1628.5832),
        (TaylorF2, [3.0, 10.0, -0.7, 0.5], 5.7773692, 338.24421),
        (TaylorF2, [60.0, 50.0, 0.0, 0.0], 0.019354598, 39.974316),
        (ImrPhenomD, [3.0, 10.0, -0.7, 0.5], 6.5441040, 3123.4684),
        (ImrPhenomD, [60.0, 50.0, 0.0, 0.0], 0.10768661, 369.13717),
        (ImrPhenomD, [600.0, 600.0, 0.0, 0.0], 0.088435018, 33.837574),
    ] {
        let template = Template::new(approximant, mass1, mass2).spins(spin1z, spin2z);
        let found = (template.duration(30.0), template.end_frequency());
        assert!(
            (found.0 / duration - 1.0).abs() < 1e-5 && (found.1 / end - 1.0).abs() < 1e-6,
            "{template:?}: {found:?}"
        );
    }
    // LALSuite's is negative for so heavy a binary.
    assert!((100.0..1000.0).contains(&Template::new(ImrPhenomD, 1e6, 1e6).duration(0.003)));
}

#[test]
fn values_do_not_depend_on_the_row_its_length_or_the_order_of_the_bodies() {
    // More templates than one launch takes.
    let bank = random_bank(4200, 3.0);
    let swap = |own: &Template| Template::new(own.approximant, own.mass2, own.mass1).spins(own.spin2z, own.spin1z);
    let others = Vec::from_iter(bank[3..].iter().rev().map(swap));
    for device in devices() {
        let (long, short) = (make(device, &bank, 8.0, 128, 20.0), make(device, &others, 8.0, 101, 20.0));
        assert!(long.slice(s![3..;-1, ..101]) == short);
    }
}

#[test]
fn an_empty_bank_has_no_rows() {
    assert_eq!(make(device(), &[], 1.0, 100, 20.0).dim(), (0, 100));
}

#[test]
fn approximants_have_pycbcs_names() {
    for (&approximant, name) in Approximant::ALL.iter().zip(["SPAtmplt", "TaylorF2", "IMRPhenomD"]) {
        assert_eq!((approximant.to_string(), name.parse().ok()), (name.into(), Some(approximant)));
    }
    assert_refused("SEOBNRv4".parse::<Approximant>(), Refusal::InvalidInput, &["SEOBNRv4", "TaylorF2, IMRPhenomD"]);
}

#[test]
fn bad_templates_are_refused_by_number() {
    let good = Template::new(ImrPhenomD, 30.0, 20.0);
    for (bad, cause) in [
        (Template::new(SpaTmplt, 0.0, 1.0), "mass1"),
        (Template::new(TaylorF2, 1.0, -1.0), "mass2"),
        (Template::new(ImrPhenomD, f64::NAN, 1.0), "mass1"),
        (Template::new(SpaTmplt, 1.0, f64::INFINITY), "mass2"),
        (Template::new(SpaTmplt, 2.8e30, 2.8e30), "in solar masses"),
        (good.spins(1.0001, 0.0), "spin1z"),
        (good.spins(0.0, f64::NAN), "spin2z"),
        (Template::new(ImrPhenomD, 1.0, 1001.0), "mass ratios up to 1000"),
        (Template::new(ImrPhenomD, 200.0, 1.0).spins(1.0, 0.0), "final spin"),
        (Template::new(ImrPhenomD, 826.0, 1.0).spins(0.994, 0.0), "final spin"),
        (Template::new(ImrPhenomD, 1.0, 500.0).spins(0.0, -1.0), "final spin"),
    ] {
        assert_refused(bad.check(), Refusal::InvalidInput, &[cause]);
        let made = waveforms(device(), &[good, bad], 1.0, 100, 20.0);
        assert_refused(made, Refusal::InvalidInput, &["template 1 ", cause]);
    }
    let made = waveforms(device(), &[good, Template::new(TaylorF2, 0.1, 0.1)], 1.0, 100, 2.0);
    assert_refused(
        made,
        Refusal::Unsupported,
        &["template 1 (TaylorF2, 0.1 and 0.1", "raise the low frequency cutoff"],
    );
}

#[test]
fn bad_frequencies_are_refused() {
    let made = |delta_f, bins, f_low| waveforms(device(), &[Template::new(TaylorF2, 2.0, 1.0)], delta_f, bins, f_low);
    for delta_f in [0.0, -1.0, f64::NAN, f64::INFINITY] {
        assert_refused(made(delta_f, 100, 20.0), Refusal::InvalidInput, &["delta_f"]);
    }
    for (bins, f_low) in [(100, 0.0), (100, 0.5), (100, -20.0), (100, f64::NAN), (100, 100.0), (0, 20.0)] {
        assert_refused(made(1.0, bins, f_low), Refusal::InvalidInput, &["low frequency cutoff"]);
    }
    assert_refused(made(1.0, usize::MAX, 20.0), Refusal::OutOfMemory, &[]);
}
