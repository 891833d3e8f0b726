//! Reads the PDB format, whose records have fixed columns.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use super::macromolecule::{Macromolecule, cartesian_atom};
use super::pdb_record::Record;
use super::site_columns::set_anisotropic;
use super::truncation;
use crate::Result;
use crate::io::file::{File, numbered_lines, parse_number};
use crate::io::model::chemistry::atom_names::{self, Name};
use crate::io::model::choice::ModelChoice;
use crate::io::model::geometry::frame::{CHOOSE_FRAME, GIVE_CELL, Scale, Transform, decimals, real_cell};
use crate::io::model::occupancy::ensemble::{Models, Origin, Wanted};
use crate::io::model::structure::Model;
use crate::io::model::symmetry::space_group::Symmetry;
use crate::xray::model::species::split_charge;
use crate::xray::{Atom, UnitCell};

impl<'a> Record<'a> {
    fn cell(&self) -> Result<UnitCell> {
        real_cell(self.numbers(7, 9, "a cell length")?, self.numbers(34, 7, "a cell angle")?)
            .map_err(|error| self.file.error_at(self.number, error))
    }

    /// The element, if its columns hold letters. Before 1996 they held a line number.
    fn element(&self) -> Option<&'a str> {
        Some(self.text(77..=78)).filter(|text| !text.is_empty() && text.chars().all(char::is_alphabetic))
    }

    /// Whether this is an atom's record with something before its name, such as an indent.
    fn is_shifted_atom(&self) -> bool {
        let start = ["ATOM  ", "HETATM"].iter().find_map(|name| self.line.find(name)).unwrap_or(0);
        start > 0
            && self.line.matches('.').count() >= 3
            && !self.line.starts_with(|c: char| c.is_ascii_alphabetic() || c == '#')
    }

    fn atom(&self) -> Result<Atom> {
        let names = [13..=16, 18..=20, 22..=22, 23..=27].map(|columns| self.text(columns));
        let mut atom = cartesian_atom(self.element().unwrap_or(""), names, self.numbers(31, 8, "a coordinate")?);
        atom.charge = split_charge(&format!("X{}", self.text(79..=80))).1;
        Ok(atom.with_occupancy(self.number_or(55..=60, "the occupancy", 1.0)?).with_b_iso(self.number_or(
            61..=66,
            "B",
            0.0,
        )?))
    }
}

pub(crate) fn read(file: File<'_>, text: &str, choice: &ModelChoice) -> Result<Model> {
    let records: Vec<_> = numbered_lines(text).map(|(number, line)| Record { file, number, line }).collect();
    let (names, lines): (Vec<_>, Vec<_>) = models(records.iter().copied()).into_iter().unzip();
    if names.is_empty() {
        return Err(file.error("the file has no atoms: it is truncated, or is not a PDB, mmCIF or CIF model"));
    }
    truncation::check_last_record(&records, text)?;
    if !choice.allow_incomplete {
        truncation::check_header(&records, names.len())?;
    }
    if let Some(record) = records.iter().find(|record| record.is_shifted_atom()) {
        return Err(file.error_at(record.number, "an ATOM or HETATM record must begin in column 1"));
    }

    let header = &records[..lines[0].start() - 1];
    let members = |place: usize| &records[lines[place].start() - 1..*lines[place].end()];
    let models = Models::select(file, names, &method(header), choice)?;
    let wanted = || (0..lines.len()).filter(|&place| models.includes(place));
    let atoms = atoms(wanted().flat_map(members), file, choice)?;
    let origins_in = |model: usize| {
        let records = members(model).iter().filter(|record| record.is_atom());
        records.map(move |record| Origin { model, location: record.text(17..=17), serial: record.text(7..=11) })
    };
    let origins = wanted().flat_map(origins_in).collect();

    // Each frame of a trajectory has its own cell.
    let start = *lines[if let Wanted::One(place) = models.wanted { place } else { 0 }].start();
    let (before, after) = records.split_at(start - 1);
    let nearest = |name: &str| before.iter().rev().chain(after).find(|record| record.is(name)).copied();
    let cryst1 = nearest("CRYST1");
    let no_cell = || file.error(format!("the model has no unit cell (a CRYST1 record); {GIVE_CELL}"));
    let molecule = Macromolecule {
        file,
        atoms,
        models,
        origins,
        cell: cryst1.ok_or_else(no_cell).and_then(|record| record.cell()),
        scale: scale(["SCALE1", "SCALE2", "SCALE3"].map(nearest)),
        ncs: missing_copies(records.iter().copied())?,
    };
    let symbol = cryst1.map(|record| record.text(56..=66)).filter(|symbol| !symbol.is_empty());
    let symmetry = Symmetry { symbols: Vec::from_iter(symbol), ..Symmetry::default() };
    let here = |error| match cryst1 {
        Some(record) => file.error_at(record.number, error),
        None => file.error(error),
    };
    molecule.into_model(|cell, evidence| symmetry.crystal(cell, evidence, choice).map_err(here), choice)
}

/// The experimental method. Refinement programs often write no EXPDTA, but their remarks show that there was a crystal.
fn method(header: &[Record<'_>]) -> String {
    let lines = |name: &'static str| header.iter().filter(move |record| record.is(name)).map(|record| record.line);
    let is_of_crystal = |line: &str| {
        let words = ["R VALUE", "R-WORK", "R_WORK", "RESOLUTION RANGE", "X-RAY", "ENSEMBLE REFINEMENT"];
        !line.contains("NULL") && words.iter().any(|word| line.to_uppercase().contains(word))
    };
    // These remarks describe experiments with X-rays, neutrons and electrons.
    let has_experiment =
        ["REMARK 200", "REMARK 230", "REMARK 240"].into_iter().any(|name| lines(name).next().is_some());
    match lines("EXPDTA").collect::<String>() {
        stated if stated.is_empty() && (has_experiment || lines("REMARK   3").any(is_of_crystal)) => {
            "DIFFRACTION".into()
        }
        stated => stated + if lines("REMARK 210").next().is_some() { " NMR" } else { "" },
    }
}

fn atoms<'r>(records: impl Iterator<Item = &'r Record<'r>>, file: File<'_>, choice: &ModelChoice) -> Result<Vec<Atom>> {
    let (mut atoms, mut unnamed, mut previous) = (Vec::<Atom>::new(), Vec::new(), None::<&Record<'_>>);
    for record in records {
        if record.is_atom() {
            if record.element().is_none() {
                let (name, residue, starts_left) =
                    (record.text(13..=16), record.text(18..=20), record.raw(13..=13) != " ");
                unnamed.push(Name { index: atoms.len(), name, residue, starts_left, line: record.number });
            }
            atoms.push(record.atom()?);
            previous = Some(record);
        } else if record.is("ANISOU") {
            let is_its_atom = previous.is_some_and(|atom| atom.text(13..=27) == record.text(13..=27));
            let stray =
                || file.error_at(record.number, "an ANISOU record must follow the ATOM or HETATM record of its atom");
            let atom = atoms.last_mut().filter(|_| is_its_atom).ok_or_else(stray)?;
            set_anisotropic(atom, record.numbers(29, 7, "U times 10000")?.map(|u| u / 1e4));
        }
    }
    atom_names::assign(file, &unnamed, &mut atoms, choice)?;
    Ok(atoms)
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

fn scale(records: [Option<Record<'_>>; 3]) -> Result<Option<Scale>> {
    let mut scale = Scale { rows: [None; 3], decimals: 0, line: 0 };
    for (row, record) in scale.rows.iter_mut().zip(records).rev() {
        let Some(record) = record else { continue };
        // Some programs miss the columns, and others fill them so that no space is left between the numbers.
        let by_spaces: Vec<_> = record.raw(7..=72).split_whitespace().chain(["0"]).take(4).collect();
        let by_columns = [11..=20, 21..=30, 31..=40, 46..=55].map(|columns| record.text(columns)).to_vec();
        let parse = |fields: &[&str]| {
            let numbers: Option<Vec<_>> =
                fields.iter().map(|field| parse_number(field).filter(|x| x.is_finite())).collect();
            Some((<[f64; 4]>::try_from(numbers?).ok()?, fields[..3].iter().map(|field| decimals(field)).max()?))
        };
        let (numbers, decimals) = parse(&by_spaces).or_else(|| parse(&by_columns)).ok_or_else(|| {
            record.file.error_at(
                record.number,
                format!("a SCALE record must hold four numbers; correct it, or {CHOOSE_FRAME}"),
            )
        })?;
        (*row, scale.decimals, scale.line) = (Some(numbers), scale.decimals.max(decimals), record.number);
    }
    Ok(Some(scale).filter(|scale| scale.line > 0))
}

/// The MTRIX operations whose copies are not marked as given.
fn missing_copies<'a>(records: impl Iterator<Item = Record<'a>>) -> Result<Vec<Transform>> {
    let mut found = BTreeMap::<(usize, &str), (Record<'a>, [Option<[f64; 4]>; 3])>::new();
    for record in records.filter(|record| record.is("MTRIX") && record.text(60..=60) != "1") {
        let Some(row) = ["1", "2", "3"].iter().position(|&row| row == record.text(6..=6)) else { continue };
        let ([x, y, z], shift) = (record.numbers(11, 10, "a rotation")?, record.number(46..=55, "a translation")?);
        let serial = record.text(7..=10);
        found.entry((serial.len(), serial)).or_insert((record, [None; 3])).1[row] = Some([x, y, z, shift]);
    }
    let complete = |(record, rows): (Record<'_>, [Option<[f64; 4]>; 3])| match rows {
        [Some(x), Some(y), Some(z)] => Ok(Transform([x, y, z])),
        _ => Err(record.file.error_at(record.number, "this MTRIX operation lacks one of its three rows")),
    };
    found.into_values().map(complete).collect()
}
