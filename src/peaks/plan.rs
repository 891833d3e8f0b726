//! Chooses how the series is read.

use std::fmt;

use super::selector::chunk_length;
use super::settings::{Mode, Problem};
use crate::Properties;

/// How the peak finder reads the series. All plans give the same triggers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Plan {
    /// For GPUs: a team of work-items finds the peak of each chunk, and a second kernel applies the mode's rule.
    #[non_exhaustive]
    Teams {
        /// The most samples in a chunk.
        chunk: usize,
        /// Work-items in a team.
        team: usize,
        /// Work-items in a work-group.
        group_size: usize,
    },
    /// For GPUs, where launches take longer than reading: one kernel, with a work-group for each block. It reads the
    /// neighbours of a loud block again, and takes neither `Threshold` nor `Findchirp`.
    #[non_exhaustive]
    Blocks {
        /// Work-items in a work-group.
        group_size: usize,
    },
    /// For CPUs: the two kernels of `Teams`, with vectors in place of teams.
    #[non_exhaustive]
    Vectors {
        /// The most samples in a chunk.
        chunk: usize,
    },
    /// One work-item reads a block and its neighbours. General, and the quickest for the shortest windows.
    Direct,
}

impl fmt::Display for Plan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Teams { chunk, team, group_size } => write!(f, "chunks of {chunk}, teams of {team} in {group_size}"),
            Self::Blocks { group_size } => write!(f, "one launch, groups of {group_size}"),
            Self::Vectors { chunk } => write!(f, "chunks of {chunk}, vectors"),
            Self::Direct => f.write_str("direct"),
        }
    }
}

/// Below this window the chunks' peaks would be half as large as the series.
const SHORTEST_CHUNKED_WINDOW: usize = 4;
/// 32 KiB: a loud chunk is still in a CPU's first cache when it is searched for its index.
const USUAL_CHUNK: usize = 4096;
/// On an H100 these read 3030 GB/s, and 256 work-items of 16 samples 3000.
const GROUP_SIZE: usize = 512;
pub(super) const SAMPLES_PER_ITEM: usize = 8;
/// With a window of 32, teams of 8 read 2650 GB/s there and teams of 4 read 2470.
const SMALLEST_TEAM: usize = 8;
/// Even if all are loud, reading this many samples three times from the cache costs about what a second launch does.
const FEW_SAMPLES: usize = 1 << 21;

/// Whether [`Plan::Blocks`] can apply the mode's rule.
pub(super) fn needs_only_neighbours(mode: Mode) -> bool {
    !matches!(mode, Mode::Threshold | Mode::Findchirp)
}

pub(super) fn candidates(device: &Properties, problem: &Problem) -> Vec<Plan> {
    if problem.window < SHORTEST_CHUNKED_WINDOW {
        return vec![Plan::Direct];
    }
    let chunk = |usual| chunk_length(problem, usual);
    let (group_size, vectors) = (device.group_size(GROUP_SIZE), Plan::Vectors { chunk: chunk(USUAL_CHUNK) });
    let chunk = chunk(group_size * SAMPLES_PER_ITEM);
    let team = (chunk / SAMPLES_PER_ITEM).max(SMALLEST_TEAM).min(chunk).min(group_size);
    // A block must keep a work-group busy, but only for a few rounds of loads.
    let is_small = problem.rows.saturating_mul(problem.range.len()) <= FEW_SAMPLES
        && (32 * SAMPLES_PER_ITEM..=4 * team * SAMPLES_PER_ITEM).contains(&problem.window);
    let blocks = (is_small && needs_only_neighbours(problem.mode)).then_some(Plan::Blocks { group_size: team });
    let mut plans = Vec::from_iter(blocks.into_iter().chain([Plan::Teams { chunk, team, group_size }]));
    plans.insert(if device.is_cpu() { 0 } else { plans.len() }, vectors);
    plans.push(Plan::Direct);
    plans
}
