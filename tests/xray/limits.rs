//! Devices with little memory, or without subnormal numbers.

use clathra::xray::{Atom, Crystal, Reflections, UnitCell};

use crate::common::random::Random;
use crate::common::{device, plans_to_try};
use crate::{
    assert_precision_matches, crystal, expected, gradients, made_isotropic, random_atoms, reference, resident_on,
};

#[test]
fn scratch_arrays_fit_the_largest_allocation() {
    let mut tight = device().properties().clone();
    tight.max_allocation_bytes = 256 << 10;
    let (tight, crystal) = (device().imitate(&tight).unwrap(), crystal(4));
    let (atoms, unique) =
        (made_isotropic(random_atoms(&mut Random(1), 1200)), crystal.unique_reflections(0.7).unwrap());
    let sample: Vec<_> = Reflections::from(&unique).to_points().into_iter().step_by(97).collect();
    let (resident, expected) = (resident_on::<f64>(&tight, &crystal, &atoms), expected(&crystal, &atoms, &sample));
    let plans = resident.plans(&unique).unwrap();
    for plan in plans_to_try(vec![plans[0], plans[plans.len() - 1]]) {
        let mut pinned = resident.pin_with(&unique, plan).unwrap();
        let found = pinned.run().unwrap().to_vec().unwrap();
        assert!(reference::r_factor(&Vec::from_iter(found.iter().copied().step_by(97)), &expected) < 1e-11, "{plan}");

        // F is linear in the occupancies, so with dT/dF = F their gradients add up to the summed intensity.
        let gradients = pinned.gradients(&found).unwrap().to_vec().unwrap();
        let total: f64 = gradients.iter().zip(&atoms).map(|(by, atom)| by.occupancy * atom.occupancy).sum();
        assert!((total / found.iter().map(|f| f.norm_sqr()).sum::<f64>() - 1.0).abs() < 1e-10, "{plan}");
    }
}

#[test]
#[ignore = "for make test-all"]
fn gradients_take_smaller_groups_than_the_device_where_their_kernel_needs_it() {
    // The sum's work-groups fit in this local memory. Those of the gradients do not, unless they have one work-item.
    let mut tight = device().properties().clone();
    (tight.max_group_size, tight.local_memory_bytes) = (2, 1 << 10);
    let (tight, points) = (device().imitate(&tight).unwrap(), [[0.5, 1.25, -3.1], [2.0, 0.3, 1.0]]);
    let atoms = [Atom::new("Se", [0.1, 0.3, 0.2]).with_b_iso(4.0)];
    gradients::assert_plans_match_on(&tight, &crystal(0), &atoms, (&points).into());
}

/// POCL takes the option from its environment, so the test runs again in a process of its own. Other runtimes flush as
/// they do anyway.
#[test]
#[ignore = "for make test-all"]
fn terms_survive_where_subnormal_numbers_are_flushed() {
    const FLAGS: (&str, &str) = ("POCL_EXTRA_BUILD_FLAGS", "-cl-denorms-are-zero");
    if std::env::var(FLAGS.0).as_deref() != Ok(FLAGS.1) {
        let mut command = std::process::Command::new(std::env::current_exe().unwrap());
        let output = command
            .args(["--include-ignored", "terms_survive_where_subnormal"])
            .env(FLAGS.0, FLAGS.1)
            .output()
            .unwrap();
        let report = String::from_utf8_lossy(&output.stdout);
        assert!(output.status.success() && report.contains("1 passed"), "{report}");
        return;
    }
    let crystal = Crystal::from_symbol(UnitCell::cubic(4.0).unwrap(), "P 1").unwrap();
    let line: Vec<_> = (-30..2).map(|h| [h, 0, 0]).collect();
    let points = Reflections::from(&line).to_points();
    // The weak atom's terms near the ends of the line are subnormal in single precision.
    for b in [3.0, 5.0, 20.0, 60.0, 300.0] {
        let displacement = clathra::xray::Displacement::Anisotropic([b / 79.0, 0.1, 0.1, 0.0, 0.0, 0.0]);
        let atoms = [Atom::new("C", [0.1, 0.2, 0.3]).with_occupancy(1e-9).with_displacement(displacement)];
        assert_precision_matches::<f32>(&crystal, &atoms, (&line).into(), &expected(&crystal, &atoms, &points), 1e-5);
    }
}
