//! The peak finder against a serial scan.

use clathra::Base;
use clathra::num_complex::Complex32;
use clathra::peaks::{Mode, Peaks, Shape};

use super::super::accuracy::noise;
use super::report::Report;

const LENGTH: usize = 20_000;
const WINDOW: usize = 300;
const THRESHOLD: f32 = 9.0;

fn plain_triggers(series: &[Complex32], mode: Mode) -> Vec<usize> {
    let (power, mut triggers) = (|index: usize| series[index].norm_sqr(), Vec::<usize>::new());
    for index in (0..series.len()).filter(|&index| power(index) > THRESHOLD * THRESHOLD) {
        let competes = |last: usize| match mode {
            Mode::Findchirp => index - last <= WINDOW,
            Mode::WindowMax => index / WINDOW == last / WINDOW,
            _ => false,
        };
        match triggers.last_mut().filter(|last| competes(**last)) {
            Some(last) if power(index) > power(*last) => *last = index,
            Some(_) => {}
            None => triggers.push(index),
        }
    }
    triggers
}

pub fn check(report: &mut Report<'_>) {
    let part = |index: usize| 10.0 * (noise(index) * noise(index + 2 * LENGTH) * noise(index + 4 * LENGTH)) as f32;
    let series = Vec::from_iter((0..LENGTH).map(|n| Complex32::new(part(2 * n), part(2 * n + 1))));
    for mode in [Mode::Threshold, Mode::WindowMax, Mode::Findchirp] {
        let expected = plain_triggers(&series, mode);
        let resident = Base::new(report.device, Peaks::new().mode(mode)).and_then(|base| base.load(()));
        let problem = format!("{} peaks, {mode}", expected.len());
        report.each_plan(&problem, resident, Shape::new(LENGTH, WINDOW), 0.0, |peaks| {
            let found = peaks.run(&series, f64::from(THRESHOLD))?.into_iter().map(|peak| (peak.index, peak.value));
            Ok(f64::from(!found.eq(expected.iter().map(|&index| (index, series[index])))))
        });
    }
}
