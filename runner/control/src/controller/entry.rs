//! All that the controller keeps about one job.

use jiff::Timestamp;
use runner_manifest::{Priority, Resources};

use crate::admission::GrantId;
use crate::backoff::{after, fault_delay};
use crate::job::JobMachine;
use crate::{Purpose, Request, WaitCause, Wake};

/// The least time between two notices of the same cause for one job.
const NOTICE_REPEAT: std::time::Duration = std::time::Duration::from_secs(60);

pub(super) struct Entry {
    pub machine: JobMachine,
    pub name: String,
    pub namespace: String,
    pub queue: String,
    pub priority: Priority,
    pub need: Resources,
    /// What a preparation needs, if the job has them.
    pub preparation_need: Option<Resources>,
    pub preparation: Preparation,
    /// Why the job is out of line although it wants a pod.
    pub hold: Option<Hold>,
    /// Host faults in a row.
    pub faults: u32,
    /// Whether admission knows the job. It does until the job finishes.
    pub enrolled: bool,
    /// Whether a dependency may have failed or gone since they were last looked at.
    pub doubts_dependencies: bool,
    /// When it last went from not waiting to waiting, or last started a pod.
    pub waiting_since: Option<Timestamp>,
    pub notices: NoticeLog,
    pub expired: bool,
    /// Its entry in the controller's `timers`.
    pub timer: Option<Timestamp>,
    /// Whether it is in the controller's `unsettled`.
    pub unsettled: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Preparation {
    Wanted,
    /// The driver is at it. A preparation that needs nothing has no grant.
    Running(Option<GrantId>),
    Done,
}

pub(super) struct Hold {
    /// `Judge` or `Fault`.
    pub cause: WaitCause,
    pub reason: String,
    pub wake: Wake,
}

impl Entry {
    /// Goes back to needing a preparation, if the job has them. Returns the grant to release.
    pub fn reset_preparation(&mut self) -> Option<GrantId> {
        let next = self.preparation_need.map_or(Preparation::Done, |_| Preparation::Wanted);
        self.leave_preparation(next)
    }

    /// Returns the grant to release.
    pub fn leave_preparation(&mut self, next: Preparation) -> Option<GrantId> {
        match std::mem::replace(&mut self.preparation, next) {
            Preparation::Running(grant) => grant,
            Preparation::Wanted | Preparation::Done => None,
        }
    }

    /// Holds the job after a host fault. Faults during that hold are taken for the same one.
    pub fn hold_for_fault(&mut self, reason: &str, now: Timestamp) {
        if self.hold.as_ref().is_none_or(|hold| hold.cause != WaitCause::Fault) {
            self.faults = self.faults.saturating_add(1);
            let wake = Wake::At(after(now, fault_delay(self.faults)));
            self.hold = Some(Hold { cause: WaitCause::Fault, reason: reason.to_owned(), wake });
        }
    }

    pub fn held_until(&self) -> Option<Timestamp> {
        match self.hold.as_ref()?.wake {
            Wake::At(time) => Some(time),
            Wake::Key(_) => None,
        }
    }

    /// What the judges are asked when admission offers `need`.
    pub fn request(&self, need: Resources) -> Request<'_> {
        let prepared = self.preparation == Preparation::Done;
        let purpose = if prepared { Purpose::Pod } else { Purpose::Preparation };
        Request { name: &self.name, queue: &self.queue, priority: self.priority, need, purpose }
    }
}

/// Keeps a job that waits between each two of its pods from filling its list of events.
#[derive(Default)]
pub(super) struct NoticeLog {
    last: Option<WaitCause>,
    /// A bit for each cause reported since `since`.
    reported: u16,
    since: Timestamp,
}

impl NoticeLog {
    /// Whether to report `cause` now. If so, it is taken as reported.
    pub fn admit(&mut self, cause: WaitCause, now: Timestamp) -> bool {
        if self.last == Some(cause) {
            return false;
        }
        if now >= after(self.since, NOTICE_REPEAT) {
            (self.reported, self.since) = (0, now);
        }
        let bit = 1 << cause as u16;
        let is_new = self.reported & bit == 0;
        if is_new {
            self.reported |= bit;
            self.last = Some(cause);
        }
        is_new
    }
}
