//! Assigns a matrix's long rows to teams of work-items.

use bytemuck::{Pod, Zeroable};

use crate::driver::DeviceStruct;

/// A member of a team takes up to about this many entries.
const ENTRIES_PER_MEMBER: usize = 8;

/// `Teams` of `cl/sparse/product.cl`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Teams {
    first: u32,
    count: u32,
    size: u32,
}

impl DeviceStruct for Teams {}

/// Divides the long rows among work-groups, each split into teams of one size. The rows come in `classes` of falling
/// length, each given as the number of its rows and the most entries that they have.
pub(super) fn teams(classes: &[(usize, usize)], group_size: usize) -> Vec<Teams> {
    let (mut teams, mut first, mut end) = (Vec::new(), 0, 0);
    let rows: usize = classes.iter().map(|class| class.0).sum();
    for &(count, length) in classes {
        let size = length.div_ceil(ENTRIES_PER_MEMBER).next_power_of_two().min(group_size);
        end += count;
        while first < end {
            let count = (group_size / size).min(rows - first);
            teams.push(Teams { first: first as u32, count: count as u32, size: size as u32 });
            first += count;
        }
    }
    teams
}
