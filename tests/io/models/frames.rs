//! Cells and SCALE matrices.

use clathra::io::{Frame, ModelChoice};
use clathra::xray::UnitCell;

use super::{CIF, CRYST1, MMCIF, PDB, assert_anisotropic, assert_close, cif, load, load_with, record, symbol};
use crate::common::{Refusal, assert_refused};

fn scale(rows: [[f64; 4]; 3]) -> String {
    let row =
        |(n, [x, y, z, shift]): (usize, [f64; 4])| format!("SCALE{n}    {x:10.6}{y:10.6}{z:10.6}     {shift:10.5}\n");
    (1..).zip(rows).map(row).collect()
}

fn diagonal([a, b, c]: [f64; 3]) -> [[f64; 4]; 3] {
    [[1.0 / a, 0.0, 0.0, 0.0], [0.0, 1.0 / b, 0.0, 0.0], [0.0, 0.0, 1.0 / c, 0.0]]
}

/// The file's x, y and z lie along b, c and a, and the origin is moved.
const TURNED: [[f64; 4]; 3] = [[0.0, 0.0, 0.05, 0.25], [0.04, 0.0, 0.0, 0.0], [0.0, 0.025, 0.0, 0.0]];

#[test]
fn scale_places_the_sites_their_u_and_their_ncs_copies() {
    let cell = "   20.000   25.000   40.000  90.00  90.00";
    let pdb = PDB.replace("   20.000   30.000   40.000  90.00 110.00", cell).replacen(
        "MTRIX1",
        &(scale(TURNED) + "MTRIX1"),
        1,
    );
    let item = |k: usize| match (k / 4 + 1, k % 4 + 1, TURNED[k / 4][k % 4]) {
        (i, 4, value) => format!("_atom_sites.fract_transf_vector[{i}] {value}\n"),
        (i, j, value) => format!("_atom_sites.fract_transf_matrix[{i}][{j}] {value:.6}\n"),
    };
    let mmcif = MMCIF.replace("30.000", "25.000").replace("110.00", "90.00") + &(0..12).map(item).collect::<String>();
    for text in [pdb, mmcif] {
        let model = load(&text).unwrap();
        assert_eq!(model.selection.frame, Frame::Scale);
        assert_close(&model.atoms[0].site, &[0.4, 0.04, 0.05]);
        assert_anisotropic(model.atoms[0].displacement, [0.3, 0.1, 0.2, 0.02, 0.03, 0.01]);
        // The copy is at 3, 1, 4 on the file's axes.
        assert_close(&model.atoms[4].site, &[0.45, 0.12, 0.025]);
        assert_anisotropic(model.atoms[4].displacement, [0.3, 0.2, 0.1, -0.03, 0.02, -0.01]);

        let by_cell = load_with(&text, ModelChoice::default().frame(Frame::Cell)).unwrap();
        assert_close(&by_cell.atoms[0].site, &[0.05, 0.08, 0.075]);
        let doubled = ModelChoice::default().cell(UnitCell::new([40.0, 50.0, 80.0], [90.0; 3]).unwrap());
        assert_close(&load_with(&text, doubled).unwrap().atoms[0].site, &[0.2, 0.02, 0.025]);
    }
}

#[test]
fn scale_counts_only_where_rounding_does_not_explain_it() {
    let file = |scale: &str| format!("{CRYST1}{scale}{}END\n", record(" N   GLY A", [10.0, 3.0, 4.0], 1.0, "N"));
    let x = |scale: &str| load(file(scale)).map(|model| model.atoms[0].site[0]);
    let coarse = "SCALE1 0.0500 0 0 0\nSCALE2 0 0.0333 0 0\nSCALE3 0 0 0.0250 0\n";
    for harmless in [&scale(diagonal([20.0005, 30.0, 40.0])), &scale(diagonal([1.0; 3])), &scale([[0.0; 4]; 3]), coarse]
    {
        assert_eq!(load(file(harmless)).unwrap(), load(file("")).unwrap(), "{harmless}");
    }
    assert_close(&[x(&scale(diagonal([20.16, 30.0, 40.0]))).unwrap()], &[0.49603]);

    let stale = scale(diagonal([25.0, 30.0, 40.0]));
    assert_refused(x(&stale), Refusal::Parse, &["input:2:", "SCALE", "--frame"]);
    assert_refused(x(&scale(diagonal([-20.0, 30.0, 40.0]))), Refusal::Parse, &["mirror"]);
    assert_refused(x(&stale[..stale.find("SCALE2").unwrap()]), Refusal::Parse, &["three rows"]);
    assert_refused(x("SCALE1 0,05 0 0 0\n"), Refusal::Parse, &["four numbers"]);
    for (frame, expected) in [(Frame::Cell, 0.5), (Frame::Scale, 0.4)] {
        assert_close(
            &load_with(&file(&stale), ModelChoice::default().frame(frame)).unwrap().atoms[0].site,
            &[expected],
        );
    }
}

#[test]
fn a_given_cell_keeps_cartesian_and_fractional_sites() {
    let choice = ModelChoice::default().cell(UnitCell::cubic(50.0).unwrap());
    let atom = record(" N   GLY A", [10.0, 3.0, 4.0], 1.0, "N");
    let microscopy =
        format!("CRYST1    1.000    1.000    1.000  90.00  90.00  90.00 P 1\n{}{atom}", scale(diagonal([1.0; 3])));
    assert_refused(load(&microscopy), Refusal::Parse, &["placeholder", "--cell"]);
    assert_close(&load_with(&microscopy, choice.clone()).unwrap().atoms[0].site, &[0.2, 0.06, 0.08]);
    assert_refused(load_with(&atom, choice.clone()), Refusal::Parse, &["no space group", "--space-group"]);
    assert_eq!(load_with(&atom, choice.clone().space_group("I 4")).unwrap().crystal.space_group().number(), Some(79));
    assert_eq!(load_with(CIF, choice.space_group("P 1")).unwrap().atoms[2].site, [0.1, 0.25, 0.5]);
}

#[test]
fn a_missing_angle_is_a_right_angle_unless_it_is_the_monoclinic_one() {
    let without = |name: &str, beta: f64, angle: &str| {
        let text = cif([5.0, 6.0, 7.0, 90.0, beta, 90.0], &symbol(name), "", "C1 0.1 0.2 0.3");
        load(text.replace(&format!("_cell_angle_{angle}"), "_other")).map(|model| model.crystal.cell().angles())
    };
    assert_eq!(without("P 21/c", 100.0, "alpha").unwrap(), [90.0, 100.0, 90.0]);
    assert_eq!(without("P n m a", 90.0, "beta").unwrap(), [90.0; 3]);
    assert_refused(without("P 21/c", 100.0, "beta"), Refusal::Parse, &["_cell_angle_beta", "--cell"]);
}
