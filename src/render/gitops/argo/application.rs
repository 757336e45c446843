//! An Argo CD Application. Each of its sources is a chart, a kustomization or a folder of manifests.

use globset::Glob;
use serde_json::json;

use super::bad_pattern;
use crate::paths;
use crate::render::gitops::deployer::{Deployer, Scope, Step};
use crate::render::helm::{ChartSource, MANIFEST, Release, Remote, Values};
use crate::render::kustomize::Edits;
use crate::render::repositories::InRepository;
use crate::render::root::{Root, Source};
use crate::render::setting::Setting;
use crate::render::tool::Failure;
use crate::source::file::File;
use crate::source::walk::Found;
use crate::text::Str;

const PIPE_IT: &str = "render it with its own tool, and pipe the manifests to `afflint -`";
const OPT_OUT: &str = "+argocd:skip-file-rendering";

struct Application<'a> {
    deployer: &'a Deployer,
    scope: &'a Scope<'a>,
    sources: Vec<Setting<'a>>,
    namespace: Option<Str>,
}

pub fn steps(deployer: &Deployer, scope: &Scope) -> Result<Vec<Step>, Failure> {
    let spec = deployer.spec();
    let mut sources = spec.get("sources").items();
    if sources.is_empty() {
        sources.extend(
            ["sourceHydrator.drySource", "source"]
                .map(|key| spec.get(key))
                .into_iter()
                .find(Setting::is_set),
        );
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
    // A source that has only a `ref` lends its files to the others.
    let rendered = application.sources.iter().filter(|it| {
        !it.get("ref").is_set() || it.get("path").is_set() || it.get("chart").is_set()
    });
    Ok(rendered
        .map(|source| {
            application
                .root(source)
                .map_or_else(|failure| deployer.unchecked(failure), Step::Render)
        })
        .collect())
}

impl Application<'_> {
    fn root(&self, source: &Setting) -> Result<Root, Failure> {
        let [url, chart, path, version] =
            ["repoURL", "chart", "path", "targetRevision"].map(|key| source.get(key).spelling());
        if source
            .value
            .get("plugin")
            .is_some_and(|plugin| !plugin.is_null())
        {
            return Err(Failure::new("a plugin of Argo CD renders it", PIPE_IT));
        }
        if !chart.is_empty() || (url.starts_with("oci://") && matches!(path, "" | ".")) {
            let is_whole = url.starts_with("oci://") && url.ends_with(&format!("/{chart}"));
            let chart = self.scope.remote_chart(Remote::new(
                url,
                if is_whole { "" } else { chart },
                version,
            ))?;
            let place = chart.folder().map(|it| InRepository {
                top: it.folder.clone(),
                found: it.folder.clone(),
            });
            return self.release(chart, place.as_ref(), &source.get("helm"));
        }
        let place = self
            .scope
            .context
            .repositories
            .find(Some(url), path, &self.deployer.lineage.home)?
            .folder()?;
        let is_directory = source.get("directory").is_set();
        let is_kustomization = self.scope.plan.layer(&place.found).is_some();
        let is_chart = place.found.real.join(MANIFEST).is_file()
            && !(is_kustomization && source.get("kustomize").is_set());
        if is_chart && !is_directory {
            self.release(
                self.scope.local_chart(&place.found)?,
                Some(&place),
                &source.get("helm"),
            )
        } else if is_kustomization && !source.get("directory.recurse").is_true() {
            self.kustomization(&place.found, &source.get("kustomize"))
        } else {
            self.directory(&place.found, &source.get("directory"))
        }
    }

    /// Value files come first, then `valuesObject` or else `values`, then parameters. `place` is a local chart's.
    fn release(
        &self,
        chart: ChartSource,
        place: Option<&InRepository>,
        helm: &Setting,
    ) -> Result<Root, Failure> {
        let name = helm
            .get("releaseName")
            .given()
            .unwrap_or(self.deployer.name.clone());
        let mut release = Release::new(
            chart,
            name,
            helm.get("namespace").given().or(self.namespace.clone()),
        );
        let (repositories, mut unseen) = (&self.scope.context.repositories, None);
        for file in helm.get("valueFiles").items() {
            let name = self.with_variables(file.text());
            let Some((folder, paths)) = self.files_named(&name, place)? else {
                if name != "values.yaml" {
                    unseen = Some(format!("the values in {name}").into());
                }
                continue;
            };
            for path in paths {
                if folder.join(&path).real.exists()
                    || !helm.get("ignoreMissingValueFiles").is_true()
                {
                    release
                        .values
                        .push(Values::file(&repositories.open(&folder, &path)?)?);
                }
            }
        }
        release.values.extend(
            ["valuesObject", "values"]
                .map(|key| helm.get(key))
                .iter()
                .find(|it| it.is_set())
                .map(Values::inline),
        );
        for parameter in helm.get("parameters").items() {
            let flag = if parameter.get("forceString").is_true() {
                "--set-string"
            } else {
                "--set"
            };
            let value = parameter.get("value");
            release.values.push(Values::set(
                flag,
                parameter.get("name").text(),
                &self.with_variables(value.spelling()),
                &value.at,
            ));
        }
        for parameter in helm.get("fileParameters").items() {
            let Some((folder, paths)) = self.files_named(parameter.get("path").text(), place)?
            else {
                continue;
            };
            for path in paths {
                let file = repositories.open(&folder, &path)?;
                release.values.extend(Values::from_file(
                    parameter.get("name").text(),
                    &file,
                    &parameter.at,
                ));
            }
        }
        release.skips_schema = helm.get("skipSchemaValidation").is_true() || unseen.is_some();
        release.api_versions = helm
            .get("apiVersions")
            .items()
            .iter()
            .filter_map(Setting::given)
            .collect();
        let root = self.deployer.release_root(release);
        Ok(Root {
            unseen: unseen.or(root.unseen.clone()),
            ..root
        })
    }

    /// A folder, and the paths in it that a name or a pattern stands for. `None` if they are in a remote chart or behind a URL.
    fn files_named(
        &self,
        name: &str,
        place: Option<&InRepository>,
    ) -> Result<Option<(Found, Vec<String>)>, Failure> {
        let repositories = &self.scope.context.repositories;
        let (folder, path) = if let Some((reference, path)) =
            name.strip_prefix('$').and_then(|rest| rest.split_once('/'))
        {
            let Some(lender) = self
                .sources
                .iter()
                .find(|source| source.get("ref").text() == reference)
            else {
                return Err(Failure::new(
                    format!("no source has `ref: {reference}`"),
                    "correct `valueFiles`",
                ));
            };
            let tops = repositories.tops(
                Some(lender.get("repoURL").text()),
                &self.deployer.lineage.home,
            )?;
            let Some(top) = tops
                .iter()
                .find(|top| top.real.join(path).exists())
                .or(tops.first())
            else {
                return Ok(None);
            };
            (top.clone(), path)
        } else {
            match (place, name.strip_prefix('/')) {
                (Some(place), _) if !name.contains("://") && !name.starts_with('/') => {
                    (place.found.clone(), name)
                }
                (Some(place), Some(path)) => (place.top.clone(), path),
                _ => return Ok(None),
            }
        };
        let names = if paths::is_pattern(path) {
            paths::matching(&folder.real, path).map_err(bad_pattern)?
        } else {
            vec![path.to_owned()]
        };
        Ok(Some((folder, names)))
    }

    /// Those of Argo CD's build environment that a checkout can know.
    fn with_variables(&self, text: &str) -> String {
        let namespace = self.namespace.clone().unwrap_or_default();
        let mut text = text.to_owned();
        for (name, value) in [
            ("ARGOCD_APP_NAMESPACE", &namespace),
            ("ARGOCD_APP_NAME", &self.deployer.name),
        ] {
            text = text
                .replace(&format!("${{{name}}}"), value)
                .replace(&format!("${name}"), value);
        }
        text
    }

    /// Argo CD runs `kustomize edit` on the folder's own kustomization.
    fn kustomization(&self, folder: &Found, options: &Setting) -> Result<Root, Failure> {
        let mut edits = Edits::default();
        for key in ["namePrefix", "nameSuffix", "namespace"] {
            edits.set(key, &options.get(key));
        }
        for image in options.get("images").items() {
            edits.append("images", image_edit(image.text()), &image.at);
        }
        for entry in options.get("replicas").items() {
            let count: Option<u64> = entry.get("count").spelling().parse().ok();
            edits.append(
                "replicas",
                json!({"name": entry.get("name").text(), "count": count}),
                &entry.at,
            );
        }
        let labels = options.get("commonLabels");
        if !options.get("labelWithoutSelector").is_true() {
            edits.insert_all("commonLabels", &labels);
        } else if labels.is_set() {
            let templates = options.get("labelIncludeTemplates").is_true();
            edits.append(
                "labels",
                json!({"pairs": labels.json(), "includeTemplates": templates}),
                &labels.at,
            );
        }
        edits.insert_all("commonAnnotations", &options.get("commonAnnotations"));
        edits.append_all("patches", &options.get("patches"));
        for component in options.get("components").items() {
            if folder.join(component.text()).real.exists()
                || !options.get("ignoreMissingComponents").is_true()
            {
                self.scope
                    .context
                    .repositories
                    .open(folder, component.text())?;
                edits.append("components", component.json(), &component.at);
            }
        }
        let layer = self.scope.plan.edited_layer(folder, &edits, &options.at);
        let at = if edits.is_empty() {
            layer.at.clone()
        } else {
            options.at.clone()
        };
        Ok(self.deployer.root(
            Source::Kustomization(layer),
            &at,
            self.deployer.unit(self.namespace.clone()),
        ))
    }

    fn directory(&self, folder: &Found, options: &Setting) -> Result<Root, Failure> {
        let matcher = |key| {
            options
                .get(key)
                .given()
                .map(|pattern| Glob::new(&pattern).map(|glob| glob.compile_matcher()))
                .transpose()
        };
        let (include, exclude) = (
            matcher("include").map_err(bad_pattern)?,
            matcher("exclude").map_err(bad_pattern)?,
        );
        let is_applied = |name: &str| {
            let is_within_reach = options.get("recurse").is_true() || !name.contains('/');
            is_within_reach
                && include.as_ref().is_none_or(|it| it.is_match(name))
                && !exclude.as_ref().is_some_and(|it| it.is_match(name))
        };
        if paths::matching(&folder.real, "**/*.jsonnet")
            .unwrap_or_default()
            .iter()
            .any(|name| is_applied(name))
        {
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

/// `[old=]name[:tag][@digest]`, as `kustomize edit set image` takes it.
fn image_edit(text: &str) -> serde_json::Value {
    let (old, new) = text
        .split_once('=')
        .map_or((None, text), |(old, new)| (Some(old), new));
    let (new, digest) = new.split_once('@').unwrap_or((new, ""));
    let (name, tag) = new
        .rsplit_once(':')
        .filter(|(_, tag)| !tag.contains('/'))
        .unwrap_or((new, ""));
    json!({"name": old.unwrap_or(name), "newName": name, "newTag": tag, "digest": digest})
}
