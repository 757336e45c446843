//! The files that a tool is to see, and it sees no others.
//!
//! One list is the guard, the cache key and the copy that is rendered, so the three cannot disagree.

use std::collections::BTreeMap;
use std::hash::Hash;
use std::path::{Path, PathBuf};
use std::{fs, io};

use super::cache::Digest;
use super::context::Context;
use super::failure::Failure;
use super::repositories::confine;
use super::scratch::Scratch;
use crate::source::walk::Found;

/// What a tool's complaint calls the stage, whose own name is random.
const TOP: &str = "<stage>/";

/// Each file by its path within the stage.
#[derive(Default)]
pub struct Stage(BTreeMap<PathBuf, Content>);

enum Content {
    /// A file on disk, by its real path.
    Copy(PathBuf),
    Text(String),
}

impl Stage {
    /// A file of the repository, as drafted if it is. It is refused if it lies where the run has no access.
    pub fn add(&mut self, name: PathBuf, found: &Found) -> Result<(), Failure> {
        confine(found)?;
        let content = match found.drafts.get(&found.real) {
            Some(draft) => Content::Text(draft.clone()),
            None => Content::Copy(found.real.clone()),
        };
        self.0.entry(name).or_insert(content);
        Ok(())
    }

    /// A chart that afflint itself has pulled.
    pub fn add_pulled(&mut self, name: PathBuf, archive: PathBuf) {
        self.0.insert(name, Content::Copy(archive));
    }

    pub fn add_text(&mut self, name: PathBuf, text: String) {
        self.0.insert(name, Content::Text(text));
    }

    /// What `tool` makes of the stage, or what it made of the same files in an earlier run.
    ///
    /// `command` stands for the tool's version and arguments. It is `None` where the output depends on more than those.
    /// A complaint names the staged files as lying in `shown_in`.
    pub fn render(
        &self,
        command: Option<impl Hash>,
        shown_in: &Path,
        context: &Context,
        tool: impl FnOnce(&Scratch) -> Result<String, Failure>,
    ) -> Result<String, Failure> {
        let key = match command {
            Some(command) => Some(Digest::of((command, self.digest(context)?))),
            None => None,
        };
        let result = match key.and_then(|key| context.cache.rendered(key)) {
            Some(earlier) => earlier,
            None => {
                let (scratch, is_as_keyed) = self.write(context)?;
                let result = tool(&scratch).map_err(|failure| scratch.renamed_in(failure, TOP));
                if let Some(key) = key
                    && is_as_keyed
                {
                    context.cache.keep_render(key, &result);
                }
                result
            }
        };
        result.map_err(|failure| Failure {
            message: failure
                .message
                .replace(TOP, &shown_in.join("").to_string_lossy()),
            ..failure
        })
    }

    fn digest(&self, context: &Context) -> Result<Digest, Failure> {
        let mut digests = Vec::new();
        for (name, content) in &self.0 {
            let digest = match content {
                Content::Copy(real) => context.digest_of(real).ok_or_else(|| {
                    Failure::new(
                        format!("cannot read {}", real.display()),
                        "make it readable",
                    )
                })?,
                Content::Text(text) => Digest::of(text),
            };
            digests.push((name, digest));
        }
        Ok(Digest::of(digests))
    }

    /// The folder, and whether no file was edited since its digest was taken.
    pub fn write(&self, context: &Context) -> io::Result<(Scratch, bool)> {
        let scratch = Scratch::new()?;
        let mut is_as_keyed = true;
        for (name, content) in &self.0 {
            match content {
                Content::Text(text) => _ = scratch.write(name, text.as_bytes())?,
                Content::Copy(real) => {
                    let bytes = fs::read(real)?;
                    is_as_keyed &= context.digest_of(real) == Some(Digest::of(&bytes));
                    let copy = scratch.write(name, &bytes)?;
                    // A plugin's script must stay executable.
                    fs::set_permissions(copy, fs::metadata(real)?.permissions())?;
                }
            }
        }
        Ok((scratch, is_as_keyed))
    }
}
