//! The JSON file of `clathra conv --quantization`.

use std::any::type_name;
use std::path::Path;

use anyhow::{Context, Result, anyhow, bail, ensure};
use clathra::conv::{Byte, FixedPoint, Integer, Number, QLinear};
use serde::Deserialize;
use serde_json::Value;

/// An `op` with its keys. The numbers stay JSON until the arrays have given their types.
#[derive(Deserialize)]
#[serde(tag = "op", rename_all = "snake_case", deny_unknown_fields, expecting = "an object with an `op`")]
pub enum Quantization {
    Conv { output_dtype: Option<Value> },
    ConvInteger(IntegerKeys),
    QlinearConv(LinearKeys),
    FixedPoint(FixedPointKeys),
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct IntegerKeys {
    input_zero_point: Value,
    weights_zero_point: Value,
    output_dtype: Option<Value>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct LinearKeys {
    input_scale: Value,
    input_zero_point: Value,
    weights_scale: Value,
    weights_zero_point: Value,
    output_scale: Value,
    output_zero_point: Value,
    output_dtype: Option<Value>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct FixedPointKeys {
    bit_shift: Value,
    scale: Value,
    signal_bias: Value,
    filter_bias: Value,
    output_bias: Value,
    output_dtype: Option<Value>,
}

impl Quantization {
    pub fn read(path: &Path) -> Result<Self> {
        serde_json::from_str(&clathra::io::read_text(path)?).context(path.display().to_string())
    }

    fn output_dtype(&self) -> Option<&Value> {
        match self {
            Self::Conv { output_dtype }
            | Self::ConvInteger(IntegerKeys { output_dtype, .. })
            | Self::QlinearConv(LinearKeys { output_dtype, .. })
            | Self::FixedPoint(FixedPointKeys { output_dtype, .. }) => output_dtype.as_ref(),
        }
    }

    /// Whether `output_dtype` is `T`, by Rust's name or NumPy's.
    pub fn asks_for<T>(&self) -> bool {
        let name = self.output_dtype().and_then(Value::as_str).unwrap_or_default();
        name.replace("uint", "u").replace("int", "i").replace("float", "f") == short_name::<T>()
    }

    /// Fails if `output_dtype` is another type than `T`, which the layer gives.
    pub fn ensure_output<T>(&self) -> Result<()> {
        let Some(found) = self.output_dtype() else { return Ok(()) };
        let expected = if matches!(self, Self::QlinearConv(_)) { "u8 or i8" } else { short_name::<T>() };
        ensure!(self.asks_for::<T>(), "`output_dtype` must be {expected}, but is {found}");
        Ok(())
    }
}

impl IntegerKeys {
    pub fn arithmetic<X: Byte, W: Byte>(&self) -> Result<Integer<X, W>> {
        Ok(Integer::new(
            one("input_zero_point", &self.input_zero_point, Some(0))?,
            &list("weights_zero_point", &self.weights_zero_point, Some(0))?,
        ))
    }
}

impl LinearKeys {
    pub fn arithmetic<X: Byte, W: Byte, Y: Byte>(&self) -> Result<QLinear<X, W, Y>> {
        Ok(QLinear::new(
            (one("input_scale", &self.input_scale, None)?, one("input_zero_point", &self.input_zero_point, Some(0))?),
            (
                &list("weights_scale", &self.weights_scale, None)?,
                &list("weights_zero_point", &self.weights_zero_point, Some(0))?,
            ),
            (
                one("output_scale", &self.output_scale, None)?,
                one("output_zero_point", &self.output_zero_point, Some(0))?,
            ),
        ))
    }
}

impl FixedPointKeys {
    pub fn arithmetic(&self) -> Result<FixedPoint> {
        Ok(FixedPoint::new(one::<u8>("bit_shift", &self.bit_shift, None)?.into(), one("scale", &self.scale, None)?)
            .signal_bias(one("signal_bias", &self.signal_bias, Some(0))?)
            .filter_bias(one("filter_bias", &self.filter_bias, Some(0))?)
            .output_bias(one("output_bias", &self.output_bias, Some(0))?))
    }
}

fn short_name<T>() -> &'static str {
    type_name::<T>().rsplit("::").next().unwrap_or_default()
}

fn one<T: Number>(key: &str, value: &Value, default: Option<i32>) -> Result<T> {
    match list(key, value, default)?[..] {
        [value] => Ok(value),
        ref values => bail!("`{key}` must be one number, but has {}", values.len()),
    }
}

/// A number, or a list of them.
fn list<T: Number>(key: &str, value: &Value, default: Option<i32>) -> Result<Vec<T>> {
    let convert = |value: &Value| {
        let fits = |&exact: &f64| T::RANGE.is_none() || T::from_f64(exact).to_f64() == exact;
        let wrong = || anyhow!("`{key}` must be of type {}, but has {value}", short_name::<T>());
        value.as_f64().filter(fits).map(T::from_f64).ok_or_else(wrong)
    };
    match value {
        Value::Null => Ok(vec![T::from_f64(default.with_context(|| format!("`{key}` is missing"))?.into())]),
        Value::Array(values) => values.iter().map(convert).collect(),
        value => Ok(vec![convert(value)?]),
    }
}
