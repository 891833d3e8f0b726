//! Data, PSDs and SNRs far from 1, on the host and on the device, with the bank resident and streamed.

use clathra::matched_filter::{Bank, MatchedFilter, Trigger};
use clathra::ndarray::Array1;
use clathra::num_complex::{Complex32, Complex64};
use clathra::{Base, DeviceArray, Pinned, Result, Value};

use crate::common::{Refusal, assert_refused, device};
use crate::{DELTA_F, Segment, assert_alike};

/// One search with the bank on the device, and one with it streamed in several batches.
fn pinned(segment: &Segment, filter: MatchedFilter) -> [Base<Pinned<MatchedFilter>>; 2] {
    let pinned = [filter, filter.memory_limit(2 << 20)]
        .map(|filter| segment.load(device(), filter).unwrap().pin(segment.search(16)).unwrap());
    assert!(pinned[1].plan().batch < 10);
    pinned
}

fn single(data: &Array1<Complex64>) -> DeviceArray<Complex32> {
    DeviceArray::from_host(device(), &data.mapv(Complex32::from_complex)).unwrap()
}

/// Runs each search on data from the host, and on data from the device.
fn runs(
    pinned: &mut [Base<Pinned<MatchedFilter>>],
    data: &Array1<Complex64>,
    threshold: f64,
) -> Vec<Result<Vec<Trigger>>> {
    pinned.iter_mut().flat_map(|pinned| [pinned.run(data, threshold), pinned.run(&single(data), threshold)]).collect()
}

/// The triggers that the data divided by `scale` would give. A missing chi-squared becomes 0.
fn divided(mut triggers: Vec<Trigger>, scale: f64) -> Vec<Trigger> {
    for trigger in &mut triggers {
        trigger.snr = Complex32::from_complex(trigger.snr.to_complex() / scale);
        trigger.chisq = Some((f64::from(trigger.chisq.unwrap_or(0.0)) / (scale * scale)) as f32);
    }
    triggers
}

fn segment() -> Segment {
    Segment::new(1 << 14, 30, 10)
}

#[test]
fn an_snr_of_any_size_that_fits_is_found_with_a_threshold_of_that_size() {
    let segment = segment();
    for (filter, scales) in
        [(segment.filter(), [1e-33, 1e-24, 1e21, 1e35]), (segment.filter().chisq_bins(4), [1e-18, 1e-8, 1e8, 1e18])]
    {
        let mut pinned = pinned(&segment, filter);
        let expected = divided(pinned[0].run(&segment.data, 4.0).unwrap(), 1.0);
        let exact = segment.reference(29).series(segment.band.clone());
        for scale in scales {
            let data = &segment.data * scale;
            for found in runs(&mut pinned, &data, 4.0 * scale) {
                assert_alike(&divided(found.unwrap(), scale), &expected);
            }
            for pinned in &mut pinned {
                let series = pinned.snr(&single(&data), 29).unwrap().to_vec().unwrap();
                assert!(series.iter().zip(&exact).all(|(z, exact)| (z.to_complex() / scale - exact).norm() < 2e-5));
            }
        }
    }
}

#[test]
fn data_and_a_psd_that_are_scaled_differently_are_refused() {
    let (segment, factor) = (segment(), 2f64.powi(69));
    let mut pinned = pinned(&segment, segment.filter().chisq_bins(4));
    for (scale, word) in [(factor, "overflows"), (1.0 / factor, "underflows")] {
        let data = &segment.data * scale;
        for refused in runs(&mut pinned, &data, 4.0) {
            assert_refused(refused, Refusal::InvalidInput, &["squared SNR", word, "variance", "2^69"]);
        }
        for refused in runs(&mut pinned, &data, 4.0 * scale) {
            assert_refused(refused, Refusal::InvalidInput, &["chi-squared", word]);
        }
    }
    for scale in [1e-200, 1e-50, 1e50, 1e200] {
        assert_refused(
            pinned[0].run(&(&segment.data * scale), 4.0 * scale),
            Refusal::InvalidInput,
            &["the SNR", "single precision"],
        );
        assert_refused(
            pinned[0].snr(&(&segment.data * scale), 0),
            Refusal::InvalidInput,
            &["the SNR", "single precision"],
        );
    }
    // The typical SNR fits, but not the signal's.
    assert_refused(pinned[0].snr(&(&segment.data * 1e38), 0), Refusal::InvalidInput, &["the SNR overflows"]);
    assert!(runs(&mut pinned, &(&segment.data * 0.0), 4.0).into_iter().all(|found| found.unwrap().is_empty()));
    for found in runs(&mut pinned, &segment.data, 3.0) {
        assert_alike(&found.unwrap(), &segment.triggers().unwrap());
    }
}

#[test]
fn device_data_may_have_any_size_in_single_precision_and_a_psd_beyond_it() {
    let plain = Segment::new(210, 2, 11);
    // At the last scale, some weights are normal `f32` and some are subnormal.
    for scale in [1e-41, 1e-37, 1e-23, 1e30, 4e37] {
        let data = (&plain.data * scale).mapv(|value| Complex32::from_complex(value).to_complex());
        let segment = Segment { data, psd: &plain.psd * (4.0 * scale * scale), ..plain.clone() };
        let resident = segment.load(device(), segment.filter().chisq_bins(4)).unwrap();
        let mut pinned = resident.pin(segment.search(16)).unwrap();
        assert_alike(&pinned.run(&single(&segment.data), 1.0).unwrap(), &pinned.run(&segment.data, 1.0).unwrap());
    }
    let compiled = Base::new(device(), plain.filter()).unwrap();
    assert_refused(
        compiled.load(Bank::new(&plain.templates, &[1e-43f32; 106])),
        Refusal::InvalidInput,
        &["PSD underflows"],
    );
    assert_refused(
        compiled.load(Bank::new(&(&plain.templates * 1e-170), &plain.psd)),
        Refusal::InvalidInput,
        &["template 0 underflows"],
    );
}

#[test]
fn strain_on_the_device_stays_there() {
    let (plain, device) = (Segment::new(1 << 14, 1, 12), device().reopen().unwrap());
    let mut segment = Segment { data: &plain.data * 1e-24, psd: &plain.psd * 1e-48, ..plain };
    // A notch that is written as a huge number, not as infinity.
    segment.psd[segment.band.start + 9] = 1e300;
    let data = DeviceArray::from_host(&device, &segment.data.mapv(Complex32::from_complex)).unwrap();
    let mut pinned = segment.load(&device, segment.filter()).unwrap().pin(segment.search(64)).unwrap();
    assert_eq!(pinned.run(&data, 7.0).unwrap()[0].index, 70);
    assert!(device.usage().bytes_to_host < 1000, "{:?}", device.usage());
}

#[test]
fn the_whitened_variance_shows_an_asd_given_for_a_psd() {
    let plain = Segment::new(1 << 14, 1, 13);
    let segment = Segment { data: &plain.data * 1e-23, psd: &plain.psd * 1e-46, ..plain };
    for (psd, about) in [(segment.psd.clone(), 1.0), (segment.psd.mapv(f64::sqrt), 1e-23)] {
        let used = || segment.band.clone().filter(|&k| psd[k].is_finite());
        let exact =
            2.0 * DELTA_F * used().map(|k| segment.data[k].norm_sqr() / psd[k]).sum::<f64>() / used().count() as f64;
        assert!((exact / about - 1.0).abs() < 0.1, "{exact}");
        let resident =
            Base::new(device(), segment.filter()).unwrap().load(Bank::new(&segment.templates, &psd)).unwrap();
        let [mut host, mut on_device] = [(); 2].map(|()| resident.pin(segment.search(64)).unwrap());
        assert_eq!(host.whitened_variance(), None);
        host.run(&segment.data, 6.0).unwrap();
        on_device.run(&single(&segment.data), 6.0).unwrap();
        assert!((host.whitened_variance().unwrap() / exact - 1.0).abs() < 1e-12);
        assert!((on_device.whitened_variance().unwrap() / exact - 1.0).abs() < 1e-5);
    }
}
