//! The folders of PersistentVolumeClaims.

use std::path::{Path, PathBuf};
use std::{fs, io};

use cap_std::ambient_authority;
use cap_std::fs::Dir;
use runner_manifest::{PersistentVolumeClaim, PersistentVolumeClaimStatus};
use runner_store::StoreError;

const CLAIMS: &str = "claims";
/// Ends the name of a deleted claim's folder until that has been emptied, across a crash too.
const BIN: &str = ".deleted";

/// A claim is bound at once, to a folder that no earlier claim of its name had.
pub(crate) fn bind(
    claim: &PersistentVolumeClaim,
    state_dir: Option<&Path>,
) -> PersistentVolumeClaimStatus {
    let folder = format!("{:.63}-{:.8}", claim.metadata.name, claim.metadata.uid);
    PersistentVolumeClaimStatus {
        phase: "Bound".into(),
        access_modes: claim.spec.access_modes.clone(),
        capacity: claim.spec.resources.requests.clone(),
        path: state_dir.unwrap_or(Path::new("")).join(CLAIMS).join(folder).display().to_string(),
    }
}

/// Moves a claim's folder to the bin, which is quick however much is in it.
pub(crate) fn discard(claim: &PersistentVolumeClaim) -> Result<(), StoreError> {
    let folder = Path::new(&claim.status.path);
    let mut name = folder.file_name().unwrap_or_default().to_owned();
    name.push(BIN);
    unless_missing(fs::rename(folder, folder.with_file_name(name)), folder)
}

/// Blocks.
pub(crate) fn empty_bin(state_dir: Option<&Path>) -> Result<(), StoreError> {
    let Some(claims) = state_dir.map(|folder| folder.join(CLAIMS)) else { return Ok(()) };
    let empty = || {
        let folder = Dir::open_ambient_dir(&claims, ambient_authority())?;
        for entry in folder.entries()? {
            let name = PathBuf::from(entry?.file_name());
            if name.as_os_str().as_encoded_bytes().ends_with(BIN.as_bytes()) {
                runner_executor::remove_tree(&folder, &name)?;
            }
        }
        Ok(())
    };
    unless_missing(empty(), &claims)
}

fn unless_missing(result: io::Result<()>, path: &Path) -> Result<(), StoreError> {
    match result {
        Err(error) if error.kind() != io::ErrorKind::NotFound => {
            Err(StoreError::Io { path: path.into(), detail: error.to_string() })
        }
        _ => Ok(()),
    }
}
