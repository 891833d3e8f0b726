//! Models against simulated data, checked by plain references and known answers.

#[path = "../common/mod.rs"]
mod common;
mod maps;
mod mask;
mod refusals;
mod scales;
mod targets;

use clathra::num_complex::Complex64;
use clathra::xray::{self, Atom, Crystal, Displacement, FModel, Observations, UnitCell};
use clathra::{Base, Device, DeviceKind, Pinned, Real};
use common::random::Random;
use common::{Refusal, assert_refused, device};

/// Oblique axes, centring, an inversion, screws of thirds and sixths, and an axis shorter than an atom is wide.
const CRYSTALS: [(&str, [f64; 3], [f64; 3]); 5] = [
    ("P 1", [11.0, 13.0, 41.0], [81.0, 97.0, 112.0]),
    ("C 2/c", [29.0, 4.8, 22.0], [90.0, 117.0, 90.0]),
    ("R 3 :R", [19.0; 3], [70.0; 3]),
    ("P 61", [18.0, 18.0, 25.0], [90.0, 90.0, 120.0]),
    ("P 21 21 2", [24.0, 21.0, 3.1], [90.0; 3]),
];

fn crystal((symbol, lengths, angles): (&str, [f64; 3], [f64; 3])) -> Crystal {
    Crystal::from_symbol(UnitCell::new(lengths, angles).unwrap(), symbol).unwrap()
}

/// The device with the kernels of a CPU, and with those of a GPU. A real GPU gets its own twice, since it would reserve
/// the CPU's large private arrays for every work-item that it can run.
fn both_shapes() -> [Device; 2] {
    let shaped = |kind| {
        let mut properties = device().properties().clone();
        properties.kind = kind;
        device().imitate(&properties).unwrap()
    };
    let own = device().properties();
    [if own.platform == "Oclgrind" { DeviceKind::Cpu } else { own.kind }, DeviceKind::Gpu].map(shaped)
}

/// Atoms in a lump of about a protein's density, so that the rest of the cell is solvent.
fn molecule(crystal: &Crystal, count: usize) -> Vec<Atom> {
    let (random, reach) = (&mut Random(count as u64), (15.0 * count as f64).cbrt() / 2.0);
    let atom = |number: usize| {
        let offset = crystal.cell().to_fractional([(); 3].map(|()| random.uniform(-reach, reach)));
        let (site, u) = ([0, 1, 2].map(|i| [1.21, -0.87, 0.16][i] + offset[i]), random.uniform(0.15, 0.4));
        let displacement = [Displacement::Isotropic(u), Displacement::Anisotropic([u, 0.2, 0.3, 0.02, -0.03, 0.0])];
        Atom::new(["C", "N", "O", "S", "H"][number % 5], site)
            .with_displacement(displacement[usize::from(number % 4 == 1)])
    };
    (0..count).map(atom).collect()
}

/// The atoms after random steps of up to `most` Å on each axis.
fn shaken(crystal: &Crystal, atoms: &[Atom], most: f64) -> Vec<Atom> {
    let (random, mut atoms) = (&mut Random(7), atoms.to_vec());
    for atom in &mut atoms {
        let step = crystal.cell().to_fractional([(); 3].map(|()| random.uniform(-most, most)));
        atom.site = [0, 1, 2].map(|i| atom.site[i] + step[i]);
    }
    atoms
}

/// The exact amplitudes without solvent, times 3. Every `free_step`-th is free, and some are listed as a symmetry mate.
fn simulate(crystal: &Crystal, atoms: &[Atom], d_min: f64, free_step: usize) -> Observations {
    let mut indices = crystal.unique_reflections(d_min).unwrap();
    indices.iter_mut().step_by(3).for_each(|hkl| *hkl = hkl.map(|index| -index));
    let factors = xray::structure_factors(device(), crystal, atoms, &indices).unwrap();
    let amplitudes = Vec::from_iter(factors.iter().map(|f| 3.0 * f.norm() + 1e-6));
    let sigmas = amplitudes.iter().map(|f| 1.0 + 0.1 * f).collect();
    let free = (1..=indices.len()).map(|number| number % free_step == 0).collect();
    Observations::new(indices, amplitudes).unwrap().with_sigmas(sigmas).unwrap().with_free(free).unwrap()
}

fn pinned<T: Real>(device: &Device, model: FModel<T>, atoms: &[Atom], data: &Observations) -> Base<Pinned<FModel<T>>> {
    Base::new(device, model).unwrap().load(atoms).unwrap().pin(data).unwrap()
}

/// exp(2 pi i h . x) for a point of a grid.
fn wave(hkl: [i32; 3], (i, j, k): (usize, usize, usize), shape: &[usize]) -> Complex64 {
    let turns: f64 =
        [i, j, k].into_iter().enumerate().map(|(n, at)| f64::from(hkl[n]) * at as f64 / shape[n] as f64).sum();
    Complex64::cis(std::f64::consts::TAU * turns)
}

#[test]
fn small_models_run_every_kernel_in_both_shapes() {
    let crystal = crystal(("P 1 21 1", [7.0, 6.0, 8.0], [90.0, 100.0, 90.0]));
    let atoms = molecule(&crystal, 2);
    let data = simulate(&crystal, &shaken(&crystal, &atoms, 0.2), 2.5, 5);
    let [cpu, gpu] = both_shapes().map(|device| {
        let mut model = pinned(&device, FModel::<f32>::new(&crystal), &atoms, &data);
        (model.statistics().unwrap().r_work, model.map(xray::Map::Density, 2.0).unwrap().to_vec().unwrap())
    });
    assert!(cpu.0 > 0.02 && cpu.0 < 0.3 && (cpu.0 - gpu.0).abs() < 1e-3, "{} and {}", cpu.0, gpu.0);
    let (gap, peak) =
        cpu.1.iter().zip(&gpu.1).fold((0f32, 0f32), |(gap, peak), (a, b)| (gap.max((a - b).abs()), peak.max(*a)));
    assert!(gap < 0.02 && peak > 1.0, "{gap} and {peak}");
}

#[test]
fn steps_and_rescaling_build_and_allocate_nothing_and_repeat_exactly() {
    let (device, crystal) = (device().reopen().unwrap(), crystal(CRYSTALS[3]));
    let atoms = molecule(&crystal, 30);
    let (data, moved) = (simulate(&crystal, &atoms, 2.0, 10), shaken(&crystal, &atoms, 0.5));
    let mut model = pinned(&device, FModel::<f32>::new(&crystal), &atoms, &data);
    model.prepare_gradients().unwrap();
    let (before, first) = (device.usage(), model.statistics().unwrap());
    let scales = model.run().unwrap().k_total.to_vec().unwrap();

    model.update(&moved).unwrap();
    let held = model.statistics().unwrap();
    assert!(held.r_work > first.r_work + 0.1 && model.run().unwrap().k_total.to_vec().unwrap() == scales);
    model.gradients().unwrap();
    model.rescale().unwrap();
    let (rescaled, gradients) = (model.statistics().unwrap(), model.gradients().unwrap().to_vec().unwrap());
    let after = device.usage();
    assert_eq!((after.programs_built, after.allocations), (before.programs_built, before.allocations));

    let mut fresh = pinned(&device, FModel::<f32>::new(&crystal), &moved, &data);
    assert!(rescaled.target < held.target && rescaled == fresh.statistics().unwrap());
    assert_eq!(gradients, fresh.gradients().unwrap().to_vec().unwrap());
    assert_eq!(rescaled, xray::r_factors(&device, &crystal, &moved, &data).unwrap());
}
