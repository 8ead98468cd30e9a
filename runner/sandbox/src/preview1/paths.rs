//! The `path_*` functions.

#![expect(clippy::too_many_arguments, reason = "WASI fixes these signatures")]

use rustix::io::Errno;

use super::Call;
use super::abi::{self, GuestMemory, RIGHT_READ, RIGHT_WRITE};
use super::descriptors::{Descriptor, Descriptors};
use crate::failure::Outcome;
use crate::fs::{At, OpenOptions};

const LOOKUP_FOLLOW: u32 = 1;
const OPEN_CREATE: u32 = 1;
const OPEN_FOLDER: u32 = 1 << 1;
const OPEN_EXCLUSIVE: u32 = 1 << 2;
const OPEN_TRUNCATE: u32 = 1 << 3;

impl Descriptors {
    fn at<'a>(
        &'a self,
        fd: u32,
        memory: &'a GuestMemory<'_>,
        path: u32,
        length: u32,
    ) -> Outcome<At<'a>> {
        Ok(self.folder(fd)?.at(memory.path(path, length)?))
    }
}

impl Call<'_> {
    pub fn path_open(
        &mut self,
        fd: u32,
        lookup: u32,
        path: u32,
        length: u32,
        how: u32,
        rights: u64,
        _inherited_rights: u64,
        flags: u32,
        out: u32,
    ) -> Outcome<()> {
        let flags = flags.try_into().map_err(|_| Errno::INVAL)?;
        let options = OpenOptions {
            read: rights & RIGHT_READ != 0,
            write: rights & RIGHT_WRITE != 0 && how & OPEN_FOLDER == 0,
            create: how & OPEN_CREATE != 0,
            exclusive: how & OPEN_EXCLUSIVE != 0,
            truncate: how & OPEN_TRUNCATE != 0,
            folder: how & OPEN_FOLDER != 0,
            follow: lookup & LOOKUP_FOLLOW != 0,
        };
        let node =
            self.guest.fs.open(self.descriptors.at(fd, &self.memory, path, length)?, options)?;
        self.memory
            .put_size(out, self.descriptors.insert(Descriptor { target: node.into(), flags }))
    }

    pub fn path_create_directory(&mut self, fd: u32, path: u32, length: u32) -> Outcome<()> {
        self.guest.fs.create_folder(self.descriptors.at(fd, &self.memory, path, length)?)
    }

    pub fn path_remove_directory(&mut self, fd: u32, path: u32, length: u32) -> Outcome<()> {
        self.guest.fs.remove_folder(self.descriptors.at(fd, &self.memory, path, length)?)
    }

    pub fn path_unlink_file(&mut self, fd: u32, path: u32, length: u32) -> Outcome<()> {
        self.guest.fs.remove_file(self.descriptors.at(fd, &self.memory, path, length)?)
    }

    pub fn path_filestat_get(
        &mut self,
        fd: u32,
        lookup: u32,
        path: u32,
        length: u32,
        out: u32,
    ) -> Outcome<()> {
        let at = self.descriptors.at(fd, &self.memory, path, length)?;
        let stat = self.guest.fs.stat_at(at, lookup & LOOKUP_FOLLOW != 0)?;
        self.memory.put_stat(out, &stat)
    }

    pub fn path_filestat_set_times(
        &mut self,
        fd: u32,
        lookup: u32,
        path: u32,
        length: u32,
        accessed: u64,
        modified: u64,
        flags: u32,
    ) -> Outcome<()> {
        let at = self.descriptors.at(fd, &self.memory, path, length)?;
        let times = abi::times(accessed, modified, flags)?;
        self.guest.fs.set_times_at(at, lookup & LOOKUP_FOLLOW != 0, times)
    }

    pub fn path_rename(
        &mut self,
        fd: u32,
        path: u32,
        length: u32,
        to_fd: u32,
        to_path: u32,
        to_length: u32,
    ) -> Outcome<()> {
        let from = self.descriptors.at(fd, &self.memory, path, length)?;
        self.guest.fs.rename(from, self.descriptors.at(to_fd, &self.memory, to_path, to_length)?)
    }

    pub fn path_link(
        &mut self,
        fd: u32,
        _lookup: u32,
        path: u32,
        length: u32,
        to_fd: u32,
        to_path: u32,
        to_length: u32,
    ) -> Outcome<()> {
        let from = self.descriptors.at(fd, &self.memory, path, length)?;
        self.guest.fs.hard_link(from, self.descriptors.at(to_fd, &self.memory, to_path, to_length)?)
    }

    pub fn path_symlink(
        &mut self,
        target: u32,
        target_length: u32,
        fd: u32,
        path: u32,
        length: u32,
    ) -> Outcome<()> {
        let target = self.memory.path(target, target_length)?;
        self.guest.fs.symlink(target, self.descriptors.at(fd, &self.memory, path, length)?)
    }

    pub fn path_readlink(
        &mut self,
        fd: u32,
        path: u32,
        length: u32,
        buffer: u32,
        capacity: u32,
        out: u32,
    ) -> Outcome<()> {
        let target =
            self.guest.fs.read_link(self.descriptors.at(fd, &self.memory, path, length)?)?;
        let fitting = &target.as_bytes()[..target.len().min(capacity as usize)];
        self.memory.put(buffer, fitting)?;
        self.memory.put_size(out, fitting.len())
    }
}
