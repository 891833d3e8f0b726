//! A fault on one rank is an error on all, after which the cluster still works.

use std::ops::ControlFlow;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use clathra::distributed::{Cluster, Distributed, SplitMatrix, SplitSystem};
use clathra::matched_filter::{Bank, MatchedFilter, Search};
use clathra::mpi::topology::SimpleCommunicator;
use clathra::sparse::{CsrMatrix, Method, Operator, Options, Preconditioner, Shape, Solver, Status};
use clathra::xray::StructureFactors;
use clathra::{DeviceArray, Error};

use crate::common::{Refusal, assert_refused};
use crate::others::{model, noise, ranks_must_filter_the_same_data};
use crate::solver::{grid, load, pin, random_b, split};
use crate::systems::{closed_box, random_vector};
use crate::{assert_last_refused, reference};

fn is_last(cluster: &Cluster) -> bool {
    cluster.rank() + 1 == cluster.size()
}

fn with_entry(matrix: &CsrMatrix<f64>, entry: (usize, usize, f64)) -> CsrMatrix<f64> {
    CsrMatrix::from_triplets(matrix.rows(), matrix.rows(), matrix.triplets().chain([entry])).unwrap()
}

pub fn bad_matrices_are_named_on_all_ranks(cluster: &Cluster) {
    let (whole, rows) = (grid::<f64>(10, 0, 1.0), cluster.share(100));
    let on_last = |entry| Some(entry).filter(|_| is_last(cluster));
    assert_last_refused(
        cluster,
        SplitMatrix::from_triplets(cluster, rows.clone(), on_last((99, 100, 1.0))),
        Refusal::InvalidInput,
        &["column 100"],
    );
    assert_last_refused(
        cluster,
        SplitMatrix::from_triplets(cluster, rows.clone(), on_last((100, 0, 1.0))),
        Refusal::InvalidInput,
        &["row 100"],
    );
    let shifted = rows.start + usize::from(is_last(cluster))..rows.end;
    assert_refused(SplitMatrix::<f64>::from_triplets(cluster, shifted, []), Refusal::InvalidInput, &["consecutive"]);
    let one_row =
        |column: i64| SplitMatrix::from_csr(cluster, cluster.share(cluster.size()), &[0, 1], &[column], &[1.0]);
    assert_last_refused(cluster, one_row(if is_last(cluster) { -1 } else { 0 }), Refusal::InvalidInput, &["column -1"]);
    assert_eq!(one_row(0).unwrap().size(), cluster.size());

    // Within the last block, and across the ranks.
    for column in [98, 3] {
        let bad = |value| load(cluster, &split(cluster, &with_entry(&whole, (99, column, value)), &rows));
        // The rank that holds the mirror finds the asymmetry.
        let variant = if rows.contains(&column) { Refusal::InvalidInput } else { Refusal::OtherRank };
        assert_refused(bad(0.5), variant, &["symmetric", &format!("(99, {column})"), &format!("({column}, 99)")]);
        assert_last_refused(
            cluster,
            bad(f64::NAN),
            Refusal::InvalidInput,
            &["finite", &format!("row 99, column {column}")],
        );
    }
    let mut solver = pin(cluster, &split(cluster, &with_entry(&whole, (99, 99, -whole.get(99, 99))), &rows));
    assert_refused(
        solver.run(&vec![1.0; rows.len()], Options::new()),
        Refusal::Breakdown,
        &["not positive definite", "row 99"],
    );
    let other_pattern = with_entry(&with_entry(&whole, (99, 3, 0.0)), (3, 99, 0.0));
    let variant = if rows.contains(&3) || rows.contains(&99) { Refusal::InvalidInput } else { Refusal::OtherRank };
    assert_refused(solver.update(&split(cluster, &other_pattern, &rows)), variant, &["positions"]);
}

pub fn bad_solves_end_on_all_ranks(cluster: &Cluster) {
    let (rows, last) = (cluster.share(100), usize::from(is_last(cluster)));
    let (matrix, b) = (split(cluster, &grid::<f64>(10, 0, 1.0), &rows), vec![1.0; rows.len()]);
    let mut solver = pin(cluster, &matrix);
    match solver.run(&b[last..], Options::new()).unwrap_err() {
        Error::InvalidInput(message) => assert!(is_last(cluster) && message.contains("right-hand side")),
        Error::OtherRank { rank, message, .. } => {
            assert!(rank + 1 == cluster.size() && message.contains("right-hand side"))
        }
        other => panic!("{other}"),
    }
    let mut not_finite = b.clone();
    not_finite[0] = [1.0, f64::NAN][last];
    assert_eq!(
        solver.run(&not_finite, Options::new()).unwrap_err().failure().unwrap().report().status,
        Status::NotFinite
    );
    if cluster.size() > 1 {
        assert_refused(
            solver.run(&b, Options::new().rtol([1e-3, 1e-9][last])),
            Refusal::InvalidInput,
            &["options", "same on all"],
        );
        assert_refused(
            load(cluster, &matrix).unwrap().pin(Shape::vectors(1 + last)),
            Refusal::InvalidInput,
            &["shape", "same on all"],
        );
        let system = SplitSystem::new(&matrix).preconditioner(Preconditioner::Chebyshev(2 + last));
        assert_refused(load(cluster, system), Refusal::InvalidInput, &["preconditioner", "same on all"]);
    }
    solver.run(&b, Options::new()).unwrap();
}

/// The messages are too long to be sent before they are received.
pub fn a_failure_within_a_solve_ends_it_on_all_ranks(cluster: &Cluster) {
    let rows = cluster.share(10_000);
    let (matrix, b) = (split(cluster, &grid::<f64>(100, 30_000, 1.0), &rows), random_b(rows.len(), 1.0));
    let calls_left = Arc::new(AtomicUsize::new(0));
    let left = calls_left.clone();
    let identity = Operator::new(move |r: &DeviceArray<f64>, z: &mut DeviceArray<f64>| {
        if left.fetch_sub(1, Relaxed) == 0 {
            DeviceArray::<f64>::zeros(r.device(), 1 << 50)?;
        }
        Ok(z.assign(r)?)
    });
    let mut solver = pin(cluster, SplitSystem::new(&matrix).preconditioner(Preconditioner::Custom(identity)));
    for (culprit, calls) in (0..cluster.size()).flat_map(|rank| [(rank, 0), (rank, 4)]) {
        calls_left.store(if cluster.rank() == culprit { calls } else { usize::MAX }, Relaxed);
        match solver.run(&b, Options::new()).unwrap_err() {
            Error::Callback(error) => assert!(cluster.rank() == culprit && error.is::<Error>()),
            Error::OtherRank { rank, .. } => assert_eq!(rank, culprit),
            other => panic!("{other}"),
        }
    }

    // Here the neighbours are waiting for Chebyshev's messages, or for those of the final check.
    let mut solver = pin(cluster, SplitSystem::new(&matrix).preconditioner(Preconditioner::Chebyshev(3)));
    let fails = |_| if is_last(cluster) { anyhow::bail!("disk full") } else { Ok(ControlFlow::Continue(())) };
    assert_last_refused(cluster, solver.run(&b, Options::new().progress(2, fails)), Refusal::Callback, &["disk full"]);
    let panics = |_| if is_last(cluster) { resume_unwind(Box::new(())) } else { Ok(ControlFlow::Continue(())) };
    match catch_unwind(AssertUnwindSafe(|| solver.run(&b, Options::new().progress(2, panics)))) {
        Ok(result) => assert_refused(result, Refusal::OtherRank, &["panicked"]),
        Err(_) => assert!(is_last(cluster)),
    }
    solver.run(&b, Options::new()).unwrap();
}

pub fn a_diagnosis_that_one_rank_has_no_memory_for_is_left_out_on_all(cluster: &Cluster) {
    const MEMORY: usize = 1 << 20;
    let mut properties = cluster.device().properties().clone();
    properties.global_memory_bytes = MEMORY as u64;
    let device = cluster.device().imitate(&properties).unwrap();
    let cluster = &Cluster::with_device(&SimpleCommunicator::world(), &device);
    let (whole, rows) = (closed_box(12, 0.0, 0.0), cluster.share(144));
    let b = Vec::from_iter(random_vector::<f64>(144, 1).iter().map(|value| value + 0.2));
    let compiled = Distributed::new(cluster, Solver::new().method(Method::Minres)).unwrap();
    let mut solver = compiled.load(&split(cluster, &whole, &rows)).unwrap().pin(Shape::vector()).unwrap();
    for (is_full, status) in [(is_last(cluster), Status::Breakdown), (false, Status::Singular)] {
        let free = MEMORY - device.usage().bytes_in_use as usize;
        let ballast = is_full.then(|| DeviceArray::<u8>::zeros(&device, free).unwrap());
        let error = solver.run(&b[rows.clone()], Options::new()).unwrap_err();
        drop(ballast);
        let report = error.failure().unwrap_or_else(|| panic!("{error}")).report();
        let residual = reference::relative_residual(&whole, &cluster.gather(solver.solution()).unwrap(), &b);
        assert!(report.status == status && (residual / report.relative_residual - 1.0).abs() < 1e-6, "{report:?}");
    }
}

pub fn any_rank_can_stop_a_solve(cluster: &Cluster) {
    let rows = cluster.share(400);
    let mut solver = pin(cluster, &split(cluster, &grid::<f64>(20, 0, 1.0), &rows));
    let stop = |progress: clathra::sparse::Progress| {
        Ok(if progress.iterations < 6 { ControlFlow::Continue(()) } else { ControlFlow::Break(()) })
    };
    let options = if is_last(cluster) { Options::new().progress(3, stop).history(true) } else { Options::new() };
    let error = solver.run(&vec![1.0; rows.len()], options).unwrap_err();
    let report = error.failure().unwrap().report();
    assert_eq!((report.status, report.iterations), (Status::Stopped, 6));
    assert_eq!(report.history.len(), if is_last(cluster) { 7 } else { 0 });
}

pub fn bad_models_and_banks_fail_on_all_ranks(cluster: &Cluster) {
    let (last, (crystal, mut atoms)) = (usize::from(is_last(cluster)), model(1));
    let compiled = Distributed::new(cluster, StructureFactors::<f64>::new(&crystal)).unwrap();
    let mut pinned = compiled.load(&atoms).unwrap().pin(&[[1, 2, 3]]).unwrap();
    assert_last_refused(cluster, pinned.gradients(&vec![1.0.into(); 1 + last]), Refusal::InvalidInput, &["[2]"]);
    if cluster.size() > 1 {
        assert_refused(pinned.update(&model(1 + last as u64).1), Refusal::InvalidInput, &["atoms", "same on all"]);
        let mut flagged = atoms.clone();
        flagged[0].occupancy_is_reduced = last == 1;
        assert_refused(pinned.update(&flagged), Refusal::InvalidInput, &["atoms", "same on all"]);
        assert_refused(
            Distributed::new(cluster, MatchedFilter::new(1.0, 20.0 + last as f64)),
            Refusal::InvalidInput,
            &["settings", "same on all"],
        );
    }
    atoms[0].element = ["C", "Xq"][last].into();
    assert_last_refused(cluster, compiled.load(&atoms), Refusal::InvalidInput, &["Xq"]);

    let (templates, mut psd) = (noise(2, 1), vec![1.0; 513]);
    let compiled = Distributed::new(cluster, MatchedFilter::new(1.0, 20.0)).unwrap();
    let mut pinned = compiled.load(Bank::new(&templates, &psd)).unwrap().pin(Search::new(32).range(0..512)).unwrap();
    assert_last_refused(cluster, pinned.run(&templates.row(0).to_vec()[last..], 5.0), Refusal::InvalidInput, &["512"]);
    ranks_must_filter_the_same_data(cluster);
    psd[100] = [1.0, -1.0][last];
    assert_last_refused(cluster, compiled.load(Bank::new(&templates, &psd)), Refusal::InvalidInput, &["bin 100"]);
}
