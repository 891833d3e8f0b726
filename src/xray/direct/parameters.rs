//! Updates the atoms' records from parameters that are on the device.

use super::programs;
use crate::driver::{DeviceStruct, Kernel, index_u32};
use crate::xray::model::parameters::Parameters;
use crate::xray::symmetry::cell::UnitCell;
use crate::{ArrayInput, Device, DeviceArray, DeviceView, Real, Result};

/// The faults of `cl/xray/parameters.cl`.
const FAULTS: [&str; 4] = [
    "must be finite",
    "give a `u_iso` to an atom that has none; update from the host once, with `Displacement::Both`",
    "give a `u_aniso` to an isotropic atom; update from the host once, to turn it anisotropic",
    "must keep the occupancy at 0, since the atom has no form factor",
];
const NO_FAULT: u32 = u32::MAX;

/// `Fractionalization` of `cl/xray/parameters.cl`.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[repr(C)]
struct Fractionalization<T>([[T; 3]; 3]);
generic_device_struct!(Fractionalization, reals: 9, words: 0);

/// `R` is the atom's record.
pub(super) struct ParameterReader<R: DeviceStruct> {
    kernel: Kernel,
    /// Takes the new records, so that refused parameters change nothing.
    spare: DeviceArray<R>,
    fault: DeviceArray<u32>,
}

impl<R: DeviceStruct> ParameterReader<R> {
    pub(super) fn new<T: Real>(device: &Device, atoms: usize) -> Result<Self> {
        index_u32(atoms.saturating_mul(FAULTS.len()), "four times the number of atoms")?;
        Ok(Self {
            kernel: device.compile(&programs::general::<T>(1))?.loose_kernel("read_parameters")?,
            spare: DeviceArray::uninit(device, atoms)?,
            fault: DeviceArray::from_host(device, &[NO_FAULT])?,
        })
    }

    pub(super) fn read<T: Real>(
        &mut self,
        atoms: &mut DeviceArray<R>,
        cell: &UnitCell,
        parameters: DeviceView<'_, Parameters<T>>,
    ) -> Result<()> {
        let count = self.spare.len();
        ArrayInput::from(parameters).ensure_fits(atoms.device(), &[count], "the atoms' parameters")?;
        let matrix = Fractionalization(cell.reciprocal_axes().map(|row| row.map(T::from_f64)));
        let arguments = args![&mut self.spare, &mut self.fault, &*atoms, count as u32, parameters, matrix];
        // SAFETY: the arrays have an element for each atom, and the records' numbers lie below their count.
        unsafe { self.kernel.launch_items(count, arguments) }?;
        let fault = self.fault.to_vec()?[0];
        if fault != NO_FAULT {
            self.fault.assign(&[NO_FAULT])?;
            let (atom, fault) = (fault as usize / FAULTS.len(), FAULTS[fault as usize % FAULTS.len()]);
            return Err(invalid!("the parameters of atom {atom} {fault}"));
        }
        std::mem::swap(atoms, &mut self.spare);
        Ok(())
    }
}
