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

/// Whether `make test-all` runs the tests. They then try every plan, and otherwise only the default one, since a CPU's
/// runtime takes seconds to compile each. A test that is only about other plans has `#[ignore = "for make test-all"]`.
pub fn tries_every_plan() -> bool {
    std::env::var_os("CLATHRA_TEST_ALL").is_some()
}

/// The plans to try, of a list with the default first.
pub fn plans_to_try<P>(mut plans: Vec<P>) -> Vec<P> {
    assert!(!plans.is_empty(), "there is no plan");
    plans.truncate(if tries_every_plan() { usize::MAX } else { 1 });
    plans
}

/// Chooses between two numbers of cases. A GPU compiles quickly, so it gets the many. A CPU does with
/// `CLATHRA_TEST_MANY`.
pub fn few_or_many<T>(few: T, many: T) -> T {
    let is_cpu = device().properties().kind == DeviceKind::Cpu;
    if is_cpu && std::env::var_os("CLATHRA_TEST_MANY").is_none() { few } else { many }
}

/// Whether a plan is tried in every type and size. Oclgrind compiles quickly, and must see them all.
pub fn tries_every_variant() -> bool {
    few_or_many(device().properties().platform == "Oclgrind", true)
}

/// How many plans to try in a precision. Where not all variants are tried, `f32` gets only the default.
pub fn most_plans(bits: u32) -> usize {
    if tries_every_plan() && (bits == 64 || tries_every_variant()) { usize::MAX } else { 1 }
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

/// The variants of `clathra::Error` that tests expect.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Refusal {
    NoDevice,
    Unsupported,
    InvalidInput,
    OutOfMemory,
    Compile,
    NotConverged,
    Breakdown,
    Parse,
    Io,
    OtherRank,
    Callback,
}

/// Requires an error of this variant whose message holds each of `parts`.
#[track_caller]
pub fn assert_refused<T: Debug>(result: clathra::Result<T>, variant: Refusal, parts: &[&str]) {
    let error = result.unwrap_err();
    let (name, message) = (format!("{error:?}"), error.to_string());
    assert!(name.starts_with(&format!("{variant:?}")), "{variant:?} was expected, but the error is {name}");
    assert!(parts.iter().all(|part| message.contains(part)), "`{message}` lacks one of {parts:?}");
}
