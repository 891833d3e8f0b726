//! Heat spreading along a rod: each implicit time step is one solve, started from the step before.

use clathra::sparse::{ConjugateGradient, CsrMatrix, Options, Shape};
use clathra::{Base, Device, DeviceArray};

fn main() -> anyhow::Result<()> {
    let (cells, diffusion) = (1001, 50.0);
    let diagonal = (0..cells).map(|cell| (cell, cell, 1.0 + 2.0 * diffusion));
    let neighbours = (1..cells).flat_map(|cell| [(cell, cell - 1, -diffusion), (cell - 1, cell, -diffusion)]);
    let matrix = CsrMatrix::from_triplets(cells, cells, diagonal.chain(neighbours))?;

    let device = Device::best()?;
    let mut solver = Base::new(&device, ConjugateGradient::<f64>::new())?.load(&matrix)?.pin(Shape::vector())?;
    let hot_spot: Vec<f64> = (0..cells).map(|cell| if cell == cells / 2 { 1000.0 } else { 0.0 }).collect();
    let mut temperature = DeviceArray::from_host(&device, &hot_spot)?;
    for step in 1..=5 {
        let report = solver.run(&temperature, Options::new().rtol(1e-10).warm_start())?;
        temperature.assign(solver.solution())?;
        println!(
            "step {step}: {} iterations, {:.2} in the middle",
            report.iterations,
            temperature.to_vec()?[cells / 2]
        );
    }
    Ok(())
}
