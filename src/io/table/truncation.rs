//! Finds a text file that was cut inside its last number.

use crate::Result;
use crate::io::file::{File, excerpt};

/// How many of the earlier numbers are compared with the last.
const COMPARED: std::ops::RangeInclusive<usize> = 3..=100;
/// A format with this many decimals, or in this many numbers, shows that a program printed them.
const PRINTED_DECIMALS: usize = 6;
const PRINTED_NUMBERS: usize = 30;

/// The number of digits after the point, and in the exponent.
fn digits(number: &str) -> (usize, usize) {
    let (mantissa, exponent) = number.split_once(['e', 'E', 'd', 'D']).unwrap_or((number, ""));
    (mantissa.split_once('.').map_or(0, |(_, decimals)| decimals.len()), exponent.trim_start_matches(['+', '-']).len())
}

/// Fails if the numbers were printed in a fixed format and the last one stops short of it. A missing last line end
/// alone shows no cut, since typed files lack it too. `numbers` go backwards from the end of `text`.
pub(crate) fn ensure_last_number_is_whole<'a>(
    file: File<'_>,
    text: &str,
    mut numbers: impl Iterator<Item = &'a str>,
) -> Result<()> {
    let Some(last) = numbers.next().filter(|last| text.ends_with(last)) else { return Ok(()) };
    let earlier: Vec<_> = numbers.take(*COMPARED.end()).map(digits).collect();
    let Some(&(decimals, exponent)) = earlier.iter().min().filter(|_| COMPARED.contains(&earlier.len())) else {
        return Ok(());
    };
    let is_fixed = (decimals >= PRINTED_DECIMALS
        || decimals > 0 && (exponent >= 2 || earlier.len() >= PRINTED_NUMBERS))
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
