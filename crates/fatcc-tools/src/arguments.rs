//! Which words of gcc's and clang's name a path. One that is not recognised stays a word, and ties a result to its spelling.

use std::ffi::OsString;

use bstr::ByteSlice;
use fatcc_cache::{bytes_of, path_of};
use fatcc_exec::Arg;

/// The flags that a path may follow without a space or an `=`.
#[rustfmt::skip]
const JOINED: &[&str] = &["", "-I", "-L", "-B", "-F", "-o", "-isystem", "-iquote", "-idirafter", "-isysroot", "-include", "-imacros", "-MF", "-MT", "-MQ"];

/// No prefix map applies to the value of a macro.
fn is_macro(flag: &[u8]) -> bool {
    flag.starts_with(b"-D") || flag.starts_with(b"-Wp,")
}

pub fn typed_args(words: &[OsString]) -> Vec<Arg> {
    let previous = [&b""[..]].into_iter().chain(words.iter().map(bytes_of));
    words
        .iter()
        .zip(previous)
        .map(|(word, previous)| if previous == b"-D" { Arg::word(word) } else { typed_word(bytes_of(word)) })
        .collect()
}

/// A flag with its separate values, as one argument for a key. No name of a flag holds a line break.
pub fn typed_option(words: &[Vec<u8>]) -> Arg {
    match words {
        [word] => typed_word(word),
        [flag, path]
            if !is_macro(flag)
                && let Ok(flag) = flag.to_str() =>
        {
            Arg::Path(format!("{flag}\n"), path_of(path).into(), OsString::new())
        }
        _ => Arg::word(path_of(&words.join(&b'\n'))),
    }
}

fn typed_word(word: &[u8]) -> Arg {
    let (flag, value) = word.split_at(word.find_byte(b'/').unwrap_or(word.len()));
    let takes_path = |flag: &&str| JOINED.contains(flag) || (flag.starts_with('-') && flag.ends_with('='));
    let Some(flag) = flag.to_str().ok().filter(takes_path).filter(|_| !value.is_empty() && !is_macro(word))
    else {
        return Arg::word(path_of(word));
    };
    let end = value.find_byte(b'=').filter(|_| flag.ends_with("-prefix-map=")).unwrap_or(value.len());
    Arg::Path(flag.to_owned(), path_of(&value[..end]).into(), path_of(&value[end..]).into())
}

#[cfg(test)]
mod tests {
    use std::path::Path;

    use super::*;

    #[test]
    fn only_paths_move() {
        let line = "/a/x.c -I/a -isystem /a/y --sysroot=/a -ffile-prefix-map=/a=/a -DA=/a -D B=/a -D /a -Wp,-DC=/a -Ib/a -Wl,/a -O2";
        let moved = |arg: Arg| {
            arg.map_path(|path| {
                Path::new("/new").join(path.strip_prefix("/a").unwrap()).components().collect()
            })
        };
        let words = typed_args(&Vec::from_iter(line.split(' ').map(OsString::from)))
            .into_iter()
            .map(|arg| moved(arg).resolve(|_| unreachable!()));
        assert_eq!(
            Vec::from_iter(words).join(" ".as_ref()),
            "/new/x.c -I/new -isystem /new/y --sysroot=/new -ffile-prefix-map=/new=/a -DA=/a -D B=/a -D /a -Wp,-DC=/a -Ib/a -Wl,/a -O2"
        );
    }
}
