//! Two-dimensional images and their samplers: what CUDA calls textures.

use std::fmt;
use std::marker::PhantomData;
use std::ptr::{null, null_mut};

use ndarray::{Dimension, Ix2};
use ocl::ffi;

use super::argument::{Argument, ArgumentValue, Kind};
use crate::Result;
use crate::driver::array::element::Element;
use crate::driver::array::input::ArrayInput;
use crate::driver::array::owned::DeviceArray;
use crate::driver::device::attributes::Attribute;
use crate::driver::device::handle::Device;
use crate::driver::runtime::fork;
use crate::driver::runtime::status::{Owned, check};

/// What an [`Image`] is made of. Kernels read `f32`, `u8` and `u16` with `read_imagef`, the last two scaled to [0, 1];
/// `i32` with `read_imagei`; and `u32` with `read_imageui`.
pub trait Channel: Element {
    #[doc(hidden)]
    const FORMAT: u32;
}

macro_rules! channels {
    ($($type:ty => $format:ident),+) => {$(
        impl Channel for $type {
            const FORMAT: u32 = ffi::$format;
        }
    )+};
}
channels!(f32 => CL_FLOAT, u8 => CL_UNORM_INT8, u16 => CL_UNORM_INT16, i32 => CL_SIGNED_INT32, u32 => CL_UNSIGNED_INT32);

/// An `image2d_t`, of shape (height, width) or (height, width, channels) with 1, 2 or 4 channels. In a kernel x is the
/// column and y the row. Pass `&image` for a `read_only` parameter and `&mut image` for a `write_only` one.
pub struct Image<T: Channel, D: Dimension = Ix2> {
    handle: Owned<ocl::core::Mem>,
    device: Device,
    dim: D,
    channel: PhantomData<T>,
}

impl<T: Channel, D: Dimension> Image<T, D> {
    /// A copy of a host or device array.
    pub fn new<'a>(device: &Device, pixels: impl Into<ArrayInput<'a, T, D>>) -> Result<Self>
    where
        D: 'a,
    {
        fork::ensure_not_forked()?;
        let pixels = pixels.into();
        let (height, width, order) = match *pixels.shape() {
            [height, width] | [height, width, 1] => (height, width, ffi::CL_R),
            [height, width, 2] => (height, width, ffi::CL_RG),
            [height, width, 4] => (height, width, ffi::CL_RGBA),
            ref shape => {
                return Err(invalid!(
                    "an image has a height, a width and 1, 2 or 4 channels, but this has shape {shape:?}"
                ));
            }
        };
        ensure_supported!(
            device.attribute("image_support") == Some(Attribute::Flag(true)),
            "{} has no images",
            device.name()
        );
        let limits = ["image2d_max_height", "image2d_max_width"]
            .map(|name| device.attribute(name).and_then(|limit| limit.as_number()).unwrap_or(0));
        ensure_supported!(
            (1..=limits[0]).contains(&(height as u64)) && (1..=limits[1]).contains(&(width as u64)),
            "an image on {} has from 1 x 1 to {} x {} pixels, but this has {height} x {width}",
            device.name(),
            limits[0],
            limits[1]
        );

        let format = ffi::cl_image_format { image_channel_order: order, image_channel_data_type: T::FORMAT };
        // SAFETY: zeros and null pointers are the description's defaults.
        let mut description: ffi::cl_image_desc = unsafe { std::mem::zeroed() };
        (description.image_type, description.image_width, description.image_height) =
            (ffi::CL_MEM_OBJECT_IMAGE2D, width, height);
        let mut status = 0;
        // SAFETY: the context is alive, and no host memory is given.
        let raw = unsafe {
            ffi::clCreateImage(
                device.raw_context(),
                ffi::CL_MEM_READ_WRITE,
                &format,
                &description,
                null_mut(),
                &mut status,
            )
        };
        ensure_supported!(
            status != ffi::CL_IMAGE_FORMAT_NOT_SUPPORTED,
            "{} has no images of this type and number of channels; every device with images has 4 channels",
            device.name()
        );
        check(status, "allocating an image")?;
        // SAFETY: the handle is new and valid, and this is its only owner.
        let handle = Owned::new(unsafe { ocl::core::Mem::from_raw_create_ptr(raw) });
        let mut image = Self { handle, device: device.clone(), dim: pixels.raw_dim(), channel: PhantomData };
        image.assign(pixels)?;
        Ok(image)
    }

    /// The length of each axis.
    pub fn shape(&self) -> &[usize] {
        self.dim.slice()
    }

    /// Overwrites the pixels with host or device values of the same shape.
    pub fn assign<'a>(&mut self, pixels: impl Into<ArrayInput<'a, T, D>>) -> Result<()>
    where
        D: 'a,
    {
        let mut array = DeviceArray::uninit(&self.device, self.dim.clone())?;
        array.assign(pixels)?;
        let (origin, region) = ([0; 3], self.region());
        // SAFETY: the array has the image's shape, and the runtime keeps both until the copy is done.
        self.device.submit(|queue| unsafe {
            let (from, to) = (array.memory().raw(), self.handle.as_ptr());
            check(
                ffi::clEnqueueCopyBufferToImage(
                    queue,
                    from,
                    to,
                    0,
                    origin.as_ptr(),
                    region.as_ptr(),
                    0,
                    null(),
                    null_mut(),
                ),
                "filling an image",
            )
        })
    }

    /// A copy of the pixels, still on the device.
    pub fn to_array(&self) -> Result<DeviceArray<T, D>> {
        let (array, origin, region) = (DeviceArray::uninit(&self.device, self.dim.clone())?, [0; 3], self.region());
        // SAFETY: as in `assign`.
        self.device.submit(|queue| unsafe {
            let (from, to) = (self.handle.as_ptr(), array.memory().raw());
            check(
                ffi::clEnqueueCopyImageToBuffer(
                    queue,
                    from,
                    to,
                    origin.as_ptr(),
                    region.as_ptr(),
                    0,
                    0,
                    null(),
                    null_mut(),
                ),
                "reading an image",
            )
        })?;
        Ok(array)
    }

    fn region(&self) -> [usize; 3] {
        [self.dim[1], self.dim[0], 1]
    }

    fn argument(&self, writable: bool) -> ArgumentValue<'_> {
        ArgumentValue {
            kind: Kind::Image { handle: &self.handle, device: &self.device, writable },
            scalar: None,
            bytes: 0,
        }
    }
}

impl<T: Channel, D: Dimension> Argument for &Image<T, D> {
    fn value(&self) -> ArgumentValue<'_> {
        self.argument(false)
    }
}

impl<T: Channel, D: Dimension> Argument for &mut Image<T, D> {
    fn value(&self) -> ArgumentValue<'_> {
        self.argument(true)
    }
}

impl<T: Channel, D: Dimension> fmt::Debug for Image<T, D> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Image<{}>{:?} on {}", std::any::type_name::<T>(), self.shape(), self.device.name())
    }
}

/// How coordinates are read, and what lies outside the image. Pixel (0, 0) has its centre at (0.5, 0.5) pixels.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Addressing {
    /// Coordinates in pixels; outside is the nearest edge.
    Edge,
    /// Coordinates in pixels; outside is zero.
    Zero,
    /// Coordinates from 0 to 1; outside is the nearest edge.
    NormalizedEdge,
    /// Coordinates from 0 to 1; outside is zero.
    NormalizedZero,
    /// Coordinates from 0 to 1; the image repeats.
    NormalizedRepeat,
    /// Coordinates from 0 to 1; the image repeats, mirrored.
    NormalizedMirror,
}

/// What lies between the pixels' centres.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Filter {
    /// The nearest pixel.
    Nearest,
    /// Bilinear interpolation, whose weights have only 8 bits on most GPUs.
    Linear,
}

/// A `sampler_t`.
pub struct Sampler {
    handle: Owned<ocl::core::Sampler>,
    device: Device,
}

impl Sampler {
    /// A sampler for this device's images.
    pub fn new(device: &Device, addressing: Addressing, filter: Filter) -> Result<Self> {
        fork::ensure_not_forked()?;
        let is_normalized = !matches!(addressing, Addressing::Edge | Addressing::Zero);
        let addressing = match addressing {
            Addressing::Edge | Addressing::NormalizedEdge => ffi::CL_ADDRESS_CLAMP_TO_EDGE,
            Addressing::Zero | Addressing::NormalizedZero => ffi::CL_ADDRESS_CLAMP,
            Addressing::NormalizedRepeat => ffi::CL_ADDRESS_REPEAT,
            Addressing::NormalizedMirror => ffi::CL_ADDRESS_MIRRORED_REPEAT,
        };
        let (filter, mut status) =
            (if filter == Filter::Linear { ffi::CL_FILTER_LINEAR } else { ffi::CL_FILTER_NEAREST }, 0);
        // SAFETY: the context is alive.
        let raw = unsafe {
            ffi::clCreateSampler(device.raw_context(), is_normalized.into(), addressing, filter, &mut status)
        };
        check(status, "making a sampler")?;
        // SAFETY: the handle is new and valid, and this is its only owner.
        Ok(Self { handle: Owned::new(unsafe { ocl::core::Sampler::from_raw_create_ptr(raw) }), device: device.clone() })
    }
}

impl Argument for &Sampler {
    fn value(&self) -> ArgumentValue<'_> {
        ArgumentValue { kind: Kind::Sampler { handle: &self.handle, device: &self.device }, scalar: None, bytes: 0 }
    }
}

impl fmt::Debug for Sampler {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Sampler on {}", self.device.name())
    }
}
