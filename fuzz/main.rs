//! Gives libFuzzer's inputs to the readers that `CLATHRA_FUZZ` names. An error is fine; a panic or a hang is not.

#![no_main]

use std::path::Path;
use std::sync::LazyLock;

use clathra::conv::Tuning;
use clathra::io::{self, DataChoice};
use clathra::network::{Dimension, Network, Port};
use clathra::xray::{Crystal, Operation, SpaceGroup, UnitCell};
use clathra::{Base, Compiled, Device};
use tempfile::NamedTempFile;

static READERS: LazyLock<String> = LazyLock::new(|| std::env::var("CLATHRA_FUZZ").expect("it names the readers"));
static FILE: LazyLock<NamedTempFile> = LazyLock::new(|| NamedTempFile::new().unwrap());
static NETWORK: LazyLock<Base<Compiled<Network>>> =
    LazyLock::new(|| Base::new(&Device::best().unwrap(), Network::new()).unwrap());

libfuzzer_sys::fuzz_target!(|content: &[u8]| {
    let path = FILE.path();
    std::fs::write(path, content).unwrap();
    match READERS.as_str() {
        "pdb" | "cif" => drop(io::read_model(path)),
        "mtz" | "reflections" => reflections(path),
        "sparse" => drop((io::read_matrix(path), io::read_vectors(path, 3))),
        "series" => series(path),
        "onnx" => network(content),
        "symmetry" => symmetry(&String::from_utf8_lossy(content)),
        "tuning" => drop(Tuning::try_open(path)),
        other => panic!("there are no readers called {other}"),
    }
});

fn reflections(path: &Path) {
    let crystal = Crystal::from_symbol(UnitCell::new([30.0, 40.0, 50.0], [90.0; 3]).unwrap(), "P 21 21 21").unwrap();
    drop((io::read_reflections(path), io::read_reflection_values(path)));
    if io::read_observations(path, &DataChoice::new()).is_err() {
        drop(io::read_observations(path, &DataChoice::new().crystal(&crystal).no_free_set()));
    }
}

fn series(path: &Path) {
    drop([io::read_time_series(path), io::read_batch(path)].map(|series| series?.to_single(1.0)));
    if let Ok(series) = io::read_frequency_series(path) {
        drop((series.to_psd::<f32>(), series.to_data::<f32>(), series.to_templates::<f64>()));
    }
}

/// `plans` compiles the graph, and builds nothing on the device.
fn network(content: &[u8]) {
    let Ok(model) = io::decode_onnx(content) else { return };
    let length = |dimension: &Dimension| if let Dimension::Fixed(length) = dimension { *length } else { 8 };
    let shape = |port: &Port| port.shape.iter().flatten().map(length).collect();
    let shapes: Vec<Vec<usize>> = model.inputs().iter().map(shape).collect();
    drop(NETWORK.load(&model).unwrap().plans(&shapes[..]));
}

fn symmetry(text: &str) {
    drop((SpaceGroup::from_symbol(text), SpaceGroup::from_hall_symbol(text)));
    drop(text.lines().map(str::parse).collect::<Result<Vec<Operation>, _>>().and_then(SpaceGroup::from_operations));
}
