//! Measured data with an account of how they were read, and the check that they belong to a model.

use std::collections::BTreeSet;

use crate::Result;
use crate::io::reflections::list::is_isomorphous;
use crate::xray::{Crystal, Observations, Operation, RowCounts, SpaceGroup, UnitCell};

/// What [`read_observations`](crate::io::read_observations) found.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct MeasuredData {
    /// The amplitudes, in the file's indices and order.
    pub observations: Observations,
    /// The cell, if the file states one.
    pub cell: Option<UnitCell>,
    /// The space group, if the file states one.
    pub space_group: Option<SpaceGroup>,
    /// The labels of the data that were taken.
    pub columns: Vec<String>,
    /// The labels of the file's other measured data, in the form that chooses them.
    pub other_columns: Vec<Vec<String>>,
    /// The column and the value that mark the free set, if there is one.
    pub free: Option<(String, String)>,
    /// Whether the columns hold intensities, which were turned into amplitudes.
    pub from_intensities: bool,
    /// The rows that were dropped or merged, by cause.
    pub rows: RowCounts,
    /// The rows with a value that were dropped because mmCIF's `status` is neither `o` nor `f`.
    pub excluded: usize,
    /// The rows with a value but no flag, which are in the work set.
    pub unflagged: usize,
}

impl MeasuredData {
    /// Fails if the model's cell differs from the data's by over 1% or one degree, or if it has another space group.
    /// The origin does not matter, since it changes no amplitude.
    pub fn check(&self, model: &Crystal) -> Result<()> {
        check(self.cell.as_ref(), self.space_group.as_ref(), model)
    }
}

pub(super) fn check(cell: Option<&UnitCell>, group: Option<&SpaceGroup>, model: &Crystal) -> Result<()> {
    let (own_cell, own_group) = (model.cell(), model.space_group());
    let differences = [
        cell.filter(|cell| !is_isomorphous(cell, own_cell))
            .map(|cell| format!("the data have the cell {cell}, but the model has {own_cell}")),
        group
            .filter(|group| !diffract_alike(group, own_group))
            .map(|group| format!("the data have the space group {group}, but the model has {own_group}")),
    ];
    let differences: Vec<_> = differences.into_iter().flatten().collect();
    ensure_input!(
        differences.is_empty(),
        "{}; give the files of one crystal, or reindex the data",
        differences.join(", and ")
    );
    Ok(())
}

/// Whether the two are one group on the same axes, whatever their origins.
fn diffract_alike(one: &SpaceGroup, other: &SpaceGroup) -> bool {
    let rotations = |group: &SpaceGroup| group.operations().iter().map(Operation::rotation).collect::<BTreeSet<_>>();
    let mut low_orders = (0..9 * 9 * 9).map(|n| [n / 81, n / 9 % 9, n % 9].map(|index| index - 4));
    one == other
        || rotations(one) == rotations(other)
            && one.may_be_same_type(other)
            && low_orders.all(|hkl| one.is_absent(hkl) == other.is_absent(hkl))
}
