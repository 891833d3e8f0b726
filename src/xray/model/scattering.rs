//! Form factors: the tables, ions, anomalous terms and the caller's own.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use lazy_static::lazy_static;
use strum::VariantArray;

use super::atom::Atom;
use super::species::{Species, capitalize, element_of, ion_name, is_isotope, split_charge};
use crate::Result;

/// A published table of form factors. A table without a row for deuterium uses that of H.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, strum::Display, VariantArray)]
#[strum(serialize_all = "kebab-case")]
#[non_exhaustive]
pub enum Table {
    /// X-rays: four Gaussians from International Tables vol. C (1992), for d > 0.25 Å.
    #[default]
    It92,
    /// X-rays: five Gaussians from Waasmaier and Kirfel (1995), for d > 0.083 Å.
    Wk95,
    /// Electrons, in Å: five Gaussians from Peng and others (1996), for neutral atoms and d > 0.25 Å.
    Electron,
    /// Neutrons, in fm: the real part of the bound coherent length, from Sears (1992), with the isotopes in common use.
    Neutron,
}

impl Table {
    /// Every table.
    pub const ALL: &[Self] = Self::VARIANTS;

    /// The highest resolution that the table was fitted to, in Å.
    fn d_min(self) -> f64 {
        match self {
            Self::It92 | Self::Electron => 0.25,
            Self::Wk95 => 0.083,
            Self::Neutron => 0.0,
        }
    }

    fn rows(self) -> &'static HashMap<Species, Gaussians> {
        lazy_static! {
            static ref ROWS: [HashMap<Species, Gaussians>; 4] = [
                parse_table(include_str!("tables/it92.tsv"), 4),
                parse_table(include_str!("tables/wk95.tsv"), 5),
                parse_table(include_str!("tables/electron.tsv"), 5),
                parse_table(include_str!("tables/neutron.tsv"), 0),
            ];
        }
        &ROWS[self as usize]
    }
}

/// Each line has a label, all the a, all the b, and then the constant.
fn parse_table(text: &str, terms: usize) -> HashMap<Species, Gaussians> {
    let parse_row = |line: &str| {
        let (label, numbers) = line.split_once('\t')?;
        let numbers: Vec<f64> = numbers.split('\t').map(|number| number.parse().ok()).collect::<Option<_>>()?;
        let pairs = (0..terms).map(|i| (numbers[i], numbers[terms + i]));
        Some((split_charge(label), Gaussians::new(pairs, numbers[2 * terms])))
    };
    text.lines().filter_map(parse_row).collect()
}

from_str_by_name!(Table, "scattering table");

/// A form factor f0(s) = c + sum of a exp(-b s²), where s = 1 / 2d.
#[derive(Clone, Debug, PartialEq)]
pub struct Gaussians {
    pub(crate) terms: Vec<(f64, f64)>,
    pub(crate) constant: f64,
}

impl Gaussians {
    /// From any number of pairs (a, b), with b in Å², and the constant c.
    pub fn new(terms: impl IntoIterator<Item = (f64, f64)>, constant: f64) -> Self {
        Self { terms: terms.into_iter().collect(), constant }
    }

    /// f0 at s² in 1/Å².
    pub fn at(&self, s_squared: f64) -> f64 {
        self.constant + self.terms.iter().map(|(a, b)| a * (-b * s_squared).exp()).sum::<f64>()
    }
}

/// The form factor that a species gets.
pub(crate) struct Row<'a> {
    pub(crate) gaussians: &'a Gaussians,
    pub(crate) is_from_table: bool,
    /// The row's charge: 0 if an ion fell back to the neutral atom.
    charge: i32,
}

/// How each element scatters: the table, ions, anomalous terms and the caller's own form factors.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Scattering {
    pub(in crate::xray) table: Table,
    charges: bool,
    extrapolates: bool,
    own: BTreeMap<Species, Gaussians>,
    anomalous: BTreeMap<Species, (f64, f64)>,
}

impl From<Table> for Scattering {
    fn from(table: Table) -> Self {
        Self::new(table)
    }
}

impl Scattering {
    /// Neutral atoms from one table, without anomalous terms.
    pub fn new(table: Table) -> Self {
        Self { table, ..Self::default() }
    }

    /// Whether charged atoms take their ion's row. Where the table has none they take the neutral one, and
    /// [`neutral_ions`](Self::neutral_ions) names them.
    #[must_use]
    pub fn charges(self, charges: bool) -> Self {
        Self { charges, ..self }
    }

    /// Whether the table is used beyond the resolution that it was fitted to, where its curves can even turn negative.
    /// If not, such a reflection is an error.
    #[must_use]
    pub fn extrapolate(self, extrapolates: bool) -> Self {
        Self { extrapolates, ..self }
    }

    /// Sets f' and f'' for an element with all its ions, or with [`charges`](Self::charges) for one ion.
    #[must_use]
    pub fn anomalous(mut self, species: &str, f_prime: f64, f_double_prime: f64) -> Self {
        self.anomalous.insert(split_charge(species), (f_prime, f_double_prime));
        self
    }

    /// Replaces the table's row for one element, or with [`charges`](Self::charges) for one ion, or adds a row under a
    /// new name. All other rows stay.
    #[must_use]
    pub fn gaussians(mut self, species: &str, gaussians: Gaussians) -> Self {
        self.own.insert(split_charge(species), gaussians);
        self
    }

    /// The table in use.
    pub fn table(&self) -> Table {
        self.table
    }

    /// The form factor that an atom of this element and charge gets.
    pub fn form_factor(&self, element: &str, charge: i32) -> Result<&Gaussians> {
        self.row(&self.species(element, charge)).map(|row| row.gaussians)
    }

    /// The ions among these atoms that count as neutral although [`charges`](Self::charges) is set, because the table
    /// has no row for them: such as `["P5+", "S6+"]`. Charge does not affect neutrons, so their list is empty.
    pub fn neutral_ions(&self, atoms: &[Atom]) -> Vec<String> {
        let ions = atoms.iter().filter(|atom| self.charges && atom.charge != 0 && self.table != Table::Neutron);
        let ions = self.species_of(ions).into_iter();
        ions.filter(|ion| self.row(ion).is_ok_and(|row| row.charge == 0)).map(|ion| ion_name(&ion)).collect()
    }

    /// Whether any of these atoms has a nonzero f'', so that Friedel mates can differ.
    pub fn has_f_double_prime(&self, atoms: &[Atom]) -> bool {
        atoms.iter().any(|atom| atom.f_double_prime != 0.0)
            || !self.anomalous.is_empty()
                && self.species_of(atoms.iter()).iter().any(|species| self.anomalous_terms(species).1 != 0.0)
    }

    /// Fails if the table does not hold at a resolution of `d_min` Å.
    pub(crate) fn check_range(&self, d_min: f64) -> Result<()> {
        let (table, limit) = (self.table, self.table.d_min());
        let wider = if table == Table::It92 { "the table wk95 (valid to 0.083 Å), " } else { "" };
        ensure_input!(
            self.extrapolates || !(d_min > 0.0 && d_min < limit * (1.0 - 1e-9)),
            "the table {table} is valid only for d >= {limit} Å, but the reflections reach {d_min:.4} Å; leave those \
             out, use {wider}your own form factors, or extrapolate (--extrapolate, Scattering::extrapolate)"
        );
        Ok(())
    }

    /// Looks up the name itself, then its element, and then H for D: each first as the ion, and then as a neutral atom.
    pub(crate) fn row(&self, (name, charge): &Species) -> Result<Row<'_>> {
        // Isotopes differ for neutrons, so an isotope must not fall back to its element.
        let needs_own_row = self.table == Table::Neutron && is_isotope(name);
        let element = element_of(name).filter(|_| !needs_own_row);
        let names = [Some(name.as_str()), element, element.filter(|&element| element == "D").and(Some("H"))];
        for species in names.into_iter().flatten().flat_map(|name| [(name.to_owned(), *charge), (name.to_owned(), 0)]) {
            if let Some(own) = self.own.get(&species) {
                return Ok(Row { gaussians: own, is_from_table: false, charge: species.1 });
            }
            // These two rows differ from Waasmaier and Kirfel's by up to 2.9 and 16 electrons.
            ensure_input!(
                self.table != Table::It92 || !matches!((species.0.as_str(), species.1), ("Ru", 4) | ("Bi", 5)),
                "the it92 row for {} appears to be misprinted; use the table wk95, neutral atoms or your own form \
                 factor (--form-factor, Scattering::gaussians)",
                ion_name(&species)
            );
            if let Some(row) = self.table.rows().get(&species) {
                return Ok(Row { gaussians: row, is_from_table: true, charge: species.1 });
            }
        }
        Err(invalid!(
            "the {} `{name}` is unknown to the table {}; correct it, or give its form factor (--form-factor, \
             Scattering::gaussians)",
            if needs_own_row { "isotope" } else { "element" },
            self.table
        ))
    }

    /// f' and f''. Isotopes and types have those of their element, unless they have their own.
    pub(crate) fn anomalous_terms(&self, (name, charge): &Species) -> (f64, f64) {
        let names = std::iter::once(name.as_str()).chain(element_of(name));
        let mut species = names.flat_map(|name| [(name.to_owned(), *charge), (name.to_owned(), 0)]);
        species.find_map(|species| self.anomalous.get(&species).copied()).unwrap_or_default()
    }

    fn species_of<'a>(&self, atoms: impl Iterator<Item = &'a Atom>) -> BTreeSet<Species> {
        let mut written = BTreeSet::new();
        written.extend(atoms.map(|atom| (atom.element.as_str(), atom.charge)));
        written.into_iter().map(|(element, charge)| self.species(element, charge)).collect()
    }

    /// The key by which atoms that scatter alike are grouped.
    pub(crate) fn species(&self, element: &str, charge: i32) -> Species {
        (capitalize(element.trim()), if self.charges { charge } else { 0 })
    }

    /// Whether [`Self::species`] would return `species` for this element and charge. It allocates nothing.
    #[inline]
    pub(crate) fn is_of(&self, species: &Species, element: &str, charge: i32) -> bool {
        (species.0.eq_ignore_ascii_case(element) || species.0.eq_ignore_ascii_case(element.trim()))
            && (!self.charges || species.1 == charge)
    }

    pub(crate) fn check(&self) -> Result<()> {
        let ensure_usable = |what: &str, name: &str, charge: i32| {
            ensure_input!(
                self.charges || charge == 0,
                "{what} are given for an ion of {name}, but charges are not in use; name the element alone"
            );
            Ok(())
        };
        for ((name, charge), Gaussians { terms, constant }) in &self.own {
            ensure_usable("Gaussians", name, *charge)?;
            let finite = constant.is_finite() && terms.iter().all(|(a, b)| a.is_finite() && b.is_finite());
            ensure_input!(finite, "the Gaussians for {name} must be finite, but are {terms:?} and {constant}");
        }
        for ((name, charge), terms) in &self.anomalous {
            ensure_input!(
                element_of(name).is_some() || self.own.keys().any(|(own, _)| own == name),
                "f' and f'' are given for `{name}`, which is not an element"
            );
            ensure_usable("f' and f''", name, *charge)?;
            let finite = terms.0.is_finite() && terms.1.is_finite();
            ensure_input!(finite, "f' and f'' for {name} must be finite, but are {terms:?}");
        }
        Ok(())
    }
}
