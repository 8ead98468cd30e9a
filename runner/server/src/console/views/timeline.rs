//! When a job's pods ran: each of a few, or the pace of them all.

use std::time::Duration;

use jiff::Timestamp;
use runner_engine::{Error, JobHandle, PodOrder, PodPlace, PodSummary};

use super::chart::Chart;
use crate::console::format;

/// The pods that are read to draw the pace of a job, however many it has.
const PACE_POINTS_MAX: u64 = 48;

/// Lanes share this height, in pixels, but each keeps between the two below.
const LANES_HEIGHT: usize = 160;
const LANE_HEIGHT_MIN: usize = 5;
const LANE_HEIGHT_MAX: usize = 22;

/// Pods as bars along a time axis. Those that did not overlap share a lane.
pub(super) struct Timeline {
    /// One for each pod, in their order.
    pub bars: Vec<Bar>,
    pub bar_height: usize,
    pub height: usize,
    pub ticks: [String; 5],
    pub start: Timestamp,
}

#[derive(Clone, Default)]
pub(super) struct Bar {
    pub x: String,
    pub width: String,
    pub y: usize,
}

impl Timeline {
    pub fn new(pods: &[PodSummary], now: Timestamp) -> Option<Self> {
        let start = pods.iter().map(|pod| pod.started_at).min()?;
        let micros =
            |time: Timestamp| time.duration_since(start).as_micros().try_into().unwrap_or(0);
        let spans: Vec<_> = pods
            .iter()
            .map(|pod| (micros(pod.started_at), micros(end(pod).unwrap_or(now))))
            .collect();
        let whole = spans.iter().map(|(_, end)| *end).max()?;
        let lanes = pack(&spans);
        let lane_count = lanes.iter().max()? + 1;
        let lane_height = (LANES_HEIGHT / lane_count).clamp(LANE_HEIGHT_MIN, LANE_HEIGHT_MAX);
        let bars = spans.iter().zip(lanes).map(|(&(from, to), lane)| Bar {
            x: format::percent(from, whole),
            // Even the shortest pod gets a sliver.
            width: format::percent(to.saturating_sub(from).max(whole / 300), whole),
            y: lane * lane_height,
        });
        Some(Timeline {
            bars: bars.collect(),
            bar_height: lane_height - lane_height / 5,
            height: lane_count * lane_height,
            ticks: [0, 1, 2, 3, 4].map(|quarters| match quarters {
                0 => "0".into(),
                _ => format::duration(Duration::from_micros(whole / 4 * quarters)),
            }),
            start,
        })
    }
}

/// Gives each span the first lane that is free at its start.
fn pack(spans: &[(u64, u64)]) -> Vec<usize> {
    let mut by_start: Vec<_> = (0..spans.len()).collect();
    by_start.sort_by_key(|at| spans[*at]);
    let (mut lanes, mut free_from) = (vec![0; spans.len()], Vec::new());
    for at in by_start {
        let (start, end) = spans[at];
        lanes[at] = free_from.iter().position(|free| *free <= start).unwrap_or(free_from.len());
        match free_from.get_mut(lanes[at]) {
            Some(free) => *free = end,
            None => free_from.push(end),
        }
    }
    lanes
}

/// How many pods had ended by each moment.
pub(super) struct Pace {
    pub chart: Chart,
    pub duration: Duration,
    pub pods_per_second: f64,
}

impl Pace {
    pub async fn read(job: &JobHandle, pods_ended: u64) -> Result<Option<Self>, Error> {
        let stride = pods_ended.div_ceil(PACE_POINTS_MAX).next_power_of_two();
        let ordinals = (0..pods_ended.div_ceil(stride)).map(|step| step * stride);
        let mut ends = Vec::new();
        for ordinal in ordinals.chain(pods_ended.checked_sub(1)) {
            let page = job.pods(PodOrder::Ending, PodPlace { slot: 0, ordinal }, 1).await?;
            ends.extend(
                page.pods.first().and_then(|pod| end(&pod.summary())).map(|end| (end, ordinal + 1)),
            );
        }
        let (Some(&(first, _)), Some(&(last, _))) = (ends.first(), ends.last()) else {
            return Ok(None);
        };
        let duration = last.duration_since(first).unsigned_abs().max(Duration::from_micros(1));
        let points = ends.iter().map(|(end, ended)| {
            let x = end.duration_since(first).as_secs_f64() / duration.as_secs_f64();
            (x.clamp(0.0, 1.0), *ended as f64 / pods_ended as f64)
        });
        let chart = Chart::new(points, format::count(pods_ended));
        Ok(Some(Pace {
            chart,
            duration,
            pods_per_second: pods_ended as f64 / duration.as_secs_f64(),
        }))
    }
}

fn end(pod: &PodSummary) -> Option<Timestamp> {
    pod.started_at.checked_add(pod.duration?).ok()
}

#[cfg(test)]
mod tests {
    #[test]
    fn pods_share_a_lane_only_if_they_did_not_overlap() {
        assert_eq!(super::pack(&[(5, 9), (0, 5), (1, 7), (2, 3), (7, 8)]), [0, 0, 1, 2, 1]);
    }
}
