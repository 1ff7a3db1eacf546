//! Imports in `src/` point down the tables of docs/architecture.md, and no files import each other
//! in a circle.
//!
//! A name counts for the file that defines it, wherever it is re-exported.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

use petgraph::algo::tarjan_scc;
use petgraph::graph::DiGraph;
use syn::visit::{self, Visit};

/// The segments of a path. A module's path starts below `crate`.
type Name = Vec<String>;

#[derive(Default)]
struct Module {
    defined: BTreeSet<String>,
    imported: BTreeMap<String, Name>,
    globs: Vec<Name>,
    used: Vec<Name>,
}

impl Module {
    fn import(&mut self, mut path: Name, tree: &syn::UseTree, is_reexport: bool) {
        let (last, alias) = match tree {
            syn::UseTree::Path(it) => {
                return self.import(
                    [path, vec![it.ident.to_string()]].concat(),
                    &it.tree,
                    is_reexport,
                );
            }
            syn::UseTree::Group(it) => {
                return it
                    .items
                    .iter()
                    .for_each(|it| self.import(path.clone(), it, is_reexport));
            }
            syn::UseTree::Glob(_) => return self.globs.push(path),
            syn::UseTree::Name(it) => (&it.ident, None),
            syn::UseTree::Rename(it) => (&it.ident, Some(it.rename.to_string())),
        };
        path.extend((last != "self").then(|| last.to_string()));
        self.used.extend((!is_reexport).then(|| path.clone()));
        self.imported
            .insert(alias.unwrap_or_else(|| path.last().unwrap().clone()), path);
    }
}

impl Visit<'_> for Module {
    fn visit_item(&mut self, item: &syn::Item) {
        use syn::Item::*;
        let name = match item {
            Use(it) => {
                return self.import(
                    Vec::new(),
                    &it.tree,
                    !matches!(it.vis, syn::Visibility::Inherited),
                );
            }
            // The only inline modules are unit tests.
            Mod(_) => return,
            Const(it) => Some(&it.ident),
            Enum(it) => Some(&it.ident),
            Fn(it) => Some(&it.sig.ident),
            Static(it) => Some(&it.ident),
            Struct(it) => Some(&it.ident),
            Trait(it) => Some(&it.ident),
            Type(it) => Some(&it.ident),
            _ => None,
        };
        self.defined.extend(name.map(ToString::to_string));
        visit::visit_item(self, item);
    }

    fn visit_visibility(&mut self, _: &syn::Visibility) {}

    fn visit_path(&mut self, path: &syn::Path) {
        self.used.push(
            path.segments
                .iter()
                .map(|segment| segment.ident.to_string())
                .collect(),
        );
        visit::visit_path(self, path);
    }
}

struct Crate(BTreeMap<Name, Module>);

impl Crate {
    fn of(files: &[(String, String)]) -> Self {
        let module = |(path, text): &(String, String)| {
            let mut module = Module::default();
            module.visit_file(&syn::parse_file(text).unwrap());
            let parts = path
                .trim_end_matches(".rs")
                .split('/')
                .filter(|part| !matches!(*part, "mod" | "lib"));
            (parts.map(String::from).collect(), module)
        };
        Self(files.iter().map(module).collect())
    }

    /// Returns the module that `path` refers to when it is used in `from`, and whether the path
    /// continues to an item in that module.
    fn resolve(&self, from: &[String], path: &[String], depth: usize) -> Option<(Name, bool)> {
        let Some((first, rest)) = path.split_first() else {
            return Some((from.to_vec(), false));
        };
        let module = self.0.get(from)?;
        let child = [from, std::slice::from_ref(first)].concat();
        let follow = |prefix: &[String], rest: &[String]| {
            self.resolve(from, &[prefix, rest].concat(), depth.checked_sub(1)?)
        };
        match first.as_str() {
            "crate" => self.resolve(&[], rest, depth),
            "self" => self.resolve(from, rest, depth),
            "super" => self.resolve(from.split_last()?.1, rest, depth),
            // A function may share its name with the module that it is re-exported from.
            _ if self.0.contains_key(&child)
                && !(rest.is_empty() && module.imported.contains_key(first)) =>
            {
                self.resolve(&child, rest, depth)
            }
            _ if module.defined.contains(first) => Some((from.to_vec(), true)),
            _ => match module.imported.get(first) {
                Some(target) => follow(target, rest),
                None => module
                    .globs
                    .iter()
                    .filter(|glob| glob[0] != *first)
                    .find_map(|glob| follow(glob, path)),
            },
        }
    }

    fn imports(&self) -> BTreeSet<(String, String)> {
        let of_module = |(name, module): (&Name, &Module)| -> Vec<_> {
            let items = module
                .used
                .iter()
                .filter_map(|path| self.resolve(name, path, 6))
                .filter(|(_, item)| *item);
            items
                .filter(|(to, _)| to != name)
                .map(|(to, _)| (name.join("/"), to.join("/")))
                .collect()
        };
        self.0.iter().flat_map(of_module).collect()
    }
}

/// Returns the rank of each module in the first column of the tables, from the top down. Adjacent
/// rows marked `*` share a rank, and may not import each other.
fn ranks(document: &str) -> BTreeMap<String, usize> {
    let mut ranks = BTreeMap::new();
    let mut rank = 0;
    let mut follows_a_peer = false;
    let layers = document
        .split("\n## ")
        .find(|section| section.starts_with("Layers"))
        .unwrap();
    for cell in layers
        .lines()
        .filter_map(|line| line.strip_prefix("| `")?.split('|').next())
    {
        let is_peer = cell.trim().ends_with('*');
        rank += usize::from(!(is_peer && follows_a_peer));
        follows_a_peer = is_peer;
        ranks.insert(
            cell.split('`')
                .next()
                .unwrap()
                .trim_end_matches(".rs")
                .trim_end_matches('/')
                .to_owned(),
            rank,
        );
    }
    ranks
}

fn faults(files: &[(String, String)], document: &str) -> Vec<String> {
    let imports = Crate::of(files).imports();
    let ranks = ranks(document);
    let layer = |module: &str| {
        let holding = ranks
            .iter()
            .filter(|(layer, _)| Path::new(module).starts_with(layer));
        holding.max_by_key(|(layer, _)| layer.len())
    };
    let mut faults = Vec::new();
    for (from, to) in imports
        .iter()
        .filter(|(from, _)| !matches!(from.as_str(), "" | "main" | "fuzz"))
    {
        match (layer(from), layer(to)) {
            (Some(above), Some(below)) if above == below || above.1 < below.1 => {}
            (Some(_), Some(_)) => {
                faults.push(format!("{from} imports {to}, which is not below it"))
            }
            _ => faults.push(format!(
                "{from} imports {to}, and one of them is in no layer"
            )),
        }
    }
    let files = Vec::from_iter(BTreeSet::from_iter(
        imports.iter().flat_map(|(from, to)| [from.as_str(), to]),
    ));
    let number = |file: &str| files.binary_search(&file).unwrap() as u32;
    let graph =
        DiGraph::<(), ()>::from_edges(imports.iter().map(|(from, to)| (number(from), number(to))));
    for nodes in tarjan_scc(&graph)
        .into_iter()
        .filter(|nodes| nodes.len() > 1)
    {
        let mut circle: Vec<&str> = nodes.iter().map(|node| files[node.index()]).collect();
        circle.sort_unstable();
        faults.push(format!("these import each other: {}", circle.join(", ")));
    }
    faults
}

fn sources(dir: &Path, prefix: &str) -> Vec<(String, String)> {
    let read = |entry: fs::DirEntry| {
        let name = format!("{prefix}{}", entry.file_name().to_str().unwrap());
        match entry.path() {
            path if path.is_dir() => sources(&path, &format!("{name}/")),
            path if name.ends_with(".rs") && !name.ends_with("tests.rs") => {
                vec![(name, fs::read_to_string(path).unwrap())]
            }
            _ => Vec::new(),
        }
    };
    fs::read_dir(dir)
        .unwrap()
        .map(Result::unwrap)
        .flat_map(read)
        .collect()
}

#[test]
fn imports_point_down_and_never_in_a_circle() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let document = fs::read_to_string(root.join("docs/architecture.md")).unwrap();
    let faults = faults(&sources(&root.join("src"), ""), &document);
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

#[test]
fn an_upward_sideways_or_circular_import_is_found_behind_a_reexport() {
    let files = [
        ("lib.rs", ""),
        ("top/mod.rs", "pub use a::A;"),
        ("top/a.rs", "pub struct A(super::b::B);"),
        (
            "top/b.rs",
            "use crate::{left, top::A}; pub struct B(A, left::L);",
        ),
        ("left.rs", "pub struct L;"),
        (
            "right.rs",
            "use crate::left::L; fn f() { crate::top::A::new(); }",
        ),
    ];
    let document = "\n## Layers\n| `top/` | |\n| `left.rs` * | |\n| `right.rs` * | |";
    assert_eq!(
        faults(
            &files.map(|(path, text)| (path.to_owned(), text.to_owned())),
            document
        ),
        [
            "right imports left, which is not below it",
            "right imports top/a, which is not below it",
            "these import each other: top/a, top/b"
        ]
    );
}
