//! Draws pod rates as an SVG bar chart that reads on a light page and on a dark one.

use crate::sheet::{Bar, rounded};

const WIDTH: f64 = 800.0;
const LABEL_WIDTH: f64 = 330.0;
const VALUE_WIDTH: f64 = 70.0;
const TITLE_HEIGHT: f64 = 36.0;
const ROW_HEIGHT: f64 = 26.0;

pub fn draw(bars: &[Bar]) -> String {
    let mut bars: Vec<&Bar> = bars.iter().collect();
    bars.sort_by(|a, b| b.pods_per_second.total_cmp(&a.pods_per_second));
    let scale =
        (WIDTH - LABEL_WIDTH - VALUE_WIDTH) / bars.first().map_or(1.0, |bar| bar.pods_per_second);

    let mut rows = String::new();
    let mut top = TITLE_HEIGHT;
    for Bar { label, pods_per_second } in bars {
        let length = (pods_per_second * scale).max(1.0);
        let colour = if label.starts_with("runner") { "#2f81f7" } else { "#9198a1" };
        let (label_end, value_start, baseline) =
            (LABEL_WIDTH - 10.0, LABEL_WIDTH + length + 6.0, top + 14.0);
        let value = rounded(*pods_per_second);
        rows += &format!(
            r#"<text x="{label_end}" y="{baseline}" text-anchor="end">{label}</text>
<rect x="{LABEL_WIDTH}" y="{top}" width="{length:.1}" height="18" fill="{colour}"/>
<text x="{value_start:.1}" y="{baseline}">{value}</text>
"#
        );
        top += ROW_HEIGHT;
    }
    format!(
        r##"<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {top}" font-family="system-ui, sans-serif" font-size="13" fill="#737d89">
<text x="{LABEL_WIDTH}" y="20" font-weight="bold">Pods a second, each printing one line</text>
{rows}</svg>
"##
    )
}
