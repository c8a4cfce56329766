//! Source that a tool has made from preprocessed text, such as cudafe++'s. It has each kernel's body under `#if 0`.

use bstr::ByteSlice;

use crate::LineMarker;

const NAMES_NAMESPACE: &[u8] = b"define _NV_ANON_NAMESPACE _GLOBAL__N_";

/// What a compiler sees of such a text.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct LiveText {
    /// Its lines of code, and where those of system headers begin and end.
    pub code: Vec<u8>,
    /// What tells the place of each: the line markers, and a byte for every other line.
    pub places: Vec<u8>,
    /// What a macro calls the unnamed namespace. That can be new in each compile, so it is left out of `code`.
    pub unnamed_namespace: Vec<u8>,
}

/// What ends a raw string that begins in this line and goes on beyond it.
pub(crate) fn end_of_open_raw_string(mut line: &[u8]) -> Option<Vec<u8>> {
    loop {
        line = line.split_once_str("R\"")?.1;
        let delimiter = line.split_once_str("(").map(|(delimiter, _)| delimiter);
        if let Some(delimiter) = delimiter.filter(|it| it.len() <= 16 && it.find_byteset(" \t\\)").is_none())
        {
            let end = [b")", delimiter, b"\""].concat();
            match line.split_once_str(&end) {
                Some((_, rest)) => line = rest,
                None => return Some(end),
            }
        }
    }
}

impl LiveText {
    /// `None` if it has anything that could make a line mean something else than it seems to.
    pub fn of(text: &[u8]) -> Option<Self> {
        let (mut live, mut depth, mut is_system, mut was_system) = (Self::default(), 0_usize, false, false);
        let mut raw_end: Option<Vec<u8>> = None;
        for line in text.lines_with_terminator() {
            let (is_in_string, is_skipped) = (raw_end.is_some(), depth > 0);
            raw_end = match raw_end.take() {
                Some(end) => line
                    .split_once_str(&end)
                    .map_or(Some(end.clone()), |(_, rest)| end_of_open_raw_string(rest)),
                None => end_of_open_raw_string(line),
            };
            let directive =
                line.trim_ascii().strip_prefix(b"#").map(<[u8]>::trim_ascii).filter(|_| !is_in_string);
            let is_marker = directive
                .is_some_and(|it| it.first().is_some_and(u8::is_ascii_digit) || it.starts_with(b"line "));
            live.places.extend(if is_marker && !is_skipped { line } else { b"\n" });
            match directive {
                _ if !is_in_string && (line.trim_ascii_end().ends_with(b"\\") || opens_comment(line)) => {
                    return None;
                }
                Some(b"endif") if is_skipped => depth -= 1,
                Some(b"if 0") => depth += 1,
                Some(other) if is_skipped && (other.starts_with(b"if") || other.starts_with(b"e")) => {
                    return None;
                }
                _ if is_skipped => {}

                _ if is_marker => {
                    is_system = LineMarker::parse(line).map_or(is_system, |marker| marker.is_system)
                }
                Some(directive)
                    if live.unnamed_namespace.is_empty() && directive.starts_with(NAMES_NAMESPACE) =>
                {
                    live.unnamed_namespace = directive[NAMES_NAMESPACE.len()..].to_vec();
                    live.code.extend([b"\n#", NAMES_NAMESPACE, b"\n"].concat());
                }
                _ if line.trim_ascii().is_empty() && !is_in_string => {}
                _ => {
                    live.code
                        .extend((std::mem::replace(&mut was_system, is_system) != is_system).then_some(0));
                    // A line break is a space like any other, but in a string and around a directive or a comment.
                    match is_in_string || raw_end.is_some() || directive.is_some() || line.contains_str("//")
                    {
                        true => live.code.extend([b"\n", line].concat()),
                        false => live.code.extend([line.trim_ascii(), b" "].concat()),
                    }
                }
            }
        }
        (depth == 0).then_some(live)
    }
}

/// A `/*` in a string counts too, unless the line goes on to a quote.
pub(crate) fn opens_comment(line: &[u8]) -> bool {
    line.rsplit_once_str("/*").is_some_and(|(_, rest)| !rest.contains_str("*/") && !rest.contains(&b'"'))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn code(text: &str) -> Option<Vec<u8>> {
        LiveText::of(text.as_bytes()).map(|live| live.code)
    }

    #[test]
    fn bodies_and_places_are_no_code() {
        let [one, other] = [
            "# 1 \"a\"\nf();\n#if 0\n{ 1; }\n#endif\ng();\n",
            "# 9 \"b\"\nf();\n\n#if 0\n# 3\n#if 0\n#endif\n{ 2; }\n#endif\ng();\n",
        ];
        assert_eq!([code(one), code(other)], [Some(b"f(); g(); ".to_vec()), code(one)]);
        assert_ne!(LiveText::of(one.as_bytes()), LiveText::of(other.as_bytes()));
        assert_ne!(code(one), code(&one.replace("\"a\"", "\"a\" 3")));
    }

    #[test]
    fn a_raw_string_is_code_whatever_it_holds() {
        let text = "f(\"ERROR\", R\"x(\n#if 0\n)\"\n\n# 1\n#endif\n)x\");\n";
        for part in ["#if 0\n", "\n\n", "# 1\n"] {
            assert_ne!(code(text).unwrap(), code(&text.replace(part, "\n")).unwrap());
        }
    }

    #[test]
    fn what_is_refused() {
        for text in [
            "#if 0\n#else\n#endif\n",
            "#if 0\n#if 1\n#endif\n#endif\n",
            "#if 0\n",
            "a \\\n\nb\n",
            "/*\n#if 0\n*/\n#endif\n",
        ] {
            assert_eq!(code(text), None, "{text}");
        }
    }
}
