//! Reaches the instructions that only NVIDIA's Hopper cards have, such as `wgmma`.
//!
//! NVIDIA's OpenCL compiler targets `sm_90`, which lacks them, and takes no option for `sm_90a`. So a kernel writes
//! each of them as a PTX comment that begins with `//@`. The program's binary is PTX text, which is edited and built
//! again.

const MARK: &str = "//@";
const TARGET: &str = ".target sm_90";
const GROUP_SIZE: &str = ".reqntid";

/// The PTX for `sm_90a`, without its marks, and with all of a compute unit's registers for one work-group. `None` if it
/// is not marked PTX for `sm_90`: a kernel that ran with the instructions still in comments would give wrong results.
pub(super) fn retarget(binary: &[u8]) -> Option<String> {
    let (before, after) = str::from_utf8(binary).ok()?.split_once(TARGET)?;
    let is_whole_name = after.starts_with(|next: char| !next.is_ascii_alphanumeric());
    let edited = after.replace(MARK, "").replace(GROUP_SIZE, &format!(".minnctapersm 1\n{GROUP_SIZE}"));
    (is_whole_name && after.contains(MARK)).then(|| format!("{before}{TARGET}a{edited}"))
}

#[cfg(test)]
mod tests {
    use super::retarget;

    #[test]
    fn only_marked_ptx_for_hopper_is_retargeted() {
        let ptx = |target: &str, mark: &str| {
            format!(
                ".version 9.0\n.target {target}, texmode_independent\n// A comment\n.reqntid 256\n\
                 \t{mark}wgmma.fence;\n\t{mark}x;\n\0"
            )
        };
        assert_eq!(
            retarget(ptx("sm_90", "//@").as_bytes()),
            Some(ptx("sm_90a", "").replace(".req", ".minnctapersm 1\n.req"))
        );
        for other in [ptx("sm_90", "//"), ptx("sm_89", "//@"), ptx("sm_900", "//@"), ptx("sm_90a", "//@")] {
            assert_eq!(retarget(other.as_bytes()), None, "{other}");
        }
        assert_eq!(retarget(b"\x7fELF\xff.target sm_90\n//@"), None);
    }
}
