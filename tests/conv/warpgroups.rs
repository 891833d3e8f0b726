//! The product by warpgroups: with `wgmma` on a Hopper card, and its portable twin on any other device.

use clathra::conv::{
    Activation, Arithmetic, Convolution, Filters, Input, Instruction, Layout, Math, Number, Plan, Primitive, QLinear,
};
use clathra::ndarray::Array4;
use clathra::{Base, DeviceArray};
use proptest::prelude::*;

use crate::common::random::Random;
use crate::common::{Refusal, assert_refused, device, few_or_many, seeded};
use crate::reference::{self, Layer};
use crate::types::{Types, assert_types_match};
use crate::{LAYOUTS, PLAIN, layer};

/// Plan number `choice` of those with or without a patch.
fn pick(plans: Vec<Plan>, wants_patch: bool, choice: usize) -> Plan {
    let is_hopper = device().properties().nvidia_capability == Some((9, 0));
    let wanted = if is_hopper { Instruction::Wgmma } else { Instruction::Portable };
    let suits = |plan: &&Plan| match **plan {
        Plan::Warpgroups { has_patch, instruction, .. } => (has_patch, instruction) == (wants_patch, wanted),
        _ => false,
    };
    // An imitated Mali's work-groups are too small, so there these tests run its default plans.
    let fall_back = (device().properties().max_group_size < 128).then_some(&plans[0]);
    *plans
        .iter()
        .filter(suits)
        .cycle()
        .nth(choice)
        .or(fall_back)
        .unwrap_or_else(|| panic!("there is no such plan in {plans:?}"))
}

/// With small whole numbers every arithmetic is exact. `finish` takes the sum with its bias, and the residual.
fn assert_exact<A: Arithmetic>(
    (layer, layout, has_patch, choice): (Layer, Layout, bool, usize),
    settings: Convolution<A>,
    (zero_point, finish): (f32, fn(f64, f64) -> f64),
) {
    let mut random = Random(choice as u64);
    let [input, weights, residual] = [layer.input, layer.weights_shape(), layer.output_shape()]
        .map(|shape| Array4::from_shape_simple_fn(shape, || random.below(7) as f32 - 3.0));
    let bias: Vec<_> =
        (0..layer.filters).map(|_| <A::Weight as Number>::Bias::from_f64(random.below(9) as f64)).collect();
    let expected = Array4::from_shape_fn(layer.output_shape(), |at @ (n, k, i, j)| {
        let sum = layer.correlate(&input, &weights, [n, k, i, j]) + bias[k].to_f64();
        A::Output::from_f64(finish(sum, residual[at].into())).to_f64()
    });

    let (to_layout, to_nchw) = reference::axes(layout);
    let input = input.mapv(|value| A::Input::from_f64((value + zero_point).into())).permuted_axes(to_layout);
    let weights = weights.mapv(|value| A::Weight::from_f64(value.into())).permuted_axes(to_layout);
    let residual = residual.mapv(|value| A::Output::from_f64(value.into())).permuted_axes(to_layout);
    let residual = DeviceArray::from_host(device(), &residual).unwrap();
    let resident = Base::new(device(), settings).unwrap().load(Filters::new(&weights).bias(&bias)).unwrap();
    let plan = pick(resident.plans(input.dim()).unwrap(), has_patch, choice);
    let mut pinned = resident.pin_with(input.dim(), plan).unwrap();
    let output = pinned.run(Input::new(&input).residual(&residual)).unwrap().to_host().unwrap().permuted_axes(to_nchw);
    let wrong = output.indexed_iter().find(|&(at, found)| found.to_f64() != expected[at]);
    assert!(wrong.is_none(), "{plan}, {layout}, {layer:?}: {wrong:?} for {}", expected[wrong.unwrap().0]);
}

/// `kind` chooses TF32, `f16` or bytes.
fn assert_matches(kind: usize, job @ (layer, layout, ..): (Layer, Layout, bool, usize)) {
    let settings = layer.settings(layout).math(Math::Tf32);
    let linear = QLinear::new((1.0, 200u8), (&[1.0], &[0i8]), (4.0, 0i8)).residual((4.0, 0));
    match kind % 3 {
        0 => assert_exact(job, settings, (0.0, |sum, residual| sum + residual)),
        1 => assert_exact(
            job,
            settings.half().activation(Activation::Relu),
            (0.0, |sum, residual| (sum + residual).max(0.0)),
        ),
        _ => assert_exact(
            job,
            settings.arithmetic(linear),
            (200.0, |sum, residual| (sum / 4.0 + residual).round_ties_even()),
        ),
    }
}

fn filters() -> impl Strategy<Value = usize> {
    prop_oneof![Just(64), Just(256), 100..140usize]
}

proptest! {
    #![proptest_config(seeded(few_or_many(3, 24)))]

    #[test]
    #[ignore = "for make test-all"]
    fn patches_match_the_reference(
        images in [1..6usize, 3..15usize, 3..15usize],
        (groups, chunks, filters) in (1..3usize, prop::sample::select(&[4, 8, 16, 32]), filters()),
        (size, dilations) in (prop::sample::select(&[[3, 3], [3, 3], [2, 3], [5, 1]]), [1..3usize, 1..3usize]),
        shares in prop::array::uniform4(0..3usize),
        (kind, layout, choice) in (0..3usize, prop::sample::select(&LAYOUTS), 0..60usize),
    ) {
        // Up to half of the filter's reach on each side, so that the output is no larger than the input.
        let pads = std::array::from_fn(|side| shares[side].min((size[side % 2] - 1) * dilations[side % 2] / 2));
        let layer = layer(images, [groups, chunks * [4, 8, 16][kind], filters], [size, [1, 1], dilations], pads);
        assert_matches(kind, (layer, layout, true, choice));
    }

    #[test]
    #[ignore = "for make test-all"]
    fn any_other_layer_matches_the_reference(
        images in [2..6usize, 5..15usize, 5..15usize],
        sizes in (1..3usize, prop_oneof![Just(3), 20..80usize, (1..20usize).prop_map(|chunks| 16 * chunks)], filters()),
        taps in prop_oneof![Just([[1, 1]; 3]), [[1..5usize, 1..5usize], [1..3, 1..3], [1..3, 1..3]]],
        pads in prop_oneof![Just([0; 4]), prop::array::uniform4(0..4usize)],
        (kind, layout, choice) in (0..3usize, prop::sample::select(&LAYOUTS), 0..60usize),
    ) {
        assert_matches(kind, (layer(images, sizes.into(), taps, pads), layout, false, choice));
    }
}

#[test]
#[ignore = "for make test-all"]
fn every_tile_matches() {
    for choice in 0..few_or_many(2, 24) {
        let layer = layer([3, 13, 9], [1, 384, 256], PLAIN, [1; 4]);
        assert_matches(choice + choice / 3, (layer, LAYOUTS[choice / 4 % 2], choice % 2 == 0, choice / 2));
    }
}

#[test]
#[ignore = "for make test-all"]
fn sums_of_integers_match_with_merged_groups() {
    let select = |has_patch| move |plans| vec![pick(plans, has_patch, 0)];
    assert_types_match(Types::FixedPoint, layer([2, 6, 6], [16, 8, 8], PLAIN, [1; 4]), Layout::Nhwc, &select(false));
    assert_types_match(Types::FixedPoint, layer([2, 6, 6], [1, 64, 80], PLAIN, [1; 4]), Layout::Nchw, &select(true));
}

#[test]
#[ignore = "for make test-all"]
fn small_warpgroups_stay_within_their_arrays() {
    assert_matches(0, (layer([1, 3, 3], [1, 96, 4], [[1, 2], [1, 1], [1, 1]], [0, 1, 0, 0]), Layout::Nhwc, true, 0));
    assert_matches(2, (layer([2, 2, 3], [1, 64, 4], [[1, 3], [1, 1], [1, 1]], [0, 1, 0, 1]), Layout::Nchw, true, 0));
    assert_matches(1, (layer([1, 3, 4], [1, 40, 4], [[3, 2], [2, 1], [1, 1]], [1; 4]), Layout::Nhwc, false, 0));
}

#[test]
fn only_hopper_gets_wgmma_and_only_where_it_may_round() {
    let (weights, shape) = (Array4::zeros((256, 3, 3, 256)), [64, 14, 14, 256]);
    let resident = |math| {
        Base::new(device(), Convolution::new().layout(Layout::Nhwc).pads([1; 4]).math(math))
            .unwrap()
            .load(&weights)
            .unwrap()
    };
    let card = |capability| {
        let mut card = clathra::Properties::default();
        (card.nvidia_capability, card.compute_units, card.max_group_size, card.local_memory_bytes) =
            (Some(capability), 132, 1024, 48 << 10);
        card
    };
    let is_wgmma = |plan: &Plan| matches!(plan, Plan::Warpgroups { instruction: Instruction::Wgmma, .. });
    let plans = |math, capability| resident(math).plans_for(&card(capability), shape).unwrap();
    let on_hopper = plans(Math::Tf32, (9, 0));
    assert!(matches!(on_hopper[0], Plan::Matrix { .. }));
    for others in [plans(Math::Fast, (9, 0)), plans(Math::Tf32, (8, 0)), plans(Math::Tf32, (10, 0))] {
        assert!(!others.iter().any(is_wgmma));
    }
    assert_refused(
        resident(Math::Exact).pin_with(shape, on_hopper.into_iter().find(is_wgmma).unwrap()),
        Refusal::Unsupported,
        &["does not suit"],
    );
}
