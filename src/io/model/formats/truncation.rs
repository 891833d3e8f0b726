//! Signs that a model file was cut short.
//!
//! People delete atoms and keep the header, so a count that is too high shows a cut only if the atoms also end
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

/// Refuses a PDB file that has lost the end of its last chain, though it has its closing records. Its MASTER record
/// then counts more atoms and more TER records than there are. Deleting waters, ligands or whole chains leaves the last
/// TER.
fn check_master(records: &[Record<'_>], last_atom: usize) -> Result<()> {
    let Some(master) = records.iter().position(|record| record.is("MASTER")) else { return Ok(()) };
    let [atoms, chain_ends] = [51..=55, 56..=60].map(|columns| records[master].text(columns).parse().unwrap_or(0));
    let count = |records: &[Record<'_>], name| records.iter().filter(|record| record.is(name)).count();
    let listed = records.iter().filter(|record| record.is_atom()).count();
    let last_chain = records.iter().rposition(|record| record.is("ATOM")).unwrap_or(last_atom);
    let is_cut_off = match master > last_atom {
        true => {
            last_chain == last_atom && chain_ends > count(records, "TER") && count(&records[last_atom..], "TER") == 0
        }
        false => count(&records[last_atom..], "END") == 0,
    };
    if atoms > listed && is_cut_off {
        let message = format!("the file is truncated: it has only {listed} of the {atoms} atoms of MASTER; {REMEDY}");
        return Err(records[last_atom].file.error_at(records[last_atom].number, message));
    }
    Ok(())
}

/// Refuses a PDB file that has no closing records, and fewer models, atoms or chains than it announces.
pub(crate) fn check_header(records: &[Record<'_>], models: usize) -> Result<()> {
    let (Some(first), Some(last)) =
        (records.iter().position(Record::is_atom), records.iter().rposition(Record::is_atom))
    else {
        return Ok(());
    };
    check_master(records, last)?;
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
    let last_of = |name: &str| records.iter().rposition(|record| record.is(name));
    let announced =
        header.iter().find(|record| record.is("NUMMDL")).and_then(|record| record.text(7..=14).parse().ok());
    if let Some(announced) = announced.filter(|&announced: &usize| announced > models) {
        return cut(format!("only {models} of the {announced} models of NUMMDL"));
    } else if trailer.iter().any(|record| record.is("ENDMDL")) {
        return Ok(());
    } else if last_of("ENDMDL").is_some_and(|end| last_of("MODEL ") > Some(end)) {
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
        // The wwPDB closes each loop with a line of `#`.
        let is_deposited = block.column("_pdbx_database_status_status_code").is_some() && text.contains("\n# \nloop_");
        let atoms = block.column("_atom_site_id").map_or(0, Column::len);
        let is_open = is_deposited && last.len() < atoms;
        is_open.then(|| "its list of anisotropic U is not closed".into()).or_else(|| unfinished_chain(block))
    } else if tag.starts_with("_atom_site_aniso_") {
        let digits = |column: &Column<'_>| column.text(last.len() - 1).map(decimals);
        let first = ["u", "b", "beta"].iter().find_map(|name| block.column(&format!("_atom_site_aniso_{name}_11")));
        let ends_short =
            text.ends_with(|c: char| c.is_ascii_digit() || c == '.') && digits(last) < first.and_then(digits);
        missing_displacement(block, ends_short)
    } else {
        missing_atoms(block, last.len())
    };
    fault.map_or(Ok(()), |fault| Err(last.error(last.len() - 1, format!("the file is truncated: {fault}; {REMEDY}"))))
}

/// Whether a program padded the column's numbers with zeros to one length, which the last one falls short of.
fn has_lost_digits(column: &Column<'_>) -> bool {
    let texts: Vec<_> = column.texts().collect();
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

/// In small-molecule CIF: the first atom after the last one with an anisotropic U that should have one too. Either the
/// file says so, or all atoms before it have one and there is a second sign: its isotropic U is left open, or the file
/// `ends_short`, in a number with fewer decimals than the first of its row.
fn missing_displacement(block: &Block<'_>, ends_short: bool) -> Option<String> {
    let labels = block.column("_atom_site_label")?;
    let listed: HashSet<_> = block.column("_atom_site_aniso_label")?.texts().map(str::to_lowercase).collect();
    let is_listed = |&row: &usize| labels.text(row).is_some_and(|label| listed.contains(&label.to_lowercase()));
    let is_heavy = |&row: &usize| !labels.text(row).is_some_and(|label| label.starts_with(['H', 'D']));
    let last = (0..labels.len()).rfind(is_listed)?;
    let row = match block.first_of(&["_atom_site_adp_type", "_atom_site_thermal_displace_type"]) {
        Some(kinds) => (last + 1..labels.len())
            .find(|&row| kinds.text(row).is_some_and(|kind| kind.to_lowercase().ends_with("ani"))),
        None => {
            let isotropic = ["u", "b"].map(|letter| block.column(&format!("_atom_site_{letter}_iso_or_equiv")));
            let has_none =
                |&row: &usize| isotropic.iter().flatten().map(|column| column.field(row).is_none()).min() == Some(true);
            let is_dense = (0..last).filter(is_heavy).all(|row| is_listed(&row));
            (last + 1..labels.len()).find(is_heavy).filter(|row| is_dense && (ends_short || has_none(row)))
        }
    }?;
    Some(format!("`{}` is anisotropic, but the list of U ends before it", labels.text(row)?))
}

/// In mmCIF: the chain in which the anisotropic U stop, if all its atoms up to there have one, hydrogens aside.
fn unfinished_chain(block: &Block<'_>) -> Option<String> {
    let column = |name: &str| block.column(&format!("_atom_site_{name}"));
    let (ids, chains, elements) = (column("id")?, column("label_asym_id")?, column("type_symbol")?);
    let listed: HashSet<_> = column("anisotrop_id")?.texts().collect();
    let is_listed = |row: &usize| ids.text(*row).is_some_and(|id| listed.contains(id));
    let last = (0..ids.len()).rfind(is_listed)?;
    let is_water = |row: usize| column("label_comp_id").is_some_and(|residues| residues.text(row) == Some("HOH"));
    let counts = |&row: &usize| chains.text(row) == chains.text(last) && !matches!(elements.text(row), Some("H" | "D"));
    let is_cut = listed.len() > 1
        && (0..last).filter(counts).all(|row| is_listed(&row))
        && (last + 1..ids.len()).find(counts).is_some_and(|row| !is_water(row));
    is_cut.then(|| format!("its list of anisotropic U ends within chain {}", chains.text(last).unwrap_or("?")))
}

/// In mmCIF: atoms or chains that the header announces and the file lacks.
fn missing_atoms(block: &Block<'_>, listed: usize) -> Option<String> {
    let announced = block.column("_refine_hist_number_atoms_total").and_then(|column| column.number(0).ok()?);
    if let Some(announced) = announced.filter(|&announced| announced > listed as f64) {
        return Some(format!("it has only {listed} of the {announced} atoms of _refine_hist"));
    }
    let present: HashSet<_> = block.column("_atom_site_label_asym_id")?.texts().collect();
    let chain = block.column("_struct_asym_id")?.texts().find(|chain| !present.contains(chain))?;
    Some(format!("it has no atoms of chain {chain} of _struct_asym"))
}
