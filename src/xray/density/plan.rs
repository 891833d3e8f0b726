//! Chooses the grid, and whether the density beats the direct sum.

use super::grid::{Grid, OVERSAMPLINGS, ROW_MULTIPLE, TOLERANCE};
use crate::xray::direct::method::Method;
use crate::xray::direct::plan::Plan;
use crate::xray::direct::problem::Problem;
use crate::{Properties, Real, Result};

/// By how much the B of a protein's usual Gaussian, with its form factor's share, exceeds that of the sharpest.
const USUAL_EXTRA_B: f64 = 35.0;

/// The time for F in multiply-adds of the direct sum.
fn cost(device: &Properties, problem: &Problem, grid: &Grid) -> f64 {
    let (per_atom_point, per_grid_point, launches) =
        if device.is_cpu() { (100.0, 200.0, 1e6) } else { (50.0, 360.0, 3e6) };
    per_atom_point * problem.atoms as f64 * grid.points_in_gaussian(USUAL_EXTRA_B)
        + per_grid_point * grid.points() as f64
        + launches * device.compute_units as f64
}

/// Adds the plans with a density to those of the direct sum. The one for this kind of
/// device goes first if it is cheaper, and the general plan stays last.
pub(in crate::xray) fn add_candidates<T: Real>(
    plans: &mut Vec<Plan>,
    device: &Properties,
    problem: &Problem,
    tolerance: f64,
) {
    if !is_possible(problem, tolerance) {
        return;
    }
    let grids = OVERSAMPLINGS.map(|least| Grid::at_least(problem.crystal.cell(), problem.d_min, least));
    let costs = grids.iter().flatten().map(|grid| (cost(device, problem, grid), grid.size));
    let Some((cost, grid)) = costs.min_by(|a, b| a.0.total_cmp(&b.0)) else { return };
    let plan = |has_vectors| {
        let width = if has_vectors { device.vector_width::<T>().min(ROW_MULTIPLE) } else { 1 };
        Plan { method: Method::Density, axis: 2, run: 1, width, segment: 1, images: false, grid }
    };
    let is_cheapest = plans[0].cost(problem).is_some_and(|direct| cost < direct);
    plans.insert(if is_cheapest { 0 } else { plans.len() - 1 }, plan(device.is_cpu()));
    plans.insert(plans.len() - 1, plan(!device.is_cpu()));
}

fn is_possible(problem: &Problem, tolerance: f64) -> bool {
    tolerance >= TOLERANCE && problem.is_on_lattice() && problem.atoms > 0
}

/// The grid of a plan that suits the problem.
pub(super) fn checked_grid(plan: &Plan, problem: &Problem, tolerance: f64) -> Result<Grid> {
    ensure_supported!(
        is_possible(problem, tolerance),
        "plan `{plan}` needs atoms, integer reflections and a tolerance of at least {TOLERANCE:e}"
    );
    ensure_supported!([1, 2, 4, 8].contains(&plan.width), "plan `{plan}` has a size out of range");
    Grid::new(problem.crystal.cell(), problem.d_min, plan.grid)
}
