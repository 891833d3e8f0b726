//! The density method against the exact sum, which the other tests check against the reference.

use clathra::num_complex::{Complex, Complex64};
use clathra::xray::{
    Atom, Crystal, Displacement, Gaussians, Method, Plan, Scattering, StructureFactors, Table, UnitCell,
};
use clathra::{Base, Device, Pinned, Real, Resident};
use proptest::prelude::*;

use crate::common::random::Random;
use crate::common::{Refusal, assert_refused, device, few_or_many, seeded, tries_every_plan};
use crate::gradients::{KINDS, flat};
use crate::{CRYSTALS, crystal, random_atoms, reference};

const TOLERANCE: f64 = 1e-4;
/// For each kind of gradient, as an R over the atoms. Derivatives weight the aliases and the tails more than F does.
const GRADIENT_TOLERANCE: f64 = 5e-4;

struct Case {
    device: Device,
    crystal: Crystal,
    scattering: Scattering,
    reflections: Vec<[i32; 3]>,
}

fn widened<T: Real>(factors: Vec<Complex<T>>) -> Vec<Complex64> {
    factors.iter().map(|f| Complex::new(f.re.into(), f.im.into())).collect()
}

impl Case {
    fn new(crystal: Crystal, d_min: f64) -> Self {
        let reflections = crystal.unique_reflections(d_min).unwrap();
        Self { device: device().clone(), crystal, scattering: Scattering::default(), reflections }
    }

    fn load<T: Real>(&self, atoms: &[Atom], tolerance: f64) -> Base<Resident<StructureFactors<T>>> {
        let settings = StructureFactors::new(&self.crystal).scattering(self.scattering.clone()).tolerance(tolerance);
        Base::new(&self.device, settings).unwrap().load(atoms).unwrap()
    }

    /// The plans with a density: the CPU's and the GPU's.
    fn pinned<T: Real>(&self, atoms: &[Atom]) -> Vec<Base<Pinned<StructureFactors<T>>>> {
        let resident = self.load(atoms, TOLERANCE);
        let plans = resident.plans(&self.reflections).unwrap().into_iter().filter(is_density);
        let pinned: Vec<_> = plans.map(|plan| resident.pin_with(&self.reflections, plan).unwrap()).collect();
        assert_eq!(pinned.len(), 2);
        pinned
    }

    /// Compares the gradients, and then F: overall, in the highest shell and at absences.
    fn assert_matches<T: Real>(&self, pinned: &mut [Base<Pinned<StructureFactors<T>>>], atoms: &[Atom]) {
        // The plain sum is the same program for every crystal.
        let exact = self.load::<f64>(atoms, 0.0);
        let is_plain = |plan: &Plan| plan.method == Method::Plain;
        let plan = exact.plans(&self.reflections).unwrap().into_iter().find(is_plain).unwrap();
        let mut exact = exact.pin_with(&self.reflections, plan).unwrap();
        let mut random = Random(7);
        let mut draw = || T::from_f64(random.uniform(-1.0, 1.0));
        let by_factor: Vec<_> = self.reflections.iter().map(|_| Complex::new(draw(), draw())).collect();
        let gradients = exact.gradients(&widened(by_factor.clone())).unwrap().to_vec().unwrap();
        let factors = exact.run().unwrap().to_vec().unwrap();
        let spacings: Vec<_> = self.reflections.iter().map(|&hkl| self.crystal.cell().d_spacing(hkl)).collect();
        let mut sorted = spacings.clone();
        sorted.sort_by(f64::total_cmp);
        // A shell needs some reflections, since the atoms can cancel at any one.
        let edge = f64::max(1.05 * sorted[0], sorted[12.min(sorted.len() - 1)]);
        let highest = |factors: &[Complex64]| -> Vec<_> {
            factors.iter().zip(&spacings).filter(|&(_, &d)| d <= edge).map(|(&f, _)| f).collect()
        };

        for pinned in pinned {
            let name = format!("f{}, {}", T::BITS, pinned.plan());
            let found = pinned.gradients(&by_factor).unwrap().to_vec().unwrap();
            for kind in KINDS {
                let (mut error, mut size) = (0.0, 0.0);
                for (found, exact) in found.iter().map(flat).zip(gradients.iter().map(flat)) {
                    error += kind.clone().map(|i| (found[i] - exact[i]).abs()).sum::<f64>();
                    size += kind.clone().map(|i| exact[i].abs()).sum::<f64>();
                }
                assert!(error <= GRADIENT_TOLERANCE * size, "{name}, gradients {kind:?}: R = {:e}", error / size);
            }
            let found = widened(pinned.run().unwrap().to_vec().unwrap());
            let (r, r_highest) =
                (reference::r_factor(&found, &factors), reference::r_factor(&highest(&found), &highest(&factors)));
            assert!(r < TOLERANCE && r_highest < TOLERANCE, "{name}: R = {r:e}, and {r_highest:e} at d_min");
            let mut listed = self.reflections.iter().zip(&found);
            assert!(listed.all(|(&hkl, f)| !self.crystal.space_group().is_absent(hkl) || *f == Complex::ZERO));
        }
    }

    fn check(&self, atoms: &[Atom]) {
        self.assert_matches(&mut self.pinned::<f32>(atoms), atoms);
        if tries_every_plan() {
            self.assert_matches(&mut self.pinned::<f64>(atoms), atoms);
        }
    }
}

fn is_density(plan: &Plan) -> bool {
    plan.method == Method::Density
}

fn triclinic(lengths: [f64; 3], angles: [f64; 3]) -> Crystal {
    Crystal::from_symbol(UnitCell::new(lengths, angles).unwrap(), "P 1").unwrap()
}

/// Isotropic atoms anywhere, with B in this range.
fn atoms_with_b(random: &mut Random, count: usize, least: f64, most: f64) -> Vec<Atom> {
    let atom = |number: usize| {
        let site = [(); 3].map(|()| random.uniform(-3.0, 3.0));
        Atom::new(["C", "N", "O", "H"][number % 4], site).with_b_iso(least + (most - least) * random.uniform(0.0, 1.0))
    };
    (0..count).map(atom).collect()
}

/// A U with `along` in a random direction, and `across` in the other two.
fn uniaxial(random: &mut Random, along: f64, across: f64) -> Displacement {
    let axis = [(); 3].map(|()| random.uniform(-1.0, 1.0));
    let scale = (along - across) / axis.iter().map(|x| x * x).sum::<f64>();
    let entry = |(i, j): (usize, usize)| scale * axis[i] * axis[j] + if i == j { across } else { 0.0 };
    Displacement::Anisotropic([(0, 0), (1, 1), (2, 2), (0, 1), (0, 2), (1, 2)].map(entry))
}

proptest! {
    #![proptest_config(seeded(few_or_many(6, 24)))]

    #[test]
    fn any_group_and_list_match_the_exact_sum(number in 0..CRYSTALS.len(), d_min in 0.7..3.5, seed: u64) {
        let (mut random, mut case) = (Random(seed), Case::new(crystal(number), d_min));
        case.scattering = case.scattering.anomalous("Se", -8.0, 4.5);
        // Repeats, Friedel mates, equivalents, absences and the origin.
        let some: Vec<_> = case.reflections.iter().step_by(5).copied().collect();
        case.reflections.extend(some.iter().flat_map(|&[h, k, l]| [[h, k, l], [-h, -k, -l]]));
        case.reflections.extend((0..27).map(|n| [n % 3 - 1, n / 3 % 3 - 1, n / 9 - 1]));
        random.shuffle(&mut case.reflections);
        case.check(&random_atoms(&mut random, 30));
    }
}

#[test]
fn small_densities_run_every_kernel() {
    let case = Case::new(triclinic([4.0, 5.0, 6.0], [81.0, 97.0, 105.0]), 3.0);
    let mut atoms = atoms_with_b(&mut Random(1), 3, 5.0, 20.0);
    atoms[0] = atoms[0].clone().with_b_iso(1e6).with_anomalous(0.5, 1.0);
    atoms[1].displacement = uniaxial(&mut Random(2), 0.3, 0.1);
    case.check(&atoms);
}

#[test]
fn any_resolution_and_b_match_the_exact_sum() {
    assert_any_resolution_and_b_match::<f32>();
    if tries_every_plan() {
        assert_any_resolution_and_b_match::<f64>();
    }
}

fn assert_any_resolution_and_b_match<T: Real>() {
    let mut random = Random(2);
    for (d_min, edge) in [(0.7, 9.0), (2.0, 24.0), (8.0, 90.0)] {
        let case = Case::new(triclinic([edge, 1.1 * edge, 0.9 * edge], [90.0; 3]), d_min);
        let mut pinned = case.pinned::<T>(&atoms_with_b(&mut random, 24, 20.0, 20.0));
        let mut one_sharp = atoms_with_b(&mut random, 24, 15.0 * d_min * d_min, 20.0 * d_min * d_min);
        one_sharp[3] = one_sharp[3].clone().with_b_iso(0.0);
        let ranges = [(0.0, 0.0), (-2.0, 5.0), (10.0, 80.0), (0.0, 400.0), (100.0, 130.0)];
        for atoms in ranges.map(|(least, most)| atoms_with_b(&mut random, 24, least, most)).iter().chain([&one_sharp]) {
            pinned.iter_mut().for_each(|pinned| pinned.update(atoms).unwrap());
            case.assert_matches(&mut pinned, atoms);
        }
    }
}

#[test]
fn needles_discs_and_outliers_match_the_exact_sum() {
    let (mut random, case) = (Random(3), Case::new(crystal(2), 1.2));
    for shapes in [
        [(1.5, 0.0), (0.0, 1.0), (-0.02, 0.1)],
        [(-0.2, 0.1), (0.3, 0.2), (0.1, 0.1)],
        [(1e3, 0.05), (0.05, 1e2), (1e9, 1e9)],
    ] {
        let mut atoms = atoms_with_b(&mut random, 40, 10.0, 30.0);
        for (atom, &(along, across)) in atoms.iter_mut().step_by(3).zip(shapes.iter().cycle()) {
            atom.displacement = uniaxial(&mut random, along, across);
        }
        atoms[1].displacement = Displacement::Both(0.1, [0.1, -0.05, 0.0, 0.02, 0.0, 0.01]);
        atoms[2] = atoms[2].clone().with_anomalous(-3.0, 2.0);
        atoms[4].occupancy = 0.0;
        case.check(&atoms);
    }
}

#[test]
fn short_and_oblique_cells_match_the_exact_sum() {
    for crystal in [triclinic([2.1, 30.0, 2.5], [90.0; 3]), triclinic([12.0, 3.0, 14.0], [40.0, 45.0, 35.0])] {
        Case::new(crystal, 1.3).check(&atoms_with_b(&mut Random(4), 12, 2.0, 60.0));
    }
}

#[test]
fn every_table_matches_the_exact_sum() {
    let tables = [Table::Wk95, Table::Electron, Table::Neutron].map(Scattering::from);
    let rising = Scattering::default().gaussians("C", Gaussians::new([(2.0, -3.0), (-4.0, 30.0)], 2.0));
    for scattering in tables.into_iter().chain([rising]) {
        Case { scattering, ..Case::new(crystal(4), 1.5) }.check(&atoms_with_b(&mut Random(5), 20, 0.0, 30.0));
    }
}

#[test]
fn atoms_may_gather_in_one_place_without_building_or_allocating() {
    let case = Case { device: device().reopen().unwrap(), ..Case::new(crystal(1), 2.5) };
    let mut atoms = atoms_with_b(&mut Random(6), 300, 10.0, 40.0);
    let mut pinned = case.pinned::<f64>(&atoms);
    case.assert_matches(&mut pinned, &atoms);
    for atom in &mut atoms {
        (atom.site, atom.f_double_prime) = ([1000.3, -0.2, 0.1], 0.5);
    }
    // The first update copies the atoms that the two plans share.
    pinned[0].update(&atoms).unwrap();
    let mut factors = pinned[0].output().try_clone().unwrap();
    let before = case.device.usage();
    for pinned in &mut pinned {
        pinned.update(&atoms).unwrap();
        pinned.run_into(&mut factors).unwrap();
        pinned.gradients(&factors).unwrap();
    }
    let after = case.device.usage();
    assert_eq!((after.programs_built, after.allocations), (before.programs_built, before.allocations));
    case.assert_matches(&mut pinned, &atoms);
}

#[test]
fn runs_repeat_to_the_bit() {
    let case = Case::new(crystal(0), 2.0);
    for mut pinned in case.pinned::<f32>(&atoms_with_b(&mut Random(8), 500, 10.0, 40.0)) {
        let mut run = || {
            let factors = pinned.run().unwrap().to_vec().unwrap();
            (pinned.gradients(&factors).unwrap().to_vec().unwrap(), factors)
        };
        let first = run();
        assert!((0..3).all(|_| run() == first));
    }
}

#[test]
fn only_a_tolerance_and_a_large_model_bring_the_density_first() {
    let case = Case::new(triclinic([80.0, 90.0, 100.0], [80.0, 95.0, 100.0]), 2.5);
    let atoms = atoms_with_b(&mut Random(9), 30_000, 10.0, 40.0);
    let plans = |atoms: &[Atom], tolerance| case.load::<f32>(atoms, tolerance).plans(&case.reflections).unwrap();
    let density = plans(&atoms, TOLERANCE)[0];
    assert!(is_density(&density) && !is_density(&plans(&atoms[..10], TOLERANCE)[0]));
    assert!(!plans(&atoms, 0.0).iter().chain(&plans(&atoms, 9e-5)).chain(&plans(&[], 1.0)).any(is_density));

    let (exact, tolerant) = (case.load::<f32>(&atoms, 0.0), case.load::<f32>(&atoms, TOLERANCE));
    assert!(!tolerant.plans(&[[0.5; 3]]).unwrap().iter().any(is_density));
    assert!(!tolerant.plans(&[[0; 3]]).unwrap().iter().any(is_density));
    assert_refused(exact.pin_with(&case.reflections, density), Refusal::Unsupported, &["tolerance"]);
    assert_refused(tolerant.pin_with(&[[60, 0, 0]], density), Refusal::Unsupported, &["does not suit"]);
    for tolerance in [-1.0, f64::NAN] {
        let settings = StructureFactors::<f32>::new(&case.crystal).tolerance(tolerance);
        assert_refused(Base::new(device(), settings), Refusal::InvalidInput, &["tolerance"]);
    }
}
