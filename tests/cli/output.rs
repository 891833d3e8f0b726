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

#[test]
fn an_input_is_never_overwritten() {
    let desk = Desk::new();
    desk.write("a", MATRIX);
    desk.write("b", "%%MatrixMarket matrix array real general\n2 1\n6\n7\n");
    std::fs::hard_link(desk.path("b"), desk.path("hard")).unwrap();
    #[cfg(unix)]
    std::os::unix::fs::symlink("b", desk.path("soft")).unwrap();
    for output in ["a", "./b", "hard", "soft"].into_iter().take(if cfg!(unix) { 4 } else { 3 }) {
        assert!(desk.run(&format!("solve a --rhs b -o {output}"), 1).1.contains("is the input"));
    }
    assert!(desk.run("-o a xray a --d-min 2", 1).1.contains("is the input"));
    assert_eq!(std::fs::read_to_string(desk.path("a")).unwrap(), MATRIX);
}

#[test]
fn the_name_chooses_the_format() {
    let desk = Desk::new();
    desk.write("a.mtx", "%%MatrixMarket matrix coordinate real general\n2 2 2\n1 1 4\n2 2 2\n");
    let written = |command: &str, name: &str| {
        desk.run(&format!("{command} -o {name}"), 0);
        clathra::io::read_text(desk.path(name)).unwrap()
    };
    assert_eq!(written("solve a.mtx", "x.mtx"), "%%MatrixMarket matrix array real general\n2 1\n0.25\n0.5\n");
    assert_eq!(written("solve a.mtx", "x.txt.gz"), "0.25\n0.5\n");
    assert!(std::fs::read(desk.path("x.txt.gz")).unwrap().starts_with(&[0x1f, 0x8b]));
    assert_eq!(written("matrix a.mtx", "A.CSV"), "4.0,0.0\n0.0,2.0\n");
    assert!(written("matrix a.mtx", "b.mtx").starts_with("%%MatrixMarket matrix coordinate real"));
    assert!(written("devices", "devices.csv").starts_with("index,kind,"));
    desk.run("solve a.mtx -o x.out", 0);
    assert_eq!(desk.load("x.out"), [0.25, 0.5]);
}

#[test]
fn a_bad_output_is_refused_before_any_input_is_read() {
    let desk = Desk::new();
    for (command, cause) in [
        ("xray absent --d-min 2 -o x.ccp4", "format .ccp4"),
        ("xray absent --d-min 2 -o x.cif.gz", "format .cif"),
        ("xray absent --gradients absent -o x.mtz", "format .mtz"),
        ("peaks absent --threshold 1 --window 1 -o x.npy", "format .npy"),
        ("conv absent absent -o x.mtx", "format .mtx"),
        ("solve absent -o no/x.npy", "the folder"),
        ("solve absent -o .", "names a folder"),
    ] {
        let message = desk.run(command, 1).1;
        assert!(message.contains(cause), "{message}");
    }
    assert_eq!(desk.path("").read_dir().unwrap().count(), 0);
}

#[cfg(unix)]
#[test]
fn standard_output_is_a_stream_and_a_link_stays_a_link() {
    let desk = Desk::new();
    desk.write("log", "before\n");
    let log = std::fs::OpenOptions::new().append(true).open(desk.path("log")).unwrap();
    let output = desk.command("devices -o /dev/stdout").stdout(log).output().unwrap();
    let (table, summary) = desk.run("devices -o /dev/stdout", 0);
    assert!(table.starts_with("index\t") && !table.contains("seconds") && summary.contains("seconds"));
    assert!(output.status.success());
    assert_eq!(std::fs::read_to_string(desk.path("log")).unwrap(), format!("before\n{table}"));

    std::os::unix::fs::symlink("target", desk.path("link")).unwrap();
    desk.run("devices -o link", 0);
    assert!(desk.path("link").is_symlink() && std::fs::read_to_string(desk.path("target")).unwrap() == table);
}

#[cfg(unix)]
#[test]
fn ctrl_c_while_writing_leaves_the_old_file_and_no_other() {
    use std::os::unix::process::ExitStatusExt;

    let desk = Desk::new();
    desk.write("model.cif", include_str!("../io/samples/peptide.cif"));
    desk.write("f.tsv.gz", "old");
    let mut child = desk.command("xray model.cif --d-min 0.3 -o f.tsv.gz").spawn().unwrap();
    let sizes = || desk.path("").read_dir().unwrap().flatten().filter_map(|file| Some(file.metadata().ok()?.len()));
    while sizes().filter(|&size| size > 0).count() < 3 {
        assert!(child.try_wait().unwrap().is_none(), "the command ended before its temporary file was seen");
        std::thread::sleep(std::time::Duration::from_millis(1));
    }
    // SAFETY: this only signals our own child.
    unsafe { libc::kill(child.id() as i32, libc::SIGINT) };
    assert_eq!(child.wait().unwrap().signal(), Some(libc::SIGINT));
    assert_eq!((sizes().count(), std::fs::read(desk.path("f.tsv.gz")).unwrap()), (2, b"old".into()));
}
