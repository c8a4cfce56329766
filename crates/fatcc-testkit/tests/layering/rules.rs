//! What each crate may know, and how large it may grow.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

/// The crate, path and text of each file of source, without its tests.
fn sources() -> Vec<(String, PathBuf, String)> {
    let entries = |folder: &Path| fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let mut found = Vec::new();
    for member in entries(Path::new("..")) {
        let mut waiting = vec![member.join("src")];
        while let Some(path) = waiting.pop() {
            if path.is_dir() {
                waiting.extend(entries(&path));
            } else if path.extension() == Some("rs".as_ref()) {
                let text = fs::read_to_string(&path)
                    .unwrap()
                    .split("#[cfg(test)]\nmod tests")
                    .next()
                    .unwrap()
                    .to_owned();
                found.push((member.file_name().unwrap().display().to_string(), path, text));
            }
        }
    }
    assert!(found.len() > 100);
    found
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|letter: char| !letter.is_alphanumeric()).filter(|word| !word.is_empty())
}

#[test]
fn the_executor_names_no_tool_plan_or_preamble() {
    let names = "clang nvcc gcc ptxas cicc cubin ptx cuda hip llvm nvidia lld fatbin plan preamble preambles";
    for (_, path, text) in sources().into_iter().filter(|(member, ..)| member == "fatcc-exec") {
        let text = text.to_lowercase();
        assert_eq!(
            words(&text).find(|word| words(names).any(|name| name == *word)),
            None,
            "{}",
            path.display()
        );
    }
}

#[test]
fn only_the_executable_reads_the_variables_of_the_process() {
    // fatcc-build runs in the user's build script.
    let may_read = ["fatcc", "fatcc-build", "fatcc-testkit"];
    for (_, path, text) in sources().into_iter().filter(|(member, ..)| !may_read.contains(&&**member)) {
        let mut code = text.lines().filter(|line| !line.trim_start().starts_with("//"));
        let reads = |line: &&str| {
            ["env::var", "env::temp_dir", "env::home_dir", "from_env"].iter().any(|call| line.contains(call))
        };
        assert_eq!(code.find(reads), None, "{}", path.display());
    }
}

#[test]
fn no_crate_holds_more_than_a_fifth_of_the_source() {
    let mut lines = BTreeMap::<String, usize>::new();
    sources()
        .into_iter()
        .for_each(|(member, _, text)| *lines.entry(member).or_default() += text.lines().count());
    assert!(lines.values().max().unwrap() * 5 <= lines.values().sum(), "{lines:#?}");
}

#[test]
fn no_two_types_share_a_name() {
    let mut files = BTreeMap::<String, Vec<PathBuf>>::new();
    for (_, path, text) in sources() {
        for item in syn::parse_file(&text).unwrap().items {
            let name = match item {
                syn::Item::Enum(item) => item.ident,
                syn::Item::Struct(item) => item.ident,
                syn::Item::Trait(item) => item.ident,
                syn::Item::Type(item) => item.ident,
                _ => continue,
            };
            files.entry(name.to_string()).or_default().push(path.clone());
        }
    }
    files.retain(|_, files| files.len() > 1);
    assert!(files.is_empty(), "{files:#?}");
}
