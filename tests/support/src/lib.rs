//! Drives the `runner` binary as a user would, with a state directory of its own.
//!
//! ```text
//! let home = home!();
//! let manifest = job("greet").args(["echo", "hi"]).spec("completions", 2);
//! assert_eq!(home.apply(&manifest).success().stdout(), "hi\nhi\n");
//! assert_eq!(home.get_job("greet").int("status.succeeded"), 2);
//! ```
//!
//! Everything here panics when it fails, and shows what the command printed.

mod home;
mod job;
mod json;
pub mod loopback;
mod process;

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

pub use home::Home;
pub use job::{JobManifest, job};
pub use json::Json;
pub use process::{Output, Process, is_alive, kill};
pub use rustix::process::Signal;
pub use serde_json::{Value, json};

/// How long a command or a condition may take. Generous, as the machine may be busy.
pub const PATIENCE: Duration = Duration::from_secs(120);

/// A new [`Home`] for the `runner` binary that cargo built for this test.
#[macro_export]
macro_rules! home {
    () => {
        $crate::Home::new(env!("CARGO_BIN_EXE_runner"))
    };
}

/// A path in the checkout.
pub fn checkout(relative: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).ancestors().nth(2).unwrap().join(relative)
}

/// The built module of one of the guest examples, such as `hello`.
pub fn guest(name: &str) -> PathBuf {
    checkout(&format!("guest-examples/{name}/{name}.wasm"))
}

/// Polls until `condition` holds.
#[track_caller]
pub fn wait_until(what: &str, mut condition: impl FnMut() -> bool) {
    wait_for(what, || condition().then_some(()));
}

/// Polls until `find` gives a value.
#[track_caller]
pub fn wait_for<T>(what: &str, find: impl FnMut() -> Option<T>) -> T {
    match poll(PATIENCE, find) {
        Some(found) => found,
        None => panic!("gave up waiting for: {what}"),
    }
}

fn poll<T>(patience: Duration, mut find: impl FnMut() -> Option<T>) -> Option<T> {
    let start = Instant::now();
    loop {
        if let Some(found) = find() {
            return Some(found);
        }
        if start.elapsed() > patience {
            return None;
        }
        let pause = start.elapsed() / 8;
        std::thread::sleep(pause.clamp(Duration::from_millis(2), Duration::from_millis(100)));
    }
}
