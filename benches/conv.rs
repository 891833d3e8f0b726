//! Nine layers of common networks, in both layouts: batch 64 on a GPU, with its cache flushed, and batch 8 on a CPU.

mod common;
#[path = "../tests/conv/twin.rs"]
mod twin;

use anyhow::{Result, ensure};
use clathra::conv::Layout;
use clathra::ndarray::Array4;
use clathra::{Base, DeviceArray};
use common::random::Random;
use common::{Bench, Floor};
use serde_json::json;
use twin::Layer;

/// Channels, height and width, filters, filter size, stride, pad, groups.
const LAYERS: [[usize; 7]; 9] = [
    [3, 224, 64, 7, 2, 3, 1],
    [64, 56, 64, 3, 1, 1, 1],
    [128, 28, 128, 3, 1, 1, 1],
    [256, 14, 256, 3, 1, 1, 1],
    [512, 7, 512, 3, 1, 1, 1],
    [256, 56, 64, 1, 1, 0, 1],
    [1024, 14, 256, 1, 1, 0, 1],
    [128, 56, 128, 3, 2, 1, 1],
    [144, 56, 144, 3, 1, 1, 144],
];
const CHECKED_OUTPUTS: usize = 2000;
const FLUSH_BYTES: usize = 128 << 20;

fn main() -> Result<()> {
    let bench = Bench::new()?;
    let (device, batch) = (&bench.device, if bench.is_gpu() { 64 } else { 8 });
    let flush_from = DeviceArray::<u8>::zeros(device, if bench.is_gpu() { FLUSH_BYTES } else { 0 })?;
    let mut flush_to = flush_from.try_clone()?;
    let mut random = Random(1);

    for sizes @ [channels, side, filters, size, stride, pad, groups] in LAYERS {
        let input = [batch, channels, side, side];
        let layer = Layer {
            input,
            filters,
            filter_size: [size; 2],
            strides: [stride; 2],
            pads: [pad; 4],
            dilations: [1; 2],
            groups,
        };
        let mut noise = |shape: [usize; 4]| Array4::from_shape_simple_fn(shape, || random.uniform(-1.0, 1.0) as f32);
        let (input, weights, shape) = (noise(layer.input), noise(layer.weights_shape()), layer.output_shape());
        let places = (0..CHECKED_OUTPUTS).map(|_| shape.map(|length| random.below(length)));
        let expected: Vec<_> = places.map(|place| (place, layer.correlate(&input, &weights, place))).collect();
        let tolerance = 2e-5 * expected.iter().map(|(_, value)| value.abs()).fold(0.0, f64::max);

        for layout in [Layout::Nchw, Layout::Nhwc] {
            let name = format!("{channels} x {side}^2 to {filters}, {size} x {size} / {stride}, {layout}");
            if !bench.wants(&name) {
                continue;
            }
            let (to_layout, to_nchw) = twin::axes(layout);
            let resident = Base::new(device, layer.settings(layout))?.load(weights.view().permuted_axes(to_layout))?;
            let on_device = DeviceArray::from_host(device, input.view().permuted_axes(to_layout))?;
            for plan in bench.select(resident.plans(on_device.raw_dim())?) {
                let mut pinned = resident.pin_with(on_device.raw_dim(), plan)?;
                let seconds =
                    bench.median(|| Ok(flush_to.assign(&flush_from)?), || Ok(pinned.run(&on_device).map(drop)?))?;
                let output = pinned.output().to_host()?.permuted_axes(to_nchw);
                let is_right =
                    |&(place, value): &([usize; 4], f64)| (f64::from(output[place]) - value).abs() <= tolerance;
                ensure!(expected.iter().all(is_right), "{name}: wrong output with {plan}");
                let (bytes, flops) =
                    (4 * (input.len() + weights.len() + output.len()), 2 * output.len() * weights.len() / filters);
                let problem = json!({"batch": batch, "sizes": sizes, "layout": layout.to_string()});
                bench.report(&name, plan, seconds, Floor { bytes, flops, bits: 32 }, problem);
            }
        }
    }
    Ok(())
}
