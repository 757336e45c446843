//! What a slow run is doing, on a terminal; and how long each phase took, on request.

use std::io::{self, IsTerminal, Write};
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

const PATIENCE: Duration = Duration::from_secs(1);
const TICK: Duration = Duration::from_millis(200);
const CLEAR_LINE: &str = "\r\x1b[K";

/// A phase, and its time once it has ended.
type Phases = Mutex<Vec<(&'static str, Option<Duration>)>>;

pub struct Progress {
    started: Instant,
    phases: Arc<Phases>,
    /// Dropping the sender ends the thread.
    ticker: Option<(Sender<()>, JoinHandle<()>)>,
}

impl Progress {
    pub fn start() -> Self {
        let started = Instant::now();
        let phases = Arc::<Phases>::default();
        let is_watched = io::stderr().is_terminal()
            && std::env::var_os("TERM").is_none_or(|term| term != "dumb");
        let ticker = is_watched.then(|| {
            let (sender, receiver) = mpsc::channel();
            let phases = phases.clone();
            (
                sender,
                thread::spawn(move || tick(&receiver, &phases, started)),
            )
        });
        Self {
            started,
            phases,
            ticker,
        }
    }

    pub fn phase<T>(&self, name: &'static str, work: impl FnOnce() -> T) -> T {
        let position = {
            let mut phases = lock(&self.phases);
            phases.push((name, None));
            phases.len() - 1
        };
        let started = Instant::now();
        let result = work();
        lock(&self.phases)[position].1 = Some(started.elapsed());
        result
    }

    /// Clears the line. Call it before anything else is written.
    pub fn finish(&mut self) {
        if let Some((sender, thread)) = self.ticker.take() {
            drop(sender);
            thread.join().ok();
        }
    }

    /// One line a phase, such as `timing: snapshot 12.3 ms`.
    pub fn timings(&self) -> String {
        let phases = lock(&self.phases);
        let ended = phases
            .iter()
            .filter_map(|(name, time)| Some((*name, (*time)?)));
        let line = |(name, time): (&str, Duration)| {
            format!("timing: {name:<9} {:>8.1} ms\n", time.as_secs_f64() * 1e3)
        };
        ended
            .chain([("total", self.started.elapsed())])
            .map(line)
            .collect()
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        self.finish();
    }
}

fn lock(phases: &Phases) -> MutexGuard<'_, Vec<(&'static str, Option<Duration>)>> {
    phases.lock().unwrap_or_else(PoisonError::into_inner)
}

fn tick(end: &mpsc::Receiver<()>, phases: &Phases, started: Instant) {
    let mut wait = PATIENCE;
    while end.recv_timeout(wait) == Err(RecvTimeoutError::Timeout) {
        let running: Vec<_> = lock(phases)
            .iter()
            .filter(|(_, time)| time.is_none())
            .map(|(name, _)| *name)
            .collect();
        let line = format!(
            "{CLEAR_LINE}afflint: working on the {} ({} s)",
            running.join(" and the "),
            started.elapsed().as_secs()
        );
        if !running.is_empty() {
            io::stderr().write_all(line.as_bytes()).ok();
        }
        wait = TICK;
    }
    if wait == TICK {
        io::stderr().write_all(CLEAR_LINE.as_bytes()).ok();
    }
}
