//! `clathra peaks`.

use clathra::ndarray::{Array1, Array2, array};
use clathra::num_complex::{Complex32, Complex64};

use crate::Desk;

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

const GPS: f64 = 1_126_259_462.0;
const TRIGGER: &str = "index\tre\tim\n5\t6.0\t-8.0\n";

fn sample(index: usize) -> Complex64 {
    if index == 5 { Complex64::new(6.0, -8.0) } else { Complex64::new(0.5, 1.0) }
}

fn columns(separator: &str) -> String {
    let row =
        |index: usize| [GPS + index as f64 / 4.0, sample(index).re, sample(index).im].map(|x| format!("{x:.12e}"));
    (0..40).map(|index| row(index).join(separator) + "\n").collect()
}

#[test]
fn a_column_of_times_is_no_part_of_the_series() {
    let desk = Desk::new();
    let saved =
        Array2::from_shape_fn((40, 2), |(index, column)| [(GPS + index as f64 / 4.0).into(), sample(index)][column]);
    desk.save("saved.npy", saved.clone());
    desk.write("saved.txt", &columns(" "));
    desk.write("saved.csv", &format!("# SNR\ntime (s), re, im\n\n{}", columns(", ").trim_end()));
    for name in ["saved.npy", "saved.txt", "saved.csv"] {
        let report = desk.report(&format!("peaks {name} --threshold 5 --mode threshold"), 0);
        assert!(report["table"] == TRIGGER && report["start_time"] == GPS && report["delta_t"] == 0.25, "{report}");
    }
    desk.save("real.npy", saved.mapv(|value| value.re));
    assert_eq!(desk.run("peaks real.npy --threshold 5 --window 8", 0).0, "index\tre\tim\n5\t6.0\t0.0\n");
    desk.save("column.npy", Array2::from_shape_fn((40, 1), |(index, _)| sample(index)));
    assert_eq!(desk.run("peaks column.npy --threshold 5 --window 8", 0).0, TRIGGER);

    // Pairs of complex samples are a batch as they stand, and anything is one on request.
    desk.save("pairs.npy", Array2::from_shape_fn((20, 2), |(row, index)| sample(2 * row + index)));
    assert_eq!(desk.run("peaks pairs.npy --threshold 5 --window 8", 0).0, "row\tindex\tre\tim\n2\t1\t6.0\t-8.0\n");
    assert_eq!(desk.report("peaks saved.npy --batch --threshold 5 --window 8", 0)["triggers"], 40);

    let mut gapped = saved.clone();
    gapped[(39, 0)] += 1.0;
    desk.save("gapped.npy", gapped);
    desk.save("rows.npy", saved.t().to_owned());
    desk.write("cut.txt", columns(" ").strip_suffix("00e0\n").unwrap());
    desk.write("commas.txt", &columns(" ").replace('.', ","));
    desk.write("ragged.txt", &(columns(" ") + "1 2\n"));
    desk.write("unknown.csv", &format!("n/a,1,2\n{}", columns(",")));
    desk.write("error.csv", &format!("#N/A,1,2\n{}", columns(",")));
    for (name, parts) in [
        ("unknown.csv", ["number", "n/a"]),
        ("error.csv", ["number", "#N/A"]),
        ("gapped.npy", ["row 39", "--batch"]),
        ("rows.npy", ["transpose", "--batch"]),
        ("cut.txt", ["40", "truncated"]),
        ("commas.txt", ["number", "1,126"]),
        ("ragged.txt", ["41", "3 columns"]),
    ] {
        let message = desk.run(&format!("peaks {name} --threshold 5 --window 8"), 1).1;
        assert!(parts.iter().all(|part| message.contains(part)), "{message}");
    }
    assert!(desk.run("peaks saved.npy --threshold 5", 2).1.contains("--window"));
}

#[test]
fn double_precision_is_refused_only_where_a_trigger_would_not_fit() {
    let desk = Desk::new();
    for (name, size) in [("strain.npy", 1e-24), ("tiny.npy", 1e-60), ("huge.npy", 1e60)] {
        desk.save(name, Array1::from_shape_fn(40, |index| sample(index) * size));
    }
    assert_eq!(desk.run("peaks strain.npy --threshold 5e-24 --window 8", 0).0, "index\tre\tim\n5\t6e-24\t-8e-24\n");
    assert_eq!(desk.run("peaks tiny.npy --threshold 1e-50 --window 8", 0).0, "index\tre\tim\n");
    assert!(desk.run("peaks tiny.npy --threshold 5e-60 --window 8", 1).1.contains("too small"));
    assert!(desk.run("peaks huge.npy --threshold 5e60 --window 8", 1).1.contains("too large"));
}
