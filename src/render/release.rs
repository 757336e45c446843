//! One thing that is rendered and applied together, the files that it is made from, and whether it was checked.

use std::fmt;
use std::path::PathBuf;

use rayon::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};

use super::UnitSource;
use super::cache::Digest;
use super::failure::Failure;
use crate::source::{At, Problem};
use crate::text::Str;

/// A chart with its values, a kustomization, an Application, a HelmRelease, or a folder of plain manifests.
#[derive(Clone)]
pub struct Release {
    pub subject: Subject,
    pub unit: UnitSource,
    /// The real paths of the files that its tool is given, or that are applied as they are.
    pub files: Vec<PathBuf>,
    /// What kept it, or a part of it, from being checked.
    pub failures: Vec<Unchecked>,
    /// It is false also where nothing failed, as under `--no-render`.
    pub is_rendered: bool,
    /// It was rendered without some input, or the run leaves a part of it out.
    pub may_list_more: bool,
    /// Whether the change under `--base` alters what it is made from.
    pub touched: Option<bool>,
    /// Stands for all else that it is made from, such as its deployer's `spec`.
    pub(super) settings: Digest,
    /// Stands for what its deployer says.
    pub(super) declared: Option<Digest>,
}

impl Release {
    pub(super) fn new(
        subject: Subject,
        unit: UnitSource,
        files: Vec<PathBuf>,
        settings: Digest,
    ) -> Self {
        Self {
            subject,
            unit,
            files,
            failures: Vec::new(),
            is_rendered: true,
            may_list_more: false,
            touched: None,
            settings,
            declared: None,
        }
    }

    pub fn is_checked(&self) -> bool {
        self.is_rendered && self.failures.is_empty()
    }

    /// Why it was not checked, and the step that would check it.
    pub fn obstacle(&self) -> Option<(&str, Option<&str>)> {
        match self.failures.iter().min_by_key(|it| !it.is_certain) {
            Some(failure) => Some((&failure.cause, failure.help.as_deref())),
            None if self.is_rendered => None,
            None => Some(("nothing is rendered", Some("leave out --no-render"))),
        }
    }

    /// Takes in another part of itself, such as a second source of an Application.
    pub(super) fn absorb(&mut self, part: Self) {
        self.files.extend(part.files);
        self.failures.extend(part.failures);
        self.is_rendered &= part.is_rendered;
        self.may_list_more |= part.may_list_more;
        self.settings = Digest::of((self.settings, part.settings));
    }

    /// The same for two releases that are made from the same, wherever their files lie.
    fn fingerprint(&self, digests: &FxHashMap<&PathBuf, Option<Digest>>) -> Digest {
        let mut contents = Vec::new();
        for file in &self.files {
            contents.push((file.file_name(), digests[file]));
        }
        contents.sort();
        contents.dedup();
        Digest::of((self.settings, contents))
    }
}

/// Notes of each release whether the earlier revision has none that is made from the same.
pub fn mark_touched(releases: &mut [Release], earlier: &[Release]) {
    let all = releases.iter().chain(earlier);
    let files: FxHashSet<_> = all.flat_map(|it| &it.files).collect();
    let digests = files
        .into_par_iter()
        .map(|file| (file, Digest::of_file(file).ok()))
        .collect();
    let fingerprint = |release: &Release| release.fingerprint(&digests);
    let known: FxHashSet<_> = earlier.iter().map(fingerprint).collect();
    let fingerprints: Vec<_> = releases.iter().map(fingerprint).collect();
    let rendered = earlier.iter().filter(|it| it.is_rendered);
    let was_here: FxHashSet<_> = rendered.filter_map(|it| it.declared).collect();
    for (release, fingerprint) in releases.iter_mut().zip(fingerprints) {
        // The change has taken away a path that the same deployer found in this repository.
        if release
            .declared
            .is_some_and(|declared| was_here.contains(&declared))
        {
            for failure in release.failures.iter_mut().filter(|it| it.may_be_elsewhere) {
                failure.is_certain = true;
                failure.help = Some("the change removes or renames it; correct the path".into());
            }
        }
        release.touched = Some(!known.contains(&fingerprint));
    }
}

/// What a release is called: the object that deploys it, such as a HelmRelease, or else its folder.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Subject {
    pub kind: &'static str,
    /// Empty where nothing says.
    pub namespace: Str,
    pub name: Str,
}

impl Subject {
    pub(super) fn of_path(kind: &'static str, name: Str) -> Self {
        Self {
            kind,
            namespace: Str::default(),
            name,
        }
    }

    /// "HelmRelease/shop/cache".
    pub fn id(&self) -> String {
        let namespace = match self.namespace.as_str() {
            "" => "default",
            namespace => namespace,
        };
        format!("{}/{namespace}/{}", self.kind, self.name)
    }
}

/// "HelmRelease shop/cache".
impl fmt::Display for Subject {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let separator = if self.namespace.is_empty() { "" } else { "/" };
        write!(
            f,
            "{} {}{separator}{}",
            self.kind, self.namespace, self.name
        )
    }
}

/// Something that could not be followed or rendered.
#[derive(Clone)]
pub struct Unchecked {
    /// `None` for a kustomization or a chart that no object declares.
    pub subject: Option<Subject>,
    pub at: At,
    /// The URL of its chart, if that is remote.
    pub chart: Option<String>,
    /// Reads the same for all that have the same cause.
    pub cause: String,
    pub help: Option<String>,
    /// It fails for whoever deploys it too.
    pub is_certain: bool,
    /// It would be certain, were its missing path sure to be meant for this repository.
    pub(super) may_be_elsewhere: bool,
    /// The syntax error of a manifest, if that is all that there is to it.
    pub in_manifest: Option<Box<Problem>>,
}

impl Unchecked {
    pub(super) fn new(subject: impl Into<Option<Subject>>, at: &At, failure: Failure) -> Self {
        let failure = failure.in_this_checkout();
        Self {
            subject: subject.into(),
            chart: None,
            cause: failure.cause(),
            at: failure.at.map_or_else(|| at.clone(), |own| *own),
            help: failure.help,
            is_certain: failure.is_certain,
            may_be_elsewhere: failure.may_be_elsewhere,
            in_manifest: failure.in_manifest,
        }
    }
}
