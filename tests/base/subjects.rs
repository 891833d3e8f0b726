//! Each algorithm on a problem whose answer is known.

use std::sync::OnceLock;

use clathra::conv::{Convolution, Filters};
use clathra::fft::{self, Direction, Fft};
use clathra::matched_filter::{Bank, MatchedFilter, Search};
use clathra::ndarray::{Array2, Array4};
use clathra::num_complex::Complex32;
use clathra::peaks::{self, Peaks};
use clathra::sparse::{self, ConjugateGradient, CsrMatrix, Options, Product};
use clathra::xray::{Atom, Crystal, StructureFactors, UnitCell};
use clathra::{Algorithm, Base, Device, Pinned, Resident, Result, gw};

use crate::common::device;

/// An algorithm with a family of problems: `factor` sets the operand's values, and `size` the shape.
pub trait Subject: Algorithm {
    /// A size that cannot be pinned, if there is one.
    const BAD_SIZE: Option<usize>;

    fn algorithm() -> Self;
    fn with_operand<R>(factor: f64, take: impl FnOnce(Self::Operand<'_>) -> R) -> R;
    fn with_shape<R>(size: usize, take: impl FnOnce(Self::Shape<'_>) -> R) -> R;
    fn run_resident(base: &Base<Resident<Self>>, size: usize) -> Result<Vec<f64>>;
    fn run_pinned(base: &mut Base<Pinned<Self>>, size: usize) -> Result<Vec<f64>>;
    fn expected(factor: f64, size: usize) -> Vec<f64>;

    #[track_caller]
    fn assert_right(found: Result<Vec<f64>>, factor: f64, size: usize) {
        let (found, expected) = (found.unwrap(), Self::expected(factor, size));
        let is_close = |(found, expected): (&f64, &f64)| (found - expected).abs() <= 1e-6 * expected.abs();
        assert!(
            found.len() == expected.len() && found.iter().zip(&expected).all(is_close),
            "{found:?} for {expected:?}"
        );
    }

    /// From nothing to a result, and back to nothing.
    fn cycle(device: &Device, factor: f64, size: usize) -> Result<Vec<f64>> {
        let compiled = Base::new(device, Self::algorithm())?;
        let resident = Self::with_operand(factor, |operand| compiled.load(operand))?;
        Self::run_pinned(&mut Self::with_shape(size, |shape| resident.pin(shape))?, size)
    }
}

/// Runs a cycle and checks its result, unless it fails.
pub type Cycle = fn(&Device, f64, usize) -> Result<()>;

fn checked_cycle<A: Subject>(device: &Device, factor: f64, size: usize) -> Result<()> {
    A::cycle(device, factor, size).map(|found| A::assert_right(Ok(found), factor, size))
}

pub const CYCLES: [Cycle; 7] = [
    checked_cycle::<StructureFactors>,
    checked_cycle::<Peaks>,
    checked_cycle::<Fft>,
    checked_cycle::<MatchedFilter>,
    checked_cycle::<ConjugateGradient>,
    checked_cycle::<Product>,
    checked_cycle::<Convolution>,
];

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

/// A template of TaylorF2 from 40 Hz, and its power in noise whose PSD is 1e-46.
fn inspiral() -> (gw::Template, f64) {
    static POWER: OnceLock<f64> = OnceLock::new();
    let template = gw::Template::new(gw::Approximant::TaylorF2, 21.0, 19.0);
    let power = POWER.get_or_init(|| {
        let waveform = gw::waveforms(device(), &[template], 0.5, 256, 40.0).unwrap().to_vec().unwrap();
        // As in PyCBC, the template's last bin is left out.
        let last = waveform.iter().rposition(|&bin| bin != Complex32::ZERO).unwrap();
        waveform[..last].iter().map(|bin| 2e46 * f64::from(bin.norm()).powi(2)).sum()
    });
    (template, *power)
}

/// Each template has one trigger, whose power goes with `factor`.
impl Subject for gw::Search {
    const BAD_SIZE: Option<usize> = None;

    fn algorithm() -> Self {
        Self::new(0.0).window(2.0)
    }

    fn with_operand<R>(factor: f64, take: impl FnOnce(&gw::Segments) -> R) -> R {
        let samples: Vec<f64> = (0..512).map(|n| 1e-22 * f64::from(n * n).sin()).collect();
        let strain = gw::Strain::new(samples, 256.0, 0.0).unwrap();
        let psd = gw::PsdSource::Fixed(gw::Psd::new(vec![1e-46 / factor; 257], 0.5).unwrap());
        take(&gw::Segmentation::new(2.0, 0.5, 0.25).apply(device(), &strain, &psd, 40.0).unwrap())
    }

    fn with_shape<R>(size: usize, take: impl FnOnce(gw::BankSize) -> R) -> R {
        take(size.into())
    }

    fn run_resident(base: &Base<Resident<Self>>, size: usize) -> Result<Vec<f64>> {
        Ok(base.run(&vec![inspiral().0; size])?.iter().map(|trigger| trigger.sigmasq).collect())
    }

    fn run_pinned(base: &mut Base<Pinned<Self>>, size: usize) -> Result<Vec<f64>> {
        Ok(base.run(&vec![inspiral().0; size])?.iter().map(|trigger| trigger.sigmasq).collect())
    }

    fn expected(factor: f64, size: usize) -> Vec<f64> {
        vec![factor * inspiral().1; size]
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
