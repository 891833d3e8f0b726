//! Linear combination, dot product and norm.

use std::fmt;

use ndarray::Dimension;

use super::reduction::MOST_GROUPS;
use super::scalar::{Coefficient, DeviceScalar};
use crate::driver::{ByValue, Kernel, Local, Source, index_u32, reals, with_largest_group};
use crate::{Device, DeviceArray, Real, Result, Value};

/// Linear algebra on device arrays of fewer than 2^31 reals. Nothing here waits for the device, so a whole iteration
/// can be queued with its scalars left there.
///
/// ```
/// use clathra::algebra::{Coefficient, DeviceScalar, VectorAlgebra};
/// use clathra::{Device, DeviceArray};
///
/// let device = Device::best()?;
/// let (x, mut y) = (DeviceArray::from_host(&device, &[2.0, 0.0])?, DeviceArray::from_host(&device, &[3.0, 4.0])?);
/// let (mut xy, mut xx) = (DeviceScalar::new(&device, 0.0)?, DeviceScalar::new(&device, 0.0)?);
///
/// // Takes from y its part along x.
/// let mut algebra = VectorAlgebra::<f32>::new(&device)?;
/// algebra.dot(&mut xy, &x, &y)?;
/// algebra.dot(&mut xx, &x, &x)?;
/// algebra.update(&mut y, -Coefficient::ratio(&xy, &xx), &x, 1.0)?;
/// assert_eq!(y.to_vec()?, [0.0, 4.0]);
/// # Ok::<(), clathra::Error>(())
/// ```
pub struct VectorAlgebra<T: Value> {
    combine: Kernel,
    /// Each has two passes: a partial sum for each work-group, then their total.
    dot: [Kernel; 2],
    norm: [Kernel; 2],
    group_size: usize,
    /// The fewest reals that a work-group takes.
    chunk: usize,
    /// Four reals for each work-group, which the norm needs.
    partial_sums: DeviceArray<T::Real>,
}

impl<T: Value> VectorAlgebra<T> {
    /// Builds the kernels.
    pub fn new(device: &Device) -> Result<Self> {
        let properties = device.properties();
        let (group_size, width, packs) = match properties.is_cpu() {
            true => (1, (2 * properties.vector_width::<T::Real>()).min(16), 1024),
            false => (properties.group_size(256), 16 / size_of::<T::Real>(), 1),
        };
        let files = [
            cl_file!("common/vector.h"),
            cl_file!("common/group.h"),
            cl_file!("common/simd_loop.h"),
            cl_file!("algebra/vectors.cl"),
        ];
        let source = Source::built_in(&files).real::<T::Real>().define("COMPLEX", T::IS_COMPLEX).define("WIDTH", width);
        with_largest_group(group_size, |group_size| {
            let program = device.compile(&source.clone().define("GROUP_SIZE", group_size))?;
            let kernel = |name| program.kernel(name, group_size);
            Ok(Self {
                combine: kernel("combine_vectors")?,
                dot: [kernel("dot_partial_sums")?, kernel("finish_dot")?],
                norm: [kernel("norm_partial_sums")?, kernel("finish_norm")?],
                group_size,
                chunk: group_size * width * packs,
                partial_sums: DeviceArray::uninit(device, 4 * MOST_GROUPS)?,
            })
        })
    }

    /// z = a x + b y.
    pub fn combine<'a, D: Dimension>(
        &mut self,
        z: &mut DeviceArray<T, D>,
        a: impl Into<Coefficient<'a, T>>,
        x: &DeviceArray<T, D>,
        b: impl Into<Coefficient<'a, T>>,
        y: &DeviceArray<T, D>,
    ) -> Result<()> {
        length(x, y)?;
        self.launch_combine(z, a.into(), x, b.into(), Some(y))
    }

    /// y = a x + b y.
    pub fn update<'a, D: Dimension>(
        &mut self,
        y: &mut DeviceArray<T, D>,
        a: impl Into<Coefficient<'a, T>>,
        x: &DeviceArray<T, D>,
        b: impl Into<Coefficient<'a, T>>,
    ) -> Result<()> {
        self.launch_combine(y, a.into(), x, b.into(), None)
    }

    /// The sum of conj(x) y.
    pub fn dot<D: Dimension>(
        &mut self,
        result: &mut DeviceScalar<T>,
        x: &DeviceArray<T, D>,
        y: &DeviceArray<T, D>,
    ) -> Result<()> {
        let length = length(x, y)?;
        let (groups, scratch) = (self.groups(length).min(MOST_GROUPS), Local::<T::Real>::new(2 * self.group_size));
        // SAFETY: both arrays have `length` reals, and each work-group has room for its partial sums.
        unsafe {
            self.dot[0].launch(groups, args![&mut self.partial_sums, x, y, length, scratch])?;
            self.dot[1].launch(1, args![result, &self.partial_sums, groups as u32, scratch])
        }
    }

    /// The 2-norm, right even where the squares would overflow or underflow. A complex result has no imaginary part.
    pub fn norm<D: Dimension>(&mut self, result: &mut DeviceScalar<T>, x: &DeviceArray<T, D>) -> Result<()> {
        let length = length(x, x)?;
        let (groups, scratch) = (self.groups(length).min(MOST_GROUPS), Local::<T::Real>::new(2 * self.group_size));
        // SAFETY: the array has `length` reals, and each work-group has room for its partial sums.
        unsafe {
            self.norm[0].launch(groups, args![&mut self.partial_sums, x, length, scratch])?;
            self.norm[1].launch(1, args![result, &self.partial_sums, groups as u32, scratch])
        }
    }

    fn groups(&self, length: u32) -> usize {
        (length as usize).div_ceil(self.chunk)
    }

    fn launch_combine<D: Dimension>(
        &mut self,
        z: &mut DeviceArray<T, D>,
        a: Coefficient<'_, T>,
        x: &DeviceArray<T, D>,
        b: Coefficient<'_, T>,
        y: Option<&DeviceArray<T, D>>,
    ) -> Result<()> {
        let length = length(x, z)?;
        let [a_factor, b_factor] = [a, b].map(|coefficient| {
            let factor = coefficient.factor.to_complex();
            ByValue([factor.re, factor.im].map(T::Real::from_f64))
        });
        let arguments =
            args![z, x, y, length, a_factor, a.numerator, a.denominator, b_factor, b.numerator, b.denominator];
        // SAFETY: all arrays have `length` reals, and each scalar has one value.
        unsafe { self.combine.launch(self.groups(length), arguments) }
    }
}

/// The number of reals in each of two arrays, which must have one shape.
fn length<T: Value, D: Dimension>(x: &DeviceArray<T, D>, y: &DeviceArray<T, D>) -> Result<u32> {
    ensure_input!(
        x.shape() == y.shape(),
        "the arrays must have one shape, but have {:?} and {:?}",
        x.shape(),
        y.shape()
    );
    index_u32(reals::<T>(x.len()), "the number of reals in an array")
}

impl<T: Value> fmt::Debug for VectorAlgebra<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "VectorAlgebra<{}> on {}", std::any::type_name::<T>(), self.partial_sums.device().name())
    }
}
