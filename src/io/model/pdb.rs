//! The PDB format's fixed columns.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use super::{
    Model, NcsOperation, choose, crystal_from_symbol, expand_ncs, macromolecular_atom, real_cell, set_anisotropic,
};
use crate::Result;
use crate::io::file::{File, excerpt, numbered_lines, parse_number};
use crate::xray::{Atom, Crystal, UnitCell, is_element, split_charge};

/// Residues whose atoms all have one-letter elements, so that `CA` in them is no calcium and `HG` no mercury.
const LIGHT_RESIDUES: &str = "ALA ARG ASN ASP CYS GLN GLU GLY HIS ILE LEU LYS MET PHE PRO SER THR TRP TYR VAL UNK \
                              A C G U T DA DC DG DT DU HOH WAT DOD";

#[derive(Clone, Copy)]
struct Record<'a> {
    file: File<'a>,
    number: usize,
    line: &'a str,
}

impl<'a> Record<'a> {
    /// Columns count from 1, as in the format's description.
    fn raw(&self, columns: RangeInclusive<usize>) -> &'a str {
        self.line.get(columns.start() - 1..self.line.len().min(*columns.end())).unwrap_or("")
    }

    fn text(&self, columns: RangeInclusive<usize>) -> &'a str {
        self.raw(columns).trim()
    }

    fn is(&self, name: &str) -> bool {
        self.raw(1..=name.len()).eq_ignore_ascii_case(name)
    }

    fn is_atom(&self) -> bool {
        // Serial numbers over 99999 can run into the record's name.
        self.is("HETATM") || self.is("ATOM") && !self.raw(5..=5).starts_with(char::is_alphabetic)
    }

    fn number(&self, columns: RangeInclusive<usize>, what: &str) -> Result<f64> {
        let (text, first, last) = (self.text(columns.clone()), columns.start(), columns.end());
        // Numbers are set to the right, so a line that ends within one has lost digits.
        if self.line.trim_end().len() < *last && (text.is_empty() || !self.line.ends_with(' ')) {
            return Err(self
                .file
                .error_at(self.number, format!("the line is truncated: {what} belongs in columns {first}-{last}")));
        }
        parse_number(text).filter(|number| number.is_finite()).ok_or_else(|| {
            self.file
                .error_at(self.number, format!("columns {first}-{last} must hold {what}, but have `{}`", excerpt(text)))
        })
    }

    fn number_or(&self, columns: RangeInclusive<usize>, what: &str, default: f64) -> Result<f64> {
        if self.text(columns.clone()).is_empty() { Ok(default) } else { self.number(columns, what) }
    }

    /// `N` neighbouring fields of `width` columns.
    fn numbers<const N: usize>(&self, first: usize, width: usize, what: &str) -> Result<[f64; N]> {
        let mut numbers = [0.0; N];
        for (place, number) in numbers.iter_mut().enumerate() {
            *number = self.number(first + place * width..=first + (place + 1) * width - 1, what)?;
        }
        Ok(numbers)
    }

    fn crystal(&self) -> Result<Crystal> {
        let here = |error| self.file.error_at(self.number, error);
        let cell =
            real_cell(self.numbers(7, 9, "a cell length")?, self.numbers(34, 7, "a cell angle")?).map_err(here)?;
        match self.text(56..=66) {
            "" => Err(self.file.error_at(self.number, "the model has no space group in columns 56-66")),
            symbol => crystal_from_symbol(self.file, cell, symbol).map_err(here),
        }
    }

    /// Before 1996 these columns held the entry's code and a line number.
    fn element(&self) -> Option<&'a str> {
        Some(self.text(77..=78)).filter(|text| !text.is_empty() && text.chars().all(char::is_alphabetic))
    }

    /// An atom's record that something has pushed out of its columns.
    fn is_shifted_atom(&self) -> bool {
        let start = ["ATOM  ", "HETATM"].iter().find_map(|name| self.line.find(name)).unwrap_or(0);
        start > 0
            && self.line.matches('.').count() >= 3
            && !self.line.starts_with(|c: char| c.is_ascii_alphabetic() || c == '#')
    }

    fn atom(&self, cell: &UnitCell) -> Result<Atom> {
        let position = self.numbers(31, 8, "a coordinate")?;
        let (name, residue) = (self.raw(13..=16), self.text(18..=20));
        let label = [name.trim(), residue, self.text(22..=22), self.text(23..=27)].join(" ");
        let mut atom = macromolecular_atom(
            self.element().unwrap_or_else(|| element_from_name(name, residue)),
            label,
            cell,
            position,
        );
        atom.charge = split_charge(&format!("X{}", self.text(79..=80))).1;
        Ok(atom.with_occupancy(self.number_or(55..=60, "the occupancy", 1.0)?).with_b_iso(self.number_or(
            61..=66,
            "B",
            0.0,
        )?))
    }
}

/// The element of an atom that has only a name. Two-letter elements start in the name's first column.
pub(super) fn element_from_name<'a>(name: &'a str, residue: &str) -> &'a str {
    let letters = name.trim_start_matches(|c: char| !c.is_ascii_alphabetic());
    let (one, two) = (letters.get(..1).unwrap_or(""), letters.get(..2).unwrap_or(""));
    let is_long_hydrogen = one.eq_ignore_ascii_case("H") && name.trim().len() == 4;
    let starts_first = letters.len() == name.len() && !is_light(residue) && !is_long_hydrogen;
    if is_element(two) && (starts_first || two.eq_ignore_ascii_case(residue) || !is_element(one)) { two } else { one }
}

pub(super) fn read(file: File<'_>, text: &str, wanted_model: Option<usize>) -> Result<Model> {
    let records = numbered_lines(text).map(|(number, line)| Record { file, number, line });
    let Some(last_atom) = records.clone().filter(Record::is_atom).last() else {
        return Err(file.error("the file has no atoms: it is truncated, or is not a PDB, mmCIF or CIF model"));
    };
    let no_cell = || file.error("the model has no unit cell (a CRYST1 record), which structure factors need");
    let (names, lines): (Vec<_>, Vec<_>) = models(records.clone()).into_iter().unzip();
    let lines = &lines[choose(file, "model", &names, wanted_model)?];
    // Each frame of a trajectory has its own cell.
    let cells = records.clone().filter(|record| record.is("CRYST1"));
    let own_cell = cells.clone().take_while(|record| record.number < *lines.start()).last();
    let crystal = own_cell.or(cells.clone().next()).ok_or_else(no_cell)?.crystal()?;
    check_end(records.clone(), last_atom, text)?;

    let (mut atoms, mut previous) = (Vec::<Atom>::new(), None::<Record<'_>>);
    for record in records.clone() {
        if record.is_shifted_atom() {
            return Err(file.error_at(record.number, "an ATOM or HETATM record must begin in column 1"));
        } else if !lines.contains(&record.number) {
            continue;
        } else if record.is_atom() {
            atoms.push(record.atom(crystal.cell())?);
            previous = Some(record);
        } else if record.is("ANISOU") {
            let is_its_atom = previous.is_some_and(|atom| atom.text(13..=27) == record.text(13..=27));
            let stray =
                || file.error_at(record.number, "an ANISOU record must follow the ATOM or HETATM record of its atom");
            let atom = atoms.last_mut().filter(|_| is_its_atom).ok_or_else(stray)?;
            set_anisotropic(atom, record.numbers(29, 7, "U times 10000")?.map(|u| u / 1e4));
        }
    }
    note_doubts(records.clone(), crystal.cell());
    expand_ncs(file, &mut atoms, crystal.cell(), &missing_copies(records)?)?;
    Ok(Model { crystal, atoms })
}

/// Each model's number, and the lines from its first atom to its end.
fn models<'a>(records: impl Iterator<Item = Record<'a>>) -> Vec<(String, RangeInclusive<usize>)> {
    let (mut models, mut serial, mut is_open) = (Vec::<(String, RangeInclusive<usize>)>::new(), None, false);
    for record in records {
        if record.is("ENDMDL") || record.is("MODEL ") || record.text(1..=6).eq_ignore_ascii_case("END") {
            (serial, is_open) = (record.text(7..=80).parse::<usize>().ok().filter(|_| record.is("MODEL ")), false);
        } else if let Some((_, lines)) = models.last_mut().filter(|_| is_open) {
            *lines = *lines.start()..=record.number;
        } else if record.is_atom() {
            models.push((serial.unwrap_or(models.len() + 1).to_string(), record.number..=record.number));
            is_open = true;
        }
    }
    models
}

fn note_doubts<'a>(mut records: impl Iterator<Item = Record<'a>> + Clone, cell: &UnitCell) {
    let is_guessed =
        |record: &Record<'_>| record.is_atom() && record.element().is_none() && !is_light(record.text(18..=20));
    if let Some(first) = records.clone().find(is_guessed) {
        let (count, line) = (records.clone().filter(is_guessed).count(), first.number);
        first.file.note(format!("the elements of {count} atoms, from line {line} on, are guessed from their names"));
    }
    let disagrees = |record: &Record<'_>| {
        let row = ["SCALE1", "SCALE2", "SCALE3"].iter().position(|name| record.is(name));
        let given = record.numbers::<3>(11, 10, "").ok().zip(record.number(46..=55, "").ok());
        row.zip(given).is_some_and(|(row, (factors, shift))| {
            let from_cell = |axis| cell.to_fractional([0, 1, 2].map(|other| f64::from(other == axis)))[row];
            shift.abs() > 1e-4 || (0..3).any(|axis| (factors[axis] - from_cell(axis)).abs() > 0.01 * from_cell(row))
        })
    };
    if let Some(record) = records.find(disagrees) {
        record.file.note("the SCALE records give other axes than the cell does; those of the cell are used");
    }
}

fn is_light(residue: &str) -> bool {
    LIGHT_RESIDUES.split_whitespace().any(|light| light.eq_ignore_ascii_case(residue))
}

/// The format has no counts, so a cut shows only in how the file ends.
fn check_end<'a>(records: impl Iterator<Item = Record<'a>> + Clone, last_atom: Record<'a>, text: &str) -> Result<()> {
    let file = last_atom.file;
    if records.clone().any(|record| record.number > last_atom.number && (record.is("END") || record.is("MASTER"))) {
        return Ok(());
    }
    let shortest = records
        .clone()
        .filter(|record| record.is_atom() && record.number < last_atom.number)
        .map(|record| record.line.trim_end().len())
        .min();
    let last = records.last().unwrap_or(last_atom);
    let is_whole = last.is("TER")
        || last.is("CONECT")
        || last.line.trim().is_empty()
        || last.line.len() >= shortest.unwrap_or(0).min(78);
    if !text.ends_with('\n') && !is_whole {
        return Err(file.error_at(last.number, "the file is truncated: it ends in the middle of this line"));
    }
    file.note("there is no END record, so the file may be truncated");
    Ok(())
}

/// The MTRIX operations whose copies the file does not hold.
fn missing_copies<'a>(records: impl Iterator<Item = Record<'a>>) -> Result<Vec<NcsOperation>> {
    let mut found = BTreeMap::<(usize, &str), (Record<'a>, [Option<[f64; 4]>; 3])>::new();
    for record in records.filter(|record| record.is("MTRIX") && record.text(60..=60) != "1") {
        let Some(row) = ["1", "2", "3"].iter().position(|&row| row == record.text(6..=6)) else { continue };
        let ([x, y, z], shift) = (record.numbers(11, 10, "a rotation")?, record.number(46..=55, "a translation")?);
        let serial = record.text(7..=10);
        found.entry((serial.len(), serial)).or_insert((record, [None; 3])).1[row] = Some([x, y, z, shift]);
    }
    let complete = |(record, rows): (Record<'_>, [Option<[f64; 4]>; 3])| match rows {
        [Some(x), Some(y), Some(z)] => Ok([x, y, z]),
        _ => Err(record.file.error_at(record.number, "this MTRIX operation lacks one of its three rows")),
    };
    found.into_values().map(complete).collect()
}
