//! Files that were cut, and files that only look so.

use clathra::io::ModelChoice;

use super::{CIF, CRYST1, MMCIF, cif, load, load_with, residue, symbol};
use crate::common::{Refusal, assert_refused};

#[track_caller]
fn assert_cut(text: &str, cause: &str) {
    assert_refused(load(text), Refusal::Parse, &["truncated", cause, "--allow-incomplete"]);
    assert!(load_with(text, ModelChoice::default().allow_incomplete(true)).is_ok());
}

#[test]
fn a_pdb_file_that_ends_before_what_it_announces_is_cut() {
    let atoms = residue('A', 1.0, |at| at);
    for (header, body, cause) in [
        (
            "REMARK   3   PROTEIN ATOMS            : 4\nREMARK   3   SOLVENT ATOMS            : 2\n",
            atoms.clone(),
            "4 of the 6 atoms",
        ),
        ("SEQRES   1 A    1  GLY\nSEQRES   1 B    1  GLY\n", atoms.clone(), "chain B"),
        ("NUMMDL    3\n", format!("MODEL        1\n{atoms}ENDMDL\n"), "1 of the 3 models"),
        ("", format!("MODEL        1\n{atoms}ENDMDL\nMODEL        2\n{atoms}"), "ENDMDL"),
    ] {
        assert_cut(&format!("{header}{CRYST1}{body}"), cause);
        // Atoms were deleted on purpose, and the counts left as they were.
        for end in ["END", "MASTER        0    0    0    0    0    0    0    0  900    0    0    0\n"] {
            assert_eq!(load(format!("{header}{CRYST1}{body}{end}")).unwrap().atoms.len(), 4);
        }
    }
    let master = "MASTER        0    0    0    0    0    0    0    0  900    1    0    0\n";
    assert_cut(&format!("{CRYST1}{atoms}{master}END\n"), "4 of the 900 atoms");
    assert_cut(&format!("{master}{CRYST1}{atoms}"), "4 of the 900 atoms");
    assert_eq!(load(format!("{CRYST1}{atoms}TER\n{master}END\n")).unwrap().atoms.len(), 4);
    let whole = format!("REMARK   3   PROTEIN ATOMS            : 4\n{CRYST1}{atoms}");
    for text in [&whole, whole.trim_end(), &format!("{whole}TER"), &format!("{whole}REMARK typed")] {
        assert_eq!(load(text).unwrap().atoms.len(), 4);
    }
    let without_b = &whole[..whole.rfind("  1.00 20.00").unwrap()];
    for text in [without_b, &format!("{without_b}\n"), &format!("{whole}HETA"), &whole[..whole.len() - 2]] {
        assert_refused(load(text), Refusal::Parse, &["truncated", "middle of this line"]);
    }
}

#[test]
fn anisotropic_u_that_stop_within_a_chain_are_cut() {
    let file = |third: &str| {
        let sites = ["id", "type_symbol", "label_comp_id", "label_asym_id", "Cartn_x", "Cartn_y", "Cartn_z"];
        let tensor = ["id", "U[1][1]", "U[2][2]", "U[3][3]", "U[1][2]", "U[1][3]", "U[2][3]"];
        format!(
            "data_x _cell.length_a 9 _cell.length_b 9 _cell.length_c 9 _symmetry.space_group_name_H-M P1
            loop_ {}1 N GLY A 1 1 1 2 C GLY A 2 2 1 3 {third} 3 3 1 loop_ {}1 .1 .1 .1 0 0 0 2 .1 .1 .1 0 0 0\n",
            sites.map(|tag| format!("_atom_site.{tag} ")).concat(),
            tensor.map(|tag| format!("_atom_site_anisotrop.{tag} ")).concat()
        )
    };
    assert_cut(&file("C GLY A"), "within chain A");
    for third in ["H GLY A", "C GLY B", "O HOH A"] {
        assert_eq!(load(file(third)).unwrap().atoms.len(), 3);
    }
}

#[test]
fn a_cif_file_that_ends_within_its_atoms_is_cut() {
    let atoms = &MMCIF[..MMCIF.find("_atom_site_anisotrop").unwrap()];
    for (item, cause) in
        [("_refine_hist.number_atoms_total 9", "5 of the 9 atoms"), ("loop_ _struct_asym.id A B", "chain B")]
    {
        let text = atoms.replacen("_cell", &format!("{item}\n_cell"), 1);
        assert_cut(&text, cause);
        assert_eq!(load(format!("{text}#\n")).unwrap(), load(atoms).unwrap());
    }
    let deposited = MMCIF.replacen("loop_", "_pdbx_database_status.status_code REL\n# \nloop_", 1);
    assert_cut(&deposited, "not closed");
    assert_eq!(load(format!("{deposited}# \n")).unwrap(), load(MMCIF).unwrap());

    let cell = [10.0, 10.0, 10.0, 90.0, 90.0, 90.0];
    let tensors = &CIF[CIF.rfind("loop_").unwrap()..];
    let kinds =
        |second: &str| cif(cell, &symbol("P 1"), "adp_type", &format!("Zn1 0 0 0 Uani; O1 .2 0 0 {second}")) + tensors;
    assert_cut(&kinds("Uani"), "`O1` is anisotropic");
    assert!(load(kinds("Uiso")).is_ok());
    let untyped =
        |u: &str| cif(cell, &symbol("P 1"), "U_iso_or_equiv", &format!("Zn1 0 0 0 ?; O1 .2 0 0 {u}")) + tensors;
    assert_cut(&untyped("?"), "`O1` is anisotropic");
    assert_cut(untyped("0.02").trim_end_matches("5\n"), "`O1` is anisotropic");
    assert!(load(untyped("0.02")).is_ok());
    assert_refused(load(kinds("Uiso").replacen("Zn1 0 0 0 Uani\n", "", 1)), Refusal::Parse, &["`Zn1`", "truncated"]);
    assert_refused(load(&CIF[..CIF.rfind("loop_").unwrap() + 6]), Refusal::Parse, &["truncated", "start of a loop"]);

    let rows: Vec<_> = (1..8).map(|n| format!("C{n} 0.{n} 0.1 0.2 0.0{n}{}0", n + 1)).collect();
    let padded = cif(cell, &symbol("P 1"), "U_iso_or_equiv", &rows.join("; "));
    assert_eq!(load(padded.trim_end()).unwrap(), load(&padded).unwrap());
    assert_cut(&padded[..padded.len() - 3], "fewer digits");
    assert!(load(cif(cell, &symbol("P 1"), "U_iso_or_equiv", "C1 0 0 0 0.025; C2 .2 0 0 0.03").trim_end()).is_ok());
}
