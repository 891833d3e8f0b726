//! Signs that a model file was cut short.
//!
//! People delete atoms and keep the header, so a count that is too high shows a cut only in a file that also ends
//! abruptly. An abrupt end alone shows none either: many programs write no `END`, and typed files lack a last line end.

use std::collections::HashSet;

use super::pdb_record::Record;
use crate::Result;
use crate::io::cif::block::{Block, Column};
use crate::io::model::geometry::frame::decimals;

const REMEDY: &str = "get the whole file, or read what there is (--allow-incomplete, ModelChoice::allow_incomplete)";

/// Refuses a PDB file whose last line is part of an atom's record.
pub(crate) fn check_last_record(records: &[Record<'_>], text: &str) -> Result<()> {
    let Some(end) = records.iter().rposition(|record| !record.line.trim().is_empty()) else { return Ok(()) };
    let (last, is_open) = (records[end], !text.ends_with('\n') && end + 1 == records.len());
    let is_cut = if last.is_atom() {
        let others = records[..end].iter().filter(|record| record.is_atom());
        let shortest = others.map(|record| record.line.trim_end().len()).min().unwrap_or(0);
        // A whole line may lack the element in column 78, but not the B in column 66 that all others have.
        last.line.len() < shortest.min(if is_open { 78 } else { 66 })
    } else {
        is_open && ["ATOM", "HETATM", "ANISOU"].iter().any(|name| name.starts_with(last.line))
    };
    match is_cut {
        true => Err(last.file.error_at(last.number, "the file is truncated: it ends in the middle of this line")),
        false => Ok(()),
    }
}

/// Refuses a PDB file that has no closing records, and fewer models, atoms or chains than it announces.
pub(crate) fn check_header(records: &[Record<'_>], models: usize) -> Result<()> {
    let (Some(first), Some(last)) =
        (records.iter().position(Record::is_atom), records.iter().rposition(Record::is_atom))
    else {
        return Ok(());
    };
    let (header, trailer) = (&records[..first], &records[last..]);
    if trailer
        .iter()
        .any(|record| record.is("MASTER") || record.is("CONECT") || record.is("END") && !record.is("ENDMDL"))
    {
        return Ok(());
    }
    let cut = |fault: String| {
        Err(trailer[0]
            .file
            .error_at(trailer[0].number, format!("the file is truncated: it has no END, and {fault}; {REMEDY}")))
    };
    let announced =
        header.iter().find(|record| record.is("NUMMDL")).and_then(|record| record.text(7..=14).parse().ok());
    if let Some(announced) = announced.filter(|&announced: &usize| announced > models) {
        return cut(format!("only {models} of the {announced} models of NUMMDL"));
    } else if trailer.iter().any(|record| record.is("ENDMDL")) {
        return Ok(());
    } else if records.iter().any(|record| record.is("ENDMDL"))
        && records.iter().filter(|record| record.is("MODEL ")).count() > 1
    {
        return cut("its last model has no ENDMDL".into());
    }

    let atoms = || records.iter().filter(|record| record.is_atom());
    let count = |kind: &str| {
        let mut remarks = header.iter().filter(|record| record.is("REMARK   3"));
        remarks.find_map(|record| {
            record.text(11..=80).strip_prefix(kind)?.trim().strip_prefix(':')?.trim().parse::<usize>().ok()
        })
    };
    let kinds = ["PROTEIN ATOMS", "NUCLEIC ACID ATOMS", "HETEROGEN ATOMS", "SOLVENT ATOMS"];
    let announced =
        count("ALL ATOMS").unwrap_or_else(|| kinds.into_iter().filter_map(count).fold(0, usize::saturating_add));
    if announced > atoms().count() {
        return cut(format!("only {} of the {announced} atoms of REMARK 3", atoms().count()));
    }
    let chains: HashSet<_> = atoms().map(|record| record.text(22..=22)).collect();
    let mut announced = header.iter().filter(|record| record.is("SEQRES")).map(|record| record.text(12..=12));
    announced
        .find(|chain| !chains.contains(chain))
        .map_or(Ok(()), |chain| cut(format!("no atoms of chain {chain} of SEQRES")))
}

/// Refuses a CIF block that ends with a row of atoms or of anisotropic U, and lacks some.
pub(crate) fn check_cif(block: &Block<'_>, text: &str) -> Result<()> {
    let Some((tag, last)) = block.last_column(text).filter(|(tag, _)| tag.starts_with("_atom_site_")) else {
        return Ok(());
    };
    let fault = if !text.ends_with(char::is_whitespace) && has_lost_digits(last) {
        Some("its last number has fewer digits than all above it".into())
    } else if tag.starts_with("_atom_site_anisotrop_") {
        // The wwPDB closes each list with a line of `#`.
        let is_deposited = block.column("_pdbx_database_status_status_code").is_some() && text.contains("\n# \nloop_");
        let atoms = block.column("_atom_site_id").map_or(0, Column::len);
        (is_deposited && last.len() < atoms).then(|| "its list of anisotropic U is not closed".into())
    } else if tag.starts_with("_atom_site_aniso_") {
        missing_displacement(block)
    } else {
        missing_atoms(block, last.len())
    };
    fault.map_or(Ok(()), |fault| Err(last.error(last.len() - 1, format!("the file is truncated: {fault}; {REMEDY}"))))
}

/// Whether a program padded the column's numbers with zeros to one length, which the last one falls short of.
fn has_lost_digits(column: &Column<'_>) -> bool {
    let texts: Vec<_> = (0..column.len()).filter_map(|row| column.text(row)).collect();
    let Some((last, others)) =
        texts.split_last().filter(|_| column.number(column.len() - 1).is_ok_and(|n| n.is_some()))
    else {
        return false;
    };
    others.len() >= 5
        && !last.ends_with(')')
        && others.iter().all(|text| decimals(text) == decimals(others[0]))
        && others.iter().any(|text| text.ends_with('0'))
        && decimals(last) < decimals(others[0])
}

fn texts<'a>(column: &Column<'a>) -> impl Iterator<Item = &'a str> {
    (0..column.len()).filter_map(|row| column.text(row))
}

/// The first atom after the last one with an anisotropic U that is said to have one too.
fn missing_displacement(block: &Block<'_>) -> Option<String> {
    let kinds = block.first_of(&["_atom_site_adp_type", "_atom_site_thermal_displace_type"])?;
    let labels = block.column("_atom_site_label")?;
    let listed: HashSet<_> = texts(block.column("_atom_site_aniso_label")?).map(str::to_lowercase).collect();
    let is_listed = |&row: &usize| labels.text(row).is_some_and(|label| listed.contains(&label.to_lowercase()));
    let is_anisotropic = |&row: &usize| kinds.text(row).is_some_and(|kind| kind.to_lowercase().ends_with("ani"));
    let row = ((0..labels.len()).rfind(is_listed)? + 1..labels.len()).find(is_anisotropic)?;
    Some(format!("`{}` is anisotropic, but the list of U ends before it", labels.text(row)?))
}

fn missing_atoms(block: &Block<'_>, listed: usize) -> Option<String> {
    let announced = block.column("_refine_hist_number_atoms_total").and_then(|column| column.number(0).ok()?);
    if let Some(announced) = announced.filter(|&announced| announced > listed as f64) {
        return Some(format!("it has only {listed} of the {announced} atoms of _refine_hist"));
    }
    let present: HashSet<_> = texts(block.column("_atom_site_label_asym_id")?).collect();
    let chain = texts(block.column("_struct_asym_id")?).find(|chain| !present.contains(chain))?;
    Some(format!("it has no atoms of chain {chain} of _struct_asym"))
}
