//! The site symmetry that a small-molecule CIF file states: as an order, a multiplicity or a Wyckoff position.

use crate::io::cif::block::{Block, Column};
use crate::xray::SpaceGroup;

const ORDER: &str = "_atom_site_site_symmetry_order";
/// Until 2013, SHELXL wrote the order of the site under the first of these.
const MULTIPLICITIES: [&str; 2] = ["_atom_site_symmetry_multiplicity", "_atom_site_site_symmetry_multiplicity"];
const WYCKOFF: [&str; 2] = ["_atom_site_wyckoff_symbol", "_atom_site_wyckoff_label"];

/// The column that states the symmetry of the sites.
pub(super) struct Stated<'b, 'a> {
    pub(super) column: &'b Column<'a>,
    pub(super) is_wyckoff: bool,
    /// Whether its numbers are more likely orders than multiplicities.
    pub(super) is_order_likely: bool,
    /// Whether a program has filled it with `1` or `a`, whatever the sites.
    is_filler: bool,
    disorder_groups: Option<&'b Column<'a>>,
}

impl<'b, 'a> Stated<'b, 'a> {
    /// For the atoms of these rows.
    pub(super) fn read(block: &'b Block<'a>, rows: &[usize]) -> Option<Self> {
        let has_values = |column: &&Column<'a>| rows.iter().any(|&row| column.field(row).is_some());
        let mut tags = [ORDER].into_iter().chain(MULTIPLICITIES).chain(WYCKOFF);
        let (tag, column) = tags.find_map(|tag| Some((tag, block.column(tag).filter(has_values)?)))?;
        let (is_wyckoff, texts) = (WYCKOFF.contains(&tag), || rows.iter().filter_map(|&row| column.text(row)));
        let is_filler = match is_wyckoff {
            true => rows.len() > 2 && texts().all(|text| ["a", "1a"].contains(&text)),
            false => tag != ORDER && texts().all(|text| text.parse() == Ok(1.0)),
        };
        let (is_order_likely, disorder_groups) = (is_filler || tag == ORDER, block.column("_atom_site_disorder_group"));
        Some(Self { column, is_wyckoff, is_order_likely, is_filler, disorder_groups })
    }

    /// The order or multiplicity of a row. A Wyckoff letter that the group lacks gives 0, which no site has.
    pub(super) fn number(&self, row: usize, group: &SpaceGroup) -> Option<f64> {
        // In SHELX's negative parts, a 1 is meant: it turns site symmetry off.
        let part = self.disorder_groups.and_then(|column| column.number(row).ok()?);
        if self.is_filler && !part.is_some_and(|part| part < 0.0) {
            return None;
        } else if !self.is_wyckoff {
            return self.column.number(row).ok()?.filter(|&number| number > 0.0);
        }
        let symbol = self.column.text(row)?;
        match symbol.as_bytes() {
            [letter @ b'a'..=b'z'] => {
                let order = wyckoff_order(group.number()?, usize::from(letter - b'a'));
                Some(order.map_or(0.0, |order| group.operations().len() as f64 / order))
            }
            _ => symbol.trim_matches(|c: char| !c.is_ascii_digit()).parse().ok(),
        }
    }
}

/// The order of a space group's Wyckoff position, counted from a as 0, as in International Tables, volume A.
fn wyckoff_order(number: u32, position: usize) -> Option<f64> {
    let (_, orders) = include_str!("wyckoff.tsv").lines().nth(number as usize)?.split_once('\t')?;
    orders.split(' ').nth(position)?.parse().ok()
}
