//! Numbers and times as the console shows them.

use jiff::Timestamp;

use crate::text;
pub(super) use crate::text::{bytes, count as amount, duration};

/// `1,234,567`.
pub(super) fn count(number: impl ToString) -> String {
    let mut digits = number.to_string();
    for place in (1..digits.len()).rev().skip(2).step_by(3) {
        digits.insert(place, ',');
    }
    digits
}

/// `1.25`, for 1250 millicores.
pub(super) fn cores(millis: u64) -> String {
    (millis as f64 / 1000.0).to_string()
}

/// `0.5` or `12,345`.
pub(super) fn rate(rate: f64) -> String {
    if rate < 10.0 { ((rate * 10.0).round() / 10.0).to_string() } else { count(rate.round()) }
}

/// How long ago `time` was.
pub(super) fn age(time: Timestamp) -> String {
    between(time, Timestamp::now())
}

/// How long it is until `time`.
pub(super) fn until(time: Timestamp) -> String {
    between(Timestamp::now(), time)
}

/// `part` as a length in SVG, where `whole` is `100%`.
pub(super) fn percent(part: u64, whole: u64) -> String {
    format!("{:.2}%", 100.0 * part.min(whole) as f64 / whole.max(1) as f64)
}

fn between(start: Timestamp, end: Timestamp) -> String {
    text::age(end.duration_since(start).try_into().unwrap_or_default())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_read_well_at_their_edges() {
        assert_eq!([0, 999, 1000, 1_234_567].map(count), ["0", "999", "1,000", "1,234,567"]);
        assert_eq!([0.0, 0.54, 9.99, 12_345.6].map(rate), ["0", "0.5", "10", "12,346"]);
        assert_eq!([percent(1, 3), percent(5, 4), percent(0, 0)], ["33.33%", "100.00%", "0.00%"]);
    }
}
