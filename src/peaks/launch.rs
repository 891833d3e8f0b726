//! The peak finder's kernels and arrays.

use num_complex::Complex32;

use super::plan::{Plan, SAMPLES_PER_ITEM, needs_only_neighbours};
use super::selector::{Layout, POWER, SERIES, Selector, mode_code, select_source};
use super::settings::Problem;
use super::trigger_list::{Trigger, TriggerList};
use crate::driver::{AnyInput, Kernel, Source, SourceFile, Staging};
use crate::{Device, DeviceArray, Result};

/// A CPU work-item reads about this many samples, so that starting it costs little.
const ITEM_SAMPLES: usize = 1 << 14;

const TEAMS: SourceFile = cl_file!("peaks/teams.h");

enum Passes {
    One { kernel: Kernel, mode: u32, triggers: TriggerList },
    Two(Option<Scan>, Box<Selector>),
}

/// The first pass, which finds each chunk's peak.
struct Scan {
    kernel: Kernel,
    groups: usize,
    /// A power and an index for each chunk.
    peaks: DeviceArray<u64>,
}

/// The scans add to a chunk's length in 32 bits.
const LONGEST_CHUNK: usize = 1 << 24;

pub struct Workspace {
    layout: Layout,
    passes: Passes,
    series: Staging<Complex32>,
    limits: DeviceArray<u32>,
    uploaded_limits: Vec<u32>,
}

impl Workspace {
    pub(super) fn new(device: &Device, problem: &Problem, plan: &Plan) -> Result<Self> {
        let (chunk, team) = match *plan {
            Plan::Teams { chunk, team, .. } => (chunk, team.min(32)),
            Plan::Vectors { chunk } => (chunk, 1),
            Plan::Blocks { group_size } => (problem.window, group_size),
            Plan::Direct => (problem.window, 1),
        };
        let is_countable = chunk <= LONGEST_CHUNK || *plan == Plan::Direct;
        ensure_supported!(chunk > 0 && team > 0 && is_countable, "plan `{plan}` has a size out of range");
        let layout = Layout::new(problem, chunk)?;
        let passes = if let Plan::Blocks { group_size } = *plan {
            ensure_supported!(needs_only_neighbours(problem.mode), "plan `{plan}` cannot take mode {}", problem.mode);
            let source = select_source().append(TEAMS).append(cl_file!("peaks/select_blocks.cl"));
            let source = source.define("TEAM", group_size).define("CHUNK", group_size.saturating_mul(SAMPLES_PER_ITEM));
            let kernel = device.compile(&source)?.kernel("select_blocks", group_size)?;
            let mode = mode_code(problem.mode).unwrap_or_default();
            Passes::One { kernel, mode, triggers: TriggerList::new(device)? }
        } else {
            Passes::Two(Scan::new(device, plan, layout.chunks())?, Selector::new(device, problem.mode, team)?.into())
        };
        Ok(Self {
            layout,
            passes,
            limits: DeviceArray::uninit(device, problem.rows)?,
            uploaded_limits: Vec::new(),
            series: Staging::new(device, &[problem.rows, problem.row_length])?,
        })
    }

    /// `limits` holds one squared threshold for all rows, or one for each.
    pub(super) fn run(&mut self, series: AnyInput<'_, Complex32>, limits: &[u32]) -> Result<Vec<Trigger>> {
        let layout = self.layout;
        let shape = [layout.rows as usize, layout.row_length as usize];
        let is_single = layout.rows == 1 && series.shape().len() == 1;
        let series = self.series.on_device(series, &shape[usize::from(is_single)..], "the series")?;
        if layout.chunks() == 0 {
            return Ok(Vec::new());
        }
        let per_row = limits.len() > 1;
        if per_row && limits != self.uploaded_limits {
            self.limits.assign(limits)?;
            limits.clone_into(&mut self.uploaded_limits);
        }
        let (limits, limit) = (per_row.then_some(&self.limits), limits[0]);
        let (scan, selector) = match &mut self.passes {
            Passes::Two(scan, selector) => (scan, selector),
            Passes::One { kernel, mode, triggers } => {
                // SAFETY: the series has the layout's shape, and the kernel stores no more than `capacity` records.
                return triggers.collect(false, |list, capacity, counted| unsafe {
                    kernel.launch(layout.chunks(), args![list, capacity, counted, series, layout, limits, limit, *mode])
                });
            }
        };
        let list = &mut selector.triggers;
        match scan {
            // SAFETY: the series has the layout's shape, and `peaks` has an entry for each of its chunks.
            Some(Scan { kernel, groups, peaks }) => unsafe {
                kernel.launch(*groups, args![peaks, &mut list.words, series, layout, limits, limit])?;
            },
            None => list.clear()?,
        }
        // SAFETY: as above.
        unsafe { selector.collect(layout, series, scan.as_ref().map(|scan| &scan.peaks), (limits, limit)) }
    }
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
        Ok(Some(Self {
            kernel,
            groups: chunks.div_ceil(chunks_per_group),
            peaks: DeviceArray::uninit(device, chunks)?,
        }))
    }
}
