//! Operations, symbols and numbers that agree, conflict or leave the origin open.

use clathra::io::{Model, ModelChoice};
use clathra::xray::SpaceGroup;

use super::{cif, formula, in_cell, load, load_with, symbol};
use crate::common::{Refusal, assert_refused};

const MONOCLINIC: [f64; 6] = [7.0, 8.0, 9.0, 90.0, 101.0, 90.0];
const CUBIC: [f64; 6] = [8.4, 8.4, 8.4, 90.0, 90.0, 90.0];
const P21_C: &str = "x,y,z -x,y+1/2,-z+1/2 -x,-y,-z x,-y+1/2,z+1/2";
const P2_C: &str = "x,y,z -x,y,-z+1/2 -x,-y,-z x,-y,z+1/2";

fn listed(operations: &str) -> String {
    format!("loop_ _symmetry_equiv_pos_as_xyz {operations}\n")
}

fn molecule(items: &[&str]) -> String {
    cif(MONOCLINIC, &items.join("\n"), "", "C1 0.11 0.22 0.31; O1 0.21 0.13 0.41")
}

fn name(model: clathra::Result<Model>) -> String {
    model.unwrap().crystal.space_group().to_string()
}

#[test]
fn operations_fix_the_setting_of_the_group_that_is_named() {
    for (items, expected) in [
        ([listed(P21_C), symbol("P 21/n")], "P 1 21/c 1"),
        ([listed(P21_C), symbol("P 1")], "P 1 21/c 1"),
        ([listed(P21_C), symbol("see text")], "P 1 21/c 1"),
        ([listed(P21_C), symbol("P 21/c") + "_space_group_name_Hall '-P 2yn'"], "P 1 21/c 1"),
        ([listed("x,y,z"), symbol("unknown")], "P 1"),
        ([listed("x,y,z"), symbol("P 1 (no. 1)")], "P 1"),
        ([listed("x,y,z"), symbol("P 21/q") + &formula("C O", 1)], "P 1"),
        ([listed(P21_C), symbol("P 21/c") + "_space_group_IT_number 1"], "P 1 21/c 1"),
        ([listed("-x,y+1/2,-z+1/2 -x,-y,-z"), symbol("P 21/c")], "P 1 21/c 1"),
        ([listed(P21_C.trim_start_matches("x,y,z")), String::new()], "P 1 21/c 1"),
        (
            [listed("x,y,z -x+1/2,y+1/2,-z+1/2 -x+1/2,-y,-z x,-y+1/2,z+1/2"), symbol("P 21/c")],
            "a setting with 4 operations",
        ),
    ] {
        assert_eq!(name(load(molecule(&[&items[0], &items[1]]))), expected, "{items:?}");
    }
    // A primitive cell, listed whole, under the symbol of the conventional one.
    let items = symbol("F m -3 m") + &listed("x,y,z");
    assert_eq!(name(load(cif([4.0, 4.0, 4.0, 60.0, 60.0, 60.0], &items, "", "Na 0 0 0; Cl 0.5 0.5 0.5"))), "P 1");
}

#[test]
fn operations_that_contradict_the_symbol_are_refused() {
    for (operations, named) in [
        ("x,y,z", symbol("P 21/c")),
        ("x,y,z", "_space_group_IT_number 14".into()),
        ("x,y,z", "_space_group_name_Hall '-P 2ybc'".into()),
        ("x,y,z", symbol("P 21/q")),
        ("x,y,z", symbol("P n m a")),
        ("x,y,z", symbol("P 1 1 21/a")),
        ("x,y,z", "_space_group_IT_number 62".into()),
        ("x,y,z", symbol("P 1") + "_space_group_IT_number 14"),
        (P21_C, "_space_group_name_Hall '-P 2yn'".into()),
        (P21_C, symbol("P 21/n") + "_space_group_name_Hall '-P 2yn'"),
        (P2_C, symbol("C 2/c")),
        (P2_C, symbol("P 21/c")),
        ("x,y,z -x+1/2,y,-z+1/2 -x+1/2,-y,-z x,-y,z+1/2", symbol("C 2/c")),
        ("x,y,z -x,y+1/2,-z+1/2 -x,-y,-z x,-y,z+1/2", symbol("P 21/c")),
        ("x,y,z -x,y+1/2,-z+1/2 -x,-y,-z x,-y,z+1/2", String::new()),
    ] {
        let text = molecule(&[&listed(operations), &named]);
        assert_refused(
            load(&text),
            Refusal::Parse,
            &["listed symmetry operations", "--space-group", "--listed-operations"],
        );
        assert_eq!(name(load_with(&text, ModelChoice::default().space_group("P21/c"))), "P 1 21/c 1");
        let generated = SpaceGroup::from_operations(operations.split(' ').map(|one| one.parse().unwrap())).unwrap();
        let model = load_with(&text, ModelChoice::default().listed_operations(true)).unwrap();
        assert_eq!(*model.crystal.space_group(), generated);
    }
}

#[test]
fn the_contents_of_the_cell_settle_a_conflict() {
    let short = listed(P2_C) + &symbol("C 2/c");
    assert_eq!(name(load(molecule(&[&short, &formula("C H4 O", 8)]))), "C 1 2/c 1");
    assert_eq!(name(load(molecule(&[&short, &formula("C H4 O", 4)]))), "P 1 2/c 1");
    assert_refused(load(molecule(&[&short, &formula("C H4 O", 6)])), Refusal::Parse, &["only 4 of its 8"]);

    let centred = symbol("I m -3 m") + &listed("x,y,z");
    assert_eq!(in_cell(&load(cif(CUBIC, &centred, "symmetry_multiplicity", "Fe 0 0 0 2")).unwrap(), "Fe"), 2.0);
    assert_eq!(name(load(cif(CUBIC, &centred, "", "Fe1 0 0 0; Fe2 0.5 0.5 0.5"))), "P 1");
    assert_refused(
        load(cif(CUBIC, &centred, "symmetry_multiplicity", "Fe 0 0 0 1")),
        Refusal::Parse,
        &["only 1 of its 96"],
    );
}

#[test]
fn symbols_and_numbers_must_agree() {
    let (hall, number) = (|text| format!("_space_group_name_Hall '{text}'"), |n| format!("_space_group_IT_number {n}"));
    for (items, expected) in [
        ([hall("-P 2yn"), symbol("P 21/n"), number(14)], "P 1 21/n 1"),
        ([hall("-P 2yn"), String::new(), number(14)], "P 1 21/n 1"),
        ([hall("unknown"), symbol("I 2"), number(4005)], "I 1 2 1"),
        ([hall("-P 2ybc (x+1/8,y,z)"), symbol("P 21/c"), number(14)], "a setting with 4 operations"),
        ([String::new(), "_space_group_name_H-M_alt C 2/c".into(), String::new()], "C 1 2/c 1"),
        ([String::new(), String::new(), number(12)], "C 1 2/m 1"),
        ([hall("P 2yb"), symbol("P 21/c"), formula("C O", 4)], "P 1 21/c 1"),
    ] {
        assert_eq!(name(load(molecule(&[&items[0], &items[1], &items[2]]))), expected, "{items:?}");
    }
    for other in [hall("-P 2yn"), hall("P 2yb"), number(13), "_space_group_name_H-M_alt 'P 21/n'".into()] {
        assert_refused(
            load(molecule(&[&symbol("P 21/c"), &other])),
            Refusal::Parse,
            &["conflict", "`P 21/c`", "--space-group"],
        );
    }
    assert_refused(load(molecule(&[&symbol("P 21/q"), &number(14)])), Refusal::Parse, &["`P 21/q` is not a known"]);
}

#[test]
fn the_atoms_tell_the_origin_or_the_user_must() {
    let silicon = |items: &str, columns, row| load(cif(CUBIC, &(symbol("F d -3 m") + items), columns, row));
    for (site, origin) in [("Si 0 0 0", "F d -3 m:1"), ("Si 0.125 0.125 0.125", "F d -3 m:2")] {
        assert_eq!(name(silicon(&formula("Si", 8), "", site)), origin);
        for (column, value) in [("symmetry_multiplicity", 8), ("site_symmetry_order", 24)] {
            assert_eq!(name(load(cif(CUBIC, &symbol("F d -3 m"), column, &format!("{site} {value}")))), origin);
        }
        assert_refused(silicon("", "", site), Refusal::Parse, &["origin", "`F d -3 m:1` or `F d -3 m:2`"]);
    }
    assert_eq!(name(silicon("", "Wyckoff_symbol", "Si 0 0 0 a")), "F d -3 m:1");
    assert_eq!(name(silicon("_space_group_IT_coordinate_system_code 1", "", "Si 0 0 0")), "F d -3 m:1");
    assert_eq!(name(silicon("_space_group_name_Hall '-F 4vw 2vw 3'", "", "Si 0 0 0")), "F d -3 m:2");

    // With the wrong origin, a spinel's oxygens lie on each other.
    let (first, second) =
        ("Mg 0 0 0; Al .625 .625 .625; O .387 .387 .387", "Mg .125 .125 .125; Al .5 .5 .5; O .262 .262 .262");
    assert_eq!([name(silicon("", "", first)), name(silicon("", "", second))], ["F d -3 m:1", "F d -3 m:2"]);
    let mislabelled = cif(CUBIC, &(symbol("F d -3 m :2") + "_chemical_formula_sum 'Al2 Mg O4'"), "", first);
    assert_refused(load(&mislabelled), Refusal::Parse, &["other origin", "`F d -3 m:1`"]);
    assert_eq!(in_cell(&load_with(&mislabelled, ModelChoice::default().space_group("Fd-3m")).unwrap(), "Mg"), 8.0);
    assert_refused(
        load(cif(CUBIC, &symbol("F d -3 m :2"), "symmetry_multiplicity", "Si 0 0 0 8")),
        Refusal::Parse,
        &["other origin"],
    );
    // The formula alone is no reason to doubt what the file says.
    assert_eq!(name(load(cif(CUBIC, &(symbol("F d -3 m :2") + &formula("Si", 8)), "", "Si 0 0 0"))), "F d -3 m:2");
}
