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

use super::scratch::Scratch;
use super::tool::Failure;
use crate::{atomic, paths};

/// The names hold the version of each folder's format.
const RENDERS: &str = "renders-1";
const CHARTS: &str = "charts-1";
const RENDER_LIFETIME: Duration = Duration::from_secs(30 * 24 * 3600);

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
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
    complaint: Option<Complaint>,
}

#[derive(Serialize, Deserialize)]
struct Complaint {
    message: String,
    /// Stands for the paths that the message may name, which another checkout of the same files would not share.
    checkout: String,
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

    /// What an earlier run got for this key, or else what `render` gives. `inputs` are the files behind the key.
    pub fn rendered(
        &self,
        key: Option<Digest>,
        inputs: &[PathBuf],
        render: impl FnOnce() -> Result<String, Failure>,
    ) -> Result<String, Failure> {
        let (Some(folder), Some(key)) = (&self.folder, key) else {
            return render();
        };
        let entry = folder.join(RENDERS).join(key.to_string());
        let checkout = || Digest::of((inputs, env::current_dir().ok())).to_string();
        if let Some(earlier) = read(&entry, checkout) {
            return earlier;
        }
        let result = render();
        // After an edit during the run, the tool may have read something other than what the key says.
        let is_settled = |file: &PathBuf| modified(file).is_some_and(|time| time <= self.started);
        if result.as_ref().err().is_none_or(is_certain) && inputs.iter().all(is_settled) {
            self.swept.call_once(|| self.sweep(&folder.join(RENDERS)));
            // A cache that cannot be written costs only time.
            write(&entry, &result, checkout).ok();
        }
        result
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
        let (name, bytes) = (format!("{key}.tgz"), fs::read(archive)?);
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
            .get_or_init(|| Ok(Scratch::new(&Default::default())?))
            .as_ref()
            .map_err(Failure::clone)?;
        scratch.copy(archive, Path::new(&name))?;
        Ok(scratch.path().join(name))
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
fn is_certain(failure: &Failure) -> bool {
    const OF_TEMPLATES: [&str; 4] = [
        "execution error at",
        "executing \"",
        "parse error",
        "don't meet the specifications",
    ];
    const OF_PATCHES: [&str; 4] = [
        "no matches for Id",
        "already registered id",
        "no such file or directory",
        "missing value",
    ];
    failure.help.is_none()
        && OF_TEMPLATES
            .iter()
            .chain(&OF_PATCHES)
            .any(|sign| failure.message.contains(sign))
}

fn modified(file: &Path) -> Option<SystemTime> {
    fs::metadata(file)
        .and_then(|metadata| metadata.modified())
        .ok()
}

fn read(entry: &Path, checkout: impl FnOnce() -> String) -> Option<Result<String, Failure>> {
    let mut text = fs::read_to_string(entry).ok()?;
    let header: String = text.drain(..=text.find('\n')?).collect();
    let Header { digest, complaint } = serde_json::from_str(&header).ok()?;
    if digest != Digest::of(&text).to_string() {
        return None;
    }
    match complaint {
        None => Some(Ok(text)),
        Some(complaint) if complaint.checkout == checkout() => Some(Err(Failure {
            message: complaint.message,
            help: None,
        })),
        Some(_) => None,
    }
}

fn write(
    entry: &Path,
    result: &Result<String, Failure>,
    checkout: impl FnOnce() -> String,
) -> io::Result<()> {
    let output = result.as_deref().unwrap_or_default();
    let complaint = result.as_ref().err().map(|failure| Complaint {
        message: failure.message.clone(),
        checkout: checkout(),
    });
    let header = serde_json::to_string(&Header {
        digest: Digest::of(output).to_string(),
        complaint,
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
