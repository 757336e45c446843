//! A source of an Application that is a chart.

use super::application::Application;
use super::bad_pattern;
use super::source::AppSource;
use crate::paths;
use crate::render::failure::Failure;
use crate::render::helm::{ChartSource, Release, Values};
use crate::render::repositories::InRepository;
use crate::render::root::Root;
use crate::render::setting::Setting;
use crate::source::walk::Found;
use crate::text::Str;

/// Paths in one folder.
struct Named {
    folder: Found,
    paths: Vec<String>,
    other_revision: Option<Str>,
}

impl Application<'_> {
    /// Value files come first, then `valuesObject` or else `values`, then parameters. `place` is a local chart's.
    pub fn release(
        &self,
        chart: ChartSource,
        place: Option<&InRepository>,
        source: &AppSource,
    ) -> Result<Root, Failure> {
        let name = source.get("helm.releaseName").given();
        let namespace = source.get("helm.namespace").given();
        let mut release = Release::new(
            chart,
            name.unwrap_or(self.deployer.name.clone()),
            namespace.or(self.namespace.clone()),
        );
        release.is_only_templated = true;
        let unseen = self.add_value_files(&mut release, place, source)?;
        let mut inline = source.layers("helm.valuesObject");
        if !inline.iter().any(Setting::is_set) {
            inline = vec![source.get("helm.values")];
        }
        inline.retain(Setting::is_set);
        release.values.extend(inline.iter().map(Values::inline));
        self.add_parameters(&mut release, place, source)?;
        release.skips_schema =
            source.get("helm.skipSchemaValidation").is_true() || unseen.is_some();
        let api_versions = source.get("helm.apiVersions").items();
        release.api_versions = api_versions.iter().filter_map(Setting::given).collect();
        let mut root = self.deployer.release_root(release);
        root.unseen = unseen.or(root.unseen);
        Ok(root)
    }

    /// Returns what it could not read.
    fn add_value_files(
        &self,
        release: &mut Release,
        place: Option<&InRepository>,
        source: &AppSource,
    ) -> Result<Option<Str>, Failure> {
        let may_be_missing = source.get("helm.ignoreMissingValueFiles").is_true();
        let mut unseen = None;
        for name in source
            .get("helm.valueFiles")
            .items()
            .iter()
            .map(Setting::text)
        {
            let Some(named) = self.files_named(name, place, source)? else {
                if name != "values.yaml" {
                    unseen = Some(format!("the values in {name}").into());
                }
                continue;
            };
            for path in &named.paths {
                if named.folder.join(path).real.exists() || !may_be_missing {
                    let file = self.scope.context.repositories.open(&named.folder, path)?;
                    release.values.push(Values::file(&file)?);
                }
            }
            unseen = unseen.or(named.other_revision);
        }
        Ok(unseen)
    }

    fn add_parameters(
        &self,
        release: &mut Release,
        place: Option<&InRepository>,
        source: &AppSource,
    ) -> Result<(), Failure> {
        for parameter in source.get("helm.parameters").items() {
            let flag = if parameter.get("forceString").is_true() {
                "--set-string"
            } else {
                "--set"
            };
            let name = parameter.get("name").text();
            let value = parameter.get("value");
            let text = self.with_variables(value.spelling(), source);
            release
                .values
                .push(Values::set(flag, name, &text, &value.at));
        }
        for parameter in source.get("helm.fileParameters").items() {
            let [name, path] = ["name", "path"].map(|key| parameter.get(key).text());
            let Some(named) = self.files_named(path, place, source)? else {
                continue;
            };
            for path in &named.paths {
                let file = self.scope.context.repositories.open(&named.folder, path)?;
                release
                    .values
                    .extend(Values::from_file(name, &file, &parameter.at));
            }
        }
        Ok(())
    }

    /// What a name or a pattern stands for. `None` if that is in a remote chart or behind a URL.
    fn files_named(
        &self,
        name: &str,
        place: Option<&InRepository>,
        source: &AppSource,
    ) -> Result<Option<Named>, Failure> {
        let lent = name.strip_prefix('$').and_then(|rest| rest.split_once('/'));
        let lent = lent.filter(|(reference, _)| !reference.contains("ARGOCD_APP_"));
        let path = self.with_variables(lent.map_or(name, |(_, path)| path), source);
        let (folder, other_revision) = match (lent, place) {
            (Some((reference, _)), _) => match self.lender(reference, &path)? {
                Some(lender) => lender,
                None => return Ok(None),
            },
            (None, Some(place)) if path.starts_with('/') => (place.top.clone(), None),
            (None, Some(place)) if !path.contains("://") => (place.found.clone(), None),
            (None, _) => return Ok(None),
        };
        let path = path.trim_start_matches('/');
        let paths = if paths::is_pattern(path) {
            folder.matching(path).map_err(bad_pattern)?
        } else {
            vec![path.to_owned()]
        };
        Ok(Some(Named {
            folder,
            paths,
            other_revision,
        }))
    }

    /// The top of the source that has this `ref`, and its revision if that is not the checkout's.
    fn lender(&self, reference: &str, path: &str) -> Result<Option<(Found, Option<Str>)>, Failure> {
        let mut sources = self.sources.iter();
        let Some(lender) = sources.find(|source| source.get("ref").text() == reference) else {
            return Err(Failure::new(
                format!("no source has `ref: {reference}`"),
                "correct `valueFiles`",
            ));
        };
        let [url, revision] = ["repoURL", "targetRevision"].map(|key| lender.get(key).spelling());
        let repositories = &self.scope.context.repositories;
        let tops = repositories.tops(Some(url), &self.deployer.lineage.home)?;
        let top = tops.iter().find(|top| top.real.join(path).exists());
        Ok(top
            .or(tops.first())
            .map(|top| (top.clone(), self.scope.other_revision(revision, top))))
    }
}
