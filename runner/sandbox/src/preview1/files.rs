//! The `fd_*` functions.

use rustix::io::Errno;

use super::Call;
use super::abi::{
    self, FLAG_APPEND, RIGHT_READ, RIGHT_SEEK_AND_TELL, RIGHT_WRITE, RIGHTS_ALL, Record,
};
use super::descriptors::{Cursor, Target};
use crate::failure::{Failure, Outcome};
use crate::fs::{Entry, Filesystem, Kind, Node, Position, Stat};
use crate::fuel::price;
use crate::guest::PIECE_BYTES;

/// Buffers past this many in one call are left for the next, as with POSIX's `IOV_MAX`.
const BUFFERS_MAX: u32 = 1024;

/// The same for bytes, so that the count fits a guest's `ssize_t`.
const TRANSFER_BYTES_MAX: usize = 1 << 30;

#[derive(Clone, Copy)]
enum Direction {
    Read,
    Write,
}

impl Call<'_> {
    pub async fn fd_read(&mut self, fd: u32, buffers: u32, count: u32, out: u32) -> Outcome<()> {
        self.transfer(Direction::Read, fd, (buffers, count), None, out).await
    }

    pub async fn fd_write(&mut self, fd: u32, buffers: u32, count: u32, out: u32) -> Outcome<()> {
        self.transfer(Direction::Write, fd, (buffers, count), None, out).await
    }

    pub async fn fd_pread(
        &mut self,
        fd: u32,
        list: u32,
        count: u32,
        at: u64,
        out: u32,
    ) -> Outcome<()> {
        self.transfer(Direction::Read, fd, (list, count), Some(at), out).await
    }

    pub async fn fd_pwrite(
        &mut self,
        fd: u32,
        list: u32,
        count: u32,
        at: u64,
        out: u32,
    ) -> Outcome<()> {
        self.transfer(Direction::Write, fd, (list, count), Some(at), out).await
    }

    /// Moves a list of buffers piece by piece, at `offset` or else at the descriptor's own.
    async fn transfer(
        &mut self,
        direction: Direction,
        fd: u32,
        (buffers, count): (u32, u32),
        offset: Option<u64>,
        out: u32,
    ) -> Outcome<()> {
        self.descriptors.get(fd)?;
        let mut total = 0;
        'buffers: for index in 0..count.min(BUFFERS_MAX) {
            self.guest.meter.charge(price::ELEMENT);
            let (start, length) = self.memory.buffer(buffers, index)?;
            self.memory.bytes(start, length)?;
            for done in (0..length).step_by(PIECE_BYTES) {
                let piece = start as usize + done..start as usize + length.min(done + PIECE_BYTES);
                let wanted = piece.len();
                let offset = offset.map(|offset| offset.saturating_add(total as u64));
                let moved = match direction {
                    Direction::Read => self.read_piece(fd, piece, offset),
                    Direction::Write => self.write_piece(fd, piece, offset).await.map(|()| wanted),
                };
                let moved = match moved {
                    // The guest hears of the error when it tries the rest.
                    Err(Failure::Errno(_)) if total > 0 => 0,
                    moved => moved?,
                };
                total += moved;
                self.guest.pause().await?;
                if moved < wanted || total >= TRANSFER_BYTES_MAX {
                    break 'buffers;
                }
            }
        }
        self.memory.put_size(out, total)
    }

    fn read_piece(&mut self, fd: u32, piece: Piece, at: Option<u64>) -> Outcome<usize> {
        match &mut self.descriptors.get_mut(fd)?.target {
            Target::File { file, offset } => {
                let count =
                    self.guest.fs.read(file, &mut self.memory.0[piece], at.unwrap_or(*offset))?;
                if at.is_none() {
                    *offset += count as u64;
                }
                Ok(count)
            }
            Target::Empty => Ok(0),
            Target::Folder { .. } => Err(Errno::ISDIR.into()),
            Target::Output(_) => Err(Errno::BADF.into()),
        }
    }

    async fn write_piece(&mut self, fd: u32, piece: Piece, at: Option<u64>) -> Outcome<()> {
        let piece = &self.memory.0[piece];
        let descriptor = self.descriptors.get_mut(fd)?;
        match (&mut descriptor.target, at) {
            (Target::Output(stream), None) => {
                self.guest.wait_for_output().await;
                self.guest.print(*stream, piece)?;
            }
            (Target::File { file, .. }, Some(at)) => {
                self.guest.fs.write(file, piece, Position::At(at))?;
            }
            (Target::File { file, offset }, None) => {
                let append = descriptor.flags & FLAG_APPEND != 0;
                let position = if append { Position::End } else { Position::At(*offset) };
                *offset = self.guest.fs.write(file, piece, position)?;
            }
            (Target::Output(_), Some(_)) => return Err(Errno::SPIPE.into()),
            (Target::Empty | Target::Folder { .. }, _) => return Err(Errno::BADF.into()),
        }
        Ok(())
    }

    pub fn fd_seek(&mut self, fd: u32, distance: i64, whence: u32, out: u32) -> Outcome<()> {
        let Target::File { file, offset } = &mut self.descriptors.get_mut(fd)?.target else {
            return Err(Errno::SPIPE.into());
        };
        let origin = match whence {
            0 => 0,
            1 => *offset,
            2 => self.guest.fs.stat(&Node::File(file.clone()))?.size,
            _ => return Err(Errno::INVAL.into()),
        };
        let target = origin.checked_add_signed(distance).filter(|&to| i64::try_from(to).is_ok());
        *offset = target.ok_or(Errno::INVAL)?;
        self.memory.put(out, &offset.to_le_bytes())
    }

    pub fn fd_tell(&mut self, fd: u32, out: u32) -> Outcome<()> {
        self.fd_seek(fd, 0, 1, out)
    }

    pub fn fd_advise(&mut self, fd: u32, _offset: u64, _length: u64, _advice: u32) -> Outcome<()> {
        self.node(fd).map(drop)
    }

    pub fn fd_close(&mut self, fd: u32) -> Outcome<()> {
        self.descriptors.remove(fd)?;
        Ok(())
    }

    pub fn fd_renumber(&mut self, from: u32, to: u32) -> Outcome<()> {
        Ok(self.descriptors.renumber(from, to)?)
    }

    pub fn fd_sync(&mut self, fd: u32) -> Outcome<()> {
        self.guest.fs.sync(&self.node(fd)?)
    }

    pub fn fd_datasync(&mut self, fd: u32) -> Outcome<()> {
        self.fd_sync(fd)
    }

    pub fn fd_fdstat_get(&mut self, fd: u32, out: u32) -> Outcome<()> {
        let descriptor = self.descriptors.get(fd)?;
        let unless = |allowed, right| if allowed { 0 } else { right };
        // No stream is a character device, or wasi-libc would take it for a terminal.
        let (kind, lacking) = match &descriptor.target {
            Target::Empty => (Kind::Other, RIGHT_WRITE | RIGHT_SEEK_AND_TELL),
            Target::Output(_) => (Kind::Other, RIGHT_READ | RIGHT_SEEK_AND_TELL),
            Target::Folder { .. } => (Kind::Folder, RIGHT_WRITE | RIGHT_SEEK_AND_TELL),
            Target::File { file, .. } => {
                // wasi-libc counts the right to list a folder as a right to read.
                const RIGHT_LIST: u64 = 1 << 14;
                let reading = unless(file.readable, RIGHT_READ | RIGHT_LIST);
                (file.kind(), reading | unless(file.writable, RIGHT_WRITE))
            }
        };
        let record = Record::<24>::new()
            .with(0, [abi::file_type(kind)])
            .with(2, descriptor.flags.to_le_bytes())
            .with(8, (RIGHTS_ALL & !lacking).to_le_bytes())
            .with(16, RIGHTS_ALL.to_le_bytes());
        self.memory.put(out, &record.0)
    }

    pub fn fd_fdstat_set_flags(&mut self, fd: u32, flags: u32) -> Outcome<()> {
        self.descriptors.get_mut(fd)?.flags = flags.try_into().map_err(|_| Errno::INVAL)?;
        Ok(())
    }

    pub fn fd_filestat_get(&mut self, fd: u32, out: u32) -> Outcome<()> {
        let stat = match self.descriptors.get(fd)?.target.node() {
            Some(node) => self.guest.fs.stat(&node)?,
            None => Stat::invented(Kind::Other, fd.into(), 0),
        };
        self.memory.put_stat(out, &stat)
    }

    pub fn fd_filestat_set_size(&mut self, fd: u32, size: u64) -> Outcome<()> {
        match self.node(fd)? {
            Node::File(file) => self.guest.fs.resize(&file, size),
            Node::Folder(_) => Err(Errno::ISDIR.into()),
        }
    }

    pub fn fd_filestat_set_times(
        &mut self,
        fd: u32,
        accessed: u64,
        modified: u64,
        flags: u32,
    ) -> Outcome<()> {
        self.guest.fs.set_times(&self.node(fd)?, abi::times(accessed, modified, flags)?)
    }

    pub fn fd_prestat_get(&mut self, fd: u32, out: u32) -> Outcome<()> {
        let name = self.preopened_name(fd)?;
        // The tag is zero, for a folder.
        self.memory.put(out, &((name.len() as u64) << 32).to_le_bytes())
    }

    pub fn fd_prestat_dir_name(&mut self, fd: u32, buffer: u32, length: u32) -> Outcome<()> {
        let name = self.preopened_name(fd)?;
        if name.len() > length as usize {
            return Err(Errno::NAMETOOLONG.into());
        }
        self.memory.put(buffer, name.as_bytes())
    }

    /// Fills `buffer` with entries from number `cookie` on. The last may be cut short.
    pub async fn fd_readdir(
        &mut self,
        fd: u32,
        buffer: u32,
        capacity: u32,
        cookie: u64,
        out: u32,
    ) -> Outcome<()> {
        let Target::Folder { folder, cursor, .. } = &mut self.descriptors.get_mut(fd)?.target
        else {
            return Err(Errno::NOTDIR.into());
        };
        cursor.take_if(|cursor| cookie == 0 || cookie < cursor.cookie);
        let cursor = match cursor {
            Some(cursor) => cursor,
            None => {
                let listing = self.guest.fs.list(folder)?;
                cursor.insert(Box::new(Cursor { listing, cookie: 0, held_back: None }))
            }
        };
        let mut room = self.memory.bytes_mut(buffer, capacity as usize)?;
        while let Some(entry) = cursor.next(&mut self.guest.fs)? {
            if cursor.cookie >= cookie && !put_entry(&mut room, &entry, cursor.cookie + 1) {
                cursor.held_back = Some(entry);
                break;
            }
            cursor.cookie += 1;
            self.guest.pause().await?;
        }
        let used = capacity as usize - room.len();
        self.memory.put_size(out, used)
    }

    fn node(&self, fd: u32) -> Outcome<Node> {
        Ok(self.descriptors.get(fd)?.target.node().ok_or(Errno::INVAL)?)
    }

    fn preopened_name(&self, fd: u32) -> Result<&'static str, Errno> {
        match self.descriptors.get(fd)?.target {
            Target::Folder { preopened_as: Some(name), .. } => Ok(name),
            _ => Err(Errno::BADF),
        }
    }
}

/// A range of a guest's memory that is known to exist.
type Piece = std::ops::Range<usize>;

impl Cursor {
    fn next(&mut self, fs: &mut Filesystem) -> Outcome<Option<Entry>> {
        let dots = |name: &str| Entry { name: name.to_owned(), kind: Kind::Folder, inode: 1 };
        match (self.held_back.take(), self.cookie) {
            (Some(entry), _) => Ok(Some(entry)),
            (None, 0) => Ok(Some(dots("."))),
            (None, 1) => Ok(Some(dots(".."))),
            (None, _) => fs.next_entry(&mut self.listing),
        }
    }
}

/// Writes as much of `entry` as fits, and tells whether that was all of it.
fn put_entry(room: &mut &mut [u8], entry: &Entry, next_cookie: u64) -> bool {
    let header = Record::<24>::new()
        .with(0, next_cookie.to_le_bytes())
        .with(8, entry.inode.to_le_bytes())
        .with(16, u32::try_from(entry.name.len()).unwrap_or(u32::MAX).to_le_bytes())
        .with(20, [abi::file_type(entry.kind)]);
    [&header.0, entry.name.as_bytes()]
        .iter()
        .all(|part| std::io::Write::write_all(room, part).is_ok())
}
