//! Where a value's elements lie in a buffer. Transposes, slices and most reshapes only change the view.

use std::cmp::Reverse;
use std::ops::Range;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct View {
    pub(crate) buffer: usize,
    /// This and the strides count elements.
    pub(crate) offset: usize,
    pub(crate) shape: Vec<usize>,
    pub(crate) strides: Vec<isize>,
}

/// The order of axes in which the last is the fastest.
pub(crate) fn row_major(axes: usize) -> Vec<usize> {
    (0..axes).collect()
}

impl View {
    /// All of a buffer, with the axes in `order` from the slowest to the fastest.
    pub(crate) fn dense(buffer: usize, shape: &[usize], order: &[usize]) -> Self {
        let (mut strides, mut stride) = (vec![0; shape.len()], 1);
        for &axis in order.iter().rev() {
            strides[axis] = stride;
            stride *= shape[axis].max(1) as isize;
        }
        Self { buffer, offset: 0, shape: shape.into(), strides }
    }

    pub(crate) fn len(&self) -> usize {
        self.shape.iter().product()
    }

    pub(crate) fn is_dense(&self, order: &[usize]) -> bool {
        let dense = Self::dense(self.buffer, &self.shape, order);
        self.offset == 0
            && (0..order.len()).all(|axis| self.shape[axis] <= 1 || self.strides[axis] == dense.strides[axis])
    }

    /// The axes from the slowest to the fastest. Those with one element come first.
    pub(crate) fn order(&self) -> Vec<usize> {
        let mut order = row_major(self.shape.len());
        order.sort_by_key(|&axis| (self.shape[axis] > 1, Reverse(self.strides[axis].unsigned_abs())));
        order
    }

    pub(crate) fn transposed(&self, axes: &[usize]) -> Self {
        let (shape, strides) = axes.iter().map(|&axis| (self.shape[axis], self.strides[axis])).unzip();
        Self { shape, strides, ..*self }
    }

    pub(crate) fn sliced(&self, ranges: &[(usize, isize)], shape: &[usize]) -> Self {
        if shape.contains(&0) {
            return Self::dense(self.buffer, shape, &row_major(shape.len()));
        }
        let skipped: isize =
            ranges.iter().zip(&self.strides).map(|(&(start, _), stride)| start as isize * stride).sum();
        // An axis with one element has no use for a step, which may be large.
        let strides =
            (0..shape.len()).map(|axis| self.strides[axis] * if shape[axis] > 1 { ranges[axis].1 } else { 1 });
        Self {
            offset: self.offset.wrapping_add_signed(skipped),
            shape: shape.into(),
            strides: strides.collect(),
            ..*self
        }
    }

    /// With a stride of 0 along the axes that it lacks.
    pub(crate) fn broadcast(&self, shape: &[usize]) -> Self {
        let own = |axis: usize| (axis + self.shape.len()).checked_sub(shape.len()).filter(|&own| self.shape[own] > 1);
        let strides = (0..shape.len()).map(|axis| own(axis).map_or(0, |own| self.strides[own])).collect();
        Self { shape: shape.into(), strides, ..*self }
    }

    /// The same elements in another shape; `None` if axes that must be joined do not follow each other in memory.
    pub(crate) fn reshaped(&self, shape: &[usize]) -> Option<Self> {
        let mut view = Self { offset: self.offset, ..Self::dense(self.buffer, shape, &row_major(shape.len())) };
        for (old, new) in groups(&self.shape, shape) {
            let mut old = old.rev().filter(|&axis| self.shape[axis] > 1).peekable();
            let mut stride = self.strides[*old.peek()?];
            old.try_fold(stride, |wanted, axis| {
                (self.strides[axis] == wanted).then(|| wanted * self.shape[axis] as isize)
            })?;
            for axis in new.rev() {
                view.strides[axis] = stride;
                stride *= shape[axis] as isize;
            }
        }
        Some(view)
    }

    /// An order in which a dense copy can be reshaped, and that keeps what it can of this view's order.
    pub(crate) fn order_for_reshape(&self, shape: &[usize]) -> Vec<usize> {
        let mut groups: Vec<_> = groups(&self.shape, shape).into_iter().map(|(old, _)| old).collect();
        let long = |group: Range<usize>| group.filter(|&axis| self.shape[axis] > 1);
        groups.sort_by_key(|group| Reverse(long(group.clone()).map(|axis| self.strides[axis].unsigned_abs()).min()));
        let short = (0..self.shape.len()).filter(|&axis| self.shape[axis] <= 1);
        short.chain(groups.into_iter().flat_map(long)).collect()
    }
}

/// The shortest runs of old and of new axes that have as many elements, and more than one.
fn groups(old: &[usize], new: &[usize]) -> Vec<(Range<usize>, Range<usize>)> {
    let (mut groups, mut start, mut end, mut lens) = (Vec::new(), [0; 2], [0; 2], [1; 2]);
    while !old.contains(&0) && (lens[0] != lens[1] || end[0] < old.len()) {
        let side = usize::from(lens[1] < lens[0]);
        lens[side] *= [old, new][side][end[side]];
        end[side] += 1;
        if lens[0] == lens[1] && lens[0] > 1 {
            groups.push((start[0]..end[0], start[1]..end[1]));
            (start, lens) = (end, [1; 2]);
        }
    }
    groups
}

#[cfg(test)]
mod tests {
    use super::*;

    fn offsets(view: &View) -> Vec<isize> {
        let offset = |index: ndarray::IxDyn| {
            (0..view.shape.len()).map(|axis| index[axis] as isize * view.strides[axis]).sum::<isize>()
        };
        ndarray::indices(&view.shape[..]).into_iter().map(|index| view.offset as isize + offset(index)).collect()
    }

    #[test]
    fn a_reshape_keeps_the_order_of_elements_or_asks_for_a_copy_that_does() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut copies = 0;
        for _ in 0..2000 {
            let [old, new] = [(); 2].map(|()| {
                let mut shape = vec![1; random.usize(1..6)];
                for factor in [2, 2, 3, 5] {
                    let axis = random.usize(..shape.len());
                    shape[axis] *= factor;
                }
                shape
            });
            let mut order = row_major(old.len());
            random.shuffle(&mut order);
            let mut view = View::dense(0, &old, &order);
            if view.reshaped(&new).is_none() {
                (view, copies) = (View::dense(0, &old, &view.order_for_reshape(&new)), copies + 1);
            }
            assert_eq!(offsets(&view.reshaped(&new).unwrap()), offsets(&view), "{view:?} as {new:?}");
        }
        assert!((200..1800).contains(&copies), "{copies}");
    }

    #[test]
    fn a_shuffle_of_channels_keeps_them_last() {
        let shuffled = View::dense(0, &[2, 3, 4, 5, 5], &[0, 3, 4, 1, 2]).transposed(&[0, 2, 1, 3, 4]);
        assert_eq!(shuffled.order_for_reshape(&[2, 12, 5, 5]), [0, 3, 4, 1, 2]);
    }
}
