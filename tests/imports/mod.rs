//! Reads from a crate's sources which of its top-level modules name which others.
//!
//! A name that the crate's root re-exports, and an exported macro, count as the module that they come from. What
//! the root defines itself belongs to no module.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::{fmt, fs};

use proc_macro2::{Delimiter, Group, TokenStream, TokenTree};
use quote::ToTokens;
use syn::{Item, UseTree};

#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub struct Import {
    file: PathBuf,
    pub from: String,
    pub to: String,
}

impl fmt::Display for Import {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{} imports `{}`", self.file.display(), self.to)
    }
}

pub struct Imports {
    pub source: PathBuf,
    pub modules: BTreeSet<String>,
    pub all: BTreeSet<Import>,
}

impl Imports {
    /// `source` is the folder that has `lib.rs` or `main.rs`.
    pub fn read(source: &Path) -> Self {
        let root = ["lib.rs", "main.rs"].map(|name| source.join(name)).into_iter().find(|path| path.exists());
        let root_file = root.expect("a crate has a root");
        let root: syn::File = syn::parse2(tokens(&root_file)).unwrap();
        let mut files = Vec::new();
        for item in &root.items {
            let Item::Mod(declared @ syn::ItemMod { ident, content, .. }) = item else { continue };
            if content.is_some() {
                let mut names = Names::default();
                names.scan(declared.to_token_stream(), &[]);
                files.push((ident.to_string(), root_file.clone(), names));
            }
            let place = source.join(ident.to_string());
            for file in rust_files(&place).into_iter().chain(rust_files(&place.with_extension("rs"))) {
                let parts = file.strip_prefix(source).unwrap().with_extension("");
                let depth = parts.iter().filter(|&part| part != "mod").count();
                let mut names = Names { depth, ..Names::default() };
                names.scan(tokens(&file), &[]);
                files.push((ident.to_string(), file, names));
            }
        }
        let modules: BTreeSet<String> = files.iter().map(|(module, ..)| module.clone()).collect();

        let mut homes = reexports(&root, &modules);
        for (module, _, names) in &files {
            homes.extend(names.exported_macros.iter().map(|name| (name.clone(), module.clone())));
        }
        let modules_of = |name: &String| match modules.get(name).or(homes.get(name)) {
            Some(module) => vec![module],
            None if name == "*" => homes.values().collect(),
            // The root defines it, or has it from a module whose every name it re-exports.
            None => homes.get("*").into_iter().collect(),
        };
        let mut all = BTreeSet::new();
        for (from, file, names) in &files {
            for to in names.in_root.iter().flat_map(modules_of).filter(|&to| to != from) {
                all.insert(Import { file: file.clone(), from: from.clone(), to: to.clone() });
            }
        }
        Self { source: source.into(), modules, all }
    }

    /// Whether a chain of imports leads from one module to another.
    pub fn reaches(&self, from: &str, to: &str) -> bool {
        let (mut seen, mut pending) = (BTreeSet::new(), vec![from]);
        while let Some(module) = pending.pop() {
            if seen.insert(module) {
                pending
                    .extend(self.all.iter().filter(|import| import.from == module).map(|import| &*import.to));
            }
        }
        seen.contains(to)
    }
}

fn tokens(path: &Path) -> TokenStream {
    fs::read_to_string(path).unwrap().parse().unwrap_or_else(|error| panic!("{}: {error}", path.display()))
}

fn rust_files(path: &Path) -> Vec<PathBuf> {
    match fs::read_dir(path) {
        Ok(children) => children.flat_map(|child| rust_files(&child.unwrap().path())).collect(),
        Err(_) if path.is_file() && path.extension().is_some_and(|end| end == "rs") => vec![path.into()],
        Err(_) => Vec::new(),
    }
}

/// Each path of a `use`, with the name that it brings in. A glob is `*`.
fn leaves(tree: &UseTree, start: &[String]) -> Vec<(Vec<String>, String)> {
    let with = |last: String| [start, &[last]].concat();
    match tree {
        UseTree::Path(path) => leaves(&path.tree, &with(path.ident.to_string())),
        UseTree::Group(group) => group.items.iter().flat_map(|tree| leaves(tree, start)).collect(),
        UseTree::Name(name) => vec![(with(name.ident.to_string()), name.ident.to_string())],
        UseTree::Rename(name) => vec![(with(name.ident.to_string()), name.rename.to_string())],
        UseTree::Glob(_) => vec![(with("*".into()), "*".into())],
    }
}

/// The module from which the root has each name that it imports.
fn reexports(root: &syn::File, modules: &BTreeSet<String>) -> BTreeMap<String, String> {
    let mut homes = BTreeMap::new();
    for item in &root.items {
        let Item::Use(item) = item else { continue };
        for (path, name) in leaves(&item.tree, &[]) {
            let first = path.iter().find(|&part| part != "crate" && part != "self");
            homes.extend(first.filter(|&first| modules.contains(first)).map(|module| (name, module.clone())));
        }
    }
    homes
}

fn is_macro_export(group: &Group) -> bool {
    let first = || group.stream().into_iter().next();
    group.delimiter() == Delimiter::Bracket
        && matches!(first(), Some(TokenTree::Ident(word)) if word == "macro_export")
}

/// What one file takes from the crate's root, and what it puts there.
#[derive(Default)]
struct Names {
    /// How many `super` lead from here to the root.
    depth: usize,
    in_root: BTreeSet<String>,
    exported_macros: Vec<String>,
}

impl Names {
    fn note(&mut self, path: &[String]) {
        let climbs = path.iter().take_while(|&part| part == "super").count();
        let name = match path {
            [first, rest @ ..] if first == "crate" => rest.first(),
            _ if climbs == self.depth => path.get(climbs),
            _ => None,
        };
        self.in_root.extend(name.cloned());
    }

    /// Finds the paths among `tokens`, each of which continues `start`. A syntax tree would leave out the bodies of
    /// macros, and take longer to build.
    fn scan(&mut self, tokens: TokenStream, start: &[String]) {
        let (mut path, mut colons, mut is_module) = (Vec::new(), 0, false);
        let mut is_exported = false;
        for token in tokens {
            if matches!(&token, TokenTree::Punct(mark) if mark.as_char() == ':') {
                colons += 1;
                continue;
            }
            let continues = std::mem::take(&mut colons) == 2;
            if !continues {
                path = start.to_vec();
            }
            match token {
                TokenTree::Ident(word) if word == "mod" => is_module = true,
                TokenTree::Punct(mark) if mark.as_char() == ';' => is_module = false,
                TokenTree::Group(body) if is_module && body.delimiter() == Delimiter::Brace => {
                    is_module = false;
                    self.depth += 1;
                    self.scan(body.stream(), &[]);
                    self.depth -= 1;
                }
                TokenTree::Group(attribute) if is_macro_export(&attribute) => is_exported = true,
                TokenTree::Ident(name) if is_exported && name != "macro_rules" => {
                    is_exported = false;
                    self.exported_macros.push(name.to_string());
                }
                TokenTree::Ident(name) => path.push(name.to_string()),
                TokenTree::Punct(mark) if continues && mark.as_char() == '*' => path.push("*".into()),
                TokenTree::Group(list) if continues && list.delimiter() == Delimiter::Brace => {
                    self.scan(list.stream(), &path);
                }
                TokenTree::Group(group) => self.scan(group.stream(), &[]),
                _ => {}
            }
            self.note(&path);
        }
    }
}
