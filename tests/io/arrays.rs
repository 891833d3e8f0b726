//! NumPy arrays, and vectors in any format.

use clathra::io::{self, NpyArray, NumberKind};
use clathra::ndarray::{Array2, Ix1, Ix2, array};
use clathra::num_complex::{Complex32, Complex64};

use crate::common::{Refusal, assert_refused};
use crate::matrices::npz;
use crate::{encodings, gzip, read};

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
    assert_refused(complex.to_array::<f64, Ix1>(), Refusal::Parse, &["complex"]);
    assert_refused(complex.to_array::<Complex32, Ix2>(), Refusal::Parse, &["2 axes", "[1]"]);
}

#[test]
fn every_type_is_kept_in_either_byte_order() {
    for (code, name, value) in [
        ("i1", "i8", vec![0xfe]),
        ("i2", "i16", (-2i16).to_be_bytes().to_vec()),
        ("i4", "i32", (-2i32).to_be_bytes().to_vec()),
        ("i8", "i64", (-2i64).to_be_bytes().to_vec()),
        ("u1", "u8", vec![2]),
        ("u2", "u16", 2u16.to_be_bytes().to_vec()),
        ("u4", "u32", 2u32.to_be_bytes().to_vec()),
        ("u8", "u64", 2u64.to_be_bytes().to_vec()),
        ("f2", "f16", vec![0xc0, 0]),
        ("f4", "f32", (-2f32).to_be_bytes().to_vec()),
        ("f8", "f64", (-2f64).to_be_bytes().to_vec()),
    ] {
        let expected = array![if code.starts_with('u') { 2.0 } else { -2.0 }];
        for (order, bytes) in [('<', value.iter().rev().copied().collect()), ('>', value.clone())] {
            let array = load(npy(&format!("{order}{code}"), "False", "(1,)", bytes)).unwrap();
            assert_eq!((array.to_array::<f64, Ix1>().unwrap(), array.bits()), (expected.clone(), 8 * value.len()));
            let (array, mut file) = (array.into_any(), Vec::new());
            assert_eq!(array.data_type().to_string(), name);
            io::write_any_npy(&mut file, &array).unwrap();
            assert_eq!(load(file).unwrap().to_array::<f64, Ix1>().unwrap(), expected);
        }
    }
}

#[test]
fn versions_two_and_three_have_a_longer_length() {
    let first = npy("<f8", "False", "(1,)", 2.5f64.to_le_bytes());
    for version in [2, 3] {
        let file = [&first[..6], &[version, 0], &first[8..10], &[0, 0], &first[10..]].concat();
        assert_eq!(load(file).unwrap().to_array::<f64, Ix1>().unwrap(), array![2.5]);
    }
    assert_refused(load(b"\x93NUMPY\x02\x00\xff\xff\xff\xff{"), Refusal::Parse, &["4294967295 bytes"]);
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
        assert_refused(load(&whole[..length]), Refusal::Parse, &["input", "truncated"]);
    }
    assert_refused(load(whole.repeat(2)), Refusal::Parse, &["a second array follows"]);
    assert_refused(load([&whole[..], &[0; 8]].concat()), Refusal::Parse, &["24 bytes", "more data follows"]);
    assert_eq!(load([&whole[..], b"\r\n"].concat()).unwrap().shape(), [3]);
    assert_refused(load(whole).unwrap().to_array::<f32, Ix1>(), Refusal::Parse, &["1e300", "single precision"]);
    for huge in ["(1000000000000000000,)", "(4294967296, 4294967296, 8)"] {
        assert_refused(load(npy("<f8", "False", huge, [0; 8])), Refusal::Parse, &["input"]);
    }
    assert_refused(load(npy("|b1", "False", "(1,)", [1])), Refusal::Parse, &["|b1"]);
    assert_refused(load("1 2 3"), Refusal::Parse, &["numpy.save"]);
}

fn vectors(content: impl AsRef<[u8]>, length: usize) -> clathra::Result<Array2<f64>> {
    read(content, |path| io::read_vectors(path, length)?.to_rows())
}

#[test]
fn vectors_are_read_from_text_as_programs_and_people_write_it() {
    for text in [
        "1.500000000000000000e+00\n-2.000000000000000000e+00\n3.000000000000000000e+00\n4.000000000000000000e+00\n",
        "# b\n\n 1.5 \n-2 # N\n+3.\n4D0\n\n",
        "1.5\t-2  3 4\n",
        "1.5, -2, 3, 4\n",
        "Load case 1\n\"force\"\n\"1.5\"\n-2\n3\n4\n",
        ",0\n0,1.5\n1,-2\n2,3\n3,4\n",
        "b;\n1,5;\n-2;\n3;\n4;\n;\n",
        "4\t\n\t1.5\t-2\t3\n\t4\t\n",
        "%%MatrixMarket matrix array real general\n4 1\n1.5\n-2\n3\n4\n",
    ] {
        for content in encodings(text) {
            assert_eq!(vectors(content, 4).unwrap(), array![[1.5, -2.0, 3.0, 4.0]], "{text}");
        }
    }
    let complex = read(" (1.5e+00-2.0e-01j)\n3i\n", |path| io::read_vectors(path, 2)).unwrap();
    assert_eq!(complex.to_rows::<Complex64>().unwrap(), array![[Complex64::new(1.5, -0.2), Complex64::new(0.0, 3.0)]]);
    assert_refused(complex.to_rows::<f64>(), Refusal::Parse, &["complex"]);
}

#[test]
fn several_vectors_are_columns_unless_only_the_rows_fit() {
    let values = [1f64, 2.0, 3.0, 4.0, 5.0, 6.0].map(f64::to_le_bytes).concat();
    let array = npy("<f8", "False", "(3, 2)", values);
    let market = b"%%MatrixMarket matrix array real general\n3 2\n1\n3\n5\n2\n4\n6\n".to_vec();
    for content in
        [npz(&[("arr_0", array.clone())]), array, market, b"1 2\n3 4\n5 6".to_vec(), b"x,y\n1,2\n3,4\n5,6".to_vec()]
    {
        assert_eq!(vectors(&content, 3).unwrap(), array![[1.0, 3.0, 5.0], [2.0, 4.0, 6.0]]);
        assert_eq!(vectors(&content, 2).unwrap(), array![[1.0, 2.0], [3.0, 4.0], [5.0, 6.0]]);
        assert_refused(vectors(&content, 6), Refusal::Parse, &["vectors of 6", "[3, 2]"]);
        assert_refused(read(&content, |path| io::read_vector(path, 3)), Refusal::Parse, &["one vector of 3", "[3, 2]"]);
    }
    assert_eq!(vectors("1 2\n3 4\n", 2).unwrap(), array![[1.0, 3.0], [2.0, 4.0]]);
    assert_refused(
        read("1 1e-60\n1 0\n", |path| io::read_vectors(path, 2)?.to_rows::<f32>()),
        Refusal::Parse,
        &["1e-60", "f32"],
    );
}

#[test]
fn doubtful_text_is_refused_with_its_line() {
    for (text, parts) in [
        ("1,5\n2,25\n3,0\n4,5\n", ["input:1:", "decimal comma"]),
        ("1,5 2,5\n1,5 2,5\n1,5 2,5\n1,5 2,5\n", ["input:1:", "decimal points"]),
        ("1 0.5\n2 0.5\n3 0.5\n4 0.5\n", ["input:1:", "index"]),
        ("1\n2 2\n3\n4\n", ["input:2:", "has 2"]),
        ("1.O\n2\n3\n4\n", ["input:1:", "1.O"]),
        ("1\nx\n3\n4\n", ["input:2:", "`x`"]),
        ("1.0,,1\n2\n3\n4\n", ["input:1:", "must be a number"]),
        ("1\n2\n1e999\n4\n", ["input:3:", "too large"]),
        ("1.000e+00\n2.000e+00\n3.000e+00\n4.000e-0", ["input:4:", "truncated"]),
        ("1.000000\n2.000000\n3.000000\n41", ["input:4:", "truncated"]),
        ("", ["input:", "has none"]),
    ] {
        assert_refused(vectors(text, 4), Refusal::Parse, &parts);
    }
    assert_eq!(vectors("0.25\n0.50\n0.75\n1", 4).unwrap(), array![[0.25, 0.5, 0.75, 1.0]]);
}
