//! A page of labelled values, as `describe` prints them.

use std::fmt::Display;
use std::io::{self, Write};

use runner_manifest::printable;

use super::Table;

/// Where values begin.
const VALUE_COLUMN: usize = 20;
const INDENT: usize = 2;

/// Every value is escaped, and one that is empty is left out with its label.
#[derive(Default)]
pub struct Sheet {
    text: Vec<u8>,
    indent: usize,
}

impl Sheet {
    pub fn field(&mut self, label: &str, value: impl Display) {
        self.list(label, value.to_string().lines());
    }

    pub fn optional(&mut self, label: &str, value: Option<impl Display>) {
        self.list(label, value);
    }

    /// One value a line.
    pub fn list(&mut self, label: &str, values: impl IntoIterator<Item = impl Display>) {
        let mut label = format!("{:1$}{2}:", "", self.indent, printable(label));
        for value in values {
            let line = format!(
                "{:1$} {2}\n",
                std::mem::take(&mut label),
                VALUE_COLUMN - 1,
                printable(&value.to_string())
            );
            self.text.extend(line.as_bytes());
        }
    }

    /// A heading, and below it what `fill` adds, if it adds anything.
    pub fn section(&mut self, heading: &str, fill: impl FnOnce(&mut Self)) {
        let mut inner = Self { text: Vec::new(), indent: self.indent + INDENT };
        fill(&mut inner);
        if !inner.text.is_empty() {
            self.text
                .extend(format!("{:1$}{2}:\n", "", self.indent, printable(heading)).as_bytes());
            self.text.extend(inner.text);
        }
    }

    pub fn table<const N: usize>(
        &mut self,
        heading: &str,
        header: [&str; N],
        rows: impl Iterator<Item = [String; N]>,
    ) {
        self.section(heading, |sheet| {
            Table::new(header)
                .indented(sheet.indent)
                .write(&mut sheet.text, rows)
                .expect("memory takes every write");
        });
    }

    pub fn write(&self, out: &mut impl Write) -> io::Result<()> {
        out.write_all(&self.text)
    }
}
