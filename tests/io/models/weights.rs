//! How often an atom counts: copies, special positions and ensembles.

use clathra::io::{Copies, Ensemble, ModelChoice, Occupancies};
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
        ("", "C1 .1 .2 .3 .7; C2 .1 .8 .3 .7", 1.4),
        ("", "C1 .1 .2 .3 1; C2 .1 .8 .3 .99", 2.0),
        ("", "C1 .11 .22 .33 1; C2 .12 .77 .33 1", 2.0),
        ("", "C1 .1 .2 .3 .4; C1 .1 .2 .3 .4", 0.8),
        (&formula("C", 2), "C1 .1 .2 .3 1; C2 .1 .8 .3 .7", 2.0),
        // Disorder: halves that are each other's images, halves in one place, and unlike atoms.
        ("", "C1 .1 .2 .3 .5; C2 .1 .8 .3 .5", 2.0),
        ("", "C1 .1 .2 .3 .55; C2 .1 .2 .3 .55", 2.2),
        ("", "N1 .1 .2 .3 1; C2 .1 .8 .3 1", 2.0),
        ("", "C1 .1 .2 .3 1; C2 .1 .82 .3 1", 4.0),
    ] {
        assert_eq!(carbons(items, "", rows).unwrap(), expected, "{rows}");
    }
    assert_refused(carbons("", "", "C1 .1 .2 .3 1; C2 .1 .8 .3 .7"), Refusal::Parse, &["`C2`", "--copies"]);
    for (copies, occupancy, expected) in [(Copies::Keep, 1.0, 4.0), (Copies::Merge, 0.5, 1.0)] {
        let text = cif(BOX, &symbol("P m"), "occupancy", &format!("C1 .1 .2 .3 {occupancy}; C2 .1 .8 .3 {occupancy}"));
        assert_eq!(in_cell(&load_with(&text, ModelChoice::default().copies(copies)).unwrap(), "C"), expected);
    }
}

#[test]
fn atoms_that_are_meant_to_share_a_site_all_count() {
    let ammonium = "NM 0 0 .5; H1M 0 0 .5; H2M 0 0 .5; H3M 0 0 .5; H4M 0 0 .5";
    for items in [symbol("P 6 2 2"), symbol("P 6 2 2") + "_chemical_formula_sum '(N H4)'"] {
        assert_eq!(in_cell(&load(cif(HEXAGONAL, &items, "", ammonium)).unwrap(), "H"), 4.0);
    }
    assert_eq!(carbons(&formula("C2", 2), "", "C1 .1 .2 .3 1; C2 .1 .2 .3 1").unwrap(), 4.0);
}

#[test]
fn a_repeated_record_counts_once() {
    let atom = |name, occupancy| record(name, [6.0; 3], occupancy, "O");
    let renumbered = |record: String| record.replacen("      1 ", "      2 ", 1);
    for (first, second, expected) in [
        (atom(" O   HOH A", 1.0), renumbered(atom(" O   HOH A", 1.0)), 2.0),
        (atom(" O   HOH A", 0.4), atom(" O   HOH A", 0.4), 0.8),
        (atom(" OG ASER A", 0.5), renumbered(atom(" OG ASER A", 0.5)), 1.0),
        (atom(" OG ASER A", 0.5), atom(" OG BSER A", 0.5), 2.0),
        (atom(" OG  SER A", 0.5), renumbered(atom(" OG  SER A", 0.5)), 2.0),
    ] {
        assert_eq!(in_cell(&load(format!("{CRYST1}{first}{second}")).unwrap(), "O"), expected, "{first}{second}");
    }
}

#[test]
fn an_occupancy_of_ten_or_more_needs_its_notation() {
    let small = |rows| cif(BOX, &symbol("P m"), "occupancy", rows);
    for (text, notation, expected) in [
        (small("C1 .1 .2 .3 11; C2 .4 0 .3 10.5; C3 .6 .2 .3 .5"), Occupancies::Shelx, 4.0),
        (small("C1 .1 .2 .3 100; C2 .4 0 .3 50"), Occupancies::Percent, 2.5),
        (small("C1 .1 .2 .3 12"), Occupancies::AsWritten, 24.0),
        (CRYST1.to_owned() + &residue('A', 11.0, |at| at), Occupancies::Shelx, 4.0),
    ] {
        assert_refused(load(&text), Refusal::Parse, &["SHELX", "--occupancies"]);
        assert_eq!(in_cell(&load_with(&text, ModelChoice::default().occupancies(notation)).unwrap(), "C"), expected);
    }
    let shelx = ModelChoice::default().occupancies(Occupancies::Shelx);
    assert_refused(load_with(&small("C1 .1 .2 .3 -21"), shelx), Refusal::Parse, &["free variable"]);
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
    let shifted = |by: f64| residue('B', 1.0, |[x, y, z]| [x + by, y + 7.0, z]);
    assert_eq!(count(&[&one, &own, &shifted(1.7)], any()).unwrap(), 8);
    assert_refused(count(&[&one, &own, &shifted(2.1)], any()), Refusal::Parse, &["runs through", "--copies"]);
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
        ("", "Zn1 0.3300 0.6700 0.2500"),
        ("", "Zn1 0.33(1) 0.67(1) 0.25"),
        ("Wyckoff_symbol", "Zn1 0.3250 0.6750 0.25 2c"),
        ("Wyckoff_symbol", "Zn1 0.3251 0.6749 0.25 c"),
    ] {
        let model = zinc(columns, row).unwrap();
        assert_eq!(in_cell(&model, "Zn"), 2.0, "{row}");
        assert_close(&model.atoms[0].site, &[1.0 / 3.0, 2.0 / 3.0, 0.25]);
    }
    assert_eq!(in_cell(&zinc("symmetry_multiplicity occupancy", "Zn1 0.33 0.67 0.25 6 0.25").unwrap(), "Zn"), 1.5);
    assert_eq!(in_cell(&zinc("occupancy", "Zn1 0.3300 0.6700 0.2500 0.25").unwrap(), "Zn"), 1.5);
    for row in ["Zn1 0.21 0.43 0.25", "Zn1 0.2100 0.4300 0.2500"] {
        assert_eq!(in_cell(&zinc("", row).unwrap(), "Zn"), 6.0, "{row}");
    }
    for (row, zinc_in_formula) in [("Zn1 0.3300 0.6700 0.25 0.25", 0.5), ("Zn1 0.33 0.67 0.25 0.25", 1.5)] {
        let items = symbol("P 63/m m c") + &formula(&format!("Zn{zinc_in_formula}"), 1);
        assert_eq!(in_cell(&load(cif(HEXAGONAL, &items, "occupancy", row)).unwrap(), "Zn"), zinc_in_formula);
    }
    assert_refused(zinc("Wyckoff_symbol", "Zn1 0.2 0.4 0.25 c"), Refusal::Parse, &["multiplicity 6", "states c"]);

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
        (&formula("C1.2", 1), "", "C1 .1 .0030 .3 .6", 1.2),
        (&formula("C", 1), "", "C1 .1 .0008 .3 .5", 1.0),
        (&formula("C1.2 O2", 1), multiplicity, "C1 .1 .0030 .3 .6 2; O1 .4 .2 .3 1 2", 1.2),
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
    for remark in ["REMARK 200  EXPERIMENT TYPE : X-RAY DIFFRACTION", "REMARK   3   FREE R VALUE : 0.21"] {
        assert_refused(load(file("", 4, 1.0).replace("EXPDTA    ", remark)), Refusal::Parse, &["4 models"]);
    }
    assert_refused(load(file("", 4, 0.0)), Refusal::Parse, &["occupancy 0", "--ensemble average"]);
    assert_eq!(in_cell(&load_with(&file("", 4, 0.0), any().ensemble(Ensemble::Average)).unwrap(), "N"), 2.0);

    // Eight atoms that do not move: in every model, in the first only, or after the last.
    let fixed = residue('B', 1.0, |[x, y, z]| [x, y + 7.0, z]) + &residue('C', 1.0, |[x, y, z]| [x, y + 14.0, z]);
    let (ensemble, end) = (file("", 4, 0.25), format!("{fixed}ENDMDL\n"));
    for text in [ensemble.replace("ENDMDL\n", &end), ensemble.replacen("ENDMDL\n", &end, 1), ensemble.clone() + &fixed]
    {
        assert_eq!(in_cell(&load(&text).unwrap(), "N"), 6.0, "{text}");
    }
    let joined = format!("{CRYST1}{}END\n{fixed}", residue('A', 1.0, |at| at));
    assert_refused(load(&joined), Refusal::Parse, &["END", "--ensemble"]);
    assert_eq!(in_cell(&load_with(&joined, any().ensemble(Ensemble::Sum)).unwrap(), "N"), 6.0);

    let tags = ["type_symbol", "Cartn_x", "Cartn_y", "Cartn_z", "occupancy", "pdbx_PDB_model_num"]
        .map(|tag| format!("_atom_site.{tag} "));
    let mmcif = |occupancy| {
        let start = "data_x _cell.length_a 9 _cell.length_b 9 _cell.length_c 9 _symmetry.space_group_name_H-M P1";
        format!("{start} _exptl.method '{xray}' loop_ {}N 1 2 3 {occupancy} 1 N 1.2 2 3 {occupancy} 2\n", tags.concat())
    };
    assert_eq!(in_cell(&load(mmcif(0.5)).unwrap(), "N"), 1.0);
    for text in [mmcif(1.0), mmcif(1.0).replace(&format!("_exptl.method '{xray}'"), "_refine.ls_d_res_high 1.5")] {
        assert_refused(load(text), Refusal::Parse, &["2 models"]);
    }
}
