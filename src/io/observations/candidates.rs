//! The groups of columns that can be measured data: a value or two Friedel mates, with their sigmas.

use std::ptr;

use super::labels;
use super::table::{Column, Kind, Table, list_columns};
use crate::Result;

#[derive(Clone, Copy)]
pub(super) struct Measured<'a> {
    pub(super) value: &'a Column,
    pub(super) sigma: Option<&'a Column>,
}

pub(super) struct Candidate<'a> {
    pub(super) table: &'a Table,
    /// The mean, or the plus mate.
    pub(super) first: Measured<'a>,
    pub(super) minus: Option<Measured<'a>>,
    /// Whether each row has a value. Old files have 0 for a missing one.
    pub(super) has_value: Vec<bool>,
}

impl<'a> Candidate<'a> {
    fn new(table: &'a Table, first: Measured<'a>, minus: Option<Measured<'a>>) -> Self {
        let rows = first.value.values.iter().zip(&minus.unwrap_or(first).value.values);
        Self {
            table,
            first,
            minus,
            has_value: rows.map(|(plus, minus)| plus.abs() > 0.0 || minus.abs() > 0.0).collect(),
        }
    }

    /// The number of rows with a value.
    pub(super) fn count(&self) -> usize {
        self.has_value.iter().filter(|&&has_value| has_value).count()
    }

    pub(super) fn mates(&self) -> impl Iterator<Item = Measured<'a>> + use<'a> {
        [Some(self.first), self.minus].into_iter().flatten()
    }

    pub(super) fn names(&self, tables: &[Table]) -> Vec<String> {
        let columns = self.mates().flat_map(|mate| [Some(mate.value), mate.sigma]).flatten();
        columns.map(|column| column.name(tables)).collect()
    }
}

fn is_value(column: &Column) -> bool {
    matches!(column.kind, Kind::Amplitude | Kind::Intensity)
}

/// The column that follows this one, if it is of this kind.
fn next<'a>(table: &'a Table, column: &Column, kind: Kind) -> Option<&'a Column> {
    table.columns.iter().skip_while(|other| !ptr::eq(*other, column)).nth(1).filter(|next| next.kind == kind)
}

/// The column with the sigma that is named after it, or else with one that follows it and is named after no other.
fn with_sigma<'a>(table: &'a Table, value: &'a Column) -> Measured<'a> {
    let sigmas = || table.columns.iter().filter(|column| column.kind == Kind::Sigma);
    let named = sigmas().filter(|sigma| labels::is_sigma_of(&sigma.label, &value.label));
    let is_taken = |sigma: &Column| table.columns.iter().any(|other| labels::is_sigma_of(&sigma.label, &other.label));
    let next = next(table, value, Kind::Sigma);
    let is_next = |sigma: &Column| next.is_some_and(|next| ptr::eq(next, sigma));
    let named = named.min_by_key(|sigma| (!is_next(sigma), sigma.set != value.set));
    Measured { value, sigma: named.or(next.filter(|next| !is_taken(next))) }
}

/// All the measured data of a table.
pub(super) fn find(table: &Table) -> Vec<Candidate<'_>> {
    let is_data = |column: &&Column| is_value(column) && !labels::is_calculated(&column.label);
    let mut left: Vec<_> = table.columns.iter().filter(is_data).collect();
    let mut candidates = Vec::new();
    while !left.is_empty() {
        let first = left.remove(0);
        let is_alike = |other: &Column| other.kind == first.kind && other.set == first.set;
        let are_named =
            |plus: &Column, minus: &Column| labels::minus_of(&plus.label).is_some_and(|name| name == minus.label);
        let named =
            left.iter().position(|other| is_alike(other) && (are_named(first, other) || are_named(other, first)));
        let typed = || left.iter().position(|other| is_alike(other) && first.is_of_mate && other.is_of_mate);
        let minus = named.or_else(typed).map(|place| with_sigma(table, left.remove(place)));
        let first = with_sigma(table, first);
        // An amplitude with a phase and no sigma is a map's.
        let has_phase = next(table, first.value, Kind::Phase).is_some();
        if first.sigma.is_some() || labels::is_measured(&first.value.label) && !has_phase {
            candidates.push(Candidate::new(table, first, minus));
        }
    }
    candidates
}

/// The data that these labels name. A value that is named alone gets its sigma, if the file has one.
pub(super) fn named<'a>(tables: &'a [Table], names: &[String]) -> Result<Vec<Candidate<'a>>> {
    let all = list_columns(tables);
    if let Some(name) = names.iter().find(|name| tables.iter().all(|table| table.named(name).is_empty())) {
        return Err(invalid!("there is no column `{name}`; the file has {all}"));
    }
    let mut candidates = Vec::new();
    for (table, first) in tables.iter().flat_map(|table| {
        names.first().map(|name| table.named(name)).into_iter().flatten().map(move |first| (table, first))
    }) {
        let near_first = |name: &String| table.named(name).into_iter().min_by_key(|column| column.set != first.set);
        let Some(others) = names[1..].iter().map(near_first).collect::<Option<Vec<_>>>() else { continue };
        let (values, sigmas): (Vec<_>, Vec<_>) =
            [first].into_iter().chain(others).partition(|column| column.kind != Kind::Sigma);
        let mate = |place: usize| match sigmas.get(place) {
            Some(sigma) => Measured { value: values[place], sigma: Some(sigma) },
            None => with_sigma(table, values[place]),
        };
        let is_valid = matches!((values.len(), sigmas.len()), (1, 0 | 1) | (2, 0 | 2))
            && values.iter().all(|value| is_value(value) && value.kind == first.kind)
            && values.get(1).is_none_or(|minus| !ptr::eq(*minus, first));
        if is_valid {
            candidates.push(Candidate::new(table, mate(0), (values.len() == 2).then(|| mate(1))));
        }
    }
    ensure_input!(
        !candidates.is_empty(),
        "the columns must be an amplitude or an intensity, or two Friedel mates, with or without sigmas, but are \
         `{}`; the file has {all}",
        names.join(",")
    );
    Ok(candidates)
}
