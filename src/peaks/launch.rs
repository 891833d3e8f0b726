//! The peak finder's kernels and arrays.

use num_complex::Complex32;

use super::settings::Problem;
use super::trigger_list::TriggerList;
use super::{Mode, Plan, Trigger};
use crate::driver::{AnyInput, Kernel, Source, SourceFile, Staging, index_u32};
use crate::{Device, DeviceArray, Result};

const SERIES: SourceFile = cl_file!("peaks/series.h");
/// A CPU work-item reads about this many samples, so that starting it costs little.
const ITEM_SAMPLES: usize = 1 << 14;

/// `Layout` of `cl/peaks/series.h`.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[repr(C)]
struct Layout {
    rows: u32,
    row_length: u32,
    start: u32,
    length: u32,
    window: u32,
    blocks: u32,
    chunks_per_block: u32,
    chunk_length: u32,
}
device_struct!(Layout);

/// The first pass, which finds each chunk's peak.
struct Scan {
    kernel: Kernel,
    groups: usize,
    /// A power and an index for each chunk.
    peaks: DeviceArray<u64>,
}

pub struct Workspace {
    layout: Layout,
    scan: Option<Scan>,
    select: Kernel,
    select_items: usize,
    /// The last argument of the second pass: the mode, or the team of `select_loud`.
    select_detail: u32,
    series: Staging<Complex32>,
    limits: DeviceArray<f32>,
    uploaded_limits: Vec<f32>,
    triggers: TriggerList,
}

pub(super) fn select_source() -> Source {
    Source::built_in(&[SERIES, cl_file!("peaks/select.cl")])
}

impl Workspace {
    pub(super) fn new(device: &Device, problem: &Problem, plan: &Plan) -> Result<Self> {
        let (chunk, team) = match *plan {
            Plan::Teams { chunk, team, .. } => (chunk, team.min(32)),
            Plan::Vectors { chunk } => (chunk, 1),
            Plan::Direct => (problem.window, 1),
        };
        ensure_supported!(chunk > 0 && team > 0, "plan `{plan}` has no room for a sample");
        let blocks = problem.range.len().div_ceil(problem.window);
        let chunks_per_block = problem.window.div_ceil(chunk);
        let all_chunks = (problem.rows * blocks).saturating_mul(chunks_per_block);
        let chunks = index_u32(all_chunks, "the number of windows in the batch")? as usize;
        // `Problem` checked the sizes that these come from.
        let layout = Layout {
            rows: problem.rows as u32,
            row_length: problem.row_length as u32,
            start: problem.range.start as u32,
            length: problem.range.len() as u32,
            window: problem.window as u32,
            blocks: blocks as u32,
            chunks_per_block: chunks_per_block as u32,
            chunk_length: problem.window.div_ceil(chunks_per_block) as u32,
        };

        let (name, items, select_detail) = match problem.mode {
            Mode::Threshold => ("select_loud", chunks * team, team as u32),
            Mode::Symmetric => ("select_peaks", problem.rows * blocks, 0),
            Mode::SymmetricKeepTies => ("select_peaks", problem.rows * blocks, 1),
            Mode::WindowMax => ("select_peaks", problem.rows * blocks, 2),
            Mode::Distance => ("select_peaks", problem.rows * blocks, 3),
            Mode::Findchirp => ("select_peaks", problem.rows * blocks, 4),
        };
        let group_size = device.properties().group_size(128);
        Ok(Self {
            layout,
            scan: Scan::new(device, plan, chunks)?,
            select: device.compile(&select_source())?.kernel(name, group_size)?,
            select_items: items,
            select_detail,
            limits: DeviceArray::uninit(device, problem.rows)?,
            uploaded_limits: Vec::new(),
            triggers: TriggerList::new(device)?,
            series: Staging::new(device, &[problem.rows, problem.row_length])?,
        })
    }

    /// `limits` holds one squared threshold for all rows, or one for each.
    pub(super) fn run(&mut self, series: AnyInput<'_, Complex32>, limits: &[f32]) -> Result<Vec<Trigger>> {
        let layout = self.layout;
        let shape = [layout.rows as usize, layout.row_length as usize];
        let is_single = layout.rows == 1 && series.shape().len() == 1;
        let series = self.series.on_device(series, &shape[usize::from(is_single)..], "the series")?;
        if self.select_items == 0 {
            return Ok(Vec::new());
        }
        let per_row = limits.len() > 1;
        if per_row && limits != self.uploaded_limits {
            self.limits.assign(limits)?;
            limits.clone_into(&mut self.uploaded_limits);
        }
        let (limits, limit) = (per_row.then_some(&self.limits), limits[0]);

        self.triggers.collect(|list, capacity| {
            match &mut self.scan {
                // SAFETY: the series has the layout's shape, and `peaks` has an entry for each of its chunks.
                Some(Scan { kernel, groups, peaks }) => unsafe {
                    kernel.launch(*groups, args![peaks, &mut *list, series, layout, limits, limit])?;
                },
                None => list.memory_mut().write_at(0, &[0; 4])?,
            }
            let peaks = self.scan.as_ref().map(|scan| &scan.peaks);
            let arguments = args![list, capacity, peaks, series, layout, limits, limit, self.select_detail];
            // SAFETY: as above, and the kernel stores no more than `capacity` records.
            unsafe { self.select.launch_items(self.select_items, arguments) }
        })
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
                let source = Source::built_in(&[SERIES, cl_file!("peaks/scan_teams.cl")])
                    .define("CHUNK", chunk)
                    .define("TEAM", team)
                    .define("GROUP_SIZE", group_size);
                (device.compile(&source)?.kernel("scan_teams", group_size)?, group_size / team)
            }
            Plan::Vectors { chunk } => {
                let source =
                    Source::built_in(&[cl_file!("common/vector.h"), SERIES, cl_file!("peaks/scan_vectors.cl")])
                        .define("CHUNK", chunk)
                        .define("WIDTH", 16)
                        .define("ITEM_SAMPLES", ITEM_SAMPLES);
                (device.compile(&source)?.kernel("scan_vectors", 1)?, ITEM_SAMPLES.div_ceil(chunk))
            }
            Plan::Direct => return Ok(None),
        };
        Ok(Some(Self {
            kernel,
            groups: chunks.div_ceil(chunks_per_group),
            peaks: DeviceArray::uninit(device, chunks)?,
        }))
    }
}
