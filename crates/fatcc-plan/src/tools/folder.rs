//! Where a tool may run.

use std::ffi::OsString;

use fatcc_exec::WorkingFolder;
use fatcc_options::is_plain_tool_word;

/// A tool that touches only the files in its command can run in any folder, or elsewhere. The user's words may change that.
pub(super) fn folder_given(users_words: &[OsString]) -> WorkingFolder {
    if users_words.iter().all(|word| is_plain_tool_word(word)) {
        WorkingFolder::Scratch
    } else {
        WorkingFolder::Callers
    }
}
