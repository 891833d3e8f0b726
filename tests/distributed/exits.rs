//! A rank that fails in the program's own code, while the others wait for it.

use anyhow::ensure;
use clathra::distributed::Cluster;
use clathra::mpi::traits::Communicator;

pub fn run_rank(way: &str) -> anyhow::Result<()> {
    let universe = clathra::mpi::initialize().unwrap();
    let fails = |when| way == when && universe.world().rank() == 1;
    ensure!(!fails("early error"), "rank 1 has an early error");
    let cluster = Cluster::new(&universe.world())?;
    ensure!(!fails("error"), "rank 1 has an error");
    assert!(!fails("panic"), "rank 1 has a panic");
    cluster.gather(&[0u32])?;
    if way == "slow end" && cluster.rank() == 0 {
        // Longer than a rank that has failed would wait.
        std::thread::sleep(std::time::Duration::from_secs(6));
        eprintln!("rank 0 has a slow end");
    }
    Ok(())
}

pub fn a_rank_that_leaves_alone_ends_the_job_with_its_error() {
    let ways = [("early error", 1), ("error", 1), ("panic", 101), ("slow end", 0)];
    std::thread::scope(|scope| {
        for (way, status) in ways {
            scope.spawn(move || {
                // Jobs that start at once race to make a shared session folder.
                let folder = tempfile::tempdir().unwrap();
                let output = crate::mpirun(2, way).env("TMPDIR", folder.path()).output().unwrap();
                let printed = String::from_utf8_lossy(&output.stderr);
                assert!(output.status.code() == Some(status) && printed.contains(way), "{}: {printed}", output.status);
                println!("test exits with `{way}` ... ok");
            });
        }
    });
}
