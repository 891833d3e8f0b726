//! Matrix Market.

use clathra::Value;
use clathra::io::{self, Matrix};
use clathra::ndarray::{Array2, array};
use clathra::num_complex::Complex64;
use clathra::sparse::CsrMatrix;

use crate::common::assert_refused;
use crate::{encodings, read};

fn load(content: impl AsRef<[u8]>) -> clathra::Result<Matrix> {
    read(content, |path| io::read_matrix_market(path))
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
        assert_refused(load(format!("%%MatrixMarket matrix {rest}")), &parts);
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
