//! How well a model fits its data.

/// R = sum |Fo - |F_model|| / sum Fo, overall and by resolution, with the target and the scales.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Statistics {
    /// The value of the [`Target`](crate::xray::Target).
    pub target: f64,
    /// R of the work set.
    pub r_work: f64,
    /// R of the free set, if there is one.
    pub r_free: Option<f64>,
    /// The size of the work set.
    pub n_work: usize,
    /// The size of the free set.
    pub n_free: usize,
    /// The anisotropic scale's Cartesian B in Å², in the order 11, 22, 33, 12, 13, 23. Its trace is 0.
    pub b_anisotropic: [f64; 6],
    /// From low to high resolution.
    pub shells: Vec<Shell>,
}

/// One shell of resolution.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Shell {
    /// The greatest d, in Å.
    pub d_max: f64,
    /// The least d, in Å.
    pub d_min: f64,
    /// Its reflections in the work set.
    pub n_work: usize,
    /// Its reflections in the free set.
    pub n_free: usize,
    /// R of the first.
    pub r_work: f64,
    /// R of the second, if there are any.
    pub r_free: Option<f64>,
    /// The mean figure of merit.
    pub fom: f64,
    /// The isotropic scale in its middle.
    pub k_isotropic: f64,
    /// The solvent's density in its middle.
    pub k_mask: f64,
}
