//! The gradient of a refinement target.

/// The derivatives of a target T by one atom's parameters.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[repr(C)]
#[non_exhaustive]
pub struct Gradient<T = f64> {
    /// By the fractional coordinates, as in [`Atom::site`](super::atom::Atom::site).
    pub site: [T; 3],
    /// By the Cartesian coordinates, per Å.
    pub cartesian: [T; 3],
    /// By the occupancy.
    pub occupancy: T,
    /// By an isotropic U, per Å²; 0 for an atom without one. Divide by 8 pi² for the derivative by B.
    pub u_iso: T,
    /// By the Cartesian U 11, 22, 33, 12, 13, 23, per Å², where Uji moves with Uij; 0 for an isotropic atom.
    pub u_aniso: [T; 6],
    /// By this atom's f'. For an element's f', add those of its atoms.
    pub f_prime: T,
    /// By this atom's f''.
    pub f_double_prime: T,
}
generic_device_struct!(Gradient, reals: 16, words: 0);
