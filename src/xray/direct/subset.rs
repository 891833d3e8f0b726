//! Divides the atoms between the methods, and lists the entries that each method sums.
//!
//! An atom's own f' and f'' do not vary with the resolution, so each is summed as one more entry: the same atom, with
//! its occupancy times that value, in a species whose form factor is 1 or i. Distinct values then cost nothing more.

use std::sync::Arc;

use super::method::Method;
use super::plan::{self, MIN_SEGMENT_IMAGES, Plan};
use super::problem::Problem;
use super::structure::Structure;
use super::upload::{Loaded, OwnTerms};
use crate::{Device, DeviceArray, Real, Result};

/// `ENTRY_KINDS` of `cl/xray/atom.h`.
const ENTRY_KINDS: u32 = 3;

/// The atoms that one plan sums.
pub(super) struct Subset<T: Real> {
    pub(super) plan: Plan,
    /// Whether any of them may be anisotropic.
    pub(super) is_anisotropic: bool,
    /// As `cl/xray/atom.h` describes them, sorted by species.
    pub(super) entries: DeviceArray<u32>,
    /// The entries of each row of the form factors. The last two are for the atoms' own f' and f''.
    counts: Vec<usize>,
    atoms: usize,
    /// If the atoms are divided, whether these are the anisotropic ones.
    kind: Option<bool>,
    structure: Arc<Structure<T>>,
    own_terms: Arc<OwnTerms>,
}

impl<T: Real> Subset<T> {
    /// One subset, or two if `plan` is a product and only some atoms are isotropic.
    pub(super) fn divide(device: &Device, loaded: &Loaded<T>, problem: &Problem, plan: &Plan) -> Result<Vec<Self>> {
        let anisotropic = loaded.structure.anisotropic_count();
        if plan.method != Method::Product || anisotropic == 0 {
            return Ok(vec![Self::new(device, loaded, *plan, None)?]);
        }
        let is_alike = |other: &Plan| {
            matches!(other.method, Method::Recurrence | Method::Plain) && (other.width > 1) == (plan.width > 1)
        };
        let candidates = plan::candidates::<T>(device.properties(), problem);
        let general = Plan { method: Method::Plain, run: 1, ..*plan };
        let mut other = Plan { images: plan.images, ..candidates.into_iter().find(is_alike).unwrap_or(general) };
        if other.width == 1 {
            // Fewer atoms fill a GPU only in shorter segments.
            other.segment = (other.segment * anisotropic / problem.atoms).max(MIN_SEGMENT_IMAGES);
        }
        let isotropic = (anisotropic < problem.atoms).then_some((*plan, false));
        let kinds = isotropic.into_iter().chain([(other, true)]);
        kinds.map(|(plan, kind)| Self::new(device, loaded, plan, Some(kind))).collect()
    }

    fn new(device: &Device, loaded: &Loaded<T>, plan: Plan, kind: Option<bool>) -> Result<Self> {
        let (structure, mut entries, mut counts, mut first) = (loaded.structure.clone(), Vec::new(), Vec::new(), 0);
        for count in loaded.species_counts() {
            let before = entries.len();
            entries.extend(Self::select(&structure, kind, first..first + count as u32, 0));
            counts.push(entries.len() - before);
            first += count as u32;
        }
        counts.extend([0, 0]);
        let mut subset = Self {
            plan,
            is_anisotropic: kind.unwrap_or(structure.is_anisotropic),
            entries: DeviceArray::uninit(device, ENTRY_KINDS as usize * entries.len())?,
            counts,
            atoms: entries.len(),
            kind,
            structure,
            own_terms: Arc::default(),
        };
        subset.entries.memory_mut().write_at(0, &entries)?;
        subset.renew(loaded).map(|_| subset)
    }

    fn select(
        structure: &Structure<T>,
        kind: Option<bool>,
        atoms: impl Iterator<Item = u32>,
        entry_kind: u32,
    ) -> impl Iterator<Item = u32> {
        let is_member = move |&atom: &u32| kind.is_none_or(|kind| structure.anisotropic[atom as usize] == kind);
        atoms.filter(is_member).map(move |atom| ENTRY_KINDS * atom + entry_kind)
    }

    /// Whether no atom has turned anisotropic since the division.
    pub(super) fn suits(&self, loaded: &Loaded<T>) -> bool {
        let is_whole_and_general = self.kind.is_none() && self.is_anisotropic;
        is_whole_and_general || Arc::ptr_eq(&self.structure, &loaded.structure)
    }

    /// Lists the atoms that now have their own f' or f'', and returns whether they have changed. It allocates nothing
    /// on the device.
    pub(super) fn renew(&mut self, loaded: &Loaded<T>) -> Result<bool> {
        ensure_input!(
            self.suits(loaded),
            "an update that turned atoms anisotropic has failed; repeat it, or pin again"
        );
        if self.own_terms == loaded.own_terms {
            return Ok(false);
        }
        let select =
            |i: usize| Self::select(&self.structure, self.kind, loaded.own_terms[i].iter().copied(), i as u32 + 1);
        let lists: [Vec<u32>; 2] = [0, 1].map(|i| select(i).collect());
        self.entries.memory_mut().write_at(self.atoms, &lists.concat())?;
        let species = self.counts.len() - 2;
        self.counts[species..].copy_from_slice(&lists.each_ref().map(Vec::len));
        self.own_terms = loaded.own_terms.clone();
        Ok(true)
    }

    /// The number of entries of each row of the form factors.
    pub(super) fn counts(&self) -> &[usize] {
        &self.counts
    }

    /// The same if every atom had its own f' and f''.
    pub(super) fn largest_counts(&self) -> Vec<usize> {
        [&self.counts[..self.counts.len() - 2], &[self.atoms; 2]].concat()
    }
}
