//! The names of kernels: demangled, shortened, grouped, and made comparable between compilers.

use std::borrow::Cow;
use std::fmt;

use cpp_demangle::{DemangleOptions, Symbol};

/// A mangled name can expand exponentially; beyond this it stays mangled.
const MAX_DEMANGLED_LENGTH: usize = 1 << 16;
const ANONYMOUS: &str = "(anonymous namespace)";

pub fn demangle(name: &str) -> String {
    demangle_with(name, &DemangleOptions::default())
}

fn demangle_with(name: &str, options: &DemangleOptions) -> String {
    struct Bounded(String);
    impl fmt::Write for Bounded {
        fn write_str(&mut self, text: &str) -> fmt::Result {
            self.0.push_str(text);
            if self.0.len() > MAX_DEMANGLED_LENGTH { Err(fmt::Error) } else { Ok(()) }
        }
    }
    // Without the prefix, a kernel called `f` would be taken for the type `float`.
    let symbol = name.starts_with("_Z").then(|| Symbol::new(name).ok()).flatten();
    let mut output = Bounded(String::new());
    match symbol.map(|symbol| symbol.structured_demangle(&mut output, options)) {
        Some(Ok(())) => output.0,
        _ => name.to_owned(),
    }
}

/// Demangled, in at most `width` characters. The parameters go first, then the innermost template arguments.
pub fn shortened(name: &str, width: usize) -> String {
    let fits = |text: &String| text.chars().count() <= width;
    let name = without_unit_id(name);
    let whole = demangle(name);
    if fits(&whole) {
        return whole;
    }
    let bare = demangle_with(name, &DemangleOptions::new().no_params().no_return_type())
        .replace(ANONYMOUS, "{anon}");
    let bare = if bare == name { format!("{} {name}", template_of(name).0) } else { bare };
    let outermost = nested_to(&bare, 1);
    let cut = || outermost.chars().take(width.saturating_sub(3)).chain("...".chars()).collect();
    [usize::MAX, 4, 3, 2, 1].into_iter().map(|depth| nested_to(&bare, depth)).find(fits).unwrap_or_else(cut)
}

/// With `...` for whatever lies within more than `most` brackets.
fn nested_to(name: &str, most: usize) -> String {
    let (mut text, mut depth) = (String::new(), 0_usize);
    for c in name.chars() {
        depth = depth.saturating_sub(usize::from(matches!(c, '>' | ')')));
        if depth <= most {
            text.push(c);
        }
        if matches!(c, '<' | '(') {
            text += if depth == most { "..." } else { "" };
            depth += 1;
        }
    }
    text.replace("(...)", "()").replace(" >", ">")
}

/// The qualified name without its arguments, and whether it has template arguments. It is read from the mangled
/// name, which is quicker and works for names that the demangler gives up on.
pub fn template_of(name: &str) -> (String, bool) {
    let name = without_unit_id(name);
    let Some(mangled) = name.strip_prefix("_Z") else { return (name.to_owned(), false) };
    let (is_nested, mut parts) = (mangled.starts_with('N'), Vec::new());
    let mut rest = mangled.trim_start_matches('N');
    loop {
        rest = rest.trim_start_matches('L');
        let digits = rest.bytes().take_while(u8::is_ascii_digit).count();
        let Some((part, after)) =
            rest[..digits].parse().ok().and_then(|length| rest[digits..].split_at_checked(length))
        else {
            break;
        };
        parts.extend(if part.starts_with("_GLOBAL__N") {
            Some(ANONYMOUS)
        } else {
            Some(part).filter(|part| !names_a_build(part))
        });
        rest = after;
        if !is_nested {
            break;
        }
    }
    (if parts.is_empty() { name.to_owned() } else { parts.join("::") }, rest.starts_with('I'))
}

/// Under separate compilation, nvcc puts the unit's id before a static kernel's name, and clang after it.
fn without_unit_id(name: &str) -> &str {
    let after_id = || {
        let (length, rest) = name.strip_prefix("__nv_static_")?.split_once('_')?;
        rest.get(length.parse::<usize>().ok()? + 1..)
    };
    let name = after_id().unwrap_or(name);
    ["__intern__", ".intern.", "__static__", ".static."]
        .iter()
        .fold(name, |name, mark| name.split(mark).next().unwrap_or(name))
}

/// nvcc's namespace for what is internal to a unit, or that of CUB or Thrust for a release and a list of targets.
fn names_a_build(namespace: &str) -> bool {
    let is_versioned = ["CUB_", "THRUST_", "_V_"].iter().any(|start| namespace.starts_with(start));
    namespace.starts_with("_INTERNAL_")
        || (is_versioned && (namespace.ends_with("_NS") || namespace.contains("_SM_")))
}

/// What is left of a name without all that depends on the compiler, the unit and the targets.
pub fn comparable(name: &str) -> String {
    let demangled = demangle_with(without_unit_id(name), &DemangleOptions::new().no_return_type());
    let mut text = String::new();
    for piece in demangled.split_inclusive("::") {
        let scope = piece.strip_suffix("::").unwrap_or_default();
        let start = scope
            .rfind(|c: char| !c.is_ascii_alphanumeric() && c != '_')
            .map_or(0, |at| at + scope[at..].chars().next().map_or(1, char::len_utf8));
        text += if names_a_build(&scope[start..]) { &scope[..start] } else { piece };
    }
    // Compilers number lambdas and unnamed types differently.
    let mut pieces = text.split('#');
    let first = pieces.next().unwrap_or_default().to_owned();
    pieces.fold(first, |text, piece| text + piece.trim_start_matches(|c: char| c.is_ascii_digit()))
}

/// [`comparable`] for a name that holds a unit's id, and any other as it is.
pub fn stable(name: &str) -> Cow<'_, str> {
    let has_id = name.starts_with('_')
        && (without_unit_id(name) != name
            || ["_GLOBAL__N_", "_INTERNAL_"].iter().any(|mark| name.contains(mark)));
    if has_id { comparable(name).into() } else { name.into() }
}

#[cfg(test)]
mod tests {
    use super::*;

    const NESTED: &str = "_ZN2at6native6kernelISt4pairIiS2_IflEELi4EEEvT_Pf";

    #[test]
    fn a_name_loses_its_least_telling_parts_first() {
        let at = |width| shortened(NESTED, width);
        assert!(at(200).starts_with("void at::native::kernel<") && at(200).ends_with("float*)"));
        assert_eq!(at(70), "at::native::kernel<std::pair<int, std::pair<float, long>>, 4>");
        assert_eq!(at(56), "at::native::kernel<std::pair<int, std::pair<...>>, 4>");
        assert_eq!(at(40), "at::native::kernel<std::pair<...>, 4>");
        assert_eq!(at(12), "at::nativ...");
        assert_eq!(template_of(NESTED), ("at::native::kernel".to_owned(), true));
        assert_eq!([template_of("_ZL1s4Pair").0, template_of("plain").0], ["s", "plain"]);
    }

    #[test]
    fn the_namespaces_of_a_build_do_not_count() {
        let cub = [
            "_ZN3cub17CUB_200802_SM_8001kIiEEvv",
            "_ZN3cub21CUB_200802_SM_800_9001kIiEEvv",
            "_ZN3cub1kIiEEvv",
        ];
        assert_eq!(cub.map(comparable), ["cub::k<int>()"; 3]);
        assert_ne!(comparable("_ZN3cub1kIiEEvv"), comparable("_ZN3cub1kIfEEvv"));
    }
}
