//! `Padding::Same`, the fused bias, residual and activation, and `run_into`.

use clathra::conv::{self, Activation, Convolution, Filters, Input, Layout, Padding, Plan};
use clathra::ndarray::{Array, Array4, array};
use clathra::{Base, DeviceArray};

use crate::common::random::Random;
use crate::common::{Refusal, assert_refused, device};
use crate::reference::Layer;
use crate::{LAYOUTS, PLAIN, Select, layer, one_per_kernel, reference, with_tilings};

#[test]
fn same_padding_puts_an_odd_pixel_last() {
    let (input, ones) = (array![[[[1.0, 2.0, 3.0, 4.0]]]], |width| Array4::ones((1, 1, 1, width)));
    let same = Convolution::new().padding(Padding::Same);
    let run = |settings, width| {
        conv::convolve(device(), settings, &ones(width), &input).unwrap().into_iter().collect::<Vec<f32>>()
    };
    assert_eq!(run(same, 2), [3.0, 5.0, 7.0, 4.0]);
    assert_eq!(run(same.dilations([1, 3]), 2), [3.0, 5.0, 2.0, 3.0]);
    assert_eq!(run(same.strides([1, 2]), 2), [3.0, 7.0]);
    assert_eq!(run(same.strides([1, 3]), 2), [3.0, 4.0]);
    assert_eq!(run(same.padding(Padding::Valid), 2), [3.0, 5.0, 7.0]);
}

pub fn assert_fused_steps_match(layer: Layer, layout: Layout, select: Select<'_>) {
    let mut random = Random(1);
    let mut noise = || random.uniform(-1.0, 1.0) as f32;
    let [input, weights, residual] = [layer.input, layer.weights_shape(), layer.output_shape()]
        .map(|shape| Array4::from_shape_simple_fn(shape, &mut noise));
    let bias = Array::from_shape_simple_fn(layer.filters, &mut noise);
    let sums = Array4::from_shape_fn(layer.output_shape(), |at @ (n, k, i, j)| {
        layer.correlate(&input, &weights, [n, k, i, j]) as f32 + bias[k] + residual[at]
    });
    let largest = sums.fold(0.0, |most, sum| sum.abs().max(most));
    let (to_layout, to_nchw) = reference::axes(layout);
    let [input, weights, residual] = [input, weights, residual].map(|array| array.permuted_axes(to_layout));
    let residual = DeviceArray::from_host(device(), &residual).unwrap();
    let plain = Base::new(device(), layer.settings(layout)).unwrap().load(Filters::new(&weights).bias(&bias)).unwrap();
    for (activation, expected) in [
        (Activation::Relu, sums.mapv(|sum| sum.max(0.0))),
        (Activation::Clamp(-0.5, 1.0), sums.mapv(|sum| sum.clamp(-0.5, 1.0))),
        (Activation::LeakyRelu(0.1), sums.mapv(|sum| sum.max(0.1 * sum))),
    ] {
        let resident = plain.with_settings(plain.settings().activation(activation)).unwrap();
        for plan in select(resident.plans(input.dim()).unwrap()) {
            let (mut pinned, mut output) =
                (resident.pin_with(input.dim(), plan).unwrap(), residual.try_clone().unwrap());
            pinned.run_into(Input::new(&input).residual(&residual), &mut output).unwrap();
            let errors = output.to_host().unwrap().permuted_axes(to_nchw) - &expected;
            assert!(errors.iter().all(|error| error.abs() < 1e-5 * largest), "{plan}, {layout}, {activation:?}");
        }
    }
}

fn untiled_kernels(plans: Vec<Plan>) -> Vec<Plan> {
    one_per_kernel(with_tilings(plans, None))
}

#[test]
#[ignore = "for make test-all"]
fn bias_residual_and_activation_are_fused() {
    for layout in LAYOUTS {
        for sizes in [[1, 16, 64], [2, 4, 35], [16, 1, 1]] {
            assert_fused_steps_match(
                layer([2, 5, if sizes[2] == 64 { 20 } else { 19 }], sizes, PLAIN, [1; 4]),
                layout,
                &untiled_kernels,
            );
        }
    }
}

#[test]
fn the_default_plan_fuses_bias_residual_and_activation() {
    assert_fused_steps_match(layer([2, 5, 19], [2, 4, 35], PLAIN, [1; 4]), Layout::Nchw, &|plans| vec![plans[0]]);
}

#[test]
fn sigmoids_follow_their_formulas_in_whole_and_partial_vectors() {
    let input = Array4::from_shape_fn((1, 1, 9, 1), |(_, _, x, _)| {
        [-200.0, -4.0, -3.0, -1.0, 0.0, 0.5, 3.0, 200.0, f32::NAN][x]
    });
    let (weights, settings) = (Array4::<f32>::ones((21, 1, 1, 1)), Convolution::new().layout(Layout::Nhwc));
    type Formula = fn(f32) -> f32;
    let formulas: [(_, Formula); 4] = [
        (Activation::HardSigmoid(0.2, 0.4), |y| (0.2 * y + 0.4).clamp(0.0, 1.0)),
        (Activation::HardSwish, |y| y * (y + 3.0).clamp(0.0, 6.0) / 6.0),
        (Activation::Sigmoid, |y| 1.0 / (1.0 + (-y).exp())),
        (Activation::Silu, |y| y / (1.0 + (-y).exp())),
    ];
    for (activation, formula) in formulas {
        let output = conv::convolve(device(), settings.activation(activation), &weights, &input).unwrap();
        for ((_, _, x, _), &found) in output.indexed_iter() {
            let expected = formula(input[[0, 0, x, 0]]);
            let is_right =
                (found - expected).abs() <= 1e-6 * (1.0 + expected.abs()) || found.is_nan() && expected.is_nan();
            assert!(is_right, "{activation:?}: {found} for {expected}");
        }
        let bytes = settings.arithmetic(conv::Integer::new(0u8, &[0i8])).activation(activation);
        assert_refused(Base::new(device(), bytes), Refusal::InvalidInput, &["floats"]);
    }
}

#[test]
#[ignore = "for make test-all"]
fn small_fused_layers_stay_within_their_arrays() {
    assert_fused_steps_match(layer([1, 3, 3], [1, 1, 1], PLAIN, [1; 4]), Layout::Nchw, &untiled_kernels);
}

#[test]
fn an_activation_keeps_nan_and_wrong_shapes_are_refused() {
    let (input, relu) = (array![[[[f32::NAN, f32::NEG_INFINITY]]]], Convolution::new().activation(Activation::Relu));
    let mut pinned = Base::new(device(), relu).unwrap().load(&array![[[[1.0]]]]).unwrap().pin(input.dim()).unwrap();
    let output = pinned.run(&input).unwrap().to_vec().unwrap();
    assert!(output[0].is_nan() && output[1] == 0.0);
    let mut other = DeviceArray::zeros(device(), [1, 1, 2, 1]).unwrap();
    assert_refused(
        pinned.run(Input::new(&input).residual(&other)),
        Refusal::InvalidInput,
        &["residual", "[1, 1, 1, 2]", "[1, 1, 2, 1]"],
    );
    assert_refused(pinned.run_into(&input, &mut other), Refusal::InvalidInput, &["output", "[1, 1, 1, 2]"]);
    assert_refused(
        Base::new(device(), relu.activation(Activation::Clamp(1.0, f64::NAN))),
        Refusal::InvalidInput,
        &["clamp", "NaN"],
    );
}
