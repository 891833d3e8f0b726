//! Measures the device's memory bandwidth and arithmetic rates, against which the other benchmarks are set.

mod common;

use anyhow::Result;
use clathra::{DeviceArray, Real, ocl};
use common::Bench;
use common::random::Random;
use serde_json::json;

const ROUNDS: usize = 4096;

/// Bytes read and floating-point operations done in a second.
fn rates<T: Real>(bench: &Bench) -> Result<(f64, f64)> {
    let (device, properties) = (&bench.device, bench.device.properties());
    let (vector_bytes, group_size, pieces, chains, bytes) = if bench.is_gpu() {
        (16, 256, 16, 4, 2 << 30)
    } else {
        (4 * properties.vector_width_f32.max(4), 1, 4096, 12, 1 << 29)
    };
    let (width, bytes) = (vector_bytes / size_of::<T>(), properties.max_allocation_bytes.min(bytes) as usize);
    let mut random = Random(1);
    let block: Vec<T> = (0..1 << 16).map(|_| T::from_f64(random.uniform(0.1, 0.9))).collect();
    let data = DeviceArray::from_host(device, &block.repeat(bytes / size_of_val(&block[..])))?;
    let sums = DeviceArray::<T>::zeros(device, width)?;

    let program = ocl::Program::builder()
        .source(include_str!("limits.cl"))
        .cmplr_opt(format!("-Dlanes={}{width}", if T::BITS == 64 { "double" } else { "float" }))
        .cmplr_def("PIECES", pieces as i32)
        .cmplr_def("ROUNDS", ROUNDS as i32)
        .cmplr_def("CHAINS", chains as i32)
        .build(&device.queue().context())?;
    let time = |name, items: usize| -> Result<f64> {
        let mut builder = ocl::Kernel::builder();
        builder
            .program(&program)
            .name(name)
            .queue(device.queue().clone())
            .global_work_size(items)
            .local_work_size(group_size);
        // SAFETY: both buffers hold what the kernels read, as vectors, which `ocl`'s check does not allow.
        let kernel = unsafe { builder.disable_arg_type_check() }.arg(sums.buffer()).arg(data.buffer()).build()?;
        // SAFETY: the launches stay within `data`.
        bench.median(|| Ok(()), || Ok(unsafe { kernel.enq() }?))
    };
    let readers = data.len() / (width * pieces * group_size) * group_size;
    let workers = properties.compute_units * if bench.is_gpu() { 32 * group_size } else { 1024 };
    let bandwidth = (readers * pieces * vector_bytes) as f64 / time("read_memory", readers)?;
    Ok((bandwidth, (2 * workers * ROUNDS * chains * width) as f64 / time("multiply_add", workers)?))
}

fn main() -> Result<()> {
    let bench = Bench::new()?;
    let (bandwidth, single) = rates::<f32>(&bench)?;
    let double = if bench.device.properties().has_f64 { rates::<f64>(&bench)?.1 } else { 0.0 };
    let (device, is_gpu, units) = (bench.device.to_string(), bench.is_gpu(), bench.device.properties().compute_units);
    println!(
        "{}",
        json!({"device": device, "is_gpu": is_gpu, "units": units, "bandwidth": bandwidth, "flops": {"32": single, "64": double}})
    );
    Ok(())
}
