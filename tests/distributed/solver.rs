//! Conjugate gradient.

use std::ops::Range;

use clathra::distributed::{Cluster, Distributed, SplitMatrix, SplitSystem};
use clathra::ndarray::{Array2, s};
use clathra::num_complex::{Complex32, Complex64};
use clathra::sparse::{self, ConjugateGradient, CsrMatrix, Multigrid, Options, Preconditioner, Report, Shape, System};
use clathra::{Pinned, Resident, Value};

use crate::boundary::{Boundary, Plate};
use crate::common::random::Random;
use crate::common::{Refusal, assert_refused};
use crate::constraints::{Constrained, Constraint};
use crate::{assert_last_refused, matrices, reference, splits};

/// Diffusion on a grid of `side`² cells with random conductivities, and `links` more between any two cells.
pub fn grid<T: Value>(side: usize, links: usize, scale: f64) -> CsrMatrix<T> {
    let (size, mut random) = (side * side, Random(1));
    let across = (0..size).filter(|cell| cell % side > 0).map(|cell| (cell, cell - 1));
    let mut pairs: Vec<_> = across.chain((side..size).map(|cell| (cell, cell - side))).collect();
    pairs.extend((0..links).map(|link| (if link % 2 == 0 { 0 } else { random.below(size) }, random.below(size))));
    let mut entries: Vec<_> = (0..size).map(|cell| (cell, cell, Complex64::from(0.01))).collect();
    for (a, b) in pairs.into_iter().filter(|(a, b)| a != b) {
        let (weight, phase) = (random.uniform(0.2, 5.0), if T::IS_COMPLEX { random.uniform(-0.3, 0.3) } else { 0.0 });
        let value = -Complex64::from_polar(weight, phase);
        entries.extend([(a, b, value), (b, a, value.conj()), (a, a, weight.into()), (b, b, weight.into())]);
    }
    CsrMatrix::from_triplets(size, size, entries).unwrap().map(|value| T::from_complex(value * scale))
}

pub fn split<T: Value>(cluster: &Cluster, whole: &CsrMatrix<T>, rows: &Range<usize>) -> SplitMatrix<T> {
    SplitMatrix::from_triplets(cluster, rows.clone(), whole.triplets().filter(|entry| rows.contains(&entry.0))).unwrap()
}

pub fn load<'a, T: Value>(
    cluster: &Cluster,
    system: impl Into<SplitSystem<'a, T>>,
) -> clathra::Result<Distributed<Resident<ConjugateGradient<T>>>> {
    Distributed::new(cluster, ConjugateGradient::new())?.load(system)
}

pub fn pin<'a, T: Value>(
    cluster: &Cluster,
    system: impl Into<SplitSystem<'a, T>>,
) -> Distributed<Pinned<ConjugateGradient<T>>> {
    load(cluster, system).unwrap().pin(Shape::vector()).unwrap()
}

pub fn random_b<T: Value>(size: usize, scale: f64) -> Vec<T> {
    let mut random = Random(2);
    let mut part = || scale * random.uniform(-1.0, 1.0);
    (0..size).map(|_| T::from_complex(Complex64::new(part(), part()))).collect()
}

/// Solves on all ranks, checks x and the report against the reference, and returns the reports from there and from one
/// device.
fn solve_both<T: Value>(
    cluster: &Cluster,
    (whole, b): (&CsrMatrix<T>, &[T]),
    rows: &Range<usize>,
    preconditioner: Preconditioner<T>,
    rtol: f64,
) -> [Report; 2] {
    let options = || Options::new().rtol(rtol);
    let matrix = split(cluster, whole, rows);
    let mut solver = pin(cluster, SplitSystem::new(&matrix).preconditioner(preconditioner.clone()));
    let report = solver.run(&b[rows.clone()], options()).unwrap();
    let residual = reference::relative_residual(whole, &cluster.gather(solver.solution()).unwrap(), b);
    assert!(residual <= 1.01 * rtol && (report.relative_residual / residual - 1.0).abs() < 0.01, "{report:?}");
    [
        report,
        sparse::solve(cluster.device(), System::new(whole).preconditioner(preconditioner), b, options())
            .unwrap()
            .report,
    ]
}

#[track_caller]
fn assert_iterations_agree([split, whole]: [Report; 2]) {
    // Rounding decides whether the first true residual passes. One that does not costs a restart.
    let percent = if split.true_residuals == whole.true_residuals { 2 } else { 10 };
    let difference = split.iterations.abs_diff(whole.iterations);
    assert!(100 * difference <= percent * whole.iterations, "{split:?} for {whole:?}");
}

/// Row 0 is long on both sides of the border.
pub fn small_systems_match_under_every_plan(cluster: &Cluster) {
    let whole = grid::<f64>(7, 120, 1.0);
    let b = Array2::from_shape_vec((3, 49), random_b(3 * 49, 1.0)).unwrap();
    let rows = splits(cluster, 49).swap_remove(if cluster.size() == 4 { 3 } else { 0 });
    let (resident, shape) = (load(cluster, &split(cluster, &whole, &rows)).unwrap(), Shape::vectors(3));
    for plan in resident.plans(shape).unwrap() {
        let mut solver = resident.pin_with(shape, plan).unwrap();
        let options = Options::new().max_iterations(3).replace_residual_every(2);
        let error = solver.run_many(b.slice(s![.., rows.clone()]), options).unwrap_err();
        let own = solver.solution().to_vec().unwrap();
        for (number, report) in error.failure().unwrap().reports().iter().enumerate() {
            let (x, b) = (cluster.gather(&own[number * rows.len()..][..rows.len()]).unwrap(), b.row(number).to_vec());
            assert!(
                reference::distance(&reference::widen(&x), &reference::iterate(&whole, &b, true, 3)) < 1e-13,
                "{plan}"
            );
            assert!((report.relative_residual - reference::relative_residual(&whole, &x, &b)).abs() < 1e-13, "{plan}");
        }
    }
}

pub fn jacobi_takes_the_iterations_of_one_device(cluster: &Cluster) {
    for whole in [grid::<f64>(70, 0, 1.0), grid(30, 200, 1.0)] {
        let b = random_b(whole.rows(), 1.0);
        for rows in splits(cluster, whole.rows()) {
            assert_iterations_agree(solve_both(cluster, (&whole, &b), &rows, Preconditioner::Jacobi, 1e-10));
        }
    }
}

pub fn every_type_and_scale_solves(cluster: &Cluster) {
    let rows = &splits(cluster, 400)[1];
    for (matrix_scale, b_scale) in [(1.0, 1e-170), (1e100, 1e170)] {
        let system = (&grid::<f64>(20, 9, matrix_scale), &random_b(400, b_scale)[..]);
        assert_iterations_agree(solve_both(cluster, system, rows, Preconditioner::None, 1e-9));
    }
    let system = (&grid::<Complex32>(20, 9, 1e-12), &random_b(400, 1e-20)[..]);
    assert_iterations_agree(solve_both(cluster, system, rows, Preconditioner::Jacobi, 1e-5));
}

pub fn chebyshev_is_that_of_the_whole_matrix(cluster: &Cluster) {
    let (whole, b) = (grid::<f64>(40, 30, 1.0), random_b(1600, 1.0));
    for rows in splits(cluster, 1600) {
        let [split, alone] = solve_both(cluster, (&whole, &b), &rows, Preconditioner::Chebyshev(5), 1e-9);
        assert!(split.iterations.abs_diff(alone.iterations) <= 1, "{split:?} for {alone:?}");
    }
}

pub fn multigrid_takes_about_the_iterations_of_one_device(cluster: &Cluster) {
    let (solid, modes) = matrices::elasticity(8).unwrap();
    for whole in [&grid::<f64>(90, 0, 1.0), &grid(40, 60, 1.0), &matrices::poisson(20).unwrap(), &solid] {
        let b = random_b(whole.rows(), 1.0);
        for rows in splits(cluster, whole.rows()) {
            let [split, alone] = solve_both(cluster, (whole, &b), &rows, Multigrid::new().into(), 1e-9);
            assert!(4 * split.iterations <= 5 * alone.iterations + 4, "{split:?} for {alone:?}");
        }
    }
    let (nodes, b) = (cluster.share(solid.rows() / 3), random_b(solid.rows(), 1.0));
    let rows = 3 * nodes.start..3 * nodes.end;
    let (matrix, own) = (split(cluster, &solid, &rows), Multigrid::new().near_null(modes.slice(s![rows.clone(), ..])));
    let mut solver = pin(cluster, SplitSystem::new(&matrix).preconditioner(own));
    let levels = solver.levels();
    assert!(levels.len() > 1 && levels[0].rows == rows.len(), "{levels:?}");
    assert_eq!(
        load(cluster, SplitSystem::new(&matrix).preconditioner(Multigrid::new())).unwrap().levels()[0],
        levels[0]
    );
    assert!(pin(cluster, &matrix).levels().is_empty());
    assert!(solver.run(&b[rows], Options::new()).unwrap().iterations <= 16);
    assert!(reference::relative_residual(&solid, &cluster.gather(solver.solution()).unwrap(), &b) <= 1e-8);
}

pub fn an_update_takes_new_values(cluster: &Cluster) {
    let (old, b, rows) = (grid::<f64>(20, 9, 1.0), random_b(400, 1.0), cluster.share(400));
    let weight = |row: usize| 1.0 + (row % 7) as f64;
    let entries = old.triplets().map(|(row, column, value)| (row, column, weight(row) * weight(column) * value));
    let new = CsrMatrix::from_triplets(400, 400, entries).unwrap();
    let matrices = [&old, &new].map(|whole| split(cluster, whole, &rows));
    for preconditioner in [Preconditioner::Jacobi, Preconditioner::Chebyshev(3), Multigrid::new().into()] {
        let system = |number: usize| SplitSystem::new(&matrices[number]).preconditioner(preconditioner.clone());
        let resident = load(cluster, system(0)).unwrap();
        let mut solver = resident.pin(Shape::vector()).unwrap();
        // The first update copies the operand, which `resident` shares.
        solver.update(system(0)).unwrap();
        let before = cluster.device().usage();
        solver.update(system(1)).unwrap();
        let report = solver.run(&b[rows.clone()], Options::new()).unwrap();
        let after = cluster.device().usage();
        assert_eq!(after.programs_built, before.programs_built);
        assert!(after.allocations == before.allocations || !matches!(preconditioner, Preconditioner::Jacobi));
        assert!(reference::relative_residual(&new, &cluster.gather(solver.solution()).unwrap(), &b) <= 1e-8);
        let fresh = pin(cluster, system(1)).run(&b[rows.clone()], Options::new()).unwrap();
        let keeps_aggregates = matches!(preconditioner, Preconditioner::Multigrid(_));
        assert!(report == fresh || keeps_aggregates && report.iterations <= fresh.iterations + 2, "{report:?}");
        assert_eq!(solver.run(&b[rows.clone()], Options::new().warm_start()).unwrap().iterations, 0);
    }
}

pub fn a_refused_update_changes_no_rank(cluster: &Cluster) {
    // With multigrid, the other ranks are in the middle of their set-up.
    for preconditioner in [Preconditioner::Jacobi, Multigrid::new().into()] {
        assert_refused_updates_change_nothing(cluster, &preconditioner);
    }
}

fn assert_refused_updates_change_nothing(cluster: &Cluster, preconditioner: &Preconditioner<f64>) {
    let (old, b, rows) = (grid::<f64>(20, 0, 1.0), random_b(400, 1.0), cluster.share(400));
    let matrix = split(cluster, &old, &rows);
    let mut solver = pin(cluster, SplitSystem::new(&matrix).preconditioner(preconditioner.clone()));
    let before = (solver.run(&b[rows.clone()], Options::new()).unwrap(), solver.solution().to_vec().unwrap());
    // Each fault lies in the last rank's own columns, where only that rank sees it.
    for (faults, cause) in [
        (vec![(399, 399, f64::NAN)], "finite"),
        (vec![(399, 398, 1.0)], "symmetric"),
        (vec![(399, 397, 0.0), (397, 399, 0.0)], "positions"),
    ] {
        let new = CsrMatrix::from_triplets(400, 400, old.map(|value| 2.0 * value).triplets().chain(faults)).unwrap();
        let new = split(cluster, &new, &rows);
        let result = solver.update(SplitSystem::new(&new).preconditioner(preconditioner.clone()));
        assert_last_refused(cluster, result, Refusal::InvalidInput, &[cause]);
        let report = solver.run(&b[rows.clone()], Options::new()).unwrap();
        assert_eq!((report, solver.solution().to_vec().unwrap()), before, "{cause}");
    }
}

/// Only the plate's last lines are fixed, so some ranks have no Dirichlet row, and one may have nothing else.
pub fn dirichlet_rows_and_signs_are_those_of_the_whole_matrix(cluster: &Cluster) {
    let plate =
        |sign, boundary| Plate { sign, is_fixed: |cell, side| cell >= side * (side - 3), ..Plate::new(boundary) };
    let plates = [
        plate(1.0, Boundary::Penalty(1e30)),
        plate(1.0, Boundary::Penalty(1e7)),
        plate(-1.0, Boundary::Penalty(1e10)),
        plate(-1.0, Boundary::Identity(1.0)),
        plate(1.0, Boundary::Eliminated(1e-9)),
    ];
    let (size, count) = (plates[0].size(), cluster.size());
    // The last split gives each rank but the first a piece of the fixed lines.
    let start = |rank: usize| if rank == 0 { 0 } else { size - 17 * (count - rank) };
    for rows in
        [cluster.share(size), splits(cluster, size).swap_remove(2), start(cluster.rank())..start(cluster.rank() + 1)]
    {
        for preconditioner in [Preconditioner::Jacobi, Preconditioner::Chebyshev(3), Multigrid::new().into()] {
            let first = split(cluster, &plates[0].system::<f64>().0, &rows);
            let mut solver = pin(cluster, SplitSystem::new(&first).preconditioner(preconditioner.clone()));
            for plate in &plates {
                let (whole, b) = plate.system::<f64>();
                let matrix = split(cluster, &whole, &rows);
                solver.update(SplitSystem::new(&matrix).preconditioner(preconditioner.clone())).unwrap();
                let report = solver.run(&b[rows.clone()], Options::new()).unwrap();
                plate.assert_solved(&cluster.gather(solver.solution()).unwrap());
                let system = System::new(&whole).preconditioner(preconditioner.clone());
                let alone = sparse::solve(cluster.device(), system, &b, Options::new()).unwrap().report;
                let most = if matches!(preconditioner, Preconditioner::Multigrid(_)) { 3 } else { 1 };
                assert!(report.iterations.abs_diff(alone.iterations) <= most, "{plate:?}: {report:?} for {alone:?}");
            }
        }
    }
}

/// The boundary's mass matrix and the supports join rows of different ranks.
pub fn coupled_penalties_may_cross_ranks(cluster: &Cluster) {
    let start = |rank: usize| if rank == 0 { 0 } else { 400 - 19 * (cluster.size() - rank) };
    let rows = start(cluster.rank())..start(cluster.rank() + 1);
    let solve = |plate: Constrained| {
        let (whole, b) = plate.system::<f64>();
        let mut solver = pin(cluster, &split(cluster, &whole, &rows));
        solver.run(&b[rows.clone()], Options::new()).map(|_| cluster.gather(solver.solution()).unwrap())
    };
    for plate in [Constrained::new(Constraint::Lid, 1e30), Constrained::new(Constraint::Ties, 1e8)] {
        plate.assert_solved(&solve(plate).unwrap(), 1e-6);
    }
    assert_refused(
        solve(Constrained::new(Constraint::Supports(0.5), 1e15)),
        Refusal::NotConverged,
        &["lower the penalty"],
    );
}

pub fn an_iteration_has_two_sums_and_messages_to_neighbours_only(cluster: &Cluster) {
    let (side, rows) = (24, cluster.share(24 * 24));
    let (matrix, b) = (split(cluster, &grid::<f64>(side, 0, 1.0), &rows), vec![1.0; rows.len()]);
    let neighbours = u64::from(cluster.rank() > 0) + u64::from(cluster.rank() + 1 < cluster.size());
    for (preconditioner, products) in [(Preconditioner::Jacobi, 1), (Preconditioner::Chebyshev(3), 3)] {
        let mut solver = pin(cluster, SplitSystem::new(&matrix).preconditioner(preconditioner));
        let [short, long] = [5, 15].map(|limit| {
            let before = cluster.traffic();
            assert!(solver.run(&b, Options::new().max_iterations(limit)).is_err());
            let after = cluster.traffic();
            [after.all_reduces - before.all_reduces, after.messages - before.messages, after.bytes - before.bytes]
        });
        // Chebyshev's own products are in single precision.
        let bytes = side as u64 * (8 + 4 * (products - 1));
        let each = [if cluster.size() > 1 { 2 } else { 0 }, neighbours * products, neighbours * bytes];
        assert_eq!([0, 1, 2].map(|count| long[count] - short[count]), each.map(|count| 10 * count));
    }
}

pub fn memory_falls_with_the_ranks(cluster: &Cluster) {
    let (whole, in_use) = (grid::<f64>(200, 0, 1.0), || cluster.device().usage().bytes_in_use as f64);
    let (matrix, before) = (split(cluster, &whole, &cluster.share(whole.rows())), in_use());
    let _split = pin(cluster, &matrix);
    let own = in_use() - before;
    let compiled = clathra::Base::new(cluster.device(), ConjugateGradient::new()).unwrap();
    let _alone = compiled.load(&whole).unwrap().pin(Shape::vector()).unwrap();
    let alone = in_use() - before - own;
    assert!(own <= 1.05 * alone / cluster.size() as f64, "{own} bytes, beside {alone} alone");
}
