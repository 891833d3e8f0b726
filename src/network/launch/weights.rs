//! The layers' weights on the device. Only the copy that a layer's plan reads is kept there, and pins share it.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use half::f16;
use ndarray::{Axis, Ix4};
use rayon::prelude::*;

use super::steps::WIDEST;
use crate::conv::{Calls, Packing};
use crate::driver::{Argument, ArgumentValue, host_zeros, lock};
use crate::dynamic::DataType;
use crate::network::graph::map::Quantization;
use crate::network::graph::operation::Layer;
use crate::{Device, DeviceArray, Element, Result};

/// An array as a kernel's argument, whatever type its parameter has.
pub(super) struct Untyped<A>(pub(super) A);

impl<A: Argument> Argument for Untyped<A> {
    fn value(&self) -> ArgumentValue<'_> {
        ArgumentValue { scalar: None, ..self.0.value() }
    }
}

/// All that a layer's weights on the device depend on, besides the model's own.
#[derive(PartialEq)]
struct Form {
    data_type: DataType,
    packing: Option<Packing>,
    factors: Vec<f64>,
    /// A plan for integers may pack the input's zero point with the weights.
    input: Option<Quantization>,
    /// If the weights are those of a sequence, the identities of all its layers.
    sequence: Vec<usize>,
}

/// For each layer's identity, the forms that pins have asked for.
#[derive(Default)]
pub(crate) struct Weights(Mutex<HashMap<usize, Vec<Stored>>>);

type Stored = (Form, Arc<DeviceArray<u8>>);

impl Weights {
    /// The weights in `data_type`, as the layer's calls read them.
    pub(super) fn of(
        &self,
        device: &Device,
        layer: &Layer,
        data_type: DataType,
        calls: &mut Calls,
    ) -> Result<Arc<DeviceArray<u8>>> {
        let Some(identity) = layer.identity else { return upload(device, layer, data_type, calls).map(Arc::new) };
        let input = layer.integers.map(|integers| integers.input);
        let form = Form {
            data_type,
            packing: calls.packing.clone(),
            factors: layer.factors.clone(),
            input,
            sequence: Vec::new(),
        };
        self.shared(identity, form, || upload(device, layer, data_type, calls))
    }

    /// The weights of a sequence's layers, as `cl/network/sequence.cl` reads them.
    pub(super) fn of_sequence(&self, device: &Device, layers: &[&Layer]) -> Result<Arc<DeviceArray<u8>>> {
        let upload = || upload_sequence(device, layers);
        let sequence = layers.iter().map(|layer| layer.identity).collect::<Option<Vec<_>>>().unwrap_or_default();
        let Some(&first) = sequence.first() else { return upload().map(Arc::new) };
        let factors = layers.iter().flat_map(|layer| &layer.factors).copied().collect();
        self.shared(first, Form { data_type: DataType::F32, packing: None, factors, input: None, sequence }, upload)
    }

    fn shared(
        &self,
        identity: usize,
        form: Form,
        upload: impl FnOnce() -> Result<DeviceArray<u8>>,
    ) -> Result<Arc<DeviceArray<u8>>> {
        let find = |forms: &[Stored], form: &Form| {
            forms.iter().find(|(own, _)| own == form).map(|(_, weights)| weights.clone())
        };
        {
            let mut all = lock(&self.0);
            let forms = all.entry(identity).or_default();
            if let Some(weights) = find(forms, &form) {
                return Ok(weights);
            }
            // A form that no pin reads stays until another is needed, so that pinning for each run packs only once.
            forms.retain(|(_, weights)| Arc::strong_count(weights) > 1);
        }
        // Without the lock: while this waits for Rayon, its thread may take up another pin.
        let weights = Arc::new(upload()?);
        let mut all = lock(&self.0);
        let forms = all.entry(identity).or_default();
        Ok(find(forms, &form).unwrap_or_else(|| {
            forms.push((form, weights.clone()));
            weights
        }))
    }
}

fn upload(device: &Device, layer: &Layer, data_type: DataType, calls: &mut Calls) -> Result<DeviceArray<u8>> {
    let plain = match (&layer.quantized, data_type) {
        (_, DataType::F32) => DeviceArray::from_host(device, bytemuck::cast_slice(&scaled(layer, |weight| weight)?))?,
        (Some(quantized), DataType::I8 | DataType::U8) => {
            DeviceArray::from_host(device, &quantized.values.transposed(&[0, 2, 3, 1]).to_bytes())?
        }
        _ => {
            let largest = layer.largest_weight();
            let is_tiny =
                layer.weights.data_type == DataType::F32 && largest > 0.0 && largest < f16::MIN_POSITIVE.into();
            ensure_input!(
                largest <= f16::MAX.into() && !is_tiny,
                "its largest weight, {largest:.1e}, is outside the range of f16; use another math than f16"
            );
            DeviceArray::from_host(device, bytemuck::cast_slice(&scaled(layer, f16::from_f32)?))?
        }
    };
    let Some(Packing { words, .. }) = calls.packing else { return Ok(plain) };
    let packed = DeviceArray::zeros(device, words * size_of::<u32>())?;
    // SAFETY: the array has the packing's words, and the calls were made for weights of this shape and type.
    unsafe { calls.pack(&Untyped(&packed), &Untyped(&plain)) }.map(|()| packed)
}

/// The floats that a layer takes among the weights of a sequence.
pub(super) fn floats_in_sequence(layer: &Layer) -> usize {
    layer.weights.len().next_multiple_of(WIDEST)
}

fn upload_sequence(device: &Device, layers: &[&Layer]) -> Result<DeviceArray<u8>> {
    let (width, mut packed) = (device.properties().vector_width::<f32>(), Vec::new());
    for layer in layers {
        let (plain, end) = (scaled(layer, |weight| weight)?, packed.len() + floats_in_sequence(layer));
        let depth = plain.len() / layer.factors.len();
        for filters in plain.chunks(width * depth) {
            packed.extend((0..depth).flat_map(|first| filters[first..].iter().step_by(depth)));
        }
        packed.resize(end, 0.0);
    }
    packed.extend([0f32; WIDEST]);
    DeviceArray::from_host(device, bytemuck::cast_slice(&packed))
}

/// The weights times their factors, as K, R, S, C/G.
fn scaled<T: Element>(layer: &Layer, narrow: impl Fn(f32) -> T + Sync) -> Result<Vec<T>> {
    let weights = layer.weights.transposed(&[0, 2, 3, 1]).floats().into_dimensionality::<Ix4>();
    let weights = weights.map_err(|error| invalid!("{error}"))?;
    let mut values = host_zeros(weights.len(), "a layer's weights")?;
    let each = (weights.len() / layer.factors.len().max(1)).max(1);
    values.par_chunks_mut(each).zip(&layer.factors).enumerate().for_each(|(filter, (values, &factor))| {
        for (value, &weight) in values.iter_mut().zip(weights.index_axis(Axis(0), filter)) {
            *value = narrow((f64::from(weight) * factor) as f32);
        }
    });
    Ok(values)
}
