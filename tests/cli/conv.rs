//! `clathra conv`.

use clathra::io;
use clathra::ndarray::{Array4, array};

use crate::Desk;

#[test]
fn conv_follows_its_flags() {
    let desk = Desk::new();
    desk.save("x.npy", Array4::<f32>::ones((1, 3, 3, 2)));
    desk.save("w.npy", Array4::<f64>::ones((2, 3, 3, 1)));
    desk.save("b.npy", array![0.5f32, -1.0]);
    desk.report("conv x.npy w.npy --bias b.npy --layout nhwc --groups 2 --pads 1,0,0,0 -o y.npy", 0);
    assert_eq!(desk.load("y.npy"), [6.5, 5.0, 9.5, 8.0]);
    desk.report("conv x.npy w.npy --layout nhwc --groups 2 --math tf32 -o y.npy", 0);
    assert_eq!(desk.load("y.npy"), [9.0; 2]);
    desk.run("conv x.npy w.npy --math loose", 2);
    assert!(desk.run("conv x.npy w.npy --layout nhwc", 1).1.contains("w.npy on x.npy: filters have 1 channels"));
    assert!(desk.run("conv x.npy w.npy --strides 0,1", 1).1.contains("strides"));
    desk.run("conv x.npy w.npy --pads 1,2", 2);
}

#[test]
fn conv_takes_its_types_from_the_files() {
    let desk = Desk::new();
    desk.save("h.npy", array![[[[1.0, -2.0]]]].mapv(clathra::half::f16::from_f32));
    desk.report("conv h.npy h.npy --pads same --activation leaky-relu=0.25 -o y.npy", 0);
    assert_eq!((desk.load("y.npy"), io::read_npy(desk.path("y.npy")).unwrap().bits()), (vec![5.0, -0.5], 16));

    desk.save("x.npy", array![[[[200u8, 3]]]]);
    desk.save("w.npy", array![[[[-2i8]]]]);
    assert!(desk.run("conv x.npy w.npy", 1).1.contains("--quantization"));
    let run = |parameters: &str, status| {
        desk.write("q.json", &format!("\u{feff}{{{parameters}}}"));
        desk.run("conv x.npy w.npy --quantization q.json -o y.npy", status).1
    };
    run(r#""op": "conv_integer", "input_zero_point": 1.0"#, 0);
    assert_eq!(desk.load("y.npy"), [-398.0, -4.0]);
    let linear = r#""op": "qlinear_conv", "input_scale": 0.5, "weights_scale": [1], "output_dtype": "i8""#;
    run(&format!(r#"{linear}, "output_scale": 1"#), 0);
    assert_eq!(desk.load("y.npy"), [-128.0, -3.0]);
    assert!(
        run(&format!(r#"{}, "output_scale": 1"#, linear.replace(r#""i8""#, "8")), 1)
            .contains("`output_dtype` must name")
    );
    assert!(run(r#""op": "conv_integer", "output_dtype": "u8""#, 1).contains("the output's type must be i32"));
    run(r#""op": "conv", "output_dtype": "float32""#, 0);
    assert_eq!(desk.load("y.npy"), [-400.0, -6.0]);
    assert!(run(linear, 1).contains("q.json: `output_scale` is missing"));
    assert!(run(r#""op": "conv_integer", "input_zero_point": -1"#, 1).contains("must be of type u8"));
    assert!(
        run(r#""op": "fixed_point", "bit_shift": 1, "scale": 1"#, 1)
            .contains("x.npy: the layer needs the input in i8, which cannot hold 200")
    );
}

#[test]
fn conv_refuses_keys_that_it_would_not_use() {
    let desk = Desk::new();
    desk.save("x.npy", array![[1u8]]);
    for (parameters, key) in [
        (r#"{"op": "conv_integer", "input_zeropoint": 1}"#, "unknown field `input_zeropoint`"),
        (r#"{"op": "conv_integer", "input_scale": 2}"#, "unknown field `input_scale`"),
        (r#"{"op": "fixed_point", "bit_shift": 1, "scale": 1, "strides": [2, 2]}"#, "unknown field `strides`"),
        (r#"{"op": "qlinear_conv", "x_scale": 1}"#, "unknown field `x_scale`"),
        (r#"{"op": "conv", "input_zero_point": 1}"#, "unknown field `input_zero_point`"),
        (r#"{"op": "conv_integer", "input_zero_point": 1, "input_zero_point": 2}"#, "duplicate field"),
        (r#"{"op": "conv", "output_dtype": "f32", "output_dtype": "f16"}"#, "duplicate field"),
        (r#"{"op": "conv_integer", "input_zero_point": "1"}"#, "`input_zero_point` must be of type"),
        (r#"{"op": "conv_integer", "input_zero_point": [1, 2]}"#, "`input_zero_point` must be one number"),
        (r#"{"input_zero_point": 1}"#, "`op`"),
    ] {
        desk.write("q.json", parameters);
        let message = desk.run("conv x.npy x.npy --quantization q.json", 1).1;
        assert!(message.contains("q.json") && message.contains(key), "{message}");
    }
}

#[test]
fn conv_takes_plain_images_and_whole_numbers() {
    let desk = Desk::new();
    desk.save("x.npy", array![[1.0f32, 2.0, 4.0], [0.0, 5.0, 5.0]]);
    desk.save("counts.npy", array![[1u16, 2, 40_001]]);
    desk.save("w.npy", array![[-1i64, 0, 1]]);
    desk.save("mean.npy", array![[0.5f64, 0.5]]);
    desk.save("b.npy", array![10i64]);
    let report = desk.report("conv x.npy w.npy --bias b.npy --pads same --padding-mode reflect -o y.npy", 0);
    assert_eq!(report["shape"].to_string(), "[2,3]");
    assert_eq!(desk.load("y.npy"), [10.0, 13.0, 10.0, 10.0, 15.0, 10.0]);
    desk.report("conv counts.npy mean.npy --pads same --padding-mode replicate --math fast -o y.npy", 0);
    assert_eq!(desk.load("y.npy"), [1.5, 20_001.5, 40_001.0]);
    desk.save("photo.npy", array![[200u8, 0, 3]]);
    desk.report("conv photo.npy w.npy -o y.npy", 0);
    assert_eq!(desk.load("y.npy"), [-197.0]);
    assert!(desk.run("conv x.npy w.npy --pads 1000000", 1).1.contains("one padded image"));
}
