//! clang's options.

mod actions;
mod table;

use std::fmt::Write;

pub(crate) use actions::{device_debug, settle};
use table::TABLE;
pub(crate) use table::option;

use crate::table::ValueSyntax;

pub fn help() -> String {
    let mut text = String::new();
    for row in TABLE.iter().filter(|row| !row.help.is_empty()) {
        let gap = match row.form {
            ValueSyntax::Valued => "=",
            ValueSyntax::Separate | ValueSyntax::Either => " ",
            ValueSyntax::Switch | ValueSyntax::Joined | ValueSyntax::JoinedAndSeparate => "",
        };
        let _ = writeln!(text, "  {:<32} {}", format!("{}{gap}{}", row.names[0], row.value), row.help);
    }
    text
}

/// The name, the name of the value and the description of each option in [`help`].
pub fn documented() -> impl Iterator<Item = (&'static str, &'static str, &'static str)> {
    TABLE.iter().filter(|row| !row.help.is_empty()).map(|row| (row.names[0], row.value, row.help))
}
