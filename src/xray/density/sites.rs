//! The atoms as Gaussians on the grid, which the device derives from their records.

use super::grid::GridRecord;
use crate::driver::{Kernel, Program};
use crate::xray::direct::upload::Loaded;
use crate::{Device, DeviceArray, Real, Result};

/// `Site` of `cl/density/layout.h`, which only the device reads.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[repr(C)]
pub(super) struct Site<T>([T; 7], [u32; 6]);
generic_device_struct!(Site, reals: 7, words: 6);

/// `Gaussian` of that file.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[repr(C)]
pub(super) struct Gaussian<T>([T; 14]);
generic_device_struct!(Gaussian, reals: 14, words: 0);

/// `PLANE_COUNTS` of that file.
const SURVEY_WORDS: usize = 4;

pub(super) struct Sites<T: Real> {
    find_sharpest: Kernel,
    prepare: Kernel,
    sort: Kernel,
    pub(super) grid: GridRecord<T>,
    /// Each atom's row of the form factors.
    pub(super) species: DeviceArray<u32>,
    pub(super) survey: DeviceArray<u32>,
    pub(super) records: DeviceArray<Site<T>>,
    pub(super) gaussians: DeviceArray<Gaussian<T>>,
    /// The atoms plane by plane.
    pub(super) order: DeviceArray<u32>,
    /// Whether the arrays follow from the atoms' present values.
    pub(super) is_current: bool,
}

impl<T: Real> Sites<T> {
    pub(super) fn new(
        device: &Device,
        program: &Program,
        loaded: &Loaded<T>,
        grid: GridRecord<T>,
        planes: usize,
    ) -> Result<Self> {
        let atoms = loaded.atoms.len();
        let species: Vec<u32> =
            (0..).zip(loaded.species_counts()).flat_map(|(row, count)| std::iter::repeat_n(row, count)).collect();
        Ok(Self {
            find_sharpest: program.loose_kernel("find_sharpest")?,
            prepare: program.loose_kernel("prepare_atoms")?,
            sort: program.loose_kernel("order_atoms")?,
            grid,
            species: DeviceArray::from_host(device, &species)?,
            survey: DeviceArray::uninit(device, SURVEY_WORDS + planes + atoms.div_ceil(32))?,
            records: DeviceArray::uninit(device, atoms)?,
            gaussians: DeviceArray::uninit(device, atoms * (1 + loaded.structure.gaussians))?,
            order: DeviceArray::uninit(device, atoms)?,
            is_current: false,
        })
    }

    pub(super) fn derive(&mut self, loaded: &Loaded<T>) -> Result<()> {
        let Self { grid, species, survey, records, gaussians, order, .. } = self;
        let (atoms, form_factors) = (&loaded.atoms, &loaded.structure.form_factors);
        survey.memory_mut().clear()?;
        // SAFETY: the arrays have room for these atoms, and the survey for each plane of the grid.
        unsafe {
            self.find_sharpest.launch_items(atoms.len(), args![&mut *survey, atoms, &*species, form_factors, *grid])?;
            let arguments = args![&mut *records, gaussians, &mut *survey, atoms, &*species, form_factors, *grid];
            self.prepare.launch_items(atoms.len(), arguments)?;
            self.sort.launch_items(atoms.len(), args![order, &*records, &*survey, *grid])?;
        }
        self.is_current = true;
        Ok(())
    }
}
