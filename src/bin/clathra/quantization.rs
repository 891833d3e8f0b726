//! The JSON file of `clathra conv --quantization`.

use std::path::Path;

use anyhow::{Context, Result, bail};
use clathra::conv::{FixedPoint, Number};
use clathra::dynamic::{AnyArithmetic, AnyElement, DataType};
use serde::Deserialize;
use serde_json::Value;

#[derive(Deserialize)]
#[serde(expecting = "an object with an `op`")]
struct Quantization {
    output_dtype: Key,
    #[serde(flatten)]
    op: Op,
}

/// Values stay JSON at first, since serde's own errors of type would not name their key.
type Key = Option<Value>;

#[derive(Deserialize)]
#[serde(tag = "op", rename_all = "snake_case", deny_unknown_fields)]
enum Op {
    Conv {},
    ConvInteger {
        input_zero_point: Key,
        weights_zero_point: Key,
    },
    QlinearConv {
        input_scale: Key,
        input_zero_point: Key,
        weights_scale: Key,
        weights_zero_point: Key,
        output_scale: Key,
        output_zero_point: Key,
    },
    FixedPoint {
        bit_shift: Key,
        scale: Key,
        signal_bias: Key,
        filter_bias: Key,
        output_bias: Key,
    },
}

/// The arithmetic, and the output's type if the file gives it.
pub fn read(path: &Path) -> Result<(AnyArithmetic, Option<DataType>)> {
    parse(&clathra::io::read_text(path)?).context(path.display().to_string())
}

fn parse(text: &str) -> Result<(AnyArithmetic, Option<DataType>)> {
    let Quantization { output_dtype, op } = serde_json::from_str(text)?;
    let arithmetic = match op {
        Op::Conv {} => AnyArithmetic::Float,
        Op::ConvInteger { input_zero_point, weights_zero_point } => AnyArithmetic::Integer {
            input: one("input_zero_point", or_zero(input_zero_point))?,
            weights: list("weights_zero_point", or_zero(weights_zero_point))?,
        },
        Op::QlinearConv {
            input_scale,
            input_zero_point,
            weights_scale,
            weights_zero_point,
            output_scale,
            output_zero_point,
        } => AnyArithmetic::QLinear {
            input: (one("input_scale", input_scale)?, one("input_zero_point", or_zero(input_zero_point))?),
            weights: (list("weights_scale", weights_scale)?, list("weights_zero_point", or_zero(weights_zero_point))?),
            output: (one("output_scale", output_scale)?, one("output_zero_point", or_zero(output_zero_point))?),
        },
        Op::FixedPoint { bit_shift, scale, signal_bias, filter_bias, output_bias } => AnyArithmetic::FixedPoint(
            FixedPoint::new(one::<u8>("bit_shift", bit_shift)?.into(), one("scale", scale)?)
                .signal_bias(one("signal_bias", or_zero(signal_bias))?)
                .filter_bias(one("filter_bias", or_zero(filter_bias))?)
                .output_bias(one("output_bias", or_zero(output_bias))?),
        ),
    };
    // NumPy's names are accepted too.
    let data_type = |value: Value| {
        let name = value.as_str().unwrap_or_default().replace("uint", "u").replace("int", "i").replace("float", "f");
        name.parse().ok().with_context(|| format!("`output_dtype` must name a type, such as u8, but is {value}"))
    };
    Ok((arithmetic, output_dtype.map(data_type).transpose()?))
}

fn or_zero(value: Key) -> Key {
    value.or(Some(0.into()))
}

fn one<T: Number + AnyElement>(key: &str, value: Key) -> Result<T> {
    match list(key, value)?[..] {
        [value] => Ok(value),
        ref values => bail!("`{key}` must be one number, but has {}", values.len()),
    }
}

/// A number, or a list of them. An integer may be written as `3.0`.
fn list<T: Number + AnyElement>(key: &str, value: Key) -> Result<Vec<T>> {
    let value = value.with_context(|| format!("`{key}` is missing"))?;
    let convert = |value: &Value| {
        let exact = value.as_f64().filter(|&exact| !T::IS_INTEGER || T::from_f64(exact).to_f64() == exact);
        exact.map(T::from_f64).with_context(|| format!("`{key}` must be of type {}, but has {value}", T::DATA_TYPE))
    };
    value.as_array().map_or(std::slice::from_ref(&value), Vec::as_slice).iter().map(convert).collect()
}
