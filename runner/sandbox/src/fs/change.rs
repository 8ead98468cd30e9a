//! Making, removing and renaming entries, and setting their times.

use cap_fs_ext::{DirExt, SystemTimeSpec};
use cap_std::time::SystemTime;
use rustix::io::Errno;

use super::file::without_waiting;
use super::locate::{HostPath, Place};
use super::{At, Filesystem, Kind, Node, Stat, Times, path};
use crate::Access;
use crate::failure::Outcome;
use crate::fuel::price;
use crate::storage::{ENTRY_BYTES, NAME_BYTES, OpenFiles};

impl Filesystem {
    pub fn create_folder(&mut self, at: At<'_>) -> Outcome<()> {
        let path = self.resolve(at, false)?;
        let place = self.locate(&path)?;
        // `mkdir -p` tries every parent, and must hear that it exists even if it is read-only.
        if place.stat(&path, false).is_ok() {
            return Err(Errno::EXIST.into());
        }
        let host = place.writable()?;
        self.paying(ENTRY_BYTES, || host.folder.create_dir(&host.path))
    }

    pub fn remove_folder(&mut self, at: At<'_>) -> Outcome<()> {
        let host = self.entry(at)?;
        host.folder.remove_dir(&host.path)?;
        if host.private {
            self.storage.give_back(ENTRY_BYTES - NAME_BYTES);
        }
        Ok(())
    }

    pub fn remove_file(&mut self, at: At<'_>) -> Outcome<()> {
        let host = self.entry(at)?;
        let open_files = self.storage.lock();
        let stat = host.stat(false)?;
        if at.names_a_folder() && stat.kind != Kind::Folder {
            return Err(Errno::NOTDIR.into());
        }
        host.folder.remove_file(&host.path)?;
        self.refund(&host, &stat, &open_files);
        Ok(())
    }

    pub fn rename(&mut self, from: At<'_>, to: At<'_>) -> Outcome<()> {
        let (from, to) = self.entries_of_one_mount(from, to)?;
        let storage = self.storage.clone();
        let open_files = storage.lock();
        let (moved, replaced) = (from.stat(false)?, to.find(false)?);
        // Moving a relative link changes where it points, which is as good as making one.
        if moved.kind == Kind::Link && from.access != Access::ReadWriteWithLinks {
            return Err(Errno::PERM.into());
        }
        self.paying(NAME_BYTES, || from.folder.rename(&from.path, &to.folder, &to.path))?;
        if let Some(replaced) = replaced.filter(|stat| stat.identity() != moved.identity()) {
            self.refund(&to, &replaced, &open_files);
        }
        Ok(())
    }

    /// Makes a symbolic link. It can be followed only as far as its mount reaches.
    pub fn symlink(&mut self, target: &str, at: At<'_>) -> Outcome<()> {
        let host = self.entry(at)?;
        if host.access != Access::ReadWriteWithLinks {
            return Err(Errno::PERM.into());
        }
        if target.len() > path::PATH_BYTES_MAX {
            return Err(Errno::NAMETOOLONG.into());
        }
        self.storage.note_link();
        self.paying(ENTRY_BYTES, || host.folder.symlink(target, &host.path))
    }

    pub fn hard_link(&mut self, from: At<'_>, to: At<'_>) -> Outcome<()> {
        let (from, to) = self.entries_of_one_mount(from, to)?;
        if to.access != Access::ReadWriteWithLinks {
            return Err(Errno::PERM.into());
        }
        let storage = self.storage.clone();
        let _unchanging = storage.lock();
        self.paying(ENTRY_BYTES, || from.folder.hard_link(&from.path, &to.folder, &to.path))
    }

    pub fn set_times_at(&mut self, at: At<'_>, follow: bool, times: Times) -> Outcome<()> {
        let path = self.resolve(at, follow)?;
        let host = self.locate(&path)?.writable()?;
        // cap-std's own ways to follow a link for this open the file, and would wait on a FIFO.
        match host.stat(follow)?.kind {
            Kind::File | Kind::Folder => {
                Ok(host.open(without_waiting().read(true))?.file.set_times(times.into())?)
            }
            Kind::Link => {
                let spec = |time| SystemTimeSpec::Absolute(SystemTime::from_std(time));
                let (accessed, modified) = (times.accessed.map(spec), times.modified.map(spec));
                Ok(host.folder.set_symlink_times(&host.path, accessed, modified)?)
            }
            Kind::Device | Kind::Other => Err(Errno::PERM.into()),
        }
    }

    pub fn set_times(&mut self, node: &Node, times: Times) -> Outcome<()> {
        let file = match node {
            Node::Folder(folder) => return self.set_times_at(folder.at("."), true, times),
            Node::File(file) => file,
        };
        self.fuel_owed += price::SYSTEM_CALL;
        let host = file.host().filter(|host| host.access != Access::ReadOnly).ok_or(Errno::ROFS)?;
        Ok(host.handle.file.set_times(times.into())?)
    }

    /// A name that the guest may make, remove or replace.
    fn entry(&mut self, at: At<'_>) -> Outcome<HostPath> {
        let path = self.resolve(at, false)?;
        let host = match self.locate(&path)? {
            Place::Missing => return Err(Errno::NOENT.into()),
            place => place.writable()?,
        };
        if host.pinned { Err(Errno::BUSY.into()) } else { Ok(host) }
    }

    fn entries_of_one_mount(&mut self, from: At<'_>, to: At<'_>) -> Outcome<(HostPath, HostPath)> {
        let (from, to) = (self.entry(from)?, self.entry(to)?);
        if from.mount == to.mount { Ok((from, to)) } else { Err(Errno::XDEV.into()) }
    }

    /// Gives back the storage of an entry that is gone, and of its data if that is gone too.
    fn refund(&self, host: &HostPath, removed: &Stat, open_files: &OpenFiles) {
        if host.private {
            let data_is_gone = removed.kind == Kind::File
                && removed.links == 1
                && !open_files.contains(removed.identity());
            let data_bytes = if data_is_gone { removed.size } else { 0 };
            self.storage.give_back(ENTRY_BYTES - NAME_BYTES + data_bytes);
        }
    }
}
