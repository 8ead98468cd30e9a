//! Line charts, as paths in a box of 100 by 100 that the page stretches.

use std::fmt::Write;

use askama::Template;

#[derive(Template)]
#[template(path = "chart.html")]
pub(super) struct Chart {
    line: String,
    /// What the top of the box stands for.
    top: String,
}

impl askama::filters::HtmlSafe for Chart {}

impl Chart {
    /// A chart of points whose coordinates are fractions of its width and height.
    pub fn new(points: impl Iterator<Item = (f64, f64)>, top: String) -> Self {
        let mut line = String::new();
        for (x, y) in points {
            let y = 100.0 - 100.0 * y.clamp(0.0, 1.0);
            write!(line, " {:.2},{y:.1}", 100.0 * x).expect("a string takes any text");
        }
        Chart { line, top }
    }

    /// A chart of evenly spaced values, from 0 to `top`.
    pub fn of_series(values: &[f64], top: f64, top_label: String) -> Self {
        let last = values.len().max(2) - 1;
        let point = |(at, value)| (at as f64 / last as f64, value / top.max(f64::MIN_POSITIVE));
        Chart::new(values.iter().copied().enumerate().map(point), top_label)
    }
}

/// The least of 1, 2, 5, 10, 20 and so on that is not below `value`.
pub(super) fn round_up(value: f64) -> f64 {
    let power = 10f64.powf(value.max(1.0).log10().floor());
    [1.0, 2.0, 5.0].into_iter().map(|it| it * power).find(|it| *it >= value).unwrap_or(10.0 * power)
}
