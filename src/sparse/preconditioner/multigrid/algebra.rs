//! Products and transposes of matrices on the device. Zeros are kept, so a result's pattern depends only on the
//! operands' patterns, and serves again for new values.

use std::marker::PhantomData;
use std::sync::Arc;

use crate::driver::Argument;
use crate::sparse::matrix::csr::{CsrMatrix, Pattern};
use crate::sparse::pattern::device_pattern::DevicePattern;
use crate::sparse::pattern::kernels::Kernels;
use crate::sparse::pattern::transpose::Transpose;
use crate::sparse::product::device_matrix::DeviceMatrix;
use crate::sparse::product::multiplier::source_with_numbers;
use crate::{Device, DeviceArray, Result, Value};

/// The set-up's kernels for numbers of type `U`.
pub(super) struct Algebra<U> {
    pub(super) kernels: Kernels,
    numbers: PhantomData<U>,
}

impl<U: Value> Algebra<U> {
    pub(super) fn new(device: &Device) -> Result<Self> {
        let files = [
            cl_file!("sparse/polar.h"),
            cl_file!("pattern/entries.h"),
            cl_file!("multigrid/product.cl"),
            cl_file!("multigrid/smoother.cl"),
            cl_file!("multigrid/strength.cl"),
            cl_file!("multigrid/aggregate.cl"),
            cl_file!("multigrid/prolongation.cl"),
        ];
        Ok(Self { kernels: Kernels::new(device, |size| source_with_numbers::<U>(&files, size))?, numbers: PhantomData })
    }

    /// A B, unless it has over `most_entries`. Without `sorts`, a CPU leaves each row's columns in any order; only its
    /// own products may then read them.
    pub(super) fn multiply_within(
        &self,
        (a, b): (&DeviceMatrix<U>, &DeviceMatrix<U>),
        sorts: bool,
        most_entries: usize,
    ) -> Result<Option<DeviceMatrix<U>>> {
        let Some([offsets, mut columns]) = a.pattern().product(b.pattern(), most_entries)? else { return Ok(None) };
        let values = self.values_of_product((&offsets, columns.len(), &&mut columns), a, b, Some(sorts))?;
        let pattern = a.pattern().derive(offsets, columns, (b.pattern().column_count, b.pattern().block));
        DeviceMatrix::from_parts(&pattern, values).map(Some)
    }

    /// A B. `kept` is the pattern that it had for earlier values.
    pub(super) fn multiply(
        &self,
        kept: Option<&Arc<DevicePattern>>,
        a: &DeviceMatrix<U>,
        b: &DeviceMatrix<U>,
    ) -> Result<DeviceMatrix<U>> {
        let Some(pattern) = kept else {
            return self
                .multiply_within((a, b), true, usize::MAX)?
                .ok_or_else(|| invalid!("a product has too many entries"));
        };
        a.pattern().ensure_multiplies(b.pattern())?;
        let shape = (a.pattern().rows(), b.pattern().column_count, b.pattern().block);
        ensure_input!(
            (pattern.rows(), pattern.column_count, pattern.block) == shape,
            "a product's pattern must fit its factors"
        );
        let values = self.values_of_product((&pattern.offsets, pattern.entries(), &&pattern.columns), a, b, None)?;
        DeviceMatrix::from_parts(pattern, values)
    }

    /// The numeric phase, for a product's offsets, its number of entries and its columns. `sorts` is given for a new
    /// pattern, whose columns a CPU has yet to write.
    fn values_of_product(
        &self,
        (offsets, entries, columns): (&DeviceArray<u32>, usize, &dyn Argument),
        a: &DeviceMatrix<U>,
        b: &DeviceMatrix<U>,
        sorts: Option<bool>,
    ) -> Result<DeviceArray<U>> {
        let (left, right, &DevicePattern { column_count: width, block, .. }) = (a.arrays(), b.arrays(), &**b.pattern());
        let mut values = self.kernels.array(entries)?;
        let factors: &[_] =
            args![left.0, left.1, left.2, right.0, right.1, right.2, a.pattern().rows() as u32, block as u32];
        let product: &[_] = args![&mut values, offsets];
        let arguments = [product, &[columns], factors].concat();
        if self.kernels.group_size > 1 {
            // SAFETY: see `DevicePattern`; the callers have checked the shapes.
            unsafe { self.kernels.run("multiply_matrices", entries / block, &arguments) }?;
        } else {
            let (items, sorts_now) = (a.pattern().accumulators(b.pattern()), u32::from(sorts == Some(true)));
            let mut sums = DeviceArray::<U>::zeros(a.device(), items * width)?;
            let mut marks = sorts.map(|_| DeviceArray::<u32>::zeros(a.device(), items * width)).transpose()?;
            let accumulators = args![&mut sums, marks.as_mut(), width as u32, sorts_now];
            // SAFETY: as above, and each work-item has its sums and marks.
            unsafe { self.kernels.launch("multiply_matrices", items, &[&arguments, &accumulators[..]].concat()) }?;
        }
        Ok(values)
    }

    /// The conjugate transpose of a matrix of the pattern that `transpose` was made from.
    pub(super) fn adjoint(&self, transpose: &Transpose, matrix: &DeviceMatrix<U>) -> Result<DeviceMatrix<U>> {
        let (Transpose { pattern, sources }, count) = (transpose, transpose.pattern.entries());
        ensure_input!(sources.len() == matrix.values().len(), "a transpose must fit its matrix");
        DeviceMatrix::filled(pattern, |values| {
            // SAFETY: the sources are a permutation of the matrix's entries.
            unsafe {
                self.kernels.run("gather_conjugates", count, args![values, matrix.values(), sources, count as u32])
            }
        })
    }
}

/// A matrix on the device of `like`, with a 1 in each of the `columns` in turn. Its rows after those are empty.
pub(super) fn selection<U: Value>(
    like: &DevicePattern,
    (rows, column_count): (usize, usize),
    columns: Vec<u32>,
) -> Result<DeviceMatrix<U>> {
    let offsets = (0..=rows).map(|row| row.min(columns.len()) as u32).collect();
    let (values, pattern) = (vec![U::one(); columns.len()], Arc::new(Pattern { column_count, offsets, columns }));
    DeviceMatrix::upload(like.kernels.clone(), &CsrMatrix { pattern, values })
}

#[cfg(test)]
mod tests {
    use num_complex::Complex64;

    use super::*;
    use crate::{DeviceKind, Properties};

    /// Small integers, whose sums are exact in any order. Most rows are short or empty, and a few have `longest`
    /// entries.
    fn random(generator: &mut fastrand::Rng, (rows, columns): (usize, usize), longest: usize) -> CsrMatrix<Complex64> {
        let mut triplets = Vec::new();
        for row in 0..rows {
            for _ in 0..if row % 41 == 7 { longest } else { [0, 1, 3, 12][generator.usize(..4)] } {
                let value = Complex64::new(generator.i8(..).into(), generator.i8(..).into());
                triplets.push((row, generator.usize(..columns), value));
            }
        }
        CsrMatrix::from_triplets(rows, columns, triplets).unwrap()
    }

    #[test]
    fn products_and_adjoints_match_the_host_in_the_shapes_of_cpus_and_gpus() {
        let (best, generator) = (Device::best().unwrap(), &mut fastrand::Rng::with_seed(1));
        for kind in [DeviceKind::Cpu, DeviceKind::Gpu] {
            let device = best.imitate(&Properties { kind, ..best.properties().clone() }).unwrap();
            let algebra = Algebra::new(&device).unwrap();
            for (rows, inner, columns) in [(0, 1, 1), (1, 1, 1), (90, 70, 50), (2000, 900, 300_000)] {
                let (a, b) = (random(generator, (rows, inner), 300), random(generator, (inner, columns), 150));
                let terms = a.triplets().flat_map(|(i, k, left)| b.row(k).map(move |(j, right)| (i, j, left * right)));
                let expected = CsrMatrix::from_triplets(rows, columns, terms).unwrap();
                let [left, right] = [&a, &b].map(|matrix| DeviceMatrix::new(&device, matrix).unwrap());
                let product = algebra.multiply(None, &left, &right).unwrap();
                assert!(product.to_host().unwrap() == expected, "{kind:?}, {rows} rows");
                let count: usize = a.triplets().map(|entry| b.row(entry.1).len()).sum();
                assert_eq!(left.pattern().multiplications(right.pattern()).unwrap(), count as u64);

                for kept in [columns, columns / 2] {
                    let mirrored = expected.triplets().map(|(i, j, value)| (j, i, value.conj()));
                    let expected = CsrMatrix::from_triplets(kept, rows, mirrored.filter(|entry| entry.0 < kept));
                    let adjoint = algebra.adjoint(&Transpose::new(product.pattern(), kept).unwrap(), &product);
                    assert!(adjoint.unwrap().to_host().unwrap() == expected.unwrap(), "{kind:?}, {rows} rows");
                }
            }
        }
    }
}
