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
