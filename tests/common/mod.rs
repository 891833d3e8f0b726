//! What the tests share. Tests whose names begin with `small_` also run under oclgrind.

#![allow(dead_code, reason = "each test program uses its own part")]

pub mod described;
pub mod random;

use std::fmt::Debug;
use std::sync::OnceLock;

use clathra::{Device, DeviceKind};
use proptest::test_runner::{Config, RngSeed};

/// The device under test. Without one, every test fails. `CLATHRA_TEST_IMITATE` names a GPU for it to imitate.
pub fn device() -> &'static Device {
    static DEVICE: OnceLock<Device> = OnceLock::new();
    DEVICE.get_or_init(|| {
        let device = Device::best().unwrap_or_else(|error| panic!("{error}"));
        let Ok(name) = std::env::var("CLATHRA_TEST_IMITATE") else { return device };
        // With double precision where the hardware has it, since most tests use both.
        let mut gpu = described::described(&name);
        gpu.has_f64 = true;
        device.imitate(&gpu).unwrap()
    })
}

/// Chooses between two numbers of cases. A CPU's runtime takes seconds to compile each, so it gets the few unless
/// `CLATHRA_TEST_ALL` is set.
pub fn few_or_all<T>(few: T, all: T) -> T {
    if device().properties().kind == DeviceKind::Cpu && std::env::var_os("CLATHRA_TEST_ALL").is_none() {
        few
    } else {
        all
    }
}

/// Whether a plan is tried in every type and size. Oclgrind compiles quickly, and must see them all.
pub fn tries_every_variant() -> bool {
    few_or_all(device().properties().platform == "Oclgrind", true)
}

/// How many plans to try in a precision. Where not all are, `f32` gets only the default.
pub fn most_plans(bits: u32) -> usize {
    if bits == 64 || tries_every_variant() { usize::MAX } else { 1 }
}

/// The same cases in every run. `CLATHRA_TEST_SEED` draws others.
pub fn seeded(cases: u32) -> Config {
    let seed = std::env::var("CLATHRA_TEST_SEED").map_or(1, |seed| seed.parse().unwrap());
    Config {
        cases,
        rng_seed: RngSeed::Fixed(seed),
        failure_persistence: None,
        max_shrink_time: 20_000,
        ..Config::default()
    }
}

/// Requires an error whose message holds each of `parts`.
#[track_caller]
pub fn assert_refused<T: Debug>(result: clathra::Result<T>, parts: &[&str]) {
    let message = result.unwrap_err().to_string();
    assert!(parts.iter().all(|part| message.contains(part)), "`{message}` lacks one of {parts:?}");
}
