//! What a network is pinned to.

use super::infer::pass::Known;
use super::model::definition::{Dimension, Port};
use super::model::tensor::Tensor;
use crate::Result;
use crate::dynamic::AnyArray;

/// The shapes of a model's inputs, in its order. `pin` takes `impl Into<Shapes>`: pass the lengths of a single input
/// as an array, a slice with a `Vec` of lengths for each input, or the inputs themselves. Only the last will do for a
/// model with an input that [`is_parameter`](Port::is_parameter).
#[derive(Debug)]
pub struct Shapes<'a>(Vec<(Vec<usize>, Option<AnyArray<'a>>)>);

impl<const N: usize> From<[usize; N]> for Shapes<'_> {
    fn from(shape: [usize; N]) -> Self {
        Self(vec![(shape.into(), None)])
    }
}

impl From<&[Vec<usize>]> for Shapes<'_> {
    fn from(shapes: &[Vec<usize>]) -> Self {
        Self(shapes.iter().map(|shape| (shape.clone(), None)).collect())
    }
}

impl<'a> From<&'a [AnyArray<'_>]> for Shapes<'a> {
    fn from(inputs: &'a [AnyArray<'_>]) -> Self {
        Self(inputs.iter().map(|input| (input.shape().into(), Some(input.view()))).collect())
    }
}

impl<'a, const N: usize> From<&'a [AnyArray<'_>; N]> for Shapes<'a> {
    fn from(inputs: &'a [AnyArray<'_>; N]) -> Self {
        inputs.as_slice().into()
    }
}

pub(super) fn ensure_count(ports: &[Port], count: usize) -> Result<()> {
    let names = || Vec::from_iter(ports.iter().map(|port| format!("`{}`", port.name))).join(", ");
    ensure_input!(count == ports.len(), "the model has {} inputs ({}), but was given {count}", ports.len(), names());
    Ok(())
}

impl Shapes<'_> {
    /// Checks the shapes against those that the model states.
    pub(super) fn check(self, ports: &[Port]) -> Result<Vec<Known>> {
        ensure_count(ports, self.0.len())?;
        let check = |(port, (shape, array)): (&Port, (Vec<usize>, Option<AnyArray<'_>>))| {
            let what = format!("the input `{}`", port.name);
            if let Some(stated) = &port.shape {
                let fits = |(stated, length): (&Dimension, &usize)| match stated {
                    Dimension::Fixed(own) => own == length,
                    _ => true,
                };
                ensure_input!(
                    stated.len() == shape.len() && stated.iter().zip(&shape).all(fits),
                    "{what} must have shape [{}], but has {shape:?}",
                    Vec::from_iter(stated.iter().map(Dimension::to_string)).join(", ")
                );
            }
            if !port.is_parameter {
                return Ok(Known::Shape(shape));
            }
            let array = array.ok_or_else(|| invalid!("{what} holds weights or sizes, so pin the inputs themselves"))?;
            Tensor::from_any(port.data_type, &array, &what).map(Known::Values)
        };
        ports.iter().zip(self.0).map(check).collect()
    }
}
