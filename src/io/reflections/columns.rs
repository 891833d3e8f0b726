//! Finds the columns of a table that hold h, k and l.

const INDICES: [&str; 3] = ["h", "k", "l"];

/// A line above the rows.
pub(super) struct Heading<'a> {
    pub(super) line: usize,
    pub(super) cells: Vec<&'a str>,
    /// A comment may be a header, as `numpy.savetxt` writes it, or prose.
    pub(super) is_comment: bool,
}

/// What the numbers show about a table's columns.
pub(super) struct Survey {
    /// Whether each column has an integer in every row.
    pub(super) is_integer: Vec<bool>,
    /// The number of cells in the longest row.
    pub(super) width: usize,
    /// Whether the first column looks like row numbers, as pandas and R write them.
    pub(super) has_row_numbers: bool,
}

/// The line that makes the columns ambiguous, if one does, and the cause.
pub(super) type Ambiguity = (Option<usize>, String);

/// A column's name without punctuation and without words such as `index`: `_refln.index_h` and `Miller h` give `h`.
fn short_name(cell: &str) -> String {
    const FILLERS: [&str; 6] = ["diffrn", "refln", "miller", "index", "indices", "idx"];
    let words = cell.split(|c: char| !c.is_alphanumeric());
    words.filter(|word| !FILLERS.iter().any(|filler| filler.eq_ignore_ascii_case(word))).collect()
}

fn position(names: &[String], wanted: &str) -> Option<usize> {
    names.iter().position(|name| name.eq_ignore_ascii_case(wanted))
}

impl Heading<'_> {
    /// Whether it names h, k and l, each in a cell of its own.
    pub(super) fn is_header(&self) -> bool {
        let names = self.names();
        INDICES.iter().all(|index| position(&names, index).is_some())
    }

    /// The names of the columns, without a label such as `Columns:` before them or units such as `(deg)` after them.
    fn names(&self) -> Vec<String> {
        let start = self.cells.iter().rposition(|cell| cell.ends_with(':')).map_or(0, |label| label + 1);
        let is_unit = |cell: &&&str| cell.starts_with(['(', '[']) && cell.ends_with([')', ']']);
        let is_name = |cell: &&&str| !is_unit(cell) || short_name(cell).eq_ignore_ascii_case("hkl");
        let mut names: Vec<_> = self.cells[start..].iter().filter(is_name).map(|cell| short_name(cell)).collect();

        // Three short names that differ only in these letters, such as `IH IK IL` or `hobs kobs lobs`, are the indices.
        let with_affix = |name: &String| {
            let name = Some(name.to_lowercase()).filter(|name| name.len() <= 5)?;
            let (before, after) =
                name.rsplit_once('h').filter(|(before, after)| before.is_empty() || after.is_empty())?;
            let [h, k, l] = INDICES.map(|index| position(&names, &format!("{before}{index}{after}")));
            Some([h?, k?, l?])
        };
        if INDICES.iter().any(|index| position(&names, index).is_none())
            && let Some(places) = names.iter().take(64).find_map(with_affix)
        {
            places.into_iter().zip(INDICES).for_each(|(place, index)| names[place] = index.into());
        }
        names
    }

    /// The names if they include the indices. The one word `hkl` stands for three columns.
    fn names_with_indices(&self) -> Option<Vec<String>> {
        let mut names = self.names();
        if !self.is_header() {
            let place = position(&names, "hkl")?;
            names.splice(place..=place, INDICES.map(String::from));
        }
        Some(names)
    }
}

/// The columns with the `wanted` names, of which the first three are h, k and l: those that a header names, or else the
/// first columns.
pub(super) fn find<const N: usize>(
    headings: &[Heading<'_>],
    survey: &Survey,
    wanted: [&str; N],
) -> Result<[usize; N], Ambiguity> {
    let first = std::array::from_fn(|column| column);
    let are_integers =
        |columns: &[usize]| columns[..3].iter().all(|&column| survey.is_integer.get(column) == Some(&true));
    let headers: Vec<_> = headings.iter().rev().filter_map(|one| Some((one, one.names_with_indices()?))).collect();
    let may_be_prose = |header: &Heading<'_>| header.is_comment || !header.is_header();
    if let Some((header, names)) = headers.iter().find(|(one, names)| !may_be_prose(one) || names.len() == survey.width)
    {
        let columns = named(names, survey, wanted).map_err(|cause| (Some(header.line), cause))?;
        if may_be_prose(header) && !are_integers(&columns) && are_integers(&first) {
            // A title such as `my hkl` has no order of columns in mind.
            let cause = "the columns that this line names h, k and l are not integers";
            return if header.is_header() { Err((Some(header.line), cause.into())) } else { Ok(first) };
        }
        return Ok(columns);
    }
    let is_reordered = |names: &[String]| !INDICES.map(|index| position(names, index)).is_sorted();
    if let Some((header, _)) = headers.iter().find(|(_, names)| is_reordered(names)) {
        let cause = "this header has h, k and l in another order, but not one name for each column";
        return Err((Some(header.line), cause.into()));
    }
    let unknown = headings.last().filter(|heading| !heading.is_comment && heading.names().len() + 1 >= survey.width);
    // pandas leaves the column of its index without a name.
    if unknown.is_some_and(|header| header.cells.first() == Some(&"") && header.cells.len() == N + 1) {
        return Ok(first.map(|column| column + 1));
    }

    let later = (1..survey.width.saturating_sub(2)).find(|&start| are_integers(&[start, start + 1, start + 2]));
    let Some(later) = later.filter(|_| survey.width > N) else { return Ok(first) };
    // A comment of the right length is a header too, though its names are unknown.
    let unknown = unknown.or(headings.last().filter(|heading| heading.names().len() == survey.width));
    let shifted = headers.iter().find(|(_, names)| position(names, "h") != Some(0));
    let (line, cause) = match (unknown.filter(|_| headers.is_empty()), shifted) {
        _ if !are_integers(&first) => (None, "the first three columns are not all integers"),
        _ if survey.has_row_numbers => (None, "the first column looks like row numbers"),
        (Some(header), _) => (Some(header.line), "the header does not name h, k and l"),
        (_, Some((header, _))) => (Some(header.line), "this header does not have one name for each column"),
        _ => return Ok(first),
    };
    Err((line, format!("{cause}, and columns {} to {} could be the indices", later + 1, later + 3)))
}

fn named<const N: usize>(names: &[String], survey: &Survey, wanted: [&str; N]) -> Result<[usize; N], String> {
    // R, and pandas with spaces, leave the column of row names out of the header.
    if names.len() < survey.width {
        return Err("the rows have more columns than the header names".into());
    }
    let mut columns = [0; N];
    for (column, name) in columns.iter_mut().zip(wanted) {
        let places: Vec<_> = (0..names.len()).filter(|&place| names[place].eq_ignore_ascii_case(name)).collect();
        // Letter case tells the index l from a Lorentz factor L.
        let exact: Vec<_> = places.iter().copied().filter(|&place| names[place] == name).collect();
        *column = match (&places[..], &exact[..]) {
            ([place], _) | (_, [place]) => *place,
            // Other names could be those of an amplitude and a phase.
            ([], _) => return Err(format!("the header must name the columns {}", wanted.join(", "))),
            _ => return Err(format!("the header names several columns {name}")),
        };
    }
    Ok(columns)
}
