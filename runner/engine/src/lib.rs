//! Runs Kubernetes-style Jobs whose pods are WebAssembly modules, inside your program.
//!
//! ```
//! use runner_engine::manifest::Resources;
//! use runner_engine::{JobEvent, LogOptions, Runner};
//!
//! # #[tokio::main(flavor = "current_thread")]
//! # async fn main() -> Result<(), runner_engine::Error> {
//! let runner = Runner::builder().pool(Resources::new(1000, 1 << 30)).build().await?;
//! runner.add_module("nothing", r#"(module (func (export "_start")))"#).await?;
//! let job = runner
//!     .submit_yaml(
//!         "{apiVersion: batch/v1, kind: Job, metadata: {name: demo}, spec: {completions: 3,
//!           template: {spec: {restartPolicy: Never, containers: [{name: main, image: nothing}]}}}}",
//!     )
//!     .await?;
//! let mut events = job.events();
//! while let Some(event) = events.next().await? {
//!     if let JobEvent::Progress(progress) = event {
//!         println!("{} done", progress.succeeded);
//!     }
//! }
//! assert_eq!(job.wait().await?.succeeded, 3);
//! assert_eq!(job.logs(&LogOptions::default())?.read_to_end().await?, b"");
//! # Ok(()) }
//! ```
//!
//! Start at [`Runner`] and [`JobHandle`], or at [`blocking`] in a program without tokio.
//!
//! | Feature | Default | Adds |
//! |---|---|---|
//! | `compiler` | yes | Compiling `.wasm` and `.wat`. Without it, see [`Runner::add_trusted_artifact`]. |
//! | `cron` | yes | CronJobs |
//! | `components` | no | WASI 0.2 command components |
//! | `sqlite` | no | A durable store: `Builder::state_dir` |
//! | `workers` | no | Confined worker processes: `Builder::workers` |
//! | `oci` | no | Pulling images from registries |

mod actor;
mod apply;
pub mod blocking;
mod builder;
mod claims;
mod clock;
mod cron;
mod definition;
mod documents;
mod error;
mod handle;
mod images;
mod judges;
mod limits;
mod platform;
mod read;
mod resolve;
mod runner;
mod stats;

pub use apply::{Applied, Apply, ApplyMode, Effect, Submission};
pub use builder::Builder;
pub use error::{Error, Refusal};
pub use handle::JobHandle;
pub use limits::{Caps, DiskLimits};
pub use platform::default_pool;
pub use read::{
    Change, ChangeKind, Cursor, Failure, Follower, JobEvent, JobEvents, JobPod, JobRun, JobUsage,
    Listing, LogOptions, Logs, Notice, Output, OutputMode, PodOrder, PodPage, PodPlace, PodSummary,
    Progress, Subject, Update, Watch,
};
pub use runner::{Admission, Runner};
pub use runner_control::{Judge, Judgment, Verdict, Waiting};
#[cfg(feature = "workers")]
pub use runner_executor::run_child_if_asked;
pub use runner_executor::{HostFunctions, ModuleInfo, Walls};
pub use runner_images::{Credentials, Image, ImageError, ImageOptions, PullProgress};
/// The types of Jobs and the other objects, and their parser.
pub use runner_manifest as manifest;
pub use runner_store::{RunId, StoreError, Stream};
pub use stats::Stats;

/// What a [`Judge`] is asked and answers, and what verdicts and the pool's use are made of.
pub mod admission {
    pub use jiff::Timestamp;
    pub use runner_control::{
        PoolUsage, Purpose, QueueUsage, Request, Resource, Usage, WaitCause, Wake,
    };
    pub use runner_manifest::Resources;
}

#[cfg(doctest)]
#[doc = include_str!("../../../README.md")]
struct Readme;

/// The engine's rules for images and host paths, for a program that drives an executor itself.
pub mod pod_parts {
    pub use crate::resolve::host_paths::{HostPathRefusal, granted_host_path};
    pub use crate::resolve::images::stored_image;
}
