//! The file that compiling produces.
//!
//! It is wasmtime's own artifact, which must come first to be mapped, and then our header, the
//! header's length, and a mark.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};

use serde::{Deserialize, Serialize};

use crate::text::excerpt;
use crate::{MemoryLayout, ModuleInfo};

/// Ends every artifact. Its last digit is the version of this format.
pub(crate) const MARK: [u8; 16] = *b"wasm.runner/art1";

const HEADER_BYTES_MAX: u32 = 1 << 20;

/// What an artifact says of itself.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct ArtifactHeader {
    /// The module that it was compiled from.
    pub info: ModuleInfo,
    /// The layout that its [`Sandbox`](crate::Sandbox) must have.
    pub layout: MemoryLayout,
    /// The triple that it was compiled for. `None` is the machine that compiled it.
    pub target: Option<String>,
}

/// Why an artifact did not load.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum LoadError {
    /// It is not an artifact, or was cut short. A cache should compile it again.
    #[error("this is not a compiled artifact, or it is damaged")]
    Damaged,
    /// It was compiled for another device, version or layout. A cache should compile it again.
    #[error("the artifact does not match this device: {0}")]
    Mismatch(String),
    /// Its imports do not match what it was granted.
    #[error("the module cannot be linked: {0}")]
    Link(String),
    /// The host could not read or map it.
    #[error("cannot read the artifact: {0}")]
    Io(#[from] io::Error),
}

impl ArtifactHeader {
    /// Reads the header of `artifact`. This runs nothing, so it is safe on any bytes.
    pub fn read(artifact: &[u8]) -> Result<Self, LoadError> {
        Self::read_from(io::Cursor::new(artifact))
    }

    /// Reads the header of an artifact in a file, and nothing else of it.
    pub fn read_file(artifact: &File) -> Result<Self, LoadError> {
        Self::read_from(artifact)
    }

    fn read_from(mut artifact: impl Read + Seek) -> Result<Self, LoadError> {
        let (mut length, mut mark) = ([0; 4], [0; MARK.len()]);
        let tail_bytes = (length.len() + mark.len()) as u64;
        let size = artifact.seek(SeekFrom::End(0))?;
        let header_end = size.checked_sub(tail_bytes).ok_or(LoadError::Damaged)?;
        artifact.seek(SeekFrom::Start(header_end))?;
        artifact.read_exact(&mut length)?;
        artifact.read_exact(&mut mark)?;
        let length = u32::from_le_bytes(length);
        if mark != MARK || length > HEADER_BYTES_MAX || u64::from(length) > header_end {
            return Err(LoadError::Damaged);
        }
        let mut header = vec![0; length as usize];
        artifact.seek(SeekFrom::Start(header_end - u64::from(length)))?;
        artifact.read_exact(&mut header)?;
        postcard::from_bytes(&header).map_err(|_| LoadError::Damaged)
    }

    /// Turns wasmtime's artifact into ours.
    #[cfg(feature = "compiler")]
    pub(crate) fn append_to(&self, artifact: &mut Vec<u8>) -> wasmtime::Result<()> {
        let header = postcard::to_stdvec(self)?;
        artifact.extend(&header);
        artifact.extend(u32::try_from(header.len())?.to_le_bytes());
        artifact.extend(MARK);
        Ok(())
    }

    /// Catches the common mismatches, to name them better than wasmtime, which checks all.
    pub(crate) fn check_fits(&self, layout: MemoryLayout) -> Result<(), LoadError> {
        if self.layout == layout {
            return Ok(());
        }
        let target = excerpt(self.target.as_deref().unwrap_or("the machine that compiled it"));
        Err(LoadError::Mismatch(format!(
            "it was compiled for {target} with the {:?} memory layout, and this sandbox has {layout:?}",
            self.layout
        )))
    }
}
