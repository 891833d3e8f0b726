//! Files that claim too much, and files damaged at random.

use clathra::io;

use crate::arrays::npy;
use crate::common::random::Random;
use crate::common::{Refusal, assert_refused};
use crate::matrices::npz;
use crate::{gzip, read};

/// `start`, and then this many mebibytes of one byte.
fn bomb(start: &[u8], byte: u8, mebibytes: usize) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::best());
    std::io::Write::write_all(&mut encoder, &vec![byte; 1 << 20]).unwrap();
    [gzip(start), encoder.finish().unwrap().repeat(mebibytes)].concat()
}

#[test]
fn a_gzip_bomb_is_refused_but_a_constant_array_is_not() {
    let mut random = Random(1);
    let noise: Vec<u8> = (0..1 << 20).map(|_| random.below(256) as u8).collect();
    for start in [&b""[..], b"data_x\n", &noise] {
        assert_refused(
            read(bomb(start, b' ', 50), |path| io::read_model(path)),
            Refusal::Parse,
            &["4 MiB", "unzip it first"],
        );
    }
    let array = |mebibytes: usize| {
        let header = npy("|u1", "False", &format!("({},)", mebibytes << 20), []);
        read(bomb(&header, 1, mebibytes), |path| io::read_npy(path))
    };
    assert_refused(array(10_000), Refusal::Parse, &["128 MiB", "unzip it first"]);
    assert_eq!(array(128).unwrap().shape(), [128 << 20]);
}

#[test]
fn an_archive_that_unzips_to_far_more_than_its_size_is_refused() {
    let archive = npz(&[("arr_0", npy("|u1", "False", "(200000000,)", vec![0; 200_000_000]))]);
    assert_refused(
        read(archive, |path| io::read_vectors(path, 2)),
        Refusal::Parse,
        &["128 MiB", "without compression"],
    );
}

#[test]
fn counts_that_the_file_cannot_hold_are_refused() {
    for sizes in ["coordinate real general\n9 9 1000000000000000000", "array real general\n1000000000 1000000000"] {
        let text = format!("%%MatrixMarket matrix {sizes}\n");
        assert_refused(
            read(text, |path| io::read_matrix_market(path)),
            Refusal::Parse,
            &["truncated", "1000000000000000000"],
        );
    }
    let wide = "%%MatrixMarket matrix coordinate real general\n2 2000000000 0\n";
    assert_refused(read(wide, |path| io::read_vectors(path, 2)), Refusal::Parse, &["2 x 2000000000", "limit"]);
    let atom = "ATOM      1  CA  ALA A   1       1.000   2.000   3.000  1.00 10.00           C\n";
    let operation =
        |serial| (1..4).map(move |row| format!("MTRIX{row} {serial:3}{}     {:10.5}\n", "  0.500000".repeat(3), 0.0));
    let operations: String = (1..1000).flat_map(operation).collect();
    let model =
        format!("CRYST1   10.000   10.000   10.000  90.00  90.00  90.00 P 1\n{operations}{}END\n", atom.repeat(17_000));
    assert_refused(
        read(model, |path| io::read_model(path)),
        Refusal::Parse,
        &["999 non-crystallographic", "17000 atoms"],
    );
}

/// Whichever reader gets it, a damaged file is read or is an error that names it.
fn assert_no_reader_panics(content: &[u8]) {
    let errors = read(content, |path| {
        Ok([
            io::read_model(path).err(),
            io::read_reflections(path).err(),
            io::read_matrix_market(path).err(),
            io::read_matrix(path).err(),
            io::read_vectors(path, 2).err(),
        ])
    });
    for error in errors.unwrap().into_iter().flatten() {
        assert!(matches!(error, clathra::Error::Parse { .. }), "{error}");
    }
}

#[test]
fn random_damage_is_never_a_panic() {
    const INSERTS: [&str; 8] = ["\n", "-", "99999999999999999999", "1e308", "é", "'", "loop_ ", "\0"];
    let samples = [
        &include_bytes!("samples/oxide.cif")[..],
        include_bytes!("samples/peptide.cif"),
        include_bytes!("samples/peptide.pdb"),
        b"%%MatrixMarket matrix coordinate complex hermitian\n2 2 2\n1 1 4 0\n2 1 1 -1\n",
        b"h,k,l\n1,2,3\n",
        b",b\n0,(1.5e+00+2j)\n1,2.5\n",
        include_bytes!("samples/bsr.npz"),
        &npy("<f4", "False", "(2,)", [0; 8]),
    ];
    let mut random = Random(1);
    for sample in samples.iter().cycle().take(4000) {
        let mut content = sample.to_vec();
        for _ in 0..=random.below(3) {
            let start = random.below(content.len());
            let end = content.len().min(start + random.below(4));
            content.splice(start..end, INSERTS[random.below(INSERTS.len())].bytes());
        }
        assert_no_reader_panics(&content);
    }
}
