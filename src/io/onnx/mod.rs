//! ONNX models.

mod external;
mod messages;
pub(super) mod read;
mod tensor;
