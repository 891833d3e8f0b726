//! Layers of integers, which must match bit for bit, and of `f16`.

use clathra::conv::{
    self, Activation, Arithmetic, Convolution, Filters, FixedPoint, Integer, Layout, Number, Primitive, QLinear,
};
use clathra::half::f16;
use clathra::ndarray::{Array4, array};
use clathra::{Base, Device};
use proptest::prelude::*;

use crate::common::random::Random;
use crate::common::{Refusal, assert_refused, device, few_or_many, seeded};
use crate::reference::{self, Layer};
use crate::{LAYOUTS, PLAIN, Select, assert_plans_match, layer, one_per_kernel, with_tilings, without_matrix};

type Bias<A> = <<A as Arithmetic>::Weight as Number>::Bias;

/// What an arithmetic should do, in `f64`.
pub struct Rule<'a> {
    input_offset: f64,
    weight_offset: &'a dyn Fn(usize) -> f64,
    /// The output, before it saturates, from the sum, the bias and the filter.
    finish: &'a dyn Fn(f64, f64, usize) -> f64,
    /// Inputs and weights are drawn from -reach..reach and clamped to their type; biases are within its square.
    reach: f64,
    tolerance: f64,
}

#[derive(Clone, Copy, Debug)]
pub enum Types {
    Single,
    Half,
    QLinear,
    Integer,
    FixedPoint,
}

impl Types {
    pub const ALL: [Self; 5] = [Self::Single, Self::Half, Self::QLinear, Self::Integer, Self::FixedPoint];
}

pub fn assert_types_match(types: Types, layer: Layer, layout: Layout, select: Select<'_>) {
    match types {
        Types::Single => assert_plans_match(layer, layout, 1, select),
        Types::Half => assert_half_matches(layer, layout, select),
        Types::QLinear => assert_qlinear_matches(layer, layout, select),
        Types::Integer => assert_integer_matches(layer, layout, select),
        Types::FixedPoint => assert_fixed_point_matches(layer, layout, select),
    }
}

/// The kernels that compile quickly.
const QUICK_TO_BUILD: Select<'_> = &|plans| one_per_kernel(with_tilings(without_matrix(plans), None));

fn assert_plans_follow<A: Arithmetic>(layer: Layer, layout: Layout, arithmetic: A, rule: Rule<'_>, select: Select<'_>) {
    assert_plans_follow_on(device(), layer, layout, arithmetic, rule, select);
}

pub fn assert_plans_follow_on<A: Arithmetic>(
    device: &Device,
    layer: Layer,
    layout: Layout,
    arithmetic: A,
    rule: Rule<'_>,
    select: Select<'_>,
) {
    let (mut random, reach) = (Random(layer.filters as u64), rule.reach);
    let input = Array4::from_shape_simple_fn(layer.input, || A::Input::from_f64(random.uniform(-reach, reach)));
    let weights =
        Array4::from_shape_simple_fn(layer.weights_shape(), || A::Weight::from_f64(random.uniform(-reach, reach)));
    let bias: Vec<_> = (0..layer.filters).map(|_| Bias::<A>::from_f64(reach * random.uniform(-reach, reach))).collect();
    let x = input.mapv(|value| (value.to_f64() + rule.input_offset) as f32);
    let w = Array4::from_shape_fn(weights.dim(), |at| (weights[at].to_f64() + (rule.weight_offset)(at.0)) as f32);
    let expected = Array4::from_shape_fn(layer.output_shape(), |(n, k, i, j)| {
        A::Output::from_f64((rule.finish)(layer.correlate(&x, &w, [n, k, i, j]), bias[k].to_f64(), k)).to_f64()
    });

    let (to_layout, to_nchw) = reference::axes(layout);
    let (input, weights) = (input.permuted_axes(to_layout), weights.permuted_axes(to_layout));
    let compiled = Base::new(device, layer.settings(layout).arithmetic(arithmetic)).unwrap();
    let resident = compiled.load(Filters::new(&weights).bias(&bias)).unwrap();
    for plan in select(resident.plans(input.dim()).unwrap()) {
        let output = resident.pin_with(input.dim(), plan).unwrap().run(&input).unwrap().to_host().unwrap();
        for ((place, found), expected) in output.permuted_axes(to_nchw).indexed_iter().zip(&expected) {
            let is_right = (found.to_f64() - expected).abs() <= rule.tolerance * expected.abs().max(1.0);
            assert!(is_right, "{plan}, {layout}, {layer:?}: {found:?} for {expected} at {place:?}");
        }
    }
}

fn assert_qlinear_matches(layer: Layer, layout: Layout, select: Select<'_>) {
    let zero_points: Vec<i8> = (0..layer.filters).map(|k| (k % 5) as i8 - 2).collect();
    let scales: Vec<f32> = (0..layer.filters).map(|k| 0.002 + 0.001 * (k % 7) as f32).collect();
    let finish = |sum: f64, bias: f64, k: usize| {
        f64::from(((sum + bias) as f32 * (0.03 * scales[k] / 0.11)).round_ties_even()) + 120.0
    };
    let weight_offset = &|k| -f64::from(zero_points[k]);
    let rule = Rule { input_offset: -77.0, weight_offset, finish: &finish, reach: 270.0, tolerance: 0.0 };
    assert_plans_follow(
        layer,
        layout,
        QLinear::new((0.03, 77u8), (&scales, &zero_points), (0.11, 120u8)),
        rule,
        select,
    );
}

fn assert_half_matches(layer: Layer, layout: Layout, select: Select<'_>) {
    let (weight_offset, finish) = (&|_| 0.0, &|sum, bias, _| sum + bias);
    let rule = Rule { input_offset: 0.0, weight_offset, finish, reach: 1.0, tolerance: f16::EPSILON.into() };
    assert_plans_follow(layer, layout, conv::Half::default(), rule, select);
}

proptest! {
    #![proptest_config(seeded(few_or_many(5, 40)))]

    #[test]
    #[ignore = "for make test-all"]
    fn qlinear_matches_the_reference(
        images in [1..3usize, 1..12usize, 1..22usize],
        sizes in prop_oneof![[1..3usize, 2..10usize, 9..70usize], Just([8, 1, 1])],
        pads in prop::array::uniform4(0..3usize),
        layout in prop::sample::select(&LAYOUTS),
    ) {
        assert_qlinear_matches(layer(images, sizes, [[3, 3], [1, 2], [1, 1]], pads), layout, QUICK_TO_BUILD);
    }
}

#[test]
fn every_arithmetic_matches_on_its_default_plan() {
    for (types, layout) in Types::ALL.into_iter().skip(1).zip([Layout::Nchw, Layout::Nhwc, Layout::Nchw, Layout::Nchw])
    {
        assert_types_match(types, layer([2, 6, 9], [2, 5, 17], PLAIN, [2, 1, 0, 1]), layout, &|plans| vec![plans[0]]);
    }
}

#[test]
#[ignore = "for make test-all"]
fn half_matches_the_reference() {
    let dense = [(Layout::Nchw, [2, 5, 9]), (Layout::Nhwc, [1, 16, 36])];
    for (layout, sizes) in dense.into_iter().chain(LAYOUTS.map(|layout| (layout, [4, 1, 1]))) {
        assert_half_matches(layer([2, 7, 19], sizes, [[3, 3], [1, 1], [1, 1]], [1, 0, 2, 1]), layout, QUICK_TO_BUILD);
    }
}

#[test]
#[ignore = "for make test-all"]
fn small_layers_of_other_types_stay_within_their_arrays() {
    for (layout, sizes) in [(Layout::Nhwc, [1, 4, 5]), (Layout::Nhwc, [4, 1, 1]), (Layout::Nchw, [1, 1, 1])] {
        let layer = layer([1, 3, 5], sizes, [[3, 3], [1, 2], [1, 1]], [1; 4]);
        assert_qlinear_matches(layer, layout, QUICK_TO_BUILD);
    }
    assert_half_matches(
        layer([1, 3, 5], [1, 8, 36], [[3, 3], [1, 1], [1, 1]], [1, 0, 0, 1]),
        Layout::Nhwc,
        QUICK_TO_BUILD,
    );
}

pub fn exact<'a>(
    input_offset: f64,
    weight_offset: &'a dyn Fn(usize) -> f64,
    finish: &'a dyn Fn(f64, f64, usize) -> f64,
) -> Rule<'a> {
    Rule { input_offset, weight_offset, finish, reach: 270.0, tolerance: 0.0 }
}

fn assert_integer_matches(layer: Layer, layout: Layout, select: Select<'_>) {
    let rule = exact(128.0, &|_| -255.0, &|sum, bias, _| sum + bias);
    assert_plans_follow(layer, layout, Integer::new(-128i8, &[255u8]), rule, select);
}

fn assert_fixed_point_matches(layer: Layer, layout: Layout, select: Select<'_>) {
    let fixed = FixedPoint::new(12, 3).signal_bias(5).output_bias(-20);
    let finish = |sum: f64, bias: f64, _| ((3.0 * sum + bias) / 4096.0).round_ties_even() - 20.0;
    // With and without a zero point of the weights.
    let filter_bias = -9 * (layer.filters % 2) as i32;
    let offset = |_| filter_bias.into();
    assert_plans_follow(layer, layout, fixed.filter_bias(filter_bias), exact(5.0, &offset, &finish), select);
}

#[test]
#[ignore = "for make test-all"]
fn integer_sums_and_fixed_point_match_the_reference() {
    let layer = |sizes| layer([2, 6, 9], sizes, [[3, 3], [1, 1], [2, 1]], [2, 1, 0, 1]);
    assert_integer_matches(layer([2, 5, 18]), Layout::Nhwc, QUICK_TO_BUILD);
    assert_fixed_point_matches(layer([3, 5, 17]), Layout::Nchw, QUICK_TO_BUILD);
    assert_fixed_point_matches(layer([1, 4, 32]), Layout::Nhwc, QUICK_TO_BUILD);
}

#[test]
fn a_bias_and_a_sum_may_pass_an_i32_together() {
    let (input, weights) = (Array4::from_elem((1, 1, 1, 16), 100i8), Array4::from_elem((16, 1, 1, 16), 100i8));
    let linear = QLinear::new((1.0, 0i8), (&[1.0], &[0i8]), (2f32.powi(25), 0i8));
    let compiled = Base::new(device(), Convolution::new().layout(Layout::Nhwc).arithmetic(linear)).unwrap();
    let resident = compiled.load(Filters::new(&weights).bias(&[i32::MAX; 16])).unwrap();
    for plan in one_per_kernel(resident.plans(input.dim()).unwrap()) {
        assert_eq!(
            resident.pin_with(input.dim(), plan).unwrap().run(&input).unwrap().to_vec().unwrap(),
            [64; 16],
            "{plan}"
        );
    }
}

/// One output, from `channels` equal inputs and weights.
fn dot<A: Arithmetic>(convolution: Convolution<A>, channels: usize, x: A::Input, w: A::Weight) -> A::Output {
    let shape = (1, channels, 1, 1);
    conv::convolve(device(), convolution, &Array4::from_elem(shape, w), &Array4::from_elem(shape, x)).unwrap()[[0; 4]]
}

#[test]
fn intermediate_values_neither_wrap_nor_saturate() {
    let fixed = |shift, scale| Convolution::new().arithmetic(FixedPoint::new(shift, scale));
    assert_eq!(dot(fixed(0, 1), 1, 5, 1), 5);
    assert_eq!(dot(fixed(24, 1 << 18), 1, 127, 127), 127);
    assert_eq!([1, 3, 5, -1, -3, -5].map(|x| dot(fixed(1, 1), 1, x, 1)), [0, 2, 2, 0, -2, -2]);
    assert_eq!(dot(Convolution::new().arithmetic(Integer::new(0u8, &[0i8])), 32, 255, 127), 32 * 255 * 127);
    // Both sums overflow an i32: the first is 2^32, and the second saturates.
    assert_eq!(dot(fixed(26, 1), 1 << 18, -128, -128), 64);
    assert_eq!(dot(Convolution::new().arithmetic(Integer::new(0u8, &[0u8])), 40_000, 255, 255), i32::MAX);
    // In f16 the sum would stop at 2048.
    assert_eq!(dot(Convolution::new().half(), 4096, f16::ONE, f16::ONE), f16::from_f32(4096.0));
}

#[test]
fn integers_take_every_activation() {
    let linear =
        Convolution::new().layout(Layout::Nhwc).arithmetic(QLinear::new((1.0, 77u8), (&[1.0], &[0i8]), (1.0, 10u8)));
    let outputs = |activation| [73, 177].map(|x| dot(linear.clone().activation(activation), 1, x, 1));
    assert_eq!(
        [Activation::None, Activation::Relu, Activation::Clamp(7.5, 99.0)].map(outputs),
        [[6, 110], [10, 110], [8, 99]]
    );
    assert_eq!([0.0, 0.625, -2.0].map(|slope| outputs(Activation::LeakyRelu(slope))), [[10, 110], [8, 110], [18, 110]]);
}

#[test]
fn bad_parameters_are_named() {
    assert_eq!(FixedPoint::from_real(5, 0.49).unwrap(), FixedPoint::new(5, 16));
    assert_refused(FixedPoint::from_real(31, 1.0), Refusal::InvalidInput, &["2^31", "smaller shift"]);
    assert_refused(FixedPoint::from_real(8, f64::NAN), Refusal::InvalidInput, &["NaN"]);
    assert_refused(
        Base::new(device(), Convolution::new().arithmetic(FixedPoint::new(63, 1))),
        Refusal::InvalidInput,
        &["shift", "63"],
    );
    let far = FixedPoint::new(1, 1).signal_bias(i32::MIN);
    assert_refused(
        Base::new(device(), Convolution::new().arithmetic(far)),
        Refusal::InvalidInput,
        &["signal", "-2147483648"],
    );
    let linear = |scales: &[f32], output| {
        Convolution::new().layout(Layout::Nhwc).arithmetic(QLinear::new((1.0, 0u8), (scales, &[0i8]), (output, 0u8)))
    };
    assert_refused(Base::new(device(), linear(&[1.0], 0.0)), Refusal::InvalidInput, &["scales must be positive"]);
    let weights = array![[[[1i8]]], [[[2]]], [[[3]]]];
    assert_refused(
        Base::new(device(), linear(&[1.0, 2.0], 1.0)).unwrap().load(&weights),
        Refusal::InvalidInput,
        &["1 or 3 scales", "2"],
    );
}
