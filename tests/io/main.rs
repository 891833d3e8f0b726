//! The file formats. These tests need no device.

#![cfg(feature = "io")]

mod arrays;
#[path = "../common/mod.rs"]
mod common;
mod matrices;
mod models;

use std::io::Write;
use std::path::Path;

use clathra::io::{self, ReflectionList};
use common::assert_refused;

/// Gives a reader a file with this content.
fn read<T>(content: impl AsRef<[u8]>, reader: impl FnOnce(&Path) -> clathra::Result<T>) -> clathra::Result<T> {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("input");
    std::fs::write(&path, content).unwrap();
    reader(&path)
}

fn gzip(content: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(content).unwrap();
    encoder.finish().unwrap()
}

/// The same text, as different systems save it.
fn encodings(text: &str) -> Vec<Vec<u8>> {
    let utf16 = format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let texts =
        [text.replace('\n', "\r\n"), text.replace('\n', "\r"), format!("\u{feff}{text}"), text.trim_end().into()];
    texts.map(String::into_bytes).into_iter().chain([utf16, gzip(text.as_bytes())]).collect()
}

fn reflections(content: impl AsRef<[u8]>) -> clathra::Result<ReflectionList> {
    read(content, |path| io::read_reflections(path))
}

#[test]
fn reflection_tables_are_read_however_they_are_laid_out() {
    let tables = [
        "1\t-2\t3\n0\t0\t4\n",
        "h k l F\n 1  -2 3 10.5\n\n# a remark\n0 0 +4 2,5\n",
        "Run 7\n\"H\",\"K\",\"L\"\n1, -2, 3\n,,\n0,0,4.0\n",
        "\th\tk\tl\n0\t1\t-2\t3\n1\t0\t0\t4\n",
        "F;l;k;h\n1,5;3;-2;1\n2,5;4;0;0\n",
    ];
    for content in tables.into_iter().flat_map(encodings) {
        assert_eq!(reflections(content).unwrap(), ReflectionList::Indices(vec![[1, -2, 3], [0, 0, 4]]));
    }
    assert_eq!(
        reflections("1 2 3\n0.5 0 1e-1").unwrap(),
        ReflectionList::Points(vec![[1.0, 2.0, 3.0], [0.5, 0.0, 0.1]])
    );
    for empty in ["", "h\tk\tl\n"] {
        assert_eq!(reflections(empty).unwrap(), ReflectionList::Indices(Vec::new()));
    }
}

#[test]
fn a_doubtful_row_of_reflections_is_an_error_with_its_line() {
    for (table, line) in
        [("1 2 3\n4 5\n", 2), ("1 2 x\n4 5 6\n", 1), ("0,5 1 2\n", 1), ("1 2 3\n\nend\n", 3), ("no table\n", 1)]
    {
        assert_refused(reflections(table), &[&format!("input:{line}:"), "three numbers"]);
    }
    for table in ["0,5;1,5;2,5\n1;2;3\n", "(1,0,0)\n1,2,3\n", "#N/A,1,2\n", "\t2\t3\t4\n"] {
        assert_refused(reflections(table), &["input:1:", "three numbers"]);
    }
    assert_refused(reflections("h k l\n\"1\" 1 2 3\n"), &["input:2:", "more columns"]);
    assert_refused(io::read_reflections("no/such/file"), &["no/such/file"]);
    let zipped = gzip(&b"1 2 3\n".repeat(1000));
    assert_refused(reflections(&zipped[..zipped.len() - 10]), &["input", "truncated"]);
}
