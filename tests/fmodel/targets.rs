use std::f64::consts::PI;

use clathra::DeviceArray;
use clathra::xray::{Parameters, Target};

use super::*;

const TARGETS: [Target; 3] = [Target::Likelihood, Target::LeastSquares, Target::WeightedLeastSquares];

/// ln I0(x) and I1(x) / I0(x), from their integrals over the phase.
fn bessel(x: f64) -> (f64, f64) {
    let cosines = (0..2000).map(|step| (PI * (f64::from(step) + 0.5) / 2000.0).cos());
    let weights = cosines.map(|cosine| Complex64::new(1.0, cosine) * (x * (cosine - 1.0)).exp());
    let mean = weights.sum::<Complex64>() / 2000.0;
    (x + mean.re.ln(), mean.im / mean.re)
}

/// Minus the log-likelihood of one amplitude, and its figure of merit.
fn likelihood(crystal: &Crystal, hkl: [i32; 3], observed: f64, expected: f64, beta: f64) -> (f64, f64) {
    let v = crystal.space_group().epsilon(hkl) as f64 * beta;
    let (x, squares) = (2.0 * observed * expected / v, (observed * observed + expected * expected) / v);
    if crystal.space_group().is_centric(hkl) {
        ((PI * v / 2.0).ln() / 2.0 + squares / 2.0 - (x / 2.0 + (0.5 + (-x).exp() / 2.0).ln()), (x / 2.0).tanh())
    } else {
        ((v / (2.0 * observed)).ln() + squares - bessel(x).0, bessel(x).1)
    }
}

/// A model, and the data of a shaken copy.
fn imperfect(number: usize, free_step: usize) -> (Crystal, Vec<Atom>, Observations) {
    let crystal = crystal(CRYSTALS[number]);
    let atoms = molecule(&crystal, 20);
    let data = simulate(&crystal, &shaken(&crystal, &atoms, 0.4), 1.9, free_step);
    (crystal, atoms, data)
}

#[test]
fn targets_and_map_coefficients_follow_their_formulas() {
    let (crystal, atoms, data) = imperfect(3, 4);
    for (target, device) in TARGETS.into_iter().zip(both_shapes().iter().cycle()) {
        let mut model = pinned(device, FModel::<f64>::new(&crystal).target(target), &atoms, &data);
        let all = model.run().unwrap();
        let [f_calc, f_mask, f_model, fwt, delfwt] =
            [&all.f_calc, &all.f_mask, &all.f_model, &all.fwt, &all.delfwt].map(|own| own.to_vec().unwrap());
        let [k_total, k_mask, d, beta, fom] =
            [&all.k_total, &all.k_mask, &all.d, &all.beta, &all.fom].map(|own| own.to_vec().unwrap());
        let (mut sum, mut norm) = (0.0, 0.0);
        for (i, (&hkl, &observed)) in data.indices().iter().zip(data.amplitudes()).enumerate() {
            assert!((f_model[i] - k_total[i] * (f_calc[i] + k_mask[i] * f_mask[i])).norm() < 1e-10);
            let (size, phase) = (f_model[i].norm(), f_model[i] / f_model[i].norm());
            let (term, m) = likelihood(&crystal, hkl, observed, d[i] * size, beta[i]);
            let difference = m * observed - d[i] * size;
            let density = m * observed + if crystal.space_group().is_centric(hkl) { 0.0 } else { difference };
            let errors = [(fwt[i] - density * phase).norm(), (delfwt[i] - difference * phase).norm()];
            assert!(
                (fom[i] - m).abs() < 1.1e-6 && errors.iter().all(|error| *error < 2.2e-6 * observed + 1e-12),
                "{hkl:?}"
            );
            let weight = if target == Target::WeightedLeastSquares { data.sigmas().unwrap()[i].powi(-2) } else { 1.0 };
            let [term, unit] = match target {
                Target::Likelihood => [term, 1.0],
                _ => [weight * (observed - size).powi(2), weight * observed * observed],
            };
            (sum, norm) = if data.free()[i] { (sum, norm) } else { (sum + term, norm + unit) };
        }
        assert!((model.statistics().unwrap().target / (sum / norm) - 1.0).abs() < 1e-6, "{target:?}");
    }
}

#[test]
fn d_and_beta_minimise_the_target_on_the_free_set_or_else_the_work_set() {
    let (crystal, atoms, all) = imperfect(3, 4);
    // In this narrow shell no amplitude is so far above the mean that the estimate leaves it out.
    let rows = Vec::from_iter((0..all.free().len()).filter(|&i| crystal.cell().d_spacing(all.indices()[i]) < 2.1));
    let subset = |count: usize| {
        let (indices, amplitudes) = rows[..count].iter().map(|&i| (all.indices()[i], all.amplitudes()[i])).unzip();
        Observations::new(indices, amplitudes).unwrap()
    };
    let (split, work) = (subset(90).with_free((0..90).map(|i| i % 2 == 0).collect()).unwrap(), subset(45));
    for (data, device) in [split, work].into_iter().zip(both_shapes()) {
        let mut model = pinned(&device, FModel::<f64>::new(&crystal), &atoms, &data);
        let columns = model.run().unwrap();
        let (f_model, d, beta) =
            (columns.f_model.to_vec().unwrap(), columns.d.to_vec().unwrap(), columns.beta.to_vec().unwrap());
        assert!(d.iter().all(|&own| own == d[0]), "so few reflections fill one bin");
        let total = |[x, y]: [f64; 2]| -> f64 {
            let members = (0..f_model.len()).filter(|&i| data.free()[i] == data.free().contains(&true));
            let term = |i: usize| {
                likelihood(&crystal, data.indices()[i], data.amplitudes()[i], x * d[i] * f_model[i].norm(), y * beta[i])
            };
            members.map(|i| term(i).0).sum()
        };
        for factors in [[1.005, 1.0], [0.995, 1.0], [1.0, 1.005], [1.0, 0.995]] {
            assert!(total(factors) > total([1.0; 2]));
        }
    }
}

#[test]
fn a_scanty_incomplete_or_damaged_free_set_gives_like_figures_of_merit() {
    let crystal = crystal(("P 21 21 21", [38.0, 42.0, 46.0], [90.0; 3]));
    let wide = Vec::from_iter(molecule(&crystal, 500).into_iter().map(|atom| atom.with_b_iso(40.0)));
    let data = simulate(&crystal, &shaken(&crystal, &wide, 0.2), 1.6, 10);
    let d = Vec::from_iter(data.indices().iter().map(|&hkl| crystal.cell().d_spacing(hkl)));
    let outer = Vec::from_iter((0..d.len()).filter(|&i| d[i] < 1.65));
    let outer_fom = |is_free: &dyn Fn(usize) -> bool, amplitudes: &[f64]| {
        let changed = Observations::new(data.indices().to_vec(), amplitudes.to_vec()).unwrap();
        let changed = changed.with_free((0..d.len()).map(is_free).collect()).unwrap();
        let fom = pinned(device(), FModel::<f32>::new(&crystal), &wide, &changed).run().unwrap().fom.to_vec().unwrap();
        outer.iter().map(|&i| fom[i]).sum::<f32>() / outer.len() as f32
    };
    let (mut damaged, plain) = (data.amplitudes().to_vec(), data.amplitudes());
    let mean = outer.iter().map(|&i| plain[i]).sum::<f64>() / outer.len() as f64;
    damaged[*outer.iter().find(|&&i| data.free()[i]).unwrap()] = 10.0 * mean;
    let usual = outer_fom(&|i| data.free()[i], plain);
    let others = [
        outer_fom(&|i| i % 100 == 0, plain),
        outer_fom(&|i| i == 500, plain),
        outer_fom(&|i| data.free()[i] && d[i] > 2.0, plain),
        outer_fom(&|i| data.free()[i], &damaged),
    ];
    assert!(others.iter().all(|fom| (fom - usual).abs() < 0.08), "{others:?} for {usual}");
}

#[test]
fn figures_of_merit_predict_the_phase_errors_at_each_resolution() {
    let crystal = crystal(("P 21 21 21", [38.0, 42.0, 46.0], [90.0; 3]));
    let atoms = molecule(&crystal, 500);
    let truth = shaken(&crystal, &atoms, 0.8);
    let data = simulate(&crystal, &truth, 1.6, 4);
    let exact = xray::structure_factors(device(), &crystal, &truth, data.indices()).unwrap();
    let mut model = pinned(device(), FModel::<f32>::new(&crystal), &atoms, &data);
    let (f_model, fom) = model.run().map(|all| (all.f_model.to_vec().unwrap(), all.fom.to_vec().unwrap())).unwrap();
    for range in [3.0..99.0, 2.0..3.0, 1.6..2.0] {
        let inside =
            Vec::from_iter((0..fom.len()).filter(|&i| range.contains(&crystal.cell().d_spacing(data.indices()[i]))));
        let gap = |&i: &usize| f64::from(fom[i]) - (f64::from(f_model[i].arg()) - exact[i].arg()).cos();
        let bias = inside.iter().map(gap).sum::<f64>() / inside.len() as f64;
        assert!(bias.abs() < 0.07, "{range:?}: {bias}");
    }
}

#[test]
fn gradients_match_finite_differences() {
    for (number, target) in TARGETS.into_iter().enumerate() {
        let (crystal, atoms, data) = imperfect(3 - number, 10);
        let mut model = pinned(device(), FModel::<f64>::new(&crystal).target(target).tolerance(0.0), &atoms, &data);
        let gradients = model.gradients().unwrap().to_vec().unwrap();
        let start = atoms.iter().map(|atom| {
            let mut own = Parameters::<f64>::default();
            (own.site, own.occupancy) = (atom.site, atom.occupancy);
            match atom.displacement {
                Displacement::Isotropic(u) => own.u_iso = u,
                Displacement::Anisotropic(u) => own.u_aniso = u,
                _ => unreachable!(),
            }
            own
        });
        let start = Vec::from_iter(start);
        type Field = fn(&mut Parameters<f64>) -> &mut f64;
        let cases: [(usize, Field, f64); 5] = [
            (0, |own| &mut own.site[0], gradients[0].site[0]),
            (1, |own| &mut own.site[2], gradients[1].site[2]),
            (2, |own| &mut own.occupancy, gradients[2].occupancy),
            (3, |own| &mut own.u_iso, gradients[3].u_iso),
            (5, |own| &mut own.u_aniso[4], gradients[5].u_aniso[4]),
        ];
        for (atom, field, expected) in cases {
            let [up, down] = [1e-5, -1e-5].map(|step| {
                let mut moved = start.clone();
                *field(&mut moved[atom]) += step;
                model.update(&DeviceArray::from_host(device(), &moved).unwrap()).unwrap();
                model.statistics().unwrap().target
            });
            assert!(((up - down) / 2e-5 / expected - 1.0).abs() < 1e-3, "{target:?}, atom {atom}: {expected}");
        }
    }
}
