//! Holds every algorithm to the promises of the three states, with one generic test.

mod common;

use clathra::conv::{Convolution, Filters};
use clathra::fft::{self, Direction, Fft};
use clathra::matched_filter::{Bank, MatchedFilter, Search};
use clathra::ndarray::{Array2, Array4};
use clathra::num_complex::Complex32;
use clathra::peaks::{self, Peaks};
use clathra::sparse::{self, ConjugateGradient, CsrMatrix, Options, Product};
use clathra::xray::{Atom, Crystal, StructureFactors, UnitCell};
use clathra::{Algorithm, Base, Compiled, Device, Pinned, Resident, Result};
use common::device;

/// An algorithm with a family of problems: `factor` sets the operand's values, and `size` the shape.
trait Subject: Algorithm {
    /// A size that cannot be pinned, if there is one.
    const BAD_SIZE: Option<usize>;

    fn algorithm() -> Self;
    fn with_operand<R>(factor: f64, take: impl FnOnce(Self::Operand<'_>) -> R) -> R;
    fn with_shape<R>(size: usize, take: impl FnOnce(Self::Shape<'_>) -> R) -> R;
    fn run_resident(base: &Base<Resident<Self>>, size: usize) -> Result<Vec<f64>>;
    fn run_pinned(base: &mut Base<Pinned<Self>>, size: usize) -> Result<Vec<f64>>;
    fn expected(factor: f64, size: usize) -> Vec<f64>;
}

fn keeps_its_promises<A: Subject>() {
    let device = device().reopen().unwrap();
    let work = |device: &Device| (device.usage().programs_built, device.usage().allocations);
    let assert_right = |found: Result<Vec<f64>>, factor, size| {
        let (found, expected) = (found.unwrap(), A::expected(factor, size));
        let is_close = |(found, expected): (&f64, &f64)| (found - expected).abs() <= 1e-6 * expected.abs();
        assert!(
            found.len() == expected.len() && found.iter().zip(&expected).all(is_close),
            "{found:?} for {expected:?}"
        );
    };

    // Compiled: the general program is built, once.
    let compiled: Base<Compiled<A>> = Base::new(&device, A::algorithm()).unwrap();
    Base::new(&device, A::algorithm()).unwrap();
    assert_eq!(work(&device), (1, 0));

    // Resident: it runs on any shape, and a failed pin loses nothing.
    let mut resident = A::with_operand(1.0, |operand| compiled.load(operand)).unwrap();
    if let Some(size) = A::BAD_SIZE {
        assert!(A::with_shape(size, |shape| resident.pin(shape)).is_err());
    }
    for size in [40, 0, 50] {
        assert_right(A::run_resident(&resident, size), 1.0, size);
    }

    // Pinned: it takes the best plan, and runs the same way each time without building or allocating.
    let mut pinned = A::with_shape(50, |shape| resident.pin(shape)).unwrap();
    let plans = A::with_shape(50, |shape| resident.plans(shape)).unwrap();
    assert_eq!(pinned.plan(), &plans[0]);
    let before = work(&device);
    let first = A::run_pinned(&mut pinned, 50).unwrap();
    pinned.time(3, |pinned| A::run_pinned(pinned, 50).map(|again| assert_eq!(again, first))).unwrap();
    assert_eq!(work(&device), before);
    assert_right(Ok(first), 1.0, 50);

    // An update reaches only the base that it is called on, and once that shares nothing, allocates nothing.
    let mut general = A::with_shape(50, |shape| resident.pin_with(shape, plans[plans.len() - 1].clone())).unwrap();
    A::with_operand(2.0, |operand| pinned.update(operand)).unwrap();
    A::with_operand(3.0, |operand| resident.update(operand)).unwrap();
    assert_right(A::run_pinned(&mut pinned, 50), 2.0, 50);
    assert_right(A::run_resident(&resident, 50), 3.0, 50);
    assert_right(A::run_pinned(&mut general, 50), 1.0, 50);
    let before = work(&device);
    A::with_operand(4.0, |operand| pinned.update(operand)).unwrap();
    assert_right(A::run_pinned(&mut pinned, 50), 4.0, 50);
    assert_eq!(work(&device), before);

    // Threads share the device and the operand, and a pinned base can move to one.
    std::thread::scope(|scope| {
        for size in 40..46 {
            let resident = &resident;
            scope.spawn(move || {
                let mut own = A::with_shape(size, |shape| resident.pin(shape)).unwrap();
                (0..10).for_each(|_| assert_right(A::run_pinned(&mut own, size), 3.0, size));
            });
        }
        scope.spawn(move || assert_right(A::run_pinned(&mut pinned, 50), 4.0, 50));
    });

    drop((resident, general));
    assert_eq!(device.usage().bytes_in_use, 0);
}

#[test]
fn structure_factors_keep_their_promises() {
    keeps_its_promises::<StructureFactors>();
}

#[test]
fn peaks_keep_their_promises() {
    keeps_its_promises::<Peaks>();
}

#[test]
fn the_transform_keeps_its_promises() {
    keeps_its_promises::<Fft>();
}

#[test]
fn the_matched_filter_keeps_its_promises() {
    keeps_its_promises::<MatchedFilter>();
}

#[test]
fn conjugate_gradient_keeps_its_promises() {
    keeps_its_promises::<ConjugateGradient>();
}

#[test]
fn the_sparse_product_keeps_its_promises() {
    keeps_its_promises::<Product>();
}

#[test]
fn convolution_keeps_its_promises() {
    keeps_its_promises::<Convolution>();
}

fn line(size: usize) -> Vec<[i32; 3]> {
    (0..size.min(100)).map(|place| [0, 0, (size - place) as i32]).collect()
}

/// One point atom at the origin, whose scattering length is the same at all angles.
impl Subject for StructureFactors {
    const BAD_SIZE: Option<usize> = Some(1 << 30);

    fn algorithm() -> Self {
        let crystal = Crystal::from_symbol(UnitCell::cubic(30.0).unwrap(), "P 1").unwrap();
        Self::new(&crystal).scattering(clathra::xray::Table::Neutron)
    }

    fn with_operand<R>(factor: f64, take: impl FnOnce(Self::Operand<'_>) -> R) -> R {
        take((&[Atom::new("D", [0.0; 3]).with_occupancy(factor)]).into())
    }

    fn with_shape<R>(size: usize, take: impl FnOnce(Self::Shape<'_>) -> R) -> R {
        take((&line(size)).into())
    }

    fn run_resident(base: &Base<Resident<Self>>, size: usize) -> Result<Vec<f64>> {
        Ok(base.run(&line(size))?.to_vec()?.iter().map(|f| f.re).collect())
    }

    fn run_pinned(base: &mut Base<Pinned<Self>>, _: usize) -> Result<Vec<f64>> {
        Ok(base.run()?.to_vec()?.iter().map(|f| f.re).collect())
    }

    fn expected(factor: f64, size: usize) -> Vec<f64> {
        vec![6.671 * factor; size]
    }
}

fn ramp(size: usize) -> Vec<Complex32> {
    (0..size).map(|index| Complex32::new(1.0 + index as f32, 0.0)).collect()
}

/// A ramp, whose only trigger is its last sample.
impl Subject for Peaks {
    const BAD_SIZE: Option<usize> = Some(1 << 31);

    fn algorithm() -> Self {
        Self::new()
    }

    fn with_operand<R>(_: f64, take: impl FnOnce(()) -> R) -> R {
        take(())
    }

    fn with_shape<R>(size: usize, take: impl FnOnce(peaks::Shape) -> R) -> R {
        take(peaks::Shape::new(size, 8))
    }

    fn run_resident(base: &Base<Resident<Self>>, size: usize) -> Result<Vec<f64>> {
        Ok(base.run(&ramp(size), 0.5, 8)?.iter().map(|trigger| trigger.value.re.into()).collect())
    }

    fn run_pinned(base: &mut Base<Pinned<Self>>, size: usize) -> Result<Vec<f64>> {
        Ok(base.run(&ramp(size), 0.5)?.iter().map(|trigger| trigger.value.re.into()).collect())
    }

    fn expected(_: f64, size: usize) -> Vec<f64> {
        (size > 0).then_some(size as f64).into_iter().collect()
    }
}

/// `size` rows of two ones.
impl Subject for Fft {
    const BAD_SIZE: Option<usize> = Some(1 << 31);

    fn algorithm() -> Self {
        Self::new()
    }

    fn with_operand<R>(_: f64, take: impl FnOnce(()) -> R) -> R {
        take(())
    }

    fn with_shape<R>(size: usize, take: impl FnOnce(fft::Shape) -> R) -> R {
        take(fft::Shape::new(2).rows(size))
    }

    fn run_resident(base: &Base<Resident<Self>>, size: usize) -> Result<Vec<f64>> {
        let spectra = base.run(&Array2::from_elem((size, 2), Complex32::ONE), Direction::Forward)?;
        Ok(spectra.to_vec()?.iter().map(|value| value.re.into()).collect())
    }

    fn run_pinned(base: &mut Base<Pinned<Self>>, size: usize) -> Result<Vec<f64>> {
        let spectra = base.run(&Array2::from_elem((size, 2), Complex32::ONE), Direction::Forward)?;
        Ok(spectra.to_vec()?.iter().map(|value| value.re.into()).collect())
    }

    fn expected(_: f64, size: usize) -> Vec<f64> {
        [2.0, 0.0].repeat(size)
    }
}

/// A click at sample 0, matched over 25 bins, in noise that is weaker by `factor`.
impl Subject for MatchedFilter {
    const BAD_SIZE: Option<usize> = Some(65);

    fn algorithm() -> Self {
        Self::new(1.0, 7.0)
    }

    fn with_operand<R>(factor: f64, take: impl FnOnce(Bank<'_>) -> R) -> R {
        take(Bank::new(&Array2::from_elem((1, 33), Complex32::ONE), &[factor.powi(-2); 33]))
    }

    fn with_shape<R>(size: usize, take: impl FnOnce(Search) -> R) -> R {
        take(Search::new(64).range(0..size))
    }

    fn run_resident(base: &Base<Resident<Self>>, size: usize) -> Result<Vec<f64>> {
        let triggers = Self::with_shape(size, |search| base.run(&[Complex32::ONE; 33], 5.0, search))?;
        Ok(triggers.iter().map(|trigger| trigger.snr.re.into()).collect())
    }

    fn run_pinned(base: &mut Base<Pinned<Self>>, _: usize) -> Result<Vec<f64>> {
        Ok(base.run(&[Complex32::ONE; 33], 5.0)?.iter().map(|trigger| trigger.snr.re.into()).collect())
    }

    fn expected(factor: f64, size: usize) -> Vec<f64> {
        (size > 0).then_some(10.0 * factor).into_iter().collect()
    }
}

const ROWS: usize = 70;

/// Its rows add up to `factor`, so that it scales a constant vector.
fn ring(factor: f64) -> CsrMatrix<f64> {
    let entries = |row| [(row, row, 3.0 * factor), (row, (row + 1) % ROWS, -factor), ((row + 1) % ROWS, row, -factor)];
    CsrMatrix::from_triplets(ROWS, ROWS, (0..ROWS).flat_map(entries)).unwrap()
}

/// The shape is always one vector, so `size` is the value of b.
impl Subject for ConjugateGradient {
    const BAD_SIZE: Option<usize> = None;

    fn algorithm() -> Self {
        Self::new()
    }

    fn with_operand<R>(factor: f64, take: impl FnOnce(Self::Operand<'_>) -> R) -> R {
        take((&ring(factor)).into())
    }

    fn with_shape<R>(_: usize, take: impl FnOnce(sparse::Shape) -> R) -> R {
        take(sparse::Shape::vector())
    }

    fn run_resident(base: &Base<Resident<Self>>, size: usize) -> Result<Vec<f64>> {
        base.run(&[size as f64; ROWS], Options::new())?.x.to_vec()
    }

    fn run_pinned(base: &mut Base<Pinned<Self>>, size: usize) -> Result<Vec<f64>> {
        base.run(&[size as f64; ROWS], Options::new())?;
        base.solution().to_vec()
    }

    fn expected(factor: f64, size: usize) -> Vec<f64> {
        vec![size as f64 / factor; ROWS]
    }
}

impl Subject for Product {
    const BAD_SIZE: Option<usize> = None;

    fn algorithm() -> Self {
        Self::new()
    }

    fn with_operand<R>(factor: f64, take: impl FnOnce(Self::Operand<'_>) -> R) -> R {
        take(&ring(factor))
    }

    fn with_shape<R>(_: usize, take: impl FnOnce(sparse::Shape) -> R) -> R {
        take(sparse::Shape::vector())
    }

    fn run_resident(base: &Base<Resident<Self>>, size: usize) -> Result<Vec<f64>> {
        base.run(&[size as f64; ROWS])?.to_vec()
    }

    fn run_pinned(base: &mut Base<Pinned<Self>>, size: usize) -> Result<Vec<f64>> {
        base.run(&[size as f64; ROWS])?.to_vec()
    }

    fn expected(factor: f64, size: usize) -> Vec<f64> {
        vec![size as f64 * factor; ROWS]
    }
}

/// A batch of `size` images, each as large as the filter.
impl Subject for Convolution {
    const BAD_SIZE: Option<usize> = Some(1 << 31);

    fn algorithm() -> Self {
        Self::new()
    }

    fn with_operand<R>(factor: f64, take: impl FnOnce(Self::Operand<'_>) -> R) -> R {
        take(Filters::new(&Array4::from_elem((1, 2, 3, 3), factor as f32)).bias(&[factor as f32]))
    }

    fn with_shape<R>(size: usize, take: impl FnOnce(Self::Shape<'_>) -> R) -> R {
        take([size, 2, 3, 3].into())
    }

    fn run_resident(base: &Base<Resident<Self>>, size: usize) -> Result<Vec<f64>> {
        Ok(base.run(&Array4::ones((size, 2, 3, 3)))?.to_vec()?.into_iter().map(f64::from).collect())
    }

    fn run_pinned(base: &mut Base<Pinned<Self>>, size: usize) -> Result<Vec<f64>> {
        Ok(base.run(&Array4::ones((size, 2, 3, 3)))?.to_vec()?.into_iter().map(f64::from).collect())
    }

    fn expected(factor: f64, size: usize) -> Vec<f64> {
        vec![19.0 * factor; size]
    }
}
