//! Links against an empty stand-in for the OpenCL loader, so that the package builds on a machine without OpenCL.
//!
//! The module then names `libOpenCL.so.1` as a dependency, and finds its functions there when it is imported.

use std::env;
use std::process::Command;

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    if env::var("CARGO_CFG_TARGET_OS").as_deref() != Ok("linux") {
        return;
    }
    let folder = env::var("OUT_DIR").expect("cargo sets OUT_DIR");
    let stand_in = format!("{folder}/libOpenCL.so");
    let status = Command::new(env::var("RUSTC_LINKER").unwrap_or("cc".into()))
        .args(["-shared", "-Wl,-soname,libOpenCL.so.1", "-x", "c", "/dev/null", "-o", &stand_in])
        .status();
    assert!(status.is_ok_and(|status| status.success()), "the C compiler could not make {stand_in}");
    println!("cargo::rustc-link-search=native={folder}");
    // The linker would drop a library that defines nothing.
    println!("cargo::rustc-link-arg=-Wl,--no-as-needed,{stand_in}");
}
