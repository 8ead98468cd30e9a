//! Opening, reading and writing files.

use std::io::{self, Seek, SeekFrom, Write};
use std::os::unix::fs::FileExt;
use std::sync::{Arc, Mutex, PoisonError};

use bytes::Bytes;
use cap_fs_ext::{FollowSymlinks, OpenOptionsFollowExt};
use cap_std::fs::{Metadata, OpenOptionsExt};
use rustix::fs::OFlags;
use rustix::io::Errno;

use super::locate::{HostPath, Place};
use super::stat::invented_inode;
use super::{At, Filesystem, Folder, Kind, Node, Permit, Stat};
use crate::failure::Outcome;
use crate::fuel::price;
use crate::storage::ENTRY_BYTES;
use crate::{Access, Storage};

#[derive(Clone, Copy, Default)]
pub(crate) struct OpenOptions {
    pub read: bool,
    pub write: bool,
    pub create: bool,
    pub exclusive: bool,
    pub truncate: bool,
    /// Accept only a folder.
    pub folder: bool,
    /// Follow a link at the end of the path.
    pub follow: bool,
}

/// Where in a file a write goes.
#[derive(Clone, Copy)]
pub(crate) enum Position {
    At(u64),
    End,
}

/// An open file. Its position is kept by whoever holds it.
pub(crate) struct File {
    body: Body,
    pub readable: bool,
    pub writable: bool,
    _permit: Permit,
}

enum Body {
    Host(HostFile),
    Memory { bytes: Bytes, inode: u64 },
    Null,
}

/// A descriptor of a host file, which any number of guests may use at once.
#[derive(Debug)]
pub struct HeldFile {
    pub(super) file: std::fs::File,
    /// Whether `O_APPEND` is set now.
    appending: Mutex<bool>,
}

impl HeldFile {
    /// Holds `file`, which must be open for all that its mount allows, and not for appending.
    pub fn new(file: cap_std::fs::File) -> Arc<Self> {
        Arc::new(Self { file: file.into_std(), appending: false.into() })
    }
}

pub(super) struct HostFile {
    pub handle: Arc<HeldFile>,
    pub access: Access,
    /// For a file in a private mount: the budget that knows it is open, and under what identity.
    held: Option<(Storage, (u64, u64))>,
}

impl File {
    pub fn kind(&self) -> Kind {
        if matches!(self.body, Body::Null) { Kind::Device } else { Kind::File }
    }

    pub(super) fn host(&self) -> Option<&HostFile> {
        if let Body::Host(host) = &self.body { Some(host) } else { None }
    }

    pub(super) fn stat(&self) -> Outcome<Stat> {
        Ok(match &self.body {
            Body::Host(host) => host.stat()?,
            Body::Memory { bytes, inode } => Stat::invented(Kind::File, *inode, bytes.len()),
            Body::Null => Stat::invented(Kind::Device, invented_inode("dev/null"), 0),
        })
    }
}

impl HostFile {
    fn stat(&self) -> io::Result<Stat> {
        Metadata::from_file(&self.handle.file).map(Stat::from)
    }

    /// Cheaper than `stat`, which also makes Linux record an exact time for the next write.
    fn size(&self) -> io::Result<u64> {
        (&self.handle.file).seek(SeekFrom::End(0))
    }

    /// Appends with the kernel's help, so that pods that share a file do not overwrite each other.
    fn write(&self, bytes: &[u8], position: Position) -> io::Result<()> {
        let append = matches!(position, Position::End);
        let mut file = &self.handle.file;
        let mut appending = self.handle.appending.lock().unwrap_or_else(PoisonError::into_inner);
        if *appending != append {
            let flags = if append { OFlags::APPEND } else { OFlags::empty() };
            rustix::fs::fcntl_setfl(file, flags)?;
            *appending = append;
        }
        match position {
            Position::At(offset) => file.write_all_at(bytes, offset),
            Position::End => file.write_all(bytes),
        }
    }
}

impl Drop for HostFile {
    /// A removed file takes up space until its last descriptor is closed.
    fn drop(&mut self) {
        let Some((storage, identity)) = &self.held else { return };
        let mut open_files = storage.lock();
        if open_files.close(*identity)
            && let Ok(Stat { links: 0, size, .. }) = self.stat()
        {
            storage.give_back(size);
        }
    }
}

/// The way to open anything on the host: a FIFO may have taken its place since it was looked at.
pub(super) fn without_waiting() -> cap_std::fs::OpenOptions {
    let mut how = cap_std::fs::OpenOptions::new();
    how.custom_flags((OFlags::NONBLOCK | OFlags::NOCTTY).bits().cast_signed());
    how
}

impl Filesystem {
    pub fn open(&mut self, at: At<'_>, mut options: OpenOptions) -> Outcome<Node> {
        if options.folder && (options.create || options.truncate) {
            return Err(Errno::INVAL.into());
        }
        options.folder |= at.names_a_folder();
        options.follow &= !(options.create && options.exclusive);
        let permit = self.permit()?;
        let path = self.resolve(at, options.follow)?;
        let place = self.locate(&path)?;
        let found = match &place {
            Place::Host(host) => host.find(options.follow)?,
            Place::Missing => None,
            _ => Some(place.stat(&path, true)?),
        };
        let changes = options.write || options.truncate;
        match found.map(|stat| stat.kind) {
            None if !options.create => return Err(Errno::NOENT.into()),
            None if options.folder => return Err(Errno::ISDIR.into()),
            Some(_) if options.create && options.exclusive => return Err(Errno::EXIST.into()),
            Some(Kind::Folder) if changes || options.create => return Err(Errno::ISDIR.into()),
            Some(Kind::Folder) => {
                let folder =
                    Folder { path: Some(path.into()), also_root: false, _permit: Some(permit) };
                return Ok(Node::Folder(folder));
            }
            Some(Kind::Link) => return Err(Errno::LOOP.into()),
            Some(_) if options.folder => return Err(Errno::NOTDIR.into()),
            Some(Kind::Other) => return Err(Errno::PERM.into()),
            None | Some(Kind::File | Kind::Device) => {}
        }
        let body = match place {
            Place::Null => Body::Null,
            place if changes || found.is_none() => {
                Body::Host(self.open_on_host(&place.writable()?, options, found.is_none())?)
            }
            Place::Host(host) => Body::Host(self.open_on_host(&host, options, false)?),
            Place::MemoryFile(bytes) => Body::Memory { bytes, inode: invented_inode(&path) },
            _ => return Err(Errno::ISDIR.into()),
        };
        let file = File { body, readable: options.read, writable: options.write, _permit: permit };
        if let Some(host) = file.host().filter(|_| options.truncate && found.is_some()) {
            self.resize_on_host(host, 0)?;
        }
        Ok(Node::File(Arc::new(file)))
    }

    /// Opens the file at an absolute path, or one relative to the working folder, for reading.
    pub fn open_stdin(&mut self, path: &str) -> Outcome<Arc<File>> {
        let folder = Folder { path: self.working_dir.clone(), ..Folder::ROOT };
        let options = OpenOptions { read: true, follow: true, ..OpenOptions::default() };
        match self.open(folder.at(path), options)? {
            Node::File(file) => Ok(file),
            Node::Folder(_) => Err(Errno::ISDIR.into()),
        }
    }

    fn open_on_host(
        &mut self,
        host: &HostPath,
        options: OpenOptions,
        create: bool,
    ) -> Outcome<HostFile> {
        let write = options.write || options.truncate || create;
        let follow = options.follow || host.pinned;
        let mut how = without_waiting();
        how.read(options.read || !write).write(write);
        how.create(create).create_new(create && options.exclusive);
        how.follow(if follow { FollowSymlinks::Yes } else { FollowSymlinks::No });

        let storage = self.storage.clone();
        let mut open_files = storage.lock();
        let fee = if create { ENTRY_BYTES } else { 0 };
        let handle = self.paying(fee, || host.open(&how))?;
        let stat = Stat::from(Metadata::from_file(&handle.file)?);
        if stat.kind != Kind::File {
            return Err(Errno::PERM.into());
        }
        let held = host.private.then(|| {
            open_files.open(stat.identity());
            (storage.clone(), stat.identity())
        });
        Ok(HostFile { handle, access: host.access, held })
    }

    /// Reads one piece. Fewer bytes than asked for mean the end of the file.
    pub fn read(&mut self, file: &File, piece: &mut [u8], offset: u64) -> Outcome<usize> {
        if !file.readable {
            return Err(Errno::BADF.into());
        }
        let count = match &file.body {
            Body::Host(host) => host.handle.file.read_at(piece, offset)?,
            Body::Memory { bytes, .. } => {
                let rest = usize::try_from(offset).ok().and_then(|offset| bytes.get(offset..));
                io::Read::read(&mut rest.unwrap_or_default(), piece)?
            }
            Body::Null => 0,
        };
        self.fuel_owed += price::SYSTEM_CALL + count as u64 * price::BYTE;
        Ok(count)
    }

    /// Writes all of one piece or none of it, and gives the offset after it.
    ///
    /// Storage pays for growth in length, so a hole costs as much as data.
    pub fn write(&mut self, file: &File, piece: &[u8], position: Position) -> Outcome<u64> {
        if !file.writable {
            return Err(Errno::BADF.into());
        }
        self.fuel_owed += price::SYSTEM_CALL + piece.len() as u64 * price::BYTE;
        let Some(host) = file.host() else { return Ok(0) };
        let storage = self.storage.clone();
        let _unchanging = storage.lock();
        let size = host.size()?;
        let start = if let Position::At(offset) = position { offset } else { size };
        if piece.is_empty() {
            return Ok(start);
        }
        let end = start.saturating_add(piece.len() as u64);
        self.paying(end.saturating_sub(size), || host.write(piece, position))?;
        Ok(end)
    }

    pub fn resize(&mut self, file: &File, size: u64) -> Outcome<()> {
        if !file.writable {
            return Err(Errno::BADF.into());
        }
        file.host().map_or(Ok(()), |host| self.resize_on_host(host, size))
    }

    fn resize_on_host(&mut self, host: &HostFile, size: u64) -> Outcome<()> {
        self.fuel_owed += price::PATH;
        let storage = self.storage.clone();
        let _unchanging = storage.lock();
        let old_size = host.size()?;
        self.paying(size.saturating_sub(old_size), || host.handle.file.set_len(size))?;
        if host.held.is_some() {
            storage.give_back(old_size.saturating_sub(size));
        }
        Ok(())
    }

    /// Flushes a file that the guest wrote. Scratch space outlives no crash, so it needs none.
    pub fn sync(&mut self, node: &Node) -> Outcome<()> {
        if let Node::File(file) = node
            && let Some(host) = file.host().filter(|host| file.writable && host.held.is_none())
        {
            self.fuel_owed += price::SYNC;
            host.handle.file.sync_all()?;
        }
        Ok(())
    }
}
