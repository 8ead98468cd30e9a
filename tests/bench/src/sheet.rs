//! The table of results, printed a row at a time.

use std::time::Duration;

/// A bound that a figure is meant to keep.
#[derive(Clone, Copy)]
pub enum Goal {
    None,
    AtLeast(f64),
    AtMost(f64),
    Between(f64, f64),
}

/// Ten times the size may take this many times as long.
pub const SCALES: Goal = Goal::AtMost(12.0);

/// One bar of the chart.
pub struct Bar {
    pub label: String,
    pub pods_per_second: f64,
}

#[derive(Default)]
pub struct Sheet {
    case: &'static str,
    met: u32,
    missed: u32,
    bars: Vec<Bar>,
}

impl Sheet {
    pub fn print_header() {
        println!("| Case | What | Result | Goal |\n|---|---|--:|---|");
    }

    pub fn start_case(&mut self, name: &'static str) {
        self.case = name;
    }

    /// A row with no goal. Only a case's first row names the case.
    pub fn note(&mut self, what: &str, result: &str) {
        self.row(what, result, "");
    }

    pub fn figure(&mut self, what: &str, value: f64, unit: &str, goal: Goal) {
        let (met, bound) = match goal {
            Goal::None => return self.note(what, &format!("{}{unit}", rounded(value))),
            Goal::AtLeast(least) => (value >= least, format!("≥ {least}")),
            Goal::AtMost(most) => (value <= most, format!("≤ {most}")),
            Goal::Between(least, most) => {
                ((least..=most).contains(&value), format!("{least} to {most}"))
            }
        };
        *(if met { &mut self.met } else { &mut self.missed }) += 1;
        let verdict = if met { "met" } else { "**missed**" };
        self.row(what, &format!("{}{unit}", rounded(value)), &format!("{bound}{unit}: {verdict}"));
    }

    pub fn ratio(&mut self, what: &str, value: f64, goal: Goal) {
        self.figure(what, value, "×", goal);
    }

    /// The goal is in milliseconds.
    pub fn time(&mut self, what: &str, time: Duration, goal: Goal) {
        self.figure(what, time.as_secs_f64() * 1e3, " ms", goal);
    }

    pub fn rate(&mut self, what: &str, pods_per_second: f64) {
        self.figure(what, pods_per_second, " pods/s", Goal::None);
    }

    /// A rate that is also drawn.
    pub fn charted_rate(&mut self, what: &str, pods_per_second: f64) {
        self.rate(what, pods_per_second);
        self.chart(what, pods_per_second);
    }

    pub fn chart(&mut self, label: &str, pods_per_second: f64) {
        self.bars.push(Bar { label: label.replace('`', ""), pods_per_second });
    }

    pub fn bars(&self) -> &[Bar] {
        &self.bars
    }

    pub fn score(&self) -> String {
        format!("{} of {} goals met.", self.met, self.met + self.missed)
    }

    fn row(&mut self, what: &str, result: &str, goal: &str) {
        println!("| {} | {what} | {result} | {goal} |", std::mem::take(&mut self.case));
    }
}

/// As many digits as a measurement can stand for, with commas between thousands.
pub fn rounded(value: f64) -> String {
    match value {
        ..10.0 => format!("{value:.2}"),
        ..100.0 => format!("{value:.1}"),
        _ => {
            let mut text = format!("{value:.0}");
            for at in (1..=text.len().saturating_sub(3)).rev().step_by(3) {
                text.insert(at, ',');
            }
            text
        }
    }
}

pub fn per_second(count: u32, time: Duration) -> f64 {
    f64::from(count) / time.as_secs_f64()
}
