//! Groups a level's nodes into aggregates, and fits the near-null vectors on each. A rank aggregates its own nodes.

use std::sync::Arc;

use super::algebra::Algebra;
use super::level::Level;
use super::near_null::NearNull;
use super::strength::Strength;
use crate::driver::{index_u32, poll_interrupt};
use crate::sparse::pattern::device_pattern::DevicePattern;
use crate::sparse::pattern::kernels::Kernels;
use crate::sparse::pattern::transpose::Transpose;
use crate::sparse::product::device_matrix::DeviceMatrix;
use crate::{DeviceArray, Result, Value};

/// `LARGEST_BLOCK` of `cl/pattern/entries.h`.
const LARGEST_BLOCK: usize = 6;

pub(super) struct Aggregates {
    /// The strong connections that they follow.
    pub(super) graph: Arc<DevicePattern>,
    /// The tentative prolongation's pattern. An aggregate has a column for each near-null vector. A row without strong
    /// connections is in none, and only the smoother acts on it.
    tentative: Arc<DevicePattern>,
    pub(super) members: Transpose,
    node_size: usize,
    /// Whether all entries but zeros counted as strong. Such aggregates are to be as large as can be, and so have no
    /// second set of roots.
    pub(super) is_unfiltered: bool,
    /// Each aggregate's component, if the unknowns have labels.
    pub(super) labels: Option<DeviceArray<u32>>,
    /// Each aggregate's point on a plane grid, if it has one; see `cl/multigrid/aggregate.cl`.
    points: DeviceArray<u32>,
}

impl Aggregates {
    /// `finer` are the aggregates that this level's nodes were made from.
    pub(super) fn new<U: Value>(
        algebra: &Algebra<U>,
        strength: &Strength<'_, U>,
        near_null: &NearNull<U>,
        (level, finer): (&Level<U>, Option<&Self>),
        is_unfiltered: bool,
    ) -> Result<Self> {
        let (kernels, (graph, strengths)) = (&algebra.kernels, strength.graph(is_unfiltered)?);
        // Where the rows' order runs against a flow, every node would become a root.
        let (rows, in_order) = (level.rows(), kernels.group_size == 1 && level.is_hermitian);
        let fine_points = finer.map(|finer| &finer.points);
        let owners = owners(kernels, (&graph, fine_points), &strengths, if is_unfiltered { 1 } else { 2 }, in_order)?;
        index_u32(rows * near_null.vectors, "the number of values in the near-null vectors")?;

        let (mut numbers, mut offsets) = (kernels.array(graph.rows() + 1)?, kernels.array(rows + 1)?);
        let sizes: &[_] = args![rows as u32, near_null.node_size as u32, near_null.vectors as u32];
        // SAFETY: the graph has a row for each node, and each has an owner.
        unsafe { kernels.run("count_members", rows, &[args![&mut numbers, &mut offsets, &owners], sizes].concat()) }?;
        let (count, entries) = (graph.kernels.scan_lengths(&mut numbers)?, graph.kernels.scan_lengths(&mut offsets)?);
        let (mut columns, fine_labels) = (kernels.array(entries)?, near_null.labels.as_ref());
        let mut labels = fine_labels.map(|_| kernels.array(count)).transpose()?;
        let arguments = args![&mut columns, labels.as_mut(), &offsets, &owners, &numbers, fine_labels];
        // SAFETY: as above; each owner is a root, and the arrays have the room that was counted.
        unsafe { kernels.run("list_members", rows, &[arguments, sizes].concat()) }?;
        let (mut points, nodes) = (kernels.array(count)?, graph.rows() as u32);
        let arguments = args![&mut points, fine_points, &owners, &numbers, &graph.offsets, &graph.columns, nodes];
        // SAFETY: as above, and each finer aggregate is a node.
        unsafe { kernels.run("list_points", graph.rows(), arguments) }?;

        let block = (1..=LARGEST_BLOCK).rfind(|&size| near_null.vectors.is_multiple_of(size)).unwrap_or(1);
        let tentative = graph.derive(offsets, columns, (count * near_null.vectors, block));
        let members = Transpose::new(&tentative, tentative.column_count)?;
        Ok(Self { graph, tentative, members, node_size: near_null.node_size, is_unfiltered, labels, points })
    }

    /// Whether they were made for nodes and components like these.
    pub(super) fn suit<U: Value>(&self, near_null: &NearNull<U>) -> bool {
        (self.node_size, self.labels.is_some()) == (near_null.node_size, near_null.labels.is_some())
    }

    pub(super) fn coarse_rows(&self) -> usize {
        self.tentative.column_count
    }

    /// The tentative prolongation, whose orthonormal columns span the near-null vectors on each aggregate, and those
    /// vectors in the next level's own rows.
    pub(super) fn fit<U: Value>(
        &self,
        algebra: &Algebra<U>,
        near_null: &NearNull<U>,
    ) -> Result<(DeviceMatrix<U>, DeviceArray<U>)> {
        let (Transpose { pattern, sources }, vectors) = (&self.members, near_null.vectors);
        let (count, mut coarse) = (self.coarse_rows() / vectors, algebra.kernels.array(self.coarse_rows() * vectors)?);
        let tentative = DeviceMatrix::filled(&self.tentative, |values| {
            let (offsets, columns, fine) = (&pattern.offsets, &pattern.columns, &near_null.values);
            let arguments = args![values, &mut coarse, offsets, columns, sources, fine, count as u32, vectors as u32];
            // SAFETY: each of an aggregate's rows has an entry, and a near-null value, for each vector.
            unsafe { algebra.kernels.run("fit_near_null", pattern.entries().max(count), arguments) }
        })?;
        Ok((tentative, coarse))
    }
}

/// The root of each node's aggregate, from one or two `sets` of roots, as in `cl/multigrid/aggregate.cl`. The roots are
/// chosen `in_order` of the nodes, or else in parallel rounds.
fn owners(
    kernels: &Kernels,
    (graph, points): (&DevicePattern, Option<&DeviceArray<u32>>),
    strengths: &DeviceArray<f32>,
    sets: usize,
    in_order: bool,
) -> Result<DeviceArray<u32>> {
    let (nodes, edges) = (graph.rows(), args![&graph.offsets, &graph.columns] as &[_]);
    let (mut states, mut nearby) = (kernels.array::<u32>(nodes)?, kernels.array::<u32>(nodes)?);
    let join = |owners: Option<&DeviceArray<u32>>,
                roots: Option<&DeviceArray<u32>>,
                has_members: Option<&DeviceArray<u32>>| {
        let mut joined = kernels.array(nodes)?;
        let arguments = [args![&mut joined, owners, roots, has_members], edges, args![strengths, nodes as u32]];
        // SAFETY: see `DevicePattern`; each array has a value for each node, and the strengths one for each entry.
        unsafe { kernels.run("join_aggregates", nodes, &arguments.concat()) }.map(|()| joined)
    };
    let (mut owners, count) = (None, nodes as u32);
    let graph = &[edges, &[&count]].concat()[..];
    for _ in 0..sets {
        // SAFETY: as above.
        unsafe {
            kernels.run(
                "start_roots",
                nodes,
                &[args![&mut states, &mut nearby, owners.as_ref(), points], graph].concat(),
            )
        }?;
        if in_order {
            // SAFETY: as above.
            unsafe { kernels.launch("choose_roots", 1, &[args![&mut states, &mut nearby], graph].concat()) }?;
        } else {
            for round in 1u32.. {
                // SAFETY: as above. In each round at least the greatest priority is decided.
                let [undecided] = unsafe {
                    kernels.run("spread_states", nodes, &[args![&mut nearby, &states], graph].concat())?;
                    kernels.count("decide_roots", nodes, &[args![&mut states, &nearby], graph, args![round]].concat())
                }?;
                if undecided == 0 {
                    break;
                }
            }
        }
        poll_interrupt()?;
        owners = Some(join(owners.as_ref(), Some(&states), None)?);
    }
    let (owners, mut has_members) = (join(owners.as_ref(), None, None)?, nearby);
    has_members.memory_mut().clear()?;
    // SAFETY: an owner is a node.
    unsafe { kernels.run("mark_joined", nodes, args![&mut has_members, &owners, count]) }?;
    join(Some(&owners), None, Some(&has_members))
}
