//! Gradients against central differences of the reference.

use clathra::num_complex::{Complex, Complex64};
use clathra::xray::{Atom, Crystal, Displacement, Gradient, Reflections};
use clathra::{Device, DeviceArray, Real};
use proptest::prelude::*;

use crate::common::random::Random;
use crate::common::{Refusal, assert_refused, device, few_or_many, most_plans, seeded};
use crate::{CRYSTALS, block, crystal, made_isotropic, random_atoms, reference, resident_on, scatter, tries_f32};

/// The ranges in `flat` of the fractional and Cartesian site, occupancy, isotropic and anisotropic U, f' and f''.
pub const KINDS: [std::ops::Range<usize>; 7] = [0..3, 3..6, 6..7, 7..8, 8..14, 14..15, 15..16];

pub fn flat<T: Real>(by: &Gradient<T>) -> Vec<f64> {
    let parts = [&by.site[..], &by.cartesian, &[by.occupancy, by.u_iso], &by.u_aniso, &[by.f_prime, by.f_double_prime]];
    parts.concat().into_iter().map(Into::into).collect()
}

pub fn differences(crystal: &Crystal, atom: &Atom, points: &[[f64; 3]], by_factor: &[Complex64]) -> Vec<f64> {
    let order = crystal.site_orders(std::slice::from_ref(atom))[0];
    let target = |parameter: usize, step: f64| {
        let (mut atom, mut extra) = (atom.clone(), Complex64::ZERO);
        atom.site_order = Some(order);
        match (parameter, &mut atom.displacement) {
            (0..3, _) => atom.site[parameter] += step,
            (3..6, _) => {
                let shift =
                    crystal.cell().to_fractional([3, 4, 5].map(|axis| if axis == parameter { step } else { 0.0 }));
                atom.site = [0, 1, 2].map(|i| atom.site[i] + shift[i]);
            }
            (6, _) => atom.occupancy += step,
            (7, Displacement::Isotropic(u) | Displacement::Both(u, _)) => *u += step,
            (8..14, Displacement::Anisotropic(u) | Displacement::Both(_, u)) => u[parameter - 8] += step,
            (14, _) => extra.re = step,
            (15, _) => extra.im = step,
            _ => {}
        }
        let factors = reference::structure_factors(crystal, &[atom], points, |atom, s| scatter(atom, s) + extra);
        factors.iter().zip(by_factor).map(|(f, by)| f.re * by.re + f.im * by.im).sum::<f64>()
    };
    let step = |parameter| if matches!(parameter, 6 | 14 | 15) { 1.0 } else { 1e-6 };
    (0..16).map(|p| (target(p, step(p)) - target(p, -step(p))) / (2.0 * step(p))).collect()
}

/// `expected` has the gradients of the last atoms.
fn assert_precision_matches<T: Real>(
    (device, crystal, atoms, reflections): (&Device, &Crystal, &[Atom], Reflections<'_>),
    by_factor: &[Complex64],
    expected: &[Vec<f64>],
    limit: f64,
) {
    let by_factor: Vec<_> = by_factor.iter().map(|by| Complex::new(T::from_f64(by.re), T::from_f64(by.im))).collect();
    let resident = resident_on::<T>(device, crystal, atoms);
    for plan in resident.plans(reflections).unwrap().into_iter().take(most_plans(T::BITS)) {
        let gradients = resident.pin_with(reflections, plan).unwrap().gradients(&by_factor).unwrap().to_vec().unwrap();
        let found: Vec<_> = gradients.iter().map(flat).collect();
        for kind in KINDS {
            let size = found.iter().flat_map(|row| &row[kind.clone()]).fold(1e-30, |size, value| value.abs().max(size));
            for (found, expected) in found[atoms.len() - expected.len()..].iter().zip(expected) {
                let is_close = |p: usize| (found[p] - expected[p]).abs() <= limit * size;
                assert!(kind.clone().all(is_close), "f{}, {plan}, {kind:?}: {found:?} for {expected:?}", T::BITS);
            }
        }
    }
}

fn assert_plans_match<'a>(crystal: &Crystal, atoms: &[Atom], reflections: impl Into<Reflections<'a>>) {
    assert_plans_match_on(device(), crystal, atoms, reflections.into());
}

/// A random dT/dF, and the gradients that it gives the last four atoms.
fn random_target(crystal: &Crystal, atoms: &[Atom], reflections: Reflections<'_>) -> (Vec<Complex64>, Vec<Vec<f64>>) {
    let (points, mut random) = (reflections.to_points(), Random(9));
    let by_factor: Vec<_> =
        points.iter().map(|_| Complex64::new(random.normal_pair().0, random.normal_pair().0)).collect();
    let last = &atoms[atoms.len().saturating_sub(4)..];
    let expected = last.iter().map(|atom| differences(crystal, atom, &points, &by_factor)).collect();
    (by_factor, expected)
}

pub fn assert_plans_match_on(device: &Device, crystal: &Crystal, atoms: &[Atom], reflections: Reflections<'_>) {
    let (by_factor, expected) = random_target(crystal, atoms, reflections);
    assert_precision_matches::<f64>((device, crystal, atoms, reflections), &by_factor, &expected, 1e-7);
    if tries_f32() {
        assert_precision_matches::<f32>((device, crystal, atoms, reflections), &by_factor, &expected, 1e-4);
    }
}

proptest! {
    #![proptest_config(seeded(few_or_many(3, 10)))]

    #[test]
    fn plans_match_central_differences(number in 0..CRYSTALS.len(), atoms in 8..700usize, axis in 0..3usize, length in 2..70, is_isotropic: bool, seed: u64) {
        let mut random = Random(seed);
        let atoms = random_atoms(&mut random, atoms);
        let atoms = if is_isotropic { made_isotropic(atoms) } else { atoms };
        assert_plans_match(&crystal(number), &atoms, &block(&mut random, axis, length));
    }
}

#[test]
fn small_gradients_run_every_kernel() {
    // The first atom has occupancy 0, but a gradient by it. The second one's B is too large for the recurrence.
    let mut atoms =
        vec![Atom::new("Se", [0.1, 0.3, 0.2]).with_occupancy(0.0), Atom::new("Se", [0.3; 3]).with_b_iso(3000.0)];
    atoms.push(
        Atom::new("Se", [0.7, 0.2, 0.4]).with_displacement(Displacement::Anisotropic([0.1, 0.2, 0.1, 0.02, 0.0, 0.03])),
    );
    let plane: Vec<_> = (0..30).map(|n| [n / 6 * 2 + 1, n % 3 * 2 - 1, n / 3 % 2]).collect();
    assert_plans_match(&crystal(2), &atoms, &plane);
    assert_plans_match(&crystal(2), &made_isotropic(atoms), &plane);
}

#[test]
fn single_precision_matches_central_differences() {
    let (crystal, mut random) = (crystal(0), Random(6));
    let (atoms, list) = (random_atoms(&mut random, 20), block(&mut random, 2, 14));
    let (by_factor, expected) = random_target(&crystal, &atoms, (&list).into());
    assert_precision_matches::<f32>((device(), &crystal, &atoms, (&list).into()), &by_factor, &expected, 1e-4);
}

#[test]
fn small_models_reduce_partial_sums_on_a_device_with_many_units() {
    let (mut wide, mut random) = (device().properties().clone(), Random(5));
    wide.compute_units = 16;
    let points: Vec<[f64; 3]> = (0..320).map(|_| [(); 3].map(|()| random.uniform(-9.0, 9.0))).collect();
    let atom = Atom::new("Se", [0.1, 0.3, 0.2]);
    assert_plans_match_on(&device().imitate(&wide).unwrap(), &crystal(0), &[atom], (&points).into());
}

#[test]
#[ignore = "for make test-all"]
fn non_integer_points_have_gradients() {
    let mut random = Random(2);
    let points: Vec<[f64; 3]> = (0..200).map(|_| [(); 3].map(|()| random.uniform(-9.0, 9.0))).collect();
    assert_plans_match(&crystal(2), &random_atoms(&mut random, 30), &points);
}

#[test]
#[ignore = "for make test-all"]
fn whole_sets_go_in_several_launches() {
    let crystal = crystal(4);
    assert_plans_match(
        &crystal,
        &made_isotropic(random_atoms(&mut Random(3), 12)),
        &crystal.unique_reflections(0.55).unwrap(),
    );
}

#[test]
fn a_cycle_of_refinement_builds_and_allocates_nothing() {
    let (device, crystal) = (device().reopen().unwrap(), crystal(2));
    let (mut atoms, unique) = (random_atoms(&mut Random(4), 20), crystal.unique_reflections(2.0).unwrap());
    let compiled = clathra::Base::new(&device, clathra::xray::StructureFactors::<f64>::new(&crystal)).unwrap();
    let mut pinned = compiled.load(&atoms).unwrap().pin(&unique).unwrap();
    pinned.prepare_gradients().unwrap();
    let by_factor = DeviceArray::from_host(&device, pinned.run().unwrap()).unwrap();
    let (first, before) = (pinned.gradients(&by_factor).unwrap().to_vec().unwrap(), device.usage());

    atoms[3].site[0] += 0.01;
    pinned.update(&atoms).unwrap();
    pinned.run().unwrap();
    let second = pinned.gradients(&by_factor.to_vec().unwrap()).unwrap().to_vec().unwrap();
    assert!((0..atoms.len()).all(|atom| (first[atom] == second[atom]) == (atom != 3)));
    assert_eq!(
        (device.usage().programs_built, device.usage().allocations),
        (before.programs_built, before.allocations)
    );
    assert_refused(pinned.gradients(&[Complex64::ONE]), Refusal::InvalidInput, &["dT/dF must have shape"]);

    let mut empty = compiled.load(&atoms).unwrap().pin(&[[1, 0, 0]]).unwrap();
    assert_eq!(empty.gradients(&[Complex64::ONE]).unwrap().to_vec().unwrap(), vec![Gradient::default(); atoms.len()]);
    assert!(compiled.load(&[]).unwrap().pin(&unique).unwrap().gradients(&by_factor).unwrap().is_empty());
}
