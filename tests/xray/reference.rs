//! The structure factor's definition, in plain serial Rust.

use std::f64::consts::{PI, TAU};

use clathra::num_complex::Complex64;
use clathra::xray::{Atom, Crystal, Displacement};

/// F at each point. `scatter` gives the complex form factor of an atom's species at s².
pub fn structure_factors(
    crystal: &Crystal,
    atoms: &[Atom],
    points: &[[f64; 3]],
    scatter: impl Fn(&Atom, f64) -> Complex64,
) -> Vec<Complex64> {
    let orders = crystal.site_orders(atoms);
    let weighted = Vec::from_iter(atoms.iter().zip(orders).map(|(atom, order)| (atom, atom.occupancy / order as f64)));
    points.iter().map(|&hkl| structure_factor(crystal, &weighted, hkl, &scatter)).collect()
}

fn structure_factor(
    crystal: &Crystal,
    weighted_atoms: &[(&Atom, f64)],
    hkl: [f64; 3],
    scatter: impl Fn(&Atom, f64) -> Complex64,
) -> Complex64 {
    let dot = |a: [f64; 3], b: [f64; 3]| a[0] * b[0] + a[1] * b[1] + a[2] * b[2];
    let unit_steps = [[1.0, 0.0, 0.0], [0.0, 1.0, 0.0], [0.0, 0.0, 1.0]].map(|step| crystal.cell().to_fractional(step));
    let cartesian = |hkl: [f64; 3]| unit_steps.map(|step| dot(hkl, step));
    let operations = crystal.space_group().operations();
    let rotate = |rotation: [[i32; 3]; 3]| [0, 1, 2].map(|j| dot(hkl, rotation.map(|row| f64::from(row[j]))));
    let images = Vec::from_iter(operations.iter().map(|operation| cartesian(rotate(operation.rotation()))));
    let inverse_d_squared = dot(cartesian(hkl), cartesian(hkl));

    let mut total = Complex64::ZERO;
    for &(atom, weight) in weighted_atoms {
        let (u_iso, u) = match atom.displacement {
            Displacement::Isotropic(u_iso) => (u_iso, [0.0; 6]),
            Displacement::Anisotropic(u) => (0.0, u),
            Displacement::Both(u_iso, u) => (u_iso, u),
            other => panic!("no reference for {other:?}"),
        };
        let mut sum = Complex64::ZERO;
        for (operation, &[x, y, z]) in operations.iter().zip(&images) {
            let mean_square = u_iso * inverse_d_squared
                + (u[0] * x * x + u[1] * y * y + u[2] * z * z + 2.0 * (u[3] * x * y + u[4] * x * z + u[5] * y * z));
            sum +=
                Complex64::from_polar((-2.0 * PI * PI * mean_square).exp(), TAU * dot(hkl, operation.apply(atom.site)));
        }
        total +=
            weight * (scatter(atom, inverse_d_squared / 4.0) + Complex64::new(atom.f_prime, atom.f_double_prime)) * sum;
    }
    total
}

/// The crystallographer's R: the sum of |found - expected| over the sum of |expected|.
pub fn r_factor(found: &[Complex64], expected: &[Complex64]) -> f64 {
    assert_eq!(found.len(), expected.len());
    let error: f64 = found.iter().zip(expected).map(|(found, expected)| (found - expected).norm()).sum();
    error / expected.iter().map(|expected| expected.norm()).sum::<f64>()
}
