//! The local image store.
//!
//! | Folder | Holds |
//! |---|---|
//! | `blobs/HEX` | a module, under its digest |
//! | `data/HEX/` | a data folder, under the digest of its contents |
//! | `names/HEX` | an [`Image`] as JSON, under the digest of its name |
//! | `staging/` | what is being written or deleted |
//!
//! Everything is synced in `staging/` and then renamed into place, so what exists is whole.

use std::collections::{HashMap, HashSet};
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, RwLock, RwLockReadGuard};
use std::time::{Duration, Instant};

use jiff::Timestamp;
use runner_manifest::Digest;
use tempfile::{NamedTempFile, TempDir};

use crate::name::split_tag;
use crate::{DataFolder, Image, ImageError, ImageName, ImageOptions, data};

/// The largest module that the store takes, from a file or from a registry.
pub const MODULE_BYTES_MAX: u64 = 256 << 20;

const BLOBS: &str = "blobs";
const DATA: &str = "data";
const NAMES: &str = "names";
const STAGING: &str = "staging";

/// Modules and data folders by digest, and images by name, in one folder.
///
/// Clones share the store, and any thread may use it, but only one process at a time. Calls block
/// on the disk, except the `async` ones. What a call has written survives a power cut.
///
/// # Errors
/// Any call may fail with [`ImageError::Store`], and one that takes a name with
/// [`ImageError::InvalidName`].
#[derive(Clone, Debug)]
pub struct ImageStore(Arc<Shared>);

#[derive(Debug)]
struct Shared {
    root: PathBuf,
    /// Shared by every call, and held alone by garbage collection.
    gate: RwLock<()>,
    /// When each digest was last handed to a caller, who may be about to pin it.
    handed_out: Mutex<HashMap<Digest, Instant>>,
}

impl ImageStore {
    /// Opens the store in `root`, creating it if need be, and drops what a crash left half written.
    pub fn open(root: impl Into<PathBuf>) -> Result<Self, ImageError> {
        let root = root.into();
        for folder in [BLOBS, DATA, NAMES, STAGING].map(|name| root.join(name)) {
            fs::create_dir_all(&folder).map_err(ImageError::at(&folder))?;
        }
        for leftover in entries(&root.join(STAGING))? {
            remove_entry(&leftover).map_err(ImageError::at(&leftover))?;
        }
        Ok(Self(Arc::new(Shared { root, gate: RwLock::default(), handed_out: Mutex::default() })))
    }

    /// Where the module with this digest is, once stored. The file never changes.
    pub fn blob_path(&self, digest: &Digest) -> PathBuf {
        self.path(BLOBS, digest)
    }

    /// Where the data folder with this digest is, once stored. Mount it read-only.
    pub fn data_path(&self, digest: &Digest) -> PathBuf {
        self.path(DATA, digest)
    }

    /// Stores a module without a name. If it is there already, this costs a hash and a `stat`.
    ///
    /// # Errors
    /// [`ImageError::TooLarge`] past [`MODULE_BYTES_MAX`].
    pub fn put_blob(&self, module: &[u8]) -> Result<Digest, ImageError> {
        let _gate = self.enter();
        self.write_blob(module)
    }

    /// Stores a module under a name, replacing an image of that name. Data folders are copied.
    ///
    /// The name may be a registry reference, which then needs no pull.
    ///
    /// # Errors
    /// [`ImageError::TooLarge`], [`ImageError::InvalidEnv`] or [`ImageError::Data`]; an earlier
    /// image of that name then stays.
    pub fn add(
        &self,
        name: &str,
        module: &[u8],
        options: ImageOptions,
    ) -> Result<Image, ImageError> {
        let name = canonical(name)?;
        check_options(&options)?;
        let _gate = self.enter();
        let image = Image {
            digest: self.write_blob(module)?,
            size_bytes: module.len() as u64,
            data: options
                .data
                .into_iter()
                .map(|(host, guest)| self.write_data(&host, guest))
                .collect::<Result<_, _>>()?,
            env: options.env,
            source: options.source,
            added: Timestamp::now(),
            name,
        };
        let path = self.record_path(&image.name);
        let record =
            serde_json::to_vec(&image).map_err(io::Error::from).map_err(ImageError::at(&path))?;
        self.write_file(&path, &record)?;
        Ok(image)
    }

    /// The image of this name. Nothing is pulled.
    ///
    /// # Errors
    /// [`ImageError::NotFound`], which says how to get a module.
    pub fn get(&self, name: &str) -> Result<Image, ImageError> {
        let name = canonical(name)?;
        let _gate = self.enter();
        let image = read_record(&self.record_path(&name))?.ok_or_else(|| self.not_found(&name))?;
        image.digests().for_each(|digest| self.hand_out(digest));
        Ok(image)
    }

    /// All named images, sorted by name.
    pub fn list(&self) -> Result<Vec<Image>, ImageError> {
        let mut images = Vec::new();
        for path in entries(&self.0.root.join(NAMES))? {
            images.extend(read_record(&path)?);
        }
        images.sort_by(|a, b| a.name.cmp(&b.name));
        Ok(images)
    }

    /// Forgets a name. Its files stay until [`collect_garbage`](Self::collect_garbage).
    ///
    /// # Errors
    /// [`ImageError::NotFound`].
    pub fn remove(&self, name: &str) -> Result<(), ImageError> {
        let name = canonical(name)?;
        let path = self.record_path(&name);
        match fs::remove_file(&path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Err(self.not_found(&name)),
            result => result.map_err(ImageError::at(&path)),
        }?;
        sync_folder(&self.0.root.join(NAMES))
    }

    /// Deletes the modules and data folders that have no name and are not in `keep`, and counts them.
    ///
    /// It spares whatever a call returned within the last `grace`, since a job that is still being
    /// created is not yet in `keep`. Pass zero when none is.
    pub fn collect_garbage(
        &self,
        keep: impl IntoIterator<Item = Digest>,
        grace: Duration,
    ) -> Result<usize, ImageError> {
        let _gate = self.0.gate.write().unwrap_or_else(PoisonError::into_inner);
        let mut keep: HashSet<Digest> = keep.into_iter().collect();
        keep.extend(self.list()?.iter().flat_map(Image::digests));
        let mut handed_out = self.handed_out();
        handed_out.retain(|_, when| when.elapsed() < grace);
        keep.extend(handed_out.keys());

        // A folder is moved away first, so that a crash never leaves half of one under its digest.
        let bin = self.staging_folder()?;
        let mut count = 0;
        for folder in [BLOBS, DATA] {
            let kept: HashSet<PathBuf> =
                keep.iter().map(|digest| self.path(folder, digest)).collect();
            for path in
                entries(&self.0.root.join(folder))?.iter().filter(|path| !kept.contains(*path))
            {
                fs::rename(path, bin.path().join(count.to_string()))
                    .map_err(ImageError::at(path))?;
                count += 1;
            }
        }
        Ok(count)
    }

    fn write_blob(&self, module: &[u8]) -> Result<Digest, ImageError> {
        let size_bytes = module.len() as u64;
        if size_bytes > MODULE_BYTES_MAX {
            return Err(ImageError::TooLarge { size_bytes });
        }
        let digest = Digest::of(module);
        let path = self.blob_path(&digest);
        if !fs::metadata(&path).is_ok_and(|stored| stored.len() == size_bytes) {
            self.write_file(&path, module)?;
        }
        self.hand_out(digest);
        Ok(digest)
    }

    fn write_data(&self, host: &Path, guest_path: String) -> Result<DataFolder, ImageError> {
        let store = fs::canonicalize(&self.0.root).map_err(ImageError::at(&self.0.root))?;
        if store.starts_with(fs::canonicalize(host).map_err(|error| ImageError::data(host, error))?)
        {
            return Err(ImageError::data(host, "it contains the image store"));
        }
        let staged = self.staging_folder()?;
        let (digest, size_bytes) = data::copy_folder(host, staged.path())?;
        let path = self.data_path(&digest);
        // The rename fails if the same contents are already there.
        if let Err(error) = fs::rename(staged.path(), &path)
            && !path.is_dir()
        {
            return Err(ImageError::at(&path)(error));
        }
        sync_folder(&self.0.root.join(DATA))?;
        self.hand_out(digest);
        Ok(DataFolder { guest_path, digest, size_bytes })
    }

    fn write_file(&self, path: &Path, contents: &[u8]) -> Result<(), ImageError> {
        let write = || {
            let mut file = NamedTempFile::new_in(self.0.root.join(STAGING))?;
            file.write_all(contents)?;
            file.as_file().sync_all()?;
            file.persist(path)?;
            Ok(())
        };
        write().map_err(ImageError::at(path))?;
        path.parent().map_or(Ok(()), sync_folder)
    }

    fn not_found(&self, name: &str) -> ImageError {
        let images = self.list().unwrap_or_default();
        let hint = match images.iter().find(|image| split_tag(&image.name).0 == split_tag(name).0) {
            Some(other) => format!("did you mean {:?}, which is stored?", other.name),
            None => format!(
                "name a .wasm file or a registry's wasm image (HOST/NAME:TAG), or store a module \
                 with `runner image add {name} FILE.wasm`"
            ),
        };
        ImageError::NotFound { name: name.to_owned(), hint }
    }

    fn staging_folder(&self) -> Result<TempDir, ImageError> {
        let staging = self.0.root.join(STAGING);
        TempDir::new_in(&staging).map_err(ImageError::at(&staging))
    }

    fn record_path(&self, name: &str) -> PathBuf {
        self.path(NAMES, &Digest::of(name.as_bytes()))
    }

    fn path(&self, folder: &str, digest: &Digest) -> PathBuf {
        self.0.root.join(folder).join(digest.hex())
    }

    fn enter(&self) -> RwLockReadGuard<'_, ()> {
        self.0.gate.read().unwrap_or_else(PoisonError::into_inner)
    }

    fn handed_out(&self) -> MutexGuard<'_, HashMap<Digest, Instant>> {
        self.0.handed_out.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn hand_out(&self, digest: Digest) {
        self.handed_out().insert(digest, Instant::now());
    }
}

fn canonical(name: &str) -> Result<String, ImageError> {
    match name.parse()? {
        ImageName::Path(_) => Err(ImageError::InvalidName {
            name: name.to_owned(),
            reason: "it reads as a file, and a stored image has a name such as `perl` or `perl:5.42`",
        }),
        name => Ok(name.to_string()),
    }
}

fn check_options(options: &ImageOptions) -> Result<(), ImageError> {
    for (name, value) in &options.env {
        if name.is_empty() || name.contains(['=', '\0']) || value.contains('\0') {
            return Err(ImageError::InvalidEnv { name: name.clone() });
        }
    }
    let mut seen = HashSet::new();
    for (_, guest) in &options.data {
        let plain = |part: &str| !matches!(part, "" | "." | "..") && !part.contains('\0');
        if !guest.strip_prefix('/').is_some_and(|rest| rest.split('/').all(plain)) {
            return Err(ImageError::data(
                guest,
                "a guest path is absolute, below the root, and has no empty, `.` or `..` part",
            ));
        }
        if !seen.insert(guest) {
            return Err(ImageError::data(guest, "two folders have this guest path"));
        }
    }
    Ok(())
}

fn read_record(path: &Path) -> Result<Option<Image>, ImageError> {
    match fs::read(path).and_then(|json| Ok(serde_json::from_slice(&json)?)) {
        Ok(image) => Ok(Some(image)),
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        Err(error) => Err(ImageError::at(path)(error)),
    }
}

fn entries(folder: &Path) -> Result<Vec<PathBuf>, ImageError> {
    fs::read_dir(folder)
        .and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect())
        .map_err(ImageError::at(folder))
}

fn remove_entry(path: &Path) -> io::Result<()> {
    if path.is_dir() { fs::remove_dir_all(path) } else { fs::remove_file(path) }
}

pub(crate) fn sync_folder(folder: &Path) -> Result<(), ImageError> {
    File::open(folder).and_then(|folder| folder.sync_all()).map_err(ImageError::at(folder))
}
