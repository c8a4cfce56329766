//! The manual and the option tables, against the tools that they describe.

use std::fs;
use std::path::Path;

use fatcc_options::{Dialect, nvcc_flags, parse};
use fatcc_testkit::{cuda12, cuda13, installed, llvm};

use crate::space::Space;

#[test]
fn the_help_has_every_flag_of_nvcc() {
    let space = Space::new();
    let help = space.run("env FATCC_CODEGEN=clang fatcc-nvcc --help").ok().stdout;
    let toolkits = [cuda12(), cuda13(), installed("cuda-newest/nvidia/cu13")];
    let nvccs = toolkits
        .map(|toolkit| space.run(&format!("{}/bin/nvcc --help", toolkit.display())).ok().stdout)
        .concat();
    let lines: Vec<&str> = nvccs.lines().filter(|line| line.starts_with("--")).collect();
    assert!(lines.len() > 100);
    for line in lines {
        let flag = nvcc_flags()
            .iter()
            .find(|flag| Some(flag.long) == line.split(' ').next())
            .unwrap_or_else(|| panic!("not in the table: {line}"));
        assert!(!line.contains('(') || line.contains(&format!("({})", flag.short)), "{line}");
        assert!(help.contains(flag.long), "{line}");
    }
}

#[test]
fn no_value_of_an_option_of_clang_is_taken_for_an_input() {
    let help = Space::new().run(&format!("{} --help-hidden", llvm(22, "clang").display())).ok().stdout;
    let separate = help
        .lines()
        .filter_map(|line| line.strip_prefix("  ")?.split_once(' '))
        .filter(|(name, rest)| name.starts_with('-') && rest.starts_with('<'));
    let names: Vec<&str> = separate
        .map(|(name, _)| name)
        .filter(|name| !name.contains('<') && !name.contains('=') && *name != "-G")
        .collect();
    assert!(names.len() > 40);
    let misread = |name: &&str| {
        parse(Dialect::Clang, vec![name.into(), "value".into()], &|_| None)
            .is_ok_and(|request| !request.inputs.is_empty())
    };
    assert_eq!(names.into_iter().filter(misread).collect::<Vec<_>>(), [""; 0]);
}

#[test]
fn every_setting_is_in_the_manual() {
    let refusal =
        Space::new().write("fatcc.toml", "zebra = 1").fatcc("-c k.cu").fails("the keys are ").stderr;
    let (_, keys) = refusal.trim_end().split_once("the keys are ").unwrap();
    let page = include_str!("../../../../docs/settings.md");
    for key in keys.split(", ") {
        assert!(page.contains(&format!("`{key}`")) || page.contains(&format!("[[{key}]]")), "{key}");
    }
}

#[test]
fn every_link_leads_to_a_page_and_a_heading() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("../..");
    let files =
        [root.clone(), root.join("docs")].into_iter().flat_map(|folder| fs::read_dir(folder).unwrap());
    let anchor = |heading: &str| {
        let kept = heading.chars().filter(|letter| letter.is_alphanumeric() || " -_".contains(*letter));
        kept.collect::<String>().trim().to_lowercase().replace(' ', "-")
    };
    let mut links = 0;
    for page in files.map(|file| file.unwrap().path()).filter(|path| path.extension() == Some("md".as_ref()))
    {
        for rest in fs::read_to_string(&page).unwrap().split("](").skip(1) {
            let link = rest.split(')').next().unwrap();
            let (file, heading) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() { page.clone() } else { page.with_file_name(file) };
            let has_heading = || {
                fs::read_to_string(&target)
                    .unwrap()
                    .lines()
                    .any(|line| line.starts_with('#') && anchor(line) == heading)
            };
            assert!(target.exists() && (heading.is_empty() || has_heading()), "{}: {link}", page.display());
            links += 1;
        }
    }
    assert!(links > 40);
}

#[test]
fn the_manual_is_short() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("../..");
    let pages = fs::read_dir(root.join("docs")).unwrap().map(|file| file.unwrap().path());
    let pages = pages.filter(|path| path.extension() == Some("md".as_ref())).chain([root.join("README.md")]);
    let words: usize = pages.map(|page| fs::read_to_string(page).unwrap().split_whitespace().count()).sum();
    assert!(words < 12_000, "{words} words");
}
