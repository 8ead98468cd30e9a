//! Numbers as tables, the terminal and the console show them.

use std::time::Duration;

/// A long time, roughly, as kubectl shows ages: `45s`, `3m20s`, `5h`, `2d4h`.
pub fn age(time: Duration) -> String {
    let seconds = time.as_secs();
    let (minutes, hours, days) = (seconds / 60, seconds / 3600, seconds / 86_400);
    let pair = |large: u64, large_unit: char, small: u64, small_unit: char| match small {
        0 => format!("{large}{large_unit}"),
        _ => format!("{large}{large_unit}{small}{small_unit}"),
    };
    match minutes {
        0..2 => format!("{seconds}s"),
        2..10 => pair(minutes, 'm', seconds % 60, 's'),
        10..180 => format!("{minutes}m"),
        _ if hours < 8 => pair(hours, 'h', minutes % 60, 'm'),
        _ if hours < 48 => format!("{hours}h"),
        _ if days < 8 => pair(days, 'd', hours % 24, 'h'),
        _ => format!("{days}d"),
    }
}

/// A running time: `85µs`, `12ms`, `1.5s`, and from two minutes on as an [`age`].
pub fn duration(time: Duration) -> String {
    if time >= Duration::from_secs(120) {
        return age(time);
    }
    scaled(time.as_micros(), 1000, &["µs", "ms", "s"])
}

/// A count, such as of fuel: `950`, `1.2k`, `34M`, `10T`.
pub fn count(count: u64) -> String {
    scaled(count.into(), 1000, &["", "k", "M", "G", "T", "P", "E"])
}

/// A size: `512B`, `64Ki`, `1.5Mi`.
pub fn bytes(bytes: u64) -> String {
    scaled(bytes.into(), 1024, &["B", "Ki", "Mi", "Gi", "Ti", "Pi", "Ei"])
}

/// In the largest unit that leaves at least 1, with tenths below 10. Rounds down.
fn scaled(value: u128, step: u128, units: &[&str]) -> String {
    let (mut tenths, mut unit) = (value * 10, 0);
    while tenths >= step * 10 && unit + 1 < units.len() {
        (tenths, unit) = (tenths / step, unit + 1);
    }
    match (tenths / 10, tenths % 10) {
        (whole @ 0..10, tenth @ 1..) => format!("{whole}.{tenth}{}", units[unit]),
        (whole, _) => format!("{whole}{}", units[unit]),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ages_are_kubectls() {
        let seconds = [0, 119, 120, 200, 600, 10_799, 11_000, 30_000, 180_000, 900_000];
        assert_eq!(
            seconds.map(|seconds| age(Duration::from_secs(seconds))),
            ["0s", "119s", "2m", "3m20s", "10m", "179m", "3h3m", "8h", "2d2h", "10d"]
        );
    }

    #[test]
    fn amounts_take_the_largest_unit() {
        assert_eq!(
            [0, 999, 1250, 34_900_000, u64::MAX].map(count),
            ["0", "999", "1.2k", "34M", "18E"]
        );
        assert_eq!([1023, 65_536, 3 << 19].map(bytes), ["1023B", "64Ki", "1.5Mi"]);
        assert_eq!(
            [85, 12_300, 1_500_000, 130_000_000]
                .map(|micros| duration(Duration::from_micros(micros))),
            ["85µs", "12ms", "1.5s", "2m10s"]
        );
    }
}
