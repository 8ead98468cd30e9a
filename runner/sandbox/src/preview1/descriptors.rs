//! The table of file descriptors.

use std::sync::Arc;

use rustix::io::Errno;

use crate::Stream;
use crate::fs::{Entry, File, Filesystem, Folder, Listing, Node};

pub(super) struct Descriptor {
    pub target: Target,
    /// As the guest set them. Only "append" has an effect.
    pub flags: u16,
}

pub(super) enum Target {
    /// The default stdin.
    Empty,
    Output(Stream),
    File {
        file: Arc<File>,
        offset: u64,
    },
    Folder {
        folder: Folder,
        preopened_as: Option<&'static str>,
        cursor: Option<Box<Cursor>>,
    },
}

/// How far a guest has read a folder.
pub(super) struct Cursor {
    pub listing: Listing,
    /// The cookie of the next entry.
    pub cookie: u64,
    /// The next entry, if it was read but did not fit the guest's buffer.
    pub held_back: Option<Entry>,
}

impl From<Node> for Target {
    fn from(node: Node) -> Self {
        match node {
            Node::File(file) => Self::File { file, offset: 0 },
            Node::Folder(folder) => Self::Folder { folder, preopened_as: None, cursor: None },
        }
    }
}

impl Target {
    /// What it refers to, unless it is a stream.
    pub fn node(&self) -> Option<Node> {
        match self {
            Self::Empty | Self::Output(_) => None,
            Self::File { file, .. } => Some(Node::File(Arc::clone(file))),
            Self::Folder { folder, .. } => Some(Node::Folder(folder.clone())),
        }
    }
}

/// It cannot grow much past [`crate::fs::OPEN_MAX`], since all that is added holds a permit.
pub(super) struct Descriptors(Vec<Option<Descriptor>>);

impl Descriptors {
    pub fn new(stdin: Option<Arc<File>>, fs: &Filesystem) -> Self {
        let stdin = stdin.map_or(Target::Empty, |file| Node::File(file).into());
        let standard = [stdin, Target::Output(Stream::Stdout), Target::Output(Stream::Stderr)];
        let preopens = (fs.preopens()).map(|(name, folder)| Target::Folder {
            folder,
            preopened_as: Some(name),
            cursor: None,
        });
        let targets = standard.into_iter().chain(preopens);
        Self(targets.map(|target| Some(Descriptor { target, flags: 0 })).collect())
    }

    pub fn get(&self, fd: u32) -> Result<&Descriptor, Errno> {
        self.0.get(fd as usize).and_then(Option::as_ref).ok_or(Errno::BADF)
    }

    pub fn get_mut(&mut self, fd: u32) -> Result<&mut Descriptor, Errno> {
        self.0.get_mut(fd as usize).and_then(Option::as_mut).ok_or(Errno::BADF)
    }

    pub fn folder(&self, fd: u32) -> Result<&Folder, Errno> {
        match &self.get(fd)?.target {
            Target::Folder { folder, .. } => Ok(folder),
            _ => Err(Errno::NOTDIR),
        }
    }

    /// Gives `descriptor` the lowest free number.
    pub fn insert(&mut self, descriptor: Descriptor) -> usize {
        let fd = self.0.iter().position(Option::is_none).unwrap_or_else(|| {
            self.0.push(None);
            self.0.len() - 1
        });
        self.0[fd] = Some(descriptor);
        fd
    }

    pub fn remove(&mut self, fd: u32) -> Result<Descriptor, Errno> {
        self.0.get_mut(fd as usize).and_then(Option::take).ok_or(Errno::BADF)
    }

    /// Moves `from` over `to`, which must be open.
    pub fn renumber(&mut self, from: u32, to: u32) -> Result<(), Errno> {
        self.get(to)?;
        self.0[to as usize] = Some(self.remove(from)?);
        Ok(())
    }
}
