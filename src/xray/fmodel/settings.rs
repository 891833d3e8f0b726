//! What a caller chooses for a model against its data.

use crate::Result;
use crate::xray::symmetry::crystal::Crystal;

/// All but those of F_calc.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Settings {
    pub(super) crystal: Crystal,
    pub(super) solvent: Option<Solvent>,
    pub(super) target: Target,
    pub(super) has_neutrons: bool,
}

/// The function of the work set that refinement minimises.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Target {
    /// The mean of minus the log-likelihood of the amplitudes.
    #[default]
    Likelihood,
    /// The sum of (Fo - Fm)² over that of Fo².
    LeastSquares,
    /// The same, with weights of 1 / sigma² in both sums.
    WeightedLeastSquares,
}

/// A map's coefficients.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Map {
    /// 2mFo - DFc, and mFo for centric reflections.
    Density,
    /// mFo - DFc.
    Difference,
}

/// How the bulk-solvent mask is made. All lengths are in Å.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Solvent {
    pub(super) probe: f64,
    pub(super) shrink: f64,
    pub(super) spacing: f64,
}

impl Default for Solvent {
    fn default() -> Self {
        Self { probe: 1.1, shrink: 0.9, spacing: 0.6 }
    }
}

impl Solvent {
    /// A probe of 1.1, a shrink radius of 0.9 and a spacing of 0.6, as in mmtbx.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets what is added to each van der Waals radius, from 0 to 5.
    #[must_use]
    pub fn probe(self, probe: f64) -> Self {
        Self { probe, ..self }
    }

    /// Sets how far the solvent then grows back, from 0 to 5.
    #[must_use]
    pub fn shrink(self, shrink: f64) -> Self {
        Self { shrink, ..self }
    }

    /// Sets the greatest distance between the grid's points along an axis, from 0.1 to 1.4.
    #[must_use]
    pub fn spacing(self, spacing: f64) -> Self {
        Self { spacing, ..self }
    }

    pub(super) fn check(&self) -> Result<()> {
        let Self { probe, shrink, spacing } = *self;
        for (name, value, least, most) in
            [("probe radius", probe, 0.0, 5.0), ("shrink radius", shrink, 0.0, 5.0), ("spacing", spacing, 0.1, 1.4)]
        {
            ensure_input!(
                (least..=most).contains(&value),
                "the mask's {name} must be {least} to {most} Å, but is {value}"
            );
        }
        Ok(())
    }
}
