//! The atoms of a model.

use std::f64::consts::PI;

use super::parameters::Parameters;
use super::species::split_charge;
use crate::{DeviceArray, DeviceView, Real, Result};

/// An atom's displacement parameters.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum Displacement {
    /// U in Å², where B = 8 pi² U. Zero is a point atom.
    Isotropic(f64),
    /// Cartesian U in Å², in the order 11, 22, 33, 12, 13, 23.
    Anisotropic([f64; 6]),
    /// An isotropic U and an anisotropic one, as a TLS model has. Their Debye-Waller factors multiply.
    Both(f64, [f64; 6]),
}

impl Displacement {
    /// An isotropic displacement from B in Å².
    pub fn from_b(b: f64) -> Self {
        Self::Isotropic(b / (8.0 * PI * PI))
    }

    /// The isotropic U and the anisotropic one, where it has them.
    pub fn parts(self) -> (Option<f64>, Option<[f64; 6]>) {
        match self {
            Self::Isotropic(u_iso) => (Some(u_iso), None),
            Self::Anisotropic(u_aniso) => (None, Some(u_aniso)),
            Self::Both(u_iso, u_aniso) => (Some(u_iso), Some(u_aniso)),
        }
    }

    /// The equivalent isotropic U: a third of the trace of the whole U.
    pub fn u_equivalent(self) -> f64 {
        let (u_iso, u_aniso) = self.parts();
        u_iso.unwrap_or(0.0) + u_aniso.map_or(0.0, |u| (u[0] + u[1] + u[2]) / 3.0)
    }
}

/// One atom of the asymmetric unit. Its site and displacement are used as given, never moved onto a special position.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Atom {
    /// A name for messages.
    pub label: String,
    /// The element's symbol in any letter case, an isotope such as `7Li`, a type such as `Ow` or `OH`, or a name given
    /// to [`Scattering::gaussians`](super::scattering::Scattering::gaussians).
    pub element: String,
    /// Used only with [`Scattering::charges`](super::scattering::Scattering::charges).
    pub charge: i32,
    /// Fractional coordinates.
    pub site: [f64; 3],
    /// The fraction of the site that the atom fills.
    pub occupancy: f64,
    /// Whether the occupancy on a special position is already divided by the site's order, as in PDB and mmCIF files.
    /// If not, as in small-molecule CIF, the library divides it by that order.
    pub occupancy_is_reduced: bool,
    /// The number of operations that leave the site in place. Without it, `load` finds the number from the coordinates,
    /// as [`Crystal::site_orders`](crate::xray::symmetry::crystal::Crystal::site_orders) does.
    pub site_order: Option<usize>,
    /// The isotropic or anisotropic U.
    pub displacement: Displacement,
    /// This atom's own f', which adds to that of [`Scattering::anomalous`](super::scattering::Scattering::anomalous).
    pub f_prime: f64,
    /// This atom's own f'', which adds likewise.
    pub f_double_prime: f64,
}

impl Atom {
    /// A point atom that fills a fractional site. `species` is an element or an ion: `Fe`, `Fe3+`, `Cl-`.
    pub fn new(species: &str, site: [f64; 3]) -> Self {
        let (element, charge) = split_charge(species);
        Self {
            label: String::new(),
            element,
            charge,
            site,
            occupancy: 1.0,
            occupancy_is_reduced: false,
            site_order: None,
            displacement: Displacement::Isotropic(0.0),
            f_prime: 0.0,
            f_double_prime: 0.0,
        }
    }

    /// Sets the occupancy.
    #[must_use]
    pub fn with_occupancy(self, occupancy: f64) -> Self {
        Self { occupancy, ..self }
    }

    /// Sets an isotropic B in Å².
    #[must_use]
    pub fn with_b_iso(self, b: f64) -> Self {
        self.with_displacement(Displacement::from_b(b))
    }

    /// Sets the displacement.
    #[must_use]
    pub fn with_displacement(self, displacement: Displacement) -> Self {
        Self { displacement, ..self }
    }

    /// Sets this atom's own f' and f''.
    #[must_use]
    pub fn with_anomalous(self, f_prime: f64, f_double_prime: f64) -> Self {
        Self { f_prime, f_double_prime, ..self }
    }

    /// The values that an `update` from the device takes.
    pub fn parameters<T: Real>(&self) -> Parameters<T> {
        let (u_iso, u_aniso) = self.displacement.parts();
        Parameters {
            site: self.site.map(T::from_f64),
            occupancy: T::from_f64(self.occupancy),
            u_iso: T::from_f64(u_iso.unwrap_or(0.0)),
            u_aniso: u_aniso.unwrap_or_default().map(T::from_f64),
        }
    }

    /// The site order that divides the occupancy, or `None` if it must be found from the coordinates.
    pub(crate) fn given_order(&self) -> Option<usize> {
        if self.occupancy_is_reduced { Some(1) } else { self.site_order }
    }

    pub(crate) fn is_anisotropic(&self) -> bool {
        self.displacement.parts().1.is_some()
    }

    /// The atom's name in messages, such as "atom 12 (CA ALA A 3)".
    pub(crate) fn title(&self, index: usize) -> String {
        if self.label.is_empty() { format!("atom {index}") } else { format!("atom {index} ({})", self.label) }
    }
}

/// Borrowed atoms. `load` and `update` take `impl Into<Atoms>`: pass a reference to a slice, an array or a `Vec`.
///
/// `update` also takes the atoms' [`Parameters`] from a [`DeviceArray`] or a [`DeviceView`], in the sum's precision.
/// Each atom then keeps its own f' and f'' and its kind of [`Displacement`].
#[derive(Clone, Copy, Debug)]
pub struct Atoms<'a>(Location<'a>);

#[derive(Clone, Copy, Debug)]
enum Location<'a> {
    Host(&'a [Atom]),
    Single(DeviceView<'a, Parameters<f32>>),
    Double(DeviceView<'a, Parameters<f64>>),
}

impl<'a, S: AsRef<[Atom]> + ?Sized> From<&'a S> for Atoms<'a> {
    fn from(atoms: &'a S) -> Self {
        Self(Location::Host(atoms.as_ref()))
    }
}

impl<'a, T: Real> From<DeviceView<'a, Parameters<T>>> for Atoms<'a> {
    fn from(view: DeviceView<'a, Parameters<T>>) -> Self {
        let location = view.downcast().map(Location::Single).or_else(|| view.downcast().map(Location::Double));
        Self(location.expect("a real is f32 or f64"))
    }
}

impl<'a, T: Real> From<&'a DeviceArray<Parameters<T>>> for Atoms<'a> {
    fn from(array: &'a DeviceArray<Parameters<T>>) -> Self {
        array.view().into()
    }
}

impl<'a> Atoms<'a> {
    /// The atoms themselves, which `load` needs.
    pub(crate) fn on_host(&self) -> Result<&'a [Atom]> {
        match self.0 {
            Location::Host(atoms) => Ok(atoms),
            _ => Err(invalid!("`load` needs atoms with their elements; parameters on the device are for `update`")),
        }
    }

    /// The parameters, or `None` if the atoms are on the host.
    pub(crate) fn on_device<T: Real>(&self) -> Result<Option<DeviceView<'a, Parameters<T>>>> {
        let view = match self.0 {
            Location::Host(_) => return Ok(None),
            Location::Single(view) => view.downcast(),
            Location::Double(view) => view.downcast(),
        };
        ensure_input!(view.is_some(), "the atoms' parameters must be in f{}, as the sum is", T::BITS);
        Ok(view)
    }
}
