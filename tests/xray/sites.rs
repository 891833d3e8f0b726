//! The weight of an atom on or near a special position.

use clathra::num_complex::Complex64;
use clathra::xray::{Atom, Crystal, UnitCell};

use crate::common::{Refusal, assert_refused};
use crate::resident;

/// Its mirror plane is y = 0, and y = 0.001 is 0.02 Å from its image.
fn mirrored() -> Crystal {
    Crystal::from_symbol(UnitCell::cubic(10.0).unwrap(), "P m").unwrap()
}

fn carbon(y: f64, occupancy: f64) -> Atom {
    Atom::new("C", [0.123_456, y, 0.345_678]).with_occupancy(occupancy)
}

#[test]
fn a_split_site_keeps_its_images_apart() {
    let orders = |atoms: &[Atom]| mirrored().site_orders(atoms);
    assert_eq!([(0.0, 0.5), (0.0004, 0.5), (0.003, 0.5)].map(|(y, part)| orders(&[carbon(y, part)])[0]), [2, 2, 1]);
    assert_eq!([(0.003, 1.0), (0.006, 1.0)].map(|(y, part)| orders(&[carbon(y, part)])[0]), [2, 1]);
    // Two halves of one position fill it.
    assert_eq!(orders(&[carbon(0.003, 0.5), carbon(0.003, 0.5)]), [2, 2]);

    // Three decimals in a long cell leave images 0.04 Å apart.
    let hexagonal = Crystal::from_symbol(UnitCell::new([40.0; 3], [90.0, 90.0, 120.0]).unwrap(), "P 6 m m").unwrap();
    let rounded = [[0.333, 0.667, 0.1], [0.123, 0.247, 0.1]].map(|site| Atom::new("Na", site).with_occupancy(0.1));
    assert_eq!(hexagonal.site_orders(&rounded), [6, 2]);
}

#[test]
fn an_update_keeps_the_site_symmetry() {
    for (loaded, moved, images) in [(0.0049, 0.0051, 1.0), (0.0051, 0.0049, 2.0), (0.2, 0.0, 2.0)] {
        let mut pinned = resident::<f64>(&mirrored(), &[carbon(loaded, 1.0)]).pin(&[[0; 3]]).unwrap();
        pinned.update(&[carbon(moved, 1.0)]).unwrap();
        let f = pinned.run().unwrap().to_vec().unwrap()[0].re;
        let by_occupancy = pinned.gradients(&[Complex64::ONE]).unwrap().to_vec().unwrap()[0].occupancy;
        assert!((f - 6.0 * images).abs() < 0.01 && (by_occupancy - f).abs() < 1e-12, "{f} and {by_occupancy}");
    }

    let mut atom = [carbon(0.0, 1.0)];
    let mut on_mirror = resident::<f64>(&mirrored(), &atom);
    atom[0].site_order = Some(1);
    assert_refused(on_mirror.update(&atom), Refusal::InvalidInput, &["site symmetry", "atom 0"]);
    assert!((resident::<f64>(&mirrored(), &atom).run(&[[0; 3]]).unwrap().to_vec().unwrap()[0].re - 12.0).abs() < 0.01);
    atom[0].site_order = Some(0);
    let compiled = clathra::Base::new(on_mirror.device(), on_mirror.settings()).unwrap();
    assert_refused(compiled.load(&atom), Refusal::InvalidInput, &["site order", "is 0"]);
}
