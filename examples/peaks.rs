//! Finds a pulse in each series of a batch, with a threshold for each.

use clathra::ndarray::Array2;
use clathra::num_complex::Complex32;
use clathra::peaks::{Mode, Peaks, Shape};
use clathra::{Base, Device};

fn main() -> anyhow::Result<()> {
    let (rows, length) = (3, 100_000);
    let series = Array2::from_shape_fn((rows, length), |(row, index)| {
        let from_pulse = (index as f32 - 20_000.0 * (row + 1) as f32) / 300.0;
        Complex32::from_polar(1.0 + 7.0 * (-from_pulse * from_pulse).exp(), 0.1 * index as f32)
    });

    let compiled = Base::new(&Device::best()?, Peaks::new().mode(Mode::Findchirp))?;
    let mut peaks = compiled.pin(Shape::new(length, 4096).rows(rows))?;
    for trigger in peaks.run(&series, &[5.5, 5.5, 9.0])? {
        println!("row {}, sample {}: magnitude {:.2}", trigger.row, trigger.index, trigger.value.norm());
    }
    Ok(())
}
