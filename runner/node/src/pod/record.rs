//! A pod's status as its task changes it: in memory for its readers, and on disk for the next node.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use runner_manifest::Pod;
use tokio::sync::watch;

use super::status::Status;
use crate::unblock;

const FILE_NAME: &str = "status.json";

pub(super) struct Record {
    folder: PathBuf,
    status: watch::Sender<Status>,
}

impl Record {
    /// The file in `folder` is never older than what the cluster was told, so it comes first.
    pub async fn open(folder: PathBuf, pod: &Pod) -> Self {
        let saved = tokio::fs::read(folder.join(FILE_NAME)).await.ok();
        let saved = saved.and_then(|bytes| serde_json::from_slice(&bytes).ok());
        let now = Timestamp::now();
        let mut status = Status::new(&pod.spec, saved.unwrap_or_else(|| pod.status.clone()), now);
        status.settle(now);
        Self { folder, status: watch::Sender::new(status) }
    }

    pub fn get(&self) -> Status {
        self.status.borrow().clone()
    }

    pub fn subscribe(&self) -> watch::Receiver<Status> {
        self.status.subscribe()
    }

    /// A change that need not outlast the process.
    pub fn show(&self, change: impl FnOnce(&mut Status, Timestamp)) {
        let status = self.changed(change);
        self.status.send_if_modified(|shown| std::mem::replace(shown, status) != *shown);
    }

    /// A change that must not be made unless it is on disk.
    pub async fn commit(&self, change: impl FnOnce(&mut Status, Timestamp)) -> io::Result<()> {
        let status = self.changed(change);
        self.save(&status).await?;
        self.status.send_replace(status);
        Ok(())
    }

    /// A change that has happened, whether or not the disk takes it.
    pub async fn note(&self, change: impl FnOnce(&mut Status, Timestamp)) {
        let status = self.changed(change);
        if let Err(error) = self.save(&status).await {
            tracing::warn!(%error, folder = %self.folder.display(), "cannot save a pod's status");
            // The cluster's copy is about to be newer.
            let _ = tokio::fs::remove_file(self.folder.join(FILE_NAME)).await;
        }
        self.status.send_replace(status);
    }

    fn changed(&self, change: impl FnOnce(&mut Status, Timestamp)) -> Status {
        let (mut status, now) = (self.get(), Timestamp::now());
        change(&mut status, now);
        status.settle(now);
        status
    }

    async fn save(&self, status: &Status) -> io::Result<()> {
        let (folder, bytes) = (self.folder.clone(), serde_json::to_vec(status.get())?);
        unblock(move || replace_file(&folder, &bytes)).await
    }
}

fn replace_file(folder: &Path, bytes: &[u8]) -> io::Result<()> {
    fs::create_dir_all(folder)?;
    let draft = folder.join("status.draft");
    let mut file = File::create(&draft)?;
    file.write_all(bytes)?;
    file.sync_data()?;
    fs::rename(draft, folder.join(FILE_NAME))
}
