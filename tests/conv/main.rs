//! Convolution against its reference and known answers.
//!
//! A CPU's runtime takes up to a second to compile each combination of kernel, types, layout and filter size. So
//! `make test` runs default plans on a few combinations, and `make test-all` runs the rest.

mod borders;
#[path = "../common/mod.rs"]
mod common;
mod depthwise_dots;
mod dots;
mod dynamic;
mod images;
mod implicit_gemm;
mod layers;
mod narrow_groups;
mod pixels;
mod planes;
mod quantized_layers;
mod reference;
mod tuning;
mod types;
mod values;
mod vectors;
mod warpgroups;
mod winograd;

use clathra::conv::{self, Convolution, Filters, Instruction, Layout, Math, PaddingMode, Plan};
use clathra::ndarray::{Array, Array4, array};
use clathra::{Base, Properties};
use common::random::Random;
use common::{
    Refusal, assert_refused, device, few_or_many, plans_to_try, seeded, tries_every_plan, tries_every_variant,
};
use proptest::prelude::*;
use reference::Layer;

const LAYOUTS: [Layout; 2] = [Layout::Nchw, Layout::Nhwc];

/// A 3 x 3 filter, with strides and dilations of 1.
const PLAIN: [[usize; 2]; 3] = [[3, 3], [1, 1], [1, 1]];

/// Chooses the plans to run from a layer's list.
type Select<'a> = &'a dyn Fn(Vec<Plan>) -> Vec<Plan>;

/// A filter's size, strides and dilations as drawn, or for `make test` with a size and a stride that need no new build.
fn cheap_to_build([size, strides, dilations]: [[usize; 2]; 3]) -> [[usize; 2]; 3] {
    if tries_every_plan() { [size, strides, dilations] } else { [[3, 3], [strides[0], 1], dilations] }
}

fn assert_every_plan_matches(layer: Layer, layout: Layout, seed: u64) {
    assert_plans_match(layer, layout, seed, |plans| {
        plans_to_try(with_tilings(without_matrix(plans), Some(seed as usize % 5)))
    });
}

/// A CPU's runtime compiles `Plan::Tiles` the slowest, so on a CPU only the tiling numbered `kept` stays.
fn with_tilings(mut plans: Vec<Plan>, kept: Option<usize>) -> Vec<Plan> {
    let is_tiled = |plan: &Plan| matches!(plan, Plan::Tiles { .. });
    let kept = kept.and_then(|number| plans.iter().copied().filter(is_tiled).cycle().nth(number));
    plans.retain(|plan| tries_every_variant() || !is_tiled(plan) || Some(*plan) == kept);
    plans
}

/// The matrix products need a new build for most layers, and have tests of their own.
fn without_matrix(mut plans: Vec<Plan>) -> Vec<Plan> {
    plans.retain(|plan| !matches!(plan, Plan::Matrix { .. } | Plan::Warpgroups { .. }));
    plans
}

fn assert_plans_match(layer: Layer, layout: Layout, seed: u64, select: impl Fn(Vec<Plan>) -> Vec<Plan>) {
    let mut random = Random(seed);
    let mut noise = || random.uniform(-1.0, 1.0) as f32;
    let input = Array4::from_shape_simple_fn(layer.input, &mut noise);
    let weights = Array4::from_shape_simple_fn(layer.weights_shape(), &mut noise);
    let bias = Array::from_shape_simple_fn(layer.filters, &mut noise);
    let exact = |(n, k, i, j)| layer.correlate(&input, &weights, [n, k, i, j]) + f64::from(bias[k]);
    let expected = Array4::from_shape_fn(layer.output_shape(), exact);
    let tolerance = 32.0 * f64::from(f32::EPSILON) * expected.iter().fold(1.0, |most, value| value.abs().max(most));

    let (to_layout, to_nchw) = reference::axes(layout);
    let (input, weights) = (input.permuted_axes(to_layout), weights.permuted_axes(to_layout));
    let resident =
        Base::new(device(), layer.settings(layout)).unwrap().load(Filters::new(&weights).bias(&bias)).unwrap();
    for plan in select(resident.plans(input.dim()).unwrap()) {
        let output = resident
            .pin_with(input.dim(), plan)
            .unwrap()
            .run(&input)
            .unwrap()
            .to_host()
            .unwrap()
            .permuted_axes(to_nchw);
        assert_eq!(output.shape(), expected.shape());
        for ((place, &found), expected) in output.indexed_iter().zip(&expected) {
            assert!(
                (f64::from(found) - expected).abs() <= tolerance,
                "{plan}, {layout}, {layer:?}: {found} for {expected} at {place:?}"
            );
        }
    }
}

/// The best plan of each kernel, for tests that are not about tile sizes; for `make test`, only the default.
fn one_per_kernel(mut plans: Vec<Plan>) -> Vec<Plan> {
    plans.dedup_by_key(|plan| std::mem::discriminant(plan));
    plans_to_try(plans)
}

/// `channels` and `filters` are per group, and `taps` is (size, strides, dilations). The image grows to fit the filter.
fn layer(
    [batch, height, width]: [usize; 3],
    [groups, channels, filters]: [usize; 3],
    taps: [[usize; 2]; 3],
    pads: [usize; 4],
) -> Layer {
    let [filter_size, strides, dilations] = taps;
    let least =
        |axis: usize| ((filter_size[axis] - 1) * dilations[axis] + 1).saturating_sub(pads[axis] + pads[axis + 2]);
    let input = [batch, groups * channels, height.max(least(0)), width.max(least(1))];
    let (padding_mode, math) = (PaddingMode::Zeros, Math::Exact);
    Layer { input, filters: groups * filters, filter_size, strides, pads, padding_mode, dilations, groups, math }
}

proptest! {
    #![proptest_config(seeded(few_or_many(10, 60)))]

    // Each filter size needs its own build, so there are few of them.
    #[test]
    #[ignore = "for make test-all"]
    fn every_dense_plan_matches_the_reference(
        images in [1..4usize, 1..15usize, 1..15usize],
        groups in 1..4usize,
        channels in prop_oneof![2..8usize, (1..6usize).prop_map(|quads| 4 * quads)],
        filters in prop_oneof![1..5usize, 9..40usize, 125..140usize],
        filter_size in prop::sample::select(&[[1, 1], [4, 2]]),
        (strides, dilations) in ([1..4usize, 1..4usize], [1..3usize, 1..3usize]),
        pads in prop::array::uniform4(0..4usize),
        (layout, seed) in (prop::sample::select(&LAYOUTS), any::<u64>()),
    ) {
        let layer = layer(images, [groups, channels, filters], [filter_size, strides, dilations], pads);
        assert_every_plan_matches(layer, layout, seed);
    }
}

proptest! {
    #![proptest_config(seeded(few_or_many(5, 30)))]

    #[test]
    #[ignore = "for make test-all"]
    fn every_depthwise_plan_matches_the_reference(
        images in [1..3usize, 1..20usize, 1..40usize],
        (groups, multiplier) in prop::sample::select(&[(16, 1), (3, 1), (5, 3)]),
        taps in prop::sample::select(&[[[3, 3], [1, 1], [1, 1]], [[4, 2], [1, 2], [2, 3]], [[1, 1], [2, 3], [1, 1]]]),
        pads in prop::array::uniform4(0..4usize),
        (layout, seed) in (prop::sample::select(&LAYOUTS), any::<u64>()),
    ) {
        assert_every_plan_matches(layer(images, [groups, 1, multiplier], taps, pads), layout, seed);
    }
}

#[test]
fn the_default_depthwise_plans_match_the_reference() {
    for layout in LAYOUTS {
        assert_plans_match(layer([2, 7, 19], [16, 1, 1], PLAIN, [1, 0, 2, 1]), layout, 1, plans_to_try);
    }
}

#[test]
#[ignore = "for make test-all"]
fn small_layers_run_every_kernel() {
    for layout in LAYOUTS {
        assert_every_plan_matches(layer([2, 3, 5], [1, 4, 12], [[1, 1], [1, 1], [1, 1]], [0, 1, 0, 0]), layout, 1);
        assert_every_plan_matches(layer([1, 6, 5], [1, 3, 9], [[4, 2], [2, 1], [1, 2]], [1, 0, 2, 1]), layout, 2);
        assert_every_plan_matches(layer([1, 5, 7], [1, 1, 1], [[3, 3], [1, 1], [1, 1]], [1; 4]), layout, 3);
    }
    assert_every_plan_matches(layer([1, 3, 3], [4, 1, 1], [[3, 3], [1, 1], [1, 1]], [1; 4]), Layout::Nhwc, 4);
}

#[test]
fn a_filter_too_large_to_unroll_still_runs() {
    let layer = layer([1, 13, 20], [2, 1, 1], [[11, 9], [1, 1], [1, 1]], [5, 4, 5, 4]);
    assert_plans_match(layer, Layout::Nchw, 1, |plans| one_per_kernel(without_matrix(plans)));
}

#[test]
fn the_filter_is_not_flipped_and_its_settings_can_change() {
    let input = Array::range(0.0, 9.0, 1.0).into_shape_with_order((1, 1, 3, 3)).unwrap();
    let weights = array![[[[0.0, 0.0, 0.0], [0.0, 1.0, 0.0], [0.0, 0.0, 10.0]]]];
    assert_eq!(conv::convolve(device(), Convolution::new(), &weights, &input).unwrap(), array![[[[84.0]]]]);

    let plain = Base::new(device(), Convolution::new()).unwrap().load(&weights).unwrap();
    let strided = plain.with_settings(plain.settings().pads([1; 4]).strides([2, 2])).unwrap();
    assert_eq!(strided.run(&input).unwrap().to_vec().unwrap(), [40.0, 2.0, 6.0, 8.0]);
    assert_eq!(plain.run(&input).unwrap().to_vec().unwrap(), [84.0]);
    assert_refused(
        plain.with_settings(Convolution::new().groups(2)),
        Refusal::InvalidInput,
        &["1 filters", "2 equal groups"],
    );
    assert_refused(
        plain.with_settings(Convolution::new().layout(Layout::Nhwc)),
        Refusal::InvalidInput,
        &["loaded as nchw"],
    );
}

#[test]
fn a_plan_that_does_not_suit_the_layer_is_refused() {
    let (compiled, shape) = (Base::new(device(), Convolution::new()).unwrap(), [1, 64, 8, 8]);
    let dense = compiled.load(&Array4::zeros((64, 64, 3, 3))).unwrap();
    let depthwise = compiled.load(&Array4::zeros((64, 1, 3, 3))).unwrap();
    let mut plans = depthwise.with_settings(Convolution::new().groups(64)).unwrap().plans(shape).unwrap();
    plans.retain(|plan| plan.to_string().starts_with("depthwise"));
    assert_eq!(plans.len(), 3);

    for mut plan in dense.plans_for(&Properties::default(), shape).unwrap() {
        match &mut plan {
            Plan::Matrix { instruction, split: 1, .. } => *instruction = Instruction::Dp4a,
            Plan::Matrix { team, .. } => *team = [0, usize::MAX],
            Plan::Tiles { depth: size, .. }
            | Plan::Vectors { width: size, .. }
            | Plan::Pixels { filters: size, .. } => *size = 0,
            _ => continue,
        }
        plans.push(plan);
    }
    for plan in plans {
        assert_refused(dense.pin_with(shape, plan), Refusal::Unsupported, &["does not suit"]);
    }
}

#[test]
fn huge_padding_is_refused_before_any_work() {
    let mut small = device().properties().clone();
    small.max_allocation_bytes = 1 << 20;
    let (small, ones) = (device().imitate(&small).unwrap(), Array4::<f32>::ones((1, 1, 3, 3)));
    let replicated = Convolution::new().padding_mode(PaddingMode::Replicate).strides([100; 2]);
    let before = small.usage();
    for settings in [Convolution::new(), replicated] {
        assert_refused(
            conv::convolve(&small, settings.pads([10_000; 4]), &ones, &ones),
            Refusal::OutOfMemory,
            &["shape [1, 1, 2000", "bytes"],
        );
    }
    assert_eq!(small.usage().programs_built, before.programs_built);
}

#[test]
fn bad_input_is_named_and_empty_arrays_are_accepted() {
    let run = |settings, input: [usize; 4], weights: [usize; 4]| {
        conv::convolve(device(), settings, &Array4::zeros(weights), &Array4::zeros(input))
    };
    let plain = Convolution::new();
    let message = "filters have 16 channels in each of 2 groups, so the input needs 32 channels, but it has 3";
    assert_refused(run(plain.groups(2), [1, 3, 8, 8], [4, 16, 3, 3]), Refusal::InvalidInput, &[message]);
    assert_refused(
        run(plain.strides([1, 0]), [1, 1, 8, 8], [1, 1, 3, 3]),
        Refusal::InvalidInput,
        &["strides", "[1, 0]"],
    );
    assert_refused(run(plain.dilations([0, 1]), [1, 1, 8, 8], [1, 1, 3, 3]), Refusal::InvalidInput, &["dilations"]);
    assert_refused(run(plain.groups(0), [1, 1, 8, 8], [1, 1, 3, 3]), Refusal::InvalidInput, &["group"]);
    assert_refused(run(plain, [1, 1, 8, 2], [1, 1, 3, 3]), Refusal::InvalidInput, &["width of 3", "only 2"]);
    assert_refused(run(plain, [1, 1, 8, 8], [1, 1, 0, 3]), Refusal::InvalidInput, &["0 x 3"]);
    assert_refused(
        run(plain.pads([usize::MAX; 4]), [1, 1, 8, 8], [1, 1, 3, 3]),
        Refusal::Unsupported,
        &["padded height"],
    );

    let (compiled, weights) = (Base::new(device(), plain).unwrap(), Array4::zeros((2, 1, 3, 3)));
    assert_refused(
        compiled.load(Filters::new(&weights).bias(&[0.0; 3])),
        Refusal::InvalidInput,
        &["bias", "[2]", "[3]"],
    );
    let mut resident = compiled.load(&weights).unwrap();
    assert_refused(resident.update(&Array4::zeros((2, 1, 3, 2))), Refusal::InvalidInput, &["weights", "[2, 1, 3, 3]"]);
    resident.update(Filters::new(&weights).bias(&[1.0; 2])).unwrap();
    assert_refused(resident.update(&weights), Refusal::InvalidInput, &["needs one too"]);
    let sparse = resident.with_settings(plain.strides([1 << 15; 2])).unwrap();
    assert_refused(
        sparse.tune([1 << 30, 1, 1 << 15, 1 << 15], &mut Default::default()),
        Refusal::OutOfMemory,
        &["bytes"],
    );
    assert_refused(resident.pin([1, 1, 1 << 16, 1 << 16]), Refusal::Unsupported, &["one padded image", "4294967296"]);
    assert_refused(
        resident.pin([1, 1, 8, 8]).unwrap().run(&Array4::zeros((2, 1, 8, 8))),
        Refusal::InvalidInput,
        &["[1, 1, 8, 8]", "[2, 1, 8, 8]"],
    );

    assert_eq!(run(plain, [0, 1, 8, 8], [2, 1, 3, 3]).unwrap().shape(), [0, 2, 6, 6]);
    assert_eq!(run(plain, [1, 1, 8, 8], [0, 1, 3, 3]).unwrap().shape(), [1, 0, 6, 6]);
    assert_eq!(run(plain, [1, 1, 0, 8], [2, 1, 3, 3]).unwrap().shape(), [1, 2, 0, 6]);
    let no_channels = conv::convolve(
        device(),
        plain,
        Filters::new(&Array4::zeros((1, 0, 3, 3))).bias(&[7.0]),
        &Array4::zeros((1, 0, 3, 3)),
    );
    assert_eq!(no_channels.unwrap(), array![[[[7.0]]]]);
}
