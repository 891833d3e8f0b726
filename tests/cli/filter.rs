//! `clathra filter`.

use clathra::ndarray::{Array, Array2};
use clathra::num_complex::Complex64;

use crate::Desk;

#[test]
fn the_filter_takes_unscaled_strain_in_double_precision() {
    let desk = Desk::new();
    desk.save("click.npy", Array::from_elem(33, Complex64::new(1e-23, 0.0)));
    desk.save("psd.npy", Array::from_elem(33, 1e-46));
    let command =
        "filter --data click.npy --templates click.npy --delta-f 1 --f-low 7 --threshold 5 --window 64 --start 0";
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

/// A click at sample 0 with an SNR of 10 from 14 Hz on, in bins of 2 Hz, in each form that PyCBC saves.
fn saved_click() -> Desk {
    let (desk, value) = (Desk::new(), Complex64::new(0.6, -0.8));
    desk.save("click.npy", Array::from_elem(33, value));
    desk.save("psd.npy", Array::from_elem(33, 2.0));
    desk.save("click2.npy", Array2::from_shape_fn((33, 2), |(k, column)| [(2.0 * k as f64).into(), value][column]));
    desk.save("psd2.npy", Array2::from_shape_fn((33, 2), |(k, column)| [2.0 * k as f64, 2.0][column]));
    desk.write("click.txt", &String::from_iter((0..33).map(|k| format!("{} 6.0e-01 -8.0e-01\n", 2 * k))));
    desk.write("psd.txt", &String::from_iter((0..33).map(|k| format!("{} 2.0e+00\n", 2 * k))));
    desk
}

const SEARCH: &str = "filter --f-low 14 --threshold 9.5 --mode threshold";

#[test]
fn columns_of_frequencies_give_the_spacing_and_the_plain_arrays_result() {
    let desk = saved_click();
    let plain = "--data click.npy --psd psd.npy --templates click.npy";
    let expected = desk.report(&format!("{SEARCH} --start 0 {plain} --delta-f 2"), 0);
    let row: Vec<_> = expected["table"].as_str().unwrap().split_whitespace().skip(5).collect();
    assert!(row.len() == 5 && (row[2].parse::<f64>().unwrap() - 10.0).abs() < 1e-4, "{row:?}");
    assert!((expected["whitened_variance"].as_f64().unwrap() - 2.0).abs() < 1e-12);
    for files in [
        "--data click2.npy --psd psd2.npy --templates click2.npy --delta-f 2",
        "--data click.txt --psd psd.txt --templates click.txt",
        "--data click.npy --psd psd2.npy --templates click.npy",
    ] {
        assert_eq!(desk.report(&format!("{SEARCH} --start 0 {files}"), 0)["table"], expected["table"], "{files}");
    }
}

#[test]
fn spectra_that_leave_doubt_are_refused() {
    let desk = saved_click();
    let psd = |frequency: fn(i32) -> i32| String::from_iter((0..33).map(|k| format!("{} 2\n", frequency(k))));
    desk.write("finer.txt", &psd(|k| k));
    desk.write("late.txt", &psd(|k| 10 + 2 * k));
    desk.write("gap.txt", &psd(|k| 2 * (k + k / 20)));
    desk.save("faint.npy", Array::from_elem(33, 1e-44f32));
    for (files, parts) in [
        ("--data click.npy --psd psd.npy", &["--delta-f"][..]),
        ("--data click2.npy --psd psd.npy --delta-f 2.001", &["click2.npy", "steps of 2 Hz", "--delta-f", "2.001"]),
        ("--data click.txt --psd finer.txt", &["finer.txt", "steps of 1 Hz", "click.txt"]),
        ("--data click.npy --psd late.txt", &["late.txt", "starts at 10 Hz"]),
        ("--data click.npy --psd gap.txt", &["gap.txt", "21", "42.0 after 38.0", "interpolate"]),
        ("--data psd.npy --psd psd2.npy", &["psd.npy", "complex spectrum", "real"]),
        ("--data psd.txt --psd psd.txt", &["psd.txt", "complex spectrum", "real"]),
        ("--data click.txt --psd click.txt", &["real numbers were expected"]),
        ("--data click.txt --psd faint.npy", &["faint.npy", "underflows"]),
    ] {
        let message = desk.run(&format!("{SEARCH} --start 0 --templates click.npy {files}"), 1).1;
        assert!(parts.iter().all(|part| message.contains(part)), "{message}");
    }
    let message = desk.run(&format!("{SEARCH} --templates click.npy --data click.txt --psd psd.txt"), 2).1;
    assert!(message.contains("--start") && message.contains("wraps round"), "{message}");
}
