//! The ways to compute F, and the costs of those that sum its terms.

/// How each atom's term at each reflection is computed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Method {
    /// A sine and an exponential for each term. For any points.
    Plain,
    /// Along a run of reflections, each term follows from the one before. For integer reflections.
    Recurrence,
    /// Along a run, the sum is a matrix product. For isotropic atoms and an axis perpendicular to the other two.
    /// Any anisotropic atoms are summed apart, by the recurrence.
    Product,
    /// No terms: the atoms' density is sampled on a grid and transformed. For integer reflections, and only within a
    /// [tolerance](crate::xray::StructureFactors::tolerance).
    Density,
}

impl Method {
    /// The multiply-adds for one image, as counted in `cl/xray`, along `runs` runs with `steps` steps in all. A step
    /// gives two terms, one on each side of the run's centre.
    pub(super) fn cost(self, runs: usize, steps: usize) -> usize {
        match self {
            Self::Plain | Self::Density => 48 * runs,
            Self::Recurrence => 76 * runs + 12 * steps,
            Self::Product => 44 * runs + 4 * steps,
        }
    }
}
