//! How a host call fails: with an error for the guest, or by ending it.

use std::io;

use rustix::io::Errno;

/// The result of a host call.
pub(crate) type Outcome<T> = Result<T, Failure>;

#[derive(Debug)]
pub(crate) enum Failure {
    /// The guest is told, and goes on.
    Errno(Errno),
    Halt(Halt),
}

/// Why a host call does not return to the guest.
#[derive(Debug, thiserror::Error)]
pub(crate) enum Halt {
    #[error("the guest exited with {0}")]
    Exit(u32),
    #[error("the guest has no fuel left")]
    OutOfFuel,
    #[error("the guest's output does not fit its storage")]
    OutputTooLarge,
    #[error(transparent)]
    Host(io::Error),
}

impl From<Errno> for Failure {
    fn from(errno: Errno) -> Self {
        Self::Errno(errno)
    }
}

impl From<Halt> for Failure {
    fn from(halt: Halt) -> Self {
        Self::Halt(halt)
    }
}

/// Sorts an error from the host's filesystem. A guest that met the host's own shortage would fail
/// for no fault of its own, so it never sees one.
impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Self {
        match Errno::from_io_error(&error) {
            Some(
                Errno::NOSPC
                | Errno::DQUOT
                | Errno::MFILE
                | Errno::NFILE
                | Errno::NOMEM
                | Errno::IO,
            ) => Halt::Host(error).into(),
            Some(errno) => errno.into(),
            // This is how cap-std refuses a path that leads out of its folder.
            None if error.kind() == io::ErrorKind::PermissionDenied => Errno::PERM.into(),
            None => Errno::INVAL.into(),
        }
    }
}
