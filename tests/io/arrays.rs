//! NumPy arrays.

use clathra::io::{self, NpyArray, NumberKind};
use clathra::ndarray::{Ix1, Ix2, array};
use clathra::num_complex::Complex32;

use crate::common::assert_refused;
use crate::{gzip, read};

pub fn npy(descr: &str, fortran_order: &str, shape: &str, data: impl IntoIterator<Item = u8>) -> Vec<u8> {
    let header = format!("{{'descr': '{descr}', 'fortran_order': {fortran_order}, 'shape': {shape}, }}\n");
    b"\x93NUMPY\x01\x00"
        .iter()
        .copied()
        .chain((header.len() as u16).to_le_bytes())
        .chain(header.bytes())
        .chain(data)
        .collect()
}

fn load(content: impl AsRef<[u8]>) -> clathra::Result<NpyArray> {
    read(content, |path| io::read_npy(path))
}

#[test]
fn arrays_are_read_in_any_order_and_type() {
    let files = [
        npy("<f4", "False", "(2, 2)", [1f32, -2.0, 3.0, 4.0].map(f32::to_le_bytes).concat()),
        npy(">f8", "True", "(2, 2)", [1f64, 3.0, -2.0, 4.0].map(f64::to_be_bytes).concat()),
        gzip(&npy("<i2", "False", "(2, 2)", [1i16, -2, 3, 4].map(i16::to_le_bytes).concat())),
    ];
    for file in files {
        assert_eq!(load(file).unwrap().to_array::<f32, Ix2>().unwrap(), array![[1.0, -2.0], [3.0, 4.0]]);
    }
    let complex = load(npy(">c16", "False", "(1,)", [0.1f64, f64::INFINITY].map(f64::to_be_bytes).concat())).unwrap();
    assert_eq!(complex.to_array::<Complex32, Ix1>().unwrap(), array![Complex32::new(0.1, f32::INFINITY)]);
    assert_refused(complex.to_array::<f64, Ix1>(), &["complex"]);
    assert_refused(complex.to_array::<Complex32, Ix2>(), &["2 axes", "[1]"]);
}

#[test]
fn versions_two_and_three_have_a_longer_length() {
    let first = npy("<f8", "False", "(1,)", 2.5f64.to_le_bytes());
    for version in [2, 3] {
        let file = [&first[..6], &[version, 0], &first[8..10], &[0, 0], &first[10..]].concat();
        assert_eq!(load(file).unwrap().to_array::<f64, Ix1>().unwrap(), array![2.5]);
    }
    assert_refused(load(b"\x93NUMPY\x02\x00\xff\xff\xff\xff{"), &["4294967295 bytes"]);
}

#[test]
fn what_is_written_reads_back() {
    let (values, mut file) =
        (array![[Complex32::new(1.0, 0.1), Complex32::ZERO], [Complex32::I, Complex32::ONE]], Vec::new());
    io::write_npy(&mut file, values.t()).unwrap();
    let array = load(file).unwrap();
    assert_eq!(
        (array.kind(), array.to_array::<Complex32, Ix2>().unwrap()),
        (NumberKind::Complex, values.t().to_owned())
    );
}

#[test]
fn damaged_arrays_are_errors() {
    let whole = npy("<f8", "False", "(3,)", [1e300f64; 3].map(f64::to_le_bytes).concat());
    for length in 6..whole.len() {
        assert_refused(load(&whole[..length]), &["input", "truncated"]);
    }
    assert_refused(load(whole).unwrap().to_array::<f32, Ix1>(), &["1e300", "single precision"]);
    for huge in ["(1000000000000000000,)", "(4294967296, 4294967296, 8)"] {
        assert_refused(load(npy("<f8", "False", huge, [0; 8])), &["input"]);
    }
    assert_refused(load(npy("|b1", "False", "(1,)", [1])), &["|b1"]);
    assert_refused(load("1 2 3"), &["numpy.save"]);
}
