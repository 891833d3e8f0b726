//! Sparse matrices on the host, and their product with vectors.

use clathra::ndarray::{Ix1, IxDyn};
use clathra::num_complex::{Complex32, Complex64};
use clathra::sparse::{self, CsrMatrix, Operator, Shape};
use clathra::{Base, Pinned, Value};
use numpy::{PyArray1, PyReadonlyArray1};
use pyo3::prelude::*;
use rayon::prelude::*;

use crate::arrays::{Input, Item, Output, type_code, with_axes};
use crate::call::{InTurn, call};
use crate::device::Device;

/// One of four things, by the type of the matrix's entries.
pub enum ByValue<S, D, C, Z> {
    Single(S),
    Double(D),
    SingleComplex(C),
    DoubleComplex(Z),
}

/// The type that holds `$generic<T>` for any of the four T.
macro_rules! any_value {
    ($generic:ident) => {
        $crate::matrix::ByValue<$generic<f32>, $generic<f64>, $generic<Complex32>, $generic<Complex64>>
    };
}

/// Evaluates an expression on what a [`ByValue`] holds. After `map`, the result is wrapped in the same variant.
macro_rules! each_value {
    (map $any:expr, $own:pat => $body:expr) => {
        each_value!(@match $any, $own => $body, ByValue::Single, ByValue::Double, ByValue::SingleComplex, ByValue::DoubleComplex)
    };
    (@match $any:expr, $own:pat => $body:expr, $s:path, $d:path, $c:path, $z:path) => {
        match $any {
            ByValue::Single($own) => $s($body),
            ByValue::Double($own) => $d($body),
            ByValue::SingleComplex($own) => $c($body),
            ByValue::DoubleComplex($own) => $z($body),
        }
    };
    ($any:expr, $own:pat => $body:expr) => {{
        use std::convert::identity;
        each_value!(@match $any, $own => $body, identity, identity, identity, identity)
    }};
}
pub(crate) use {any_value, each_value};

pub trait Entry: Value + Item {}

impl<T: Value + Item> Entry for T {}

type Zero = ByValue<f32, f64, Complex32, Complex64>;

/// A zero of an array's type.
pub fn zero_of(array: &Bound<'_, PyAny>) -> PyResult<Zero> {
    Ok(match type_code(array)? {
        (b'f', 4) => ByValue::Single(0.0),
        (b'c', 8) => ByValue::SingleComplex(Complex32::ZERO),
        (b'c', _) => ByValue::DoubleComplex(Complex64::ZERO),
        _ => ByValue::Double(0.0),
    })
}

/// SciPy's `indptr` and `indices`.
#[derive(FromPyObject)]
enum Pattern<'py> {
    Narrow(PyReadonlyArray1<'py, i32>, PyReadonlyArray1<'py, i32>),
    Wide(PyReadonlyArray1<'py, i64>, PyReadonlyArray1<'py, i64>),
}

/// Evaluates an expression on a pattern's two slices.
macro_rules! with_slices {
    ($pattern:expr, $slices:pat => $body:expr) => {
        match $pattern {
            Pattern::Narrow(offsets, columns) => match (offsets.as_slice()?, columns.as_slice()?) {
                $slices => $body,
            },
            Pattern::Wide(offsets, columns) => match (offsets.as_slice()?, columns.as_slice()?) {
                $slices => $body,
            },
        }
    };
}

#[pyclass(frozen, module = "clathra._core")]
pub struct Matrix(pub any_value!(CsrMatrix));

#[pymethods]
impl Matrix {
    #[new]
    fn new(shape: [usize; 2], pattern: Pattern<'_>, values: &Bound<'_, PyAny>) -> PyResult<Self> {
        Ok(Self(each_value!(map zero_of(values)?, zero => from_csr(zero, shape, &pattern, values)?)))
    }

    /// Whether these arrays are the matrix's own, entry by entry. The values must have its type.
    fn equals(&self, pattern: Pattern<'_>, values: &Bound<'_, PyAny>) -> PyResult<bool> {
        each_value!(&self.0, matrix => equals(matrix, &pattern, values))
    }
}

impl Matrix {
    pub fn typed<T: Entry>(&self) -> clathra::Result<&CsrMatrix<T>> {
        let matrix = each_value!(&self.0, matrix => (matrix as &dyn std::any::Any).downcast_ref());
        matrix.ok_or_else(|| clathra::Error::InvalidInput("the matrix has another dtype than the solver".into()))
    }
}

fn from_csr<T: Entry>(
    _: T,
    shape: [usize; 2],
    pattern: &Pattern<'_>,
    values: &Bound<'_, PyAny>,
) -> PyResult<CsrMatrix<T>> {
    let (py, values) = (values.py(), values.extract::<PyReadonlyArray1<'_, T>>()?);
    let values = values.as_slice()?;
    with_slices!(pattern, (offsets, columns) => {
        call(py, || CsrMatrix::from_csr(shape[0], shape[1], offsets, columns, values))
    })
}

fn equals<T: Entry>(matrix: &CsrMatrix<T>, pattern: &Pattern<'_>, values: &Bound<'_, PyAny>) -> PyResult<bool> {
    let (py, values) = (values.py(), values.extract::<PyReadonlyArray1<'_, T>>()?);
    let values = values.as_slice()?;
    with_slices!(pattern, (offsets, columns) => call(py, || {
        let has_row = |(row, ends): (usize, &[_])| {
            let span = ends[0] as usize..ends[1] as usize;
            let Some((columns, values)) = columns.get(span.clone()).zip(values.get(span)) else { return false };
            matrix.row(row).eq(columns.iter().map(|&column| column as usize).zip(values.iter().copied()))
        };
        Ok(offsets.len() == matrix.rows() + 1 && offsets.par_windows(2).with_min_len(4096).enumerate().all(has_row))
    }))
}

/// A matrix as an operator on the device.
pub fn product_operator<T: Entry>(device: &clathra::Device, matrix: &CsrMatrix<T>) -> clathra::Result<Operator<T>> {
    let mut product = Base::new(device, sparse::Product::new())?.load(matrix)?.pin(Shape::vector())?;
    Ok(Operator::new(move |x, y| Ok(product.run_into::<Ix1>(x, y)?)))
}

/// A Python function from one NumPy vector to another of the same type and length, as an operator.
pub fn host_operator<T: Entry>(function: Py<PyAny>) -> Operator<T> {
    Operator::new(move |x, y| {
        let x = x.to_vec()?;
        let result = Python::attach(|py| -> PyResult<Vec<T>> {
            let result = function.bind(py).call1((PyArray1::from_vec(py, x),))?;
            Ok(result.extract::<PyReadonlyArray1<'_, T>>()?.as_array().to_vec())
        })?;
        Ok(y.assign(&result)?)
    })
}

/// A base and the number of vectors that it is pinned to.
pub struct ForVectors<A: clathra::Algorithm> {
    pub pinned: Base<Pinned<A>>,
    pub vectors: usize,
}

impl<A: for<'a> clathra::Algorithm<Shape<'a> = Shape>> ForVectors<A> {
    pub fn new(resident: Base<clathra::Resident<A>>, vectors: usize) -> clathra::Result<Self> {
        Ok(Self { pinned: resident.pin(Shape::vectors(vectors))?, vectors })
    }

    /// The base for one vector, or for each row of an array of this shape.
    pub fn for_shape(&mut self, shape: &[usize]) -> clathra::Result<&mut Base<Pinned<A>>> {
        let vectors = if let [rows, _] = *shape { rows } else { 1 };
        if vectors != self.vectors {
            *self = Self::new(self.pinned.resident(), vectors)?;
        }
        Ok(&mut self.pinned)
    }
}

type TypedProduct<T> = InTurn<ForVectors<sparse::Product<T>>>;

#[pyclass(frozen, module = "clathra._core")]
pub struct Product {
    device: clathra::Device,
    product: any_value!(TypedProduct),
}

#[pymethods]
impl Product {
    #[new]
    fn new(py: Python<'_>, device: &Device, matrix: &Matrix) -> PyResult<Self> {
        let product = each_value!(map &matrix.0, matrix => {
            InTurn::new(call(py, || ForVectors::new(Base::new(device, sparse::Product::new())?.load(matrix)?, 1))?)
        });
        Ok(Self { device: (**device).clone(), product })
    }

    /// `x` and `out` are vectors, or have one a row.
    fn run(&self, x: &Bound<'_, PyAny>, out: &Bound<'_, PyAny>) -> PyResult<()> {
        each_value!(&self.product, product => {
            let (py, x) = (x.py(), Input::<_, IxDyn>::new(&self.device, x)?);
            let mut out = Output::<_, IxDyn>::new(&self.device, out)?;
            let (x, out) = (x.get(), out.get());
            call(py, || product.with(|product| {
                let (is_one, pinned) = (x.shape().len() == 1, product.for_shape(x.shape())?);
                out.fill(if is_one { pinned.run(with_axes(x)?) } else { pinned.run_many(with_axes(x)?) }?.view())
            }))
        })
    }
}
