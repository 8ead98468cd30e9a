//! The code that this process has compiled or verified.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::io;
use std::os::unix::fs::MetadataExt;
use std::time::SystemTime;

use runner_manifest::Digest;

use super::{Artifact, Code};

#[derive(Default)]
pub(super) struct Index {
    ready: HashMap<Digest, Ready>,
    pins: HashMap<Digest, usize>,
}

struct Ready {
    code: Code,
    stamp: Stamp,
    used: SystemTime,
}

/// Changes when a file does, so that a checksum is worked out only once.
#[derive(PartialEq)]
struct Stamp {
    size_bytes: u64,
    file: Option<(u64, SystemTime)>,
}

impl Stamp {
    fn of(artifact: &Artifact) -> io::Result<Self> {
        Ok(match artifact {
            Artifact::Memory(bytes) => Self { size_bytes: bytes.len() as u64, file: None },
            Artifact::File(path) => {
                let file = path.metadata()?;
                Self { size_bytes: file.len(), file: Some((file.ino(), file.modified()?)) }
            }
        })
    }
}

impl Index {
    pub fn insert(&mut self, digest: Digest, code: Code) -> io::Result<()> {
        self.ready.insert(
            digest,
            Ready { stamp: Stamp::of(&code.artifact)?, code, used: SystemTime::now() },
        );
        Ok(())
    }

    pub fn get(&mut self, digest: &Digest) -> Option<Code> {
        let ready = self.ready.get_mut(digest)?;
        if !Stamp::of(&ready.code.artifact).is_ok_and(|stamp| stamp == ready.stamp) {
            self.ready.remove(digest);
            return None;
        }
        ready.used = SystemTime::now();
        Some(ready.code.clone())
    }

    pub fn pin(&mut self, digest: Digest) {
        *self.pins.entry(digest).or_default() += 1;
    }

    pub fn unpin(&mut self, digest: &Digest) {
        if let Entry::Occupied(mut pins) = self.pins.entry(*digest) {
            *pins.get_mut() -= 1;
            if *pins.get() == 0 {
                pins.remove();
            }
        }
    }

    /// Forgets the code that was used longest ago until the rest fits in `bytes_max`, and gives the
    /// files to remove. `on_disk` lists the whole cache folder. Pinned code and `newest` always stay.
    #[cfg(feature = "compiler")]
    pub fn evict(
        &mut self,
        on_disk: Vec<super::disk::Listed>,
        bytes_max: u64,
        newest: &Digest,
    ) -> Vec<std::path::PathBuf> {
        let mut unknown: HashMap<_, _> =
            on_disk.into_iter().map(|file| (file.path.clone(), file)).collect();
        let mut candidates = Vec::new();
        let mut total_bytes = 0;
        for (digest, ready) in &self.ready {
            let path = match &ready.code.artifact {
                Artifact::File(path) => unknown.remove_entry(path).map(|(path, _)| path),
                Artifact::Memory(_) => None,
            };
            total_bytes += ready.stamp.size_bytes;
            if digest != newest && !self.pins.contains_key(digest) {
                candidates.push((ready.used, ready.stamp.size_bytes, Some(*digest), path));
            }
        }
        for (path, file) in unknown {
            total_bytes += file.size_bytes;
            candidates.push((file.used, file.size_bytes, None, Some(path)));
        }
        candidates.sort();
        let mut evicted = Vec::new();
        for (_, size_bytes, digest, path) in candidates {
            if total_bytes <= bytes_max {
                break;
            }
            total_bytes -= size_bytes;
            digest.and_then(|digest| self.ready.remove(&digest));
            evicted.extend(path);
        }
        evicted
    }
}
