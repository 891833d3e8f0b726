//! Lists of reflections, and MTZ.

use clathra::io::{self, Mtz, ReflectionChoice, ReflectionList};
use clathra::num_complex::Complex64;
use clathra::xray::{Crystal, UnitCell};

use crate::common::{Refusal, assert_refused};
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
        "# two_theta d h k l\n12.7 6.9 1 -2 3\n14.5 6.1 0 0 4\n",
        "# Run 7\n#Columns: n d (A) h k l\n# units: none\n7 6 1 -2 3\n9 5 0 0 4\n",
        "% n,H,K,L\n7,1,-2,3\n9,0,0,4\n",
        ",index_h,index_k,index_l,F meas\n0,1,-2,3,5\n1,0,0,4,6\n",
        "d spacing,Miller h,Miller k,Miller l\n2,1,-2,3\n1,0,0,4\n",
        "name h k l L\nfirst 1 -2 3 0.5\nname h k l L\nsecond 0 0 4 0.7\n",
        "# the list of h k l for this crystal\n1 -2 3 4.5\n0 0 4 2.5\n",
        "x y z F\n1 -2 3 4.5\n0 0 4 2.5\n",
        "1 -2 3 4 1\n0 0 4 2 1\n",
        "# batch hkl I\n7 1 -2 3 4.5\n7 0 0 4 2.5\n",
        "batch (hkl) I\n7 1 -2 3 4.5\n7 0 0 4 2.5\n",
        "# my hkl\n1 -2 3 4.5\n0 0 4 2.5\n",
        "# N IH IK IL\n7 1 -2 3\n7 0 0 4\n",
        "IL IK IH\n3 -2 1\n4 0 0\n",
        "# k_obs l_obs h_obs\n-2 3 1\n0 4 0\n",
        ",0,1,2\n0,1,-2,3\n1,0,0,4\n",
        "!ITEM_H=2\n!ITEM_K=3\n!ITEM_L=4\n!END_OF_HEADER\n7 1 -2 3 4.5\n7 0 0 4 2.5\n!END_OF_DATA\n",
    ];
    for content in tables.into_iter().flat_map(encodings) {
        assert_eq!(reflections(content).unwrap(), ReflectionList::Indices(vec![[1, -2, 3], [0, 0, 4]]));
    }
    assert_eq!(
        reflections("1 2 3\n0.5 0 1e-1").unwrap(),
        ReflectionList::Points(vec![[1.0, 2.0, 3.0], [0.5, 0.0, 0.1]])
    );
    assert_eq!(reflections("0,5;1,5;2\n").unwrap(), ReflectionList::Points(vec![[0.5, 1.5, 2.0]]));
    assert_eq!(reflections("h\tk\tl\n").unwrap(), ReflectionList::Indices(Vec::new()));
    assert_refused(reflections(" \n"), Refusal::Parse, &["is empty"]);
}

#[test]
fn a_faulty_row_of_reflections_is_an_error_with_its_line() {
    for (table, line) in
        [("1 2 3\n4 5\n", 2), ("1 2 x\n4 5 6\n", 1), ("0,5 1 2\n", 1), ("1 2 3\n\nend\n", 3), ("no table\n", 1)]
    {
        assert_refused(reflections(table), Refusal::Parse, &[&format!("input:{line}:"), "numbers h, k, l"]);
    }
    for table in ["(1,0,0)\n1,2,3\n", "#N/A,1,2\n", "\t2\t3\t4.5\n"] {
        assert_refused(reflections(table), Refusal::Parse, &["input:1:", "numbers h, k, l"]);
    }
    assert_refused(reflections("h k l\n\"1\" 1 2 3\n"), Refusal::Parse, &["input:1:", "more columns", "--hkl-columns"]);
    assert_refused(io::read_reflections("no/such/file"), Refusal::Io, &["no/such/file"]);
    let zipped = gzip(&b"1 2 3\n".repeat(1000));
    assert_refused(reflections(&zipped[..zipped.len() - 10]), Refusal::Parse, &["input", "truncated"]);
}

#[test]
fn ambiguous_columns_are_refused_until_they_are_chosen() {
    let rows = [[1, -2, 3], [0, 0, 4], [2, 1, 1], [2, 1, 2], [3, 0, 0]];
    let table = |header: &str, first: fn(usize) -> String| -> String {
        let lines = rows.iter().enumerate().map(|(row, [h, k, l])| format!("{} {h} {k} {l}\n", first(row)));
        [header.to_owned()].into_iter().chain(lines).collect()
    };
    for (table, cause) in [
        (table("", |row| row.to_string()), "row numbers"),
        (table("", |_| "6.5".into()), "not all integers"),
        (table("n H1 H2 H3\n", |_| "7".into()), "does not name h, k and l"),
        (table("# peak number h k l\n", |_| "7".into()), "one name for each column"),
        (table("", |row| [8, 2, 5, 0, 9][row].to_string()), "row numbers"),
        (table("# n a b c\n", |_| "7".into()), "does not name h, k and l"),
        (table("# l k h\n", |_| "7".into()), "another order"),
        (table("h h k l\n", |_| "7".into()), "several columns h"),
        (table("h k l\n", |row| format!("\"{row}\"")), "more columns"),
    ] {
        assert_refused(reflections(&table), Refusal::Parse, &[cause, "--hkl-columns"]);
        let chosen = read(&table, |path| ReflectionChoice::default().columns([2, 3, 4]).read(path));
        assert_eq!(chosen.unwrap(), ReflectionList::Indices(rows.into()));
    }
    assert_refused(reflections("# my h k l\n1 2 3 4.5\n"), Refusal::Parse, &["input:1:", "not integers"]);
    assert_refused(
        read("1 2 3\n", |path| ReflectionChoice::default().columns([0, 1, 2]).read(path)),
        Refusal::InvalidInput,
        &["from 1"],
    );
    for numbered in ["0,1,-2,3\n1,0,0,4\n", "0 0 0 1\n1 0 0 2\n2 0 0 3\n3 0 0 4\n4 0 0 5\n"] {
        assert_refused(reflections(numbered), Refusal::Parse, &["row numbers"]);
    }
    // Along one line of reflections, h counts upwards too.
    let line: String = (1..9).map(|h| format!("{h} 0 0 {}\n", 90 / h)).collect();
    assert_eq!(reflections(line).unwrap(), ReflectionList::Indices((1..9).map(|h| [h, 0, 0]).collect()));
    assert_refused(reflections("1 2 3 4.5\n1 2 4 2.5\n1 2 1"), Refusal::Parse, &["input:3:", "truncated"]);
}

#[test]
fn of_several_lists_in_a_cif_the_cell_or_the_caller_chooses() {
    let block = |name: &str, edge: f64, l: i32| {
        let cell = format!("_cell_length_a {edge}\n_cell_length_b {edge}\n_cell_length_c {edge}\n");
        let angles = "_cell_angle_alpha 90\n_cell_angle_beta 90\n_cell_angle_gamma 90\n";
        format!("data_{name}\n{cell}{angles}loop_\n_refln_index_h\n_refln_index_k\n_refln_index_l\n1 2 {l}\n")
    };
    let both = block("cold", 10.0, 3) + &block("warm", 12.0, 4);
    let of_edge =
        |edge| ReflectionChoice::for_crystal(&Crystal::from_symbol(UnitCell::cubic(edge).unwrap(), "P 1").unwrap());
    assert_refused(reflections(&both), Refusal::Parse, &["cold, warm", "--hkl-block"]);
    for choice in [of_edge(12.05), ReflectionChoice::default().block("WARM"), ReflectionChoice::default().block("2")] {
        assert_eq!(read(&both, |path| choice.read(path)).unwrap(), ReflectionList::Indices(vec![[1, 2, 4]]));
    }
    assert_refused(
        read(&both, |path| of_edge(12.0).block("cold").read(path)),
        Refusal::Parse,
        &["10 10 10", "12 12 12", "--any-cell"],
    );
    assert_refused(read(&both, |path| of_edge(12.0).block("hot").read(path)), Refusal::Parse, &["no block `hot`"]);
}

#[test]
fn shelx_and_cif_lists_are_recognised() {
    let second_block = format!("{CIF}{}", CIF.replace("102", "7"));
    let embedded = format!("data_x\n_shelx_hkl_file\n;\n{SHELX};\n");
    let older = CIF.replace("_refln.", "_refln_");
    let rejected = SHELX.replace("    0.00\nTITL x", "    0.00   1\n   7   1   2  123.45    1.20   1");
    let [with_sigma, with_both] =
        ["    0.00    1.00", "    1.00    1.00"].map(|values| SHELX.replace("    0.00    0.00", values));
    let last = with_sigma.replace("TITL x\n", "");
    for content in [SHELX, &rejected, &with_sigma, &with_both, &last, CIF, &second_block, &embedded, &older]
        .into_iter()
        .flat_map(encodings)
    {
        assert_eq!(reflections(content).unwrap(), ReflectionList::Indices(INDICES.into()));
    }
    // With an intensity, 0 0 0 is a reflection.
    let forward = SHELX.replace("    0.00    0.00\nTITL x", "  500.00    1.00");
    assert_eq!(reflections(forward).unwrap(), ReflectionList::Indices([&INDICES[..], &[[0; 3]]].concat()));
    assert_refused(reflections(CIF.replace("x -100", "x ?")), Refusal::Parse, &["input:10:", "_refln.index_h"]);
    assert_refused(reflections(CIF.replace(" ?\n", "")), Refusal::Parse, &["truncated"]);
    assert_refused(reflections(include_str!("samples/oxide.cif")), Refusal::Parse, &["no reflections"]);
    assert_refused(reflections(SHELX.replace("1234.56", "12x4.56")), Refusal::Parse, &["input:2:"]);
}

#[test]
fn values_follow_their_indices() {
    let values = |content: &str| read(content, |path| io::read_reflection_values(path));
    let expected = (ReflectionList::Indices(vec![[1, 2, 3]]), vec![Complex64::new(0.5, -4.0)]);
    for table in ["1 2 3 0.5 -4\n", "im,re,h,k,l\n-4,0.5,1,2,3\n"] {
        assert_eq!(values(table).unwrap(), expected);
    }
    assert_refused(values("1 2 3 0.5\n"), Refusal::Parse, &["input:1:", "h, k, l, re, im"]);
    assert_refused(values("1 2 3 0.5 nan\n"), Refusal::Parse, &["input:1:"]);
    assert_refused(values("h k l F phi\n1 2 3 4 90\n"), Refusal::Parse, &["input:1:", "must name"]);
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
    assert_refused(
        Mtz::new(&rhombohedral(), &INDICES, &factors[..1]),
        Refusal::InvalidInput,
        &["2 reflections", "have 1"],
    );
}

#[test]
fn mtz_has_both_friedel_mates_in_every_row() {
    let crystal = Crystal::from_symbol(UnitCell::new([9.0, 10.0, 11.0], [90.0; 3]).unwrap(), "P 21 21 21").unwrap();
    let merged = [[1, 2, 3], [1, 0, 2], [0, 1, 2], [2, 2, 1], [-2, -2, -1]];
    let list = crystal.space_group().add_friedel_mates(&merged);
    assert_eq!(list, [[1, 2, 3], [-1, -2, -3], [1, 0, 2], [0, 1, 2], [2, 2, 1], [-2, -2, -1]]);

    // One atom with f'', summed plainly.
    let factor = |hkl: [i32; 3]| -> Complex64 {
        let turns = |site: [f64; 3]| (0..3).map(|i| f64::from(hkl[i]) * site[i]).sum::<f64>();
        let sites = crystal.space_group().operations().iter().map(|operation| operation.apply([0.11, 0.23, 0.37]));
        sites.map(|site| Complex64::new(3.0, 1.0) * Complex64::cis(std::f64::consts::TAU * turns(site))).sum()
    };
    let factors: Vec<_> = list.iter().copied().map(factor).collect();
    let numbers = mtz_content(&mtz_bytes(Mtz::with_friedel_mates(&crystal, &list, &factors))).0;
    assert_eq!(numbers.len(), 4 * 7);
    for (row, hkl) in numbers.chunks(7).zip(merged) {
        assert_eq!(row[..3], hkl.map(|index| index as f32));
        for (polar, sign) in row[3..].chunks(2).zip([1, -1]) {
            let stored = Complex64::from_polar(polar[0].into(), f64::from(polar[1]).to_radians());
            assert!((stored - factor(hkl.map(|index| sign * index))).norm() < 1e-5, "{row:?}");
        }
    }
    assert_refused(
        Mtz::with_friedel_mates(&crystal, &merged, &factors[..5]),
        Refusal::InvalidInput,
        &["[1, 2, 3]", "add_friedel_mates"],
    );
}

#[test]
fn an_unmerged_mtz_gives_the_indices_that_were_measured() {
    // The amplitudes stand in for M/ISYM. The header's third operation is a threefold rotation, not its own inverse.
    let file = |label: &str, isym: [f64; 4]| {
        let mut bytes = mtz_bytes(Mtz::new(&rhombohedral(), &[[1, 2, 5]; 4], &isym.map(Complex64::from)));
        let column = bytes.windows(9).position(|word| word == b"COLUMN FC").unwrap();
        bytes[column..column + 40].copy_from_slice(format!("COLUMN {label:30} Y ").as_bytes());
        bytes
    };
    let unmerged = file("M/ISYM", [1.0, 2.0, 5.0, 256.0 + 6.0]);
    let third = mtz_content(&unmerged).1.iter().filter_map(|record| record.strip_prefix("SYMM ")?.parse().ok()).nth(2);
    let rotation = clathra::xray::Operation::rotation(&third.unwrap());
    let Ok(ReflectionList::Indices(list)) = reflections(&unmerged) else { panic!() };
    let stored = |hkl: [i32; 3]| [0, 1, 2].map(|j| (0..3).map(|i| hkl[i] * rotation[i][j]).sum::<i32>());
    assert_eq!(
        [list[0], list[1], stored(list[2]), stored(list[3])],
        [[1, 2, 5], [-1, -2, -5], [1, 2, 5], [-1, -2, -5]]
    );
    assert_ne!(list[2], [1, 2, 5]);
    assert_eq!(reflections(file("ISYM", [0.0, 1.0, 2.0, 2.0])).unwrap(), ReflectionList::Indices(vec![[1, 2, 5]; 4]));
    assert_refused(reflections(file("M/ISYM", [1.0, 19.0, 1.0, 1.0])), Refusal::Parse, &["row 2", "ISYM = 19"]);
}

#[test]
fn an_mtz_of_another_cell_is_refused() {
    let bytes = mtz_bytes(Mtz::new(&rhombohedral(), &INDICES, &[Complex64::ONE; 2]));
    let read_for = |c| {
        let crystal =
            Crystal::from_symbol(UnitCell::new([10.0, 10.0, c], [90.0, 90.0, 120.0]).unwrap(), "R 3").unwrap();
        read(&bytes, |path| ReflectionChoice::for_crystal(&crystal).read(path))
    };
    assert_eq!(read_for(25.7).unwrap(), ReflectionList::Indices(INDICES.into()));
    assert_refused(read_for(26.0), Refusal::Parse, &["10 10 25.5", "10 10 26", "--any-cell"]);
}

#[test]
fn an_xds_file_of_another_cell_is_refused() {
    let read_with = |c: f64| {
        let text =
            format!("!FORMAT=XDS_ASCII\n!UNIT_CELL_CONSTANTS= 10 10 {c} 90 90 120\n!END_OF_HEADER\n 1 -2 3 4.5 0.5\n");
        read(text, |path| ReflectionChoice::for_crystal(&rhombohedral()).read(path))
    };
    assert_eq!(read_with(25.6).unwrap(), ReflectionList::Indices(vec![[1, -2, 3]]));
    assert_refused(read_with(30.0), Refusal::Parse, &["10 10 30", "--any-cell"]);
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
    (6..little.len() - 80)
        .step_by(7)
        .for_each(|length| assert_refused(reflections(&little[..length]), Refusal::Parse, &["truncated"]));

    let size = little.windows(4).position(|word| word == b"NCOL").unwrap();
    let mut boastful = little.clone();
    boastful[size..size + 26].copy_from_slice(b"NCOL 5 1000000000000000000");
    assert_refused(reflections(boastful), Refusal::Parse, &["announces 1000000000000000000 rows"]);
}
