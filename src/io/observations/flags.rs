//! Finds the free set among the columns of flags.

use std::collections::BTreeMap;

use super::candidates::Candidate;
use super::choice::{CHOOSE_FREE, FreeChoice};
use super::labels;
use super::table::{Column, Kind, Table, list_columns};
use crate::Result;

/// No free set is as large as this share of the reflections.
const LARGEST_SHARE: f64 = 0.4;
const FREE: i64 = b'f' as i64;
const WORK: i64 = b'o' as i64;

/// A column of flags, with that of the Friedel mates if they have their own.
struct Flags<'a> {
    column: &'a Column,
    minus: Option<&'a Column>,
    /// Values below this mark a row without a flag.
    least: f64,
}

pub(super) struct FreeSet {
    pub(super) column: String,
    pub(super) value: String,
    /// Whether each row is free; `None` for a row without a flag.
    pub(super) rows: Vec<Option<bool>>,
}

impl<'a> Flags<'a> {
    fn new(table: &'a Table, column: &'a Column) -> Self {
        let label = labels::minus_of(&column.label);
        let is_minus = |other: &&Column| Some(&other.label) == label.as_ref() && other.kind == column.kind;
        // Beside two other values, -1 is no flag. Beside one, it is SHELX's mark for free.
        let mut others = column.values.iter().filter(|&&value| value >= 0.0);
        let has_two = others.next().is_some_and(|first| others.any(|other| other != first));
        Self { column, minus: table.columns.iter().find(is_minus), least: if has_two { 0.0 } else { f64::MIN } }
    }

    fn of(&self, row: usize) -> impl Iterator<Item = i64> {
        let values = [Some(self.column), self.minus].into_iter().flatten().map(move |column| column.values[row]);
        values.filter(|&value| value >= self.least).map(|value| value as i64)
    }

    /// How many rows with data have each value. The values of other rows are there with a count of 0.
    fn counts(&self, data: &Candidate<'_>) -> BTreeMap<i64, usize> {
        let mut counts = BTreeMap::new();
        for row in 0..self.column.values.len() {
            self.of(row).for_each(|flag| *counts.entry(flag).or_default() += usize::from(data.has_value[row]));
        }
        counts
    }

    fn text(&self, flag: i64) -> String {
        if self.column.kind == Kind::Status { char::from(flag as u8).into() } else { flag.to_string() }
    }

    fn describe(&self, counts: &BTreeMap<i64, usize>) -> String {
        let listed = counts.iter().take(6).map(|(&flag, count)| format!("{} ({count} times)", self.text(flag)));
        let rest = (counts.len() > 6).then(|| format!("and {} more", counts.len() - 6));
        let values = listed.chain(rest).collect::<Vec<_>>().join(", ");
        format!("{} has the values {}", self.column.label, if values.is_empty() { "(none)" } else { &values })
    }

    /// The value that marks the free set by convention, if there is a free set.
    fn free_value(&self, data: &Candidate<'_>) -> Result<Option<i64>> {
        let all = self.counts(data);
        let used: Vec<_> = all.iter().map(|(&flag, &count)| (flag, count)).filter(|&(_, count)| count > 0).collect();
        if self.column.kind == Kind::Status {
            return Ok([FREE, WORK].iter().all(|mark| used.iter().any(|(flag, _)| flag == mark)).then_some(FREE));
        }
        let total: usize = used.iter().map(|(_, count)| count).sum();
        let free = match used[..] {
            // One value on a few rows may be their mark, or the rest of a damaged column.
            [(_, count)] if (count as f64) < LARGEST_SHARE * data.count() as f64 => None,
            [] | [_] => return Ok(None),
            [one, other] => Some(if one.1 <= other.1 { one } else { other }),
            _ => all.get(&0).map(|&count| (0, count)),
        };
        let free = free.filter(|&(_, count)| (count as f64) < LARGEST_SHARE * total as f64);
        let (flag, _) =
            free.ok_or_else(|| invalid!("the free set is unclear: {}; {CHOOSE_FREE}", self.describe(&all)))?;
        Ok(Some(flag))
    }

    fn free_set(&self, value: i64, tables: &[Table]) -> FreeSet {
        let is_free = |row| self.of(row).map(|flag| flag == value).max();
        let rows = (0..self.column.values.len()).map(is_free).collect();
        FreeSet { column: self.column.name(tables), value: self.text(value), rows }
    }
}

pub(super) fn free_set(data: &Candidate<'_>, tables: &[Table], choice: &FreeChoice) -> Result<Option<FreeSet>> {
    match choice {
        FreeChoice::Found => find(data, tables),
        FreeChoice::None => Ok(None),
        FreeChoice::Given { column, value } => given(data, tables, column, value.trim()).map(Some),
    }
}

fn given(data: &Candidate<'_>, tables: &[Table], name: &str, value: &str) -> Result<FreeSet> {
    let columns =
        data.table.named(name).into_iter().filter(|column| matches!(column.kind, Kind::Integer | Kind::Status));
    let column = columns
        .min_by_key(|column| column.set != data.first.value.set)
        .ok_or_else(|| invalid!("the data have no column of flags `{name}`; the file has {}", list_columns(tables)))?;
    let flags = Flags::new(data.table, column);
    let counts = flags.counts(data);
    let is_meant = |flag: i64| flags.text(flag).eq_ignore_ascii_case(value) || value.parse() == Ok(flag as f64);
    let flag = counts.iter().find(|&(&flag, &count)| count > 0 && is_meant(flag));
    let (&flag, _) =
        flag.ok_or_else(|| invalid!("no reflection has the flag `{value}`: {}", flags.describe(&counts)))?;
    let set = flags.free_set(flag, tables);
    let has_work = set.rows.iter().enumerate().any(|(row, is_free)| *is_free != Some(true) && data.has_value[row]);
    ensure_input!(has_work, "every reflection has the flag `{value}` in {name}, which leaves no work set");
    Ok(set)
}

fn find(data: &Candidate<'_>, tables: &[Table]) -> Result<Option<FreeSet>> {
    let table = data.table;
    let mut all: Vec<_> = table
        .columns
        .iter()
        .filter(|column| matches!(column.kind, Kind::Integer | Kind::Status))
        .map(|column| Flags::new(table, column))
        .collect();
    let minuses: Vec<_> = all.iter().filter_map(|flags| flags.minus).collect();
    all.retain(|flags| !minuses.iter().any(|minus| std::ptr::eq(*minus, flags.column)));
    let (named, others): (Vec<_>, Vec<_>) = all.iter().partition(|flags| labels::is_free_flag(&flags.column.label));

    let mut sets = Vec::new();
    for flags in named {
        let Some(value) = flags.free_value(data)? else { continue };
        // A status says which set the refinement left out, whatever its number.
        if flags.column.kind == Kind::Status {
            return Ok(Some(flags.free_set(value, tables)));
        }
        sets.push(flags.free_set(value, tables));
    }
    let choices = sets.iter().map(|set| format!("`{}={}`", set.column, set.value)).collect::<Vec<_>>().join(" or ");
    // The fullest column has flags for reflections that were measured later.
    sets.sort_by_key(|set| set.rows.iter().filter(|row| row.is_none()).count());
    let differs = |one: &FreeSet| {
        let mut rows = one.rows.iter().zip(&sets[0].rows).enumerate();
        rows.any(|(row, (own, other))| own.is_some() && other.is_some() && own != other && data.has_value[row])
    };
    ensure_input!(!sets.iter().any(differs), "the file has several free sets: {choices}; {CHOOSE_FREE}");
    for flags in others.iter().filter(|flags| sets.is_empty() && !labels::is_other_integer(&flags.column.label)) {
        if let Ok(Some(value)) = flags.free_value(data) {
            let label = &flags.column.label;
            return Err(invalid!(
                "`{label}={value}` may mark a free set, but the label does not say so; {CHOOSE_FREE}"
            ));
        }
    }
    Ok(sets.into_iter().next())
}

/// Whether mmCIF's status rules each row out. A status that marks no row as work or free says nothing.
pub(super) fn excluded(table: &Table) -> Option<Vec<bool>> {
    let status = table.columns.iter().find(|column| column.kind == Kind::Status)?;
    let rows: Vec<_> = status.values.iter().map(|&flag| ![FREE, WORK].contains(&(flag as i64))).collect();
    rows.contains(&false).then_some(rows)
}
