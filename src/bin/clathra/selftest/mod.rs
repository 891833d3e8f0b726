//! `clathra selftest`: every plan that the device can take, on small problems, against plain references.

mod conv;
mod fft;
mod gw;
mod network;
mod peaks;
mod report;
mod sparse;
mod xray;

use std::time::Instant;

use anyhow::{Result, anyhow};
use clap::{Args, ValueEnum};

use super::output::Outcome;
use super::{Common, Progress};
use report::Report;

#[derive(Args)]
pub struct Arguments {
    /// What to test [default: all]
    #[arg(value_name = "PART")]
    parts: Vec<Part>,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Part {
    Xray,
    Fft,
    Peaks,
    Gw,
    Sparse,
    Conv,
    Network,
}

type Check = fn(&mut Report<'_>);

impl Part {
    /// The checks in single precision, and any in double.
    fn checks(self) -> (Check, Option<Check>) {
        match self {
            Self::Xray => (xray::check::<f32>, Some(xray::check::<f64>)),
            Self::Fft => (fft::check::<f32>, Some(fft::check::<f64>)),
            Self::Peaks => (peaks::check, None),
            Self::Gw => (gw::check, None),
            Self::Sparse => (sparse::check::<f32>, Some(sparse::check::<f64>)),
            Self::Conv => (conv::check, None),
            Self::Network => (network::check, None),
        }
    }
}

pub fn run(arguments: &Arguments, common: &Common, progress: &Progress) -> Result<Outcome> {
    let (device, start) = (common.device()?, Instant::now());
    let (properties, mut report) = (device.properties(), Report::new(&device, progress));
    report.one("compiler", 0.0, || device.check_compiler().map(|()| 0.0));
    // What a faulty compiler spoils belongs in the report too.
    device.skip_compiler_check();
    let is_wanted = |part: &&Part| arguments.parts.is_empty() || arguments.parts.contains(part);
    for part in Part::value_variants().iter().filter(is_wanted) {
        let (single, double) = part.checks();
        single(&mut report);
        if let Some(double) = double.filter(|_| properties.has_f64) {
            double(&mut report);
        }
    }
    let Report { rows, passed, failed, .. } = report;
    let failure = (failed > 0).then(|| anyhow!("{} failed {failed} of {} checks", device.name(), passed + failed));
    Ok(Outcome::new(device.name(), "all", start.elapsed())
        .fact("kind", properties.kind.to_string())
        .fact("platform", &*properties.platform)
        .fact("driver", &*properties.driver_version)
        .fact("f64", properties.has_f64)
        .fact("host", format!("{} on {}", std::env::consts::OS, std::env::consts::ARCH))
        .fact("clathra", env!("CARGO_PKG_VERSION"))
        .fact("passed", passed)
        .fact("failed", failed)
        .table("check\terror\tproblem\tplan\tmessage", rows)
        .failure(failure))
}
