//! Launches the kernel that applies a mode's rule, and fetches the triggers.

use num_complex::Complex32;

use super::findchirp::{FAN_BITS, Survivors, longest_walk};
use super::layout::Layout;
use super::plan::{SAMPLES_PER_ITEM, needs_only_neighbours};
use super::settings::Mode;
use super::trigger_list::{Trigger, TriggerList};
use crate::driver::{Kernel, Memory, Source, SourceFile};
use crate::{Device, DeviceArray, Result};

pub(crate) const POWER: SourceFile = cl_file!("peaks/power.h");
pub(crate) const SERIES: SourceFile = cl_file!("peaks/series.h");
pub(super) const TEAMS: SourceFile = cl_file!("peaks/teams.h");

pub(crate) struct Selector {
    kernel: Kernel,
    mode: Mode,
    /// The work-items that share a chunk in [`Mode::Threshold`].
    team: usize,
    /// Whether the kernel is `select_blocks`, which does its own scan.
    is_fused: bool,
    /// Only in [`Mode::Findchirp`], for when `kernel` gives up.
    survivors: Option<Survivors>,
    pub(crate) triggers: TriggerList,
}

pub(super) fn select_source(mode: Mode) -> Source {
    let source = Source::built_in(&[POWER, SERIES, cl_file!("peaks/select.cl")]);
    match mode {
        Mode::Findchirp => source.append(cl_file!("peaks/findchirp.cl")).define("FAN_BITS", FAN_BITS),
        _ => source,
    }
}

impl Selector {
    pub(crate) fn new(device: &Device, mode: Mode, team: usize) -> Result<Self> {
        let name = if mode == Mode::Threshold { "select_loud" } else { "select_peaks" };
        let program = device.compile(&select_source(mode))?;
        let kernel = program.loose_kernel(name)?;
        let survivors = (mode == Mode::Findchirp).then(|| Survivors::new(&program)).transpose()?;
        Ok(Self { kernel, mode, team, is_fused: false, survivors, triggers: TriggerList::new(device)? })
    }

    /// For the plan with one launch, in work-groups of `team`.
    pub(super) fn fused(device: &Device, mode: Mode, team: usize) -> Result<Self> {
        ensure_supported!(needs_only_neighbours(mode), "a plan with one launch cannot apply mode {mode}");
        let source = select_source(mode).append(TEAMS).append(cl_file!("peaks/select_blocks.cl"));
        let source = source.define("TEAM", team).define("CHUNK", team.saturating_mul(SAMPLES_PER_ITEM));
        let kernel = device.compile(&source)?.kernel("select_blocks", team)?;
        Ok(Self { kernel, mode, team, is_fused: true, survivors: None, triggers: TriggerList::new(device)? })
    }

    /// `peaks` is the result of a scan, if one ran. `each` has each row's squared threshold, unless all have `common`.
    ///
    /// # Safety
    /// `series` and `each` have the layout's rows, and `peaks` has an entry for each of its chunks.
    pub(crate) unsafe fn collect(
        &mut self,
        layout: Layout,
        series: &Memory<Complex32>,
        peaks: Option<&DeviceArray<u64>>,
        (each, common): (Option<&DeviceArray<u32>>, u32),
    ) -> Result<Vec<Trigger>> {
        let Self { kernel, triggers, is_fused, survivors, .. } = self;
        let (blocks, mode, team) = ((layout.rows * layout.blocks) as usize, self.mode as u32, self.team as u32);
        let longest = longest_walk(kernel.device().properties(), layout);
        if !*is_fused {
            // These kernels count from 0. A scan has reset the count, and without one the host must.
            triggers.count = peaks.map(|_| 0);
        }
        // SAFETY: the caller's promise, and the kernels store no more than `capacity` records.
        let found = triggers.collect(|list, capacity, count| unsafe {
            if *is_fused {
                kernel.launch(blocks, args![list, capacity, count, series, layout, each, common, mode])
            } else if self.mode == Mode::Threshold {
                let items = layout.chunks() * self.team;
                kernel.launch_items(items, args![list, capacity, peaks, series, layout, each, common, team])
            } else {
                kernel.launch_items(blocks, args![list, capacity, peaks, series, layout, each, common, mode, longest])
            }
        })?;
        match survivors {
            // SAFETY: the caller's promise.
            Some(survivors) if triggers.is_unfinished => unsafe {
                survivors.collect(triggers, layout, series, peaks, (each, common))
            },
            _ => Ok(found),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Properties;
    use crate::peaks::layout::Problem;
    use crate::peaks::settings::Shape;

    #[test]
    fn findchirp_reads_no_quiet_chunk_and_takes_any_layout() {
        let best = Device::best().unwrap();
        let device = best.imitate(&Properties { compute_units: 1 << 24, ..best.properties().clone() }).unwrap();
        let mut selector = Selector::new(&device, Mode::Findchirp, 1).unwrap();
        // Blocks have four chunks. Every third chunk is quiet but holds a stale 9, and the others hold 1.
        let (window, chunk, power_of_one) = (40, 10, 255 << 23);
        for (rows, blocks, start) in [(1, 40, 0), (3, 1100, 7), (2, 20, 3)] {
            let (length, is_loud) = (blocks * window, |index: usize| !(index / chunk).is_multiple_of(3));
            let shape = Shape::new(start + length, window).rows(rows).range(start..start + length);
            let layout = Problem::new(Mode::Findchirp, shape).unwrap().layout(chunk).unwrap();
            let sample = |index: usize| if index >= start && is_loud(index - start) { 1.0 } else { 9.0 };
            let series = Vec::from_iter((0..start + length).map(|index| Complex32::new(sample(index), 0.0)));
            let peak = |index: usize| if is_loud(index) { (index as u64) << 32 | power_of_one } else { 0 };
            let peaks = Vec::from_iter((0..length).step_by(chunk).map(peak));
            let series = DeviceArray::from_host(&device, &series.repeat(rows)).unwrap();
            let peaks = DeviceArray::from_host(&device, &peaks.repeat(rows)).unwrap();
            // As a scan does.
            selector.triggers.words.memory_mut().clear().unwrap();
            // SAFETY: both arrays were made for the layout.
            let found = unsafe { selector.collect(layout, series.memory(), Some(&peaks), (None, 0)) }.unwrap();

            let next = |&last: &usize| (last + window + 1..length).find(|&index| is_loud(index));
            let of_row = |row| std::iter::successors(Some(chunk), next).map(move |index| (row, start + index));
            assert!(found.iter().map(|trigger| (trigger.row, trigger.index)).eq((0..rows).flat_map(of_row)));
        }
    }
}
