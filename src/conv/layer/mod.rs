//! What a layer is: its settings, types, filters and sizes.

pub(crate) mod activation;
pub(crate) mod arithmetic;
pub(crate) mod axes;
pub(crate) mod filters;
pub(crate) mod geometry;
pub(crate) mod input;
pub(crate) mod number;
pub(crate) mod settings;
