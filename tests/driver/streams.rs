//! Streams, events, transfers and host memory. A gate holds work back, so that no test depends on timing.

use clathra::driver::{HostArray, Prepared, Source};
use clathra::num_complex::Complex32;
use clathra::{Device, DeviceArray, args, ocl, peaks};

use crate::common::{Refusal, assert_refused, device};

/// Nothing queued after it runs until it is dropped.
struct Gate(ocl::Event);

impl Gate {
    fn close(queue: &Device) -> Self {
        let event = ocl::Event::user(&queue.queue().context()).unwrap();
        drop(queue.queue().enqueue_marker(Some(&event)).unwrap());
        Self(event)
    }
}

impl Drop for Gate {
    fn drop(&mut self) {
        self.0.set_complete().unwrap();
    }
}

/// A call that appends a digit to the array's one number, which so records the order of the calls.
fn append(digit: u32, number: &mut DeviceArray<u32>) -> Prepared {
    let source = Source::new(
        "append.cl",
        "kernel void append(global uint* number, uint digit) { *number = 10 * *number + digit; }",
    );
    let mut kernel = number.device().compile(&source).unwrap().kernel("append", 1).unwrap();
    // SAFETY: one work-item and one number. On POCL a kernel's first launch waits, so it comes before any gate.
    unsafe { kernel.launch(1, args![&mut number.try_clone().unwrap(), 0u32]) }.unwrap();
    number.device().finish().unwrap();
    kernel.prepare(1, args![number, digit]).unwrap()
}

#[test]
fn events_order_streams_and_can_be_polled_and_timed() {
    let device = device().reopen().unwrap();
    let [first, second] = [(); 2].map(|()| device.stream().unwrap());
    let mut number = DeviceArray::zeros(&device, 1).unwrap();
    let [mut one, mut two] = [1, 2].map(|digit| append(digit, &mut number));

    let start = first.record().unwrap();
    let gate = Gate::close(&first);
    // SAFETY: one work-item and one number; the event keeps the two launches apart.
    let (earlier, later) = unsafe {
        let earlier = one.launch_on(&first).unwrap();
        second.wait_for(&earlier).unwrap();
        (earlier, two.launch_on(&second).unwrap())
    };
    assert!(!earlier.is_done().unwrap() && !later.is_done().unwrap());
    drop(gate);
    assert_eq!(number.to_vec().unwrap(), [12]);
    assert!(later.wait().is_ok() && later.is_done().unwrap());
    assert!(earlier.interval().unwrap().end <= later.interval().unwrap().start);
    assert!(
        later.elapsed_since(&start).unwrap() >= later.duration().unwrap()
            && earlier.elapsed_since(&later).unwrap().is_zero()
    );
    assert_refused(crate::common::device().wait_for(&later), Refusal::InvalidInput, &["another device"]);
}

#[test]
fn the_main_queue_and_streams_follow_each_other() {
    let device = device().reopen().unwrap();
    let (stream, mut number) = (device.stream().unwrap(), DeviceArray::zeros(&device, 1).unwrap());
    let mut calls = [1, 2, 3, 4].map(|digit| append(digit, &mut number));
    for queues in [[&device, &stream], [&stream, &device]] {
        number.assign(&[0]).unwrap();
        let gate = Gate::close(queues[0]);
        for (call, queue) in calls.iter_mut().zip(queues.into_iter().cycle()) {
            // SAFETY: one work-item and one number, in the order that is under test.
            assert!(!unsafe { call.launch_on(queue) }.unwrap().is_done().unwrap());
        }
        drop(gate);
        assert_eq!(number.to_vec().unwrap(), [1234]);
    }
}

#[test]
fn transfers_own_their_memory_until_they_are_done() {
    let device = device().reopen().unwrap();
    let (stream, mut array) = (device.stream().unwrap(), DeviceArray::<i64, _>::zeros(&device, (300, 200)).unwrap());
    let mut host = HostArray::zeros(&device, (300, 200)).unwrap();
    host.view_mut()[[299, 7]] = -5;
    let room = HostArray::zeros(&device, 60_000).unwrap();

    let gate = Gate::close(&stream);
    let (upload, download) = (stream.upload(host, &mut array).unwrap(), stream.download(&array, room).unwrap());
    assert!(!upload.event().is_done().unwrap() && !download.event().is_done().unwrap());
    drop(gate);
    assert_eq!(download.wait().unwrap().as_slice(), upload.wait().unwrap().as_slice());
    assert_eq!(array.to_host().unwrap()[[299, 7]], -5);

    drop(stream.upload(vec![9; 60_000], &mut array).unwrap());
    assert_eq!(device.download(&array, vec![0; 60_000]).unwrap().wait().unwrap(), [9; 60_000]);
    assert_refused(stream.upload(vec![0; 3], &mut array), Refusal::InvalidInput, &["60000", "3"]);
    let mut empty = DeviceArray::<u8>::zeros(&device, 0).unwrap();
    assert!(
        stream.upload(HostArray::zeros(&device, 0).unwrap(), &mut empty).unwrap().wait().unwrap().as_slice().is_empty()
    );
}

#[test]
fn a_mapped_array_passes_between_host_and_kernels() {
    for mut number in [DeviceArray::zeros_on_host(device(), 1).unwrap(), DeviceArray::zeros(device(), 1).unwrap()] {
        let mut call = append(2, &mut number);
        number.map().unwrap().view_mut()[0] += 4;
        // SAFETY: one work-item and one number, which is not mapped now.
        unsafe { call.launch() }.unwrap();
        assert_eq!(number.map().unwrap().view()[0], 42);
    }
}

#[test]
fn a_clone_of_the_buffer_cannot_change_a_mapped_view() {
    let mut array = DeviceArray::<i32>::zeros_on_host(device(), 2).unwrap();
    let clone = array.buffer().clone();
    let mut mapped = array.map().unwrap();
    mapped.view_mut()[1] = 3;
    clone.write(&[7, 7][..]).enq().unwrap();
    assert_eq!(mapped.view().to_vec(), [0, 3]);
    drop(mapped);
    assert_eq!(array.to_vec().unwrap(), [0, 3]);
}

#[test]
fn algorithms_run_on_streams_with_the_devices_arrays() {
    let device = device().reopen().unwrap();
    let series = DeviceArray::from_host(&device, &[0.0, 0.0, 7.0, 0.0].map(Complex32::from)).unwrap();
    std::thread::scope(|scope| {
        for _ in 0..4 {
            scope.spawn(|| assert_eq!(peaks::find(&device.stream().unwrap(), &series, 1.0, 4).unwrap()[0].index, 2));
        }
    });
}

#[test]
fn events_have_times_on_a_callers_queue_without_profiling() {
    let queue = ocl::Queue::new(&device().queue().context(), device().queue().device(), None).unwrap();
    let own = Device::from_queue(queue).unwrap();
    let (start, mut array) = (own.record().unwrap(), DeviceArray::zeros(&own, 1 << 20).unwrap());
    let upload = own.upload(vec![1u8; 1 << 20], &mut array).unwrap();
    assert!(own.record().unwrap().elapsed_since(&start).unwrap() >= upload.event().duration().unwrap());
    assert_eq!(array.to_vec().unwrap(), [1; 1 << 20]);
}
