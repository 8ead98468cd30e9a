//! Pods as CSV that is safe to open in a spreadsheet.

use std::io::{self, Write};

use runner_engine::PodSummary;

const HEADER: [&str; 13] = [
    "job",
    "pod",
    "index",
    "input",
    "phase",
    "reason",
    "exit_code",
    "restarts",
    "seconds",
    "fuel",
    "peak_memory_bytes",
    "message",
    "last_try",
];

pub struct PodCsv<W: Write>(csv::Writer<W>);

impl<W: Write> PodCsv<W> {
    pub fn new(out: W) -> io::Result<Self> {
        // Quoted, a `;` or tab starts no new cell in a spreadsheet that splits there too.
        let mut writer = Self(
            csv::WriterBuilder::new().quote_style(csv::QuoteStyle::NonNumeric).from_writer(out),
        );
        writer.record(HEADER.map(str::to_owned))?;
        Ok(writer)
    }

    /// `is_last` says that no later pod has its index.
    pub fn write(&mut self, job: &str, pod: &PodSummary, is_last: bool) -> io::Result<()> {
        self.record([
            job.to_owned(),
            pod.name.clone(),
            pod.index.map(|index| index.to_string()).unwrap_or_default(),
            as_text(pod.input.as_deref().unwrap_or_default()),
            pod.phase.to_string(),
            pod.reason.clone(),
            pod.exit_code.map(|code| code.to_string()).unwrap_or_default(),
            pod.restarts.to_string(),
            pod.duration.map(|time| format!("{:.6}", time.as_secs_f64())).unwrap_or_default(),
            pod.fuel_used.to_string(),
            pod.peak_memory_bytes.to_string(),
            as_text(&pod.message),
            pod.index.map(|_| is_last.to_string()).unwrap_or_default(),
        ])
    }

    pub fn finish(mut self) -> io::Result<()> {
        self.0.flush()
    }

    fn record(&mut self, cells: [String; HEADER.len()]) -> io::Result<()> {
        // The library's own conversion would hide that the error is a closed pipe.
        self.0.write_record(cells).map_err(|error| match error.into_kind() {
            csv::ErrorKind::Io(error) => error,
            other => io::Error::other(format!("{other:?}")),
        })
    }
}

/// Marks as text what a spreadsheet would take for a formula.
fn as_text(cell: &str) -> String {
    let is_formula =
        cell.starts_with(['\t', '\r', '\n']) || cell.trim_start().starts_with(['=', '+', '-', '@']);
    if is_formula { format!("'{cell}") } else { cell.to_owned() }
}
