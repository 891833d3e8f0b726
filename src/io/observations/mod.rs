//! Measured amplitudes and intensities with their free set, from MTZ and structure-factor mmCIF.

mod candidates;
pub(crate) mod choice;
mod cif;
mod flags;
mod labels;
pub(crate) mod measured;
mod mtz;
pub(crate) mod read;
mod selection;
mod table;
