//! `clathra solve`.

use std::ops::ControlFlow;
use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow, ensure};
use clap::ValueEnum;
use clathra::io::{self, Matrix};
use clathra::ndarray::{Array2, Axis, IxDyn};
use clathra::num_complex::{Complex32, Complex64};
use clathra::sparse::{ConjugateGradient, CsrMatrix, Multigrid, Options, Preconditioner, Shape, System};
use clathra::{Base, DeviceArray, Value};

use crate::output::{Outcome, about};
use crate::{Common, Precision, Progress};

/// Each report waits for the device.
const PROGRESS_INTERVAL: usize = 100;

#[derive(clap::Args)]
#[command(allow_negative_numbers = true)]
pub struct Arguments {
    /// A Matrix Market file
    matrix: PathBuf,
    /// The right-hand side, as .npy or Matrix Market [default: ones]
    #[arg(long, value_name = "FILE")]
    rhs: Option<PathBuf>,
    /// The preconditioner
    #[arg(long, value_enum, default_value = "jacobi")]
    precond: Precond,
    /// The rows in a block of block-jacobi [default: 6]
    #[arg(long, value_name = "N")]
    block_size: Option<usize>,
    /// The steps of chebyshev [default: 4]
    #[arg(long, value_name = "N")]
    degree: Option<usize>,
    /// For amg: a .npy array whose columns the matrix leaves small, such as rigid-body modes [default: ones]
    #[arg(long, value_name = "FILE")]
    near_null: Option<PathBuf>,
    /// For amg: keep unknowns apart whose coupling is weaker than this; about 0.05 suits anisotropic problems
    #[arg(long, value_name = "S")]
    strength: Option<f64>,
    /// Add the residual after each iteration to the report
    #[arg(long)]
    history: bool,
    /// The initial guess, as .npy or Matrix Market [default: zeros]
    #[arg(long, value_name = "FILE")]
    x0: Option<PathBuf>,
    /// The tolerance relative to |b| [default: 1e-8, or 1e-5 in f32]
    #[arg(long, value_name = "R")]
    rtol: Option<f64>,
    /// The absolute tolerance
    #[arg(long, value_name = "A", default_value_t)]
    atol: f64,
    /// The iteration limit [default: ten for each row]
    #[arg(long, value_name = "N")]
    max_iterations: Option<usize>,
    /// Replace the iteration's residual by b - Ax every K iterations
    #[arg(long, value_name = "K")]
    replace_residual: Option<usize>,
    /// The precision of the solve; f32 rounds the matrix and b first
    #[arg(long, value_enum, default_value = "f64")]
    precision: Precision,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Precond {
    Jacobi,
    None,
    BlockJacobi,
    Chebyshev,
    Amg,
}

/// A vector from a file, before the precision is known.
struct Vector<'a> {
    path: &'a Path,
    values: Vec<Complex64>,
    is_complex: bool,
}

impl<'a> Vector<'a> {
    fn read(path: &'a Path, rows: usize) -> Result<Self> {
        Ok(match io::read_vector(path, rows)? {
            io::Vector::Real(values) => {
                Self { path, values: values.into_iter().map(Value::to_complex).collect(), is_complex: false }
            }
            io::Vector::Complex(values) => Self { path, values, is_complex: true },
        })
    }

    fn narrow<T: Value>(&self) -> Result<Vec<T>> {
        check_range::<T>(self.path, self.values.iter().copied())?;
        Ok(self.values.iter().map(|&value| T::from_complex(value)).collect())
    }
}

/// Values that all round to 0, or one that overflows, would make it another system.
fn check_range<T: Value>(path: &Path, values: impl Iterator<Item = Complex64>) -> Result<()> {
    let greatest =
        values.filter(|value| value.is_finite()).map(|value| value.re.abs().max(value.im.abs())).fold(0.0, f64::max);
    let rounded = T::from_complex(greatest.into()).to_complex().re;
    ensure!(
        (rounded - greatest).abs() <= 1e-6 * greatest,
        "{}: values of size {greatest:e} are outside the range of f32; scale them, or use f64",
        path.display()
    );
    Ok(())
}

/// Vectors of `rows` values as columns, whichever way the file has them.
fn read_columns<T: Value>(path: &Path, rows: usize) -> Result<Array2<T>> {
    let array = io::read_npy(path)?.to_array::<T, IxDyn>()?;
    let columns = match *array.shape() {
        [found] if found == rows => array.insert_axis(Axis(1)),
        [found, _] if found == rows => array,
        [_, found] if found == rows => array.reversed_axes(),
        ref shape => {
            return Err(anyhow!(
                "{}: vectors of {rows} values were expected, but the shape is {shape:?}",
                path.display()
            ));
        }
    };
    Ok(columns.into_dimensionality()?)
}

struct Job<'a> {
    arguments: &'a Arguments,
    common: &'a Common,
    progress: &'a Progress,
    rhs: Option<Vector<'a>>,
    guess: Option<Vector<'a>>,
}

pub fn run(arguments: &Arguments, common: &Common, progress: &Progress) -> Result<Outcome> {
    progress.stage("reading the matrix");
    match io::read_matrix_market(&arguments.matrix)? {
        Matrix::Real(matrix) => run_with(arguments, common, progress, &matrix),
        Matrix::Complex(matrix) => run_with(arguments, common, progress, &matrix),
    }
}

fn run_with<M: Value>(
    arguments: &Arguments,
    common: &Common,
    progress: &Progress,
    matrix: &CsrMatrix<M>,
) -> Result<Outcome> {
    let [rhs, guess] =
        [&arguments.rhs, &arguments.x0].map(|path| path.as_deref().map(|path| Vector::read(path, matrix.rows())));
    let job = Job { arguments, common, progress, rhs: rhs.transpose()?, guess: guess.transpose()? };
    let is_complex = M::IS_COMPLEX || job.rhs.iter().chain(&job.guess).any(|vector| vector.is_complex);
    match (is_complex, arguments.precision) {
        (false, Precision::F64) => job.solve(&job.narrow::<M, f64>(matrix)?),
        (false, Precision::F32) => job.solve(&job.narrow::<M, f32>(matrix)?),
        (true, Precision::F64) => job.solve(&job.narrow::<M, Complex64>(matrix)?),
        (true, Precision::F32) => job.solve(&job.narrow::<M, Complex32>(matrix)?),
    }
}

impl Job<'_> {
    fn narrow<M: Value, T: Value>(&self, matrix: &CsrMatrix<M>) -> Result<CsrMatrix<T>> {
        check_range::<T>(&self.arguments.matrix, matrix.values().iter().map(|value| value.to_complex()))?;
        for diagonal in (0..matrix.rows()).map(|row| matrix.get(row, row).to_complex()) {
            check_range::<T>(&self.arguments.matrix, [diagonal].into_iter())?;
        }
        Ok(matrix.map(|value| T::from_complex(value.to_complex())))
    }

    fn options<'a, T: Value>(&'a self, guess: Option<&'a DeviceArray<T>>) -> Options<'a, T> {
        let Arguments { rtol, atol, max_iterations, replace_residual, .. } = *self.arguments;
        let mut options = Options::new().atol(atol).history(self.arguments.history);
        options = rtol.into_iter().fold(options, Options::rtol);
        options = max_iterations.into_iter().fold(options, Options::max_iterations);
        options = replace_residual.into_iter().fold(options, Options::replace_residual_every);
        options = guess.into_iter().fold(options, Options::initial_guess);
        if !self.progress.is_shown() {
            return options;
        }
        options.progress(PROGRESS_INTERVAL, |now| {
            self.progress
                .stage(format!("iteration {}, relative residual {:.1e}", now.iterations, now.relative_residual));
            Ok(ControlFlow::Continue(()))
        })
    }

    fn preconditioner<T: Value>(&self, rows: usize) -> Result<Preconditioner<T>> {
        let Arguments { precond, block_size, degree, ref near_null, strength, .. } = *self.arguments;
        ensure!(block_size.is_none() || precond == Precond::BlockJacobi, "--block-size needs --precond block-jacobi");
        ensure!(degree.is_none() || precond == Precond::Chebyshev, "--degree needs --precond chebyshev");
        ensure!(near_null.is_none() || precond == Precond::Amg, "--near-null needs --precond amg");
        ensure!(strength.is_none() || precond == Precond::Amg, "--strength needs --precond amg");
        Ok(match precond {
            Precond::Jacobi => Preconditioner::Jacobi,
            Precond::None => Preconditioner::None,
            Precond::BlockJacobi => Preconditioner::BlockJacobi(block_size.unwrap_or(6)),
            Precond::Chebyshev => Preconditioner::Chebyshev(degree.unwrap_or(4)),
            Precond::Amg => {
                let vectors = near_null.as_deref().map(|path| read_columns(path, rows)).transpose()?;
                vectors.iter().fold(Multigrid::new().strength(strength.unwrap_or(0.0)), Multigrid::near_null).into()
            }
        })
    }

    fn solve<T: Value>(&self, matrix: &CsrMatrix<T>) -> Result<Outcome> {
        self.progress.stage("solving");
        let (device, path) = (self.common.device()?, &self.arguments.matrix);
        let system = System::new(matrix).preconditioner(self.preconditioner(matrix.rows())?);
        let resident = Base::new(&device, ConjugateGradient::new())?.load(system).map_err(about(path))?;
        let mut solver = resident.pin(Shape::vector())?;
        let b = self.rhs.as_ref().map_or_else(|| Ok(vec![T::one(); matrix.rows()]), Vector::narrow)?;
        let b = DeviceArray::from_host(&device, &b)?;
        let guess = self.guess.as_ref().map(Vector::narrow).transpose()?;
        let guess = guess.map(|guess| DeviceArray::from_host(&device, &guess)).transpose()?;

        let mut ending = None;
        let time = solver.time(self.common.repeat.get(), |solver| {
            ending = Some(match solver.run(&b, self.options(guess.as_ref())) {
                Ok(report) => (report, None),
                Err(error) => match error.failure() {
                    Some(failure) => (failure.report().clone(), Some(error)),
                    None => return Err(error),
                },
            });
            Ok(())
        })?;
        let (report, error) = ending.ok_or_else(|| anyhow!("the solver did not run"))?;
        let mut outcome = Outcome::new(device.name(), solver.plan(), time);
        if let levels @ [finest, ..] = &resident.levels()[..] {
            let complexity =
                levels.iter().map(|level| level.entries).sum::<usize>() as f64 / finest.entries.max(1) as f64;
            outcome = outcome.fact("levels", levels.len()).fact("operator_complexity", complexity);
        }
        if self.arguments.history {
            outcome = outcome.fact("history", report.history);
        }
        Ok(outcome
            .fact("status", report.status.to_string())
            .fact("iterations", report.iterations)
            .fact("residual", report.residual)
            .fact("relative_residual", report.relative_residual)
            .fact("true_residuals", report.true_residuals)
            .array(solver.solution().to_host()?)
            .failure(error.map(about(path))))
    }
}
