use clathra::xray::Map;

use super::*;

#[test]
fn maps_are_the_fourier_sums_of_their_coefficients() {
    for (number, crystal) in CRYSTALS.map(crystal).into_iter().enumerate() {
        let atoms = molecule(&crystal, 11);
        let data = simulate(&crystal, &shaken(&crystal, &atoms, 0.3), 2.4, 10);
        let mut model = pinned(&both_shapes()[number % 2], FModel::<f64>::new(&crystal), &atoms, &data);
        let all = model.run().map(|all| [&all.fwt, &all.delfwt].map(|own| own.to_vec().unwrap())).unwrap();
        for ((kind, rate), coefficients) in [(Map::Density, 2.0), (Map::Difference, 3.0)].into_iter().zip(all) {
            let mut sphere = std::collections::BTreeMap::new();
            for (hkl, f) in data.indices().iter().zip(coefficients) {
                for operation in crystal.space_group().operations() {
                    let mate = [0, 1, 2].map(|j| (0..3).map(|i| hkl[i] * operation.rotation()[i][j]).sum::<i32>());
                    let turns: f64 = (0..3).map(|i| f64::from(hkl[i]) * operation.translation()[i]).sum();
                    let f = f * Complex64::cis(-std::f64::consts::TAU * turns);
                    sphere.extend([(mate, f), (mate.map(|index| -index), f.conj())]);
                }
            }
            let map = model.map(kind, rate).unwrap().to_host().unwrap();
            assert!((0..3).all(|i| crystal.cell().lengths()[i] / map.shape()[i] as f64 <= 2.41 / rate));
            for (at, value) in map.indexed_iter().step_by(211) {
                let sum: Complex64 = sphere.iter().map(|(&hkl, f)| f * wave(hkl, at, map.shape()).conj()).sum();
                assert!((sum / crystal.cell().volume() - value).norm() < 1e-9, "crystal {number}, {kind:?}, {at:?}");
            }
        }
    }
}

#[test]
fn the_difference_map_peaks_at_a_missing_atom() {
    let crystal = crystal(CRYSTALS[0]);
    let mut atoms = molecule(&crystal, 59);
    let (data, missing) = (simulate(&crystal, &atoms, 1.8, 10), atoms.pop().unwrap());
    let map = pinned(device(), FModel::<f32>::new(&crystal), &atoms, &data)
        .map(Map::Difference, 4.0)
        .unwrap()
        .to_host()
        .unwrap();
    let ((i, j, k), _) = map.indexed_iter().max_by(|a, b| a.1.total_cmp(b.1)).unwrap();
    let gap = [0, 1, 2].map(|axis| [i, j, k][axis] as f64 / map.shape()[axis] as f64 - missing.site[axis]);
    let gap = crystal.cell().to_cartesian(gap.map(|x| x - x.round()));
    assert!(gap.iter().all(|x| x.abs() < 0.4), "{gap:?}");
}
