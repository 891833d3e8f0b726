//! The site symmetry of a small molecule's atoms, from their coordinates, the stated multiplicities and the formula.
//!
//! A site's order is the number of operations that leave it in place, and its multiplicity is the number of its
//! positions in the cell. Their product is the number of operations. A split site lies just off a special position, and
//! each of its images holds a fraction of the atom.

use std::cmp::Ordering;

use super::rounding::{FARTHEST_IMAGE, Rounding};
use super::stated::Stated;
use crate::Result;
use crate::io::cif::block::{Block, Column};
use crate::io::model::chemistry::formula::{Formula, contents};
use crate::io::model::choice::ModelChoice;
use crate::xray::model::site::{FULL, SAME_SITE, shift_to_image, site_group, site_occupancies};
use crate::xray::{Atom, Crystal, Operation};

/// Images closer than this, in Å, differ only by the rounding of four decimals.
const EXACT: f64 = 0.005;
/// The refined occupancies of a split site add up to less than this.
const FULLEST_SPLIT_SITE: f64 = 1.5;

/// What a file's numbers count.
#[derive(Clone, Copy, PartialEq)]
enum Convention {
    /// The operations that leave the site in place.
    Order,
    /// Its positions in a cell that has this many operations.
    Multiplicity(usize),
}

impl Convention {
    /// The site order that a stated number means. It is an integer unless the file is wrong.
    fn order(self, stated: f64) -> f64 {
        match self {
            Self::Order => stated,
            Self::Multiplicity(operations) => operations as f64 / stated,
        }
    }
}

struct Site {
    row: usize,
    as_written: Rounding,
    at_most: Rounding,
}

impl Site {
    /// The symmetries that the site can have: first its own, then those of the special positions nearby.
    fn possible_groups(&self, crystal: &Crystal, site: [f64; 3]) -> Vec<Vec<Operation>> {
        let near = crystal.near_images(site, FARTHEST_IMAGE);
        let mut groups = vec![site_group(near.iter().filter(|image| image.distance < EXACT))];
        for (place, image) in near.iter().enumerate() {
            if !groups[groups.len() - 1].contains(&image.operation) {
                groups.push(site_group(&near[..=place]));
            }
        }
        groups.push(self.at_most.group(crystal, SAME_SITE));
        groups
    }
}

/// An atom's index, and a site symmetry that it may get.
type Change = (usize, Vec<Operation>);

pub(crate) struct Multiplicities<'b, 'a> {
    stated: Option<Stated<'b, 'a>>,
    sites: Vec<Site>,
}

impl<'b, 'a> Multiplicities<'b, 'a> {
    /// For the atoms of these rows, whose coordinates are in `columns`.
    pub(crate) fn read(
        block: &'b Block<'a>,
        columns: &[&Column<'a>; 3],
        (atoms, rows): (&[Atom], &[usize]),
        choice: &ModelChoice,
    ) -> Self {
        let site = |(atom, &row): (&Atom, &usize)| {
            let texts = columns.map(|column| column.text(row).unwrap_or(""));
            Site {
                row,
                as_written: Rounding::as_written(texts, atom.site),
                at_most: Rounding::at_most(texts, atom.site),
            }
        };
        let stated = Stated::read(block, rows).filter(|_| !choice.ignore_multiplicities);
        Self { stated, sites: atoms.iter().zip(rows).map(site).collect() }
    }

    fn stated_number(&self, site: &Site, crystal: &Crystal) -> Option<f64> {
        self.stated.as_ref()?.number(site.row, crystal.space_group())
    }

    /// The number of sites that cannot have their stated symmetry in this crystal.
    pub(crate) fn misfits(&self, crystal: &Crystal, atoms: &[Atom]) -> usize {
        self.convention(crystal, atoms).1
    }

    /// The convention that fits the most sites, and the number of sites that it does not fit.
    fn convention(&self, crystal: &Crystal, atoms: &[Atom]) -> (Convention, usize) {
        let operations = crystal.space_group().operations();
        let centrings = operations.iter().filter(|one| one.rotation() == Operation::IDENTITY.rotation()).count();
        // Multiplicities may be those of the primitive cell, or of hexagonal axes beside rhombohedral ones.
        let is_rhombohedral =
            centrings == 1 && operations.len().is_multiple_of(3) && crystal.cell().angles()[0] != 90.0;
        let other = if is_rhombohedral { 3 * operations.len() } else { operations.len() / centrings };
        let mut conventions =
            vec![Convention::Multiplicity(operations.len()), Convention::Order, Convention::Multiplicity(other)];
        match &self.stated {
            Some(stated) if stated.is_wyckoff => conventions.retain(|&one| one != Convention::Order),
            Some(stated) if stated.is_order_likely => conventions.swap(0, 1),
            _ => {}
        }
        let mut misfits = vec![0; conventions.len()];
        for (site, atom) in self.sites.iter().zip(atoms) {
            let Some(stated) = self.stated_number(site, crystal) else { continue };
            let groups = site.possible_groups(crystal, atom.site);
            // SHELXL writes the order 1 for a partial atom that it has not constrained to its special position.
            let is_unconstrained = stated == 1.0 && atom.occupancy * groups[0].len() as f64 <= FULL;
            for (count, &convention) in misfits.iter_mut().zip(&conventions) {
                let fits = groups.iter().any(|group| group.len() as f64 == convention.order(stated));
                *count += usize::from(!(fits || convention == Convention::Order && is_unconstrained));
            }
        }
        conventions.into_iter().zip(misfits).min_by_key(|&(_, count)| count).unwrap_or((Convention::Order, 0))
    }

    /// Sets an atom's `site_order` where the coordinates alone would give another. An atom that rounding has moved too
    /// far off its special position is put back on it.
    pub(crate) fn apply(
        &self,
        crystal: &Crystal,
        atoms: &mut [Atom],
        formula: &Formula,
        choice: &ModelChoice,
    ) -> Result<()> {
        let (convention, occupancies) = (self.convention(crystal, atoms).0, site_occupancies(atoms));
        // A structure that was expanded to P 1 often keeps the Wyckoff symbols of its former group.
        let is_stale =
            self.stated.as_ref().is_some_and(|one| one.is_wyckoff) && crystal.space_group().operations().len() == 1;
        // The sites whose stated order their coordinates cannot have, and those without a usable one.
        let (mut disputed, mut unstated) = (Vec::new(), Vec::new());
        for (index, (site, found)) in self.sites.iter().zip(crystal.site_orders(atoms)).enumerate() {
            let stated = self.stated_number(site, crystal).filter(|_| !is_stale).map(|number| convention.order(number));
            let overfills = |&stated: &f64| stated < found as f64 && occupancies[index] * found as f64 > FULL * stated;
            let Some(stated) = stated.filter(|stated| !overfills(stated)) else {
                unstated.push(index);
                continue;
            };
            if stated == found as f64 {
                continue;
            }
            let atom = &mut atoms[index];
            match site.possible_groups(crystal, atom.site).iter().find(|group| group.len() as f64 == stated) {
                Some(group) => place_on(crystal, atom, group),
                // SHELXL's occupancy is relative to the order that it writes, also for a riding atom on a mirror plane.
                None if convention == Convention::Order && (found as f64 / stated).fract() == 0.0 => {
                    atom.site_order = Some(stated as usize);
                }
                None => disputed.push((index, stated)),
            }
        }
        // The stated numbers belong to the file's own space group.
        if choice.space_group.is_none() {
            self.settle_disputes(crystal, atoms, formula, &disputed)?;
        }
        self.undo_rounding(crystal, atoms, formula, &unstated);
        self.split_or_merge(crystal, atoms, formula, &unstated);
        Ok(())
    }

    /// The formula decides between the stated orders and the coordinates. If it cannot, that is an error.
    fn settle_disputes(
        &self,
        crystal: &Crystal,
        atoms: &mut [Atom],
        formula: &Formula,
        disputed: &[(usize, f64)],
    ) -> Result<()> {
        let (Some(&(index, _)), Some(Stated { column, .. })) = (disputed.first(), &self.stated) else { return Ok(()) };
        let verdict = by_formula(crystal, atoms, formula, disputed.iter().copied());
        let is_reduced = |&(index, order): &(usize, f64)| {
            order.fract() == 0.0 && crystal.site_order(atoms[index].site).is_multiple_of(order as usize)
        };
        if verdict.is_gt() && disputed.iter().all(is_reduced) {
            disputed.iter().for_each(|&(index, order)| atoms[index].site_order = Some(order as usize));
        } else if !verdict.is_lt() {
            let (group, order, row) =
                (crystal.space_group(), crystal.site_order(atoms[index].site), self.sites[index].row);
            let message = format!(
                "`{}` has multiplicity {} and site order {order} in {group}, but the file states {}; correct the site, \
                 give the space group (--space-group, ModelChoice::space_group), or go by the coordinates \
                 (--ignore-multiplicities, ModelChoice::ignore_multiplicities)",
                atoms[index].label,
                group.operations().len() / order,
                column.text(row).unwrap_or("")
            );
            return Err(column.error(row, message));
        }
        Ok(())
    }

    /// Puts sites on the special positions that they may have been rounded from. Short coordinates, or images that
    /// would overfill the position, show that unless the formula objects. Padded or refined ones need the formula's
    /// support.
    fn undo_rounding(&self, crystal: &Crystal, atoms: &mut [Atom], formula: &Formula, unstated: &[usize]) {
        let (occupancies, mut likely, mut possible) = (site_occupancies(atoms), Vec::new(), Vec::new());
        for &index in unstated {
            let (site, widest) = (&self.sites[index], self.sites[index].at_most.group(crystal, SAME_SITE));
            let order = if widest.len() > 1 { crystal.site_order(atoms[index].site) } else { 1 };
            if widest.len() <= order {
                continue;
            }
            let as_written = site.as_written.group(crystal, SAME_SITE);
            if occupancies[index] * widest.len() as f64 > FULL * order as f64 {
                likely.push((index, widest));
            } else if as_written.len() > order {
                likely.push((index, as_written));
            } else {
                possible.push((index, widest));
            }
        }
        for (changes, least) in [(likely, Ordering::Equal), (possible, Ordering::Greater)] {
            if support(crystal, atoms, formula, &changes) >= least {
                changes.iter().for_each(|(index, group)| place_on(crystal, &mut atoms[*index], group));
            }
        }
    }

    /// `Crystal::site_orders` tells a split site by its occupancy. The formula overrules that, in either direction.
    fn split_or_merge(&self, crystal: &Crystal, atoms: &mut [Atom], formula: &Formula, unstated: &[usize]) {
        let occupancies = site_occupancies(atoms);
        for radius in [SAME_SITE, FARTHEST_IMAGE, EXACT] {
            let orders = crystal.site_orders(atoms);
            let change = |&index: &usize| {
                let (atom, occupancy, order) = (&atoms[index], occupancies[index], orders[index] as f64);
                let group = match radius {
                    EXACT if order > 1.0 => self.sites[index].as_written.group(crystal, EXACT),
                    EXACT => return None,
                    _ => site_group(&crystal.near_images(atom.site, radius)),
                };
                let ratio = group.len() as f64 / order;
                let is_plausible = match radius {
                    EXACT => ratio < 1.0 && occupancy / ratio < FULLEST_SPLIT_SITE,
                    SAME_SITE => ratio > 1.0,
                    _ => ratio > 1.0 && occupancy * ratio > FULL,
                };
                (is_plausible && atom.site_order.is_none()).then_some((index, group))
            };
            let changes: Vec<_> = unstated.iter().filter_map(change).collect();
            if support(crystal, atoms, formula, &changes).is_gt() {
                changes.iter().for_each(|(index, group)| atoms[*index].site_order = Some(group.len()));
            }
        }
    }
}

fn support(crystal: &Crystal, atoms: &[Atom], formula: &Formula, changes: &[Change]) -> Ordering {
    let orders = changes.iter().map(|(index, group)| (*index, group.len() as f64));
    if changes.is_empty() { Ordering::Equal } else { by_formula(crystal, atoms, formula, orders) }
}

/// `Greater` if the formula prefers these orders for these atoms to their present ones, and `Less` if the reverse
/// holds.
fn by_formula(
    crystal: &Crystal,
    atoms: &[Atom],
    formula: &Formula,
    orders: impl Iterator<Item = (usize, f64)>,
) -> Ordering {
    let operations = crystal.space_group().operations().len() as f64;
    let present: Vec<_> = crystal.site_orders(atoms).into_iter().map(|order| operations / order as f64).collect();
    let mut changed = present.clone();
    orders.for_each(|(index, order)| changed[index] = operations / order);
    formula.compare(&contents(atoms.iter().zip(changed)), &contents(atoms.iter().zip(present)))
}

/// Gives an atom this site symmetry. If its images are too far apart to count as one site, it moves to their centre.
fn place_on(crystal: &Crystal, atom: &mut Atom, group: &[Operation]) {
    if group.len() > crystal.site_order(atom.site) {
        let shifts: Vec<_> = group.iter().map(|operation| shift_to_image(operation, atom.site)).collect();
        atom.site =
            [0, 1, 2].map(|i| atom.site[i] + shifts.iter().map(|shift| shift[i]).sum::<f64>() / group.len() as f64);
    }
    atom.site_order = Some(group.len());
}
