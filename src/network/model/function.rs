//! The element-wise functions.

/// A function of x, and of a second value y where its name needs one. `cl/network/functions.h` has the same numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Function {
    Add,
    /// x - y.
    Subtract,
    /// y - x.
    SubtractFrom,
    Multiply,
    /// x / y.
    Divide,
    /// y / x.
    DivideInto,
    Max,
    Min,
    /// x, times y if it is negative.
    LeakyRelu,
    /// x / y rounded to even, plus z.
    Quantize,
    /// min(max(x, y), z).
    Clamp,
    /// x y + z, clamped to [0, 1].
    HardSigmoid,
    HardSwish,
    Sigmoid,
    Tanh,
    Exp,
    Sqrt,
    Floor,
    Ceil,
    Truncate,
}

impl Function {
    /// The function with x and y exchanged, if there is one.
    pub(crate) fn reversed(self) -> Option<Self> {
        Some(match self {
            Self::Add | Self::Multiply | Self::Max | Self::Min => self,
            Self::Subtract => Self::SubtractFrom,
            Self::SubtractFrom => Self::Subtract,
            Self::Divide => Self::DivideInto,
            Self::DivideInto => Self::Divide,
            _ => return None,
        })
    }

    /// A NaN stays a NaN.
    pub(crate) fn apply(self, x: f32, y: f32, z: f32) -> f32 {
        let clamp = |x: f32, low: f32, high: f32| if x.is_nan() { x } else { x.max(low).min(high) };
        match self {
            Self::Add => x + y,
            Self::Subtract => x - y,
            Self::SubtractFrom => y - x,
            Self::Multiply => x * y,
            Self::Divide => x / y,
            Self::DivideInto => y / x,
            Self::Max | Self::Min if x.is_nan() || y.is_nan() => f32::NAN,
            Self::Max => x.max(y),
            Self::Min => x.min(y),
            Self::LeakyRelu if x < 0.0 => x * y,
            Self::LeakyRelu => x,
            Self::Quantize => (x / y).round_ties_even() + z,
            Self::Clamp => clamp(x, y, z),
            Self::HardSigmoid => clamp(x * y + z, 0.0, 1.0),
            Self::HardSwish => x * clamp(x / 6.0 + 0.5, 0.0, 1.0),
            Self::Sigmoid => 1.0 / (1.0 + (-x).exp()),
            Self::Tanh => x.tanh(),
            Self::Exp => x.exp(),
            Self::Sqrt => x.sqrt(),
            Self::Floor => x.floor(),
            Self::Ceil => x.ceil(),
            Self::Truncate => x.trunc(),
        }
    }

    /// The same for integers; `None` for a division by zero, or a function that integers do not have.
    pub(crate) fn apply_to_integers(self, x: i64, y: i64, z: i64) -> Option<i64> {
        Some(match self {
            Self::Add => x.wrapping_add(y),
            Self::Subtract => x.wrapping_sub(y),
            Self::Multiply => x.wrapping_mul(y),
            Self::Divide => x.checked_div(y)?,
            Self::Max => x.max(y),
            Self::Min => x.min(y),
            Self::Clamp => x.max(y).min(z),
            _ => return None,
        })
    }
}
