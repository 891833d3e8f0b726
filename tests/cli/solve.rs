//! `clathra solve`.

use clathra::ndarray::array;

use crate::{Desk, MATRIX};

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
