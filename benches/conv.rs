//! Layers of common networks, in both layouts: batch 64 on a GPU, with its cache flushed, and batch 8 on a CPU. The
//! nine main ones also run at batch 1, and in `f16` and `i8`.

mod common;
#[path = "../tests/conv/twin.rs"]
mod twin;

use anyhow::{Result, ensure};
use clathra::conv::{Arithmetic, Half, Layout, Number, QLinear, Single};
use clathra::ndarray::Array4;
use clathra::{Base, DeviceArray};
use common::random::Random;
use common::{Bench, Floor};
use serde_json::{Value, json};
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
/// From VGG, ResNeXt, MobileNet and Inception.
const OTHER_LAYERS: [[usize; 7]; 5] = [
    [64, 112, 128, 3, 1, 1, 1],
    [256, 28, 256, 3, 1, 1, 32],
    [96, 112, 96, 3, 2, 1, 96],
    [96, 14, 576, 1, 1, 0, 1],
    [48, 35, 64, 5, 1, 2, 1],
];
const CHECKED_OUTPUTS: usize = 2000;
const FLUSH_BYTES: usize = 128 << 20;

/// Times one arithmetic. `finish` turns an exact sum into an output, which may be off by `tolerance` of the largest.
fn measure<A: Arithmetic>(
    bench: &Bench,
    name: &str,
    (layer, layout): (&Layer, Layout),
    arithmetic: A,
    (finish, tolerance): (fn(f64) -> f64, f64),
    problem: Value,
) -> Result<f64> {
    let (device, mut random, shape) = (&bench.device, Random(1), layer.output_shape());
    let flush_from = DeviceArray::<u8>::zeros(device, if bench.is_gpu() { FLUSH_BYTES } else { 0 })?;
    let (mut flush_to, reach) = (flush_from.try_clone()?, if size_of::<A::Input>() == 1 { 128.0 } else { 1.0 });
    let input = Array4::from_shape_simple_fn(layer.input, || A::Input::from_f64(random.uniform(-reach, reach)));
    let weights =
        Array4::from_shape_simple_fn(layer.weights_shape(), || A::Weight::from_f64(random.uniform(-reach, reach)));
    let (x, w) = (input.mapv(|value| value.to_f64() as f32), weights.mapv(|value| value.to_f64() as f32));
    let places = (0..CHECKED_OUTPUTS).map(|_| shape.map(|length| random.below(length)));
    let expected: Vec<_> = places.map(|place| (place, finish(layer.correlate(&x, &w, place)))).collect();
    let tolerance = tolerance * expected.iter().map(|(_, value)| value.abs()).fold(0.0, f64::max);

    let ((to_layout, to_nchw), mut seconds) = (twin::axes(layout), f64::NAN);
    let compiled = Base::new(device, layer.settings(layout).arithmetic(arithmetic))?;
    let resident = compiled.load(weights.view().permuted_axes(to_layout))?;
    let on_device = DeviceArray::from_host(device, input.view().permuted_axes(to_layout))?;
    for plan in bench.select(resident.plans(on_device.raw_dim())?) {
        let mut pinned = resident.pin_with(on_device.raw_dim(), plan)?;
        let time = bench.median(|| Ok(flush_to.assign(&flush_from)?), || Ok(pinned.run(&on_device).map(drop)?))?;
        let output = pinned.output().to_host()?.permuted_axes(to_nchw);
        let is_right = |&(place, value): &([usize; 4], f64)| (output[place].to_f64() - value).abs() <= tolerance;
        ensure!(expected.iter().all(is_right), "{name}: wrong output with {plan}");
        let bytes = size_of::<A::Input>() * (input.len() + weights.len() + output.len());
        let flops = 2 * output.len() * weights.len() / layer.filters;
        bench.report(name, plan, time, Floor { bytes, flops, bits: 32 }, problem.clone());
        seconds = seconds.min(time);
    }
    Ok(seconds)
}

fn main() -> Result<()> {
    let bench = Bench::new()?;
    let usual = if bench.is_gpu() { 64 } else { 8 };
    let sets = [("nine layers", &LAYERS[..], usual), ("batch 1", &LAYERS, 1), ("other networks", &OTHER_LAYERS, usual)];
    for (set, layers, batch) in sets {
        for (&sizes, layout) in layers.iter().flat_map(|sizes| [(sizes, Layout::Nchw), (sizes, Layout::Nhwc)]) {
            let [channels, side, filters, size, stride, pad, groups] = sizes;
            let (input, filter_size, strides) = ([batch, channels, side, side], [size; 2], [stride; 2]);
            let layer = &Layer { input, filters, filter_size, strides, pads: [pad; 4], dilations: [1; 2], groups };
            let name = format!("{set}: {channels} x {side}^2 to {filters}, {size} x {size} / {stride}, {layout}");
            if !bench.wants(&name) {
                continue;
            }
            let problem = json!({"batch": batch, "sizes": sizes, "set": format!("{set}, {layout}")});
            let seconds = measure(&bench, &name, (layer, layout), Single::default(), (|sum| sum, 2e-5), problem)?;
            if set == sets[0].0 && layout == Layout::Nhwc {
                let beside = |kind| json!({"peer": "f32", "seconds": seconds, "set": format!("{set}, {kind}")});
                measure(
                    &bench,
                    &format!("{name}, f16"),
                    (layer, layout),
                    Half::default(),
                    (|sum| sum, 1e-3),
                    beside("f16"),
                )?;
                let int8 = QLinear::new((1.0, 0i8), (&[1.0], &[0i8]), (4096.0, 0i8));
                let finish = |sum: f64| f64::from(sum as f32 / 4096.0).round_ties_even().clamp(-128.0, 127.0);
                measure(&bench, &format!("{name}, int8"), (layer, layout), int8, (finish, 0.0), beside("int8"))?;
            }
        }
    }
    Ok(())
}
