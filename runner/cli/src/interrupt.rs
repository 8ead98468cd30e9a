//! Ctrl-C. It ends the process at once with exit code 130, unless a command is listening for it.

use std::io;
use std::sync::atomic::{AtomicBool, Ordering};

use tokio::signal::unix::{Signal, SignalKind, signal};

use crate::error::EXIT_INTERRUPTED;

static IS_HEARD: AtomicBool = AtomicBool::new(false);

/// Sets the default. Call it before any [`Interrupt::listen`], whose handler then calls this one.
pub fn exit_by_default() {
    extern "C" fn on_interrupt(_: libc::c_int) {
        if !IS_HEARD.load(Ordering::Relaxed) {
            // SAFETY: `_exit` may be called in a signal handler.
            unsafe { libc::_exit(EXIT_INTERRUPTED.into()) }
        }
    }
    // SAFETY: the handler only reads an atomic and exits.
    unsafe { libc::signal(libc::SIGINT, on_interrupt as *const () as libc::sighandler_t) };
}

/// While this lives, Ctrl-C is its holder's to deal with.
pub struct Interrupt(Signal);

impl Interrupt {
    pub fn listen() -> io::Result<Self> {
        let signal = signal(SignalKind::interrupt())?;
        IS_HEARD.store(true, Ordering::Relaxed);
        Ok(Self(signal))
    }

    /// Waits for Ctrl-C. Cancel safe.
    pub async fn pressed(&mut self) {
        self.0.recv().await;
    }
}

impl Drop for Interrupt {
    fn drop(&mut self) {
        IS_HEARD.store(false, Ordering::Relaxed);
    }
}
