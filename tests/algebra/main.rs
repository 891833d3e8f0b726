//! Element-wise kernels, reductions and vector algebra against plain Rust.

#[path = "../common/mod.rs"]
mod common;

use clathra::algebra::{Coefficient, DeviceScalar, Elementwise, Reduction, VectorAlgebra};
use clathra::driver::{In, Out, Source};
use clathra::num_complex::{Complex32, Complex64};
use clathra::{DeviceArray, Real, Value, args};
use common::random::Random;
use common::{Refusal, assert_refused, device, seeded};
use proptest::prelude::*;

fn assert_expressions_match(length: usize, seed: u64) {
    let mut random = Random(seed);
    let x: Vec<i32> = (0..length).map(|_| random.below(2001) as i32 - 1000).collect();
    let (on_device, table) = (DeviceArray::from_host(device(), &x).unwrap(), [5i64, 7, 11]);
    let mut y = DeviceArray::from_host(device(), &vec![1i64; length]).unwrap();
    let parameters = "long *y, const int* x, constant long* table, int a";
    let mut fill = Elementwise::new(
        device(),
        parameters,
        "long factor = table[i % 3];\ny[i] += (x[ i ] > 0) * factor + a * (long)(n - i)",
    )
    .unwrap();
    let mut sum = Reduction::<i64>::new(device(), "const long* y, const int* x", "y[i] * x[i]", "a + b", "0").unwrap();
    let mut least = Reduction::<i32>::new(device(), "const int* x", "x[i]", "min(a, b)", "INT_MAX").unwrap();
    let expected: Vec<i64> =
        (0..length).map(|i| 1 + i64::from(x[i] > 0) * table[i % 3] + 2 * (length - i) as i64).collect();
    // SAFETY: the table has three entries, and all else is element i.
    unsafe {
        fill.run(args![&mut y, &on_device, In::new(&table), 2i32]).unwrap();
        assert_eq!(y.to_vec().unwrap(), expected);
        assert_eq!(
            sum.run(args![&y, &on_device]).unwrap(),
            expected.iter().zip(&x).map(|(y, &x)| y * i64::from(x)).sum::<i64>()
        );
        assert_eq!(least.run(args![&on_device]).unwrap(), x.iter().copied().min().unwrap_or(i32::MAX));
    }
}

fn assert_algebra_matches<T: Value>(length: usize, seed: u64) {
    let mut random = Random(seed);
    let mut draw = |_| T::from_complex(Complex64::new(random.uniform(-1.0, 2.0), random.uniform(-1.0, 2.0)));
    let [x, y, scalars] = [length, length, 3].map(|length| (0..length).map(&mut draw).collect::<Vec<T>>());
    let [device_x, mut device_y, mut z] = [&x, &y, &y].map(|values| DeviceArray::from_host(device(), values).unwrap());
    let [top, bottom, mut result] = [0, 1, 2].map(|place| DeviceScalar::new(device(), scalars[place]).unwrap());
    let tolerance = 64.0 * if T::Real::BITS == 64 { f64::EPSILON } else { f32::EPSILON.into() };
    let assert_close = |found: T, expected: Complex64, size: f64| {
        assert!((found.to_complex() - expected).norm() <= tolerance * size, "{found:?} for {expected}")
    };
    let pairs = || x.iter().zip(&y).map(|(x, y)| (x.to_complex(), y.to_complex()));

    let mut algebra = VectorAlgebra::<T>::new(device()).unwrap();
    algebra.dot(&mut result, &device_x, &device_y).unwrap();
    assert_close(result.get().unwrap(), pairs().map(|(x, y)| x.conj() * y).sum(), 4.0 * length as f64);
    algebra.norm(&mut result, &device_x).unwrap();
    let norm = pairs().map(|(x, _)| x.norm_sqr()).sum::<f64>().sqrt();
    assert_close(result.get().unwrap(), norm.into(), 4.0 * norm);

    algebra.combine(&mut z, -Coefficient::ratio(&top, &bottom), &device_x, scalars[2], &device_y).unwrap();
    algebra.update(&mut device_y, scalars[2], &device_x, &top).unwrap();
    let [top, bottom, third] = [0, 1, 2].map(|place| scalars[place].to_complex());
    for (((x, y), z), updated) in pairs().zip(z.to_vec().unwrap()).zip(device_y.to_vec().unwrap()) {
        assert_close(z, -top / bottom * x + third * y, 1.0 + (top / bottom).norm());
        assert_close(updated, third * x + top * y, 1.0);
    }
}

fn lengths() -> impl Strategy<Value = usize> {
    prop_oneof![0..70usize, 1000..20_000usize, 100_000..300_000usize]
}

proptest! {
    #![proptest_config(seeded(40))]

    #[test]
    fn expressions_match_plain_rust(length in lengths(), seed: u64) {
        assert_expressions_match(length, seed);
    }

    #[test]
    fn vector_algebra_matches_plain_rust(length in lengths(), kind in 0..4usize, seed: u64) {
        let checks = [assert_algebra_matches::<f32>, assert_algebra_matches::<f64>, assert_algebra_matches::<Complex32>, assert_algebra_matches::<Complex64>];
        checks[kind](length, seed);
    }
}

#[test]
fn small_arrays_run_every_kernel() {
    assert_expressions_match(2100, 1);
    assert_algebra_matches::<Complex32>(601, 2);
    assert_algebra_matches::<f64>(5, 3);
}

#[test]
fn arrays_longer_than_all_shares_hold_are_reduced_whole() {
    let ones = DeviceArray::from_host(device(), &vec![1.0f32; 80_000_001]).unwrap();
    let mut count = Reduction::<u64>::new(device(), "const float* x", "(ulong)x[i]", "a + b", "0").unwrap();
    // SAFETY: only element i is read.
    assert_eq!(unsafe { count.run(args![&ones]) }.unwrap(), 80_000_001);
    let mut result = DeviceScalar::new(device(), 0.0).unwrap();
    VectorAlgebra::new(device()).unwrap().dot(&mut result, &ones, &ones).unwrap();
    assert!((result.get().unwrap() / 8e7 - 1.0).abs() < 1e-4);
    assert_eq!(result.as_array().to_vec().unwrap(), [result.get().unwrap()]);
}

#[test]
fn norms_neither_overflow_nor_underflow() {
    fn norm<T: Value>(values: &[T]) -> T {
        let (x, mut result) =
            (DeviceArray::from_host(device(), values).unwrap(), DeviceScalar::new(device(), T::one()).unwrap());
        VectorAlgebra::new(device()).unwrap().norm(&mut result, &x).unwrap();
        result.get().unwrap()
    }
    for scale in [1e-36f32, 1e-25, 6e-17, 1.0, 5e12, 1e37] {
        assert!((norm(&[3.0 * scale, 0.0, -4.0 * scale]) / (5.0 * scale) - 1.0).abs() < 1e-6, "{scale:e}");
    }
    for scale in [1e-300f64, 1e300] {
        assert!((norm(&[3.0 * scale, -4.0 * scale]) / (5.0 * scale) - 1.0).abs() < 1e-15, "{scale:e}");
    }
    assert!(norm(&[1.0, f32::NAN]).is_nan() && norm(&[1.0, f32::INFINITY]) == f32::INFINITY);
}

#[test]
fn a_prelude_brings_functions_and_results_can_stay_on_the_device() {
    let prelude = Source::new(
        "square.cl",
        "float2 square(float2 z) { return (float2)(z.x * z.x - z.y * z.y, TWO * z.x * z.y); }",
    )
    .define("TWO", 2);
    let mut total =
        Reduction::<Complex32>::with_prelude(device(), prelude, "const float2* z", "square(z[i])", "a + b", "0")
            .unwrap();
    let mut shift = Elementwise::new(device(), "float2* w, const float2* by", "w[i] = *by + i").unwrap();
    let (mut sum, mut w) = (DeviceScalar::new(device(), Complex32::ZERO).unwrap(), [Complex32::ZERO; 2]);
    // SAFETY: only element i and the scalar are touched.
    unsafe {
        total.run_into(args![In::new(&[Complex32::new(1.0, 2.0), Complex32::I])], &mut sum).unwrap();
        shift.run(args![Out::new(&mut w), &sum]).unwrap();
    }
    assert_eq!(w, [Complex32::new(-4.0, 4.0), Complex32::new(-3.0, 5.0)]);
}

#[test]
fn faults_are_named() {
    assert_refused(
        Elementwise::new(device(), "float* x", "x[i] = 1;\nx[i] = nothing"),
        Refusal::Compile,
        &["operation:2"],
    );
    assert_refused(Elementwise::new(device(), "float* x, int n", "x[i] = n"), Refusal::InvalidInput, &["`n`"]);
    assert_refused(Elementwise::new(device(), "float* x", "x[0] = 1"), Refusal::InvalidInput, &["`x[i]`"]);
    assert_refused(
        Reduction::<f32>::new(device(), "const float* x", "x[i]", "a + c", "0"),
        Refusal::Compile,
        &["combine:1"],
    );

    let mut copy = Elementwise::new(device(), "float* y, const float2* x", "y[i] = x[i].x").unwrap();
    let (mut y, x) = (DeviceArray::<f32>::zeros(device(), 4).unwrap(), DeviceArray::<f32>::zeros(device(), 4).unwrap());
    // SAFETY: only element i is touched.
    unsafe {
        assert_refused(copy.run(args![&mut y, &x]), Refusal::InvalidInput, &["`x`", "4 elements of `y`", "has 2"]);
        assert_refused(copy.run(args![&mut y, 1.0f32]), Refusal::InvalidInput, &["`x`", "an array"]);
        assert_refused(copy.run(args![&mut y]), Refusal::InvalidInput, &["2 arguments (y, x)"]);
    }
    let short = DeviceArray::zeros(device(), 3).unwrap();
    assert_refused(
        VectorAlgebra::new(device()).unwrap().update(&mut y, 1.0, &short, 1.0),
        Refusal::InvalidInput,
        &["[3]", "[4]"],
    );
}

#[test]
fn kernels_that_allow_fewer_work_items_than_their_device_get_smaller_groups() {
    let gpu = device().imitate(&clathra::Properties::default()).unwrap();
    gpu.limit_kernel_groups(128);
    let mut x = DeviceArray::<f32>::zeros(&gpu, 3001).unwrap();
    let mut ramp = Elementwise::new(&gpu, "float* x", "x[i] = i").unwrap();
    let mut sum = Reduction::<f32>::new(&gpu, "const float* x", "x[i]", "a + b", "0").unwrap();
    // SAFETY: both touch only element i.
    unsafe {
        ramp.run(args![&mut x]).unwrap();
        assert_eq!(sum.run(args![&x]).unwrap(), 3001.0 * 1500.0);
    }
    let (ones, mut dot) = (DeviceArray::from_host(&gpu, &[1.0; 3001]).unwrap(), DeviceScalar::new(&gpu, 0.0).unwrap());
    VectorAlgebra::<f32>::new(&gpu).unwrap().dot(&mut dot, &x, &ones).unwrap();
    assert_eq!(dot.get().unwrap(), 3001.0 * 1500.0);
}
