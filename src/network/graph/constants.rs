//! Computes an operation on the host, if its inputs are constants.

use ndarray::{ArrayD, ArrayViewD, Axis, Zip, arr0};

use super::map::{Map, Quantization};
use super::operation::{Operation, Resample};
use crate::Result;
use crate::dynamic::DataType;
use crate::network::model::operator::Reduction;
use crate::network::model::tensor::{Tensor, is_float};

/// `None` for the operations that only kernels compute.
pub(super) fn fold(
    operation: &Operation,
    inputs: &[&Tensor],
    own: DataType,
    shape: &[usize],
) -> Result<Option<Tensor>> {
    Ok(Some(match operation {
        Operation::Map(map) if !is_float(own) && inputs.iter().all(|input| !is_float(input.data_type)) => {
            Tensor::from_integers(own, map_integers(map, inputs, shape)?)
        }
        Operation::Map(map) => stored(own, map_floats(map, inputs, shape)?),
        Operation::Resample(resample) => resampled(resample, inputs[0], shape)?,
        Operation::Concat { axis } => Tensor::concatenated(inputs, *axis)?,
        Operation::Reshape => inputs[0].reshaped(shape)?,
        Operation::Transpose(axes) => inputs[0].transposed(axes),
        Operation::Slice(ranges) => inputs[0].sliced(ranges, shape),
        Operation::Reduce { reduction, axes } => reduced(*reduction, axes, inputs[0], own),
        Operation::Layer(_) | Operation::Pool(_) => return Ok(None),
    }))
}

fn stored(data_type: DataType, values: ArrayD<f32>) -> Tensor {
    match is_float(data_type) {
        true => Tensor::from_floats(data_type, values),
        false => Tensor::from_reals(data_type, values.mapv(f64::from)),
    }
}

fn broadcast<'a, T>(array: &'a ndarray::ArcArray<T, ndarray::IxDyn>, shape: &[usize]) -> Result<ArrayViewD<'a, T>> {
    array.broadcast(shape).ok_or_else(|| invalid!("shape {:?} cannot be broadcast to {shape:?}", array.shape()))
}

fn map_floats(Map { steps, quantizations, .. }: &Map, inputs: &[&Tensor], shape: &[usize]) -> Result<ArrayD<f32>> {
    let load = |(input, &own): (&&Tensor, &Quantization)| match own == Quantization::NONE {
        true => input.floats(),
        false => input.floats().mapv_into(|value| (value - own.zero_point) * own.scale),
    };
    let inputs: Vec<_> = inputs.iter().zip(quantizations).map(load).collect();
    let mut values = broadcast(&inputs[0], shape)?.to_owned();
    for step in steps {
        let [y, z] = step.constants;
        match step.input {
            Some(input) => {
                values.zip_mut_with(&broadcast(&inputs[input], shape)?, |x, &y| *x = step.function.apply(*x, y, z))
            }
            None => values.mapv_inplace(|x| step.function.apply(x, y, z)),
        }
    }
    Ok(values)
}

fn map_integers(map: &Map, inputs: &[&Tensor], shape: &[usize]) -> Result<ArrayD<i64>> {
    let inputs: Vec<_> = inputs.iter().map(|input| input.integers()).collect();
    let mut values = broadcast(&inputs[0], shape)?.to_owned();
    for step in &map.steps {
        let [y, z] = step.constants.map(|constant| constant as i64);
        let y = step.input.map_or_else(|| arr0(y).into_dyn().into(), |input| inputs[input].clone());
        let mut is_defined = true;
        Zip::from(&mut values).and(broadcast(&y, shape)?).for_each(|x, &y| {
            match step.function.apply_to_integers(*x, y, z) {
                Some(result) => *x = result,
                None => is_defined = false,
            }
        });
        ensure_input!(is_defined, "it divides integers by zero, or is not defined for integers");
    }
    Ok(values)
}

fn reduced(reduction: Reduction, axes: &[usize], input: &Tensor, own: DataType) -> Tensor {
    fn over<T: Copy>(values: ArrayD<T>, axes: &[usize], start: T, add: impl Fn(T, T) -> T) -> ArrayD<T> {
        let fold =
            |values: ArrayD<T>, &axis| values.fold_axis(Axis(axis), start, |&a, &b| add(a, b)).insert_axis(Axis(axis));
        axes.iter().fold(values, fold)
    }
    let count = if reduction == Reduction::Mean { axes.iter().map(|&axis| input.shape()[axis]).product() } else { 1 };
    let larger = |a: f64, b: f64| if a > b || a.is_nan() { a } else { b };
    match (reduction, is_float(own)) {
        (Reduction::Max, true) => Tensor::from_reals(own, over(input.to(), axes, f64::NEG_INFINITY, larger)),
        (_, true) => Tensor::from_reals(own, over(input.to(), axes, 0.0, |a, b| a + b) / count as f64),
        (Reduction::Max, false) => {
            let least = Tensor::from_reals(own, arr0(f64::NEG_INFINITY).into_dyn()).list()[0];
            Tensor::from_integers(own, over(input.integers().to_owned(), axes, least, i64::max))
        }
        (_, false) => Tensor::from_integers(
            own,
            over(input.integers().to_owned(), axes, 0, i64::wrapping_add) / count.max(1) as i64,
        ),
    }
}

fn resampled(Resample { axis, taps, per_output, fill }: &Resample, input: &Tensor, shape: &[usize]) -> Result<Tensor> {
    let (length, mut one) = (input.shape()[*axis], input.shape().to_vec());
    if *per_output == 1 {
        // The fill value goes after the axis. Selecting keeps all the digits of an `i64`.
        one[*axis] = 1;
        let fill = Tensor::from_reals(input.data_type, ArrayD::from_elem(one, (*fill).into()));
        let indices = Vec::from_iter(taps.iter().map(|tap| tap.index.try_into().unwrap_or(length)));
        return Ok(Tensor::concatenated(&[input, &fill], *axis)?.selected(*axis, &indices));
    }
    let (values, mut sums) = (input.to::<f64>(), ArrayD::<f64>::zeros(shape));
    for (mut sum, taps) in sums.axis_iter_mut(Axis(*axis)).zip(taps.chunks(*per_output)) {
        taps.iter()
            .for_each(|tap| sum.scaled_add(tap.weight.into(), &values.index_axis(Axis(*axis), tap.index as usize)));
    }
    Ok(Tensor::from_reals(input.data_type, sums))
}
