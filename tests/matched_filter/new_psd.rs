//! A new PSD for templates that are loaded, on the device and streamed.

use clathra::matched_filter::{Bank, MatchedFilter};
use clathra::ndarray::{Array1, array};
use clathra::num_complex::{Complex32, Complex64};
use clathra::{Base, Device, DeviceArray, Pinned, Value};

use crate::common::described::described;
use crate::common::{Refusal, assert_refused, device};
use crate::{Segment, assert_alike};

/// The same templates in other noise, `scale` times as loud: the slope differs, and the notch is elsewhere.
fn in_other_noise(segment: &Segment, scale: f64) -> Segment {
    let bins = segment.psd.len();
    let mut psd = Array1::from_shape_fn(bins, |k| scale * scale * (0.5 + 3.0 * k as f64 / bins as f64));
    psd[segment.band.start + 5] = f64::INFINITY;
    let data = segment.data.mapv(|value| if value.is_finite() { value * scale } else { Complex64::ZERO });
    Segment { data, psd, ..segment.clone() }
}

fn pinned(device: &Device, segment: &Segment, filter: MatchedFilter) -> Base<Pinned<MatchedFilter>> {
    segment.load(device, filter.chisq_bins(4)).unwrap().pin(segment.search(16)).unwrap()
}

/// The bank must behave as one that was loaded with the segment's PSD.
#[track_caller]
fn assert_as_loaded(pinned: &mut Base<Pinned<MatchedFilter>>, segment: &Segment) {
    let edges: Vec<usize> = (0..segment.templates.nrows()).flat_map(|row| pinned.chisq_edges(row).unwrap()).collect();
    let edges = Array1::from(edges).into_shape_with_order((segment.templates.nrows(), 5)).unwrap();
    for (template, edges) in edges.rows().into_iter().enumerate() {
        let (reference, sigmasq) = (segment.reference(template), pinned.sigmasq()[template]);
        assert!((sigmasq / reference.power(segment.band.clone()) - 1.0).abs() < 1e-6);
        assert_eq!((edges[0], edges[4]), (segment.band.start, segment.band.end));
        for bin in 1..4 {
            let share = |end| reference.power(edges[0]..end) / sigmasq - bin as f64 / 4.0;
            assert!(share(edges[bin]) < 1e-6 && share(edges[bin] + 1) > -1e-6, "{edges} of template {template}");
        }
    }
    let loaded =
        Base::new(pinned.device(), segment.filter()).unwrap().load(segment.bank().chisq_edges(&edges)).unwrap();
    let expected = loaded.run(&segment.data, 3.0, segment.search(16)).unwrap();
    assert_alike(&pinned.run(&segment.data, 3.0).unwrap(), &expected);
    let single = DeviceArray::from_host(pinned.device(), &segment.data.mapv(Complex32::from_complex)).unwrap();
    assert_alike(&pinned.run(&single, 3.0).unwrap(), &expected);
    let last = segment.templates.nrows() - 1;
    let series = pinned.snr(&segment.data, last).unwrap().to_vec().unwrap();
    let exact = segment.reference(last).series(segment.band.clone());
    assert!(series.iter().zip(exact).all(|(found, exact)| (found.to_complex() - exact).norm() < 2e-5));
}

#[test]
fn small_a_new_psd_gives_what_loading_it_would() {
    let segment = Segment::new(2400, 2, 20);
    let (mut pinned, other) = (pinned(device(), &segment, segment.filter()), in_other_noise(&segment, 1.0));
    pinned.update_psd(&other.psd).unwrap();
    assert_as_loaded(&mut pinned, &other);
}

#[test]
fn a_new_psd_may_have_any_scale_and_other_notches() {
    let segment = Segment::new(1 << 14, 30, 21);
    let mut paged = device().properties().clone();
    paged.max_allocation_bytes = 512 << 10;
    let paged = device().imitate(&paged).unwrap();
    for (device, filter) in
        [(device(), segment.filter()), (&paged, segment.filter()), (device(), segment.filter().memory_limit(2 << 20))]
    {
        let mut pinned = pinned(device, &segment, filter);
        for other in [in_other_noise(&segment, 1e-23), in_other_noise(&segment, 1e20), segment.clone()] {
            pinned.update_psd(&other.psd).unwrap();
            assert_as_loaded(&mut pinned, &other);
        }
        // New templates start afresh.
        pinned.update_psd(&in_other_noise(&segment, 3.0).psd).unwrap();
        pinned.update(segment.bank()).unwrap();
        assert_as_loaded(&mut pinned, &segment);
    }
}

#[test]
#[ignore = "for make test-all"]
fn a_gpu_without_double_precision_takes_a_new_psd() {
    let (segment, gpu) = (Segment::new(1 << 14, 3, 22), device().imitate(&described("mali")).unwrap());
    let (mut pinned, other) = (pinned(&gpu, &segment, segment.filter()), in_other_noise(&segment, 1e-20));
    pinned.update_psd(&other.psd).unwrap();
    assert_as_loaded(&mut pinned, &other);
}

#[test]
fn a_new_psd_moves_no_template_and_leaves_other_bases_and_given_edges_alone() {
    let (segment, device) = (Segment::new(1 << 14, 30, 23), device().reopen().unwrap());
    let other = in_other_noise(&segment, 2.0);
    let mut pinned = pinned(&device, &segment, segment.filter());
    let (mut resident, start) = (pinned.resident(), device.usage());
    pinned.update_psd(&other.psd.mapv(|value| value as f32)).unwrap();
    let before = device.usage();
    pinned.update_psd(&other.psd).unwrap();
    let after = device.usage();
    assert_eq!((after.programs_built, after.allocations), (before.programs_built, before.allocations));
    assert!(after.bytes_in_use - start.bytes_in_use < 256 << 10 && after.bytes_to_host - start.bytes_to_host < 2000);
    assert_as_loaded(&mut resident.pin(segment.search(16)).unwrap(), &segment);

    // The two now share only the templates.
    let third = Segment::new(1 << 14, 30, 24);
    resident.update(Bank::new(&third.templates, &segment.psd)).unwrap();
    assert_as_loaded(&mut pinned, &other);

    let (one, given) = (Segment::new(210, 1, 25), array![[20, 30, 60]]);
    let mut resident = Base::new(&device, one.filter()).unwrap().load(one.bank().chisq_edges(&given)).unwrap();
    resident.update_psd(&DeviceArray::from_host(&device, &in_other_noise(&one, 2.0).psd).unwrap()).unwrap();
    assert_eq!(resident.chisq_edges(0).unwrap(), [20, 30, 60]);
}

#[test]
fn a_refused_psd_changes_nothing() {
    let mut segment = Segment::new(1 << 14, 30, 26);
    let (start, bins) = (segment.band.start, segment.psd.len());
    segment.templates[(7, start + 2)].re = f64::NAN;
    segment.templates.row_mut(9).iter_mut().skip(start + 100).for_each(|value| *value = Complex64::ZERO);
    for filter in [segment.filter(), segment.filter().memory_limit(2 << 20)] {
        let mut pinned = pinned(device(), &segment, filter);
        let expected = pinned.run(&segment.data, 3.0).unwrap();
        let changed = |bins: std::ops::Range<usize>, value| {
            let mut psd = segment.psd.to_vec();
            psd[bins].fill(value);
            psd
        };
        for (psd, parts) in [
            (changed(start + 9..start + 10, -1.0), ["PSD", "positive"]),
            (changed(start + 2..start + 3, 1.0), ["template 7", "notch"]),
            (changed(0..start + 100, f64::INFINITY), ["template 9", "no power"]),
            (changed(0..bins, f64::INFINITY), ["template 0", "no power"]),
            (vec![1.0; 100], ["8193 bins", "has 100"]),
        ] {
            assert_refused(pinned.update_psd(&psd), Refusal::InvalidInput, &parts);
            assert_eq!(pinned.run(&segment.data, 3.0).unwrap(), expected);
        }
    }
    let mut steep = Segment::new(210, 1, 27);
    (steep.psd[50], steep.templates[(0, 50)]) = (1e-100, Complex64::ZERO);
    assert_refused(steep.triggers(), Refusal::InvalidInput, &["template 0", "1e56"]);
}
