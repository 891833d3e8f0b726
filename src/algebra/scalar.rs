//! Numbers that stay on the device.

use std::ops::Neg;

use crate::driver::{Argument, ArgumentValue};
use crate::{Device, DeviceArray, Element, Result, Value};

/// One number on the device, which kernels make and use without the host waiting. As an argument it is an array of one.
#[derive(Debug)]
pub struct DeviceScalar<T: Element>(DeviceArray<T>);

impl<T: Element> DeviceScalar<T> {
    /// A scalar with this value.
    pub fn new(device: &Device, value: T) -> Result<Self> {
        DeviceArray::from_host(device, &[value]).map(Self)
    }

    /// Waits for the work that makes the value, and fetches it.
    pub fn get(&self) -> Result<T> {
        let mut value = [T::default()];
        self.0.memory().read_at(0, &mut value).map(|()| value[0])
    }

    /// The array of one element behind it, which [`Device::download`] can fetch without a wait.
    pub fn as_array(&self) -> &DeviceArray<T> {
        &self.0
    }
}

impl<T: Element> Argument for &DeviceScalar<T> {
    fn value(&self) -> ArgumentValue<'_> {
        ArgumentValue::array(self.0.memory(), false)
    }
}

impl<T: Element> Argument for &mut DeviceScalar<T> {
    fn value(&self) -> ArgumentValue<'_> {
        ArgumentValue::array(self.0.memory(), true)
    }
}

/// A factor in a linear combination. Functions take `impl Into<Coefficient>`: pass a number, a reference to a
/// [`DeviceScalar`] or a [`ratio`](Self::ratio). `-` negates one.
#[derive(Clone, Copy, Debug)]
pub struct Coefficient<'a, T: Value> {
    pub(super) factor: T,
    pub(super) numerator: Option<&'a DeviceScalar<T>>,
    pub(super) denominator: Option<&'a DeviceScalar<T>>,
}

impl<'a, T: Value> Coefficient<'a, T> {
    /// The quotient of two scalars, worked out on the device.
    pub fn ratio(numerator: &'a DeviceScalar<T>, denominator: &'a DeviceScalar<T>) -> Self {
        Self { denominator: Some(denominator), ..numerator.into() }
    }

    /// This times a number.
    #[must_use]
    pub fn times(self, factor: T) -> Self {
        Self { factor: self.factor * factor, ..self }
    }
}

impl<T: Value> From<T> for Coefficient<'_, T> {
    fn from(factor: T) -> Self {
        Self { factor, numerator: None, denominator: None }
    }
}

impl<'a, T: Value> From<&'a DeviceScalar<T>> for Coefficient<'a, T> {
    fn from(scalar: &'a DeviceScalar<T>) -> Self {
        Self { factor: T::one(), numerator: Some(scalar), denominator: None }
    }
}

impl<T: Value> Neg for Coefficient<'_, T> {
    type Output = Self;

    fn neg(self) -> Self {
        self.times(T::zero() - T::one())
    }
}
