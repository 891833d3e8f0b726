//! The bulk-solvent mask and its structure factors, as in `cl/fmodel/mask.cl`.

use ndarray::Ix3;
use num_complex::Complex;

use super::grid::{Size, upload_operations};
use super::kernels::{Kernels, groups_for};
use super::settings::Solvent;
use super::shells::Shells;
use crate::driver::{Kernel, index_u32};
use crate::fft::RealFft3d;
use crate::xray::direct::upload::AtomRecord;
use crate::xray::symmetry::crystal::Crystal;
use crate::xray::symmetry::matrix::{PACKED, dot};
use crate::{Base, DeviceArray, Pinned, Real, Result};

/// In a cell that is thinner than this, in Å, an atom would reach over too many of its own copies.
const THINNEST: f64 = 1.0;

/// `Grid` of `cl/fmodel/mask.cl`.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[repr(C)]
struct Grid<T> {
    metric: [T; 6],
    reach: [T; 2],
    probe: T,
    point_volume: T,
    size: Size,
    halo: i32,
    words: i32,
    padding: i32,
}
generic_device_struct!(Grid, reals: 10, words: 6);

pub(super) struct Mask<T: Real> {
    grid: Grid<T>,
    mark: Kernel,
    shrink: Kernel,
    gather: Kernel,
    operations: DeviceArray<T>,
    /// The steps on the grid that are within the shrink radius.
    offsets: DeviceArray<i32>,
    bits: DeviceArray<u32>,
    pub(super) values: DeviceArray<T, Ix3>,
    transform: Base<Pinned<RealFft3d<T>>>,
}

impl<T: Real> Mask<T> {
    pub(super) fn new(kernels: &Kernels, crystal: &Crystal, solvent: &Solvent) -> Result<Self> {
        let (device, cell, size) = (kernels.device(), crystal.cell(), Size::fitting(crystal, solvent.spacing)?);
        let inverse_widths = cell.reciprocal_axes().map(|axis| dot(axis, axis).sqrt());
        ensure_input!(
            inverse_widths.iter().all(|inverse| inverse * THINNEST <= 1.0),
            "the cell {cell} is under {THINNEST} Å thick, which is too thin for a solvent mask"
        );
        let (points, shape) = (size.0.map(f64::from), size.shape());
        let cartesian = |steps: [i32; 3]| cell.to_cartesian([0, 1, 2].map(|i| f64::from(steps[i]) / points[i]));
        let steps = [[1, 0, 0], [0, 1, 0], [0, 0, 1]].map(cartesian);
        let reach = [0, 1, 2].map(|i| inverse_widths[i] * points[i]);
        let [a, b, halo] = reach.map(|reach| (reach * solvent.shrink) as i32);
        let near = (-a..=a).flat_map(|i| (-b..=b).flat_map(move |j| (-halo..=halo).map(move |k| [i, j, k])));
        let is_within = |&offset: &[i32; 3]| dot(cartesian(offset), cartesian(offset)) <= solvent.shrink.powi(2);
        // Shrinking reads two words at a time.
        let words = shape[2].div_ceil(32) + 2 * halo as usize / 32 + 1;
        let grid = Grid {
            metric: PACKED.map(|(i, j)| T::from_f64(dot(steps[i], steps[j]))),
            reach: [reach[0], reach[1]].map(T::from_f64),
            probe: T::from_f64(solvent.probe),
            point_volume: T::from_f64(cell.volume() / points.iter().product::<f64>()),
            size,
            halo,
            words: words as i32,
            padding: 0,
        };
        Ok(Self {
            grid,
            mark: kernels.get("mark_atoms")?,
            shrink: kernels.get("shrink_mask")?,
            gather: kernels.get("gather_mask_factors")?,
            operations: upload_operations(device, crystal)?,
            offsets: DeviceArray::from_host(device, &Vec::from_iter(near.filter(is_within).flatten()))?,
            bits: DeviceArray::uninit(device, shape[0] * shape[1] * words)?,
            values: DeviceArray::uninit(device, shape)?,
            transform: Base::new(device, RealFft3d::new())?.pin(shape)?,
        })
    }

    /// Makes the mask of these atoms, which have a radius each, and fills `f_mask`, which has the shells' reflections.
    pub(super) fn run(
        &mut self,
        (atoms, radii): (&DeviceArray<AtomRecord<T>>, &DeviceArray<T>),
        shells: &Shells<T>,
        f_mask: &mut DeviceArray<Complex<T>>,
    ) -> Result<()> {
        let Self { grid, mark, shrink, gather, operations, offsets, bits, values, transform } = self;
        let (operation_count, count) = (operations.len() / 12, shells.reflections.len());
        let images = index_u32(atoms.len() * operation_count, "the number of atoms in the cell")?;
        bits.memory_mut().clear()?;
        // SAFETY: each atom's number has a radius, rows are wrapped into the grid, and runs are cut to their row.
        unsafe {
            let arguments =
                args![&mut *bits, atoms, radii, &*operations, atoms.len() as u32, operation_count as u32, *grid];
            mark.launch(groups_for(mark, images as usize), arguments)?;
            let arguments = args![&mut *values, &*bits, &*offsets, offsets.len() as u32 / 3, *grid];
            shrink.launch(groups_for(shrink, bits.len()), arguments)?;
        }
        let arguments = args![f_mask, transform.real_to_complex(&*values)?, &shells.reflections, count as u32, *grid];
        // SAFETY: the spacing is under half the resolution of the reflections that read the spectrum.
        unsafe { gather.launch(groups_for(gather, count), arguments) }
    }
}
