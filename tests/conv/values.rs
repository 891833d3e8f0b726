//! Values that only a plain sum gets right, on every plan of the default math.

use clathra::Base;
use clathra::conv::{Arithmetic, Convolution, Half, Layout, Plan, Primitive, Single};
use clathra::ndarray::Array4;

use crate::common::random::Random;
use crate::common::{device, few_or_many, plans_to_try, tries_every_plan};
use crate::reference::{self, Layer};
use crate::{LAYOUTS, PLAIN, layer, one_per_kernel};

/// A name, an input and weights, in NCHW.
type Case = (&'static str, Array4<f32>, Array4<f32>);

fn cases(layer: &Layer) -> Vec<Case> {
    let mut random = Random(1);
    let mut noise = |shape, low, high| Array4::from_shape_simple_fn(shape, || random.uniform(low, high) as f32);
    let (input, weights) = (noise(layer.input, -1.0, 1.0), noise(layer.weights_shape(), -0.1, 0.1));
    let with = |array: &Array4<f32>, values: &[([usize; 4], f32)]| {
        let mut array = array.clone();
        values.iter().for_each(|&(place, value)| array[place] = value);
        array
    };
    // The first two share some windows, and the third is the last value of an image.
    let [first, second, corner] = [[0, 2, 5, 6], [0, 2, 6, 7], [0, 15, layer.input[2] - 1, layer.input[3] - 1]];
    let pixels = |values: [f32; 3]| with(&input, &[(first, values[0]), (second, values[1]), (corner, values[2])]);
    let (nan, infinity) = (f32::from_bits(0x7fff_ffff), f32::INFINITY);
    let sobel = Array4::from_shape_fn(weights.dim(), |(_, _, r, s)| [1.0, 2.0, 1.0][r] * [-1.0, 0.0, 1.0][s]);
    let sparse = noise(layer.input, -99.0, 1.0).mapv(|value| value.max(0.0) * 1e4);
    let unbounded = with(&weights, &[([0, 0, 0, 0], infinity), ([1, 0, 2, 1], -infinity), ([2, 0, 1, 2], nan)]);
    vec![
        ("NaN", pixels([nan, infinity, f32::NAN]), weights.clone()),
        ("infinities", pixels([infinity, -infinity, infinity]), weights.clone()),
        ("fill values", pixels([9.969_21e36, -9999.0, 1e20]), weights.clone()),
        ("the largest fill values", pixels([f32::MIN, 0.0, f32::MAX]), &sobel / 4.0),
        ("counts with an offset", noise(layer.input, 29_990.0, 30_010.0).mapv(f32::round), sobel),
        ("no negative value", sparse, weights.mapv(f32::abs)),
        ("weights that are not finite", input.clone(), unbounded),
    ]
}

/// Each output must be the reference's, to within the rounding of its own products. So a window of zeros gives 0, and
/// products of one sign keep it.
fn assert_plain_sums<A: Arithmetic>(layer: Layer, layout: Layout, arithmetic: A, rounding: f64) -> Vec<Plan> {
    let (to_layout, to_nchw) = reference::axes(layout);
    let shape = to_layout.map(|axis| layer.input[axis]);
    let zeros = Array4::default(to_layout.map(|axis| layer.weights_shape()[axis]));
    let resident = Base::new(device(), layer.settings(layout).arithmetic(arithmetic)).unwrap().load(&zeros).unwrap();
    let plans = resident.plans(shape).unwrap();
    // A CPU's runtime takes seconds to compile each size of a kernel.
    let plans = few_or_many(one_per_kernel(plans.clone()), plans_to_try(plans));
    let mut layers: Vec<_> = plans.iter().map(|&plan| resident.pin_with(shape, plan).unwrap()).collect();

    for (name, input, weights) in cases(&layer) {
        let input = input.mapv(|value| A::Input::from_f64(value.into()));
        let weights = weights.mapv(|value| A::Weight::from_f64(value.into()));
        let (x, w) = (input.mapv(|value| value.to_f64() as f32), weights.mapv(|value| value.to_f64() as f32));
        let sums = |x, w| Array4::from_shape_fn(layer.output_shape(), |at| layer.correlate(&x, &w, at.into()));
        let (sizes, exact) = (sums(x.mapv(f32::abs), w.mapv(f32::abs)), sums(x, w));
        // Sums of whole numbers below 2^24 are not rounded at all.
        let share = if name == "counts with an offset" { 0.0 } else { 32.0 * f64::from(f32::EPSILON) };
        for pinned in &mut layers {
            pinned.update(weights.view().permuted_axes(to_layout)).unwrap();
            let output = pinned.run(input.view().permuted_axes(to_layout)).unwrap().to_host().unwrap();
            for (place, found) in output.permuted_axes(to_nchw).indexed_iter() {
                let (found, expected) = (found.to_f64(), A::Output::from_f64(exact[place]).to_f64());
                let is_right = match expected.is_finite() {
                    true => (found - expected).abs() <= share * sizes[place] + rounding * expected.abs(),
                    false => found == expected || found.is_nan() && expected.is_nan(),
                };
                assert!(is_right, "{name}, {}, {layout}: {found} for {expected} at {place:?}", pinned.plan());
            }
        }
    }
    plans
}

/// With fast math, the dense layer would have a Winograd plan.
fn layers() -> [Layer; 2] {
    [[1, 16, 16], [16, 1, 1]].map(|sizes| layer([2, 20, 20], sizes, PLAIN, [1; 4]))
}

#[test]
fn every_plan_is_as_right_as_a_plain_sum() {
    let mut kinds = std::collections::HashSet::new();
    for (layer, layout) in layers().into_iter().flat_map(|layer| LAYOUTS.map(|layout| (layer, layout))) {
        kinds.extend(assert_plain_sums(layer, layout, Single::default(), 0.0).iter().map(std::mem::discriminant));
    }
    // Every kernel but Winograd's, or the default ones for dense and depthwise layers.
    let least = if tries_every_plan() { 7 + usize::from(crate::implicit_gemm::has_matrix_plans()) } else { 2 };
    assert!(kinds.len() >= least, "{kinds:?}");
}

#[test]
fn every_plan_keeps_the_digits_of_a_product() {
    let mut random = Random(1);
    let [input, weights] = [(1, 1, 8, 8), (16, 1, 1, 1)]
        .map(|shape| Array4::from_shape_simple_fn(shape, || random.uniform(1.0, 2.0) as f32));
    let resident = Base::new(device(), Convolution::new()).unwrap().load(&weights).unwrap();
    for plan in one_per_kernel(resident.plans(input.dim()).unwrap()) {
        let output = resident.pin_with(input.dim(), plan).unwrap().run(&input).unwrap().to_host().unwrap();
        for ((_, k, i, j), &found) in output.indexed_iter() {
            let exact = f64::from(input[[0, 0, i, j]]) * f64::from(weights[[k, 0, 0, 0]]);
            // On matrix units, tails in TF32 are off by at most 10 epsilons, and tails in bf16 by over 20.
            assert!(
                (f64::from(found) / exact - 1.0).abs() < 12.0 * f64::from(f32::EPSILON),
                "{plan}: {found} for {exact}"
            );
        }
    }
}

#[test]
#[ignore = "for make test-all"]
fn half_precision_is_as_right_as_a_plain_sum() {
    for (layer, layout) in layers().into_iter().zip(LAYOUTS.into_iter().rev()) {
        assert_plain_sums(layer, layout, Half::default(), clathra::half::f16::EPSILON.into());
    }
}
