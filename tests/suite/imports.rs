//! The imports of the collector and of the runtime run one way: between their folders, and between the files of each.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    path::Path,
};

use syn::{UseTree, visit::Visit};

/// A folder of the collector may import only those before it.
const FOLDERS: [&str; 12] = [
    "text",
    "source",
    "aggregate",
    "diagnose",
    "report",
    "alert",
    "incident",
    "output",
    "bundle",
    "config",
    "engine",
    "cli",
];

/// A module may import only those of its own layer, or of one before it.
const RUNTIME_LAYERS: [&str; 7] = [
    "error failure handle info running stop supervision sync trace unwind waiters",
    "events services telemetry timer",
    "dispatch mailbox",
    "cell config reference system_state",
    "actor",
    "system",
    "pool remote topic",
];

/// A path from the crate's root, such as `["report", "Report"]`.
type ItemPath = Vec<String>;

/// What one file names, outside its tests.
#[derive(Default)]
struct Names {
    /// What each `use` brings into scope.
    imports: BTreeMap<String, ItemPath>,
    /// Every path as it is written, those of the imports included.
    paths: Vec<ItemPath>,
}

impl Names {
    fn add_import(&mut self, prefix: &[String], tree: &UseTree) {
        let with = |name: &syn::Ident| [prefix, &Vec::from_iter((name != "self").then(|| name.to_string()))].concat();
        let (path, name) = match tree {
            UseTree::Path(it) => return self.add_import(&with(&it.ident), &it.tree),
            UseTree::Group(it) => return it.items.iter().for_each(|tree| self.add_import(prefix, tree)),
            UseTree::Glob(_) => return self.paths.push(prefix.to_vec()),
            UseTree::Name(it) => (with(&it.ident), None),
            UseTree::Rename(it) => (with(&it.ident), Some(it.rename.to_string())),
        };
        self.imports.insert(name.unwrap_or_else(|| path[path.len() - 1].clone()), path.clone());
        self.paths.push(path);
    }
}

impl Visit<'_> for Names {
    fn visit_item_use(&mut self, item: &syn::ItemUse) {
        self.add_import(&[], &item.tree);
    }

    fn visit_path(&mut self, path: &syn::Path) {
        self.paths
            .extend((path.segments.len() > 1).then(|| path.segments.iter().map(|it| it.ident.to_string()).collect()));
        syn::visit::visit_path(self, path);
    }

    /// Inline modules are skipped, because they hold only tests or constants.
    fn visit_item_mod(&mut self, _: &syn::ItemMod) {}

    /// `pub(in crate::cli)` imports nothing.
    fn visit_visibility(&mut self, _: &syn::Visibility) {}
}

/// Each file of a crate, by its module's path.
#[derive(Default)]
struct Crate(BTreeMap<ItemPath, Names>);

impl Crate {
    fn in_folder(folder: &str) -> Self {
        let mut found = Self::default();
        found.add_folder(&Path::new(env!("CARGO_MANIFEST_DIR")).join("..").join(folder).join("src"), &[]);
        found
    }

    fn add_folder(&mut self, folder: &Path, module: &[String]) {
        for path in fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
            let name = path.file_stem().unwrap().to_str().unwrap();
            let child = [module, &[name.into()]].concat();
            match name {
                "tests" | "generated" | "main" => {}
                _ if path.is_dir() => self.add_folder(&path, &child),
                _ if path.extension().is_none_or(|it| it != "rs") => {}
                "mod" | "lib" => self.add_file(module.into(), &fs::read_to_string(&path).unwrap()),
                _ => self.add_file(child, &fs::read_to_string(&path).unwrap()),
            }
        }
    }

    fn add_file(&mut self, module: ItemPath, text: &str) {
        self.0.entry(module).or_default().visit_file(&syn::parse_file(text).unwrap());
    }

    /// The file that defines what a path names, through any re-exports. `None` if that is in another crate.
    fn definer(&self, module: &[String], path: &[String]) -> Option<ItemPath> {
        let Some((first, rest)) = path.split_first() else { return Some(module.into()) };
        let child = [module, std::slice::from_ref(first)].concat();
        match (first.as_str(), self.0[module].imports.get(first)) {
            ("crate", _) => self.definer(&[], rest),
            ("super", _) => self.definer(&module[..module.len() - 1], rest),
            ("self", _) => self.definer(module, rest),
            _ if self.0.contains_key(&child) => self.definer(&child, rest),
            (_, Some(imported)) if self.is_own(module, imported) => self.definer(module, &[imported, rest].concat()),
            (_, Some(_)) => None,
            (_, None) => Some(module.into()),
        }
    }

    fn is_own(&self, module: &[String], path: &[String]) -> bool {
        path.len() > 1
            && (["crate", "super", "self"].contains(&&*path[0]) || self.0.contains_key(&[module, &path[..1]].concat()))
    }

    fn imports(&self, module: &ItemPath) -> BTreeSet<ItemPath> {
        self.0[module].paths.iter().filter_map(|path| self.definer(module, path)).filter(|it| it != module).collect()
    }

    /// The files that are in an import cycle, or on a path between two cycles.
    fn in_cycles(&self) -> Vec<String> {
        let mut left = BTreeMap::from_iter(self.0.keys().map(|module| (module.clone(), self.imports(module))));
        // A file that imports none of the others, or that none of them imports, is in no cycle.
        let is_at_an_end = |left: &BTreeMap<_, BTreeSet<_>>, module: &ItemPath| {
            left[module].iter().all(|other| !left.contains_key(other)) || left.values().all(|it| !it.contains(module))
        };
        while let Some(module) = left.keys().find(|module| is_at_an_end(&left, module)).cloned() {
            left.remove(&module);
        }
        left.keys().map(|module| module.join("::")).collect()
    }
}

#[test]
fn no_files_import_each_other_in_a_circle() {
    for folder in ["collector", "runtime", "yaml"] {
        assert_eq!(Crate::in_folder(folder).in_cycles(), [""; 0], "in {folder}");
    }
}

#[test]
fn a_folder_imports_only_those_before_it() {
    let collector = Crate::in_folder("collector");
    let place = |module: &ItemPath| {
        FOLDERS.iter().position(|folder| *folder == module[0]).unwrap_or_else(|| panic!("add {} to FOLDERS", module[0]))
    };
    for module in collector.0.keys().filter(|module| !module.is_empty()) {
        for imported in collector.imports(module) {
            assert!(place(&imported) <= place(module), "{} imports {}", module.join("::"), imported.join("::"));
        }
    }
}

#[test]
fn the_runtimes_layers_import_only_downwards_and_a_mailbox_and_a_dispatcher_not_each_other() {
    let runtime = Crate::in_folder("runtime");
    let layer = |module: &ItemPath| {
        let has_it = |layer: &&str| layer.split(' ').any(|name| name == module[0]);
        RUNTIME_LAYERS.iter().position(has_it).unwrap_or_else(|| panic!("add {} to RUNTIME_LAYERS", module[0]))
    };
    for module in runtime.0.keys().filter(|module| !module.is_empty()) {
        for imported in runtime.imports(module) {
            let are_apart = matches!((&*module[0], &*imported[0]), ("mailbox", "dispatch") | ("dispatch", "mailbox"));
            assert!(
                layer(&imported) <= layer(module) && !are_apart,
                "{} imports {}",
                module.join("::"),
                imported.join("::")
            );
        }
    }
}

#[test]
fn an_output_knows_segments_only_through_the_report() {
    for (module, names) in
        Crate::in_folder("collector").0.iter().filter(|(module, _)| module.first().is_some_and(|it| it == "output"))
    {
        for path in names.paths.iter().map(|path| path.join("::")) {
            let is_earlier =
                ["crate::source", "crate::aggregate", "crate::diagnose", "actorscope::"].map(|it| path.starts_with(it));
            assert!(!is_earlier.contains(&true), "{} names {path}", module.join("::"));
        }
    }
}

#[test]
fn a_circle_is_found_through_a_re_export_and_through_a_path_in_a_function() {
    let circles = |last: &str| {
        let mut example = Crate::default();
        for (module, text) in [("", "pub use a::one::One;"), ("a", ""), ("a one", "use crate::b::Two;"), ("b", last)] {
            example.add_file(module.split_whitespace().map(String::from).collect(), text);
        }
        example.in_cycles()
    };
    assert_eq!(circles("use std::fmt;"), [""; 0]);
    assert_eq!(circles("use crate::One;"), ["a::one", "b"]);
    assert_eq!(circles("use super::a; fn f() { a::one::One::new(); }"), ["a::one", "b"]);
}
