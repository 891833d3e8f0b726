//! Lists of reflections, and MTZ.

use clathra::io::{self, Mtz, ReflectionList};
use clathra::num_complex::Complex64;
use clathra::xray::{Crystal, UnitCell};

use crate::common::assert_refused;
use crate::{encodings, gzip, read};

const SHELX: &str =
    "   1  -2   3 1234.56   12.34   1\n-100-101 102-9999.9999999.99\n   0   0   0    0.00    0.00\nTITL x\n";
const CIF: &str = "data_r1abcsf\n_cell.length_a 10\nloop_\n_refln.status\n_refln.index_h\n_refln.INDEX_K\n_refln.index_l\n\
                   _refln.F_meas_au\no 1 -2 3 4.5\nx -100 -101 102 ?\n";
const INDICES: [[i32; 3]; 2] = [[1, -2, 3], [-100, -101, 102]];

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
    assert_eq!(reflections("h\tk\tl\n").unwrap(), ReflectionList::Indices(Vec::new()));
    assert_refused(reflections(" \n"), &["is empty"]);
}

#[test]
fn a_doubtful_row_of_reflections_is_an_error_with_its_line() {
    for (table, line) in
        [("1 2 3\n4 5\n", 2), ("1 2 x\n4 5 6\n", 1), ("0,5 1 2\n", 1), ("1 2 3\n\nend\n", 3), ("no table\n", 1)]
    {
        assert_refused(reflections(table), &[&format!("input:{line}:"), "numbers h, k, l"]);
    }
    for table in ["0,5;1,5;2,5\n1;2;3\n", "(1,0,0)\n1,2,3\n", "#N/A,1,2\n", "\t2\t3\t4\n"] {
        assert_refused(reflections(table), &["input:1:", "numbers h, k, l"]);
    }
    assert_refused(reflections("h k l\n\"1\" 1 2 3\n"), &["input:2:", "more columns"]);
    assert_refused(io::read_reflections("no/such/file"), &["no/such/file"]);
    let zipped = gzip(&b"1 2 3\n".repeat(1000));
    assert_refused(reflections(&zipped[..zipped.len() - 10]), &["input", "truncated"]);
}

#[test]
fn shelx_and_cif_lists_are_recognised() {
    let second_block = format!("{CIF}{}", CIF.replace("102", "7"));
    let embedded = format!("data_x\n_shelx_hkl_file\n;\n{SHELX};\n");
    let older = CIF.replace("_refln.", "_refln_");
    for content in [SHELX, CIF, &second_block, &embedded, &older].into_iter().flat_map(encodings) {
        assert_eq!(reflections(content).unwrap(), ReflectionList::Indices(INDICES.into()));
    }
    // With an intensity, 0 0 0 is a reflection.
    let forward = SHELX.replace("    0.00    0.00\nTITL x", "  500.00    1.00");
    assert_eq!(reflections(forward).unwrap(), ReflectionList::Indices([&INDICES[..], &[[0; 3]]].concat()));
    assert_refused(reflections(CIF.replace("x -100", "x ?")), &["input:10:", "_refln.index_h"]);
    assert_refused(reflections(CIF.replace(" ?\n", "")), &["truncated"]);
    assert_refused(reflections(include_str!("samples/oxide.cif")), &["no reflections"]);
    assert_refused(reflections(SHELX.replace("1234.56", "12x4.56")), &["input:2:"]);
}

#[test]
fn values_follow_their_indices() {
    let values = |content: &str| read(content, |path| io::read_reflection_values(path));
    let expected = (ReflectionList::Indices(vec![[1, 2, 3]]), vec![Complex64::new(0.5, -4.0)]);
    for table in ["1 2 3 0.5 -4\n", "im,re,h,k,l\n-4,0.5,1,2,3\n"] {
        assert_eq!(values(table).unwrap(), expected);
    }
    assert_refused(values("1 2 3 0.5\n"), &["input:1:", "h, k, l, re, im"]);
    assert_refused(values("1 2 3 0.5 nan\n"), &["input:1:"]);
    assert_refused(values("h k l F phi\n1 2 3 4 90\n"), &["input:1:", "must name"]);
}

fn mtz_bytes(mtz: clathra::Result<Mtz>) -> Vec<u8> {
    let mut bytes = Vec::new();
    mtz.unwrap().write(&mut bytes).unwrap();
    bytes
}

/// The numbers, and the header's records with single spaces.
fn mtz_content(bytes: &[u8]) -> (Vec<f32>, Vec<String>) {
    let header = 4 * (u32::from_le_bytes(bytes[4..8].try_into().unwrap()) as usize - 1);
    let words = |record| str::from_utf8(record).unwrap().split_whitespace().collect::<Vec<_>>().join(" ");
    let numbers = bytes[80..header].chunks(4).map(|word| f32::from_le_bytes(word.try_into().unwrap()));
    (numbers.collect(), bytes[header..].chunks(80).map(words).collect())
}

fn rhombohedral() -> Crystal {
    Crystal::from_symbol(UnitCell::new([10.0, 10.0, 25.5], [90.0, 90.0, 120.0]).unwrap(), "R 3").unwrap()
}

#[test]
fn mtz_holds_the_cell_the_group_amplitudes_and_phases() {
    let factors = [Complex64::new(0.0, -2.0), Complex64::new(3.0, 3.0)];
    let (numbers, records) = mtz_content(&mtz_bytes(Mtz::new(&rhombohedral(), &INDICES, &factors)));
    assert_eq!(numbers, [1.0, -2.0, 3.0, 2.0, -90.0, -100.0, -101.0, 102.0, 18f32.sqrt(), 45.0]);
    for start in [
        "NCOL 5 2 0",
        "CELL 10.00000 10.00000 25.50000 90.00000 90.00000 120.00000",
        "SYMINF 9 3 H 146 'H 3' PG3",
        "SYMM -Y+2/3,X-Y+1/3,Z+1/3",
        "COLUMN PHIC P -9.0",
    ] {
        assert!(records.iter().any(|record| record.starts_with(start)), "{start} is not in {records:?}");
    }
    assert_refused(Mtz::new(&rhombohedral(), &INDICES, &factors[..1]), &["2 reflections", "have 1"]);

    let mates = Mtz::with_friedel_mates(
        &rhombohedral(),
        &[[1, 2, 2], [0, 0, 3], [-1, -2, -2]],
        &[1.0, 2.0, -3.0].map(Complex64::from),
    );
    let numbers = mtz_content(&mtz_bytes(mates)).0;
    assert_eq!(numbers[..12], [1.0, 2.0, 2.0, 1.0, 0.0, 3.0, 180.0, 0.0, 0.0, 3.0, 2.0, 0.0]);
    assert!(numbers.len() == 14 && numbers[12..].iter().all(|number| number.is_nan()));
}

#[test]
fn mtz_is_read_in_either_byte_order_and_never_when_cut() {
    let little = mtz_bytes(Mtz::new(&rhombohedral(), &INDICES, &[Complex64::ONE; 2]));
    let mut big = little.clone();
    [4].into_iter().chain((80..120).step_by(4)).for_each(|start| big[start..start + 4].reverse());
    big[8..10].fill(0x11);
    for content in [&little, &big, &gzip(&little)] {
        assert_eq!(reflections(content).unwrap(), ReflectionList::Indices(INDICES.into()));
    }
    (6..little.len() - 80).step_by(7).for_each(|length| assert_refused(reflections(&little[..length]), &["truncated"]));

    let size = little.windows(4).position(|word| word == b"NCOL").unwrap();
    let mut boastful = little.clone();
    boastful[size..size + 26].copy_from_slice(b"NCOL 5 1000000000000000000");
    assert_refused(reflections(boastful), &["announces 1000000000000000000 rows"]);
}
