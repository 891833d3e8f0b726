//! Compiling and launching a caller's own kernels.

use clathra::driver::{
    Addressing, Argument, Attribute, ByValue, Filter, Image, In, InOut, Local, Out, Program, Sampler, Source,
};
use clathra::ndarray::{Array2, Array3, array, s};
use clathra::num_complex::Complex32;
use clathra::{Device, DeviceArray, Error, args};

use crate::common::{Refusal, assert_refused, device};

const KERNELS: &str = "
    typedef float real;
    typedef struct { int count; float step; float2 origin; } Ramp;
    kernel void scale(global float2* y, global const float2* x, global const real* offset, float2 factor) {
        size_t i = get_global_id(0);
        y[i] = x[i] * factor + (offset ? offset[i] : 0);
    }
    kernel void reverse(global uint* y, constant uint* x, local uint* shared) {
        shared[get_local_id(0)] = x[get_local_id(0)];
        barrier(CLK_LOCAL_MEM_FENCE);
        y[get_local_id(0)] = shared[get_local_size(0) - 1 - get_local_id(0)];
    }
    kernel void add_ramp(global float* y, Ramp ramp, real sign) {
        int i = get_global_id(0);
        if (i < ramp.count) y[i] += sign * (ramp.origin.y + i * ramp.step);
    }
    kernel __attribute__((reqd_work_group_size(2, 2, 1))) void transpose(global int* y, global const int* x) {
        y[get_global_id(0) * get_global_size(1) + get_global_id(1)] = x[get_global_id(1) * get_global_size(0) + get_global_id(0)];
    }
    kernel void sample(global float* y, read_only image2d_t image, sampler_t sampler, float2 place) {
        *y = read_imagef(image, sampler, place).x;
    }
    kernel void paint(write_only image2d_t image) {
        int2 place = (int2)(get_global_id(0), get_global_id(1));
        write_imageui(image, place, (uint4)(place.x, place.y, 7, 8));
    }";

#[derive(Clone, Copy)]
#[repr(C)]
struct Ramp {
    count: i32,
    step: f32,
    origin: [f32; 2],
}

const RAMP: ByValue<Ramp> = ByValue(Ramp { count: 3, step: 0.5, origin: [0.0, 10.0] });

fn program(device: &Device) -> Program {
    device.compile(&Source::new("kernels.cl", KERNELS)).unwrap()
}

/// The value of a C expression.
fn evaluate(source: impl FnOnce(Source) -> Source, prelude: &str, expression: &str) -> clathra::Result<f32> {
    let text = format!("{prelude}\nkernel void evaluate(global float* y) {{ *y = {expression}; }}");
    let (mut kernel, mut y) =
        (device().compile(&source(Source::new("mine.cl", text)))?.kernel("evaluate", 1)?, [0.0f32]);
    // SAFETY: one work-item writes one value.
    unsafe { kernel.launch(1, args![Out::new(&mut y)]) }?;
    Ok(y[0])
}

#[test]
fn defines_keep_their_type_and_options_arrive() {
    let define = |source: Source| {
        let numbers = source.define("ONE", 1.0f32).define("LESS", -2).define("BIG", 1u64 << 40).define("ON", true);
        numbers.define("TYPE", "unsigned int").define("TWICE(x)", "(2 * (x))").option("-D EXTRA=100 -cl-mad-enable")
    };
    let value =
        evaluate(define, "#if !ON\n#error\n#endif", "ONE / 2 - LESS + (BIG >> 37) + TWICE(sizeof(TYPE)) + EXTRA");
    assert_eq!(value.unwrap(), 0.5 + 2.0 + 8.0 + 8.0 + 100.0);
    assert!(matches!(evaluate(|source| source.option("-no-such-option"), "", "1"), Err(Error::Compile { .. })));
}

#[test]
fn headers_nest_and_those_on_disk_are_never_stale() {
    let headers = |source: Source| {
        let inner = "#pragma once\n#include \"outer.h\"\nfloat three(void) { return 3; }";
        source.header("outer.h", "#include \"inner.h\"\n#define SIX (2 * three())").header("inner.h", inner)
    };
    let prelude = "#include \"outer.h\" /* a remark\n#include \"outer.h\"\n*/\n # include <inner.h>\n#if 0\n#include \"absent.h\"\n#endif";
    assert_eq!(evaluate(headers, prelude, "SIX").unwrap(), 6.0);

    let folder = tempfile::Builder::new().prefix("with space").tempdir().unwrap();
    for value in [1.0, 2.0] {
        std::fs::write(folder.path().join("value.h"), format!("#define VALUE {value}\r\n")).unwrap();
        assert_eq!(
            evaluate(|source| source.include_folder(folder.path()), "#include \"value.h\"", "VALUE").unwrap(),
            value
        );
    }
    std::fs::write(
        folder.path().join("main.cl"),
        "#include \"value.h\"\nkernel void only(global int* y) { *y = VALUE; }",
    )
    .unwrap();
    assert_eq!(
        device().compile(&Source::from_file(folder.path().join("main.cl")).unwrap()).unwrap().kernel_names(),
        ["only"]
    );
    assert_refused(Source::from_file("no/such.cl"), Refusal::Io, &["no/such.cl"]);
}

#[test]
fn small_compile_errors_name_the_callers_file_and_line_and_the_options() {
    let add = |source: Source| {
        source.define("CHUNK", 64).define("TYPE", "long long").header("bad.h", "\n\nconstant int a = nothing;")
    };
    let Err(Error::Compile { file, options, log, .. }) = evaluate(add, "\n#include \"bad.h\"\n", "undeclared") else {
        panic!()
    };
    assert!(
        file == "mine.cl" && options.contains("-D CHUNK=64") && options.contains("TYPE=long long"),
        "{file}: {options}"
    );
    assert!(log.contains("bad.h:3") && log.contains("mine.cl:4"), "{log}");
    assert_refused(program(device()).kernel("scael", 1), Refusal::InvalidInput, &["kernels.cl", "`scael`", "scale"]);
}

#[test]
fn threads_share_one_build_of_a_program() {
    let device = device().reopen().unwrap();
    std::thread::scope(|scope| (0..8).for_each(|_| drop(scope.spawn(|| drop(program(&device))))));
    assert_eq!(device.usage().programs_built, 1);
    device.compile(&Source::new("kernels.cl", KERNELS).define("UNUSED", true)).unwrap();
    assert_eq!(device.usage().programs_built, 2);
}

#[test]
fn small_known_answers_find_the_compiler_sound() {
    device().check_compiler().unwrap();
}

#[test]
fn small_launches_take_complex_numbers_structs_and_null_pointers() {
    let x = DeviceArray::from_host(device(), &[Complex32::new(1.0, 2.0), Complex32::new(3.0, 4.0)]).unwrap();
    let (offset, mut y) = (DeviceArray::from_host(device(), &[10.0f32, 20.0]).unwrap(), x.try_clone().unwrap());
    // The kernel outlives the `Program` handle that made it.
    let mut kernel = program(device()).kernel("scale", 1).unwrap();
    for (offset, expected) in [(Some(&offset), Complex32::new(26.0, 32.0)), (None, Complex32::new(6.0, 12.0))] {
        // SAFETY: two work-items, and every array has two elements.
        unsafe { kernel.launch(2, args![&mut y, &x, offset, Complex32::new(2.0, 3.0)]) }.unwrap();
        assert_eq!(y.to_vec().unwrap()[1], expected);
    }
    let mut y = vec![1.0f32; 3];
    // SAFETY: the kernel stops at the ramp's count.
    unsafe {
        program(device()).kernel("add_ramp", 2).unwrap().launch_items(3, args![InOut::new(&mut y), RAMP, -1.0f32])
    }
    .unwrap();
    assert_eq!(y, [-9.0, -9.5, -10.0]);
}

#[test]
fn views_in_any_order_are_copied_in_and_out() {
    let (x, mut y) =
        (Array2::from_shape_fn((4, 2), |(row, column)| (10 * row + column) as i32), Array2::from_elem((4, 4), -1));
    let mut transpose = program(device()).kernel("transpose", (2, 2)).unwrap();
    // SAFETY: the grid has the shape of both views.
    unsafe { transpose.launch((2, 1), args![Out::new(y.slice_mut(s![..;-1, ..;2])), In::new(x.t())]) }.unwrap();
    assert_eq!(y, array![[30, -1, 31, -1], [20, -1, 21, -1], [10, -1, 11, -1], [0, -1, 1, -1]]);
}

#[test]
fn wrong_arguments_are_refused_by_name_before_the_launch() {
    let (device, other) = (device().reopen().unwrap(), device());
    let mut kernels = ["scale", "add_ramp"].map(|name| program(&device).kernel(name, 1).unwrap());
    let x = DeviceArray::<Complex32>::zeros(&device, 1).unwrap();
    let (mut y, integers) = (x.try_clone().unwrap(), DeviceArray::<u32>::zeros(&device, 2).unwrap());
    let foreign = DeviceArray::<Complex32>::zeros(other, 1).unwrap();
    let (none, factor, launches) = (None::<&DeviceArray<f32>>, Complex32::default(), device.usage().launches);
    let mut refuse = |kernel: usize, arguments: &[&dyn Argument], parts: &[&str]| {
        // SAFETY: one work-item, and every array has room for it.
        assert_refused(unsafe { kernels[kernel].launch(1, arguments) }, Refusal::InvalidInput, parts);
    };
    refuse(0, args![&mut y, &x], &["takes 4 arguments (y, x, offset, factor)", "given 2"]);
    refuse(0, args![&mut y, 7u64, none, factor], &["`x`", "ulong"]);
    refuse(0, args![&mut y, &integers, none, factor], &["`x`", "an array of uint"]);
    refuse(0, args![&mut y, &x, &integers, factor], &["`offset`", "an array of uint"]);
    refuse(0, args![&mut y, Local::<f32>::new(2), none, factor], &["`x`", "local memory"]);
    refuse(0, args![&mut y, &x, none, &x], &["`factor`", "an array"]);
    refuse(0, args![&mut y, &x, none, 1u64], &["`factor`", "ulong"]);
    refuse(0, args![&mut y, &x, none, 1.0f32], &["`factor`", "8 bytes", "4 bytes"]);
    refuse(0, args![&y, &x, none, factor], &["`y`", "`&mut`"]);
    refuse(0, args![In::new(&[factor]), &x, none, factor], &["`y`", "`Out`"]);
    refuse(0, args![&mut y, &foreign, none, factor], &["`x`", "another handle"]);
    refuse(1, args![&mut y, ByValue([0u8; 12]), 1.0f32], &["`ramp`", "16 bytes", "12 bytes"]);
    refuse(1, args![&mut y, RAMP, 1i32], &["`sign`", "of int"]);
    assert_eq!(device.usage().launches, launches);
}

#[test]
fn limits_are_errors_and_not_crashes() {
    let program = program(device());
    for size in [[0, 1, 1], [device().properties().max_group_size + 1, 1, 1], [1 << 40; 3]] {
        assert_refused(program.kernel("reverse", size), Refusal::Unsupported, &["`reverse`", "work-groups of 1 to"]);
    }
    assert_refused(program.kernel("transpose", 4), Refusal::Unsupported, &["`transpose`", "requires", "[2, 2, 1]"]);
    assert_refused(program.kernel("reverse", [1; 4]), Refusal::InvalidInput, &["three axes"]);

    let mut kernel = program.kernel("reverse", 4).unwrap();
    let x = DeviceArray::from_host(device(), &[1u32, 2, 3, 4]).unwrap();
    let too_much_constant = DeviceArray::<u32>::zeros(device(), (16 << 10) + 1).unwrap();
    let mut y = DeviceArray::<u32>::zeros(device(), 4).unwrap();
    // SAFETY: the kernel touches four elements of each array, whatever the number of groups.
    let mut launch = |groups: [usize; 2], x: &DeviceArray<u32>, local| unsafe {
        kernel.launch(groups, args![&mut y, x, Local::<u32>::new(local)])
    };
    assert_refused(launch([1, 1], &x, usize::MAX), Refusal::Unsupported, &["`shared`", "local memory"]);
    assert_refused(launch([1, 1], &too_much_constant, 4), Refusal::Unsupported, &["`x`", "at most 65536 bytes"]);
    assert_refused(launch([1, 1 << 16], &x, 4), Refusal::Unsupported, &["work-groups"]);
    launch([0, 1], &x, 4).unwrap();
    launch([1, 1], &x, 4).unwrap();
    assert_eq!(y.to_vec().unwrap(), [4, 3, 2, 1]);
}

#[test]
fn a_prepared_call_is_checked_once_and_keeps_its_arrays() {
    let kernel = program(device()).kernel("add_ramp", 1).unwrap();
    let mut y = DeviceArray::<f32>::zeros(device(), 3).unwrap();
    assert_refused(
        kernel.prepare(3, args![InOut::new(&mut [0.0f32; 3]), RAMP, 1.0f32]),
        Refusal::InvalidInput,
        &["`y`", "host array"],
    );
    let mut call = kernel.prepare(3, args![&mut y, RAMP, 1.0f32]).unwrap();
    let mut other =
        kernel.prepare(3, args![&mut DeviceArray::<f32>::zeros(device(), 3).unwrap(), RAMP, 5.0f32]).unwrap();
    assert_refused(call.set("sign", 1.0f64), Refusal::InvalidInput, &["`sign`"]);
    assert_refused(call.set("sing", 1.0f32), Refusal::InvalidInput, &["no parameter `sing`"]);
    // SAFETY: the kernel stops at the ramp's count.
    unsafe {
        other.launch().unwrap();
        call.launch().unwrap();
        assert_eq!(y.to_vec().unwrap(), [10.0, 10.5, 11.0]);
        call.set("sign", 2.0f32).unwrap();
        assert!(!call.launch_timed().unwrap().is_zero());
        call.set_groups(1).unwrap();
        call.launch_on(&device().stream().unwrap()).unwrap().wait().unwrap();
    }
    assert_eq!(y.to_vec().unwrap(), [50.0, 31.5, 33.0]);
}

#[test]
fn images_are_sampled_and_written() {
    let image = Image::new(device(), &array![[0.0f32, 4.0, 8.0], [16.0, 20.0, 24.0]]).unwrap();
    let mut sample = program(device()).kernel("sample", 1).unwrap();
    for (addressing, filter, place, expected) in [
        (Addressing::Edge, Filter::Nearest, [2.5f32, 0.5], 8.0),
        (Addressing::Edge, Filter::Linear, [1.0, 1.0], 10.0),
        (Addressing::Edge, Filter::Nearest, [9.0, 9.0], 24.0),
        (Addressing::Zero, Filter::Nearest, [9.0, 9.0], 0.0),
        (Addressing::NormalizedRepeat, Filter::Nearest, [1.1, 0.75], 16.0),
        (Addressing::NormalizedMirror, Filter::Nearest, [1.1, 0.75], 24.0),
    ] {
        let (sampler, mut y) = (Sampler::new(device(), addressing, filter).unwrap(), [0.0f32]);
        // SAFETY: one work-item writes one value.
        unsafe { sample.launch(1, args![Out::new(&mut y), &image, &sampler, ByValue(place)]) }.unwrap();
        assert_eq!(y, [expected], "{addressing:?}, {filter:?}");
    }

    let mut canvas = Image::new(device(), &Array3::<u32>::zeros((2, 3, 4))).unwrap();
    let mut paint = program(device()).kernel("paint", 1).unwrap();
    // SAFETY: the grid has the image's size.
    unsafe {
        assert_refused(paint.launch((3, 2), args![&canvas]), Refusal::InvalidInput, &["`image`", "`&mut`"]);
        assert_refused(
            paint.launch((3, 2), args![&mut canvas.to_array().unwrap()]),
            Refusal::InvalidInput,
            &["`image`", "an array"],
        );
        paint.launch((3, 2), args![&mut canvas]).unwrap();
    }
    assert_eq!(canvas.to_array().unwrap().to_host().unwrap().slice(s![1, 2, ..]), array![2, 1, 7, 8]);
    assert_refused(
        Image::new(device(), &Array3::<f32>::zeros((2, 2, 3))),
        Refusal::InvalidInput,
        &["1, 2 or 4 channels"],
    );
    assert_refused(Image::new(device(), &Array2::<f32>::zeros((0, 2))), Refusal::Unsupported, &["0 x 2"]);
}

#[test]
fn attributes_agree_with_the_properties() {
    // The hardware itself, whatever the other tests imitate.
    let device = Device::best().unwrap();
    let (all, properties) = (device.attributes(), device.properties());
    assert!(all.len() >= 60 && all.iter().all(|(name, value)| device.attribute(name).as_ref() == Some(value)));
    for (name, expected) in [
        ("CL_DEVICE_NAME", Attribute::Text(properties.name.clone())),
        ("CL_DRIVER_VERSION", Attribute::Text(properties.driver_version.clone())),
        ("max_compute_units", Attribute::Number(properties.compute_units as u64)),
        ("max_work_item_sizes", Attribute::Sizes(properties.max_group_shape)),
        ("local_mem_size", Attribute::Number(properties.local_memory_bytes as u64)),
        ("native_vector_width_float", Attribute::Number(properties.vector_width_f32 as u64)),
        ("compiler_available", Attribute::Flag(true)),
    ] {
        assert_eq!(device.attribute(name), Some(expected), "{name}");
    }
    assert_eq!(device.attribute("colour"), None);
}
