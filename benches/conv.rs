//! Layers of common networks, in both layouts: batch 64 on a GPU and batch 8 on a CPU, and the nine main ones also at
//! batch 1. A GPU is timed like its peer: by events, after its cache is flushed. `f32` is timed with the default
//! math and with fast math.

mod common;
#[path = "../tests/conv/reference.rs"]
mod reference;

use anyhow::{Result, ensure};
use clathra::conv::{Arithmetic, Convolution, Layout, Math, PaddingMode, Primitive, QLinear};
use clathra::driver::Source;
use clathra::ndarray::Array4;
use clathra::{Base, DeviceArray, args};
use common::random::Random;
use common::{Bench, Floor};
use reference::Layer;
use serde_json::{Value, json};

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
const FLUSH: &str = "kernel void flush(global float4* a) { a[get_global_id(0)] = 0; }";
const FLUSH_BYTES: usize = 256 << 20;

/// Times one arithmetic. `finish` turns an exact sum into an output, to within `tolerance` times the largest.
fn measure<A: Arithmetic>(
    bench: &Bench,
    name: &str,
    (layer, layout): (&Layer, Layout),
    settings: Convolution<A>,
    (finish, tolerance): (fn(f64) -> f64, f64),
    problem: Value,
) -> Result<f64> {
    let stream = bench.device.stream()?;
    let (device, mut random, shape) =
        (if bench.is_gpu() { &*stream } else { &bench.device }, Random(1), layer.output_shape());
    let mut flushed = DeviceArray::<f32>::zeros(device, if bench.is_gpu() { FLUSH_BYTES / 4 } else { 0 })?;
    let mut flush = device.compile(&Source::new("flush", FLUSH))?.kernel("flush", 256)?;
    let reach = if size_of::<A::Input>() == 1 { 128.0 } else { 1.0 };
    let input = Array4::from_shape_simple_fn(layer.input, || A::Input::from_f64(random.uniform(-reach, reach)));
    let weights =
        Array4::from_shape_simple_fn(layer.weights_shape(), || A::Weight::from_f64(random.uniform(-reach, reach)));
    let (x, w) = (input.mapv(|value| value.to_f64() as f32), weights.mapv(|value| value.to_f64() as f32));
    let places = (0..CHECKED_OUTPUTS).map(|_| shape.map(|length| random.below(length)));
    let expected: Vec<_> = places.map(|place| (place, finish(layer.correlate(&x, &w, place)))).collect();
    let tolerance = tolerance * expected.iter().map(|(_, value)| value.abs()).fold(0.0, f64::max);

    let ((to_layout, to_nchw), mut seconds) = (reference::axes(layout), f64::NAN);
    let compiled = Base::new(device, settings)?;
    let resident = compiled.load(weights.view().permuted_axes(to_layout))?;
    let on_device = DeviceArray::from_host(device, input.view().permuted_axes(to_layout))?;
    for plan in bench.select(resident.plans(on_device.raw_dim())?) {
        let mut pinned = resident.pin_with(on_device.raw_dim(), plan)?;
        let time = match bench.is_gpu() {
            true => bench.median_of(|| {
                // SAFETY: each work-item has its 16 bytes.
                unsafe { flush.launch_items(FLUSH_BYTES / 16, args![&mut flushed]) }?;
                let start = device.record()?;
                pinned.run(&on_device)?;
                Ok(device.record()?.elapsed_since(&start)?)
            }),
            false => bench.median(|| Ok(()), || Ok(pinned.run(&on_device).map(drop)?)),
        }?;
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
            let (pads, padding_mode, math) = ([pad; 4], PaddingMode::Zeros, Math::Exact);
            let layer =
                &Layer { input, filters, filter_size, strides, pads, padding_mode, dilations: [1; 2], groups, math };
            let name = format!("{set}: {channels} x {side}^2 to {filters}, {size} x {size} / {stride}, {layout}");
            if !bench.wants(&name) {
                continue;
            }
            let (single, job, same) = (layer.settings(layout), (layer, layout), |sum| sum);
            let problem = |kind: &str| {
                let set = format!("{set}, {layout}, {kind}");
                json!({"batch": batch, "sizes": sizes, "kind": kind, "set": set})
            };
            // Compares with our own time in another type, in place of a peer's.
            let beside = |kind: &str, own: &str, seconds: f64| {
                let (peer, set) = (format!("our {own}"), &problem(kind)["set"]);
                json!({"peer": peer, "seconds": seconds, "set": set})
            };
            let seconds = measure(&bench, &format!("{name}, f32"), job, single, (same, 2e-5), problem("f32"))?;
            let fast = single.math(Math::Fast);
            let fast_seconds =
                measure(&bench, &format!("{name}, fast f32"), job, fast, (same, 2e-5), problem("fast f32"))?;
            // On a GPU, fast math changes nothing in f16.
            if !bench.is_gpu() && set == sets[0].0 && layout == Layout::Nhwc {
                let problem = beside("fast f16", "fast f32", fast_seconds);
                measure(&bench, &format!("{name}, fast f16"), job, fast.half(), (same, 1e-3), problem)?;
            }
            // A CPU has no TF32. Its peer has neither f16 nor int8, so those are compared with our f32.
            let for_int8 = if bench.is_gpu() {
                let rounded = single.math(Math::Tf32);
                measure(&bench, &format!("{name}, tf32"), job, rounded, (same, 2e-3), problem("tf32"))?;
                let half = measure(&bench, &format!("{name}, f16"), job, single.half(), (same, 1e-3), problem("f16"))?;
                beside("int8", "f16", half)
            } else {
                if set == sets[0].0 && layout == Layout::Nhwc {
                    let problem = beside("f16", "f32", seconds);
                    measure(&bench, &format!("{name}, f16"), job, single.half(), (same, 1e-3), problem)?;
                }
                beside("int8", "f32", seconds)
            };
            let int8 = single.arithmetic(QLinear::new((1.0, 0i8), (&[1.0], &[0i8]), (4096.0, 0i8)));
            let finish = |sum: f64| f64::from(sum as f32 / 4096.0).round_ties_even().clamp(-128.0, 127.0);
            measure(&bench, &format!("{name}, int8"), job, int8, (finish, 0.0), for_int8)?;
        }
    }
    Ok(())
}
