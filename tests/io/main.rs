//! The file formats. These tests need no device.

#![cfg(feature = "io")]

mod arrays;
#[path = "../common/mod.rs"]
mod common;
mod hostile;
mod maps;
mod matrices;
mod models;
mod observations;
mod reflections;
mod tables;

use std::io::Write;
use std::path::Path;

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
