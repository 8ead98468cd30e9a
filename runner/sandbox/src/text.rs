//! Quoting a module's own text in a message.

use runner_manifest::printable;

const EXCERPT_CHARS_MAX: usize = 240;

/// The start of `text`, on one line, with nothing that a terminal would act on.
pub(crate) fn excerpt(text: &str) -> String {
    match text.char_indices().nth(EXCERPT_CHARS_MAX) {
        Some((end, _)) => format!("{}...", printable(&text[..end])),
        None => printable(text).to_string(),
    }
}
