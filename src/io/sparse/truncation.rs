//! Finds a text file that was cut inside its last number.

use crate::Result;
use crate::io::file::{File, excerpt};

/// The earlier numbers that must share one format. More are not looked at.
const WITNESSES: std::ops::RangeInclusive<usize> = 3..=100;
/// People do not type so many decimals in every number.
const PRINTED_DECIMALS: usize = 6;

/// The digits after the point, and those of the exponent.
fn digits(number: &str) -> (usize, usize) {
    let (mantissa, exponent) = number.split_once(['e', 'E', 'd', 'D']).unwrap_or((number, ""));
    (mantissa.split_once('.').map_or(0, |(_, decimals)| decimals.len()), exponent.trim_start_matches(['+', '-']).len())
}

/// A file that is typed by hand may lack its last line end too. So a cut is evident only if a program printed the
/// numbers in a fixed format, and the last one stops short of it. `numbers` go backwards from the end of `text`.
pub(super) fn ensure_last_number_is_whole<'a>(
    file: File<'_>,
    text: &str,
    mut numbers: impl Iterator<Item = &'a str>,
) -> Result<()> {
    let Some(last) = numbers.next().filter(|last| text.ends_with(last)) else { return Ok(()) };
    let earlier: Vec<_> = numbers.take(*WITNESSES.end()).map(digits).collect();
    let Some(&(decimals, exponent)) = earlier.iter().min().filter(|_| WITNESSES.contains(&earlier.len())) else {
        return Ok(());
    };
    let is_fixed = (decimals >= PRINTED_DECIMALS || decimals > 0 && exponent >= 2)
        && earlier.iter().all(|own| own.0 == decimals && (own.1 > 0) == (exponent > 0));
    let is_short = match digits(last) {
        (own, 0) => own < decimals || own == decimals && exponent > 0,
        // An exponent may have a third digit only where it needs one.
        (own, own_exponent) => own == decimals && own_exponent < exponent.min(2),
    };
    if is_fixed && is_short {
        let message = format!(
            "the file is truncated: it ends in `{}`, which has fewer digits than the numbers before it; if that number \
             is whole, add a line end after it",
            excerpt(last)
        );
        return Err(file.error_at(text.lines().count(), message));
    }
    Ok(())
}
