//! Reflected and replicated borders.

use clathra::conv::{self, Convolution, Layout, PaddingMode, Plan};
use clathra::ndarray::{Array4, array};
use proptest::prelude::*;

use crate::common::{Refusal, assert_refused, device, few_or_many, seeded};
use crate::reference::Layer;
use crate::types::{Types, assert_types_match};
use crate::{LAYOUTS, PLAIN, assert_plans_match, cheap_to_build, layer, one_per_kernel};

const MODES: [PaddingMode; 2] = [PaddingMode::Reflect, PaddingMode::Replicate];

fn default_plan(plans: Vec<Plan>) -> Vec<Plan> {
    vec![plans[0]]
}

#[test]
fn small_borders_repeat_the_image() {
    let (input, one) = (array![[[[1.0, 2.0, 3.0], [4.0, 5.0, 6.0]]]], array![[[[1.0]]]]);
    let padded =
        |mode| conv::convolve(device(), Convolution::new().pads([1, 2, 0, 1]).padding_mode(mode), &one, &input);
    assert_eq!(
        padded(PaddingMode::Reflect).unwrap(),
        array![[[[6.0, 5.0, 4.0, 5.0, 6.0, 5.0], [3.0, 2.0, 1.0, 2.0, 3.0, 2.0], [6.0, 5.0, 4.0, 5.0, 6.0, 5.0]]]]
    );
    assert_eq!(
        padded(PaddingMode::Replicate).unwrap(),
        array![[[[1.0, 1.0, 1.0, 2.0, 3.0, 3.0], [1.0, 1.0, 1.0, 2.0, 3.0, 3.0], [4.0, 4.0, 4.0, 5.0, 6.0, 6.0]]]]
    );
}

#[test]
#[ignore = "for make test-all"]
fn small_borders_of_other_types_stay_within_their_arrays() {
    for kind in 1..few_or_many(3, 5) {
        let layer = Layer { padding_mode: MODES[kind % 2], ..layer([2, 3, 7], [1, 3, 2], PLAIN, [1, 2, 2, 1]) };
        assert_types_match(Types::ALL[kind], layer, Layout::Nhwc, &default_plan);
    }
}

#[test]
fn every_plan_takes_a_border() {
    for (layout, padding_mode) in LAYOUTS.into_iter().zip(MODES) {
        for sizes in [[1, 16, 16], [16, 1, 1]] {
            let layer = Layer { padding_mode, ..layer([2, 20, 18], sizes, PLAIN, [1, 0, 2, 2]) };
            assert_plans_match(layer, layout, 1, one_per_kernel);
        }
    }
}

proptest! {
    #![proptest_config(seeded(few_or_many(12, 60)))]

    #[test]
    fn ragged_borders_match_the_reference(
        images in [1..3usize, 4..9usize, 4..30usize],
        sizes in [1..3usize, 2..20usize, 17..20usize],
        taps in [[1..4usize, 1..4usize], [1..3, 1..3], [1..3, 1..3]],
        pads in prop::array::uniform4(0..4usize),
        (layout, padding_mode) in (prop::sample::select(&LAYOUTS), prop::sample::select(&MODES)),
        kind in 0..few_or_many(1, 5usize),
    ) {
        let layer = Layer { padding_mode, ..layer(images, sizes, cheap_to_build(taps), pads) };
        assert_types_match(Types::ALL[kind], layer, layout, &default_plan);
    }
}

#[test]
fn a_border_needs_a_large_enough_image() {
    let run = |mode, shape: [usize; 4]| {
        let settings = Convolution::new().pads([0, 0, 3, 0]).padding_mode(mode);
        conv::convolve(device(), settings, &array![[[[1.0]]]], &Array4::ones(shape))
    };
    assert_refused(run(PaddingMode::Reflect, [1, 1, 3, 1]), Refusal::InvalidInput, &["height of 3", "replicate"]);
    assert_refused(run(PaddingMode::Replicate, [1, 1, 0, 1]), Refusal::InvalidInput, &["height of 0"]);
    assert_eq!(run(PaddingMode::Replicate, [1; 4]).unwrap(), Array4::ones((1, 1, 4, 1)));
    assert_eq!(run(PaddingMode::Reflect, [0, 1, 4, 1]).unwrap().shape(), [0, 1, 7, 1]);
    assert_eq!(run(PaddingMode::Reflect, [1, 1, 4, 0]).unwrap().shape(), [1, 1, 7, 0]);
}
