//! Dependency lists in make's syntax, as gcc and clang write them.

pub fn prerequisites(depfile: &[u8]) -> Vec<Vec<u8>> {
    first_rule(depfile).into_iter().skip_while(|word| !word.ends_with(b":")).skip(1).collect()
}

fn first_rule(depfile: &[u8]) -> Vec<Vec<u8>> {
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
    words.retain(|word| !word.is_empty());
    words
}

/// Where a compiler breaks the lines of a rule.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DepfileLayout {
    /// Before a name that, quoted, would pass column 72.
    Gcc,
    /// Before one that, unquoted, would leave no room for a backslash in 75.
    Clang,
}

/// The one rule of a compiler's depfile. Its names are not quoted.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Rule {
    pub targets: Vec<Vec<u8>>,
    /// The source comes first.
    pub files: Vec<Vec<u8>>,
    /// Whether each header has an empty rule too.
    pub has_phony_rules: bool,
}

impl Rule {
    /// `None` unless writing it again gives just this text.
    pub fn read(depfile: &[u8], layout: DepfileLayout) -> Option<Self> {
        let start = &depfile[..depfile.len().min(64)];
        let mut targets = (!start.contains(&0)).then(|| first_rule(depfile))?;
        let files = targets.split_off(targets.iter().position(|word| word.ends_with(b":"))? + 1);
        targets.last_mut()?.pop();
        let rule = Self { targets, files, has_phony_rules: rules(depfile).nth(1).is_some() };
        (rule.write(layout) == depfile).then_some(rule)
    }

    pub fn write(&self, layout: DepfileLayout) -> Vec<u8> {
        const GCCS_WIDTH: usize = 72;
        let targets = self.targets.iter().map(|target| quote_for_make(target));
        if layout == DepfileLayout::Clang {
            return write(&Vec::from_iter(targets).join(&b' '), &self.files, self.has_phony_rules);
        }
        let (mut text, mut column) = (Vec::new(), 0);
        for (index, name) in targets.chain(self.files.iter().map(|file| quote_for_make(file))).enumerate() {
            if column > 0 && column + name.len() > GCCS_WIDTH {
                text.extend(b" \\\n");
                column = 0;
            }
            let before: &[u8] = if index > 0 { b" " } else { b"" };
            let after: &[u8] = if index + 1 == self.targets.len() { b":" } else { b"" };
            let word = [before, &name, after].concat();
            column += word.len();
            text.extend(word);
        }
        text.push(b'\n');
        text.extend(phony_rules(&self.files).filter(|_| self.has_phony_rules));
        text
    }
}

fn phony_rules<F: AsRef<[u8]>>(files: &[F]) -> impl Iterator<Item = u8> {
    files.iter().skip(1).flat_map(|file| [&quote_for_make(file.as_ref())[..], b":\n"].concat())
}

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
    text.extend(phony_rules(files).filter(|_| phony));
    text
}

pub fn rules(depfile: &[u8]) -> impl Iterator<Item = &[u8]> {
    let ends = (0..depfile.len()).filter(|&at| depfile[at] == b'\n' && !depfile[..at].ends_with(b"\\"));
    ends.scan(0, |start, end| Some(&depfile[std::mem::replace(start, end + 1)..end]))
}
