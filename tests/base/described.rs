//! The plans that other makers' GPUs would get, run here under their limits.

use clathra::conv::{self, Convolution, Layout};
use clathra::fft::{self, Direction};
use clathra::matched_filter::MatchedFilter;
use clathra::ndarray::Array4;
use clathra::num_complex::Complex32;
use clathra::sparse::{self, ConjugateGradient, CsrMatrix, Options};
use clathra::xray::{Atom, Crystal, Displacement, StructureFactors, UnitCell};
use clathra::{Base, Device, Properties, peaks};

use crate::common::described::described;
use crate::common::random::Random;
use crate::common::{Refusal, assert_refused, device};
use crate::subjects::Subject;

/// A result of each algorithm, in single precision, which every GPU has, and large enough for the fast plans.
fn results(device: &Device) -> [Vec<f32>; 7] {
    let mut random = Random(1);
    let mut noise = || random.uniform(-1.0, 1.0) as f32;
    let parts = |values: Vec<Complex32>| values.iter().flat_map(|value| [value.re, value.im]).collect();

    let crystal = Crystal::from_symbol(UnitCell::new([20.0, 25.0, 30.0], [90.0; 3]).unwrap(), "P 21 21 21").unwrap();
    let atoms: Vec<_> = (0..40).map(|_| Atom::new("C", [0; 3].map(|_| noise().into())).with_b_iso(9.0)).collect();
    let resident = Base::new(device, StructureFactors::<f32>::new(&crystal)).unwrap().load(&atoms).unwrap();
    let mut pinned = resident.pin(&crystal.unique_reflections(1.5).unwrap()).unwrap();
    let factors = pinned.run().unwrap().to_vec().unwrap();
    let gradients = pinned.gradients(&factors).unwrap().to_vec().unwrap().iter().flat_map(|by| by.site).collect();

    let series: Vec<_> = (0..1 << 16).map(|_| Complex32::new(noise(), noise())).collect();
    let triggers = peaks::find(device, &series, 1.3, 1000).unwrap().iter().map(|found| found.index as f32).collect();
    let spectrum = fft::transform(device, &series, Direction::Forward).unwrap().to_vec();

    // A chain with one hub, whose long row needs several work-items.
    let links = (1..3000).flat_map(|row| [(row, row - 1), (row, 0)]);
    let entries = links.flat_map(|(a, b)| [(a, a, 1.5f32), (b, b, 1.5), (a, b, -1.0), (b, a, -1.0)]);
    let (matrix, b) =
        (CsrMatrix::from_triplets(3000, 3000, entries).unwrap(), Vec::from_iter((0..3000).map(|_| noise())));
    let x = sparse::solve(device, &matrix, &b, Options::new()).unwrap().x;

    // A wide layer, and a deep one whose sums are split.
    let [wide, deep] = [([2, 40, 40, 8], [64, 3, 3, 8]), ([1, 4, 4, 256], [16, 3, 3, 256])].map(|shapes| {
        let [input, weights] = <[_; 2]>::from(shapes).map(|shape| Array4::from_shape_simple_fn(shape, &mut noise));
        conv::convolve(device, Convolution::new().layout(Layout::Nhwc), &weights, &input).unwrap().into_iter().collect()
    });
    [parts(factors), gradients, triggers, parts(spectrum), x, wide, deep]
}

fn assert_it_agrees(name: &str) -> Device {
    let imitation = device().imitate(&described(name)).unwrap();
    for (number, (found, expected)) in results(&imitation).iter().zip(results(device())).enumerate() {
        let tolerance = 1e-5 * expected.iter().fold(0.0, |most: f32, value| most.max(value.abs()));
        assert!(found.len() == expected.len() && tolerance > 0.0, "result {number}");
        assert!(found.iter().zip(expected).all(|(a, b)| (a - b).abs() <= tolerance), "result {number}");
    }
    let filtered = MatchedFilter::cycle(&imitation, 2.0, 50);
    MatchedFilter::assert_right(filtered, 2.0, 50);
    imitation
}

#[test]
#[ignore = "for make test-all"]
fn an_amd_card_gets_right_answers() {
    let amd = assert_it_agrees("amd");
    // Double precision needs the most registers, and each kind of atom has its own kernel for runs of reflections.
    let crystal = Crystal::from_symbol(UnitCell::cubic(40.0).unwrap(), "P 1").unwrap();
    let reflections = crystal.unique_reflections(1.5).unwrap();
    for displacement in [Displacement::Isotropic(0.2), Displacement::Anisotropic([0.1, 0.2, 0.3, 0.01, 0.02, 0.03])] {
        let site = |number: u32| [0.618, 0.414, 0.732].map(|step| step * f64::from(number));
        let atoms = Vec::from_iter((0..300).map(|number| Atom::new("C", site(number)).with_displacement(displacement)));
        let [found, expected] = [&amd, device()].map(|device| {
            let resident = Base::new(device, StructureFactors::<f64>::new(&crystal)).unwrap().load(&atoms).unwrap();
            let mut pinned = resident.pin(&reflections).unwrap();
            let factors = pinned.run().unwrap().to_vec().unwrap();
            let gradients = pinned.gradients(&factors).unwrap().to_vec().unwrap();
            Vec::from_iter(gradients.iter().flat_map(|by| [by.occupancy, by.site[0], by.site[1], by.site[2]]))
        });
        let tolerance = 1e-10 * expected.iter().fold(0.0, |most: f64, value| most.max(value.abs()));
        assert!(found.iter().zip(expected).all(|(found, expected)| (found - expected).abs() < tolerance));
    }
}

#[test]
#[ignore = "for make test-all"]
fn an_intel_gpu_gets_right_answers_and_refuses_double_precision() {
    let intel = assert_it_agrees("intel");
    assert_refused(
        Base::new(&intel, ConjugateGradient::<f64>::new()),
        Refusal::Unsupported,
        &["no double precision", "f32"],
    );
}

#[test]
#[ignore = "for make test-all"]
fn a_mali_gets_right_answers() {
    assert_it_agrees("mali");
}

fn assert_absurd_devices_get_plans<A: Subject>() {
    let compiled = Base::new(device(), A::algorithm()).unwrap();
    let resident = A::with_operand(1.0, |operand| compiled.load(operand)).unwrap();
    for count in [0, 1, 3, usize::MAX] {
        let mut absurd = Properties::default();
        (absurd.compute_units, absurd.max_group_size, absurd.local_memory_bytes, absurd.vector_width_f32) =
            [count; 4].into();
        assert!(!A::with_shape(50, |shape| resident.plans_for(&absurd, shape)).unwrap().is_empty());
    }
}

#[test]
fn any_description_gets_plans() {
    assert_absurd_devices_get_plans::<StructureFactors>();
    assert_absurd_devices_get_plans::<peaks::Peaks>();
    assert_absurd_devices_get_plans::<fft::Fft>();
    assert_absurd_devices_get_plans::<MatchedFilter>();
    assert_absurd_devices_get_plans::<clathra::gw::Search>();
    assert_absurd_devices_get_plans::<ConjugateGradient>();
    assert_absurd_devices_get_plans::<Convolution>();
}
