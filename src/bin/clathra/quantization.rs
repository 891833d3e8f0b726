//! The JSON file of `clathra conv --quantization`.

use std::fmt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail};
use clathra::conv::{Byte, FixedPoint, Integer, Number, QLinear};
use serde_json::Value;

#[derive(Clone, Copy, PartialEq)]
pub enum Operation {
    Float,
    Integer,
    Linear,
    FixedPoint,
}

pub struct Quantization {
    path: PathBuf,
    pub operation: Operation,
    parameters: Value,
}

impl fmt::Display for Quantization {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.path.display().fmt(f)
    }
}

impl Quantization {
    pub fn read(path: &Path) -> Result<Self> {
        let parameters: Value =
            serde_json::from_str(&clathra::io::read_text(path)?).context(path.display().to_string())?;
        let operation = match parameters["op"].as_str() {
            Some("conv") => Operation::Float,
            Some("conv_integer") => Operation::Integer,
            Some("qlinear_conv") => Operation::Linear,
            Some("fixed_point") => Operation::FixedPoint,
            _ => bail!(
                "{}: `op` must be conv, conv_integer, qlinear_conv or fixed_point, but is {}",
                path.display(),
                parameters["op"]
            ),
        };
        Ok(Self { path: path.into(), operation, parameters })
    }

    pub fn output_type(&self) -> Result<Option<&str>> {
        match &self.parameters["output_dtype"] {
            Value::Null => Ok(None),
            Value::String(name) => Ok(Some(name)),
            other => bail!("{self}: `output_dtype` must be u8 or i8, but is {other}"),
        }
    }

    pub fn integer<X: Byte, W: Byte>(&self) -> Result<Integer<X, W>> {
        Ok(Integer::new(self.one("input_zero_point", Some(0))?, &self.list("weights_zero_point", Some(0))?))
    }

    pub fn linear<X: Byte, W: Byte, Y: Byte>(&self) -> Result<QLinear<X, W, Y>> {
        Ok(QLinear::new(
            (self.one("input_scale", None)?, self.one("input_zero_point", Some(0))?),
            (&self.list("weights_scale", None)?, &self.list("weights_zero_point", Some(0))?),
            (self.one("output_scale", None)?, self.one("output_zero_point", Some(0))?),
        ))
    }

    pub fn fixed_point(&self) -> Result<FixedPoint> {
        Ok(FixedPoint::new(self.one::<u8>("bit_shift", None)?.into(), self.one("scale", None)?)
            .signal_bias(self.one("signal_bias", Some(0))?)
            .filter_bias(self.one("filter_bias", Some(0))?)
            .output_bias(self.one("output_bias", Some(0))?))
    }

    fn one<T: Number>(&self, key: &str, default: Option<i32>) -> Result<T> {
        match self.list(key, default)?[..] {
            [value] => Ok(value),
            ref values => bail!("{self}: `{key}` must be one number, but has {}", values.len()),
        }
    }

    /// A number, or a list of them.
    fn list<T: Number>(&self, key: &str, default: Option<i32>) -> Result<Vec<T>> {
        let convert = |value: &Value| {
            let fits = |&exact: &f64| T::RANGE.is_none() || T::from_f64(exact).to_f64() == exact;
            let wrong = || anyhow!("{self}: `{key}` must be of type {}, but has {value}", std::any::type_name::<T>());
            value.as_f64().filter(fits).map(T::from_f64).ok_or_else(wrong)
        };
        match &self.parameters[key] {
            Value::Null => {
                Ok(vec![T::from_f64(default.with_context(|| format!("{self}: `{key}` is missing"))?.into())])
            }
            Value::Array(values) => values.iter().map(convert).collect(),
            value => Ok(vec![convert(value)?]),
        }
    }
}
