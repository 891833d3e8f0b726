//! Whole networks against ONNX Runtime's stored answers, with each plan. `tests/python` tries each operator.

#[path = "../common/mod.rs"]
mod common;

use clathra::dynamic::{AnyArray, DataType};
use clathra::ndarray::{Array, Array4, Ix1};
use clathra::network::{self, Dimension, Math, Model, Network};
use clathra::{Base, DeviceArray, Error, io};
use common::random::Random;
use common::{Refusal, assert_refused, described, device, plans_to_try};
use rayon::prelude::*;

/// Each sample with the shape that its answer is for.
const SAMPLES: [(&str, [usize; 4]); 4] = [
    ("classifier", [2, 3, 8, 8]),
    ("segmenter", [1, 7, 9, 20]),
    ("bottlenecks", [1, 16, 9, 7]),
    ("quantized", [1, 16, 5, 5]),
];

fn model(name: &str) -> Model {
    io::read_onnx(format!("src/bin/clathra/selftest/samples/{name}.onnx")).unwrap()
}

fn input(shape: [usize; 4]) -> Array4<f32> {
    let values = (0..shape.iter().product()).map(|index: usize| (index * index % 257) as f32 / 128.0 - 1.0);
    Array::from_iter(values).into_shape_with_order(shape).unwrap()
}

fn joined(outputs: &[AnyArray<'_>]) -> Vec<f32> {
    outputs.iter().flat_map(|output| output.view().into_array::<f32>().unwrap()).collect()
}

#[track_caller]
fn assert_answers(name: &str, outputs: &[AnyArray<'_>], tolerance: f32) {
    let expected =
        io::read_npy(format!("src/bin/clathra/selftest/samples/{name}.npy")).unwrap().to_array::<f32, Ix1>().unwrap();
    let found = joined(outputs);
    assert_eq!(found.len(), expected.len(), "{name}");
    for (place, (found, expected)) in found.iter().zip(&expected).enumerate() {
        assert!(
            (found - expected).abs() <= tolerance * (1.0 + expected.abs()),
            "{name}[{place}]: {found} for {expected}"
        );
    }
}

fn assert_plans_answer((name, shape): (&str, [usize; 4]), math: Math, tolerance: f32) {
    let (resident, input) =
        (Base::new(device(), Network::new().math(math)).unwrap().load(&model(name)).unwrap(), input(shape));
    for plan in plans_to_try(resident.plans(shape).unwrap()) {
        let mut pinned = resident.pin_with(shape, plan).unwrap();
        // Buffers are shared, so the second run meets whatever the first has left in them.
        pinned.run(&[AnyArray::new(&Array4::from_elem(shape, f32::NAN))]).unwrap();
        println!("{name}, {math}, {plan}");
        assert_answers(name, &pinned.run(&[AnyArray::new(&input)]).unwrap(), tolerance);
    }
}

#[test]
fn small_networks_give_onnx_runtimes_answers() {
    SAMPLES.into_iter().for_each(|sample| assert_plans_answer(sample, Math::Exact, 2e-6));
}

#[test]
fn small_networks_in_half_precision_stay_close() {
    SAMPLES[..3].iter().for_each(|&sample| assert_plans_answer(sample, Math::F16, 4e-3));
}

#[test]
#[ignore = "for make test-all"]
fn other_gpus_limits_give_the_same_answers() {
    for gpu in ["amd", "mali"] {
        let device = device().imitate(&described::described(gpu)).unwrap();
        for (name, shape) in SAMPLES {
            let outputs = network::run(&device, Network::new(), &model(name), &[AnyArray::new(&input(shape))]).unwrap();
            assert_answers(name, &outputs, 2e-6);
        }
    }
}

#[test]
fn a_pinned_run_builds_and_allocates_nothing_and_pins_share_the_weights() {
    let (device, (name, shape)) = (device().reopen().unwrap(), SAMPLES[0]);
    let resident = Base::new(&device, Network::new()).unwrap().load(&model(name)).unwrap();
    let mut pinned = resident.pin(shape).unwrap();
    let (on_host, first_bytes) = (input(shape), device.usage().bytes_in_use);
    let on_device = DeviceArray::from_host(&device, &on_host).unwrap();
    let before = device.usage();
    let first = joined(&pinned.run(&[AnyArray::new(&on_device)]).unwrap());
    assert_eq!(joined(&pinned.run(&[AnyArray::new(&on_host.mapv(f64::from))]).unwrap()), first);
    let after = device.usage();
    assert_eq!((after.programs_built, after.allocations), (before.programs_built, before.allocations));
    assert_eq!(after.bytes_to_host - before.bytes_to_host, 2 * size_of_val(&first[..]) as u64);

    let (again, weights) = (resident.pin(shape).unwrap(), 4 * (16 * 9 * (3 + 16) + 160));
    assert!(device.usage().bytes_in_use - after.bytes_in_use <= first_bytes - weights);
    // Rayon's threads pin the same model while it packs its weights with them.
    let fresh = Base::new(&device, Network::new()).unwrap().load(&model(name)).unwrap();
    (0..16).into_par_iter().for_each(|_| assert_answers(name, &fresh.run(&[AnyArray::new(&on_host)]).unwrap(), 2e-6));
    drop((resident, fresh, pinned, again, on_device));
    assert_eq!(device.usage().bytes_in_use, 0);
}

/// A CPU's first plan copies so small an input, and the others read it where it is.
#[test]
fn an_input_on_the_device_is_neither_changed_nor_kept() {
    let (name, shape) = SAMPLES[0];
    let resident = Base::new(device(), Network::new()).unwrap().load(&model(name)).unwrap();
    for plan in &resident.plans(shape).unwrap()[..2] {
        let mut pinned = resident.pin_with(shape, *plan).unwrap();
        let mut on_device = DeviceArray::from_host(device(), &input(shape)).unwrap();
        assert_answers(name, &pinned.run(&[AnyArray::new(&on_device)]).unwrap(), 2e-6);
        assert_eq!(on_device.to_host().unwrap(), input(shape));
        on_device.assign(&Array4::from_elem(shape, f32::NAN)).unwrap();
        assert_answers(name, &pinned.run(&[AnyArray::new(&input(shape))]).unwrap(), 2e-6);
    }
}

#[test]
fn wrong_inputs_are_named_and_lose_nothing() {
    let (name, shape) = SAMPLES[0];
    let (model, images) = (model(name), input(shape));
    let port = &model.inputs()[0];
    assert_eq!(
        (port.data_type, &port.shape.as_ref().unwrap()[..2]),
        (DataType::F32, &[Dimension::Named("batch".into()), Dimension::Fixed(3)][..])
    );
    let resident = Base::new(device(), Network::new()).unwrap().load(&model).unwrap();
    assert_refused(resident.pin([2, 8, 8, 3]), Refusal::InvalidInput, &["`x0`", "[batch, 3, height, width]"]);
    assert_refused(resident.pin([1, 3, 0, 8]), Refusal::InvalidInput, &["Conv `conv0`", "must not be empty"]);
    assert_refused(resident.pin([1 << 22, 3, 8, 8]), Refusal::Unsupported, &["Conv `conv0`", "smaller batch"]);
    let mut pinned = resident.pin(shape).unwrap();
    assert_refused(pinned.run(&[]), Refusal::InvalidInput, &["1 inputs (`x0`)", "given 0"]);
    assert_refused(pinned.run(&[AnyArray::new(&input([1, 3, 8, 8]))]), Refusal::InvalidInput, &["pin again"]);
    assert_refused(pinned.update(&model), Refusal::Unsupported, &["load the new model"]);
    assert_answers(name, &pinned.run(&[AnyArray::new(&images)]).unwrap(), 2e-6);
}

/// `plans` compiles the graph, and builds nothing on the device.
#[test]
fn a_damaged_file_is_an_error_or_another_network() {
    let (compiled, mut random, mut outcomes) = (Base::new(device(), Network::new()).unwrap(), Random(1), [0; 3]);
    for (name, shape) in SAMPLES {
        let content = std::fs::read(format!("src/bin/clathra/selftest/samples/{name}.onnx")).unwrap();
        for length in (0..content.len()).step_by(7) {
            assert_refused(io::decode_onnx(&content[..length]), Refusal::InvalidInput, &["damaged or truncated"]);
        }
        // Weights are any bytes. The rest of a file is mostly text and small numbers.
        let places = Vec::from_iter((4..content.len()).filter(|&place| content[place - 4..place].is_ascii()));
        for _ in 0..4000 {
            let mut damaged = content.clone();
            for _ in 0..1 + random.below(2) {
                damaged[places[random.below(places.len())]] =
                    [0, 1, 2, 3, 127, 255, random.below(256) as u8][random.below(7)];
            }
            match io::decode_onnx(&damaged).map(|model| compiled.load(&model).unwrap().plans(shape)) {
                Ok(Ok(_)) => outcomes[0] += 1,
                Ok(Err(Error::InvalidInput(_) | Error::Unsupported(_) | Error::OutOfMemory(_))) => outcomes[1] += 1,
                Err(Error::InvalidInput(_) | Error::Unsupported(_)) => outcomes[2] += 1,
                Ok(Err(error)) | Err(error) => panic!("{error:?}"),
            }
        }
    }
    assert!(outcomes.iter().all(|&count| count > 50), "{outcomes:?}");
}
