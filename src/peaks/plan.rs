//! Chooses how the series is read.

use std::fmt;

use super::layout::Problem;
use super::settings::Mode;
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
    /// For small batches on a GPU, where a launch takes longer than the reading: one kernel, with a work-group for each
    /// block. It reads a loud block's neighbours too, and cannot apply `Threshold` or `Findchirp`.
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
    /// One work-item reads a block and its neighbours. The fall-back, and the fastest for the shortest windows.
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

/// With a shorter window, the chunks' peaks would take a third or more of the series' own memory.
const SHORTEST_CHUNKED_WINDOW: usize = 4;
/// 32 KiB: a loud chunk is still in a CPU's L1 cache when its peak's index is looked for.
const USUAL_CHUNK: usize = 4096;
/// On an H100, 512 work-items of 8 samples each read 3030 GB/s, and 256 of 16 samples read 3000.
const GROUP_SIZE: usize = 512;
pub(super) const SAMPLES_PER_ITEM: usize = 8;
/// On an H100 with a window of 32, teams of 8 read 2650 GB/s and teams of 4 read 2470.
const SMALLEST_TEAM: usize = 8;
/// [`Plan::Blocks`] may read each sample three times. For this many, that costs about as much as a second launch.
const FEW_SAMPLES: usize = 1 << 21;

/// Whether [`Plan::Blocks`] can apply the mode's rule.
pub(super) fn needs_only_neighbours(mode: Mode) -> bool {
    !matches!(mode, Mode::Threshold | Mode::Findchirp)
}

pub(super) fn candidates(device: &Properties, problem: &Problem) -> Vec<Plan> {
    let Problem { mode, ref shape } = *problem;
    if shape.window < SHORTEST_CHUNKED_WINDOW {
        return vec![Plan::Direct];
    }
    let (group_size, vectors) =
        (device.group_size(GROUP_SIZE), Plan::Vectors { chunk: problem.chunk_length(USUAL_CHUNK) });
    let chunk = problem.chunk_length(group_size * SAMPLES_PER_ITEM);
    let team = (chunk / SAMPLES_PER_ITEM).max(SMALLEST_TEAM).min(chunk).min(group_size);
    // For one launch, a block must occupy at least 32 work-items, and take at most four rounds of loads.
    let is_small = shape.rows.saturating_mul(shape.range.len()) <= FEW_SAMPLES
        && (32 * SAMPLES_PER_ITEM..=4 * team * SAMPLES_PER_ITEM).contains(&shape.window);
    let blocks = (is_small && needs_only_neighbours(mode)).then_some(Plan::Blocks { group_size: team });
    let mut plans = Vec::from_iter(blocks.into_iter().chain([Plan::Teams { chunk, team, group_size }]));
    plans.insert(if device.is_cpu() { 0 } else { plans.len() }, vectors);
    plans.push(Plan::Direct);
    plans
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::DeviceKind;
    use crate::peaks::Shape;

    fn plans(device: &Properties, mode: Mode, rows: usize, window: usize) -> Vec<Plan> {
        candidates(device, &Problem::new(mode, Shape::new(1 << 20, window).rows(rows)).unwrap())
    }

    fn gpu(max_group_size: usize) -> Properties {
        Properties { max_group_size, ..Properties::default() }
    }

    #[test]
    fn a_gpu_fits_its_teams_to_the_window_and_to_its_work_groups() {
        let best = |max_group_size, window| plans(&gpu(max_group_size), Mode::Symmetric, 256, window)[0];
        assert_eq!(best(1024, 32), Plan::Teams { chunk: 32, team: 8, group_size: 512 });
        assert_eq!(best(1024, 1000), Plan::Teams { chunk: 1024, team: 128, group_size: 512 });
        assert_eq!(best(1024, 1 << 20), Plan::Teams { chunk: 4096, team: 512, group_size: 512 });
        assert_eq!(best(64, 4096), Plan::Teams { chunk: 512, team: 64, group_size: 64 });
        assert_eq!(best(64, 1 << 20), Plan::Teams { chunk: 1024, team: 64, group_size: 64 });
    }

    #[test]
    fn a_gpu_takes_one_launch_for_a_small_batch_if_the_mode_and_window_allow() {
        let has_one_launch =
            |mode, rows, window| matches!(plans(&gpu(1024), mode, rows, window)[0], Plan::Blocks { .. });
        assert!(has_one_launch(Mode::Symmetric, 2, 4096) && !has_one_launch(Mode::Symmetric, 3, 4096));
        assert!(!has_one_launch(Mode::Findchirp, 1, 4096) && !has_one_launch(Mode::Threshold, 1, 4096));
        assert!(!has_one_launch(Mode::Symmetric, 1, 255) && !has_one_launch(Mode::Symmetric, 1, 16_385));
    }

    #[test]
    fn a_cpu_takes_vectors_unless_the_window_is_tiny() {
        let cpu = Properties { kind: DeviceKind::Cpu, ..Properties::default() };
        let long = plans(&cpu, Mode::Symmetric, 256, 1 << 20);
        assert!(matches!(long[..], [Plan::Vectors { chunk: 4096 }, Plan::Teams { .. }, Plan::Direct]), "{long:?}");
        assert_eq!(plans(&cpu, Mode::Symmetric, 1, 4)[0], Plan::Vectors { chunk: 4 });
        assert_eq!(plans(&cpu, Mode::Symmetric, 1, 3), [Plan::Direct]);
    }
}
