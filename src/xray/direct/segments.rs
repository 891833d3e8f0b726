//! Cuts the images of the sum into segments, which one work-item adds, and slabs.

use std::ops::Range;

use bytemuck::{Pod, Zeroable};

use crate::driver::DeviceStruct;

/// `Segment` of `cl/xray/layout.h`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Segment {
    first: u32,
    count: u32,
    species: u32,
}

impl DeviceStruct for Segment {}

/// The images that are on the device at one time.
pub(super) struct Slab {
    pub(super) images: Range<u32>,
    pub(super) segments: Range<u32>,
}

/// The most that the arrays have room for.
#[derive(Clone, Copy)]
pub(super) struct Limits {
    pub(super) segment_images: usize,
    pub(super) slab_images: usize,
    pub(super) slab_segments: usize,
}

/// Cuts each species' images into nearly equal segments, and groups those into slabs.
pub(super) fn cut_into_slabs(counts: &[usize], per_atom: usize, limits: Limits) -> (Vec<Segment>, Vec<Slab>) {
    let (mut segments, mut slabs, mut slab) = (Vec::new(), Vec::new(), Slab { images: 0..0, segments: 0..0 });
    for (species, images) in (0..).zip(counts.iter().map(|entries| entries * per_atom)) {
        let parts = images.div_ceil(limits.segment_images);
        for count in (0..parts).map(|part| (images + part) / parts) {
            if slab.images.len() + count > limits.slab_images || slab.segments.len() == limits.slab_segments {
                let (image, segment) = (slab.images.end, slab.segments.end);
                slabs.push(std::mem::replace(&mut slab, Slab { images: image..image, segments: segment..segment }));
            }
            segments.push(Segment { first: slab.images.len() as u32, count: count as u32, species });
            slab.images.end += count as u32;
            slab.segments.end += 1;
        }
    }
    slabs.extend((!slab.images.is_empty()).then_some(slab));
    (segments, slabs)
}
