//! The plans that other makers' GPUs would get, run here under their limits.

use clathra::conv::{self, Convolution, Layout};
use clathra::dynamic::AnyArray;
use clathra::fft::{self, Direction};
use clathra::matched_filter::MatchedFilter;
use clathra::ndarray::Array4;
use clathra::network::{self, Network};
use clathra::num_complex::Complex32;
use clathra::sparse::{self, ConjugateGradient, CsrMatrix, Method, Multigrid, Options, Solver, System};
use clathra::xray::{self, Atom, Crystal, Displacement, FModel, Map, Observations, StructureFactors, UnitCell};
use clathra::{Base, Device, Properties, gw, io, peaks};

use crate::common::described::described;
use crate::common::random::Random;
use crate::common::{Refusal, assert_refused, device};
use crate::subjects::Subject;

/// A result of each algorithm, in single precision, which every GPU has, and large enough for the fast plans.
fn results(device: &Device) -> Vec<Vec<f32>> {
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
    let own = vec![parts(factors), gradients, triggers, parts(spectrum), x, wide, deep];
    [own, refinement(device), multigrid_solves(device), networks(device)].concat()
}

/// R factors, gradients and a map, and F from the density.
fn refinement(device: &Device) -> Vec<Vec<f32>> {
    let crystal = Crystal::from_symbol(UnitCell::new([30.0, 35.0, 40.0], [90.0; 3]).unwrap(), "P 21 21 2").unwrap();
    let site = |number: u32| [0.618, 0.414, 0.732].map(|step| 0.3 * (step * f64::from(number)).fract() + 0.1);
    let atoms = Vec::from_iter((0..70).map(|number| Atom::new("C", site(number)).with_b_iso(20.0)));
    let indices = crystal.unique_reflections(3.0).unwrap();
    let resident = Base::new(device, StructureFactors::<f32>::new(&crystal).tolerance(1e-4)).unwrap();
    let resident = resident.load(&atoms).unwrap();
    let by_density = resident.plans(&indices).unwrap().into_iter().find(|plan| plan.method == xray::Method::Density);
    let mut pinned = resident.pin_with(&indices, by_density.unwrap()).unwrap();
    let factors = pinned.run().unwrap().to_vec().unwrap();
    let by_site = |all: Vec<xray::Gradient<f32>>| Vec::from_iter(all.iter().flat_map(|by| by.site));
    let gradients = by_site(pinned.gradients(&factors).unwrap().to_vec().unwrap());

    let amplitudes = Vec::from_iter(factors.iter().map(|f| f64::from(f.norm()) + 1.0));
    let data = Observations::new(indices, amplitudes).unwrap();
    let mut fmodel =
        Base::new(device, FModel::<f32>::new(&crystal)).unwrap().load(&atoms[9..]).unwrap().pin(&data).unwrap();
    let r_work = fmodel.statistics().unwrap().r_work as f32;
    let map = fmodel.map(Map::Difference, 3.0).unwrap().to_vec().unwrap();
    vec![gradients, vec![r_work], by_site(fmodel.gradients().unwrap().to_vec().unwrap()), map]
}

fn multigrid_solves(device: &Device) -> Vec<Vec<f32>> {
    let links = (0..2500).flat_map(|row| [(row, (row + 1) % 2500), (row, (row + 50) % 2500)]);
    let entries = links.flat_map(|(a, b)| [(a, a, 1.1f32), (b, b, 1.1), (a, b, -1.0), (b, a, -1.0)]);
    let matrix = CsrMatrix::from_triplets(2500, 2500, entries).unwrap();
    let b = Vec::from_iter((0..2500).map(|row| (row % 7) as f32 - 3.0));
    let solve = |method| {
        let compiled = Base::new(device, Solver::<f32>::new().method(method)).unwrap();
        let resident = compiled.load(System::new(&matrix).preconditioner(Multigrid::new())).unwrap();
        let mut solver = resident.pin(sparse::Shape::vector()).unwrap();
        solver.run(&b, Options::new()).unwrap();
        solver.solution().to_vec().unwrap()
    };
    [Method::Cg, Method::Minres, Method::BiCgStab, Method::Gmres].map(solve).into()
}

fn networks(device: &Device) -> Vec<Vec<f32>> {
    let run = |(name, shape): (&str, [usize; 4])| {
        let model = io::read_onnx(format!("src/bin/clathra/selftest/samples/{name}.onnx")).unwrap();
        let images = Array4::from_shape_fn(shape, |(_, a, b, c)| ((a + 3 * b + 5 * c) % 11) as f32 / 8.0 - 0.5);
        let outputs = network::run(device, Network::new(), &model, &[AnyArray::new(&images)]).unwrap();
        outputs.into_iter().flat_map(|output| output.into_array::<f32>().unwrap()).collect()
    };
    [("classifier", [2, 3, 8, 8]), ("segmenter", [1, 7, 9, 20]), ("quantized", [1, 16, 5, 5])].map(run).into()
}

fn assert_it_agrees(name: &str) -> Device {
    let imitation = device().imitate(&described(name)).unwrap();
    for (number, (found, expected)) in results(&imitation).iter().zip(results(device())).enumerate() {
        // Fitted scales and iterations end where rounding lets them.
        let share = if number < 7 { 1e-5 } else { 1e-3 };
        let tolerance = share * expected.iter().fold(0.0, |most: f32, value| most.max(value.abs()));
        assert!(found.len() == expected.len() && tolerance > 0.0, "result {number}");
        assert!(found.iter().zip(expected).all(|(a, b)| (a - b).abs() <= tolerance), "result {number}");
    }
    let filtered = MatchedFilter::cycle(&imitation, 2.0, 50);
    MatchedFilter::assert_right(filtered, 2.0, 50);
    gw::Search::assert_right(gw::Search::cycle(&imitation, 2.0, 50), 2.0, 50);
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
    assert_absurd_devices_get_plans::<gw::Search>();
    assert_absurd_devices_get_plans::<ConjugateGradient>();
    assert_absurd_devices_get_plans::<Convolution>();
}
