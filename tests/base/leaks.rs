//! Memory over many cycles of load, pin, run and drop. One test, so that nothing else allocates meanwhile.

#![cfg(target_os = "linux")]

#[path = "../common/mod.rs"]
mod common;
#[path = "subjects.rs"]
#[allow(dead_code, reason = "shared with the tests of Base")]
mod subjects;

use subjects::CYCLES;

/// What the runtime holds counts too, and on a CPU that includes the device's memory.
fn resident_bytes() -> usize {
    let status = std::fs::read_to_string("/proc/self/status").unwrap();
    let line = status.lines().find_map(|line| line.strip_prefix("RssAnon:")).unwrap();
    1024 * line.trim().trim_end_matches(" kB").parse::<usize>().unwrap()
}

#[test]
fn ten_thousand_cycles_leak_nothing() {
    let device = common::device();
    let run = |count| CYCLES.iter().cycle().take(count).for_each(|cycle| cycle(device, 2.0, 50).unwrap());
    run(500);
    let (before, programs) = (resident_bytes(), device.usage().programs_built);
    run(10_000);
    let growth = resident_bytes().saturating_sub(before);
    assert_eq!((device.usage().bytes_in_use, device.usage().programs_built), (0, programs));
    assert!(growth < 1 << 20, "{growth} bytes more");
}
