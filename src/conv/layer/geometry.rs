//! The sizes of one convolution, checked so that kernels can index with 32 bits.

use bytemuck::{Pod, Zeroable};

use super::arithmetic::Arithmetic;
use super::formula::{Formula, Math};
use super::settings::{Convolution, Layout, PaddingMode, Settings};
use crate::driver::{DeviceStruct, index_u32};
use crate::{Properties, Result};

/// The limit on coordinates. Kernels round them up to whole tiles and add offsets outside the image, within an `int`.
pub(crate) const LARGEST_EXTENT: usize = 1 << 24;

/// Packing pads each group's filters to whole panels. A plan that would add more 32-bit words than this is left out.
pub(crate) const MOST_PACKING_WASTE: usize = 32 << 20;

/// A layer's settings, filter shape and input shape, checked against each other. Sizes are (height, width).
#[derive(Clone)]
pub struct Problem {
    pub(crate) settings: Settings,
    pub(crate) formula: Formula,
    pub(crate) largest_sum: u128,
    pub(crate) pads: [usize; 4],
    pub(crate) batch: usize,
    pub(crate) channels: usize,
    pub(crate) size: [usize; 2],
    pub(crate) filters: usize,
    pub(crate) filter_size: [usize; 2],
    pub(crate) out_size: [usize; 2],
    /// If there is a border, the kernels run on a padded copy of the input: `size` includes it and `pads` are 0.
    pub(crate) border: Option<Border>,
    /// The codes of the plans that `tune` found wrong on this layer.
    pub(crate) wrong_plans: Vec<String>,
}

/// Reflected or replicated padding.
#[derive(Clone, Copy)]
pub(crate) struct Border {
    /// The image's height and width without the border.
    pub(crate) size: [usize; 2],
    pub(crate) pads: [usize; 4],
}

/// `Geometry` of `cl/conv/geometry.h`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Geometry([i32; 15]);

impl DeviceStruct for Geometry {}

impl Problem {
    pub(crate) fn new<A: Arithmetic>(
        convolution: &Convolution<A>,
        weights: &[usize],
        input: [usize; 4],
    ) -> Result<Self> {
        let (settings, formula) = (convolution.settings, convolution.formula()?);
        let Settings { layout, strides, dilations, groups, padding_mode, .. } = settings;
        let [batch, channels, height, width] = layout.to_nchw(&input);
        let [filters, group_channels, filter_height, filter_width] = layout.to_nchw(weights);
        let (size, filter_size) = ([height, width], [filter_height, filter_width]);
        let pads = settings.pads(size, filter_size);
        let needed = group_channels.saturating_mul(groups);
        let each = if groups > 1 { format!(" in each of {groups} groups") } else { String::new() };
        ensure_input!(
            channels == needed,
            "filters have {group_channels} channels{each}, so the input needs {needed} channels, but it has {channels} \
             (shape {input:?} as {layout})"
        );

        let (mut padded, mut out_size) = ([0; 2], [0; 2]);
        for (axis, name) in ["height", "width"].into_iter().enumerate() {
            padded[axis] = size[axis].saturating_add(pads[axis]).saturating_add(pads[axis + 2]);
            let largest = padded[axis].max(strides[axis]).max(dilations[axis]);
            ensure_supported!(
                largest <= LARGEST_EXTENT,
                "the padded {name}, its stride and its dilation may be at most {LARGEST_EXTENT}, but one is {largest}"
            );
            let pad = pads[axis].max(pads[axis + 2]);
            ensure_input!(
                padding_mode == PaddingMode::Zeros || pad == 0 || size[axis] > 0,
                "an image with a {name} of 0 has nothing to {padding_mode}"
            );
            ensure_input!(
                padding_mode != PaddingMode::Reflect || pad == 0 || pad < size[axis],
                "reflected padding must be less than the image's {name} of {}, but is {pad}; use less, or the padding \
                 mode replicate",
                size[axis]
            );
            let span = (filter_size[axis] - 1).saturating_mul(dilations[axis]).saturating_add(1);
            ensure_input!(
                span <= padded[axis] || size[axis] == 0,
                "the filter spans a {name} of {span}, but the padded input has only {}; add padding",
                padded[axis]
            );
            out_size[axis] = padded[axis].checked_sub(span).map_or(0, |slack| slack / strides[axis] + 1);
        }

        let product = |sizes: &[usize]| sizes.iter().fold(1usize, |product, &size| product.saturating_mul(size.max(1)));
        index_u32(product(&[channels, padded[0], padded[1]]), "the number of values in one padded image")?;
        index_u32(product(&[filters, out_size[0], out_size[1]]), "the number of values in one output image")?;
        index_u32(product(&[batch, out_size[0], out_size[1]]), "the number of output pixels in the batch")?;
        index_u32(product(weights), "the number of weights")?;
        let largest_sum = formula.largest_sum(group_channels * filter_height * filter_width)?;
        let border = (padding_mode != PaddingMode::Zeros && pads != [0; 4]).then_some(Border { size, pads });
        let (size, pads) = if border.is_some() { (padded, [0; 4]) } else { (size, pads) };
        Ok(Self {
            settings,
            formula,
            largest_sum,
            pads,
            batch,
            channels,
            size,
            filters,
            filter_size,
            out_size,
            border,
            wrong_plans: Vec::new(),
        })
    }

    /// The name in a tuning file of this layer with this math. Stored files depend on its spelling.
    pub(crate) fn key(&self, math: Math) -> String {
        let Settings { layout, strides, dilations, groups, .. } = self.settings;
        let list = |sizes: &[usize]| sizes.iter().map(usize::to_string).collect::<Vec<_>>().join(",");
        let input = list(&[self.batch, self.channels, self.size[0], self.size[1]]);
        let filters = list(&[self.filters, self.filter_size[0], self.filter_size[1]]);
        let (types, strides, pads, dilations) =
            (self.formula.types.join(","), list(&strides), list(&self.pads), list(&dilations));
        let math = if math == Math::Exact { String::new() } else { format!(" {math}") };
        format!(
            "conv {types}{math} {layout} input={input} filters={filters} strides={strides} pads={pads} \
             dilations={dilations} groups={groups}"
        )
    }

    /// The shape of the caller's input.
    pub(crate) fn unpadded_shape(&self) -> [usize; 4] {
        let [height, width] = self.border.map_or(self.size, |border| border.size);
        self.settings.layout.arrange([self.batch, self.channels, height, width])
    }

    /// The shape of the input that the plan reads.
    pub(crate) fn input_shape(&self) -> [usize; 4] {
        self.settings.layout.arrange([self.batch, self.channels, self.size[0], self.size[1]])
    }

    pub(crate) fn output_shape(&self) -> [usize; 4] {
        self.settings.layout.arrange([self.batch, self.filters, self.out_size[0], self.out_size[1]])
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.input_shape().contains(&0) || self.output_shape().contains(&0)
    }

    /// Whether an integer sum can overflow an `i32`.
    pub(crate) fn has_long_sums(&self) -> bool {
        self.largest_sum > i32::MAX as u128
    }

    /// The most bytes of scratch for a plan: twice the input plus the output, within the device's largest allocation.
    pub(crate) fn workspace_limit(&self, device: &Properties) -> usize {
        // NVIDIA's driver promises a quarter of the memory in one array, but gives all of it.
        let largest =
            if device.nvidia_capability.is_some() { device.global_memory_bytes } else { device.max_allocation_bytes };
        let bytes = |shape: [usize; 4], each: usize| shape.into_iter().fold(each, usize::saturating_mul);
        bytes(self.input_shape(), 2 * self.formula.input_bytes)
            .saturating_add(bytes(self.output_shape(), self.formula.output_bytes))
            .min(largest.try_into().unwrap_or(usize::MAX))
    }

    pub(crate) fn channels_last(&self) -> bool {
        self.settings.layout == Layout::Nhwc
    }

    pub(crate) fn group_channels(&self) -> usize {
        self.channels / self.settings.groups
    }

    pub(crate) fn group_filters(&self) -> usize {
        self.filters / self.settings.groups
    }

    pub(crate) fn taps(&self) -> usize {
        self.filter_size[0] * self.filter_size[1]
    }

    /// The number of products in one output.
    pub(crate) fn depth(&self) -> usize {
        self.taps() * self.group_channels()
    }

    /// Output pixels in the whole batch.
    pub(crate) fn pixels(&self) -> usize {
        self.batch * self.out_size[0] * self.out_size[1]
    }

    /// How many tiles of (pixels, filters) cover the output.
    pub(crate) fn work_groups(&self, [pixels, filters]: [usize; 2]) -> usize {
        self.pixels().div_ceil(pixels) * self.group_filters().div_ceil(filters) * self.settings.groups
    }

    /// Whether panels of `panel` filters, each of `words` words, waste no more than the limit.
    pub(crate) fn packing_fits(&self, panel: usize, words: usize) -> bool {
        let padded = self.group_filters().next_multiple_of(panel).saturating_mul(words);
        padded.saturating_sub(self.group_filters() * self.depth()).saturating_mul(self.settings.groups)
            <= MOST_PACKING_WASTE
    }

    pub(crate) fn geometry(&self) -> Geometry {
        let (Settings { strides, dilations, .. }, pads) = (self.settings, self.pads);
        let sizes = [
            [self.batch, self.channels, self.size[0]],
            [self.size[1], self.filters, self.out_size[0]],
            [self.out_size[1], strides[0], strides[1]],
            [dilations[0], dilations[1], pads[0]],
            [pads[1], self.group_channels(), self.group_filters()],
        ];
        Geometry(std::array::from_fn(|field| sizes.as_flattened()[field] as i32))
    }
}
