//! The values of flags that several commands have.

use std::time::Duration;

use anyhow::{Context, bail};
use clap::builder::RangedI64ValueParser;
use runner_manifest::COUNT_MAX;

pub fn count() -> RangedI64ValueParser<u32> {
    clap::value_parser!(u32).range(0..=i64::from(COUNT_MAX))
}

pub fn parse_variable(text: &str) -> anyhow::Result<(String, String)> {
    let (name, value) = text.split_once('=').context("write NAME=VALUE")?;
    Ok((name.to_owned(), value.to_owned()))
}

/// Splits `HOST:GUEST`. Only the host's path may hold a colon.
pub fn parse_host_and_guest(text: &str) -> anyhow::Result<(String, String)> {
    match text.rsplit_once(':') {
        Some((host, guest)) if !host.is_empty() && guest.starts_with('/') => {
            Ok((host.into(), guest.into()))
        }
        _ => bail!("write HOST:GUEST with an absolute path in the guest, as in ./data:/data"),
    }
}

/// A duration such as `90s` or `1h 30m`. A bare number is seconds.
pub fn parse_duration(text: &str) -> anyhow::Result<Duration> {
    let duration =
        text.parse().map(Duration::from_secs).or_else(|_| humantime::parse_duration(text));
    duration.ok().context("write a time such as 30s, 5m or 2h")
}
