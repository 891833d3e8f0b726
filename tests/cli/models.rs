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

/// The real and imaginary part of F(0 0 0), and the summary.
fn forward(desk: &Desk, model: &str, flags: &str) -> ([f64; 2], serde_json::Value) {
    desk.write("model", model);
    desk.write("origin.tsv", "0 0 0\n");
    let report = desk.report(format!("xray model --hkl origin.tsv {flags}").trim_end(), 0);
    let row: Vec<_> = report["table"].as_str().unwrap().split_whitespace().skip(8).collect();
    ([0, 1].map(|part| (row[part].parse::<f64>().unwrap() * 10.0).round() / 10.0), report)
}

const SALT: &str = "data_x _cell_length_a 5.64 _cell_length_b 5.64 _cell_length_c 5.64
    _symmetry_space_group_name_H-M 'F m -3 m'
    loop_ _atom_type_symbol _atom_type_scat_dispersion_real _atom_type_scat_dispersion_imag Na+ 0.25 0.125 Cl7+ 0.5 0.75
    loop_ _atom_site_type_symbol _atom_site_fract_x _atom_site_fract_y _atom_site_fract_z Na+ 0 0 0 Cl7+ 0.5 0.5 0.5";

#[test]
fn flags_set_how_atoms_scatter() {
    let desk = Desk::new();
    assert_eq!(forward(&desk, SALT, "").0, [112.0, 0.0]);
    assert_eq!(forward(&desk, SALT, "--anomalous-from-model").0, [115.0, 3.5]);
    assert_eq!(forward(&desk, SALT, "--anomalous-from-model --anomalous Cl=0,1").0, [113.0, 4.5]);
    assert_eq!(forward(&desk, SALT, "--form-factor Na=3,10,2,1.5,-1").0, [84.0, 0.0]);
    let (f, report) = forward(&desk, SALT, "--charges");
    assert_eq!((f, &report["neutral_ions"]), ([108.0, 0.0], &serde_json::json!(["Cl7+"])));
    assert!(desk.run("xray model --d-min 2 --form-factor Nax=1", 1).1.contains("`Nax`"));
    desk.run("xray model --d-min 2 --form-factor Na=1,2", 2);

    desk.write("far.tsv", "30 0 0\n");
    assert!(desk.run("xray model --hkl far.tsv", 1).1.contains("--extrapolate"));
    desk.report("xray model --hkl far.tsv --extrapolate", 0);
}

#[test]
fn flags_settle_what_a_model_leaves_open() {
    let desk = Desk::new();
    let atom = |x: f64| format!("ATOM      1  N   ALA A   1    {x:8.3}   2.000   3.000  1.00 20.00           N\n");
    let models = format!("MODEL        1\n{}ENDMDL\nMODEL        2\n{}ENDMDL\n", atom(1.0), atom(1.5));
    let crystal = "--cell 20,20,30,90,90,120 --space-group P3";
    let (f, report) = forward(&desk, &models, crystal);
    assert_eq!((f[0], &report["model"], &report["models_in_file"]), (21.0, &"1".into(), &2.into()));
    let (f, report) = forward(&desk, &models, &format!("{crystal} --ensemble sum"));
    assert_eq!((f[0], &report["model"]), (42.0, &"all".into()));
    assert!(desk.run("xray model --d-min 9", 1).1.contains("--cell"));
    assert!(desk.run("xray model --d-min 9 --cell 20,20,30", 1).1.contains("--space-group"));
    desk.run("xray model --d-min 9 --cell 20,20", 2);

    let in_percent = models.replace("  1.00 20.00", "100.00 20.00");
    assert_eq!(forward(&desk, &in_percent, &format!("{crystal} --occupancies percent")).0[0], 21.0);

    let twice = format!("{SALT} Cl7+ 0.5 0 0");
    let (f, report) = forward(&desk, &twice, "");
    assert_eq!((f[0], &report["copies_left_out"]), (112.0, &1.into()));
    assert_eq!(forward(&desk, &twice, "--copies keep").0[0], 180.0);
    assert_eq!(forward(&desk, &format!("{SALT} _symmetry_equiv_pos_as_xyz x,y,z"), "--listed-operations").0[0], 28.0);
    assert_eq!(desk.run("xray model --d-min 9 --space-group 225 --json", 0).1, "");
}
