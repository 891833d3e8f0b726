//! Time series and frequency series: plain `.npy` arrays, or the columns that PyCBC's `save` writes as `.npy` or text.

mod axis;
mod frequency;
mod samples;
mod text;
mod time;

pub use frequency::{FrequencySeries, common_delta_f, read_frequency_series};
pub use time::{TimeSeries, read_batch, read_time_series};
