//! The models that `clathra xray` reads.

use crate::Desk;

#[test]
fn xray_takes_a_resolution_or_a_list() {
    let desk = Desk::new();
    desk.write("model.cif", include_str!("../io/samples/oxide.cif"));
    desk.write("hkl.csv", "h,k,l\n0,0,1\n0,0,0\n");
    desk.report("xray model.cif --hkl hkl.csv --anomalous Zn=-1,0.5 -o f.tsv", 0);
    let table = std::fs::read_to_string(desk.path("f.tsv")).unwrap();
    let numbers: Vec<f64> = table.split_whitespace().skip(5).map(|number| number.parse().unwrap()).collect();
    assert_eq!(numbers[..8], [0.0, 0.0, 1.0, 0.0, 0.0, 0.0, 0.0, 0.0]);
    // Two Zn, 1.8 O and 1.2 H in the cell.
    assert!((numbers[8] - (2.0 * 29.0 + 14.4 + 1.2)).abs() < 0.05 && (numbers[9] - 1.0).abs() < 1e-12, "{table}");
    assert_eq!(desk.report("xray model.cif --d-min 2.4 --precision f32", 0)["reflections"], 3);
    desk.run("xray model.cif", 2);

    desk.write("odd.pdb", &include_str!("../io/samples/peptide.pdb").replace("25.00          SE", "25.00          XX"));
    let message = desk.run("xray odd.pdb --d-min 9", 1).1;
    assert!(message.contains("odd.pdb: atom 3 (SE MSE A 3)") && message.contains("`Xx`"), "{message}");
}

#[test]
fn doubts_about_a_model_are_noted() {
    let desk = Desk::new();
    let (pdb, cif) = (include_str!("../io/samples/peptide.pdb"), include_str!("../io/samples/oxide.cif"));
    let scale = "SCALE1      0.000000  0.033333  0.000000        0.00000\nMTRIX1   1";
    for (content, note) in [
        (cif.trim_end().into(), "last line has no end"),
        (cif.replace("_cell_angle_beta 90\n", ""), "no angle beta"),
        (format!("{cif}_symmetry_equiv_pos_as_xyz x,y,z\n"), "give P 1 and not `P 63 m c`"),
        (cif.replace("'H O Zn'", "?"), "`HO1` is taken as the element HO"),
        (pdb.replace("25.00          SE", "25.00"), "elements of 1 atoms, from line 13"),
        (pdb.replace("MTRIX1   1", scale), "SCALE"),
        (pdb.replace("END\n", ""), "no END record"),
    ] {
        desk.write("model", &content);
        let notes = desk.run("xray model --d-min 50 --json", 0).1;
        assert!(notes.starts_with("note: model: ") && notes.contains(note), "`{notes}` lacks `{note}`");
    }
    desk.write("model", pdb);
    assert_eq!(desk.run("xray model --d-min 50 --json", 0).1, "");
}
