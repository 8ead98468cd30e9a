//! Runs the cases in `spec/conformance/behaviour` under an imitated kubelet.

use std::collections::BTreeMap;
use std::path::Path;
use std::time::Duration;

use jiff::Timestamp;
use runner_control::{Action, ContainerExit, JobId, PodId, PodOutcome, backoff_delay};
use runner_manifest::{Container, Job, Object};
use serde_json::{Value, json};

use crate::world::{World, slots};

#[test]
fn every_recorded_case_gives_the_recorded_result() {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../spec/conformance/behaviour");
    let read = |name: &str| std::fs::read(folder.join(name)).unwrap();
    let cases: BTreeMap<String, Value> = serde_json::from_slice(&read("expected.json")).unwrap();
    assert_eq!(cases.len(), folder.read_dir().unwrap().count() - 1);
    for (name, mut expected) in cases {
        let manifest = runner_manifest::parse(&name, &read(&name)).unwrap();
        let Some(Object::Job(job)) = manifest.into_objects().pop() else { panic!("{name}") };
        let mut actual = Kubelet::new(&job).run();
        let [wanted, gaps] = [&mut expected, &mut actual]
            .map(|result| serde_json::from_value::<Vec<i64>>(result["gaps_s"].take()).unwrap());
        assert_eq!(actual, expected, "{name}");
        // Kubernetes batches events for a second.
        let are_close = std::iter::zip(&gaps, &wanted).all(|(a, b)| a.abs_diff(*b) <= 1);
        assert!(gaps.len() == wanted.len() && are_close, "{name}: gaps {gaps:?}, not {wanted:?}");
    }
}

/// The next thing that happens to a container.
#[derive(Clone, Copy)]
enum Step {
    Exit(i32),
    Restart,
}

#[derive(Default)]
struct Pod {
    index: Option<u32>,
    /// By the container's position among all of the pod's, init containers first.
    restarts: BTreeMap<usize, u32>,
    exits: BTreeMap<usize, i32>,
}

struct Kubelet<'a> {
    world: World,
    id: JobId,
    job: &'a Job,
    containers: Vec<&'a Container>,
    pods: BTreeMap<PodId, Pod>,
    steps: BTreeMap<(Timestamp, PodId, usize), Step>,
    /// How often each of the probe's rules has applied.
    uses: BTreeMap<&'a str, u64>,
    unreplaced: Vec<(Option<u32>, Timestamp)>,
    gaps_s: Vec<i64>,
    created: u32,
    stopped: u32,
    restarts: u32,
    max_active: u32,
}

impl<'a> Kubelet<'a> {
    fn new(job: &'a Job) -> Self {
        let mut world = World::new(slots(64));
        Self {
            id: world.add_unsettled(job.clone(), |_| {}),
            world,
            job,
            containers: job.spec.template.spec.all_containers().collect(),
            pods: BTreeMap::new(),
            steps: BTreeMap::new(),
            uses: BTreeMap::new(),
            unreplaced: Vec::new(),
            gaps_s: Vec::new(),
            created: 0,
            stopped: 0,
            restarts: 0,
            max_active: 0,
        }
    }

    fn run(mut self) -> Value {
        while !self.world.phase(self.id).is_finished() {
            let actions = self.world.settle();
            self.max_active = self.max_active.max(self.world.status(self.id).active);
            if actions.is_empty() {
                self.take_next_steps();
            }
            actions.iter().for_each(|action| self.act(action));
        }
        let status = self.world.status(self.id);
        let condition = status.conditions.last().unwrap();
        json!({
            "condition": condition.r#type, "reason": condition.reason,
            "succeeded": status.succeeded, "failed": status.failed,
            "completedIndexes": Some(&status.completed_indexes).filter(|it| !it.is_empty()),
            "failedIndexes": status.failed_indexes,
            "pods": self.created, "max_active": self.max_active, "gaps_s": self.gaps_s,
            "restarts": self.restarts, "pods_left": self.created - self.stopped,
        })
    }

    fn act(&mut self, action: &Action) {
        match *action {
            Action::StartPod(start) => {
                self.created += 1;
                if let Some(at) = self.unreplaced.iter().position(|it| it.0 == start.index) {
                    let (_, failed_at) = self.unreplaced.remove(at);
                    self.gaps_s.push(self.world.now.duration_since(failed_at).as_secs());
                }
                self.pods.insert(start.pod, Pod { index: start.index, ..Pod::default() });
                self.start_from(start.pod, 0);
            }
            Action::StopPod { pod, .. } => {
                self.stopped += 1;
                self.steps.retain(|&(_, owner, _), _| owner != pod);
                self.world.exit_unsettled(pod, 137);
            }
            _ => {}
        }
    }

    fn take_next_steps(&mut self) {
        let next_step = self.steps.keys().next().map(|&(time, ..)| time);
        let times = next_step.into_iter().chain(self.world.controller.next_deadline());
        self.world.now = times.min().expect("the job is stuck");
        while let Some(entry) = self.steps.first_entry().filter(|it| it.key().0 <= self.world.now) {
            match entry.remove_entry() {
                ((_, pod, container), Step::Exit(code)) => self.exited(pod, container, code),
                ((_, pod, container), Step::Restart) => {
                    self.restarts += 1;
                    self.world.controller.container_restarted(pod, self.world.now);
                    self.start(pod, container);
                }
            }
        }
    }

    fn init_count(&self) -> usize {
        self.job.spec.template.spec.init_containers.len()
    }

    /// Starts the init container at `first`, or all the others if they are done.
    fn start_from(&mut self, pod: PodId, first: usize) {
        let end = if first < self.init_count() { first + 1 } else { self.containers.len() };
        (first..end).for_each(|container| self.start(pod, container));
    }

    /// Does what the probe would.
    fn start(&mut self, pod: PodId, container: usize) {
        let index = self.pods[&pod].index.map(|index| index.to_string());
        let chosen = self.containers[container].args.iter().find_map(|rule| {
            let parts: Vec<_> = rule.split(':').collect();
            let uses = self.uses.entry(rule).or_default();
            let is_spent = parts.get(3).is_some_and(|most| *uses >= most.parse().unwrap());
            (!is_spent && (parts[0] == "*" || Some(parts[0]) == index.as_deref())).then(|| {
                *uses += 1;
                (parts[1].parse().unwrap(), parts[2].parse().unwrap())
            })
        });
        let (sleep_ms, code) = chosen.unwrap_or((0, 0));
        let end = self.world.now + Duration::from_millis(sleep_ms);
        self.steps.insert((end, pod, container), Step::Exit(code));
    }

    fn exited(&mut self, id: PodId, container: usize, code: i32) {
        let (now, init_count) = (self.world.now, self.init_count());
        let pod = self.pods.get_mut(&id).unwrap();
        if code != 0 && runner_control::restarts_in_place(self.job) {
            let restarts = pod.restarts.entry(container).or_default();
            let restart_at = now + backoff_delay(self.job.backoff(), *restarts);
            *restarts += 1;
            self.world.controller.container_failed(id, restart_at);
            self.steps.insert((restart_at, id, container), Step::Restart);
            return;
        }
        pod.exits.insert(container, code);
        if container < init_count && code == 0 {
            self.start_from(id, container + 1);
        } else if container < init_count || pod.exits.len() == self.containers.len() {
            let exits = pod.exits.iter().map(|(&at, &exit_code)| ContainerExit {
                name: &self.containers[at].name,
                exit_code,
                init: at < init_count,
            });
            let exits: Vec<_> = exits.collect();
            let mut outcome = PodOutcome::Succeeded;
            if exits.iter().any(|exit| exit.exit_code != 0) {
                outcome = PodOutcome::Failed { pod_name: "pod", exits: &exits };
                self.unreplaced.push((pod.index, now));
            }
            self.world.forget(id);
            self.world.controller.pod_ended(id, outcome, now);
        }
    }
}
