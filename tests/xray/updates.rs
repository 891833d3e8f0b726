//! Atoms with their own f' and f'' or two kinds of U, mixed models, and updates from the host and the device.

use clathra::num_complex::{Complex, Complex64};
use clathra::xray::{Atom, Crystal, Displacement, Method, Reflections, StructureFactors};
use clathra::{Base, DeviceArray, Pinned, Real};

use crate::common::random::Random;
use crate::common::{Refusal, assert_refused, device, most_plans};
use crate::gradients::{KINDS, differences, flat};
use crate::{block, crystal, expected, made_isotropic, random_atoms, reference, resident, resident_on, tries_f32};

const U: [f64; 6] = [0.05, 0.08, 0.03, 0.01, -0.02, 0.005];

/// Checks F, and the gradients of every `step`-th atom.
fn assert_matches<T: Real>(
    pinned: &mut Base<Pinned<StructureFactors<T>>>,
    (crystal, list): (&Crystal, &[[i32; 3]]),
    atoms: &[Atom],
    step: usize,
) {
    let (points, plan) = (Reflections::from(list).to_points(), *pinned.plan());
    let (limit, gradient_limit) = if T::BITS == 64 { (1e-11, 1e-7) } else { (2e-5, 2e-4) };
    let factors = pinned.run().unwrap().to_vec().unwrap();
    let found: Vec<_> = factors.iter().map(|f| Complex64::new(f.re.into(), f.im.into())).collect();
    let r = reference::r_factor(&found, &expected(crystal, atoms, &points));
    assert!(r < limit, "f{}, {plan}: R = {r:e}", T::BITS);

    let by_factor: Vec<_> = (0..list.len()).map(|i| Complex64::cis((i * i) as f64)).collect();
    let rounded: Vec<_> = by_factor.iter().map(|by| Complex::new(T::from_f64(by.re), T::from_f64(by.im))).collect();
    let found: Vec<_> = pinned.gradients(&rounded).unwrap().to_vec().unwrap().iter().map(flat).collect();
    for (index, atom) in atoms.iter().enumerate().step_by(step) {
        let expected = differences(crystal, atom, &points, &by_factor);
        for kind in KINDS {
            let size = found.iter().flat_map(|row| &row[kind.clone()]).fold(1e-30, |size, value| value.abs().max(size));
            let is_close = kind.clone().all(|p| (found[index][p] - expected[p]).abs() <= gradient_limit * size);
            assert!(is_close, "f{}, {plan}, atom {index}: {:?} for {expected:?}", T::BITS, found[index]);
        }
    }
}

fn give_own_terms(atoms: &mut [Atom], random: &mut Random) {
    for atom in atoms {
        (atom.f_prime, atom.f_double_prime) = (random.uniform(-3.0, 1.0), random.uniform(0.1, 4.0));
    }
}

fn assert_mixed_model_matches<T: Real>() {
    let (crystal, mut random) = (crystal(2), Random(11));
    let (mut atoms, list) = (made_isotropic(random_atoms(&mut random, 300)), block(&mut random, 1, 40));
    give_own_terms(&mut atoms[..200], &mut random);
    (atoms[0].displacement, atoms[26].displacement) = (Displacement::Both(0.1, U), Displacement::Anisotropic(U));
    (atoms[13].f_prime, atoms[39].f_double_prime) = (0.0, 0.0);
    atoms[260].displacement = Displacement::Both(0.0, U);
    let resident = resident::<T>(&crystal, &atoms);
    assert_eq!(resident.plans(&crystal.unique_reflections(0.5).unwrap()).unwrap()[0].method, Method::Product);
    for plan in resident.plans(&list).unwrap().into_iter().take(most_plans(T::BITS)) {
        assert_matches(&mut resident.pin_with(&list, plan).unwrap(), (&crystal, &list), &atoms, 13);
    }
}

#[test]
fn a_mixed_model_with_its_own_anomalous_terms_keeps_the_product() {
    assert_mixed_model_matches::<f64>();
    if tries_f32() {
        assert_mixed_model_matches::<f32>();
    }
}

#[test]
fn updates_turn_atoms_anisotropic_and_otherwise_build_and_allocate_nothing() {
    let (device, crystal, mut random) = (device().reopen().unwrap(), crystal(2), Random(12));
    let (start, list) = (made_isotropic(random_atoms(&mut random, 70)), block(&mut random, 1, 40));
    let resident = resident_on::<f64>(&device, &crystal, &start);
    for plan in resident.plans(&list).unwrap().into_iter().take(most_plans(64)) {
        let (mut pinned, mut atoms) = (resident.pin_with(&list, plan).unwrap(), start.clone());
        let mut step = |atoms: &[Atom]| {
            let before = device.usage();
            pinned.update(atoms).unwrap();
            assert_matches(&mut pinned, (&crystal, &list), atoms, 7);
            let after = device.usage();
            (after.programs_built, after.allocations) == (before.programs_built, before.allocations)
        };
        step(&atoms);
        give_own_terms(&mut atoms, &mut random);
        assert!(step(&atoms));
        atoms[7].displacement = Displacement::Anisotropic(U);
        step(&atoms);
        atoms[3..].iter_mut().for_each(|atom| (atom.f_prime, atom.occupancy) = (0.0, 0.5 * atom.occupancy));
        atoms[7].displacement = Displacement::Both(0.02, U);
        assert!(step(&atoms));
        atoms.iter_mut().for_each(|atom| atom.displacement = Displacement::Anisotropic(U));
        step(&atoms);
        assert!(step(&start));
    }
}

#[test]
fn an_atoms_own_f_double_prime_brings_friedel_mates() {
    let (crystal, atom) = (crystal(0), Atom::new("C", [0.1; 3]));
    let mut resident = resident::<f64>(&crystal, std::slice::from_ref(&atom));
    let without = resident.unique_reflections(4.0).unwrap().len();
    resident.update(&[atom.clone().with_anomalous(0.0, 0.1)]).unwrap();
    assert_eq!(resident.unique_reflections(4.0).unwrap().len(), 2 * without);
    assert_refused(
        resident.update(&[atom.with_anomalous(f64::NAN, 0.0)]),
        Refusal::InvalidInput,
        &["f' and f'' of atom 0"],
    );
}

fn assert_device_update_matches<T: Real>() {
    let (device, crystal) = (device().reopen().unwrap(), crystal(0));
    let list: Vec<_> = (-4..6).map(|l| [1, 3, l]).collect();
    let mut atoms = [
        Atom::new("Se", [0.1, 0.3, 0.2]).with_anomalous(-1.0, 2.0),
        Atom::new("O", [0.7, 0.2, 0.4]).with_displacement(Displacement::Anisotropic([0.0; 6])),
        Atom::new("C", [0.3; 3]).with_displacement(Displacement::Both(0.0, [0.0; 6])),
    ];
    let mut pinned = resident_on::<T>(&device, &crystal, &atoms).pin(&list).unwrap();
    let displacements = [Displacement::Isotropic(0.2), Displacement::Anisotropic(U), Displacement::Both(0.1, U)];
    for (atom, displacement) in atoms.iter_mut().zip(displacements) {
        (atom.site, atom.occupancy, atom.displacement) = (atom.site.map(|x| 0.9 - x * x), 0.6, displacement);
    }
    let parameters = DeviceArray::from_host(&device, &atoms.each_ref().map(Atom::parameters::<T>)).unwrap();
    let before = device.usage();
    pinned.update(&parameters).unwrap();
    let after = device.usage();
    assert_eq!((after.programs_built, after.allocations), (before.programs_built, before.allocations));
    // Only the word that says whether the parameters were valid.
    assert_eq!(after.bytes_to_host - before.bytes_to_host, 4);
    assert_matches(&mut pinned, (&crystal, &list), &atoms, 1);
}

#[test]
fn small_updates_take_parameters_from_the_device() {
    assert_device_update_matches::<f64>();
    if tries_f32() {
        assert_device_update_matches::<f32>();
    }
}

#[test]
fn bad_parameters_on_the_device_are_refused_and_change_nothing() {
    let atoms = [
        Atom::new("O", [0.1; 3]),
        Atom::new("C", [0.2; 3]).with_displacement(Displacement::Anisotropic(U)),
        Atom::new("Xx", [0.3; 3]).with_occupancy(0.0),
    ];
    let compiled = Base::new(device(), StructureFactors::<f64>::new(&crystal(0))).unwrap();
    let mut pinned = compiled.load(&atoms).unwrap().pin(&[[1, 2, 3]]).unwrap();
    let (first, good) = (pinned.run().unwrap().to_vec().unwrap(), atoms.each_ref().map(Atom::parameters::<f64>));
    let mut bad = [good; 4];
    (bad[0][1].site[2], bad[1][1].u_iso, bad[2][0].u_aniso[4], bad[3][2].occupancy) = (f64::INFINITY, 0.1, 0.1, 0.5);
    let messages = [["atom 1", "finite"], ["atom 1", "u_iso"], ["atom 0", "u_aniso"], ["atom 2", "form factor"]];
    for (parameters, words) in bad.iter().zip(messages) {
        let parameters = DeviceArray::from_host(device(), parameters).unwrap();
        assert_refused(pinned.update(&parameters), Refusal::InvalidInput, &words);
        assert_eq!(pinned.run().unwrap().to_vec().unwrap(), first);
    }

    let single = DeviceArray::from_host(device(), &atoms.each_ref().map(Atom::parameters::<f32>)).unwrap();
    assert_refused(pinned.update(&single), Refusal::InvalidInput, &["must be in f64"]);
    let elsewhere = DeviceArray::from_host(&device().reopen().unwrap(), &good).unwrap();
    assert_refused(pinned.update(&elsewhere), Refusal::InvalidInput, &["parameters"]);
    let good = DeviceArray::from_host(device(), &good).unwrap();
    assert_refused(pinned.update(good.view().leading(2).unwrap()), Refusal::InvalidInput, &["shape [3]"]);
    assert_refused(compiled.load(&good), Refusal::InvalidInput, &["`load` needs atoms"]);
    pinned.update(&good).unwrap();
    assert!((pinned.run().unwrap().to_vec().unwrap()[0] - first[0]).norm() < 1e-12);
}
