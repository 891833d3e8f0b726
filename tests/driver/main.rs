//! Devices and arrays.

#[path = "../common/mod.rs"]
mod common;
mod copies;
mod foreign;
mod kernels;
mod streams;
mod views;

use clathra::ndarray::{Array2, Array3, Ix2, s};
use clathra::num_complex::Complex64;
use clathra::sparse::{self, CsrMatrix};
use clathra::{Device, DeviceArray, Error, ocl};
use common::{Refusal, assert_refused, device};

#[test]
fn a_device_is_found_by_index_kind_and_name() {
    // The hardware itself, whatever the other tests imitate.
    let device = Device::best().unwrap();
    let devices = Device::list().unwrap();
    let index = devices.iter().position(|properties| properties == device.properties()).unwrap();
    assert_eq!(Device::select(&index.to_string()).unwrap(), device);
    assert_eq!(Device::select(&device.name().to_uppercase()).unwrap().name(), device.name());
    let kind = device.properties().kind;
    assert_eq!(Device::select(&kind.to_string()).unwrap().properties().kind, kind);
    assert_refused(Device::select("no such chip"), Refusal::NoDevice, &["no such chip", device.name()]);
    assert_ne!(device.reopen().unwrap(), device);
}

#[test]
fn arrays_keep_their_logical_order() {
    let host = Array3::from_shape_fn((3, 4, 5), |(i, j, k)| Complex64::new((100 * i + 10 * j + k) as f64, -1.0));
    for view in [host.view(), host.view().reversed_axes(), host.slice(s![..;-1, 1.., ..;2])] {
        let array = DeviceArray::from_host(device(), view).unwrap();
        assert_eq!(array.try_clone().unwrap().to_host().unwrap(), view);
    }
    let flat = DeviceArray::from_host(device(), &[1u8, 2, 3, 4, 5, 6]).unwrap();
    assert_refused(flat.try_clone().unwrap().into_shape((4, 2)), Refusal::InvalidInput, &["[6]", "[4, 2]"]);
    let mut square = flat.into_shape((2, 3)).unwrap();
    assert_eq!(square.to_host().unwrap()[[1, 0]], 4);
    assert_refused(square.assign(&Array2::zeros((3, 2))), Refusal::InvalidInput, &["[2, 3]", "[3, 2]"]);
    assert_eq!(DeviceArray::<u8>::zeros(device(), 7).unwrap().to_vec().unwrap(), [0; 7]);
}

#[test]
fn empty_arrays_work() {
    let empty = DeviceArray::<f32, Ix2>::zeros(device(), (0, 5)).unwrap();
    assert_eq!(empty.try_clone().unwrap().to_host().unwrap(), Array2::zeros((0, 5)));
    assert!(DeviceArray::from_host(device(), &[0i64; 0]).unwrap().to_vec().unwrap().is_empty());
}

#[test]
fn sizes_that_overflow_or_do_not_fit_are_errors_and_the_device_survives() {
    let device = device().reopen().unwrap();
    let too_many = device.properties().global_memory_bytes as usize / 8 + 1;
    for shape in [(1 << 61, 1), (1 << 40, 1 << 40), (usize::MAX, 0), (too_many, 1)] {
        assert!(matches!(DeviceArray::<f64, _>::zeros(&device, shape), Err(Error::OutOfMemory(_))), "{shape:?}");
    }
    let array = DeviceArray::from_host(&device, &[1.0f64, 2.0]).unwrap();
    assert_eq!((array.to_vec().unwrap(), device.usage().bytes_in_use), (vec![1.0, 2.0], 16));
    drop(array);
    assert_eq!(device.usage().bytes_in_use, 0);
}

#[test]
fn a_callers_own_queue_and_buffers_go_in_and_come_back() {
    let queue = ocl::Queue::new(&device().queue().context(), device().queue().device(), None).unwrap();
    let own = Device::from_queue(queue.clone()).unwrap();
    assert_eq!(own.queue().as_core().as_ptr(), queue.as_core().as_ptr());
    let buffer = ocl::Buffer::builder().queue(queue).len(3).copy_host_slice(&[1.0f32, 2.0, 9.0]).build().unwrap();
    assert_refused(
        DeviceArray::<f32>::from_buffer(&own, buffer.clone(), 4),
        Refusal::InvalidInput,
        &["[4]", "3 elements"],
    );
    assert_refused(
        DeviceArray::<f32>::from_buffer(&own.reopen().unwrap(), buffer.clone(), 2),
        Refusal::InvalidInput,
        &["context"],
    );

    let x = DeviceArray::<f32>::from_buffer(&own, buffer, 2).unwrap();
    let matrix = CsrMatrix::from_triplets(1, 2, [(0, 0, 10.0f32), (0, 1, 1.0)]).unwrap();
    let y = clathra::Base::new(&own, sparse::Product::new()).unwrap().load(&matrix).unwrap().run(&x).unwrap();
    let mut result = [0.0];
    y.buffer().read(&mut result[..]).enq().unwrap();
    assert_eq!(result, [12.0]);
    assert_refused(sparse::multiply(device(), &matrix, &x), Refusal::InvalidInput, &["another handle"]);
}

#[test]
fn a_queue_that_reorders_work_is_refused() {
    let flags = ocl::CommandQueueProperties::new().out_of_order();
    let queue = ocl::Queue::new(&device().queue().context(), device().queue().device(), Some(flags)).unwrap();
    assert_refused(Device::from_queue(queue), Refusal::InvalidInput, &["in-order"]);
}
