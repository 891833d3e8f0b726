//! Arrays past 2^31 elements give the right answer where the device has room for them, and a clear error elsewhere.

#[path = "../common/mod.rs"]
mod common;

use clathra::conv::{Convolution, Layout};
use clathra::ndarray::{Array4, Dimension, IntoDimension};
use clathra::num_complex::Complex32;
use clathra::peaks::{Peaks, Shape};
use clathra::{Base, Device, DeviceArray, Element, Error};
use common::device;

/// Zeros that end in `last`, or `None` after checking that the device is right to refuse them.
fn huge<T, D>(device: &Device, shape: impl IntoDimension<Dim = D>, last: T) -> Option<DeviceArray<T, D>>
where
    T: Element<Storage = T> + clathra::ocl::OclPrm,
    D: Dimension,
{
    let shape = shape.into_dimension();
    let bytes = shape.size() * size_of::<T>();
    assert!(shape.size() > 1 << 31);
    match DeviceArray::zeros(device, shape) {
        Ok(array) => {
            array.buffer().write(&[last][..]).offset(array.len() - 1).enq().unwrap();
            Some(array)
        }
        Err(error) => {
            assert!(matches!(&error, Error::OutOfMemory(message) if message.contains(&bytes.to_string())), "{error}");
            assert!(bytes as u64 > device.properties().max_allocation_bytes);
            println!("{} refuses the array, as it should: {error}", device.name());
            None
        }
    }
}

/// One test, so that only one huge array exists at a time.
#[test]
fn offsets_past_32_bits_never_wrap() {
    let device = device();
    if let Some(series) = huge(device, (2049, 1 << 20), Complex32::new(9.0, 0.0)) {
        let (compiled, shape) = (Base::new(device, Peaks::new()).unwrap(), Shape::of(series.shape(), 4096).unwrap());
        for plan in compiled.plans(shape.clone()).unwrap() {
            let triggers = compiled.pin_with(shape.clone(), plan).unwrap().run(&series, 1.0).unwrap();
            assert!(triggers.iter().map(|trigger| (trigger.row, trigger.index)).eq([(2048, (1 << 20) - 1)]), "{plan}");
        }
    }
    for (layout, groups) in [(Layout::Nchw, 1), (Layout::Nchw, 16), (Layout::Nhwc, 1), (Layout::Nhwc, 16)] {
        let arrange = |[n, c, h, w]: [usize; 4]| if layout == Layout::Nchw { [n, c, h, w] } else { [n, h, w, c] };
        let Some(input) = huge(device, arrange([2049, 16, 256, 256]), 3.0f32) else { continue };
        let settings = Convolution::new().layout(layout).groups(groups).strides([255; 2]);
        let weights = Array4::ones(arrange([16, 16 / groups, 1, 1]));
        let resident = Base::new(device, settings).unwrap().load(&weights).unwrap();
        for plan in resident.plans(input.raw_dim()).unwrap() {
            let output = resident.pin_with(input.raw_dim(), plan).unwrap().run(&input).unwrap().to_vec().unwrap();
            assert_eq!((output.last(), output.iter().sum::<f32>()), (Some(&3.0), 48.0 / groups as f32), "{plan}");
        }
    }
}
