//! Images and filters with fewer than four axes, and weights of other types.

use clathra::conv::{Convolution, Integer, Layout, convolve_image};
use clathra::half::f16;
use clathra::ndarray::{Array2, Array3, ArrayD, array};

use crate::common::{Refusal, assert_refused, device};

#[test]
fn the_output_has_the_axes_of_the_image_and_the_filters() {
    let (grey, step) = (array![[1.0, 2.0, 4.0], [0.0, 5.0, 5.0]], array![[-1i64, 1]]);
    let [nchw, nhwc] = [Layout::Nchw, Layout::Nhwc].map(|layout| Convolution::new().layout(layout));
    let steps = array![[1.0, 2.0], [5.0, 0.0]];
    for settings in [nchw, nhwc] {
        assert_eq!(convolve_image(device(), settings, &step, &grey).unwrap(), steps.clone().into_dyn());
        assert_eq!(convolve_image(device(), settings, step.t(), grey.t()).unwrap(), steps.t().into_dyn());
    }
    let bank = array![[[-1.0, 1.0]], [[1.0, 1.0]]];
    let both = array![[[1.0, 2.0], [5.0, 0.0]], [[3.0, 6.0], [5.0, 10.0]]];
    assert_eq!(convolve_image(device(), nchw, &bank, &grey).unwrap(), both.clone().into_dyn());

    // Each channel on its own, and then both into one.
    let each = array![[[1.0], [-5.0]], [[3.0], [5.0]]];
    assert_eq!(convolve_image(device(), nchw.groups(2), &step, &both).unwrap(), each.clone().into_dyn());
    let last = convolve_image(device(), nhwc.groups(2), &step, both.view().permuted_axes([1, 2, 0]));
    assert_eq!(last.unwrap(), each.permuted_axes([1, 2, 0]).into_dyn());
    let sum = convolve_image(device(), nchw, &array![[[[1u8]], [[1]]]], &both);
    assert_eq!(sum.unwrap(), array![[[4.0, 8.0], [10.0, 10.0]]].into_dyn());
    let batch = convolve_image(device(), nchw, &step, &array![[[[1.0, 3.0]]], [[[1.0, 0.0]]]]);
    assert_eq!(batch.unwrap(), array![[[[2.0]]], [[[-1.0]]]].into_dyn());
}

#[test]
fn ambiguous_axes_are_refused() {
    let (colour, plain) = (Array3::ones((8, 6, 3)), Convolution::new());
    let (flat, cube) = (Array2::<f32>::ones((3, 3)), Array3::<f32>::ones((3, 3, 3)));
    assert_refused(
        convolve_image(device(), plain, &flat, &colour),
        Refusal::InvalidInput,
        &["[8, 6, 3]", "groups", "nhwc"],
    );
    assert_refused(
        convolve_image(device(), plain.groups(3), &flat, &colour),
        Refusal::InvalidInput,
        &["has 8", "nhwc"],
    );
    assert_refused(convolve_image(device(), plain, &cube, &cube), Refusal::InvalidInput, &["four axes"]);
    assert_refused(
        convolve_image(device(), plain.layout(Layout::Nhwc).groups(3), &cube, &colour),
        Refusal::InvalidInput,
        &["R, S, C"],
    );
    assert_refused(
        convolve_image(device(), plain, &flat, &[1.0; 9]),
        Refusal::InvalidInput,
        &["input must have 2, 3 or 4 axes"],
    );
    let five = ArrayD::<f32>::ones(vec![1; 5]);
    assert_refused(
        convolve_image(device(), plain, &five, &flat),
        Refusal::InvalidInput,
        &["filters must have 2, 3 or 4 axes"],
    );
}

#[test]
fn weights_that_the_layer_cannot_hold_are_refused() {
    let (plain, bytes) = (Convolution::new(), Convolution::new().arithmetic(Integer::new(0u8, &[0i8])));
    assert_refused(
        convolve_image(device(), plain, &array![[1e39]], &array![[1.0]]),
        Refusal::InvalidInput,
        &["f32", "1e39"],
    );
    assert_refused(
        convolve_image(device(), plain.half(), &array![[2049]], &array![[f16::ONE]]),
        Refusal::InvalidInput,
        &["f16", "2049"],
    );
    assert_refused(
        convolve_image(device(), bytes.clone(), &array![[0.5]], &array![[1]]),
        Refusal::InvalidInput,
        &["i8", "0.5"],
    );
    assert_refused(
        convolve_image(device(), bytes.clone(), &array![[128]], &array![[1]]),
        Refusal::InvalidInput,
        &["i8", "128"],
    );
    assert_eq!(convolve_image(device(), bytes, &array![[-2]], &array![[200]]).unwrap()[[0, 0]], -400);
}

#[test]
fn a_filter_that_underflows_whole_is_refused() {
    let convolve = |filter| convolve_image(device(), Convolution::new(), &filter, &array![[1.0, 3.0]]);
    assert_refused(convolve(array![[1e-60, f64::NAN]]), Refusal::InvalidInput, &["f32", "1e-60"]);
    assert_eq!(convolve(array![[1e-60, 2.0]]).unwrap(), array![[6.0]].into_dyn());
}
