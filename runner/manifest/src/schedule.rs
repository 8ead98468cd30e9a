//! When a CronJob fires.

use croner::{
    Cron,
    parser::{CronParser, FixedTimeRule},
};
use jiff::{SignedDuration, Timestamp, tz::TimeZone};

use crate::{CronJobSpec, problem::excerpt};

/// The times at which a CronJob fires, in the dialect of cron that Kubernetes reads.
///
/// When clocks go forward, a fixed time that is skipped fires right after the gap. When they go
/// back, a fixed time fires once.
///
/// ```
/// let schedule = runner_manifest::Schedule::parse("30 2 * * mon-fri", Some("UTC"))?;
/// let next = schedule.next_after("2030-01-05T12:00:00Z".parse()?);
/// assert_eq!(next, Some("2030-01-07T02:30:00Z".parse()?));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug)]
pub struct Schedule(Times);

#[derive(Clone, Debug)]
enum Times {
    Calendar(Box<Cron>, TimeZone),
    Every { seconds: i64 },
}

/// Why a schedule cannot be read.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum InvalidSchedule {
    /// This build runs no CronJobs.
    #[error("cannot be read, since this build lacks the `cron` feature")]
    LeftOut,
    /// It has not five fields.
    #[error("has {0} fields, but needs 5: minute, hour, day of month, month and day of week")]
    FieldCount(usize),
    /// A field holds something that it cannot.
    #[error("{term:?} is not valid for the {field}, which runs from {min} to {max}")]
    Field {
        /// The field's name.
        field: &'static str,
        /// The part of it that is wrong.
        term: String,
        /// Its smallest value.
        min: u8,
        /// Its largest value.
        max: u8,
    },
    /// It starts with `@`, but is no macro.
    #[error("{0:?} is none of @yearly, @monthly, @weekly, @daily, @hourly and @every DURATION")]
    Macro(String),
    /// What follows `@every` is no duration.
    #[error("{0:?} is not a duration in hours, minutes and seconds, such as 90s or 1h30m")]
    Interval(String),
    /// It names a time zone itself.
    #[error("cannot hold TZ or CRON_TZ: set spec.timeZone instead")]
    ZoneInSchedule,
    /// The time zone is not in the machine's database.
    #[error("{0:?} is not the name of a time zone, such as UTC or Europe/Paris")]
    UnknownZone(String),
}

struct Field {
    name: &'static str,
    min: u8,
    max: u8,
    /// Names for the values from `min` up.
    words: &'static [&'static str],
}

const FIELDS: [Field; 5] = [
    Field { name: "minute", min: 0, max: 59, words: &[] },
    Field { name: "hour", min: 0, max: 23, words: &[] },
    Field { name: "day of month", min: 1, max: 31, words: &[] },
    Field {
        name: "month",
        min: 1,
        max: 12,
        words: &[
            "jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec",
        ],
    },
    Field {
        name: "day of week",
        min: 0,
        max: 6,
        words: &["sun", "mon", "tue", "wed", "thu", "fri", "sat"],
    },
];

impl Field {
    /// The field in plain numbers. The cron library's own dialect is wider than Kubernetes' (`L`,
    /// `#`, 7 for Sunday), and differs on when a day field counts as `*`.
    fn normalize(&self, text: &str) -> Result<String, InvalidSchedule> {
        let terms = text.split(',').filter(|term| !term.is_empty());
        let terms: Vec<String> = terms
            .map(|term| self.normalize_term(term).ok_or_else(|| self.invalid(term)))
            .collect::<Result<_, _>>()?;
        match terms.iter().any(|term| term == "*") {
            true => Ok("*".into()),
            false if terms.is_empty() => Err(self.invalid(text)),
            false => Ok(terms.join(",")),
        }
    }

    fn normalize_term(&self, term: &str) -> Option<String> {
        let (range, step) = match term.split_once('/') {
            Some((range, step)) => (range, Some(step.parse::<u32>().ok().filter(|&it| it > 0)?)),
            None => (term, None),
        };
        let (first, last) = match range.split_once('-') {
            None if matches!(range, "*" | "?") && step.unwrap_or(1) == 1 => {
                return Some("*".into());
            }
            None if matches!(range, "*" | "?") => (self.min, self.max),
            None if step.is_some() => (self.value(range)?, self.max),
            None => (self.value(range)?, self.value(range)?),
            Some((first, last)) => (self.value(first)?, self.value(last)?),
        };
        Some(match (u32::from(last.checked_sub(first)?), step.unwrap_or(1)) {
            (span, step) if span < step => first.to_string(),
            (_, 1) => format!("{first}-{last}"),
            (_, step) => format!("{first}-{last}/{step}"),
        })
    }

    fn value(&self, text: &str) -> Option<u8> {
        let named =
            (self.min..=self.max).zip(self.words).find(|(_, it)| it.eq_ignore_ascii_case(text));
        let value = named.map(|(value, _)| value).or_else(|| text.parse().ok())?;
        (self.min..=self.max).contains(&value).then_some(value)
    }

    fn invalid(&self, term: &str) -> InvalidSchedule {
        InvalidSchedule::Field {
            field: self.name,
            term: excerpt(term),
            min: self.min,
            max: self.max,
        }
    }
}

fn parse_calendar(text: &str) -> Result<Cron, InvalidSchedule> {
    let text = match text {
        "@yearly" | "@annually" => "0 0 1 1 *",
        "@monthly" => "0 0 1 * *",
        "@weekly" => "0 0 * * 0",
        "@daily" | "@midnight" => "0 0 * * *",
        "@hourly" => "0 * * * *",
        _ if text.starts_with('@') => return Err(InvalidSchedule::Macro(excerpt(text))),
        _ => text,
    };
    let count = text.split_whitespace().count();
    if count != FIELDS.len() {
        return Err(InvalidSchedule::FieldCount(count));
    }
    let fields = FIELDS.iter().zip(text.split_whitespace()).map(|(field, it)| field.normalize(it));
    let pattern = fields.collect::<Result<Vec<_>, _>>()?.join(" ");
    let parser = CronParser::builder().fixed_time_rule(FixedTimeRule::NoWildcard).build();
    Ok(parser.parse(&pattern).expect("numbers within their fields' ranges make a valid pattern"))
}

/// Reads a duration in Go's notation. As in Kubernetes, it is cut to whole seconds, at least one.
fn parse_interval(text: &str) -> Result<i64, InvalidSchedule> {
    // Go takes the units in any order, and knows only the shortest name of each.
    let terms = text.as_bytes().chunk_by(|a, b| !(a.is_ascii_alphabetic() && b.is_ascii_digit()));
    let mut durations = terms.map(|term| {
        let term = str::from_utf8(term).ok()?;
        let unit = term.trim_start_matches(|c: char| c.is_ascii_digit() || c == '.');
        ["h", "m", "s", "ms", "us", "µs", "ns"].contains(&unit).then(|| term.parse().ok())?
    });
    let total = durations.try_fold(SignedDuration::ZERO, |total, it| total.checked_add(it?));
    match total {
        _ if text == "0" => Ok(1),
        Some(total) if !text.is_empty() => Ok(total.as_secs().max(1)),
        _ => Err(InvalidSchedule::Interval(excerpt(text))),
    }
}

/// The zone of exactly this name, or the machine's.
pub(crate) fn parse_zone(name: Option<&str>) -> Result<TimeZone, InvalidSchedule> {
    let Some(name) = name else { return Ok(TimeZone::system()) };
    let zone = TimeZone::get(name).ok().filter(|zone| zone.iana_name() == Some(name));
    zone.ok_or_else(|| InvalidSchedule::UnknownZone(excerpt(name)))
}

impl Schedule {
    /// Reads a schedule for the IANA time zone `zone`, or else the machine's.
    ///
    /// # Errors
    ///
    /// If Kubernetes would refuse the schedule or the zone.
    pub fn parse(text: &str, zone: Option<&str>) -> Result<Self, InvalidSchedule> {
        // This alone lets the linker drop the parser and the time zone database.
        if !cfg!(feature = "cron") {
            return Err(InvalidSchedule::LeftOut);
        }
        if text.contains("TZ") {
            return Err(InvalidSchedule::ZoneInSchedule);
        }
        Ok(Self(match text.strip_prefix("@every ") {
            Some(interval) => Times::Every { seconds: parse_interval(interval)? },
            None => Times::Calendar(Box::new(parse_calendar(text)?), parse_zone(zone)?),
        }))
    }

    /// The first time after `time`, if there ever is one. `@every` counts from `time`.
    pub fn next_after(&self, time: Timestamp) -> Option<Timestamp> {
        match &self.0 {
            Times::Calendar(cron, zone) => {
                let start = whole_second(time)?.to_zoned_datetime(zone.clone());
                Some(cron.find_next_occurrence(&start, false).ok()?.timestamp())
            }
            Times::Every { seconds } => {
                Timestamp::from_second(time.as_second().checked_add(*seconds)?).ok()
            }
        }
    }

    /// The last time after `since` and not after `now`, found without visiting those before it.
    /// `@every` counts from `since`.
    pub fn latest_between(&self, since: Timestamp, now: Timestamp) -> Option<Timestamp> {
        let latest = match &self.0 {
            Times::Calendar(cron, zone) => {
                let start = whole_second(now)?.to_zoned_datetime(zone.clone());
                cron.find_previous_occurrence(&start, true).ok()?.timestamp()
            }
            Times::Every { seconds } => {
                let overshoot = (now.as_second() - since.as_second()).rem_euclid(*seconds);
                Timestamp::from_second(now.as_second().checked_sub(overshoot)?).ok()?
            }
        };
        (latest > since).then_some(latest)
    }
}

fn whole_second(time: Timestamp) -> Option<Timestamp> {
    Timestamp::from_second(time.as_second()).ok()
}

impl CronJobSpec {
    /// The schedule, in its time zone.
    ///
    /// # Errors
    ///
    /// If the CronJob was never checked, or its time zone has since left the machine.
    pub fn schedule(&self) -> Result<Schedule, InvalidSchedule> {
        Schedule::parse(&self.schedule, self.time_zone.as_deref())
    }
}
