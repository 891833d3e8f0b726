use clathra::xray::{self, Observations};

use super::*;

/// A desk with a model, its amplitudes times 2 with every tenth free, and the model without its last atom.
fn with_data() -> (Desk, Observations) {
    let desk = Desk::new();
    let atom = |number: usize| {
        let [x, y, z] = [1.7, 2.9, 4.3].map(|rate: f64| 5.0 + 4.0 * (rate * number as f64).sin());
        format!("HETATM{number:5}  O   HOH A{number:4}    {x:8.3}{y:8.3}{z:8.3}  1.00 15.00           O\n")
    };
    for (name, count) in [("whole.pdb", 30), ("part.pdb", 29)] {
        let cell = "CRYST1   20.000   22.000   24.000  90.00  90.00  90.00 P 21 21 21\n";
        desk.write(name, &format!("{cell}{}END\n", String::from_iter((1..=count).map(atom))));
    }
    let model = io::read_model(desk.path("whole.pdb")).unwrap();
    let indices = model.crystal.unique_reflections(2.0).unwrap();
    let f = xray::structure_factors(&clathra::Device::best().unwrap(), &model.crystal, &model.atoms, &indices).unwrap();
    let data = Observations::new(indices, f.iter().map(|f| f64::from(2.0 * f.norm() as f32)).collect()).unwrap();
    let data = data.with_free((0..f.len()).map(|number| number % 10 == 0).collect()).unwrap();
    let mtz = io::Mtz::with_map_coefficients(&model.crystal, &data, &f, &f, &f).unwrap();
    mtz.write(std::fs::File::create(desk.path("data.mtz")).unwrap()).unwrap();
    (desk, data)
}

#[test]
fn a_model_is_scaled_to_its_data_and_its_results_are_written() {
    let (desk, data) = with_data();
    let (count, free) = (data.free().len(), data.free().len().div_ceil(10));
    let exact = desk.report("fmodel whole.pdb data.mtz --repeat 2 -o all.tsv", 0);
    assert!(exact["r_work"].as_f64().unwrap() < 1e-3 && exact["r_free"].as_f64().unwrap() < 1e-3, "{exact}");
    assert!(exact["n_work"] == count - free && exact["n_free"] == free && exact["columns"] == "FP", "{exact}");
    assert!((exact["shells"][0]["k_isotropic"].as_f64().unwrap() - 2.0).abs() < 0.01, "{exact}");
    let table = std::fs::read_to_string(desk.path("all.tsv")).unwrap();
    assert!(table.starts_with("h\tk\tl\tf_obs\tfree\tfmodel_re\tfmodel_im\tfwt_re\tfwt_im\tdelfwt_re\tdelfwt_im\n"));
    assert_eq!(table.lines().count(), count + 1);
    for (line, (hkl, f_obs)) in table.lines().skip(1).zip(data.indices().iter().zip(data.amplitudes())) {
        let row: Vec<f64> = line.split('\t').map(|cell| cell.parse().unwrap()).collect();
        assert!(row[..3] == hkl.map(f64::from) && row[3] == *f_obs && (row[5].hypot(row[6]) - f_obs).abs() < 0.5);
    }

    let summary = desk.run("fmodel part.pdb data.mtz -o out.mtz --map a.ccp4 --difference-map b.map.gz", 0).0;
    assert!(summary.contains("r_work: 0.") && summary.contains("d_max  d_min  n_work"), "{summary}");
    assert_eq!(io::read_observations(desk.path("out.mtz"), &io::DataChoice::new()).unwrap().observations, data);
    assert_eq!(&std::fs::read(desk.path("a.ccp4")).unwrap()[208..212], b"MAP ");
    assert_eq!(std::fs::read(desk.path("b.map.gz")).unwrap()[..2], [0x1f, 0x8b]);
    let whole = desk.report("fmodel part.pdb data.mtz --free none --no-solvent --precision f64", 0);
    assert!(whole["r_free"].is_null() && whole["n_work"] == count && whole["shells"][0]["k_mask"] == 0.0, "{whole}");
}

#[test]
fn a_refused_run_names_the_cause_and_replaces_no_file() {
    let (desk, _) = with_data();
    desk.write("kept.ccp4", "earlier");
    for (flags, status, cause) in [
        ("--cell 20,22,30 --map kept.ccp4", 1, "cell"),
        ("--columns F,SIGF --map kept.ccp4", 1, "FP"),
        ("--map kept.ccp4 --sample-rate 1", 1, "sample rate"),
        ("--map kept.ccp4 --difference-map ./kept.ccp4", 1, "its own name"),
        ("--map out -o out", 1, "its own name"),
        ("--map data.mtz", 1, "would be lost"),
        ("-o kept.ccp4", 1, ".mtz"),
        ("--anomalous O=0,1", 1, "f''"),
        ("--free FreeR_flag", 2, "FreeR_flag=0"),
    ] {
        let message = desk.run(&format!("fmodel part.pdb data.mtz {flags}"), status).1;
        assert!(message.contains(cause), "{flags}: {message}");
    }
    assert_eq!(std::fs::read_to_string(desk.path("kept.ccp4")).unwrap(), "earlier");
}
