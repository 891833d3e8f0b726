//! Recognises the format of a matrix or of vectors from a file's content, and names formats that are not read.

use crate::Result;
use crate::io::file::{File, decode};
use crate::io::npy;

/// A file's content, by format.
pub(super) enum Content {
    Npy(Vec<u8>),
    Npz(Vec<u8>),
    MatrixMarket(String),
    OtherText(String),
}

const PETSC: (&str, &str) = ("in PETSc's binary format", "write it with the viewer format ascii_matrixmarket");
const CONVERT: &str = "convert it to Matrix Market, for instance with scipy.io.mmwrite";
const DECOMPRESS: &str = "decompress it first, since gzip is the only compression that is read";

/// The offset and the bytes that mark a format, what such a file is, and the remedy.
const SIGNATURES: &[(usize, &[u8], (&str, &str))] = &[
    (0, b"MATLAB 5.0 MAT", ("a MATLAB .mat file", "load it with scipy.io.loadmat and write it with scipy.io.mmwrite")),
    (0, b"MATLAB 7.3 MAT", ("a MATLAB 7.3 .mat file (HDF5)", CONVERT)),
    (0, b"Octave-1-", ("in Octave's binary format", CONVERT)),
    (0, b"\x89HDF\r\n\x1a\n", ("an HDF5 file", CONVERT)),
    // The class numbers of a matrix and a vector, in 32 and in 64 bits.
    (0, &1_211_216u32.to_be_bytes(), PETSC),
    (0, &1_211_214u32.to_be_bytes(), PETSC),
    (0, &1_211_216u64.to_be_bytes(), PETSC),
    (0, &1_211_214u64.to_be_bytes(), PETSC),
    (0, b"Mat Object:", ("PETSc's listing of a matrix", PETSC.1)),
    (0, b"# Sparse Matrix (Morse)", ("in FreeFEM's matrix format", CONVERT)),
    (0, b"#  HashMatrix", ("in FreeFEM's matrix format", CONVERT)),
    (257, b"ustar\0", ("a tar archive", "unpack it with `tar xf` and give the .mtx file inside")),
    (257, b"ustar  \0", ("a tar archive", "unpack it with `tar xf` and give the .mtx file inside")),
    (0, b"7z\xbc\xaf\x27\x1c", ("a 7-Zip archive", "unpack it first")),
    (4, b"1AY&SY", ("compressed with bzip2", DECOMPRESS)),
    (0, b"\xfd7zXZ\0", ("compressed with xz", DECOMPRESS)),
    (0, b"\x28\xb5\x2f\xfd", ("compressed with Zstandard", DECOMPRESS)),
    (0, b"\x80\x04\x95", ("a Python pickle", "write it with scipy.sparse.save_npz or numpy.save")),
    (0, b"\x80\x05\x95", ("a Python pickle", "write it with scipy.sparse.save_npz or numpy.save")),
];

impl Content {
    /// Reads the file once, since it may be a pipe.
    pub(super) fn of(file: File<'_>) -> Result<Self> {
        let bytes = file.bytes()?;
        let unread = |(what, remedy)| Err(file.error(format!("the file is {what}, which is not read; {remedy}")));
        if bytes.starts_with(npy::MAGIC) {
            return Ok(Self::Npy(bytes));
        }
        if bytes.starts_with(b"PK\x03\x04") {
            return Ok(Self::Npz(bytes));
        }
        let has = |offset: usize, mark: &[u8]| bytes.get(offset..).is_some_and(|rest| rest.starts_with(mark));
        if let Some(&(.., format)) = SIGNATURES.iter().find(|(offset, mark, _)| has(*offset, mark)) {
            return unread(format);
        }
        let text = decode(bytes);
        let start: String = text.trim_start().chars().take(1024).collect::<String>().to_lowercase();
        if start.trim_start_matches(['%', ' ']).starts_with("matrixmarket") {
            Ok(Self::MatrixMarket(text))
        } else if is_harwell_boeing(&text) {
            unread(("in the Harwell-Boeing or Rutherford-Boeing format", CONVERT))
        } else if start.contains("# type: sparse") {
            unread(("a sparse matrix in Octave's text format", CONVERT))
        } else if start.contains('\0') {
            unread(("in an unknown binary format", "write it as Matrix Market, or with numpy.save"))
        } else {
            Ok(Self::OtherText(text))
        }
    }
}

/// The third line begins with a type such as `RSA`, and the fourth with a Fortran format.
fn is_harwell_boeing(text: &str) -> bool {
    let mut lines = text.lines().skip(2).map(str::trim_start);
    let kind = lines.next().and_then(|line| line.get(..4)).unwrap_or_default().to_ascii_uppercase();
    matches!(kind.as_bytes(), [b'R' | b'C' | b'I' | b'P' | b'Q', b'S' | b'U' | b'H' | b'Z' | b'R', b'A' | b'E', b' '])
        && lines.next().is_some_and(|line| line.starts_with('('))
}
