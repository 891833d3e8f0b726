//! What the caller says about a file of measured data.

use crate::xray::Crystal;

pub(super) const CHOOSE_COLUMNS: &str = "choose with the option `columns` (--columns)";
pub(super) const CHOOSE_FREE: &str =
    "give the column and the free set's value with the option `free` (--free COLUMN=VALUE)";

/// How to read measured data. Only a file that leaves a doubt needs a choice, and its error says which.
#[derive(Clone, Debug, Default)]
pub struct DataChoice {
    pub(super) crystal: Option<Crystal>,
    pub(super) columns: Option<Vec<String>>,
    pub(super) free: FreeChoice,
}

#[derive(Clone, Debug, Default)]
pub(super) enum FreeChoice {
    #[default]
    Found,
    None,
    Given {
        column: String,
        value: String,
    },
}

impl DataChoice {
    /// Finds the data and the free set.
    pub fn new() -> Self {
        Self::default()
    }

    /// The model's crystal. Data of another cell or group are then an error, as in
    /// [`MeasuredData::check`](crate::io::MeasuredData::check), and it stands in where the file states none.
    #[must_use]
    pub fn crystal(self, crystal: &Crystal) -> Self {
        Self { crystal: Some(crystal.clone()), ..self }
    }

    /// The labels of the data: a value, a value and its sigma, two Friedel mates, or both mates with their sigmas.
    /// `SET/LABEL` names a column of one MTZ data set or mmCIF block.
    #[must_use]
    pub fn columns(self, labels: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { columns: Some(labels.into_iter().map(Into::into).collect()), ..self }
    }

    /// The column of the flags and the value that marks the free set, such as `"FREE", "0"` or `"status", "f"`.
    #[must_use]
    pub fn free(self, column: impl Into<String>, value: impl Into<String>) -> Self {
        Self { free: FreeChoice::Given { column: column.into(), value: value.into() }, ..self }
    }

    /// Puts all reflections in the work set.
    #[must_use]
    pub fn no_free_set(self) -> Self {
        Self { free: FreeChoice::None, ..self }
    }
}
