//! When schedules fire.

use jiff::Timestamp;
use runner_manifest::Schedule;

fn time(minute: &str) -> Timestamp {
    format!("2030-{minute}Z").parse().unwrap()
}

#[track_caller]
fn assert_fires(schedule: &str, zone: &str, start: &str, times: &[&str]) {
    let schedule = Schedule::parse(schedule, Some(zone)).unwrap();
    let mut last = time(start);
    for &expected in times {
        assert_eq!(schedule.next_after(last), Some(time(expected)));
        last = time(expected);
        assert_eq!(schedule.latest_between(time(start), last), Some(last));
    }
}

#[test]
fn fields_and_macros_mean_what_they_do_in_kubernetes() {
    // The 1st of January 2030 is a Tuesday.
    assert_fires(
        "5/20 * * * *",
        "UTC",
        "01-01T00:05:00.5",
        &["01-01T00:25", "01-01T00:45", "01-01T01:05"],
    );
    assert_fires("*/90 3 ? * ?", "UTC", "01-01T00:00", &["01-01T03:00", "01-02T03:00"]);
    assert_fires("@weekly", "UTC", "01-01T00:00", &["01-06T00:00", "01-13T00:00"]);
    assert_fires("@every 1h30m", "UTC", "01-01T00:07", &["01-01T01:37", "01-01T03:07"]);
}

#[test]
fn either_day_field_may_match_unless_one_is_a_star() {
    assert_fires("0 0 3 * sat", "UTC", "01-01T00:00", &["01-03T00:00", "01-05T00:00"]);
    assert_fires("0 0 */10 * sat", "UTC", "01-01T00:00", &["01-05T00:00", "01-11T00:00"]);
    assert_fires("0 0 3,* * sat", "UTC", "01-01T00:00", &["01-05T00:00", "01-12T00:00"]);
}

#[test]
fn a_fixed_time_fires_once_on_the_days_when_clocks_change() {
    assert_fires(
        "30 2 * * *",
        "Europe/Paris",
        "03-30T00:00",
        &["03-30T01:30", "03-31T01:00", "04-01T00:30"],
    );
    assert_fires("30 2 * * *", "Europe/Paris", "10-26T12:00", &["10-27T00:30", "10-28T01:30"]);
    assert_fires(
        "30 * * * *",
        "Europe/Paris",
        "10-27T00:00",
        &["10-27T00:30", "10-27T01:30", "10-27T02:30"],
    );
}

#[test]
fn the_latest_missed_time_is_found_directly() {
    for (schedule, latest) in [("* * * * *", "12-31T10:59"), ("@every 1h", "12-31T10:07")] {
        let schedule = Schedule::parse(schedule, Some("UTC")).unwrap();
        assert_eq!(
            schedule.latest_between(time("01-01T00:07"), time("12-31T10:59:30")),
            Some(time(latest))
        );
        assert_eq!(schedule.latest_between(time("01-01T00:07"), time("01-01T00:07:30")), None);
        assert_eq!(schedule.latest_between(time("02-01T00:00"), time("01-01T00:00")), None);
    }
}

#[test]
fn an_impossible_date_never_fires() {
    let schedule = Schedule::parse("0 0 30 2 *", Some("UTC")).unwrap();
    assert_eq!(schedule.next_after(time("01-01T00:00")), None);
    assert_eq!(schedule.latest_between(time("01-01T00:00"), time("12-01T00:00")), None);
}
