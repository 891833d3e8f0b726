//! Elements, deuterium, riding displacements and anomalous terms.

use clathra::io::ModelChoice;
use clathra::xray::{Displacement, Scattering, Table};

use super::{CIF, CRYST1, assert_close, cif, load, load_with, record, species, symbol};
use crate::common::{Refusal, assert_refused};

const BOX: [f64; 6] = [10.0, 10.0, 10.0, 90.0, 90.0, 90.0];

/// Atoms along x, each with its name and residue as in columns 13 to 20.
fn named(atoms: &[(&str, f64)]) -> String {
    let line = |&(name, x): &(&str, f64)| record(&format!("{name} A"), [x, 3.0, 4.0], 1.0, "");
    CRYST1.to_owned() + &atoms.iter().map(line).collect::<String>()
}

fn elements(model: clathra::Result<clathra::io::Model>) -> String {
    model.unwrap().atoms.iter().map(|atom| atom.element.as_str()).collect::<Vec<_>>().join(" ")
}

#[test]
fn names_give_elements_by_residue_bonds_and_columns() {
    for (atoms, expected) in [
        (&[("CA   HIE", 1.0), ("NE2  HIE", 5.0), ("HG   CYX", 9.0), ("CD   PRO", 13.0)][..], "C N H C"),
        (
            &[(" SE  MSE", 1.0), (" CE  MSE", 3.0), (" FE  HEM", 5.0), ("NA   HEM", 7.0), (" CAA HEM", 9.0)],
            "Se C Fe N C",
        ),
        (
            &[(" Na+ Na+", 1.0), (" CL  CL-", 4.0), (" CA   CA", 7.0), (" SOD SOD", 10.0), (" NI  3NI", 13.0)],
            "Na Cl Ca Na Ni",
        ),
        // Residues that no table has.
        (
            &[("CA   XYZ", 1.0), ("CD   XYZ", 2.5), ("HG   XYZ", 3.6), ("HG21 XYZ", 9.0), ("1HG2 XYZ", 12.0)],
            "C C H H H",
        ),
        (
            &[(" C1  XYZ", 1.0), ("HG   XYZ", 3.1), (" PB  XYZ", 6.0), (" O1B XYZ", 7.5), ("CU   XYZ", 9.0)],
            "C Hg P O Cu",
        ),
        (
            &[(" CL1 XYZ", 1.0), (" C1  XYZ", 2.75), (" FE1 XYZ", 4.1), (" CA  SEP", 9.0), (" UNK UNX", 12.0)],
            "Cl C F C X",
        ),
        // The column of a two-letter element holds, however short its bond.
        (
            &[("OS   XYZ", 1.0), (" O1  XYZ", 2.6), ("NB   XYZ", 4.2), ("BE   BEF", 7.0), (" F1  BEF", 8.4)],
            "Os O Nb Be F",
        ),
        (
            &[(" OW  SOL", 1.0), ("NA   SOL", 4.0), ("CL   LCP", 7.0), (" O1  LCP", 8.44), ("CL1  UNK", 12.0)],
            "O Na Cl O Cl",
        ),
        // Where all names start in one column, a bond that is too long for the light element shows the heavy one.
        (&[("OS   XYZ", 1.0), ("O1   XYZ", 2.7), ("BE   BEF", 7.0), ("F1   BEF", 8.55)], "Os O Be F"),
        (&[("AS   CAS", 1.0), (" CE1 CAS", 2.95), (" NB  CLA", 6.0), (" C1B CLA", 9.0)], "As C N C"),
        (&[("AC5* NAD", 1.0), ("AO5* NAD", 3.0), ("NC5* NAD", 5.0), ("NP   NAD", 7.0), (" O3  NAD", 9.0)], "C O C P O"),
    ] {
        assert_eq!(elements(load(named(atoms))), expected, "{atoms:?}");
    }
    let oxygens = [[5.83, 5.83, 5.83], [4.17, 4.17, 5.83], [4.17, 5.83, 4.17], [5.83, 4.17, 4.17]];
    let oxygens = oxygens.map(|at| record("O1   LCP A", at, 1.0, "")).concat();
    assert_eq!(elements(load(format!("{CRYST1}{}{oxygens}", record("CL   LCP A", [5.0; 3], 1.0, "")))), "Cl O O O O");
    let open = named(&[("N    ALA", 1.0), ("CD   XYZ", 5.0)]);
    assert_refused(load(&open), Refusal::Parse, &["input:3:", "`CD` in XYZ", "--element XYZ:CD=CD"]);
    assert_eq!(elements(load_with(&open, ModelChoice::default().element("XYZ:CD", "Cd"))), "N Cd");
    assert_eq!(elements(load_with(&open, ModelChoice::default().element("cd", "C"))), "N C");
}

#[test]
fn labels_give_elements_by_formula_and_bonds() {
    let read = |items: &str, rows| load(cif(BOX, &(symbol("P -1") + items), "occupancy", rows));
    let rows = "O1 .1 .1 .1 1; HO1 .9 .9 .805 1; CA1 .1 .24 .1 1; CA2 .34 .1 .1 1; SI1 .1 .1 .94 1";
    assert_eq!(elements(read("", rows)), "O H C Ca Si");
    assert_eq!(elements(read("_chemical_formula_sum 'H2 O'", "W1 .1 .1 .1 1; Ho1 .1 .1 .195 1")), "O H");
    assert_eq!(elements(read("_chemical_formula_sum 'O3 W'", "W1 .1 .1 .1 1")), "W");
    assert_eq!(elements(read("", "O2 .1 .1 .1 1; H2O .1 .1 .195 1; H2O1 .4 .4 .4 1; HOH2 .4 .1 .4 1")), "O H O O");
    assert_eq!(elements(read("", "7Li .1 .1 .1 1; 11B2 .4 .4 .4 1; 6Li+ .4 .1 .4 1")), "7Li 11B 6Li");
    assert_refused(read("", "O1 .1 .1 .1 .5; NA1 .1 .1 .2 .5"), Refusal::Parse, &["`NA1` may be N or Na", "--element"]);
    assert_eq!(
        elements(load_with(&CIF.replace("'H O Zn'", "?"), ModelChoice::default().element("HO1", "D"))),
        "Zn O D"
    );
}

#[test]
fn types_of_waters_hydroxyls_and_isotopes_have_their_element() {
    for (written, element) in [
        ("Ow", "O"),
        ("OH-", "O"),
        ("H2O", "O"),
        ("Wat", "O"),
        ("NH4+", "N"),
        ("7Li", "Li"),
        ("11B3+", "B"),
        ("Hw", "H"),
        ("Cval", "C"),
        ("Siv", "Si"),
        ("CO3+", "Co"),
        ("Co3", "Co"),
    ] {
        let model = load(cif(BOX, &symbol("P 1"), "type_symbol", &format!("A1 0 0 0 {written}"))).unwrap();
        let (table, atom) = (Scattering::default(), &model.atoms[0]);
        assert_eq!(
            table.form_factor(&atom.element, atom.charge).unwrap(),
            table.form_factor(element, 0).unwrap(),
            "{written}"
        );
    }
}

#[test]
fn a_type_that_may_be_an_oxyanion_needs_the_formula_or_a_choice() {
    let file = |items: &str, name: &str| cif(BOX, &(symbol("P 1") + items), "type_symbol", &format!("A1 0 0 0 {name}"));
    for name in ["CO3", "CO32-", "PO4"] {
        assert_refused(load(file("", name)), Refusal::Parse, &[name, "group of atoms", "--element A1="]);
    }
    assert_eq!(elements(load(file("_chemical_formula_sum 'Co O'", "CO3"))), "Co");
    assert_eq!(elements(load_with(&file("", "CO3"), ModelChoice::default().element("A1", "C"))), "C");
}

#[test]
fn a_deuterium_fraction_splits_a_hydrogen() {
    let file = |fraction: &str| {
        let tags = ["type_symbol", "Cartn_x", "Cartn_y", "Cartn_z", "occupancy", "ccp4_deuterium_fraction"];
        let start = "data_x _cell.length_a 9 _cell.length_b 9 _cell.length_c 9 _symmetry.space_group_name_H-M P1";
        let tags = tags.map(|tag| format!("_atom_site.{tag} ")).concat();
        load(format!("{start} loop_ {tags}\nN 1 1 1 1 0 H 2 1 1 0.5 {fraction} H 1 2 1 1 1 H 1 1 2 1 . D 0 1 1 1 0\n"))
    };
    let model = file("0.75").unwrap();
    assert_eq!(species(&model), ["N", "H", "D", "H", "D", "D"].map(|element| (element, 0)));
    assert_eq!(
        (model.atoms[1].occupancy, model.atoms[5].occupancy, model.atoms[5].site),
        (0.125, 0.375, model.atoms[1].site)
    );
    assert_refused(file("75"), Refusal::Parse, &["deuterium fraction", "75"]);
}

#[test]
fn a_riding_atom_takes_a_multiple_of_its_parents_u() {
    let last_u = |column, rows: &str| {
        let tensor = "loop_ _atom_site_aniso_label _atom_site_aniso_U_11 _atom_site_aniso_U_22 _atom_site_aniso_U_33
            _atom_site_aniso_U_12 _atom_site_aniso_U_13 _atom_site_aniso_U_23 C1 0.01 0.02 0.06 0.005 0 0";
        let model = load(cif(BOX, &(symbol("P -1") + tensor), column, &format!("C1 .1 .1 .1 ?; {rows}")))?;
        let Some(Displacement::Isotropic(u)) = model.atoms.last().map(|atom| atom.displacement) else { panic!() };
        Ok(u)
    };
    let (u, b) = ("U_iso_or_equiv", "B_iso_or_equiv");
    for (column, rows, expected) in [
        (u, "H1 .1 .1 .2 -1.2", 0.036),
        (u, "H1 .1 .1 .2 -1.5; H2 .1 .2 .1 -1.5", 0.045),
        (u, "O1 .4 .4 .4 0.05; H1 .9 .9 .8 -1.2", 0.036),
        (u, "O1 .4 .4 .4 0.05; H1 .4 .4 .49 -1.5", 0.075),
        (b, "H1 .1 .1 .2 -1.2", 0.036),
        (u, "H1 .1 .1 .2 -0.004", -0.004),
    ] {
        assert_close(&[last_u(column, rows).unwrap()], &[expected]);
    }
    assert_refused::<f64>(last_u(u, "H1 .4 .4 .4 -1.2"), Refusal::Parse, &["`H1`", "-1.2", "riding"]);
}

#[test]
fn the_files_anomalous_terms_are_applied_on_request() {
    let tags = "loop_ _atom_type_symbol _atom_type_scat_dispersion_real _atom_type_scat_dispersion_imag";
    let terms = |rows: &str, table: Table| load(format!("{CIF}{tags} {rows}\n")).unwrap().anomalous_scattering(table);
    let expected = Scattering::new(Table::Wk95).anomalous("Zn", -1.5, 0.68).anomalous("O", 0.05, 0.0);
    assert_eq!(terms("Zn2+ -1.5(1) 0.68 O 0.05 ? H ? ?", Table::Wk95).unwrap(), expected);
    let by_ion = Scattering::default().anomalous("Fe2+", -7.0, 3.0).anomalous("Fe3+", -6.0, 0.5);
    assert_eq!(terms("Fe2+ -7 3 Fe3+ -6 0.5", Table::It92).unwrap(), by_ion);
    assert_refused(terms("Zn -1,5 0.68", Table::It92), Refusal::InvalidInput, &["input:32:", "-1,5"]);
    assert_refused(terms("Zn -1.5 0.68", Table::Neutron), Refusal::InvalidInput, &["X-rays"]);
    assert_refused(load(CIF).unwrap().anomalous_scattering(Table::It92), Refusal::InvalidInput, &["no f' and f''"]);
}
