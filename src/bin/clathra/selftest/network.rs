//! Small networks against ONNX Runtime's answers, which `tests/network/make_samples.py` stores.

use clathra::dynamic::AnyArray;
use clathra::ndarray::Array4;
use clathra::network::Network;
use clathra::{Base, io};

use super::super::accuracy::relative_error;
use super::report::Report;

macro_rules! sample {
    ($name:literal, $shape:expr) => {
        (
            $name,
            $shape,
            &include_bytes!(concat!("samples/", $name, ".onnx"))[..],
            &include_bytes!(concat!("samples/", $name, ".npy"))[..],
        )
    };
}

/// NumPy's header for a short list of `f32`.
const HEADER_BYTES: usize = 128;

pub fn check(report: &mut Report<'_>) {
    let samples = [
        sample!("classifier", [2, 3, 8, 8]),
        sample!("segmenter", [1, 7, 9, 20]),
        sample!("bottlenecks", [1, 16, 9, 7]),
        sample!("quantized", [1, 16, 5, 5]),
    ];
    for (name, shape, model, answer) in samples {
        let expected = Vec::from_iter(answer[HEADER_BYTES..].as_chunks().0.iter().copied().map(f32::from_le_bytes));
        let mut input = Array4::<f32>::zeros(shape);
        input.iter_mut().zip(0usize..).for_each(|(value, index)| *value = (index * index % 257) as f32 / 128.0 - 1.0);
        let resident = Base::new(report.device, Network::new()).and_then(|base| base.load(&io::decode_onnx(model)?));
        report.each_plan(&format!("network, {name}"), resident, shape, 1e-5, |network| {
            let mut found = Vec::new();
            for output in network.run(&[AnyArray::new(&input)])? {
                found.extend(output.view().into_array::<f32>()?);
            }
            Ok(relative_error(&found, &expected))
        });
    }
}
