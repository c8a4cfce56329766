//! Looking through the text of a prefix for whatever sets state that a precompiled header loses.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use bstr::ByteSlice;
use serde::{Deserialize, Serialize};

use super::doubt::{Obstacle, Rejection};
use super::outline::{Declaration, group_end, walk};
use super::tokens::{Preprocessed, Token, is_word, words};
use super::vocabulary::Vocabulary;

/// The first words of the pragmas whose effect a precompiled header keeps, or that have none beyond their place.
#[rustfmt::skip]
const KEPT_PRAGMAS: &[&str] = &[
    "GCC diagnostic", "clang diagnostic", "GCC visibility", "pack", "STDC", "float_control", "clang fp", "clang optimize",
    "clang force_cuda_host_device", "clang attribute", "clang assume_nonnull", "clang unsafe_buffer_usage", "GCC warning", "message",
    "unroll", "nounroll", "GCC unroll", "GCC nounroll", "clang loop",
    "omp parallel", "omp for", "omp simd", "omp atomic", "omp critical", "omp barrier", "omp single", "omp master", "omp declare simd",
    // clang ignores these.
    "nv_diag_suppress", "nv_diag_default", "nv_diag_warning", "nv_diag_error", "nv_diag_once", "nv_diagnostic", "nv_exec_check_disable",
    "nv_abi", "diag_suppress", "diag_default", "diagnostic", "hd_warning_disable", "warning", "ivdep", "GCC ivdep", "GCC push_options",
    "GCC pop_options", "GCC target", "GCC optimize", "region", "endregion",
];

/// What the audit of each compile needs to know of a preamble.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct SurveyFindings {
    /// The innermost scope and the name of each function that only the device can call.
    pub device_functions: BTreeSet<(Vec<u8>, Vec<u8>)>,
    /// The user's classes that have private fields, each with the names of its friends.
    pub private_classes: BTreeMap<Vec<u8>, Vec<Vec<u8>>>,
    pub vocabulary: Vocabulary,
    pub enables_warnings: bool,
    /// Whether code in it can compute with the name of a file.
    pub reads_file_names: bool,
    /// The functions that it defines out of order, in their right order. The probe finds these.
    pub reordered: Vec<Vec<u8>>,
}

pub(super) fn survey(text: &Preprocessed<'_>, is_device: bool) -> Result<SurveyFindings, Rejection> {
    let reject = |obstacle: Obstacle, token: &Token<'_>| Rejection {
        obstacle,
        culprit: text.files.get(token.file).map(|file| file.path.clone()),
    };
    let is_system = |token: &Token<'_>| text.files.get(token.file).is_some_and(|file| file.is_system);
    check_pragmas(&text.pragmas).map_err(|(obstacle, pragma)| reject(obstacle, pragma))?;

    let mut facts = SurveyFindings::default();
    let mut first = None;
    let (mut system_device_functions, mut host_functions) = (BTreeSet::new(), BTreeSet::new());
    let mut friends: BTreeMap<&[u8], Vec<Vec<u8>>> = BTreeMap::new();
    walk(&text.tokens, |declaration| {
        let Some(start) = declaration.head.first() else { return };
        first = first
            .take()
            .or_else(|| obstacle_in(declaration, is_device).map(|obstacle| reject(obstacle, start)));
        let (scope, function) = (declaration.scope, declaration.function_name());
        let is_friend = declaration.has(&["friend"]);
        if is_friend {
            friends.entry(scope.name).or_default().push(function.unwrap_or(declaration.last_name()).to_vec());
        }
        if let Some(name) = function {
            let is_device_only = declaration.has_attribute("device") && !declaration.has_attribute("host");
            // A friend belongs to a scope further out.
            let entry = (if is_friend { ANY_SCOPE } else { declaration.function_scope() }, name);
            match (is_device_only, is_system(start)) {
                (false, _) => host_functions.insert(entry),
                (true, true) => system_device_functions.insert(entry),
                (true, false) => facts.device_functions.insert((entry.0.to_vec(), name.to_vec())),
            };
        } else if is_private_field(declaration) && !is_system(start) {
            facts.private_classes.entry(scope.name.to_vec()).or_default();
        }
    });
    first.map_or(Ok(()), Err)?;

    // The toolkits overload much of the C library for the device.
    let unrivalled = system_device_functions.difference(&host_functions);
    facts.device_functions.extend(unrivalled.map(|(scope, name)| (scope.to_vec(), name.to_vec())));
    for (class, its_friends) in &mut facts.private_classes {
        *its_friends = friends.remove(&class[..]).unwrap_or_default();
    }
    facts.enables_warnings = text.pragmas.iter().any(|pragma| {
        ["diagnostic warning", "diagnostic error"].iter().any(|raised| pragma.text.contains_str(raised))
    });
    facts.vocabulary = Vocabulary::of(&text.tokens);
    facts.reads_file_names = reads_file_names(text);
    Ok(facts)
}

/// Stands for a scope that is not known.
pub(super) const ANY_SCOPE: &[u8] = b"*";

fn check_pragmas<'a>(pragmas: &'a [Token<'a>]) -> Result<(), (Obstacle, &'a Token<'a>)> {
    let (mut diagnostics, mut visibilities) = (Vec::new(), Vec::new());
    for pragma in pragmas {
        let begins =
            |known: &&str| words(known.as_bytes()).eq(words(pragma.text).take(known.split(' ').count()));
        if !KEPT_PRAGMAS.iter().any(begins) || pragma.text.contains_str("eval_method") {
            return Err((Obstacle::UnknownPragma, pragma));
        }
        match words(pragma.text).collect::<Vec<_>>()[..] {
            [b"GCC" | b"clang", b"diagnostic", b"push", ..] => diagnostics.push(pragma),
            [b"GCC" | b"clang", b"diagnostic", b"pop", ..] => _ = diagnostics.pop(),
            [b"GCC", b"visibility", b"push", ..] => visibilities.push(pragma),
            [b"GCC", b"visibility", b"pop", ..] => _ = visibilities.pop(),
            _ => {}
        }
    }
    diagnostics.first().or(visibilities.first()).map_or(Ok(()), |open| Err((Obstacle::OpenPragma, open)))
}

fn obstacle_in(declaration: &Declaration<'_>, is_device: bool) -> Option<Obstacle> {
    let Declaration { head, body, .. } = declaration;
    let is_numbered = |at: usize| begins_lambda(head, at) && !numbers_its_own_lambdas(declaration, at);
    let is_checked = |tokens: &[Token<'_>]| {
        tokens[0].is_any(&["(", ",", "::"])
            && tokens[1].is_any(&[
                "section",
                "__section__",
                "type_tag_for_datatype",
                "__type_tag_for_datatype__",
            ])
            && tokens[2].is("(")
    };
    let is_for_both = || {
        declaration.has(&["constexpr"])
            || (declaration.has_attribute("host") && declaration.has_attribute("device"))
    };
    if (0..head.len()).any(is_numbered) {
        Some(Obstacle::NumberedLambda)
    } else if head.windows(3).any(is_checked) {
        Some(Obstacle::CheckedAttribute)
    } else if is_device
        && !declaration.is_template()
        && body.iter().any(|token| token.is("try"))
        && is_for_both()
    {
        Some(Obstacle::DeferredError)
    } else {
        None
    }
}

/// Outside a function, a lambda can capture nothing by name, which tells its brackets from an array's.
fn begins_lambda(tokens: &[Token<'_>], at: usize) -> bool {
    let is_at =
        |at: Option<usize>, test: fn(&Token<'_>) -> bool| at.and_then(|at| tokens.get(at)).is_some_and(test);
    if !tokens[at].is("[") || is_at(at.checked_sub(1), |before| before.is_word() || before.is("[")) {
        return false;
    }
    let end = group_end(tokens, at);
    let inside = tokens.get(at + 1..end - 1).unwrap_or_default();
    let can_capture = inside.is_empty()
        || (!inside[0].is("[") && inside.iter().any(|token| token.is_any(&["=", "&", "this"])));
    can_capture && is_at(Some(end), |after| !after.is_any(&[",", ")", ">", "=", "..."]))
}

/// Whether a lambda at this place in a head is counted within its declaration. Any other is counted
/// within the namespace or class, where the rest of a source may go on counting.
fn numbers_its_own_lambdas(declaration: &Declaration<'_>, at: usize) -> bool {
    let in_class = declaration.scope.is_class;
    if declaration.has(&["using", "typedef", "static_assert", "enum", "friend"]) {
        return false;
    }
    let Some(first) = declaration.find(&["(", "=", "{", "<"]).filter(|&first| first < at) else {
        return false;
    };
    match declaration.head[first].text {
        // A default argument of a member, or a constructor's initialiser.
        b"(" => {
            (in_class && at < group_end(declaration.head, first))
                || declaration.initializers().is_some_and(|start| start < at)
        }
        // An inline variable, a variable template, or a member's initialiser.
        b"=" | b"{" => {
            declaration.has(&["inline", "template"])
                || (in_class && (declaration.has(&["constexpr"]) || !declaration.has(&["static"])))
        }
        _ => false,
    }
}

fn is_private_field(declaration: &Declaration<'_>) -> bool {
    let scope = declaration.scope;
    let is_no_field = declaration.has(&["static", "using", "typedef", "friend", "static_assert"]);
    scope.is_class && scope.is_private && !declaration.is_template() && !is_no_field
}

fn reads_file_names(text: &Preprocessed<'_>) -> bool {
    text.tokens.windows(2).any(|pair| {
        let file = || &text.files[pair[1].file];
        match pair[1].text {
            // The standard class by itself computes nothing.
            b"__builtin_FILE" | b"__builtin_source_location" | b"source_location" => {
                !file().path.ends_with("source_location")
            }
            // It names the file of a lambda or an unnamed type. `assert` only passes it on.
            b"__PRETTY_FUNCTION__" => !file().is_system && !pair[0].is("__extension__"),
            _ => false,
        }
    })
}

/// Looks at one file for the pragmas that the preprocessor consumes. Returns the macros that it may push.
pub(super) fn pushed_macros<'a>(path: &Path, text: &'a [u8]) -> Result<Vec<&'a [u8]>, Rejection> {
    let reject = |obstacle: Obstacle| Err(Rejection { obstacle, culprit: Some(path.to_owned()) });
    let operand = |rest: &'a [u8]| rest.trim_ascii_start().strip_prefix(b"(").map(<[u8]>::trim_ascii_start);
    for rest in text.find_iter("clang ").map(|at| text[at + "clang ".len()..].trim_ascii_start()) {
        let mut annotations = ["deprecated", "final", "restrict_expansion"].iter();
        if annotations.any(|name| rest.strip_prefix(name.as_bytes()).and_then(operand).is_some()) {
            return reject(Obstacle::AnnotatedMacro);
        }
    }
    let mut names = Vec::new();
    for quoted in text.find_iter("push_macro").filter_map(|at| operand(&text[at + "push_macro".len()..])) {
        let Some(name) = quoted.strip_prefix(b"\"").or(quoted.strip_prefix(b"\\\"")) else {
            return reject(Obstacle::UnknownPragma);
        };
        names.extend(name.split(|&byte| !is_word(byte)).next().filter(|name| !name.is_empty()));
    }
    Ok(names)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn surveyed(code: &str) -> Result<SurveyFindings, Obstacle> {
        let text = format!("# 1 \"main\"\n# 1 \"a.h\" 1\n{code}\n# 2 \"main\" 2\n");
        survey(&Preprocessed::read(text.as_bytes()), true).map_err(|rejection| rejection.obstacle)
    }

    #[test]
    fn lambdas_that_are_counted_in_their_namespace_or_class() {
        for code in [
            "static const int a = [] { return 1; }();",
            "namespace n { extern \"C\" { auto f = +[](int x) { return x; }; } }",
            "std::function<void(int)> f{[](int) {}};",
            "static int x([&] { return 1; }());",
            "inline int f(int q = [] { return 1; }()) { return q; }",
            "struct S { static const int n = [] { return 1; }(); };",
            "int S::x = (int)[v = 1] { return v; }();",
            "template <auto = [] {}> struct Unique {};",
            "template <class T> using Tag = decltype([] {});",
            "static_assert([] { return true; }());",
            "enum { e = [] { return 1; }() };",
            "int table[2] = {1, [] { return 2; }()};",
            "struct { int m; } s = {[] { return 1; }()};",
            "template <bool B = 1 < 3> void f() {} auto g = [] {};",
            "bool operator<(A, A) { return \"}\"[0] == '}'; } auto g = [] {};",
            "A::A() : x{1}, y(2) { auto r = R\"x({)\")x\"; } auto g = [] __attribute__((device)) {};",
        ] {
            assert_eq!(surveyed(code).err(), Some(Obstacle::NumberedLambda), "{code}");
        }
    }

    #[test]
    fn lambdas_and_brackets_that_are_not() {
        for code in [
            "inline int f() { return [] { return 1; }(); }",
            "template <class T> auto f(T t) noexcept -> decltype(t) { return [&] { return t; }(); }",
            "inline constexpr auto twice = [](int x) { return 2 * x; };",
            "template <class T> constexpr auto make = [] { return T(); };",
            "struct S { std::function<int()> m = [] { return 1; }; void f(F g = [] {}); S() : m{[] { return 2; }} { [] {}(); } };",
            "struct S { int &operator[](int); void operator()() const { [] {}(); } S &operator=(S) { [] {}(); } };",
            "void *operator new[](unsigned long); int a[] = {1}; int b[]{2}; void f(char *[], std::unique_ptr<V<int>[]>);",
            "[[nodiscard]] enum E f() { return [] { return E(); }(); }",
        ] {
            assert_eq!(surveyed(code).err(), None, "{code}");
        }
    }

    #[test]
    fn pragmas() {
        let push = "#pragma GCC diagnostic push\n";
        assert_eq!(surveyed(&format!("{push}#pragma clang diagnostic pop\n#pragma unroll 4")).err(), None);
        assert_eq!(surveyed(push).err(), Some(Obstacle::OpenPragma));
        assert_eq!(surveyed("#pragma weak f = g").err(), Some(Obstacle::UnknownPragma));
        let pushed =
            |text: &'static str| pushed_macros(Path::new("a.h"), text.as_bytes()).map_err(|no| no.obstacle);
        assert_eq!(
            pushed("#pragma push_macro(\"A\")\n_Pragma(\"push_macro(\\\"B\\\")\")"),
            Ok(vec![&b"A"[..], b"B"])
        );
        assert_eq!(pushed("#define PUSH(x) PRAGMA(push_macro(#x))"), Err(Obstacle::UnknownPragma));
        assert_eq!(pushed("#pragma clang deprecated(OLD)"), Err(Obstacle::AnnotatedMacro));
    }

    #[test]
    fn device_functions_and_private_classes() {
        let facts = surveyed(
            "namespace n { __attribute__((device)) int f(); __attribute__((host, device)) int g(); }\n\
             class C final : B { int spare; friend void peek(C); public: __attribute__((device)) C(); };\n\
             struct Open { int a; private: static int b; void c(); };",
        );
        let Ok(facts) = facts else { panic!("it should be accepted") };
        assert_eq!(facts.device_functions, [("C".into(), "C".into()), ("n".into(), "f".into())].into());
        assert_eq!(facts.private_classes, [("C".into(), vec!["peek".into()])].into());
    }

    #[test]
    fn a_qualified_function_belongs_to_the_scope_that_it_names() {
        for (declarator, scope, name) in [
            ("A::operator int() const", "A", "operator"),
            ("template <class T> n::R n::A<T>::f()", "A", "f"),
            ("A::~A()", "A", "A"),
            ("n::R f()", "outer", "f"),
        ] {
            let text = format!("namespace outer {{ __attribute__((device)) {declarator} {{}} }}");
            let Ok(facts) = surveyed(&text) else { panic!("{declarator} should be accepted") };
            assert_eq!(facts.device_functions, [(scope.into(), name.into())].into(), "{declarator}");
        }
    }
}
