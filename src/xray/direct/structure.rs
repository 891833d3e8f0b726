//! The species, form factors and site orders of a loaded model.

use std::collections::BTreeMap;
use std::f64::consts::LOG2_E;
use std::sync::Arc;

use crate::xray::model::atom::Atom;
use crate::xray::model::scattering::{Gaussians, Scattering};
use crate::xray::model::species::Species;
use crate::xray::symmetry::crystal::Crystal;
use crate::{Device, DeviceArray, Real, Result};

/// A pass over the reflections costs about as much as the product saves on this many atoms.
const MIN_PRODUCT_ATOMS: usize = 48;

/// What workspaces are built for. An `update` that turns atoms anisotropic puts another in its place.
pub(in crate::xray) struct Structure<T: Real> {
    /// Each species with the caller's indices of its atoms.
    pub(in crate::xray) members: BTreeMap<Species, Vec<usize>>,
    /// Rows as `form_factor` in `cl/xray/terms.h` describes them: one for each species, and then the constants 1 and i.
    pub(in crate::xray) form_factors: DeviceArray<T>,
    pub(in crate::xray) gaussians: usize,
    /// Whether each atom, in the device's order, has been anisotropic since `load`; and whether any has.
    pub(in crate::xray) anisotropic: Vec<bool>,
    pub(in crate::xray) is_anisotropic: bool,
    /// Whether any form factor comes from the table, whose range then limits the resolution.
    pub(in crate::xray) uses_table: bool,
    pub(in crate::xray) neutral_ions: Vec<String>,
    /// Whether any species has f''. Atoms may have their own too.
    pub(in crate::xray) has_f_double_prime: bool,
    /// Species without a form factor, whose atoms must keep an occupancy of 0.
    pub(super) unknown: Vec<Species>,
    /// Each atom's site order, and whether that was found from its coordinates.
    pub(super) orders: Vec<(u32, bool)>,
}

impl<T: Real> Structure<T> {
    pub(super) fn new(device: &Device, crystal: &Crystal, scattering: &Scattering, atoms: &[Atom]) -> Result<Self> {
        let mut members = BTreeMap::<Species, Vec<usize>>::new();
        for (index, atom) in atoms.iter().enumerate() {
            members.entry(scattering.species(&atom.element, atom.charge)).or_default().push(index);
        }
        let (mut rows, mut unknown, mut uses_table) = (Vec::new(), Vec::new(), false);
        let zero = Gaussians::new([], 0.0);
        for (species, indices) in &members {
            match (scattering.row(species), indices.iter().find(|&&index| atoms[index].occupancy != 0.0)) {
                (Ok(row), _) => {
                    uses_table |= row.is_from_table;
                    rows.push((row.gaussians, scattering.anomalous_terms(species)));
                }
                (Err(error), Some(&index)) => return Err(invalid!("{}: {error}", atoms[index].title(index))),
                (Err(_), None) => {
                    unknown.push(species.clone());
                    rows.push((&zero, (0.0, 0.0)));
                }
            }
        }
        let has_f_double_prime = rows.iter().any(|(_, (_, f_double_prime))| *f_double_prime != 0.0);
        rows.extend([(&zero, (1.0, 0.0)), (&zero, (0.0, 1.0))]);
        let gaussians = rows.iter().map(|(form_factor, _)| form_factor.terms.len()).max().unwrap_or(0);
        let mut table = Vec::new();
        for (form_factor, (f_prime, f_double_prime)) in rows {
            table.extend([form_factor.constant + f_prime, f_double_prime].map(T::from_f64));
            let padded = form_factor.terms.iter().chain(std::iter::repeat(&(0.0, 0.0))).take(gaussians);
            table.extend(padded.flat_map(|&(a, b)| [a, b * LOG2_E / 4.0].map(T::from_f64)));
        }

        let mut orders = Vec::with_capacity(atoms.len());
        let operations = crystal.space_group().operations().len();
        for (index, (atom, order)) in atoms.iter().zip(crystal.site_orders(atoms)).enumerate() {
            ensure_input!(
                operations.is_multiple_of(order),
                "the site order of {} must divide the {operations} operations, but is {order}",
                atom.title(index)
            );
            orders.push((order as u32, atom.given_order().is_none()));
        }
        Ok(Self {
            anisotropic: members.values().flatten().map(|&index| atoms[index].is_anisotropic()).collect(),
            members,
            form_factors: DeviceArray::from_host(device, &table)?,
            gaussians,
            is_anisotropic: atoms.iter().any(Atom::is_anisotropic),
            uses_table,
            neutral_ions: scattering.neutral_ions(atoms),
            has_f_double_prime,
            unknown,
            orders,
        })
    }

    pub(in crate::xray) fn anisotropic_count(&self) -> usize {
        self.anisotropic.iter().filter(|&&is_anisotropic| is_anisotropic).count()
    }

    /// Whether the isotropic atoms are too few to repay a second pass over the reflections.
    pub(in crate::xray) fn is_mostly_anisotropic(&self) -> bool {
        let (atoms, anisotropic) = (self.anisotropic.len(), self.anisotropic_count());
        anisotropic > 0 && atoms - anisotropic < MIN_PRODUCT_ATOMS.max(atoms / 4)
    }

    /// A copy in which the atoms at these positions are anisotropic too.
    pub(super) fn with_anisotropic(&self, positions: &[usize]) -> Result<Arc<Self>> {
        let mut anisotropic = self.anisotropic.clone();
        positions.iter().for_each(|&position| anisotropic[position] = true);
        Ok(Arc::new(Self {
            members: self.members.clone(),
            form_factors: self.form_factors.try_clone()?,
            anisotropic,
            is_anisotropic: true,
            neutral_ions: self.neutral_ions.clone(),
            unknown: self.unknown.clone(),
            orders: self.orders.clone(),
            ..*self
        }))
    }
}
