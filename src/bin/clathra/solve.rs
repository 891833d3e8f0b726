//! `clathra solve`: reads a matrix and right-hand sides, and solves by a Krylov method.

use std::num::NonZeroUsize;
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow, ensure};
use clap::ValueEnum;
use clathra::io::{self, Matrix, Vectors};
use clathra::ndarray::{Array2, Ix2};
use clathra::num_complex::{Complex32, Complex64};
use clathra::sparse::{CsrMatrix, Method, Multigrid, Options, Preconditioner, Report, Shape, Solver, Status, System};
use clathra::{Base, DeviceArray, Value};

use super::output::{Outcome, about};
use super::{Common, Precision, Progress};

/// Iterations between two progress reports, each of which waits for the device.
const PROGRESS_INTERVAL: usize = 100;

#[derive(clap::Args)]
#[command(allow_negative_numbers = true)]
pub struct Arguments {
    /// A Matrix Market file, an archive from scipy.sparse.save_npz, or a dense .npy array
    matrix: PathBuf,
    /// The right-hand side, or one in each column, as .npy, Matrix Market or text [default: ones]
    #[arg(long, value_name = "FILE")]
    rhs: Option<PathBuf>,
    /// cg, minres, bicgstab, gmres, or auto, which chooses from the matrix and moves on to a sturdier method if one
    /// fails
    #[arg(long, default_value_t)]
    method: Method,
    /// The steps after which gmres restarts [default: 30]
    #[arg(long, value_name = "N")]
    restart: Option<NonZeroUsize>,
    /// The preconditioner
    #[arg(long, value_enum, default_value = "jacobi")]
    precond: Precond,
    /// The rows in a block of block-jacobi [default: 6]
    #[arg(long, value_name = "N")]
    block_size: Option<usize>,
    /// The steps of chebyshev [default: 4]
    #[arg(long, value_name = "N")]
    degree: Option<usize>,
    /// For amg: near-null vectors, such as rigid-body modes, in any format of --rhs [default: ones]
    #[arg(long, value_name = "FILE")]
    near_null: Option<PathBuf>,
    /// For amg: an entry also counts as weak below this fraction of sqrt(a_ii a_jj); anisotropy needs no setting
    #[arg(long, value_name = "S")]
    strength: Option<f64>,
    /// Add the residual after each iteration to the report
    #[arg(long)]
    history: bool,
    /// The initial guess for each right-hand side, in any format of --rhs [default: zeros]
    #[arg(long, value_name = "FILE")]
    x0: Option<PathBuf>,
    /// The tolerance relative to |b|, without penalised rows [default: 1e-8, or 1e-5 in f32]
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

/// Refuses values that all round to 0 in `T`, or of which one overflows, since that would be another system.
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

struct Job<'a> {
    arguments: &'a Arguments,
    common: &'a Common,
    progress: &'a Progress,
    rhs: Option<Vectors>,
    guess: Option<Vectors>,
}

pub fn run(arguments: &Arguments, common: &Common, progress: &Progress) -> Result<Outcome> {
    progress.stage("reading the matrix");
    match io::read_matrix(&arguments.matrix)? {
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
        [&arguments.rhs, &arguments.x0].map(|path| path.as_deref().map(|path| io::read_vectors(path, matrix.rows())));
    let job = Job { arguments, common, progress, rhs: rhs.transpose()?, guess: guess.transpose()? };
    if let Some((guess, path)) = job.guess.as_ref().zip(arguments.x0.as_ref()) {
        let (needed, found) = (job.rhs.as_ref().map_or(1, Vectors::count), guess.count());
        ensure!(
            needed == found,
            "{}: one guess for each of the {needed} right-hand sides was expected, but there are {found}",
            path.display()
        );
    }
    let is_complex = M::IS_COMPLEX || job.rhs.iter().chain(&job.guess).any(Vectors::is_complex);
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

    fn options<'a, T: Value>(&'a self, guess: Option<&'a DeviceArray<T, Ix2>>) -> Options<'a, T> {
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
                let vectors = near_null.as_ref().map(|path| io::read_vectors(path, rows)?.to_rows()).transpose()?;
                let vectors = vectors.map(Array2::reversed_axes);
                vectors.iter().fold(Multigrid::new().strength(strength.unwrap_or(0.0)), Multigrid::near_null).into()
            }
        })
    }

    fn solve<T: Value>(&self, matrix: &CsrMatrix<T>) -> Result<Outcome> {
        self.progress.stage("solving");
        let (device, path) = (self.common.device()?, &self.arguments.matrix);
        let system = System::new(matrix).preconditioner(self.preconditioner(matrix.rows())?);
        let Arguments { method, restart, .. } = *self.arguments;
        ensure!(
            restart.is_none() || matches!(method, Method::Auto | Method::Gmres),
            "--restart needs --method gmres or auto"
        );
        let settings = restart.map(NonZeroUsize::get).into_iter().fold(Solver::new().method(method), Solver::restart);
        let resident = Base::new(&device, settings)?.load(system).map_err(about(path))?;
        let b = self.rhs.as_ref().map_or_else(|| Ok(Array2::ones((1, matrix.rows()))), Vectors::to_rows)?;
        let (count, b) = (b.nrows(), DeviceArray::from_host(&device, &b)?);
        let mut solver = resident.pin(Shape::vectors(count))?;
        let guess = self.guess.as_ref().map(Vectors::to_rows).transpose()?;
        let guess = guess.map(|guess| DeviceArray::from_host(&device, &guess)).transpose()?;

        let mut result = None;
        let time = solver.time(self.common.repeat.get(), |solver| {
            result = Some(match solver.run_many(&b, self.options(guess.as_ref())) {
                Ok(reports) => (reports, None),
                Err(error) => match error.failure() {
                    Some(failure) => (failure.reports().to_vec(), Some(error)),
                    None => return Err(error),
                },
            });
            Ok(())
        })?;
        let (reports, error) = result.ok_or_else(|| anyhow!("the solver did not run"))?;
        let mut outcome = Outcome::new(device.name(), solver.plan(), time);
        if let levels @ [finest, ..] = &resident.levels()[..] {
            let complexity =
                levels.iter().map(|level| level.entries).sum::<usize>() as f64 / finest.entries.max(1) as f64;
            outcome = outcome.fact("levels", levels.len()).fact("operator_complexity", complexity);
        }
        if self.arguments.history {
            outcome = match &reports[..] {
                [report] => outcome.fact("history", report.history.clone()),
                _ => outcome.fact("history", reports.iter().map(|report| report.history.clone()).collect::<Vec<_>>()),
            };
        }
        let (outcome, x) = (summarise(outcome, &reports), solver.solutions()?.to_host()?);
        let outcome = match self.rhs.as_ref().filter(|rhs| rhs.count() > 1) {
            None => outcome.matrix(x.into_flat()),
            Some(rhs) => {
                outcome.fact("right_hand_sides", count).matrix(if rhs.are_columns() { x.reversed_axes() } else { x })
            }
        };
        Ok(outcome.failure(error.map(about(path))))
    }
}

/// Adds the reports to the outcome. For several right-hand sides, that is the status of the first that failed, the
/// methods of the one that tried the most, and the largest of each number.
fn summarise(outcome: Outcome, reports: &[Report]) -> Outcome {
    let failed = reports.iter().map(|report| report.status).find(|&status| status != Status::Converged);
    let largest =
        |number: fn(&Report) -> Option<f64>| reports.iter().filter_map(number).map(f64::abs).max_by(f64::total_cmp);
    let longest = reports.iter().max_by_key(|report| report.earlier_methods.len());
    let mut outcome = outcome.fact("method", longest.map(|report| report.method.to_string()));
    if let Some(earlier @ [_, ..]) = longest.map(|report| &report.earlier_methods[..]) {
        outcome = outcome.fact("earlier_methods", Vec::from_iter(earlier.iter().map(Method::to_string)));
    }
    let outcome = outcome
        .fact("status", failed.unwrap_or(Status::Converged).to_string())
        .fact("iterations", reports.iter().map(|report| report.iterations).max())
        .fact("residual", largest(|report| Some(report.residual)))
        .fact("relative_residual", largest(|report| Some(report.relative_residual)));
    let condensed = largest(|report| report.condensed_relative_residual);
    let outcome =
        condensed.into_iter().fold(outcome, |outcome, value| outcome.fact("condensed_relative_residual", value));
    outcome.fact("true_residuals", reports.iter().map(|report| report.true_residuals).max())
}
