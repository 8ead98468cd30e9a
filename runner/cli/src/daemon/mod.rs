//! The daemon's life: where it keeps its state, how a command finds or starts it, and how it runs.

mod config;
mod connect;
pub mod node;
mod process;
pub mod serve;
mod state_dir;

pub use config::{parse_cpu, parse_quantity};
pub use connect::Daemon;
use state_dir::StateDir;
