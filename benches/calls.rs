//! Pinned calls on problems so small that only their fixed cost counts, from host arrays to results on the host.
//! `from_python.py` makes the same calls through the Python package.

mod common;

use anyhow::Result;
use clathra::Base;
use clathra::conv::Convolution;
use clathra::matched_filter::{Bank, MatchedFilter, Search};
use clathra::ndarray::{Array2, Array4};
use clathra::num_complex::Complex32;
use clathra::peaks::{self, Peaks};
use clathra::sparse::{self, ConjugateGradient, CsrMatrix, Options};
use clathra::xray::{Atom, Crystal, StructureFactors, UnitCell};
use common::{Bench, Floor};

fn main() -> Result<()> {
    let bench = Bench::new()?;
    let device = &bench.device;
    let time = |name, call: &mut dyn FnMut() -> clathra::Result<()>| -> Result<()> {
        let seconds = bench.median_of(|| {
            let start = std::time::Instant::now();
            Ok(call().map(|()| start.elapsed())?)
        })?;
        bench.report(name, "", seconds, Floor { bytes: 0, flops: 0, bits: 32 }, serde_json::Value::Null);
        Ok(())
    };

    let series = vec![Complex32::ONE; 129];
    let mut finder = Base::new(device, Peaks::new())?.pin(peaks::Shape::new(129, 16))?;
    time("Peaks.run", &mut || finder.run(&series, 5.5).map(drop))?;

    let (templates, psd) = (Array2::from_elem((1, 129), Complex32::ONE), [1.0f32; 129]);
    let resident = Base::new(device, MatchedFilter::new(1.0, 0.0))?.load(Bank::new(&templates, &psd))?;
    let mut filter = resident.pin(Search::new(16).range(0..256))?;
    time("MatchedFilter.run", &mut || filter.run(&series, 99.0).map(drop))?;

    let (image, weights) = (Array4::ones((1, 4, 8, 8)), Array4::ones((4, 4, 3, 3)));
    let mut layer = Base::new(device, Convolution::new())?.load(&weights)?.pin(image.dim())?;
    time("Conv2d", &mut || layer.run(&image)?.to_host().map(drop))?;

    let crystal = Crystal::from_symbol(UnitCell::cubic(9.0)?, "P 1")?;
    let resident = Base::new(device, StructureFactors::<f64>::new(&crystal))?.load(&[Atom::new("C", [0.0; 3])])?;
    let mut factors = resident.pin(&[[1, 2, 3]])?;
    time("StructureFactors.run", &mut || factors.run()?.to_vec().map(drop))?;

    let matrix = CsrMatrix::from_triplets(2, 2, [(0, 0, 4.0), (0, 1, 1.0), (1, 0, 1.0), (1, 1, 3.0)])?;
    let mut solver = Base::new(device, ConjugateGradient::new())?.load(&matrix)?.pin(sparse::Shape::vector())?;
    time("Solver.solve", &mut || {
        solver.run(&[6.0, 7.0], Options::new()).and_then(|_| solver.solution().to_vec()).map(drop)
    })
}
