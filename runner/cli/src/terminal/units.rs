//! Amounts, rounded for people as in the daemon's tables. Exact ones are in JSON and CSV.

use indicatif::HumanCount;
use jiff::Timestamp;
pub use runner_server::text::{age as seconds, bytes, count as fuel, duration};

/// `1,000`
pub fn count(number: impl Into<u64>) -> HumanCount {
    HumanCount(number.into())
}

/// `1 pod`, `2,000 pods`
pub fn counted(number: impl TryInto<u64>, noun: &str) -> String {
    let number = number.try_into().unwrap_or(u64::MAX);
    format!("{} {noun}{}", count(number), if number == 1 { "" } else { "s" })
}

/// How long ago something was.
pub fn age(time: Timestamp) -> String {
    seconds(Timestamp::now().duration_since(time).try_into().unwrap_or_default())
}
