//! What one container start is given.

use std::sync::Arc;
use std::task::{Context, Poll};

use crate::fuel::{Meter, price};
use crate::{Mount, Mounts, Scratch, Stop, Storage};

/// Everything that one start of a guest may see and use.
#[derive(Clone)]
pub struct Container {
    /// The guest's argv, its own name first.
    pub args: Strings,
    /// The guest's whole environment, as `NAME=value`. With a `working_dir`, `PWD` is added
    /// unless it is here.
    pub env: Strings,
    /// The guest path that relative paths start from. `None` is `/`.
    pub working_dir: Option<Arc<str>>,
    /// The guest path of a file to read as stdin. `None` is an empty stdin.
    pub stdin: Option<Arc<str>>,
    /// The mounts that this container shares with others of its kind.
    pub mounts: Mounts,
    /// Mounts for this start alone, such as its input file. They win over `mounts` at equal paths.
    pub own_mounts: Vec<Mount>,
    /// Where the pod's `/tmp` and other [`Source::Scratch`](crate::Source::Scratch) mounts live.
    pub scratch: Arc<dyn Scratch>,
    /// Fuel, memory and CPU.
    pub limits: Limits,
    /// The budget that pays for all output and all file growth.
    pub storage: Storage,
    /// Where stdout and stderr go.
    pub output: Arc<dyn Output>,
    /// Ends the run early.
    pub stop: Stop,
}

/// The limits of one container start.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Limits {
    /// Fuel for instructions, host calls and sleep. `None` is unlimited.
    pub fuel: Option<u64>,
    /// The sum of all memories, tables and the GC heap.
    pub memory_bytes: u64,
    /// Thousandths of a core to throttle to. `None` does not throttle.
    pub cpu_millis: Option<u64>,
}

/// One of a guest's two output streams.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Stream {
    /// Standard output.
    Stdout,
    /// Standard error.
    Stderr,
}

/// Receives what a guest prints. The sandbox has already charged it to the pod's [`Storage`].
pub trait Output: Send + Sync {
    /// Ready when there is room for more. The guest waits, at no cost in fuel, until then.
    ///
    /// At most 64 KiB are written for each time that this is ready.
    fn poll_ready(&self, context: &mut Context<'_>) -> Poll<()>;

    /// Takes `bytes`, which are never empty. Must not block.
    fn write(&self, stream: Stream, bytes: &[u8]);
}

/// A list of strings in one allocation, packed as WASI hands them to a guest.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Strings {
    /// Each string, followed by a NUL.
    packed: String,
    count: usize,
}

impl Strings {
    /// An empty list with room for `bytes` of text, counting one more for each string.
    pub fn with_capacity(bytes: usize) -> Self {
        Self { packed: String::with_capacity(bytes), count: 0 }
    }

    /// Appends one string. As in C, it ends at its first NUL.
    pub fn push(&mut self, text: &str) {
        self.push_joined(&[text]);
    }

    /// Appends `name=value`.
    pub fn push_variable(&mut self, name: &str, value: &str) {
        self.push_joined(&[name, "=", value]);
    }

    /// Appends all of `other`.
    pub fn append(&mut self, other: &Self) {
        self.packed.push_str(&other.packed);
        self.count += other.count;
    }

    /// The strings, in order.
    pub fn iter(&self) -> impl Iterator<Item = &str> {
        self.packed.split_terminator('\0')
    }

    /// The bytes of all strings, counting one more for each.
    pub fn size_bytes(&self) -> usize {
        self.packed.len()
    }

    pub(crate) fn count(&self) -> usize {
        self.count
    }

    /// Charges for copying them all to a guest.
    pub(crate) fn charge_to(&self, meter: &mut Meter) {
        meter.charge_each(self.count, price::ELEMENT);
        meter.charge_each(self.packed.len(), price::BYTE);
    }

    pub(crate) fn packed(&self) -> &[u8] {
        self.packed.as_bytes()
    }

    fn push_joined(&mut self, parts: &[&str]) {
        let start = self.packed.len();
        self.packed.extend(parts.iter().copied());
        if let Some(nul) = self.packed[start..].find('\0') {
            self.packed.truncate(start + nul);
        }
        self.packed.push('\0');
        self.count += 1;
    }
}

impl<S: AsRef<str>> FromIterator<S> for Strings {
    fn from_iter<I: IntoIterator<Item = S>>(texts: I) -> Self {
        let mut strings = Self::default();
        texts.into_iter().for_each(|text| strings.push(text.as_ref()));
        strings
    }
}
