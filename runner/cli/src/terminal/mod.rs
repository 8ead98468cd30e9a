//! Writing for people: to stdout and stderr, in tables, and in units that they can read.

mod sheet;
mod sink;
mod table;
pub mod units;

use std::fmt::Display;
use std::io::{self, Write};

use console::{Style, StyledObject};
pub use sheet::Sheet;
pub use sink::Sink;
pub use table::Table;

/// Writes a line to stderr. If nobody reads it, there is nobody to tell.
pub fn say(line: impl Display) {
    let _ = io::stderr().write_all(format!("{line}\n").as_bytes());
}

pub fn warn(message: impl Display) {
    say(format_args!("{} {message}", caution("warning:")));
}

// The colours of stderr, which show only on a terminal that wants them.

pub fn good<T>(text: T) -> StyledObject<T> {
    Style::new().for_stderr().green().bold().apply_to(text)
}

pub fn caution<T>(text: T) -> StyledObject<T> {
    Style::new().for_stderr().yellow().bold().apply_to(text)
}

pub fn bad<T>(text: T) -> StyledObject<T> {
    Style::new().for_stderr().red().bold().apply_to(text)
}

pub fn accent<T>(text: T) -> StyledObject<T> {
    Style::new().for_stderr().cyan().apply_to(text)
}

pub fn faint<T>(text: T) -> StyledObject<T> {
    Style::new().for_stderr().dim().apply_to(text)
}
