//! A node's attributes. Each is taken once, so that those left over are the ones that nothing implements.

use std::collections::BTreeMap;

use ndarray::{arr0, arr1};

use super::tensor::Tensor;
use crate::dynamic::DataType;

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Attribute {
    Float(f32),
    Integer(i64),
    Text(String),
    Floats(Vec<f32>),
    Integers(Vec<i64>),
    Tensor(Tensor),
    /// Says what it is.
    Unsupported(String),
}

/// No size in an attribute may be larger, so that sums and products of a few cannot overflow.
const LARGEST_SIZE: i64 = 1 << 24;

pub(super) struct Attributes {
    left: BTreeMap<String, Attribute>,
    faults: Vec<String>,
}

impl Attributes {
    pub(super) fn new(all: Vec<(String, Attribute)>) -> Self {
        Self { left: all.into_iter().collect(), faults: Vec::new() }
    }

    /// What is not supported, as phrases.
    pub(super) fn into_faults(self) -> Vec<String> {
        self.faults.into_iter().chain(self.left.into_keys().map(|name| format!("the attribute {name}"))).collect()
    }

    pub(super) fn refuse(&mut self, what: impl Into<String>) {
        self.faults.push(what.into());
    }

    /// For an attribute that changes nothing in what is supported.
    pub(super) fn ignore(&mut self, name: &str) {
        self.left.remove(name);
    }

    pub(super) fn require(&mut self, name: &str) {
        if !self.left.contains_key(name) {
            self.refuse(format!("a missing attribute {name}"));
        }
    }

    fn take<T>(&mut self, name: &str, read: impl FnOnce(&Attribute) -> Option<T>) -> Option<T> {
        let attribute = self.left.remove(name)?;
        read(&attribute).or_else(|| {
            self.refuse(match attribute {
                Attribute::Float(value) => format!("{name} = {value:?}"),
                Attribute::Integer(value) => format!("{name} = {value}"),
                Attribute::Text(text) => format!("{name} = {text:?}"),
                Attribute::Integers(values) => format!("{name} = {values:?}"),
                Attribute::Unsupported(what) => format!("{what} in {name}"),
                Attribute::Floats(_) | Attribute::Tensor(_) => format!("an array as {name}"),
            });
            None
        })
    }

    pub(super) fn float(&mut self, name: &str, default: f32) -> f32 {
        self.take(name, |own| if let Attribute::Float(value) = own { Some(*value) } else { None }).unwrap_or(default)
    }

    pub(super) fn integer_in(&mut self, name: &str, range: std::ops::RangeInclusive<i64>) -> Option<i64> {
        self.take(name, |own| {
            if let Attribute::Integer(value) = own { Some(*value) } else { None }.filter(|value| range.contains(value))
        })
    }

    pub(super) fn integer(&mut self, name: &str) -> Option<i64> {
        self.integer_in(name, i64::MIN..=i64::MAX)
    }

    pub(super) fn flag(&mut self, name: &str, default: bool) -> bool {
        self.integer_in(name, 0..=1).map_or(default, |value| value != 0)
    }

    /// For an attribute of which one value is implemented.
    pub(super) fn only(&mut self, name: &str, value: i64) {
        self.integer_in(name, value..=value);
    }

    /// A positive number.
    pub(super) fn count(&mut self, name: &str) -> Option<usize> {
        self.integer_in(name, 1..=LARGEST_SIZE).map(|count| count as usize)
    }

    pub(super) fn integers(&mut self, name: &str) -> Option<Vec<i64>> {
        self.take(name, |own| if let Attribute::Integers(values) = own { Some(values.clone()) } else { None })
    }

    /// Sizes from `least` on; none if the attribute is absent.
    pub(super) fn sizes(&mut self, name: &str, least: i64) -> Vec<usize> {
        let size = |&value: &i64| (least..=LARGEST_SIZE).contains(&value).then_some(value as usize);
        self.take(name, |own| if let Attribute::Integers(all) = own { all.iter().map(size).collect() } else { None })
            .unwrap_or_default()
    }

    /// The first choice is the default.
    pub(super) fn choice<T: Copy>(&mut self, name: &str, choices: &[(&str, T)]) -> T {
        let find = |own: &Attribute| choices.iter().find(|(text, _)| *own == Attribute::Text((*text).into()));
        self.take(name, find).unwrap_or(&choices[0]).1
    }

    /// A number, a list or a tensor.
    pub(super) fn tensor(&mut self, name: &str) -> Option<Tensor> {
        self.take(name, |own| match own {
            Attribute::Float(value) => Some(Tensor::from_floats(DataType::F32, arr0(*value))),
            Attribute::Floats(values) => Some(Tensor::from_floats(DataType::F32, arr1(values))),
            Attribute::Integer(value) => Some(Tensor::from_integers(DataType::I64, arr0(*value))),
            Attribute::Integers(values) => Some(Tensor::from_integers(DataType::I64, arr1(values))),
            Attribute::Tensor(tensor) => Some(tensor.clone()),
            Attribute::Text(_) | Attribute::Unsupported(_) => None,
        })
    }
}
