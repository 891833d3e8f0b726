//! The CPU kernel whose vectors run along the filters.

use clathra::conv::{Layout, Plan};
use proptest::prelude::*;

use crate::common::{few_or_many, seeded};
use crate::types::{Types, assert_types_match};
use crate::{LAYOUTS, PLAIN, assert_plans_match, cheap_to_build, layer};

fn only_vectors(plans: Vec<Plan>) -> Vec<Plan> {
    vec![plans.into_iter().find(|plan| matches!(plan, Plan::Vectors { .. })).unwrap()]
}

proptest! {
    #![proptest_config(seeded(few_or_many(30, 100)))]

    // Most of these are deeper than one block, which then ends within a tap or a row of taps.
    #[test]
    fn blocks_of_the_depth_match_the_reference(
        images in [1..3usize, 1..9usize, 1..24usize],
        sizes in [1..3usize, 2..150usize, 17..50usize],
        taps in [[1..4usize, 1..5usize], [1..3, 1..3], [1..3, 1..3]],
        pads in prop::array::uniform4(0..4usize),
        (layout, seed) in (prop::sample::select(&LAYOUTS), any::<u64>()),
    ) {
        assert_plans_match(layer(images, sizes, cheap_to_build(taps), pads), layout, seed, only_vectors);
    }
}

#[test]
#[ignore = "for make test-all"]
fn deep_layers_of_other_types_match() {
    for kind in 1..few_or_many(3, 5) {
        for layout in LAYOUTS {
            assert_types_match(Types::ALL[kind], layer([2, 4, 15], [1, 101, 35], PLAIN, [1; 4]), layout, &only_vectors);
        }
    }
}

#[test]
#[ignore = "for make test-all"]
fn small_layers_of_two_blocks_stay_within_their_arrays() {
    assert_types_match(Types::QLinear, layer([1, 2, 4], [1, 31, 3], PLAIN, [1; 4]), Layout::Nhwc, &only_vectors);
}
