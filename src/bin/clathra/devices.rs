//! `clathra devices`.

use std::time::Instant;

use anyhow::Result;
use clathra::{Device, Properties};

use super::Common;
use super::output::Outcome;

pub fn run(common: &Common) -> Result<Outcome> {
    let start = Instant::now();
    let devices = Device::list()?;
    // The list is most needed when the choice is wrong.
    let chosen = common.device().map_or_else(
        |error| {
            log::warn!("{}", error.to_string().split(';').next().unwrap_or_default());
            "none".into()
        },
        |device| device.name().to_owned(),
    );
    let row = |(index, device): (usize, &Properties)| {
        let Properties { kind, name, platform, compute_units, .. } = device;
        let (memory, f64) = (device.global_memory_bytes >> 20, if device.has_f64 { "yes" } else { "no" });
        format!("{index}\t{kind}\t{name}\t{platform}\t{compute_units}\t{memory}\t{f64}")
    };
    let header = "index\tkind\tname\tplatform\tunits\tmemory_mib\tf64";
    Ok(Outcome::new(chosen, "none", start.elapsed()).table(header, devices.iter().enumerate().map(row)))
}
