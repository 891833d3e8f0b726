//! Structure factors against their reference and known answers.

#[path = "../common/mod.rs"]
mod common;
mod density;
mod gradients;
mod limits;
mod measurements;
mod reference;
mod scattering;
mod sites;
mod symmetry;
mod updates;

use clathra::num_complex::{Complex, Complex64};
use clathra::xray::{self, Atom, Crystal, Displacement, Method, Reflections, Scattering, StructureFactors, UnitCell};
use clathra::{Base, Device, DeviceArray, Real, Resident};
use common::random::Random;
use common::{Refusal, assert_refused, device, few_or_many, most_plans, seeded, tries_every_plan, tries_every_variant};
use proptest::prelude::*;

/// Together these cover centring of each stride, an inversion on and off the origin, and axes that are not perpendicular.
const CRYSTALS: [(&str, [f64; 3], [f64; 3]); 6] = [
    ("P 1", [11.0, 13.0, 17.0], [81.0, 97.0, 112.0]),
    ("P -1", [21.0, 9.0, 12.0], [100.0, 75.0, 92.0]),
    ("C 2/c", [19.0, 12.0, 10.0], [90.0, 117.0, 90.0]),
    ("R 3 2", [14.0, 14.0, 31.0], [90.0, 90.0, 120.0]),
    ("P 61", [12.0, 12.0, 25.0], [90.0, 90.0, 120.0]),
    ("F d -3 m:1", [18.0; 3], [90.0; 3]),
];
const SELENIUM: Complex64 = Complex64::new(-8.0, 4.5);

fn crystal(number: usize) -> Crystal {
    let (symbol, lengths, angles) = CRYSTALS[number];
    Crystal::from_symbol(UnitCell::new(lengths, angles).unwrap(), symbol).unwrap()
}

fn random_atoms(random: &mut Random, count: usize) -> Vec<Atom> {
    let atom = |_| {
        let site = if random.below(8) == 0 { [0.0; 3] } else { [(); 3].map(|()| random.uniform(-1.5, 2.5)) };
        let u = [0.05, 0.05, 0.05, 0.0, 0.0, 0.0].map(|mean| mean + random.uniform(-0.015, 0.015));
        let displacement =
            [Displacement::Isotropic(0.0), Displacement::Isotropic(5.0 * u[0]), Displacement::Anisotropic(u)];
        let atom = Atom::new(["C", "O", "Se", "H"][random.below(4)], site).with_occupancy(random.uniform(0.2, 1.0));
        atom.with_displacement(displacement[random.below(3)])
    };
    (0..count).map(atom).collect()
}

/// The same atoms, all isotropic.
fn made_isotropic(mut atoms: Vec<Atom>) -> Vec<Atom> {
    for atom in &mut atoms {
        if let Displacement::Anisotropic(u) = atom.displacement {
            atom.displacement = Displacement::Isotropic(u[0]);
        }
    }
    atoms
}

fn scatter(atom: &Atom, s_squared: f64) -> Complex64 {
    Scattering::default().form_factor(&atom.element, 0).unwrap().at(s_squared)
        + if atom.element == "Se" { SELENIUM } else { Complex64::ZERO }
}

fn resident<T: Real>(crystal: &Crystal, atoms: &[Atom]) -> Base<Resident<StructureFactors<T>>> {
    resident_on(device(), crystal, atoms)
}

fn resident_on<T: Real>(device: &Device, crystal: &Crystal, atoms: &[Atom]) -> Base<Resident<StructureFactors<T>>> {
    // Long lines of reflections in small cells leave the range of the table.
    let scattering = Scattering::default().anomalous("SE", SELENIUM.re, SELENIUM.im).extrapolate(true);
    Base::new(device, StructureFactors::<T>::new(crystal).scattering(scattering)).unwrap().load(atoms).unwrap()
}

fn expected(crystal: &Crystal, atoms: &[Atom], points: &[[f64; 3]]) -> Vec<Complex64> {
    reference::structure_factors(crystal, atoms, points, scatter)
}

fn assert_precision_matches<T: Real>(
    crystal: &Crystal,
    atoms: &[Atom],
    reflections: Reflections<'_>,
    expected: &[Complex64],
    limit: f64,
) {
    let resident = resident::<T>(crystal, atoms);
    for plan in resident.plans(reflections).unwrap().into_iter().take(most_plans(T::BITS)) {
        let factors = resident.pin_with(reflections, plan).unwrap().run().unwrap().to_vec().unwrap();
        let found: Vec<_> = factors.iter().map(|f| Complex64::new(f.re.into(), f.im.into())).collect();
        let r = reference::r_factor(&found, expected);
        assert!(r < limit, "f{}, {plan}: R = {r:e}", T::BITS);
    }
}

/// Whether a test that is not about `f32` runs in it too. That doubles the kernels to compile.
fn tries_f32() -> bool {
    tries_every_plan() || tries_every_variant()
}

fn assert_plans_match<'a>(crystal: &Crystal, atoms: &[Atom], reflections: impl Into<Reflections<'a>>) {
    let reflections = reflections.into();
    let expected = expected(crystal, atoms, &reflections.to_points());
    assert_precision_matches::<f64>(crystal, atoms, reflections, &expected, 1e-11);
    if tries_f32() {
        assert_precision_matches::<f32>(crystal, atoms, reflections, &expected, 1e-5);
    }
}

/// For tests of the accuracy of `f32`, which always run in it.
fn assert_f32_plans_match<'a>(crystal: &Crystal, atoms: &[Atom], reflections: impl Into<Reflections<'a>>) {
    let reflections = reflections.into();
    if tries_f32() {
        return assert_plans_match(crystal, atoms, reflections);
    }
    let expected = expected(crystal, atoms, &reflections.to_points());
    assert_precision_matches::<f32>(crystal, atoms, reflections, &expected, 1e-5);
}

/// A box of indices, with holes and repeats, in random order.
fn block(random: &mut Random, axis: usize, length: i32) -> Vec<[i32; 3]> {
    let corner = [(); 3].map(|()| random.below(8) as i32 - 6);
    let index = |n: i32| [0, 1, 2].map(|i| corner[i] + [n / 9 - length / 3, n % 3, n / 3 % 3][(i + 3 - axis) % 3]);
    let mut list: Vec<_> = (0..9 * length).map(index).filter(|_| random.below(10) > 0).collect();
    list.extend([list[0], [0; 3]]);
    random.shuffle(&mut list);
    list
}

proptest! {
    #![proptest_config(seeded(few_or_many(6, 24)))]

    #[test]
    fn plans_match_the_reference(number in 0..CRYSTALS.len(), atoms in 1..70usize, axis in 0..3usize, length in 2..110, is_isotropic: bool, seed: u64) {
        let mut random = Random(seed);
        let atoms = random_atoms(&mut random, atoms);
        let atoms = if is_isotropic { made_isotropic(atoms) } else { atoms };
        assert_plans_match(&crystal(number), &atoms, &block(&mut random, axis, length));
    }
}

#[test]
fn small_models_run_every_kernel() {
    let mut random = Random(1);
    let (mut atoms, line) = (random_atoms(&mut random, 5), (-4..12).map(|l| [1, 3, l]).collect::<Vec<_>>());
    atoms.push(Atom::new("C", [0.3; 3]).with_b_iso(3000.0));
    assert_plans_match(&crystal(2), &atoms, &line);
    assert_plans_match(&crystal(2), &made_isotropic(atoms.clone()), &line);
    assert_plans_match(&crystal(0), &atoms, &[[0.5, 1.25, -3.1]]);
}

#[test]
fn non_integer_points_match_the_reference() {
    let mut random = Random(2);
    let points: Vec<[f64; 3]> = (0..200).map(|_| [(); 3].map(|()| random.uniform(-9.0, 9.0))).collect();
    for number in [0, 2] {
        assert_plans_match(&crystal(number), &random_atoms(&mut random, 30), &points);
    }
}

#[test]
fn high_indices_keep_their_phase_in_single_precision() {
    let crystal = Crystal::from_symbol(UnitCell::cubic(400.0).unwrap(), "P 1").unwrap();
    let atoms = random_atoms(&mut Random(3), 40);
    let line: Vec<_> = (460..508).map(|l| [-499, 487, l]).collect();
    assert_f32_plans_match(&crystal, &atoms, &line);
    assert_f32_plans_match(&crystal, &made_isotropic(atoms.clone()), &line);
    assert_f32_plans_match(
        &crystal,
        &atoms,
        &line.iter().map(|hkl| hkl.map(|index| f64::from(index) + 0.123_456_789)).collect::<Vec<_>>(),
    );
}

#[test]
#[ignore = "for make test-all"]
fn errors_do_not_add_up_over_many_atoms() {
    let mut random = Random(6);
    let atoms: Vec<_> = (0..400_000).map(|_| Atom::new("C", [(); 3].map(|()| random.uniform(0.0, 1.0)))).collect();
    assert_plans_match(&crystal(0), &atoms, &(1..9).map(|l| [2, 3, l]).collect::<Vec<_>>());
}

#[test]
fn a_run_may_start_where_its_terms_underflow() {
    let crystal = Crystal::from_symbol(UnitCell::cubic(4.0).unwrap(), "P 1").unwrap();
    let line: Vec<_> = (-14..2).map(|h| [h, 0, 0]).collect();
    for b in [3.0, 20.0, 60.0, 300.0, 3000.0] {
        assert_f32_plans_match(&crystal, &[Atom::new("C", [0.1, 0.2, 0.3]).with_b_iso(b)], &line);
    }
}

#[test]
#[ignore = "for make test-all"]
fn whole_lines_at_high_resolution_stay_accurate_with_large_displacements() {
    // 0.4 Å is index 500 in this cell. The lines pass near the origin, where terms with a large B have not yet underflowed.
    for angles in [[90.0; 3], [83.0, 98.0, 104.0]] {
        let crystal = Crystal::from_symbol(UnitCell::new([200.0; 3], angles).unwrap(), "P 1").unwrap();
        for (b, h) in [(300.0, 1), (300.0, 40), (2.0, 300)] {
            let atoms: Vec<_> = random_atoms(&mut Random(7), 20).into_iter().map(|atom| atom.with_b_iso(b)).collect();
            assert_plans_match(&crystal, &atoms, &(-500..=500).map(|l| [h, -3, l]).collect::<Vec<_>>());
        }
    }
}

#[test]
#[ignore = "for make test-all"]
fn millions_of_reflections_go_in_batches() {
    let (crystal, atoms) = (crystal(0), [Atom::new("Se", [0.11, 0.27, 0.63]), Atom::new("C", [0.4, 0.9, 0.35])]);
    let many: Vec<_> = (0..3_200_000).map(|n| [n / 25_600, n / 160 % 160 - 80, n % 160 - 80]).collect();
    let mut pinned = resident::<f64>(&crystal, &atoms).pin(&many).unwrap();
    let found = pinned.run().unwrap().to_vec().unwrap();
    let sample: Vec<_> = many.iter().step_by(4999).map(|hkl| hkl.map(f64::from)).collect();
    let found_sample: Vec<_> = found.iter().copied().step_by(4999).collect();
    assert!(reference::r_factor(&found_sample, &expected(&crystal, &atoms, &sample)) < 1e-11);

    // F is linear in the occupancies, so with dT/dF = F their gradients add up to the summed intensity.
    let by_occupancy: f64 = pinned.gradients(&found).unwrap().to_vec().unwrap().iter().map(|by| by.occupancy).sum();
    assert!((by_occupancy / found.iter().map(Complex::norm_sqr).sum::<f64>() - 1.0).abs() < 1e-11);
}

#[test]
fn a_cell_that_almost_fits_its_group_gives_mates_one_amplitude() {
    let cell = UnitCell::new([10.0, 10.04, 14.0], [90.0, 90.2, 90.0]).unwrap();
    let (crystal, atoms) = (Crystal::from_symbol(cell, "P 4").unwrap(), random_atoms(&mut Random(8), 9));
    assert_eq!(crystal.cell().angles(), [90.0; 3]);
    assert!((crystal.cell().lengths()[1] - 10.02).abs() < 1e-4);
    assert_plans_match(&crystal, &made_isotropic(atoms), &crystal.unique_reflections(2.5).unwrap());
}

#[test]
#[ignore = "for make test-all"]
fn many_atoms_and_reflections_go_in_slabs_within_bounded_memory() {
    let (device, crystal) = (device().reopen().unwrap(), crystal(5));
    let compiled = Base::new(
        &device,
        StructureFactors::<f64>::new(&crystal)
            .scattering(Scattering::default().anomalous("Se", -8.0, 4.5).extrapolate(true)),
    )
    .unwrap();
    // 24 images of 12,000 atoms are more than one slab.
    let (atoms, few) = (random_atoms(&mut Random(4), 12_000), [[0, 0, 0], [1, 1, 1], [4, 2, 2]]);
    let resident = compiled.load(&atoms).unwrap();
    let general = resident.plans(&few).unwrap().pop().unwrap();
    let found = resident.pin_with(&few, general).unwrap().run().unwrap().to_vec().unwrap();
    assert!(reference::r_factor(&found, &expected(&crystal, &atoms, &Reflections::from(&few).to_points())) < 1e-11);

    // With one image a segment, the sums of all runs would take over a gigabyte.
    let (atoms, many) =
        (&atoms[..50], (0..64_000).map(|n| [n / 1600, n / 40 % 40, n % 40].map(|i| 2 * i + 1)).collect::<Vec<_>>());
    let resident = compiled.load(atoms).unwrap();
    let mut plan = resident.plans(&many).unwrap()[0];
    assert!(!plan.images);
    plan.segment = 1;
    let found: Vec<_> =
        resident.pin_with(&many, plan).unwrap().run().unwrap().to_vec().unwrap().into_iter().step_by(499).collect();
    let sample: Vec<_> = Reflections::from(&many).to_points().into_iter().step_by(499).collect();
    assert!(reference::r_factor(&found, &expected(&crystal, atoms, &sample)) < 1e-11);
    assert!(device.usage().peak_bytes < 256 << 20, "{:?}", device.usage());
}

#[test]
fn dense_sets_take_runs_and_scattered_ones_do_not() {
    let crystal = crystal(2);
    let atoms = [Atom::new("C", [0.1; 3]).with_displacement(Displacement::Anisotropic([0.1, 0.1, 0.2, 0.0, 0.0, 0.0]))];
    let (isotropic, resident) =
        (resident::<f64>(&crystal, &made_isotropic(atoms.to_vec())), resident::<f64>(&crystal, &atoms));
    let unique = crystal.unique_reflections(0.5).unwrap();
    let product = isotropic.plans(&unique).unwrap()[0];
    assert_eq!((product.method, product.axis), (Method::Product, 1));
    assert_eq!(resident.plans(&unique).unwrap()[0].method, Method::Recurrence);
    assert_refused(resident.pin_with(&unique, product), Refusal::Unsupported, &["isotropic atoms"]);
    assert_eq!(resident.plans(&unique.iter().copied().step_by(211).collect::<Vec<_>>()).unwrap()[0].run, 1);
    assert_refused(
        resident.pin_with(&[[0.5; 3]], resident.plans(&unique).unwrap()[0]),
        Refusal::Unsupported,
        &["integer reflections"],
    );
}

#[test]
fn run_into_fills_an_array_or_a_view_and_zeroes_the_absences() {
    let (crystal, atoms) = (crystal(2), random_atoms(&mut Random(1), 5));
    // In C 2/c, h + k must be even.
    let reflections: Vec<_> = (-4..12).flat_map(|l| [[1, 3, l], [1, 2, l]]).collect();
    let (count, stale) = (reflections.len(), Complex64::new(7.0, 7.0));
    let mut pinned = resident::<f64>(&crystal, &atoms).pin(&reflections).unwrap();

    let mut array = DeviceArray::from_host(device(), &vec![stale; count]).unwrap();
    pinned.run_into(&mut array).unwrap();
    let found = array.to_vec().unwrap();
    let exact = expected(&crystal, &atoms, &Reflections::from(&reflections).to_points());
    assert!(reference::r_factor(&found, &exact) < 1e-11);
    assert!(found.iter().skip(1).step_by(2).all(|&f| f == Complex64::ZERO));
    assert_eq!(pinned.output().to_vec().unwrap(), vec![Complex64::ZERO; count]);
    assert_eq!(pinned.run().unwrap().to_vec().unwrap(), found);

    let mut longer = DeviceArray::from_host(device(), &vec![stale; count + 2]).unwrap();
    assert_refused(pinned.run_into(&mut longer), Refusal::InvalidInput, &["output must have shape [32]", "[34]"]);
    pinned.run_into(&mut longer.view_mut().leading(count).unwrap()).unwrap();
    assert_eq!(longer.to_vec().unwrap(), [found, vec![stale; 2]].concat());
    let mut elsewhere = DeviceArray::zeros(&device().reopen().unwrap(), count).unwrap();
    assert_refused(pinned.run_into(&mut elsewhere), Refusal::InvalidInput, &["the output"]);
}

#[test]
fn silicon_has_the_textbook_factors() {
    let silicon = Crystal::from_symbol(UnitCell::cubic(5.431).unwrap(), "F d -3 m:1").unwrap();
    let reflections = [[1, 1, 1], [2, 2, 0], [4, 0, 0], [2, 2, 2], [2, 0, 0], [1, 0, 0]];
    let factors = xray::structure_factors(device(), &silicon, &[Atom::new("Si", [0.0; 3])], &reflections).unwrap();
    for ((hkl, f), atoms) in reflections.into_iter().zip(&factors).zip([32f64.sqrt(), 8.0, 8.0, 0.0, 0.0, 0.0]) {
        let f0 = Scattering::default().form_factor("Si", 0).unwrap().at((0.5 / silicon.cell().d_spacing(hkl)).powi(2));
        assert!((f.norm() - atoms * f0).abs() < 1e-11, "{hkl:?}: {f}");
    }
    assert!((factors[0].norm() - 59.6).abs() < 0.1);
    assert_eq!(factors[4..], [Complex64::ZERO; 2]);
}

#[test]
fn bad_input_is_refused_and_empty_input_is_accepted() {
    let compiled = Base::new(device(), StructureFactors::<f64>::new(&crystal(0))).unwrap();
    let carbon = Atom::new("C", [0.1; 3]);
    assert_refused(
        compiled.load(&[carbon.clone(), carbon.clone().with_b_iso(f64::NAN)]),
        Refusal::InvalidInput,
        &["atom 1", "finite"],
    );
    let mut resident = compiled.load(std::slice::from_ref(&carbon)).unwrap();
    assert_refused(resident.update(&[Atom::new("N", [0.1; 3])]), Refusal::InvalidInput, &["was C and is now N"]);
    assert_refused(resident.update(&[carbon.clone(), carbon]), Refusal::InvalidInput, &["1 atoms", "has 2"]);
    assert_refused(resident.pin(&[[0, i32::MIN, 0]]), Refusal::InvalidInput, &["reflection 0"]);
    assert_refused(resident.pin(&[[0.0, f64::NAN, 0.0]]), Refusal::InvalidInput, &["NaN"]);
    assert!(resident.run(&[[0; 3]; 0]).unwrap().is_empty());
    assert_eq!(xray::structure_factors(device(), &crystal(0), &[], &[[1, 2, 3]]).unwrap(), [Complex64::ZERO]);
}
