//! Cut and damaged files are read or refused, and never cause a panic.

use clathra::Error;
use proptest::prelude::*;
use proptest::sample::Index;

use super::cif::{CRYSTAL, block};
use super::{MtzFile, data};
use crate::common::{Refusal, assert_refused, seeded};

fn mtz() -> Vec<u8> {
    MtzFile::of("FREE:I I(+):K SIGI(+):M I(-):K SIGI(-):M F_early:F@2 SIGF_early:Q@2")
        .record("DCELL 1 30 40 50 90 90 90")
        .bytes()
}

fn cif() -> Vec<u8> {
    let rows = "1 1 1 1 o 0 10.5 1;1 1 2 1 f 1 -2 2;1 1 3 1 x 2 ? ?;0 0 2 1 o 3 4 3";
    block("r1abcsf", CRYSTAL, "crystal_id status pdbx_r_free_flag intensity_meas intensity_sigma", rows).into()
}

proptest! {
    #![proptest_config(seeded(1500))]

    #[test]
    fn a_cut_mtz_file_is_refused(end: Index) {
        let bytes = mtz();
        assert_refused(data(&bytes[..end.index(bytes.len())]), Refusal::Parse, &["input"]);
    }

    #[test]
    fn damage_is_never_a_panic(
        is_mtz: bool,
        changes in prop::collection::vec(any::<(Index, u8, bool)>(), 1..6),
        end: Index,
    ) {
        let mut bytes = if is_mtz { mtz() } else { cif() };
        for (place, byte, is_text) in changes {
            // Text goes to the file's end, where an MTZ file has its header.
            let span = if is_text { bytes.len().min(1800) } else { bytes.len() };
            let place = bytes.len() - 1 - place.index(span);
            bytes[place] = if is_text { b" 0129-.?FGIQ\n'_e"[usize::from(byte) % 16] } else { byte };
        }
        for content in [&bytes[..], &bytes[..end.index(bytes.len())]] {
            let error = data(content).err();
            prop_assert!(matches!(error, None | Some(Error::Parse { .. })), "{error:?}");
        }
    }
}
