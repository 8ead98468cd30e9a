//! The sandbox through its public API, with real guests.

mod artifacts;
mod files;
mod inspecting;
mod rig;
mod running;
