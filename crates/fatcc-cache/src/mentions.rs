//! Signs in an input that a tool will use something that takes no system call to learn.

use std::sync::LazyLock;

use bstr::{ByteSlice, Finder};
use fatcc_headers::Hazard;

use crate::{Root, Roots};

/// What the text of a file, or an argument, mentions.
#[derive(Clone, Debug, Default)]
pub struct Mentions {
    pub(crate) hazard: Option<Hazard>,
    /// It is a file of gcc's specs that reads a variable of its own choosing.
    pub(crate) variable: bool,
    /// It has a flag such as `-march=native`.
    pub(crate) cpu: bool,
    /// It may have `#pragma once` or `#import`.
    pub(crate) once: bool,
    /// A path in it would lead to the same place from a checkout that is elsewhere.
    pub(crate) roots: Vec<Root>,
}

impl Mentions {
    pub(crate) fn within(text: &[u8], roots: &Roots) -> Self {
        static FINDERS: LazyLock<[Finder<'static>; 4]> =
            LazyLock::new(|| [":getenv(", "=native", "once", "#import"].map(Finder::new));
        let [variable, native, once, import] = FINDERS.each_ref().map(|finder| finder.find(text).is_some());
        let is_source = || text.contains_str("#define") || text.contains_str("#include");
        let mut words = text.split(|byte| byte.is_ascii_whitespace() || b"\"',}".contains(byte));
        let mut named = roots.named_in(text);
        named.retain(|root| Some(root) != roots.working_folder());
        Self {
            hazard: fatcc_headers::hazard(text),
            variable: variable && text.contains_str("%:getenv("),
            cpu: native
                && !is_source()
                && words.any(|word| word.contains_str("-m") && word.contains_str("=native")),
            once: once || import,
            roots: named,
        }
    }
}
