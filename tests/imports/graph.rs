//! Finds which file imports which, by following each path through re-exports to the file that defines its item.

use std::collections::{BTreeMap, BTreeSet};

use syn::punctuated::Punctuated;
use syn::visit::{self, Visit};
use syn::{Expr, Token, UseTree};

/// A module's path from the crate's root.
pub type Module = Vec<String>;

#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub struct Import {
    pub from: Module,
    pub to: Module,
    pub is_re_exported: bool,
}

#[derive(Default)]
struct Paths {
    /// The path behind each name that a `use` brings in.
    names: BTreeMap<String, Vec<String>>,
    /// The paths that the file's own code needs, which leaves out re-exports.
    used: Vec<Vec<String>>,
}

fn flatten(tree: &UseTree, prefix: &[String]) -> Vec<(String, Vec<String>)> {
    let extended =
        |name: &syn::Ident| if name == "self" { prefix.into() } else { [prefix, &[name.to_string()]].concat() };
    match tree {
        UseTree::Path(path) => flatten(&path.tree, &[prefix, &[path.ident.to_string()]].concat()),
        UseTree::Name(name) => vec![(extended(&name.ident).pop().unwrap(), extended(&name.ident))],
        UseTree::Rename(rename) => vec![(rename.rename.to_string(), extended(&rename.ident))],
        UseTree::Glob(_) => vec![("*".into(), prefix.into())],
        UseTree::Group(group) => group.items.iter().flat_map(|tree| flatten(tree, prefix)).collect(),
    }
}

impl Visit<'_> for Paths {
    fn visit_item_use(&mut self, item: &syn::ItemUse) {
        for (name, path) in flatten(&item.tree, &[]) {
            self.used.extend(matches!(item.vis, syn::Visibility::Inherited).then(|| path.clone()));
            self.names.insert(name, path);
        }
    }

    fn visit_path(&mut self, path: &syn::Path) {
        self.used
            .extend((path.segments.len() > 1).then(|| path.segments.iter().map(|s| s.ident.to_string()).collect()));
        visit::visit_path(self, path);
    }

    fn visit_macro(&mut self, call: &syn::Macro) {
        let arguments = call.parse_body_with(Punctuated::<Expr, Token![,]>::parse_terminated);
        arguments.iter().flatten().for_each(|argument| self.visit_expr(argument));
    }

    /// Neither unit tests nor `pub(in path)` import anything.
    fn visit_item_mod(&mut self, _: &syn::ItemMod) {}
    fn visit_visibility(&mut self, _: &syn::Visibility) {}
}

/// The file that defines what `path` names in `module`, and whether a re-export led there. `None` for another crate.
fn resolve(files: &BTreeMap<Module, Paths>, module: &Module, path: &[String]) -> Option<(Module, bool)> {
    let mut here = module.clone();
    for (place, name) in path.iter().enumerate() {
        let child = [&here[..], std::slice::from_ref(name)].concat();
        match name.as_str() {
            "crate" => here.clear(),
            "super" => drop(here.pop()),
            "self" => {}
            _ if files.contains_key(&child) => here = child,
            _ => {
                let Some(used) = files[&here].names.get(name).filter(|used| used[0] != *name) else {
                    return (place > 0).then_some((here, false));
                };
                let (target, is_re_exported) = resolve(files, &here, &[used, &path[place + 1..]].concat())?;
                return Some((target, is_re_exported || here != *module));
            }
        }
    }
    Some((here, false))
}

pub fn imports(sources: &BTreeMap<Module, String>) -> BTreeSet<Import> {
    let parse = |(module, text): (&Module, &String)| {
        let mut paths = Paths::default();
        paths.visit_file(&syn::parse_file(text).unwrap());
        (module.clone(), paths)
    };
    let files: BTreeMap<_, _> = sources.iter().map(parse).collect();
    let mut imports = BTreeSet::new();
    for (from, paths) in files.iter().filter(|(module, _)| !module.is_empty()) {
        let targets = paths.used.iter().filter_map(|path| resolve(&files, from, path));
        let others = targets.filter(|(to, _)| to != from && !to.is_empty());
        imports.extend(others.map(|(to, is_re_exported)| Import { from: from.clone(), to, is_re_exported }));
    }
    imports
}
