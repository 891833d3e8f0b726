//! Finds the components of a system such as elasticity, as `cl/multigrid/components.cl` describes. Without near-null
//! vectors, each then gets aggregates of its own, so that the coarse levels can represent a translation along any axis.

use bytemuck::{Pod, Zeroable};

use super::ranks::Numbering;
use crate::driver::DeviceStruct;
use crate::sparse::matrix::csr::BLOCK_SIZES;
use crate::sparse::pattern::kernels::Kernels;
use crate::sparse::product::device_matrix::DeviceMatrix;
use crate::{DeviceArray, Result, Value};

/// About so many rows are looked at.
const SAMPLES: usize = 512;

/// `Components` of `cl/multigrid/components.cl`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Components {
    first_row: u64,
    stretch: u64,
    count: u64,
}

impl DeviceStruct for Components {}

impl Components {
    /// Collective. `order` has the caller's number of each row, if the matrix is renumbered.
    pub(super) fn find<T: Value>(
        kernels: &Kernels,
        matrix: &DeviceMatrix<T>,
        numbering: &Numbering,
        order: Option<&DeviceArray<u32>>,
    ) -> Result<Option<Self>> {
        let ((offsets, columns, values), rows, size) = (matrix.arrays(), numbering.own.len(), numbering.size());
        let (first_row, stride) = (numbering.own.start as u64, (rows / SAMPLES).max(1));
        for count in BLOCK_SIZES.into_iter().filter(|&count| count > 1 && count <= size && size.is_multiple_of(count)) {
            for stretch in [1, size / count] {
                let components = Self { first_row, stretch: stretch as u64, count: count as u64 };
                let arguments = args![offsets, columns, values, order, rows as u32, stride as u32, components];
                // SAFETY: see `DevicePattern`; the order has each row, and no block size is above `MOST_COMPONENTS`.
                let counts: [u32; 2] = unsafe { kernels.count("test_components", rows / stride, arguments) }?;
                let [coupled, cancelling] = numbering.ranks.sum(counts.map(f64::from))?;
                if 2.0 * cancelling > coupled {
                    return Ok(Some(components));
                }
            }
        }
        Ok(None)
    }

    /// The unknowns of a node, if they are consecutive.
    pub(super) fn node_size(self) -> Option<usize> {
        (self.stretch == 1).then_some(self.count as usize)
    }

    /// Each row's component, with room for the ghosts'.
    pub(super) fn labels(
        self,
        kernels: &Kernels,
        numbering: &Numbering,
        order: Option<&DeviceArray<u32>>,
    ) -> Result<DeviceArray<u32>> {
        let (mut labels, rows) = (kernels.array(numbering.columns())?, numbering.own.len());
        // SAFETY: both arrays have a value for each row.
        unsafe { kernels.run("label_components", rows, args![&mut labels, order, rows as u32, self]) }.map(|()| labels)
    }
}
