//! The gravitational-wave search, split by templates.

use num_complex::Complex32;

use super::state::{Distributed, Divisible};
use crate::gw::{BankSize, Search, Segments, Template, Trigger};
use crate::{Compiled, Pinned, Resident, Result};

/// A trigger is sent as this many `f64`, in which its integers are exact.
const FIELDS: usize = 9;

impl Divisible for Search {
    fn common(_: &BankSize) -> String {
        String::new()
    }
}

impl Distributed<Compiled<Search>> {
    /// Loads the segments, which each rank passes. Their times must agree. Their values are not compared, since ranks
    /// with different devices round them differently.
    pub fn load(&self, data: &Segments) -> Result<Distributed<Resident<Search>>> {
        let resident = self.advance(self.base.load(data))?;
        let layout =
            format!("{:?}", (data.start_time(), data.sample_rate(), data.f_low(), data.length(), data.segments()));
        self.cluster.link.ensure_common("the segments", layout).map(|()| resident)
    }
}

impl Distributed<Pinned<Search>> {
    /// Searches with this rank's templates, which may be none. The whole bank is those of all ranks, in their order,
    /// and every rank gets its triggers.
    pub fn run(&mut self, templates: &[Template]) -> Result<Vec<Trigger>> {
        // First, so that no rank searches for long while another has a faulty template.
        self.cluster.agree(self.base.check(templates))?;
        let first: u64 = self.cluster.gather(&[templates.len() as u64])?[..self.cluster.rank()].iter().sum();
        let has_chisq = self.base.settings().has_chisq();
        let pack = |Trigger { template, sample, end_time, snr, sigmasq, chisq, newsnr, template_duration }| {
            let (template, [re, im, chisq, newsnr]) =
                (first + template as u64, [snr.re, snr.im, chisq.unwrap_or(0.0), newsnr].map(f64::from));
            [template as f64, sample as f64, end_time, re, im, sigmasq, chisq, newsnr, template_duration]
        };
        let unpack =
            |&[template, sample, end_time, re, im, sigmasq, chisq, newsnr, duration]: &[f64; FIELDS]| Trigger {
                template: template as usize,
                sample: sample as usize,
                end_time,
                snr: Complex32::new(re as f32, im as f32),
                sigmasq,
                chisq: has_chisq.then_some(chisq as f32),
                newsnr: newsnr as f32,
                template_duration: duration,
            };
        let own: Vec<f64> = self.cluster.agree(self.base.run(templates))?.into_iter().flat_map(pack).collect();
        Ok(self.cluster.link.all_gather(&own)?.concat().as_chunks().0.iter().map(unpack).collect())
    }
}
