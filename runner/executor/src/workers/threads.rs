//! The threads on which a worker runs pods that are not over at once.
//!
//! Unlike tokio's own pool, this one starts a thread only when a pod has none to run on, wakes no
//! sibling to look for work, and gives time slices in strict turn.

use std::collections::VecDeque;
use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::thread;

use async_task::{Runnable, ScheduleInfo, WithInfo};
use tokio::runtime::Handle;

use crate::lock;

pub(super) struct Threads {
    turns: Mutex<Turns>,
    work_arrived: Condvar,
    threads_max: usize,
    /// Serves the timers of the pods.
    runtime: Handle,
}

#[derive(Default)]
struct Turns {
    queue: VecDeque<Runnable>,
    threads: usize,
    idle: usize,
}

impl Threads {
    pub fn new(threads_max: usize) -> Arc<Self> {
        let runtime = Handle::current();
        Arc::new(Self {
            turns: Mutex::default(),
            work_arrived: Condvar::new(),
            threads_max,
            runtime,
        })
    }

    pub fn spawn(self: &Arc<Self>, pod: impl Future<Output = ()> + Send + 'static) {
        let threads = self.clone();
        let (turn, task) =
            async_task::spawn(pod, WithInfo(move |turn, info| threads.schedule(turn, info)));
        task.detach();
        turn.schedule();
    }

    fn schedule(self: &Arc<Self>, turn: Runnable, info: ScheduleInfo) {
        let mut turns = lock(&self.turns);
        turns.queue.push_back(turn);
        // A pod that yields is scheduled by its own thread, which takes the next turn itself.
        let unserved = turns.queue.len() - usize::from(info.woken_while_running);
        let wake = unserved > 0 && turns.idle > 0;
        if unserved > turns.idle && turns.threads < self.threads_max {
            let threads = self.clone();
            match thread::Builder::new().name("pods".into()).spawn(move || threads.serve()) {
                Ok(_) => turns.threads += 1,
                Err(error) => assert!(turns.threads > 0, "cannot start a thread for pods: {error}"),
            }
        }
        drop(turns);
        if wake {
            self.work_arrived.notify_one();
        }
    }

    fn serve(&self) {
        let _timers = self.runtime.enter();
        loop {
            self.next_turn().run();
        }
    }

    fn next_turn(&self) -> Runnable {
        let mut turns = lock(&self.turns);
        loop {
            if let Some(turn) = turns.queue.pop_front() {
                return turn;
            }
            turns.idle += 1;
            turns = self.work_arrived.wait(turns).unwrap_or_else(PoisonError::into_inner);
            turns.idle -= 1;
        }
    }
}
