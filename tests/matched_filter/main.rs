//! The matched filter against its reference.

#[path = "../common/mod.rs"]
mod common;
mod new_psd;
#[path = "../peaks/reference.rs"]
mod peaks_reference;
mod reference;
mod scales;

use std::ops::{ControlFlow, Range};

use clathra::fft::{Direction, Fft};
use clathra::matched_filter::{self, Bank, MatchedFilter, Search, Trigger};
use clathra::ndarray::{Array1, Array2, array};
use clathra::num_complex::{Complex32, Complex64};
use clathra::peaks::Mode;
use clathra::{Base, Device, DeviceArray, Error, Resident, Value};
use common::random::Random;
use common::{Refusal, assert_refused, device, plans_to_try, seeded};
use proptest::prelude::*;
use reference::Reference;
use rustfft::FftPlanner;

const DELTA_F: f64 = 0.25;

/// Coloured noise with a notch, plus the first template at sample 70.
#[derive(Clone)]
struct Segment {
    templates: Array2<Complex64>,
    data: Array1<Complex64>,
    psd: Array1<f64>,
    band: Range<usize>,
}

impl Segment {
    fn new(length: usize, count: usize, seed: u64) -> Self {
        let (mut random, bins) = (Random(seed), length / 2 + 1);
        let band = 1 + random.below(bins / 8)..bins - 1 - random.below(2) * random.below(bins / 3);
        let mut noise = || {
            let (re, im) = random.normal_pair();
            Complex64::new(re, im)
        };
        let templates = Array2::from_shape_fn((count, bins), |(_, k)| noise() / (1.0 + k as f64).sqrt());
        let mut psd = Array1::from_shape_fn(bins, |k| 1.0 + 50.0 / (1.0 + k as f64));
        let delay = |k: usize| Complex64::cis(-std::f64::consts::TAU * (70 * k) as f64 / length as f64);
        let data = Array1::from_shape_fn(bins, |k| noise() * psd[k].sqrt() + 9.0 * templates[(0, k)] * delay(k));
        (psd[0], psd[bins - 1], psd[band.start + 2]) = (0.0, f64::NAN, f64::INFINITY);
        Self { templates, data, psd, band }
    }

    fn filter(&self) -> MatchedFilter {
        MatchedFilter::new(DELTA_F, (self.band.start as f64 + 0.5) * DELTA_F)
            .f_high((self.band.end as f64 + 0.5) * DELTA_F)
    }

    /// The noise is periodic, so every sample is valid.
    fn search(&self, window: usize) -> Search {
        Search::new(window).range(0..2 * (self.templates.ncols() - 1))
    }

    fn bank(&self) -> Bank<'_> {
        Bank::new(&self.templates, &self.psd)
    }

    fn load(&self, device: &Device, filter: MatchedFilter) -> clathra::Result<Base<Resident<MatchedFilter>>> {
        Base::new(device, filter)?.load(self.bank())
    }

    fn reference(&self, template: usize) -> Reference<'_> {
        let (template, data) = (self.templates.row(template).to_slice().unwrap(), self.data.as_slice().unwrap());
        Reference { template, data, psd: self.psd.as_slice().unwrap(), delta_f: DELTA_F, band: self.band.clone() }
    }

    fn triggers(&self) -> clathra::Result<Vec<Trigger>> {
        matched_filter::search(device(), self.filter().chisq_bins(4), self.bank(), &self.data, 3.0, self.search(16))
    }
}

#[track_caller]
fn assert_alike(found: &[Trigger], expected: &[Trigger]) {
    assert!(!expected.is_empty() && found.len() == expected.len(), "{} triggers for {}", found.len(), expected.len());
    for (found, expected) in found.iter().zip(expected) {
        let is_close =
            (found.snr - expected.snr).norm() < 1e-4 && (found.chisq.unwrap() - expected.chisq.unwrap()).abs() < 1e-2;
        // Rounding decides between two neighbouring samples that are equally loud.
        let is_tie = found.index.abs_diff(expected.index) == 1 && (found.snr.norm() - expected.snr.norm()).abs() < 4e-6;
        assert!(
            found.template == expected.template && (is_close && found.index == expected.index || is_tie),
            "{found:?} for {expected:?}"
        );
    }
}

/// The series must be the reference's within rounding, and the triggers exactly those of that series.
fn assert_plans_match(segment: &Segment, mode: Mode, threshold: f32, window: usize, range: Range<usize>) {
    let resident = segment.load(device(), segment.filter().mode(mode).chisq_bins(5)).unwrap();
    let (search, single) = (Search::new(window).range(range.clone()), segment.data.mapv(Complex32::from_complex));
    let data = DeviceArray::from_host(device(), &single).unwrap();
    for mut plan in plans_to_try(resident.plans(search.clone()).unwrap()) {
        plan.batch = plan.batch.min(2);
        let mut pinned = resident.pin_with(search.clone(), plan).unwrap();
        // A louder run comes first, so that stale samples or bits would show.
        pinned.run(&(&single * 1.5), threshold.into()).unwrap();
        let mut triggers = &pinned.run(&data, threshold.into()).unwrap()[..];
        for template in 0..segment.templates.nrows() {
            let (reference, snr) =
                (segment.reference(template), pinned.snr(&data, template).unwrap().to_vec().unwrap());
            let is_close = |(found, exact): (&Complex32, Complex64)| (found.to_complex() - exact).norm() < 2e-5;
            assert!(
                snr.iter().zip(reference.series(reference.band.clone())).all(is_close),
                "{plan}: the series of {template}"
            );

            let (own, chisq);
            (own, triggers) = triggers.split_at(triggers.partition_point(|trigger| trigger.template == template));
            let expected = peaks_reference::triggers(&snr[range.clone()], threshold.into(), window, mode);
            assert_eq!(own.iter().map(|trigger| trigger.index - range.start).collect::<Vec<_>>(), expected, "{plan}");
            chisq = reference.chisq(&resident.chisq_edges(template).unwrap());
            for trigger in own {
                let error = f64::from(trigger.chisq.unwrap()) - chisq[trigger.index];
                // Both terms of the difference are rounded in f32: the squared SNR, and the sum over the bins.
                let bound = 1e-4 * (1.0 + f64::from(trigger.snr.norm_sqr())) + 4e-6 * chisq[trigger.index];
                assert!(error.abs() < bound, "{plan}: {trigger:?} is off by {error}");
                assert!(
                    trigger.snr == snr[trigger.index]
                        && (trigger.sigmasq / reference.power(reference.band.clone()) - 1.0).abs() < 1e-12
                );
            }
        }
        assert!(triggers.is_empty());
    }
}

proptest! {
    #![proptest_config(seeded(30))]

    #[test]
    fn searches_match_the_reference(
        length in prop::sample::select(vec![210, 1 << 14, 18_900]),
        count in 1..6usize,
        mode in prop::sample::select(Mode::ALL),
        threshold in prop::sample::select(vec![2.5, 3.5, 5.0]),
        window in 0.0..15f64,
        seed: u64,
    ) {
        let mut random = Random(seed);
        let range = random.below(length / 3)..length - random.below(length / 3);
        assert_plans_match(&Segment::new(length, count, seed), mode, threshold, window.exp2() as usize, range);
    }
}

#[test]
fn small_searches_run_every_kernel() {
    assert_plans_match(&Segment::new(210, 3, 1), Mode::Findchirp, 2.5, 9, 5..200);
}

#[test]
fn every_sample_can_be_a_trigger() {
    assert_plans_match(&Segment::new(1 << 14, 1, 2), Mode::Threshold, 0.0, 1, 0..1 << 14);
}

#[test]
fn the_hidden_signal_is_the_loudest_trigger_at_any_scale() {
    let segment = Segment::new(1 << 14, 2, 3);
    let expected = segment.triggers().unwrap();
    let loudest = expected.iter().max_by(|a, b| a.snr.norm().total_cmp(&b.snr.norm())).unwrap();
    assert_eq!((loudest.template, loudest.index), (0, 70));
    for scale in [1e-21, 1e-140, 1e100] {
        let (templates, data, psd) =
            (&segment.templates * (3.0 * scale), &segment.data * scale, &segment.psd * (scale * scale));
        assert_alike(&Segment { templates, data, psd, ..segment.clone() }.triggers().unwrap(), &expected);
    }
}

#[test]
fn the_first_half_of_a_transform_feeds_the_filter_without_a_copy() {
    let (segment, length) = (Segment::new(210, 2, 14), 210);
    // The real series whose spectrum is the data. Its other bins are their conjugates, which the filter must not read.
    let mut series: Vec<_> = segment.data.iter().map(|bin| bin / length as f64).collect();
    series.resize(length, Complex64::ZERO);
    FftPlanner::new().plan_fft_inverse(length).process(&mut series);
    let series = series.iter().map(|sample| Complex32::from(2.0 * sample.re as f32)).collect::<Vec<_>>();

    let device = device().reopen().unwrap();
    let series = DeviceArray::from_host(&device, &series).unwrap();
    let mut fft = Base::new(&device, Fft::<f32>::new()).unwrap().pin(series.dim()).unwrap();
    let mut filter = segment.load(&device, segment.filter().chisq_bins(4)).unwrap().pin(segment.search(16)).unwrap();
    let (spectrum, before) = (fft.run(&series, Direction::Forward).unwrap(), device.usage());
    let found = filter.run(spectrum.view().reshape(length).unwrap().leading(length / 2 + 1).unwrap(), 3.0).unwrap();
    let after = device.usage();
    assert_alike(&found, &segment.triggers().unwrap());
    assert_eq!(after.allocations, before.allocations);
    // The bins take 848 bytes, and the triggers take less.
    assert!(after.bytes_to_host - before.bytes_to_host < 848, "{before:?}, then {after:?}");
    assert_refused(filter.run(spectrum.view().reshape(length).unwrap(), 3.0), Refusal::InvalidInput, &["have 210"]);
}

#[test]
fn a_cutoff_of_zero_means_none_but_leaves_out_zero_hertz() {
    let mut segment = Segment { band: 1..105, ..Segment::new(210, 1, 8) };
    let power = |segment: &Segment, filter| segment.load(device(), filter).unwrap().sigmasq()[0];
    let expected = segment.reference(0).power(1..105);
    assert!((power(&segment, MatchedFilter::new(DELTA_F, 0.0).f_high(0.0)) / expected - 1.0).abs() < 1e-12);
    // Any other cutoff is rounded down.
    segment.psd[0] = 1.0;
    let expected = segment.reference(0).power(0..105);
    assert!((power(&segment, MatchedFilter::new(DELTA_F, 0.1)) / expected - 1.0).abs() < 1e-12);
}

#[test]
fn no_array_exceeds_the_largest_allocation() {
    // The bank, its edges, and the partial sums of 512 triggers would each exceed it.
    let mut small = device().properties().clone();
    small.max_allocation_bytes = 256 << 10;
    let (segment, small) = (Segment::new(1 << 14, 40, 9), device().imitate(&small).unwrap());
    let [found, expected] = [&small, device()].map(|device| {
        let resident = segment.load(device, segment.filter().chisq_bins(2000)).unwrap();
        resident.run(&segment.data, 4.0, segment.search(16)).unwrap()
    });
    assert_alike(&found, &expected);
    let last = found.last().unwrap();
    let edges = segment.load(&small, segment.filter().chisq_bins(2000)).unwrap().chisq_edges(last.template).unwrap();
    let exact = segment.reference(last.template).chisq(&edges)[last.index];
    assert!((f64::from(last.chisq.unwrap()) / exact - 1.0).abs() < 1e-3, "{last:?} for {exact}");
}

#[test]
fn bins_have_equal_power_unless_they_are_given() {
    let segment = Segment::new(1 << 14, 1, 4);
    let (reference, compiled) = (segment.reference(0), Base::new(device(), segment.filter().chisq_bins(8)).unwrap());
    let resident = compiled.load(segment.bank()).unwrap();
    let (edges, share) = (resident.chisq_edges(0).unwrap(), resident.sigmasq()[0] / 8.0);
    assert_eq!((edges[0], edges[8], resident.chisq_edges(1)), (reference.band.start, reference.band.end, None));
    for (bin, &edge) in (1..).zip(&edges[1..8]) {
        assert!(
            (reference.power(edges[0]..edge)..reference.power(edges[0]..edge + 1)).contains(&(f64::from(bin) * share))
        );
    }

    let given = array![[0, 3000, 3000, 4500, 8193]];
    let triggers =
        compiled.load(segment.bank().chisq_edges(&given)).unwrap().run(&segment.data, 3.0, segment.search(64)).unwrap();
    let chisq = reference.chisq(given.as_slice().unwrap());
    assert!(
        !triggers.is_empty()
            && triggers.iter().all(|t| (f64::from(t.chisq.unwrap()) / chisq[t.index] - 1.0).abs() < 1e-3)
    );
    assert_refused(
        compiled.load(segment.bank().chisq_edges(&array![[5, 4]])),
        Refusal::InvalidInput,
        &["template 0", "ascend"],
    );
    assert_refused(
        compiled.load(segment.bank().chisq_edges(&array![[5, 9000]])),
        Refusal::InvalidInput,
        &["within 8193"],
    );
    assert_refused(
        compiled.load(segment.bank().chisq_edges(&array![[1, 2], [1, 2]])),
        Refusal::InvalidInput,
        &["each of 1 templates"],
    );
}

#[test]
fn a_large_bank_streams_within_its_memory_limit() {
    let (segment, device, limit) = (Segment::new(1 << 14, 90, 5), device().reopen().unwrap(), 2 << 20);
    let resident = segment.load(&device, segment.filter().chisq_bins(4).memory_limit(limit)).unwrap();
    let (mut pinned, mut steps) = (resident.pin(segment.search(16)).unwrap(), Vec::new());
    let before = device.usage();
    let stopped = pinned.run_with_progress(&segment.data, 3.0, |_| anyhow::bail!("enough"));
    assert!(matches!(stopped, Err(Error::Callback(_))));
    let found = pinned.run_with_progress(&segment.data, 3.0, |done| {
        steps.push(done.templates);
        Ok(ControlFlow::Continue(()))
    });
    let mut found = found.unwrap();
    assert_alike(&found, &segment.triggers().unwrap());
    found.retain(|trigger| trigger.template < steps[0]);
    assert_eq!(pinned.run_with_progress(&segment.data, 3.0, |_| Ok(ControlFlow::Break(()))).unwrap(), found);
    assert!(steps.len() > 4 && steps.is_sorted() && steps.last() == Some(&90), "{steps:?}");
    let exact = segment.reference(89).series(segment.band.clone())[5];
    assert!((pinned.snr(&segment.data, 89).unwrap().to_vec().unwrap()[5].to_complex() - exact).norm() < 2e-5);
    assert_eq!(
        (device.usage().programs_built, device.usage().allocations),
        (before.programs_built, before.allocations)
    );
    assert!(device.usage().peak_bytes <= limit as u64, "{:?}", device.usage());

    let starved = segment.load(&device, segment.filter().memory_limit(100_000)).unwrap().pin(segment.search(16));
    assert!(matches!(starved, Err(Error::OutOfMemory(message)) if message.contains("memory limit")));
}

#[test]
fn an_update_takes_a_new_psd_from_device_arrays_and_leaves_other_bases_alone() {
    let segment = Segment::new(210, 2, 6);
    let resident = segment.load(device(), segment.filter().chisq_bins(4)).unwrap();
    let mut pinned = resident.pin(segment.search(16)).unwrap();
    let quieter = Segment { psd: &segment.psd * 0.25, ..segment.clone() };
    let templates = DeviceArray::from_host(device(), &segment.templates.mapv(Complex32::from_complex)).unwrap();
    pinned.update(Bank::new(&templates, &DeviceArray::from_host(device(), &quieter.psd).unwrap())).unwrap();
    assert_refused(pinned.update(Segment::new(210, 3, 6).bank()), Refusal::InvalidInput, &["an update keeps"]);
    let data = DeviceArray::from_host(device(), &segment.data).unwrap();
    assert_alike(&pinned.run(&data, 3.0).unwrap(), &quieter.triggers().unwrap());
    assert_alike(&resident.run(&data, 3.0, segment.search(16)).unwrap(), &segment.triggers().unwrap());
}

#[test]
fn bad_input_is_named_and_empty_input_is_accepted() {
    let segment = Segment::new(210, 3, 7);
    let changed = |change: &dyn Fn(&mut Segment)| {
        let mut changed = segment.clone();
        change(&mut changed);
        changed.triggers()
    };
    for value in [0.0, -1.0, f64::NAN] {
        assert_refused(changed(&|segment| segment.psd[40] = value), Refusal::InvalidInput, &["PSD", "bin 40 (10 Hz)"]);
    }
    assert_refused(
        changed(&|segment| segment.templates.row_mut(1).fill(Complex64::ZERO)),
        Refusal::InvalidInput,
        &["template 1 has no power"],
    );
    assert_refused(
        changed(&|segment| segment.templates[(2, 41)].im = f64::NAN),
        Refusal::InvalidInput,
        &["template 2", "bin 41"],
    );
    assert_refused(changed(&|segment| segment.data[42].re = f64::INFINITY), Refusal::InvalidInput, &["data", "bin 42"]);
    assert_refused(
        changed(&|segment| segment.psd = Array1::ones(100)),
        Refusal::InvalidInput,
        &["106 bins", "has 100"],
    );
    assert_refused(
        changed(&|segment| segment.data = Array1::ones(210)),
        Refusal::InvalidInput,
        &["106 bins", "have 210"],
    );
    assert_refused(changed(&|segment| segment.band = 105..200), Refusal::InvalidInput, &["no bins"]);
    assert_refused(Segment::new(2002, 1, 7).triggers(), Refusal::Unsupported, &["1002 bins", "2000 and 2016"]);
    assert_refused(Base::new(device(), MatchedFilter::new(0.0, 1.0)), Refusal::InvalidInput, &["delta_f"]);
    let notch = segment.band.start + 2;
    assert_alike(
        &changed(&|segment| (segment.data[0].re, segment.data[notch].re) = (f64::NAN, f64::NAN)).unwrap(),
        &segment.triggers().unwrap(),
    );

    let resident = segment.load(device(), segment.filter()).unwrap();
    let (mut pinned, mut single) =
        (resident.pin(segment.search(16)).unwrap(), segment.data.mapv(Complex32::from_complex));
    let clean = DeviceArray::from_host(device(), &single).unwrap();
    single[43].im = f32::NAN;
    assert_refused(
        pinned.run(&DeviceArray::from_host(device(), &single).unwrap(), 3.0),
        Refusal::InvalidInput,
        &["bin 43"],
    );
    assert_eq!(pinned.run(&clean, 3.0).unwrap().len(), segment.triggers().unwrap().len());
    assert_refused(pinned.run(&clean, -1.0), Refusal::InvalidInput, &["threshold"]);
    assert_refused(pinned.snr(&clean, 3), Refusal::InvalidInput, &["no template 3"]);
    assert_refused(resident.pin(Search::new(16)), Refusal::InvalidInput, &["wraps round", "Search::range", "0..210"]);
    assert_refused(resident.run(&clean, 3.0, Search::new(16)), Refusal::InvalidInput, &["wraps round"]);
    assert_refused(resident.pin(Search::new(16).range(0..211)), Refusal::InvalidInput, &["0..211"]);
    assert_eq!(resident.run(&clean, 0.0, Search::new(16).range(9..9)).unwrap(), []);
    assert_eq!(changed(&|segment| segment.templates = Array2::zeros((0, 106))).unwrap(), []);
}
