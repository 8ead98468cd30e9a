//! A buffered stdout or stderr that can take a guest's bytes.

use std::fs::File;
use std::io::{self, BufWriter, IsTerminal, Write};
use std::os::fd::AsFd;

use runner_manifest::printable_lines;

use crate::platform;

const BUFFER_BYTES: usize = 64 << 10;

/// Passes bytes exactly, or to a terminal with their control characters escaped.
pub struct Sink {
    writer: BufWriter<File>,
    escaper: Option<Escaper>,
    /// Whether it has been given more than its buffer at once.
    is_bulky: bool,
}

impl Sink {
    pub fn stdout() -> io::Result<Self> {
        Self::new(io::stdout())
    }

    pub fn stderr() -> io::Result<Self> {
        Self::new(io::stderr())
    }

    // The standard library's own stdout would search all output for newlines.
    fn new(stream: impl AsFd) -> io::Result<Self> {
        let file = File::from(stream.as_fd().try_clone_to_owned()?);
        let escaper = file.is_terminal().then(Escaper::default);
        Ok(Self { writer: BufWriter::with_capacity(BUFFER_BYTES, file), escaper, is_bulky: false })
    }

    pub fn is_terminal(&self) -> bool {
        self.escaper.is_some()
    }

    /// The way past the escaping, for text with our own colours.
    pub fn trusted(&mut self) -> &mut impl Write {
        &mut self.writer
    }

    /// Writes all that is held back, also half a character.
    pub fn finish(&mut self) -> io::Result<()> {
        if let Some(escaper) = &mut self.escaper {
            write!(self.writer, "{}", std::mem::take(&mut escaper.unfinished).escape_ascii())?;
        }
        self.writer.flush()
    }
}

impl Write for Sink {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if bytes.len() > BUFFER_BYTES && !std::mem::replace(&mut self.is_bulky, true) {
            platform::widen_pipe(self.writer.get_ref());
        }
        match &mut self.escaper {
            Some(escaper) => escaper.write(bytes, &mut self.writer).map(|()| bytes.len()),
            None => self.writer.write(bytes),
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        self.writer.flush()
    }
}

#[derive(Default)]
struct Escaper {
    /// The start of a character whose end may come in the next piece.
    unfinished: Vec<u8>,
}

impl Escaper {
    fn write(&mut self, piece: &[u8], out: &mut impl Write) -> io::Result<()> {
        let bytes = [&std::mem::take(&mut self.unfinished), piece].concat();
        let mut chunks = bytes.utf8_chunks().peekable();
        while let Some(chunk) = chunks.next() {
            out.write_all(printable_lines(chunk.valid()).as_bytes())?;
            if chunks.peek().is_some() {
                write!(out, "{}", chunk.invalid().escape_ascii())?;
            } else {
                self.unfinished = chunk.invalid().to_vec();
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn escaping_does_not_depend_on_where_the_pieces_are_cut() {
        let bytes = ["é🦀\x1b[2J\u{9b}\u{202e}".as_bytes(), b"\xff\xe2\x82\tend\n"].concat();
        for size in 1..=bytes.len() {
            let (mut escaper, mut out) = (Escaper::default(), Vec::new());
            bytes.chunks(size).for_each(|piece| escaper.write(piece, &mut out).unwrap());
            let expected = "é🦀\\u{1b}[2J\\u{9b}\\u{202e}\\xff\\xe2\\x82\tend\n";
            assert_eq!(String::from_utf8(out).unwrap(), expected, "pieces of {size}");
        }
    }
}
