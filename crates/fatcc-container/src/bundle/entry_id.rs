//! The names of a bundle's entries.

use std::fmt;

use fatcc_target::{Processor, Sm};

/// An entry's ID in its parts. It prints as clang 22 writes it, with a triple of four fields.
///
/// ```
/// use fatcc_container::bundle::EntryId;
///
/// let id = EntryId::parse("hip-amdgcn-amd-amdhsa-gfx10-3-generic");
/// assert_eq!((&*id.kind, &*id.triple, &*id.target), ("hip", "amdgcn-amd-amdhsa", "gfx10-3-generic"));
/// assert_eq!(id.to_string(), "hip-amdgcn-amd-amdhsa--gfx10-3-generic");
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct EntryId {
    /// `host`, `hip`, `hipv4`, `openmp` or `hcc`.
    pub kind: String,
    /// The triple, without a dash for an empty environment.
    pub triple: String,
    /// The target ID, or nothing.
    pub target: String,
}

impl EntryId {
    /// Splits an ID whose triple has three fields or four. Parts that are missing are empty.
    pub fn parse(id: &str) -> Self {
        let mut fields = id.splitn(5, '-');
        let kind = fields.next().unwrap_or_default().to_owned();
        let mut triple: Vec<&str> = fields.by_ref().take(3).collect();
        let mut target = fields.next().unwrap_or_default();
        if !starts_with_processor(target) {
            let environment;
            (environment, target) = target.split_once('-').unwrap_or((target, ""));
            triple.extend(Some(environment).filter(|name| !name.is_empty()));
        }
        // Only after a feature is a last dash a sign, and not the mark of an empty field.
        let target = if target.contains(':') { target } else { target.trim_end_matches('-') };
        Self { kind, triple: triple.join("-"), target: target.to_owned() }
    }
}

fn starts_with_processor(text: &str) -> bool {
    let name = text.split([':', '+', '-']).next().unwrap_or_default();
    name.starts_with("gfx")
        || name.strip_prefix("sm_").and_then(Sm::from_digits).is_some()
        || Processor::named(name).is_some()
}

impl fmt::Display for EntryId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let missing_fields = 3_usize.saturating_sub(self.triple.matches('-').count());
        write!(f, "{}-{}{}-{}", self.kind, self.triple, "-".repeat(missing_fields), self.target)
    }
}
