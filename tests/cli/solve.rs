//! `clathra solve`.

use clathra::io;
use clathra::ndarray::{Ix2, array};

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
    assert!(desk.run("solve a.mtx --rhs long.npy", 1).1.contains("long.npy: vectors of 2"));
}

#[test]
fn the_solution_has_the_shape_of_several_right_hand_sides() {
    let desk = Desk::new();
    desk.write("a.mtx", MATRIX);
    let (b, x) = (array![[6.0, 4.0, 0.0], [7.0, 1.0, 0.0]], array![[1.0, 1.0, 0.0], [2.0, 0.0, 0.0]]);
    desk.write("b.txt", "# load cases\n6 4 0\n7 1 0");
    desk.save("rows.npy", b.reversed_axes());
    for (name, expected) in [("b.txt", x.view()), ("rows.npy", x.t())] {
        let report = desk.report(&format!("solve a.mtx --rhs {name} -o x.npy"), 0);
        assert_eq!((report["right_hand_sides"].as_u64(), report["iterations"].as_u64()), (Some(3), Some(2)));
        let found = io::read_npy(desk.path("x.npy")).unwrap().to_array::<f64, Ix2>().unwrap();
        assert!(
            found.dim() == expected.dim() && (&found - &expected).iter().all(|error| error.abs() < 1e-12),
            "{found}"
        );
        assert_eq!(desk.report(&format!("solve a.mtx --rhs {name} --x0 x.npy"), 0)["iterations"], 0);
    }
    assert_eq!(desk.report("solve a.mtx --rhs b.txt --max-iterations 1", 3)["status"], "limit-reached");
    assert!(desk.run("solve a.mtx --x0 b.txt", 1).1.contains("b.txt: one guess for each"));
}

#[test]
fn a_penalty_does_not_hide_the_other_rows() {
    let desk = Desk::new();
    desk.write("a.mtx", "%%MatrixMarket matrix array real symmetric\n3 3\n1e30\n-1\n0\n2\n-1\n1\n");
    desk.write("b.txt", "5e30\n1\n1\n");
    desk.write("modes.mtx", "%%MatrixMarket matrix array real general\n3 1\n1\n1\n1\n");
    let report = desk.report("solve a.mtx --rhs b.txt --precond amg --near-null modes.mtx -o x.npy", 0);
    assert!(report["condensed_relative_residual"].as_f64().unwrap() <= 1e-8, "{report}");
    assert!(desk.load("x.npy").iter().zip([5.0, 7.0, 8.0]).all(|(found, expected)| (found - expected).abs() < 1e-7));
}

#[test]
fn the_method_is_chosen_or_given_and_the_report_names_it() {
    let desk = Desk::new();
    desk.save("general.npy", array![[4.0, 1.0], [2.0, 3.0]]);
    desk.save("indefinite.npy", array![[1.0, 3.0], [3.0, 2.0]]);
    desk.save("singular.npy", array![[1.0, -1.0], [-1.0, 1.0]]);
    for (flags, method) in
        [("", "bicgstab"), ("--method gmres --restart 1", "gmres"), ("--method bicgstab", "bicgstab")]
    {
        assert_eq!(desk.report(format!("solve general.npy -o x.npy {flags}").trim(), 0)["method"], method);
        assert!(desk.load("x.npy").iter().all(|found| (found - 0.2).abs() < 1e-8));
    }
    let report = desk.report("solve indefinite.npy", 0);
    assert_eq!((report["earlier_methods"][0].as_str(), report["method"].as_str()), (Some("cg"), Some("minres")));
    assert_eq!(desk.report("solve indefinite.npy --method cg", 3)["status"], "not-positive-definite");
    assert_eq!(desk.report("solve singular.npy -o x.npy", 3)["status"], "singular");
    assert_eq!(desk.load("x.npy"), [0.0; 2]);
    assert!(desk.run("solve general.npy --method minres", 1).1.contains("general.npy: this method needs a symmetric"));
    assert!(desk.run("solve general.npy --method cg --restart 5", 1).1.contains("--restart needs"));
    assert!(desk.run("solve general.npy --method qmr", 2).1.contains("bicgstab"));
}
