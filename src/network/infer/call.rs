//! One of the model's nodes with its inputs, and the checks that many operators share.

use crate::Result;
use crate::conv::Activation;
use crate::network::graph::builder::{Builder, MOST_AXES};
use crate::network::graph::operation::{Layer, Quantized, Sliding};
use crate::network::model::tensor::{Tensor, is_float};

/// The host keeps several numbers for each filter, even for one without weights.
const MOST_FILTERS: usize = 1 << 22;

pub(super) struct Call<'a> {
    pub(super) builder: &'a mut Builder,
    /// The graph's values. Those that the operator requires are there.
    pub(super) inputs: Vec<Option<usize>>,
    /// Whether the second input, which holds a layer's weights, is the same in every pin.
    pub(super) has_fixed_weights: bool,
}

/// An axis that may count from the end.
pub(super) fn axis(axis: i64, axes: usize) -> Result<usize> {
    let from_start = if axis < 0 { axis.saturating_add(axes as i64) } else { axis };
    ensure_input!((0..axes as i64).contains(&from_start), "axis {axis} is not among the {axes} axes");
    Ok(from_start as usize)
}

/// Distinct axes.
pub(super) fn axes(list: &[i64], axes: usize) -> Result<Vec<usize>> {
    ensure_supported!(
        list.len() <= MOST_AXES,
        "a value may have at most {MOST_AXES} axes, but {} are listed",
        list.len()
    );
    let all = list.iter().map(|&own| axis(own, axes)).collect::<Result<Vec<_>>>()?;
    ensure_input!((0..all.len()).all(|place| !all[..place].contains(&all[place])), "the axes {list:?} repeat one");
    Ok(all)
}

pub(super) fn lengths(list: &[i64]) -> Result<Vec<usize>> {
    list.iter()
        .map(|&length| length.try_into().map_err(|_| invalid!("the lengths {list:?} must not be negative")))
        .collect()
}

impl Call<'_> {
    pub(super) fn optional(&self, place: usize) -> Option<usize> {
        self.inputs.get(place).copied().flatten()
    }

    pub(super) fn input(&self, place: usize) -> usize {
        self.optional(place).expect("the model was checked for the inputs that an operator requires")
    }

    pub(super) fn shape(&self, place: usize) -> Vec<usize> {
        self.builder.shape(self.input(place))
    }

    /// The first input, which must hold floats.
    pub(super) fn floats(&self) -> Result<usize> {
        let found = self.builder.data_type(self.input(0));
        ensure_supported!(is_float(found), "it takes only floats, but its input holds {found}");
        Ok(self.input(0))
    }

    /// The values of an input; `None` if it is left out.
    pub(super) fn constant(&self, place: usize) -> Result<Option<Tensor>> {
        self.optional(place).map(|value| self.known(value)).transpose()
    }

    pub(super) fn known(&self, value: usize) -> Result<Tensor> {
        let constant = self.builder.graph.values[value].constant.clone();
        constant.ok_or_else(|| crate::Error::Unsupported("its weights or sizes are computed by the network".into()))
    }

    pub(super) fn integers(&self, place: usize) -> Result<Option<Vec<i64>>> {
        let Some(tensor) = self.constant(place)? else { return Ok(None) };
        ensure_input!(!is_float(tensor.data_type), "input {place} must hold integers, but holds {}", tensor.data_type);
        Ok(Some(tensor.integers().iter().copied().collect()))
    }

    /// A single number of the first input's type.
    pub(super) fn scalar(&self, place: usize) -> Result<Option<f64>> {
        let Some(tensor) = self.constant(place)? else { return Ok(None) };
        ensure_input!(tensor.len() == 1, "input {place} must be one number, but has shape {:?}", tensor.shape());
        let (found, wanted, number) =
            (tensor.data_type, self.builder.data_type(self.input(0)), tensor.list::<f64>()[0]);
        // Old opsets state it in `f32` for any floats.
        ensure_input!(
            found == wanted || is_float(found) && is_float(wanted),
            "input {place} must hold {wanted}, but holds {found}"
        );
        Ok(Some(number))
    }

    /// One number for each of `count` channels.
    pub(super) fn per_channel(&self, place: usize, count: usize) -> Result<Option<Vec<f64>>> {
        let Some(tensor) = self.constant(place)? else { return Ok(None) };
        ensure_input!(
            tensor.shape() == [count],
            "input {place} must have shape [{count}], but has {:?}",
            tensor.shape()
        );
        Ok(Some(tensor.list()))
    }

    /// A layer without a bias, whose weights are the second input after `arrange` has made them K, C/G, R, S. If the
    /// filters are one of that input's axes, it is `filter_axis`.
    pub(super) fn layer(
        &self,
        filter_axis: Option<usize>,
        arrange: impl Fn(&Tensor) -> Result<Tensor>,
    ) -> Result<Box<Layer>> {
        let (stated, images) = (self.known(self.input(1))?, self.builder.data_type(self.floats()?));
        ensure_input!(stated.data_type == images, "its input holds {images}, but its weights {}", stated.data_type);
        let weights = arrange(&stated)?;
        let (filters, quantized) = (weights.shape()[0], &self.builder.graph.values[self.input(1)].quantized);
        ensure_supported!(
            filters <= MOST_FILTERS,
            "a layer may have at most {MOST_FILTERS} filters, but has {filters}"
        );
        let is_by_filter =
            |own: &&Quantized| filter_axis.is_some_and(|axis| own.quantizations.len() == 1 || own.axis == axis);
        let arranged = |own: &Quantized| -> Result<_> {
            let quantizations = own.quantizations.iter().copied().cycle().take(filters).collect();
            Ok(Quantized { values: arrange(&own.values)?, quantizations, axis: 0 })
        };
        Ok(Box::new(Layer {
            weights,
            factors: vec![1.0; filters],
            bias: vec![0.0; filters],
            window: Sliding::POINT,
            groups: 1,
            is_dense: false,
            activation: Activation::None,
            quantized: quantized.as_ref().filter(is_by_filter).map(arranged).transpose()?,
            integers: None,
            identity: self.has_fixed_weights.then_some(self.builder.origin),
        }))
    }
}
