//! Structure-factor mmCIF.

use clathra::io::DataChoice;

use super::{crystal, data, data_with};
use crate::common::{Refusal, assert_refused};
use crate::encodings;

pub(super) const CRYSTAL: &str = "_cell.length_a 30\n_cell.length_b 40\n_cell.length_c 50\n_cell.angle_alpha 90\n\
    _cell.angle_beta 90\n_cell.angle_gamma 90\n_symmetry.space_group_name_H-M 'P 21 21 21'\n";

/// Rows are separated by `;`, and begin with their indices.
pub(super) fn block(name: &str, header: &str, items: &str, rows: &str) -> String {
    let tags: String =
        format!("index_h index_k index_l {items}").split(' ').flat_map(|tag| ["_refln.", tag, "\n"]).collect();
    format!("data_{name}\n{header}loop_\n{tags}{}\n", rows.replace(';', "\n"))
}

#[test]
fn the_status_gives_the_free_set_and_rules_rows_out() {
    let rows = "1 1 1 o 0 10.5 1 9;1 1 2 f 1 20 2 9;1 1 3 x 2 ? ? 9;1 1 4 < 3 4 3 9;1 1 5 O 4 30 . 9;1 1 6 o 5 NaN 1 9";
    let text = block("x", CRYSTAL, "status pdbx_r_free_flag F_meas_au F_meas_sigma_au F_calc_au", rows);
    for content in encodings(&text) {
        let found = data(content).unwrap();
        assert_eq!(found.columns, ["F_meas_au", "F_meas_sigma_au"]);
        assert_eq!(found.free, Some(("status".into(), "f".into())));
        assert_eq!(found.observations.amplitudes(), [10.5, 20.0, 30.0]);
        assert_eq!(found.observations.free(), [false, true, false]);
        assert_eq!((found.excluded, found.rows.missing, found.rows.without_sigma), (1, 2, 1));
    }
    for (column, value, free) in
        [("_refln.status", "f", [false, true, false]), ("pdbx_r_free_flag", "0", [true, false, false])]
    {
        assert_eq!(data_with(&text, DataChoice::new().free(column, value)).unwrap().observations.free(), free);
    }
}

#[test]
fn flags_serve_where_the_status_marks_no_free_set() {
    for [free, work] in [["o 1", "o 0"], ["? 1", "? 0"], ["1 ?", "0 ?"]] {
        let rows = format!("1 1 1 5 {work};1 1 2 5 {free};1 1 3 5 {work};1 1 4 5 {work}");
        let found = data(block("x", CRYSTAL, "F_meas_au status pdbx_r_free_flag", &rows)).unwrap();
        assert_eq!(found.observations.free(), [false, true, false, false]);
    }
}

#[test]
fn every_form_of_the_data_comes_with_its_sigmas() {
    for (items, values) in [
        ("F_meas F_meas_sigma", "100 0.5"),
        ("intensity_meas intensity_sigma", "10000 100"),
        ("F_meas_au intensity_sigma intensity_meas", "? 100 10000"),
        ("F_squared_meas F_squared_sigma", "10000 100"),
        ("pdbx_F_plus pdbx_F_minus pdbx_F_plus_sigma pdbx_F_minus_sigma", "99 101 0.7071 0.7071"),
        ("pdbx_I_plus pdbx_I_plus_sigma pdbx_I_minus pdbx_I_minus_sigma", "? ? 10000 100"),
    ] {
        let found = data(block("x", CRYSTAL, items, &format!("1 2 3 {values}"))).unwrap().observations;
        assert_eq!(found.indices(), [[1, 2, 3]]);
        assert!(
            (found.amplitudes()[0] - 100.0).abs() < 0.01 && (found.sigmas().unwrap()[0] - 0.5).abs() < 1e-3,
            "{items}"
        );
    }
}

#[test]
fn several_data_sets_are_a_doubt_except_in_a_deposited_file() {
    let two =
        |first, second| block(first, CRYSTAL, "F_meas_au", "1 1 1 5") + &block(second, "", "F_meas_au", "1 1 2 7");
    let deposited = data(two("r1abcsf", "r1abcAsf")).unwrap();
    assert_eq!(deposited.observations.amplitudes(), [5.0]);
    assert_eq!(deposited.other_columns, [["r1abcAsf/F_meas_au"]]);

    let wavelengths = |rows| block("x", CRYSTAL, "wavelength_id F_meas_au", rows);
    for (text, label) in [(two("a", "b"), "b/F_meas_au"), (wavelengths("1 1 1 1 5;1 1 1 2 7"), "x:1:2/F_meas_au")] {
        assert_refused(data(&text), Refusal::Parse, &["several data sets", label, "--columns"]);
        assert_eq!(data_with(&text, DataChoice::new().columns([label])).unwrap().observations.amplitudes(), [7.0]);
    }
    assert_eq!(data(wavelengths("1 1 1 1 5;1 1 2 2 7")).unwrap().observations.amplitudes(), [5.0, 7.0]);
}

#[test]
fn the_model_stands_in_for_what_the_file_leaves_open() {
    let with_model = |header: &str, symbol| {
        let choice = DataChoice::new().crystal(&crystal([30.0, 40.0, 50.0], symbol));
        data_with(block("x", header, "F_meas_au", "1 1 1 5;0 0 1 6"), choice)
    };
    assert_refused(data(block("x", "", "F_meas_au", "1 1 1 5")), Refusal::Parse, &["no cell", "`crystal`"]);
    let found = with_model("_cell.length_a ?\n", "P 21 21 21").unwrap();
    assert_eq!((found.cell, found.space_group, found.rows.absent), (None, None, 1));
    with_model("_symmetry.Int_Tables_number 18\n", "P 2 21 21").unwrap();
    with_model("_symmetry.space_group_name_H-M 'P n n n:1'\n", "P n n n:2").unwrap();
    let reindexed = with_model("_symmetry.space_group_name_H-M 'P 21 21 2'\n", "P 2 21 21");
    assert_refused(reindexed, Refusal::Parse, &["P 21 21 2,", "P 2 21 21"]);
    let lengths = "_cell.length_a 33\n_cell.length_b 40\n_cell.length_c 50\n";
    assert_refused(with_model(lengths, "P 1"), Refusal::Parse, &["33 40 50", "30 40 50"]);
}

#[test]
fn faults_are_refused_with_their_line() {
    for (rows, cause) in
        [("1 1 1 5;1 1 2 1,5", "must be a number"), ("1 1 1 5;1 1.5 2 5", "integers"), ("1 1 1 5;1 1", "truncated")]
    {
        assert_refused(data(block("x", CRYSTAL, "F_meas_au", rows)), Refusal::Parse, &["input:15:", cause]);
    }
    let raw = block("x", CRYSTAL, "intensity_net", "1 1 1 5").replace("_refln", "_diffrn_refln");
    assert_refused(data(raw), Refusal::Parse, &["unmerged"]);
    assert_refused(data(block("x", CRYSTAL, "F_calc", "1 1 1 5")), Refusal::Parse, &["no measured"]);
}
