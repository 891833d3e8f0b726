//! The 3-D transforms against the 1-D reference along each axis, and that against the plain sum.

use std::f64::consts::TAU;

use clathra::fft::{self, Direction, Fft3d, LONGEST_AXIS, Plan3d, RealFft3d};
use clathra::ndarray::{Array3, Axis, aview1, s};
use clathra::num_complex::{Complex, Complex32, Complex64};
use clathra::{Base, DeviceArray, DeviceKind, Properties, Real};
use proptest::prelude::*;

use crate::common::random::Random;
use crate::common::{Refusal, assert_refused, device, seeded};
use crate::reference;

fn random_grid<T: Real>(shape: [usize; 3]) -> Array3<Complex<T>> {
    let mut random = Random(shape.iter().product::<usize>() as u64);
    let mut value = || T::from_f64(random.uniform(-1.0, 1.0));
    Array3::from_shape_simple_fn(shape, || Complex::new(value(), value()))
}

fn double<T: Real>(grid: &Array3<impl Into<Complex<T>> + Copy>) -> Array3<Complex64> {
    grid.mapv(Into::into).mapv(|value: Complex<T>| Complex64::new(value.re.into(), value.im.into()))
}

fn transformed(mut grid: Array3<Complex64>, axes: &[usize], sign: f64) -> Array3<Complex64> {
    for &axis in axes {
        let mut lines: Vec<_> = grid.lanes(Axis(axis)).into_iter().flatten().copied().collect();
        let length = grid.len_of(Axis(axis));
        reference::transform_rows(&mut lines, length, sign);
        for (mut lane, line) in grid.lanes_mut(Axis(axis)).into_iter().zip(lines.chunks(length)) {
            lane.assign(&aview1(line));
        }
    }
    grid
}

/// What NumPy's `irfftn` gives for any spectrum, symmetric or not, times the number of points.
fn real_inverse(spectrum: Array3<Complex64>, shape: [usize; 3]) -> Array3<Complex64> {
    let (rows, n) = (transformed(spectrum, &[0, 1], 1.0), shape[2]);
    let bin = |(i, j, k)| if 2 * k > n { rows[[i, j, n - k]].conj() } else { rows[[i, j, k]] };
    transformed(Array3::from_shape_fn(shape, bin), &[2], 1.0).mapv(|value| value.re.into())
}

/// On a CPU they include a GPU's.
fn plans<T: Real>(shape: [usize; 3]) -> Vec<Plan3d> {
    Base::new(device(), Fft3d::<T>::new()).unwrap().plans(shape).unwrap()
}

fn chosen_plan<T: Real>(shape: [usize; 3]) -> Plan3d {
    *Base::new(device(), Fft3d::<T>::new()).unwrap().pin(shape).unwrap().plan()
}

fn assert_forms_match<T: Real>(shape: [usize; 3], plans: &[Plan3d]) {
    let grid = random_grid::<T>(shape);
    let (reals, half) = (grid.mapv(|value| value.re), s![.., .., ..=shape[2] / 2]);
    let spectrum = grid.slice(half).to_owned();
    let expected = [
        transformed(double::<T>(&grid), &[0, 1, 2], -1.0),
        transformed(double::<T>(&grid), &[0, 1, 2], 1.0),
        transformed(double::<T>(&reals), &[0, 1, 2], -1.0).slice(half).to_owned(),
        real_inverse(double::<T>(&spectrum), shape),
    ];
    assert!(!plans.is_empty());
    for &plan in plans {
        let mut complex = Base::new(device(), Fft3d::<T>::new()).unwrap().pin_with(shape, plan).unwrap();
        let mut real = Base::new(device(), RealFft3d::<T>::new()).unwrap().pin_with(shape, plan).unwrap();
        let found = [
            double::<T>(&complex.run(&grid, Direction::Forward).unwrap().to_host().unwrap()),
            double::<T>(&complex.run(&grid, Direction::Inverse).unwrap().to_host().unwrap()),
            double::<T>(&real.real_to_complex(&reals).unwrap().to_host().unwrap()),
            double::<T>(&real.complex_to_real(grid.slice(half)).unwrap().to_host().unwrap()),
        ];
        for (form, (found, expected)) in found.iter().zip(&expected).enumerate() {
            assert_eq!(found.shape(), expected.shape());
            let error = (found - expected).iter().map(|error| error.norm()).max_by(f64::total_cmp).unwrap();
            let error = error / (grid.len() as f64).sqrt() / T::epsilon().into();
            assert!(error < 16.0, "f{}, {shape:?}, {plan}, form {form}: off by {error} epsilon", T::BITS);
        }
    }
}

#[test]
fn the_reference_for_grids_is_the_plain_sum() {
    let grid = random_grid::<f64>([3, 4, 5]);
    for ((h, k, l), found) in transformed(grid.clone(), &[0, 1, 2], -1.0).indexed_iter() {
        let turns = |(x, y, z)| (h * x) as f64 / 3.0 + (k * y) as f64 / 4.0 + (l * z) as f64 / 5.0;
        let sum: Complex64 = grid.indexed_iter().map(|(at, value)| value * Complex64::cis(-TAU * turns(at))).sum();
        assert!((found - sum).norm() < 1e-12);
    }
}

#[test]
fn small_grids_match_with_every_plan() {
    for shape in [[1, 1, 1], [3, 7, 18], [20, 1, 9], [2, 3, 294]] {
        assert_forms_match::<f32>(shape, &plans::<f32>(shape));
    }
    assert_forms_match::<f64>([2, 5, 21], &plans::<f64>([2, 5, 21]));
}

proptest! {
    #![proptest_config(seeded(40))]

    #[test]
    fn grids_of_any_shape_match(exponents in [0.0..9.5f64, 0.0..4f64, 0.0..3f64], turn in 0..3usize, swap: bool) {
        let mut shape = exponents.map(|exponent| fft::next_length(exponent.exp2() as usize).unwrap());
        shape.swap(1, 1 + usize::from(swap));
        shape.rotate_left(turn);
        assert_forms_match::<f32>(shape, &plans::<f32>(shape));
        assert_forms_match::<f64>(shape, &plans::<f64>(shape));
    }
}

#[test]
fn a_crystals_grid_and_the_longest_axes_match() {
    assert_forms_match::<f32>([90, 8, 25], &plans::<f32>([90, 8, 25]));
    for shape in [[LONGEST_AXIS, 1, 3], [2, 2401, 2], [1, 3, LONGEST_AXIS], [3, 3, 3375]] {
        assert_forms_match::<f32>(shape, &[chosen_plan::<f32>(shape)]);
        assert_forms_match::<f64>(shape, &[chosen_plan::<f64>(shape)]);
    }
}

#[test]
fn a_gpus_fall_back_matches() {
    let compiled = Base::new(device(), Fft3d::<f32>::new()).unwrap();
    let plans = compiled.plans_for(&Properties::default(), [6, 5, 14]).unwrap();
    assert!(matches!(plans[1], Plan3d::Vectors { width: 1, .. }));
    assert_forms_match::<f32>([6, 5, 14], &plans[1..]);
}

#[test]
fn vectors_of_other_widths_match_on_a_cpu_and_are_refused_on_a_gpu() {
    fn check<T: Real>(vector_width_f32: usize) {
        let (compiled, shape, mut cpu) =
            (Base::new(device(), Fft3d::<T>::new()).unwrap(), [7, 10, 45], Properties::default());
        (cpu.kind, cpu.vector_width_f32) = (DeviceKind::Cpu, vector_width_f32);
        let plan = compiled.plans_for(&cpu, shape).unwrap()[0];
        match device().properties().kind {
            DeviceKind::Cpu => assert_forms_match::<T>(shape, &[plan]),
            _ => assert_refused(compiled.pin_with(shape, plan), Refusal::Unsupported, &["private memory"]),
        }
    }
    check::<f32>(16);
    check::<f64>(4);
}

#[test]
fn grids_take_one_program_and_a_run_allocates_nothing_and_keeps_its_input() {
    let (device, shape) = (device().reopen().unwrap(), [4, 6, 9]);
    let (before, values) = (device.usage(), random_grid::<f32>(shape).mapv(|value| value.re));
    let compiled = Base::new(&device, RealFft3d::<f32>::new()).unwrap();
    let [mut forward, mut inverse] = [shape; 2].map(|shape| compiled.pin(shape).unwrap());
    Base::new(&device, Fft3d::<f32>::new()).unwrap().pin([10, 7, 64]).unwrap();
    let grid = DeviceArray::from_host(&device, &values).unwrap();
    let pinned = device.usage();
    let spectrum = forward.real_to_complex(&grid).unwrap();
    let bins = spectrum.to_host().unwrap();
    let back = inverse.complex_to_real(spectrum).unwrap().to_host().unwrap();
    assert!((back / 216.0 - &values).iter().all(|error| error.abs() < 1e-6));
    assert_eq!((grid.to_host().unwrap(), spectrum.to_host().unwrap()), (values, bins));
    assert_eq!(device.usage().programs_built, before.programs_built + 1);
    assert_eq!(device.usage().allocations, pinned.allocations);
}

#[test]
fn grids_of_a_wrong_shape_are_refused() {
    let compiled = Base::new(device(), RealFft3d::<f32>::new()).unwrap();
    assert_refused(compiled.pin([4, 0, 4]), Refusal::InvalidInput, &["at least 1", "[4, 0, 4]"]);
    assert_refused(compiled.pin([4, 4, 11]), Refusal::Unsupported, &["11", "10 and 12"]);
    assert_refused(compiled.pin([4, 8192, 4]), Refusal::Unsupported, &["4096", "8192"]);
    let (mut pinned, whole) = (compiled.pin([2, 3, 4]).unwrap(), Array3::<Complex32>::zeros([2, 3, 4]));
    assert_refused(pinned.complex_to_real(&whole), Refusal::InvalidInput, &["[2, 3, 3]", "[2, 3, 4]"]);
    assert_refused(pinned.real_to_complex(&[0.0; 24]), Refusal::InvalidInput, &["[2, 3, 4]", "[24]"]);
}
