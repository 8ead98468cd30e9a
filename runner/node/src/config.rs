//! How a node is set up, and why it may be unable to run.

use std::io;
use std::net::IpAddr;
use std::path::{Path, PathBuf};

use runner_manifest::Resources;
use runner_server::serving::Identity;

/// How a node is set up.
#[derive(Clone, Debug)]
pub struct Config {
    /// The kubeconfig whose current context names the cluster and the node's credentials.
    pub kubeconfig: PathBuf,
    /// The node's name in the cluster.
    pub name: String,
    /// What its pods may hold together.
    pub pool: Resources,
    /// How many unfinished pods it takes, running or waiting.
    pub pods_max: u32,
    /// A runner's state directory, private to this user. The node keeps its files in `nodes/NAME`,
    /// and pods may use the images that are stored in `images`.
    pub state_dir: PathBuf,
    /// Where the API server reaches the node for logs. Default: the address that the node has on
    /// its way to the API server.
    pub address: Option<IpAddr>,
    /// The port there, or 0 for any that is free.
    pub port: u16,
    /// The certificate that it shows there. Default: one that signs itself.
    pub identity: Option<Identity>,
    /// A PEM file of the authorities whose client certificates count. Default: the kubeconfig's.
    pub client_ca: Option<PathBuf>,
    /// The folders below which `hostPath` volumes may lie.
    pub allowed_paths: Vec<PathBuf>,
    /// A program whose `main` begins with [`runner_executor::run_child_if_asked`].
    pub worker_program: PathBuf,
    /// Whether pods wait, rather than run, where the kernel cannot confine workers.
    pub walls_required: bool,
}

/// Why a node cannot start, or cannot go on.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// A part of the [`Config`] is not usable.
    #[error("cannot use {what}: {reason}")]
    Setting {
        /// The setting, with its value.
        what: String,
        /// What is wrong with it.
        reason: String,
    },
    /// The cluster does not accept the node's credentials or its name.
    #[error("the cluster refuses this node: {0}")]
    Refused(String),
    /// Something else is the node of this name.
    #[error("the name {name:?} is taken by {holder}; choose another")]
    NameTaken {
        /// The name.
        name: String,
        /// What has it.
        holder: &'static str,
    },
    /// The node's own files cannot be read or written.
    #[error("cannot use {}: {cause}", path.display())]
    State {
        /// The file or folder.
        path: PathBuf,
        /// The system's error.
        cause: io::Error,
    },
}

impl Error {
    pub(crate) fn setting(what: impl ToString, reason: impl ToString) -> Self {
        Self::Setting { what: what.to_string(), reason: reason.to_string() }
    }

    /// For `map_err` on a call that touches `path` in the state directory.
    pub(crate) fn at(path: &Path) -> impl FnOnce(io::Error) -> Self {
        move |cause| Self::State { path: path.to_owned(), cause }
    }
}
