//! `clathra filter`.

use clathra::ndarray::Array;
use clathra::num_complex::Complex64;

use crate::Desk;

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
