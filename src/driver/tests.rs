//! Programs, launches and transfers: the parts of the driver that callers reach only through an algorithm.

use num_complex::Complex32;

use super::status::{Owned, check, guarded};
use super::*;
use crate::Error;

const KERNELS: SourceFile = SourceFile {
    name: "cl/tests/kernels.cl",
    text: "
        kernel void scale(global real2* y, global const real2* x, global const real* offset, real2 factor) {
            size_t i = get_global_id(0);
            y[i] = x[i] * factor + (offset ? offset[i] : 0);
        }
        kernel void reverse(global uint* y, constant uint* x, local uint* shared) {
            shared[get_local_id(0)] = x[get_local_id(0)];
            barrier(CLK_LOCAL_MEM_FENCE);
            y[get_local_id(0)] = shared[get_local_size(0) - 1 - get_local_id(0)];
        }",
};

fn device() -> Device {
    Device::best().unwrap().reopen().unwrap()
}

fn program(device: &Device) -> Program {
    device.program(&Source::new(&[KERNELS])).unwrap()
}

#[test]
fn complex_numbers_and_null_pointers_reach_the_kernel() {
    let device = device();
    let x = DeviceArray::from_host(&device, &[Complex32::new(1.0, 2.0), Complex32::new(3.0, 4.0)]).unwrap();
    let offset = DeviceArray::from_host(&device, &[10.0f32, 20.0]).unwrap();
    let mut y = DeviceArray::<Complex32>::zeros(&device, 2).unwrap();
    // The kernel outlives the `Program` handle that made it.
    let mut kernel = program(&device).kernel("scale", 1).unwrap();
    for (offset, expected) in [(Some(&offset), Complex32::new(26.0, 32.0)), (None, Complex32::new(6.0, 12.0))] {
        // SAFETY: two work-items, and every array has two elements.
        unsafe { kernel.launch(2, args![&mut y, &x, offset, Complex32::new(2.0, 3.0)]) }.unwrap();
        assert_eq!(y.to_vec().unwrap()[1], expected);
    }
}

#[test]
fn wrong_arguments_are_refused_by_name_before_the_launch() {
    let (device, other) = (device(), device());
    let mut kernel = program(&device).kernel("scale", 1).unwrap();
    let x = DeviceArray::<Complex32>::zeros(&device, 1).unwrap();
    let mut y = x.try_clone().unwrap();
    let integers = DeviceArray::<u32>::zeros(&device, 2).unwrap();
    let foreign = DeviceArray::<Complex32>::zeros(&other, 1).unwrap();
    let (none, factor) = (None::<&DeviceArray<f32>>, Complex32::default());
    let mut refuse = |arguments: &[&dyn Argument], expected: &str| {
        // SAFETY: one work-item, and every array has room for it.
        let message = unsafe { kernel.launch(1, arguments) }.unwrap_err().to_string();
        assert!(message.contains(expected), "{message}");
    };
    refuse(args![&mut y, &x], "takes 4 arguments, but was given 2");
    refuse(args![&mut y, 7u64, none, factor], "`x`");
    refuse(args![&mut y, &integers, none, factor], "an array of uint");
    refuse(args![&mut y, &x, none, &x], "`factor`");
    refuse(args![&mut y, &x, none, 1u64], "`factor`");
    refuse(args![&y, &x, none, factor], "`&mut`");
    refuse(args![&mut y, &foreign, none, factor], "another handle");
    assert_eq!(device.usage().launches, 0);
}

#[test]
fn limits_are_errors_and_not_crashes() {
    let device = device();
    let program = program(&device);
    for size in [0, device.properties().max_group_size + 1] {
        assert!(matches!(program.kernel("reverse", size), Err(Error::Unsupported(_))));
    }
    let mut kernel = program.kernel("reverse", 4).unwrap();
    let x = DeviceArray::from_host(&device, &[1u32, 2, 3, 4]).unwrap();
    let too_much_constant = DeviceArray::<u32>::zeros(&device, (16 << 10) + 1).unwrap();
    let mut y = DeviceArray::<u32>::zeros(&device, 4).unwrap();
    // SAFETY: the kernel touches four elements of each array, whatever the number of groups.
    let mut launch = |groups: [usize; 2], x: &DeviceArray<u32>, local| unsafe {
        kernel.launch(groups, args![&mut y, x, Local::<u32>::new(local)])
    };
    assert!(launch([1, 1], &x, 1 << 28).unwrap_err().to_string().contains("local memory"));
    assert!(launch([1, 1], &too_much_constant, 4).unwrap_err().to_string().contains("at most 65536 bytes"));
    assert!(launch([1, 1 << 16], &x, 4).unwrap_err().to_string().contains("work-groups"));
    launch([0, 1], &x, 4).unwrap();
    launch([1, 1], &x, 4).unwrap();
    assert_eq!((y.to_vec().unwrap(), device.usage().launches), (vec![4, 3, 2, 1], 1));
    assert!(index_u32(1 << 31, "the length").unwrap_err().to_string().contains("the length is 2147483648"));
}

#[test]
fn threads_share_one_build_of_a_program() {
    let device = device();
    std::thread::scope(|scope| (0..8).for_each(|_| drop(scope.spawn(|| drop(program(&device))))));
    assert_eq!(device.usage().programs_built, 1);
    device.program(&Source::new(&[KERNELS]).define("UNUSED", true)).unwrap();
    assert_eq!(device.usage().programs_built, 2);
}

#[test]
fn a_compile_error_names_the_file_the_line_and_the_options() {
    let broken = SourceFile { name: "cl/tests/broken.cl", text: "kernel void broken() {\n\n  undeclared = 1;\n}" };
    let result = device().program(&Source::new(&[broken]).define("CHUNK", 64));
    let Err(Error::Compile { file, options, log }) = result else { panic!("expected a compile error") };
    assert_eq!(file, "cl/tests/broken.cl");
    assert!(options.contains("-D CHUNK=64") && log.contains("cl/tests/broken.cl:3"), "{options}\n{log}");
}

#[test]
fn what_a_program_cannot_have_is_refused_before_the_build() {
    let too_large = device().program(&Source::new(&[KERNELS]).define("CHUNK", 1usize << 31));
    assert!(matches!(too_large, Err(Error::Unsupported(message)) if message.contains("CHUNK")));

    let single_only = Properties { has_f64: false, ..Properties::default() };
    Source::new(&[KERNELS]).ensure_supported(&single_only).unwrap();
    let refusal = Source::new(&[KERNELS]).real::<f64>().ensure_supported(&single_only);
    assert!(matches!(refusal, Err(Error::Unsupported(message)) if message.contains("use f32")));
}

#[test]
fn unknown_statuses_and_panics_in_ocl_become_errors() {
    assert!(matches!(check(-71, "testing"), Err(Error::OpenCl { status: Some(-71), .. })));
    assert!(matches!(check(-4, "testing"), Err(Error::OutOfMemory(_))));
    let status = -1002;
    let caught = guarded::<()>("testing", || panic!("Invalid error code: '{status}'"));
    assert!(caught.unwrap_err().to_string().contains("-1002"));

    struct FailsToRelease;
    impl Drop for FailsToRelease {
        fn drop(&mut self) {
            panic!("release failed");
        }
    }
    assert!(std::panic::catch_unwind(|| drop(Owned::new(FailsToRelease))).is_ok());
}

#[test]
fn a_readback_keeps_the_values_of_its_moment_and_can_be_dropped_in_flight() {
    let device = device();
    let values: Vec<u32> = (0..1 << 16).collect();
    let mut array = DeviceArray::from_host(&device, &values).unwrap();
    let mut readback = Readback::new(&device, values.len() - 1).unwrap();
    assert_eq!(readback.read(array.memory(), 5..8).unwrap(), [5, 6, 7]);
    assert!(readback.read(array.memory(), 3..3).unwrap().is_empty());
    assert!(readback.read(array.memory(), 0..values.len()).is_err());
    assert!(readback.read(array.memory(), values.len()..values.len() + 1).is_err());

    readback.start(array.memory(), 1..values.len()).unwrap();
    array.memory_mut().clear().unwrap();
    assert_eq!(readback.wait().unwrap(), &values[1..]);
    readback.start(array.memory(), 1..values.len()).unwrap();
    drop((readback, array));
    device.finish().unwrap();
}
