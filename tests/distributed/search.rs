//! The gravitational-wave search.

use clathra::distributed::{Cluster, Distributed};
use clathra::gw::{self, Approximant, Psd, PsdSource, Search, Segmentation, Strain, Template};

use crate::common::random::Random;
use crate::common::{Refusal, assert_refused};
use crate::{assert_last_refused, splits};

pub fn a_split_bank_gives_the_triggers_of_one_process(cluster: &Cluster) {
    let (device, is_last, mut random) = (cluster.device(), cluster.rank() + 1 == cluster.size(), Random(1));
    let noise: Vec<f64> = (0..1536).map(|_| random.normal_pair().0).collect();
    let segments_from = |start| {
        let psd = PsdSource::Fixed(Psd::new(vec![2.0 / 512.0; 513], 0.5).unwrap());
        Segmentation::new(2.0, 0.5, 0.25)
            .apply(device, &Strain::new(&noise[..], 512.0, start).unwrap(), &psd, 40.0)
            .unwrap()
    };
    let template = |n: usize| Template::new(Approximant::ALL[n % 3], 18.0 + n as f64, 19.0);
    let (bank, segments): (Vec<_>, _) = ((0..7).map(template).collect(), segments_from(100.0));
    let settings = Search::new(1.5).window(0.1).chisq_bins(4);
    let expected = gw::search(device, settings, &segments, &bank).unwrap();
    assert!((0..7).all(|template| expected.iter().any(|trigger| trigger.template == template)));

    let compiled = Distributed::new(cluster, settings).unwrap();
    let mut pinned = compiled.load(&segments).unwrap().pin(1 + cluster.rank()).unwrap();
    for part in splits(cluster, bank.len()) {
        assert_eq!(pinned.run(&bank[part]).unwrap(), expected);
    }
    let faulty = [bank[0].spins(if is_last { 2.0 } else { 0.0 }, 0.0)];
    assert_last_refused(cluster, pinned.run(&faulty), Refusal::InvalidInput, &["spin1z"]);
    if cluster.size() > 1 {
        let later = compiled.load(&segments_from(if is_last { 101.0 } else { 100.0 }));
        assert_refused(later.map(drop), Refusal::InvalidInput, &["the segments", "same on all"]);
    }
}
