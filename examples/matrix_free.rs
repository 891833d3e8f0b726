//! Solves Poisson's equation on a square, with a stencil kernel in place of a matrix.

use std::f64::consts::PI;

use clathra::driver::Source;
use clathra::sparse::{self, Operator, Options, System};
use clathra::{Device, args};

const SIDE: usize = 128;
const LAPLACIAN: &str = "
    kernel void minus_laplacian(global double* result, global const double* u) {
        int x = get_global_id(0), y = get_global_id(1), i = y * SIDE + x;
        double around = (x > 0 ? u[i - 1] : 0) + (x < SIDE - 1 ? u[i + 1] : 0) +
                        (y > 0 ? u[i - SIDE] : 0) + (y < SIDE - 1 ? u[i + SIDE] : 0);
        result[i] = (4 * u[i] - around) * (SIDE + 1) * (SIDE + 1);
    }";

fn main() -> anyhow::Result<()> {
    let device = Device::best()?;
    let program = device.compile(&Source::new("laplacian.cl", LAPLACIAN).define("SIDE", SIDE))?;
    let mut stencil = program.kernel("minus_laplacian", (32, 4))?;
    // SAFETY: the grid is SIDE x SIDE, which is the length of the solver's vectors.
    let operator = Operator::new(move |u, result| Ok(unsafe { stencil.launch_items((SIDE, SIDE), args![result, u]) }?));

    // The solution u = x (1 - x) sin(pi y) is 0 on the edges.
    let places = (0..SIDE * SIDE).map(|i| [i % SIDE, i / SIDE].map(|line| (line + 1) as f64 / (SIDE + 1) as f64));
    let (exact, b): (Vec<f64>, Vec<f64>) =
        places.map(|[x, y]| (x * (1.0 - x) * (PI * y).sin(), (2.0 + PI * PI * x * (1.0 - x)) * (PI * y).sin())).unzip();
    let solution = sparse::solve(&device, System::matrix_free(SIDE * SIDE, operator), &b, Options::new())?;

    let error = solution.x.iter().zip(exact).map(|(found, exact)| (found - exact).abs()).fold(0.0, f64::max);
    println!("{} iterations, and at most {error:.1e} from the exact solution", solution.report.iterations);
    anyhow::ensure!(error < 1e-5, "that is more than the grid explains");
    Ok(())
}
