//! The matrix plan: every tiling and instruction that the device has, on ragged channels and tile edges.

use clathra::conv::{Arithmetic, Convolution, Instruction, Integer, Layout, Math, Plan};
use clathra::ndarray::Array4;
use clathra::{Base, Properties};
use proptest::prelude::*;

use crate::common::random::Random;
use crate::common::{Refusal, assert_refused, device, few_or_many, seeded};
use crate::reference::Layer;
use crate::types::{assert_fixed_point_matches, assert_half_matches, assert_integer_matches, assert_qlinear_matches};
use crate::{LAYOUTS, assert_plans_match, layer};

pub const PLAIN: [[usize; 2]; 3] = [[3, 3], [1, 1], [1, 1]];

/// A Mali's work-groups are too small for them, so there these tests try its default plan.
pub fn has_matrix_plans() -> bool {
    device().properties().max_group_size > 64
}

/// One of the matrix plans, or the default for a layer that has none.
pub fn pick(mut plans: Vec<Plan>, choice: usize) -> Vec<Plan> {
    let default = plans[0];
    plans.retain(|plan| matches!(plan, Plan::Matrix { .. }));
    vec![if plans.is_empty() { default } else { plans[choice % plans.len()] }]
}

pub fn assert_type_matches(kind: usize, layer: Layer, layout: Layout, select: &dyn Fn(Vec<Plan>) -> Vec<Plan>) {
    match kind % 5 {
        0 => assert_plans_match(layer, layout, 1, select),
        1 => assert_half_matches(layer, layout, select),
        2 => assert_qlinear_matches(layer, layout, select),
        3 => assert_integer_matches(layer, layout, select),
        _ => assert_fixed_point_matches(layer, layout, select),
    }
}

fn sweep(layout: Layout, channels: impl Strategy<Value = usize>) {
    let filters = prop_oneof![2..20usize, 125..140usize, (1..10usize).prop_map(|runs| 16 * runs)];
    let taps = prop_oneof![Just([[1, 1]; 3]), Just(PLAIN), [[1..6usize, 1..8usize], [1..3, 1..4], [1..3, 1..3]]];
    let pads = prop_oneof![Just([1; 4]), prop::array::uniform4(0..4usize)];
    let shapes = ([1..4usize, 1..15usize, 1..15usize], (1..3usize, channels, filters), taps, pads);
    let mut runner = proptest::test_runner::TestRunner::new(seeded(few_or_many(2, 40)));
    let outcome = runner.run(&(shapes, 0..5usize, 0..90usize), |((images, sizes, taps, pads), kind, choice)| {
        assert_type_matches(kind, layer(images, sizes.into(), taps, pads), layout, &|plans| pick(plans, choice));
        Ok(())
    });
    outcome.unwrap();
}

#[test]
fn ragged_channels_match_in_nchw() {
    sweep(Layout::Nchw, prop_oneof![2..5usize, 5..80usize]);
}

#[test]
fn ragged_channels_match_in_nhwc() {
    sweep(Layout::Nhwc, prop_oneof![2..5usize, 5..80usize]);
}

#[test]
fn whole_chunks_match_in_nchw() {
    sweep(Layout::Nchw, (1..9usize).prop_map(|chunks| 16 * chunks));
}

#[test]
fn whole_chunks_match_in_nhwc() {
    sweep(Layout::Nhwc, (1..9usize).prop_map(|chunks| 16 * chunks));
}

#[test]
fn every_tiling_matches() {
    let (choices, kinds) = few_or_many((3, 1), (10, 5));
    for (choice, kind) in (0..choices).flat_map(|choice| (choice..choice + kinds).map(move |kind| (choice, kind))) {
        let layer = layer([2, 9, 8], [1, 176, 144], PLAIN, [1; 4]);
        assert_type_matches(kind, layer, LAYOUTS[choice % 2], &|plans| pick(plans, choice));
    }
}

#[test]
fn small_layers_take_every_way_to_their_chunks() {
    let with_split = |wanted: bool| {
        move |plans: Vec<Plan>| {
            if !has_matrix_plans() {
                return vec![plans[0]];
            }
            vec![
                plans
                    .into_iter()
                    .find(|plan| matches!(plan, Plan::Matrix { split, .. } if (*split > 1) == wanted))
                    .unwrap(),
            ]
        }
    };
    assert_type_matches(0, layer([1, 3, 4], [1, 20, 5], PLAIN, [1; 4]), Layout::Nhwc, &with_split(true));
    assert_type_matches(1, layer([1, 3, 4], [2, 8, 3], [[1, 1]; 3], [0, 1, 0, 0]), Layout::Nchw, &with_split(false));
    assert_type_matches(2, layer([1, 3, 5], [1, 3, 16], PLAIN, [1; 4]), Layout::Nhwc, &with_split(false));
    assert_type_matches(3, layer([2, 2, 4], [1, 69, 4], PLAIN, [1; 4]), Layout::Nchw, &with_split(false));
}

#[test]
fn narrow_groups_of_integers_are_merged() {
    let cases = [[4, 8, 8], [6, 4, 2], [12, 2, 4], [9, 3, 6], [16, 1, 2], [2, 16, 16], [7, 5, 2], [32, 4, 4]];
    for (choice, sizes) in cases.into_iter().enumerate().take(few_or_many(2, 8)) {
        // Fixed point, with an even number of filters, has no zero point of the weights.
        assert_type_matches(4, layer([2, 6, 6], sizes, PLAIN, [1; 4]), LAYOUTS[choice % 2], &|plans| {
            pick(plans, choice)
        });
    }
}

/// The largest error over the largest output, for a deep layer of positive values, whose errors do not cancel.
fn deep_error(math: Math) -> (Plan, f64) {
    let (layer, mut random) = (layer([1, 3, 3], [1, 4096, 64], PLAIN, [1; 4]), Random(1));
    let [input, weights] = [layer.input, layer.weights_shape()]
        .map(|shape| Array4::from_shape_simple_fn(shape, || random.uniform(0.0, 1.0) as f32));
    let resident = Base::new(device(), layer.settings(Layout::Nchw).math(math)).unwrap().load(&weights).unwrap();
    let plan = pick(resident.plans(input.dim()).unwrap(), 0)[0];
    let output = resident.pin_with(input.dim(), plan).unwrap().run(&input).unwrap().to_host().unwrap();
    let exact = Array4::from_shape_fn(output.dim(), |at| layer.correlate(&input, &weights, at.into()));
    let largest = |values: Array4<f64>| values.fold(0.0, |most, value| value.abs().max(most));
    (plan, largest(output.mapv(f64::from) - &exact) / largest(exact))
}

#[test]
fn a_deep_layer_keeps_its_digits() {
    let exact = if has_matrix_plans() { 5e-6 } else { 2e-5 };
    for (math, tolerance) in [(Math::Exact, exact), (Math::Fast, exact), (Math::Tf32, 5e-4)] {
        let (plan, error) = deep_error(math);
        assert!(error < tolerance, "{plan}, {math}: {error:e}");
    }
}

#[test]
fn values_are_rounded_to_tf32_only_on_request() {
    let value = 1.0 + 0.75 / 1024.0;
    let (input, ones) = (Array4::from_elem((1, 1, 1, 4), value), Array4::ones((1, 1, 1, 4)));
    for (math, (input, weights)) in
        [Math::Exact, Math::Tf32].into_iter().flat_map(|math| [(math, (&input, &ones)), (math, (&ones, &input))])
    {
        let settings = Convolution::new().layout(Layout::Nhwc).math(math);
        let mut pinned = Base::new(device(), settings).unwrap().load(weights).unwrap().pin(input.dim()).unwrap();
        let rounds = math == Math::Tf32 && matches!(pinned.plan(), Plan::Matrix { instruction: Instruction::Mma, .. });
        assert_eq!(
            pinned.run(input).unwrap().to_vec().unwrap(),
            [4.0 * if rounds { 1.0 + 1.0 / 1024.0 } else { value }]
        );
    }
}

fn default_plan<A: Arithmetic>(settings: Convolution<A>, capability: Option<(u32, u32)>, batch: usize) -> Plan {
    let mut card = Properties::default();
    (card.nvidia_capability, card.compute_units) = (capability, 80);
    let resident =
        Base::new(device(), settings.pads([1; 4])).unwrap().load(&Array4::default((256, 256, 3, 3))).unwrap();
    resident.plans_for(&card, [batch, 256, 7, 7]).unwrap()[0]
}

#[test]
fn instructions_follow_the_capability() {
    let (single, bytes) = (Convolution::new(), Convolution::new().arithmetic(Integer::new(0u8, &[0i8])));
    let used = |capability| {
        let [single, rounded] = [Math::Exact, Math::Tf32].map(|math| default_plan(single.math(math), capability, 256));
        [single, rounded, default_plan(bytes.clone(), capability, 256)]
            .map(|plan| if let Plan::Matrix { instruction, .. } = plan { Some(instruction) } else { None })
    };
    let mma = Some(Instruction::Mma);
    assert_eq!([used(None), used(Some((6, 0)))], [[None; 3]; 2]);
    assert_eq!(used(Some((7, 5))), [None, None, Some(Instruction::Dp4a)]);
    assert_eq!([used(Some((8, 6))), used(Some((9, 0)))], [[None, mma, mma], [mma; 3]]);
    assert!(matches!(
        default_plan(single, None, 1),
        Plan::Matrix { split: 2.., instruction: Instruction::Portable, .. }
    ));

    let mut floats_with_dp4a = default_plan(bytes, Some((7, 5)), 1);
    let resident = Base::new(device(), single).unwrap().load(&Array4::zeros((8, 16, 1, 1))).unwrap();
    assert_refused(resident.pin_with([1, 16, 4, 4], floats_with_dp4a), Refusal::Unsupported, &["does not suit"]);
    if let Plan::Matrix { instruction, team, .. } = &mut floats_with_dp4a {
        (*instruction, *team) = (Instruction::Portable, [0, usize::MAX]);
    }
    assert_refused(resident.pin_with([1, 16, 4, 4], floats_with_dp4a), Refusal::Unsupported, &["does not suit"]);
}
