//! Numbers with a decimal comma or with thousands separators, as spreadsheets write them.

use crate::io::file::{excerpt, parse_number};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum DecimalMark {
    /// A point, and a comma in a number is an error. This holds between spaces, where `1,5` may be two numbers.
    PointOnly,
    /// `1,200.50`
    Point,
    /// `1.200,50`
    Comma,
    /// The table has both marks, or only numbers such as `1,200` that fit both.
    Unknown,
}

impl DecimalMark {
    /// The mark that the cells show. Spreadsheets separate cells by semicolons where the comma is the decimal mark.
    pub(super) fn of(cells: &csv::StringRecord, separator: char) -> Self {
        if separator == ' ' || !cells.as_slice().contains(',') {
            return Self::PointOnly;
        }
        let shows = |own, other| cells.iter().any(|cell| parse(cell, own).is_some() && parse(cell, other).is_none());
        match (shows('.', ','), shows(',', '.') || separator == ';') {
            (true, false) => Self::Point,
            (false, true) => Self::Comma,
            _ => Self::Unknown,
        }
    }

    /// The value of a cell, or the message for one that is not a number.
    pub(super) fn parse(self, cell: &str) -> Result<f64, String> {
        let value = match self {
            Self::PointOnly => parse_number(cell),
            Self::Point => parse(cell, '.'),
            Self::Comma => parse(cell, ','),
            Self::Unknown => match (parse(cell, '.'), parse(cell, ',')) {
                (Some(one), Some(other)) if one.is_finite() && one != other => {
                    let cell = excerpt(cell);
                    return Err(format!(
                        "`{cell}` can be {one} or {other}; use decimal points, and no thousands separators"
                    ));
                }
                (one, other) => one.or(other),
            },
        };
        value.ok_or_else(|| match cell {
            "" => "a value must be a number, but a cell is empty".into(),
            _ => {
                let hint = if cell.contains(',') { "; use decimal points" } else { "" };
                format!("a value must be a number, but is `{}`{hint}", excerpt(cell))
            }
        })
    }
}

/// A number with this decimal mark. The other mark, or a no-break space, may separate thousands.
pub(crate) fn parse(cell: &str, mark: char) -> Option<f64> {
    let thousands = if mark == '.' { ',' } else { '.' };
    let cell = cell.replace(['\u{a0}', '\u{202f}'], &thousands.to_string());
    let (whole, fraction) = cell.split_once(mark).unwrap_or((&cell, ""));
    let mut groups = whole.trim_start_matches(['+', '-', '\u{2212}']).split(thousands);
    let is_digits = |group: &str| group.bytes().all(|byte| byte.is_ascii_digit());
    let is_grouped = groups.next().is_some_and(|first| (1..=3).contains(&first.len()) && !first.starts_with('0'))
        && groups.all(|group| group.len() == 3 && is_digits(group));
    let is_valid = !fraction.contains(thousands) && (is_grouped || !whole.contains(thousands));
    is_valid.then(|| parse_number(&cell.replace(thousands, "").replace(mark, ".")))?
}
