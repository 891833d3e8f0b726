//! Amplitudes or intensities as a file lists them, and the way from there to one amplitude for each reflection.

use std::collections::HashMap;

use super::average::Average;
use super::equivalents::{self, Equivalents, LARGEST_INDEX};
use super::french_wilson::{self, Intensity};
use super::observations::Observations;
use crate::Result;
use crate::xray::symmetry::crystal::Crystal;

/// Rows of amplitudes or intensities, with NaN for what is missing. Friedel mates may be in rows of their own.
///
/// ```
/// use clathra::xray::{Crystal, Measurements, UnitCell};
///
/// let crystal = Crystal::from_symbol(UnitCell::cubic(20.0)?, "P 1")?;
/// let indices = [[1, 2, 3], [-1, -2, -3], [2, 0, 0], [3, 0, 0]];
/// let rows = Measurements::intensities(&indices, &[390.0, 410.0, -3.0, f64::NAN]).with_sigmas(&[5.0; 4]);
/// let (observations, counts) = rows.merge(&crystal)?;
/// assert_eq!(observations.indices(), [[1, 2, 3], [2, 0, 0]]);
/// assert!((observations.amplitudes()[0] - 20.0).abs() < 0.01);
/// assert_eq!((counts.merged, counts.missing), (1, 1));
/// # Ok::<(), clathra::Error>(())
/// ```
#[derive(Clone, Copy, Debug)]
pub struct Measurements<'a> {
    indices: &'a [[i32; 3]],
    are_intensities: bool,
    /// Of the reflections, and of their Friedel mates.
    values: [Option<&'a [f64]>; 2],
    sigmas: [Option<&'a [f64]>; 2],
    free: Option<&'a [bool]>,
}

/// What became of the rows that gave no reflection of their own, and how many lack a sigma.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct RowCounts {
    /// Dropped: rows without a value, or with the negative sigma that marks a rejected one.
    pub missing: usize,
    /// Dropped: amplitudes of 0 or less, and such intensities if they have no sigma.
    pub not_positive: usize,
    /// Dropped: systematic absences, and 0 0 0.
    pub absent: usize,
    /// Averaged with an earlier row, as its Friedel mate, its symmetry mate or a repeat.
    pub merged: usize,
    /// Kept: reflections without a sigma among others that have one. They get the median of those.
    pub without_sigma: usize,
}

struct Reflection {
    hkl: [i32; 3],
    equivalents: Equivalents,
    average: Average,
    is_free: bool,
}

impl<'a> Measurements<'a> {
    /// An amplitude for each of these indices.
    pub fn amplitudes(indices: &'a [[i32; 3]], values: &'a [f64]) -> Self {
        Self { indices, are_intensities: false, values: [Some(values), None], sigmas: [None; 2], free: None }
    }

    /// An intensity for each of these indices. With sigmas they become amplitudes by French and Wilson's method, and
    /// without by their square roots.
    pub fn intensities(indices: &'a [[i32; 3]], values: &'a [f64]) -> Self {
        Self { are_intensities: true, ..Self::amplitudes(indices, values) }
    }

    /// Sets each value's standard uncertainty. 0 and NaN mean that it is unknown.
    #[must_use]
    pub fn with_sigmas(self, sigmas: &'a [f64]) -> Self {
        Self { sigmas: [Some(sigmas), self.sigmas[1]], ..self }
    }

    /// Sets the value of each row's Friedel mate, such as I(-), and its sigma.
    #[must_use]
    pub fn with_mates(self, values: &'a [f64], sigmas: Option<&'a [f64]>) -> Self {
        Self { values: [self.values[0], Some(values)], sigmas: [self.sigmas[0], sigmas], ..self }
    }

    /// Sets which rows are in the free set. A reflection is free if one of its rows is.
    #[must_use]
    pub fn with_free(self, free: &'a [bool]) -> Self {
        Self { free: Some(free), ..self }
    }

    /// Averages mates with the weights 1/sigma², and turns intensities into amplitudes. Each reflection keeps the
    /// indices and the place of its first row. Unmerged data are an error, since they may not be scaled.
    pub fn merge(&self, crystal: &Crystal) -> Result<(Observations, RowCounts)> {
        self.check_lengths()?;
        // A column of -1 or 0 throughout only stands in for sigmas, and rejects nothing.
        let has_sigmas = self.sigmas.iter().flatten().any(|sigmas| sigmas.iter().any(|&sigma| sigma > 0.0));
        let (reflections, mut counts) =
            Self { sigmas: if has_sigmas { self.sigmas } else { [None; 2] }, ..*self }.group(crystal)?;
        let count = reflections.len();
        ensure_input!(
            count > 0,
            "no reflection is left: {} rows have no value, {} have none above 0, and {} are systematically absent",
            counts.missing,
            counts.not_positive,
            counts.absent
        );
        let repeated = reflections.iter().filter(|one| one.average.is_repeated(one.equivalents.is_centric)).count();
        ensure_input!(
            repeated <= 10.max(count / 5),
            "the data are unmerged: {repeated} of {count} reflections were measured several times; scale and merge \
             them first"
        );

        let mut means: Vec<_> = reflections.iter().map(|reflection| reflection.average.mean()).collect();
        let mut sigmas: Vec<_> = means.iter().map(|&[_, sigma]| sigma).filter(|&sigma| sigma > 0.0).collect();
        let known = sigmas.len();
        if known > 0 && known < count {
            let median = *sigmas.select_nth_unstable_by(known / 2, f64::total_cmp).1;
            means.iter_mut().filter(|[_, sigma]| *sigma == 0.0).for_each(|[_, sigma]| *sigma = median);
            counts.without_sigma = count - known;
        }
        if self.are_intensities && known > 0 {
            let intensity = |(reflection, [value, sigma]): (&Reflection, [f64; 2])| Intensity {
                value,
                sigma,
                inverse_d_squared: crystal.cell().inverse_d_squared(reflection.hkl.map(f64::from)),
                epsilon: reflection.equivalents.epsilon.into(),
                is_centric: reflection.equivalents.is_centric,
            };
            means = french_wilson::amplitudes(&reflections.iter().zip(means).map(intensity).collect::<Vec<_>>());
        } else if self.are_intensities {
            means.iter_mut().for_each(|[value, _]| *value = value.sqrt());
        }

        let (amplitudes, sigmas) = means.into_iter().map(|[value, sigma]| (value, sigma)).unzip();
        let (indices, free) = reflections.iter().map(|reflection| (reflection.hkl, reflection.is_free)).unzip();
        let observations = Observations::new(indices, amplitudes)?.with_free(free)?;
        Ok((if known > 0 { observations.with_sigmas(sigmas)? } else { observations }, counts))
    }

    fn check_lengths(&self) -> Result<()> {
        let count = self.indices.len();
        let values = self.values.iter().flatten().map(|list| (list.len(), "values"));
        let sigmas = self.sigmas.iter().flatten().map(|list| (list.len(), "sigmas"));
        for (length, what) in values.chain(sigmas).chain(self.free.map(|free| (free.len(), "free flags"))) {
            ensure_input!(length == count, "{count} reflections need as many {what}, but have {length}");
        }
        Ok(())
    }

    fn group(&self, crystal: &Crystal) -> Result<(Vec<Reflection>, RowCounts)> {
        let count = self.indices.len();
        let find = equivalents::finder(crystal.space_group());
        let (mut reflections, mut places) = (Vec::with_capacity(count), HashMap::with_capacity(count));
        let mut counts = RowCounts::default();
        for (row, &hkl) in self.indices.iter().enumerate() {
            ensure_input!(
                hkl.iter().all(|index| index.unsigned_abs() <= LARGEST_INDEX),
                "an index can be at most {LARGEST_INDEX} in size, but a reflection has {hkl:?}"
            );
            let (equivalents, present) = (find(hkl), [0, 1].map(|mate| self.measurement(row, mate)));
            let is_usable = |&[value, sigma]: &[f64; 2]| value > 0.0 || self.are_intensities && sigma > 0.0;
            let usable = present.map(|measurement| measurement.filter(is_usable));
            if present == [None; 2] {
                counts.missing += 1;
            } else if equivalents.is_absent || hkl == [0; 3] {
                counts.absent += 1;
            } else if usable == [None; 2] {
                counts.not_positive += 1;
            } else {
                let place =
                    *places.entry(equivalents.greatest).and_modify(|_| counts.merged += 1).or_insert_with(|| {
                        reflections.push(Reflection { hkl, equivalents, average: Average::default(), is_free: false });
                        reflections.len() - 1
                    });
                reflections[place].is_free |= self.free.is_some_and(|free| free[row]);
                for (measurement, is_mate) in usable.into_iter().zip([false, true]) {
                    let Some([value, sigma]) = measurement else { continue };
                    ensure_input!(
                        value.is_finite() && sigma.is_finite(),
                        "reflection {hkl:?} needs a finite value and sigma, but has {value} and {sigma}"
                    );
                    reflections[place].average.add(value, sigma, equivalents.is_minus != is_mate);
                }
            }
        }
        Ok((reflections, counts))
    }

    /// The value and its sigma, which is 0 if it is unknown.
    fn measurement(&self, row: usize, mate: usize) -> Option<[f64; 2]> {
        let (value, sigma) = (self.values[mate]?[row], self.sigmas[mate].map_or(0.0, |sigmas| sigmas[row]));
        (!value.is_nan() && (sigma >= 0.0 || sigma.is_nan())).then_some([value, sigma.max(0.0)])
    }
}
