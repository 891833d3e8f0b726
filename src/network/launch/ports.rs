//! A pinned network's inputs and outputs.

use half::f16;
use ndarray::IxDyn;

use super::grid::Operand;
use super::weights::Untyped;
use crate::Result;
use crate::conv::Number;
use crate::driver::{ArrayInput, ForeignArray, Prepared, QueuedUpload};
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

    pub(super) fn give_to(&self, reader: Reader<'_>) -> Result<()> {
        if let Self::Device(array) = self { array.give_to(reader) } else { Ok(()) }
    }

    /// Checks an input against what was pinned, and copies it to its place. An array that is on the device already is
    /// given to the `reader` instead, if there is one.
    pub(super) fn write(&mut self, port: &Port, array: &AnyArray<'_>, reader: Option<Reader<'_>>) -> Result<()> {
        let what = format!("the input `{}`", port.name);
        match self {
            Self::Device(target) => {
                let (pinned, found) = (target.any().shape().to_vec(), array.shape());
                ensure_input!(found == pinned, "{what} was pinned with shape {pinned:?}, but has {found:?}; pin again");
                target.write(array, &what, reader)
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

/// A launch, and the name of its parameter for an input that no other reads.
pub(super) type Reader<'a> = (&'a mut Prepared, &'a str);

/// An input or an output in its allocation, with its own type and shape.
pub(super) trait Typed: Send + Sync {
    fn write(&mut self, array: &AnyArray<'_>, what: &str, reader: Option<Reader<'_>>) -> Result<()>;
    fn give_to(&self, reader: Reader<'_>) -> Result<()>;
    fn any(&self) -> AnyArray<'_>;
}

impl<T: Number + AnyElement> Typed for (ForeignArray<T, IxDyn>, QueuedUpload<T>) {
    fn write(&mut self, array: &AnyArray<'_>, what: &str, reader: Option<Reader<'_>>) -> Result<()> {
        match (array.converted::<T>(what)?.input(), reader) {
            (ArrayInput::Device(view), Some((launch, name))) => {
                self.0.view().device().ensure_same(view.device(), what)?;
                launch.set(name, Untyped(view))
            }
            (values, _) => self.1.assign(self.0.view_mut(), values),
        }
    }

    fn give_to(&self, (launch, name): Reader<'_>) -> Result<()> {
        launch.set(name, Untyped(self.0.view()))
    }

    fn any(&self) -> AnyArray<'_> {
        AnyArray::new(self.0.view())
    }
}

fn typed(operand: Operand<'_>) -> Result<Box<dyn Typed>> {
    fn of<T: Number + AnyElement>(Operand { memory, view, .. }: Operand<'_>) -> Result<Box<dyn Typed>> {
        let array = ForeignArray::<T, _>::new(memory.device(), memory.memory().handle().clone(), &view.shape[..])?;
        Ok(Box::new((array, QueuedUpload::default())))
    }
    match operand.data_type {
        DataType::F32 => of::<f32>(operand),
        DataType::F16 => of::<f16>(operand),
        DataType::I8 => of::<i8>(operand),
        _ => of::<u8>(operand),
    }
}
