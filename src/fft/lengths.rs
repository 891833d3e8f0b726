//! Which lengths can be transformed, and how they are factored.

use crate::Result;

/// The longest transform.
pub const LONGEST: usize = 1 << 24;
const PRIMES: [usize; 4] = [7, 5, 3, 2];

/// All lengths that can be transformed, in no order.
fn all() -> Vec<usize> {
    PRIMES.into_iter().fold(vec![1], |lengths, prime| {
        let multiples = |length| {
            std::iter::successors(Some(length), move |length| Some(length * prime))
                .take_while(|&length| length <= LONGEST)
        };
        lengths.into_iter().flat_map(multiples).collect()
    })
}

/// The shortest length that can be transformed and is at least `length`; `None` past [`LONGEST`].
pub fn next_length(length: usize) -> Option<usize> {
    all().into_iter().filter(|&valid| valid >= length).min()
}

pub(crate) fn check_length(length: usize) -> Result<()> {
    let below = all().into_iter().filter(|&valid| valid <= length).max().unwrap_or(1);
    let nearest = next_length(length).map_or(format!("is {below}"), |above| format!("are {below} and {above}"));
    ensure_supported!(
        below == length,
        "a transform's length must be at most 2^24 and have only the factors 2, 3, 5 and 7, but is {length}; the \
         nearest {nearest}"
    );
    Ok(())
}

/// Splits `length` into the fewest factors of at most `longest`, which is 7 or more, and as nearly equal as possible.
pub(super) fn balanced_factors(length: usize, longest: usize) -> Vec<usize> {
    fn split(length: usize, count: u32, longest: usize) -> Option<Vec<usize>> {
        if count == 1 {
            return (length <= longest).then(|| vec![length]);
        }
        let is_enough = |&first: &usize| length.is_multiple_of(first) && first.saturating_pow(count) >= length;
        (2..=longest)
            .filter(is_enough)
            .find_map(|first| Some([vec![first], split(length / first, count - 1, first)?].concat()))
    }
    (1..).find_map(|count| split(length, count, longest)).unwrap_or_default()
}

/// The radix of each stage of a pass: powers of two up to `largest`, then the odd primes.
pub(super) fn radices(points: usize, largest: usize) -> Vec<usize> {
    let (even, mut odd) = (1 << points.trailing_zeros(), points >> points.trailing_zeros());
    let mut radices = if even > 1 || odd == 1 { balanced_factors(even, largest) } else { Vec::new() };
    for prime in PRIMES {
        while odd.is_multiple_of(prime) {
            radices.push(prime);
            odd /= prime;
        }
    }
    radices
}

/// The fewest of `radices`, which ascend, whose product is `points`. Of those it is the set with the least sum.
pub(super) fn fewest_radices(points: usize, radices: &[usize]) -> Vec<usize> {
    fn split(points: usize, radices: &[usize]) -> Option<Vec<usize>> {
        if radices.contains(&points) {
            return Some(vec![points]);
        }
        let divisors = radices.iter().enumerate().filter(|&(_, &radix)| points.is_multiple_of(radix));
        divisors
            .filter_map(|(at, &radix)| Some([vec![radix], split(points / radix, &radices[at..])?].concat()))
            .min_by_key(|set| (set.len(), set.iter().sum::<usize>()))
    }
    split(points, radices).unwrap_or(vec![points])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_length_splits_into_passes_and_stages() {
        assert_eq!((balanced_factors(1 << 20, 1024), balanced_factors(1 << 21, 1024)), (vec![1024; 2], vec![128; 3]));
        for length in all() {
            let passes = balanced_factors(length, 1024);
            assert!(passes.len() <= 3 && passes.iter().all(|&points| points <= 1024), "{length}: {passes:?}");
            assert_eq!(passes.iter().flat_map(|&points| radices(points, 32)).product::<usize>(), length);
        }
    }
}
