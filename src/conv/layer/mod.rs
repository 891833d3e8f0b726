//! What a layer is: its settings, types, filters and sizes.

pub(super) mod activation;
pub(super) mod arithmetic;
pub(super) mod axes;
pub(super) mod filters;
pub(super) mod formula;
pub(super) mod geometry;
pub(super) mod input;
pub(super) mod number;
pub(super) mod settings;
