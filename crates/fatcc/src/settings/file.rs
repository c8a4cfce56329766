//! One `fatcc.toml`.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::io::Read;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::{env, fs};

use glob::{MatchOptions, Pattern};
use toml::{Table, Value};

use super::keys::{Codegen, KEYS, Shape};

const LARGEST_FILE: u64 = 1 << 20;
const RULE: &str = "rule";

pub(crate) struct SettingsFile {
    pub path: PathBuf,
    pub values: BTreeMap<&'static str, OsString>,
    pub rules: Vec<CodegenRule>,
}

/// The code generator for some sources.
pub(crate) struct CodegenRule {
    /// It counts from the file's folder.
    pub pattern: Pattern,
    pub codegen: Codegen,
}

pub(super) enum FileLookup {
    Nothing,
    Foreign,
    File(SettingsFile),
}

pub(super) fn read(path: &Path) -> Result<FileLookup, String> {
    let Ok(link) = path.symlink_metadata() else { return Ok(FileLookup::Nothing) };
    let problem = |cause: &dyn std::fmt::Display| format!("{}: {cause}", path.display());
    let user = rustix::process::geteuid().as_raw();
    if link.uid() != user || path.metadata().is_ok_and(|target| target.uid() != user) {
        return Ok(FileLookup::Foreign);
    } else if !path.is_file() {
        return Err(problem(&"it is not a file; remove it"));
    }
    let mut text = String::new();
    fs::File::open(path)
        .and_then(|file| file.take(LARGEST_FILE + 1).read_to_string(&mut text))
        .map_err(|error| problem(&error))?;
    if text.len() as u64 > LARGEST_FILE {
        return Err(problem(&"it is larger than the limit of 1 MiB"));
    }
    SettingsFile::parse(path, &text).map(FileLookup::File).map_err(|cause| problem(&cause))
}

impl SettingsFile {
    fn parse(path: &Path, text: &str) -> Result<Self, String> {
        // The parser's own report would quote the line, which may hold a token.
        let table: Table = text.parse().map_err(|error: toml::de::Error| {
            let line = error
                .span()
                .map_or(1, |span| 1 + text.bytes().take(span.start).filter(|&byte| byte == b'\n').count());
            format!("line {line}: {}", error.message())
        })?;
        let mut file = Self { path: path.to_owned(), values: BTreeMap::new(), rules: Vec::new() };
        for (key, value) in &table {
            if key == RULE {
                let rules = value.as_array().ok_or("write each rule as a table under [[rule]]")?;
                file.rules = rules.iter().map(CodegenRule::parse).collect::<Result<_, _>>()?;
                continue;
            }
            let known = || KEYS.iter().map(|(name, _)| *name).chain([RULE]);
            let &(key, shape) =
                KEYS.iter().find(|(name, _)| name == key).ok_or_else(|| unknown(key, known()))?;
            let value = file
                .as_text(value, shape)
                .ok_or_else(|| format!("'{key}' cannot take this {}", value.type_str()))?;
            file.values.insert(key, value);
        }
        Ok(file)
    }

    fn as_text(&self, value: &Value, shape: Shape) -> Option<OsString> {
        let plain = |value: &Value| match value {
            Value::String(text) => Some(text.clone()),
            Value::Integer(number) => Some(number.to_string()),
            // As in 9.0, which must not become 9.
            Value::Float(number) => Some(format!("{number:?}")),
            Value::Boolean(on) => Some(on.to_string()),
            _ => None,
        };
        Some(match (shape, value) {
            (Shape::List, Value::Array(items)) => {
                items.iter().map(plain).collect::<Option<Vec<_>>>()?.join(",").into()
            }
            (Shape::Folders, Value::Array(items)) => items
                .iter()
                .map(|item| self.as_text(item, shape))
                .collect::<Option<Vec<_>>>()?
                .join(":".as_ref()),
            (Shape::Folders, Value::String(path)) if path != "auto" => self.as_text(value, Shape::Path)?,
            (Shape::Plain | Shape::List, _) => plain(value)?.into(),
            (Shape::Path, Value::String(path)) if !path.is_empty() => self.resolve(path).into(),
            (Shape::Program, Value::String(path)) if path.contains('/') => self.resolve(path).into(),
            _ => value.as_str()?.into(),
        })
    }

    fn resolve(&self, path: &str) -> PathBuf {
        let in_home = path.strip_prefix("~/").and_then(|rest| Some(env::home_dir()?.join(rest)));
        in_home.unwrap_or_else(|| self.path.with_file_name("").join(path))
    }

    /// What the last rule that matches a source, or a folder above it, chooses.
    pub(super) fn codegen_for(&self, source: &Path) -> Option<Codegen> {
        let (folder, source) = (self.path.parent()?.canonicalize().ok()?, source.canonicalize().ok()?);
        let options = MatchOptions { require_literal_separator: true, ..MatchOptions::new() };
        let names =
            || source.ancestors().flat_map(|path| [path.strip_prefix(&folder).ok(), Some(path)]).flatten();
        let matches = |rule: &&CodegenRule| names().any(|name| rule.pattern.matches_path_with(name, options));
        self.rules.iter().rfind(matches).map(|rule| rule.codegen)
    }
}

impl CodegenRule {
    fn parse(rule: &Value) -> Result<Self, String> {
        const FIELDS: [&str; 2] = ["path", "codegen"];
        if let Some(key) =
            rule.as_table().into_iter().flat_map(Table::keys).find(|key| !FIELDS.contains(&key.as_str()))
        {
            return Err(format!("in a rule, {}", unknown(key, FIELDS.into_iter())));
        }
        let [path, codegen] = FIELDS.map(|key| rule.get(key)?.as_str());
        let Some((path, codegen)) = path.zip(codegen.and_then(Codegen::named)) else {
            return Err("a rule needs a 'path', and a 'codegen' of \"clang\" or \"nvcc\"".to_owned());
        };
        let pattern = Pattern::new(path.trim_start_matches("./").trim_end_matches('/'))
            .map_err(|error| format!("the path '{path}' of a rule is not a pattern: {}", error.msg))?;
        Ok(Self { pattern, codegen })
    }
}

fn unknown<'a>(key: &str, known: impl Iterator<Item = &'a str>) -> String {
    let lower = key.to_ascii_lowercase();
    let likeness =
        |name: &&str| (strsim::jaro_winkler(name, lower.trim_start_matches("fatcc_")) * 1000.0) as u32;
    let known: Vec<&str> = known.collect();
    match known.iter().copied().max_by_key(likeness).filter(|name| likeness(name) > 800) {
        Some(name) => format!("unknown key '{}'; did you mean '{name}'?", key.escape_default()),
        None => format!("unknown key '{}'; the keys are {}", key.escape_default(), known.join(", ")),
    }
}
