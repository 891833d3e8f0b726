//! Form factors: the tables, ions, anomalous terms and the caller's own.

use std::collections::{BTreeMap, HashMap};
use std::fmt;
use std::str::FromStr;

use lazy_static::lazy_static;

use crate::{Error, Result};

/// A published table of form factors. Those without a row for D use H.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Table {
    /// X-rays: four Gaussians from International Tables vol. C (1992), for d > 0.25 Å.
    #[default]
    It92,
    /// X-rays: five Gaussians from Waasmaier and Kirfel (1995), for d > 0.083 Å.
    Wk95,
    /// Electrons, in Å: five Gaussians from Peng and others (1996), for neutral atoms and d > 0.25 Å.
    Electron,
    /// Neutrons, in fm: the real part of the bound coherent length, from Sears (1992).
    Neutron,
}

impl Table {
    /// Every table.
    pub const ALL: &[Self] = &[Self::It92, Self::Wk95, Self::Electron, Self::Neutron];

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

/// Rows are a label, each a, each b, then the constant.
fn parse_table(text: &str, terms: usize) -> HashMap<Species, Gaussians> {
    let parse_row = |line: &str| {
        let (label, numbers) = line.split_once('\t')?;
        let numbers: Vec<f64> = numbers.split('\t').map(|number| number.parse().ok()).collect::<Option<_>>()?;
        let pairs = (0..terms).map(|i| (numbers[i], numbers[terms + i]));
        Some((split_charge(label), Gaussians::new(pairs, numbers[2 * terms])))
    };
    text.lines().filter_map(parse_row).collect()
}

impl fmt::Display for Table {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(["it92", "wk95", "electron", "neutron"][*self as usize])
    }
}

impl FromStr for Table {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        crate::error::choose_by_name(Self::ALL, name, "scattering table")
    }
}

/// A form factor f0(s) = c + sum of a exp(-b s²), where s = 1 / 2d.
#[derive(Clone, Debug, PartialEq)]
pub struct Gaussians {
    pub(super) terms: Vec<(f64, f64)>,
    pub(super) constant: f64,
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

/// An element in its usual letter case, and a charge.
pub(super) type Species = (String, i32);

/// Says how each element scatters.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Scattering {
    table: Table,
    charges: bool,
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

    /// Whether charged atoms take their ion's row. Where the table has none they take the neutral one.
    #[must_use]
    pub fn charges(self, charges: bool) -> Self {
        Self { charges, ..self }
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

    /// The form factor that an atom of this element and charge gets.
    pub fn form_factor(&self, element: &str, charge: i32) -> Result<&Gaussians> {
        let (element, charge) = self.species(element, charge);
        let names = [element.as_str(), if element == "D" { "H" } else { &element }];
        for species in names.into_iter().flat_map(|name| [(name.to_owned(), charge), (name.to_owned(), 0)]) {
            if let Some(own) = self.own.get(&species) {
                return Ok(own);
            }
            // They differ from Waasmaier and Kirfel's by up to 2.9 and 16 electrons.
            ensure_input!(
                self.table != Table::It92 || !matches!((species.0.as_str(), species.1), ("Ru", 4) | ("Bi", 5)),
                "the it92 row for {element}{charge}+ appears to be misprinted; use the table wk95, neutral atoms or \
                 your own Gaussians"
            );
            if let Some(row) = self.table.rows().get(&species) {
                return Ok(row);
            }
        }
        Err(invalid!(
            "the element `{element}` is unknown to the table {}; correct it, or give its Gaussians",
            self.table
        ))
    }

    /// f' and f''.
    pub(super) fn anomalous_terms(&self, species: &Species) -> (f64, f64) {
        let own = self.anomalous.get(species).or_else(|| self.anomalous.get(&(species.0.clone(), 0)));
        own.copied().unwrap_or_default()
    }

    /// Atoms of one species scatter alike.
    pub(super) fn species(&self, element: &str, charge: i32) -> Species {
        (capitalize(element.trim()), if self.charges { charge } else { 0 })
    }

    /// Whether `species` would give this one, without its allocation.
    pub(super) fn is_of(&self, species: &Species, element: &str, charge: i32) -> bool {
        species.0.eq_ignore_ascii_case(element.trim()) && (!self.charges || species.1 == charge)
    }

    pub(super) fn check(&self) -> Result<()> {
        for ((name, charge), Gaussians { terms, constant }) in &self.own {
            ensure_input!(
                self.charges || *charge == 0,
                "Gaussians are given for an ion of {name}, but charges are not in use; name the element alone"
            );
            let finite = constant.is_finite() && terms.iter().all(|(a, b)| a.is_finite() && b.is_finite());
            ensure_input!(finite, "the Gaussians for {name} must be finite, but are {terms:?} and {constant}");
        }
        for ((name, charge), terms) in &self.anomalous {
            ensure_input!(
                is_element(name) || self.own.keys().any(|(own, _)| own == name),
                "f' and f'' are given for `{name}`, which is not an element"
            );
            ensure_input!(
                self.charges || *charge == 0,
                "f' and f'' are given for an ion of {name}, but charges are not in use; name the element alone"
            );
            ensure_input!(
                terms.0.is_finite() && terms.1.is_finite(),
                "f' and f'' for {name} must be finite, but are {terms:?}"
            );
        }
        Ok(())
    }
}

/// Whether this is an element's symbol, or D, in any letter case.
pub(crate) fn is_element(symbol: &str) -> bool {
    symbol.eq_ignore_ascii_case("D") || Table::It92.rows().contains_key(&(capitalize(symbol), 0))
}

/// Splits `Fe3+`, `FE+3`, `Cl-` or `O` into the element and the charge. Any other name stays whole.
pub(crate) fn split_charge(species: &str) -> Species {
    let species = species.trim();
    let (element, rest) = species.split_at(species.find(|c: char| !c.is_alphabetic()).unwrap_or(species.len()));
    let size = |sign| match rest.strip_suffix(sign).or_else(|| rest.strip_prefix(sign))? {
        "" => Some(1),
        digits => digits.parse::<u8>().ok().map(i32::from),
    };
    match size('+').or_else(|| size('-').map(|size| -size)) {
        Some(charge) => (capitalize(element), charge),
        None => (capitalize(species), 0),
    }
}

fn capitalize(name: &str) -> String {
    let mut name = name.to_ascii_lowercase();
    if let Some(first) = name.get_mut(..1) {
        first.make_ascii_uppercase();
    }
    name
}
