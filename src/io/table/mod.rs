//! Tables in text, as `numpy.savetxt`, pandas, spreadsheets and people write them.

pub(crate) mod body;
pub(crate) mod decimal;
pub(crate) mod rows;
pub(crate) mod truncation;
