use clathra::xray::{Map, Scattering, Solvent, Target};

use super::*;

#[test]
fn data_that_cannot_be_scaled_are_refused() {
    let crystal = crystal(CRYSTALS[3]);
    let settings = FModel::<f32>::new(&crystal).target(Target::WeightedLeastSquares);
    let resident = Base::new(device(), settings).unwrap().load(&molecule(&crystal, 5)).unwrap();
    let listed = |other| Observations::new(vec![[1, 2, 3], other], vec![5.0; 2]).unwrap();
    for (data, parts) in [
        (listed([0, 0, 1]), ["[0, 0, 1]", "cannot be measured"]),
        (listed([0, 0, 0]), ["[0, 0, 0]", "cannot be measured"]),
        (listed([1, 2, -3]), ["[1, 2, -3]", "equivalent"]),
        (listed([1, 0, 0]), ["least squares", "sigmas"]),
        (listed([1, 0, 0]).with_free(vec![true; 2]).unwrap(), ["work set", "empty"]),
        (Observations::new(vec![], vec![]).unwrap(), ["work set", "empty"]),
    ] {
        assert_refused(resident.pin(&data), Refusal::InvalidInput, &parts);
    }
}

#[test]
fn models_and_settings_that_cannot_work_are_refused_and_lose_nothing() {
    let crystal = crystal(CRYSTALS[3]);
    let (atoms, settings) = (molecule(&crystal, 5), FModel::<f32>::new(&crystal));
    let data = simulate(&crystal, &atoms, 3.0, 10);
    for solvent in [Solvent::new().probe(-1.0), Solvent::new().shrink(f64::NAN), Solvent::new().spacing(2.0)] {
        assert_refused(Base::new(device(), settings.clone().solvent(solvent)), Refusal::InvalidInput, &["mask's"]);
    }
    let anomalous = settings.clone().scattering(Scattering::default().anomalous("S", 0.3, 0.5));
    assert_refused(Base::new(device(), anomalous).unwrap().load(&atoms), Refusal::InvalidInput, &["f''", "merged"]);

    let mut model = pinned(device(), settings, &atoms, &data);
    let before = model.statistics().unwrap();
    assert_refused(model.map(Map::Density, 1.5), Refusal::InvalidInput, &["sample rate", "1.5"]);
    assert_refused(model.map(Map::Density, 1e9), Refusal::InvalidInput, &["too large"]);
    let mut changed = atoms.clone();
    changed[3].f_double_prime = 0.5;
    assert_refused(model.update(&changed), Refusal::InvalidInput, &["f''", "merged"]);
    assert_eq!(model.statistics().unwrap(), before);
    assert_refused(xray::r_factors(device(), &crystal, &changed, &data), Refusal::InvalidInput, &["f''", "merged"]);

    model.update(&Vec::from_iter(atoms.iter().map(|atom| atom.clone().with_occupancy(0.0)))).unwrap();
    assert_refused(model.rescale(), Refusal::InvalidInput, &["F_calc is 0", "occupancies"]);
    model.update(&atoms).unwrap();
    assert_eq!(model.statistics().unwrap(), before);
}
