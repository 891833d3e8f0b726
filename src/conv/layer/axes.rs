//! Images and filters with fewer than four axes.

use ndarray::{Array4, ArrayD, ArrayView4, ArrayViewD, Axis};

use super::arithmetic::Arithmetic;
use super::settings::{Convolution, Layout, Settings};
use crate::Result;

/// Which axes a layer's output loses again, after its image and filters were given all four.
#[derive(Clone, Copy, Debug)]
pub struct Axes {
    lacks_batch: bool,
    /// The place of the channels' axis, if neither the image nor the filters had one.
    lacking_channels: Option<Axis>,
}

impl Axes {
    /// Views of the weights and the image with four axes, by the rules of [`convolve_image`](crate::conv::convolve_image).
    #[expect(clippy::type_complexity, reason = "an alias would hide which view is which")]
    pub fn expand<'w, 'i, A: Arithmetic>(
        convolution: &Convolution<A>,
        weights: &'w ArrayD<A::Weight>,
        image: ArrayViewD<'i, A::Input>,
    ) -> Result<(Self, ArrayView4<'w, A::Weight>, ArrayView4<'i, A::Input>)> {
        let Settings { layout, groups, .. } = convolution.settings;
        let channel_axis = Axis(if layout == Layout::Nhwc { 3 } else { 1 });
        let (image_shape, shape) = (image.shape().to_vec(), weights.shape());
        let input = match image.ndim() {
            2 => image.insert_axis(Axis(0)).insert_axis(channel_axis),
            3 => image.insert_axis(Axis(0)),
            _ => image,
        };
        let input: ArrayView4<'i, _> = input
            .into_dimensionality()
            .map_err(|_| invalid!("the input must have 2, 3 or 4 axes, but its shape is {image_shape:?}"))?;

        let channels = input.len_of(channel_axis);
        ensure_input!(
            shape.len() != 3 || layout == Layout::Nchw,
            "in nhwc, filters of shape {shape:?} could be K, R, S or R, S, C; give them the four axes K, R, S, C"
        );
        ensure_input!(
            !matches!(shape.len(), 2 | 3) || channels == groups,
            "filters of shape {shape:?} read one channel each, so the channels must equal the groups ({groups}), but \
             the input has {channels} (shape {image_shape:?} as {layout}); set groups to the number of channels to \
             filter each on its own, with the layout nhwc if they come last, or give the filters four axes"
        );
        let full = match *shape {
            [rows, columns] => {
                weights.broadcast(&[groups, rows, columns][..]).map(|each| each.insert_axis(channel_axis))
            }
            [_, _, _] => Some(weights.view().insert_axis(channel_axis)),
            _ => Some(weights.view()),
        };
        let full = full
            .and_then(|full| full.into_dimensionality().ok())
            .ok_or_else(|| invalid!("the filters must have 2, 3 or 4 axes, but their shape is {shape:?}"))?;
        let lacking_channels = (image_shape.len() == 2 && shape.len() == 2).then_some(channel_axis);
        Ok((Self { lacks_batch: image_shape.len() < 4, lacking_channels }, full, input))
    }

    /// The layer's output without the axes that `expand` added.
    pub fn reduce<T>(self, output: Array4<T>) -> ArrayD<T> {
        let added = self.lacking_channels.into_iter().chain(self.lacks_batch.then_some(Axis(0)));
        added.fold(output.into_dyn(), |output, axis| output.remove_axis(axis))
    }
}
