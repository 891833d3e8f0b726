//! Chooses how the series is read.

use std::fmt;

use super::selector::chunk_length;
use super::settings::Problem;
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
    /// For CPUs: the same, with vectors in place of teams.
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
const SAMPLES_PER_ITEM: usize = 8;
/// With a window of 32, teams of 8 read 2650 GB/s there and teams of 4 read 2470.
const SMALLEST_TEAM: usize = 8;

pub(super) fn candidates(device: &Properties, problem: &Problem) -> Vec<Plan> {
    if problem.window < SHORTEST_CHUNKED_WINDOW {
        return vec![Plan::Direct];
    }
    let chunk = |usual| chunk_length(problem, usual);
    let (group_size, vectors) = (device.group_size(GROUP_SIZE), Plan::Vectors { chunk: chunk(USUAL_CHUNK) });
    let chunk = chunk(group_size * SAMPLES_PER_ITEM);
    let team = (chunk / SAMPLES_PER_ITEM).max(SMALLEST_TEAM).min(chunk).min(group_size);
    let teams = Plan::Teams { chunk, team, group_size };
    if device.is_cpu() { vec![vectors, teams, Plan::Direct] } else { vec![teams, vectors, Plan::Direct] }
}
