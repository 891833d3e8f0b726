//! Space groups as CCP4's formats state them.

use std::collections::HashMap;

use crate::xray::SpaceGroup;

/// The number of the last space group of each point group, and CCP4's name for that point group.
#[rustfmt::skip]
const POINT_GROUPS: [(u32, &str); 32] = [
    (1, "1"), (2, "1bar"), (5, "2"), (9, "m"), (15, "2/m"), (24, "222"), (46, "mm2"), (74, "mmm"), (80, "4"),
    (82, "4bar"), (88, "4/m"), (98, "422"), (110, "4mm"), (122, "4bar2m"), (142, "4/mmm"), (146, "3"), (148, "3bar"),
    (155, "32"), (161, "3m"), (167, "3barm"), (173, "6"), (174, "6bar"), (176, "6/m"), (182, "622"), (186, "6mm"),
    (190, "6bar2m"), (194, "6/mmm"), (199, "23"), (206, "m3bar"), (214, "432"), (220, "4bar3m"), (230, "m3barm"),
];

/// `SYMINF` and `SYMM`. Some readers take the group from its name, and others from the operations. The format wants one
/// operation of each rotation first, and those with centring after them.
pub(crate) fn symmetry_records(group: &SpaceGroup) -> Vec<String> {
    let mut seen = HashMap::new();
    let mut operations = group.operations().to_vec();
    operations
        .sort_by_cached_key(|operation| *seen.entry(operation.rotation()).and_modify(|count| *count += 1).or_insert(0));
    let name = match group.symbol().map(|symbol| (symbol, symbol.strip_suffix(":H"))) {
        Some((_, Some(hexagonal))) => hexagonal.replacen('R', "H", 1),
        Some((symbol, None)) => symbol.trim_end_matches(":R").to_owned(),
        None => "X".into(),
    };
    let point_group = POINT_GROUPS.iter().find(|(last, _)| group.number().is_some_and(|number| number <= *last));
    // With 0, readers use the name or the operations.
    let number = ccp4_number(group).unwrap_or(0);
    let (lattice, quoted) = (&name[..1], format!("'{name}'"));
    let summary = format!(
        "SYMINF {:3} {:2} {lattice} {number:5} {quoted:>22} PG{}",
        operations.len(),
        seen.len(),
        point_group.map_or("1", |(_, name)| name)
    );
    [summary].into_iter().chain(operations.iter().map(|operation| format!("SYMM {operation}").to_uppercase())).collect()
}

/// CCP4's numbers for the other settings that macromolecules are indexed in.
#[rustfmt::skip]
const OTHER_SETTINGS: [(&str, u32); 13] = [
    ("P 1 1 2", 1003), ("P 1 1 21", 1004), ("B 1 1 2", 1005), ("A 1 2 1", 2005), ("I 1 2 1", 4005),
    ("P 1 21/n 1", 2014), ("P 21 2 2", 1017), ("P 2 21 2", 2017), ("P 21 2 21", 2018), ("P 2 21 21", 3018),
    ("R 3:R", 1146), ("R -3:R", 1148), ("R 3 2:R", 1155),
];

/// The number that tells the group and its setting. Programs differ on the origin that a number means.
pub(crate) fn ccp4_number(group: &SpaceGroup) -> Option<u32> {
    let symbol = group.symbol().filter(|symbol| !symbol.ends_with(":1") && !symbol.ends_with(":2"))?;
    let is_standard = |number: &u32| SpaceGroup::from_symbol(&number.to_string()).is_ok_and(|usual| usual == *group);
    let other = OTHER_SETTINGS.iter().find(|(other, _)| *other == symbol).map(|&(_, number)| number);
    other.or_else(|| group.number().filter(is_standard))
}
