//! The driver layer: the cost of a launch, transfers and their overlap with kernels, and the small algebra kernels.
//! Each row carries its own yardstick, where it has one.

mod common;

use anyhow::{Result, ensure};
use clathra::algebra::{DeviceScalar, Elementwise, Reduction, VectorAlgebra};
use clathra::driver::{HostArray, Source};
use clathra::{DeviceArray, args, ocl};
use common::random::Random;
use common::{Bench, Floor};
use serde_json::{Value, json};

const LAUNCHES: usize = 2000;
const KERNELS: &str = "
    kernel void count(global uint* counter, uint step) { *counter += step; }
    kernel void churn(global float* x, int rounds) {
        float value = x[get_global_id(0)] + get_local_id(0) * 1e-3f;
        for (int round = 0; round < rounds; round++) value = value * value - 1.5f;
        x[get_global_id(0)] = value / 2;
    }";

fn moving(bytes: usize) -> Floor {
    Floor { bytes, flops: 0, bits: 32 }
}

fn beside(peer: &str, seconds: f64) -> Value {
    json!({"peer": peer, "seconds": seconds})
}

fn launches(bench: &Bench) -> Result<()> {
    let device = &bench.device;
    let mut counter = DeviceArray::<u32>::zeros(device, 1)?;
    let mut kernel = device.compile(&Source::new("count.cl", KERNELS))?.kernel("count", 1)?;
    let (mut prepared, mut calls) = (kernel.prepare(1, args![&mut counter, 1u32])?, 0);

    let context = device.queue().context();
    let queue = ocl::Queue::new(&context, device.queue().device(), None)?;
    let program = ocl::Program::builder().source(KERNELS).build(&context)?;
    let own = ocl::Buffer::<u32>::builder().queue(queue.clone()).len(1).fill_val(0).build()?;
    let mut builder = ocl::Kernel::builder();
    let bare = builder
        .program(&program)
        .name("count")
        .queue(queue.clone())
        .global_work_size(1)
        .local_work_size(1)
        .arg(&own)
        .arg(1u32)
        .build()?;

    let time = |launch: &mut dyn FnMut() -> Result<()>| {
        let batch = || (0..LAUNCHES).try_for_each(|_| launch()).and_then(|()| Ok(queue.finish()?));
        bench.median(|| Ok(()), batch).map(|seconds| seconds / LAUNCHES as f64)
    };
    // SAFETY: one work-item and one counter.
    let [bare, prepared, checked] = unsafe {
        [
            time(&mut || Ok(bare.enq()?))?,
            time(&mut || Ok(prepared.launch().map(|()| calls += 1)?))?,
            time(&mut || Ok(kernel.launch(1, args![&mut counter, 1u32]).map(|()| calls += 1)?))?,
        ]
    };
    ensure!(counter.to_vec()? == [calls], "launches were lost");
    bench.report("prepared launch", "", prepared, moving(0), beside("bare ocl", bare));
    bench.report("checked launch", "", checked, moving(0), beside("bare ocl", bare));
    Ok(())
}

fn transfers(bench: &Bench) -> Result<()> {
    const BYTES: usize = 256 << 20;
    let device = &bench.device;
    let mut ordinary: Vec<u8> = (0..BYTES).map(|place| (place % 251) as u8).collect();
    let (mut locked, mut array) = (HostArray::<u8>::zeros(device, BYTES)?, DeviceArray::<u8>::zeros(device, BYTES)?);
    locked.as_mut_slice().copy_from_slice(&ordinary);
    let time = |run: &mut dyn FnMut() -> clathra::Result<()>| bench.median(|| Ok(()), || Ok(run()?));

    let (up, slow_up) = (time(&mut || array.assign(&locked))?, time(&mut || array.assign(&ordinary))?);
    locked.as_mut_slice().fill(0);
    let (down, slow_down) =
        (time(&mut || array.read_into(locked.view_mut()))?, time(&mut || array.read_into(&mut ordinary))?);
    ensure!(locked.as_slice() == ordinary, "the copies differ");
    let fresh = time(&mut || array.to_vec().map(drop))?;
    for (name, seconds, locked) in
        [("upload", slow_up, up), ("download", slow_down, down), ("download to new memory", fresh, down)]
    {
        let rate = format!("{:.1} GB/s", BYTES as f64 / seconds / 1e9);
        bench.report(name, rate, seconds, moving(0), beside("page-locked memory", locked));
    }

    // A kernel that takes about as long as the upload, on another stream.
    let (copying, computing) = (device.stream()?, device.stream()?);
    let groups = if bench.is_gpu() { 8 * device.properties().compute_units } else { 1 };
    let mut x = DeviceArray::<f32>::zeros(device, 64 * groups)?;
    let kernel = device.compile(&Source::new("count.cl", KERNELS))?.kernel("churn", 64)?;
    let mut churn = kernel.prepare(groups, args![&mut x, 100_000i32])?;
    // SAFETY: there is one value for each work-item, and no other work uses them.
    let trial = unsafe { churn.launch_timed().and_then(|_| churn.launch_timed()) }?;
    churn.set("rounds", (1e5 * up / trial.as_secs_f64()) as i32)?;
    let mut runs = Vec::new();
    for _ in 0..5 {
        // SAFETY: as above.
        let (launch, upload) = (unsafe { churn.launch_on(&computing) }?, copying.upload(locked, &mut array)?);
        let (kernel, copy) = (launch.interval()?, upload.event().interval()?);
        locked = upload.wait()?;
        let together = kernel.end.max(copy.end) - kernel.start.min(copy.start);
        runs.push((together, (kernel.end - kernel.start) + (copy.end - copy.start)));
    }
    runs.sort_unstable();
    let (together, in_turn) = runs[runs.len() / 2];
    bench.report(
        "upload beside a kernel",
        "by event times",
        together.as_secs_f64(),
        moving(0),
        beside("the two in turn", in_turn.as_secs_f64()),
    );
    Ok(())
}

fn algebra(bench: &Bench) -> Result<()> {
    let (device, length) = (&bench.device, if bench.is_gpu() { 1 << 28 } else { 1 << 25 });
    let mut random = Random(1);
    let block: Vec<f32> = (0..1 << 16).map(|_| random.uniform(-1.0, 1.0) as f32).collect();
    let x = DeviceArray::from_host(device, &block.repeat(length / block.len()))?;
    let (y, mut z, mut result) =
        (x.try_clone()?, DeviceArray::<f32>::zeros(device, length)?, DeviceScalar::new(device, 0.0f32)?);
    let squares = block.iter().map(|&x| f64::from(x * x)).sum::<f64>() * (length / block.len()) as f64;
    let time = |name, arrays: usize, run: &mut dyn FnMut() -> clathra::Result<()>| {
        bench
            .median(|| Ok(()), || Ok(run()?))
            .map(|seconds| bench.report(name, "", seconds, moving(4 * arrays * length), json!({})))
    };
    let check = |found: f32, expected: f64| {
        ensure!((f64::from(found) / expected - 1.0).abs() < 1e-4, "{found} in place of {expected}");
        Ok(())
    };

    let mut vectors = VectorAlgebra::new(device)?;
    let mut axpy =
        Elementwise::new(device, "float* z, float a, const float* x, const float* y", "z[i] = a * x[i] + y[i]")?;
    let mut sum = Reduction::new(device, "const float* x", "x[i] * x[i]", "a + b", "0")?;
    // SAFETY: only element i is touched.
    unsafe {
        time("element-wise a x + y", 3, &mut || axpy.run(args![&mut z, 2.0f32, &x, &y]))?;
        time("reduction of x x", 1, &mut || sum.run_into(args![&z], &mut result))?;
    }
    check(result.get()?, 9.0 * squares)?;
    time("linear combination", 3, &mut || vectors.combine(&mut z, 3.0, &x, 2.0, &y))?;
    time("dot product", 2, &mut || vectors.dot(&mut result, &x, &z))?;
    check(result.get()?, 5.0 * squares)?;
    time("norm", 1, &mut || vectors.norm(&mut result, &x))?;
    check(result.get()?, squares.sqrt())
}

fn main() -> Result<()> {
    let bench = Bench::new()?;
    type Part = fn(&Bench) -> Result<()>;
    let parts: [(&str, Part); 3] = [("launches", launches), ("transfers", transfers), ("algebra", algebra)];
    parts.into_iter().filter(|(name, _)| bench.wants(name)).try_for_each(|(_, part)| part(&bench))
}
