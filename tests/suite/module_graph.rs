//! The dependency rules of `docs/architecture.md` that the compiler does not check.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use syn::visit::{self, Visit};

/// The segments of a path, relative to the crate root.
type ModulePath = Vec<String>;

/// The paths that one source file refers to, outside `#[cfg(test)]` modules.
#[derive(Default)]
struct ModuleReferences {
    /// The modules that the file declares with `mod name;`.
    child_modules: Vec<String>,
    /// The path of each `use`, by the name that it binds.
    imports: BTreeMap<String, Vec<String>>,
    /// Every imported or qualified path, as written.
    paths: Vec<Vec<String>>,
}

impl ModuleReferences {
    fn add_use_tree(&mut self, mut path: Vec<String>, tree: &syn::UseTree) {
        let (name, alias) = match tree {
            syn::UseTree::Path(prefix) => {
                path.push(prefix.ident.to_string());
                return self.add_use_tree(path, &prefix.tree);
            }
            syn::UseTree::Group(group) => {
                for item in &group.items {
                    self.add_use_tree(path.clone(), item);
                }
                return;
            }
            syn::UseTree::Glob(_) => return self.paths.push(path),
            syn::UseTree::Name(name) => (&name.ident, &name.ident),
            syn::UseTree::Rename(rename) => (&rename.ident, &rename.rename),
        };
        path.push(name.to_string());
        self.imports.insert(alias.to_string(), path.clone());
        self.paths.push(path);
    }
}

impl Visit<'_> for ModuleReferences {
    fn visit_item_mod(&mut self, module: &syn::ItemMod) {
        let is_test_module = module.ident == "tests";
        if !is_test_module && module.content.is_none() {
            self.child_modules.push(module.ident.to_string());
        }
    }

    fn visit_item_use(&mut self, item: &syn::ItemUse) {
        self.add_use_tree(Vec::new(), &item.tree);
    }

    fn visit_path(&mut self, path: &syn::Path) {
        if path.segments.len() > 1 {
            self.paths
                .push(path.segments.iter().map(|segment| segment.ident.to_string()).collect());
        }
        visit::visit_path(self, path);
    }
}

/// The modules of one crate.
struct ModuleGraph {
    modules: BTreeMap<ModulePath, ModuleReferences>,
}

impl ModuleGraph {
    fn parse(source_directory: &Path) -> Self {
        let mut modules = BTreeMap::new();
        let mut pending = vec![ModulePath::new()];
        while let Some(module) = pending.pop() {
            let base = source_directory.join(PathBuf::from_iter(&module));
            let candidates = [base.join("lib.rs"), base.join("mod.rs"), base.with_extension("rs")];
            let file = candidates.iter().find(|file| file.exists()).unwrap();
            let mut references = ModuleReferences::default();
            references.visit_file(&syn::parse_file(&fs::read_to_string(file).unwrap()).unwrap());
            for child in &references.child_modules {
                pending.push([module.as_slice(), std::slice::from_ref(child)].concat());
            }
            modules.insert(module, references);
        }
        Self { modules }
    }

    /// Returns the module that defines `path`, as written in `module`, following re-exports. A path
    /// into another crate resolves to the last module of this crate on the way.
    fn resolve(&self, module: &[String], path: &[String]) -> ModulePath {
        let mut current = module.to_vec();
        for (index, segment) in path.iter().enumerate() {
            let references = &self.modules[&current];
            if segment == "crate" {
                current.clear();
            } else if segment == "super" {
                current.pop();
            } else if references.child_modules.contains(segment) {
                current.push(segment.clone());
            } else if let Some(import) = references.imports.get(segment)
                && import[0] != *segment
            {
                return self.resolve(&current, &[import, &path[index + 1..]].concat());
            } else if segment != "self" {
                break;
            }
        }
        current
    }

    /// Returns the dependencies between sibling modules. A dependency of `a::b` on `c::d` counts as
    /// one of `a` on `c`. Dependencies between a module and its descendants are omitted.
    fn find_sibling_dependencies(&self) -> BTreeMap<String, BTreeSet<String>> {
        let mut dependencies = BTreeMap::<_, BTreeSet<_>>::new();
        for (module, references) in &self.modules {
            for path in &references.paths {
                let target = self.resolve(module, path);
                let divergence = module.iter().zip(&target).position(|(left, right)| left != right);
                if let Some(depth) = divergence {
                    let targets = dependencies.entry(module[..=depth].join("::")).or_default();
                    targets.insert(target[..=depth].join("::"));
                }
            }
        }
        dependencies
    }
}

/// Returns the dependencies that are on a cycle or between cycles.
fn find_cycles(
    mut dependencies: BTreeMap<String, BTreeSet<String>>,
) -> BTreeMap<String, BTreeSet<String>> {
    loop {
        let previous = dependencies.clone();
        dependencies.retain(|module, targets| {
            !targets.is_empty() && previous.values().any(|others| others.contains(module))
        });
        for targets in dependencies.values_mut() {
            targets.retain(|target| previous.contains_key(target));
        }
        if dependencies == previous {
            return dependencies;
        }
    }
}

fn get_workspace_root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
}

#[test]
fn cycle_through_a_reexport_is_detected() {
    let directory = cave_test_support::directory::TestDirectory::empty();
    directory.write("lib.rs", "mod first; mod second; mod third; pub use first::First;");
    directory.write("first.rs", "use crate::{second::inner::Second, third::Third};");
    directory.write("second/mod.rs", "pub mod inner;");
    directory.write("second/inner.rs", "fn create() { crate::First::new(); }");
    directory.write("third.rs", "pub struct Third;");
    let cycles = find_cycles(ModuleGraph::parse(directory.root()).find_sibling_dependencies());
    assert_eq!(Vec::from_iter(cycles.keys()), ["first", "second"]);
}

#[test]
fn no_crate_has_an_import_cycle() {
    let mut crate_directories = vec![get_workspace_root().to_owned()];
    for entry in fs::read_dir(get_workspace_root().join("crates")).unwrap() {
        crate_directories.push(entry.unwrap().path());
    }
    let mut cycles_by_crate = BTreeMap::new();
    for directory in crate_directories {
        let graph = ModuleGraph::parse(&directory.join("src"));
        let cycles = find_cycles(graph.find_sibling_dependencies());
        if !cycles.is_empty() {
            cycles_by_crate.insert(directory, cycles);
        }
    }
    assert!(cycles_by_crate.is_empty(), "{cycles_by_crate:#?}");
}

#[test]
fn libraries_are_used_only_by_the_modules_that_own_them() {
    let allowed_modules = BTreeMap::<&str, &[&str]>::from([
        ("axum", &["web"][..]),
        ("cave_present", &["node"]),
        ("cave_render", &["cli", "control", "node", "sim"]),
        ("eframe", &["sim"]),
        ("gilrs", &["platform"]),
        ("image", &["cli", "node", "sim"]),
        ("quinn", &["net"]),
        ("tokio", &["cli", "control", "net", "node", "platform", "web"]),
        ("wgpu", &["node", "sim"]),
        ("winit", &["node", "platform"]),
    ]);
    for (module, references) in ModuleGraph::parse(&get_workspace_root().join("src")).modules {
        for path in references.paths {
            if let Some(allowed) = allowed_modules.get(path[0].as_str()) {
                assert!(allowed.contains(&module[0].as_str()), "{module:?} uses {path:?}");
            }
        }
    }
}
