//! Time series and frequency series: plain `.npy` arrays, or the columns that PyCBC's `save` writes as `.npy` or text.

mod axis;
pub(super) mod frequency;
mod samples;
pub(super) mod time;
