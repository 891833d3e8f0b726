//! Winograd's method for CPUs.

use clathra::conv::{Convolution, Layout, Math, PaddingMode, Plan};
use clathra::ndarray::Array4;
use clathra::{Base, DeviceKind};
use proptest::prelude::*;

use crate::common::{Refusal, assert_refused, device, few_or_many, seeded};
use crate::layers::assert_fused_steps_match;
use crate::reference::Layer;
use crate::types::{Types, assert_types_match};
use crate::{LAYOUTS, PLAIN, assert_plans_match};

fn layer(images: [usize; 3], sizes: [usize; 3], taps: [[usize; 2]; 3], pads: [usize; 4]) -> Layer {
    Layer { math: Math::Fast, ..crate::layer(images, sizes, taps, pads) }
}

pub fn is_winograd(plan: &Plan) -> bool {
    matches!(plan, Plan::Winograd { .. })
}

/// A small layer's workspace is too small to list the plan, so it is taken from a large layer.
fn winograd_for(filters: usize) -> impl Fn(Vec<Plan>) -> Vec<Plan> {
    let resident = Base::new(device(), Convolution::new().math(Math::Fast))
        .unwrap()
        .load(&Array4::zeros((filters, 16, 3, 3)))
        .unwrap();
    let plan = resident.plans([64, 16, 56, 56]).unwrap().into_iter().find(is_winograd).unwrap();
    move |_| vec![plan]
}

proptest! {
    #![proptest_config(seeded(few_or_many(5, 30)))]

    #[test]
    #[ignore = "for make test-all"]
    fn ragged_tiles_and_channels_match_the_reference(
        images in [1..3usize, 1..19usize, 1..19usize],
        sizes in [1..3usize, 16..140usize, 17..150usize],
        pads in prop::array::uniform4(0..4usize),
        (layout, seed) in (prop::sample::select(&LAYOUTS), any::<u64>()),
    ) {
        assert_plans_match(layer(images, sizes, PLAIN, pads), layout, seed, winograd_for(sizes[2]));
    }
}

#[test]
#[ignore = "for make test-all"]
fn small_layers_stay_within_their_arrays() {
    assert_plans_match(layer([1, 5, 3], [1, 17, 19], PLAIN, [1; 4]), Layout::Nhwc, 5, winograd_for(19));
    assert_plans_match(layer([1, 3, 5], [1, 16, 16], PLAIN, [1; 4]), Layout::Nchw, 5, winograd_for(16));
}

#[test]
fn a_deep_layer_keeps_its_tolerance() {
    assert_plans_match(layer([1, 8, 8], [1, 2048, 64], PLAIN, [1; 4]), Layout::Nhwc, 1, winograd_for(64));
}

#[test]
fn jobs_of_full_size_match_the_reference() {
    let listed = |plans: Vec<Plan>| vec![plans.into_iter().find(is_winograd).unwrap()];
    assert_plans_match(layer([3, 37, 41], [1, 70, 64], PLAIN, [1; 4]), Layout::Nhwc, 1, listed);
}

#[test]
#[ignore = "for make test-all"]
fn half_precision_and_fused_steps_match() {
    for layout in LAYOUTS {
        assert_types_match(Types::Half, layer([2, 5, 9], [1, 21, 64], PLAIN, [1; 4]), layout, &winograd_for(64));
        assert_fused_steps_match(layer([2, 5, 20], [1, 16, 64], PLAIN, [1; 4]), layout, &winograd_for(64));
    }
}

#[test]
fn a_reflected_border_matches() {
    let layer = Layer { padding_mode: PaddingMode::Reflect, ..layer([2, 5, 9], [1, 21, 64], PLAIN, [1, 2, 1, 0]) };
    assert_plans_match(layer, Layout::Nhwc, 1, winograd_for(64));
}

#[test]
fn exact_math_refuses_it() {
    let shape = [8, 64, 56, 56];
    let single = Base::new(device(), Convolution::new()).unwrap().load(&Array4::zeros((64, 64, 3, 3))).unwrap();
    assert_refused(single.pin_with(shape, winograd_for(64)(Vec::new())[0]), Refusal::Unsupported, &["Math::Fast"]);
}

#[test]
fn the_workspace_fits_the_largest_allocation() {
    let mut cpu = device().properties().clone();
    // The input and the output have 3 MiB each, and 64 cores would take three times that for their work.
    (cpu.kind, cpu.compute_units, cpu.max_allocation_bytes) = (DeviceKind::Cpu, 64, 4 << 20);
    let (cpu, shape) = (device().imitate(&cpu).unwrap(), [4, 56, 56, 64]);
    let settings = Convolution::new().layout(Layout::Nhwc).pads([1; 4]).math(Math::Fast);
    let resident = Base::new(&cpu, settings).unwrap().load(&Array4::zeros((64, 3, 3, 64))).unwrap();
    let plan = resident.plans(shape).unwrap().into_iter().find(is_winograd).unwrap();
    assert_eq!(*resident.pin_with(shape, plan).unwrap().plan(), plan);
}

#[test]
fn the_workspace_stays_under_twice_the_input_and_the_output() {
    let mut listed = 0;
    for cores in [1, 2, 64] {
        let mut cpu = device().properties().clone();
        (cpu.kind, cpu.compute_units) = (DeviceKind::Cpu, cores);
        let cpu = device().imitate(&cpu).unwrap();
        for (batch, channels, side) in [(1, 64, 8), (1, 64, 56), (1, 256, 14), (8, 128, 28)] {
            let (shape, weights) = ([batch, side, side, channels], Array4::zeros((channels, 3, 3, channels)));
            let settings = Convolution::new().layout(Layout::Nhwc).pads([1; 4]).math(Math::Fast);
            let resident = Base::new(&cpu, settings).unwrap().load(&weights).unwrap();
            let Some(plan) = resident.plans(shape).unwrap().into_iter().find(is_winograd) else { continue };
            let before = cpu.usage().bytes_in_use;
            let _pinned = resident.pin_with(shape, plan).unwrap();
            let floats = (cpu.usage().bytes_in_use - before) as usize / size_of::<f32>();
            // The rest is room for an input, the output, and the packed weights with the zeros after them.
            let image = shape.iter().product::<usize>();
            let workspace = floats - 2 * image - 4 * weights.len() - 256;
            assert!(workspace <= 3 * image, "{workspace} floats for {shape:?} on {cores} cores");
            listed += 1;
        }
    }
    assert!(listed >= 6, "{listed}");
}
