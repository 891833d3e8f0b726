//! The column of times or frequencies beside a series' values.

/// Evenly spaced times or frequencies.
#[derive(Clone, Copy, Debug)]
pub(super) struct Axis {
    pub(super) start: f64,
    pub(super) step: f64,
    /// The uncertainty of `step` that the rounding of the column causes.
    pub(super) step_error: f64,
}

impl Axis {
    /// `column` has at least two values. If it is uneven, the error is the row whose step differs most from the mean.
    pub(super) fn new(column: &[f64]) -> Result<Self, usize> {
        let (start, steps) = (column[0], (column.len() - 1) as f64);
        let mean_step = (column[column.len() - 1] - start) / steps;
        let deviations = column.iter().enumerate().map(|(row, value)| (value - start - row as f64 * mean_step).abs());
        let deviation = deviations.max_by(f64::total_cmp).unwrap_or_default();
        // Printed numbers are rounded, but a missing or repeated row shifts some by a third of a step or more.
        if deviation < mean_step / 4.0 {
            // The first step from 0 Hz is the writer's own delta_f, and a cutoff's bin can depend on its last bit.
            let first_step = column[1] - start;
            let step = if (first_step / mean_step - 1.0).abs() < 1e-14 { first_step } else { mean_step };
            return Ok(Self { start, step, step_error: 2.0 * deviation / steps });
        }
        let misfit = |&row: &usize| (column[row] - column[row - 1] - mean_step).abs();
        let not_finite = column.iter().position(|value| !value.is_finite());
        Err(not_finite.or((1..column.len()).rev().max_by(|a, b| misfit(a).total_cmp(&misfit(b)))).unwrap_or(1))
    }
}
