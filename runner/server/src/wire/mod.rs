//! What crosses the wire, for the server and the client alike.

pub(crate) mod frames;
mod messages;
pub(crate) mod paths;
mod status;
mod table;

pub use messages::{DaemonInfo, ImageDetail, JobDetail, PoolWish, Retried, WatchEvent, WatchKind};
pub(crate) use messages::{
    FollowRequest, ImageQuery, ListenRequest, Progressing, PullRequest, RunQuery,
};
pub(crate) use status::{Reason, Status};
pub use table::{Column, ListMeta, Row, Table};

/// Names the version of whoever sent a message on the socket.
pub(crate) const VERSION_HEADER: &str = "runner-version";

/// Carries a [`PoolWish`].
pub(crate) const POOL_HEADER: &str = "runner-pool";

/// The `Accept` value that asks for a [`Table`].
pub(crate) const ACCEPT_TABLE: &str = "application/json;as=Table;v=v1;g=meta.k8s.io";

/// The `Content-Type` of a JSON merge patch.
pub(crate) const MERGE_PATCH: &str = "application/merge-patch+json";

/// The largest body of an apply, of a request to follow its jobs, or of an image's module.
pub(crate) const UPLOAD_BYTES_MAX: usize = 512 << 20;
