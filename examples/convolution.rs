//! Blurs an image and finds its edges, with the two layers chained on the device.

use clathra::conv::Convolution;
use clathra::ndarray::{Array4, array, s};
use clathra::{Base, Device};

fn main() -> anyhow::Result<()> {
    let square =
        Array4::from_shape_fn((1, 1, 12, 12), |(_, _, y, x)| f32::from((4..8).contains(&y) && (4..8).contains(&x)));
    let sobel = array![[[[-1.0, 0.0, 1.0], [-2.0, 0.0, 2.0], [-1.0, 0.0, 1.0]]]];

    let compiled = Base::new(&Device::best()?, Convolution::new().pads([1; 4]))?;
    let mut blur = compiled.load(&Array4::from_elem((1, 1, 3, 3), 1.0 / 9.0))?.pin(square.dim())?;
    let mut edges = compiled.load(&sobel)?.pin(blur.output().raw_dim())?;

    let result = edges.run(blur.run(&square)?)?.to_host()?;
    println!("{:5.1}", result.slice(s![0, 0, 2..10, 1..11]));
    Ok(())
}
