//! The ways in which a container ends.

crate::types::api_enums! {
    /// Why a container ended. The host decides this, never the guest's output.
    pub enum Reason {
        /// It exited with 0.
        #[default]
        Completed,
        /// It exited with another code.
        Error,
        /// It failed after memory was refused.
        OOMKilled,
        /// It had no fuel left.
        OutOfFuel,
        /// It trapped, or overflowed its stack.
        Trap,
        /// It failed after its storage ran out, or logged past it.
        StorageExceeded,
        /// Its pod's or job's deadline passed.
        DeadlineExceeded,
        /// It could not be set up.
        StartError,
        /// The runner stopped it: for suspension, scaling down, deletion or a finished job.
        Stopped,
    }
}

impl Reason {
    /// Every reason.
    pub const ALL: [Self; 9] = [
        Self::Completed,
        Self::Error,
        Self::OOMKilled,
        Self::OutOfFuel,
        Self::Trap,
        Self::StorageExceeded,
        Self::DeadlineExceeded,
        Self::StartError,
        Self::Stopped,
    ];

    /// The reason of a guest that exited by itself.
    pub const fn of_exit(exit_code: u8) -> Self {
        if exit_code == 0 { Self::Completed } else { Self::Error }
    }

    /// The exit code that goes with the reason; `None` for `Error`, which has the guest's own.
    pub const fn exit_code(self) -> Option<u8> {
        match self {
            Self::Completed => Some(0),
            Self::Error => None,
            Self::StartError => Some(128),
            Self::Trap => Some(134),
            Self::OOMKilled | Self::DeadlineExceeded | Self::Stopped => Some(137),
            Self::OutOfFuel => Some(152),
            Self::StorageExceeded => Some(153),
        }
    }
}
