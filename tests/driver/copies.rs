//! Large host arrays, which a card takes through bounce buffers on several threads, and a CPU reads in place.

use clathra::driver::HostArray;
use clathra::fft::{Direction, Fft};
use clathra::ndarray::ArrayView2;
use clathra::num_complex::Complex32;
use clathra::{Base, Device, DeviceArray};

use crate::common::described::described;
use crate::common::device;

/// A device that is taken for a card, whatever the hardware is.
fn card() -> Device {
    device().imitate(&described("amd")).unwrap()
}

fn pattern(length: usize, seed: u32) -> Vec<u32> {
    (0..length as u32).map(|index| (index ^ seed).wrapping_mul(2_654_435_761)).collect()
}

#[test]
fn large_copies_move_every_element_and_no_other() {
    let device = card();
    // Around the least size that is bounced, and many chunks with a short last one.
    for length in [(1 << 19) - 1, 1 << 19, (1 << 19) + 1, 9_000_001] {
        let (values, mut array) = (pattern(length, 1), DeviceArray::<u32>::zeros(&device, length + 3).unwrap());
        array.view_mut().leading(length).unwrap().assign(&values).unwrap();
        // Asynchronous copies are never bounced, so each direction is checked against one.
        let direct = device.download(&array, vec![1; length + 3]).unwrap().wait().unwrap();
        assert!(direct[..length] == values && direct[length..] == [0; 3], "upload of {length}");
        let other = device.upload(pattern(length + 3, 2), &mut array).unwrap().wait().unwrap();
        assert!(array.view().leading(length).unwrap().to_vec().unwrap() == other[..length], "download of {length}");
    }
}

#[test]
fn threads_and_streams_share_the_bounce_buffers() {
    let device = &card();
    std::thread::scope(|scope| {
        for seed in 0..6 {
            scope.spawn(move || {
                let (stream, values) = (device.stream().unwrap(), pattern(3_000_000, seed));
                let array = DeviceArray::from_host(if seed % 2 == 0 { device } else { &stream }, &values).unwrap();
                assert!(array.try_clone().unwrap().to_vec().unwrap() == values);
                let mut locked = HostArray::zeros(device, values.len()).unwrap();
                array.read_into(locked.view_mut()).unwrap();
                assert!(locked.as_slice() == values);
            });
        }
    });
}

#[test]
fn a_host_input_may_change_as_soon_as_its_run_returns() {
    // A CPU reads large aligned input in place, so the run must not leave work queued that reads it.
    let mut fft = Base::new(device(), Fft::<f32>::new()).unwrap().pin((64, 4096)).unwrap();
    let mut values = vec![Complex32::ZERO; 64 * 4096 + 1];
    for (round, first) in (1..5).zip([0, 1, 0, 1]) {
        values.fill(Complex32::from(round as f32));
        fft.run(ArrayView2::from_shape((64, 4096), &values[first..]).unwrap(), Direction::Forward).unwrap();
        values.iter_mut().rev().for_each(|value| *value = Complex32::from(f32::NAN));
        let spectra = fft.output().to_vec().unwrap();
        assert!(spectra.iter().step_by(4096).all(|sum| sum.re == 4096.0 * round as f32));
    }
}
