//! Sets up an engine.

use std::path::PathBuf;
use std::sync::{Arc, RwLock};

use runner_control::{Controller, Judge};
use runner_executor::{Executor, HostFunctions, Isolation};
use runner_images::ImageStore;
use runner_manifest::Resources;
use runner_store::{MemoryStore, Store};
use tokio::sync::{mpsc, watch};

use crate::actor::{Actor, Parts};
use crate::documents::Stored;
use crate::resolve::Resolver;
use crate::runner::{Shared, unblock};
use crate::{Caps, DiskLimits, Error, Runner, cron, judges, platform};

/// The calls that may wait for the actor at once, before callers wait for a place.
const REQUESTS_MAX: usize = 256;

/// The settings of a [`Runner`]. With none, it runs pods in this process and keeps all in memory.
#[must_use]
pub struct Builder {
    pool: Option<Resources>,
    storage: Storage,
    host_functions: Vec<HostFunctions>,
    #[cfg(feature = "workers")]
    workers: Option<Isolation>,
    judges: Vec<Box<dyn Judge>>,
    allowed_paths: Vec<PathBuf>,
    caps: Caps,
    disk: DiskLimits,
}

enum Storage {
    Memory {
        capacity_bytes: u64,
    },
    #[cfg(feature = "sqlite")]
    Folder(PathBuf),
}

impl Default for Builder {
    fn default() -> Self {
        Builder {
            pool: None,
            storage: Storage::Memory { capacity_bytes: 64 << 20 },
            host_functions: Vec::new(),
            #[cfg(feature = "workers")]
            workers: None,
            judges: Vec::new(),
            allowed_paths: Vec::new(),
            caps: Caps::default(),
            disk: DiskLimits::default(),
        }
    }
}

impl Builder {
    /// The CPU and memory that pods share. Default: [`default_pool`](crate::default_pool).
    pub fn pool(mut self, pool: Resources) -> Self {
        self.pool = Some(pool);
        self
    }

    /// Keeps records and logs in this much memory. Default: 64 MiB, which holds about 400,000 pods.
    ///
    /// To stay within it, the oldest finished jobs that have no [`JobHandle`](crate::JobHandle)
    /// are removed. Beyond that, it is treated as a disk: see [`DiskLimits`].
    pub fn store_in_memory(mut self, capacity_bytes: u64) -> Self {
        self.storage = Storage::Memory { capacity_bytes };
        self
    }

    /// Keeps jobs, logs, images, compiled code and claims in `folder`, so that they survive a
    /// crash or a power cut. It costs a flush to disk for each change that a caller waits for.
    ///
    /// The folder must exist, be private, and serve one engine at a time: whoever can write there
    /// can run native code as this process.
    #[cfg(feature = "sqlite")]
    pub fn state_dir(mut self, folder: impl Into<PathBuf>) -> Self {
        self.storage = Storage::Folder(folder.into());
        self
    }

    /// Runs pods and the compiler in confined child processes of `program`, whose `main` begins
    /// with [`run_child_if_asked`](crate::run_child_if_asked). That is a second wall around
    /// hostile modules, and it rules out host functions. With `walls_required`, no pod runs on a
    /// kernel that lacks Landlock or seccomp. Default: no process is ever started.
    #[cfg(feature = "workers")]
    pub fn workers(mut self, program: impl Into<PathBuf>, walls_required: bool) -> Self {
        self.workers = Some(Isolation::Workers { program: program.into(), walls_required });
        self
    }

    /// Adds a set of functions, for jobs that name it in `wasm.runner/host-functions`.
    pub fn host_functions(mut self, set: HostFunctions) -> Self {
        self.host_functions.push(set);
        self
    }

    /// Adds a condition on starting pods, beside the pool, free disk and the host's free memory.
    pub fn judge(mut self, judge: impl Judge + 'static) -> Self {
        self.judges.push(Box::new(judge));
        self
    }

    /// Lets every job read and write below this absolute path. Default: none.
    pub fn allow_path(mut self, path: impl Into<PathBuf>) -> Self {
        self.allowed_paths.push(path.into());
        self
    }

    /// The most that a container may ask for. Default: whatever fits the pool.
    pub fn caps(mut self, caps: Caps) -> Self {
        self.caps = caps;
        self
    }

    /// How much of the store's room jobs may fill.
    pub fn disk_limits(mut self, limits: DiskLimits) -> Self {
        self.disk = limits;
        self
    }

    /// Opens the store, takes up its unfinished jobs, and starts the engine as a task on the
    /// current runtime, which needs its time driver.
    ///
    /// # Errors
    /// [`Error::Store`] if the store is damaged, newer or unreadable; it is then left as it is.
    pub async fn build(self) -> Result<Runner, Error> {
        let isolation = Isolation::InProcess { host_functions: self.host_functions.clone() };
        #[cfg(feature = "workers")]
        let isolation = self.workers.unwrap_or(isolation);
        let storage = self.storage;
        let Opened { store, stored, state_dir, images } = unblock(move || storage.open()).await??;
        let (executor, reports) = Executor::new(runner_executor::Config {
            isolation,
            cache_dir: state_dir.as_ref().map(|folder| folder.join("cache")),
            scratch_dir: state_dir.as_ref().map(|folder| folder.join("scratch")),
            ..runner_executor::Config::default()
        })?;

        let mut controller = Controller::new(self.pool.unwrap_or_else(platform::default_pool));
        let store_fault = judges::StoreFault::default();
        controller.add_judge(Box::new(store_fault.clone()));
        controller.add_judge(Box::new(judges::DiskFloor::new(Arc::clone(&store), self.disk)));
        controller.add_judge(Box::new(judges::HostMemory::new(platform::available_memory_bytes)));
        self.judges.into_iter().for_each(|judge| controller.add_judge(judge));

        let resolver = Resolver::new(
            executor.modules().clone(),
            images,
            state_dir,
            self.allowed_paths,
            self.host_functions,
            self.caps,
        );
        let catalog = Arc::new(RwLock::default());
        let (committed, commits) = watch::channel(());
        let shared = Arc::new(Shared { store, catalog, commits, resolver });
        let (requests, inbox) = mpsc::channel(REQUESTS_MAX);
        let (shared_too, disk, own_requests) =
            (Arc::clone(&shared), self.disk, requests.downgrade());
        let parts = Parts {
            shared: shared_too,
            controller,
            executor,
            committed,
            store_fault,
            disk,
            own_requests,
        };
        tokio::spawn(Actor::restore(parts, stored)?.run(inbox, reports));
        if cfg!(feature = "cron") {
            tokio::spawn(cron::drive(requests.downgrade(), Arc::clone(&shared)));
        }
        let runner = Runner { requests, shared };
        // Nobody is to see what expired while no engine ran. A full disk is no reason not to start.
        let _ = runner.change(|_| Ok(())).await;
        Ok(runner)
    }
}

struct Opened {
    store: Arc<dyn Store>,
    stored: Stored,
    state_dir: Option<PathBuf>,
    images: Option<ImageStore>,
}

impl Storage {
    fn open(self) -> Result<Opened, Error> {
        match self {
            Storage::Memory { capacity_bytes } => {
                let store = Arc::new(MemoryStore::new(capacity_bytes));
                Ok(Opened { store, stored: Stored::default(), state_dir: None, images: None })
            }
            #[cfg(feature = "sqlite")]
            Storage::Folder(folder) => {
                let folder = folder.canonicalize().map_err(|error| {
                    runner_store::StoreError::Io { path: folder, detail: error.to_string() }
                })?;
                let store = Arc::new(runner_store::SqliteStore::open(&folder)?);
                let stored = Stored::load(&*store, &folder.join("runner.db"))?;
                crate::claims::empty_bin(Some(&folder))?;
                let images = Some(ImageStore::open(folder.join("images"))?);
                Ok(Opened { store, stored, state_dir: Some(folder), images })
            }
        }
    }
}
