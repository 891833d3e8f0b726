//! Finds the devices of all platforms and chooses among them.

use std::cmp::Reverse;
use std::path::{Path, PathBuf};
use std::ptr::null_mut;
use std::sync::Mutex;

use ocl::ffi;

use super::properties::{DeviceKind, Properties};
use crate::driver::runtime::{fork, lock};
use crate::{Error, Result};

/// Listing devices or making contexts from several threads at once breaks POCL.
pub(crate) static START_UP: Mutex<()> = Mutex::new(());

const RUNTIMES_VARIABLE: &str = "OCL_ICD_FILENAMES";

const INSTALL_HINT: &str = "Install your GPU vendor's driver, or POCL to run on the CPU: \
    `apt install pocl-opencl-icd` (Debian, Ubuntu), `dnf install pocl` (Fedora), `pacman -S pocl` (Arch) \
    or `conda install -c conda-forge pocl`. For Python on an x86 CPU, `pip install \"clathra[cpu]\"` is enough";

/// All devices, in the runtimes' order. Never empty.
pub(crate) fn devices() -> Result<Vec<(ocl::Device, Properties)>> {
    fork::ensure_not_forked()?;
    let _alone = lock(&START_UP);
    // POCL starts its threads when its devices are first listed.
    #[cfg(target_os = "linux")]
    return crate::driver::runtime::stacks::with_large_stacks(list_devices);
    #[cfg(not(target_os = "linux"))]
    list_devices()
}

fn list_devices() -> Result<Vec<(ocl::Device, Properties)>> {
    let runtimes = std::env::var_os(RUNTIMES_VARIABLE);
    // `ocl::Platform::list` sleeps for ten seconds and then panics when there is no runtime.
    // SAFETY: `handles` passes room for as many handles as it states.
    let platforms = handles(|room, list, count| unsafe { ffi::clGetPlatformIDs(room, list, count) });
    // CUDA's loader cuts the list in place at its first separator, so a child process would lose the other runtimes.
    if let Some(runtimes) = runtimes.filter(|whole| std::env::var_os(RUNTIMES_VARIABLE).as_ref() != Some(whole)) {
        // SAFETY: the variable exists, so the C library only swaps one pointer, and frees nothing that a reader holds.
        unsafe { std::env::set_var(RUNTIMES_VARIABLE, runtimes) };
    }
    if platforms.is_empty() {
        return Err(Error::NoDevice(format!("no OpenCL runtime was found. {INSTALL_HINT}")));
    }
    let found: Vec<_> = platforms
        .iter()
        .flat_map(|&platform| {
            // SAFETY: as above, and the platform came from the loader.
            handles(|room, list, count| unsafe {
                ffi::clGetDeviceIDs(platform, ffi::CL_DEVICE_TYPE_ALL, room, list, count)
            })
        })
        // SAFETY: the handle came from the runtime, and root devices are never released.
        .map(|handle| ocl::Device::from(unsafe { ocl::core::DeviceId::from_raw(handle) }))
        .map(|device| (device, Properties::of(device)))
        .collect();
    fork::watch();
    if found.is_empty() {
        let remedy = match unwritable_pocl_cache() {
            Some(cache) => format!(
                "POCL reports none when it cannot write its cache, and {} is not writable: \
                 set POCL_CACHE_DIR to a writable folder",
                cache.display()
            ),
            None => INSTALL_HINT.into(),
        };
        return Err(Error::NoDevice(format!("an OpenCL runtime is installed but reports no device. {remedy}")));
    }
    Ok(found)
}

/// Calls a `clGet*IDs` function twice, for the count and for the list. A failure is an empty list, so that one broken
/// runtime does not hide the others.
fn handles(list: impl Fn(u32, *mut *mut ffi::c_void, *mut u32) -> i32) -> Vec<*mut ffi::c_void> {
    let mut count = 0;
    if list(0, null_mut(), &mut count) != 0 || count == 0 {
        return Vec::new();
    }
    let mut handles = vec![null_mut(); count as usize];
    if list(count, handles.as_mut_ptr(), null_mut()) != 0 {
        handles.clear();
    }
    handles.retain(|handle| !handle.is_null());
    handles
}

fn unwritable_pocl_cache() -> Option<PathBuf> {
    let cache = ["POCL_CACHE_DIR", "XDG_CACHE_HOME", "HOME"].into_iter().find_map(std::env::var_os)?;
    let probe = Path::new(&cache).join(format!(".clathra-probe-{}", std::process::id()));
    let writable = std::fs::write(&probe, []).and_then(|()| std::fs::remove_file(&probe)).is_ok();
    (!writable).then(|| cache.into())
}

/// The index of the best device that matches `spec`: empty, a kind, an index or part of a name. `turn` goes round-robin
/// through the matches that have the best one's kind and runtime, the fastest first.
pub(super) fn choose(devices: &[&Properties], spec: &str, turn: usize) -> Result<usize> {
    let wanted = spec.trim().to_lowercase();
    let index = wanted.parse::<usize>().ok();
    let matches = |&(position, device): &(usize, &&Properties)| match (wanted.as_str(), index) {
        ("gpu" | "cpu" | "accelerator", _) => device.kind.to_string() == wanted,
        // A single digit is an index. A number past the end of the list, such as 4090, is part of a name.
        (_, Some(index)) if index < devices.len().max(10) => position == index,
        _ => [&device.name, &device.platform, &device.vendor].iter().any(|name| name.to_lowercase().contains(&wanted)),
    };
    let mut found: Vec<_> = devices.iter().enumerate().filter(matches).collect();
    found.sort_by_key(|&(_, device)| Reverse(rank(device)));
    let sort = |device: &Properties| (device.kind, device.unified_memory, device.platform.clone());
    let best = found.first().map(|&(_, device)| sort(device));
    found.retain(|&(_, device)| Some(sort(device)) == best);
    found.get(turn % found.len().max(1)).map(|&(index, _)| index).ok_or_else(|| {
        let list: String = devices.iter().enumerate().map(|(index, device)| format!("\n  {index}: {device}")).collect();
        Error::NoDevice(format!("no device matches `{spec}`; give gpu, cpu, an index or part of a name from:{list}"))
    })
}

/// A GPU before a CPU, a card before an integrated GPU, another runtime before POCL on a GPU, then the greater
/// throughput. An accelerator comes last, since it may be an FPGA or its emulator, which take hours to compile.
fn rank(device: &Properties) -> (u8, bool, bool, usize) {
    let kind = match device.kind {
        DeviceKind::Gpu => 2,
        DeviceKind::Cpu => 1,
        DeviceKind::Accelerator => 0,
    };
    (kind, !device.unified_memory, device.is_cpu() || !device.is_pocl(), device.compute_units * device.clock_mhz)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn choice_prefers_a_cpu_to_an_accelerator_and_a_vendor_to_pocl() {
        let device = |platform: &str, kind| Properties { platform: platform.into(), kind, ..Properties::default() };
        let emulator = device("Intel(R) FPGA Emulation Platform for OpenCL(TM)", DeviceKind::Accelerator);
        let cpu = Properties { unified_memory: true, ..device("Intel(R) OpenCL", DeviceKind::Cpu) };
        assert_eq!(["", "intel", "accelerator"].map(|spec| choose(&[&emulator, &cpu], spec, 0).unwrap()), [1, 1, 0]);
        let cards = ["Portable Computing Language", "NVIDIA CUDA"].map(|platform| device(platform, DeviceKind::Gpu));
        assert_eq!([0, 1].map(|turn| choose(&cards.each_ref(), "", turn).unwrap()), [1, 1]);
    }

    #[test]
    fn choice_prefers_a_card_and_follows_the_spec() {
        let device = |name: &str, kind, unified_memory, compute_units| Properties {
            name: name.into(),
            kind,
            unified_memory,
            compute_units,
            ..Properties::default()
        };
        let devices = [
            &device("pthread Xeon", DeviceKind::Cpu, true, 256),
            &device("Intel Iris", DeviceKind::Gpu, true, 96),
            &device("GeForce RTX 4090", DeviceKind::Gpu, false, 64),
            &device("GeForce RTX 4090", DeviceKind::Gpu, false, 64),
        ];
        for (spec, index) in [("", 2), ("GPU", 2), ("cpu", 0), ("3", 3), ("iris", 1), ("4090", 2), (" Xeon ", 0)] {
            assert_eq!(choose(&devices, spec, 0).unwrap(), index, "spec `{spec}`");
        }
        for (spec, indices) in [("", [2, 3, 2]), ("gpu", [2, 3, 2]), ("3", [3; 3]), ("cpu", [0; 3])] {
            assert_eq!([0, 1, 2].map(|turn| choose(&devices, spec, turn).unwrap()), indices, "spec `{spec}`");
        }
        for spec in ["radeon", "4", "accelerator"] {
            let message = choose(&devices, spec, 0).unwrap_err().to_string();
            assert!(message.contains(spec) && message.contains("1: Intel Iris"), "{message}");
        }
    }
}
