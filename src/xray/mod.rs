//! Structure factors by direct summation, exact to the working precision, or from the density within a tolerance.
//!
//! ```text
//! F(h) = sum over atoms of (occupancy / n) (f0(s) + f' + i f'') sum over (R, t) of T(hR) exp(2 pi i h . (R x + t))
//! ```
//!
//! Here s = 1 / 2d, (R, t) runs over all operations, T is the Debye-Waller factor, and n is the number of operations
//! that leave the site in place (see [`Crystal::site_orders`]).
//!
//! ```
//! use clathra::xray::{Atom, Crystal, StructureFactors, UnitCell};
//! use clathra::{Base, Device};
//!
//! let salt = Crystal::from_symbol(UnitCell::cubic(5.64)?, "F m -3 m")?;
//! let atoms = [Atom::new("Na", [0.0; 3]), Atom::new("Cl", [0.5; 3]).with_b_iso(1.2)];
//!
//! let mut factors = Base::new(&Device::best()?, StructureFactors::<f64>::new(&salt))?
//!     .load(&atoms)?
//!     .pin(&[[0, 0, 0], [1, 0, 0]])?;
//! let f = factors.run()?.to_vec()?;
//! assert!((f[0].re - 4.0 * (11.0 + 17.0)).abs() < 0.1);
//! assert_eq!(f[1].norm(), 0.0);
//! # Ok::<(), clathra::Error>(())
//! ```

pub(crate) mod data;
mod density;
mod direct;
mod factors;
mod fmodel;
pub(crate) mod model;
pub(crate) mod symmetry;

pub use data::measurements::{Measurements, RowCounts};
pub use data::observations::Observations;
pub use direct::method::Method;
pub use direct::plan::Plan;
pub use factors::algorithm::{StructureFactors, structure_factors};
pub use fmodel::algorithm::{FModel, r_factors};
pub use fmodel::columns::Columns;
pub use fmodel::settings::{Map, Solvent, Target};
pub use fmodel::statistics::{Shell, Statistics};
pub use model::atom::{Atom, Atoms, Displacement};
pub use model::gradient::Gradient;
pub use model::parameters::Parameters;
pub use model::scattering::{Gaussians, Scattering, Table};
pub use symmetry::cell::UnitCell;
pub use symmetry::crystal::Crystal;
pub use symmetry::operation::Operation;
pub use symmetry::reflections::Reflections;
pub use symmetry::space_group::SpaceGroup;
pub use symmetry::unique::UniqueSet;
