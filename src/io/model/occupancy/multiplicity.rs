//! The site symmetry of a small molecule's atoms, from their coordinates and from what the file states.

use crate::Result;
use crate::io::cif::block::{Block, Column};
use crate::io::model::chemistry::formula::{Formula, contents};
use crate::io::model::choice::ModelChoice;
use crate::xray::model::site::{FULL, SAME_SITE, shift_to_image, site_group, site_occupancies};
use crate::xray::{Atom, Crystal, Operation};

/// A site that is said to be special may be this far from its images, in Å.
const REACH: f64 = 0.5;
/// Images closer than this come from the rounding of four decimals.
const EXACT: f64 = 0.005;

const ORDER: &str = "_atom_site_site_symmetry_order";
/// SHELXL wrote the order of the site under the first of these until 2013.
const MULTIPLICITIES: [&str; 2] = ["_atom_site_symmetry_multiplicity", "_atom_site_site_symmetry_multiplicity"];

/// What a file's numbers count.
#[derive(Clone, Copy, PartialEq)]
enum Convention {
    /// The operations that leave the site in place.
    Order,
    /// Its positions in a cell that has this many operations.
    Multiplicity(usize),
}

impl Convention {
    /// The site order that a stated number means, which is whole unless the file errs.
    fn order(self, stated: f64) -> f64 {
        match self {
            Self::Order => stated,
            Self::Multiplicity(operations) => operations as f64 / stated,
        }
    }
}

struct Site {
    row: usize,
    stated: Option<f64>,
    /// With the fractions that coordinates of two or three decimals may stand for.
    unrounded: [f64; 3],
}

pub(crate) struct Multiplicities<'b, 'a> {
    column: Option<&'b Column<'a>>,
    is_order_likely: bool,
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
        let has_values = |column: &&Column<'a>| rows.iter().any(|&row| column.field(row).is_some());
        let find = |tag: &str| block.column(tag).filter(has_values).filter(|_| !choice.ignore_multiplicities);
        let column = find(ORDER).or_else(|| MULTIPLICITIES.into_iter().find_map(find));
        let number = |column: Option<&Column<'a>>, row| column?.number(row).ok()?;
        // Some programs fill the column with ones. In SHELX's negative parts, a 1 turns site symmetry off.
        let is_filler = find(ORDER).is_none() && rows.iter().all(|&row| number(column, row).is_none_or(|n| n == 1.0));
        let parts = block.column("_atom_site_disorder_group");
        let site = |(atom, &row): (&Atom, &usize)| Site {
            row,
            stated: number(column, row)
                .filter(|&n| n > 0.0 && (!is_filler || number(parts, row).is_some_and(|part| part < 0.0))),
            unrounded: [0, 1, 2].map(|i| unrounded(columns[i].text(row).unwrap_or(""), atom.site[i])),
        };
        let sites = atoms.iter().zip(rows).map(site).collect();
        Self { column, is_order_likely: is_filler || find(ORDER).is_some(), sites }
    }

    /// The number of sites whose stated symmetry their coordinates cannot have in this crystal.
    pub(crate) fn misfits(&self, crystal: &Crystal, atoms: &[Atom]) -> usize {
        self.convention(crystal, atoms).1
    }

    /// The convention that fits the most sites, and the number of the others.
    fn convention(&self, crystal: &Crystal, atoms: &[Atom]) -> (Convention, usize) {
        let operations = crystal.space_group().operations();
        let centrings = operations.iter().filter(|one| one.rotation() == Operation::IDENTITY.rotation()).count();
        // Multiplicities may be those of the primitive cell, or of hexagonal axes beside rhombohedral ones.
        let is_rhombohedral =
            centrings == 1 && operations.len().is_multiple_of(3) && crystal.cell().angles()[0] != 90.0;
        let other = if is_rhombohedral { 3 * operations.len() } else { operations.len() / centrings };
        let mut conventions =
            [Convention::Multiplicity(operations.len()), Convention::Order, Convention::Multiplicity(other)];
        if self.is_order_likely {
            conventions.swap(0, 1);
        }
        let mut misfits = [0; 3];
        for (site, atom) in self.sites.iter().zip(atoms) {
            let Some(stated) = site.stated else { continue };
            let groups = possible_groups(crystal, atom.site, site.unrounded);
            // SHELXL's order can be lower than the site's, for a partial atom that it has not constrained.
            let is_unconstrained =
                stated < groups[0].len() as f64 && atom.occupancy * groups[0].len() as f64 <= FULL * stated;
            for (count, convention) in misfits.iter_mut().zip(conventions) {
                let fits = groups.iter().any(|group| group.len() as f64 == convention.order(stated));
                *count += usize::from(!(fits || convention == Convention::Order && is_unconstrained && stated == 1.0));
            }
        }
        let best = (0..3).min_by_key(|&place| misfits[place]).unwrap_or(0);
        (conventions[best], misfits[best])
    }

    /// Gives an atom its `site_order` where the coordinates alone would give another, and moves one that was rounded
    /// too far off its special position onto it.
    pub(crate) fn apply(
        &self,
        crystal: &Crystal,
        atoms: &mut [Atom],
        formula: &Formula,
        choice: &ModelChoice,
    ) -> Result<()> {
        let (convention, occupancies) = (self.convention(crystal, atoms).0, site_occupancies(atoms));
        // The sites on which the two sources disagree, with their stated orders.
        let (mut disputed, mut unstated) = (Vec::new(), Vec::new());
        for (index, (site, found)) in self.sites.iter().zip(crystal.site_orders(atoms)).enumerate() {
            let atom = &mut atoms[index];
            let Some(stated) = site.stated.map(|stated| convention.order(stated)) else {
                if site.unrounded != atom.site && crystal.site_order(site.unrounded) > crystal.site_order(atom.site) {
                    place_on(crystal, atom, &site_group(&crystal.near_images(site.unrounded, SAME_SITE)));
                } else {
                    unstated.push(index);
                }
                continue;
            };
            let has_room = occupancies[index] * found as f64 <= FULL * stated;
            if stated == found as f64 || stated < found as f64 && !has_room {
                continue;
            }
            let groups = possible_groups(crystal, atom.site, site.unrounded);
            match groups.iter().find(|group| group.len() as f64 == stated) {
                Some(group) => place_on(crystal, atom, group),
                // SHELXL's occupancy is relative to the order that it writes, also for a riding atom on a mirror plane.
                None if convention == Convention::Order && (found as f64 / stated).fract() == 0.0 => {
                    atom.site_order = Some(stated as usize);
                }
                None => disputed.push((index, stated)),
            }
        }
        // What the file states is of its own space group.
        if choice.space_group.is_none() {
            self.settle(crystal, atoms, formula, &disputed)?;
        }

        // Whether a site near its images is split is a matter of its occupancy, unless the formula says otherwise.
        for radius in [SAME_SITE, REACH] {
            let orders = crystal.site_orders(atoms);
            let merged = |&index: &usize| (index, site_group(&crystal.near_images(atoms[index].site, radius)).len());
            let is_open = |&(index, order): &(usize, usize)| {
                order > orders[index]
                    && (radius == SAME_SITE || occupancies[index] * order as f64 > FULL * orders[index] as f64)
            };
            let changes: Vec<_> =
                unstated.iter().map(merged).filter(is_open).map(|(index, n)| (index, n as f64)).collect();
            if !changes.is_empty() && verdict(crystal, atoms, formula, &changes).is_gt() {
                changes.into_iter().for_each(|(index, order)| atoms[index].site_order = Some(order as usize));
            }
        }
        Ok(())
    }

    fn settle(
        &self,
        crystal: &Crystal,
        atoms: &mut [Atom],
        formula: &Formula,
        disputed: &[(usize, f64)],
    ) -> Result<()> {
        let (Some(&(index, _)), Some(column)) = (disputed.first(), self.column) else { return Ok(()) };
        let verdict = verdict(crystal, atoms, formula, disputed);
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
}

/// Whether the formula prefers these orders for these atoms to the present ones.
fn verdict(crystal: &Crystal, atoms: &[Atom], formula: &Formula, changes: &[(usize, f64)]) -> std::cmp::Ordering {
    let operations = crystal.space_group().operations().len() as f64;
    let present: Vec<_> = crystal.site_orders(atoms).into_iter().map(|order| operations / order as f64).collect();
    let mut changed = present.clone();
    changes.iter().for_each(|&(index, order)| changed[index] = operations / order);
    formula.compare(&contents(atoms.iter().zip(changed)), &contents(atoms.iter().zip(present)))
}

/// The symmetries that a site can have: its own, and those of the special positions nearby.
fn possible_groups(crystal: &Crystal, site: [f64; 3], unrounded: [f64; 3]) -> Vec<Vec<Operation>> {
    let near = crystal.near_images(site, REACH);
    let mut groups = vec![site_group(near.iter().filter(|image| image.distance < EXACT))];
    for (place, image) in near.iter().enumerate() {
        if !groups[groups.len() - 1].contains(&image.operation) {
            groups.push(site_group(&near[..=place]));
        }
    }
    if unrounded != site {
        groups.push(site_group(&crystal.near_images(unrounded, SAME_SITE)));
    }
    groups
}

/// Gives an atom this site symmetry. One that is too far from its images to pass for the same moves to their centre.
fn place_on(crystal: &Crystal, atom: &mut Atom, group: &[Operation]) {
    if group.len() > crystal.site_order(atom.site) {
        let shifts: Vec<_> = group.iter().map(|operation| shift_to_image(operation, atom.site)).collect();
        atom.site =
            [0, 1, 2].map(|i| atom.site[i] + shifts.iter().map(|shift| shift[i]).sum::<f64>() / group.len() as f64);
    }
    atom.site_order = Some(group.len());
}

/// The twelfth or eighth that a coordinate written as `0.33` or `0.666` was rounded or cut from; else the coordinate.
fn unrounded(text: &str, value: f64) -> f64 {
    let decimals = text.split_once('.').map_or("", |(_, decimals)| decimals);
    if !(2..=3).contains(&decimals.len()) || !decimals.bytes().all(|byte| byte.is_ascii_digit()) {
        return value;
    }
    let scale = 10f64.powi(decimals.len() as i32);
    let is_source = |exact: &f64| [(exact * scale).round(), (exact * scale).trunc()].contains(&(value * scale).round());
    [12.0, 8.0].into_iter().map(|parts| (value * parts).round() / parts).find(is_source).unwrap_or(value)
}
