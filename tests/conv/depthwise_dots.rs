//! Depthwise layers of bytes by dot products: with `dp4a` on NVIDIA's cards, and its portable twin on any other device.

use clathra::conv::{Integer, Layout, Plan, QLinear};
use proptest::prelude::*;

use crate::common::{device, few_or_many, seeded};
use crate::reference::Layer;
use crate::types::{assert_plans_follow_on, exact};
use crate::{PLAIN, layer};

/// `kind` chooses the signs and the output's type, and `choice` the size of the patch.
fn assert_matches(layer: Layer, kind: usize, choice: usize) {
    let select = |plans: Vec<Plan>| {
        let own = plans.into_iter().filter(|plan| matches!(plan, Plan::DepthwiseDots { .. }));
        vec![own.cycle().nth(choice).unwrap()]
    };
    let scaled = |sum: f64, bias: f64| f64::from(((sum + bias) as f32 * (0.5 / 128.0)).round_ties_even());
    match kind % 3 {
        0 => {
            let linear = QLinear::new((1.0, -19i8), (&[0.5], &[0i8]), (128.0, -3i8));
            let finish = |sum, bias, _| scaled(sum, bias) - 3.0;
            assert_plans_follow_on(device(), layer, Layout::Nhwc, linear, exact(19.0, &|_| 0.0, &finish), &select);
        }
        1 => {
            let linear = QLinear::new((1.0, 200u8), (&[0.5], &[128u8]), (128.0, 77u8));
            let finish = |sum, bias, _| scaled(sum, bias) + 77.0;
            assert_plans_follow_on(device(), layer, Layout::Nhwc, linear, exact(-200.0, &|_| -128.0, &finish), &select);
        }
        _ => {
            let rule = exact(-7.0, &|_| 0.0, &|sum, bias, _| sum + bias);
            assert_plans_follow_on(device(), layer, Layout::Nhwc, Integer::new(7u8, &[0i8]), rule, &select);
        }
    }
}

proptest! {
    #![proptest_config(seeded(few_or_many(3, 18)))]

    #[test]
    #[ignore = "for make test-all"]
    fn depthwise_dot_products_match_the_reference(
        (images, quads) in ([1..3usize, 1..20usize, 1..12usize], 1..6usize),
        taps in prop_oneof![Just(PLAIN), [[1..4usize, 1..4usize], [1..3, 1..3], [1..3, 1..3]]],
        (pads, kind, choice) in (prop::array::uniform4(0..4usize), 0..3usize, 0..3usize),
    ) {
        assert_matches(layer(images, [4 * quads, 1, 1], taps, pads), kind, choice);
    }
}

#[test]
fn small_depthwise_dot_products_stay_within_their_arrays() {
    assert_matches(layer([2, 3, 5], [8, 1, 1], [[3, 3], [1, 2], [1, 1]], [1; 4]), 1, 0);
}
