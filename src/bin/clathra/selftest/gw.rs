//! The matched filter against its definition, waveforms against LALSuite's, and a search for an injected signal.

use std::f64::consts::TAU;

use clathra::gw::{self, Approximant, Psd, PsdSource, Segmentation, Strain, Template};
use clathra::matched_filter::{Bank, MatchedFilter, Search};
use clathra::ndarray::Array2;
use clathra::num_complex::Complex64;
use clathra::peaks::Mode;
use clathra::{Base, Device, Resident, Result, Value};

use super::super::accuracy::{complex_noise, noise, relative_error};
use super::fft::plain_transform;
use super::report::Report;

const LENGTH: usize = 8192;
const BINS: usize = LENGTH / 2 + 1;
const DELTA_F: f64 = 0.25;
const F_LOW: f64 = 20.0;

pub fn check(report: &mut Report<'_>) {
    check_filter(report);
    check_waveforms(report);
    match injection(report.device) {
        Ok((resident, template, snr)) => report.each_plan("search", Ok(resident), 1, 1e-4, |search| {
            let found = search.run(&[template])?.into_iter().flat_map(|own| [own.snr.norm().into(), own.end_time]);
            Ok(relative_error(&Vec::from_iter(found), &[snr, 3.0]))
        }),
        Err(cause) => report.one("search", 0.0, || Err(cause)),
    }
}

/// With a window of the whole series, each template's one trigger is its loudest sample.
fn check_filter(report: &mut Report<'_>) {
    let templates = Array2::from_shape_fn((2, BINS), |(row, k)| complex_noise::<f64>((row + 1) * BINS + k));
    let (data, psd) =
        (Vec::from_iter((0..BINS).map(complex_noise::<f64>)), Vec::from_iter((0..BINS).map(|k| 2.0 + noise(k))));
    let (band, edges) = ((F_LOW / DELTA_F) as usize..BINS - 1, [80, 1000, 2500, BINS - 1]);
    let mut expected = Vec::new();
    for template in templates.outer_iter() {
        let sigmasq: f64 = band.clone().map(|k| 4.0 * DELTA_F * template[k].norm_sqr() / psd[k]).sum();
        let term = |k: usize| match band.contains(&k) {
            true => 4.0 * DELTA_F / sigmasq.sqrt() * template[k].conj() * data[k] / psd[k],
            false => Complex64::ZERO,
        };
        let series = plain_transform(&Vec::from_iter((0..LENGTH).map(term)), 1.0);
        let n = (0..LENGTH).max_by(|&a, &b| series[a].norm().total_cmp(&series[b].norm())).unwrap_or(0);
        let turned = |k: usize| term(k) * Complex64::cis(TAU * (k * n) as f64 / LENGTH as f64);
        let powers = edges.windows(2).map(|bin| (bin[0]..bin[1]).map(turned).sum::<Complex64>().norm_sqr());
        expected.extend([series[n], (3.0 * powers.sum::<f64>() - series[n].norm_sqr()).into()]);
    }
    let edges = Array2::from_shape_fn((2, 4), |(_, edge)| edges[edge]);
    let resident = Base::new(report.device, MatchedFilter::new(DELTA_F, F_LOW).mode(Mode::WindowMax))
        .and_then(|base| base.load(Bank::new(&templates, &psd).chisq_edges(&edges)));
    report.each_plan("matched filter", resident, Search::new(LENGTH).range(0..LENGTH), 1e-4, |filter| {
        let triggers = filter.run(&data, 0.5)?;
        let found = triggers.iter().flat_map(|own| [own.snr.to_complex(), own.chisq.unwrap_or(f32::NAN).to_complex()]);
        Ok(relative_error(&Vec::from_iter(found), &expected))
    });
}

fn check_waveforms(report: &mut Report<'_>) {
    // LALSuite's strain times 1e21, at 30, 100 and 300 Hz.
    let known = [
        (Approximant::TaylorF2, 5.0, 4.0, [(-1.40807, 4.35551), (0.38930, 1.05397), (-0.11637, -0.28933)]),
        (Approximant::ImrPhenomD, 36.0, 29.0, [(2.28087, 20.63048), (3.60930, -2.61277), (0.58713, -0.64570)]),
    ];
    let device = report.device;
    for (approximant, mass1, mass2, strain) in known {
        report.one(&format!("waveform, {approximant}"), 1e-4, || {
            let template = Template::new(approximant, mass1, mass2).spins(0.3, -0.4);
            let row = gw::waveforms(device, &[template], DELTA_F, BINS, F_LOW)?.to_vec()?;
            let found = [30.0, 100.0, 300.0].map(|f| 1e21 * row[(f / DELTA_F) as usize].to_complex());
            Ok(relative_error(&found, &strain.map(|(re, im)| Complex64::new(re, im))))
        });
    }
}

/// Strain that holds only one template's waveform, ending at 3 s, and the SNR that it must have.
fn injection(device: &Device) -> Result<(Base<Resident<gw::Search>>, Template, f64)> {
    const PSD: f64 = 1e-42;
    let template = Template::new(Approximant::ImrPhenomD, 36.0, 29.0);
    let row = gw::waveforms(device, &[template], DELTA_F, BINS, F_LOW)?.to_vec()?;
    let bin = |k: usize| row.get(k).map_or(Complex64::ZERO, |bin| bin.to_complex());
    let delayed = Vec::from_iter((0..LENGTH).map(|k| bin(k) * Complex64::cis(-TAU * 3.0 * DELTA_F * k as f64)));
    let samples = Vec::from_iter(plain_transform(&delayed, 1.0).iter().map(|sample| 2.0 * DELTA_F * sample.re));
    let strain = Strain::new(samples, LENGTH as f64 * DELTA_F, 0.0)?;
    let psd = PsdSource::Fixed(Psd::new(vec![PSD; BINS], DELTA_F)?);
    let segments = Segmentation::new(1.0 / DELTA_F, 2.0, 0.5).apply(device, &strain, &psd, F_LOW)?;
    let snr = (0..BINS).map(|k| 4.0 * DELTA_F * bin(k).norm_sqr() / PSD).sum::<f64>().sqrt();
    Ok((Base::new(device, gw::Search::new(0.5 * snr).window(2.0))?.load(&segments)?, template, snr))
}
