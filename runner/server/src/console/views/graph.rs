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
        let cells = layout::place(runs.len(), &pairs);
        let taken = cells.iter().copied().collect();
        let edge = |&(from, to): &(usize, usize)| Edge {
            path: path(&layout::route(cells[from], cells[to], &taken)),
            state: State::of(&runs[from]),
        };
        let edges = pairs.iter().take(EDGES_PER_GROUP_MAX).map(edge).collect();
        let node = |(run, cell)| {
            let (x, y) = corner(cell);
            Node { job: Summary::new(run), x, y }
        };
        let nodes: Vec<_> = runs.into_iter().zip(cells).map(node).collect();
        Group {
            edges,
            width: nodes.iter().map(|node| node.x + NODE_WIDTH).max().unwrap_or(0),
            height: nodes.iter().map(|node| node.y + NODE_HEIGHT).max().unwrap_or(0),
            nodes,
        }
    }
}

fn corner(cell: Cell) -> (usize, usize) {
    (cell.column * COLUMN_WIDTH, cell.half_row * HALF_ROW_HEIGHT)
}

/// An arrow from the first cell of `route` that bends before each of the others.
fn path(route: &[Cell]) -> String {
    let gap = COLUMN_WIDTH - NODE_WIDTH;
    let left_side = |cell: &Cell| (corner(*cell).0, corner(*cell).1 + NODE_HEIGHT / 2);
    let bend = |(from, to)| {
        let ((_, from_y), (x, y)) = (left_side(from), left_side(to));
        let (start, middle) = (x.saturating_sub(gap), x.saturating_sub(gap / 2));
        format!("H{start}C{middle},{from_y} {middle},{y} {x},{y}")
    };
    let bends: String = route.iter().zip(&route[1..]).map(bend).collect();
    let (x, y) = left_side(&route[0]);
    format!("M{},{y}{bends}m-6,-4l6,4l-6,4", x + NODE_WIDTH)
}
