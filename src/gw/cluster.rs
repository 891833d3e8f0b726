//! FINDCHIRP's clustering on the host, for short lists of peaks.

/// A peak that is near the last one kept replaces it if it is louder, and is dropped otherwise. The peaks are in order
/// of time, and `is_near` takes the earlier one first.
pub(super) fn findchirp<P: Copy>(peaks: &mut Vec<P>, is_near: impl Fn(&P, &P) -> bool, loudness: impl Fn(&P) -> f64) {
    peaks.dedup_by(|next, kept| {
        let is_near = is_near(kept, next);
        if is_near && loudness(next) > loudness(kept) {
            *kept = *next;
        }
        is_near
    });
}
