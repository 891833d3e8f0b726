//! The values of an atom that a refinement changes.

/// One atom's refinable values, for an `update` from the device. The fields match those of
/// [`Gradient`](super::gradient::Gradient), and a kernel sees them as 11 reals in this order.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[repr(C)]
#[non_exhaustive]
pub struct Parameters<T = f64> {
    /// Fractional coordinates.
    pub site: [T; 3],
    /// As in [`Atom::occupancy`](super::atom::Atom::occupancy).
    pub occupancy: T,
    /// The isotropic U in Å²; 0 for an atom without one.
    pub u_iso: T,
    /// Cartesian U 11, 22, 33, 12, 13, 23 in Å²; 0 for an isotropic atom.
    pub u_aniso: [T; 6],
}
generic_device_struct!(Parameters, reals: 11, words: 0);
