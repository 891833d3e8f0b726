//! Many threads, full memory, and things dropped too early.

use std::sync::Barrier;

use clathra::conv::Convolution;
use clathra::driver::{Source, Transfer};
use clathra::ndarray::Array4;
use clathra::{Base, DeviceArray, Error, args};

use crate::common::device;
use crate::subjects::CYCLES;

#[test]
fn sixteen_threads_build_and_run_on_one_device() {
    let (device, start) = (&device().reopen().unwrap(), &Barrier::new(16));
    std::thread::scope(|scope| {
        for thread in 0..16 {
            scope.spawn(move || {
                start.wait();
                for cycle in CYCLES.iter().cycle().skip(thread).take(2 * CYCLES.len()) {
                    cycle(device, 1.0 + thread as f64, 40 + thread % 8).unwrap();
                }
            });
        }
    });
    assert_eq!(device.usage().bytes_in_use, 0);
}

#[test]
fn an_allocation_may_fail_anywhere_and_the_device_still_works() {
    const MEMORY: usize = 1 << 20;
    let mut small = device().properties().clone();
    small.global_memory_bytes = MEMORY as u64;
    let device = device().imitate(&small).unwrap();
    for cycle in CYCLES {
        // More room each time, so that one allocation after another is the first to fail.
        let succeeds_with = |room: &usize| {
            let ballast = DeviceArray::<u8>::zeros(&device, MEMORY - room).unwrap();
            let outcome = cycle(&device, 2.0, 50);
            assert!(matches!(outcome, Ok(()) | Err(Error::OutOfMemory(_))), "{outcome:?}");
            assert_eq!(device.usage().bytes_in_use, ballast.len() as u64);
            outcome.is_ok()
        };
        let mut rooms = std::iter::successors(Some(0), |room| Some(room + room / 16 + 16));
        assert!(rooms.find(succeeds_with).unwrap() > 0);
        cycle(&device, 3.0, 50).unwrap();
    }
}

#[test]
fn anything_may_be_dropped_with_work_in_flight() {
    const SLOW: &str = "kernel void slow(global uint* y, global const uint* x) {
        uint value = x[0];
        for (int i = 0; i < 2000000; i++) value = value * value | 1;
        y[0] = value % 2 + x[1];
    }";
    for first_dropped in 0..5 {
        let device = device().reopen().unwrap();
        let stream = device.stream().unwrap();
        let (x, mut y) =
            (DeviceArray::from_host(&stream, &[3u32, 6]).unwrap(), DeviceArray::<u32>::zeros(&device, 1).unwrap());
        let mut slow = stream.compile(&Source::new("slow.cl", SLOW)).unwrap().kernel("slow", 1).unwrap();
        let ones = DeviceArray::from_host(&device, &Array4::<f32>::ones((1, 1, 3, 3))).unwrap();
        let mut layer =
            Base::new(&stream, Convolution::new()).unwrap().load(&ones).unwrap().pin(ones.raw_dim()).unwrap();
        let mut sum = DeviceArray::zeros(&device, [1; 4]).unwrap();
        // The first launches wait for POCL's compiler, and the later ones for nothing.
        for _ in 0..3 {
            // SAFETY: x has two values and y one.
            unsafe { slow.launch(1, args![&mut y, &x]) }.unwrap();
            layer.run_into(&ones, &mut sum).unwrap();
        }
        let transfer: Transfer<_> = stream.download(&x, vec![0; 2]).unwrap();
        let mut things: Vec<Box<dyn Send>> =
            vec![Box::new((x, ones)), Box::new(slow), Box::new(layer), Box::new((stream, device)), Box::new(transfer)];
        things.rotate_left(first_dropped);
        drop(things);
        assert_eq!((y.to_vec().unwrap(), sum.to_vec().unwrap()), (vec![7], vec![9.0]));
    }
}
