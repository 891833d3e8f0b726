//! PDB, mmCIF and small-molecule CIF.

mod atoms;
mod frames;
mod symmetry;
mod truncation;
mod weights;

use std::f64::consts::PI;

use clathra::io::{self, Model, ModelChoice};
use clathra::xray::Displacement;

use crate::common::{Refusal, assert_refused};
use crate::{encodings, read};

const PDB: &str = include_str!("samples/peptide.pdb");
const MMCIF: &str = include_str!("samples/peptide.cif");
const CIF: &str = include_str!("samples/oxide.cif");

fn load(content: impl AsRef<[u8]>) -> clathra::Result<Model> {
    read(content, |path| io::read_model(path))
}

fn load_with(content: &str, choice: ModelChoice) -> clathra::Result<Model> {
    read(content, |path| choice.read(path))
}

/// A small-molecule CIF file. `columns` are those after the label and the coordinates, without `_atom_site_`.
fn cif(cell: [f64; 6], items: &str, columns: &str, rows: &str) -> String {
    let names = ["length_a", "length_b", "length_c", "angle_alpha", "angle_beta", "angle_gamma"];
    let cell: String = names.iter().zip(cell).map(|(name, value)| format!("_cell_{name} {value}\n")).collect();
    let columns = format!("label fract_x fract_y fract_z {columns}");
    let tags: String = columns.split_whitespace().map(|name| format!("_atom_site_{name}\n")).collect();
    format!("data_x\n{cell}{items}\nloop_\n{tags}{}\n", rows.replace("; ", "\n"))
}

fn symbol(name: &str) -> String {
    format!("_symmetry_space_group_name_H-M '{name}'\n")
}

fn formula(sum: &str, z: usize) -> String {
    format!("_chemical_formula_sum '{sum}'\n_cell_formula_units_Z {z}\n")
}

/// An ATOM record. `name` fills columns 13 to 22: the atom's name, its residue and its chain.
fn record(name: &str, [x, y, z]: [f64; 3], occupancy: f64, element: &str) -> String {
    format!("ATOM      1 {name:10}   1    {x:8.3}{y:8.3}{z:8.3}{occupancy:6.2} 20.00          {element:>2}\n")
}

const CRYST1: &str = "CRYST1   20.000   30.000   40.000  90.00  90.00  90.00 P 1 2 1\n";

/// Four atoms of a residue, each moved by `place`.
fn residue(chain: char, occupancy: f64, place: impl Fn([f64; 3]) -> [f64; 3]) -> String {
    let atoms = [("N", [2.1, 3.4, 4.2]), ("CA", [3.5, 3.7, 4.5]), ("C", [4.3, 2.4, 4.7]), ("O", [3.8, 1.3, 4.5])];
    atoms.map(|(name, at)| record(&format!(" {name:3} GLY {chain}"), place(at), occupancy, &name[..1])).concat()
}

/// How many atoms of an element the unit cell holds.
fn in_cell(model: &Model, element: &str) -> f64 {
    let operations = model.crystal.space_group().operations().len() as f64;
    let atoms = model.atoms.iter().zip(model.crystal.site_orders(&model.atoms));
    let count =
        atoms.filter(|(atom, _)| atom.element == element).map(|(atom, n)| atom.occupancy * operations / n as f64);
    (count.sum::<f64>() * 1e6).round() / 1e6
}

#[track_caller]
fn assert_close(found: &[f64], expected: &[f64]) {
    assert!(
        found.iter().zip(expected).all(|(found, expected)| (found - expected).abs() < 1e-12),
        "{found:?} for {expected:?}"
    );
}

#[track_caller]
fn assert_anisotropic(found: Displacement, expected: [f64; 6]) {
    let Displacement::Anisotropic(found) = found else { panic!("{found:?} is not anisotropic") };
    assert_close(&found, &expected);
}

fn species(model: &Model) -> Vec<(&str, i32)> {
    model.atoms.iter().map(|atom| (atom.element.as_str(), atom.charge)).collect()
}

#[test]
fn pdb_and_mmcif_give_the_same_atoms_and_their_ncs_copies() {
    for model in [load(PDB).unwrap(), load(MMCIF).unwrap()] {
        let (cell, atoms) = (model.crystal.cell(), &model.atoms);
        assert_eq!((model.crystal.space_group().number(), cell.angles()[1]), (Some(4), 110.0));
        assert_eq!(species(&model), [("C", 0), ("H", 0), ("Ca", 2), ("Se", 0)].repeat(2));
        assert_close(&cell.to_cartesian(atoms[1].site), &[-4.5, 0.25, 10.125]);
        assert_close(&cell.to_cartesian(atoms[5].site), &[4.75, -4.5, 11.125]);
        assert_anisotropic(atoms[0].displacement, [0.1, 0.2, 0.3, 0.01, 0.02, 0.03]);
        assert_anisotropic(atoms[4].displacement, [0.2, 0.1, 0.3, -0.01, -0.03, 0.02]);
        assert!(
            matches!(atoms[2].displacement, Displacement::Isotropic(u) if (8.0 * PI * PI * u - 15.0).abs() < 1e-12)
        );
        assert_eq!(
            (atoms[2].occupancy, atoms[2].occupancy_is_reduced, atoms[2].label.as_str()),
            (0.75, true, "CA CA A 101")
        );
    }
}

#[test]
fn a_small_molecule_has_fractional_sites_and_u_along_reciprocal_axes() {
    let model = load(CIF).unwrap();
    assert_eq!(
        (model.crystal.space_group().number(), species(&model)),
        (Some(186), vec![("Zn", 0), ("O", 0), ("H", 0)])
    );
    let [zinc, oxygen, hydrogen] = &model.atoms[..] else { panic!() };
    // U11 = U22 = 2 U12 is a circle in the hexagonal plane.
    assert_anisotropic(zinc.displacement, [0.01, 0.01, 0.04, 0.0, 0.0, 0.0]);
    assert_eq!((zinc.occupancy, zinc.occupancy_is_reduced, model.crystal.site_order(zinc.site)), (1.0, false, 6));
    assert_eq!((oxygen.site[2], oxygen.occupancy, oxygen.displacement), (0.382, 0.9, Displacement::Isotropic(0.015)));
    assert_eq!(hydrogen.displacement, Displacement::Isotropic(0.0));

    let in_b = load(CIF.replace("_U_", "_B_")).unwrap();
    assert_anisotropic(in_b.atoms[0].displacement, [0.01, 0.01, 0.04, 0.0, 0.0, 0.0].map(|b| b / (8.0 * PI * PI)));
    assert_eq!(species(&load(CIF.replace("'H O Zn'", "'Ho O Zn'")).unwrap())[2], ("Ho", 0));
}

#[test]
fn elements_come_from_the_type_symbol_or_the_label_and_dummies_are_left_out() {
    let start = &CIF[..CIF.find("loop_").unwrap()].replace("'H O Zn'", "'C H N O'");
    let sites = "_atom_site_label _atom_site_type_symbol _atom_site_calc_flag _atom_site_fract_x _atom_site_fract_y _atom_site_fract_z";
    let rows = ["Cl1 ? d", "CA1 ? d", "Wat2 ? d", "Cg1 C dum", "U1 Unknown d", "Fe1 Fe+3 d", "ZN1 ? d", "O1 O2 d"];
    let rows: String = rows.iter().zip(1..).map(|(row, place)| format!("{row} 0 0 0.0{place}\n")).collect();
    let model = load(format!("{start}loop_ {sites}\n{rows}")).unwrap();
    assert_eq!(species(&model), [("Cl", 0), ("C", 0), ("O", 0), ("Unknown", 0), ("Fe", 3), ("Zn", 0), ("O", 0)]);
}

#[test]
fn files_read_alike_however_they_are_saved() {
    for text in [PDB, MMCIF, CIF] {
        let clean = load(text).unwrap();
        encodings(text).into_iter().for_each(|content| assert_eq!(load(content).unwrap(), clean));
    }
    assert_eq!(load(CIF.replace("_atom_site", "_ATOM_Site").replace("loop_", "LOOP_")).unwrap(), load(CIF).unwrap());
    assert_eq!(load(format!("{CIF}{}", CIF.replace("3.250", "9.0"))).unwrap(), load(CIF).unwrap());
    let twice = PDB.replace("END\n", "ENDMDL\n") + &PDB[PDB.find("ATOM").unwrap()..];
    for variant in [twice, PDB.replace("HETATM    4", "HETATMA0000")] {
        assert_eq!(load(variant).unwrap(), load(PDB).unwrap());
    }
    let without_elements: String = PDB.lines().map(|line| format!("{}\n", line.get(..72).unwrap_or(line))).collect();
    assert_eq!(species(&load(without_elements).unwrap())[..4], [("C", 0), ("H", 0), ("Ca", 0), ("Se", 0)]);
}

#[test]
fn u_in_a_monoclinic_cell_is_turned_to_cartesian_axes() {
    // A sphere has U13 = U cos beta*.
    let model = load(
        "data_m _cell_length_a 5 _cell_length_b 6 _cell_length_c 7.0(2) _cell_angle_alpha 90 _cell_angle_beta 120
         _cell_angle_gamma 90 _space_group_name_H-M_alt P21/c
         loop_ _atom_site_label _atom_site_fract_x _atom_site_fract_y _atom_site_fract_z _atom_site_occupancy
         _atom_site_B_iso_or_equiv C1 0.1 0.2 0.3 . ? N1 0.3 0.1 0.2 ? 2.5(3)
         loop_ _atom_site_aniso_label _atom_site_aniso_U_11 _atom_site_aniso_U_22 _atom_site_aniso_U_33
         _atom_site_aniso_U_23 _atom_site_aniso_U_13 _atom_site_aniso_U_12 C1 0.02(1) 0.05 0.02 0 0.010(2) 0\n",
    )
    .unwrap();
    assert_anisotropic(model.atoms[0].displacement, [0.02, 0.05, 0.02, 0.0, 0.0, 0.0]);
    assert_eq!((model.atoms[1].displacement, model.atoms[1].occupancy), (Displacement::from_b(2.5), 1.0));
}

#[test]
fn symbols_in_files_name_their_setting() {
    for (symbol, cell, meant) in [
        ("F d 3 m:2", "   20.000   20.000   20.000  90.00  90.00  90.00", "F d -3 m:2"),
        ("H 3", "   20.000   20.000   30.000  90.00  90.00 120.00", "R 3:H"),
        ("I 1 2 1", "   20.000   25.000   30.000  90.00  99.00  90.00", "I 1 2 1"),
        ("R -3 c", "   20.000   20.000   30.000  90.00  90.00 120.00", "R -3 c:H"),
        ("R -3 c", "   20.000   20.000   20.000  55.00  55.00  55.00", "R -3 c:R"),
        ("14", "   20.000   25.000   30.000  90.00  99.00  90.00", "P 1 21/c 1"),
    ] {
        let model = load(format!("CRYST1{cell} {symbol}\n{}", &PDB[PDB.find("ATOM").unwrap()..])).unwrap();
        assert_eq!(model.crystal.space_group().symbol(), Some(meant));
    }
}

#[test]
fn the_user_chooses_among_blocks_and_models() {
    let (chosen, any) = (load_with, ModelChoice::default);
    let wider = CIF.replace("3.250", "9.0");
    let blocks = format!("data_global\n_title x\n{CIF}{}", wider.replace("data_", "data_Wide\n#"));
    for name in ["wide", "2"] {
        assert_eq!(chosen(&blocks, any().block(name)).unwrap(), load(&wider).unwrap());
    }
    let first = load(&blocks).unwrap().selection;
    assert_eq!((first.block.as_deref(), first.blocks_in_file), (Some("oxide"), 2));
    assert_refused(chosen(&blocks, any().block("global")), Refusal::Parse, &["no block `global`", "Wide"]);
    assert_refused(chosen(CIF, any().model(2)), Refusal::Parse, &["no model `2`"]);
    assert_refused(chosen(PDB, any().block("x")), Refusal::Parse, &["only CIF"]);

    let (head, atoms) = PDB.trim_end_matches("END\n").split_at(PDB.find("ATOM").unwrap());
    let moved = atoms.replace("2.000   4.000", "2.500   4.000");
    let models = format!("{head}MODEL        3\n{atoms}ENDMDL\nMODEL        7\n{moved}ENDMDL\nEND\n");
    assert_eq!(chosen(&models, any().model(7)).unwrap(), load(format!("{head}{moved}END\n")).unwrap());
    assert_eq!(load(&models).unwrap(), load(PDB).unwrap());
    assert_refused(chosen(&models, any().model(1)), Refusal::Parse, &["no model `1`", "3, 7"]);

    let sites = "loop_ _atom_site.type_symbol _atom_site.Cartn_x _atom_site.Cartn_y _atom_site.Cartn_z _atom_site.pdbx_PDB_model_num";
    let ensemble = format!("{}{sites}\nC 0 0 0 1\nN 1 0 0 2\nO 0 1 0 2\n", &CIF[..CIF.find("loop_").unwrap()]);
    assert_eq!(species(&load(&ensemble).unwrap()), [("C", 0)]);
    assert_eq!(species(&chosen(&ensemble, any().model(2)).unwrap()), [("N", 0), ("O", 0)]);
}

#[test]
fn faults_are_named_with_their_line() {
    let cell = "   20.000   30.000   40.000";
    for (content, parts) in [
        (PDB.replace("CRYST1", "REMARK"), ["input:", "no unit cell"]),
        (PDB.replace(cell, &"    1.000".repeat(3)), ["input:2:", "placeholder"]),
        (PDB.replace("110.00", "190.00"), ["input:2:", "impossible"]),
        (PDB.replace("P 1 21 1", "P 1 25 1"), ["input:2:", "`P 1 25 1` is not a known space group"]),
        (PDB.replace("-4.500", "-4,500"), ["input:11:", "-4,500"]),
        (PDB.replace("MTRIX3   2", "REMARK   2"), ["input:6:", "three rows"]),
        (PDB[..PDB.find("   0.250").unwrap() + 6].into(), ["input:11:", "truncated"]),
        (PDB[..PDB.find("  0.50 31").unwrap()].into(), ["input:11:", "truncated"]),
        (MMCIF[..MMCIF.find("10.125").unwrap()].into(), ["input:46:", "truncated"]),
        (MMCIF[..MMCIF.find("with _no").unwrap()].into(), ["input:3:", "truncated"]),
        (MMCIF.replace("anisotrop.id 1", "anisotrop.id 9"), ["input:51:", "`9`"]),
        (CIF.replace("_cell_length", "_cell_size"), ["input:", "no unit cell"]),
        (CIF.replace("_symmetry_space", "_other"), ["input:", "no space group"]),
        (CIF.replace("0.382(1)", "?"), ["input:21:", "_atom_site_fract_z"]),
        (CIF.replace("0.1 ?", "0.1"), ["input:22:", "missing or extra"]),
        (CIF.replace("Zn1 0.010", "Zn2 0.010"), ["input:31:", "`Zn2`"]),
        (format!("{CIF}_atom_site_fract_x 0.5\n"), ["input:32:", "already given in line 15"]),
        (PDB.replace("HETATM    3", " HETATM    3"), ["input:12:", "column 1"]),
        (String::new(), ["input:", "no atoms"]),
    ] {
        assert_refused(load(content), Refusal::Parse, &parts);
    }
}

#[test]
fn no_cut_of_a_file_makes_a_reader_panic_or_invent_an_atom() {
    for text in [PDB, MMCIF, CIF] {
        let whole = load(text).unwrap();
        for model in (0..text.len()).filter_map(|length| load(&text[..length]).ok()) {
            assert!(model.atoms.iter().all(|atom| whole.atoms.iter().any(|known| known.site == atom.site)));
        }
    }
}
