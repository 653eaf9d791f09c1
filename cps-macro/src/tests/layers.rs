//! Each module uses only those that `lib.rs` declares before it, and each file starts by saying what it is for.

use proc_macro2::{TokenStream, TokenTree};
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use syn::{Ident, Item};

struct Module {
    name: String,
    /// The path and the text of each of its files. Paths start inside `src`.
    files: Vec<(PathBuf, String)>,
}

impl Module {
    fn types(&self) -> Vec<Ident> {
        let name = |item| match item {
            Item::Struct(syn::ItemStruct { ident, .. }) | Item::Enum(syn::ItemEnum { ident, .. }) => Some(ident),
            _ => None,
        };
        self.files.iter().flat_map(|(_, text)| items(text)).filter_map(name).collect()
    }
}

/// The modules of this crate, in the order of `lib.rs`.
fn modules() -> Vec<Module> {
    fn files_in(path: PathBuf) -> Vec<PathBuf> {
        match std::fs::read_dir(&path) {
            Ok(folder) => folder.flat_map(|entry| files_in(entry.unwrap().path())).collect(),
            Err(_) => vec![path.with_extension("rs")],
        }
    }

    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let read = |path: PathBuf| (path.strip_prefix(&root).unwrap().to_owned(), std::fs::read_to_string(path).unwrap());
    let module = |item| match item {
        Item::Mod(syn::ItemMod { ident, .. }) if ident != "tests" => {
            let name = ident.to_string();
            Some(Module { files: files_in(root.join(&name)).into_iter().map(read).collect(), name })
        }
        _ => None,
    };
    items(&read(root.join("lib.rs")).1).into_iter().filter_map(module).collect()
}

fn items(text: &str) -> Vec<Item> {
    syn::parse_file(text).unwrap().items
}

/// The first names of the paths from the crate's root. `depth` is how many `super`s lead there.
fn names_at_root(tokens: TokenStream, depth: usize) -> BTreeSet<String> {
    let (mut names, mut words) = (BTreeSet::new(), Vec::new());
    for tree in tokens {
        let is_at_root = words.ends_with(&["crate", ":", ":"].map(String::from))
            || words.ends_with(&["super", ":", ":"].repeat(depth).into_iter().map(String::from).collect::<Vec<_>>());
        match &tree {
            TokenTree::Group(list) if is_at_root => {
                let paths = list.stream().into_iter().collect::<Vec<_>>();
                let firsts = paths.split(|tree| tree.to_string() == ",").filter_map(|path| path.first());
                names.extend(firsts.map(TokenTree::to_string));
            }
            TokenTree::Group(group) => names.extend(names_at_root(group.stream(), depth)),
            _ if is_at_root => _ = names.insert(tree.to_string()),
            _ => {}
        }
        words.push(if matches!(tree, TokenTree::Group(_)) { String::new() } else { tree.to_string() });
    }
    names
}

/// The uses of later modules. Methods need no path, so a module may also not add any to the types of another.
fn breaches(modules: &[Module]) -> Vec<String> {
    let all_types: Vec<Ident> = modules.iter().flat_map(Module::types).collect();
    let mut breaches = Vec::new();
    for (at, module) in modules.iter().enumerate() {
        let own_types = module.types();
        for (path, text) in &module.files {
            let depth = path.components().count() - usize::from(path.ends_with("mod.rs"));
            let mut names = names_at_root(text.parse().unwrap(), depth);
            names.retain(|name| !modules[..=at].iter().any(|earlier| earlier.name == *name));
            breaches.extend(names.iter().map(|name| format!("{} uses `{name}`", path.display())));
            for item in items(text) {
                if let Item::Impl(syn::ItemImpl { trait_: None, self_ty, .. }) = item
                    && let syn::Type::Path(ty) = *self_ty
                    && let Some(name) = ty.path.segments.last().map(|last| &last.ident)
                    && all_types.contains(name)
                    && !own_types.contains(name)
                {
                    breaches.push(format!("{} adds methods to `{name}`", path.display()));
                }
            }
        }
    }
    breaches
}

#[test]
fn each_module_uses_only_those_before_it() {
    assert_eq!(breaches(&modules()), [""; 0]);
}

#[test]
fn each_way_to_use_a_later_module_is_found() {
    let breaches_of = |path: &str, text: &str| {
        let module =
            |name: &str, path: &str, text: &str| Module { name: name.into(), files: vec![(path.into(), text.into())] };
        breaches(&[
            module("early", "early.rs", "struct Early;"),
            module("own", path, text),
            module("late", "late.rs", ""),
        ])
    };
    for (path, text) in [
        ("own.rs", "use crate::late::f;"),
        ("own.rs", "use crate::{early::f, late::{self, g}};"),
        ("own.rs", "fn f() { m!(crate::late::f()) }"),
        ("own/mod.rs", "use super::late::f;"),
        ("own/part.rs", "use super::super::late::f;"),
    ] {
        assert_eq!(breaches_of(path, text), [format!("{path} uses `late`")]);
    }
    assert_eq!(breaches_of("own.rs", "impl Early {}"), ["own.rs adds methods to `Early`"]);
    assert_eq!(breaches_of("own/part.rs", "use super::late; use crate::early::late; struct A; impl A {}"), [""; 0]);
}

#[test]
fn each_file_starts_by_saying_what_it_is_for() {
    let files = modules().into_iter().flat_map(|module| module.files);
    let silent: Vec<PathBuf> = files.filter(|(_, text)| !text.starts_with("//! ")).map(|(path, _)| path).collect();
    assert_eq!(silent, Vec::<PathBuf>::new());
}
