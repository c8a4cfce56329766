//! clang's options.

mod actions;
mod table;

use std::fmt::Write;

use crate::table::Form;
use table::TABLE;

pub(crate) use actions::{device_debug, settle};
pub(crate) use table::option;

/// The options that fatcc acts on, a line each.
pub fn help() -> String {
    let mut text = String::new();
    for row in TABLE.iter().filter(|row| !row.help.is_empty()) {
        let gap = match row.form {
            Form::Valued => "=",
            Form::Separate | Form::Either => " ",
            Form::Switch | Form::Joined | Form::JoinedAndSeparate => "",
        };
        let _ = writeln!(text, "  {:<32} {}", format!("{}{gap}{}", row.names[0], row.value), row.help);
    }
    text
}

/// The name, the name of the value and the description of each option in [`help`].
pub fn documented() -> impl Iterator<Item = (&'static str, &'static str, &'static str)> {
    TABLE.iter().filter(|row| !row.help.is_empty()).map(|row| (row.names[0], row.value, row.help))
}
