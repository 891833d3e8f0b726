//! Unit cells, space groups and lists of reflections.

pub(crate) mod cell;
pub(crate) mod crystal;
pub(crate) mod hall;
pub(crate) mod matrix;
pub(crate) mod operation;
pub(crate) mod reflections;
pub(crate) mod space_group;
pub(crate) mod symbols;
pub(crate) mod unique;
