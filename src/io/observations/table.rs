//! Columns of reflection data, in the same form for MTZ and mmCIF.

use crate::xray::{SpaceGroup, UnitCell};

/// An MTZ file, or the reflections of one data set in an mmCIF block.
pub(super) struct Table {
    pub(super) indices: Vec<[i32; 3]>,
    pub(super) space_group: Option<SpaceGroup>,
    pub(super) columns: Vec<Column>,
    /// Whether this is a later block of a wwPDB file, whose data the model was not refined against.
    pub(super) is_supplement: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Kind {
    Amplitude,
    Intensity,
    Sigma,
    Integer,
    /// mmCIF's letters, held as their character codes.
    Status,
    /// The values of these two kinds are not read.
    Phase,
    Other,
}

pub(super) struct Column {
    pub(super) label: String,
    /// The name of its MTZ data set or mmCIF block.
    pub(super) set: String,
    pub(super) cell: Option<UnitCell>,
    pub(super) kind: Kind,
    /// Whether the file says that the column is of one Friedel mate.
    pub(super) is_of_mate: bool,
    /// NaN where one is missing.
    pub(super) values: Vec<f64>,
}

impl Column {
    /// The label, with its set if another column of the file has the same label.
    pub(super) fn name(&self, tables: &[Table]) -> String {
        let namesakes = tables.iter().flat_map(|table| &table.columns).filter(|other| other.label == self.label);
        if namesakes.count() > 1 { format!("{}/{}", self.set, self.label) } else { self.label.clone() }
    }
}

impl Table {
    /// The columns that `LABEL` or `SET/LABEL` can mean. Letter case counts only where it tells columns apart.
    pub(super) fn named(&self, name: &str) -> Vec<&Column> {
        let name = name.trim().replace("_refln.", "");
        let matching = |is_same: fn(&str, &str) -> bool| {
            let is_named = |column: &&Column| {
                is_same(&column.label, &name) || is_same(&format!("{}/{}", column.set, column.label), &name)
            };
            self.columns.iter().filter(is_named).collect::<Vec<_>>()
        };
        let exact = matching(|one, other| one == other);
        if exact.is_empty() { matching(str::eq_ignore_ascii_case) } else { exact }
    }
}

/// The names of all columns, for a message.
pub(super) fn list_columns(tables: &[Table]) -> String {
    let names = tables.iter().flat_map(|table| &table.columns).map(|column| column.name(tables));
    let names = names.collect::<Vec<_>>().join(", ");
    if names.is_empty() { "only indices".into() } else { names }
}
