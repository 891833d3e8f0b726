//! Cells, space groups and unique sets, which need no device.

use std::collections::HashSet;

use clathra::xray::{Crystal, Operation, SpaceGroup, UniqueSet, UnitCell};

use crate::common::random::Random;
use crate::common::{Refusal, assert_refused};

fn group(triplets: &[&str]) -> clathra::Result<SpaceGroup> {
    SpaceGroup::from_operations(triplets.iter().map(|triplet| triplet.parse()).collect::<clathra::Result<Vec<_>>>()?)
}

#[test]
fn symbols_are_read_as_people_write_them() {
    for (written, meant) in [
        ("P21/c", "P 1 21/c 1"),
        ("p 2(1)/n", "P 1 21/n 1"),
        ("P2_1 2_1 2_1", "P 21 21 21"),
        ("C 2", "C 1 2 1"),
        ("I 1 2 1", "I 1 2 1"),
        ("H 3", "R 3:H"),
        ("H -3 m", "R -3 m:H"),
        ("R -3 2/c :R", "R -3 c:R"),
        ("F d 3 m", "F d -3 m:2"),
        ("F d -3 m S", "F d -3 m:1"),
        ("Fd-3mS", "F d -3 m:1"),
        ("P 4/n m m (origin choice 1)", "P 4/n m m:1"),
        ("R 3 c {rhombohedral axes}", "R 3 c:R"),
        ("R-3cR", "R -3 c:R"),
        ("Hall: P 2yb (z,x,y)", "P 1 1 21"),
        ("F 4/m -3 2/m", "F m -3 m"),
        ("P 21/n 21/m 21/a", "P n m a"),
        ("P 63/m 2/m 2/c", "P 63/m m c"),
        ("P -3 1 2/m", "P -3 1 m"),
        ("Cmce", "C m c a"),
        ("B m e b", "B m a b"),
        ("Aem2", "A b m 2"),
        ("19", "P 21 21 21"),
        ("-P 2ybc", "P 1 21/c 1"),
    ] {
        assert_eq!(SpaceGroup::from_symbol(written).unwrap().symbol(), Some(meant), "{written}");
    }
    assert_eq!(SpaceGroup::from_hall_symbol("P 3 2").unwrap().number(), Some(149));
    for unknown in
        ["P 5", "", "231", "Q 1", "P 21:H", "P 21 2", "-P 7", "Hall: P", "Hall: P 4 (x,x,z)", "Hall: P 4 (2*x,y,z)"]
    {
        assert_refused(SpaceGroup::from_symbol(unknown), Refusal::InvalidInput, &["not a known space group"]);
    }
}

#[test]
fn hall_symbols_need_not_be_tabulated() {
    let hall = |symbol| SpaceGroup::from_hall_symbol(symbol).unwrap();
    assert_eq!(hall("-P 1 (x+1/4,y,z)"), group(&["1/2-x,-y,-z"]).unwrap());
    assert_eq!(hall("P 2 (3 0 0)"), group(&["1/2-x,-y,z"]).unwrap());
    assert_eq!(hall("P 41x"), group(&["x+1/4,-z,y"]).unwrap());
    assert_eq!(hall("P 4 (1/2*x+1/2*y,-x/2+y/2,z)"), group(&["-y,x,z", "x+1/2,y+1/2,z"]).unwrap());
}

#[test]
fn the_cell_chooses_the_axes_and_must_fit_the_group() {
    for (symbol, lengths, angles, meant) in [
        ("R -3 c", [5.0, 5.0, 13.0], [90.0, 90.0, 120.0], "R -3 c:H"),
        ("R -3 c", [5.1; 3], [55.3; 3], "R -3 c:R"),
        ("P 21", [5.0, 6.0, 7.0], [90.0, 90.0, 105.0], "P 1 1 21"),
    ] {
        let crystal = Crystal::from_symbol(UnitCell::new(lengths, angles).unwrap(), symbol).unwrap();
        assert_eq!(crystal.space_group().symbol(), Some(meant));
    }
    assert_refused(
        Crystal::from_symbol(UnitCell::new([5.0, 6.0, 7.0], [90.0; 3]).unwrap(), "P 4"),
        Refusal::InvalidInput,
        &["impossible in P 4"],
    );
    assert_refused(UnitCell::new([5.0, 0.0, 7.0], [90.0; 3]), Refusal::InvalidInput, &["impossible", "lengths"]);
    for angles in [[120.0; 3], [30.0, 40.0, 100.0], [90.0, 90.0, 180.0], [f64::NAN; 3]] {
        assert_refused(UnitCell::new([5.0; 3], angles), Refusal::InvalidInput, &["impossible", "angles"]);
    }
    assert!((UnitCell::new([2.0, 2.0, 3.0], [90.0, 90.0, 120.0]).unwrap().volume() - 6.0 * 3f64.sqrt()).abs() < 1e-12);
}

#[test]
fn operations_come_in_any_order_and_spelling() {
    let diamond = SpaceGroup::from_symbol("F d -3 m").unwrap();
    let mut operations: Vec<Operation> =
        diamond.operations().iter().map(|operation| operation.to_string().parse().unwrap()).collect();
    Random(1).shuffle(&mut operations);
    assert_eq!(SpaceGroup::from_operations(operations).unwrap(), diamond);
    assert_eq!(group(&["'-X, 1/2+Y, +0.5-z'", "1-x,-y,-z"]).unwrap().symbol(), Some("P 1 21/c 1"));
    assert_eq!(group(&["-y, x-y, z+0.3333"]).unwrap().symbol(), Some("P 31"));
    assert_eq!(group(&["0.1-x,-y,-z"]).unwrap().operations().len(), 2);
    for bad in ["x,y", "x,y,w", "x,y,z+", "x,y,z+1/0"] {
        assert!(group(&[bad]).is_err(), "{bad}");
    }
    assert_refused(group(&["x,x,z"]), Refusal::InvalidInput, &["not a symmetry operation"]);
    assert_refused(group(&["-y,x,z", "-y,x-y,z"]), Refusal::InvalidInput, &["no space group"]);
}

#[test]
fn special_positions_have_their_order() {
    let spinel = Crystal::from_symbol(UnitCell::cubic(8.4).unwrap(), "F d -3 m:2").unwrap();
    let orders = [[0.125; 3], [0.5; 3], [0.2549, 0.2549, 0.255], [0.1, 0.2, 0.33]].map(|site| spinel.site_order(site));
    assert_eq!(orders, [24, 12, 6, 1]);
}

#[test]
fn the_unique_set_has_one_of_each_present_orbit() {
    for number in 0..crate::CRYSTALS.len() {
        let crystal = crate::crystal(number);
        let (group, mut covered) = (crystal.space_group(), HashSet::new());
        for hkl in crystal.unique_reflections(2.0).unwrap() {
            let turn = |operation: &Operation| {
                [0, 1, 2].map(|j| (0..3).map(|i| hkl[i] * operation.rotation()[i][j]).sum::<i32>())
            };
            let orbit: HashSet<_> =
                group.operations().iter().map(turn).flat_map(|mate| [mate, mate.map(|index| -index)]).collect();
            assert!(orbit.into_iter().all(|mate| covered.insert(mate)), "{group}: {hkl:?} is there twice");
        }
        let everything = (0..33 * 33 * 33).map(|n| [n / 1089 - 16, n / 33 % 33 - 16, n % 33 - 16]);
        let is_wanted =
            |&hkl: &[i32; 3]| hkl != [0; 3] && crystal.cell().d_spacing(hkl) >= 2.0 - 1e-9 && !group.is_absent(hkl);
        assert_eq!(covered, everything.filter(is_wanted).collect(), "{group}");
    }
    assert_refused(crate::crystal(0).unique_reflections(0.0), Refusal::InvalidInput, &["resolution"]);
    assert_refused(crate::crystal(0).unique_reflections(0.001), Refusal::OutOfMemory, &["no room"]);
    assert_refused(
        crate::crystal(0).unique_reflections(UniqueSet::new(0.001).d_max(0.001)),
        Refusal::Unsupported,
        &["at most"],
    );
}

#[test]
fn unique_sets_lie_in_the_conventional_asymmetric_units() {
    for (symbol, gamma, inside) in [
        ("P 1", 90.0, [[-1, 2, 1], [1, -2, 0]]),
        ("P 2", 90.0, [[-1, 2, 1], [1, 2, 0]]),
        ("P 4", 90.0, [[0, 2, 1], [2, 1, 0]]),
        ("P 3", 120.0, [[1, 2, -1], [0, 1, 0]]),
        ("P 3 1 2", 120.0, [[2, 2, -1], [2, 0, 1]]),
        ("P 3 2 1", 120.0, [[2, 2, 1], [2, 0, -1]]),
        ("P 2 3", 90.0, [[0, 1, 2], [1, 2, 1]]),
        ("P 4 3 2", 90.0, [[1, 3, 2], [0, 1, 0]]),
    ] {
        let crystal = Crystal::from_symbol(UnitCell::new([10.0; 3], [90.0, 90.0, gamma]).unwrap(), symbol).unwrap();
        let unique = crystal.unique_reflections(2.0).unwrap();
        assert!(unique.is_sorted() && inside.iter().all(|hkl| unique.contains(hkl)), "{symbol}");
    }
}

#[test]
fn shells_and_friedel_mates() {
    let crystal = Crystal::from_symbol(UnitCell::new([10.0, 11.0, 12.0], [90.0; 3]).unwrap(), "P 2 2 2").unwrap();
    let shell = UniqueSet::new(6.0).d_max(7.5);
    assert_eq!(crystal.unique_reflections(shell).unwrap(), [[0, 0, 2], [1, 1, 0], [1, 1, 1]]);
    let with_mates = crystal.unique_reflections(shell.friedel_mates(true)).unwrap();
    assert_eq!(with_mates, [[0, 0, 2], [1, 1, 0], [1, 1, 1], [-1, -1, -1]]);
    assert_refused(
        crystal.unique_reflections(shell.d_max(5.0)),
        Refusal::InvalidInput,
        &["low-resolution", "at least 6"],
    );
}
