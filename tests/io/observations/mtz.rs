//! The forms of an MTZ file, its rows and its crystal.

use clathra::io::DataChoice;

use super::{MtzFile, ROWS, amplitude, crystal, data, data_with, indices};
use crate::common::{Refusal, assert_refused};
use crate::gzip;

#[test]
fn byte_order_and_gzip_change_nothing() {
    let file = MtzFile::of("F:F SIGF:Q FREE:I");
    let plain = data(file.bytes()).unwrap();
    assert_eq!(plain.observations.indices(), Vec::from_iter((0..ROWS).map(indices)));
    assert_eq!(plain.observations.sigmas().unwrap(), [2.0; ROWS]);
    assert_eq!(data(gzip(&file.bytes())).unwrap(), plain);
    assert_eq!(data(MtzFile { is_big_endian: true, ..file }.bytes()).unwrap(), plain);
}

#[test]
fn dropped_rows_are_counted_by_cause() {
    let mut file = MtzFile::of("F:F SIGF:Q").record("VALM 9999");
    file.columns[3].values[..4].copy_from_slice(&[f32::NAN, 9999.0, 0.0, -1.0]);
    file.columns[4].values[4..7].copy_from_slice(&[-1.0, 0.0, 9999.0]);
    for (row, hkl) in [(7, [0, 0, 0]), (8, [3, 0, 0]), (ROWS - 1, indices(9).map(|index| -index))] {
        (0..3).for_each(|i| file.columns[i].values[row] = hkl[i] as f32);
    }
    let found = data(file.bytes()).unwrap();
    let rows = found.rows;
    assert_eq!([rows.missing, rows.not_positive, rows.absent, rows.merged, rows.without_sigma], [3, 2, 2, 1, 2]);
    assert_eq!(found.observations.indices()[..3], [5, 6, 9].map(indices));
    assert_eq!(found.observations.amplitudes()[2], f64::from(amplitude(9) + amplitude(ROWS - 1)) / 2.0);
    assert_eq!(found.observations.indices().len(), ROWS - 8);
}

#[test]
fn unmerged_data_and_other_formats_are_refused() {
    assert_refused(data(MtzFile::of("M/ISYM:Y BATCH:B I:J SIGI:Q").bytes()), Refusal::Parse, &["unmerged"]);
    let mut repeated = MtzFile::of("I:J SIGI:Q");
    repeated.columns[0].values.fill(1.0);
    assert_refused(data(repeated.bytes()), Refusal::Parse, &["unmerged", "25 of 25"]);
    assert_refused(data("1 2 3 4.5 0.1\n"), Refusal::Parse, &["input", "MTZ or"]);
}

#[test]
fn data_of_another_crystal_are_refused() {
    let file = MtzFile::of("F:F SIGF:Q").bytes();
    let found = data(&file).unwrap();
    found.check(&crystal([30.2, 40.0, 49.6], "P 21 21 21")).unwrap();
    for (model, parts) in [
        (crystal([40.0, 30.0, 50.0], "P 21 21 21"), ["30 40 50", "40 30 50"]),
        (crystal([30.0, 40.0, 50.0], "P 21 21 2"), ["group P 21 21 21", "has P 21 21 2;"]),
        (crystal([30.0, 40.0, 50.0], "P 1"), ["group P 21 21 21", "has P 1"]),
    ] {
        assert_refused(found.check(&model), Refusal::InvalidInput, &parts);
        assert_refused(data_with(&file, DataChoice::new().crystal(&model)), Refusal::Parse, &parts);
    }
}
