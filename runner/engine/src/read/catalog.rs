//! All that has been committed, as readers see it.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use runner_manifest::{Kind, Object};
use runner_store::RunId;

use crate::definition::Name;
use crate::{Change, ChangeKind, JobRun, Stats, Subject};

/// How many deletions are remembered for watches. One that is further behind has expired.
const DELETIONS_MAX: usize = 4096;

/// The objects and runs of the last commit, and the order in which they changed.
#[derive(Debug, Default)]
pub(crate) struct Catalog {
    version: u64,
    /// Changes up to this version may have been forgotten.
    forgotten: u64,
    runs: BTreeMap<RunId, Arc<JobRun>>,
    /// Oldest first. The last is the job of that name, and the others are its history.
    runs_by_name: BTreeMap<Name, Vec<RunId>>,
    objects: BTreeMap<(Kind, Name), Listed>,
    /// Everything that exists, once, at the version of its last change.
    changes: BTreeMap<u64, Key>,
    deletions: VecDeque<(u64, Subject)>,
    /// The runs that have work to do.
    busy_runs: usize,
    pub stats: Stats,
}

#[derive(Debug)]
struct Listed {
    object: Arc<Object>,
    created: u64,
    version: u64,
}

#[derive(Debug)]
enum Key {
    Run(RunId),
    Object(Kind, Name),
}

/// One change that a commit makes visible, with its version.
pub(crate) enum Edit {
    Run(Arc<JobRun>),
    RunRemoved(RunId, u64),
    Object(Arc<Object>, u64),
    ObjectRemoved(Kind, Name, u64),
}

impl Edit {
    pub fn snapshot_of(&self) -> Option<RunId> {
        if let Edit::Run(run) = self { Some(run.id()) } else { None }
    }
}

impl Catalog {
    /// A catalog of what was found in the store. Watches from before `version` have expired.
    pub fn restored(edits: Vec<Edit>, version: u64) -> Self {
        let mut catalog = Catalog::default();
        catalog.publish(edits, version);
        catalog.deletions.clear();
        catalog.forgotten = version;
        catalog
    }

    pub fn publish(&mut self, edits: Vec<Edit>, version: u64) {
        for edit in edits {
            match edit {
                Edit::Run(run) => self.put_run(run),
                Edit::RunRemoved(id, version) => self.remove_run(id, version),
                Edit::Object(object, version) => self.put_object(object, version),
                Edit::ObjectRemoved(kind, name, version) => {
                    if let Some(old) = self.objects.remove(&(kind, name)) {
                        self.changes.remove(&old.version);
                        self.record_deletion(version, Subject::Object(without_data(old.object)));
                    }
                }
            }
        }
        self.version = version;
    }

    fn put_run(&mut self, run: Arc<JobRun>) {
        let (id, version, name) = (run.id(), run.version, Name::of(&run.job.metadata));
        self.busy_runs += usize::from(is_busy(&run));
        if let Some(old) = self.runs.insert(id, run) {
            self.busy_runs -= usize::from(is_busy(&old));
            self.changes.remove(&old.version);
        } else {
            let ids = self.runs_by_name.entry(name).or_default();
            let earlier = ids.last().map(|earlier| self.runs[earlier].tombstone());
            ids.insert(ids.partition_point(|other| *other < id), id);
            // To a watcher, a rerun is one job going and another coming.
            if let Some(earlier) = earlier {
                self.record_deletion(version - 1, Subject::Job(earlier));
            }
        }
        self.changes.insert(version, Key::Run(id));
    }

    fn remove_run(&mut self, id: RunId, version: u64) {
        let Some(run) = self.runs.get(&id).cloned() else { return };
        let was_current = self.is_current(&run);
        self.runs.remove(&id);
        self.busy_runs -= usize::from(is_busy(&run));
        self.changes.remove(&run.version);
        let name = Name::of(&run.job.metadata);
        let ids = self.runs_by_name.get_mut(&name).expect("every run is listed by name");
        ids.retain(|other| *other != id);
        if ids.is_empty() {
            self.runs_by_name.remove(&name);
        }
        if was_current {
            self.record_deletion(version, Subject::Job(run.tombstone()));
        } else {
            self.record_deletion(version, Subject::EarlierRun(id));
        }
    }

    fn put_object(&mut self, object: Arc<Object>, version: u64) {
        let key = (object.kind(), Name::of(object.metadata()));
        let old = self.objects.get(&key);
        old.map(|old| self.changes.remove(&old.version));
        let same = old.filter(|old| old.object.metadata().uid == object.metadata().uid);
        let created = same.map_or(version, |old| old.created);
        self.changes.insert(version, Key::Object(key.0, key.1.clone()));
        self.objects.insert(key, Listed { object, created, version });
    }

    fn record_deletion(&mut self, version: u64, subject: Subject) {
        self.deletions.push_back((version, subject));
        if self.deletions.len() > DELETIONS_MAX {
            let (oldest, _) = self.deletions.pop_front().expect("there are many");
            self.forgotten = self.forgotten.max(oldest);
        }
    }

    pub fn version(&self) -> u64 {
        self.version
    }

    pub fn is_idle(&self) -> bool {
        let is_scheduled = |object: &Arc<Object>| matches!(&**object, Object::CronJob(cron_job) if !cron_job.spec.is_suspended());
        self.busy_runs == 0 && !self.objects(Kind::CronJob, None).iter().any(is_scheduled)
    }

    pub fn run(&self, id: RunId) -> Option<&Arc<JobRun>> {
        self.runs.get(&id)
    }

    pub fn is_current(&self, run: &JobRun) -> bool {
        let ids = self.runs_by_name.get(&Name::of(&run.job.metadata));
        ids.and_then(|ids| ids.last()) == Some(&run.id())
    }

    /// The runs of one name, oldest first.
    pub fn runs_of(&self, name: &Name) -> impl DoubleEndedIterator<Item = &Arc<JobRun>> + use<'_> {
        self.runs_by_name.get(name).into_iter().flatten().map(|id| &self.runs[id])
    }

    /// The jobs by name, and before each, if `history` is set, its earlier runs.
    pub fn runs(&self, namespace: Option<&str>, history: bool) -> Vec<Arc<JobRun>> {
        let names = self.runs_by_name.iter();
        let names = names.filter(|(name, _)| namespace.is_none_or(|it| it == name.namespace));
        let ids = names.flat_map(|(_, ids)| if history { &ids[..] } else { &ids[ids.len() - 1..] });
        ids.map(|id| Arc::clone(&self.runs[id])).collect()
    }

    pub fn object(&self, kind: Kind, name: Name) -> Option<&Arc<Object>> {
        self.objects.get(&(kind, name)).map(|listed| &listed.object)
    }

    pub fn has(&self, kind: Kind) -> bool {
        let first = self.objects.range((kind, Name::new("", ""))..).next();
        first.is_some_and(|((other, _), _)| *other == kind)
    }

    pub fn objects(&self, kind: Kind, namespace: Option<&str>) -> Vec<Arc<Object>> {
        let of_kind = self.objects.range((kind, Name::new("", ""))..);
        of_kind
            .take_while(|((other, _), _)| *other == kind)
            .filter(|((_, name), _)| namespace.is_none_or(|it| it == name.namespace))
            .map(|(_, listed)| Arc::clone(&listed.object))
            .collect()
    }

    /// What differs from `version`, in order, or `None` if that is no longer known.
    pub fn changes_since(&self, version: u64) -> Option<Vec<Change>> {
        if version < self.forgotten {
            return None;
        }
        let mut changes = Vec::new();
        for (&at, key) in self.changes.range(version.saturating_add(1)..) {
            let (created, subject) = match key {
                Key::Run(id) if !self.is_current(&self.runs[id]) => (0, Subject::EarlierRun(*id)),
                Key::Run(id) => (id.0, Subject::Job(Arc::clone(&self.runs[id]))),
                Key::Object(kind, name) => {
                    let listed = &self.objects[&(*kind, name.clone())];
                    (listed.created, Subject::Object(Arc::clone(&listed.object)))
                }
            };
            let kind = if created > version { ChangeKind::Added } else { ChangeKind::Modified };
            changes.push(Change { version: at, kind, subject });
        }
        let deletions = self.deletions.iter().rev().take_while(|(at, _)| *at > version).cloned();
        changes.extend(deletions.map(|(version, subject)| Change {
            version,
            kind: ChangeKind::Deleted,
            subject,
        }));
        changes.sort_unstable_by_key(|change| change.version);
        Some(changes)
    }

    /// The runs that changed or went after `version`, or `None` if that is no longer known.
    pub fn runs_changed_since(&self, version: u64) -> Option<impl Iterator<Item = RunId> + use<>> {
        Some(self.changes_since(version)?.into_iter().filter_map(|change| match change.subject {
            Subject::Job(run) => Some(run.id()),
            Subject::EarlierRun(id) => Some(id),
            Subject::Object(_) => None,
        }))
    }
}

/// What is remembered of a deleted object.
fn without_data(mut object: Arc<Object>) -> Arc<Object> {
    match Arc::make_mut(&mut object) {
        Object::ConfigMap(config_map) => {
            (config_map.data, config_map.binary_data) = Default::default()
        }
        Object::Secret(secret) => secret.data.clear(),
        _ => {}
    }
    object
}

fn is_busy(run: &JobRun) -> bool {
    !run.live.is_empty() || !(run.status.is_finished() || run.job.spec.is_suspended())
}
