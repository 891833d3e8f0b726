//! The GPU kernels that read NCHW's planes in aligned vectors.

use clathra::conv::{Layout, Plan};
use proptest::prelude::*;

use crate::common::{few_or_many, seeded};
use crate::implicit_gemm::{MatrixPlans, assert_matrix_plans_match};
use crate::types::{Types, assert_types_match};
use crate::{PLAIN, layer};

fn only_planes(plans: Vec<Plan>) -> Vec<Plan> {
    vec![plans.into_iter().find(|plan| matches!(plan, Plan::DepthwisePlanes { .. })).unwrap()]
}

proptest! {
    #![proptest_config(seeded(few_or_many(2, 40)))]

    #[test]
    #[ignore = "for make test-all"]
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
        assert_types_match(Types::ALL[kind], layer, Layout::Nchw, &only_planes);
    }
}

#[test]
#[ignore = "for make test-all"]
fn runs_of_pixels_match_the_reference() {
    let sizes =
        ((1..4usize, [1..8usize, 1..8usize]), (1..3usize, 1..9usize, 2..300usize), prop::sample::select(&[1, 1, 2]));
    let layers = sizes.prop_map(|((batch, [down, across]), (groups, chunks, filters), size)| {
        layer([batch, 2 * down, 2 * across], [groups, 16 * chunks, filters], [[size; 2], [1; 2], [1; 2]], [0; 4])
    });
    assert_matrix_plans_match(layers, Layout::Nchw);
}

#[test]
#[ignore = "for make test-all"]
fn small_planes_are_read_in_vectors() {
    assert_types_match(Types::QLinear, layer([1, 9, 8], [2, 1, 1], PLAIN, [1; 4]), Layout::Nchw, &only_planes);
    let (pointwise, matrix) = (layer([2, 2, 6], [1, 32, 3], [[1, 1]; 3], [0; 4]), MatrixPlans::default());
    for types in [Types::Single, Types::Half, Types::QLinear] {
        assert_types_match(types, pointwise, Layout::Nchw, &|plans| matrix.pick(plans, 0));
    }
    matrix.assert_ran(3);
}
