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

/// Both forms of the plan. They are taken from a large layer, since a small one need not list them.
fn winograd_for(filters: usize) -> impl Fn(Vec<Plan>) -> Vec<Plan> {
    let resident = Base::new(device(), Convolution::new().math(Math::Fast))
        .unwrap()
        .load(&Array4::zeros((filters, 16, 3, 3)))
        .unwrap();
    let plans = both_forms(resident.plans([64, 16, 56, 56]).unwrap());
    move |_| plans.clone()
}

fn both_forms(mut plans: Vec<Plan>) -> Vec<Plan> {
    plans.retain(is_winograd);
    assert_eq!(plans.len(), 2, "{plans:?}");
    plans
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
    assert_plans_match(layer([3, 37, 41], [1, 70, 64], PLAIN, [1; 4]), Layout::Nhwc, 1, both_forms);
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
fn blocks_shrink_to_the_local_memory_and_only_transformed_filters_take_more_room() {
    let mut cpu = device().properties().clone();
    (cpu.kind, cpu.vector_width_f32, cpu.local_memory_bytes) = (DeviceKind::Cpu, 4, 32 << 10);
    let (cpu, shape) = (device().imitate(&cpu).unwrap(), [1, 14, 14, 80]);
    let (images, weights) = (Array4::<f32>::ones(shape), Array4::ones((80, 3, 3, 80)));
    let settings = Convolution::new().layout(Layout::Nhwc).math(Math::Fast);
    let resident = Base::new(&cpu, settings).unwrap().load(&weights).unwrap();
    for (plan, times) in both_forms(resident.plans(shape).unwrap()).into_iter().zip([4, 1]) {
        let before = cpu.usage().bytes_in_use;
        let mut pinned = resident.pin_with(shape, plan).unwrap();
        // There is also room for an input and the output, and zeros follow the packed weights.
        let floats = (cpu.usage().bytes_in_use - before) as usize / size_of::<f32>();
        assert!(floats <= 2 * images.len() + times * weights.len() + 256, "{floats} floats for {plan}");
        assert!(pinned.run(&images).unwrap().to_vec().unwrap().iter().all(|sum| (sum - 720.0).abs() < 0.01), "{plan}");
    }
}
