//! Multigrid's set-up: that it needs no settings, stays linear, is the same on any device, and follows an update.

#[path = "../../benches/common/matrices.rs"]
#[allow(dead_code, reason = "the benchmarks use the rest")]
mod matrices;

use clathra::ndarray::Array2;
use clathra::num_complex::Complex64;
use clathra::sparse::{self, ConjugateGradient, CsrMatrix, Method, Multigrid, Options, Preconditioner, Shape, System};
use clathra::{Base, Device, DeviceArray, DeviceKind, Pinned};

use crate::common::{Refusal, assert_refused, device, random};
use crate::preconditioners::{grid, iterations};
use crate::reference;

type Solver = Base<Pinned<ConjugateGradient>>;

fn pinned(device: &Device, system: System<'_, f64>) -> Solver {
    Base::new(device, ConjugateGradient::new()).unwrap().load(system).unwrap().pin(Shape::vector()).unwrap()
}

fn with_multigrid(matrix: &CsrMatrix<f64>) -> System<'_, f64> {
    System::new(matrix).preconditioner(Multigrid::new())
}

/// The iterations for a rough b, whose solution is checked against the `matrix`.
fn solve(solver: &mut Solver, matrix: &CsrMatrix<f64>) -> usize {
    let b = Vec::from_iter((0..matrix.rows()).map(|row| 1.0 + (row as f64).sin()));
    let iterations = solver.run(&b, Options::new()).unwrap().iterations;
    assert!(reference::relative_residual(matrix, &solver.solution().to_vec().unwrap(), &b) <= 1.02e-8);
    iterations
}

fn complexity(solver: &Solver) -> f64 {
    solver.levels().iter().map(|level| level.entries).sum::<usize>() as f64 / solver.levels()[0].entries as f64
}

/// The device under test, with the set-up's kernels in the shape for this kind.
fn shaped(kind: DeviceKind) -> Device {
    let mut properties = device().properties().clone();
    properties.kind = kind;
    device().imitate(&properties).unwrap()
}

fn shifted(matrix: &CsrMatrix<f64>, shift: f64) -> CsrMatrix<f64> {
    let rows = matrix.rows();
    CsrMatrix::from_triplets(rows, rows, matrix.triplets().chain((0..rows).map(|row| (row, row, shift)))).unwrap()
}

/// Bilinear elements on a square, which conducts this much less across its rows than along them.
fn bilinear(side: usize, across: f64) -> CsrMatrix<f64> {
    let (stiffness, mass) = ([2.0, -1.0], [4.0, 1.0]);
    let near = |index: usize| index.saturating_sub(1)..(index + 2).min(side);
    let entries = (0..side * side).flat_map(|row| {
        let others = near(row / side).flat_map(move |y| near(row % side).map(move |x| (x, y)));
        others.map(move |(x, y)| {
            let [dx, dy] = [x.abs_diff(row % side), y.abs_diff(row / side)];
            (row, y * side + x, stiffness[dx] * mass[dy] + across * mass[dx] * stiffness[dy])
        })
    });
    CsrMatrix::from_triplets(side * side, side * side, entries).unwrap()
}

/// With the strong direction across the rows, every third column could pass for a component of its own.
#[test]
fn bilinear_elements_with_one_strong_direction_need_no_setting() {
    for (side, across) in [(70, 1e-3), (120, 30.0)] {
        let count = iterations(&bilinear(side, across), Multigrid::new(), 1e-8);
        assert!(count <= 22, "{count} with {across}");
    }
}

#[test]
fn a_plane_grid_gets_regular_aggregates_on_any_kind_of_device() {
    for (matrix, first_ratio) in [(stencil(240, [-1.0; 3]), 6.0), (bilinear(240, 1.0), 9.0)] {
        for kind in [DeviceKind::Cpu, DeviceKind::Gpu] {
            let mut solver = pinned(&shaped(kind), with_multigrid(&matrix));
            let (count, rows) = (solve(&mut solver, &matrix), Vec::from_iter(solver.levels().iter().map(|l| l.rows)));
            let is_near =
                |level: usize, ratio: f64| (rows[level] as f64 / rows[level + 1] as f64 / ratio - 1.0).abs() < 0.06;
            assert!(count <= 11 && is_near(0, first_ratio) && is_near(1, 9.0), "{kind:?}: {count} with {rows:?}");
        }
    }
}

#[test]
fn more_near_null_vectors_than_unknowns_keep_the_prolongation_smoothed() {
    let (side, matrix) = (24, matrices::poisson(24).unwrap());
    let linear = |(row, mode): (usize, usize)| [1, row % side, row / side % side, row / side / side][mode] as f64;
    let settings = Multigrid::new().near_null(&Array2::from_shape_fn((matrix.rows(), 4), linear));
    let count = iterations(&matrix, settings, 1e-8);
    assert!(count <= 7, "{count}");
}

#[test]
fn a_long_chain_takes_no_more_iterations_than_a_grid() {
    for (rows, stride) in [(20_000, 1), (20_000, 7)] {
        let beside = (stride..rows).flat_map(|row| [(row, row - stride, -1.0), (row - stride, row, -1.0)]);
        let matrix = shifted(&CsrMatrix::from_triplets(rows, rows, beside).unwrap(), 2.0);
        let count = iterations(&matrix, Multigrid::new(), 1e-6);
        assert!(count <= 12, "{count} at a stride of {stride}");
    }
}

/// A five-point stencil on a square: the entries to the left, to the right, and above and below.
fn stencil(side: usize, [left, right, across]: [f64; 3]) -> CsrMatrix<f64> {
    let rows = side * side;
    let along = (0..rows).filter(|row| row % side > 0).flat_map(|row| [(row, row - 1, left), (row - 1, row, right)]);
    let others = (side..rows).flat_map(|row| [(row, row - side, across), (row - side, row, across)]);
    shifted(&CsrMatrix::from_triplets(rows, rows, along.chain(others)).unwrap(), -left - right - 2.0 * across)
}

#[test]
fn near_null_vectors_that_are_dependent_along_the_strong_direction_do_no_harm() {
    let (side, matrix) = (90, stencil(90, [-1.0, -1.0, -0.05]));
    let linear = Array2::from_shape_fn((side * side, 3), |(row, mode)| [1, row % side, row / side][mode] as f64);
    let system = System::new(&matrix).preconditioner(Multigrid::new().near_null(&linear));
    let count = solve(&mut pinned(device(), system), &matrix);
    assert!(count <= 25, "{count}");
}

#[test]
fn rows_may_be_scaled_by_themselves() {
    let matrix = stencil(90, [-1.5, -1.0, -1.0]);
    let scale = |row: usize| 10f64.powf(1.5 * (row as f64).powi(2).sin());
    let entries = matrix.triplets().map(|(row, column, value)| (row, column, scale(row) * value));
    let scaled = CsrMatrix::from_triplets(matrix.rows(), matrix.rows(), entries).unwrap();
    let solver = Base::new(device(), sparse::Solver::<f64>::new()).unwrap().load(with_multigrid(&scaled)).unwrap();
    let (mut solver, b) = (solver.pin(Shape::vector()).unwrap(), Vec::from_iter((0..scaled.rows()).map(scale)));
    let count = solver.run(&b, Options::new()).unwrap().iterations;
    assert!(reference::relative_residual(&scaled, &solver.solution().to_vec().unwrap(), &b) <= 1.02e-8);
    assert!(count <= 40, "{count}");
}

#[test]
fn elasticity_needs_no_modes_however_its_unknowns_are_stored() {
    let (matrix, modes) = matrices::elasticity(12).unwrap();
    let (rows, count) = (matrix.rows(), |system: System<'_, f64>, matrix| solve(&mut pinned(device(), system), matrix));
    let by_component = |row: usize| row % 3 * (rows / 3) + row / 3;
    let blocked = matrix.triplets().map(|(row, column, value)| (by_component(row), by_component(column), value));
    let blocked = CsrMatrix::from_triplets(rows, rows, blocked).unwrap();
    let no_zeros =
        CsrMatrix::from_triplets(rows, rows, matrix.triplets().filter(|entry| entry.2.abs() > 1e-12)).unwrap();
    let plain = [&matrix, &blocked, &no_zeros].map(|own| count(with_multigrid(own), own));
    let renumbered = count(with_multigrid(&matrix).renumber(true), &matrix);
    assert!(plain.iter().all(|&count| count <= 30) && renumbered <= 30, "{plain:?}, {renumbered}");

    // Rotations about a distant origin differ from translations only in digits that single precision lacks.
    let distant = Array2::from_shape_fn(modes.dim(), |(row, mode)| {
        modes[(row, mode)] + if mode < 3 { 0.0 } else { 1e9 * modes[(row, (mode + 1) % 3)] }
    });
    for (own, modes) in [(&matrix, &modes), (&no_zeros, &modes), (&matrix, &distant)] {
        let informed = count(System::new(own).preconditioner(Multigrid::new().near_null(modes)), own);
        assert!(informed <= 16, "{informed}");
    }
}

#[test]
fn a_scale_free_graph_takes_memory_in_proportion_to_its_size() {
    for nodes in [5_000, 40_000] {
        let weighted = matrices::uneven(nodes).unwrap();
        let links = weighted.triplets().filter(|entry| entry.0 != entry.1);
        let plain = links.flat_map(|(row, column, _)| [(row, column, -1.0), (row, row, 1.0)]);
        for matrix in [&shifted(&CsrMatrix::from_triplets(nodes, nodes, plain).unwrap(), 1e-3), &weighted] {
            let device = device().reopen().unwrap();
            let mut solver = pinned(&device, with_multigrid(matrix));
            let (count, bytes) = (solve(&mut solver, matrix), device.usage().peak_bytes as usize / nodes);
            assert!(
                count <= 30 && complexity(&solver) <= 3.5 && bytes <= 2000,
                "{count}, {bytes}, {:?}",
                solver.levels()
            );
        }
    }
}

#[test]
fn the_hierarchy_is_the_same_in_every_run() {
    for matrix in [matrices::poisson(30).unwrap(), matrices::uneven(20_000).unwrap()] {
        let [first, second] = [(); 2].map(|()| {
            let mut solver = pinned(device(), with_multigrid(&matrix));
            (solve(&mut solver, &matrix), solver.levels(), solver.solution().to_vec().unwrap())
        });
        assert!(first == second && first.0 <= 25, "{} and {}", first.0, second.0);
    }
}

#[test]
#[ignore = "for make test-all"]
fn cpus_and_gpus_build_like_hierarchies() {
    let ((solid, modes), graph) = (matrices::elasticity(9).unwrap(), matrices::uneven(3000).unwrap());
    let (cube, informed) = (matrices::poisson(25).unwrap(), Multigrid::new().near_null(&modes));
    for (matrix, settings) in [(&cube, Multigrid::new()), (&graph, Multigrid::new()), (&solid, informed)] {
        let [cpu, gpu] = [DeviceKind::Cpu, DeviceKind::Gpu].map(|kind| {
            let mut solver = pinned(&shaped(kind), System::new(matrix).preconditioner(settings.clone()));
            (solve(&mut solver, matrix), complexity(&solver))
        });
        assert!(cpu.0.abs_diff(gpu.0) <= 2 && (cpu.1 / gpu.1 - 1.0).abs() < 0.1, "{cpu:?} and {gpu:?}");
    }
}

#[test]
fn scaled_unknowns_cost_multigrid_few_iterations() {
    let (plain, generator) = (grid::<f64>(100, Complex64::ONE, 1.0), &mut fastrand::Rng::with_seed(1));
    let scales = Vec::from_iter((0..plain.rows()).map(|_| 10f64.powf(2.0 * generator.f64() - 1.0)));
    let entries = plain.triplets().map(|(row, column, value)| (row, column, scales[row] * scales[column] * value));
    let scaled = CsrMatrix::from_triplets(plain.rows(), plain.rows(), entries).unwrap();
    let count = solve(&mut pinned(device(), with_multigrid(&scaled)), &scaled);
    assert!(count <= 18, "{count}");
}

#[test]
fn an_update_keeps_the_levels_that_still_fit() {
    let (device, before) = (device().reopen().unwrap(), matrices::poisson(20).unwrap());
    let weight = |row: usize| 1.0 + 0.3 * (row as f64).sin();
    let links = before.triplets().filter(|entry| entry.0 != entry.1).flat_map(|(row, column, value)| {
        let value = value * weight(row + column);
        [(row, column, value), (row, row, -value)]
    });
    let walls = before.triplets().map(|(row, _, value)| (row, row, value));
    let after = CsrMatrix::from_triplets(8000, 8000, links.chain(walls)).unwrap();
    let (mut solver, mut fresh) = (pinned(&device, with_multigrid(&before)), pinned(&device, with_multigrid(&after)));
    let (sharing, levels, programs) = (solver.resident(), solver.levels(), device.usage().programs_built);

    solver.update(with_multigrid(&before)).unwrap();
    assert_eq!(solver.levels(), levels);
    solver.update(with_multigrid(&after)).unwrap();
    assert_eq!((solver.levels(), device.usage().programs_built), (levels.clone(), programs));
    assert_ne!(fresh.levels(), levels);
    assert!(solve(&mut solver, &after) <= solve(&mut fresh, &after) + 2);
    solve(&mut sharing.pin(Shape::vector()).unwrap(), &before);
}

#[test]
fn an_update_rebuilds_the_levels_that_no_longer_fit() {
    let [steady, across, along] = [1.0, 1e-3, 1e3].map(|along_x| grid::<f64>(70, along_x.into(), 1.0));
    let [tiny_step, small_step] = [1e4, 3.0].map(|mass| shifted(&steady, mass));
    for settings in [Multigrid::new(), Multigrid::new().strength(0.05)] {
        let system = |matrix| System::new(matrix).preconditioner(settings.clone());
        for (before, after) in [(&tiny_step, &steady), (&small_step, &steady), (&steady, &tiny_step), (&across, &along)]
        {
            let mut solver = pinned(device(), system(before));
            solver.update(system(after)).unwrap();
            let (updated, fresh) = (solve(&mut solver, after), solve(&mut pinned(device(), system(after)), after));
            assert!(updated <= fresh + 2, "{updated} iterations, against {fresh}");
        }
    }
}

#[test]
fn an_update_follows_an_inclusion_that_moves() {
    let with_inclusion = |centre: usize| {
        let is_inside = |node: usize| (node % 150).abs_diff(centre) <= 2 && (node / 150).abs_diff(centre) <= 2;
        let plain = grid::<f64>(150, Complex64::ONE, 1.0);
        let links = plain.triplets().filter(|entry| entry.0 != entry.1 && is_inside(entry.0) != is_inside(entry.1));
        let cuts = links.flat_map(|(row, column, _)| [(row, column, 0.9999), (row, row, -0.9999)]);
        CsrMatrix::from_triplets(22_500, 22_500, plain.triplets().chain(cuts)).unwrap()
    };
    let [before, after] = [40, 90].map(with_inclusion);
    let mut solver = pinned(device(), with_multigrid(&before));
    solver.update(with_multigrid(&after)).unwrap();
    assert!(solve(&mut solver, &after) <= solve(&mut pinned(device(), with_multigrid(&after)), &after) + 1);
}

#[test]
fn an_update_to_a_nearly_singular_matrix_leaves_single_precision() {
    let free = grid::<f64>(50, Complex64::ONE, 0.0);
    let (mut solver, after) = (pinned(device(), with_multigrid(&shifted(&free, 1e-2))), shifted(&free, 1e-10));
    solver.update(with_multigrid(&after)).unwrap();
    let b = Vec::from_iter((0..2500).map(|row| f64::from(row % 7) - 2.999));
    assert!(solver.run(&b, Options::new().rtol(1e-6)).unwrap().iterations <= 16);
}

#[test]
fn an_update_takes_values_from_the_device_and_checks_them() {
    let before = grid::<f64>(30, Complex64::ONE, 1.0);
    let penalty =
        before.triplets().map(|(row, column, value)| (row, column, if row + column == 0 { 1e4 } else { value }));
    let [after, penalised] = [grid::<f64>(30, 2.0.into(), 3.0), CsrMatrix::from_triplets(900, 900, penalty).unwrap()];
    for (preconditioner, renumbers) in [(Preconditioner::Jacobi, false), (Multigrid::new().into(), true)] {
        let system = || System::new(&before).preconditioner(preconditioner.clone()).renumber(renumbers);
        let mut solver = pinned(device(), system());
        for new in [&penalised, &after] {
            let values = DeviceArray::from_host(device(), new.values()).unwrap();
            solver.update(system().values(&values)).unwrap();
            solve(&mut solver, new);
        }
        for (value, parts) in [(f64::NAN, ["finite", "row 0, column 1"]), (5.0, ["symmetric", "(0, 1) is 5.0"])] {
            let mut values = before.values().to_vec();
            values[1] = value;
            let values = DeviceArray::from_host(device(), &values).unwrap();
            assert_refused(solver.update(system().values(&values)), Refusal::InvalidInput, &parts);
        }
        let short = DeviceArray::zeros(device(), 3).unwrap();
        assert_refused(solver.update(system().values(&short)), Refusal::InvalidInput, &["each entry", "[3]"]);
        solve(&mut solver, &after);
    }
}

/// Upwind convection round a vortex, with diffusion of 1 and speeds up to `speed`.
fn vortex(side: usize, speed: f64) -> CsrMatrix<f64> {
    let plain = grid::<f64>(side, Complex64::ONE, 1.0);
    let flow = plain.triplets().filter(|entry| entry.0 != entry.1).flat_map(|(row, column, _)| {
        let [x, y, to_x, to_y] = [row % side, row / side, column % side, column / side].map(|at| at as f64);
        let middle = side as f64 / 2.0;
        let inflow = (speed * ((y - middle) * (to_x - x) - (x - middle) * (to_y - y)) / middle).max(0.0);
        [(row, column, -inflow), (row, row, inflow)]
    });
    CsrMatrix::from_triplets(side * side, side * side, plain.triplets().chain(flow)).unwrap()
}

/// The method and the iterations of the default solver with multigrid.
fn solve_any(matrix: &CsrMatrix<f64>, rtol: f64) -> (Method, usize) {
    let b = Vec::from_iter((0..matrix.rows()).map(|row| 1.0 + (row as f64).sin()));
    let resident = Base::new(device(), sparse::Solver::new()).unwrap().load(with_multigrid(matrix)).unwrap();
    let solution = resident.run(&b, Options::new().rtol(rtol)).unwrap();
    assert!(reference::relative_residual(matrix, &solution.x.to_vec().unwrap(), &b) <= 1.02 * rtol);
    assert!(resident.levels().len() > 1 && solution.report.earlier_methods.is_empty());
    (solution.report.method, solution.report.iterations)
}

#[test]
fn convection_and_saddle_points_take_few_iterations() {
    for speed in [0.1, 20.0] {
        let (method, count) = solve_any(&vortex(80, speed), 1e-8);
        assert!(method == Method::Gmres && count <= 30, "{count}");
    }
    // Each constraint ties two neighbours' unknowns, and the matrix may have either sign.
    let ties = (0..300).flat_map(|tie| [(3600 + tie, 12 * tie, 1.0), (3600 + tie, 12 * tie + 1, -1.0)]);
    let ties = Vec::from_iter(ties.flat_map(|(row, column, value)| [(row, column, value), (column, row, value)]));
    for (speed, sign, expected) in [(0.0, 1.0, Method::Minres), (0.0, -1.0, Method::Minres), (1.0, 1.0, Method::Gmres)]
    {
        let matrix = CsrMatrix::from_triplets(3900, 3900, vortex(60, speed).triplets().chain(ties.clone())).unwrap();
        let (method, count) = solve_any(&matrix.map(|value| sign * value), 1e-8);
        assert!(method == expected && count <= 90, "{method:?}, {count}");
    }
}

#[test]
fn small_nonsymmetric_hierarchies_smooth_their_restriction() {
    assert!(solve_any(&vortex(15, 2.0), 1e-2).1 <= 4);
}

#[test]
fn small_hierarchies_run_every_kernel() {
    let chain = crate::endings::laplacian(1100, 1.0);
    let spokes = (1..1100).step_by(4).flat_map(|row| [(0, row, -0.5), (row, 0, -0.5), (row, row, 0.5), (0, 0, 0.5)]);
    let wheel = CsrMatrix::from_triplets(1100, 1100, chain.triplets().chain(spokes)).unwrap();
    // Two components, as in elasticity.
    let pairs = crate::endings::laplacian(105, 0.0);
    let pairs = pairs
        .triplets()
        .flat_map(|(i, j, value)| (0..4).map(move |k| (2 * i + k / 2, 2 * j + k % 2, value * [2.0, 1.0, 1.0, 3.0][k])));
    let pairs = CsrMatrix::from_triplets(210, 210, pairs).unwrap();
    let constants = Array2::from_shape_fn((210, 2), |(row, mode)| f64::from(row % 2 == mode));
    let informed = Multigrid::new().near_null(&constants);
    let kinds = if crate::common::tries_every_plan() {
        vec![DeviceKind::Cpu, DeviceKind::Gpu]
    } else {
        vec![device().properties().kind]
    };
    for device in kinds.into_iter().map(shaped) {
        for (matrix, settings) in [(&wheel, Multigrid::new()), (&pairs, Multigrid::new()), (&pairs, informed.clone())] {
            let system = || System::new(matrix).preconditioner(settings.clone());
            let mut solver = pinned(&device, system());
            solver.update(system()).unwrap();
            let b = Vec::from_iter((0..matrix.rows()).map(|row| f64::from(row % 3 == 0) - 1.0 / 3.0));
            assert!(solver.run(&b, Options::new().rtol(1e-2)).unwrap().iterations <= 4 && solver.levels().len() > 1);
        }
    }
}
