//! Dense layers, as convolutions of 1 x 1.

use super::call::Call;
use crate::Result;
use crate::network::graph::builder::broadcast;
use crate::network::graph::operation::{Layer, Operation};
use crate::network::model::function::Function;
use crate::network::model::tensor::Tensor;

impl Call<'_> {
    pub(super) fn gemm(&mut self, alpha: f32, beta: f32, [transposes_a, transposes_b]: [bool; 2]) -> Result<usize> {
        let (a, b) = (self.shape(0), self.shape(1));
        // From opset 29 on, A may have any axes before its last, or before its last two if it is transposed.
        ensure_input!(!a.is_empty() && b.len() == 2, "it cannot multiply the shapes {a:?} and {b:?}");
        let x = if transposes_a { self.transposed(self.input(0))? } else { self.input(0) };
        let mut y = self.product(x, usize::from(!transposes_b))?;
        if alpha != 1.0 {
            y = self.builder.unary(Function::Multiply, [alpha, 0.0], y)?;
        }
        let Some(mut c) = self.optional(2).filter(|_| beta != 0.0) else { return Ok(y) };
        if beta != 1.0 {
            c = self.builder.unary(Function::Multiply, [beta, 0.0], c)?;
        }
        let (shape, own) = (self.builder.shape(y), self.builder.shape(c));
        ensure_input!(broadcast(&shape, &own)? == shape, "C has shape {own:?}, but the product has {shape:?}");
        self.builder.binary(Function::Add, y, c)
    }

    /// As NumPy's `matmul`.
    pub(super) fn mat_mul(&mut self) -> Result<usize> {
        let (x, a, b) = (self.input(0), self.shape(0), self.shape(1));
        ensure_input!(!a.is_empty() && !b.is_empty(), "it cannot multiply the shapes {a:?} and {b:?}");
        match b[..] {
            [_, _] => self.product(x, 1),
            [depth] => {
                let y = self.dense(x, self.layer(None, |own| own.reshaped(&[1, depth, 1, 1]))?)?;
                self.builder.reshape(y, a[..a.len() - 1].into())
            }
            _ => self.batched_product(&a, &b),
        }
    }

    /// W x is the transpose of x^T W^T.
    pub(super) fn mat_mul_from_left(&mut self) -> Result<usize> {
        let are_matrices = self.shape(0).len().min(self.shape(1).len()) > 1;
        self.inputs = vec![Some(self.transposed(self.input(1))?), Some(self.transposed(self.input(0))?)];
        self.has_fixed_weights = true;
        let y = self.mat_mul()?;
        if are_matrices { self.transposed(y) } else { Ok(y) }
    }

    /// With the last two axes exchanged, if it has two.
    fn transposed(&mut self, x: usize) -> Result<usize> {
        let Some(row) = self.builder.shape(x).len().checked_sub(2) else { return Ok(x) };
        self.builder.transpose(x, &Vec::from_iter((0..row).chain([row + 1, row])))
    }

    /// With weights that are a matrix.
    fn product(&mut self, x: usize, filter_axis: usize) -> Result<usize> {
        let arrange = |own: &Tensor| {
            Ok(own.reshaped(&[own.shape(), &[1, 1]].concat())?.transposed(&[filter_axis, 1 - filter_axis, 2, 3]))
        };
        self.dense(x, self.layer(Some(filter_axis), arrange)?)
    }

    fn dense(&mut self, x: usize, layer: Box<Layer>) -> Result<usize> {
        let (mut shape, weights) = (self.builder.shape(x), layer.weights.shape());
        let depth = shape.pop().unwrap_or_default();
        ensure_input!(
            depth == weights[1] * layer.groups,
            "its weights need rows of {} values, but the input's have {depth}",
            weights[1]
        );
        shape.push(weights[0]);
        self.builder.keeping_type(Operation::Layer(Box::new(Layer { is_dense: true, ..*layer })), x, shape)
    }

    /// Each matrix of weights is a group.
    fn batched_product(&mut self, a: &[usize], b: &[usize]) -> Result<usize> {
        let ((a_batch, a_matrix), (b_batch, b_matrix)) =
            (a.split_at(a.len().saturating_sub(2)), b.split_at(b.len() - 2));
        let (batch, [depth, columns]) = (broadcast(a_batch, b_batch)?, [b_matrix[0], b_matrix[1]]);
        ensure_input!(a.last() == Some(&depth), "it cannot multiply the shapes {a:?} and {b:?}");
        let (groups, rows) = (batch.iter().product(), if let [rows, _] = *a_matrix { rows } else { 1 });
        ensure_supported!(groups > 0, "it takes no empty batch of matrices");
        // The weights are repeated as the input's shape asks.
        self.has_fixed_weights &= batch == b_batch;
        self.inputs[1] = Some(self.builder.expand(self.input(1), &[&batch, b_matrix].concat())?);
        let arrange = |own: &Tensor| {
            own.reshaped(&[groups, depth, columns])?.transposed(&[0, 2, 1]).reshaped(&[groups * columns, depth, 1, 1])
        };
        let layer = Box::new(Layer { groups, ..*self.layer(None, arrange)? });

        let x = self.builder.expand(self.input(0), &[&batch[..], &[rows, depth]].concat())?;
        let x = self.builder.reshape(x, vec![groups, rows, depth])?;
        let x = self.builder.transpose(x, &[1, 0, 2])?;
        let x = self.builder.reshape(x, vec![rows, groups * depth])?;
        let y = self.dense(x, layer)?;
        let y = self.builder.reshape(y, vec![rows, groups, columns])?;
        let y = self.builder.transpose(y, &[1, 0, 2])?;
        self.builder.reshape(y, [&batch, &a_matrix[..a_matrix.len() - 1], &[columns]].concat())
    }
}
