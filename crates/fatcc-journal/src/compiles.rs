//! How many sources were compiled, and how. Users count those, and not steps.

use std::fmt;
use std::iter::Sum;

use fatcc_cache::Counters;
use serde::Serialize;

const GROUP: &str = "compiles";
const NAMES: [&str; 3] = ["hits", "misses", "passed_through"];

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Compiles {
    pub hits: u64,
    pub misses: u64,
    pub passed_through: u64,
}

impl Compiles {
    pub fn take_from(counters: &mut Counters) -> Self {
        let counts = counters.remove(GROUP).unwrap_or_default();
        let [hits, misses, passed_through] = NAMES.map(|name| counts.get(name).copied().unwrap_or(0));
        Self { hits, misses, passed_through }
    }

    pub fn counters(self) -> Counters {
        let counts = NAMES.map(String::from).into_iter().zip([self.hits, self.misses, self.passed_through]);
        [(GROUP.to_owned(), counts.collect())].into()
    }

    pub fn total(self) -> u64 {
        self.hits + self.misses + self.passed_through
    }

    /// In percent; 0 if there are none.
    pub fn hit_rate(self) -> f64 {
        100.0 * self.hits as f64 / self.total().max(1) as f64
    }
}

impl Sum for Compiles {
    fn sum<I: Iterator<Item = Self>>(all: I) -> Self {
        all.fold(Self::default(), |sum, more| Self {
            hits: sum.hits + more.hits,
            misses: sum.misses + more.misses,
            passed_through: sum.passed_through + more.passed_through,
        })
    }
}

impl fmt::Display for Compiles {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let counted =
            |number: u64, noun: &str| format!("{number} {noun}{}", if number == 1 { "" } else { "s" });
        // 199 of 200 must not read as all.
        write!(
            f,
            "{}, {} ({}%)",
            counted(self.total(), "compile"),
            counted(self.hits, "hit"),
            self.hit_rate().floor()
        )?;
        if self.passed_through > 0 { write!(f, ", {} passed through", self.passed_through) } else { Ok(()) }
    }
}
