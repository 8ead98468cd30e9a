//! `wasi:filesystem`.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use rustix::io::Errno;
use wasmtime::Result;
use wasmtime::component::Resource;
use wasmtime_wasi::p2::bindings::filesystem::preopens;
use wasmtime_wasi::p2::bindings::filesystem::types::{
    self, Advice, DescriptorFlags, DescriptorStat, DescriptorType, DirectoryEntry,
    DirectoryEntryStream, ErrorCode, MetadataHashValue, NewTimestamp, OpenFlags, PathFlags,
};
use wasmtime_wasi::p2::{DynInputStream, DynOutputStream, FsError, FsResult};

use super::State;
use super::cli::datetime;
use super::io::{Reader, Writer};
use crate::failure::Failure;
use crate::fs::{File, Folder, Kind, Listing, Node, OpenOptions, Position, Stat, Times};
use crate::fuel::price;

type Descriptor = Resource<types::Descriptor>;

impl From<Failure> for FsError {
    fn from(failure: Failure) -> Self {
        match failure {
            Failure::Errno(errno) => error_code(errno).into(),
            Failure::Halt(halt) => Self::trap(halt),
        }
    }
}

fn error_code(errno: Errno) -> ErrorCode {
    match errno {
        // WASI 0.2 has no code for too many open files.
        Errno::MFILE => ErrorCode::Quota,
        Errno::BADF => ErrorCode::BadDescriptor,
        Errno::BUSY => ErrorCode::Busy,
        Errno::ROFS => ErrorCode::ReadOnly,
        Errno::XDEV => ErrorCode::CrossDevice,
        _ => std::io::Error::from(errno).into(),
    }
}

fn descriptor_type(kind: Kind) -> DescriptorType {
    match kind {
        Kind::File => DescriptorType::RegularFile,
        Kind::Folder => DescriptorType::Directory,
        Kind::Link => DescriptorType::SymbolicLink,
        Kind::Device => DescriptorType::CharacterDevice,
        Kind::Other => DescriptorType::Unknown,
    }
}

impl From<Stat> for DescriptorStat {
    fn from(stat: Stat) -> Self {
        Self {
            type_: descriptor_type(stat.kind),
            link_count: stat.links,
            size: stat.size,
            data_access_timestamp: Some(datetime(stat.accessed)),
            data_modification_timestamp: Some(datetime(stat.modified)),
            status_change_timestamp: Some(datetime(stat.changed)),
        }
    }
}

impl From<Stat> for MetadataHashValue {
    fn from(stat: Stat) -> Self {
        Self { lower: stat.inode, upper: stat.device }
    }
}

fn times(accessed: NewTimestamp, modified: NewTimestamp) -> FsResult<Times> {
    let decode = |time| match time {
        NewTimestamp::NoChange => Ok(None),
        NewTimestamp::Now => Ok(Some(SystemTime::now())),
        NewTimestamp::Timestamp(time) => Duration::from_secs(time.seconds)
            .checked_add(Duration::from_nanos(time.nanoseconds.into()))
            .and_then(|since_epoch| SystemTime::UNIX_EPOCH.checked_add(since_epoch))
            .map(Some)
            .ok_or(ErrorCode::Overflow),
    };
    Ok(Times { accessed: decode(accessed)?, modified: decode(modified)? })
}

fn follows(flags: PathFlags) -> bool {
    flags.contains(PathFlags::SYMLINK_FOLLOW)
}

impl State {
    fn node(&mut self, descriptor: &Descriptor) -> FsResult<Node> {
        self.get::<Node>(descriptor).cloned().map_err(FsError::trap)
    }

    fn file(&mut self, descriptor: &Descriptor) -> FsResult<Arc<File>> {
        match self.node(descriptor)? {
            Node::File(file) => Ok(file),
            Node::Folder(_) => Err(ErrorCode::IsDirectory.into()),
        }
    }

    fn folder(&mut self, descriptor: &Descriptor) -> FsResult<Folder> {
        match self.node(descriptor)? {
            Node::Folder(folder) => Ok(folder),
            Node::File(_) => Err(ErrorCode::NotDirectory.into()),
        }
    }

    fn stat_of(&mut self, descriptor: &Descriptor) -> FsResult<Stat> {
        let node = self.node(descriptor)?;
        Ok(self.guest.fs.stat(&node)?)
    }

    fn stat_in(&mut self, descriptor: &Descriptor, flags: PathFlags, path: &str) -> FsResult<Stat> {
        let folder = self.folder(descriptor)?;
        Ok(self.guest.fs.stat_at(folder.at(path), follows(flags))?)
    }

    fn writer(
        &mut self,
        fd: &Descriptor,
        position: Position,
    ) -> FsResult<Resource<DynOutputStream>> {
        let file = self.file(fd)?;
        if !file.writable {
            return Err(ErrorCode::BadDescriptor.into());
        }
        self.insert(Writer::File { file, position }).map_err(FsError::trap)
    }
}

impl preopens::Host for State {
    fn get_directories(&mut self) -> Result<Vec<(Descriptor, String)>> {
        (self.guest.fs.preopens())
            .map(|(name, folder)| Ok((self.insert(Node::Folder(folder))?, name.to_owned())))
            .collect()
    }
}

impl types::Host for State {
    fn convert_error_code(&mut self, error: FsError) -> Result<ErrorCode> {
        error.downcast()
    }

    fn filesystem_error_code(
        &mut self,
        error: Resource<types::Error>,
    ) -> Result<Option<ErrorCode>> {
        Ok(Some(error_code(*self.get(&error)?)))
    }
}

impl types::HostDescriptor for State {
    async fn open_at(
        &mut self,
        fd: Descriptor,
        lookup: PathFlags,
        path: String,
        how: OpenFlags,
        access: DescriptorFlags,
    ) -> FsResult<Descriptor> {
        let options = OpenOptions {
            read: access.contains(DescriptorFlags::READ),
            write: access.contains(DescriptorFlags::WRITE) && !how.contains(OpenFlags::DIRECTORY),
            create: how.contains(OpenFlags::CREATE),
            exclusive: how.contains(OpenFlags::EXCLUSIVE),
            truncate: how.contains(OpenFlags::TRUNCATE),
            folder: how.contains(OpenFlags::DIRECTORY),
            follow: follows(lookup),
        };
        let folder = self.folder(&fd)?;
        let node = self.guest.fs.open(folder.at(&path), options)?;
        self.insert(node).map_err(FsError::trap)
    }

    fn drop(&mut self, fd: Descriptor) -> Result<()> {
        self.remove::<Node>(&fd)
    }

    fn read_via_stream(
        &mut self,
        fd: Descriptor,
        offset: u64,
    ) -> FsResult<Resource<DynInputStream>> {
        let file = self.file(&fd)?;
        if !file.readable {
            return Err(ErrorCode::BadDescriptor.into());
        }
        self.insert(Reader::File { file, offset }).map_err(FsError::trap)
    }

    fn write_via_stream(
        &mut self,
        fd: Descriptor,
        offset: u64,
    ) -> FsResult<Resource<DynOutputStream>> {
        self.writer(&fd, Position::At(offset))
    }

    fn append_via_stream(&mut self, fd: Descriptor) -> FsResult<Resource<DynOutputStream>> {
        self.writer(&fd, Position::End)
    }

    async fn read(
        &mut self,
        fd: Descriptor,
        length: u64,
        offset: u64,
    ) -> FsResult<(Vec<u8>, bool)> {
        let file = self.file(&fd)?;
        let piece = self.read_piece(&file, length, offset)?;
        let at_end = piece.is_empty() && length > 0;
        Ok((piece, at_end))
    }

    async fn write(&mut self, fd: Descriptor, bytes: Vec<u8>, offset: u64) -> FsResult<u64> {
        let file = self.file(&fd)?;
        self.guest.fs.write(&file, &bytes, Position::At(offset))?;
        Ok(bytes.len() as u64)
    }

    async fn set_size(&mut self, fd: Descriptor, size: u64) -> FsResult<()> {
        let file = self.file(&fd)?;
        Ok(self.guest.fs.resize(&file, size)?)
    }

    async fn advise(&mut self, _: Descriptor, _: u64, _: u64, _: Advice) -> FsResult<()> {
        Ok(())
    }

    async fn sync(&mut self, fd: Descriptor) -> FsResult<()> {
        let node = self.node(&fd)?;
        Ok(self.guest.fs.sync(&node)?)
    }

    async fn sync_data(&mut self, fd: Descriptor) -> FsResult<()> {
        self.sync(fd).await
    }

    async fn get_flags(&mut self, fd: Descriptor) -> FsResult<DescriptorFlags> {
        let only_if = |allowed, flag| if allowed { flag } else { DescriptorFlags::empty() };
        Ok(match self.node(&fd)? {
            Node::Folder(_) => DescriptorFlags::READ | DescriptorFlags::MUTATE_DIRECTORY,
            Node::File(file) => {
                only_if(file.readable, DescriptorFlags::READ)
                    | only_if(file.writable, DescriptorFlags::WRITE)
            }
        })
    }

    async fn get_type(&mut self, fd: Descriptor) -> FsResult<DescriptorType> {
        Ok(descriptor_type(match self.node(&fd)? {
            Node::Folder(_) => Kind::Folder,
            Node::File(file) => file.kind(),
        }))
    }

    async fn stat(&mut self, fd: Descriptor) -> FsResult<DescriptorStat> {
        self.stat_of(&fd).map(Into::into)
    }

    async fn stat_at(
        &mut self,
        fd: Descriptor,
        lookup: PathFlags,
        path: String,
    ) -> FsResult<DescriptorStat> {
        self.stat_in(&fd, lookup, &path).map(Into::into)
    }

    async fn metadata_hash(&mut self, fd: Descriptor) -> FsResult<MetadataHashValue> {
        self.stat_of(&fd).map(Into::into)
    }

    async fn metadata_hash_at(
        &mut self,
        fd: Descriptor,
        lookup: PathFlags,
        path: String,
    ) -> FsResult<MetadataHashValue> {
        self.stat_in(&fd, lookup, &path).map(Into::into)
    }

    async fn is_same_object(&mut self, one: Descriptor, other: Descriptor) -> Result<bool> {
        let mut identity = |fd| self.stat_of(fd).ok().map(|stat| stat.identity());
        Ok(identity(&one).is_some_and(|one| Some(one) == identity(&other)))
    }

    async fn set_times(
        &mut self,
        fd: Descriptor,
        accessed: NewTimestamp,
        modified: NewTimestamp,
    ) -> FsResult<()> {
        let node = self.node(&fd)?;
        Ok(self.guest.fs.set_times(&node, times(accessed, modified)?)?)
    }

    async fn set_times_at(
        &mut self,
        fd: Descriptor,
        lookup: PathFlags,
        path: String,
        accessed: NewTimestamp,
        modified: NewTimestamp,
    ) -> FsResult<()> {
        let (folder, times) = (self.folder(&fd)?, times(accessed, modified)?);
        Ok(self.guest.fs.set_times_at(folder.at(&path), follows(lookup), times)?)
    }

    async fn read_directory(&mut self, fd: Descriptor) -> FsResult<Resource<DirectoryEntryStream>> {
        let folder = self.folder(&fd)?;
        let listing = self.guest.fs.list(&folder)?;
        self.insert(listing).map_err(FsError::trap)
    }

    async fn create_directory_at(&mut self, fd: Descriptor, path: String) -> FsResult<()> {
        let folder = self.folder(&fd)?;
        Ok(self.guest.fs.create_folder(folder.at(&path))?)
    }

    async fn remove_directory_at(&mut self, fd: Descriptor, path: String) -> FsResult<()> {
        let folder = self.folder(&fd)?;
        Ok(self.guest.fs.remove_folder(folder.at(&path))?)
    }

    async fn unlink_file_at(&mut self, fd: Descriptor, path: String) -> FsResult<()> {
        let folder = self.folder(&fd)?;
        Ok(self.guest.fs.remove_file(folder.at(&path))?)
    }

    async fn rename_at(
        &mut self,
        fd: Descriptor,
        path: String,
        to_fd: Descriptor,
        to_path: String,
    ) -> FsResult<()> {
        let (from, to) = (self.folder(&fd)?, self.folder(&to_fd)?);
        Ok(self.guest.fs.rename(from.at(&path), to.at(&to_path))?)
    }

    async fn link_at(
        &mut self,
        fd: Descriptor,
        _: PathFlags,
        path: String,
        to_fd: Descriptor,
        to_path: String,
    ) -> FsResult<()> {
        let (from, to) = (self.folder(&fd)?, self.folder(&to_fd)?);
        Ok(self.guest.fs.hard_link(from.at(&path), to.at(&to_path))?)
    }

    async fn symlink_at(&mut self, fd: Descriptor, target: String, path: String) -> FsResult<()> {
        self.guest.meter.charge_each(target.len(), price::BYTE);
        let folder = self.folder(&fd)?;
        Ok(self.guest.fs.symlink(&target, folder.at(&path))?)
    }

    async fn readlink_at(&mut self, fd: Descriptor, path: String) -> FsResult<String> {
        let folder = self.folder(&fd)?;
        Ok(self.guest.fs.read_link(folder.at(&path))?)
    }
}

impl types::HostDirectoryEntryStream for State {
    async fn read_directory_entry(
        &mut self,
        stream: Resource<DirectoryEntryStream>,
    ) -> FsResult<Option<DirectoryEntry>> {
        let listing = self.handles.get_mut(&Resource::<Listing>::new_borrow(stream.rep()))?;
        let entry = self.guest.fs.next_entry(listing)?;
        Ok(entry
            .map(|entry| DirectoryEntry { type_: descriptor_type(entry.kind), name: entry.name }))
    }

    fn drop(&mut self, stream: Resource<DirectoryEntryStream>) -> Result<()> {
        self.remove::<Listing>(&stream)
    }
}
