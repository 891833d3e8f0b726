//! Fits the isotropic, anisotropic and solvent scales together, by Gauss-Newton steps on the sums of
//! `cl/fmodel/scales.cl`. The loss is quadratic for small residuals and linear for large ones, as R is, so that a few
//! wrong amplitudes behind the beam stop do not move the scales.

use std::array::from_fn;

use ndarray::{Array1, Array2, s};

use super::columns::Columns;
use super::kernels::Kernels;
use super::shells::Shells;
use crate::driver::Kernel;
use crate::xray::symmetry::crystal::Crystal;
use crate::xray::symmetry::matrix::{inverse, multiply, transform_symmetric};
use crate::{DeviceArray, Real, Result};

/// As in `cl/fmodel/scales.cl`.
const TRIALS: usize = 16;
const TRIAL_STEP: f64 = 0.05;
const IN_TENSORS: usize = 10;
const UNKNOWNS: usize = IN_TENSORS + 4;
const FIT_SUMS: usize = 1 + UNKNOWNS + UNKNOWNS * (UNKNOWNS + 1) / 2;

/// The loss turns linear at this share of a shell's mean amplitude.
const WIDTH: f64 = 0.2;
const MOST_STEPS: usize = 40;
/// The fit ends once a step promises less than this share of the loss.
const LEAST_GAIN: f64 = 1e-5;
/// The solvent's density stays from 0 to this. Water's is 0.33 e/Å³.
const DENSEST: f64 = 1.0;
/// Amplitudes cannot tell a molecule from a hole in denser solvent, and for a sparse model the hole may fit better,
/// with all phases reversed. So the solvent may cancel at most this share of F_calc in a shell.
const MOST_CANCELLED: f64 = 0.95;
/// B is fitted from so many work reflections on, and C from twice as many.
const PER_TENSOR: usize = 100;

pub(super) struct Scales<T: Real> {
    start: Kernel,
    apply: Kernel,
    /// B, C, and then ln k_isotropic and k_mask at each edge of a shell.
    values: Array1<f64>,
    /// Maps the unknowns, whose B and C have only the freedom that symmetry leaves, to the values.
    basis: Array2<f64>,
    /// The greatest k_mask at each edge.
    limits: Vec<f64>,
    /// For neutrons, heavy water is denser than protein.
    allows_denser_solvent: bool,
    on_device: DeviceArray<T>,
    widths: DeviceArray<T>,
    sums: DeviceArray<T>,
}

/// The loss, and the normal equations for a step of the values.
struct Equations {
    loss: f64,
    matrix: Array2<f64>,
    right: Array1<f64>,
}

impl<T: Real> Scales<T> {
    pub(super) fn new(
        kernels: &Kernels,
        crystal: &Crystal,
        shells: &Shells<T>,
        allows_denser_solvent: bool,
    ) -> Result<Self> {
        let (device, in_edges) = (kernels.device(), 2 * (shells.shells.len() + 1));
        let work: usize = shells.shells.iter().map(|shell| shell.counts[0]).sum();
        let tensors = traceless_tensors(crystal);
        let used = (work / PER_TENSOR).min(2) * tensors.len();
        let entry = |(row, column): (usize, usize)| match column < used {
            true if row / 5 == column / tensors.len() => tensors[column % tensors.len()][[0, 1, 3, 4, 5][row % 5]],
            true => 0.0,
            false => f64::from(row + used == column + IN_TENSORS),
        };
        let widths =
            shells.shells.iter().map(|shell| T::from_f64(WIDTH * shell.amplitudes[0] / shell.counts[0] as f64));
        Ok(Self {
            start: kernels.get("try_solvent_levels")?,
            apply: kernels.get("apply_scales")?,
            values: Array1::zeros(IN_TENSORS + in_edges),
            basis: Array2::from_shape_fn((IN_TENSORS + in_edges, used + in_edges), entry),
            limits: Vec::new(),
            allows_denser_solvent,
            on_device: DeviceArray::uninit(device, IN_TENSORS + in_edges)?,
            widths: DeviceArray::from_host(device, &Vec::from_iter(widths))?,
            sums: DeviceArray::uninit(device, FIT_SUMS * shells.chunks.len())?,
        })
    }

    pub(super) fn b_anisotropic(&self) -> [f64; 6] {
        let [b11, b22, b12, b13, b23] = from_fn(|k| self.values[k]);
        [b11, b22, -b11 - b22, b12, b13, b23]
    }

    /// k_isotropic and k_mask in the middle of a shell.
    pub(super) fn of_shell(&self, shell: usize) -> [f64; 2] {
        let [logarithm, k_mask] =
            [IN_TENSORS, IN_TENSORS + 1].map(|k| self.values[k + 2 * shell].midpoint(self.values[k + 2 * shell + 2]));
        [logarithm.exp(), k_mask]
    }

    /// Fills `k_total` and `k_mask` from `f_calc` and `f_mask`. Both arguments are those that this was made for.
    pub(super) fn fit(&mut self, shells: &Shells<T>, columns: &mut Columns<T>) -> Result<()> {
        self.values = self.first_values(shells, columns)?;
        let mut equations = self.apply(&self.values.clone(), shells, columns)?;
        let (mut length, mut is_applied) = (1.0, true);
        for _ in 0..MOST_STEPS {
            let step = self.step(&equations) * length;
            if step.dot(&equations.right) <= LEAST_GAIN * equations.loss {
                break;
            }
            let mut values = &self.values + &step;
            self.limit(&mut values);
            let next = self.apply(&values, shells, columns)?;
            is_applied = next.loss < equations.loss;
            if is_applied {
                (self.values, equations, length) = (values, next, 1.0);
            } else {
                length /= 4.0;
            }
        }
        if is_applied { Ok(()) } else { self.apply(&self.values.clone(), shells, columns).map(drop) }
    }

    fn limit(&self, values: &mut Array1<f64>) {
        for (k_mask, &limit) in values.slice_mut(s![IN_TENSORS + 1..;2]).iter_mut().zip(&self.limits) {
            *k_mask = k_mask.clamp(0.0, limit);
        }
    }

    /// From each shell's best trial, since the loss can have several minima in k_mask.
    fn first_values(&mut self, shells: &Shells<T>, columns: &Columns<T>) -> Result<Array1<f64>> {
        let arguments = args![&mut self.sums, &shells.chunks, &shells.reflections, &columns.f_calc, &columns.f_mask];
        // SAFETY: each chunk has room for its sums, and each reflection's number is one in the columns.
        unsafe { self.start.launch(shells.chunks.len(), arguments) }?;
        let mut best = Vec::new();
        for (sums, shell) in shells.totals::<{ 2 * TRIALS }>(&self.sums)?.iter().zip(&shells.shells) {
            let [d_max, d_min] = shell.limits;
            ensure_input!(
                sums[1] > 0.0 && sums.iter().all(|sum| sum.is_finite()),
                "the model cannot be scaled, since F_calc is 0 or not finite from {d_max:.2} to {d_min:.2} Å; check \
                 its atoms' occupancies and displacements"
            );
            // The sum of |F_calc + k F_mask|² is a parabola in k, whose slope at 0 is twice the two's overlap.
            let [zero, one, two] = [0, 7, 14].map(|trial| sums[2 * trial + 1]);
            let overlap = (4.0 * one - two - 3.0 * zero) / (4.0 * 7.0 * TRIAL_STEP);
            let is_limited = overlap < 0.0 && !self.allows_denser_solvent;
            let limit = if is_limited { DENSEST.min(MOST_CANCELLED * zero / -overlap) } else { DENSEST };
            let explained = |trial: usize| sums[2 * trial].powi(2) / sums[2 * trial + 1];
            let trials = (1..TRIALS).filter(|&trial| trial as f64 * TRIAL_STEP <= limit);
            let trial = trials.fold(0, |best, trial| if explained(trial) > explained(best) { trial } else { best });
            best.push([(sums[2 * trial] / sums[2 * trial + 1]).ln(), trial as f64 * TRIAL_STEP, limit]);
        }
        let sides = (0..=best.len()).map(|edge| (best[edge.max(1) - 1], best[edge.min(best.len() - 1)]));
        self.limits = sides.clone().map(|(low, high)| low[2].min(high[2])).collect();
        let at_edges = sides.flat_map(|(low, high)| [0, 1].map(|k| low[k].midpoint(high[k])));
        let mut values = [0.0; IN_TENSORS].into_iter().chain(at_edges).collect();
        self.limit(&mut values);
        Ok(values)
    }

    fn apply(&mut self, values: &Array1<f64>, shells: &Shells<T>, columns: &mut Columns<T>) -> Result<Equations> {
        self.on_device.assign(&values.mapv(T::from_f64))?;
        let Columns { k_total, k_mask, f_calc, f_mask, .. } = columns;
        let results: &[_] = args![&mut self.sums, k_total, k_mask];
        let arguments = args![&shells.chunks, &shells.reflections, &*f_calc, &*f_mask, &self.on_device, &self.widths];
        // SAFETY: as in `first_values`, and each shell has a width and two edges.
        unsafe { self.apply.launch(shells.chunks.len(), &[results, arguments].concat()) }?;

        let size = values.len();
        let mut equations = Equations { loss: 0.0, matrix: Array2::zeros((size, size)), right: Array1::zeros(size) };
        for (shell, sums) in shells.totals::<FIT_SUMS>(&self.sums)?.iter().enumerate() {
            let place = |k: usize| if k < IN_TENSORS { k } else { k + 2 * shell };
            equations.loss += sums[0];
            for row in 0..UNKNOWNS {
                equations.right[place(row)] += sums[1 + row];
                for column in 0..UNKNOWNS {
                    let (high, low) = (row.max(column), row.min(column));
                    equations.matrix[(place(row), place(column))] += sums[1 + UNKNOWNS + high * (high + 1) / 2 + low];
                }
            }
        }
        Ok(equations)
    }

    /// The Gauss-Newton step, in which a k_mask that presses against its limit stays there.
    fn step(&self, Equations { matrix, right, .. }: &Equations) -> Array1<f64> {
        let mut basis = self.basis.clone();
        for (k, &limit) in (IN_TENSORS + 1..).step_by(2).zip(&self.limits) {
            if self.values[k] == if right[k] < 0.0 { 0.0 } else { limit } {
                basis.row_mut(k).fill(0.0);
            }
        }
        basis.dot(&solve(basis.t().dot(matrix).dot(&basis), basis.t().dot(right)))
    }
}

/// Solves semidefinite equations by Gauss-Jordan. An unknown that the others determine gets 0.
fn solve(mut matrix: Array2<f64>, mut right: Array1<f64>) -> Array1<f64> {
    let diagonal = matrix.diag().to_owned();
    for k in 0..right.len() {
        // The sums may be in single precision.
        let inverse = if matrix[(k, k)] > 1e-5 * diagonal[k] { matrix[(k, k)].recip() } else { 0.0 };
        let (pivot_row, value) = (&matrix.row(k) * inverse, right[k] * inverse);
        for (mut row, own) in matrix.outer_iter_mut().zip(&mut right) {
            let factor = row[k];
            *own -= factor * value;
            row.scaled_add(-factor, &pivot_row);
        }
        matrix.row_mut(k).assign(&pivot_row);
        right[k] = value;
    }
    right
}

/// An orthonormal basis of the Cartesian tensors without a trace that the group's rotations leave as they are.
fn traceless_tensors(crystal: &Crystal) -> Vec<[f64; 6]> {
    let (to_fractional, rotations) =
        (crystal.cell().reciprocal_axes(), crystal.space_group().factored(false).on_reflections);
    let cartesian = |rotation| multiply(&inverse(&to_fractional), &multiply(&rotation, &to_fractional));
    let dot = |a: &[f64; 6], b: &[f64; 6]| (0..6).map(|k| a[k] * b[k] * if k < 3 { 1.0 } else { 2.0 }).sum::<f64>();
    let mut basis = vec![from_fn(|k| f64::from(k < 3) / 3f64.sqrt())];
    for unit in 0..6 {
        let images = rotations
            .iter()
            .map(|own| transform_symmetric(&cartesian(own.real_rotation()), from_fn(|k| f64::from(k == unit))));
        let mut tensor = images.fold([0.0; 6], |sum, image| from_fn(|k| sum[k] + image[k]));
        for earlier in &basis {
            let overlap = dot(earlier, &tensor);
            tensor = from_fn(|k| tensor[k] - overlap * earlier[k]);
        }
        let norm = dot(&tensor, &tensor).sqrt();
        basis.extend((norm > 1e-6).then(|| tensor.map(|value| value / norm)));
    }
    basis.split_off(1)
}
