//! `clathra network`.

use clathra::ndarray::Array4;

use crate::Desk;

#[test]
fn network_writes_the_chosen_outputs_and_a_profile() {
    let desk = Desk::new();
    std::fs::copy("src/bin/clathra/selftest/samples/classifier.onnx", desk.path("m.onnx")).unwrap();
    desk.save("x.npy", Array4::from_shape_fn((1, 3, 8, 8), |(_, c, y, x)| (c + y * x) as f64 / 32.0));
    let report = desk.report("network m.onnx x.npy -o y.npy --profile --repeat 2", 0);
    let scores = desk.load("y.npy");
    assert!(scores.len() == 10 && (scores.iter().sum::<f64>() - 1.0).abs() < 1e-6, "{scores:?}");
    assert_eq!(report["profile"][1]["operators"], serde_json::json!(["Conv", "BatchNormalization", "Relu"]));
    assert!(desk.run("network m.onnx x.npy --profile", 0).0.contains("\tConv Add Relu\tf32\t"));
    desk.report("network m.onnx x.npy --output-index 1 -o features.npy", 0);
    assert_eq!(desk.load("features.npy").len(), 16);

    let names = desk.report("network m.onnx x.npy -o all.npz", 0)["outputs"].clone();
    let mut archive = zip::ZipArchive::new(std::fs::File::open(desk.path("all.npz")).unwrap()).unwrap();
    for (name, alone) in names.as_object().unwrap().keys().zip(["y.npy", "features.npy"]) {
        let mut content = Vec::new();
        std::io::copy(&mut archive.by_name(&format!("{name}.npy")).unwrap(), &mut content).unwrap();
        assert_eq!(content, std::fs::read(desk.path(alone)).unwrap());
    }
    assert_eq!(archive.len(), 2);

    assert!(desk.run("network m.onnx x.npy --output-index 2", 1).1.contains("below 2"));
    assert!(desk.run("network m.onnx", 1).1.contains("1 inputs (`x0`)"));
    assert!(desk.run("network x.npy m.onnx", 1).1.contains("x.npy: this is no ONNX model"));
    assert!(desk.run("network m.onnx features.npy -o y.npy", 1).1.contains("m.onnx on features.npy: the input `x0`"));
    assert_eq!(desk.load("y.npy"), scores);
    desk.run("network m.onnx x.npy --math f8", 2);
}
