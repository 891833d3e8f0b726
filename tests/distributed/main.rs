//! The module `distributed` against one device. This program starts itself under `mpirun`, with one to four ranks.
//!
//! An argument keeps only the cases whose name contains it.

#[path = "../sparse/boundary.rs"]
#[allow(dead_code, reason = "shared with the sparse tests")]
mod boundary;
#[path = "../common/mod.rs"]
mod common;
#[path = "../sparse/constraints.rs"]
#[allow(dead_code, reason = "shared with the sparse tests")]
mod constraints;
mod exits;
mod failures;
#[path = "../../benches/common/matrices.rs"]
#[allow(dead_code, reason = "shared with the benchmarks")]
mod matrices;
mod methods;
mod others;
#[path = "../sparse/reference.rs"]
#[allow(dead_code, reason = "shared with the sparse tests")]
mod reference;
mod search;
mod solver;
#[path = "../sparse/systems.rs"]
mod systems;

use std::ops::Range;
use std::process::Command;

use clathra::distributed::Cluster;
use common::{Refusal, assert_refused, random};

/// Set for the ranks, to `cases` or to one of the ways to exit.
const MARK: &str = "CLATHRA_TEST_RANK";
/// A hang fails after this many seconds.
const TIME_LIMIT: &str = "400";

macro_rules! cases {
    ($($case:path),+ $(,)?) => { &[$((stringify!($case), $case)),+] };
}

type Case = (&'static str, fn(&Cluster));

const CASES: &[Case] = cases![
    solver::small_systems_match_under_every_plan,
    solver::jacobi_takes_the_iterations_of_one_device,
    solver::every_type_and_scale_solves,
    solver::chebyshev_is_that_of_the_whole_matrix,
    solver::multigrid_takes_about_the_iterations_of_one_device,
    solver::an_update_takes_new_values,
    solver::a_refused_update_changes_no_rank,
    solver::dirichlet_rows_and_signs_are_those_of_the_whole_matrix,
    solver::coupled_penalties_may_cross_ranks,
    solver::an_iteration_has_two_sums_and_messages_to_neighbours_only,
    solver::memory_falls_with_the_ranks,
    methods::every_plan_gives_the_iterates_of_the_reference,
    methods::every_method_solves_as_on_one_device,
    methods::all_ranks_choose_and_move_on_together,
    methods::boundary_values_and_singular_systems_are_found_across_ranks,
    others::structure_factors_and_gradients_match,
    others::triggers_match_exactly,
    search::a_split_bank_gives_the_triggers_of_one_process,
    failures::bad_matrices_are_named_on_all_ranks,
    failures::bad_solves_end_on_all_ranks,
    failures::a_failure_within_a_solve_ends_it_on_all_ranks,
    failures::a_diagnosis_that_one_rank_has_no_memory_for_is_left_out_on_all,
    failures::any_rank_can_stop_a_solve,
    failures::bad_models_and_banks_fail_on_all_ranks,
];

/// This rank's part of `count` things: split evenly, unevenly, and with each of the first two ranks left idle.
fn splits(cluster: &Cluster, count: usize) -> Vec<Range<usize>> {
    let by_weight = |weights: [usize; 4]| {
        let sum = |ranks: usize| weights[..ranks].iter().sum::<usize>();
        let start = |rank| (count * sum(rank)).checked_div(sum(cluster.size())).unwrap_or(rank * count);
        start(cluster.rank())..start(cluster.rank() + 1)
    };
    [cluster.share(count)].into_iter().chain([[1, 9, 2, 5], [0, 3, 1, 1], [2, 0, 3, 0]].map(by_weight)).collect()
}

/// For a fault that only the last rank sees. It gets `variant`, and the others are told of its error.
#[track_caller]
fn assert_last_refused<T: std::fmt::Debug>(
    cluster: &Cluster,
    result: clathra::Result<T>,
    variant: Refusal,
    parts: &[&str],
) {
    assert_refused(result, if cluster.rank() + 1 == cluster.size() { variant } else { Refusal::OtherRank }, parts);
}

fn run_rank(filter: &str) {
    let universe = clathra::mpi::initialize().unwrap();
    assert!(clathra::mpi::environment::threading_support() >= clathra::mpi::Threading::Funneled);
    let cluster = Cluster::new(&universe.world()).unwrap();
    let own = cluster.device().reopen().unwrap();
    let brought = Cluster::with_device(&universe.world(), &own);
    assert!(*brought.device() == own && own != *cluster.device());
    assert_eq!(brought.gather(&[brought.rank() as u32]).unwrap(), Vec::from_iter(0..cluster.size() as u32));
    for (name, case) in CASES.iter().filter(|(name, _)| name.contains(filter)) {
        case(&cluster);
        cluster.agree(Ok(())).unwrap();
        if cluster.rank() == 0 {
            println!("test {name} on {} ranks ... ok", cluster.size());
        }
    }
}

/// Starts this program on `ranks` ranks, which find `role` in their environment.
fn mpirun(ranks: usize, role: &str) -> Command {
    // Shared memory and loopback only, with more ranks than cores, and as any user.
    let settings = [
        ("OMPI_MCA_pml", "ob1"),
        ("OMPI_MCA_btl", "self,vader"),
        ("OMPI_MCA_btl_vader_single_copy_mechanism", "none"),
        ("OMPI_MCA_oob_tcp_if_include", "lo"),
        ("OMPI_MCA_plm", "isolated"),
        ("OMPI_MCA_mpi_yield_when_idle", "1"),
        ("OMPI_ALLOW_RUN_AS_ROOT", "1"),
        ("OMPI_ALLOW_RUN_AS_ROOT_CONFIRM", "1"),
        (MARK, role),
    ];
    let mut mpirun = Command::new("mpirun");
    mpirun.envs(settings).args(["--oversubscribe", "--bind-to", "none", "--timeout", TIME_LIMIT, "-n"]);
    mpirun.arg(ranks.to_string()).arg(std::env::current_exe().unwrap());
    mpirun
}

fn main() -> anyhow::Result<()> {
    let filter = std::env::args().skip(1).find(|word| !word.starts_with('-')).unwrap_or_default();
    match std::env::var(MARK).as_deref() {
        Ok("cases") => run_rank(&filter),
        Ok(way) => exits::run_rank(way)?,
        Err(_) => {
            for ranks in 1..=4 {
                let status = mpirun(ranks, "cases").arg(&filter).status().expect("these tests need Open MPI's mpirun");
                assert!(status.success(), "a case failed on {ranks} ranks");
            }
            if "exits".contains(&filter) {
                exits::a_rank_that_leaves_alone_ends_the_job_with_its_error();
            }
        }
    }
    Ok(())
}
