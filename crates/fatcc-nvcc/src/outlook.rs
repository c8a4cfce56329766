//! Whether it pays to run cicc's front end by itself, from what earlier changes did to one source's code for one target.

use std::time::Duration;

use fatcc_cache::{Digest, Key, Store, bytes_of};
use fatcc_exec::Worker;
use serde::{Deserialize, Serialize};

const REMEMBERED: usize = 8;
/// About what the optimiser takes for each byte that it writes.
const TIME_PER_BYTE: Duration = Duration::from_micros(2);

/// When to run the front end first, so that cicc's optimiser can be skipped if the GPU code is known.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum SkipOptimiser {
    Never,
    WhereItPays,
    Always,
}

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Outlook {
    last_ptx: Option<Digest>,
    ptx_size: u32,
    /// For each recent change of the text, whether the PTX stayed the same. The newest is first.
    stayed: Vec<bool>,
    /// What each took of the CPU when it last ran.
    pub whole: Duration,
    pub front_end: Option<Duration>,
}

fn key_of(worker: &Worker<'_>) -> Digest {
    let source = worker.label.unit.and_then(|unit| std::path::absolute(&worker.build.units[unit]).ok());
    Key::new("outlook")
        .fields("source", source.iter().map(bytes_of))
        .fields("target", worker.label.side.map(|side| side.to_string()))
        .finish()
}

impl Outlook {
    pub(crate) fn of(store: &Store, worker: &Worker<'_>) -> Self {
        store.load(key_of(worker)).unwrap_or_default()
    }

    pub(crate) fn save(&self, store: &Store, worker: &Worker<'_>) {
        store.save(key_of(worker), self);
    }

    pub(crate) fn note(&mut self, ptx: &[u8]) {
        self.ptx_size = ptx.len().try_into().unwrap_or(u32::MAX);
        let ptx = Digest::of(ptx);
        if let Some(last) = self.last_ptx.replace(ptx) {
            self.stayed.insert(0, last == ptx);
            self.stayed.truncate(REMEMBERED);
        }
    }

    pub(crate) fn pays(&self) -> bool {
        let guess = self.whole.saturating_sub(TIME_PER_BYTE * self.ptx_size).max(self.whole / 5);
        let front_end = self.front_end.unwrap_or(guess);
        let stayed = self.stayed.iter().filter(|&&stayed| stayed).count() as u32;
        // The odds allow for one change more than there has been.
        let has_good_odds = self.whole * stayed > front_end * (self.stayed.len() as u32 + 1);
        // While a kernel is being edited, no more is spent in vain than one hit would save.
        let in_vain = self.stayed.iter().take_while(|&&stayed| !stayed).count() as u32;
        has_good_odds && front_end * in_vain < self.whole.saturating_sub(front_end)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each letter stands for a compile's PTX.
    fn pays(compiles: &str, front_end: u64) -> bool {
        let (whole, front_end) = (Duration::from_secs(10), Some(Duration::from_secs(front_end)));
        let mut outlook = Outlook { whole, front_end, ..Outlook::default() };
        compiles.bytes().for_each(|ptx| outlook.note(&[ptx]));
        outlook.pays()
    }

    #[test]
    fn it_takes_evidence_that_changes_leave_the_code_alone() {
        assert_eq!(
            ["", "a", "ab", "aa", "aab"].map(|compiles| pays(compiles, 2)),
            [false, false, false, true, true]
        );
    }

    #[test]
    fn edits_of_the_code_turn_it_off_once_they_have_cost_what_a_hit_saves() {
        let histories = ["aaaaaab", "aaaaaabc", "aaaaaabcd", "aaaaaabcdd"];
        assert_eq!(histories.map(|compiles| pays(compiles, 3)), [true, true, false, true]);
        assert_eq!(histories.map(|compiles| pays(compiles, 4)), [true, false, false, true]);
    }

    #[test]
    fn until_the_front_end_has_run_the_size_of_the_ptx_tells_its_share() {
        let pays = |size: usize| {
            let mut outlook = Outlook { whole: Duration::from_secs(10), ..Outlook::default() };
            (0..3).for_each(|_| outlook.note(&vec![0; size]));
            outlook.pays()
        };
        assert_eq!([300_000, 4_000_000].map(pays), [false, true]);
    }

    #[test]
    fn a_front_end_that_is_most_of_the_work_needs_better_odds() {
        assert_eq!([2, 9].map(|front_end| pays("aaabbb", front_end)), [true, false]);
    }
}
