//! Resize, as a table of taps for each axis. Coordinates are in `f32`, as ONNX Runtime has them, since a nearest
//! neighbour halfway between two pixels depends on the rounding.

use super::call::{Call, axes, lengths};
use crate::Result;
use crate::network::graph::builder::checked_len;
use crate::network::graph::operation::{Resample, Tap};
use crate::network::model::operator::{Coordinates, Interpolation, Resize, Rounding};

/// One axis.
#[derive(Clone, Copy)]
struct Scaling {
    from: usize,
    to: usize,
    scale: f32,
}

impl Call<'_> {
    pub(super) fn resize(&mut self, resize: &Resize) -> Result<usize> {
        let (shape, is_nearest) = (self.shape(0), matches!(resize.interpolation, Interpolation::Nearest(_)));
        let x = if is_nearest { self.input(0) } else { self.floats()? };
        let listed = resize.axes.as_ref().map_or(Ok((0..shape.len()).collect()), |listed| axes(listed, shape.len()))?;
        let scales = self.constant(resize.scales_input)?.map_or(Vec::new(), |scales| scales.list::<f32>());
        let sizes = lengths(&self.integers(resize.scales_input + 1)?.unwrap_or_default())?;
        ensure_input!(
            scales.len().min(sizes.len()) == 0
                && scales.len() + sizes.len() == listed.len()
                && scales.iter().all(|&scale| scale > 0.0),
            "it needs either {} positive scales or as many sizes, but has {scales:?} and {sizes:?}",
            listed.len()
        );
        let scaling = |(place, &axis): (usize, &usize)| match (shape[axis], scales.get(place)) {
            (from, Some(&scale)) => (axis, Scaling { from, to: (from as f32 * scale) as usize, scale }),
            (from, None) => (axis, Scaling { from, to: sizes[place], scale: sizes[place] as f32 / from as f32 }),
        };
        // The width first: the larger pass, over the height, then moves whole rows.
        let mut changed = listed
            .iter()
            .enumerate()
            .map(scaling)
            .filter(|(_, own)| own.from != own.to || own.scale != 1.0 && own.from > 0)
            .rev();
        changed.try_fold(x, |x, (axis, own)| {
            ensure_input!(own.from > 0, "an empty axis cannot grow");
            ensure_supported!(
                resize.coordinates != Coordinates::AlignCorners
                    || scales.is_empty()
                    || own.from as f32 * own.scale == own.to as f32,
                "align_corners with a scale of {} on a length of {} is not supported, since ONNX's reference and \
                 ONNX Runtime disagree on it; export the model with sizes",
                own.scale,
                own.from
            );
            Resample::ensure_room(4 * checked_len(&[own.to])?)?;
            let taps = Vec::from_iter(
                (0..own.to).flat_map(|index| own.taps(resize.interpolation, own.source(resize.coordinates, index))),
            );
            let per_output = taps.len().checked_div(own.to).unwrap_or(1);
            self.builder.resample(Resample { axis, taps, per_output, fill: 0.0 }, x)
        })
    }
}

impl Scaling {
    /// The input's coordinate for an output.
    fn source(self, coordinates: Coordinates, index: usize) -> f32 {
        let (x, from, to, scale) = (index as f32, self.from as f32, self.to as f32, self.scale);
        match coordinates {
            Coordinates::PytorchHalfPixel | Coordinates::AlignCorners if self.to == 1 => 0.0,
            Coordinates::HalfPixel | Coordinates::PytorchHalfPixel => (x + 0.5) / scale - 0.5,
            Coordinates::HalfPixelSymmetric => from / 2.0 * (1.0 - to / (scale * from)) + (x + 0.5) / scale - 0.5,
            Coordinates::TfHalfPixelForNn => (x + 0.5) / scale,
            Coordinates::AlignCorners => x * (from - 1.0) / (to - 1.0),
            Coordinates::Asymmetric => x / scale,
        }
    }

    fn taps(self, interpolation: Interpolation, x: f32) -> Vec<Tap> {
        let last = self.from as i64 - 1;
        let tap = |index: f32, weight| Tap { index: (index as i64).clamp(0, last) as i32, weight };
        let (floor, fraction) = (x.floor(), x - x.floor());
        match interpolation {
            Interpolation::Nearest(rounding) => {
                let rounds_up = match rounding {
                    Rounding::PreferFloor => fraction > 0.5,
                    Rounding::PreferCeil => fraction >= 0.5,
                    Rounding::Floor => false,
                    Rounding::Ceil => fraction > 0.0,
                    Rounding::ByScale => fraction > 0.0 && self.scale < 1.0,
                };
                vec![tap(floor + f32::from(rounds_up), 1.0)]
            }
            Interpolation::Linear => vec![tap(floor, 1.0 - fraction), tap(floor + 1.0, fraction)],
            Interpolation::Cubic { a, excludes_outside } => {
                // Keys's kernel.
                let weight = |offset: f32| match (offset - fraction).abs() {
                    _ if excludes_outside && !(0.0..=last as f32).contains(&(floor + offset)) => 0.0,
                    d if d <= 1.0 => ((a + 2.0) * d - (a + 3.0)) * d * d + 1.0,
                    d => (((d - 5.0) * d + 8.0) * d - 4.0) * a,
                };
                let offsets = [-1.0, 0.0, 1.0, 2.0];
                let sum = if excludes_outside { offsets.map(weight).iter().sum() } else { 1.0 };
                offsets.map(|offset| tap(floor + offset, weight(offset) / sum)).into()
            }
        }
    }
}
