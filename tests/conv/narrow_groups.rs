//! The CPU's kernels for groups of a few filters.

use clathra::Base;
use clathra::conv::{Convolution, Layout, Plan};
use clathra::ndarray::Array4;
use proptest::prelude::*;

use crate::common::{device, few_or_many, seeded};
use crate::layers::assert_fused_steps_match;
use crate::types::{Types, assert_types_match};
use crate::{LAYOUTS, PLAIN, assert_plans_match, layer, reference};

fn only_narrow(mut plans: Vec<Plan>) -> Vec<Plan> {
    plans.retain(|plan| matches!(plan, Plan::NarrowGroups { .. }));
    assert_eq!(plans.len(), 1);
    plans
}

proptest! {
    #![proptest_config(seeded(few_or_many(16, 60)))]

    #[test]
    fn narrow_groups_match_the_reference(
        images in [1..4usize, 1..10usize, 1..40usize],
        (layout, sizes) in prop_oneof![
            // A group must fit a vector, which on a GPU has four lanes.
            prop::sample::select(vec![4, device().properties().vector_width_f32.clamp(4, 8)])
                .prop_map(|channels| (Layout::Nhwc, [32 / channels, channels, channels])),
            (2..4usize, 2..11usize).prop_map(|(groups, channels)| (Layout::Nchw, [groups, channels, 5])),
        ],
        (strides, dilations) in ([1..4usize, 1..3usize], [1..3usize, 1..3usize]),
        pads in prop::array::uniform4(0..4usize),
        seed: u64,
    ) {
        assert_plans_match(layer(images, sizes, [[3, 3], strides, dilations], pads), layout, seed, only_narrow);
    }
}

#[test]
#[ignore = "for make test-all"]
fn narrow_groups_take_every_type_and_fuse_their_steps() {
    let uneven = [[2, 3], [1, 3], [1, 1]];
    for (layout, sizes, taps) in [(Layout::Nhwc, [4, 4, 4], PLAIN), (Layout::Nchw, [3, 3, 4], PLAIN)] {
        for types in [Types::Half, Types::QLinear, Types::Integer] {
            assert_types_match(types, layer([2, 5, 21], sizes, taps, [1, 2, 0, 1]), layout, &only_narrow);
        }
        assert_fused_steps_match(layer([2, 5, 19], sizes, taps, [1; 4]), layout, &only_narrow);
    }
    for (layout, sizes) in [(Layout::Nhwc, [3, 2, 2]), (Layout::Nchw, [2, 3, 1])] {
        assert_plans_match(layer([2, 5, 53], sizes, uneven, [0, 1, 1, 0]), layout, 1, only_narrow);
    }
}

#[test]
#[ignore = "for make test-all"]
fn small_narrow_groups_stay_within_their_arrays() {
    for layout in LAYOUTS {
        assert_plans_match(layer([3, 3, 7], [2, 2, 2], PLAIN, [1; 4]), layout, 1, only_narrow);
    }
}

#[test]
fn a_nan_stays_in_its_group_and_window() {
    for layout in LAYOUTS {
        let (to_layout, to_nchw) = reference::axes(layout);
        let mut input = Array4::<f32>::ones((1, 32, 4, 20));
        input[[0, 5, 0, 19]] = f32::NAN;
        let (input, weights) = (input.permuted_axes(to_layout), Array4::ones((32, 4, 3, 3)).permuted_axes(to_layout));
        let settings = Convolution::new().layout(layout).groups(8).pads([1; 4]);
        let resident = Base::new(device(), settings).unwrap().load(&weights).unwrap();
        let mut pinned = resident.pin_with(input.dim(), only_narrow(resident.plans(input.dim()).unwrap())[0]).unwrap();
        let output = pinned.run(&input).unwrap().to_host().unwrap().permuted_axes(to_nchw);
        for ((_, filter, y, x), value) in output.indexed_iter() {
            assert_eq!(value.is_nan(), filter / 4 == 1 && y < 2 && x >= 18, "{layout}: filter {filter} at {y}, {x}");
        }
    }
}

#[test]
fn a_deep_narrow_layer_stays_accurate() {
    let (input, weights) = (Array4::<f32>::ones((1, 1024, 3, 40)), Array4::from_elem((8, 512, 3, 3), 0.1));
    let output = clathra::conv::convolve(device(), Convolution::new().groups(2), &weights, &input).unwrap();
    assert!(output.iter().all(|sum| (sum / 460.8 - 1.0).abs() < 2e-5), "{output}");
}
