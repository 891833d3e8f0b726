//! Long calls that the caller ends.

use clathra::driver::interruptible;
use clathra::sparse::{ConjugateGradient, CsrMatrix, Multigrid, Options, Shape, System};
use clathra::{Base, anyhow};

use crate::common::{Refusal, assert_refused, device};

#[test]
fn an_interrupted_solver_works_again() {
    let stop = || anyhow::bail!("stop now");
    let links = (1..2000).flat_map(|row| [(row, row - 1, -1.0), (row - 1, row, -1.0)]);
    let matrix = CsrMatrix::from_triplets(2000, 2000, links.chain((0..2000).map(|row| (row, row, 2.5)))).unwrap();
    let (compiled, b) = (Base::new(device(), ConjugateGradient::new()).unwrap(), vec![1.0; 2000]);

    let multigrid = System::new(&matrix).preconditioner(Multigrid::new());
    assert_refused(interruptible(stop, || compiled.load(multigrid)), Refusal::Callback, &["stop now"]);
    let mut solver = compiled.load(&matrix).unwrap().pin(Shape::vector()).unwrap();
    assert_refused(interruptible(stop, || solver.run(&b, Options::new())), Refusal::Callback, &["stop now"]);
    assert!(solver.run(&b, Options::new()).unwrap().relative_residual <= 1e-8);
}
