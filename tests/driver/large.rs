//! Arrays past the reach of 32-bit indices. Indexing them needs a device that can allocate 4.3 GB at once.

#[path = "../common/mod.rs"]
mod common;

use std::sync::Mutex;

use clathra::algebra::Reduction;
use clathra::conv::{Convolution, Integer, Layout};
use clathra::ndarray::{Array4, Dimension, IntoDimension};
use clathra::num_complex::Complex32;
use clathra::peaks::{Peaks, Shape};
use clathra::{Base, DeviceArray, Element, args};
use common::{Refusal, assert_refused, device};

/// Held by a test while it has a huge array.
static MEMORY: Mutex<()> = Mutex::new(());

fn zeros_ending_in<T, D>(last: T, shape: impl IntoDimension<Dim = D>) -> DeviceArray<T, D>
where
    T: Element<Storage = T> + clathra::ocl::OclPrm,
    D: Dimension,
{
    let array = DeviceArray::zeros(device(), shape).unwrap();
    array.buffer().write(&[last][..]).offset(array.len() - 1).enq().unwrap();
    array
}

#[test]
fn an_array_past_the_largest_allocation_is_refused_with_both_sizes() {
    let mut limited = device().properties().clone();
    limited.max_allocation_bytes = 1 << 26;
    let limited = device().imitate(&limited).unwrap();
    let series = DeviceArray::<Complex32, _>::zeros(&limited, (2049, 1 << 20));
    assert_refused(series, Refusal::OutOfMemory, &["17188257792 bytes", "67108864"]);
}

#[test]
#[ignore = "for make test-all"]
fn indices_past_31_bits_never_wrap() {
    let _alone = MEMORY.lock();
    let bytes = zeros_ending_in(3u8, 2049 << 20);
    let mut place = Reduction::<u64>::new(device(), "const uchar* x", "x[i] ? i : 0", "a + b", "0").unwrap();
    // SAFETY: the expression reads only element i.
    assert_eq!(unsafe { place.run(args![&bytes]) }.unwrap(), (2049 << 20) - 1);

    for (layout, groups) in [(Layout::Nchw, 1), (Layout::Nchw, 16), (Layout::Nhwc, 1), (Layout::Nhwc, 16)] {
        let arrange = |[n, c, h, w]: [usize; 4]| if layout == Layout::Nchw { [n, c, h, w] } else { [n, h, w, c] };
        let input = bytes.view().reshape(arrange([2049, 16, 256, 256])).unwrap();
        let settings = Convolution::new().layout(layout).groups(groups).strides([255; 2]);
        let compiled = Base::new(device(), settings.arithmetic(Integer::new(0u8, &[0i8]))).unwrap();
        let resident = compiled.load(&Array4::ones(arrange([16, 16 / groups, 1, 1]))).unwrap();
        for plan in resident.plans(input.raw_dim()).unwrap() {
            let mut layer = resident.pin_with(input.raw_dim(), plan).unwrap();
            let output = layer.run(input).unwrap().to_vec().unwrap();
            assert_eq!((output.last(), output.iter().sum::<i32>()), (Some(&3), 48 / groups as i32), "{plan}");
        }
    }
}

/// Byte offsets pass 2^32 on any device, and indices pass 2^31 on one that can allocate 17 GB.
#[test]
#[ignore = "for make test-all"]
fn the_last_peak_of_a_huge_batch_is_found() {
    let _alone = MEMORY.lock();
    let rows = if device().properties().max_allocation_bytes >= 2049 << 23 { 2049 } else { 513 };
    let series = zeros_ending_in(Complex32::new(9.0, 0.0), (rows, 1 << 20));
    let (compiled, shape) = (Base::new(device(), Peaks::new()).unwrap(), Shape::of(series.shape(), 4096).unwrap());
    for plan in compiled.plans(shape.clone()).unwrap() {
        let triggers = compiled.pin_with(shape.clone(), plan).unwrap().run(&series, 1.0).unwrap();
        assert!(triggers.iter().map(|trigger| (trigger.row, trigger.index)).eq([(rows - 1, (1 << 20) - 1)]), "{plan}");
    }
}
