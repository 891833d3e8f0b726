//! A layer's arithmetic as plain data, so that plans and kernels need no type parameters.

use strum::VariantArray;

use crate::Result;

/// What a layer of floats may trade for speed. Each level allows what those before it do. Integers are always exact.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, strum::Display, VariantArray)]
#[strum(serialize_all = "kebab-case")]
#[non_exhaustive]
pub enum Math {
    /// Each output is the sum of its own products, so no value reaches an output whose window does not hold it.
    #[default]
    Exact,
    /// Allows Winograd's transform, which mixes the values under a tile of 4 x 4 outputs. A NaN, an infinity or a huge
    /// value spoils each tile that it touches, and errors grow with an offset in the data. Also lets matrix units
    /// multiply `f32` to about 20 bits.
    Fast,
    /// Also lets matrix units round `f32` input and weights to TF32's 11 bits, for errors of about 3e-4.
    Tf32,
}

from_str_by_name!(Math, "math");

/// `ARITHMETIC` of `cl/conv/numbers.h`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Kind {
    Single,
    Half,
    Integer,
    QLinear,
    FixedPoint,
}

/// The types and parameters of any arithmetic. The input's and the weights' offsets are their zero points, negated.
/// Each list has one value, or one for each filter.
#[derive(Clone, Debug)]
pub struct Formula {
    pub(crate) kind: Kind,
    pub(super) input_offset: i32,
    pub(crate) weight_offsets: Vec<i32>,
    pub(crate) multipliers: Vec<f32>,
    pub(super) scale: i32,
    pub(super) shift: u32,
    pub(crate) output_offset: i32,
    /// `None` if the layer takes no residual. For `QLinear`, the factor and the offset that turn one into output steps.
    pub(crate) residual: Option<(f32, i32)>,
    pub(crate) math: Math,
    /// The types of the input, the weights and the output, in OpenCL C.
    pub(crate) types: [String; 3],
    pub(crate) input_bytes: usize,
    pub(crate) output_bytes: usize,
    /// The least and greatest output; `None` for floats.
    pub(super) output_range: Option<[i32; 2]>,
    /// The least and greatest input, and the least and greatest weight; `None` for floats.
    pub(crate) ranges: Option<[[i32; 2]; 2]>,
}

impl Formula {
    /// What is subtracted from the weights to make them signed, as the matrix kernel packs them.
    pub(crate) fn weight_shift(&self) -> i32 {
        if self.ranges.is_some_and(|[_, weights]| weights[0] == 0) { 128 } else { 0 }
    }

    /// Whether any weight zero point is nonzero after the shift to signed weights.
    pub(crate) fn has_weight_zero_points(&self) -> bool {
        self.weight_offsets.iter().any(|offset| offset + self.weight_shift() != 0)
    }

    /// Whether the input's type can hold the input's zero point. That of fixed point may lie outside it.
    pub(crate) fn input_holds_zero_point(&self) -> bool {
        self.ranges.is_none_or(|[[least, greatest], _]| (least..=greatest).contains(&-self.input_offset))
    }

    /// Whether the inputs and the weights are integers that, without their zero points, are within 2^15 - 1.
    pub(crate) fn fits_shorts(&self) -> bool {
        let fits = |range: [i32; 2], offset: i32| range.iter().all(|bound| (bound + offset).abs() <= i16::MAX.into());
        self.ranges.is_some_and(|[inputs, weights]| {
            fits(inputs, self.input_offset) && self.weight_offsets.iter().all(|&offset| fits(weights, offset))
        })
    }

    pub(crate) fn has_signed_input(&self) -> bool {
        self.ranges.is_some_and(|[inputs, _]| inputs[0] < 0)
    }

    pub(crate) fn is_float(&self) -> bool {
        self.ranges.is_none()
    }

    pub(crate) fn check_filters(&self, filters: usize) -> Result<()> {
        for (count, what) in [(self.weight_offsets.len(), "zero points"), (self.multipliers.len(), "scales")] {
            ensure_input!(
                count == 1 || count == filters,
                "the weights of {filters} filters need 1 or {filters} {what}, but have {count}"
            );
        }
        Ok(())
    }

    /// The largest magnitude of a sum of `depth` integer products; 0 for floats.
    pub(crate) fn largest_sum(&self, depth: usize) -> Result<u128> {
        let Some([inputs, weights]) = self.ranges else { return Ok(0) };
        let largest =
            |range: [i32; 2], offset: i32| u128::from((range[0] + offset).abs().max((range[1] + offset).abs()) as u32);
        let weight = self.weight_offsets.iter().map(|&offset| largest(weights, offset)).max().unwrap_or(0);
        let sum = depth as u128 * largest(inputs, self.input_offset) * weight;
        ensure_supported!(
            sum * u128::from(self.scale.unsigned_abs()) < 1 << 62,
            "a sum of {depth} products times the scale {} could pass 2^62; use a smaller shift and scale",
            self.scale
        );
        Ok(sum)
    }
}
