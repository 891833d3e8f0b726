//! Map coefficients as MTZ, and CCP4 maps.

use clathra::io::{self, DataChoice, Mtz};
use clathra::ndarray::{Array3, ArrayView3};
use clathra::num_complex::Complex64;
use clathra::xray::{Crystal, Observations, UnitCell};

use crate::common::{Refusal, assert_refused};
use crate::read;

fn crystal(symbol: &str) -> Crystal {
    Crystal::from_symbol(UnitCell::new([30.0, 40.0, 50.0], [90.0, 100.0, 90.0]).unwrap(), symbol).unwrap()
}

fn words<T>(bytes: &[u8], first: usize, count: usize, decode: fn([u8; 4]) -> T) -> Vec<T> {
    bytes[4 * (first - 1)..].chunks(4).take(count).map(|word| decode(word.try_into().unwrap())).collect()
}

#[test]
fn map_coefficients_have_the_usual_labels_and_read_back() {
    let crystal = crystal("C 2");
    let plain = Observations::new(vec![[-1, 1, 2], [2, 0, 1], [3, 1, 0]], vec![10.0, 20.0, 30.0]).unwrap();
    let full = plain.clone().with_sigmas(vec![1.0, 2.0, 3.0]).unwrap().with_free(vec![true, false, false]).unwrap();
    let [f_model, fwt, delfwt] = [(9.0, 0.0), (0.0, 11.0), (0.0, -2.0)].map(|(re, im)| [Complex64::new(re, im); 3]);
    for (observations, labels, data) in [(&plain, "FP", &[10.0, 1.0][..]), (&full, "FP SIGFP", &[10.0, 1.0, 0.0])] {
        let mut bytes = Vec::new();
        Mtz::with_map_coefficients(&crystal, observations, &f_model, &fwt, &delfwt).unwrap().write(&mut bytes).unwrap();
        let row = [&[-1.0, 1.0, 2.0], data, &[9.0, 0.0, 11.0, 90.0, 2.0, -90.0]].concat();
        assert_eq!(words(&bytes, 21, row.len(), f32::from_le_bytes), row);
        let text = String::from_utf8_lossy(&bytes);
        let found: Vec<_> = text.split("COLUMN ").skip(1).filter_map(|record| record.split(' ').next()).collect();
        assert_eq!(found.join(" "), format!("H K L {labels} FreeR_flag FC_ALL PHIC_ALL FWT PHWT DELFWT PHDELWT"));
        let again = read(&bytes, |path| io::read_observations(path, &DataChoice::new().crystal(&crystal)));
        assert_eq!(&again.unwrap().observations, observations);
    }
    let short = Mtz::with_map_coefficients(&crystal, &plain, &f_model, &fwt[..2], &delfwt);
    assert_refused(short, Refusal::InvalidInput, &["3 reflections", "2"]);
}

fn map_bytes(symbol: &str, map: ArrayView3<'_, f32>) -> std::io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    io::write_ccp4_map(&mut bytes, &crystal(symbol), map).map(|()| bytes)
}

#[test]
fn a_map_is_written_with_x_fastest_whatever_its_layout() {
    let value = |i, j, k| (i + 2 * j + 6 * k) as f32;
    let map = Array3::from_shape_fn((2, 3, 37), |(i, j, k)| value(i, j, k));
    let bytes = map_bytes("P 21", map.view()).unwrap();
    let transposed = Array3::from_shape_fn((37, 3, 2), |(k, j, i)| value(i, j, k));
    assert_eq!(map_bytes("P 21", transposed.t()).unwrap(), bytes);

    assert_eq!(words(&bytes, 1, 10, i32::from_le_bytes), [2, 3, 37, 2, 0, 0, 0, 2, 3, 37]);
    assert_eq!(words(&bytes, 11, 6, f32::from_le_bytes), [30.0, 40.0, 50.0, 90.0, 100.0, 90.0]);
    assert_eq!(words(&bytes, 17, 3, i32::from_le_bytes), [1, 2, 3]);
    assert_eq!(words(&bytes, 20, 3, f32::from_le_bytes), [0.0, 221.0, 110.5]);
    assert_eq!(words(&bytes, 23, 2, i32::from_le_bytes), [4, 160]);
    assert_eq!(&bytes[208..214], b"MAP DA");
    assert_eq!(words(&bytes, 55, 1, f32::from_le_bytes), [((222.0_f64.powi(2) - 1.0) / 12.0).sqrt() as f32]);
    assert_eq!(bytes[1024..1184], format!("{:80}{:80}", "X,Y,Z", "-X,Y+1/2,-Z").into_bytes());
    assert_eq!(words(&bytes, 297, 999, f32::from_le_bytes), Vec::from_iter((0..222).map(|n| n as f32)));
}

#[test]
fn a_map_in_another_setting_has_its_ccp4_number_or_is_in_p_1() {
    for (symbol, number, operations) in [("I 1 2 1", 4005, 4), ("P 1 21/n 1", 2014, 4), ("P 1 n 1", 1, 1)] {
        let bytes = map_bytes(symbol, Array3::zeros((2, 2, 2)).view()).unwrap();
        assert_eq!(words(&bytes, 23, 2, i32::from_le_bytes), [number, 80 * operations]);
    }
}

#[test]
fn a_map_needs_finite_values() {
    for (map, cause) in [(Array3::zeros((2, 0, 2)), "shape"), (Array3::from_elem((2, 2, 2), f32::NAN), "finite")] {
        assert!(map_bytes("P 1", map.view()).unwrap_err().to_string().contains(cause));
    }
}
