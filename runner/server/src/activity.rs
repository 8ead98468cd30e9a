//! Who is using the server, and the one moment at which it begins to stop.

use std::time::Duration;

use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

/// Counts users. Entering and stopping take the same lock, so each user is either counted before a
/// decision to stop, or turned away.
#[derive(Debug, Default)]
pub(crate) struct Activity {
    users: watch::Sender<Users>,
    stopping: CancellationToken,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Users {
    /// Those whose answer has not been sent in full.
    pub requests: usize,
    /// TCP listeners, whose clients cannot start a daemon.
    pub listeners: usize,
}

/// One user, until it is dropped.
#[derive(Debug)]
pub(crate) struct Use {
    users: watch::Sender<Users>,
    count: fn(&mut Users) -> &mut usize,
}

impl Activity {
    /// Cancelled once the server is stopping.
    pub fn stopping(&self) -> &CancellationToken {
        &self.stopping
    }

    pub fn request(&self) -> Option<Use> {
        self.enter(|users| &mut users.requests)
    }

    pub fn listener(&self) -> Option<Use> {
        self.enter(|users| &mut users.listeners)
    }

    fn enter(&self, count: fn(&mut Users) -> &mut usize) -> Option<Use> {
        let entered = self.users.send_if_modified(|users| {
            let open = !self.stopping.is_cancelled();
            *count(users) += usize::from(open);
            open
        });
        entered.then(|| Use { users: self.users.clone(), count })
    }

    /// Begins to stop if `condition` holds, and says whether the server is stopping.
    pub fn stop_if(&self, condition: impl FnOnce(Users) -> bool) -> bool {
        let users = self.users.borrow();
        if condition(*users) {
            self.stopping.cancel();
        }
        self.stopping.is_cancelled()
    }

    /// Waits until there has been no user for `time`.
    pub async fn quiet_for(&self, time: Duration) {
        let mut users = self.users.subscribe();
        loop {
            // The sender is ours, so neither wait can fail.
            let _ = users.wait_for(|users| *users == Users::default()).await;
            if tokio::time::timeout(time, users.changed()).await.is_err() {
                return;
            }
        }
    }
}

impl Drop for Use {
    fn drop(&mut self) {
        self.users.send_modify(|users| *(self.count)(users) -= 1);
    }
}

#[cfg(test)]
mod tests {
    use tokio::time::{Instant, sleep};

    use super::*;

    const MINUTE: Duration = Duration::from_secs(60);

    #[tokio::test(start_paused = true)]
    async fn quiet_counts_from_the_last_user() {
        let (activity, start) = (Activity::default(), Instant::now());
        let users = async {
            let listener = activity.listener();
            sleep(5 * MINUTE).await;
            drop(listener);
            sleep(MINUTE / 2).await;
            drop(activity.request());
        };
        tokio::join!(biased; users, activity.quiet_for(MINUTE));
        assert_eq!(start.elapsed(), 6 * MINUTE + MINUTE / 2);
    }

    #[test]
    fn nobody_enters_after_a_stop() {
        let activity = Activity::default();
        let request = activity.request();
        assert!(!activity.stop_if(|users| users.requests == 0));
        drop(request);
        assert!(activity.stop_if(|users| users.requests == 0));
        assert!(activity.request().is_none());
    }
}
