//! Tries an unfamiliar runtime's compiler on known answers, before any of the library's kernels is trusted to it.

use super::limits::with_largest_group;
use super::source::Source;
use crate::driver::array::owned::DeviceArray;
use crate::driver::device::handle::Device;
use crate::driver::runtime::lock;
use crate::{Error, Result};

const ITERATIONS: u32 = 70_000;

/// What is at fault if an answer of `cl/driver/check_compiler.cl` is wrong.
const FAULTS: [&str; 4] =
    ["loses copies of structs", "ends long loops early", "regroups sums of floats", "ignores barriers"];

impl Device {
    /// Runs a small kernel that faulty compilers are known to get wrong. A wrong answer is [`Error::Unsupported`].
    ///
    /// The library calls this before its first kernel, on a runtime that it has not been tested on.
    pub fn check_compiler(&self) -> Result<()> {
        self.refuse_for(&self.compiler_faults(source())?)
    }

    /// For `clathra selftest`: lets the library's kernels run whatever `check_compiler` finds.
    #[doc(hidden)]
    pub fn skip_compiler_check(&self) {
        *lock(&self.shared.compiler_faults) = Some(Vec::new());
    }

    pub(super) fn ensure_sound_compiler(&self) -> Result<()> {
        let mut known = lock(&self.shared.compiler_faults);
        match &*known {
            Some(faults) => self.refuse_for(faults),
            None => self.refuse_for(known.insert(self.compiler_faults(source())?)),
        }
    }

    fn compiler_faults(&self, source: Source) -> Result<Vec<&'static str>> {
        let answers = with_largest_group(self.properties().group_size(128), |items| {
            let program = self.compile_unit(source.clone().define("GROUP_SIZE", items).unit(self.properties())?)?;
            let mut answers = DeviceArray::<u32>::zeros(self, FAULTS.len() * items)?;
            // SAFETY: each work-item of the one work-group writes four answers.
            unsafe { program.kernel("check_compiler", items)?.launch(1, args![&mut answers, 1u32]) }?;
            answers.to_vec()
        })?;
        let last = (answers.len() / FAULTS.len() - 1) as u32;
        let expected = |item: u32| [1234, if item == 0 { 3u32.wrapping_pow(ITERATIONS) } else { 1 }, 1, last - item];
        let is_wrong =
            |check: usize| answers.chunks(FAULTS.len()).zip(0..).any(|(own, item)| own[check] != expected(item)[check]);
        Ok((0..FAULTS.len()).filter(|&check| is_wrong(check)).map(|check| FAULTS[check]).collect())
    }

    fn refuse_for(&self, faults: &[&str]) -> Result<()> {
        if faults.is_empty() {
            return Ok(());
        }
        let (platform, version) = (&self.properties().platform, &self.properties().driver_version);
        let remedy = if platform == "rusticl" { "Update Mesa (26.1 passes this check)" } else { "Update the driver" };
        Err(Error::Unsupported(format!(
            "{} would give wrong results: its compiler, {platform} {version}, {}. {remedy}, or choose another device \
             with CLATHRA_DEVICE",
            self.name(),
            faults.join(" and "),
        )))
    }
}

fn source() -> Source {
    Source::built_in(&[cl_file!("driver/check_compiler.cl")]).define("ITERATIONS", ITERATIONS)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_planted_fault_is_named() {
        let device = Device::best().unwrap();
        let plant = |right: &str, wrong: &str| {
            let mut file = cl_file!("driver/check_compiler.cl");
            assert!(file.text.contains(right));
            file.text = file.text.replace(right, wrong).into();
            device.compiler_faults(Source::built_in(&[file]).define("ITERATIONS", ITERATIONS)).unwrap()
        };
        assert_eq!(plant("pairs[0].tens", "pairs[1].tens"), [FAULTS[0]]);
        assert_eq!(plant("one * ITERATIONS", "65535"), [FAULTS[1]]);
        assert_eq!(plant("(large + small) - large", "small"), [FAULTS[2]]);
        assert_eq!(plant("GROUP_SIZE - 1 - item", "item"), [FAULTS[3]]);
    }

    #[test]
    fn a_faulty_compiler_is_refused_for_the_librarys_kernels_only() {
        let device = Device::best().unwrap().reopen().unwrap();
        *lock(&device.shared.compiler_faults) = None;
        let built_in = Source::built_in(&[]);
        for _ in 0..2 {
            device.compile(&built_in).unwrap();
            assert_eq!(device.usage().launches, 1);
        }
        *lock(&device.shared.compiler_faults) = Some(vec![FAULTS[0]]);
        let message = device.compile(&built_in).unwrap_err().to_string();
        assert!(message.contains(FAULTS[0]) && message.contains("CLATHRA_DEVICE"), "{message}");
        device.compile(&Source::new("own.cl", "kernel void own(global int* y) {}")).unwrap();
    }
}
