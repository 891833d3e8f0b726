use clathra::ndarray::Array3;
use clathra::xray::Solvent;

use super::*;

/// The mask as its definition gives it, on a grid of this shape.
fn plain_mask(
    crystal: &Crystal,
    atoms: &[Atom],
    shape: (usize, usize, usize),
    [probe, shrink]: [f64; 2],
) -> Array3<f64> {
    let points = [shape.0, shape.1, shape.2].map(|count| count as i64);
    let sphere = |centre: [f64; 3], radius: f64| {
        let range = |i: usize| {
            let reach = (1.5 * radius / crystal.cell().lengths()[i] * points[i] as f64) as i64 + 1;
            centre[i] as i64 - reach - 1..=centre[i] as i64 + reach + 1
        };
        let all = range(0).flat_map(|i| range(1).flat_map(move |j| range(2).map(move |k| [i, j, k])));
        let distance = |at: &[i64; 3]| {
            let gap = crystal.cell().to_cartesian([0, 1, 2].map(|i| (at[i] as f64 - centre[i]) / points[i] as f64));
            gap.iter().map(|x| x * x).sum::<f64>().sqrt()
        };
        Vec::from_iter(all.filter(|at| distance(at) <= radius))
    };
    let wrapped = |at: [i64; 3]| [0, 1, 2].map(|i| at[i].rem_euclid(points[i]) as usize);
    let mut outside = Array3::from_elem(shape, true);
    for atom in atoms.iter().filter(|atom| atom.element != "H" && atom.occupancy != 0.0) {
        let radius =
            [("C", 1.775), ("N", 1.5), ("O", 1.45), ("S", 1.8)].iter().find(|own| own.0 == atom.element).unwrap().1;
        for image in crystal.space_group().operations().iter().map(|operation| operation.apply(atom.site)) {
            let centre = [0, 1, 2].map(|i| image[i] * points[i] as f64);
            sphere(centre, radius + probe).into_iter().for_each(|at| outside[wrapped(at)] = false);
        }
    }
    let near = sphere([0.0; 3], shrink);
    Array3::from_shape_fn(shape, |(i, j, k)| {
        near.iter().any(|step| outside[wrapped([i as i64 + step[0], j as i64 + step[1], k as i64 + step[2]])]).into()
    })
}

#[test]
fn the_mask_and_its_factors_follow_their_definition() {
    for (number, crystal) in CRYSTALS.map(crystal).into_iter().enumerate() {
        let mut atoms = molecule(&crystal, 11);
        atoms[0].occupancy = 0.0;
        let (data, radii) = (simulate(&crystal, &atoms, 2.6, 10), [[1.1, 0.9], [0.4, 1.7]][number % 2]);
        for device in both_shapes() {
            let settings = FModel::<f64>::new(&crystal).solvent(Solvent::new().probe(radii[0]).shrink(radii[1]));
            let mut model = pinned(&device, settings, &atoms, &data);
            let mask = model.mask().unwrap().unwrap().to_host().unwrap();
            let (share, shape) = (mask.mean().unwrap(), mask.shape());
            assert!(mask == plain_mask(&crystal, &atoms, mask.dim(), radii) && share > 0.2 && share < 1.0, "{number}");
            assert!((0..3).all(|i| crystal.cell().lengths()[i] / (shape[i] as f64) < 0.6));

            let found = model.run().unwrap().f_mask.to_vec().unwrap();
            for (&hkl, f) in data.indices().iter().zip(found).step_by(5) {
                let sum = |hkl| mask.indexed_iter().map(|(at, value)| value * wave(hkl, at, shape)).sum::<Complex64>();
                let unit =
                    f64::from(crystal.cell().d_spacing(hkl) >= 3.0) * crystal.cell().volume() / mask.len() as f64;
                assert!((f - unit * sum(hkl)).norm() < 1e-8, "crystal {number}, {hkl:?}");
                // The grid fits the symmetry only if equivalent reflections agree.
                let rotation = crystal.space_group().operations().last().unwrap().rotation();
                let mate = [0, 1, 2].map(|j| (0..3).map(|i| hkl[i] * rotation[i][j]).sum());
                assert!((f.norm() - unit * sum(mate).norm()).abs() < 1e-8, "crystal {number}, {hkl:?}");
            }
        }
    }
}
