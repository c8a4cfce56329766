//! The lines that nvcc hands to a shell, as words.

/// The words of a command in which only quoting and these variables are left for a shell to do.
/// A redirection becomes the word `>` and its file. `None` if there is anything else.
pub(crate) fn words(line: &[u8], variables: &[(Vec<u8>, Vec<u8>)]) -> Option<Vec<Vec<u8>>> {
    let (mut words, mut word, mut quote) = (Vec::new(), None::<Vec<u8>>, None);
    let mut rest = line;
    while let Some((&byte, after)) = rest.split_first() {
        rest = after;
        match (quote, byte) {
            (Some(open), _) if byte == open => quote = None,
            (Some(b'\''), _) => word.get_or_insert_default().push(byte),
            (Some(_), b'\\') if !rest.first().is_some_and(|next| b"\"\\$`".contains(next)) => {
                word.get_or_insert_default().push(byte)
            }
            (_, b'\\') => {
                let (&escaped, after) = rest.split_first()?;
                word.get_or_insert_default().push(escaped);
                rest = after;
            }
            (Some(_), b'$') => {
                let (name, after) = rest.split_at(
                    rest.iter().take_while(|&&byte| byte.is_ascii_alphanumeric() || byte == b'_').count(),
                );
                let (_, value) = variables.iter().rfind(|(known, _)| known == name)?;
                word.get_or_insert_default().extend(value);
                rest = after;
            }
            (_, b'`') => return None,
            (None, b'"' | b'\'') => (quote, word) = (Some(byte), word.or(Some(Vec::new()))),
            (None, b' ' | b'\t') => words.extend(word.take()),
            (None, b'>') => {
                words.extend(word.take().filter(|descriptor| descriptor != b"2"));
                words.push(b">".to_vec());
            }
            (None, _) if b"$<|&;()*?[{~#".contains(&byte) => return None,
            _ => word.get_or_insert_default().push(byte),
        }
    }
    words.extend(word);
    quote.is_none().then_some(words)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn split(line: &str) -> Option<Vec<String>> {
        let words = words(line.as_bytes(), &[("BIN".into(), "/a b".into())])?;
        Some(words.into_iter().map(|word| String::from_utf8(word).unwrap()).collect())
    }

    #[test]
    fn quoting_is_undone() {
        let line = r#""$BIN/cicc"  -D "X=\"a b\"" --f="x "y '$\' "\n\$" "" > out 2>err"#;
        let expected = ["/a b/cicc", "-D", "X=\"a b\"", "--f=x y", "$\\", "\\n$", "", ">", "out", ">", "err"];
        assert_eq!(split(line).unwrap(), expected);
    }

    #[test]
    fn whatever_needs_a_real_shell_is_refused() {
        for line in ["gcc \"$HOME\"", "gcc $BIN", "gcc `id`", "gcc *.c", "a; b", "a | b", "gcc \"open"] {
            assert_eq!(split(line), None, "{line}");
        }
    }
}
