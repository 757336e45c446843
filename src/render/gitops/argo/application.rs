//! An Argo CD Application. Each of its sources is a chart, a kustomization or a folder of manifests.

use std::sync::Arc;

use globset::Glob;

use super::bad_pattern;
use super::source::AppSource;
use crate::paths;
use crate::render::failure::Failure;
use crate::render::files::first_document;
use crate::render::gitops::deployer::{Deployer, Scope, Step};
use crate::render::helm::{MANIFEST, Remote};
use crate::render::repositories::InRepository;
use crate::render::root::{Root, Source};
use crate::render::setting::Setting;
use crate::source::file::File;
use crate::source::walk::Found;
use crate::source::{Data, Document, documents};
use crate::text::Str;

const PIPE_IT: &str = "render it with its own tool, and pipe the manifests to `afflint -`";
const OPT_OUT: &str = "+argocd:skip-file-rendering";

pub(super) struct Application<'a> {
    pub deployer: &'a Deployer,
    pub scope: &'a Scope<'a>,
    pub sources: Vec<Setting<'a>>,
    pub namespace: Option<Str>,
}

pub fn steps(deployer: &Deployer, scope: &Scope) -> Result<Vec<Step>, Failure> {
    let spec = deployer.spec();
    let mut sources = spec.get("sources").items();
    if sources.is_empty() {
        let single = ["sourceHydrator.drySource", "source"].map(|key| spec.get(key));
        sources.extend(single.into_iter().find(Setting::is_set));
    }
    if sources.is_empty() {
        return Err(Failure::new("it has no source", "give it `spec.source`"));
    }
    let application = Application {
        deployer,
        scope,
        sources,
        namespace: spec.get("destination.namespace").given(),
    };
    // The sources are one release, and so share one policy.
    let policy = Arc::new(deployer.policy());
    let mut steps = Vec::new();
    for source in &application.sources {
        let only_lends_files = source.get("ref").is_set()
            && !source.get("path").is_set()
            && !source.get("chart").is_set();
        if only_lends_files {
            continue;
        }
        steps.push(match application.root(source) {
            Ok(mut root) => {
                root.unit.policy = Some(policy.clone());
                Step::Render(root)
            }
            Err(failure) => deployer.unchecked(failure),
        });
    }
    Ok(steps)
}

impl Application<'_> {
    fn root(&self, written: &Setting) -> Result<Root, Failure> {
        let [url, chart, path, revision] =
            ["repoURL", "chart", "path", "targetRevision"].map(|key| written.get(key).spelling());
        let mut source = AppSource {
            written: written.clone(),
            overrides: Vec::new(),
        };
        refuse_plugin(&source)?;
        if !chart.is_empty() || (url.starts_with("oci://") && matches!(path, "" | ".")) {
            let is_whole = url.starts_with("oci://") && url.ends_with(&format!("/{chart}"));
            let remote = Remote::new(url, if is_whole { "" } else { chart }, revision);
            let chart = self.scope.remote_chart(remote)?;
            let place = chart.folder().map(|it| InRepository {
                top: it.folder.clone(),
                found: it.folder.clone(),
            });
            return self.release(chart, place.as_ref(), &source);
        }
        let repositories = &self.scope.context.repositories;
        let place = repositories
            .find(Some(url), path, &self.deployer.lineage.home)?
            .folder()?;
        let overrides = self.override_files(&place.found)?;
        source.overrides = overrides.iter().map(Setting::of).collect();
        refuse_plugin(&source)?;
        let mut root = self.root_in(&place, &source)?;
        let files = overrides
            .iter()
            .filter_map(|it| it.origin.source().real.clone());
        root.settings_files = files.collect();
        if let Some(unseen) = self.scope.other_revision(revision, &place.found) {
            root.unseen = Some(unseen);
        }
        Ok(root)
    }

    fn override_files(&self, folder: &Found) -> Result<Vec<Document>, Failure> {
        let own = format!(".argocd-source-{}.yaml", self.deployer.name);
        let mut overrides = Vec::new();
        for name in [".argocd-source.yaml", &own] {
            if folder.join(name).real.is_file() {
                let file = self.scope.context.repositories.open(folder, name)?;
                let document = first_document(&file);
                let problems = documents::syntax_problems(document.origin.source());
                if let Some(problem) = problems.into_iter().next() {
                    return Err(problem.into());
                }
                if !matches!(document.value.data, Data::Map(_) | Data::Null) {
                    let message = format!("{} is not a mapping", file.name());
                    return Err(Failure::certain(
                        message,
                        "write it as a part of `spec.source`",
                    ));
                }
                overrides.push(document);
            }
        }
        Ok(overrides)
    }

    /// The tool is the one that the source has settings for, or else the one whose file the folder holds.
    fn root_in(&self, place: &InRepository, source: &AppSource) -> Result<Root, Failure> {
        let folder = &place.found;
        let has_kustomization = self.scope.all_roots.layer(folder).is_some();
        let mut named = vec!["kustomize", "helm", "directory"];
        named.retain(|tool| source.names(tool));
        let tool = match named[..] {
            [] if has_kustomization => "kustomize",
            [] if folder.real.join(MANIFEST).is_file() => "helm",
            [] => "directory",
            [tool] => tool,
            [first, second, ..] => {
                return Err(Failure::new(
                    format!("its source has both `{first}` and `{second}`, which Argo CD refuses"),
                    "remove one of them",
                ));
            }
        };
        match tool {
            "helm" => self.release(self.scope.local_chart(folder)?, Some(place), source),
            "kustomize" if has_kustomization => self.kustomization(folder, source),
            "kustomize" => Err(Failure::new(
                format!("{} has no kustomization", folder.name()),
                "correct the path, or remove `kustomize` from the source",
            )),
            _ => self.directory(folder, source),
        }
    }

    fn directory(&self, folder: &Found, source: &AppSource) -> Result<Root, Failure> {
        let matcher = |key| match source.get(key).given() {
            Some(pattern) => Glob::new(&pattern).map(|glob| Some(glob.compile_matcher())),
            None => Ok(None),
        };
        let include = matcher("directory.include").map_err(bad_pattern)?;
        let exclude = matcher("directory.exclude").map_err(bad_pattern)?;
        let recurses = source.get("directory.recurse").is_true();
        let is_applied = |name: &str| {
            (recurses || !name.contains('/'))
                && include.as_ref().is_none_or(|it| it.is_match(name))
                && !exclude.as_ref().is_some_and(|it| it.is_match(name))
        };
        let jsonnet = paths::matching(&folder.real, "**/*.jsonnet").unwrap_or_default();
        if jsonnet.iter().any(|name| is_applied(name)) {
            return Err(Failure::new("it is written in Jsonnet", PIPE_IT));
        }
        let mut files = self.scope.context.files_at(folder);
        files.retain(|file| is_applied(&paths::portable(&file.path, &folder.path.join("."))));
        files.retain(|file| !File::open(file).is_ok_and(|file| file.text.contains(OPT_OUT)));
        Ok(self.deployer.root(
            Source::Files(files),
            &self.deployer.at,
            self.deployer.unit(self.namespace.clone()),
        ))
    }
}

fn refuse_plugin(source: &AppSource) -> Result<(), Failure> {
    if source.get("plugin").value.is_null() {
        return Ok(());
    }
    Err(Failure::new("a plugin of Argo CD renders it", PIPE_IT))
}
