//! The residual and the leaky ReLU of layers of integers, which must match bit for bit.

use clathra::conv::{
    Activation, Arithmetic, Convolution, Filters, FixedPoint, Input, Integer, Layout, Number, Primitive, QLinear,
};
use clathra::ndarray::Array4;
use clathra::{Base, DeviceArray};

use crate::common::random::Random;
use crate::common::{Refusal, assert_refused, device, few_or_many};
use crate::reference::{self, Layer};
use crate::{LAYOUTS, PLAIN, Select, layer, one_per_kernel, with_tilings};

const SLOPE: f32 = 0.3;

/// `finish` gives the output, before it saturates, from the sum with its bias and from the residual.
fn assert_follows<A: Arithmetic<Input = i8, Weight = i8>>(
    (layer, layout, select): (Layer, Layout, Select<'_>),
    (arithmetic, activation): (A, Activation),
    finish: impl Fn(f64, f64) -> f64,
) {
    let mut random = Random(layer.filters as u64);
    let [input, weights] = [layer.input, layer.weights_shape()]
        .map(|shape| Array4::from_shape_simple_fn(shape, || random.uniform(-129.0, 128.0) as i8));
    let [low, high] = A::Output::RANGE.unwrap().map(f64::from);
    let residual =
        Array4::from_shape_simple_fn(layer.output_shape(), || A::Output::from_f64(random.uniform(low, high)));
    let bias: Vec<i32> = (0..layer.filters).map(|_| random.uniform(-9e3, 9e3) as i32).collect();
    let (x, w) = (input.mapv(f32::from), weights.mapv(f32::from));
    let expected = Array4::from_shape_fn(layer.output_shape(), |at @ (n, k, i, j)| {
        A::Output::from_f64(finish(layer.correlate(&x, &w, [n, k, i, j]) + f64::from(bias[k]), residual[at].to_f64()))
    });

    let (to_layout, to_nchw) = reference::axes(layout);
    let [input, weights] = [input, weights].map(|array| array.permuted_axes(to_layout));
    let residual = DeviceArray::from_host(device(), &residual.permuted_axes(to_layout)).unwrap();
    let compiled = Base::new(device(), layer.settings(layout).arithmetic(arithmetic).activation(activation)).unwrap();
    let resident = compiled.load(Filters::new(&weights).bias(&bias)).unwrap();
    for plan in select(resident.plans(input.dim()).unwrap()) {
        let mut pinned = resident.pin_with(input.dim(), plan).unwrap();
        let output = pinned.run(Input::new(&input).residual(&residual)).unwrap().to_host().unwrap();
        assert_eq!(output.permuted_axes(to_nchw), expected, "{plan}, {layout}, {activation:?}");
    }
}

fn assert_qlinear_follows(job: (Layer, Layout, Select<'_>)) {
    let linear = QLinear::new((0.02, 0i8), (&[0.011], &[0i8]), (0.17, 100u8)).residual((0.07, 90));
    assert_follows(job, (linear, Activation::LeakyRelu(SLOPE)), |sum, residual| {
        let value = sum as f32 * (0.02 * 0.011 / 0.17) + (residual - 90.0) as f32 * (0.07 / 0.17);
        f64::from(value.max(SLOPE * value).round_ties_even()) + 100.0
    });
}

fn leaked(steps: f64) -> f64 {
    if steps < 0.0 { (steps as f32 * SLOPE).round_ties_even().into() } else { steps }
}

#[test]
fn the_default_plans_add_a_residual_before_a_leaky_relu() {
    for layout in LAYOUTS {
        assert_qlinear_follows((layer([2, 5, 19], [1, 16, 37], PLAIN, [1; 4]), layout, &|plans| vec![plans[0]]));
    }
}

#[test]
#[ignore = "for make test-all"]
fn every_kernel_and_arithmetic_adds_a_residual() {
    let select: Select<'_> = &|plans| one_per_kernel(with_tilings(plans, None));
    let both = LAYOUTS.map(|layout| [(layout, [1, 16, 64]), (layout, [16, 1, 1])]);
    for &(layout, sizes) in few_or_many(&both[1][..1], both.as_flattened()) {
        let job = (layer([2, 6, 20], sizes, PLAIN, [1; 4]), layout, select);
        assert_qlinear_follows(job);
        let job = (job.0, layout, few_or_many::<Select<'_>>(&|plans| vec![plans[0]], select));
        let linear = QLinear::new((1.0, 0i8), (&[1.0], &[0i8]), (1024.0, -5i8)).residual((512.0, 1));
        assert_follows(job, (linear, Activation::Relu), |sum, residual| {
            (sum / 1024.0 + (residual - 1.0) / 2.0).max(0.0).round_ties_even() - 5.0
        });
        let integer = Integer::new(0i8, &[0i8]);
        assert_follows(job, (integer.clone(), Activation::None), |sum, residual| sum + residual);
        assert_follows(job, (integer, Activation::LeakyRelu(SLOPE)), |sum, residual| leaked(sum + residual));
        assert_follows(job, (FixedPoint::new(10, 1).output_bias(7), Activation::LeakyRelu(SLOPE)), |sum, residual| {
            leaked((sum / 1024.0).round_ties_even() + residual - 7.0) + 7.0
        });
    }
}

#[test]
#[ignore = "for make test-all"]
fn small_residuals_stay_within_their_arrays() {
    assert_qlinear_follows((layer([1, 3, 5], [1, 2, 5], PLAIN, [1; 4]), Layout::Nhwc, &|plans| vec![plans[0]]));
}

#[test]
fn a_quantized_residual_needs_its_scale() {
    let (linear, ones) = (QLinear::new((1.0, 77u8), (&[1.0], &[0i8]), (1.0, 10u8)), (1, 1, 1, 1));
    let compiled = |linear| Base::new(device(), Convolution::new().layout(Layout::Nhwc).arithmetic(linear));
    for scale in [0.0, f32::NAN, 1e31] {
        assert_refused(compiled(linear.clone().residual((scale, 0))), Refusal::InvalidInput, &["residual's scale"]);
    }
    let (images, residual) = (Array4::zeros(ones), DeviceArray::zeros(device(), ones).unwrap());
    let resident = compiled(linear).unwrap().load(&Array4::ones(ones)).unwrap();
    assert_refused(
        resident.run(Input::new(&images).residual(&residual)),
        Refusal::InvalidInput,
        &["QLinear::residual"],
    );
}
