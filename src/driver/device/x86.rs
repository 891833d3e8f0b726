//! The x86 instructions that kernels may use on the host's processor. A device's name does not tell them, and an
//! instruction that the processor lacks kills the process.

/// The extensions for integer dot products, by Linux's names.
#[cfg(target_arch = "x86_64")]
pub(super) fn extensions() -> Vec<String> {
    use std::arch::is_x86_feature_detected as has;
    use std::arch::x86_64::__cpuid_count;

    // SAFETY: every processor with AVX2 has leaf 7. Rust 1.88's macro does not know this extension.
    #[allow(unused_unsafe, reason = "later versions of Rust declare the call safe")]
    let has_avx_vnni = has!("avx2") && unsafe { __cpuid_count(7, 0).eax >= 1 && __cpuid_count(7, 1).eax >> 4 & 1 == 1 };
    let found = [
        ("avx2", has!("avx2")),
        ("avx512bw", has!("avx512bw") && has!("avx512vl")),
        ("avx512_vnni", has!("avx512vnni") && has!("avx512vl")),
        ("avx_vnni", has_avx_vnni),
    ];
    found.into_iter().filter(|&(_, is_there)| is_there).map(|(name, _)| name.into()).collect()
}

#[cfg(not(target_arch = "x86_64"))]
pub(super) fn extensions() -> Vec<String> {
    Vec::new()
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    #[test]
    fn the_extensions_are_among_those_that_linux_lists() {
        let listed = std::fs::read_to_string("/proc/cpuinfo").unwrap();
        let (found, is_listed) = (super::extensions(), |name: &str| listed.split_whitespace().any(|flag| flag == name));
        assert!(found.iter().all(|name| is_listed(name)), "{found:?}");
        assert_eq!(found.contains(&"avx2".into()), is_listed("avx2"));
    }
}
