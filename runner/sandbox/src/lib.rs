//! Runs one WASI command in wasmtime, within its limits.
//!
//! A module takes four steps from a stranger's bytes to an ending:
//!
//! 1. [`inspect`] checks it without compiling, and describes it in a [`ModuleInfo`].
//! 2. [`compile`] turns it into an artifact of native code, to be kept under its [`cache_key`].
//! 3. A [`Sandbox`] reserves room for some number of live containers, and loads the artifact as an
//!    [`Image`].
//! 4. [`Image::run`] runs one [`Container`] in a fresh instance, and gives its [`Ending`].
//!
//! WASI preview 1 and WASI 0.2 are both thin layers over one filesystem, one output path and one
//! fuel meter, so each limit is written once.
//!
//! # Features
//!
//! | Feature | Adds |
//! |---|---|
//! | `compiler` (default) | `inspect` and `compile`. Without it, only trusted artifacts load. |
//! | `components` (default) | WASI 0.2 command components |
//! | `parallel-compilation` | Compiling on every core |

mod artifact;
#[cfg(feature = "compiler")]
mod compile;
mod container;
mod ending;
mod engine;
mod failure;
mod fs;
mod fuel;
mod guest;
mod host_functions;
mod info;
#[cfg(feature = "compiler")]
mod inspect;
mod layout;
mod memory;
mod mount;
mod preview1;
#[cfg(feature = "components")]
mod preview2;
mod run;
mod sandbox;
mod slice;
mod stop;
mod storage;
mod text;

pub use artifact::{ArtifactHeader, LoadError};
#[cfg(feature = "compiler")]
pub use compile::{CompileError, CompileOptions, cache_key, compile};
pub use container::{Container, Limits, Output, Stream, Strings};
pub use ending::{Ending, HostFault, KILLED_EXIT_CODE};
pub use engine::stack_bytes;
pub use fs::HeldFile;
pub use host_functions::HostFunctions;
pub use info::{HostImport, MissingImports, ModuleInfo, ModuleKind};
#[cfg(feature = "compiler")]
pub use inspect::{ModuleError, WASM_BYTES_MAX, inspect};
pub use layout::MemoryLayout;
pub use mount::{Access, Mount, MountError, Mounts, Scratch, Source, TMP_VOLUME};
pub use sandbox::{Image, Sandbox};
pub use stop::Stop;
pub use storage::Storage;
