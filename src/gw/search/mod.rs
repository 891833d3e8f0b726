//! From segments and a bank of templates to triggers.

mod algorithm;
mod launch;
mod loaded;
mod normalization;
mod plan;
mod settings;
mod trigger;

pub use algorithm::search;
pub use settings::{BankSize, Search};
pub use trigger::{Trigger, newsnr};
