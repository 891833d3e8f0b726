//! The GPU kernels that read NCHW's planes in aligned vectors.

use clathra::conv::{Layout, Plan};
use proptest::prelude::*;

use crate::common::{few_or_many, seeded};
use crate::implicit_gemm::{PLAIN, assert_type_matches, pick};
use crate::layer;

fn only_planes(plans: Vec<Plan>) -> Vec<Plan> {
    vec![plans.into_iter().find(|plan| matches!(plan, Plan::DepthwisePlanes { .. })).unwrap()]
}

proptest! {
    #![proptest_config(seeded(few_or_many(2, 40)))]

    #[test]
    fn depthwise_planes_match_the_reference(
        (batch, height, pairs) in (1..3usize, 1..20usize, 1..9usize),
        sizes in [1..6usize, 1..2, 1..3],
        taps in [[1..4usize, 1..6usize], [1..3, 1..3], [1..3, 1..3]],
        pads in prop::array::uniform4(0..6usize),
        kind in 0..5usize,
    ) {
        let mut layer = layer([batch, height, 2 * pairs], sizes, taps, pads);
        layer.input[3] = layer.input[3].next_multiple_of(2);
        while !layer.output_shape()[3].is_multiple_of(4) {
            layer.pads[3] += 1;
        }
        assert_type_matches(kind, layer, Layout::Nchw, &only_planes);
    }

    #[test]
    fn runs_of_pixels_match_the_reference(
        (batch, [down, across]) in (1..4usize, [1..8usize, 1..8usize]),
        (groups, chunks, filters) in (1..3usize, 1..9usize, 2..300usize),
        size in prop::sample::select(&[1, 1, 2]),
        (kind, choice) in (0..5usize, 0..90usize),
    ) {
        let layer = layer([batch, 2 * down, 2 * across], [groups, 16 * chunks, filters], [[size; 2], [1; 2], [1; 2]], [0; 4]);
        assert_type_matches(kind, layer, Layout::Nchw, &|plans| pick(plans, choice));
    }
}

#[test]
fn small_planes_are_read_in_vectors() {
    assert_type_matches(2, layer([1, 9, 8], [2, 1, 1], PLAIN, [1; 4]), Layout::Nchw, &only_planes);
    for kind in 0..3 {
        assert_type_matches(kind, layer([2, 2, 6], [1, 32, 3], [[1, 1]; 3], [0; 4]), Layout::Nchw, &|plans| {
            pick(plans, 0)
        });
    }
}
