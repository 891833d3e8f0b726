//! Makes a series with a kernel of its own, and hands it to the peak finder without a copy to the host.

use clathra::driver::{ByValue, Source};
use clathra::num_complex::Complex32;
use clathra::{Device, DeviceArray, args, peaks};

const PULSES: &str = "
    typedef struct { uint period; float width; float height; } Pulses;

    kernel void make_pulses(global float2* series, uint length, Pulses pulses) {
        uint i = get_global_id(0);
        if (i >= length) return;
        float from_pulse = ((float)(i % pulses.period) - pulses.period / 2) / pulses.width;
        float size = BACKGROUND + pulses.height * exp(-from_pulse * from_pulse);
        series[i] = size * (float2)(cospi(i % 64 / 32.0f), sinpi(i % 64 / 32.0f));
    }";

#[derive(Clone, Copy)]
#[repr(C)]
struct Pulses {
    period: u32,
    width: f32,
    height: f32,
}

fn main() -> anyhow::Result<()> {
    let device = Device::best()?;
    let program = device.compile(&Source::new("pulses.cl", PULSES).define("BACKGROUND", 1.0f32))?;
    let mut series = DeviceArray::<Complex32>::zeros(&device, 1_000_000)?;
    let (length, pulses) = (series.len(), Pulses { period: 250_000, width: 30.0, height: 7.0 });

    // SAFETY: the kernel writes only below `length`.
    unsafe {
        program.kernel("make_pulses", 64)?.launch_items(length, args![&mut series, length as u32, ByValue(pulses)])
    }?;
    let triggers = peaks::find(&device, &series, 5.5, 4096)?;

    let found: Vec<usize> = triggers.iter().map(|trigger| trigger.index).collect();
    println!("pulses at {found:?}; {} bytes came to the host", device.usage().bytes_to_host);
    anyhow::ensure!(found == [125_000, 375_000, 625_000, 875_000], "those are not the pulses that were made");
    Ok(())
}
