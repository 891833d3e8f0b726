//! Matrices: Matrix Market and SciPy's archives.

use std::io::Write;

use clathra::Value;
use clathra::io::{self, Matrix};
use clathra::ndarray::{Array2, array};
use clathra::num_complex::Complex64;
use clathra::sparse::CsrMatrix;

use crate::arrays::npy;
use crate::common::{Refusal, assert_refused};
use crate::{encodings, gzip, read};

fn load(content: impl AsRef<[u8]>) -> clathra::Result<Matrix> {
    read(content, |path| io::read_matrix(path))
}

fn dense(content: impl AsRef<[u8]>) -> Array2<Complex64> {
    match load(content).unwrap() {
        Matrix::Real(matrix) => matrix.map(Value::to_complex).to_dense().unwrap(),
        Matrix::Complex(matrix) => matrix.to_dense().unwrap(),
    }
}

#[test]
fn each_format_field_and_symmetry_gives_its_matrix() {
    for (rest, expected) in [
        (
            "coordinate real general\n% note\n\n2 2 3\n1 2 1.5D+01\n2\t1 +2.5-101\n1 2 -5\n",
            array![[0.0, 10.0], [2.5e-101, 0.0]],
        ),
        ("COORDINATE Integer Symmetric\n2 2 2\n1 2 3\n2 2 4\n", array![[0.0, 3.0], [3.0, 4.0]]),
        ("coordinate pattern symmetric\n2 2 1\n2 1\n", array![[0.0, 1.0], [1.0, 0.0]]),
        ("array real general\n2 3\n1\n2\n3\n4\n5\n6\n", array![[1.0, 3.0, 5.0], [2.0, 4.0, 6.0]]),
        ("array real symmetric\n2 2\n1\n2\n3\n", array![[1.0, 2.0], [2.0, 3.0]]),
        ("array real skew-symmetric\n3 3\n1\n2\n3\n", array![[0.0, -1.0, -2.0], [1.0, 0.0, -3.0], [2.0, 3.0, 0.0]]),
        ("coordinate real general\n0 0 0\n", Array2::zeros((0, 0))),
    ] {
        for content in encodings(&format!("%%MatrixMarket matrix {rest}")) {
            assert_eq!(dense(content), expected.mapv(Complex64::from), "{rest}");
        }
    }
    let hermitian = dense("%%MatrixMarket matrix coordinate complex hermitian\n2 2 1\n1 2 1 2\n");
    assert_eq!((hermitian[[0, 1]], hermitian[[1, 0]]), (Complex64::new(1.0, 2.0), Complex64::new(1.0, -2.0)));
}

#[test]
fn faults_are_named_with_their_line() {
    for (rest, parts) in [
        ("coordinate real sideways\n", ["input:1:", "banner"]),
        ("coordinate real general\n% nothing more\n", ["input:", "truncated"]),
        ("coordinate real general\n2 2\n", ["input:2:", "size line"]),
        ("coordinate real general\n2 2 2\n1 1 1\n", ["declares 2", "truncated"]),
        ("coordinate real general\n2 2 1000000000000000000\n1 1 1\n", ["input:", "truncated"]),
        ("coordinate real general\n2000000000 2 1\n1 1 1\n", ["input:2:", "rows empty"]),
        ("coordinate real general\n2 2 1\n1 1 1\n2 2 1\n", ["input:4:", "too many entries"]),
        ("coordinate real general\n2 2 1\n0 1 1\n", ["input:3:", "counts from 1"]),
        ("coordinate real general\n2 2 1\n1 3 1\n", ["input:3:", "column index"]),
        ("coordinate real general\n2 2 1\n1 1 1,5\n", ["input:3:", "decimal point"]),
        ("coordinate real general\n2 2 1\n1 1 1 2\n", ["input:3:", "more values"]),
        ("coordinate real general\n2 2 1\n1 1 1e999\n", ["input:3:", "too large"]),
        ("coordinate complex general\n2 2 1\n1 1 1\n", ["input:3:", "missing"]),
        ("coordinate real symmetric\n2 3 0\n", ["input:2:", "square"]),
        ("coordinate real symmetric\n2 2 2\n1 2 1\n2 1 1\n", ["(2, 1)", "both triangles"]),
        ("array real general\n0 2\n1\n", ["input:3:", "too many entries"]),
    ] {
        assert_refused(load(format!("%%MatrixMarket matrix {rest}")), Refusal::Parse, &parts);
    }
}

#[test]
fn what_is_written_reads_back_exactly() {
    let real = CsrMatrix::from_triplets(2, 3, [(0, 2, 0.1 + 0.2), (1, 0, -1e-310), (1, 1, 0.0)]).unwrap();
    let complex = real.map(|value| Complex64::new(value, 1.0 / 3.0));
    let (mut real_file, mut complex_file) = (Vec::new(), Vec::new());
    io::write_matrix_market(&mut real_file, &real).unwrap();
    io::write_matrix_market(&mut complex_file, &complex).unwrap();
    assert_eq!([load(real_file).unwrap(), load(complex_file).unwrap()], [Matrix::Real(real), Matrix::Complex(complex)]);
}

#[test]
fn a_cut_inside_the_last_number_is_an_error_where_it_is_evident() {
    let start =
        "%%MatrixMarket matrix coordinate real general\n4 4 4\n1 1 1.5000e+00\n2 2 2.5000e-01\n3 3 -1.0000e+100\n4 4 ";
    let last = "1.2500e-03";
    for length in 1..last.len() {
        assert_refused(load(format!("{start}{}", &last[..length])), Refusal::Parse, &["input:6:", &last[..length]]);
    }
    for (end, value) in [(last, 1.25e-3), ("1.25\n", 1.25), ("1e-3", 1e-3)] {
        assert_eq!(dense(format!("{start}{end}"))[[3, 3]].re, value);
    }
}

/// A compressed archive of these `.npy` files.
pub fn npz(members: &[(&str, Vec<u8>)]) -> Vec<u8> {
    let mut archive = zip::ZipWriter::new(std::io::Cursor::new(Vec::new()));
    for (name, content) in members {
        archive.start_file(format!("{name}.npy"), zip::write::SimpleFileOptions::default()).unwrap();
        archive.write_all(content).unwrap();
    }
    archive.finish().unwrap().into_inner()
}

/// `scipy.sparse.save_npz` wrote the samples. Those of CSC and BSR are not compressed, and that of COO is complex.
#[test]
fn scipy_archives_of_every_format_give_their_matrix() {
    let expected = array![[1, 2, 0, 0, 0, 0], [0, 3, 0, 0, 4, 0], [0, 0, 0, 0, 0, 0], [5, 0, 0, 6, 0, 7]]
        .mapv(|n| f64::from(n).into());
    for (content, factor) in [
        (&include_bytes!("samples/csr.npz")[..], Complex64::ONE),
        (include_bytes!("samples/csc.npz"), Complex64::ONE),
        (include_bytes!("samples/coo.npz"), Complex64::I),
        (include_bytes!("samples/bsr.npz"), Complex64::ONE),
        (include_bytes!("samples/dia.npz"), Complex64::ONE),
    ] {
        assert_eq!(dense(content), expected.mapv(|value: Complex64| value * factor));
        assert_refused(load(&content[..content.len() - 30]), Refusal::Parse, &["input", "truncated"]);
    }
    let array = npy("<i2", "True", "(1, 2)", [0, 0, 3, 0]);
    assert_eq!(load(array).unwrap(), Matrix::Real(CsrMatrix::from_triplets(1, 2, [(0, 1, 3.0)]).unwrap()));
}

#[test]
fn archives_are_checked() {
    let integers = |values: &[i32]| {
        npy("<i4", "False", &format!("({},)", values.len()), values.iter().flat_map(|n| n.to_le_bytes()))
    };
    let archive = |format: &str, shape: &[i32], others: [(&str, &[i32]); 2]| {
        let format = npy("<U3", "False", "()", format.chars().flat_map(|c| u32::from(c).to_le_bytes()));
        let own = [("format", format), ("shape", integers(shape)), ("data", npy("|b1", "False", "(2,)", [1, 1]))];
        npz(&[&own[..], &others.map(|(name, values)| (name, integers(values)))].concat())
    };
    assert_eq!(dense(archive("coo", &[1, 2], [("row", &[0, 0]), ("col", &[1, 1])])), array![[0.0.into(), 2.0.into()]]);
    for (content, part) in [
        (archive("coo", &[2, 2], [("row", &[0, -1]), ("col", &[1, 1])]), "-1"),
        (archive("coo", &[2, 2], [("row", &[0]), ("col", &[1, 1])]), "[1, 2]"),
        (archive("coo", &[2, 2, 2], [("row", &[0, 0]), ("col", &[1, 1])]), "[2, 2, 2]"),
        (archive("coo", &[2_000_000_000, 2], [("row", &[0, 0]), ("col", &[1, 1])]), "rows empty"),
        (archive("csr", &[2, 2], [("indptr", &[0, 1, 2]), ("indices", &[0, 2])]), "out of range"),
        (archive("csc", &[2, 2], [("indptr", &[0, 3, 2]), ("indices", &[0, 1])]), "offset 1 is 3"),
        (archive("csr", &[2, 2], [("indptr", &[0, 1, 2]), ("col", &[0, 1])]), "indices.npy"),
        (archive("bsr", &[2, 2], [("indptr", &[0, 1, 2]), ("indices", &[0, 1])]), "axes"),
        (archive("lil", &[2, 2], [("row", &[0, 0]), ("col", &[1, 1])]), "`lil`"),
        (npz(&[("A", integers(&[1])), ("b", integers(&[1]))]), "A.npy, b.npy"),
    ] {
        assert_refused(load(content), Refusal::Parse, &["input", part]);
    }
}

#[test]
fn formats_that_are_not_read_are_named() {
    let tar = [&b"bus/bus.mtx"[..], &[0; 246], b"ustar  \0", &[0; 247]].concat();
    for (content, name) in [
        (
            &b"Title     KEY\n  3  1  1  1\nrsa     2     2     3     0\n(3I4) (3I4) (3E20.12)\n"[..],
            "Rutherford-Boeing",
        ),
        (b"MATLAB 5.0 MAT-file, Platform: posix\0\0", "MATLAB"),
        (b"\x89HDF\r\n\x1a\n\0\0", "HDF5"),
        (b"\x00\x12\x7b\x50\0\0\0\x02", "PETSc"),
        (&gzip(&tar), "tar archive"),
        (b"BZh91AY&SY\0", "bzip2"),
        (b"# Created by Octave\n# name: A\n# type: sparse matrix\n1 1 4\n2 2 3\n", "Octave"),
        (&2.5f64.to_le_bytes(), "unknown binary"),
    ] {
        assert_refused(load(content), Refusal::Parse, &["input", name]);
        assert_refused(read(content, |path| io::read_matrix_market(path)), Refusal::Parse, &[name]);
        assert_refused(read(content, |path| io::read_vectors(path, 2)), Refusal::Parse, &[name]);
    }
}
