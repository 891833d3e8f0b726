//! Holds every algorithm to the promises of the three states, with one generic test.

#[path = "../common/mod.rs"]
mod common;
mod described;
mod faults;
mod interrupts;
mod subjects;

use clathra::conv::Convolution;
use clathra::fft::Fft;
use clathra::matched_filter::MatchedFilter;
use clathra::peaks::Peaks;
use clathra::sparse::{ConjugateGradient, Product};
use clathra::xray::StructureFactors;
use clathra::{Algorithm, Base, Compiled, Device, DeviceArray, DeviceView, DeviceViewMut, Pinned, Resident, driver};
use common::device;
use subjects::Subject;

/// Checked at compile time, for any algorithm.
fn states_are_send_and_sync<A: Algorithm>() {
    fn check<T: Send + Sync>() {}
    check::<(Base<Compiled<A>>, Base<Resident<A>>, Base<Pinned<A>>)>();
    check::<(Device, DeviceArray<f32>, DeviceView<'_, f32>, DeviceViewMut<'_, f32>, clathra::Error)>();
    check::<(driver::Kernel, driver::Program, driver::HostArray<f32>, driver::Event)>();
}

fn keeps_its_promises<A: Subject>() {
    states_are_send_and_sync::<A>();
    let device = device().reopen().unwrap();
    let work = |device: &Device| (device.usage().programs_built, device.usage().allocations);

    // Compiled: the general program is built, once.
    let compiled: Base<Compiled<A>> = Base::new(&device, A::algorithm()).unwrap();
    Base::new(&device, A::algorithm()).unwrap();
    assert_eq!(work(&device), (1, 0));

    // Resident: it runs on any shape, and a failed pin loses nothing.
    let mut resident = A::with_operand(1.0, |operand| compiled.load(operand)).unwrap();
    if let Some(size) = A::BAD_SIZE {
        assert!(A::with_shape(size, |shape| resident.pin(shape)).is_err());
    }
    for size in [40, 0, 50] {
        A::assert_right(A::run_resident(&resident, size), 1.0, size);
    }

    // Pinned: it takes the best plan, and runs the same way each time without building or allocating.
    let mut pinned = A::with_shape(50, |shape| resident.pin(shape)).unwrap();
    let plans = A::with_shape(50, |shape| resident.plans(shape)).unwrap();
    assert_eq!(pinned.plan(), &plans[0]);
    let before = work(&device);
    let first = A::run_pinned(&mut pinned, 50).unwrap();
    pinned.time(3, |pinned| A::run_pinned(pinned, 50).map(|again| assert_eq!(again, first))).unwrap();
    assert_eq!(work(&device), before);
    A::assert_right(Ok(first), 1.0, 50);

    let mut other = A::with_shape(40, |shape| pinned.resident().pin(shape)).unwrap();
    A::assert_right(A::run_pinned(&mut other, 40), 1.0, 40);
    drop(other);

    // An update reaches only the base that it is called on, and allocates nothing once no other base shares the
    // operand.
    let mut general = A::with_shape(50, |shape| resident.pin_with(shape, plans[plans.len() - 1].clone())).unwrap();
    A::with_operand(2.0, |operand| pinned.update(operand)).unwrap();
    A::with_operand(3.0, |operand| resident.update(operand)).unwrap();
    A::assert_right(A::run_pinned(&mut pinned, 50), 2.0, 50);
    A::assert_right(A::run_resident(&resident, 50), 3.0, 50);
    A::assert_right(A::run_pinned(&mut general, 50), 1.0, 50);
    let before = work(&device);
    A::with_operand(4.0, |operand| pinned.update(operand)).unwrap();
    A::assert_right(A::run_pinned(&mut pinned, 50), 4.0, 50);
    assert_eq!(work(&device), before);

    // Threads share the device and the operand, and a pinned base can move to one.
    std::thread::scope(|scope| {
        for size in 40..46 {
            let resident = &resident;
            scope.spawn(move || {
                let mut own = A::with_shape(size, |shape| resident.pin(shape)).unwrap();
                (0..10).for_each(|_| A::assert_right(A::run_pinned(&mut own, size), 3.0, size));
            });
        }
        scope.spawn(move || A::assert_right(A::run_pinned(&mut pinned, 50), 4.0, 50));
    });

    drop((resident, general));
    assert_eq!(device.usage().bytes_in_use, 0);
}

#[test]
fn structure_factors_keep_their_promises() {
    keeps_its_promises::<StructureFactors>();
}

#[test]
fn peaks_keep_their_promises() {
    keeps_its_promises::<Peaks>();
}

#[test]
fn the_transform_keeps_its_promises() {
    keeps_its_promises::<Fft>();
}

#[test]
fn the_matched_filter_keeps_its_promises() {
    keeps_its_promises::<MatchedFilter>();
}

#[test]
fn the_search_keeps_its_promises() {
    keeps_its_promises::<clathra::gw::Search>();
}

#[test]
fn conjugate_gradient_keeps_its_promises() {
    keeps_its_promises::<ConjugateGradient>();
}

#[test]
fn the_sparse_product_keeps_its_promises() {
    keeps_its_promises::<Product>();
}

#[test]
fn convolution_keeps_its_promises() {
    keeps_its_promises::<Convolution>();
}
