//! The CPU kernel whose vectors run along NCHW's rows.

use clathra::conv::{Layout, Plan};
use proptest::prelude::*;

use crate::common::{few_or_many, seeded};
use crate::types::{Types, assert_types_match};
use crate::{assert_plans_match, cheap_to_build, layer};

fn only_pixels(plans: Vec<Plan>) -> Vec<Plan> {
    vec![plans.into_iter().find(|plan| matches!(plan, Plan::Pixels { .. })).unwrap()]
}

proptest! {
    #![proptest_config(seeded(few_or_many(30, 100)))]

    #[test]
    fn tiles_of_pixels_match_the_reference(
        images in [1..4usize, 1..7usize, 1..40usize],
        sizes in [1..3usize, 2..40usize, 1..20usize],
        taps in [[1..4usize, 1..4usize], [1..3, 1..3], [1..3, 1..3]],
        pads in prop_oneof![Just([0; 4]), prop::array::uniform4(0..4usize)],
        seed in any::<u64>(),
    ) {
        assert_plans_match(layer(images, sizes, cheap_to_build(taps), pads), Layout::Nchw, seed, only_pixels);
    }
}

#[test]
fn filters_and_depth_beyond_local_memory_are_split() {
    for size in [1, 3] {
        let layer = layer([2, 3, 9], [1, 203, 401], [[size; 2], [1; 2], [1; 2]], [0; 4]);
        assert_plans_match(layer, Layout::Nchw, 1, only_pixels);
    }
}

#[test]
#[ignore = "for make test-all"]
fn small_tiles_of_pixels_continue_over_rows_and_images() {
    assert_types_match(
        Types::QLinear,
        layer([3, 3, 9], [2, 3, 7], [[2, 3], [1, 2], [1, 1]], [1; 4]),
        Layout::Nchw,
        &only_pixels,
    );
}
