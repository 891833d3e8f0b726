//! Runs a ResNet block twice: two layers with fused bias, residual and ReLU, and all arrays stay on the device.

use anyhow::ensure;
use clathra::conv::{Activation, Convolution, Filters, Input, Padding};
use clathra::ndarray::Array4;
use clathra::{Base, Device, DeviceArray};

const CHANNELS: usize = 64;

fn main() -> anyhow::Result<()> {
    let (device, shape) = (Device::best()?, (2, CHANNELS, 28, 28));
    let mean = Array4::from_elem((CHANNELS, CHANNELS, 3, 3), 1.0 / (9 * CHANNELS) as f32);

    let compiled = Base::new(&device, Convolution::new().padding(Padding::Same).activation(Activation::Relu))?;
    let mut first = compiled.load(Filters::new(&mean).bias(&[-0.5; CHANNELS]))?.pin(shape)?;
    let mut second = compiled.load(&mean)?.pin(shape)?;

    let mut x = DeviceArray::from_host(&device, &Array4::ones(shape))?;
    let mut y = DeviceArray::zeros(&device, shape)?;
    for _ in 0..2 {
        // y = relu(second(relu(first(x))) + x)
        second.run_into(Input::new(first.run(&x)?).residual(&x), &mut y)?;
        std::mem::swap(&mut x, &mut y);
    }

    // Away from the edges, a block turns a constant c into 2 c - 0.5.
    let middle = x.to_host()?[[0, 0, 14, 14]];
    ensure!((middle - 2.5).abs() < 1e-4, "the middle is {middle}");
    println!("{middle:.3} in the middle, with {}", second.plan());
    Ok(())
}
