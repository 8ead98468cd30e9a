//! Checks the `wasm.runner/after` graph of one apply.

use rustc_hash::FxHashMap;

/// Why a set of jobs cannot be ordered.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum DependencyError {
    /// A job names one that is neither applied with it nor stored.
    #[error("job \"{job}\" is to run after \"{dependency}\", which does not exist")]
    Unknown {
        /// The job with the annotation.
        job: String,
        /// The name in it.
        dependency: String,
    },
    /// Jobs wait for each other.
    #[error("these jobs wait for each other: {}", .jobs.join(" -> "))]
    Cycle {
        /// Each waits for the next. The first is repeated at the end.
        jobs: Vec<String>,
    },
}

#[derive(Clone, Copy, PartialEq)]
enum Mark {
    Unseen,
    OnPath,
    Done,
}

/// Orders the jobs of one apply and one namespace, each given as its name and the names that it
/// runs after. Returns their positions with dependencies first, and otherwise as given.
///
/// `stored` is asked about any other name. It answers `None` if there is no such job, or else the
/// names that the job still waits for, since a cycle may pass through it.
///
/// # Errors
///
/// The first unknown name or cycle found.
pub fn dependency_order(
    jobs: &[(&str, Vec<&str>)],
    mut stored: impl FnMut(&str) -> Option<Vec<String>>,
) -> Result<Vec<usize>, DependencyError> {
    let mut graph = Graph::default();
    for (name, after) in jobs {
        graph.add(name, after.iter().map(|&name| name.to_owned()).collect());
    }
    let mut order = Vec::with_capacity(jobs.len());
    // The path is explicit because a chain of jobs can be longer than the stack is deep.
    let mut path = Vec::new();
    for root in 0..jobs.len() {
        if graph.nodes[root].mark == Mark::Unseen {
            path.push(root);
        }
        while let Some(&current) = path.last() {
            graph.nodes[current].mark = Mark::OnPath;
            let Some(dependency) = graph.nodes[current].after.next() else {
                graph.nodes[current].mark = Mark::Done;
                order.extend(path.pop().filter(|&done| done < jobs.len()));
                continue;
            };
            let known = graph.by_name.get(&dependency).copied();
            match known.or_else(|| Some(graph.add(&dependency, stored(&dependency)?))) {
                Some(next) if graph.nodes[next].mark == Mark::Unseen => path.push(next),
                Some(next) if graph.nodes[next].mark == Mark::OnPath => {
                    let cycle = path.iter().skip_while(|&&node| node != next).chain([&next]);
                    let jobs = cycle.map(|&node| graph.nodes[node].name.clone()).collect();
                    return Err(DependencyError::Cycle { jobs });
                }
                None if current < jobs.len() => {
                    let job = graph.nodes[current].name.clone();
                    return Err(DependencyError::Unknown { job, dependency });
                }
                _ => {}
            }
        }
    }
    Ok(order)
}

#[derive(Default)]
struct Graph {
    nodes: Vec<Node>,
    by_name: FxHashMap<String, usize>,
}

struct Node {
    name: String,
    /// The dependencies not yet visited.
    after: std::vec::IntoIter<String>,
    mark: Mark,
}

impl Graph {
    fn add(&mut self, name: &str, after: Vec<String>) -> usize {
        let position = self.nodes.len();
        self.by_name.insert(name.to_owned(), position);
        self.nodes.push(Node {
            name: name.to_owned(),
            after: after.into_iter(),
            mark: Mark::Unseen,
        });
        position
    }
}
