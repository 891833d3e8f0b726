//! The matrix plan: every tiling and instruction that the device has, on ragged channels and tile edges.

use std::cell::Cell;

use clathra::Base;
use clathra::conv::{Convolution, Instruction, Layout, Math, Plan};
use clathra::ndarray::Array4;
use proptest::prelude::*;
use proptest::test_runner::TestRunner;

use crate::common::random::Random;
use crate::common::{device, few_or_many, seeded};
use crate::reference::Layer;
use crate::types::{Types, assert_types_match};
use crate::{LAYOUTS, PLAIN, layer};

/// An imitated Mali's work-groups are too small for any matrix plan, so there these tests run its default plans.
pub fn has_matrix_plans() -> bool {
    device().properties().max_group_size > 64
}

/// Picks matrix plans and counts them. A layer has none if the copy of its input would exceed the workspace.
#[derive(Default)]
pub struct MatrixPlans(Cell<usize>);

impl MatrixPlans {
    /// The matrix plan numbered `choice`, or the default plan of a layer that has none.
    pub fn pick(&self, plans: Vec<Plan>, choice: usize) -> Vec<Plan> {
        let picked = plans.iter().filter(|plan| matches!(plan, Plan::Matrix { .. })).cycle().nth(choice);
        self.0.set(self.0.get() + usize::from(picked.is_some()));
        vec![*picked.unwrap_or(&plans[0])]
    }

    #[track_caller]
    pub fn assert_ran(&self, least: usize) {
        assert!(self.0.get() >= least || !has_matrix_plans(), "{} of {least} matrix plans ran", self.0.get());
    }
}

/// Draws layers until enough of them have run a matrix plan.
pub fn assert_matrix_plans_match(layers: impl Strategy<Value = Layer>, layout: Layout) {
    let (cases, matrix) = (few_or_many(2, 40), MatrixPlans::default());
    let outcome = TestRunner::new(seeded(cases)).run(&(layers, 0..5usize, 0..90usize), |(layer, types, choice)| {
        let before = matrix.0.get();
        assert_types_match(Types::ALL[types], layer, layout, &|plans| matrix.pick(plans, choice));
        prop_assume!(matrix.0.get() > before || !has_matrix_plans());
        Ok(())
    });
    outcome.unwrap();
    matrix.assert_ran(cases as usize);
}

fn sweep(layout: Layout, channels: impl Strategy<Value = usize>) {
    let filters = prop_oneof![2..20usize, 125..140usize, (1..10usize).prop_map(|runs| 16 * runs)];
    let taps = prop_oneof![Just([[1, 1]; 3]), Just(PLAIN), [[1..6usize, 1..8usize], [1..3, 1..4], [1..3, 1..3]]];
    let pads = prop_oneof![Just([1; 4]), prop::array::uniform4(0..4usize)];
    let shapes = ([1..4usize, 1..15usize, 1..15usize], (1..3usize, channels, filters), taps, pads);
    assert_matrix_plans_match(
        shapes.prop_map(|(images, sizes, taps, pads)| layer(images, sizes.into(), taps, pads)),
        layout,
    );
}

#[test]
#[ignore = "for make test-all"]
fn ragged_channels_match_in_nchw() {
    sweep(Layout::Nchw, prop_oneof![2..5usize, 5..80usize]);
}

#[test]
#[ignore = "for make test-all"]
fn ragged_channels_match_in_nhwc() {
    sweep(Layout::Nhwc, prop_oneof![2..5usize, 5..80usize]);
}

#[test]
#[ignore = "for make test-all"]
fn whole_chunks_match_in_nchw() {
    sweep(Layout::Nchw, (1..9usize).prop_map(|chunks| 16 * chunks));
}

#[test]
#[ignore = "for make test-all"]
fn whole_chunks_match_in_nhwc() {
    sweep(Layout::Nhwc, (1..9usize).prop_map(|chunks| 16 * chunks));
}

#[test]
#[ignore = "for make test-all"]
fn every_tiling_matches() {
    let ((choices, types), matrix) = (few_or_many((3, 1), (10, 5)), MatrixPlans::default());
    for choice in 0..choices {
        for types in Types::ALL.into_iter().cycle().skip(choice).take(types) {
            let layer = layer([2, 9, 8], [1, 176, 144], PLAIN, [1; 4]);
            assert_types_match(types, layer, LAYOUTS[choice % 2], &|plans| matrix.pick(plans, choice));
        }
    }
    matrix.assert_ran(choices * types);
}

#[test]
#[ignore = "for make test-all"]
fn small_layers_use_every_source_of_chunks() {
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
    assert_types_match(Types::Single, layer([1, 3, 4], [1, 20, 5], PLAIN, [1; 4]), Layout::Nhwc, &with_split(true));
    assert_types_match(
        Types::Half,
        layer([1, 3, 4], [2, 8, 3], [[1, 1]; 3], [0, 1, 0, 0]),
        Layout::Nchw,
        &with_split(false),
    );
    assert_types_match(Types::QLinear, layer([1, 3, 5], [1, 3, 16], PLAIN, [1; 4]), Layout::Nhwc, &with_split(false));
    assert_types_match(Types::Integer, layer([2, 2, 4], [1, 69, 4], PLAIN, [1; 4]), Layout::Nchw, &with_split(false));
}

#[test]
#[ignore = "for make test-all"]
fn narrow_groups_of_integers_are_merged() {
    let cases = [[4, 8, 8], [6, 4, 2], [12, 2, 4], [9, 3, 6], [16, 1, 2], [2, 16, 16], [7, 5, 2], [32, 4, 4]];
    let matrix = MatrixPlans::default();
    for (choice, sizes) in cases.into_iter().enumerate().take(few_or_many(2, 8)) {
        // With an even number of filters, the fixed-point case has no weight zero point, which would forbid merging.
        let layer = layer([2, 6, 6], sizes, PLAIN, [1; 4]);
        assert_types_match(Types::FixedPoint, layer, LAYOUTS[choice % 2], &|plans| matrix.pick(plans, choice));
    }
    // The cases with 9 and 7 groups merge only on matrix units, and have no matrix plan unmerged.
    matrix.assert_ran(few_or_many(2, 6));
}

/// The largest error over the largest output, for a deep layer of positive values, whose errors do not cancel.
fn deep_error(math: Math) -> (Plan, f64) {
    let (layer, mut random) = (layer([1, 3, 3], [1, 4096, 64], PLAIN, [1; 4]), Random(1));
    let [input, weights] = [layer.input, layer.weights_shape()]
        .map(|shape| Array4::from_shape_simple_fn(shape, || random.uniform(0.0, 1.0) as f32));
    let resident = Base::new(device(), layer.settings(Layout::Nchw).math(math)).unwrap().load(&weights).unwrap();
    let matrix = MatrixPlans::default();
    let plan = matrix.pick(resident.plans(input.dim()).unwrap(), 0)[0];
    matrix.assert_ran(1);
    let output = resident.pin_with(input.dim(), plan).unwrap().run(&input).unwrap().to_host().unwrap();
    let exact = Array4::from_shape_fn(output.dim(), |at| layer.correlate(&input, &weights, at.into()));
    let largest = |values: Array4<f64>| values.fold(0.0, |most, value| value.abs().max(most));
    (plan, largest(output.mapv(f64::from) - &exact) / largest(exact))
}

#[test]
#[ignore = "for make test-all"]
fn a_deep_layer_stays_accurate() {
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
