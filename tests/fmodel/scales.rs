use super::*;

const B: [f64; 6] = [6.0, -2.0, -4.0, 0.0, 3.0, 0.0];

/// A monoclinic model, and amplitudes with solvent, the scale `k`, the anisotropy `B`, and a scale that depends on
/// the direction alone.
fn with_known_scales(k: f64) -> (Crystal, Vec<Atom>, Observations) {
    let crystal = crystal(("P 1 21 1", [38.0, 42.0, 36.0], [90.0, 104.0, 90.0]));
    let atoms = molecule(&crystal, 700);
    let plain = simulate(&crystal, &atoms, 2.2, 10);
    let mut model = pinned(device(), FModel::<f64>::new(&crystal), &atoms, &plain);
    let [f_calc, f_mask] = model.run().map(|all| [&all.f_calc, &all.f_mask].map(|own| own.to_vec().unwrap())).unwrap();
    let amplitude = |(number, hkl): (usize, &[i32; 3])| {
        let along = |axis| (0..3).map(|i| f64::from(hkl[i]) * crystal.cell().to_fractional(axis)[i]).sum::<f64>();
        let [x, y, z] = [[1.0, 0.0, 0.0], [0.0, 1.0, 0.0], [0.0, 0.0, 1.0]].map(along);
        let (s_squared, form) =
            ((x * x + y * y + z * z) / 4.0, B[0] * x * x + B[1] * y * y + B[2] * z * z + 2.0 * B[4] * x * z);
        k * (-form / 4.0 - 5.0 * s_squared + 0.02 * (x * x - y * y) / s_squared).exp()
            * (f_calc[number] + 0.35 * (-46.0 * s_squared).exp() * f_mask[number]).norm()
    };
    let amplitudes = plain.indices().iter().enumerate().map(amplitude).collect();
    let data =
        Observations::new(plain.indices().to_vec(), amplitudes).unwrap().with_free(plain.free().to_vec()).unwrap();
    (crystal, atoms, data)
}

#[test]
fn known_scales_are_found_in_any_unit() {
    for (k, device) in [1e-4, 1e5].into_iter().zip(both_shapes()) {
        let (crystal, atoms, data) = with_known_scales(k);
        let fit = pinned(&device, FModel::<f32>::new(&crystal), &atoms, &data).statistics().unwrap();
        assert!(fit.r_work < 0.004 && fit.r_free.unwrap() < 0.004, "{fit:?}");
        assert!((0..6).all(|i| (fit.b_anisotropic[i] - B[i]).abs() < 0.02), "{:?}", fit.b_anisotropic);
        for shell in fit.shells.iter().filter(|shell| shell.d_min > 3.0) {
            let s_squared = (shell.d_min.powi(-2) + shell.d_max.powi(-2)) / 8.0;
            assert!((shell.k_mask - 0.35 * (-46.0 * s_squared).exp()).abs() < 0.01, "{shell:?}");
            assert!((shell.k_isotropic / k / (-5.0 * s_squared).exp() - 1.0).abs() < 0.02, "{shell:?}");
        }
        let without = pinned(&device, FModel::<f32>::new(&crystal).solvent(None), &atoms, &data).statistics().unwrap();
        assert!(
            without.shells[0].r_work > 0.1 && without.shells.iter().all(|shell| shell.k_mask == 0.0),
            "{without:?}"
        );
    }
}

#[test]
fn neither_the_free_set_nor_a_few_wrong_amplitudes_move_the_scales() {
    let (crystal, atoms, data) = with_known_scales(2.0);
    let scales = |change: &dyn Fn(usize, f64) -> f64| {
        let amplitudes = data.amplitudes().iter().enumerate().map(|(number, &f)| change(number, f)).collect();
        let changed = Observations::new(data.indices().to_vec(), amplitudes).unwrap().with_free(data.free().to_vec());
        let mut model = pinned(device(), FModel::<f32>::new(&crystal), &atoms, &changed.unwrap());
        model.run().unwrap().k_total.to_vec().unwrap()
    };
    let plain = scales(&|_, f| f);
    assert_eq!(plain, scales(&|number, f| if data.free()[number] { 5.0 * f } else { f }));
    let damaged = scales(&|number, f| if number % 200 == 0 { 20.0 * f } else { f });
    assert!(plain.iter().zip(damaged).all(|(plain, damaged)| (damaged / plain - 1.0).abs() < 0.03));
}

#[test]
fn r_factors_and_shells_follow_their_definition_for_any_number_of_reflections() {
    let crystal = crystal(CRYSTALS[0]);
    let atoms = molecule(&crystal, 60);
    let all = simulate(&crystal, &shaken(&crystal, &atoms, 0.3), 1.8, 7);
    for count in [1, 3, 40, all.indices().len()] {
        let (observed, free) = (&all.amplitudes()[..count], &all.free()[..count]);
        let data = Observations::new(all.indices()[..count].to_vec(), observed.to_vec()).unwrap();
        let mut model = pinned(device(), FModel::<f64>::new(&crystal), &atoms, &data.with_free(free.to_vec()).unwrap());
        let (fit, f_model) = (model.statistics().unwrap(), model.run().unwrap().f_model.to_vec().unwrap());
        let r = |is_free: bool, d_min: f64, d_max: f64| {
            let is_inside =
                |i: usize| (d_min - 1e-9..d_max + 1e-9).contains(&crystal.cell().d_spacing(all.indices()[i]));
            let chosen = Vec::from_iter((0..count).filter(|&i| free[i] == is_free && is_inside(i)));
            let gaps: f64 = chosen.iter().map(|&i| (observed[i] - f_model[i].norm()).abs()).sum();
            (chosen.len(), gaps / chosen.iter().map(|&i| observed[i]).sum::<f64>())
        };
        let is_right = |count: usize, own: Option<f64>, plain: (usize, f64)| {
            count == plain.0 && own.map_or(count == 0, |own| (own - plain.1).abs() < 1e-12)
        };
        assert!(is_right(fit.n_work, Some(fit.r_work), r(false, 0.0, 1e3)) && fit.r_work < 0.3, "{fit:?}");
        assert!(is_right(fit.n_free, fit.r_free, r(true, 0.0, 1e3)) && fit.target.is_finite(), "{fit:?}");
        for shell in &fit.shells {
            assert!(is_right(shell.n_work, Some(shell.r_work), r(false, shell.d_min, shell.d_max)), "{shell:?}");
            assert!(is_right(shell.n_free, shell.r_free, r(true, shell.d_min, shell.d_max)), "{shell:?}");
        }
    }
}

#[test]
fn the_solvent_does_not_reverse_a_sparse_models_phases() {
    let (crystal, atoms, data) = with_known_scales(2.0);
    let phases = |atoms: &[Atom]| {
        pinned(device(), FModel::<f32>::new(&crystal), atoms, &data).run().unwrap().f_model.to_vec().unwrap()
    };
    let (whole, sparse) = (phases(&atoms), phases(&Vec::from_iter(atoms.iter().step_by(10).cloned())));
    for range in [7.0..99.0, 4.5..7.0, 3.0..4.5] {
        let inside = (0..whole.len()).filter(|&i| range.contains(&crystal.cell().d_spacing(data.indices()[i])));
        let [along, all] =
            inside.map(|i| whole[i] * sparse[i].conj()).fold([0.0; 2], |[a, b], z| [a + z.re, b + z.norm()]);
        assert!(along > 0.1 * all, "{range:?}: {}", along / all);
    }
}
