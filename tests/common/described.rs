//! GPUs that the tests imitate, with limits typical of their kind.

use clathra::Properties;

pub const NAMES: [&str; 3] = ["amd", "intel", "mali"];

pub fn described(name: &str) -> Properties {
    let mut gpu = Properties::default();
    gpu.name = format!("an imitated {name} GPU");
    (gpu.compute_units, gpu.max_group_size, gpu.local_memory_bytes, gpu.has_f64, gpu.vector_width_f32) = match name {
        // Wavefronts of 64 lanes.
        "amd" => (104, 256, 64 << 10, true, 1),
        "intel" => (96, 512, 64 << 10, false, 1),
        "mali" => (4, 64, 16 << 10, false, 4),
        _ => panic!("`{name}` is none of {NAMES:?}"),
    };
    (gpu.max_group_shape, gpu.unified_memory) = ([gpu.max_group_size; 3], name != "amd");
    (gpu.has_subnormals, gpu.has_fma) = (name == "intel", name != "mali");
    gpu
}
