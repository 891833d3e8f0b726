//! From strain to the segments and PSDs that a search loads.

pub(super) mod autogating;
pub(super) mod average;
mod butterworth;
mod checks;
pub(super) mod conditioning;
mod filters;
pub(super) mod gate;
pub(super) mod psd;
mod psd_table;
pub(super) mod segmentation;
pub(super) mod segments;
pub(super) mod source;
pub(super) mod strain;
mod transform;
pub(super) mod truncation;
pub(super) mod welch;

pub use autogating::Autogating;
pub use average::Average;
pub use conditioning::Conditioning;
pub use gate::Gate;
pub use psd::Psd;
pub use segmentation::Segmentation;
pub use segments::{Segment, Segments};
pub use source::PsdSource;
pub use strain::Strain;
pub use truncation::Truncation;
pub use welch::Welch;
