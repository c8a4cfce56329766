//! One list of messages from all the passes of a source. One that only some passes give names them.

use std::collections::{BTreeSet, HashMap};

use bstr::ByteSlice;
use fatcc_exec::{Severity, without_color};
use fatcc_target::Side;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum MessageKind {
    Error,
    Warning,
    Remark,
}

/// The word that begins each. A note belongs to the message before it.
const WORDS: [(&str, Option<MessageKind>); 4] = [
    ("warning", Some(MessageKind::Warning)),
    ("error", Some(MessageKind::Error)),
    ("remark", Some(MessageKind::Remark)),
    ("note", None),
];

/// A warning or error with its notes, or a run of other text.
#[derive(Default)]
struct Message {
    text: Vec<u8>,
    /// The text without colour, and without the includes that led to it, which clang does not repeat.
    identity: Vec<u8>,
    kind: Option<MessageKind>,
}

/// Splits what a pass printed into messages, leaving out its closing count.
fn split(stderr: &[u8]) -> Vec<Message> {
    let mut messages: Vec<Message> = Vec::new();
    let mut includes = Vec::new();
    for line in stderr.lines_with_terminator() {
        let plain = without_color(line);
        if plain.starts_with(b"In file included from ") {
            includes.extend(line);
            continue;
        }
        if plain.first().is_some_and(u8::is_ascii_digit)
            && plain.contains_str(" generated")
            && plain.ends_with(b".\n")
        {
            continue;
        }
        let quotes_source = plain.starts_with(b" ")
            || plain.split_str(" | ").next().is_some_and(|margin| margin.iter().all(u8::is_ascii_digit));
        let found = WORDS.into_iter().filter_map(|(word, kind)| {
            let at = if plain.starts_with(format!("{word}: ").as_bytes()) {
                Some(0)
            } else {
                plain.find(format!(" {word}: "))
            };
            Some((at?, kind))
        });
        let kind = found.min().and_then(|(_, kind)| kind).filter(|_| !quotes_source);
        if kind.is_some() || messages.is_empty() {
            messages.push(Message { kind, ..Message::default() });
        }
        if let Some(message) = messages.last_mut() {
            message.text.append(&mut includes);
            message.text.extend(line);
            message.identity.extend(plain);
        }
    }
    messages
}

/// The messages of the passes of one source, each once.
pub(crate) fn merged<'a>(passes: impl Iterator<Item = (Side, &'a [u8])>, color: bool) -> Vec<u8> {
    let mut all = BTreeSet::new();
    let mut messages: Vec<(Message, BTreeSet<Side>)> = Vec::new();
    let mut places: HashMap<(Vec<u8>, usize), usize> = HashMap::new();
    for (side, stderr) in passes {
        all.insert(side);
        // One pass can give the same message twice, and then it is printed twice.
        let mut repeats: HashMap<Vec<u8>, usize> = HashMap::new();
        for message in split(stderr) {
            let repeat =
                *repeats.entry(message.identity.clone()).and_modify(|count| *count += 1).or_default();
            let place = *places.entry((message.identity.clone(), repeat)).or_insert(messages.len());
            if place == messages.len() {
                messages.push((message, BTreeSet::new()));
            }
            messages[place].1.insert(side);
        }
    }

    // Naming the only target would tell nothing.
    let devices: BTreeSet<Side> = all.iter().copied().filter(|&side| side != Side::Host).collect();
    let is_obvious = |sides: &BTreeSet<Side>| *sides == all || (devices.len() == 1 && *sides == devices);
    let mut text = Vec::new();
    for (message, sides) in &messages {
        text.extend(&message.text);
        if !is_obvious(sides) && message.kind.is_some() {
            let names: Vec<String> = sides.iter().map(Side::to_string).collect();
            text.extend(
                Severity::Note.of(format!("only when compiling for {}", names.join(", "))).line(color),
            );
        }
    }
    let count = |&(word, kind): &(&str, Option<MessageKind>)| match messages
        .iter()
        .filter(|(message, _)| message.kind == kind)
        .count()
    {
        0 => None,
        1 => Some(format!("1 {word}")),
        many => Some(format!("{many} {word}s")),
    };
    let counts: Vec<String> = WORDS[..2].iter().filter_map(count).collect();
    if !counts.is_empty() {
        text.extend(
            format!("{}{} generated.\n", if color { "\x1b[0m" } else { "" }, counts.join(" and ")).bytes(),
        );
    }
    text
}
