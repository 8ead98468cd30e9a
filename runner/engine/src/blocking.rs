//! The engine for a program without tokio.
//!
//! ```
//! use runner_engine::{Runner, blocking};
//!
//! let runner = blocking::Runner::new(Runner::builder())?;
//! runner.add_module("nothing", r#"(module (func (export "_start")))"#)?;
//! let job = runner.submit_yaml(
//!     "{apiVersion: batch/v1, kind: Job, metadata: {name: demo}, spec:
//!       {template: {spec: {restartPolicy: Never, containers: [{name: main, image: nothing}]}}}}",
//! )?;
//! assert!(job.wait()?.is_complete());
//! # Ok::<(), runner_engine::Error>(())
//! ```

use std::future::Future;
use std::iter;
use std::num::NonZero;
use std::thread::available_parallelism;

use runner_manifest::{Job, JobStatus};
use tokio::runtime::Runtime;

use crate::{Builder, Error, JobEvent, LogOptions};

/// An engine with threads of its own, one for each core. Jobs run between calls, too.
///
/// Dropping it stops its pods and joins its threads. Do not use it inside an async runtime.
///
/// # Errors
/// Each call fails as its namesake of [`crate::Runner`] does.
#[derive(Debug)]
pub struct Runner {
    engine: crate::Runner,
    runtime: Runtime,
}

/// One run of a job. Each call is as its namesake of [`crate::JobHandle`].
#[derive(Debug)]
pub struct JobHandle<'a> {
    job: crate::JobHandle,
    runtime: &'a Runtime,
}

impl Runner {
    /// Builds an engine.
    ///
    /// # Panics
    /// If the system cannot start a thread.
    pub fn new(builder: Builder) -> Result<Self, Error> {
        let runtime = tokio::runtime::Builder::new_multi_thread()
            .worker_threads(available_parallelism().map_or(1, NonZero::get))
            .enable_all()
            .build()
            .expect("the system can start a thread");
        Ok(Runner { engine: runtime.block_on(builder.build())?, runtime })
    }

    /// The async engine, for all that has no blocking form here. See [`block_on`](Self::block_on).
    pub fn engine(&self) -> &crate::Runner {
        &self.engine
    }

    /// Waits for a call of the async engine or of its handles.
    pub fn block_on<T>(&self, call: impl Future<Output = T>) -> T {
        self.runtime.block_on(call)
    }

    /// Lets jobs use a module as `image: NAME`.
    #[cfg(feature = "compiler")]
    pub fn add_module(&self, name: &str, module: impl Into<bytes::Bytes>) -> Result<(), Error> {
        self.block_on(self.engine.add_module(name, module)).map(drop)
    }

    /// Starts a job.
    pub fn submit(&self, job: Job) -> Result<JobHandle<'_>, Error> {
        Ok(JobHandle { job: self.block_on(self.engine.submit(job))?, runtime: &self.runtime })
    }

    /// Applies a manifest, and gives the handle of its last job.
    pub fn submit_yaml(&self, manifest: &str) -> Result<JobHandle<'_>, Error> {
        Ok(JobHandle {
            job: self.block_on(self.engine.submit_yaml(manifest))?,
            runtime: &self.runtime,
        })
    }
}

impl Drop for Runner {
    fn drop(&mut self) {
        self.block_on(self.engine.shutdown());
    }
}

impl JobHandle<'_> {
    /// The async handle, for all that has no blocking form here.
    pub fn handle(&self) -> &crate::JobHandle {
        &self.job
    }

    /// Waits until the job is `Complete` or `Failed`.
    pub fn wait(&self) -> Result<JobStatus, Error> {
        self.runtime.block_on(self.job.wait())
    }

    /// All of the job's events from its beginning. It ends after the last, or after an error.
    pub fn events(&self) -> impl Iterator<Item = Result<JobEvent, Error>> {
        let mut events = Some(self.job.events());
        iter::from_fn(move || {
            let event = self.runtime.block_on(events.as_mut()?.next());
            events.take_if(|_| event.is_err());
            event.transpose()
        })
    }

    /// What its pods wrote, both streams together.
    pub fn logs(&self, options: &LogOptions) -> Result<Vec<u8>, Error> {
        self.runtime.block_on(self.job.logs(options)?.read_to_end())
    }

    /// Sets how many pods may run at once.
    pub fn scale(&self, parallelism: u32) -> Result<Job, Error> {
        self.runtime.block_on(self.job.scale(parallelism))
    }

    /// Stops its pods until it is resumed.
    pub fn suspend(&self) -> Result<Job, Error> {
        self.runtime.block_on(self.job.suspend())
    }

    /// Lets a suspended job go on.
    pub fn resume(&self) -> Result<Job, Error> {
        self.runtime.block_on(self.job.resume())
    }

    /// Stops its pods and fails it.
    pub fn cancel(&self) -> Result<JobStatus, Error> {
        self.runtime.block_on(self.job.cancel())
    }
}
