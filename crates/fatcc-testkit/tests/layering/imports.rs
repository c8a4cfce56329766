//! Which files of a crate use which, read from its source.
//!
//! A file uses the file that defines a name, however many re-exports lie between. `mod x;` and a
//! re-export are no use by themselves. A method call names no file, so it is not seen.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::fs;
use std::path::{Path, PathBuf};

use proc_macro2::{TokenStream, TokenTree};
use quote::ToTokens;
use syn::{Item, UseTree, Visibility};

/// For each file, the files that it uses, each with one of the names that it takes from there.
pub type Imports = BTreeMap<PathBuf, BTreeMap<PathBuf, String>>;

/// A path such as `crate::elf::Elf`, by its segments.
type Segments = Vec<String>;

#[derive(Default)]
struct Module {
    file: PathBuf,
    parent: Option<usize>,
    children: HashMap<String, usize>,
    defined: HashSet<String>,
    imported: Vec<(String, Segments)>,
    globs: Vec<Segments>,
    used: Vec<Segments>,
}

/// What a path leads to, by the number of a module.
#[derive(Clone, Copy)]
enum Meaning {
    Module(usize),
    ItemOf(usize),
}

/// The root is module 0.
#[derive(Default)]
struct Crate {
    modules: Vec<Module>,
}

/// The imports of the crate whose `lib.rs` is in `folder`.
pub fn of_crate(folder: &Path) -> Imports {
    let mut tree = Crate::default();
    tree.add_file(&folder.join("lib.rs"), folder, None);
    let relative = |module: &Module| module.file.strip_prefix(folder).unwrap().to_owned();
    let mut imports = Imports::new();
    for (number, module) in tree.modules.iter().enumerate() {
        for path in &module.used {
            for meaning in tree.resolve(number, path, &[]) {
                if let Meaning::ItemOf(owner) = meaning
                    && tree.modules[owner].file != module.file
                {
                    let used = imports.entry(relative(module)).or_default();
                    used.entry(relative(&tree.modules[owner])).or_insert_with(|| path.join("::"));
                }
            }
        }
    }
    imports
}

impl Crate {
    /// `folder` is where the files of its child modules are.
    fn add_file(&mut self, file: &Path, folder: &Path, parent: Option<usize>) -> usize {
        let text = fs::read_to_string(file).unwrap_or_else(|error| panic!("{}: {error}", file.display()));
        let syntax = syn::parse_file(&text).unwrap_or_else(|error| panic!("{}: {error}", file.display()));
        self.add_module(&syntax.items, file, folder, parent)
    }

    fn add_module(&mut self, items: &[Item], file: &Path, folder: &Path, parent: Option<usize>) -> usize {
        let number = self.modules.len();
        self.modules.push(Module { file: file.to_owned(), parent, ..Module::default() });
        for item in items {
            let Item::Mod(child) = item else {
                self.modules[number].add_item(item);
                continue;
            };
            let name = child.ident.to_string();
            let (folder, beside) = (folder.join(&name), folder.join(format!("{name}.rs")));
            let child = match &child.content {
                Some(_) if name == "tests" => continue,
                Some((_, items)) => self.add_module(items, file, &folder, Some(number)),
                None if beside.exists() => self.add_file(&beside, &folder, Some(number)),
                None => self.add_file(&folder.join("mod.rs"), &folder, Some(number)),
            };
            self.modules[number].children.insert(name, child);
        }
        number
    }

    /// What `path` means in a module. That can be two things, since a function may share a module's name.
    fn resolve(&self, module: usize, path: &[String], trail: &[(usize, &str)]) -> Vec<Meaning> {
        let Some((name, rest)) = path.split_first() else { return vec![Meaning::Module(module)] };
        let found = self.look_up(module, name, trail);
        let inner = found.iter().find_map(|meaning| match meaning {
            Meaning::Module(inner) if !rest.is_empty() => Some(*inner),
            _ => None,
        });
        match inner {
            Some(inner) => self.resolve(inner, rest, trail),
            None => found,
        }
    }

    /// `trail` holds the look-ups that led here, since imports can lead back to themselves.
    fn look_up(&self, number: usize, name: &str, trail: &[(usize, &str)]) -> Vec<Meaning> {
        let module = &self.modules[number];
        match name {
            "crate" => return vec![Meaning::Module(0)],
            "self" => return vec![Meaning::Module(number)],
            "super" => return module.parent.map(Meaning::Module).into_iter().collect(),
            _ => {}
        }
        let mut found = Vec::new();
        found.extend(module.children.get(name).copied().map(Meaning::Module));
        found.extend(module.defined.contains(name).then_some(Meaning::ItemOf(number)));
        if trail.contains(&(number, name)) {
            return found;
        }
        let trail = [trail, &[(number, name)]].concat();
        for (_, path) in module.imported.iter().filter(|(alias, _)| alias == name) {
            found.extend(self.resolve(number, path, &trail));
        }
        if found.is_empty() {
            for glob in &module.globs {
                found.extend(self.resolve(number, &[glob, &[name.to_owned()][..]].concat(), &trail));
            }
        }
        found
    }
}

impl Module {
    fn add_item(&mut self, item: &Item) {
        let name = match item {
            Item::Use(import) => {
                return self.add_import(
                    &import.tree,
                    Vec::new(),
                    matches!(import.vis, Visibility::Inherited),
                );
            }
            Item::Const(item) => Some(&item.ident),
            Item::Enum(item) => Some(&item.ident),
            Item::Fn(item) => Some(&item.sig.ident),
            Item::Macro(item) => item.ident.as_ref(),
            Item::Static(item) => Some(&item.ident),
            Item::Struct(item) => Some(&item.ident),
            Item::Trait(item) => Some(&item.ident),
            Item::Type(item) => Some(&item.ident),
            Item::Union(item) => Some(&item.ident),
            _ => None,
        };
        self.defined.extend(name.map(ToString::to_string));
        self.add_paths(item.to_token_stream(), &[]);
    }

    fn add_import(&mut self, tree: &UseTree, mut path: Segments, is_private: bool) {
        let (name, alias) = match tree {
            UseTree::Path(step) => {
                path.push(step.ident.to_string());
                return self.add_import(&step.tree, path, is_private);
            }
            UseTree::Group(group) => {
                return group.items.iter().for_each(|tree| self.add_import(tree, path.clone(), is_private));
            }
            UseTree::Glob(_) => return self.globs.push(path),
            UseTree::Name(leaf) => (&leaf.ident, None),
            UseTree::Rename(leaf) => (&leaf.ident, Some(leaf.rename.to_string())),
        };
        if name != "self" {
            path.push(name.to_string());
        }
        // A trait is used without being named again.
        if is_private {
            self.used.push(path.clone());
        }
        self.imported.extend(alias.or(path.last().cloned()).map(|alias| (alias, path)));
    }

    /// Reads tokens rather than syntax, so that the arguments of macros count too. `prefix` is what
    /// precedes the braces of a `use` in a function.
    fn add_paths(&mut self, tokens: TokenStream, prefix: &[String]) {
        let tokens: Vec<TokenTree> = tokens.into_iter().collect();
        let mut rest = &tokens[..];
        let mut path = prefix.to_vec();
        while let [token, after @ ..] = rest {
            rest = after;
            match token {
                TokenTree::Group(group) => self.add_paths(group.stream(), &path),
                TokenTree::Ident(name) if starts_with(rest, "::") => {
                    path.push(name.to_string());
                    rest = &rest[2..];
                    continue;
                }
                // A field or a parameter.
                TokenTree::Ident(_) if starts_with(rest, ":") => {}
                TokenTree::Ident(name) if path.is_empty() && is_variable(name, rest) => {}
                TokenTree::Ident(name) => self.used.push([path, vec![name.to_string()]].concat()),
                TokenTree::Punct(dot) if dot.as_char() == '.' => match rest {
                    [TokenTree::Ident(_), after @ ..] => rest = after,
                    _ if starts_with(rest, ".") => rest = &rest[1..],
                    _ => {}
                },
                _ => {}
            }
            path = prefix.to_vec();
        }
    }
}

/// Whether a lone name is in lower case and not called. If it is a function after all, its `use` tells.
fn is_variable(name: &proc_macro2::Ident, rest: &[TokenTree]) -> bool {
    let is_called = starts_with(rest, "!")
        || matches!(rest, [TokenTree::Group(group), ..] if group.delimiter() == proc_macro2::Delimiter::Parenthesis);
    name.to_string().starts_with(char::is_lowercase) && !is_called
}

fn starts_with(tokens: &[TokenTree], signs: &str) -> bool {
    let is_sign =
        |(token, sign): (&TokenTree, char)| matches!(token, TokenTree::Punct(it) if it.as_char() == sign);
    tokens.len() >= signs.len() && tokens.iter().zip(signs.chars()).all(is_sign)
}
