//! Making a preamble invisible, or noticing that it was not.
//!
//! A precompiled header differs from its text in two ways that matter. It makes the names of files
//! absolute. And it forgets the errors that CUDA defers until a function is used, such as a call to a
//! host function from an inline `__host__ __device__` one; such a call leaves an undefined symbol behind.

use std::collections::HashSet;
use std::path::Path;

use bstr::ByteSlice;
use fatcc_cache::bytes_of;

use super::{NAME, Preamble};
use crate::messages::without_color;

const INCLUDED: &str = "In file included from ";

/// What device code may use without defining it.
const PROVIDED: &[&str] = &[
    "llvm.",
    "vprintf",
    "malloc",
    "free",
    "__assertfail",
    "__nvvm_",
    "__cxa_pure_virtual",
    "__cxa_deleted_virtual",
    "__ockl_",
    "__ocml_",
    "__oclc_",
];
const WRONG_SIDE: &str = "an inline function may call across host and device";

/// The names that follow each `@` of a line of IR.
fn globals(line: &[u8]) -> impl Iterator<Item = &[u8]> {
    let is_name = |byte: &u8| byte.is_ascii_alphanumeric() || b"_.$\"".contains(byte);
    line.split_str("@").skip(1).map(move |rest| &rest[..rest.iter().take_while(|byte| is_name(byte)).count()])
}

impl Preamble {
    fn leaks_names(&self, output: &[u8]) -> Option<&'static str> {
        let leaks = output.contains_str(NAME) || self.telltales.iter().any(|name| output.contains_str(name));
        leaks.then_some("the code holds a header's name")
    }

    pub(in crate::pass) fn doubt_about_ir(&self, ir: &[u8]) -> Option<&'static str> {
        let is_external = |line: &&[u8]| {
            line.starts_with(b"declare ")
                || (line.starts_with(b"@")
                    && line.contains_str(" = external ")
                    && !line.contains_str("addrspace(3)"))
        };
        let declared = ir.lines().filter(is_external).filter_map(|line| globals(line).next());
        let undefined: HashSet<&[u8]> = declared
            .filter(|name| !PROVIDED.iter().any(|prefix| name.starts_with(prefix.as_bytes())))
            .collect();

        let mut is_inline = false;
        let deferred = |line: &[u8]| {
            if line.starts_with(b"define ") || line == b"}" {
                is_inline = ["linkonce", "internal", "weak", "available_externally"]
                    .iter()
                    .any(|linkage| line[line.len().min(7)..].starts_with(linkage.as_bytes()));
            }
            let is_variable_length_array = || {
                line.contains_str(" = alloca ")
                    && (line.contains_str(", i64 %") || line.contains_str(", i32 %"))
            };
            is_inline
                && ((!undefined.is_empty() && globals(line).any(|name| undefined.contains(name)))
                    || is_variable_length_array())
        };
        self.leaks_names(ir).or_else(|| ir.lines().any(deferred).then_some(WRONG_SIDE))
    }

    pub(in crate::pass) fn doubt_about_object(&self, object: &[u8]) -> Option<&'static str> {
        let Ok(symbols) = fatcc_container::elf::symbols(object) else {
            return Some("its output cannot be checked");
        };
        let mangled: Vec<Vec<u8>> = self
            .built
            .device_functions
            .iter()
            .map(|name| [name.len().to_string().as_bytes(), name].concat())
            .collect();
        // The toolkits' device functions are static, and nothing static can be defined elsewhere.
        let is_devices = |name: &[u8]| {
            name.starts_with(b"_ZL")
                || self.built.device_functions.iter().any(|plain| plain == name)
                || (name.starts_with(b"_Z") && mangled.iter().any(|part| name.contains_str(part)))
        };
        self.leaks_names(object).or_else(|| {
            symbols.iter().any(|symbol| !symbol.defined && is_devices(symbol.name)).then_some(WRONG_SIDE)
        })
    }

    /// The messages of the preamble and of the compile, as one plain compile would have worded them.
    pub(in crate::pass) fn as_if_plain(&self, stderr: &[u8]) -> Result<Vec<u8>, &'static str> {
        let (mut text, mut includes, mut last_includes) = (Vec::new(), Vec::new(), Vec::new());
        for (is_late, part) in [(false, &self.built.stderr[..]), (true, stderr)] {
            let mut is_first = is_late;
            for line in part.lines_with_terminator() {
                if let Some(origin) = self.origin_of(line) {
                    // Anything above it is where the compiler thinks that it loaded the preamble.
                    includes = origin;
                } else if without_color(line).starts_with(INCLUDED.as_bytes()) {
                    includes.extend(self.respell(line));
                } else {
                    // clang does not repeat the includes that led to the message before.
                    let repeats = std::mem::take(&mut is_first) && without_color(&includes) == last_includes;
                    if !includes.is_empty() || line.contains_str("note: ") {
                        last_includes = without_color(&includes);
                    }
                    text.extend(
                        std::mem::take(&mut includes)
                            .into_iter()
                            .filter(|_| !repeats)
                            .chain(self.respell(line)),
                    );
                }
            }
        }
        if text.contains_str(NAME) || text.contains_str("could not pop") {
            Err("a message points into it")
        } else {
            Ok(text)
        }
    }

    /// If a line says that a header was included by the preamble, the lines that say where it really is.
    fn origin_of(&self, line: &[u8]) -> Option<Vec<u8>> {
        let (color, place) = line.split_once_str(INCLUDED)?;
        let number: usize = place
            .split_once_str(&format!("{NAME}:"))?
            .1
            .split_once_str(":")?
            .0
            .to_str()
            .ok()?
            .parse()
            .ok()?;
        let origin = self.prefix.lines.get(number.checked_sub(1)?)?.origin.iter();
        let lines = origin.flat_map(|(file, line)| {
            [INCLUDED.as_bytes(), bytes_of(file), format!(":{line}:\n").as_bytes()].concat()
        });
        Some(color.iter().copied().chain(lines).collect())
    }

    fn respell(&self, line: &[u8]) -> Vec<u8> {
        let as_place = |path: &Path| [bytes_of(path), b":"].concat();
        self.respelled.iter().fold(line.to_vec(), |line, (absolute, spelled)| {
            line.replace(as_place(absolute), as_place(spelled))
        })
    }
}
