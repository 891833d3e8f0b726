//! The search against its definition in double precision, and on signals in noise.

use std::ops::ControlFlow;

use clathra::gw::Approximant::{ImrPhenomD, SpaTmplt, TaylorF2};
use clathra::gw::{self, Psd, PsdSource, Search, Segmentation, Segments, Strain, Template, Trigger, Truncation, Welch};
use clathra::num_complex::{Complex32, Complex64};
use clathra::peaks::Mode;
use clathra::{Base, Device, Error, Value};

use crate::common::described::described;
use crate::common::random::Random;
use crate::common::{Refusal, assert_refused, device, plans_to_try};
use crate::filter_reference::Reference;
use crate::peaks_reference;
use crate::simulated::{START, Signal, design_psd, simulate};

const F_LOW: f64 = 30.3;
const RATE: usize = 1024;
const BINS: usize = 5;

/// Templates of every approximant, of which some end below the Nyquist frequency.
fn bank(count: usize, seed: u64) -> Vec<Template> {
    let mut random = Random(seed);
    let template = |number: usize| {
        let (approximant, heaviest) = [(SpaTmplt, 12.0), (ImrPhenomD, 70.0), (TaylorF2, 20.0)][number % 3];
        let ([mass1, mass2], [spin1, spin2]) =
            ([(); 2].map(|()| random.uniform(7.0, heaviest)), [(); 2].map(|()| random.uniform(-0.8, 0.8)));
        Template::new(approximant, mass1, mass2).spins(spin1, spin2)
    };
    (0..count).map(template).collect()
}

/// Five segments of 16 s with several PSDs. Each searches 10 s from its fifth on, but the last less.
fn segments_of(strain: &Strain) -> Segments {
    let layout = Segmentation::new(16.0, 5.0, 1.0).truncation(1.0, Truncation::Hann);
    let segments = layout.apply(device(), strain, &PsdSource::Welch(Welch::new(2.0, 1.0).segments(21)), F_LOW).unwrap();
    assert!(segments.segments().len() == 5 && segments.psds().len() > 2);
    segments
}

fn segments(seed: u64, signals: &[Signal]) -> Segments {
    segments_of(&simulate(device(), 54, RATE, seed, signals).unwrap())
}

fn fixed_psd(segments_length: usize, rate: usize, value: impl Fn(f64) -> f64) -> PsdSource {
    let values: Vec<f64> = (0..=segments_length * rate / 2).map(|k| value(k as f64 / segments_length as f64)).collect();
    PsdSource::Fixed(Psd::new(values, 1.0 / segments_length as f64).unwrap())
}

struct Expected {
    sample: usize,
    snr: Complex64,
    sigmasq: f64,
    chisq: f64,
}

/// One template's triggers. The window is in samples.
fn expected(data: &Segments, template: &Template, threshold: f64, mode: Mode, window: usize) -> Vec<Expected> {
    let (delta_f, half) = (data.delta_f(), data.length() / 2);
    let waveform = gw::waveforms(device(), &[*template], delta_f, half, data.f_low()).unwrap().to_vec().unwrap();
    let waveform: Vec<Complex64> = waveform.into_iter().map(Value::to_complex).collect();
    let band = (data.f_low() / delta_f) as usize..half;
    let mut kept: Vec<Expected> = Vec::new();
    for (number, segment) in data.segments().iter().enumerate() {
        let psd = data.psds()[segment.psd].values();
        let reference =
            Reference { template: &waveform, data: data.spectrum(number), psd, delta_f, band: band.clone() };
        let total = reference.power(band.clone());
        let left_out = match (template.approximant, (template.end_frequency() / delta_f) as usize) {
            (SpaTmplt, _) => reference.power(band.start..band.start + 1),
            (TaylorF2, last) if last < half => reference.power(last..last + 1),
            _ => 0.0,
        };
        let (sigmasq, mut running, mut edges) = (total - left_out, 0.0, Vec::new());
        for k in band.clone() {
            running += reference.power(k..k + 1);
            while edges.len() < BINS && running > total * edges.len() as f64 / BINS as f64 {
                edges.push(k);
            }
        }
        edges.push(band.end);
        let (series, chisq, ratio) = (reference.series(band.clone()), reference.chisq(&edges), total / sigmasq);
        let searched: Vec<_> =
            series[segment.searched.clone()].iter().map(|snr| Complex32::from_complex(snr * ratio.sqrt())).collect();
        for index in peaks_reference::triggers(&searched, threshold, window.max(1), mode) {
            let (snr, index) = (searched[index].to_complex(), segment.searched.start + index);
            let next = Expected { sample: segment.first_sample + index, snr, sigmasq, chisq: chisq[index] * ratio };
            match kept.last_mut() {
                Some(last) if next.sample - last.sample <= window && snr.norm() > last.snr.norm() => *last = next,
                Some(last) if next.sample - last.sample <= window => {}
                _ => kept.push(next),
            }
        }
    }
    kept
}

#[track_caller]
fn assert_matches(
    found: &[Trigger],
    data: &Segments,
    bank: &[Template],
    (threshold, mode, window): (f64, Mode, usize),
) {
    let each = bank.iter().enumerate().flat_map(|(number, template)| {
        expected(data, template, threshold, mode, window).into_iter().map(move |trigger| (number, trigger))
    });
    let expected: Vec<_> = each.collect();
    assert!(expected.len() > bank.len(), "too few triggers to compare");
    assert_eq!(
        found.iter().map(|trigger| (trigger.template, trigger.sample)).collect::<Vec<_>>(),
        expected.iter().map(|(template, trigger)| (*template, trigger.sample)).collect::<Vec<_>>()
    );
    for (found, (_, expected)) in found.iter().zip(expected) {
        let (snr, chisq) = (expected.snr.norm(), f64::from(found.chisq.unwrap()));
        assert!((found.snr.to_complex() - expected.snr).norm() < 2e-5 * snr, "{found:?} for {}", expected.snr);
        assert!((found.sigmasq / expected.sigmasq - 1.0).abs() < 2e-6, "{found:?} for {}", expected.sigmasq);
        assert!((chisq - expected.chisq).abs() < 1e-4 * (snr * snr + chisq), "{found:?} for {}", expected.chisq);
        assert!((f64::from(found.newsnr) / gw::newsnr(snr, expected.chisq, BINS) - 1.0).abs() < 1e-3);
        assert_eq!(found.end_time, START + found.sample as f64 / data.sample_rate());
        assert_eq!(found.template_duration, bank[found.template].duration(data.f_low()));
    }
}

/// The window is in samples.
fn assert_plans_match(device: &Device, data: &Segments, bank: &[Template], clustering: (f64, Mode, usize)) {
    let (threshold, mode, window) = clustering;
    let settings = Search::new(threshold).mode(mode).window(window as f64 / data.sample_rate()).chisq_bins(BINS);
    let resident = Base::new(device, settings).unwrap().load(data).unwrap();
    for mut plan in plans_to_try(resident.plans(bank.len()).unwrap()) {
        plan.batch = plan.batch.min(2);
        let found = resident.pin_with(bank.len(), plan).unwrap().run(bank).unwrap();
        assert_matches(&found, data, bank, (threshold, if window == 0 { Mode::Threshold } else { mode }, window));
    }
}

#[test]
fn triggers_match_the_reference_in_every_mode() {
    // This signal straddles two segments' searched ranges, so both have a trigger for it.
    let (bank, window) = (bank(7, 1), RATE / 2);
    let data = segments(2, &[Signal { template: bank[1], time: 15.0, snr: 14.0, f_low: F_LOW }]);
    for &mode in Mode::ALL {
        assert_plans_match(device(), &data, &bank, (3.4, mode, if mode == Mode::Threshold { 0 } else { window }));
    }
    assert_plans_match(device(), &data, &bank, (3.6, Mode::Symmetric, 0));
    assert_plans_match(device(), &data, &bank, (3.0, Mode::Findchirp, 12 * RATE));
}

#[test]
fn small_searches_match_the_reference() {
    let strain = simulate(device(), 3, 256, 3, &[]).unwrap();
    let data =
        Segmentation::new(2.0, 0.5, 0.25).apply(device(), &strain, &fixed_psd(2, 256, design_psd), 40.0).unwrap();
    let bank = [Template::new(ImrPhenomD, 40.0, 30.0), Template::new(SpaTmplt, 21.0, 19.0)];
    assert_plans_match(device(), &data, &bank, (1.5, Mode::Findchirp, 16));
}

#[test]
fn the_sigmasq_of_taylor_f2_lacks_the_bin_in_which_it_ends() {
    let strain = simulate(device(), 3, 256, 3, &[]).unwrap();
    let data =
        Segmentation::new(2.0, 0.75, 0.25).apply(device(), &strain, &fixed_psd(2, 256, design_psd), 40.2).unwrap();
    let ending_at = |frequency: f64| Template::new(TaylorF2, 2198.587 / frequency, 2198.587 / frequency);
    // The last three end in the band's last bin, in the Nyquist frequency's, and beyond.
    assert_plans_match(device(), &data, &[50.2, 127.7, 128.2, 140.0].map(ending_at), (1.0, Mode::Findchirp, 16));
    let one_bin = gw::search(device(), Search::new(1.0), &data, &[ending_at(40.7)]);
    assert_refused(one_bin, Refusal::InvalidInput, &["lower the cutoff"]);
}

#[test]
#[ignore = "for make test-all"]
fn a_gpu_without_double_precision_gives_the_same_triggers() {
    let gpu = device().imitate(&described("mali")).unwrap();
    let (bank, data) = (bank(4, 4), segments(5, &[]));
    let found = gw::search(&gpu, Search::new(3.4).window(0.5).chisq_bins(BINS), &data, &bank).unwrap();
    assert_matches(&found, &data, &bank, (3.4, Mode::Symmetric, RATE / 2));
}

#[test]
fn signals_are_found_and_a_louder_glitch_ranks_below_them() {
    let bank = bank(6, 6);
    let signal = |number: usize, time| Signal { template: bank[number], time, snr: 20.0, f_low: F_LOW };
    let mut samples = simulate(device(), 54, RATE, 7, &[signal(0, 12.25), signal(1, 50.5)]).unwrap().into_samples();
    samples[30 * RATE] += 1.5e-20;
    let data = segments_of(&Strain::new(samples, RATE as f64, START).unwrap());
    let settings = Search::new(8.0).chisq_bins(16);
    let found = gw::search(device(), settings, &data, &bank).unwrap();
    let at = |template, time: f64, within| {
        let is_there =
            |trigger: &&Trigger| trigger.template == template && (trigger.end_time - START - time).abs() < within;
        *found.iter().find(is_there).unwrap_or_else(|| panic!("no trigger at {time} in {found:#?}"))
    };
    for trigger in [at(0, 12.25, 3e-3), at(1, 50.5, 3e-3)] {
        assert!((15.0..23.0).contains(&trigger.newsnr) && trigger.snr.arg().abs() < 1.0, "{trigger:?}");
    }
    let glitch = at(1, 30.0, 0.2);
    assert!(glitch.snr.norm() > 25.0 && glitch.newsnr < 12.0, "{glitch:?}");

    let kept = gw::search(device(), settings.newsnr_threshold(12.0), &data, &bank).unwrap();
    assert_eq!(kept, found.into_iter().filter(|trigger| trigger.newsnr >= 12.0).collect::<Vec<_>>());
}

#[test]
fn newsnr_lowers_only_what_fits_badly() {
    assert_eq!([0.0, 29.0, 30.0].map(|chisq| gw::newsnr(8.0, chisq, 16)), [8.0; 3]);
    assert!((gw::newsnr(8.0, 90.0, 16) - 8.0 / 14f64.powf(1.0 / 6.0)).abs() < 1e-14);
}

#[test]
fn a_bank_in_any_parts_gives_the_same_bits_without_building_or_allocating() {
    let (bank, data, device) = (bank(11, 8), segments(9, &[]), device().reopen().unwrap());
    let resident = Base::new(&device, Search::new(3.5).chisq_bins(BINS)).unwrap().load(&data).unwrap();
    let (whole, mut pinned) = (resident.run(&bank).unwrap(), resident.pin(3).unwrap());
    let work = || (device.usage().programs_built, device.usage().allocations);
    let before = work();
    for size in [1, 4, 11] {
        let mut joined = Vec::new();
        for (number, part) in bank.chunks(size).enumerate() {
            let mut found = pinned.run(part).unwrap();
            found.iter_mut().for_each(|trigger| trigger.template += number * size);
            joined.extend(found);
        }
        assert_eq!(joined, whole);
    }
    assert_eq!(pinned.run(&[]).unwrap(), []);

    let mut steps = Vec::new();
    let stopped = pinned.run_with_progress(&bank, |done| {
        steps.push(done.templates);
        Ok(if done.templates < 6 { ControlFlow::Continue(()) } else { ControlFlow::Break(()) })
    });
    assert_eq!((stopped.unwrap(), steps), (whole.into_iter().filter(|found| found.template < 6).collect(), vec![3, 6]));
    assert!(matches!(pinned.run_with_progress(&bank, |_| anyhow::bail!("enough")), Err(Error::Callback(_))));
    assert_eq!(work(), before);
}

#[test]
fn an_update_takes_other_strain_and_leaves_other_bases_alone() {
    let (bank, old, settings) = (bank(3, 10), segments(11, &[]), Search::new(3.5));
    let louder: Vec<f64> = simulate(device(), 54, RATE, 12, &[]).unwrap().samples().iter().map(|x| x * 6e20).collect();
    let new = segments_of(&Strain::new(louder, RATE as f64, START + 100.0).unwrap());
    let resident = Base::new(device(), settings).unwrap().load(&old).unwrap();
    let mut pinned = resident.pin(3).unwrap();
    pinned.update(&new).unwrap();
    let strain = simulate(device(), 54, RATE, 11, &[]).unwrap();
    let other = Segmentation::new(16.0, 6.0, 1.0).apply(device(), &strain, &fixed_psd(16, RATE, design_psd), F_LOW);
    assert_refused(pinned.update(&other.unwrap()), Refusal::InvalidInput, &["an update keeps"]);

    let found = pinned.run(&bank).unwrap();
    assert!(
        found.len() > 3 && found.iter().all(|trigger| trigger.chisq.is_none() && trigger.newsnr == trigger.snr.norm())
    );
    assert_eq!(found, gw::search(device(), settings, &new, &bank).unwrap());
    assert_eq!(resident.run(&bank).unwrap(), gw::search(device(), settings, &old, &bank).unwrap());
}

#[test]
fn bad_settings_templates_and_psds_are_named() {
    let plain = Search::new(5.0);
    for (settings, part) in [
        (Search::new(f64::NAN), "SNR threshold"),
        (plain.window(-1.0), "window"),
        (plain.chisq_bins(1), "degrees of freedom"),
        (plain.newsnr_threshold(4.0), "needs a chi-squared"),
    ] {
        assert_refused(Base::new(device(), settings), Refusal::InvalidInput, &[part]);
    }
    let strain = simulate(device(), 54, RATE, 13, &[]).unwrap();
    let (data, good) = (segments_of(&strain), Template::new(SpaTmplt, 10.0, 9.0));
    assert_refused(gw::search(device(), plain.chisq_bins(9000), &data, &[good]), Refusal::InvalidInput, &["too few"]);
    let mut pinned = Base::new(device(), plain).unwrap().load(&data).unwrap().pin(2).unwrap();
    for (template, part) in [
        (Template::new(SpaTmplt, 1.4, 1.4), "start pad of 5 s"),
        (Template::new(ImrPhenomD, 1.4, 1.4), "start pad of 5 s"),
        (Template::new(SpaTmplt, 90.0, 80.0), "lower the cutoff"),
        (good.spins(1.5, 0.0), "spin1z"),
        (Template::new(TaylorF2, -1.0, 9.0), "mass1"),
    ] {
        let bank = [good, good, good, template, template];
        assert_refused(pinned.check(&bank), Refusal::InvalidInput, &["template 3", part]);
        let refused = pinned.run_with_progress(&bank, |_| panic!("work began before the check"));
        assert_refused(refused, Refusal::InvalidInput, &["template 3", part]);
    }

    let with_psd = |psd: &dyn Fn(f64) -> f64, template| {
        let data = Segmentation::new(16.0, 5.0, 1.0).apply(device(), &strain, &fixed_psd(16, RATE, psd), F_LOW)?;
        gw::search(device(), plain, &data, &[template])
    };
    assert_refused(with_psd(&|f| design_psd(f).sqrt(), good), Refusal::InvalidInput, &["amplitude spectral density"]);
    assert_refused(with_psd(&|f| design_psd(f).powi(2), good), Refusal::InvalidInput, &["variance"]);
    for approximant in [SpaTmplt, TaylorF2] {
        let notched = |f| if f < 300.0 { f64::INFINITY } else { design_psd(f) };
        assert_refused(with_psd(&notched, Template::new(approximant, 10.0, 9.0)), Refusal::InvalidInput, &["no power"]);
    }
}
