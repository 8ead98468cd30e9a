//! Which worker runs which group. A group gets one when a pod starts, and loses it when it is idle.

use std::collections::BTreeMap;
use std::io;
use std::path::PathBuf;
use std::sync::Arc;
use std::task::Context;

use rustc_hash::FxHashMap;

use super::link::Link;
use super::worker::Setup;
use crate::files::workspace::{ScratchRoot, Workspace};
use crate::host::{Fault, ShareKey};
use crate::message::{Command, GroupId, PodId, Report};
use crate::modules::{Modules, Pins};
use crate::template::PodTemplate;

/// A worker ends after this many ticks of the supervisor without a pod.
const IDLE_TICKS_MAX: u32 = 2;
/// No more idle workers than this are kept, since each holds its instance pool's memory.
const IDLE_WORKERS_MAX: usize = 2;

/// What it takes to start a worker.
pub(super) struct Launcher {
    pub program: PathBuf,
    pub walls_required: bool,
    pub modules: Modules,
    pub scratch: Arc<ScratchRoot>,
}

impl Launcher {
    pub fn spawn(&self) -> io::Result<Link> {
        Link::spawn(&self.program, Workspace::new(self.scratch.clone()))
    }

    /// Sets up the `spare`, or else a new worker, for `group` and those like it.
    fn launch(&self, spare: &mut Option<Link>, group: &Group) -> Result<Link, Fault> {
        let code = group.key.digests.iter().map(|digest| match self.modules.code(digest) {
            Some(code) => Ok((*digest, code)),
            None => Err(Fault::not_compiled(digest)),
        });
        let code = code.collect::<Result<_, _>>()?;
        let spare = spare.take().and_then(|mut spare| spare.is_running().then_some(spare));
        let mut link = spare
            .map_or_else(|| self.spawn(), Ok)
            .map_err(|error| Fault::Host(error.to_string()))?;
        let scratch_folder = link.workspace.scratch_folder().map_err(Fault::no_scratch_space)?;
        let staging_prefix = group
            .template
            .output
            .as_ref()
            .map(|output| link.workspace.staging_prefix(&output.path));
        let staging_prefix =
            staging_prefix.transpose().map_err(Fault::no_scratch_space)?.unwrap_or_default();
        link.set_up(Setup {
            code,
            scratch_folder,
            staging_prefix,
            walls_required: self.walls_required,
        });
        Ok(link)
    }
}

/// Counts up, so that older workers sort first.
type WorkerId = u64;

struct Group {
    template: Arc<PodTemplate>,
    pods_max: u32,
    key: ShareKey,
    /// Where its last pod went, and whether that pod was isolated.
    route: Option<(WorkerId, bool)>,
    _code: Pins,
}

struct Worker {
    link: Link,
    key: ShareKey,
    /// The only group that may use it.
    isolates: Option<GroupId>,
}

/// A worker that must be ended, with what went wrong if anything did.
pub(super) type Leaving = (Link, Option<io::Error>);

#[derive(Default)]
pub(super) struct Routes {
    groups: FxHashMap<GroupId, Group>,
    workers: BTreeMap<WorkerId, Worker>,
    launched: WorkerId,
    pub spare: Option<Link>,
    pub leaving: Vec<Leaving>,
    /// Reports that no worker sent.
    pub reports: Vec<Report>,
}

impl Routes {
    pub fn has_workers(&self) -> bool {
        !self.workers.is_empty()
    }

    /// Changes whenever there is a new worker.
    pub fn launched(&self) -> u64 {
        self.launched
    }

    pub fn route(&mut self, command: Command, launcher: &Launcher) {
        match command {
            Command::Open { group, template, pods_max } => {
                let (key, code) = (ShareKey::of(&template), launcher.modules.pin(&template));
                self.groups
                    .insert(group, Group { template, pods_max, key, route: None, _code: code });
            }
            Command::Start { group, pod, isolate, .. } => {
                if let Err(fault) = self.start(group, pod, isolate, command, launcher) {
                    self.reports.push(fault.into_report(group, pod));
                }
            }
            Command::Resize { group, pods_max } => {
                self.groups.entry(group).and_modify(|group| group.pods_max = pods_max);
                self.offer(&command);
            }
            Command::Stop { .. } => self.offer(&command),
            Command::Close { group } => {
                self.groups.remove(&group);
                self.offer(&command);
            }
        }
    }

    fn offer(&mut self, command: &Command) {
        self.workers.values_mut().for_each(|worker| worker.link.offer(command));
    }

    fn start(
        &mut self,
        id: GroupId,
        pod: PodId,
        isolate: bool,
        command: Command,
        launcher: &Launcher,
    ) -> Result<(), Fault> {
        let worker = match self.groups.get(&id).ok_or_else(Fault::group_not_open)?.route {
            Some((worker, isolated))
                if isolated == isolate && self.workers.contains_key(&worker) =>
            {
                worker
            }
            _ => self.assign(id, isolate, launcher)?,
        };
        let containers = self.groups[&id].template.spec.all_containers().count();
        self.link(worker).start(id, pod, containers, command);
        Ok(())
    }

    /// Finds or launches a worker for an open group, and opens the group there.
    fn assign(
        &mut self,
        id: GroupId,
        isolate: bool,
        launcher: &Launcher,
    ) -> Result<WorkerId, Fault> {
        let (group, isolates) = (&self.groups[&id], isolate.then_some(id));
        let (template, pods_max) = (group.template.clone(), group.pods_max);
        let worker = match self
            .workers
            .iter()
            .find(|(_, worker)| worker.isolates == isolates && worker.key == group.key)
        {
            Some((worker, _)) => *worker,
            None => {
                let worker = Worker {
                    link: launcher.launch(&mut self.spare, group)?,
                    key: group.key.clone(),
                    isolates,
                };
                self.dismiss_surplus();
                self.launched += 1;
                self.workers.insert(self.launched, worker);
                self.launched
            }
        };
        self.groups.entry(id).and_modify(|group| group.route = Some((worker, isolate)));
        self.link(worker).open(id, || Command::Open { group: id, template, pods_max });
        Ok(worker)
    }

    fn link(&mut self, worker: WorkerId) -> &mut Link {
        &mut self.workers.get_mut(&worker).expect("the worker was just found").link
    }

    fn dismiss_surplus(&mut self) {
        let idle = self.workers.values().filter(|worker| worker.link.is_idle()).count();
        let oldest = self
            .workers
            .extract_if(.., |_, worker| worker.link.is_idle())
            .take(idle.saturating_sub(IDLE_WORKERS_MAX));
        self.leaving.extend(oldest.map(|(_, worker)| (worker.link, None)));
    }

    /// Keeps the workers for which `check` gives true.
    fn keep_if(&mut self, mut check: impl FnMut(&mut Link) -> io::Result<bool>) {
        let mut causes = Vec::new();
        let leaving = self.workers.extract_if(.., |_, worker| match check(&mut worker.link) {
            Ok(true) => false,
            other => {
                causes.push(other.err());
                true
            }
        });
        let links: Vec<_> = leaving.map(|(_, worker)| worker.link).collect();
        self.leaving.extend(links.into_iter().zip(causes));
    }

    /// Writes the queued commands, and tells whether the pipes took them all.
    pub fn try_flush(&mut self) -> bool {
        self.workers.values_mut().fold(true, |all, worker| worker.link.try_flush() & all)
    }

    pub fn poll_flush(&mut self, cx: &mut Context<'_>) {
        self.workers.values_mut().for_each(|worker| worker.link.poll_flush(cx));
    }

    /// Takes what the workers that serve no `held` group have to say. If that is nothing, `cx` is
    /// woken when there is more.
    pub fn poll_reports(&mut self, cx: &mut Context<'_>, held: &[GroupId]) -> Vec<Report> {
        let mut batch = std::mem::take(&mut self.reports);
        self.keep_if(|link| {
            if !held.iter().any(|group| link.groups.contains(group)) {
                link.poll_reports(cx, &mut batch)?;
            }
            Ok(true)
        });
        batch
    }

    pub fn tick(&mut self) {
        self.keep_if(|link| Ok(link.tick()? < IDLE_TICKS_MAX));
    }

    pub fn dismiss_all(&mut self) {
        self.groups.clear();
        self.keep_if(|_| Ok(false));
        self.leaving.extend(self.spare.take().map(|spare| (spare, None)));
    }
}
