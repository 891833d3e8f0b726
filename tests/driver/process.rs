//! Start-up and shut-down, each in a fresh process.

#[path = "../common/mod.rs"]
mod common;

use std::process::{Command, Output};

use clathra::conv::Convolution;
use clathra::driver::Source;
use clathra::ndarray::Array4;
use clathra::{Base, Device, DeviceArray, args};

use common::{Refusal, assert_refused};

const DONE: i32 = 42;

/// Runs the calling test again in a new process, where `body` takes the place of this call.
fn run_again(configure: impl FnOnce(&mut Command), body: impl FnOnce()) -> Output {
    const MARK: &str = "CLATHRA_TEST_CHILD";
    if std::env::var_os(MARK).is_some() {
        body();
        std::process::exit(DONE);
    }
    let mut command = Command::new(std::env::current_exe().unwrap());
    command.args([std::thread::current().name().unwrap(), "--exact", "--nocapture"]).env(MARK, "1");
    configure(&mut command);
    command.output().unwrap()
}

fn in_new_process(configure: impl FnOnce(&mut Command), body: impl FnOnce()) {
    let output = run_again(configure, body);
    assert_eq!(output.status.code(), Some(DONE), "{}", String::from_utf8_lossy(&output.stderr));
}

#[test]
fn debugging_names_the_kernel_that_fails() {
    let output = run_again(
        |command| _ = command.env("CLATHRA_DEBUG", "1"),
        || {
            let text = "kernel void sound(global int* y) {} kernel void stray(global int* y) { y[1] = 1; }";
            let program = Device::best().unwrap().compile(&Source::new("stray.cl", text)).unwrap();
            for name in ["sound", "stray", "sound"] {
                // SAFETY: none; the write through a null pointer is the fault under test, in a process of its own.
                let result =
                    unsafe { program.kernel(name, 1).unwrap().launch(1, args![None::<&mut DeviceArray<i32>>]) };
                if let Err(error) = result {
                    return eprintln!("{error}");
                }
            }
        },
    );
    // A GPU gives an error. On a CPU the process dies, after the kernel's name.
    let report = String::from_utf8_lossy(&output.stderr);
    assert!(
        report.lines().rfind(|line| line.contains("kernel `")).is_some_and(|line| line.contains("`stray`")),
        "{report}"
    );
}

#[test]
fn debugging_can_be_turned_on_and_off() {
    let output = run_again(
        |command| _ = command.env_remove("CLATHRA_DEBUG"),
        || {
            let (device, text) = (Device::best().unwrap(), "kernel void named() {} kernel void quiet() {}");
            let program = device.compile(&Source::new("empty.cl", text)).unwrap();
            for (name, is_on) in [("named", true), ("quiet", false)] {
                device.set_debugging(is_on);
                // SAFETY: the kernels do nothing.
                unsafe { program.kernel(name, 1).unwrap().launch(1, args![]) }.unwrap();
            }
        },
    );
    let report = String::from_utf8_lossy(&output.stderr);
    assert!(
        output.status.code() == Some(DONE) && report.contains("`named`") && !report.contains("`quiet`"),
        "{report}"
    );
}

#[test]
fn eight_threads_can_start_opencl_at_once() {
    in_new_process(
        |_| {},
        || {
            let threads: Vec<_> =
                (0..8).map(|_| std::thread::spawn(|| (Device::list().unwrap(), Device::best().unwrap()))).collect();
            let found: Vec<_> = threads.into_iter().map(|thread| thread.join().unwrap()).collect();
            assert!(found.iter().all(|one| *one == found[0]));
        },
    );
}

#[test]
fn the_environment_chooses_the_device() {
    in_new_process(
        |command| _ = command.env("CLATHRA_DEVICE", "no such chip"),
        || assert_refused(Device::best(), Refusal::NoDevice, &["CLATHRA_DEVICE", "no such chip"]),
    );
}

/// It is CUDA's loader that would cut the list short.
#[cfg(target_os = "linux")]
#[test]
fn child_processes_inherit_the_whole_list_of_runtimes() {
    const RUNTIMES: &str = "libpocl.so.2:libnvidia-opencl.so.1";
    in_new_process(
        |command| _ = command.env("OCL_ICD_FILENAMES", RUNTIMES),
        || {
            Device::list().unwrap();
            let inherited = Command::new("printenv").arg("OCL_ICD_FILENAMES").output().unwrap().stdout;
            assert_eq!(inherited.trim_ascii_end(), RUNTIMES.as_bytes());
        },
    );
}

#[cfg(target_os = "linux")]
#[test]
fn a_missing_runtime_is_an_error_that_says_how_to_install_one() {
    let empty = tempfile::tempdir().unwrap();
    in_new_process(
        |command| {
            _ = command
                .env("OCL_ICD_VENDORS", empty.path())
                .env_remove("OCL_ICD_FILENAMES")
                .env_remove("CLATHRA_DEVICE")
        },
        || assert_refused(Device::best(), Refusal::NoDevice, &["no OpenCL runtime", "pocl-opencl-icd"]),
    );
}

#[cfg(target_os = "linux")]
#[test]
fn a_cache_that_cannot_be_written_is_named_unless_a_device_works_anyway() {
    in_new_process(
        |command| _ = command.env("HOME", "/proc/none").env_remove("POCL_CACHE_DIR").env_remove("XDG_CACHE_HOME"),
        // Only POCL needs the cache; a GPU's driver still lists its device.
        || match Device::list() {
            Ok(devices) => assert!(!devices.is_empty()),
            refusal => assert_refused(refusal, Refusal::NoDevice, &["/proc/none", "POCL_CACHE_DIR"]),
        },
    );
}

#[test]
fn exit_right_after_a_first_launch_does_not_crash() {
    let cold_cache = tempfile::tempdir().unwrap();
    in_new_process(
        |command| _ = command.env("POCL_CACHE_DIR", cold_cache.path()),
        || {
            let ones = Array4::<f32>::ones((1, 1, 3, 3));
            let layer = Base::new(&Device::best().unwrap(), Convolution::new()).unwrap().load(&ones).unwrap();
            let input = DeviceArray::from_host(layer.device(), &ones).unwrap();
            let output = layer.run(&input).unwrap();
            assert_eq!(output.shape(), [1, 1, 1, 1]);
            // No destructor gets to wait for the device.
            std::mem::forget(output);
        },
    );
}

#[cfg(unix)]
#[test]
fn a_forked_child_gets_an_error_in_place_of_a_hang() {
    in_new_process(
        |_| {},
        || {
            let array = DeviceArray::from_host(&Device::best().unwrap(), &[1u32]).unwrap();
            let mut status = -1;
            // SAFETY: the child only allocates, which the C library allows after a fork, and then exits at once.
            unsafe {
                let child = libc::fork();
                if child == 0 {
                    let names_fork = |error: clathra::Error| error.to_string().contains("fork");
                    let is_refused = array.to_vec().is_err_and(names_fork) && Device::best().is_err_and(names_fork);
                    drop(array);
                    libc::_exit(i32::from(!is_refused));
                }
                libc::waitpid(child, &mut status, 0);
            }
            assert_eq!((status, array.to_vec().unwrap()), (0, vec![1]));
        },
    );
}

#[test]
fn private_arrays_of_20_mb_in_a_work_group_do_not_crash() {
    in_new_process(
        |_| {},
        || {
            let text = "kernel void table(global int* y) {
                int values[20000];
                for (int i = 0; i < 20000; i++) values[i] = y[get_global_id(0)] + i;
                barrier(CLK_GLOBAL_MEM_FENCE);
                y[get_global_id(0)] = values[y[get_global_id(0)]];
            }";
            let device = Device::best().unwrap();
            let mut y = DeviceArray::from_host(&device, &Vec::from_iter(0..256i32)).unwrap();
            let mut kernel = device.compile(&Source::new("table.cl", text)).unwrap().kernel("table", 256).unwrap();
            // SAFETY: each work-item has one element of y, whose value is below 20,000.
            unsafe { kernel.launch(1, args![&mut y]) }.unwrap();
            assert_eq!(y.to_vec().unwrap(), Vec::from_iter((0..512).step_by(2)));
        },
    );
}

/// Lets this process take `bytes` more of address space, as `ulimit -v` does.
#[cfg(target_os = "linux")]
fn cap_memory(bytes: u64) {
    let status = std::fs::read_to_string("/proc/self/status").unwrap();
    let used: u64 = status.split("VmSize:").nth(1).unwrap().split_whitespace().next().unwrap().parse().unwrap();
    let limit = libc::rlimit { rlim_cur: (used << 10) + bytes, rlim_max: libc::RLIM_INFINITY };
    // SAFETY: the call reads one `rlimit`.
    assert_eq!(unsafe { libc::setrlimit(libc::RLIMIT_AS, &limit) }, 0);
}

#[cfg(target_os = "linux")]
#[test]
fn arrays_past_a_memory_cap_are_refused_and_the_device_still_works() {
    in_new_process(
        |_| {},
        || {
            let device = Device::select("cpu").unwrap();
            DeviceArray::<u8>::zeros(&device, 1).unwrap().to_vec().unwrap();
            cap_memory(300 << 20);
            assert_refused(DeviceArray::<u8>::zeros(&device, 400 << 20), Refusal::OutOfMemory, &["no room", "400 MiB"]);
            // Each of these is too small to be checked beforehand.
            let arrays: Vec<_> = (0..20).map(|_| DeviceArray::<u8>::zeros(&device, 30 << 20)).collect();
            assert!(arrays[0].is_ok() && matches!(arrays[19], Err(clathra::Error::OutOfMemory(_))));
            drop(arrays);
            assert_eq!(DeviceArray::<u8>::zeros(&device, 2).unwrap().to_vec().unwrap(), [0; 2]);
        },
    );
}
