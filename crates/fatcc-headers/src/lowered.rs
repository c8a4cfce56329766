//! The C that cicc's front end writes of a source's GPU code. It has each statement, and also every type of the host code.

use std::collections::{HashMap, HashSet};

use bstr::ByteSlice;

use crate::lex::{Lexer, Piece, is_word};

/// It stands for each function of the toolkit that is not used.
const OMISSION: &str = "#if !defined(__CUDABE__)\n#endif\n";
/// Names that go on with a serial number, or with the line and column of a declaration.
const NUMBERED: [&str; 4] = ["__T", "__C", "__NV_ENM", "__cuda_local_var_"];
const TAGS: [&str; 3] = ["struct", "union", "enum"];
#[rustfmt::skip]
const KEYWORDS: [&str; 15] = [
    "void", "char", "short", "int", "long", "signed", "unsigned", "float", "double", "const", "volatile", "__restrict__", "__attribute__",
    "__aligned__", "typedef",
];
/// How a constant such as `__func__` begins.
const STRING: [&str; 5] = ["static", "__device__", "__var_used__", "const", "char"];

/// The GPU code of such a text, without its places and what it does not use.
#[derive(Debug, PartialEq, Eq)]
pub struct LoweredCode {
    pub text: Vec<u8>,
    functions: HashSet<Vec<u8>>,
}

/// A declaration at the top of the file, or a directive between two.
#[derive(Default)]
struct Item {
    /// Words, and what lies between them.
    tokens: Vec<Lexeme>,
    has_body: bool,
}

struct Lexeme {
    text: Vec<u8>,
    is_word: bool,
    /// In brackets of any kind.
    depth: usize,
}

fn is_among(word: &[u8], list: &[&str]) -> bool {
    list.iter().any(|known| known.as_bytes() == word)
}

/// The fixed start of a name that is numbered.
fn stem_of(word: &[u8]) -> Option<&'static str> {
    let has_number = |stem: &&str| word.strip_prefix(stem.as_bytes())?.first().map(u8::is_ascii_digit);
    NUMBERED.into_iter().find(|stem| has_number(stem) == Some(true))
}

impl Item {
    fn words(&self, depth: usize) -> impl Iterator<Item = &[u8]> {
        self.tokens.iter().filter(move |it| it.is_word && it.depth <= depth).map(|token| &token.text[..])
    }

    fn is_of_type(&self) -> bool {
        self.words(0).next().is_some_and(|first| is_among(first, &TAGS) || first == b"typedef")
    }

    /// The names by which code would use it, if it is a type or a string. Anything else counts whether or not it is used.
    fn names<'a>(&'a self, typedefs: &mut HashSet<&'a [u8]>) -> Option<Vec<&'a [u8]>> {
        let outer = Vec::from_iter(self.words(0).filter(|word| *word != b"__attribute__"));
        match outer[..] {
            [b"enum", _] => Some(self.words(1).filter(|word| *word != b"enum" && !is_type(word)).collect()),
            [b"struct" | b"union", name] => Some(vec![name]),
            [b"typedef", ..] if !self.has_body => {
                let words = Vec::from_iter(self.words(usize::MAX));
                let untagged = words.windows(2).filter(|pair| !is_among(pair[0], &TAGS)).map(|pair| pair[1]);
                let new = Vec::from_iter(untagged.filter(|word| !is_type(word) && typedefs.insert(word)));
                (!new.is_empty()).then_some(new)
            }
            [ref start @ .., name] if start == STRING.map(str::as_bytes) => stem_of(name).map(|_| vec![name]),
            _ => None,
        }
    }
}

/// A keyword or a number in a type.
fn is_type(word: &[u8]) -> bool {
    is_among(word, &KEYWORDS) || is_among(word, &TAGS) || word[0].is_ascii_digit()
}

/// `None` if its brackets do not match.
fn items(text: &[u8]) -> Option<Vec<Item>> {
    let (mut all, mut current, mut depth) = (Vec::new(), Item::default(), 0_usize);
    let other = |text: Vec<u8>, depth: usize| Lexeme { text, is_word: false, depth };
    for piece in Lexer::new(text) {
        match piece {
            Piece::Directive { text, .. } if text.first().is_some_and(u8::is_ascii_digit) => {}
            Piece::Directive { text, .. } => {
                let stands_alone = current.tokens.is_empty();
                current.tokens.push(other([b"#", &text[..], b"\n"].concat(), depth));
                all.extend(stands_alone.then(|| std::mem::take(&mut current)));
            }
            Piece::Literal(literal) => current.tokens.push(other(literal.to_vec(), depth)),
            Piece::Code(code) => {
                let is_bound = |byte: u8| b"()[]{};".contains(&byte) || byte.is_ascii_whitespace();
                let runs = code.chunk_by(|&a, &b| is_word(a) == is_word(b) && !is_bound(a) && !is_bound(b));
                for run in runs.filter(|run| !run[0].is_ascii_whitespace()) {
                    depth = depth.checked_sub(usize::from(b")]}".contains(&run[0])))?;
                    current.tokens.push(Lexeme { text: run.to_vec(), is_word: is_word(run[0]), depth });
                    current.has_body |= run == b"{";
                    depth += usize::from(b"([{".contains(&run[0]));
                    if depth == 0 && (run == b";" || (run == b"}" && !current.is_of_type())) {
                        all.push(std::mem::take(&mut current));
                    }
                }
            }
        }
    }
    current.tokens.is_empty().then_some(all)
}

/// Those that count by themselves, and all that they lead to, in their order.
fn in_use(all: &[Item]) -> impl Iterator<Item = &Item> {
    let (mut by_name, mut waiting, mut typedefs) = (HashMap::new(), Vec::new(), HashSet::new());
    for (place, item) in all.iter().enumerate() {
        match item.names(&mut typedefs) {
            Some(names) => {
                names.into_iter().for_each(|name| by_name.entry(name).or_insert_with(Vec::new).push(place))
            }
            None => waiting.push(place),
        }
    }
    let mut is_used = vec![false; all.len()];
    while let Some(place) = waiting.pop() {
        is_used[place] = true;
        waiting.extend(all[place].words(usize::MAX).filter_map(|word| by_name.remove(word)).flatten());
    }
    all.iter().zip(is_used).filter_map(|(item, is_used)| is_used.then_some(item))
}

impl LoweredCode {
    /// `None` if it is not whole declarations.
    pub fn of(text: &[u8]) -> Option<Self> {
        let all = items(&text.replace(OMISSION, ""))?;
        let (mut code, mut numbers) = (Self { text: Vec::new(), functions: HashSet::new() }, HashMap::new());
        for item in in_use(&all) {
            for Lexeme { text, is_word, .. } in &item.tokens {
                let next = numbers.len();
                match stem_of(text).filter(|_| *is_word) {
                    Some(stem) => {
                        code.text.extend(format!("{stem}{}", numbers.entry(text).or_insert(next)).bytes())
                    }
                    None => code.text.extend(text),
                }
                code.text.push(b' ');
            }
            let is_function = item.has_body && !item.is_of_type();
            code.functions.extend(item.words(0).last().filter(|_| is_function).map(<[u8]>::to_vec));
        }
        Some(code)
    }

    pub fn defines(&self, function: &[u8]) -> bool {
        self.functions.contains(function)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const TEXT: &str = r#"
# 3 "k.cu"
struct Host;
enum mode {
# 4 "k.cu"
FAST, SLOW = 4};
enum __attribute__((__packed__)) unused { ONE };
typedef unsigned long size_t;
typedef size_t count_t;
typedef void (*callback)(struct Host *, size_t);
struct Inner { char a; };
struct Outer { struct Inner inner; count_t n; } __attribute__((__aligned__(16)));
struct Host { struct Outer p; enum unused b; };
struct Inner global;
static  __device__  __var_used__ const char __T0[2] = "x";
static  __device__  __var_used__ const char __T1[2] = "y";
#if !defined(__CUDABE__)
#endif
__launch_bounds__(64) __global__ void k(int p){ int __cuda_local_var_30_4_a; int __T7;
#pragma unroll 2
if (p < sizeof(struct Outer)) { unreachable(); } f(SLOW, p - -__T7, __T1, "; }"); }
"#;

    fn matters(old: &str, new: &str) -> bool {
        assert!(TEXT.contains(old), "{old}");
        LoweredCode::of(TEXT.as_bytes()).unwrap()
            != LoweredCode::of(TEXT.replace(old, new).as_bytes()).unwrap()
    }

    #[test]
    fn places_numbers_and_what_is_not_used_do_not_matter() {
        for (old, new) in [
            ("# 4", "# 5"),
            ("_30_4_", "_31_4_"),
            ("__T7", "__T12"),
            ("ONE", "ONE, TWO"),
            ("enum unused b;", "int b;"),
            ("Host *, size_t", "Host *"),
            ("\"x\"", "\"z\""),
            (OMISSION, ""),
        ] {
            assert!(!matters(old, new), "{old}");
        }
    }

    #[test]
    fn statements_and_all_that_they_use_matter() {
        for (old, new) in [
            ("unreachable();", ""),
            ("unroll 2", "unroll 4"),
            ("p - -", "p --"),
            ("-__T7", "-__cuda_local_var_30_4_a"),
            ("SLOW = 4", "SLOW = 5"),
            ("char a", "int a"),
            ("unsigned long", "unsigned"),
            ("(16)", "(32)"),
            ("\"y\"", "\"z\""),
            ("Inner global", "Inner other"),
            ("struct Inner {", "#pragma pack(1)\nstruct Inner {"),
        ] {
            assert!(matters(old, new), "{old}");
        }
    }

    #[test]
    fn only_a_body_defines_a_function() {
        let code = LoweredCode::of(b"struct S { int a; }; void declared(int); void k(int p){ }").unwrap();
        assert_eq!(["S", "declared", "k"].map(|name| code.defines(name.as_bytes())), [false, false, true]);
    }

    #[test]
    fn a_text_that_is_cut_short_is_refused() {
        assert_eq!(
            ["void k(){", "int a", "}"].map(|text| LoweredCode::of(text.as_bytes())),
            [None, None, None]
        );
    }
}
