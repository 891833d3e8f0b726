//! Displaces a model's atoms at random, then refines its sites back against the amplitudes of the original.

use anyhow::{Result, ensure};
use clathra::num_complex::Complex64;
use clathra::xray::{Atom, Crystal, StructureFactors, UnitCell};
use clathra::{Base, Device};

const ATOMS: usize = 120;
const CYCLES: usize = 25;

/// Pseudo-random numbers in [0, 1).
fn scattered(number: usize) -> f64 {
    (number as f64).powf(1.7).mul_add(std::f64::consts::E, 0.3).fract()
}

fn main() -> Result<()> {
    let crystal = Crystal::from_symbol(UnitCell::new([18.0, 22.0, 27.0], [90.0; 3])?, "P 21 21 21")?;
    let (cell, reflections) = (*crystal.cell(), crystal.unique_reflections(1.2)?);
    let atom = |n: usize| Atom::new(["C", "N", "O"][n % 3], [0, 1, 2].map(|i| scattered(3 * n + i))).with_b_iso(8.0);
    let mut atoms: Vec<_> = (0..ATOMS).map(atom).collect();
    let mut factors =
        Base::new(&Device::best()?, StructureFactors::<f64>::new(&crystal))?.load(&atoms)?.pin(&reflections)?;
    let observed: Vec<f64> = factors.run()?.to_vec()?.iter().map(|f| f.norm()).collect();

    let shift = |atom: &mut Atom, cartesian: [f64; 3]| {
        let fractional = cell.to_fractional(cartesian);
        atom.site = [0, 1, 2].map(|i| atom.site[i] + fractional[i]);
    };
    for (n, atom) in atoms.iter_mut().enumerate() {
        shift(atom, [0, 1, 2].map(|i| 0.4 * (scattered(1000 + 3 * n + i) - 0.5)));
    }

    // The target is half the sum of squared amplitude differences. Its mean curvature scales the steps.
    let curvature_term =
        |(&hkl, amplitude): (&[i32; 3], &f64)| (std::f64::consts::TAU * amplitude / cell.d_spacing(hkl)).powi(2);
    let curvature = reflections.iter().zip(&observed).map(curvature_term).sum::<f64>() / (6 * ATOMS) as f64;

    let mut r = f64::NAN;
    for cycle in 0..CYCLES {
        factors.update(&atoms)?;
        let calculated = factors.run()?.to_vec()?;
        let misfits: Vec<f64> = calculated.iter().zip(&observed).map(|(f, observed)| f.norm() - observed).collect();
        r = misfits.iter().map(|misfit| misfit.abs()).sum::<f64>() / observed.iter().sum::<f64>();
        println!("cycle {cycle:2}: R = {r:.5}");

        let by_factor: Vec<_> =
            calculated.iter().zip(misfits).map(|(f, misfit)| Complex64::from_polar(misfit, f.arg())).collect();
        for (atom, gradient) in atoms.iter_mut().zip(factors.gradients(&by_factor)?.to_vec()?) {
            shift(atom, gradient.cartesian.map(|slope| -0.5 * slope / curvature));
        }
    }
    ensure!(r < 0.005, "the refinement did not converge");
    Ok(())
}
