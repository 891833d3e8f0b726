//! Sorts the observations by resolution into the shells of the scales, and puts them on the device.

use std::ops::Range;

use bytemuck::{Pod, Zeroable};
use rayon::prelude::*;

use super::bins::{Bins, fraction};
use super::settings::Target;
use crate::driver::{DeviceStruct, index_u32};
use crate::xray::data::equivalents::{Equivalents, finder};
use crate::xray::data::observations::Observations;
use crate::xray::symmetry::crystal::Crystal;
use crate::xray::symmetry::matrix::{apply, transpose};
use crate::{Device, DeviceArray, Real, Result};

/// A shell spans at least this much of ln d, and has at least this many work reflections.
const SHELL_WIDTH: f64 = 0.07;
const LEAST_IN_SHELL: usize = 100;
/// A flat mask describes no finer detail than this, in Å.
pub(super) const MASK_RESOLUTION: f64 = 3.0;
const CHUNK: usize = 256;

/// `Reflection` of `cl/fmodel/reflection.h`.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[repr(C)]
pub(super) struct Reflection<T> {
    index: [T; 3],
    vector: [T; 3],
    amplitude: T,
    weight: T,
    epsilon: T,
    mean_intensity: T,
    in_shell: T,
    among_bins: T,
    number: u32,
    flags: u32,
}
generic_device_struct!(Reflection, reals: 12, words: 2);

/// `Chunk` of `cl/fmodel/reflection.h`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Chunk {
    first: u32,
    end: u32,
    shell: u32,
}

impl DeviceStruct for Chunk {}

/// What the observations alone say about a shell. The pairs are for the work set and the free set.
pub(super) struct ShellData {
    pub(super) chunks: Range<usize>,
    /// The greatest and the least d.
    pub(super) limits: [f64; 2],
    pub(super) counts: [usize; 2],
    pub(super) amplitudes: [f64; 2],
}

/// The observations on the device.
pub(super) struct Shells<T: Real> {
    pub(super) reflections: DeviceArray<Reflection<T>>,
    pub(super) chunks: DeviceArray<Chunk>,
    pub(super) shells: Vec<ShellData>,
    /// The places of the reflections from which D and beta are estimated, which fill the `bins` evenly.
    pub(super) members: DeviceArray<u32>,
    pub(super) bins: usize,
}

/// A reflection's 1 / d², its symmetry, and its number.
type Key = (f64, Equivalents, u32);

fn sorted(crystal: &Crystal, indices: &[[i32; 3]]) -> Result<Vec<Key>> {
    index_u32(indices.len(), "the number of reflections")?;
    let (group, find) = (crystal.space_group(), finder(crystal.space_group()));
    let key = |(number, &hkl): (usize, &[i32; 3])| {
        (crystal.cell().inverse_d_squared(hkl.map(f64::from)), find(hkl), number as u32)
    };
    let mut keys: Vec<Key> = indices.par_iter().enumerate().with_min_len(4096).map(key).collect();
    if let Some(key) = keys.iter().find(|key| key.0 == 0.0 || key.1.is_absent) {
        let hkl = indices[key.2 as usize];
        return Err(invalid!("reflection {hkl:?} cannot be measured in {group}; leave it out, or check the group"));
    }
    let mut classes = Vec::from_iter(keys.iter().map(|key| (key.1.greatest, key.2)));
    rayon::join(|| classes.sort_unstable(), || keys.par_sort_unstable_by_key(|key| (key.0.to_bits(), key.2)));
    if let Some(pair) = classes.windows(2).find(|pair| pair[0].0 == pair[1].0) {
        let [first, second] = [0, 1].map(|k| indices[pair[k].1 as usize]);
        return Err(invalid!("reflections {first:?} and {second:?} are equivalent in {group}, so they must be merged"));
    }
    Ok(keys)
}

/// Where each shell begins among the `keys`, and where the last one ends.
fn shell_edges(keys: &[Key], free: &[bool]) -> Vec<usize> {
    let (mut edges, mut in_shell) = (vec![0], 0);
    let (growth, mut left) = ((2.0 * SHELL_WIDTH).exp(), free.iter().filter(|&&is_free| !is_free).count());
    for (place, key) in keys.iter().enumerate() {
        let is_wide = key.0 > growth * keys[edges[edges.len() - 1]].0;
        if is_wide && in_shell >= LEAST_IN_SHELL && left >= LEAST_IN_SHELL.max(in_shell / 4) {
            edges.push(place);
            in_shell = 0;
        }
        let is_work = usize::from(!free[key.2 as usize]);
        (in_shell, left) = (in_shell + is_work, left - is_work);
    }
    edges.push(keys.len());
    edges
}

/// Each observation's weight in the target.
fn weights(observations: &Observations, target: Target) -> Result<Vec<f64>> {
    let sigmas = observations.sigmas().filter(|_| target == Target::WeightedLeastSquares);
    ensure_input!(
        sigmas.is_some() || target != Target::WeightedLeastSquares,
        "weighted least squares needs sigmas, but the data have none"
    );
    let weight = |(number, &is_free)| if is_free { 0.0 } else { sigmas.map_or(1.0, |all| f64::powi(all[number], -2)) };
    let weights = Vec::from_iter(observations.free().iter().enumerate().map(weight));
    let term = |(weight, f): (&f64, &f64)| if target == Target::Likelihood { *weight } else { weight * f * f };
    let total: f64 = weights.iter().zip(observations.amplitudes()).map(term).sum();
    Ok(weights.into_iter().map(|weight| weight / total).collect())
}

impl<T: Real> Shells<T> {
    pub(super) fn new(device: &Device, crystal: &Crystal, observations: &Observations, target: Target) -> Result<Self> {
        let (indices, amplitudes, free) = (observations.indices(), observations.amplitudes(), observations.free());
        ensure_input!(free.contains(&false), "the work set is empty, so no scale can be fitted");
        let (keys, weights) = (sorted(crystal, indices)?, weights(observations, target)?);
        let edges = shell_edges(&keys, free);
        let size_at = |place: usize| keys[place.min(keys.len() - 1)].0;

        // The scales stay as they are beyond the work set.
        let is_work = |key: &Key| !free[key.2 as usize];
        let [first, last] =
            [keys.iter().position(is_work), keys.iter().rposition(is_work)].map(Option::unwrap_or_default);
        let at_edge = |edge: usize| size_at(edges[edge].clamp(first, last));

        let sizes = Vec::from_iter(keys.iter().map(|key| key.0));
        let measured = |key: &Key| {
            (amplitudes[key.2 as usize].powi(2) / f64::from(key.1.epsilon), key.1.is_centric, !is_work(key))
        };
        let bins = Bins::new(&sizes, &edges, &Vec::from_iter(keys.iter().map(measured)));

        let axes = transpose(&crystal.cell().reciprocal_axes());
        let record = |(place, &(size, symmetry, number)): (usize, &Key)| {
            let (own, shell) = (number as usize, edges.partition_point(|&edge| edge <= place) - 1);
            let hkl = indices[own];
            let flags = [free[own], symmetry.is_centric, size * MASK_RESOLUTION * MASK_RESOLUTION <= 1.0];
            Reflection {
                index: hkl.map(|index| T::from_f64(index.into())),
                vector: apply(&axes, hkl.map(f64::from)).map(T::from_f64),
                amplitude: T::from_f64(amplitudes[own]),
                weight: T::from_f64(weights[own]),
                epsilon: T::from_f64(symmetry.epsilon.into()),
                in_shell: T::from_f64(fraction(size, at_edge(shell), at_edge(shell + 1))),
                among_bins: T::from_f64(bins.place(size)),
                mean_intensity: T::from_f64(bins.mean_intensities[place]),
                number,
                flags: (0..3).map(|bit| u32::from(flags[bit]) << bit).sum(),
            }
        };
        let records: Vec<_> = keys.par_iter().enumerate().with_min_len(4096).map(record).collect();

        let (mut chunks, mut shells) = (Vec::new(), Vec::new());
        for (shell, edge) in (0..).zip(edges.windows(2)) {
            let (start, (first, end)) = (chunks.len(), (edge[0], edge[1]));
            let chunk = |first: usize| Chunk { first: first as u32, end: end.min(first + CHUNK) as u32, shell };
            chunks.extend((first..end).step_by(CHUNK).map(chunk));
            let (mut counts, mut sums) = ([0; 2], [0.0; 2]);
            for (is_free, f) in keys[first..end].iter().map(|key| (free[key.2 as usize], amplitudes[key.2 as usize])) {
                counts[usize::from(is_free)] += 1;
                sums[usize::from(is_free)] += f;
            }
            let limits = [first, end - 1].map(|place| size_at(place).sqrt().recip());
            shells.push(ShellData { chunks: start..chunks.len(), limits, counts, amplitudes: sums });
        }
        let (reflections, chunks) =
            (DeviceArray::from_host(device, &records)?, DeviceArray::from_host(device, &chunks)?);
        Ok(Self {
            reflections,
            chunks,
            shells,
            members: DeviceArray::from_host(device, &bins.members)?,
            bins: bins.count(),
        })
    }

    /// Each shell's totals of the `N` sums that a kernel has stored for each chunk.
    pub(super) fn totals<const N: usize>(&self, sums: &DeviceArray<T>) -> Result<Vec<[f64; N]>> {
        let mut all = vec![T::zero(); N * self.chunks.len()];
        sums.memory().read_at(0, &mut all)?;
        let add = |total: [f64; N], own: &[T; N]| std::array::from_fn(|k| total[k] + own[k].into());
        Ok(self.shells.iter().map(|shell| all.as_chunks().0[shell.chunks.clone()].iter().fold([0.0; N], add)).collect())
    }

    pub(super) fn d_min(&self) -> f64 {
        self.shells.iter().map(|shell| shell.limits[1]).fold(f64::INFINITY, f64::min)
    }
}
