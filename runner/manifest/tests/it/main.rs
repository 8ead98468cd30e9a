//! Tests of the crate's public API.

mod conformance;
mod defaults;
mod formats;
mod limits;
mod messages;
mod pods;
mod rules;
mod schedule;
mod support;
mod updates;
mod vocabulary;
