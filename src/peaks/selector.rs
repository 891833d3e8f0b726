//! Launches the kernel that applies a mode's rule, and fetches the triggers.

use num_complex::Complex32;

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
    pub(crate) triggers: TriggerList,
}

pub(super) fn select_source() -> Source {
    Source::built_in(&[POWER, SERIES, cl_file!("peaks/select.cl")])
}

impl Selector {
    pub(crate) fn new(device: &Device, mode: Mode, team: usize) -> Result<Self> {
        let name = if mode == Mode::Threshold { "select_loud" } else { "select_peaks" };
        let kernel = device.compile(&select_source())?.loose_kernel(name)?;
        Ok(Self { kernel, mode, team, is_fused: false, triggers: TriggerList::new(device)? })
    }

    /// For the plan with one launch, in work-groups of `team`.
    pub(super) fn fused(device: &Device, mode: Mode, team: usize) -> Result<Self> {
        ensure_supported!(needs_only_neighbours(mode), "a plan with one launch cannot apply mode {mode}");
        let source = select_source().append(TEAMS).append(cl_file!("peaks/select_blocks.cl"));
        let source = source.define("TEAM", team).define("CHUNK", team.saturating_mul(SAMPLES_PER_ITEM));
        let kernel = device.compile(&source)?.kernel("select_blocks", team)?;
        Ok(Self { kernel, mode, team, is_fused: true, triggers: TriggerList::new(device)? })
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
        let Self { kernel, triggers, is_fused, .. } = self;
        let (items, mode_or_team) = match self.mode {
            Mode::Threshold => (layout.chunks() * self.team, self.team as u32),
            mode => ((layout.rows * layout.blocks) as usize, mode as u32),
        };
        if !*is_fused {
            // These kernels count from 0. A scan has reset the count, and without one the host must.
            triggers.count = peaks.map(|_| 0);
        }
        // SAFETY: the caller's promise, and the kernels store no more than `capacity` records.
        triggers.collect(|list, capacity, count| unsafe {
            if *is_fused {
                kernel.launch(items, args![list, capacity, count, series, layout, each, common, mode_or_team])
            } else {
                kernel.launch_items(items, args![list, capacity, peaks, series, layout, each, common, mode_or_team])
            }
        })
    }
}
