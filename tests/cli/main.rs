//! The `clathra` command, run as a user would.

use std::path::PathBuf;
use std::process::{Command, Output};

use clathra::io;
use clathra::ndarray::{Array, Array4, Dimension, IxDyn, array};
use clathra::num_complex::{Complex32, Complex64};

const MATRIX: &str = "%%MatrixMarket matrix coordinate real symmetric\n2 2 3\n1 1 4\n2 1 1\n2 2 3\n";

/// A folder to work in.
struct Desk(tempfile::TempDir);

impl Desk {
    fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn write(&self, name: &str, content: &str) {
        std::fs::write(self.path(name), content).unwrap();
    }

    fn save<T: clathra::Element, D: Dimension>(&self, name: &str, array: Array<T, D>) {
        io::write_npy(std::fs::File::create(self.path(name)).unwrap(), &array).unwrap();
    }

    fn load(&self, name: &str) -> Vec<f64> {
        io::read_npy(self.path(name)).unwrap().to_array::<f64, IxDyn>().unwrap().into_iter().collect()
    }

    /// Standard output and standard error of a run that must end with `status`.
    #[track_caller]
    fn run(&self, arguments: &str, status: i32) -> (String, String) {
        let mut command = Command::new(env!("CARGO_BIN_EXE_clathra"));
        let Output { status: found, stdout, stderr } =
            command.args(arguments.split(' ')).current_dir(self.0.path()).output().unwrap();
        let (stdout, stderr) = (String::from_utf8(stdout).unwrap(), String::from_utf8(stderr).unwrap());
        assert_eq!(found.code(), Some(status), "{arguments}: {stderr}");
        (stdout, stderr)
    }

    #[track_caller]
    fn report(&self, arguments: &str, status: i32) -> serde_json::Value {
        let report: serde_json::Value =
            serde_json::from_str(&self.run(&format!("{arguments} --json"), status).0).unwrap();
        assert!(
            report["device"].is_string() && report["plan"].is_string() && report["seconds"].is_number(),
            "{report}"
        );
        report
    }
}

#[test]
fn devices_are_listed_and_the_demo_checks_out() {
    let desk = Desk::new();
    let device = desk.report("devices", 0)["device"].as_str().unwrap().to_owned();
    assert!(desk.run("devices", 0).0.contains(&format!("\t{device}\t")));
    let (table, summary) = desk.run("demo", 0);
    assert!(table.matches("\tok\t").count() == 4 && summary.contains(&device), "{table}{summary}");
    assert!(desk.run("demo --device nonesuch", 1).1.contains("nonesuch"));
}

#[test]
fn peaks_print_a_table_that_parses_back() {
    let desk = Desk::new();
    let series = array![[0.0, 6.1, 0.0, 0.0], [0.0, 0.0, 0.0, f32::INFINITY]].mapv(|re| Complex32::new(re, -0.1));
    desk.save("one.npy", series.row(0).to_owned());
    desk.save("batch.npy", series);
    assert_eq!(desk.run("peaks one.npy --threshold 5 --window 2 --repeat 3", 0).0, "index\tre\tim\n1\t6.1\t-0.1\n");
    let report = desk.report("peaks batch.npy --threshold 5 --window 2 --mode window-max --start 2", 0);
    assert_eq!(report["table"], "row\tindex\tre\tim\n1\t3\tinf\t-0.1\n");
    assert!(desk.run("peaks one.npy --threshold 5 --window 0", 1).1.contains("window"));
    desk.run("peaks one.npy --threshold 5 --window 2 --mode loudest", 2);
}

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
fn xray_writes_mtz_and_gradients() {
    let desk = Desk::new();
    desk.write("model.cif", include_str!("../io/samples/oxide.cif"));
    let listed = desk.report("xray model.cif --d-min 2 --d-max 2.7 --friedel-mates -o f.mtz", 0)["reflections"].clone();
    // 0 0 2 and 1 0 1 have mates of their own, which share their rows.
    assert_eq!((listed, &desk.report("xray model.cif --hkl f.mtz", 0)["reflections"]), (4.into(), &2.into()));

    desk.write("pull.tsv", "0 0 0 1 0\n");
    let table = desk.run("xray model.cif --gradients pull.tsv --anomalous-gradients", 0).0;
    let rows: Vec<Vec<_>> = table.lines().map(|line| line.split('\t').collect()).collect();
    assert_eq!(rows[0].join(" "), "atom element x y z occ u_iso u11 u22 u33 u12 u13 u23 fp fdp");
    let [by_occupancy, by_f_prime] = [5, 13].map(|column| rows[1][column].parse::<f64>().unwrap());
    assert!(
        rows[1][..2] == ["0", "Zn"] && (by_occupancy - 60.0).abs() < 0.1 && (by_f_prime - 2.0).abs() < 1e-12,
        "{table}"
    );

    desk.write("between.tsv", "0.5 0 0\n");
    assert!(desk.run("xray model.cif --hkl between.tsv -o g.mtz", 1).1.contains("whole indices"));
    assert!(desk.run("xray model.cif --d-min 2 --block other", 1).1.contains("no block `other`"));
}

#[test]
fn the_filter_takes_unscaled_strain_in_double_precision() {
    let desk = Desk::new();
    desk.save("click.npy", Array::from_elem(33, Complex64::new(1e-23, 0.0)));
    desk.save("psd.npy", Array::from_elem(33, 1e-46));
    let command = "filter --data click.npy --templates click.npy --delta-f 1 --f-low 7 --threshold 5 --window 64";
    let table = desk.run(&format!("{command} --psd psd.npy --chisq-bins 1"), 0).0;
    let (header, row) = table.split_once('\n').unwrap();
    assert_eq!(header, "template\tindex\tre\tim\tsigmasq\tchisq");
    let numbers: Vec<f64> = row.split_whitespace().map(|number| number.parse().unwrap()).collect();
    let is_close = |(found, expected): (&f64, f64)| (found - expected).abs() < 1e-4;
    assert!(numbers.len() == 6 && numbers.iter().zip([0.0, 0.0, 10.0, 0.0, 100.0, 0.0]).all(is_close), "{table}");

    desk.save("single.npy", Array::from_elem(33, 0f32));
    let message = desk.run(&format!("{command} --psd single.npy"), 1).1;
    assert!(["single.npy", "bin 7", "double precision"].iter().all(|part| message.contains(part)), "{message}");
    assert!(desk.run(&format!("{command} --psd psd.npy --chisq-edges psd.npy"), 1).1.contains("integers"));
}

#[test]
fn a_failed_solve_still_writes_its_report_and_iterate() {
    let desk = Desk::new();
    desk.write("a.mtx", MATRIX);
    desk.write("b.mtx", "%%MatrixMarket matrix array real general\n2 1\n6\n7\n");
    let report = desk.report("solve a.mtx --rhs b.mtx -o x.npy", 0);
    assert_eq!((report["status"].as_str(), report["iterations"].as_u64()), (Some("converged"), Some(2)));
    assert!(desk.load("x.npy").iter().zip([1.0, 2.0]).all(|(found, expected)| (found - expected).abs() < 1e-12));
    assert_eq!(desk.report("solve a.mtx --rhs b.mtx --x0 x.npy --precision f32", 0)["iterations"], 0);

    assert_eq!(desk.report("solve a.mtx --precond none --max-iterations 1 -o x.npy", 3)["status"], "limit-reached");
    assert_eq!(desk.load("x.npy"), [2.0 / 9.0; 2]);
    for precond in ["amg", "block-jacobi", "chebyshev"] {
        let report = desk.report(&format!("solve a.mtx --precond {precond} --history"), 0);
        assert!((report["history"][0].as_f64().unwrap() - 2f64.sqrt()).abs() < 1e-15, "{report}");
    }
    for flag in ["--block-size", "--degree", "--strength"] {
        assert!(desk.run(&format!("solve a.mtx {flag} 1"), 1).1.contains(&format!("{flag} needs --precond")));
    }
    desk.save("modes.npy", array![1.0, 2.0, 3.0]);
    assert!(desk.run("solve a.mtx --precond amg --near-null modes.npy", 1).1.contains("modes.npy: vectors of 2"));
    desk.save("tiny.npy", array![1e-170, 1e-170]);
    assert!(desk.run("solve a.mtx --rhs tiny.npy --precision f32", 1).1.contains("tiny.npy"));
    desk.save("long.npy", array![1.0, 2.0, 3.0]);
    assert!(desk.run("solve a.mtx --rhs long.npy", 1).1.contains("long.npy: one vector of 2"));
}

#[test]
fn an_existing_file_survives_a_failure() {
    let desk = Desk::new();
    desk.write("a.mtx", MATRIX);
    assert_eq!(desk.report("matrix a.mtx -o dense.npy", 0)["symmetry"], "symmetric");
    desk.write("a.mtx", &MATRIX.replace("2 2 3\n1", "2 2 4\n1"));
    let (stdout, stderr) = desk.run("matrix a.mtx -o dense.npy", 1);
    assert!(stdout.is_empty() && stderr.lines().count() == 1 && stderr.contains("a.mtx"), "{stderr}");
    assert_eq!((desk.load("dense.npy"), desk.path("").read_dir().unwrap().count()), (vec![4.0, 1.0, 1.0, 3.0], 2));
}

#[test]
fn conv_follows_its_flags() {
    let desk = Desk::new();
    desk.save("x.npy", Array4::<f32>::ones((1, 3, 3, 2)));
    desk.save("w.npy", Array4::<f64>::ones((2, 3, 3, 1)));
    desk.save("b.npy", array![0.5f32, -1.0]);
    desk.report("conv x.npy w.npy --bias b.npy --layout nhwc --groups 2 --pads 1,0,0,0 -o y.npy", 0);
    assert_eq!(desk.load("y.npy"), [6.5, 5.0, 9.5, 8.0]);
    desk.report("conv x.npy w.npy --layout nhwc --groups 2 --math tf32 -o y.npy", 0);
    assert_eq!(desk.load("y.npy"), [9.0; 2]);
    desk.run("conv x.npy w.npy --math fast", 2);
    assert!(desk.run("conv x.npy w.npy --layout nhwc", 1).1.contains("x.npy: filters have 1 channels"));
    assert!(desk.run("conv x.npy w.npy --strides 0,1", 1).1.contains("strides"));
    desk.run("conv x.npy w.npy --pads 1,2", 2);
}

#[test]
fn conv_takes_its_types_from_the_files() {
    let desk = Desk::new();
    desk.save("h.npy", array![[[[1.0, -2.0]]]].mapv(clathra::half::f16::from_f32));
    desk.report("conv h.npy h.npy --pads same --activation leaky-relu=0.25 -o y.npy", 0);
    assert_eq!((desk.load("y.npy"), io::read_npy(desk.path("y.npy")).unwrap().bits()), (vec![5.0, -0.5], 16));

    assert!(desk.run("conv h.npy h.npy --math tf32", 0).1.contains("f32 only"));

    desk.save("x.npy", array![[[[200u8, 3]]]]);
    desk.save("w.npy", array![[[[-2i8]]]]);
    assert!(desk.run("conv x.npy w.npy", 1).1.contains("--quantization"));
    let run = |parameters: &str, status| {
        desk.write("q.json", &format!("\u{feff}{{{parameters}}}"));
        desk.run("conv x.npy w.npy --quantization q.json -o y.npy", status).1
    };
    run(r#""op": "conv_integer", "input_zero_point": 1"#, 0);
    assert_eq!(desk.load("y.npy"), [-398.0, -4.0]);
    let linear = r#""op": "qlinear_conv", "input_scale": 0.5, "weights_scale": [1], "output_dtype": "i8""#;
    run(&format!(r#"{linear}, "output_scale": 1"#), 0);
    assert_eq!(desk.load("y.npy"), [-128.0, -3.0]);
    assert!(run(&linear.replace(r#""i8""#, "8"), 1).contains("`output_dtype` must be"));
    assert!(run(linear, 1).contains("q.json: `output_scale` is missing"));
    assert!(run(r#""op": "conv_integer", "input_zero_point": -1"#, 1).contains("must be of type u8"));
    assert!(run(r#""op": "fixed_point", "bit_shift": 1, "scale": 1"#, 1).contains("x.npy: 200 is outside"));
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
