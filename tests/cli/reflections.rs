//! The reflections that `clathra xray` reads and writes.

use crate::Desk;

#[test]
fn xray_writes_mtz_and_gradients() {
    let desk = Desk::new();
    desk.write("model.cif", include_str!("../io/samples/oxide.cif"));
    let listed = desk.report("xray model.cif --d-min 2 --d-max 2.7 --friedel-mates -o f.mtz", 0)["reflections"].clone();
    // 0 0 2 and 1 0 1 have mates of their own, which share their rows.
    assert_eq!((listed, &desk.report("xray model.cif --hkl f.mtz", 0)["reflections"]), (4.into(), &2.into()));

    desk.write("pull.tsv", "0 0 0 1 0\n");
    let table = desk.run("xray model.cif --gradients pull.tsv --anomalous-gradients", 0).0;
    let rows: Vec<Vec<_>> = table.lines().map(|line| line.split('\t').collect()).collect();
    assert_eq!(rows[0].join(" "), "atom element x y z occ u_iso u11 u22 u33 u12 u13 u23 fp fdp");
    let [by_occupancy, by_f_prime] = [5, 13].map(|column| rows[1][column].parse::<f64>().unwrap());
    assert!(
        rows[1][..2] == ["0", "Zn"] && (by_occupancy - 60.0).abs() < 0.1 && (by_f_prime - 2.0).abs() < 1e-12,
        "{table}"
    );

    desk.write("between.tsv", "0.5 0 0\n");
    assert!(desk.run("xray model.cif --hkl between.tsv -o g.mtz", 1).1.contains("whole indices"));
    assert!(desk.run("xray model.cif --d-min 2 --block other", 1).1.contains("no block `other`"));
}

#[test]
fn anomalous_scattering_gives_both_friedel_mates() {
    let desk = Desk::new();
    desk.write("model.cif", include_str!("../io/samples/oxide.cif"));
    let rows = |flags: &str| {
        let table = desk.run(&format!("xray model.cif --anomalous Zn=-1.5,4 {flags}"), 0).0;
        let numbers = |line: &str| Vec::from_iter(line.split('\t').map(|cell| cell.parse::<f64>().unwrap()));
        Vec::from_iter(table.lines().skip(1).map(numbers))
    };
    let both = rows("--d-min 2 --d-max 2.7");
    let amplitude = |row: &Vec<f64>| row[3].hypot(row[4]);
    assert_eq!((both.len(), &both[0][..3], &both[1][..3]), (4, &[0.0, 0.0, 2.0][..], &[0.0, 0.0, -2.0][..]));
    assert!((amplitude(&both[0]) - amplitude(&both[1])).abs() > 1.0, "{both:?}");
    assert_eq!(rows("--d-min 2 --d-max 2.7 --no-friedel-mates").len(), 2);

    desk.run("xray model.cif --d-min 2 --d-max 2.7 -o merged.mtz", 0);
    let added = rows("--hkl merged.mtz --friedel-mates");
    assert!(added.len() == 4 && added.iter().zip(&both).all(|(a, b)| (amplitude(a) - amplitude(b)).abs() < 1e-9));
    desk.run("xray model.cif --anomalous Zn=-1.5,4 --hkl merged.mtz --friedel-mates -o pairs.mtz", 0);
    // The records of 7 floats follow a header of 80 bytes.
    let bytes = std::fs::read(desk.path("pairs.mtz")).unwrap();
    let record = Vec::from_iter(bytes[80..108].as_chunks().0.iter().map(|&word| f64::from(f32::from_le_bytes(word))));
    assert!((record[3] - amplitude(&both[0])).abs() < 1e-4 && (record[5] - amplitude(&both[1])).abs() < 1e-4);
}

#[test]
fn a_resolution_that_cannot_be_computed_is_refused() {
    let desk = Desk::new();
    desk.write("model.cif", include_str!("../io/samples/peptide.cif"));
    let message = |flags: &str| desk.run(&format!("xray model.cif --space-group P1 {flags}"), 1).1;
    assert!(message("--cell 100,100,100 --d-min 0.15").contains("valid only for d >= 0.25"));
    assert!(message("--cell 900,900,900 --d-min 0.15 --table wk95").contains("no room for the 4.5e11 reflections"));
}

#[test]
fn xray_takes_the_density_only_within_a_tolerance() {
    let desk = Desk::new();
    // A GPU's direct sum is faster than the density up to a larger model.
    let is_cpu = clathra::Device::best().unwrap().properties().kind == clathra::DeviceKind::Cpu;
    let (atoms, side) = if is_cpu { (1000, 60.0) } else { (40_000, 120.0) };
    let atom = |n: usize| {
        let [x, y, z] = [2f64, 3.0, 5.0].map(|square| (square.sqrt() * n as f64).fract() * side);
        format!("HETATM{n:5}  O   HOH A{:4}    {x:8.3}{y:8.3}{z:8.3}  1.00 30.00           O\n", n % 10_000)
    };
    let cell = format!("CRYST1{side:9.3}{:9.3}{:9.3}  80.00  85.00  95.00 P 1\n", side + 1.0, side + 2.0);
    desk.write("water.pdb", &format!("{cell}{}END\n", (1..atoms).map(atom).collect::<String>()));
    let plan = |flags| desk.report(&format!("xray water.pdb --d-min 1.6 -o f.tsv{flags}"), 0)["plan"].to_string();
    let plans = [" --tolerance 1e-4", ""].map(plan);
    assert!(plans[0].contains("density") && !plans[1].contains("density"), "{plans:?}");
    assert!(desk.run("xray water.pdb --d-min 9 --tolerance=-1", 1).1.contains("tolerance"));
}
