//! Builds and launches a plan: a scan for each chunk's peak, and then the selection of triggers.

use num_complex::Complex32;

use super::layout::{Layout, Problem};
use super::plan::Plan;
use super::selector::{POWER, SERIES, Selector, TEAMS};
use super::trigger_list::Trigger;
use crate::driver::{AnyInput, Kernel, Source, Staging};
use crate::{Device, DeviceArray, Result};

/// A CPU's work-item reads about this many samples, so that the cost of starting it is small.
const ITEM_SAMPLES: usize = 1 << 14;
/// Keeps the scans' 32-bit indices from overflowing when they step past a chunk's end.
const LONGEST_CHUNK: usize = 1 << 24;

pub struct Workspace {
    layout: Layout,
    /// `None` if the selector reads the samples itself.
    scan: Option<Scan>,
    selector: Selector,
    thresholds: DeviceArray<u32>,
    /// What `thresholds` holds, so that a run with the same ones uploads nothing.
    uploaded_thresholds: Vec<u32>,
    series: Staging<Complex32>,
}

impl Workspace {
    pub(super) fn new(device: &Device, problem: &Problem, plan: &Plan) -> Result<Self> {
        let Problem { mode, ref shape } = *problem;
        let (chunk, team) = match *plan {
            Plan::Teams { chunk, team, .. } => (chunk, team.min(32)),
            Plan::Vectors { chunk } => (chunk, 1),
            Plan::Blocks { group_size } => (shape.window, group_size),
            Plan::Direct => (shape.window, 1),
        };
        let chunk_fits = chunk <= LONGEST_CHUNK || *plan == Plan::Direct;
        ensure_supported!(chunk > 0 && team > 0 && chunk_fits, "plan `{plan}` has a size out of range");
        let layout = problem.layout(chunk)?;
        let new_selector = if matches!(plan, Plan::Blocks { .. }) { Selector::fused } else { Selector::new };
        Ok(Self {
            layout,
            scan: Scan::new(device, plan, layout.chunks())?,
            selector: new_selector(device, mode, team)?,
            thresholds: DeviceArray::uninit(device, shape.rows)?,
            uploaded_thresholds: Vec::new(),
            series: Staging::new(device, &[shape.rows, shape.length])?,
        })
    }

    /// `thresholds` are squared: one for all rows, or one for each.
    pub(super) fn run(&mut self, series: AnyInput<'_, Complex32>, thresholds: &[u32]) -> Result<Vec<Trigger>> {
        let layout = self.layout;
        let shape = [layout.rows as usize, layout.row_length as usize];
        let is_single = layout.rows == 1 && series.shape().len() == 1;
        let series = &*self.series.on_device(series, &shape[usize::from(is_single)..], "the series")?;
        if layout.chunks() == 0 {
            return Ok(Vec::new());
        }
        let is_per_row = thresholds.len() > 1;
        if is_per_row && thresholds != self.uploaded_thresholds {
            self.thresholds.assign(thresholds)?;
            thresholds.clone_into(&mut self.uploaded_thresholds);
        }
        let (each, common) = (is_per_row.then_some(&self.thresholds), thresholds[0]);
        // SAFETY: the series has the layout's shape, and `peaks` has an entry for each of its chunks.
        unsafe {
            if let Some(Scan { kernel, groups, peaks }) = &mut self.scan {
                kernel
                    .launch(*groups, args![peaks, &mut self.selector.triggers.words, series, layout, each, common])?;
            }
            self.selector.collect(layout, series, self.scan.as_ref().map(|scan| &scan.peaks), (each, common))
        }
    }
}

struct Scan {
    kernel: Kernel,
    groups: usize,
    /// The power and the index of each chunk's peak.
    peaks: DeviceArray<u64>,
}

impl Scan {
    fn new(device: &Device, plan: &Plan, chunks: usize) -> Result<Option<Self>> {
        let (kernel, chunks_per_group) = match *plan {
            Plan::Teams { chunk, team, group_size } => {
                ensure_supported!(
                    chunk.is_multiple_of(team) && group_size.is_multiple_of(team),
                    "in plan `{plan}` the team must divide the chunk and the work-group"
                );
                let source = Source::built_in(&[POWER, SERIES, TEAMS, cl_file!("peaks/scan_teams.cl")])
                    .define("CHUNK", chunk)
                    .define("TEAM", team)
                    .define("GROUP_SIZE", group_size);
                (device.compile(&source)?.kernel("scan_teams", group_size)?, group_size / team)
            }
            Plan::Vectors { chunk } => {
                let source =
                    Source::built_in(&[cl_file!("common/vector.h"), POWER, SERIES, cl_file!("peaks/scan_vectors.cl")])
                        .define("CHUNK", chunk)
                        .define("WIDTH", 16)
                        .define("ITEM_SAMPLES", ITEM_SAMPLES);
                (device.compile(&source)?.kernel("scan_vectors", 1)?, ITEM_SAMPLES.div_ceil(chunk))
            }
            Plan::Blocks { .. } | Plan::Direct => return Ok(None),
        };
        let peaks = DeviceArray::uninit(device, chunks)?;
        Ok(Some(Self { kernel, groups: chunks.div_ceil(chunks_per_group), peaks }))
    }
}
