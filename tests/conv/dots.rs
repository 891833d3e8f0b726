//! The dot products of integers on CPUs, with each instruction that this one has, and their portable twins.

use clathra::conv::{Arithmetic, Convolution, FixedPoint, Instruction, Integer, Layout, Plan, QLinear};
use clathra::ndarray::Array4;
use clathra::{Base, Device, DeviceKind, Properties};
use proptest::prelude::*;

use crate::common::{Refusal, assert_refused, device, few_or_many, plans_to_try, seeded};
use crate::reference::Layer;
use crate::types::{assert_plans_follow_on, exact};
use crate::{LAYOUTS, PLAIN, layer};

fn cpu(vector_width_f32: usize, extensions: &[&str]) -> Properties {
    let mut cpu = device().properties().clone();
    (cpu.kind, cpu.vector_width_f32) = (DeviceKind::Cpu, vector_width_f32);
    cpu.x86_extensions = extensions.iter().map(|&name| name.into()).collect();
    cpu
}

fn only_dots(mut plans: Vec<Plan>) -> Vec<Plan> {
    plans.retain(|plan| matches!(plan, Plan::Dots { .. }));
    plans_to_try(plans)
}

/// Signed input with a zero point, and weights without one, which bytes can multiply.
fn assert_symmetric_matches(device: &Device, layer: Layer, layout: Layout, select: crate::Select<'_>) {
    let finish = |sum: f64, bias: f64, _| f64::from(((sum + bias) as f32 * (0.5 / 900.0)).round_ties_even()) - 3.0;
    let linear = QLinear::new((1.0, -19i8), (&[0.5], &[0i8]), (900.0, -3i8));
    assert_plans_follow_on(device, layer, layout, linear, exact(19.0, &|_| 0.0, &finish), select);
}

proptest! {
    #![proptest_config(seeded(few_or_many(24, 60)))]

    // With 24 filters or 64, each layout has two sizes of panel and so few builds.
    #[test]
    fn dot_products_match_the_reference(
        images in [1..4usize, 1..13usize, 1..40usize],
        (groups, channels) in (1..3usize, prop_oneof![2..9usize, 60..70usize]),
        filters in prop::sample::select(&[21, 24, 64]),
        (size, stride, dilations) in ([1..5usize, 1..5usize], 1..4usize, [1..3usize, 1..3usize]),
        pads in prop::array::uniform4(0..4usize),
        layout in prop::sample::select(&LAYOUTS),
    ) {
        let strides = [stride, if layout == Layout::Nhwc { stride } else { 1 }];
        let layer = layer(images, [groups, channels, filters], [size, strides, dilations], pads);
        assert_symmetric_matches(device(), layer, layout, &|plans| only_dots(plans)[..1].into());
    }
}

#[test]
#[ignore = "for make test-all"]
fn every_dot_product_matches_with_every_vector_and_encoding() {
    let (narrow, wide) = (cpu(8, &["avx2", "avx_vnni"]), device().properties().clone());
    for (layout, stride) in [(Layout::Nhwc, 1), (Layout::Nchw, 2)] {
        let layer = layer([2, 5, 37], [1, 35, 40], [[3, 3], [1, stride], [1, 1]], [1, 2, 1, 0]);
        assert_symmetric_matches(&device().imitate(&wide).unwrap(), layer, layout, &only_dots);
        let native = |plans| only_dots(plans).into_iter().take(3).collect();
        assert_symmetric_matches(&device().imitate(&narrow).unwrap(), layer, layout, &native);
        // Unsigned input, and unsigned weights whose zero point only makes them signed.
        let rule = exact(-200.0, &|_| -128.0, &|sum, bias, _| sum + bias);
        assert_plans_follow_on(device(), layer, layout, Integer::new(200u8, &[128u8]), rule, &|plans| {
            only_dots(plans)[..1].into()
        });
    }
}

#[test]
#[ignore = "for make test-all"]
fn small_dot_products_stay_within_their_arrays() {
    let portable = |plans| only_dots(plans).into_iter().rev().take(2).collect();
    for layout in LAYOUTS {
        assert_symmetric_matches(device(), layer([1, 4, 9], [1, 3, 5], PLAIN, [1, 0, 0, 1]), layout, &portable);
    }
}

/// The one output of `channels` equal inputs and weights, from the fastest plan for dot products.
fn extreme<A: Arithmetic>(arithmetic: A, channels: usize, x: A::Input, w: A::Weight) -> Option<A::Output> {
    let (settings, shape) = (Convolution::new().layout(Layout::Nhwc).arithmetic(arithmetic), (1, 1, 1, channels));
    let resident = Base::new(device(), settings).unwrap().load(&Array4::from_elem(shape, w)).unwrap();
    let plan = resident.plans(shape).unwrap().into_iter().find(|plan| matches!(plan, Plan::Dots { .. }))?;
    Some(resident.pin_with(shape, plan).unwrap().run(&Array4::from_elem(shape, x)).unwrap().to_vec().unwrap()[0])
}

#[test]
fn no_product_saturates() {
    assert_eq!(extreme(Integer::new(0u8, &[0i8]), 1000, 255, -128), Some(-1000 * 255 * 128));
    assert_eq!(extreme(Integer::new(255u8, &[127i8]), 1000, 0, -128), Some(1000 * 255 * 255));
    // -128 - 32639 is the least 16-bit integer whose negative is one too.
    let fixed = |bias| FixedPoint::new(24, 1).signal_bias(bias).filter_bias(-32639);
    assert_eq!(extreme(fixed(-32639), 2, -128, -128), Some(127));
    assert_eq!(extreme(FixedPoint::new(16, 1).signal_bias(-32639), 2, -128, 100), Some(-100));
    assert_eq!(extreme(FixedPoint::new(16, 1).signal_bias(-32640), 2, -128, 100), None);
}

#[test]
fn the_instruction_follows_the_processor_and_the_zero_points() {
    let shape = [8, 28, 28, 64];
    let resident = |zero_point: i8| {
        let settings = Convolution::new().layout(Layout::Nhwc).arithmetic(Integer::new(0u8, &[zero_point]));
        Base::new(device(), settings).unwrap().load(&Array4::zeros((64, 3, 3, 64))).unwrap()
    };
    let best = |cpu: Properties| {
        [0, 5].map(|zero_point| match resident(zero_point).plans_for(&cpu, shape).unwrap()[0] {
            Plan::Dots { instruction, per_word, .. } => Some((instruction, per_word)),
            _ => None,
        })
    };
    let with_vnni = [Some((Instruction::Vnni, 4)), Some((Instruction::Vnni, 2))];
    assert_eq!(best(cpu(16, &["avx2", "avx512bw", "avx512_vnni"])), with_vnni);
    assert_eq!(best(cpu(8, &["avx2", "avx_vnni"])), with_vnni);
    assert_eq!(best(cpu(16, &["avx2", "avx512bw"])), [Some((Instruction::Pmaddwd, 2)); 2]);
    assert_eq!(best(cpu(8, &["avx2"])), [Some((Instruction::Pmaddwd, 2)); 2]);
    assert_eq!(best(cpu(4, &[])), [None; 2]);

    // An instruction that the processor lacks would kill the process.
    let plan = resident(0).plans_for(&cpu(8, &["avx2", "avx_vnni"]), shape).unwrap()[0];
    let (older, settings) = (device().imitate(&cpu(8, &["avx2"])).unwrap(), resident(0).settings());
    let resident = Base::new(&older, settings).unwrap().load(&Array4::zeros((64, 3, 3, 64))).unwrap();
    assert_refused(resident.pin_with(shape, plan), Refusal::Unsupported, &["does not suit"]);
}
