//! Dependency lists in make's syntax, as clang writes them.

/// The prerequisites of the first rule.
pub fn prerequisites(depfile: &[u8]) -> Vec<Vec<u8>> {
    let mut words: Vec<Vec<u8>> = Vec::new();
    let mut word = Vec::new();
    let mut rest = depfile;
    loop {
        let backslashes = rest.iter().take_while(|&&byte| byte == b'\\').count();
        let (kept, used, ends_word) = match (backslashes, &rest[backslashes..]) {
            (0, [] | [b'\n', ..]) => break,
            (0, [b' ', ..]) => (0..0, 1, true),
            (0, [b'$', b'$', ..]) => (0..1, 2, false),
            (0, _) => (0..1, 1, false),
            (1, [b'\n', ..]) => (0..0, 2, true),
            // Backslashes before a space are doubled, and one more escapes the space.
            (count, [b' ', ..]) if count % 2 == 1 => (count - count / 2..count + 1, count + 1, false),
            (count, [b'#', ..]) => (1..count + 1, count + 1, false),
            (count, _) => (0..count, count, false),
        };
        word.extend(&rest[kept]);
        rest = &rest[used..];
        if ends_word {
            words.push(std::mem::take(&mut word));
        }
    }
    words.push(word);
    words
        .into_iter()
        .skip_while(|word| !word.ends_with(b":"))
        .skip(1)
        .filter(|word| !word.is_empty())
        .collect()
}

/// A file's name as make must read it.
pub fn quote_for_make(name: &[u8]) -> Vec<u8> {
    let mut quoted = Vec::with_capacity(name.len());
    for (index, &byte) in name.iter().enumerate() {
        match byte {
            b' ' => {
                let backslashes = name[..index].iter().rev().take_while(|&&byte| byte == b'\\').count();
                quoted.resize(quoted.len() + backslashes + 1, b'\\');
            }
            b'#' => quoted.push(b'\\'),
            b'$' => quoted.push(b'$'),
            _ => {}
        }
        quoted.push(byte);
    }
    quoted
}

/// One rule, broken into lines as clang breaks it. With `phony`, each file but the first gets an empty rule.
pub fn write<F: AsRef<[u8]>>(targets: &[u8], files: &[F], phony: bool) -> Vec<u8> {
    const WIDTH: usize = 75;
    let mut text = [targets, b":"].concat();
    let mut column = text.len();
    for file in files.iter().map(AsRef::as_ref) {
        if column + file.len() + 3 > WIDTH {
            text.extend(b" \\\n ");
            column = 2;
        }
        text.push(b' ');
        text.extend(quote_for_make(file));
        column += file.len() + 1;
    }
    text.push(b'\n');
    for file in files.iter().skip(1).filter(|_| phony) {
        text.extend(quote_for_make(file.as_ref()));
        text.extend(b":\n");
    }
    text
}

/// Each rule of a depfile.
pub fn rules(depfile: &[u8]) -> impl Iterator<Item = &[u8]> {
    let ends = (0..depfile.len()).filter(|&at| depfile[at] == b'\n' && !depfile[..at].ends_with(b"\\"));
    ends.scan(0, |start, end| Some(&depfile[std::mem::replace(start, end + 1)..end]))
}
