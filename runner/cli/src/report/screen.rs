//! Keeps the guests' output, our own lines and the progress rows from writing over each other.

use std::fmt::Display;
use std::io::{self, ErrorKind, Write};

use indicatif::{MultiProgress, ProgressBar, ProgressStyle};
use runner_engine::{Output, Stream};

use crate::terminal::Sink;

/// One row of progress.
pub struct Row {
    pub name: String,
    /// How much is done of how much, if that says something.
    pub done: Option<(u64, u64)>,
    pub text: String,
}

pub struct Screen {
    /// `None` once its reader has gone.
    stdout: Option<Sink>,
    stderr: Sink,
    rows: MultiProgress,
    bars: Vec<ProgressBar>,
    /// Whether a guest has begun a line where our own lines go.
    is_mid_line: bool,
    /// Which of the two may have bytes in its buffer.
    last_written: Stream,
}

impl Screen {
    pub fn new() -> io::Result<Self> {
        Ok(Self {
            stdout: Some(Sink::stdout()?),
            stderr: Sink::stderr()?,
            rows: MultiProgress::new(),
            bars: Vec::new(),
            is_mid_line: false,
            last_written: Stream::Stderr,
        })
    }

    /// Whether rows of progress can be drawn and redrawn.
    pub fn is_live(&self) -> bool {
        !self.rows.is_hidden()
    }

    pub fn guest(&mut self, output: &Output) -> io::Result<()> {
        self.turn_to(output.stream)?;
        let is_seen = output.stream == Stream::Stderr
            || (self.stderr.is_terminal() && self.stdout.as_ref().is_some_and(Sink::is_terminal));
        if is_seen {
            self.erase_rows();
            self.is_mid_line = output.bytes.last().map_or(self.is_mid_line, |&last| last != b'\n');
        }
        self.write(|sink| sink.write_all(&output.bytes))
    }

    /// Writes a line of ours to stderr. Any guest's text in it must be escaped already.
    pub fn line(&mut self, line: impl Display) -> io::Result<()> {
        self.turn_to(Stream::Stderr)?;
        self.erase_rows();
        let start = if std::mem::take(&mut self.is_mid_line) { "\n" } else { "" };
        self.write(|sink| writeln!(sink.trusted(), "{start}{line}"))
    }

    /// Writes a line after Ctrl-C, which a terminal has echoed where the cursor was.
    pub fn farewell(&mut self, line: &str) -> io::Result<()> {
        self.is_mid_line |= self.stderr.is_terminal();
        self.line(line)
    }

    /// Shows these rows in place of the last, unless they would cover a guest's unfinished line.
    pub fn draw(&mut self, rows: Vec<Row>) -> io::Result<()> {
        self.flush()?;
        if self.is_mid_line {
            return Ok(());
        }
        if rows.len() != self.bars.len() {
            self.erase_rows();
            self.bars = rows.iter().map(|_| self.rows.add(ProgressBar::no_length())).collect();
        }
        let name_width = rows.iter().map(|row| row.name.len()).max().unwrap_or(0);
        for (bar, Row { name, done, text }) in self.bars.iter().zip(rows) {
            let gauge = if done.is_some() { "{bar:24.cyan/black.bright} " } else { "" };
            let template = format!("{{spinner:.cyan}} {name:name_width$} {gauge}{{wide_msg}}");
            let style = ProgressStyle::with_template(&template).map_err(io::Error::other)?;
            bar.set_style(style.progress_chars("━╸─").tick_chars("⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏ "));
            let (position, length) = done.unwrap_or_default();
            bar.set_message(text);
            bar.update(|state| {
                state.set_len(length);
                state.set_pos(position);
            });
        }
        Ok(())
    }

    pub fn flush(&mut self) -> io::Result<()> {
        self.write(Sink::flush)
    }

    /// Takes the rows away and writes all that is held back.
    pub fn finish(&mut self, lines_follow: bool) -> io::Result<()> {
        self.erase_rows();
        for stream in [Stream::Stdout, Stream::Stderr] {
            self.turn_to(stream)?;
            self.write(Sink::finish)?;
        }
        if lines_follow && self.is_mid_line {
            self.write(|stderr| writeln!(stderr).and_then(|()| stderr.flush()))?;
        }
        Ok(())
    }

    fn erase_rows(&mut self) {
        self.bars.drain(..).for_each(|bar| bar.finish_and_clear());
    }

    /// The two streams often lead to one place, and must arrive there in order.
    fn turn_to(&mut self, stream: Stream) -> io::Result<()> {
        if stream != self.last_written {
            self.flush()?;
            self.last_written = stream;
        }
        Ok(())
    }

    /// Only a result that is wanted and cannot be written is an error: not `| head`, nor stderr.
    fn write(&mut self, write: impl FnOnce(&mut Sink) -> io::Result<()>) -> io::Result<()> {
        if self.last_written == Stream::Stderr {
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
