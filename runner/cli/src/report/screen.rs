//! Keeps the guests' output, our own lines and the rows of progress from writing over each other.

use std::fmt::Display;
use std::io::{self, ErrorKind, Write};

use console::{Term, truncate_str};
use runner_engine::{Output, Stream};

use crate::terminal::Sink;

pub struct Screen {
    /// `None` once its reader has gone.
    stdout: Option<Sink>,
    stderr: Sink,
    /// Which of the two may have bytes in its buffer.
    last_written: Stream,
    /// The progress, which stays below all else.
    rows: Vec<String>,
    /// How many rows stand above the cursor now.
    rows_drawn: usize,
    /// Whether a guest has begun a line where our own lines go.
    is_mid_line: bool,
}

impl Screen {
    pub fn new() -> io::Result<Self> {
        Ok(Self {
            stdout: Some(Sink::stdout()?),
            stderr: Sink::stderr()?,
            last_written: Stream::Stderr,
            rows: Vec::new(),
            rows_drawn: 0,
            is_mid_line: false,
        })
    }

    /// Whether rows can be drawn and redrawn.
    pub fn is_live(&self) -> bool {
        self.stderr.is_terminal() && !console::is_dumb()
    }

    pub fn guest(&mut self, output: &Output) -> io::Result<()> {
        let is_among_rows = output.stream == Stream::Stderr
            || (self.stderr.is_terminal() && self.stdout.as_ref().is_some_and(Sink::is_terminal));
        if is_among_rows {
            self.erase_rows()?;
            self.is_mid_line = output.bytes.last().map_or(self.is_mid_line, |&last| last != b'\n');
        }
        self.write(output.stream, |sink| sink.write_all(&output.bytes))
    }

    /// Writes a line of ours to stderr. Any guest's text in it must be escaped already.
    pub fn line(&mut self, line: impl Display) -> io::Result<()> {
        self.erase_rows()?;
        let start = if std::mem::take(&mut self.is_mid_line) { "\n" } else { "" };
        self.write_ours(format_args!("{start}{line}\n"))
    }

    /// Writes a line after Ctrl-C, which a terminal has echoed where the cursor was.
    pub fn farewell(&mut self, line: &str) -> io::Result<()> {
        self.is_mid_line |= self.stderr.is_terminal() && self.rows_drawn == 0;
        self.rows.clear();
        self.line(line)
    }

    /// Replaces the rows. They are cut to the terminal, as one that wraps could not be erased.
    pub fn set_rows(&mut self, rows: &[String]) -> io::Result<()> {
        let (height, width) = Term::stderr().size();
        let cut = |row: &String| {
            truncate_str(row, usize::from(width).saturating_sub(1), "…").into_owned()
        };
        let hidden = (rows.len() + 1).saturating_sub(height.into());
        self.rows = rows.iter().skip(hidden).map(cut).collect();
        self.erase_rows()
    }

    /// Shows all that was written, and the rows unless they would cover a guest's unfinished line.
    pub fn flush(&mut self) -> io::Result<()> {
        if self.rows_drawn == 0 && !self.rows.is_empty() && !self.is_mid_line {
            self.write_ours(self.rows.join("\n") + "\n")?;
            self.rows_drawn = self.rows.len();
        }
        self.write(self.last_written, Sink::flush)
    }

    /// Takes the rows away and writes all that is held back.
    pub fn finish(&mut self, lines_follow: bool) -> io::Result<()> {
        self.erase_rows()?;
        self.write(Stream::Stdout, Sink::finish)?;
        self.write(Stream::Stderr, Sink::finish)?;
        if lines_follow && self.is_mid_line {
            self.write_ours('\n')?;
        }
        self.write(Stream::Stderr, Sink::flush)
    }

    fn erase_rows(&mut self) -> io::Result<()> {
        match std::mem::take(&mut self.rows_drawn) {
            0 => Ok(()),
            // Goes up that many lines, and erases from there down.
            rows => self.write_ours(format_args!("\r\x1b[{rows}A\x1b[J")),
        }
    }

    fn write_ours(&mut self, text: impl Display) -> io::Result<()> {
        self.write(Stream::Stderr, |sink| write!(sink.trusted(), "{text}"))
    }

    /// Only a result that is wanted and cannot be written is an error: not `| head`, nor stderr.
    fn write(
        &mut self,
        stream: Stream,
        write: impl FnOnce(&mut Sink) -> io::Result<()>,
    ) -> io::Result<()> {
        if stream != self.last_written {
            // The two often lead to one place, and must arrive there in order.
            self.write(self.last_written, Sink::flush)?;
            self.last_written = stream;
        }
        if stream == Stream::Stderr {
            let _ = write(&mut self.stderr);
            return Ok(());
        }
        match self.stdout.as_mut().map_or(Ok(()), write) {
            Err(error) if error.kind() == ErrorKind::BrokenPipe => self.stdout = None,
            result => result?,
        }
        Ok(())
    }
}
