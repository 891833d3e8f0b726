//! Form factors: which an atom gets, and where they hold.

use clathra::xray::{Atom, Crystal, Gaussians, Scattering, StructureFactors, Table, UniqueSet, UnitCell};
use clathra::{Base, Compiled};

use crate::common::{Refusal, assert_refused, device};
use crate::crystal;

fn in_cube(scattering: impl Into<Scattering>) -> Base<Compiled<StructureFactors>> {
    let cube = Crystal::from_symbol(UnitCell::cubic(4.0).unwrap(), "P 1").unwrap();
    Base::new(device(), StructureFactors::new(&cube).scattering(scattering)).unwrap()
}

#[test]
fn tables_ions_and_own_gaussians_set_the_forward_scattering() {
    let forward = |scattering: Scattering, species: &str| {
        let algorithm = StructureFactors::<f64>::new(&crystal(0)).scattering(scattering);
        Ok(Base::new(device(), algorithm)?.load(&[Atom::new(species, [0.0; 3])])?.run(&[[0; 3]])?.to_vec()?[0].re)
    };
    let (ions, seven) = (Scattering::default().charges(true), Gaussians::new([(1.0, 2.0); 7], 0.5));
    for (scattering, species, expected) in [
        (Table::It92.into(), "Fe3+", 26.0),
        (Table::Wk95.into(), "fe", 26.0),
        (Table::Electron.into(), "C", 2.509),
        (Table::Neutron.into(), "H", -3.739),
        (Table::Neutron.into(), "D", 6.671),
        (Table::It92.into(), "D", 1.0),
        (Table::It92.into(), "7Li", 3.0),
        (Table::Neutron.into(), "7Li+", -2.22),
        (Table::Neutron.into(), "2H", 6.671),
        (Table::It92.into(), "Ow", 8.0),
        (Table::It92.into(), "OH-", 8.0),
        (ions.clone(), "OH-", 9.0),
        (ions.clone().anomalous("O", 0.5, 0.0), "OW", 8.5),
        (ions.clone().gaussians("Ow", seven.clone()), "OW", 7.5),
        (ions.clone(), "FE+3", 23.0),
        (ions.clone(), "Cl-", 18.0),
        (ions.clone(), "Fe5+", 26.0),
        (ions.clone().anomalous("Fe", -1.0, 3.0), "Fe2+", 23.0),
        (ions.clone().gaussians("C", seven.clone()), "C", 7.5),
        (ions.clone().gaussians("C", seven.clone()), "N", 7.0),
        (ions.clone().gaussians("bead", seven), "bead", 7.5),
    ] {
        let found: clathra::Result<f64> = forward(scattering, species);
        assert!(
            found.as_ref().is_ok_and(|found| (found - expected).abs() < 0.03),
            "{species}: {found:?} for {expected}"
        );
    }
    assert_refused(forward(ions.clone(), "Bi5+"), Refusal::InvalidInput, &["Bi5+", "misprinted", "wk95"]);
    assert_refused(forward(ions.clone(), "Xx"), Refusal::InvalidInput, &["atom 0", "`Xx`", "it92"]);
    assert_refused(forward(Table::Neutron.into(), "Pu"), Refusal::InvalidInput, &["`Pu`", "neutron"]);
    assert_refused(forward(Table::Neutron.into(), "47Ti"), Refusal::InvalidInput, &["isotope `47Ti`", "--form-factor"]);
    let unused = Scattering::default().gaussians("Fe3+", Gaussians::new([(1.0, 2.0)], 0.5));
    assert_refused(forward(unused, "Fe3+"), Refusal::InvalidInput, &["ion of Fe", "charges"]);
    assert_refused(forward(ions.anomalous("Zz", 0.0, 1.0), "C"), Refusal::InvalidInput, &["`Zz`"]);
}

#[test]
fn a_table_holds_only_within_its_range() {
    let (boron, own) = ([Atom::new("B", [0.0; 3])], Scattering::default().gaussians("B", Gaussians::new([], 5.0)));
    let run = |scattering: Scattering, h: i32| in_cube(scattering).load(&boron)?.run(&[[h, 0, 0]])?.to_vec();
    assert!(run(Table::It92.into(), 16).is_ok() && run(Table::Wk95.into(), 48).is_ok());
    assert_refused(run(Table::It92.into(), 17), Refusal::InvalidInput, &["0.25", "0.2353", "wk95", "--extrapolate"]);
    assert_refused(run(Table::Electron.into(), 17), Refusal::InvalidInput, &["electron", "0.25"]);
    assert_refused(run(Table::Wk95.into(), 49), Refusal::InvalidInput, &["0.083"]);
    assert_refused(
        in_cube(Table::It92).load(&boron).unwrap().pin(&[[16.5, 0.0, 0.0]]),
        Refusal::InvalidInput,
        &["0.25"],
    );
    assert!((run(Table::Neutron.into(), 900).unwrap()[0].re - 5.3).abs() < 1e-9);
    assert!((run(own.clone(), 900).unwrap()[0].re - 5.0).abs() < 1e-9);
    assert!(run(Scattering::default().extrapolate(true), 40).unwrap()[0].re < 0.0);

    assert_refused(
        in_cube(Table::It92).load(&boron).unwrap().unique_reflections(0.2),
        Refusal::InvalidInput,
        &["0.25"],
    );
    assert!(in_cube(own).load(&boron).unwrap().unique_reflections(0.2).is_ok());
}

#[test]
fn the_unique_set_has_both_mates_where_they_differ() {
    let atoms = [Atom::new("Se", [0.1, 0.2, 0.3])];
    let count = |scattering: Scattering, set: UniqueSet| {
        in_cube(scattering).load(&atoms).unwrap().unique_reflections(set).unwrap().len()
    };
    let (set, anomalous) =
        (UniqueSet::new(3.9), |element, f_double_prime| Scattering::default().anomalous(element, -8.0, f_double_prime));
    assert_eq!([count(anomalous("Se", 0.0), set), count(anomalous("Fe", 4.0), set)], [3, 3]);
    assert_eq!([count(anomalous("Se", 4.0), set), count(anomalous("Se", 4.0), set.friedel_mates(false))], [6, 3]);
}

#[test]
fn an_unknown_element_is_accepted_only_at_zero_occupancy() {
    let mut atoms = [Atom::new("X", [0.3; 3]).with_occupancy(0.0), Atom::new("C", [0.1; 3])];
    let mut pinned = in_cube(Table::It92).load(&atoms).unwrap().pin(&[[1, 2, 3]]).unwrap();
    let alone = in_cube(Table::It92).load(&atoms[1..]).unwrap().run(&[[1, 2, 3]]).unwrap().to_vec().unwrap();
    assert_eq!(pinned.run().unwrap().to_vec().unwrap(), alone);
    atoms[0].occupancy = 0.5;
    assert_refused(pinned.update(&atoms), Refusal::InvalidInput, &["atom 0", "must stay 0"]);
    assert_refused(in_cube(Table::It92).load(&atoms), Refusal::InvalidInput, &["atom 0", "`X`"]);
}

#[test]
fn ions_that_count_as_neutral_are_named() {
    let atoms = ["S6+", "O2-", "D-", "P5+", "S6+", "N3-", "C"].map(|species| Atom::new(species, [0.0; 3]));
    let ions = Scattering::default().charges(true);
    let resident = in_cube(ions.clone()).load(&atoms).unwrap();
    assert_eq!(resident.neutral_ions(), ["N3-", "P5+", "S6+"]);
    assert_eq!(resident.pin(&[[0; 3]]).unwrap().neutral_ions(), ["N3-", "P5+", "S6+"]);
    assert_eq!(ions.gaussians("P5+", Gaussians::new([], 10.0)).neutral_ions(&atoms), ["N3-", "S6+"]);
    assert!(Scattering::default().neutral_ions(&atoms).is_empty());
    assert!(Scattering::new(Table::Neutron).charges(true).neutral_ions(&atoms).is_empty());
}

#[test]
fn only_an_atom_with_f_double_prime_sets_friedel_mates_apart() {
    let atoms = [Atom::new("Fe3+", [0.0; 3]), Atom::new("Ow", [0.2; 3])];
    let has = |species, f_double_prime| {
        Scattering::default().charges(true).anomalous(species, 1.0, f_double_prime).has_f_double_prime(&atoms)
    };
    assert!(has("FE", 3.0) && has("Fe3+", 3.0) && has("O", 0.03));
    assert!(!has("Fe", 0.0) && !has("Fe2+", 3.0) && !has("Se", 4.0));
}
