//! Which reflections are free.

use clathra::io::{DataChoice, MeasuredData};

use super::{MtzFile, ROWS, data, data_with};
use crate::common::{Refusal, assert_refused};

fn flagged(label: &str, flag: impl Fn(usize) -> f32) -> MtzFile {
    MtzFile::of("F:F SIGF:Q").with(label, 'I', flag)
}

fn tenth(free: f32, work: f32) -> impl Fn(usize) -> f32 {
    move |row| if row.is_multiple_of(10) { free } else { work }
}

fn assert_free(found: clathra::Result<MeasuredData>, mark: [&str; 2], remainder: usize) {
    let found = found.unwrap();
    assert_eq!(found.free, Some((mark[0].into(), mark[1].into())));
    assert_eq!(found.observations.free(), Vec::from_iter((0..ROWS).map(|row| row % 10 == remainder)));
}

#[test]
fn the_free_set_follows_each_convention() {
    for label in ["FREE", "FreeR_flag", "R-free-flags", "FreeRflag", "TEST", "FLAG"] {
        assert_free(data(flagged(label, |row| (row % 10) as f32).bytes()), [label, "0"], 0);
    }
    for (free, work) in [(0.0, 1.0), (1.0, 0.0), (-1.0, 1.0)] {
        assert_free(data(flagged("FREE", tenth(free, work)).bytes()), ["FREE", &free.to_string()], 0);
    }
    let mates = flagged("FREE(+)", |row| if row < 50 { f32::NAN } else { tenth(1.0, 0.0)(row) });
    assert_free(data(mates.with("FREE(-)", 'I', tenth(1.0, 0.0)).bytes()), ["FREE(+)", "1"], 0);
    assert_free(data(MtzFile::of("F:F").with("FreeR", 'R', tenth(0.0, 1.0)).bytes()), ["FreeR", "0"], 0);
}

#[test]
fn rows_without_a_flag_are_in_the_work_set() {
    for mark in [f32::NAN, -1.0] {
        let file = flagged("FREE", |row| if row % 10 == 3 { mark } else { tenth(1.0, 0.0)(row) }).bytes();
        assert_eq!(data(&file).unwrap().unflagged, 20);
        assert_free(data(&file), ["FREE", "1"], 0);
    }
}

#[test]
fn only_measured_rows_tell_which_flag_is_rare() {
    let is_measured = |row: usize| row < 40;
    let file = MtzFile::new().with("F", 'F', |row| if is_measured(row) { 5.0 } else { f32::NAN });
    let file = file.with("FREE", 'I', |row| if is_measured(row) { tenth(0.0, 1.0)(row) } else { 0.0 });
    assert_eq!(data(file.bytes()).unwrap().free, Some(("FREE".into(), "0".into())));
}

#[test]
fn there_may_be_no_free_set() {
    let files = [0.0, 1.0, f32::NAN].map(|flag| data(flagged("FREE", |_| flag).bytes()));
    let unwanted = data_with(flagged("FREE", tenth(0.0, 1.0)).bytes(), DataChoice::new().no_free_set());
    for found in files.into_iter().chain([unwanted, data(flagged("SA_flag", tenth(0.0, 1.0)).bytes())]) {
        let found = found.unwrap();
        assert_eq!((found.free, found.observations.free()), (None, &[false; ROWS][..]));
    }
}

#[test]
fn unclear_flags_are_refused_until_they_are_chosen() {
    let chosen = |file: &MtzFile, column, value| data_with(file.bytes(), DataChoice::new().free(column, value));
    let from_one = flagged("FREE", |row| (1 + row % 10) as f32);
    let mostly_zero = flagged("FREE", |row| (row % 10).saturating_sub(7) as f32);
    let only_marks = flagged("FREE", tenth(1.0, f32::NAN));
    assert_free(chosen(&only_marks, "FREE", "1"), ["FREE", "1"], 0);
    for file in [&from_one, &mostly_zero, &only_marks, &flagged("FREE", |row| (row % 2) as f32)] {
        assert_refused(data(file.bytes()), Refusal::Parse, &["unclear", "FREE has the values", "--free"]);
    }
    assert_free(chosen(&from_one, "free", "4"), ["FREE", "4"], 3);
    assert_refused(chosen(&from_one, "FREE", "0"), Refusal::Parse, &["no reflection has", "1 (20 times)"]);
    assert_refused(chosen(&from_one, "SIGF", "2"), Refusal::Parse, &["no column of flags", "FREE"]);
    assert_refused(chosen(&flagged("FREE", |_| 0.0), "FREE", "0"), Refusal::Parse, &["no work set"]);

    let unnamed = flagged("SET", tenth(1.0, 0.0));
    assert_refused(data(unnamed.bytes()), Refusal::Parse, &["`SET=1`", "--free"]);
    assert_free(chosen(&unnamed, "SET", "1"), ["SET", "1"], 0);

    let with_second = |shift| flagged("FREE", tenth(0.0, 1.0)).with("TEST", 'I', |row| tenth(1.0, 0.0)(row + shift));
    assert_free(data(with_second(0).bytes()), ["FREE", "0"], 0);
    assert_refused(data(with_second(1).bytes()), Refusal::Parse, &["`FREE=0` or `TEST=1`", "--free"]);
    assert_free(chosen(&with_second(1), "TEST", "1"), ["TEST", "1"], 9);
}
