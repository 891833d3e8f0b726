//! The `clathra` command, run as a user would.

mod conv;
mod filter;
mod fmodel;
mod models;
mod network;
mod output;
mod peaks;
mod reflections;
mod solve;

use std::path::PathBuf;
use std::process::{Command, Output};

use clathra::io;
use clathra::ndarray::{Array, Dimension, IxDyn};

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

    fn command(&self, arguments: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_clathra"));
        command.args(arguments.split(' ')).current_dir(self.0.path());
        command
    }

    /// Standard output and standard error of a run that must end with `status`.
    #[track_caller]
    fn run(&self, arguments: &str, status: i32) -> (String, String) {
        let Output { status: found, stdout, stderr } = self.command(arguments).output().unwrap();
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
fn the_selftest_tries_each_plan_and_describes_the_device() {
    let report = Desk::new().report("selftest peaks", 0);
    let rows = Vec::from_iter(report["table"].as_str().unwrap().lines().filter(|row| row.starts_with("ok\t")));
    assert_eq!((report["passed"].as_u64(), report["failed"].as_u64()), (Some(rows.len() as u64), Some(0)));
    assert!(rows[0].contains("compiler") && rows.iter().filter(|row| row.contains("findchirp")).count() > 1);
    assert_eq!(report["platform"], clathra::Device::best().unwrap().properties().platform);
}

#[test]
fn dumped_programs_compile_with_the_options_in_their_first_line() {
    let desk = Desk::new();
    assert!(desk.command("demo").env("CLATHRA_DUMP", "programs").output().unwrap().status.success());
    let files = Vec::from_iter(std::fs::read_dir(desk.path("programs")).unwrap().map(|entry| entry.unwrap().path()));
    let file = files.iter().find(|file| file.file_name().unwrap().to_string_lossy().starts_with("direct-")).unwrap();
    let text = std::fs::read_to_string(file).unwrap();
    let source = clathra::driver::Source::new("dumped.cl", &text).option(&text.lines().next().unwrap()[3..]);
    assert!(!clathra::Device::best().unwrap().compile(&source).unwrap().kernel_names().is_empty());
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
