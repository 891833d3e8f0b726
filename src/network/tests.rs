//! The passes, without a device: which tasks a small model becomes.

use ndarray::{ArrayD, arr1};

use super::infer::pass::{Known, infer};
use super::model::attributes::Attribute;
use super::model::definition::Model;
use super::model::description::{Description, NodeDescription};
use super::model::tensor::Tensor;
use super::passes::optimize;
use super::schedule::layout::lay_out;
use super::schedule::memory::{largest_live, needs, share};
use super::schedule::tasks::{Kernel, Place, Schedule};
use crate::conv::Activation;
use crate::dynamic::DataType;

/// Compiles lines such as `y = Conv x w; pads 1 1 1 1`. The input is `x`, and the outputs begin with `y`. The
/// constants are `w` (8 filters of 1 x 1), `c` (one value for each channel), `q` (`w` in bytes), `z` (a zero point),
/// floats, and lists such as `[0,-1]`.
fn compile(lines: &[&str], shape: &[usize], halves: bool) -> (Model, Schedule) {
    let filled = |shape: &[usize], value| Tensor::from_floats(DataType::F32, ArrayD::from_elem(shape, value));
    let bytes = |shape: &[usize]| Tensor::from_integers(DataType::I8, ArrayD::from_elem(shape, 1));
    let constants =
        [("w", filled(&[8, 8, 1, 1], 0.5)), ("c", filled(&[8], 4.0)), ("q", bytes(&[8, 8, 1, 1])), ("z", bytes(&[]))];
    let mut own =
        Description { opset: 17, inputs: vec![("x".into(), (Ok(DataType::F32), None))], ..Description::default() };
    own.constants.extend(constants.map(|(name, tensor)| (name.into(), Ok(tensor))));
    for line in lines {
        let mut parts = line.split("; ").map(|part| Vec::from_iter(part.split(' ').map(String::from)));
        let words = parts.next().unwrap();
        let attribute = |words: Vec<String>| match Vec::from_iter(words[1..].iter().map(|word| word.parse().unwrap())) {
            one if words[0] == "axis" => (words[0].clone(), Attribute::Integer(one[0])),
            all => (words[0].clone(), Attribute::Integers(all)),
        };
        for word in &words[3..] {
            let integers = |list: &str| Vec::from_iter(list.split([',', ']']).filter_map(|each| each.parse().ok()));
            let list = word.strip_prefix('[').map(|list| Tensor::from_integers(DataType::I64, arr1(&integers(list))));
            let constant = list.or(word.parse().ok().map(|value| filled(&[], value)));
            let is_new = own.constants.iter().all(|(name, _)| name != word);
            own.constants.extend(constant.filter(|_| is_new).map(|tensor| (word.clone(), Ok(tensor))));
        }
        own.outputs.extend(words[0].starts_with('y').then(|| (words[0].clone(), (Ok(DataType::F32), None))));
        let (operator, attributes) = (words[2].clone(), parts.map(attribute).collect());
        let (inputs, outputs) = (words[3..].into(), words[..1].into());
        own.nodes.push(NodeDescription { operator, attributes, inputs, outputs, ..NodeDescription::default() });
    }
    let model = Model::new(own).unwrap();
    let mut graph = infer(&model.0, &[Known::Shape(shape.into())]).unwrap();
    optimize(&mut graph, halves);
    let schedule = lay_out(&graph, halves);
    (model, schedule)
}

/// For each task, its kernel, the names of its nodes, and the type that it writes unless that is `f32`.
fn tasks(lines: &[&str], shape: &[usize], halves: bool) -> Vec<String> {
    let (model, schedule) = compile(lines, shape, halves);
    let describe = |task: &super::schedule::tasks::Task| {
        let kernel = match &task.kernel {
            Kernel::Layer(_) => "layer",
            Kernel::Map(map) if map.steps.is_empty() => "copy",
            Kernel::Map(_) => "map",
            Kernel::Pool(..) => "pool",
            Kernel::Resample(_) => "resample",
        };
        let nodes = String::from_iter(task.origins.iter().map(|&origin| format!(" {}", model.0.nodes[origin].name)));
        format!("{kernel}{nodes} {}", schedule.buffers[task.output.buffer].data_type).replace(" f32", "")
    };
    schedule.tasks.iter().map(describe).collect()
}

/// With one pixel, all layouts are the same.
const PIXEL: &[usize] = &[2, 8, 1, 1];

#[test]
fn shapes_are_inferred_and_constants_folded() {
    let lines = [
        "s = Shape x",
        "n = Gather s [0]",
        "m = Mul n [2]",
        "t = Concat m [-1]; axis 0",
        "y = Reshape x t",
        "y2 = Sqrt c",
    ];
    let (_, schedule) = compile(&lines, &[3, 8, 5, 5], false);
    let [Place::Device(view), Place::Host(roots)] = &schedule.outputs[..] else { panic!("{schedule:?}") };
    assert_eq!((schedule.tasks.len(), &view.shape[..], roots.list::<f32>()), (0, &[6, 100][..], vec![2.0; 8]));
}

#[test]
fn pads_and_batch_norms_fold_into_a_layer() {
    let lines = [
        "p = Pad x [0,0,1,2,0,0,3,4]",
        "a = Conv p w c; pads 1 0 0 0",
        "b = BatchNormalization a c c c c",
        "y = Div b 4",
    ];
    let (_, schedule) = compile(&lines, PIXEL, false);
    let Kernel::Layer(layer) = &schedule.tasks[0].kernel else { panic!("{schedule:?}") };
    assert_eq!((layer.window.pads, &schedule.tasks[0].origins[..]), ([2, 2, 3, 4], &[0, 1, 2, 3][..]));
    // The norm is (a - 4) 4 / sqrt(4) + 4.
    assert!((layer.factors[7] - 0.5).abs() < 1e-5 && (layer.bias[7] - 1.0).abs() < 1e-5, "{layer:?}");
    for padder in ["p = Pad x [0,0,1,0,0,0,0,0] 1", "p = Gather x [0,0]; axis 2"] {
        assert_eq!(tasks(&[padder, "y = Conv p w"], PIXEL, false)[0], "resample p");
    }
    // `c` lies along the width here, and not along the channels.
    assert_eq!(tasks(&["a = Conv x w", "y = Mul a c"], &[1, 8, 1, 8], false), ["copy a", "layer a", "map y"]);
}

#[test]
fn a_residual_and_an_activation_fuse_unless_the_sum_is_read_elsewhere() {
    let block = ["a = Conv x w", "b = Conv x w", "s = Add a b", "y = Relu s"];
    assert_eq!(tasks(&block, PIXEL, false), ["layer a", "layer b s y"]);
    assert_eq!(
        tasks(&[&block[..], &["y2 = Neg s"]].concat(), PIXEL, false),
        ["layer a", "layer b s", "map y", "map y2"]
    );
    assert_eq!(tasks(&["a = Conv x w", "r = Relu a", "y = Add r x"], PIXEL, false), ["layer a r", "map y"]);
}

#[test]
fn activations_of_several_nodes_fuse() {
    for (lines, expected) in [
        (&["s = Sigmoid a", "y = Mul a s"][..], Activation::Silu),
        (&["s = Add a 3", "t = Clip s 0 6", "u = Mul a t", "y = Div u 6"], Activation::HardSwish),
        (&["s = Add 3 a", "t = Clip s 0 6", "u = Mul t 0.16666667", "y = Mul u a"], Activation::HardSwish),
        (&["s = Add a 3", "t = Clip s 0 6", "u = Mul a t", "y = Div u 6.1"], Activation::None),
    ] {
        let (_, schedule) = compile(&[&["a = Conv x w"], lines].concat(), PIXEL, false);
        let Kernel::Layer(layer) = &schedule.tasks[0].kernel else { panic!("{schedule:?}") };
        assert_eq!((layer.activation, schedule.tasks.len()), (expected, 1 + usize::from(expected == Activation::None)));
    }
}

#[test]
fn transposes_are_dropped_and_a_copy_is_made_only_where_one_is_needed() {
    let inner = ["a = Conv i w", "p = MaxPool a; kernel_shape 2 2", "o = Conv p w"];
    let channels_last = [&["i = Transpose x; perm 0 3 1 2"], &inner[..], &["y = Transpose o; perm 0 2 3 1"]].concat();
    assert_eq!(tasks(&channels_last, &[1, 5, 5, 8], false), ["layer a", "pool p", "layer o"]);
    let channels_first = [&["i = Identity x"], &inner[..], &["y = Identity o"]].concat();
    assert_eq!(tasks(&channels_first, &[1, 8, 5, 5], false), ["copy a", "layer a", "pool p", "layer o", "copy o"]);
    // Element-wise nodes at the ends change the layout and the type as they go.
    let scaled = [&["i = Mul x 2"], &inner[..], &["y = Tanh o"]].concat();
    assert_eq!(tasks(&scaled, &[1, 8, 5, 5], true), ["map i f16", "layer a f16", "pool p f16", "layer o f16", "map y"]);
}

#[test]
fn a_concatenation_extends_an_earlier_one() {
    let lines = ["a = Neg x", "y = Concat x a; axis 1", "y2 = Concat x a x; axis 1", "y3 = Concat x a x a; axis 1"];
    assert_eq!(tasks(&lines, PIXEL, false)[1..], ["copy y", "copy y", "copy y2", "copy y2", "copy y3", "copy y3"]);
}

#[test]
fn qdq_patterns_become_layers_of_bytes() {
    let lines = [
        "a = QuantizeLinear x 0.5 z",
        "b = DequantizeLinear a 0.5 z",
        "v = DequantizeLinear q 0.25",
        "d = Conv b v c",
        "e = Add d b",
        "f = QuantizeLinear e 2 z",
        "g = DequantizeLinear f 2 z",
        "h = GlobalMaxPool g",
        "i = QuantizeLinear h 2 z",
        "j = DequantizeLinear i 2 z",
        "y = Add j b",
    ];
    assert_eq!(tasks(&lines, PIXEL, false), ["map a i8", "layer d e f i8", "pool h i i8", "map b j y"]);
    let Kernel::Layer(layer) = &compile(&lines, PIXEL, false).1.tasks.remove(1).kernel else { panic!() };
    assert_eq!((layer.bias[0], layer.integers.unwrap().residual.unwrap().scale), (32.0, 0.5));
}

#[test]
fn a_deep_network_needs_no_more_memory_than_its_widest_step() {
    let lines =
        ["a = Conv x w", "b = Conv a w", "d = Conv b w", "e = Add d a", "f = Conv e w", "g = Conv f w", "y = Add g e"];
    let needs = needs(&compile(&lines, &[1, 8, 4, 4], false).1);
    assert_eq!((share(&needs).1, largest_live(&needs)), (vec![512; 3], 1536));
}
