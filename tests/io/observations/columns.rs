//! Which columns are taken for the data.

use clathra::io::DataChoice;

use super::{MtzFile, ROWS, amplitude, crystal, data, data_with, other_amplitude};
use crate::common::{Refusal, assert_refused};

const MATES: &str = "I(+):K SIGI(+):M I(-):K SIGI(-):M";

#[test]
fn the_data_are_found_in_the_layouts_of_the_usual_programs() {
    let ctruncate = format!(
        "FreeR_flag:I IMEAN:J SIGIMEAN:Q {MATES} F:F SIGF:Q DANO:D SIGDANO:Q F(+):G SIGF(+):L F(-):G SIGF(-):L ISYM:Y"
    );
    let phenix = "I-obs:J SIGI-obs:Q F-obs-filtered:F@2 SIGF-obs-filtered:Q@2 F-model:F* PHIF-model:P 2FOFCWT:F*";
    for (layout, taken, others) in [
        (&ctruncate[..], "F,SIGF", 3),
        (&format!("{MATES} IMEAN:J SIGIMEAN:Q"), "IMEAN,SIGIMEAN", 1),
        (&format!("{MATES} N(+):I N(-):I"), "I(+),SIGI(+),I(-),SIGI(-)", 0),
        ("IHALF1:J* SIGIHALF1:Q IMEAN:J SIGIMEAN:Q N:I", "IMEAN,SIGIMEAN", 1),
        ("F_early:F* SIGF_early:Q F:F SIGF:Q SA_flag:I", "F,SIGF", 1),
        ("FC:F* PHIC:P FP:F SIGFP:Q FC_ALL:F* FWT:F* PHWT:P DELFWT:F* FOM:W FAN:F*", "FP,SIGFP", 0),
        (phenix, "F-obs-filtered,SIGF-obs-filtered", 1),
        ("F-obs-filtered:F*@2 SIGF-obs-filtered:Q@2 F-obs:F SIGF-obs:Q", "F-obs,SIGF-obs", 1),
        ("F(+):G F(-):G SIGF(+):L SIGF(-):L", "F(+),SIGF(+),F(-),SIGF(-)", 0),
        ("Fplus:F SIGFplus:Q Fminus:F SIGFminus:Q", "Fplus,SIGFplus,Fminus,SIGFminus", 0),
        ("F1:G S1:L F2:G S2:L", "F1,S1,F2,S2", 0),
        ("F_calcium:F ESD:Q", "F_calcium,ESD", 0),
        ("FOBS:F DANO:D SIGDANO:Q", "FOBS", 0),
        ("FP:F FC:F* SIGFP:Q", "FP,SIGFP", 0),
        ("F:F SIGF:Q FP:F@2 SIGFP:Q@2", "F,SIGF", 1),
        ("I:J@2 SIGI:Q@2 F:F SIGF:Q", "F,SIGF", 1),
    ] {
        let found = data(MtzFile::of(layout).bytes()).unwrap();
        assert_eq!((found.columns.join(",").as_str(), found.other_columns.len()), (taken, others), "{layout}");
        assert_eq!(found.from_intensities, taken.starts_with('I'));
        assert_eq!(found.observations.sigmas().is_some(), taken.contains(','));
        let amplitudes = found.observations.amplitudes();
        assert!((0..ROWS).all(|row| (amplitudes[row] - f64::from(amplitude(row))).abs() < 1e-3), "{layout}");
    }
}

#[test]
fn calculated_columns_are_taken_only_by_name() {
    for label in ["FC", "FC_ALL", "FWT", "DELFWT", "F-model", "FMODEL", "2FOFCWT", "FOFCWT", "F_calc", "F-mask"] {
        let file = MtzFile::of(&format!("{label}:F SIGMA:Q")).bytes();
        assert_refused(data(&file), Refusal::Parse, &["no measured", label, "--columns"]);
        assert_eq!(data_with(&file, DataChoice::new().columns([label])).unwrap().columns[0], label);
    }
    assert_refused(data(MtzFile::of("F:F PHIF:P").bytes()), Refusal::Parse, &["no measured"]);
}

#[test]
fn empty_and_sparse_columns_give_way_to_full_ones() {
    for kept in [0, 20] {
        let file = MtzFile::of("I:J SIGI:Q").with("F", 'F', |row| if row < kept { amplitude(row) } else { f32::NAN });
        assert_eq!(data(file.bytes()).unwrap().columns, ["I", "SIGI"]);
    }
}

#[test]
fn two_measurements_are_a_doubt_that_the_offered_labels_settle() {
    for (layout, second) in [
        ("F_nat:F SIGF_nat:Q F_hg:F* SIGF_hg:Q", "F_hg,SIGF_hg"),
        ("FA:F SIGFA:Q FB:F* SIGFB:Q", "FB,SIGFB"),
        ("F:F SIGF:Q I:J*@2 SIGI:Q@2", "I,SIGI"),
        ("F:F SIGF:Q F:F*@2 SIGF:Q@2", "peak/F,peak/SIGF"),
    ] {
        let file = MtzFile::of(layout).bytes();
        assert_refused(data(&file), Refusal::Parse, &["several data sets", &format!("`{second}`"), "--columns"]);
        for count in [1, 2] {
            let found = data_with(&file, DataChoice::new().columns(second.split(',').take(count))).unwrap();
            assert_eq!((found.columns.join(","), found.other_columns.len()), (second.into(), 1));
            assert!((found.observations.amplitudes()[1] - f64::from(other_amplitude(1))).abs() < 1e-3);
        }
    }
    let namesakes = MtzFile::of("F:F SIGF:Q F:F*@2 SIGF:Q@2").bytes();
    assert_refused(data_with(namesakes, DataChoice::new().columns(["F"])), Refusal::Parse, &["native/F", "peak/F"]);
}

#[test]
fn the_models_cell_tells_two_crystals_apart() {
    let file = MtzFile::of("F1:F SIGF1:Q F2:F*@2 SIGF2:Q@2").record("DCELL 2 33 40 50 90 90 90").bytes();
    for (a, taken) in [(30.0, "F1"), (33.0, "F2")] {
        let found = data_with(&file, DataChoice::new().crystal(&crystal([a, 40.0, 50.0], "P 21 21 21"))).unwrap();
        assert_eq!((found.columns[0].as_str(), found.cell.unwrap().lengths()[0]), (taken, a));
    }
}

#[test]
fn chosen_labels_must_name_data() {
    let file = MtzFile::of(&format!("F:F SIGF:Q {MATES} PHI:P FREE:I")).bytes();
    let chosen = |labels: &str| data_with(&file, DataChoice::new().columns(labels.split_terminator(',')));
    for labels in ["I(+),SIGI(+),I(-),SIGI(-)", "i(+), i(-)", "I(+),I(-),SIGI(+),SIGI(-)"] {
        assert_eq!(chosen(labels).unwrap().columns, ["I(+)", "SIGI(+)", "I(-)", "SIGI(-)"]);
    }
    assert_refused(chosen("FP,SIGFP"), Refusal::Parse, &["no column `FP`", "F, SIGF, I(+)"]);
    for labels in ["", "SIGF", "PHI", "F,PHI", "F,FREE", "F,I(+)", "I(+),SIGI(+),I(-)", "F,F"] {
        assert_refused(chosen(labels), Refusal::Parse, &["must be an amplitude or an intensity"]);
    }
}
