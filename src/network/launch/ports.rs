//! A pinned network's inputs and outputs.

use half::f16;
use ndarray::IxDyn;

use super::grid::Operand;
use crate::Result;
use crate::conv::Number;
use crate::driver::ForeignArray;
use crate::dynamic::{AnyArray, AnyElement, DataType};
use crate::network::model::definition::Port;
use crate::network::model::tensor::Tensor;
use crate::network::schedule::tasks::Place;
use crate::network::schedule::view::View;

pub(super) enum PortArray {
    Device(Box<dyn Typed>),
    /// Its values are fixed by the pin.
    Host(Tensor, Box<AnyArray<'static>>),
}

impl PortArray {
    pub(super) fn new<'a>(place: &'a Place, operand: impl Fn(&'a View) -> Operand<'a>) -> Result<Self> {
        match place {
            Place::Device(view) => typed(operand(view)).map(Self::Device),
            Place::Host(tensor) => Ok(Self::Host(tensor.clone(), tensor.to_any().into())),
        }
    }

    pub(super) fn view(&self) -> AnyArray<'_> {
        match self {
            Self::Device(array) => array.any(),
            Self::Host(_, array) => array.view(),
        }
    }

    /// Checks an input against what was pinned, and copies it to the device.
    pub(super) fn write(&mut self, port: &Port, array: &AnyArray<'_>) -> Result<()> {
        let what = format!("the input `{}`", port.name);
        match self {
            Self::Device(target) => {
                let (pinned, found) = (target.any().shape().to_vec(), array.shape());
                ensure_input!(found == pinned, "{what} was pinned with shape {pinned:?}, but has {found:?}; pin again");
                target.write(array, &what)
            }
            Self::Host(pinned, _) => {
                let is_same = Tensor::from_any(port.data_type, array, &what)?.has_same_bits(pinned);
                ensure_input!(
                    is_same,
                    "{what} holds weights or sizes, and has other values than were pinned; pin again"
                );
                Ok(())
            }
        }
    }
}

/// An input or an output in its allocation, with its own type and shape.
pub(super) trait Typed: Send + Sync {
    fn write(&mut self, array: &AnyArray<'_>, what: &str) -> Result<()>;
    fn any(&self) -> AnyArray<'_>;
}

impl<T: Number + AnyElement> Typed for ForeignArray<T, IxDyn> {
    fn write(&mut self, array: &AnyArray<'_>, what: &str) -> Result<()> {
        self.view_mut().assign(array.converted::<T>(what)?.input())
    }

    fn any(&self) -> AnyArray<'_> {
        AnyArray::new(self.view())
    }
}

fn typed(Operand { memory, data_type, view }: Operand<'_>) -> Result<Box<dyn Typed>> {
    let (device, buffer, shape) = (memory.device(), memory.memory().handle().clone(), &view.shape[..]);
    Ok(match data_type {
        DataType::F32 => Box::new(ForeignArray::<f32, _>::new(device, buffer, shape)?),
        DataType::F16 => Box::new(ForeignArray::<f16, _>::new(device, buffer, shape)?),
        DataType::I8 => Box::new(ForeignArray::<i8, _>::new(device, buffer, shape)?),
        _ => Box::new(ForeignArray::<u8, _>::new(device, buffer, shape)?),
    })
}
