//! The peak finder's kernels and arrays.

use num_complex::Complex32;

use super::selector::{Layout, SERIES, Selector};
use super::settings::Problem;
use super::{Plan, Trigger};
use crate::driver::{AnyInput, Kernel, Source, Staging};
use crate::{Device, DeviceArray, Result};

/// A CPU work-item reads about this many samples, so that starting it costs little.
const ITEM_SAMPLES: usize = 1 << 14;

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
    scan: Option<Scan>,
    selector: Selector,
    series: Staging<Complex32>,
    limits: DeviceArray<f32>,
    uploaded_limits: Vec<f32>,
}

impl Workspace {
    pub(super) fn new(device: &Device, problem: &Problem, plan: &Plan) -> Result<Self> {
        let (chunk, team) = match *plan {
            Plan::Teams { chunk, team, .. } => (chunk, team.min(32)),
            Plan::Vectors { chunk } => (chunk, 1),
            Plan::Direct => (problem.window, 1),
        };
        let is_countable = chunk <= LONGEST_CHUNK || *plan == Plan::Direct;
        ensure_supported!(chunk > 0 && team > 0 && is_countable, "plan `{plan}` has a size out of range");
        let layout = Layout::new(problem, chunk)?;
        Ok(Self {
            layout,
            scan: Scan::new(device, plan, layout.chunks())?,
            selector: Selector::new(device, problem.mode, team)?,
            limits: DeviceArray::uninit(device, problem.rows)?,
            uploaded_limits: Vec::new(),
            series: Staging::new(device, &[problem.rows, problem.row_length])?,
        })
    }

    /// `limits` holds one squared threshold for all rows, or one for each.
    pub(super) fn run(&mut self, series: AnyInput<'_, Complex32>, limits: &[f32]) -> Result<Vec<Trigger>> {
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
        let (limits, limit, list) = (per_row.then_some(&self.limits), limits[0], &mut self.selector.triggers);
        match &mut self.scan {
            // SAFETY: the series has the layout's shape, and `peaks` has an entry for each of its chunks.
            Some(Scan { kernel, groups, peaks }) => unsafe {
                kernel.launch(*groups, args![peaks, &mut list.words, series, layout, limits, limit])?;
            },
            None => list.clear()?,
        }
        // SAFETY: as above.
        unsafe { self.selector.collect(layout, series, self.scan.as_ref().map(|scan| &scan.peaks), (limits, limit)) }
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
