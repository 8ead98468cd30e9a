//! Kubernetes-style manifests for WebAssembly jobs: parsing, defaults and validation.
//!
//! [`parse`] turns the bytes of a file into valid, defaulted [`Object`]s, or into [`Diagnostics`]
//! with every problem and its source line. [`Object::from_json`] and [`Object::check`] do the same
//! for one object that arrives as JSON or is built in code. The crate also holds the small values
//! that the rest of the runner shares, such as [`Quantity`], [`IndexSet`] and [`Reason`].
//!
//! It reads no file, clock or network, apart from the system's time zones for a [`Schedule`].
//!
//! ```
//! let yaml = "
//! apiVersion: batch/v1
//! kind: Job
//! metadata: {name: pi}
//! spec:
//!   completions: 4
//!   template:
//!     spec:
//!       restartPolicy: Never
//!       containers: [{name: pi, image: pi.wasm}]
//! ";
//! let manifest = runner_manifest::parse("job.yaml", yaml.as_bytes())?;
//! let job = manifest.objects()[0].as_job().unwrap();
//! assert_eq!(job.spec.parallelism(), 4);
//! assert_eq!(job.spec.template.spec.need().to_string(), "250m CPU, 256Mi memory");
//! # Ok::<(), runner_manifest::Diagnostics>(())
//! ```

mod check;
mod problem;
mod read;
mod schedule;
#[cfg(test)]
mod schema;
mod types;
mod vocabulary;

pub use check::job::INDEXED_COUNT_MAX;
pub use check::{DATA_BYTES_MAX, validate_pod, validate_update};
pub use problem::{Invalid, PROBLEMS_MAX, Problem};
pub use read::*;
pub use schedule::{InvalidSchedule, Schedule};
pub use types::*;
pub use vocabulary::*;
