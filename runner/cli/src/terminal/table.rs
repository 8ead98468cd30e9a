//! Columns that line up, written a page at a time.

use std::io::{self, Write};

use console::measure_text_width;
use runner_manifest::printable;

const GAP: usize = 3;

/// A table of any length. Columns only ever widen, and every cell is escaped.
pub struct Table {
    header: Option<Vec<String>>,
    widths: Vec<usize>,
    indent: usize,
}

impl Table {
    pub fn new(header: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { header: Some(header.into_iter().map(Into::into).collect()), ..Self::headless() }
    }

    pub fn headless() -> Self {
        Self { header: None, widths: Vec::new(), indent: 0 }
    }

    pub fn indented(self, indent: usize) -> Self {
        Self { indent, ..self }
    }

    /// Writes rows, and above the very first the header.
    pub fn write(
        &mut self,
        out: &mut impl Write,
        rows: impl IntoIterator<Item = impl IntoIterator<Item = String>>,
    ) -> io::Result<()> {
        let escape = |cell: String| printable(&cell).into_owned();
        let mut rows: Vec<Vec<String>> =
            rows.into_iter().map(|row| row.into_iter().map(escape).collect()).collect();
        if let Some(header) = self.header.take_if(|_| !rows.is_empty()) {
            rows.insert(0, header);
        }
        for row in &rows {
            self.widths.resize(self.widths.len().max(row.len()), 0);
            for (width, cell) in self.widths.iter_mut().zip(row) {
                *width = measure_text_width(cell).max(*width);
            }
        }
        for row in &rows {
            let mut line = " ".repeat(self.indent);
            for (width, cell) in self.widths.iter().zip(row) {
                line.push_str(cell);
                line.extend(std::iter::repeat_n(' ', width + GAP - measure_text_width(cell)));
            }
            writeln!(out, "{}", line.trim_end())?;
        }
        Ok(())
    }
}
