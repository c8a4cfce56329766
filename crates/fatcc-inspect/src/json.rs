//! JSON that is safe to print.

use serde::Serialize;

use crate::error::{InspectError, InspectResult};
use crate::text::steers_terminal;

/// Adding a field does not change it; removing one or changing its meaning does.
const VERSION: u32 = 1;

/// The fields of `body`, after a `version`.
pub fn document(body: impl Serialize) -> InspectResult<String> {
    #[derive(Serialize)]
    struct Document<T> {
        version: u32,
        #[serde(flatten)]
        body: T,
    }
    let json =
        serde_json::to_string_pretty(&Document { version: VERSION, body }).map_err(InspectError::new)?;
    // JSON demands escapes only below the space, but a terminal obeys more than those.
    let mut text = String::with_capacity(json.len());
    for c in json.chars().chain(['\n']) {
        if c > ' ' && steers_terminal(c) {
            text += &format!("\\u{:04x}", u32::from(c));
        } else {
            text.push(c);
        }
    }
    Ok(text)
}
