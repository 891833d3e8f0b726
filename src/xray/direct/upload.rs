//! Atoms as the kernels read them.

use std::f64::consts::{LOG2_E, PI};
use std::sync::Arc;

use super::parameters::ParameterReader;
use super::structure::Structure;
use crate::xray::model::atom::{Atom, Atoms};
use crate::xray::model::scattering::Scattering;
use crate::xray::symmetry::crystal::Crystal;
use crate::{Device, DeviceArray, Real, Result};

/// The Debye-Waller factor is exp(-2 pi² h U* h) = 2^-(h beta h).
const BETA_PER_U: f64 = 2.0 * PI * PI * LOG2_E;

/// `Atom` of `cl/xray/atom.h`.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[repr(C)]
pub struct AtomRecord<T> {
    pub(in crate::xray) site: [T; 3],
    pub(in crate::xray) site_low: [T; 3],
    pub(in crate::xray) occupancy: T,
    pub(in crate::xray) inverse_order: T,
    pub(in crate::xray) isotropic: T,
    pub(in crate::xray) anisotropic: [T; 6],
    pub(in crate::xray) f_prime: T,
    pub(in crate::xray) f_double_prime: T,
    pub(in crate::xray) number: u32,
    pub(in crate::xray) is_isotropic: u32,
    pub(in crate::xray) is_anisotropic: u32,
    pub(in crate::xray) has_form_factor: u32,
}
generic_device_struct!(AtomRecord, reals: 17, words: 4);

/// The values rounded to `T`, and their rounding errors.
pub(in crate::xray) fn split<T: Real>(values: [f64; 3]) -> ([T; 3], [T; 3]) {
    (values.map(T::from_f64), values.map(|value| T::from_f64(value - T::from_f64(value).into())))
}

/// The atoms on the device, sorted by species so that a form factor multiplies a whole partial sum.
pub struct Loaded<T: Real> {
    pub(in crate::xray) atoms: DeviceArray<AtomRecord<T>>,
    pub(in crate::xray) structure: Arc<Structure<T>>,
    pub(in crate::xray) own_terms: Arc<OwnTerms>,
    reader: ParameterReader<AtomRecord<T>>,
    /// Kept between updates, since fresh pages cost more than filling them.
    records: Vec<AtomRecord<T>>,
}

/// The positions on the device of the atoms whose own f' is not 0, and of those whose own f'' is not.
pub(in crate::xray) type OwnTerms = [Vec<u32>; 2];

impl<T: Real> Loaded<T> {
    pub(in crate::xray) fn new(
        device: &Device,
        crystal: &Crystal,
        scattering: &Scattering,
        atoms: Atoms<'_>,
    ) -> Result<Self> {
        let atoms = atoms.on_host()?;
        let structure = Arc::new(Structure::new(device, crystal, scattering, atoms)?);
        let mut loaded = Self::with(DeviceArray::uninit(device, atoms.len())?, structure, Arc::default())?;
        loaded.overwrite(crystal, scattering, atoms.into())?;
        loaded.records = Vec::new();
        Ok(loaded)
    }

    fn with(atoms: DeviceArray<AtomRecord<T>>, structure: Arc<Structure<T>>, own_terms: Arc<OwnTerms>) -> Result<Self> {
        let reader = ParameterReader::new::<T>(atoms.device(), atoms.len())?;
        Ok(Self { atoms, structure, own_terms, reader, records: Vec::new() })
    }

    pub(in crate::xray) fn overwrite(
        &mut self,
        crystal: &Crystal,
        scattering: &Scattering,
        atoms: Atoms<'_>,
    ) -> Result<()> {
        if let Some(parameters) = atoms.on_device::<T>()? {
            return self.reader.read(&mut self.atoms, crystal.cell(), parameters);
        }
        let atoms = atoms.on_host()?;
        ensure_input!(
            atoms.len() == self.atoms.len(),
            "an update needs the {} atoms that were loaded, but has {}; use `load` for another model",
            self.atoms.len(),
            atoms.len()
        );
        let (records, mut own_terms, mut turned) = (&mut self.records, OwnTerms::default(), Vec::new());
        records.clear();
        records.reserve(atoms.len());
        for (species, indices) in &self.structure.members {
            let is_known = !self.structure.unknown.contains(species);
            for &index in indices {
                let atom = &atoms[index];
                ensure_input!(
                    scattering.is_of(species, &atom.element, atom.charge),
                    "an update keeps each atom's element and charge, but {} was {} and is now {}; use `load`",
                    atom.title(index),
                    species.0,
                    atom.element
                );
                ensure_input!(
                    is_known || atom.occupancy == 0.0,
                    "{} has no form factor, so its occupancy must stay 0; give one for `{}`, and use `load`",
                    atom.title(index),
                    species.0
                );
                let (order, is_found) = self.structure.orders[index];
                ensure_input!(
                    atom.given_order().map_or(is_found, |given| given == order as usize),
                    "an update keeps each atom's site symmetry, but `occupancy_is_reduced` or `site_order` of {} has \
                     changed; use `load`",
                    atom.title(index)
                );
                let position = records.len();
                if atom.f_prime != 0.0 {
                    own_terms[0].push(position as u32);
                }
                if atom.f_double_prime != 0.0 {
                    own_terms[1].push(position as u32);
                }
                if atom.is_anisotropic() && !self.structure.anisotropic[position] {
                    turned.push(position);
                }
                records.push(record(crystal, atom, index, order, is_known));
                ensure_finite(&records[position], atom)?;
            }
        }
        let structure =
            if turned.is_empty() { self.structure.clone() } else { self.structure.with_anisotropic(&turned)? };
        self.atoms.assign(&*records)?;
        self.structure = structure;
        if own_terms != *self.own_terms {
            self.own_terms = Arc::new(own_terms);
        }
        Ok(())
    }

    /// A copy, for an update of atoms that other bases share.
    pub(in crate::xray) fn try_clone(&self) -> Result<Self> {
        Self::with(self.atoms.try_clone()?, self.structure.clone(), self.own_terms.clone())
    }

    /// Whether any atom has f'', its own or its species'.
    pub(in crate::xray) fn has_f_double_prime(&self) -> bool {
        self.structure.has_f_double_prime || !self.own_terms[1].is_empty()
    }

    /// The number of atoms of each species, in the device's order.
    pub(in crate::xray) fn species_counts(&self) -> impl Iterator<Item = usize> {
        self.structure.members.values().map(Vec::len)
    }
}

fn record<T: Real>(crystal: &Crystal, atom: &Atom, index: usize, order: u32, is_known: bool) -> AtomRecord<T> {
    let (u_iso, u_aniso) = atom.displacement.parts();
    let (isotropic, anisotropic) = (u_iso.unwrap_or(0.0), u_aniso.map_or([0.0; 6], |u| crystal.cell().u_star(u)));
    let (site, site_low) = split(atom.site);
    AtomRecord {
        site,
        site_low,
        occupancy: T::from_f64(atom.occupancy),
        inverse_order: T::from_f64(1.0 / f64::from(order)),
        isotropic: T::from_f64(BETA_PER_U * isotropic),
        anisotropic: anisotropic.map(|u| T::from_f64(BETA_PER_U * u)),
        f_prime: T::from_f64(atom.f_prime),
        f_double_prime: T::from_f64(atom.f_double_prime),
        number: index as u32,
        is_isotropic: u_iso.is_some().into(),
        is_anisotropic: u_aniso.is_some().into(),
        has_form_factor: is_known.into(),
    }
}

fn ensure_finite<T: Real>(record: &AtomRecord<T>, atom: &Atom) -> Result<()> {
    let (index, are_finite) =
        (record.number as usize, |values: &[T]| values.iter().fold(true, |all, x| all & x.is_finite()));
    ensure_input!(
        are_finite(&record.site) & are_finite(&[record.occupancy, record.isotropic]) & are_finite(&record.anisotropic),
        "{} must be finite, but has site {:?}, occupancy {} and displacement {:?}",
        atom.title(index),
        atom.site,
        atom.occupancy,
        atom.displacement
    );
    ensure_input!(
        are_finite(&[record.f_prime, record.f_double_prime]),
        "f' and f'' of {} must be finite, but are {} and {}",
        atom.title(index),
        atom.f_prime,
        atom.f_double_prime
    );
    Ok(())
}
