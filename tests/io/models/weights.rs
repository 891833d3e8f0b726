//! How often an atom counts: copies, special positions and ensembles.

use clathra::io::{Copies, Ensemble, ModelChoice};
use clathra::xray::SpaceGroup;

use super::{CRYST1, assert_close, cif, formula, in_cell, load, load_with, record, residue, symbol};
use crate::common::random::Random;
use crate::common::{Refusal, assert_refused};

const BOX: [f64; 6] = [10.0, 10.0, 10.0, 90.0, 90.0, 90.0];
const HEXAGONAL: [f64; 6] = [12.0, 12.0, 9.0, 90.0, 90.0, 120.0];

/// The carbon atoms in a cell whose mirror plane is y = 0.
fn carbons(items: &str, columns: &str, rows: &str) -> clathra::Result<f64> {
    let text = cif(BOX, &(symbol("P 1 m 1") + items), &format!("occupancy {columns}"), rows);
    load(text).map(|model| in_cell(&model, "C"))
}

#[test]
fn listed_symmetry_copies_count_once() {
    for (items, rows, expected) in [
        ("", "C1 .1 .2 .3 1; C2 .1 .8 .3 1", 2.0),
        ("", "C1 .1 .2 .3 1; C2 1.101 -.2 .3 1; C3 .1 .2 .3 1", 2.0),
        // A mixed site and its copy; then a half atom whose copy is listed beside that of a whole one.
        ("", "C1 .1 .2 .3 .5; N1 .1 .2 .3 .5; C2 .1 .8 .3 .5; N2 .1 .8 .3 .5", 1.0),
        ("", "O1 .4 .2 .3 1; O2 .4 .8 .3 1; C1 .1 .2 .3 .5; C2 .1 .8 .3 .5", 1.0),
        (&formula("C", 1), "C1 .1 .2 .3 .5; C2 .1 .8 .3 .5", 1.0),
        // Disorder: halves that are each other's images, halves in one place, and unlike atoms.
        ("", "C1 .1 .2 .3 .5; C2 .1 .8 .3 .5", 2.0),
        ("", "C1 .1 .2 .3 .55; C2 .1 .2 .3 .55", 2.2),
        ("", "N1 .1 .2 .3 1; C2 .1 .8 .3 1", 2.0),
        ("", "C1 .1 .2 .3 1; C2 .1 .82 .3 1", 4.0),
    ] {
        assert_eq!(carbons(items, "", rows).unwrap(), expected, "{rows}");
    }
    for (copies, occupancy, expected) in [(Copies::Keep, 1.0, 4.0), (Copies::Merge, 0.5, 1.0)] {
        let text = cif(BOX, &symbol("P m"), "occupancy", &format!("C1 .1 .2 .3 {occupancy}; C2 .1 .8 .3 {occupancy}"));
        assert_eq!(in_cell(&load_with(&text, ModelChoice::default().copies(copies)).unwrap(), "C"), expected);
    }
}

#[test]
fn a_listed_assembly_is_its_asymmetric_unit() {
    let chain = |name, place: fn([f64; 3]) -> [f64; 3]| {
        let alternatives =
            [" OG ASER", " OG BSER"].map(|atom| record(&format!("{atom} {name}"), place([6.0; 3]), 0.5, "O"));
        residue(name, 1.0, place)
            + &alternatives.concat()
            + &record(&format!("ZN    ZN {name}"), [10.0, 9.0, 0.0], 0.5, "ZN")
    };
    let (own, mate) = (chain('A', |at| at), chain('B', |[x, y, z]| [20.0 - x, y, -z]));
    let (unit, assembly) = (load(format!("{CRYST1}{own}")).unwrap(), load(format!("{CRYST1}{own}{mate}")).unwrap());
    assert_eq!((unit.atoms.len(), assembly.selection.copies_left_out), (7, 7));
    assert_eq!(assembly, unit);
    let as_models = format!("EXPDTA    X-RAY DIFFRACTION\n{CRYST1}MODEL 1\n{own}ENDMDL\nMODEL 2\n{mate}ENDMDL\n");
    assert_eq!(load(as_models).unwrap(), unit);
}

#[test]
fn every_copy_is_found_among_thousands_of_atoms() {
    let (group, mut random) = (SpaceGroup::from_symbol("R -3 c:H").unwrap(), Random(1));
    let originals: Vec<[f64; 3]> = (0..3000).map(|_| [(); 3].map(|()| random.uniform(-1.0, 2.0))).collect();
    let mut copy =
        |&site| group.operations()[random.below(36)].apply(site).map(|x| x + 1.0 + random.uniform(-5e-5, 5e-5));
    let sites = [originals.clone(), originals.iter().step_by(2).map(&mut copy).collect()].concat();
    let rows: String = sites.iter().map(|[x, y, z]| format!("C {x} {y} {z}\n")).collect();
    let model = load(cif([300.0, 300.0, 400.0, 90.0, 90.0, 120.0], &symbol("R -3 c"), "", &rows)).unwrap();
    assert_eq!(Vec::from_iter(model.atoms.iter().map(|atom| atom.site)), originals);
}

#[test]
fn ncs_copies_that_are_there_are_not_made_again() {
    let mtrix = |serial: usize, rows: [[f64; 4]; 3]| {
        let row = |(n, [x, y, z, t]): (usize, [f64; 4])| {
            format!("MTRIX{n} {serial:3}{x:10.6}{y:10.6}{z:10.6}     {t:10.5}\n")
        };
        (1..).zip(rows).map(row).collect::<String>()
    };
    let shift = |n: usize| mtrix(n, [[1.0, 0.0, 0.0, 0.0], [0.0, 1.0, 0.0, 7.0 * n as f64], [0.0, 0.0, 1.0, 0.0]]);
    let twofold = mtrix(9, [[-1.0, 0.0, 0.0, 20.0], [0.0, 1.0, 0.0, 0.0], [0.0, 0.0, -1.0, 0.0]]);
    let (own, copy) = (residue('A', 1.0, |at| at), residue('B', 1.0, |[x, y, z]| [x + 0.4, y + 7.3, z]));
    let count = |parts: &[&str], choice| {
        load_with(&(CRYST1.to_owned() + &parts.concat()), choice).map(|model| model.atoms.len())
    };
    let (any, one, two) = (ModelChoice::default, shift(1), shift(2));
    assert_eq!(count(&[&one, &two, &own], any()).unwrap(), 12);
    assert_eq!(count(&[&one, &own, &copy], any()).unwrap(), 8);
    assert_eq!(count(&[&one, &own, &copy], any().copies(Copies::Keep)).unwrap(), 16);
    assert_eq!(count(&[&one, &twofold, &own], any()).unwrap(), 8);
    assert_refused(count(&[&one, &two, &own, &copy], any()), Refusal::Parse, &["2 NCS copies", "lists 1", "--copies"]);
    assert_eq!(count(&[&one, &two, &own, &copy], any().copies(Copies::Merge)).unwrap(), 16);
}

#[test]
fn a_rounded_special_position_counts_as_one() {
    let zinc = |columns, row| load(cif(HEXAGONAL, &symbol("P 63/m m c"), columns, row));
    for (columns, row) in [
        ("symmetry_multiplicity", "Zn1 0.33 0.67 0.25 2"),
        ("symmetry_multiplicity", "Zn1 0.3300 0.6700 0.2500 2"),
        ("symmetry_multiplicity", "Zn1 0.33 0.66 0.25 2"),
        ("site_symmetry_order", "Zn1 0.33 0.67 0.25 12"),
        ("", "Zn1 0.33 0.67 0.25"),
    ] {
        let model = zinc(columns, row).unwrap();
        assert_eq!(in_cell(&model, "Zn"), 2.0, "{row}");
        assert_close(&model.atoms[0].site, &[1.0 / 3.0, 2.0 / 3.0, 0.25]);
    }
    assert_eq!(in_cell(&zinc("symmetry_multiplicity occupancy", "Zn1 0.33 0.67 0.25 6 0.25").unwrap(), "Zn"), 1.5);
    assert_eq!(in_cell(&zinc("occupancy", "Zn1 0.3300 0.6700 0.2500 0.25").unwrap(), "Zn"), 1.5);

    let far = cif(HEXAGONAL, &symbol("P 63/m m c"), "symmetry_multiplicity", "O1 0 0 0 2; Zn1 0.2 0.4 0.25 2");
    assert_refused(load(&far), Refusal::Parse, &["`Zn1` has multiplicity 6", "states 2", "--ignore-multiplicities"]);
    assert_eq!(in_cell(&load_with(&far, ModelChoice::default().ignore_multiplicities(true)).unwrap(), "Zn"), 6.0);
    assert_eq!(
        in_cell(&load(far.replace("data_x\n", &format!("data_x\n{}", formula("O Zn3", 2)))).unwrap(), "Zn"),
        6.0
    );
}

#[test]
fn a_site_near_its_image_is_split_or_not_as_the_file_tells() {
    let (order, multiplicity) = ("site_symmetry_order", "symmetry_multiplicity");
    for (items, columns, rows, expected) in [
        ("", "", "C1 .1 .0030 .3 .5", 1.0),
        ("", "", "C1 .1 .0030 .3 1", 1.0),
        ("", "", "C1 .1 0 .3 .5", 0.5),
        (&formula("C.5 O2", 1), "", "C1 .1 .0030 .3 .5; O1 .4 .2 .3 1", 0.5),
        ("", "", "C1 .1 .0150 .3 1", 2.0),
        (&formula("C", 1), "", "C1 .1 .0150 .3 1", 1.0),
        ("", multiplicity, "C1 .1 .0005 .3 .5 2; O1 .4 .2 .3 1 2", 1.0),
        ("", order, "C1 .1 .0030 .3 .5 2", 0.5),
        // SHELXL's orders, under its new tag and its old one.
        ("", order, "C1 .1 0 .3 .5 1", 1.0),
        ("", multiplicity, "C1 .1 0 .3 .5 1; O1 .4 0 .3 1 2; O2 .4 .2 .6 1 1", 1.0),
        ("", "symmetry_multiplicity disorder_group", "C1 .1 0 .3 .5 1 -1; O2 .4 .2 .6 1 1 .", 1.0),
        // Ones that only fill the column.
        ("", multiplicity, "C1 .1 0 .3 .5 1; C2 .4 .2 .6 1 1", 2.5),
        ("", order, "C1 .1 0 .3 1 1", 1.0),
    ] {
        assert_eq!(carbons(items, columns, rows).unwrap(), expected, "{columns}: {rows}");
    }
}

#[test]
fn an_ensemble_is_one_crystal_and_independent_models_are_not() {
    let file = |method: &str, count: usize, occupancy: f64| {
        let model = |n: usize| {
            format!("MODEL {n:8}\n{}ENDMDL\n", residue('A', occupancy, |[x, y, z]| [x + 0.1 * (n / 2) as f64, y, z]))
        };
        format!("EXPDTA    {method}\n{CRYST1}{}END\n", (1..=count).map(model).collect::<String>())
    };
    let (xray, any) = ("X-RAY DIFFRACTION", ModelChoice::default);
    for (text, choice, nitrogens, model) in [
        (file(xray, 4, 0.25), any(), 2.0, None),
        (file("", 16, 0.06), any(), 1.92, None),
        (file(xray, 40, 0.03), any(), 2.4, None),
        (file(xray, 4, 0.25), any().model(2), 0.5, Some("2")),
        (file("SOLUTION NMR", 4, 1.0), any(), 2.0, Some("1")),
        (file("", 4, 1.0), any(), 2.0, Some("1")),
        (file(xray, 4, 1.0), any().ensemble(Ensemble::Average), 2.0, None),
        (file(xray, 2, 1.0), any().ensemble(Ensemble::Sum), 4.0, None),
    ] {
        let found = load_with(&text, choice).unwrap();
        assert_eq!((in_cell(&found, "N"), found.selection.model.as_deref()), (nitrogens, model), "{text}");
    }
    for text in [file(xray, 4, 1.0), file("", 4, 0.5)] {
        assert_refused(load(text), Refusal::Parse, &["4 models", "--model", "--ensemble"]);
    }

    let tags = ["type_symbol", "Cartn_x", "Cartn_y", "Cartn_z", "occupancy", "pdbx_PDB_model_num"]
        .map(|tag| format!("_atom_site.{tag} "));
    let mmcif = |occupancy| {
        let start = "data_x _cell.length_a 9 _cell.length_b 9 _cell.length_c 9 _symmetry.space_group_name_H-M P1";
        format!("{start} _exptl.method '{xray}' loop_ {}N 1 2 3 {occupancy} 1 N 1.2 2 3 {occupancy} 2\n", tags.concat())
    };
    assert_eq!(in_cell(&load(mmcif(0.5)).unwrap(), "N"), 1.0);
    assert_refused(load(mmcif(1.0)), Refusal::Parse, &["2 models"]);
}
