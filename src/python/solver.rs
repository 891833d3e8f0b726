//! The Krylov solvers.

use clathra::ndarray::{Ix1, IxDyn};
use clathra::num_complex::{Complex32, Complex64};
use clathra::sparse::{self, Multigrid, Options, Report, Step, System};
use clathra::{ArrayInput, Base, DeviceArray, Error, Pinned};
use numpy::{PyArray1, PyReadonlyArray2};
use pyo3::prelude::*;

use crate::arrays::{Input, Output, with_axes};
use crate::call::{InTurn, call};
use crate::device::Device;
use crate::errors::{exception, parse};
use crate::matrix::{
    ByValue, Entry, ForVectors, Matrix, any_value, each_value, host_operator, product_operator, zero_of,
};

/// A matrix, or a function of a vector.
#[derive(FromPyObject)]
enum Map {
    Matrix(Py<Matrix>),
    Function(Py<PyAny>),
}

enum Choice {
    None,
    Jacobi,
    BlockJacobi(usize),
    Chebyshev(usize),
    Multigrid { near_null: Option<Py<PyAny>>, strength: f64, smoothing_steps: usize, allow_single_precision: bool },
    Custom(Map),
}

#[pyclass(frozen, module = "clathra._core")]
pub struct Preconditioner(Choice);

#[pymethods]
impl Preconditioner {
    #[staticmethod]
    fn none() -> Self {
        Self(Choice::None)
    }

    #[staticmethod]
    fn jacobi() -> Self {
        Self(Choice::Jacobi)
    }

    #[staticmethod]
    fn block_jacobi(size: usize) -> Self {
        Self(Choice::BlockJacobi(size))
    }

    #[staticmethod]
    fn chebyshev(steps: usize) -> Self {
        Self(Choice::Chebyshev(steps))
    }

    #[staticmethod]
    fn multigrid(
        near_null: Option<Py<PyAny>>,
        strength: f64,
        smoothing_steps: usize,
        allow_single_precision: bool,
    ) -> Self {
        Self(Choice::Multigrid { near_null, strength, smoothing_steps, allow_single_precision })
    }

    #[staticmethod]
    fn custom(map: Map) -> Self {
        Self(Choice::Custom(map))
    }
}

impl Preconditioner {
    fn typed<T: Entry>(&self, py: Python<'_>, device: &clathra::Device) -> PyResult<sparse::Preconditioner<T>> {
        Ok(match &self.0 {
            Choice::None => sparse::Preconditioner::None,
            Choice::Jacobi => sparse::Preconditioner::Jacobi,
            Choice::BlockJacobi(size) => sparse::Preconditioner::BlockJacobi(*size),
            Choice::Chebyshev(steps) => sparse::Preconditioner::Chebyshev(*steps),
            Choice::Multigrid { near_null, strength, smoothing_steps, allow_single_precision } => {
                let mut multigrid = Multigrid::new().strength(*strength).smoothing_steps(*smoothing_steps);
                if let Some(vectors) = near_null {
                    multigrid = multigrid.near_null(vectors.extract::<PyReadonlyArray2<'_, T>>(py)?.as_array());
                }
                multigrid.allow_single_precision(*allow_single_precision).into()
            }
            Choice::Custom(Map::Function(function)) => {
                sparse::Preconditioner::Custom(host_operator(function.clone_ref(py)))
            }
            Choice::Custom(Map::Matrix(matrix)) => {
                let matrix = matrix.get();
                sparse::Preconditioner::Custom(call(py, || product_operator(device, matrix.typed()?))?)
            }
        })
    }
}

struct Typed<T: Entry> {
    solver: InTurn<ForVectors<sparse::Solver<T>>>,
    preconditioner: sparse::Preconditioner<T>,
}

/// rtol, atol and the iteration limit.
type Stopping = (Option<f64>, f64, Option<usize>);
/// Status, iterations, residual, relative residual and method.
type Row = (String, usize, f64, f64, String);

/// A function to call after every `interval` iterations and the last, with x or else with the relative residual.
#[derive(FromPyObject)]
struct Callback {
    function: Py<PyAny>,
    interval: usize,
    takes_x: bool,
}

#[pyclass(frozen, module = "clathra._core")]
pub struct Solver {
    device: clathra::Device,
    typed: any_value!(Typed),
    /// Whether an iteration calls Python. The solver then waits for each, and so makes no call that it does not need.
    calls_python: bool,
}

#[pymethods]
impl Solver {
    /// `like` is any array of the system's type.
    #[new]
    fn new(
        device: &Device,
        map: Map,
        size: usize,
        like: &Bound<'_, PyAny>,
        preconditioner: &Preconditioner,
        method: &str,
        restart: usize,
    ) -> PyResult<Self> {
        let (py, method) = (like.py(), parse(like.py(), method)?);
        let typed = each_value!(map zero_of(like)?, _ => {
            Typed::new(py, device, sparse::Solver::new().method(method).restart(restart), &map, size, preconditioner)?
        });
        let calls_python =
            matches!(map, Map::Function(_)) || matches!(preconditioner.0, Choice::Custom(Map::Function(_)));
        Ok(Self { device: (**device).clone(), typed, calls_python })
    }

    fn update(&self, py: Python<'_>, matrix: &Matrix) -> PyResult<()> {
        each_value!(&self.typed, typed => call(py, || typed.update(matrix)))
    }

    /// Takes new values for the loaded `matrix`, which are of its type.
    fn update_values(&self, matrix: &Matrix, values: &Bound<'_, PyAny>) -> PyResult<()> {
        each_value!(&self.typed, typed => {
            let (py, values) = (values.py(), Input::<_, Ix1>::new(&self.device, values)?);
            let values = values.get();
            call(py, || typed.update_values(matrix, values))
        })
    }

    /// Solves for `b`, which is a vector or has one a row. Whether that succeeds or not, `out` gets the best iterate.
    /// Returns a row for each vector, and the exception for a failed solve.
    fn solve<'py>(
        &self,
        b: &Bound<'py, PyAny>,
        guess: Option<&Bound<'py, PyAny>>,
        out: &Bound<'py, PyAny>,
        stopping: Stopping,
        callback: Option<Callback>,
    ) -> PyResult<(Vec<Row>, Option<Bound<'py, PyAny>>)> {
        let rows = |reports: &[Report]| {
            let row = |report: &Report| {
                let Report { status, iterations, residual, relative_residual, method, .. } = *report;
                (status.to_string(), iterations, residual, relative_residual, method.to_string())
            };
            reports.iter().map(row).collect()
        };
        match each_value!(&self.typed, typed => self.solve_as(typed, (b, guess), out, stopping, callback.as_ref()))? {
            Ok(reports) => Ok((rows(&reports), None)),
            Err(error) => {
                Ok((rows(error.failure().map_or(&[], |failure| failure.reports())), Some(exception(b.py(), &error)?)))
            }
        }
    }

    /// The rows and entries of multigrid's matrices.
    fn levels(&self, py: Python<'_>) -> PyResult<Vec<(usize, usize)>> {
        let levels = each_value!(&self.typed, typed => call(py, || typed.solver.with(|own| Ok(own.pinned.levels()))))?;
        Ok(levels.iter().map(|level| (level.rows, level.entries)).collect())
    }
}

impl Solver {
    /// The inner error is a solve that failed, and the outer any other.
    fn solve_as<T: Entry>(
        &self,
        typed: &Typed<T>,
        (b, guess): (&Bound<'_, PyAny>, Option<&Bound<'_, PyAny>>),
        out: &Bound<'_, PyAny>,
        (rtol, atol, limit): Stopping,
        callback: Option<&Callback>,
    ) -> PyResult<clathra::Result<Vec<Report>>> {
        let (py, b) = (b.py(), Input::<T, IxDyn>::new(&self.device, b)?);
        let guess = guess.map(|guess| Input::<T, IxDyn>::new(&self.device, guess)).transpose()?;
        let mut out = Output::<T, IxDyn>::new(&self.device, out)?;
        let (b, guess, out) = (b.get(), guess.as_ref().map(Input::get), out.get());
        call(py, || {
            typed.solver.with(|solver| {
                let (is_one, pinned) = (b.shape().len() == 1, solver.for_shape(b.shape())?);
                let options = rtol.into_iter().fold(Options::new().atol(atol), Options::rtol);
                let options = limit.into_iter().fold(options, Options::max_iterations);
                let options = guess.into_iter().fold(options, Options::initial_guess);
                let result = if !is_one {
                    pinned.run_many(with_axes(b)?, options)
                } else if self.calls_python || callback.is_some() {
                    step_through(pinned, with_axes(b)?, options, callback).map(|report| vec![report])
                } else {
                    pinned.run(with_axes(b)?, options).map(|report| vec![report])
                };
                match result {
                    Err(error) if error.failure().is_none() => Err(error),
                    result => out.fill(pinned.solution().view()).map(|()| result),
                }
            })
        })
    }
}

/// Solves one iteration at a time, and calls back in between, as SciPy does.
fn step_through<'a, T: Entry>(
    pinned: &mut Base<Pinned<sparse::Solver<T>>>,
    b: ArrayInput<'a, T>,
    options: Options<'a, T>,
    callback: Option<&Callback>,
) -> clathra::Result<Report> {
    let (mut steps, mut reported) = (pinned.start(b, options)?, 0);
    loop {
        let state = |report: &Report| (report.iterations, report.relative_residual);
        let ((iterations, residual), end) = match steps.step() {
            Ok(Step::Continue(progress)) => ((progress.iterations, progress.relative_residual), None),
            Ok(Step::Converged(report)) => (state(&report), Some(Ok(report))),
            Ok(_) => continue,
            Err(error) => (error.failure().map_or((0, 0.0), |failure| state(failure.report())), Some(Err(error))),
        };
        let is_due = |callback: &&Callback| iterations - reported >= if end.is_some() { 1 } else { callback.interval };
        if let Some(Callback { function, takes_x, .. }) =
            callback.filter(|callback| iterations > reported && is_due(callback))
        {
            let x = takes_x.then(|| steps.solution().to_vec()).transpose()?;
            let called = Python::attach(|py| match x {
                Some(x) => function.call1(py, (PyArray1::from_vec(py, x),)).map(drop),
                None => function.call1(py, (residual,)).map(drop),
            });
            called.map_err(|raised| Error::Callback(raised.into()))?;
            reported = iterations;
        }
        if let Some(end) = end {
            return end;
        }
    }
}

impl<T: Entry> Typed<T> {
    fn new(
        py: Python<'_>,
        device: &clathra::Device,
        settings: sparse::Solver<T>,
        map: &Map,
        size: usize,
        choice: &Preconditioner,
    ) -> PyResult<Self> {
        let preconditioner = choice.typed::<T>(py, device)?;
        let system = match map {
            Map::Matrix(matrix) => matrix.get().typed().map(System::new),
            Map::Function(function) => Ok(System::matrix_free(size, host_operator(function.clone_ref(py)))),
        };
        let solver = call(py, || load(device, settings, system?.preconditioner(preconditioner.clone()), 1))?;
        Ok(Self { solver: InTurn::new(solver), preconditioner })
    }

    fn update(&self, matrix: &Matrix) -> clathra::Result<()> {
        let system = System::new(matrix.typed()?).preconditioner(self.preconditioner.clone());
        self.solver.with(|solver| match solver.pinned.update(system.clone()) {
            // SciPy drops entries that become 0, so the pattern may have changed. Any other fault shows again here.
            Err(Error::InvalidInput(_)) => {
                load(solver.pinned.device(), solver.pinned.settings(), system, solver.vectors)
                    .map(|loaded| *solver = loaded)
            }
            other => other,
        })
    }

    fn update_values(&self, matrix: &Matrix, values: ArrayInput<'_, T>) -> clathra::Result<()> {
        let system = System::new(matrix.typed()?).preconditioner(self.preconditioner.clone());
        self.solver.with(|ForVectors { pinned, .. }| match values {
            ArrayInput::Device(view) => pinned.update(system.values(view)),
            values => {
                let mut array = DeviceArray::zeros(pinned.device(), values.shape()[0])?;
                array.assign(values)?;
                pinned.update(system.values(&array))
            }
        })
    }
}

fn load<T: Entry>(
    device: &clathra::Device,
    settings: sparse::Solver<T>,
    system: System<'_, T>,
    vectors: usize,
) -> clathra::Result<ForVectors<sparse::Solver<T>>> {
    ForVectors::new(Base::new(device, settings)?.load(system)?, vectors)
}
