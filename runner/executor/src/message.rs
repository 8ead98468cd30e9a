//! What an executor is told, and what it answers.

use std::ffi::OsString;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use runner_manifest::{PodIdentity, Reason};
use serde::{Deserialize, Serialize};

use crate::template::{self, PodTemplate};

/// The caller's name for a set of pods with one template. Never use one twice.
pub type GroupId = u64;

/// The caller's name for a pod, unique among the live pods of its group.
pub type PodId = u64;

/// An order to an executor. Commands for one group take effect in the order sent.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Command {
    /// Makes a group known. It costs little until its first pod starts.
    Open {
        /// The new group.
        group: GroupId,
        /// What its pods run. Compile every image first.
        #[serde(with = "template::as_json")]
        template: Arc<PodTemplate>,
        /// How many pods of the group may be live at once. It sizes the instance pool.
        pods_max: u32,
    },
    /// Changes how many pods of a group may be live at once. Live pods run on.
    Resize {
        /// An open group.
        group: GroupId,
        /// The new bound.
        pods_max: u32,
    },
    /// Runs a pod. Exactly one [`Report::PodEnded`] or [`Report::PodLost`] answers it.
    Start {
        /// An open group.
        group: GroupId,
        /// The new pod.
        pod: PodId,
        /// Its name, uid and index. All pods of a group have an index, or none has.
        identity: PodIdentity,
        /// The one file that it sees under `/in`, relative to [`PodTemplate::each`].
        input: Option<OsString>,
        /// Restarts that an earlier executor gave this pod. Its first app container counts on from there.
        restarts: u32,
        /// How long to wait before the first container starts: the rest of an interrupted backoff.
        delay: Duration,
        /// Keeps it out of any worker that other groups use.
        isolate: bool,
    },
    /// Ends a pod at once. Does nothing if it has ended.
    Stop {
        /// The pod's group.
        group: GroupId,
        /// The pod.
        pod: PodId,
        /// The reason that its running containers end with.
        reason: Reason,
    },
    /// Stops a group's live pods, which still report, and frees what it holds.
    Close {
        /// The group.
        group: GroupId,
    },
}

/// News from an executor. The reports of one pod come in order, and its end comes last.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Report {
    /// The walls around a group's worker. Sent before the first report of a pod, and only by workers.
    Confined {
        /// The group.
        group: GroupId,
        /// What the kernel gave.
        walls: Walls,
    },
    /// A running container has written much, or a while ago.
    Output {
        /// The pod's group.
        group: GroupId,
        /// The pod.
        pod: PodId,
        /// The writer.
        container: ContainerIndex,
        /// What it wrote since its last report.
        output: Output,
    },
    /// A container starts. Not sent for the first start of a pod's only container.
    ContainerStarted {
        /// The pod's group.
        group: GroupId,
        /// The pod.
        pod: PodId,
        /// The container.
        container: ContainerIndex,
        /// How many times this container has restarted, this start included.
        restarts: u32,
    },
    /// A container has ended and its pod goes on. The ending that ends the pod is in [`Report::PodEnded`].
    ContainerEnded {
        /// The pod's group.
        group: GroupId,
        /// The pod.
        pod: PodId,
        /// The container, its ending and the rest of its output.
        end: ContainerEnd,
        /// When it starts again, if it does.
        restart_in: Option<Duration>,
    },
    /// A pod has ended, and its instances are gone.
    PodEnded {
        /// The pod's group.
        group: GroupId,
        /// The pod.
        pod: PodId,
        /// Whether every container completed and the output folder, if any, is in place.
        succeeded: bool,
        /// The last container to end. `None` if the pod was stopped while none ran.
        last: Option<ContainerEnd>,
        /// Why the pod failed, where its containers' endings do not tell.
        failure: Option<Box<PodFailure>>,
    },
    /// A pod is gone through a fault of the host, with no result. Its group stays open.
    PodLost {
        /// The pod's group.
        group: GroupId,
        /// The pod.
        pod: PodId,
        /// What happened.
        message: String,
        /// Whether the pod may have caused it, as opposed to never having run.
        suspect: bool,
    },
}

/// A container's position in its pod: init containers first, then the others.
pub type ContainerIndex = u16;

/// A piece of a container's two output streams. In a log, its `stdout` goes before its `stderr`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Output {
    /// Standard output.
    pub stdout: Bytes,
    /// Standard error.
    pub stderr: Bytes,
}

/// The end of one start of a container.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ContainerEnd {
    /// The container.
    pub container: ContainerIndex,
    /// How it ended.
    pub termination: Termination,
    /// What it wrote after its last [`Report::Output`].
    pub output: Output,
}

/// How a container ended, and what it used.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Termination {
    /// The host's verdict.
    pub reason: Reason,
    /// The guest's own code, or the one that goes with `reason`.
    pub exit_code: i32,
    /// Details, or empty. It may quote the guest, so escape it on a terminal.
    pub message: String,
    /// From its start to its end.
    pub duration: Duration,
    /// Fuel used by this start.
    pub fuel_used: u64,
    /// The most memory that it held.
    pub memory_peak_bytes: u64,
}

impl Termination {
    pub(crate) fn start_error(message: String) -> Self {
        let reason = Reason::StartError;
        let exit_code = reason.exit_code().map_or(1, i32::from);
        Self {
            reason,
            exit_code,
            message,
            duration: Duration::ZERO,
            fuel_used: 0,
            memory_peak_bytes: 0,
        }
    }
}

/// A failure of a pod as a whole: its `status.reason` and `status.message`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct PodFailure {
    /// The kind of failure.
    pub reason: PodReason,
    /// A sentence for the user.
    pub message: String,
}

/// Why a pod as a whole failed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum PodReason {
    /// Its own `activeDeadlineSeconds` passed.
    DeadlineExceeded,
    /// What it left in `/out` would replace files that its job did not write.
    OutputConflict,
    /// What it left in `/out` could not be moved.
    OutputFailed,
}

impl PodReason {
    /// The name in a pod's status.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::DeadlineExceeded => "DeadlineExceeded",
            Self::OutputConflict => "OutputConflict",
            Self::OutputFailed => "OutputFailed",
        }
    }
}

/// Which of the kernel's walls stand around a worker.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Walls {
    /// It can open only its own volumes, scratch space and code.
    pub landlock: bool,
    /// It cannot open a socket, run a program or signal another process.
    pub seccomp: bool,
}

impl Report {
    /// The group that the report is about.
    pub fn group(&self) -> GroupId {
        match self {
            Self::Confined { group, .. }
            | Self::Output { group, .. }
            | Self::ContainerStarted { group, .. }
            | Self::ContainerEnded { group, .. }
            | Self::PodEnded { group, .. }
            | Self::PodLost { group, .. } => *group,
        }
    }

    /// The pod that the report is about.
    pub fn pod(&self) -> Option<PodId> {
        match self {
            Self::Confined { .. } => None,
            Self::Output { pod, .. }
            | Self::ContainerStarted { pod, .. }
            | Self::ContainerEnded { pod, .. }
            | Self::PodEnded { pod, .. }
            | Self::PodLost { pod, .. } => Some(*pod),
        }
    }

    /// The output that the report carries.
    pub(crate) fn output_mut(&mut self) -> Option<&mut Output> {
        match self {
            Self::Output { output, .. } => Some(output),
            Self::ContainerEnded { end, .. } | Self::PodEnded { last: Some(end), .. } => {
                Some(&mut end.output)
            }
            _ => None,
        }
    }
}

impl Output {
    /// The length of both streams together.
    pub fn len(&self) -> usize {
        self.stdout.len() + self.stderr.len()
    }

    /// Whether both streams are empty.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }
}
