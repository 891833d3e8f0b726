//! The operators that only move values, or give shapes.

use ndarray::Array1;

use super::call::{Call, axes, axis, lengths};
use super::images::Images;
use crate::Result;
use crate::dynamic::DataType;
use crate::network::graph::builder::checked_len;
use crate::network::graph::operation::{Operation, Resample};
use crate::network::model::operator::PadMode;
use crate::network::model::tensor::Tensor;

/// An index that may count from the end, clamped as Python clamps a slice's.
fn clamped(index: i64, length: usize, [least, greatest]: [i64; 2]) -> i64 {
    if index < 0 { index.saturating_add(length as i64) } else { index }.min(greatest).max(least)
}

impl Call<'_> {
    /// Outside training it does nothing.
    pub(super) fn dropout(&self) -> Result<usize> {
        let trains = self.integers(2)?.is_some_and(|flags| flags.iter().any(|&flag| flag != 0));
        ensure_supported!(!trains, "training is not supported; export the model in evaluation mode");
        Ok(self.input(0))
    }

    pub(super) fn reshape(&mut self, allows_zero: bool) -> Result<usize> {
        let (old, stated) = (self.shape(0), self.integers(1)?.unwrap_or_default());
        let refusal = || invalid!("shape {old:?} cannot become {stated:?}");
        let length = |(axis, &length): (usize, &i64)| match length {
            -1 => Ok(1),
            0 if !allows_zero => old.get(axis).copied().ok_or_else(refusal),
            _ => length.try_into().map_err(|_| refusal()),
        };
        let mut new = stated.iter().enumerate().map(length).collect::<Result<Vec<_>>>()?;
        if let Some(free) = stated.iter().position(|&length| length == -1) {
            ensure_input!(!stated[free + 1..].contains(&-1), "{}", refusal());
            new[free] = checked_len(&old)?.checked_div(checked_len(&new)?).ok_or_else(refusal)?;
        }
        ensure_input!(checked_len(&new)? == checked_len(&old)?, "{}", refusal());
        self.builder.reshape(self.input(0), new)
    }

    pub(super) fn flatten(&mut self, first: i64) -> Result<usize> {
        let shape = self.shape(0);
        let (outer, inner) =
            shape.split_at(if first == shape.len() as i64 { shape.len() } else { axis(first, shape.len())? });
        self.builder.reshape(self.input(0), vec![outer.iter().product(), inner.iter().product()])
    }

    pub(super) fn squeeze(&mut self) -> Result<usize> {
        let shape = self.shape(0);
        let listed = axes(&self.integers(1)?.unwrap_or_default(), shape.len())?;
        ensure_input!(
            listed.iter().all(|&axis| shape[axis] == 1),
            "the axes {listed:?} of shape {shape:?} must have a length of 1"
        );
        let stays = |axis: &usize| if listed.is_empty() { shape[*axis] != 1 } else { !listed.contains(axis) };
        self.builder.reshape(self.input(0), (0..shape.len()).filter(stays).map(|axis| shape[axis]).collect())
    }

    pub(super) fn unsqueeze(&mut self) -> Result<usize> {
        let (mut shape, listed) = (self.shape(0), self.integers(1)?.unwrap_or_default());
        let mut added = axes(&listed, shape.len() + listed.len())?;
        added.sort_unstable();
        added.into_iter().for_each(|axis| shape.insert(axis, 1));
        self.builder.reshape(self.input(0), shape)
    }

    pub(super) fn transpose(&mut self, listed: Option<&[i64]>) -> Result<usize> {
        let count = self.shape(0).len();
        let order = listed.map_or(Ok((0..count).rev().collect()), |listed| axes(listed, count))?;
        ensure_input!(order.len() == count, "perm must list all {count} axes, but is {order:?}");
        self.builder.transpose(self.input(0), &order)
    }

    pub(super) fn concat(&mut self, along: i64) -> Result<usize> {
        let inputs: Vec<_> = self.inputs.iter().flatten().copied().collect();
        let (mut shape, data_type) = (self.shape(0), self.builder.data_type(inputs[0]));
        let axis = axis(along, shape.len())?;
        for &input in &inputs[1..] {
            let (own, own_type) = (self.builder.shape(input), self.builder.data_type(input));
            ensure_input!(
                own_type == data_type
                    && own.len() == shape.len()
                    && (0..own.len()).all(|at| at == axis || own[at] == shape[at]),
                "{data_type} of shape {:?} and {own_type} of shape {own:?} cannot be joined along axis {axis}",
                self.shape(0)
            );
            shape[axis] += own[axis];
        }
        self.builder.push(Operation::Concat { axis }, &inputs, data_type, shape)
    }

    pub(super) fn split(&mut self, along: i64, count: usize, may_be_uneven: bool) -> Result<Vec<usize>> {
        let (x, shape) = (self.input(0), self.shape(0));
        let axis = axis(along, shape.len())?;
        let (length, each) = (shape[axis], shape[axis].div_ceil(count));
        ensure_input!(
            may_be_uneven || self.optional(1).is_some() || length.is_multiple_of(count),
            "an axis of length {length} cannot be split into {count} equal outputs"
        );
        let equal = (0..count).map(|part| length.saturating_sub(part * each).min(each)).collect();
        let parts = self.integers(1)?.map_or(Ok(equal), |listed| lengths(&listed))?;
        ensure_input!(
            parts.len() == count && parts.iter().fold(0usize, |sum, &part| sum.saturating_add(part)) == length,
            "an axis of length {length} cannot be split into {count} outputs of {parts:?}"
        );
        let starts = parts.iter().scan(0, |end, part| Some(std::mem::replace(end, *end + part)));
        starts.zip(&parts).map(|(start, &part)| self.builder.slice(x, axis, (start, 1), part)).collect()
    }

    pub(super) fn slice(&mut self) -> Result<usize> {
        let (shape, starts, ends) =
            (self.shape(0), self.integers(1)?.unwrap_or_default(), self.integers(2)?.unwrap_or_default());
        let listed = axes(&self.integers(3)?.unwrap_or((0..starts.len() as i64).collect()), shape.len())?;
        let steps = self.integers(4)?.unwrap_or(vec![1; starts.len()]);
        ensure_input!(
            [ends.len(), listed.len(), steps.len()] == [starts.len(); 3] && !steps.contains(&0),
            "the starts {starts:?}, ends {ends:?}, axes {listed:?} and steps {steps:?} do not suit each other"
        );
        listed.into_iter().enumerate().try_fold(self.input(0), |x, (place, axis)| {
            let (length, most) = (shape[axis], shape[axis].max(1) as i64);
            let step = steps[place].clamp(-most, most);
            // ONNX Runtime reads the largest integer as the far end in either direction.
            let end =
                if step < 0 && [i32::MAX.into(), i64::MAX].contains(&ends[place]) { i64::MIN } else { ends[place] };
            let last = length as i64 - i64::from(step < 0);
            let (start, end) =
                (clamped(starts[place], length, [0, last]), clamped(end, length, [-i64::from(step < 0), last]));
            let count = if length == 0 { 0 } else { ((end - start) * step.signum()).max(0) as usize };
            self.builder.slice(x, axis, (start as usize, step as isize), count.div_ceil(step.unsigned_abs() as usize))
        })
    }

    pub(super) fn gather(&mut self, along: i64) -> Result<usize> {
        let (x, shape) = (self.input(0), self.shape(0));
        let axis = axis(along, shape.len())?;
        let from_start = |index: i64| {
            super::call::axis(index, shape[axis])
                .map_err(|_| invalid!("index {index} is outside an axis of length {}", shape[axis]))
        };
        let indices = self.integers(1)?.unwrap_or_default().into_iter().map(from_start).collect::<Result<Vec<_>>>()?;
        let y = match indices[..] {
            [index] => self.builder.slice(x, axis, (index, 1), 1)?,
            _ => self.builder.resample(Resample::select(axis, indices.into_iter().map(Some), 0.0), x)?,
        };
        self.builder.reshape(y, [&shape[..axis], &self.shape(1), &shape[axis + 1..]].concat())
    }

    /// A negative pad crops.
    pub(super) fn pad(&mut self, mode: PadMode) -> Result<usize> {
        let (shape, pads, fill) =
            (self.shape(0), self.integers(1)?.unwrap_or_default(), self.scalar(2)?.unwrap_or(0.0));
        let is_exact = f64::from(fill as f32) == fill || fill.is_nan();
        ensure_supported!(is_exact, "it pads only with values that f32 holds, and not with {fill}");
        let listed = self.integers(3)?.map_or(Ok((0..shape.len()).collect()), |listed| axes(&listed, shape.len()))?;
        ensure_input!(
            pads.len() == 2 * listed.len(),
            "{} axes need twice as many pads, but have {pads:?}",
            listed.len()
        );
        listed.iter().enumerate().try_fold(self.input(0), |x, (place, &axis)| {
            let own = [pads[place], pads[place + listed.len()]];
            let count = usize::try_from(own.iter().fold(shape[axis] as i128, |sum, &pad| sum + i128::from(pad)));
            let count = checked_len(&[
                count.map_err(|_| invalid!("the pads {own:?} crop more than an axis of length {}", shape[axis]))?
            ])?;
            let first = (own[0].min(0).unsigned_abs() as usize).min(shape[axis]);
            let length = (shape[axis] - first).saturating_sub(own[1].min(0).unsigned_abs() as usize);
            let (x, before) = (self.builder.slice(x, axis, (first, 1), length)?, own[0].max(0));
            if count == length {
                return Ok(x);
            }
            ensure_input!(length > 0 || mode == PadMode::Constant, "an empty axis can be padded only with a constant");
            let (length, period) = (length as i64, (2 * length as i64 - 2).max(1));
            let source = |index: i64| match mode {
                PadMode::Constant => (0..length).contains(&index).then_some(index),
                PadMode::Edge => Some(index.clamp(0, length - 1)),
                PadMode::Wrap => Some(index.rem_euclid(length)),
                PadMode::Reflect => Some(index.rem_euclid(period).min((-index).rem_euclid(period))),
            };
            Resample::ensure_room(count)?;
            let indices = (0..count as i64).map(|index| source(index - before).map(|index| index as usize));
            self.builder.resample(Resample::select(axis, indices, fill as f32), x)
        })
    }

    pub(super) fn expand(&mut self) -> Result<usize> {
        let shape = lengths(&self.integers(1)?.unwrap_or_default())?;
        self.builder.expand(self.input(0), &shape)
    }

    /// Between channels and blocks of pixels. The copy has its channels last, as the next layer reads them.
    pub(super) fn move_blocks(&mut self, block: usize, is_crd: bool, to_space: bool) -> Result<usize> {
        let (x, shape, area) = (self.input(0), self.shape(0), block * block);
        let Images { batch, channels, size: [height, width], axes } = Images::of(&shape)?;
        let divides = if to_space {
            channels.is_multiple_of(area)
        } else {
            height.is_multiple_of(block) && width.is_multiple_of(block)
        };
        ensure_input!(axes == 2 && divides, "shape {shape:?} does not suit blocks of {block}");
        let (split, order, joined) = match (to_space, is_crd) {
            (true, false) => ([batch, block, block, channels / area, height, width], [0, 4, 1, 5, 2, 3], None),
            (true, true) => ([batch, channels / area, block, block, height, width], [0, 4, 2, 5, 3, 1], None),
            (false, _) => (
                [batch, channels, height / block, block, width / block, block],
                if is_crd { [0, 2, 4, 1, 3, 5] } else { [0, 2, 4, 3, 5, 1] },
                Some([batch, height / block, width / block, channels.saturating_mul(area)]),
            ),
        };
        let y = self.builder.reshape(x, split.into())?;
        let y = self.builder.transpose(y, &order)?;
        let y = self
            .builder
            .reshape(y, joined.unwrap_or([batch, height * block, width * block, channels / area]).into())?;
        self.builder.transpose(y, &[0, 3, 1, 2])
    }

    pub(super) fn shape_of(&mut self, start: i64, end: i64) -> Result<usize> {
        let shape = self.shape(0);
        let [start, end] = [start, end].map(|axis| clamped(axis, shape.len(), [0, shape.len() as i64]) as usize);
        let lengths = Array1::from_iter(shape[start..end.max(start)].iter().map(|&length| length as i64));
        self.builder.constant(Tensor::from_integers(DataType::I64, lengths))
    }

    pub(super) fn constant_of_shape(&mut self, value: &Tensor) -> Result<usize> {
        let (shape, value) = (lengths(&self.integers(0)?.unwrap_or_default())?, self.builder.constant(value.clone())?);
        let value = self.builder.reshape(value, Vec::new())?;
        self.builder.expand(value, &shape)
    }
}
