//! The file that `-o` names.

use crate::{Desk, MATRIX};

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
