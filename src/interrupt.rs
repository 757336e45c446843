//! Child processes and temporary files that a signal must not leave behind.

use std::collections::BTreeSet;
use std::io;
use std::path::{Path, PathBuf};
use std::process::{Child, Command};
use std::sync::{Mutex, MutexGuard, PoisonError};

use tempfile::TempDir;

static LEFTOVERS: Mutex<BTreeSet<Leftover>> = Mutex::new(BTreeSet::new());

/// In the order of cleaning up: a process may still write to a folder.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
enum Leftover {
    ProcessGroup(u32),
    Path(PathBuf),
}

/// A value that is cleaned up if a signal ends the process before it is dropped.
pub struct Guarded<T> {
    pub value: T,
    _registration: Registration,
}

struct Registration(Leftover);

impl Drop for Registration {
    fn drop(&mut self) {
        leftovers().remove(&self.0);
    }
}

/// Only the user may look inside, since it may hold copies of secrets.
pub fn temp_dir() -> io::Result<Guarded<TempDir>> {
    let mut builder = tempfile::Builder::new();
    #[cfg(unix)]
    builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700));
    temporary(|| builder.prefix("afflint-").tempdir())
}

/// Guards the temporary file or folder that `create` makes.
pub fn temporary<T: AsRef<Path>>(create: impl FnOnce() -> io::Result<T>) -> io::Result<Guarded<T>> {
    guard(create, |created| Leftover::Path(created.as_ref().into()))
}

/// Starts a program in a process group of its own, so that what it starts can be ended with it.
pub fn spawn(command: &mut Command) -> io::Result<Guarded<Child>> {
    #[cfg(unix)]
    std::os::unix::process::CommandExt::process_group(command, 0);
    guard(
        || command.spawn(),
        |child| Leftover::ProcessGroup(child.id()),
    )
}

impl Guarded<Child> {
    /// Ends the program and those that it started.
    pub fn kill(&mut self) -> io::Result<()> {
        #[cfg(unix)]
        signals::kill_group(self.value.id());
        self.value.kill()?;
        self.value.wait()?;
        Ok(())
    }
}

fn guard<T>(
    create: impl FnOnce() -> io::Result<T>,
    leftover: impl FnOnce(&T) -> Leftover,
) -> io::Result<Guarded<T>> {
    #[cfg(unix)]
    signals::watch();
    // The lock is taken first, so that no signal falls between making a thing and recording it.
    let mut leftovers = leftovers();
    let value = create()?;
    let leftover = leftover(&value);
    leftovers.insert(leftover.clone());
    Ok(Guarded {
        value,
        _registration: Registration(leftover),
    })
}

fn leftovers() -> MutexGuard<'static, BTreeSet<Leftover>> {
    LEFTOVERS.lock().unwrap_or_else(PoisonError::into_inner)
}

/// On Windows the console itself sends Ctrl-C to every process that uses it.
#[cfg(unix)]
mod signals {
    use std::collections::BTreeSet;
    use std::sync::Once;
    use std::{fs, thread};

    use rustix::process::{Pid, Signal, kill_process_group};
    use signal_hook::consts::{SIGHUP, SIGINT, SIGQUIT, SIGTERM};
    use signal_hook::iterator::Signals;
    use signal_hook::low_level::emulate_default_handler;

    use super::{Leftover, leftovers};

    /// Starts with the first leftover, so that the webhook, which has none, keeps its own handlers.
    pub fn watch() {
        static STARTED: Once = Once::new();
        STARTED.call_once(|| {
            if let Ok(mut signals) = Signals::new([SIGHUP, SIGINT, SIGQUIT, SIGTERM]) {
                thread::spawn(move || signals.forever().next().map(clean_up_and_end));
            }
        });
    }

    fn clean_up_and_end(signal: i32) {
        // The lock is held to the end, so that nothing new starts and no killed program is reported as failed.
        let leftovers = leftovers();
        clean_up(&leftovers);
        emulate_default_handler(signal).ok();
    }

    fn clean_up(leftovers: &BTreeSet<Leftover>) {
        for leftover in leftovers {
            match leftover {
                Leftover::ProcessGroup(leader) => kill_group(*leader),
                Leftover::Path(path) if path.is_dir() => _ = fs::remove_dir_all(path),
                Leftover::Path(path) => _ = fs::remove_file(path),
            }
        }
    }

    pub fn kill_group(leader: u32) {
        if let Some(leader) = Pid::from_raw(leader.cast_signed()) {
            kill_process_group(leader, Signal::KILL).ok();
        }
    }
}
