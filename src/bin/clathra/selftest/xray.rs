//! Structure factors, their gradients and R factors against the plain sum.

use std::f64::consts::{PI, TAU};

use clathra::num_complex::Complex64;
use clathra::xray::{Atom, Crystal, Displacement, FModel, Observations, Scattering, StructureFactors, UnitCell};
use clathra::{Base, Real, Result};

use super::super::accuracy::{complex_noise, noise, relative_error, widen};
use super::report::Report;

const LENGTHS: [f64; 3] = [11.0, 13.0, 17.0];

/// One atom's part of F, in a cell with right angles and off the special positions.
fn plain_factor(crystal: &Crystal, atom: &Atom, hkl: [i32; 3]) -> Result<Complex64> {
    let (indices, s_squared) = (hkl.map(f64::from), (0.5 / crystal.cell().d_spacing(hkl)).powi(2));
    let (u_iso, u) = atom.displacement.parts();
    let (u_iso, u, mut sum) = (u_iso.unwrap_or(0.0), u.unwrap_or_default(), Complex64::ZERO);
    for operation in crystal.space_group().operations() {
        let rotated = |j: usize| (0..3).map(|i| indices[i] * f64::from(operation.rotation()[i][j])).sum::<f64>();
        let [x, y, z] = [0, 1, 2].map(|j| rotated(j) / LENGTHS[j]);
        let terms = [x * x, y * y, z * z, 2.0 * x * y, 2.0 * x * z, 2.0 * y * z];
        let mean_square = 4.0 * u_iso * s_squared + (0..6).map(|i| u[i] * terms[i]).sum::<f64>();
        let turns: f64 = operation.apply(atom.site).iter().zip(indices).map(|(x, h)| x * h).sum();
        sum += Complex64::from_polar((-2.0 * PI * PI * mean_square).exp(), TAU * turns);
    }
    Ok(atom.occupancy * Scattering::default().form_factor(&atom.element, 0)?.at(s_squared) * sum)
}

fn atom(number: usize) -> Atom {
    let u = 0.3 + 0.1 * noise(number);
    let displacements = [Displacement::Isotropic(u), Displacement::Anisotropic([u, 0.2, 0.3, 0.02, -0.03, 0.01])];
    Atom::new(["C", "N", "O"][number % 3], [100, 200, 300].map(|start| noise(start + number)))
        .with_displacement(displacements[usize::from(number % 4 == 1)])
}

pub fn check<T: Real>(report: &mut Report<'_>) {
    if let Err(cause) = check_model::<T>(report) {
        report.one("structure factors", 0.0, || Err(cause));
    }
}

fn check_model<T: Real>(report: &mut Report<'_>) -> Result<()> {
    let crystal = Crystal::from_symbol(UnitCell::new(LENGTHS, [90.0; 3])?, "P 21 21 21")?;
    let (device, atoms, indices) = (report.device, Vec::from_iter((0..40).map(atom)), crystal.unique_reflections(1.8)?);
    let part = |atom: &Atom| indices.iter().map(|&hkl| plain_factor(&crystal, atom, hkl)).collect::<Result<Vec<_>>>();
    let parts = atoms.iter().map(part).collect::<Result<Vec<_>>>()?;
    let factors = Vec::from_iter((0..indices.len()).map(|row| parts.iter().map(|part| part[row]).sum::<Complex64>()));

    // The target is linear in F. So its gradient by a full occupancy is that atom's part of it, and that by x is a
    // central difference of this part.
    let weights = Vec::from_iter((0..indices.len()).map(complex_noise::<T>));
    let wide = widen(weights.clone());
    let target = |part: &[Complex64]| part.iter().zip(&wide).map(|(f, weight)| (f * weight.conj()).re).sum::<f64>();
    let shifted = |atom: &Atom, shift: f64| {
        let mut moved = atom.clone();
        moved.site[0] += shift;
        part(&moved).map(|part| target(&part))
    };
    let by_x = atoms.iter().map(|atom| Ok((shifted(atom, 1e-6)? - shifted(atom, -1e-6)?) / 2e-6));
    let by_x = by_x.collect::<Result<Vec<_>>>()?;
    let by_occupancy = Vec::from_iter(parts.iter().map(|part| target(part)));

    // A tolerance adds the plans that sample the density.
    let (exact, sampled) = (StructureFactors::<T>::new(&crystal), "structure factors within 1e-4");
    let limit = if T::BITS == 64 { 1e-7 } else { 5e-5 };
    for (name, settings, limit) in [("structure factors", exact.clone(), limit), (sampled, exact.tolerance(1e-4), 1e-3)]
    {
        let resident = Base::new(device, settings).and_then(|base| base.load(&atoms));
        report.each_plan(&format!("{name}, f{}", T::BITS), resident, &indices, limit, |pinned| {
            let (found, gradients) = (widen(pinned.run()?.to_vec()?), pinned.gradients(&weights)?.to_vec()?);
            let (x, occupancy): (Vec<f64>, Vec<f64>) =
                gradients.iter().map(|by| (by.site[0].into(), by.occupancy.into())).unzip();
            let of_gradients = relative_error(&x, &by_x).max(relative_error(&occupancy, &by_occupancy));
            Ok(relative_error(&found, &factors).max(of_gradients))
        });
    }

    // The scales must find that these are the model's own amplitudes.
    let data = Observations::new(indices.clone(), factors.iter().map(|f| 3.0 * f.norm()).collect())?;
    report.one(&format!("R factor of perfect data, f{}", T::BITS), 2e-3, || {
        Ok(Base::new(device, FModel::<T>::new(&crystal))?.load(&atoms)?.run(&data)?.r_work)
    });
    Ok(())
}
