//! Finds the columns of a table that hold h, k and l.

/// A line above the rows.
pub(super) struct Heading<'a> {
    pub(super) line: usize,
    pub(super) fields: Vec<&'a str>,
    /// A comment may be a header, as `numpy.savetxt` writes it, or prose.
    pub(super) is_comment: bool,
}

/// What the numbers show about a table's columns.
pub(super) struct Survey {
    /// Whether each column holds only integers. Columns that some row lacks are left out.
    pub(super) is_integer: Vec<bool>,
    /// The fields of the longest row.
    pub(super) width: usize,
    /// Whether the first column looks like row numbers, as pandas and R write them.
    pub(super) has_row_numbers: bool,
}

/// Why the columns are in doubt, and the line that shows it.
pub(super) type Doubt = (Option<usize>, String);

/// Whether a header's field is `name`, alone or as in `index_h`, `_refln.index_h` and `Miller h`.
fn is_named(field: &str, name: &str) -> bool {
    const PREFIXES: [&str; 7] = ["diffrn", "refln", "miller", "index", "indices", "idx", "hkl"];
    let words = field.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()).map(str::to_lowercase);
    words.filter(|word| !PREFIXES.contains(&word.as_str())).eq([name])
}

impl Heading<'_> {
    /// Whether it names h, k and l.
    pub(super) fn is_header(&self) -> bool {
        ["h", "k", "l"].iter().all(|name| self.fields.iter().any(|field| is_named(field, name)))
    }

    /// The names of the columns, without a label such as `Columns:` before them or units such as `(deg)` after them.
    fn names(&self) -> Vec<&str> {
        let start = self.fields.iter().rposition(|field| field.ends_with(':')).map_or(0, |label| label + 1);
        let is_unit = |field: &&str| field.starts_with(['(', '[']) && field.ends_with([')', ']']);
        self.fields[start..].iter().copied().filter(|field| !is_unit(field)).collect()
    }
}

/// The columns with these `names`, of which the first three are h, k and l: those that a header names, else the first.
pub(super) fn find<const N: usize>(
    headings: &[Heading<'_>],
    survey: &Survey,
    names: [&str; N],
) -> Result<[usize; N], Doubt> {
    let first = std::array::from_fn(|column| column);
    let are_integers =
        |columns: &[usize]| columns[..3].iter().all(|&column| survey.is_integer.get(column) == Some(&true));
    let headers = || headings.iter().rev().filter(|heading| heading.is_header());
    let header = headers().find(|header| !header.is_comment || header.names().len() == survey.width);
    if let Some(header) = header {
        let columns = named(header, survey, names)?;
        let may_be_prose = header.is_comment && !are_integers(&columns) && are_integers(&first);
        return match may_be_prose {
            true => Err((Some(header.line), "the columns that this comment names h, k and l are not integers".into())),
            false => Ok(columns),
        };
    }
    if survey.width <= N {
        return Ok(first);
    }

    let later = (1..survey.width.saturating_sub(2)).find(|&start| are_integers(&[start, start + 1, start + 2]));
    let Some(later) = later else { return Ok(first) };
    let unknown = headings.last().filter(|heading| !heading.is_comment && heading.names().len() + 1 >= survey.width);
    let shifted = headers().find(|header| !header.names().first().is_some_and(|name| is_named(name, "h")));
    let (line, cause) = match (unknown, shifted) {
        _ if !are_integers(&first) => (None, "the first three columns are not all integers"),
        _ if survey.has_row_numbers => (None, "the first column looks like row numbers"),
        (Some(header), _) => (Some(header.line), "the header does not name h, k and l"),
        (_, Some(header)) => (Some(header.line), "this header does not have one name for each column"),
        _ => return Ok(first),
    };
    Err((line, format!("{cause}, and columns {} to {} could be the indices", later + 1, later + 3)))
}

fn named<const N: usize>(header: &Heading<'_>, survey: &Survey, names: [&str; N]) -> Result<[usize; N], Doubt> {
    let (fields, doubt) = (header.names(), |cause| (Some(header.line), cause));
    // R, and pandas with spaces, leave the column of row names out of the header.
    if fields.len() < survey.width {
        return Err(doubt("the rows have more columns than the header names".into()));
    }
    let mut columns = [0; N];
    for (column, name) in columns.iter_mut().zip(names) {
        let places: Vec<_> = (0..fields.len()).filter(|&place| is_named(fields[place], name)).collect();
        // Letter case tells the index l from a Lorentz factor L.
        let exact: Vec<_> = places.iter().copied().filter(|&place| fields[place] == name).collect();
        *column = match (&places[..], &exact[..]) {
            ([place], _) | (_, [place]) => *place,
            // Other names could be those of an amplitude and a phase.
            ([], _) => return Err(doubt(format!("the header must name the columns {}", names.join(", ")))),
            _ => return Err(doubt(format!("the header names several columns {name}"))),
        };
    }
    Ok(columns)
}
