//! Keeps the output of renders, and pulled charts, between runs.
//!
//! An entry is named by the digest of all that went into it, and is put in place by one rename. So runs can share
//! the folder, and nothing in it ever needs to be invalidated.

use std::hash::Hash;
use std::path::{Path, PathBuf};
use std::sync::{Once, OnceLock};
use std::time::{Duration, SystemTime};
use std::{env, fmt, fs, io};

use serde::{Deserialize, Serialize};
use siphasher::sip128::{Hasher128, SipHasher13};

use super::failure::Failure;
use super::scratch::Scratch;
use super::{helm, kustomize};
use crate::{atomic, paths};

/// The names hold the version of each folder's format.
const RENDERS: &str = "renders-1";
const CHARTS: &str = "charts-1";
const RENDER_LIFETIME: Duration = Duration::from_secs(30 * 24 * 3600);

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Digest(u128);

impl Digest {
    pub fn of(content: impl Hash) -> Self {
        let mut hasher = SipHasher13::new();
        content.hash(&mut hasher);
        Self(hasher.finish128().as_u128())
    }

    pub fn of_file(file: &Path) -> io::Result<Self> {
        fs::read(file).map(Self::of)
    }
}

impl fmt::Display for Digest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:032x}", self.0)
    }
}

/// Where the user's cache is, by the system's custom.
pub fn default_folder() -> Option<PathBuf> {
    let variable = |name| {
        env::var_os(name)
            .filter(|value| !value.is_empty())
            .map(PathBuf::from)
    };
    let shared = || {
        variable("XDG_CACHE_HOME")
            .or(variable("LOCALAPPDATA"))
            .or(env::home_dir().map(|it| it.join(".cache")))
    };
    variable("AFFLINT_CACHE_DIR").or_else(|| Some(shared()?.join("afflint")))
}

pub struct Cache {
    folder: Option<PathBuf>,
    started: SystemTime,
    swept: Once,
    /// Holds this run's charts where there is no folder to keep them in.
    scratch: OnceLock<Result<Scratch, Failure>>,
}

/// The first line of an entry. The tool's output follows it.
#[derive(Serialize, Deserialize)]
struct Header {
    /// Of the output. An entry that was damaged must not pass for a render with fewer objects.
    digest: String,
    complaint: Option<String>,
}

impl Cache {
    pub fn new(folder: Option<PathBuf>) -> Self {
        Self {
            folder,
            started: SystemTime::now(),
            swept: Once::new(),
            scratch: OnceLock::new(),
        }
    }

    pub fn is_on(&self) -> bool {
        self.folder.is_some()
    }

    /// What an earlier run got for this key.
    pub fn rendered(&self, key: Digest) -> Option<Result<String, Failure>> {
        read(&self.folder.as_ref()?.join(RENDERS).join(key.to_string()))
    }

    pub fn keep_render(&self, key: Digest, result: &Result<String, Failure>) {
        if let Some(folder) = &self.folder
            && result.as_ref().err().is_none_or(is_repeatable)
        {
            let folder = folder.join(RENDERS);
            self.swept.call_once(|| self.sweep(&folder));
            // A cache that cannot be written costs only time.
            write(&folder.join(key.to_string()), result).ok();
        }
    }

    /// Where a pulled chart is, if any run has pulled it.
    pub fn pulled(&self, key: Digest) -> Option<PathBuf> {
        Some(
            self.folder
                .as_ref()?
                .join(CHARTS)
                .join(format!("{key}.tgz")),
        )
        .filter(|archive| archive.is_file())
    }

    /// Keeps a copy of a pulled chart, at least until the run ends.
    pub fn keep(&self, key: Digest, archive: &Path) -> Result<PathBuf, Failure> {
        let name = format!("{key}.tgz");
        let bytes = fs::read(archive)?;
        if let Some(kept) = self
            .folder
            .as_ref()
            .map(|folder| folder.join(CHARTS).join(&name))
            && put(&kept, &bytes).is_ok()
        {
            return Ok(kept);
        }
        let scratch = self
            .scratch
            .get_or_init(|| Ok(Scratch::new()?))
            .as_ref()
            .map_err(Failure::clone)?;
        Ok(scratch.write(Path::new(&name), &bytes)?)
    }

    fn sweep(&self, folder: &Path) {
        for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
            if modified(&entry.path()).is_some_and(|time| time + RENDER_LIFETIME < self.started) {
                fs::remove_file(entry.path()).ok();
            }
        }
    }
}

/// Whether the same input is sure to fail in the same way. The machine's own troubles must not be remembered.
fn is_repeatable(failure: &Failure) -> bool {
    helm::is_repeatable(failure) || kustomize::is_repeatable(failure)
}

fn modified(file: &Path) -> Option<SystemTime> {
    fs::metadata(file)
        .and_then(|metadata| metadata.modified())
        .ok()
}

fn read(entry: &Path) -> Option<Result<String, Failure>> {
    let mut text = fs::read_to_string(entry).ok()?;
    let header: String = text.drain(..=text.find('\n')?).collect();
    let Header { digest, complaint } = serde_json::from_str(&header).ok()?;
    if digest != Digest::of(&text).to_string() {
        return None;
    }
    Some(complaint.map_or(Ok(text), |message| Err(Failure::saying(message))))
}

fn write(entry: &Path, result: &Result<String, Failure>) -> io::Result<()> {
    let output = result.as_deref().unwrap_or_default();
    let header = serde_json::to_string(&Header {
        digest: Digest::of(output).to_string(),
        complaint: result.as_ref().err().map(|failure| failure.message.clone()),
    })?;
    put(entry, format!("{header}\n{output}").as_bytes())
}

fn put(file: &Path, bytes: &[u8]) -> io::Result<()> {
    let mut folder = fs::DirBuilder::new();
    // Only the user may look inside, since a render may hold Secrets.
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut folder, 0o700);
    folder.recursive(true).create(paths::folder_of(file))?;
    atomic::replace(file, bytes)
}
