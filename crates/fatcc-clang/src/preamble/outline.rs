//! The declarations of preprocessed C++ that lie outside functions.
//!
//! This is no parser. It knows brackets and a few keywords, and takes braces for the body of a function
//! only when their head can be nothing else. All that it cannot place stays in a head, where it is examined.

use super::tokens::Token;

/// Deeper than clang's own limit on brackets.
const MAX_DEPTH: usize = 300;

/// Keywords whose parentheses are not a list of parameters.
#[rustfmt::skip]
const WITH_OPERAND: &[&str] = &[
    "__attribute__", "__attribute", "__declspec", "alignas", "_Alignas", "decltype", "__decltype", "typeof", "__typeof__",
    "__typeof", "noexcept", "throw", "explicit", "requires", "sizeof", "asm", "__asm", "__asm__",
];

/// A namespace or class.
#[derive(Clone, Copy, Default)]
pub(super) struct CxxScope<'a> {
    /// Empty if it has none.
    pub name: &'a [u8],
    pub is_class: bool,
    pub in_template: bool,
    /// Whether its members are private at this point.
    pub is_private: bool,
}

pub(super) struct Declaration<'a> {
    pub scope: CxxScope<'a>,
    /// All of it but the body of a function, class or namespace.
    pub head: &'a [Token<'a>],
    pub body: &'a [Token<'a>],
    /// The places in `head` of its outermost tokens. An opening bracket stands for its group. Attributes
    /// and lists of template parameters or arguments are left out.
    outermost: Vec<usize>,
}

impl<'a> Declaration<'a> {
    fn new(scope: CxxScope<'a>, head: &'a [Token<'a>]) -> Self {
        let (mut outermost, mut at) = (Vec::new(), 0);
        while let Some(token) = head.get(at) {
            let next_is = |text: &str| head.get(at + 1).is_some_and(|next| next.is(text));
            let follows_name = at > 0 && head[at - 1].is_word();
            if token.is_any(WITH_OPERAND) && next_is("(") {
                at = group_end(head, at + 1);
            } else if token.is("[") && next_is("[") {
                at = group_end(head, at);
            } else if token.is("<")
                && follows_name
                && let Some(end) = arguments_end(head, at)
            {
                at = end;
            } else if token.is("operator") {
                outermost.push(at);
                // The symbol is at least one token, and may itself be `()`.
                at += 2;
                at += head.iter().skip(at).take_while(|token| !token.is("(")).count();
            } else {
                outermost.push(at);
                at = if token.is_any(&["(", "[", "{"]) { group_end(head, at) } else { at + 1 };
            }
        }
        Self { scope, head, body: &[], outermost }
    }

    /// The place in `head` of the first outermost token that is one of these.
    pub(super) fn find(&self, texts: &[&str]) -> Option<usize> {
        self.outermost.iter().copied().find(|&at| self.head[at].is_any(texts))
    }

    pub(super) fn has(&self, texts: &[&str]) -> bool {
        self.find(texts).is_some()
    }

    pub(super) fn is_template(&self) -> bool {
        self.scope.in_template || self.has(&["template"])
    }

    /// Whether `__attribute__((name))` is among its specifiers.
    pub(super) fn has_attribute(&self, name: &str) -> bool {
        let is_in_list = |tokens: &[Token<'_>]| tokens[0].is_any(&["(", ","]) && tokens[1].is(name);
        (0..self.head.len())
            .filter(|&at| self.head[at].is_any(&["__attribute__", "__attribute"]))
            .any(|at| self.head[at..group_end(self.head, at + 1)].windows(2).any(is_in_list))
    }

    /// If it declares a function, its last name. Every operator is called `operator`.
    pub(super) fn function_name(&self) -> Option<&'a [u8]> {
        self.back_from_parameters()?.next().filter(|name| name.is_word()).map(|name| name.text)
    }

    /// The innermost scope of the function that it declares, which for `void A::f()` is `A`.
    pub(super) fn function_scope(&self) -> &'a [u8] {
        let qualifier = self.back_from_parameters().and_then(|tokens| {
            let mut before_name = tokens.skip(1).skip_while(|token| token.is("~"));
            before_name.next().filter(|token| token.is("::")).and(before_name.next())
        });
        qualifier.map_or(self.scope.name, |token| token.text)
    }

    /// The outermost tokens before its list of parameters, last first.
    fn back_from_parameters(&self) -> Option<impl Iterator<Item = Token<'a>>> {
        let first = self.outermost.iter().position(|&at| self.head[at].is_any(&["(", "=", "{", "<"]))?;
        let before = self.outermost[..first].iter().rev().map(|&at| self.head[at]);
        self.head[self.outermost[first]].is("(").then_some(before)
    }

    /// The last of its outermost tokens that is a word.
    pub(super) fn last_name(&self) -> &'a [u8] {
        let mut tokens = self.outermost.iter().map(|&at| self.head[at]).take_while(|token| !token.is(":"));
        tokens
            .by_ref()
            .filter(|token| token.is_word() && !token.is("final"))
            .last()
            .map_or(&[], |token| token.text)
    }

    /// Where the member initialisers of a constructor begin.
    pub(super) fn initializers(&self) -> Option<usize> {
        self.function_name().and(self.find(&[":"]))
    }

    fn braces(&self) -> Braces<'a> {
        let ends_in_name = self.outermost.last().is_some_and(|&at| self.head[at].is_word());
        let inner =
            CxxScope { name: self.last_name(), in_template: self.is_template(), ..CxxScope::default() };
        match self.head {
            [.., keyword, language] if keyword.is("extern") && language.text.starts_with(b"\"") => {
                Braces::Scope(self.scope)
            }
            _ if self.has(&["=", "enum"]) && self.function_name().is_none() => Braces::Other,
            _ if self.has(&["namespace"]) => Braces::Scope(inner),
            _ if self.has(&["="]) || (self.initializers().is_some() && ends_in_name) => Braces::Other,
            _ if self.function_name().is_some() => Braces::Function,
            _ if self.has(&["class", "struct", "union"]) => {
                Braces::Scope(CxxScope { is_class: true, is_private: self.has(&["class"]), ..inner })
            }
            _ => Braces::Other,
        }
    }
}

enum Braces<'a> {
    Scope(CxxScope<'a>),
    Function,
    Other,
}

/// The place after the bracket that closes the one at `open`.
pub(super) fn group_end(tokens: &[Token<'_>], open: usize) -> usize {
    let mut depth = 0usize;
    for (at, token) in tokens.iter().enumerate().skip(open) {
        match token.text {
            b"(" | b"[" | b"{" => depth += 1,
            b")" | b"]" | b"}" => depth = depth.saturating_sub(1),
            _ => {}
        }
        if depth == 0 {
            return at + 1;
        }
    }
    tokens.len()
}

/// The place after the `>` that closes the `<` at `open`, if one does.
fn arguments_end(tokens: &[Token<'_>], open: usize) -> Option<usize> {
    let (mut depth, mut at) = (0, open);
    loop {
        let token = tokens.get(at)?;
        depth += i32::from(token.is("<")) - i32::from(token.is(">"));
        at = if token.is_any(&["(", "[", "{"]) { group_end(tokens, at) } else { at + 1 };
        if depth == 0 {
            return Some(at);
        }
    }
}

pub(super) fn walk<'a>(tokens: &'a [Token<'a>], mut visit: impl FnMut(&Declaration<'a>)) {
    let (mut scope, mut outer) = (CxxScope::default(), Vec::new());
    let (mut start, mut at) = (0, 0);
    while let Some(token) = tokens.get(at) {
        let head = &tokens[start..at];
        match token.text {
            b"(" | b"[" => {
                at = group_end(tokens, at);
                continue;
            }
            b":" if matches!(head, [access] if access.is_any(&["public", "protected", "private"])) => {
                scope.is_private = head[0].is("private");
            }
            b";" => visit(&Declaration::new(scope, head)),
            b"}" => {
                visit(&Declaration::new(scope, head));
                scope = outer.pop().unwrap_or_default();
            }
            b"{" => {
                let mut declaration = Declaration::new(scope, head);
                match declaration.braces() {
                    Braces::Scope(inner) if outer.len() < MAX_DEPTH => {
                        outer.push(std::mem::replace(&mut scope, inner))
                    }
                    Braces::Function => {
                        let end = group_end(tokens, at);
                        (declaration.body, at) = (&tokens[at..end], end - 1);
                    }
                    Braces::Scope(_) | Braces::Other => {
                        at = group_end(tokens, at);
                        continue;
                    }
                }
                visit(&declaration);
            }
            _ => {
                at += 1;
                continue;
            }
        }
        at += 1;
        start = at;
    }
    visit(&Declaration::new(scope, &tokens[start..]));
}
