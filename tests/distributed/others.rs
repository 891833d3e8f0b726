//! Structure factors and the matched filter.

use clathra::distributed::{Cluster, Distributed};
use clathra::matched_filter::{self, Bank, MatchedFilter, Search};
use clathra::ndarray::{Array2, s};
use clathra::num_complex::{Complex32, Complex64};
use clathra::xray::{Atom, Crystal, Gradient, StructureFactors, UnitCell};
use clathra::{Base, DeviceArray, Value};

use crate::common::random::Random;
use crate::common::{Refusal, assert_refused};
use crate::{assert_last_refused, reference, splits};

pub fn model(seed: u64) -> (Crystal, Vec<Atom>) {
    let (cell, mut random) = (UnitCell::new([11.0, 13.0, 17.0], [90.0, 97.0, 90.0]).unwrap(), Random(seed));
    let atom = |number: usize| {
        Atom::new(["C", "O", "Fe"][number % 3], [(); 3].map(|()| random.uniform(0.0, 1.0))).with_b_iso(3.0)
    };
    (Crystal::from_symbol(cell, "P 21").unwrap(), (0..20).map(atom).collect())
}

pub fn noise(rows: usize, seed: u64) -> Array2<Complex64> {
    let mut random = Random(seed);
    Array2::from_shape_simple_fn((rows, 513), || random.normal_pair()).mapv(|(re, im)| Complex64::new(re, im))
}

fn fields(gradients: &[Gradient]) -> Vec<Complex64> {
    let of_atom = |by: &Gradient| {
        [&by.site[..], &by.cartesian, &by.u_aniso, &[by.occupancy, by.u_iso, by.f_prime, by.f_double_prime]].concat()
    };
    gradients.iter().flat_map(of_atom).map(Complex64::from).collect()
}

pub fn structure_factors_and_gradients_match(cluster: &Cluster) {
    let ((crystal, atoms), (_, moved)) = (model(1), model(2));
    let (reflections, algorithm) = (crystal.unique_reflections(1.5).unwrap(), StructureFactors::<f64>::new(&crystal));
    let mut alone =
        Base::new(cluster.device(), algorithm.clone()).unwrap().load(&moved).unwrap().pin(&reflections).unwrap();
    let factors = alone.run().unwrap().to_vec().unwrap();
    let gradients = alone.gradients(&factors).unwrap().to_vec().unwrap();
    let resident = Distributed::new(cluster, algorithm).unwrap().load(&atoms).unwrap();
    for part in splits(cluster, reflections.len()) {
        let mut pinned = resident.pin(&reflections[part.clone()]).unwrap();
        pinned.update(&moved).unwrap();
        assert!(reference::distance(&cluster.gather(pinned.run().unwrap()).unwrap(), &factors) < 1e-13);
        assert!(reference::distance(&fields(&pinned.gradients(&factors[part]).unwrap()), &fields(&gradients)) < 1e-12);
    }
}

pub fn triggers_match_exactly(cluster: &Cluster) {
    let (templates, others, data, psd) = (noise(11, 1), noise(11, 2), noise(1, 3), vec![4.0; 513]);
    let (plain, search) = (MatchedFilter::new(1.0, 20.0), || Search::new(32).range(40..1000));
    for filter in [plain, plain.chisq_bins(4)] {
        let bank = Bank::new(&templates, &psd);
        let expected = matched_filter::search(cluster.device(), filter, bank, data.row(0), 2.5, search()).unwrap();
        assert!((0..11).all(|template| expected.iter().any(|trigger| trigger.template == template)));
        let compiled = Distributed::new(cluster, filter).unwrap();
        for part in splits(cluster, 11) {
            let [old, new] = [&others, &templates].map(|all| Bank::new(all.slice(s![part.clone(), ..]), &psd));
            let mut pinned = compiled.load(old).unwrap().pin(search()).unwrap();
            pinned.update(new).unwrap();
            assert_eq!(pinned.run(data.row(0), 2.5).unwrap(), expected);

            // A PSD four times as large halves the SNR exactly, but for the rounding of each norm.
            let mut other = vec![16.0; 513];
            pinned.update_psd(&other).unwrap();
            other[100] = if cluster.rank() + 1 == cluster.size() { -1.0 } else { 1.0 };
            assert_last_refused(cluster, pinned.update_psd(&other), Refusal::InvalidInput, &["bin 100"]);
            let halved = pinned.run(data.row(0), 1.25).unwrap();
            assert!(
                halved.len() == expected.len()
                    && halved.iter().zip(&expected).all(|(a, b)| (a.snr * 2.0 - b.snr).norm() < 1e-5)
            );
        }
    }
}

pub fn ranks_must_filter_the_same_data(cluster: &Cluster) {
    let (is_last, search) = (cluster.rank() + 1 == cluster.size(), Search::new(32).range(0..512));
    let (templates, psd, data) = (noise(2, 1), vec![4.0; 513], noise(1, 3).row(0).mapv(Complex32::from_complex));
    let compiled = Distributed::new(cluster, MatchedFilter::new(1.0, 20.0)).unwrap();
    let mut pinned = compiled.load(Bank::new(&templates, &psd)).unwrap().pin(search).unwrap();
    let on_device = |data| DeviceArray::from_host(cluster.device(), data).unwrap();
    let expected = pinned.run(&data, 3.0).unwrap();
    assert!(!expected.is_empty());

    // Neither the side, nor the precision, nor a bin outside the band is a difference.
    let (mut outside, double) = (data.clone(), data.mapv(Value::to_complex));
    outside[3].re = 7.0;
    let mixed = if is_last { pinned.run(&on_device(&outside), 3.0) } else { pinned.run(&double, 3.0) };
    assert_eq!(mixed.unwrap().len(), expected.len());

    let (mut broken, quieter) = (templates.clone(), vec![1.0; 513]);
    broken[(1, 50)].re = if is_last { f64::NAN } else { 1.0 };
    assert_last_refused(cluster, pinned.update(Bank::new(&broken, &quieter)), Refusal::InvalidInput, &["bin 50"]);
    if cluster.size() > 1 {
        // These keep the data's power.
        let (mut swapped, mut negated, mut other_psd) = (data.clone(), data.clone(), psd.clone());
        if is_last {
            swapped.swap(100, 101);
            (negated[200], other_psd[300]) = (-negated[200], 4.001);
        }
        let conjugated = data.mapv(|value| if is_last { value.conj() } else { value });
        for other in [&swapped, &negated, &conjugated] {
            assert_refused(pinned.run(other, 3.0), Refusal::InvalidInput, &["data", "same on all"]);
            assert_refused(pinned.run(&on_device(other), 3.0), Refusal::InvalidInput, &["data", "same on all"]);
        }
        assert_refused(
            compiled.load(Bank::new(&templates, &other_psd)),
            Refusal::InvalidInput,
            &["PSD", "same on all"],
        );
        assert_refused(
            pinned.update(Bank::new(&templates, &other_psd)),
            Refusal::InvalidInput,
            &["PSD", "same on all"],
        );
        let bins = if is_last { 257 } else { 513 };
        let shorter = Bank::new(templates.slice(s![.., ..bins]), &psd[..bins]);
        assert_refused(compiled.load(shorter), Refusal::InvalidInput, &["length", "same on all"]);
    }
    // No refused update has changed any rank.
    assert_eq!(pinned.run(&data, 3.0).unwrap(), expected);
}
