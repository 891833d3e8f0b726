//! Convolutions against the plain sum.

use clathra::Base;
use clathra::conv::{Arithmetic, Convolution, Integer, Layout, Math, Padding, Primitive};
use clathra::ndarray::Array4;

use super::super::accuracy::{noise, relative_error};
use super::report::Report;

const CHANNELS: usize = 32;
/// Images, rows and columns.
const IMAGES: [usize; 3] = [2, 9, 12];

pub fn check(report: &mut Report<'_>) {
    for layout in [Layout::Nchw, Layout::Nhwc] {
        check_layer(report, "f32", Convolution::new(), layout, 1, 1e-5);
        check_layer(report, "depthwise f32", Convolution::new(), layout, CHANNELS, 1e-5);
    }
    check_layer(report, "fast f32", Convolution::new().math(Math::Fast), Layout::Nhwc, 1, 1e-4);
    check_layer(report, "f16", Convolution::new().half(), Layout::Nhwc, 1, 1e-3);
    for (name, groups) in [("int8", 1), ("depthwise int8", CHANNELS)] {
        check_layer(
            report,
            name,
            Convolution::new().arithmetic(Integer::<u8, i8>::new(0, &[0])),
            Layout::Nhwc,
            groups,
            0.0,
        );
    }
}

/// Filters of 3 x 3 on padded images.
fn check_layer<A: Arithmetic>(
    report: &mut Report<'_>,
    name: &str,
    settings: Convolution<A>,
    layout: Layout,
    groups: usize,
    tolerance: f64,
) {
    let ([batch, height, width], depth, mut draws) = (IMAGES, CHANNELS / groups, (0..).map(noise));
    let mut draw = || 10.0 * draws.next().unwrap_or_default();
    let input = Array4::from_shape_simple_fn((batch, CHANNELS, height, width), || A::Input::from_f64(draw()));
    let weights = Array4::from_shape_simple_fn((CHANNELS, depth, 3, 3), || A::Weight::from_f64(draw()));
    let expected = Array4::from_shape_fn(input.dim(), |(n, k, y, x)| {
        let term = |(tap, weight): ((usize, usize, usize), &A::Weight)| {
            let place = (n, k / depth * depth + tap.0, (y + tap.1).wrapping_sub(1), (x + tap.2).wrapping_sub(1));
            input.get(place).map_or(0.0, |value| value.to_f64() * weight.to_f64())
        };
        weights.index_axis(clathra::ndarray::Axis(0), k).indexed_iter().map(term).sum::<f64>()
    });
    let axes = if layout == Layout::Nhwc { [0, 2, 3, 1] } else { [0, 1, 2, 3] };
    let (input, weights) = (input.permuted_axes(axes), weights.permuted_axes(axes));
    let expected = Vec::from_iter(expected.permuted_axes(axes).iter().copied());
    let settings = settings.layout(layout).groups(groups).padding(Padding::Same);
    let resident = Base::new(report.device, settings).and_then(|base| base.load(&weights));
    report.each_plan(&format!("convolution, {name}, {layout}"), resident, input.dim(), tolerance, |layer| {
        let found = Vec::from_iter(layer.run(&input)?.to_vec()?.into_iter().map(Primitive::to_f64));
        Ok(relative_error(&found, &expected))
    });
}
