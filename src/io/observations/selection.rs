//! Decides which of a file's measured data are meant, or that there is a doubt.

use std::ptr;

use super::candidates::Candidate;
use super::choice::CHOOSE_COLUMNS;
use super::labels;
use super::measured::check;
use super::table::{Kind, Table};
use crate::Result;
use crate::xray::Crystal;

/// Two forms of one measurement give strong amplitudes with an R below this. Two measurements differ by 3% or more.
const SAME_MEASUREMENT: f64 = 0.015;
/// I/sigma from which French and Wilson's amplitude is within 1% of the square root.
const STRONG: f64 = 5.0;

/// The best of the candidates, of which there is at least one.
pub(super) fn select<'a, 'b>(
    candidates: &'b [Candidate<'a>],
    tables: &[Table],
    model: Option<&Crystal>,
) -> Result<&'b Candidate<'a>> {
    let mut left: Vec<_> = candidates.iter().collect();
    let mut prefer = |is_better: &dyn Fn(&Candidate<'_>) -> bool| {
        if left.iter().any(|candidate| is_better(candidate)) {
            left.retain(|candidate| is_better(candidate));
        }
    };
    prefer(&|one| {
        model.is_none_or(|model| check(one.first.value.cell.as_ref(), one.table.space_group.as_ref(), model).is_ok())
    });
    prefer(&|one| !one.table.is_supplement);

    let fullest = left.iter().map(|candidate| candidate.count()).max().unwrap_or(0);
    let is_derived = |one: &Candidate<'_>| labels::is_derived(&one.first.value.label);
    let form = |one: &Candidate<'_>| (one.first.value.kind, is_derived(one), one.minus.is_some());
    left.sort_by_cached_key(|one| (2 * one.count() < fullest, form(one), one.first.sigma.is_none()));
    // One data set may have its measurement in several forms, and programs add derived ones under other names.
    let best = left[0];
    let original = left.iter().find(|one| !is_derived(one)).unwrap_or(&best);
    let is_rival = |one: &Candidate<'_>| {
        (form(one) == form(original) || !is_derived(one) && one.first.value.set != original.first.value.set)
            && !ptr::eq(one, *original)
            && !is_same_measurement(one, original)
    };
    if left.iter().any(|one| is_rival(one)) {
        let choices: Vec<_> = left.iter().map(|one| format!("`{}`", one.names(tables).join(","))).collect();
        return Err(invalid!("the file has several data sets: {}; {CHOOSE_COLUMNS}", choices.join(" or ")));
    }
    Ok(best)
}

/// Whether the strong amplitudes are the same but for a scale.
fn is_same_measurement(one: &Candidate<'_>, other: &Candidate<'_>) -> bool {
    if one.table.indices != other.table.indices {
        return false;
    }
    let both = |row| strong_amplitude(one, row).zip(strong_amplitude(other, row));
    let pairs: Vec<_> = (0..one.table.indices.len()).filter_map(both).collect();
    let (own_sum, other_sum) = pairs.iter().fold((0.0, 0.0), |sums, pair| (sums.0 + pair.0, sums.1 + pair.1));
    let r: f64 = pairs.iter().map(|(own, other)| (own / own_sum - other / other_sum).abs()).sum();
    pairs.len() > 1 && r < SAME_MEASUREMENT
}

fn strong_amplitude(candidate: &Candidate<'_>, row: usize) -> Option<f64> {
    let (mut sum, mut count) = (0.0, 0.0);
    for mate in candidate.mates() {
        let (value, sigma) = (mate.value.values[row], mate.sigma.map_or(0.0, |sigma| sigma.values[row].max(0.0)));
        sum += match mate.value.kind {
            Kind::Intensity => (value > STRONG * sigma).then(|| value.sqrt())?,
            _ => (value > 2.0 * STRONG * sigma).then_some(value)?,
        };
        count += 1.0;
    }
    Some(sum / count)
}
