//! The import rule of `docs/architecture.md`, checked on the files in `src`.

mod graph;

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use graph::{Import, Module, imports};

/// A module imports only from earlier layers.
const LAYERS: &[&str] = &[
    "error",
    "driver",
    "base",
    "algebra fft",
    "conv peaks sparse xray",
    "matched_filter dynamic",
    "gw network",
    "io distributed",
];

/// Within these modules, a folder or file imports only from those before it. Any other file comes last.
const PARTS: &[(&str, &str)] = &[
    ("driver", "runtime queue device array program"),
    ("sparse", "matrix partition pattern product preconditioner krylov"),
    ("xray", "symmetry model data direct density factors fmodel"),
    ("conv", "layer kernels plan"),
    ("gw", "cluster data waveform search"),
    ("network", "model graph infer passes schedule launch"),
    ("io", "file npy onnx table cif sparse series model reflections observations ccp4_map"),
];

fn layer(module: &Module) -> usize {
    let found = LAYERS.iter().position(|layer| layer.split(' ').any(|name| name == module[0]));
    found.unwrap_or_else(|| panic!("`{}` is in no layer", module[0]))
}

fn part(module: &Module) -> usize {
    let parts = PARTS.iter().find(|(name, _)| *name == module[0]).map_or("", |(_, parts)| parts);
    parts.split(' ').position(|name| module.get(1).is_some_and(|own| own == name)).unwrap_or(usize::MAX)
}

fn fault(imports: &BTreeSet<Import>, Import { from, to, is_re_exported }: &Import) -> Option<&'static str> {
    if from[0] != to[0] {
        // File formats reach a layer's types through `dynamic`.
        let skips_dynamic = from[0] == "io" && to[0] == "conv";
        (layer(to) >= layer(from) || skips_dynamic).then_some("which its layer may not")
    } else if part(to) > part(from) {
        Some("which comes later in the module")
    } else if *is_re_exported {
        Some("through a re-export")
    } else {
        leads_to(imports, to, from).then_some("which closes a cycle")
    }
}

fn leads_to(imports: &BTreeSet<Import>, start: &Module, goal: &Module) -> bool {
    let (mut seen, mut open) = (BTreeSet::new(), vec![start]);
    while let Some(module) = open.pop() {
        open.extend(imports.iter().filter(|import| import.from == *module && seen.insert(&import.to)).map(|i| &i.to));
    }
    seen.contains(goal)
}

fn faults(sources: &BTreeMap<Module, String>) -> Vec<String> {
    let imports = imports(sources);
    let describe = |import: &Import| {
        fault(&imports, import)
            .map(|fault| format!("{} imports {}, {fault}", import.from.join("::"), import.to.join("::")))
    };
    imports.iter().filter_map(describe).collect()
}

fn read_folder(folder: &Path, module: &Module, sources: &mut BTreeMap<Module, String>) {
    for path in folder.read_dir().unwrap().map(|entry| entry.unwrap().path()) {
        let name = path.file_stem().unwrap().to_str().unwrap();
        let own = if matches!(name, "mod" | "lib") { module.clone() } else { [&module[..], &[name.into()]].concat() };
        if path.is_dir() && !matches!(name, "bin" | "python") {
            read_folder(&path, &own, sources);
        } else if path.extension().is_some_and(|ending| ending == "rs") {
            sources.insert(own, std::fs::read_to_string(&path).unwrap());
        }
    }
}

#[test]
fn the_source_keeps_the_import_rule() {
    let mut sources = BTreeMap::new();
    read_folder(Path::new("src"), &Module::new(), &mut sources);
    assert!(imports(&sources).len() > sources.len(), "the imports were not found");
    let faults = faults(&sources);
    assert!(faults.is_empty(), "\n{}", faults.join("\n"));
}

#[test]
fn each_kind_of_fault_is_found() {
    let with = |cell: &str, atom: &str| {
        let files = [
            ("", "pub use xray::Atom;"),
            ("conv", "pub struct Layout;"),
            ("xray", "pub use model::atom::Atom; pub use symmetry::cell::Cell;"),
            ("xray symmetry", ""),
            ("xray symmetry cell", cell),
            ("xray model", ""),
            ("xray model atom", atom),
            ("xray model site", "use super::atom::Atom;"),
        ];
        faults(&files.map(|(name, text)| (name.split_whitespace().map(Into::into).collect(), text.into())).into())
    };
    assert_eq!(with("", "use crate::xray::symmetry::cell::Cell;"), [""; 0]);
    for (cell, atom, expected) in [
        ("use crate::{conv::Layout as Order};", "", "its layer may not"),
        ("fn f(atom: crate::Atom) {}", "", "comes later"),
        ("", "fn f() { g!(crate::xray::Cell::new()); }", "through a re-export"),
        ("", "use super::site::{self, Site};", "atom imports xray::model::site, which closes a cycle"),
    ] {
        let found = with(cell, atom);
        assert!(found.iter().any(|fault| fault.contains(expected)), "{expected}: {found:?}");
    }
}
