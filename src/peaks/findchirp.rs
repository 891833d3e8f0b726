//! Launches `cl/peaks/findchirp.cl`, which applies `Findchirp` to a batch whose peaks do not rise for many blocks.

use num_complex::Complex32;

use super::layout::Layout;
use super::trigger_list::{Trigger, TriggerList};
use crate::driver::{Kernel, Memory, Program, index_u32};
use crate::{Device, DeviceArray, Error, Properties, Result};

/// A table composes 2^5 maps. With fewer the tables take more memory, and with more each work-item takes longer.
pub(super) const FAN_BITS: usize = 5;
/// A walk may always visit this many blocks. Even if all noise is loud, under one block in 10^13 starts a longer one.
const SHORT_WALK: usize = 16;
/// On POCL, the kernels here spend about as long on a chunk as a walk does on this many blocks.
const COST_OF_A_CHUNK: usize = 8;
/// The work-items that one compute unit of a GPU runs at once.
const ITEMS_PER_UNIT: usize = 1024;

/// The blocks after which a walk of `cl/peaks/select.cl` gives up. It has then taken about as long as the whole device
/// needs for the batch with the kernels here, so the better of the two ways is at most about twice as fast.
pub(super) fn longest_walk(device: &Properties, layout: Layout) -> u32 {
    let at_once = device.compute_units * if device.is_cpu() { 1 } else { ITEMS_PER_UNIT };
    (COST_OF_A_CHUNK * layout.chunks() / at_once).max(SHORT_WALK).min(layout.blocks as usize) as u32
}

pub(super) struct Survivors {
    mark: Kernel,
    compose: Kernel,
    emit: Kernel,
    /// The bitmap and the tables. Most series never need them, so they are allocated at their first use.
    words: Option<DeviceArray<u32>>,
    maps: Option<DeviceArray<u32>>,
}

impl Survivors {
    pub(super) fn new(program: &Program) -> Result<Self> {
        Ok(Self {
            mark: program.loose_kernel("mark_survivors")?,
            compose: program.loose_kernel("compose_maps")?,
            emit: program.loose_kernel("emit_survivors")?,
            words: None,
            maps: None,
        })
    }

    /// The batch's triggers, after a run that left `triggers` unfinished.
    ///
    /// # Safety
    /// As for `Selector::collect`.
    pub(super) unsafe fn collect(
        &mut self,
        triggers: &mut TriggerList,
        layout: Layout,
        series: &Memory<Complex32>,
        peaks: Option<&DeviceArray<u64>>,
        (each, common): (Option<&DeviceArray<u32>>, u32),
    ) -> Result<Vec<Trigger>> {
        let (rows, last_block) = (layout.rows as usize, layout.blocks as usize - 1);
        let chunk_words = layout.chunk_length as usize / 32 + 1;
        let places = (layout.chunks_per_block as usize - 1) * 32 * chunk_words + layout.chunk_length as usize + 1;
        index_u32(places, "the window, with each chunk rounded up to 32 samples,")?;
        let tables = (1..).map(|level| rows * (last_block >> (FAN_BITS * level))).take_while(|&tables| tables > 0);
        let words = reserve(&mut self.words, series.device(), 2 * layout.chunks() * chunk_words)?;
        let maps = reserve(&mut self.maps, series.device(), tables.clone().sum::<usize>() * places)?;
        // SAFETY: the caller's promise, and both arrays have the sizes that the kernels derive from the layout.
        unsafe {
            self.mark.launch_items(layout.chunks(), args![&mut *words, peaks, series, layout, each, common])?;
            let mut levels = 0u32;
            for count in tables {
                levels += 1;
                self.compose.launch_items(count * places, args![&mut *maps, &*words, layout, levels])?;
            }
            let items = rows * ((last_block >> FAN_BITS) + 1);
            triggers.collect(|list, capacity, _| {
                self.emit.launch_items(items, args![list, capacity, &*maps, &*words, series, layout, levels])
            })
        }
    }
}

/// The array in `slot`, replaced if it is shorter than `length`.
fn reserve<'a>(
    slot: &'a mut Option<DeviceArray<u32>>,
    device: &Device,
    length: usize,
) -> Result<&'a mut DeviceArray<u32>> {
    let kept = slot.take().filter(|array| array.len() >= length);
    let array = kept.map_or_else(|| DeviceArray::uninit(device, length), Ok).map_err(|error| match error {
        Error::OutOfMemory(cause) => Error::OutOfMemory(format!(
            "mode findchirp needs more memory for a series that stays loud and does not rise for many windows, so \
             raise the threshold or search fewer samples at once: {cause}"
        )),
        other => other,
    })?;
    Ok(slot.insert(array))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::DeviceKind;
    use crate::peaks::layout::Problem;
    use crate::peaks::settings::{Mode, Shape};

    fn layout(shape: Shape, chunk: usize) -> Layout {
        Problem::new(Mode::Findchirp, shape).unwrap().layout(chunk).unwrap()
    }

    #[test]
    fn a_walk_gives_up_sooner_on_a_wider_device() {
        let longest = |kind, compute_units, window| {
            let device = Properties { kind, compute_units, ..Properties::default() };
            longest_walk(&device, layout(Shape::new(1 << 24, window), 4096))
        };
        assert_eq!([4096, 1].map(|window| longest(DeviceKind::Gpu, 128, window)), [16, 1024]);
        assert_eq!([2, 64].map(|cores| longest(DeviceKind::Cpu, cores, 4096)), [4096, 512]);
    }
}
