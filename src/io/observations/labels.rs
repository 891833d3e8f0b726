//! What the label of a column says about it.

/// The runs of letters and digits, in lower case.
fn words(label: &str) -> Vec<String> {
    label.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()).map(str::to_lowercase).collect()
}

/// Whether the column comes from a model or from phasing.
pub(super) fn is_calculated(label: &str) -> bool {
    const ENDS: [&str; 8] = ["calc", "model", "fwt", "fofc", "fofcwt", "mask", "bulk", "part"];
    let is_mark = |word: &String| {
        let word = word.trim_end_matches(char::is_numeric);
        ["fc", "ic"].contains(&word) || ENDS.iter().any(|end| word.ends_with(end))
    };
    words(label).iter().any(is_mark)
}

/// Whether the label is a usual one for measured data, so that a column without a sigma can be trusted.
pub(super) fn is_measured(label: &str) -> bool {
    const WORDS: [&str; 12] =
        ["f", "fp", "fo", "fobs", "fmean", "fnat", "i", "io", "iobs", "imean", "intensity", "pdbx"];
    words(label).first().is_some_and(|first| WORDS.contains(&first.as_str()))
}

/// Whether the column is a part or a corrected copy of other measured data.
pub(super) fn is_derived(label: &str) -> bool {
    const WORDS: [&str; 8] = ["filtered", "early", "late", "ihalf1", "ihalf2", "fosc", "iso", "isob"];
    words(label).iter().any(|word| WORDS.contains(&word.as_str()))
}

pub(super) fn is_free_flag(label: &str) -> bool {
    let name = words(label).concat();
    ["free", "test", "cross"].iter().any(|part| name.contains(part))
        || ["flag", "rflag", "status"].iter().any(|start| name.starts_with(start))
}

/// Whether a column of integers is known to hold something else than free flags, such as numbers of observations.
pub(super) fn is_other_integer(label: &str) -> bool {
    let name = words(label).concat();
    ["n", "isym", "misym", "mult", "saflag", "centric", "eps"].iter().any(|start| name.starts_with(start))
}

pub(super) fn is_sigma_of(sigma: &str, value: &str) -> bool {
    let (sigma, value) = (sigma.to_lowercase(), value.to_lowercase());
    let marks = ["sigma_", "_sigma", "sigma", "sig_", "sig"];
    marks.iter().filter_map(|mark| sigma.split_once(mark)).any(|(start, end)| [start, end].concat() == value)
}

/// The label of the Friedel mate, if this is the label of the plus one.
pub(super) fn minus_of(label: &str) -> Option<String> {
    let signs = [("+", "-"), ("plus", "minus"), ("PLUS", "MINUS"), ("Plus", "Minus")];
    signs.iter().find(|(plus, _)| label.contains(plus)).map(|(plus, minus)| label.replacen(plus, minus, 1))
}
