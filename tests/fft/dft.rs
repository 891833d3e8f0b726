//! Transforms of any length, and of real series.

use clathra::fft::{Dft, Direction};
use clathra::ndarray::{Array2, s};
use clathra::num_complex::{Complex, Complex64};
use clathra::{Base, Real};
use rustfft::FftPlanner;

use crate::common::random::Random;
use crate::common::{Refusal, assert_refused, device, plans_to_try};

fn assert_forms_match<T: Real>(rows: usize, length: usize) {
    let mut random = Random(length as u64);
    let mut value = || T::from_f64(random.uniform(-1.0, 1.0));
    let series = Array2::from_shape_simple_fn((rows, length), || Complex::new(value(), value()));
    let reals = series.mapv(|value| value.re);
    let double = |value: Complex<T>| Complex64::new(value.re.into(), value.im.into());
    let expect = |mut rows: Array2<Complex64>, direction, scale: f64| {
        FftPlanner::new().plan_fft(length, direction).process(rows.as_slice_mut().unwrap());
        rows * scale
    };
    // Each form is scaled to results of about 1.
    let unit = (length as f64).sqrt().recip();
    let assert_close = |found: Vec<Complex<T>>, expected: Array2<Complex64>, form: &str| {
        assert_eq!(found.len(), expected.len());
        let errors = found.into_iter().zip(&expected).map(|(found, expected)| (double(found) - expected).norm());
        let error = errors.max_by(f64::total_cmp).unwrap() / T::epsilon().into();
        assert!(error < 32.0, "f{}, {rows} x {length}, {form}: off by {error} epsilon", T::BITS);
    };

    let compiled = Base::new(device(), Dft::<T>::new()).unwrap();
    for plan in plans_to_try(compiled.plans(series.dim()).unwrap()) {
        let mut dft = compiled.pin_with(series.dim(), plan).unwrap();
        let found = dft.run(&series, Direction::Forward, unit).unwrap().to_vec().unwrap();
        assert_close(found, expect(series.mapv(double), rustfft::FftDirection::Forward, unit), "forward");
        let found = dft.run(&series, Direction::Inverse, 1.0).unwrap().to_vec().unwrap();
        let found = found.into_iter().map(|value| value * T::from_f64(unit)).collect();
        assert_close(found, expect(series.mapv(double), rustfft::FftDirection::Inverse, unit), "inverse");

        let real_series = reals.mapv(|value| double(Complex::from(value)));
        let whole = expect(real_series.clone(), rustfft::FftDirection::Forward, unit);
        let mut bins = dft.real_to_complex(&reals, unit).unwrap().to_host().unwrap();
        assert_close(bins.iter().copied().collect(), whole.slice(s![.., ..=length / 2]).to_owned(), "from real");
        // Bin 0 of a real series has no imaginary part, so whatever stands there is ignored.
        bins[[0, 0]].im = T::nan();
        let found = dft.complex_to_real(&bins, unit).unwrap().to_vec().unwrap();
        assert_close(found.into_iter().map(Complex::from).collect(), real_series, "to real");
    }
}

#[test]
fn small_transforms_of_each_form_match() {
    for (rows, length) in [(2, 1), (3, 12), (3, 11), (1, 26)] {
        assert_forms_match::<f32>(rows, length);
    }
}

#[test]
fn a_long_prime_length_keeps_its_precision() {
    assert_forms_match::<f32>(2, 100_003);
    assert_forms_match::<f64>(3, 2053);
}

#[test]
fn lengths_out_of_range_are_refused() {
    let compiled = Base::new(device(), Dft::<f32>::new()).unwrap();
    assert_refused(compiled.pin(0), Refusal::InvalidInput, &["at least 1"]);
    assert_refused(compiled.pin((1 << 23) + 1), Refusal::Unsupported, &["prime factor", "8388609"]);
    assert_refused(compiled.pin(8).unwrap().real_to_complex(&[0.0; 7], 1.0), Refusal::InvalidInput, &["[8]", "[7]"]);
}
