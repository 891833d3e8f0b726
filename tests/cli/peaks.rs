//! `clathra peaks`.

use clathra::ndarray::array;
use clathra::num_complex::Complex32;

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
