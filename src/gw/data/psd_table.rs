//! Interpolates a table of a PSD, such as a design curve. Rows are counted from 1 in messages.

use super::checks::first_bin;
use super::transform::tabulate;
use crate::Result;

pub(super) fn interpolate(
    frequencies: &[f64],
    values: &[f64],
    bins: usize,
    delta_f: f64,
    f_low: f64,
) -> Result<Vec<f64>> {
    check_rows(frequencies, values)?;
    let first = first_bin(f_low, delta_f, bins)?;
    let (lowest, highest) = (first as f64 * delta_f, (bins - 2) as f64 * delta_f);
    let up_to = |frequency: f64| frequencies.partition_point(|&row| row <= frequency);

    // A row at 0 Hz has no logarithm.
    let (mut start, last) = (up_to(0.0).min(frequencies.len() - 1), frequencies.len() - 1);
    ensure_input!(
        frequencies[start] <= f_low,
        "the PSD's table must begin at or below the low-frequency cutoff of {f_low} Hz, but begins at {} Hz; raise the \
         cutoff",
        frequencies[start]
    );
    ensure_input!(
        frequencies[last] >= highest,
        "the PSD's table must reach the Nyquist frequency of {} Hz, but ends at {} Hz; lower the sample rate, or \
         extend the table",
        highest + delta_f,
        frequencies[last]
    );
    start = start.max(up_to(lowest).saturating_sub(1));
    // The first bin may lie a little below the cutoff. A row at the cutoff itself serves it too.
    if frequencies[start] < lowest && frequencies[start + 1] == f_low {
        start += 1;
    }
    let end = frequencies.partition_point(|&row| row < highest).max(start);
    if let Some(row) = (start..=end).find(|&row| values[row] < f64::MIN_POSITIVE) {
        return Err(invalid!(
            "the PSD's table must be positive from the low-frequency cutoff of {f_low} Hz to the Nyquist frequency, \
             but row {} has {:?} at {} Hz",
            row + 1,
            values[row],
            frequencies[row]
        ));
    }

    tabulate(bins, "a PSD", |bin| {
        let frequency = bin.max(first) as f64 * delta_f;
        let row = up_to(frequency).saturating_sub(1).max(start);
        // The last bin alone can lie next to a zero, and no search uses it.
        if frequency <= frequencies[row] || row == last || values[row].min(values[row + 1]) == 0.0 {
            return values[row];
        }
        let share = (frequency / frequencies[row]).ln() / (frequencies[row + 1] / frequencies[row]).ln();
        // As a product of powers, so that a neighbour at infinity gives infinity.
        values[row].powf(1.0 - share) * values[row + 1].powf(share)
    })
}

fn check_rows(frequencies: &[f64], values: &[f64]) -> Result<()> {
    ensure_input!(
        frequencies.len() == values.len() && values.len() >= 2,
        "a PSD's table needs at least 2 rows and a value for each frequency, but has {} frequencies and {} values",
        frequencies.len(),
        values.len()
    );
    let mut previous = 0.0;
    for (row, (&frequency, &value)) in (1..).zip(frequencies.iter().zip(values)) {
        ensure_input!(
            frequency.is_finite() && frequency >= 0.0 && value >= 0.0,
            "a PSD's table needs finite frequencies and no negative number or NaN, but row {row} has {value:e} at \
             {frequency} Hz"
        );
        ensure_input!(
            frequency >= previous,
            "a PSD's table must be sorted by frequency, but row {row} has {frequency} Hz after {previous} Hz"
        );
        previous = frequency;
    }
    Ok(())
}
