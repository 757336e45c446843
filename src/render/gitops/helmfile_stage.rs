//! A copy of the repository in which no hook of helmfile's fires, and no registry is asked.
//!
//! `helmfile build` runs `prepare` and `cleanup` hooks, which are often `kubectl apply`, and no flag skips them. So in
//! the copy each hook waits for an event that never comes. That survives the templates around it, as deleting it would not.

use std::fs;
use std::path::{Path, PathBuf};

use ignore::WalkBuilder;

use crate::paths;
use crate::render::context::Context;
use crate::render::failure::Failure;
use crate::render::files::parse_text;
use crate::render::helm::MANIFEST;
use crate::render::scratch::Scratch;
use crate::render::stage::Stage;
use crate::source::Value;
use crate::source::file::File;
use crate::source::walk::Found;

const EVENTS: [&str; 7] = [
    "prepare",
    "preapply",
    "presync",
    "preuninstall",
    "postuninstall",
    "postsync",
    "cleanup",
];
/// `helmfile build` pulls each chart of a registry, unless it is given one to use for all. It still prints their own.
pub const EMPTY_CHART: &str = ".afflint-chart";
const NEVER: &str = "never";
/// Stands in for a file whose hooks could still fire. helmfile fails if it reads it.
const UNREADABLE: &str = "[\n";
/// No template reads a larger file.
const LARGEST: u64 = 8 << 20;

pub struct HelmfileStage {
    pub scratch: Scratch,
    /// The names of the files that helmfile must not read.
    withheld: Vec<String>,
}

impl HelmfileStage {
    /// A template may read any file, so this has all that git does not ignore, and the ignored files beside those.
    pub fn of(top: &Found, context: &Context) -> Result<Self, Failure> {
        let mut stage = Stage::default();
        let mut withheld = Vec::new();
        let walk = WalkBuilder::new(&top.real)
            .hidden(false)
            .follow_links(true)
            .filter_entry({
                let top = top.clone();
                move |entry| top.join(&entry.path().to_string_lossy()).is_permitted()
            })
            .build();
        for folder in walk.flatten().filter(|entry| entry.path().is_dir()) {
            for entry in fs::read_dir(folder.path())?.flatten() {
                let name = paths::portable(&entry.path(), &top.real);
                let found = top.join(&name);
                let is_small_file = found
                    .real
                    .metadata()
                    .is_ok_and(|it| it.is_file() && it.len() <= LARGEST);
                if !is_small_file || !found.is_permitted() {
                    continue;
                }
                let text = File::open(&found)
                    .map(|file| file.text.clone())
                    .unwrap_or_default();
                let disarmed = without_events(&text);
                if may_run_hooks(&disarmed, Path::new(&name)) {
                    stage.add_text(name.clone().into(), UNREADABLE.into());
                    withheld.push(name);
                } else if disarmed == text {
                    stage.add(name.into(), &found)?;
                } else {
                    stage.add_text(name.into(), disarmed);
                }
            }
        }
        let manifest = "{apiVersion: v2, name: empty, version: 0.0.0}";
        stage.add_text(Path::new(EMPTY_CHART).join(MANIFEST), manifest.into());
        let (scratch, _) = stage.write(context)?;
        Ok(Self { scratch, withheld })
    }

    /// Looks through what `helmfile --debug list` logs: each template as rendered, and each folder that it enters.
    pub fn check_log(&self, log: &str) -> Result<(), Failure> {
        let mut rendered = String::new();
        for line in log.lines() {
            if let Some(folder) = line.strip_prefix("changing working directory to \"")
                && !Path::new(folder.trim_end_matches('"')).starts_with(self.scratch.path())
            {
                return Err(has_hooks());
            }
            match line.trim_start().split_once(':') {
                Some((number, text)) if number.parse::<u32>().is_ok() => {
                    rendered += if number == "0" { "---\n" } else { "" };
                    rendered += text.strip_prefix(' ').unwrap_or(text);
                    rendered.push('\n');
                }
                _ => {}
            }
        }
        if may_run_hooks(&rendered, Path::new("")) {
            return Err(has_hooks());
        }
        Ok(())
    }

    pub fn explained(&self, failure: Failure) -> Failure {
        let is_named = |file: &String| {
            failure
                .message
                .contains(file.rsplit('/').next().unwrap_or(file))
        };
        if self.withheld.iter().any(is_named) {
            return has_hooks();
        }
        self.scratch.renamed_in(failure, "")
    }
}

fn has_hooks() -> Failure {
    Failure::new(
        "it may run hooks, and afflint cannot switch them off",
        "write each hook's `events` plainly, in a file of this repository; or pipe `helmfile template` to `afflint -`",
    )
}

/// Renames the events in each `events` that follows a `hooks`.
fn without_events(text: &str) -> String {
    let Some(start) = text.find("hooks") else {
        return text.into();
    };
    let mut renamed = text[..start].to_owned();
    let mut is_in_list = false;
    for line in text[start..].split_inclusive('\n') {
        let words = line
            .split(|c: char| !c.is_alphanumeric())
            .filter(|word| !word.is_empty());
        let is_item = line.trim_start().starts_with(['#', '{'])
            || words.clone().all(|word| EVENTS.contains(&word));
        is_in_list = words.clone().any(|word| word == "events") || (is_in_list && is_item);
        let mut line = line.to_owned();
        if is_in_list {
            for event in EVENTS {
                line = line.replace(event, NEVER);
            }
        }
        renamed += &line;
    }
    renamed
}

/// Whether a text has a hook that can fire, or brings in a helmfile from outside the stage, which could have one.
/// `file` is its path within the stage, or empty if that is unknown.
fn may_run_hooks(text: &str, file: &Path) -> bool {
    if !["hooks", "helmfiles", "bases"]
        .iter()
        .any(|key| text.contains(key))
    {
        return false;
    }
    let fires = |owner: &Value| {
        let hooks = owner.get("hooks").into_iter().flat_map(Value::items);
        let mut events = hooks
            .filter_map(|hook| hook.get("events"))
            .flat_map(Value::items);
        events.any(|event| event.text().is_none_or(|event| *event != NEVER))
    };
    let is_outside = |entry: &Value| {
        let path = entry.text().map_or(entry.str_at("path"), |it| it.as_str());
        let depth = file.components().count();
        let climbs = depth > 0 && path.matches("../").count() >= depth;
        climbs || path.contains("::") || path.contains("://") || Path::new(path).is_absolute()
    };
    let is_kustomization = file
        .file_stem()
        .is_some_and(|stem| stem.eq_ignore_ascii_case("kustomization"));
    parse_text(text).iter().any(|state| {
        let items = |key| state.get(key).into_iter().flat_map(Value::items);
        let templates = state.get("templates").into_iter().flat_map(Value::entries);
        let mut owners = items("releases")
            .chain(templates.map(|it| &it.value))
            .chain([state]);
        owners.any(fires)
            || (!is_kustomization && items("helmfiles").chain(items("bases")).any(is_outside))
    })
}

/// A helmfile, and the files that it names as far as its text shows. A name with a template in it stands for its folder.
pub fn named_files(helmfile: &Found) -> Vec<PathBuf> {
    let folder = helmfile.folders_above().next().unwrap_or_default();
    let text = File::open(helmfile)
        .map(|file| file.text.clone())
        .unwrap_or_default();
    let mut files = vec![helmfile.real.clone()];
    let words = text.split(|c: char| c.is_whitespace() || "\"',[]".contains(c));
    for word in words.filter(|word| word.contains(['/', '.']) && !word.starts_with(['/', '{'])) {
        let path = match word.split_once(['{', '*']) {
            Some((fixed, _)) => fixed.rsplit_once('/').unwrap_or_default().0,
            None => word,
        };
        let found = folder.join(path);
        if path.trim_matches(['.', '/']).is_empty() || !found.is_permitted() {
            continue;
        }
        let inside = paths::matching(&found.real, "**").unwrap_or_default();
        let all = inside
            .iter()
            .map(|name| found.join(name))
            .chain([found.clone()]);
        files.extend(
            all.filter(|it| it.is_permitted() && it.real.is_file())
                .map(|it| it.real),
        );
    }
    files.sort();
    files.dedup();
    files
}
