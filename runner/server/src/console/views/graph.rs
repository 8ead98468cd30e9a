//! The jobs that wait for one another.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::sync::Arc;

use askama::Template;
use runner_engine::{Error, JobRun};
use serde::Deserialize;

use super::View;
use super::layout::{self, Cell};
use super::summary::{State, Summary};
use crate::console::{Console, format};

/// What the page draws at most. Groups with unfinished jobs come first, and then the newest.
const NODES_MAX: usize = 300;
const EDGES_PER_GROUP_MAX: usize = 1000;

/// Sizes in pixels.
const NODE_WIDTH: usize = 196;
const NODE_HEIGHT: usize = 68;
const COLUMN_WIDTH: usize = 268;
const HALF_ROW_HEIGHT: usize = 43;

#[derive(Deserialize)]
pub(in crate::console) struct Graph {}

#[derive(Template)]
#[template(path = "graph.html")]
struct Page {
    groups: Vec<Group>,
    left_out: usize,
}

/// Jobs that dependencies join.
struct Group {
    nodes: Vec<Node>,
    edges: Vec<Edge>,
    width: usize,
    height: usize,
}

struct Node {
    job: Summary,
    x: usize,
    y: usize,
}

struct Edge {
    path: String,
    /// That of the job which must complete first.
    state: State,
}

impl View for Graph {
    async fn render(&self, console: &Console) -> Result<String, Error> {
        let runs = console.runner.jobs(None, false).items;
        let mut joined = layout::groups(runs.len(), &dependencies(&runs));
        joined.sort_by_cached_key(|group| {
            let finished = group.iter().all(|at| runs[*at].status().is_finished());
            (finished, Reverse(group.iter().map(|at| runs[*at].id()).max()))
        });
        let mut page = Page { groups: Vec::new(), left_out: 0 };
        let mut room = NODES_MAX;
        for group in joined {
            let shown = if group.len() <= room || page.groups.is_empty() {
                group.len().min(room)
            } else {
                0
            };
            room -= shown;
            page.left_out += group.len() - shown;
            if shown > 0 {
                page.groups.push(Group::new(
                    group[..shown].iter().map(|at| Arc::clone(&runs[*at])).collect(),
                ));
            }
        }
        Ok(page.to_string())
    }
}

/// Pairs of places in `runs`: a job, and one that comes after it.
fn dependencies(runs: &[Arc<JobRun>]) -> Vec<(usize, usize)> {
    let metadata = runs.iter().map(|run| &run.job().metadata);
    let places: HashMap<_, _> =
        metadata.map(|it| (it.namespace(), it.name.as_str())).zip(0..).collect();
    let mut edges = Vec::new();
    for (to, job) in runs.iter().map(|run| run.job()).enumerate() {
        let before = job.after().filter_map(|name| places.get(&(job.metadata.namespace(), name)));
        edges.extend(before.map(|from| (*from, to)));
    }
    edges
}

impl Group {
    fn new(runs: Vec<Arc<JobRun>>) -> Self {
        let pairs = dependencies(&runs);
        let node = |(run, Cell { column, half_row })| Node {
            job: Summary::new(run),
            x: column * COLUMN_WIDTH,
            y: half_row * HALF_ROW_HEIGHT,
        };
        let cells = layout::place(runs.len(), &pairs);
        let nodes: Vec<_> = runs.into_iter().zip(cells).map(node).collect();
        let edges = pairs.iter().take(EDGES_PER_GROUP_MAX);
        Group {
            edges: edges.map(|&(from, to)| Edge::new(&nodes[from], &nodes[to])).collect(),
            width: nodes.iter().map(|node| node.x + NODE_WIDTH).max().unwrap_or(0),
            height: nodes.iter().map(|node| node.y + NODE_HEIGHT).max().unwrap_or(0),
            nodes,
        }
    }
}

impl Edge {
    /// It bends in the gap before its end, and one that passes columns runs between their rows.
    fn new(from: &Node, to: &Node) -> Self {
        let bend = (COLUMN_WIDTH - NODE_WIDTH) / 2;
        let curve = |(x, y): (usize, usize), to_y| {
            format!("C{0},{y} {0},{to_y} {1},{to_y}", x + bend, x + 2 * bend)
        };
        let (start, end_y) =
            ((from.x + NODE_WIDTH, from.y + NODE_HEIGHT / 2), to.y + NODE_HEIGHT / 2);
        let route = if to.x == from.x + COLUMN_WIDTH {
            curve(start, end_y)
        } else {
            let gap = (to.x.saturating_sub(2 * bend), from.y + NODE_HEIGHT / 2 + HALF_ROW_HEIGHT);
            format!("{}H{}{}", curve(start, gap.1), gap.0, curve(gap, end_y))
        };
        Edge {
            path: format!("M{},{}{route}m-6,-4l6,4l-6,4", start.0, start.1),
            state: from.job.state,
        }
    }
}
