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

/// Beyond this many products the reference is the direct plan, which other tests check.
const MOST_PRODUCTS_ON_HOST: usize = 1 << 26;

/// Plan number `choice` of those with or without a shared patch.
fn pick(plans: Vec<Plan>, wants_patch: bool, choice: usize) -> Plan {
    let is_hopper = device().properties().nvidia_capability == Some((9, 0));
    let wanted = if is_hopper { Instruction::Wgmma } else { Instruction::Portable };
    let suits = |plan: &&Plan| match **plan {
        Plan::Warpgroups { shares_patch, instruction, .. } => (shares_patch, instruction) == (wants_patch, wanted),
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
    (layer, layout, shares_patch, choice): (Layer, Layout, bool, usize),
    settings: Convolution<A>,
    (zero_point, finish): (f32, fn(f64, f64) -> f64),
) {
    let mut random = Random(choice as u64);
    let [mut input, weights, residual] = [layer.input, layer.weights_shape(), layer.output_shape()]
        .map(|shape| Array4::from_shape_simple_fn(shape, || random.below(7) as f32 - 3.0));
    let to_bias = <A::Weight as Number>::Bias::from_f64;
    let mut bias: Vec<_> = (0..layer.filters).map(|_| to_bias(random.below(9) as f64)).collect();
    // A NaN must reach only the outputs over it, and a sum may pass an `i32` with its bias.
    if size_of::<A::Input>() > 1 {
        input[layer.input.map(|length| length / 2)] = f32::NAN;
    } else if choice % 2 == 1 {
        bias[layer.filters - 1] = to_bias(i32::MAX.into());
    }
    let exact = |at @ (n, k, i, j)| {
        let sum = layer.correlate(&input, &weights, [n, k, i, j]) + bias[k].to_f64();
        A::Output::from_f64(finish(sum, residual[at].into()))
    };
    let is_small = residual.len() * weights.len() / layer.filters <= MOST_PRODUCTS_ON_HOST;
    let expected = is_small.then(|| Array4::from_shape_fn(layer.output_shape(), exact));

    let (to_layout, to_nchw) = reference::axes(layout);
    let input = input.mapv(|value| A::Input::from_f64((value + zero_point).into())).permuted_axes(to_layout);
    let weights = weights.mapv(|value| A::Weight::from_f64(value.into())).permuted_axes(to_layout);
    let residual = residual.mapv(|value| A::Output::from_f64(value.into())).permuted_axes(to_layout);
    let residual = DeviceArray::from_host(device(), &residual).unwrap();
    let resident = Base::new(device(), settings).unwrap().load(Filters::new(&weights).bias(&bias)).unwrap();
    let run = |plan| {
        let mut pinned = resident.pin_with(input.dim(), plan).unwrap();
        pinned.run(Input::new(&input).residual(&residual)).unwrap().to_host().unwrap().permuted_axes(to_nchw)
    };
    let plan = pick(resident.plans(input.dim()).unwrap(), shares_patch, choice);
    let (output, expected) = (run(plan), expected.unwrap_or_else(|| run(Plan::Direct)));
    let differ = |a: f64, b: f64| a != b && !(a.is_nan() && b.is_nan());
    let wrong = output.indexed_iter().find(|&(at, found)| differ(found.to_f64(), expected[at].to_f64()));
    assert!(wrong.is_none(), "{plan}, {layout}, {layer:?}: {wrong:?} for {:?}", expected[wrong.unwrap().0]);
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
            (0.0, |sum, residual| (sum + residual).clamp(0.0, f64::INFINITY)),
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

/// The values of each kind in a chunk of 16 bytes.
const PER_CHUNK: [usize; 3] = [4, 8, 16];

/// Up to half of the filter's reach on each side, so that the output is no larger than the input.
fn within_reach([size, _, dilations]: [[usize; 2]; 3], pads: [usize; 4]) -> [usize; 4] {
    std::array::from_fn(|side| pads[side].min((size[side % 2] - 1) * dilations[side % 2] / 2))
}

fn taps(sizes: &'static [[usize; 2]]) -> impl Strategy<Value = [[usize; 2]; 3]> {
    let small = || prop_oneof![Just([1, 1]), [1..4usize, 1..4usize]];
    (prop::sample::select(sizes), small(), small()).prop_map(Into::into)
}

proptest! {
    #![proptest_config(seeded(few_or_many(3, 24)))]

    #[test]
    #[ignore = "for make test-all"]
    fn shared_patches_match_the_reference(
        images in [1..6usize, 3..15usize, 3..15usize],
        (groups, chunks, filters) in (1..3usize, prop_oneof![1..14usize, Just(16), Just(32)], filters()),
        (taps, pads) in (taps(&[[3, 3], [3, 3], [1, 1], [2, 3], [5, 1]]), prop::array::uniform4(0..3usize)),
        (kind, layout, choice) in (0..3usize, prop::sample::select(&LAYOUTS), 0..60usize),
    ) {
        let layer = layer(images, [groups, chunks * PER_CHUNK[kind], filters], taps, within_reach(taps, pads));
        assert_matches(kind, (layer, layout, true, choice));
    }

    #[test]
    #[ignore = "for make test-all"]
    fn pixels_of_less_than_a_chunk_match_the_reference(
        images in (1..6usize, 3..31usize, prop_oneof![3..31usize, Just(16), Just(28)]).prop_map(<[_; 3]>::from),
        (channels, filters) in (prop_oneof![Just(2), 0..15usize], filters()),
        (taps, pads) in (taps(&[[7, 7], [3, 3], [1, 1], [2, 5]]), prop::array::uniform4(0..4usize)),
        (kind, layout, choice) in (0..3usize, prop::sample::select(&LAYOUTS), 0..60usize),
    ) {
        let sizes = [1, channels % (PER_CHUNK[kind] - 1) + 1, filters];
        let taps = [taps[0], taps[1], [taps[2][0], 1]];
        assert_matches(kind, (layer(images, sizes, taps, within_reach(taps, pads)), layout, true, choice));
    }

    #[test]
    #[ignore = "for make test-all"]
    fn a_patch_for_each_tap_matches_the_reference(
        images in [2..6usize, 5..15usize, 5..15usize],
        (groups, chunks, filters) in (1..3usize, 1..20usize, filters()),
        (taps, pads) in (taps(&[[3, 3], [1, 1], [4, 2]]), [1..4usize, 0..4usize, 0..4usize, 0..4usize]),
        (kind, choice) in (0..3usize, 0..60usize),
    ) {
        let layer = layer(images, [groups, chunks * PER_CHUNK[kind], filters], taps, pads);
        assert_matches(kind, (layer, Layout::Nhwc, false, choice));
    }
}

/// Each work-group takes several tiles, so the rings wrap round. In the shallow layers it keeps its filters.
#[test]
#[ignore = "for make test-all"]
fn every_tile_matches_when_a_work_group_has_many() {
    let images = [3 * device().properties().compute_units + 1, 18, 14];
    let (pointwise, first) = ([[1, 1]; 3], [[7, 7], [2, 2], [1, 1]]);
    for choice in 0..few_or_many(5, 20) {
        let (channels, taps, shares_patch) =
            [(192, PLAIN, true), (64, pointwise, true), (3, first, true), (192, PLAIN, false), (640, pointwise, true)]
                [choice % 5];
        let layout = if shares_patch { LAYOUTS[choice % 2] } else { Layout::Nhwc };
        let layer = layer(images, [1, channels, 256], taps, within_reach(taps, [3; 4]));
        assert_matches(choice, (layer, layout, shares_patch, choice / 2));
    }
}

#[test]
#[ignore = "for make test-all"]
fn sums_of_integers_match_with_merged_groups() {
    let select = |shares_patch| move |plans| vec![pick(plans, shares_patch, 0)];
    assert_types_match(Types::FixedPoint, layer([2, 6, 6], [16, 8, 8], PLAIN, [1; 4]), Layout::Nhwc, &select(false));
    assert_types_match(Types::FixedPoint, layer([2, 6, 6], [1, 64, 80], PLAIN, [1; 4]), Layout::Nchw, &select(true));
}

#[test]
#[ignore = "for make test-all"]
fn small_warpgroups_stay_within_their_arrays() {
    assert_matches(0, (layer([1, 3, 3], [1, 96, 4], [[1, 2], [1, 1], [1, 1]], [0, 1, 0, 0]), Layout::Nhwc, true, 0));
    assert_matches(2, (layer([2, 2, 3], [1, 64, 4], [[1, 3], [1, 1], [1, 1]], [0, 1, 0, 1]), Layout::Nchw, true, 0));
    assert_matches(1, (layer([1, 3, 4], [1, 40, 4], [[3, 2], [2, 1], [1, 1]], [1; 4]), Layout::Nhwc, false, 0));
    assert_matches(1, (layer([1, 4, 3], [1, 3, 4], [[3, 3], [2, 2], [1, 1]], [1; 4]), Layout::Nhwc, true, 0));
    assert_matches(1, (layer([1, 2, 2], [1, 56, 4], [[1, 1]; 3], [0; 4]), Layout::Nchw, true, 0));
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
    assert!(is_wgmma(&on_hopper[0]));
    for others in [plans(Math::Fast, (9, 0)), plans(Math::Tf32, (8, 0)), plans(Math::Tf32, (10, 0))] {
        assert!(!others.iter().any(is_wgmma));
    }
    assert_refused(
        resident(Math::Exact).pin_with(shape, on_hopper.into_iter().find(is_wgmma).unwrap()),
        Refusal::Unsupported,
        &["does not suit"],
    );
}
