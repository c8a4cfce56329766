//! What the user is told: decisions for `--explain`, notes and warnings. Each is told once.

use fatcc_exec::{Remark, Severity};
use fatcc_options::Request;

use crate::error::refuse;
use crate::{Decision, PlanError};

/// clang's name for the warning about a flag that has no effect.
pub(crate) const UNUSED: &str = "unused-command-line-argument";

#[derive(Default)]
pub(crate) struct Report {
    pub decisions: Vec<Decision>,
    pub remarks: Vec<Remark>,
}

impl Report {
    pub(crate) fn explain(
        &mut self,
        topic: &'static str,
        choice: impl Into<String>,
        reason: impl Into<String>,
        change: &'static str,
    ) {
        let decision = Decision { topic, choice: choice.into(), reason: reason.into(), change };
        if !self.decisions.contains(&decision) {
            self.decisions.push(decision);
        }
    }

    /// A remark that `-Werror` leaves alone.
    pub(crate) fn note(&mut self, text: &str) {
        self.remark(Severity::Note.of(text));
    }

    /// The warning `-W<name>`, which the request's flags may silence or turn into an error.
    pub(crate) fn warn(&mut self, request: &Request, name: &str, text: &str) -> Result<(), PlanError> {
        let Some(is_error) = request.warning(name) else { return Ok(()) };
        if is_error {
            refuse!("{text} [-Werror,-W{name}]");
        }
        self.remark(Severity::Warning.of(format!("{text} [-W{name}]")));
        Ok(())
    }

    fn remark(&mut self, remark: Remark) {
        if !self.remarks.contains(&remark) {
            self.remarks.push(remark);
        }
    }
}
