//! Runs `helm template` for a release.

mod api_versions;
mod chart;
mod complaint;
mod dependencies;
mod deployed;
pub mod go_template;
mod package;
mod remote;
mod schema;
mod sources;
mod template_trace;
mod unknowns;
mod values;
mod values_trace;

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Arc, OnceLock};

pub use chart::{Chart, MANIFEST};
pub use complaint::is_repeatable;
use deployed::Deployed;
pub use package::{ChartSource, Package};
pub use remote::Remote;
use schema::Reach;
use template_trace::Printed;
pub use values::Values;
use values_trace::Leaves;

use super::cache::Digest;
use super::context::Context;
use super::failure::Failure;
use super::kustomize::{self, Edits, Layer};
use super::root::Rendered;
use super::scratch::{Scratch, argument};
use super::stage::Stage;
use super::tool;
use crate::source::file::File;
use crate::source::{At, Place, Tracer};
use crate::text::Str;

/// What `helm template` calls a release by default.
pub const DEFAULT_RELEASE: &str = "release-name";

pub struct Release {
    pub chart: ChartSource,
    pub name: Str,
    pub namespace: Option<Str>,
    /// Later ones win.
    pub values: Vec<Values>,
    /// The chart's own `values.yaml` is left out, as under Flux's `valuesFiles`.
    pub drops_defaults: bool,
    pub skips_schema: bool,
    pub runs_tests: bool,
    /// Its deployer runs `helm template`, as Argo CD does. So it is never an upgrade, and `lookup` finds nothing.
    pub is_only_templated: bool,
    /// Nothing says that these are all the values that it is deployed with.
    pub has_guessed_values: bool,
    /// Served besides those that the cluster is known to serve.
    pub api_versions: Vec<Str>,
    pub post_renderers: Vec<Edits>,
}

/// Each is kept in the cache by itself.
#[derive(Clone, Copy, Hash)]
enum Attempt {
    Install,
    InstallAgain,
    Upgrade,
    UpgradeAgain,
}

impl Release {
    pub fn new(chart: ChartSource, name: Str, namespace: Option<Str>) -> Self {
        Self {
            chart,
            name,
            namespace,
            values: Vec::new(),
            drops_defaults: false,
            skips_schema: false,
            runs_tests: false,
            is_only_templated: false,
            has_guessed_values: false,
            api_versions: Vec::new(),
            post_renderers: Vec::new(),
        }
    }

    /// `root` is what a finding points at when nothing nearer is known, and `unseen` what else may change the output.
    pub fn render(
        self: &Arc<Self>,
        root: &At,
        unseen: Option<Str>,
        context: &Context,
    ) -> Result<Rendered, Failure> {
        let Deployed { mut parts, failure } = self.as_deployed(context)?;
        // A post-renderer's patch fails without its object, so it gets all the parts at once.
        if !self.post_renderers.is_empty() {
            let unseen = parts.iter().find_map(|(_, unseen)| unseen.clone());
            parts = vec![(parts.into_iter().map(|(text, _)| text).collect(), unseen)];
        }
        let mut outputs = Vec::new();
        for (text, lacks) in parts {
            let output = self.post_rendered(text, root, unseen.clone().or(lacks), context);
            outputs.push(output.map_err(|own| failure.clone().unwrap_or(own))?);
        }
        Ok(Rendered { outputs, failure })
    }

    fn post_rendered(
        self: &Arc<Self>,
        text: String,
        root: &At,
        unseen: Option<Str>,
        context: &Context,
    ) -> Result<Arc<File>, Failure> {
        let own_chart = self
            .chart
            .folder()
            .filter(|chart| context.repositories.holds(&chart.folder.real))
            .cloned();
        let tracer = ReleaseTracer {
            root: root.clone(),
            release: self.clone(),
            own_chart,
            unseen: unseen.clone(),
            leaves: OnceLock::new(),
        };
        let mut output = Arc::new(File::rendered(tracer, text));
        for edits in &self.post_renderers {
            if !output.text.trim().is_empty() {
                let layer = Arc::new(Layer::over(output, edits, root.clone()));
                output = kustomize::build(&layer, root, unseen.clone(), context)?;
            }
        }
        Ok(output)
    }

    fn template(
        &self,
        package: &Package,
        attempt: Attempt,
        context: &Context,
    ) -> Result<String, Failure> {
        let mut stage = Stage::default();
        // Values that do not parse are at fault even if the chart cannot be had.
        let chart = package
            .put_on(&mut stage, self.drops_defaults, context)
            .map_err(|failure| complaint::of_values(self).unwrap_or(failure))?;
        let mut values_files = Vec::new();
        for text in self.values.iter().filter_map(Values::file_text) {
            let name = PathBuf::from(format!("values-{}.yaml", values_files.len() + 1));
            stage.add_text(name.clone(), text.into());
            values_files.push(name);
        }
        let mut flags = self.flags(package, context);
        let upgrades = match attempt {
            Attempt::Install | Attempt::InstallAgain => 0,
            Attempt::Upgrade => 1,
            Attempt::UpgradeAgain => 2,
        };
        if upgrades > 0 {
            flags.push("--is-upgrade".into());
            for (name, text) in sources::with_later_revision(package, upgrades) {
                stage.add_text(name, text);
            }
        }
        let version = context.version_of("helm", &["version", "--short"]);
        let key = version.map(|version| ("helm", version, &self.name, &flags, attempt));
        let rendered = stage.render(key, Path::new(""), context, |scratch| {
            let mut helm = command(scratch, context);
            helm.arg("template").args(&flags);
            for name in &values_files {
                helm.arg("--values")
                    .arg(as_csv_field(&scratch.path().join(name)));
            }
            helm.args(["--", &self.name])
                .arg(argument(&scratch.path().join(&chart)));
            run(&mut helm, context)
                .map_err(|failure| failure.hiding(complaint::private_values(self, package)))
        });
        rendered.map_err(|failure| {
            complaint::explained(self.with_values_named(failure), self, package, context)
        })
    }

    /// Stands for all that it is rendered from but its files.
    pub fn settings(&self, package: &Package) -> Digest {
        let values: Vec<_> = self
            .values
            .iter()
            .map(|it| (it.file_text(), it.flag()))
            .collect();
        Digest::of((&self.name, &self.namespace, values, &package.remotes))
    }

    /// A variable that stayed unknown is a string, whatever the chart expects there.
    fn has_placeholders(&self) -> bool {
        let flags = self
            .values
            .iter()
            .filter_map(Values::flag)
            .map(String::as_str);
        let mut texts = self
            .values
            .iter()
            .filter_map(Values::file_text)
            .chain(flags);
        texts.any(|text| text.contains("${"))
    }

    fn flags(&self, package: &Package, context: &Context) -> Vec<String> {
        let Context {
            options,
            capabilities,
            ..
        } = context;
        let namespace = self.namespace.as_deref().unwrap_or("default");
        let mut flags = vec![format!("--namespace={namespace}")];
        if !self.runs_tests {
            flags.push("--skip-tests".into());
        }
        match (&capabilities.git_version, capabilities.version) {
            (Some(whole), _) => flags.push(format!("--kube-version={whole}")),
            // Charts ask for a least patch release, which an unknown one must not fail.
            (None, Some(minor)) => flags.push(format!("--kube-version={minor}.99")),
            (None, None) => {}
        }
        let added = capabilities
            .api_versions
            .iter()
            .chain(&self.api_versions)
            .map(ToString::to_string);
        flags.extend(
            api_versions::built_in(capabilities.version)
                .chain(added)
                .map(|it| format!("--api-versions={it}")),
        );
        let permitted = if options.allow_network {
            Reach::Network
        } else {
            Reach::Nothing
        };
        if self.skips_schema || package.schema() > permitted || self.has_placeholders() {
            flags.push("--skip-schema-validation".into());
        }
        flags.extend(self.values.iter().filter_map(Values::flag).cloned());
        flags
    }

    /// Helm names the copy of the values that it could not read.
    fn with_values_named(&self, mut failure: Failure) -> Failure {
        for (index, values) in self
            .values
            .iter()
            .filter(|values| values.file_text().is_some())
            .enumerate()
        {
            failure.message = failure.message.replace(
                &format!("values-{}.yaml", index + 1),
                values.at.origin.file(),
            );
        }
        failure
    }
}

fn command(scratch: &Scratch, context: &Context) -> Command {
    let mut helm = scratch.command("helm");
    if !context.options.allow_plugins {
        helm.env("HELM_NO_PLUGINS", "1");
    }
    helm
}

fn run(helm: &mut Command, context: &Context) -> Result<String, Failure> {
    match tool::run(helm, context.options.render_timeout) {
        Ok(output) => output.ok_or_else(|| Failure::not_installed("helm")),
        Err(failure)
            if failure
                .message
                .contains("unknown flag: --skip-schema-validation") =>
        {
            Err(Failure::new(
                "this helm cannot be kept from fetching schemas",
                "install helm 3.16 or later",
            ))
        }
        Err(failure) => Err(failure),
    }
}

/// Helm splits the argument of `--values` at commas.
fn as_csv_field(path: &Path) -> String {
    format!("\"{}\"", path.to_string_lossy().replace('"', "\"\""))
}

struct ReleaseTracer {
    root: At,
    release: Arc<Release>,
    /// A finding points into a chart only where that is the user's to change.
    own_chart: Option<Arc<Chart>>,
    unseen: Option<Str>,
    leaves: OnceLock<Leaves>,
}

impl ReleaseTracer {
    fn printed(&self, at: &At) -> Option<Printed> {
        Printed::of(at, |source| self.release.chart.folder()?.template(source))
    }
}

impl Tracer for ReleaseTracer {
    fn root(&self) -> &At {
        &self.root
    }

    fn written_at(&self, at: &At) -> Vec<At> {
        let leaves = self.leaves.get_or_init(|| {
            let defaults = self.own_chart.as_ref().and_then(|chart| chart.defaults());
            Leaves::of(
                if self.release.drops_defaults {
                    None
                } else {
                    defaults.as_ref()
                },
                &self.release.values,
            )
        });
        Vec::from_iter(leaves.source_of(at, self.printed(at).as_ref()))
    }

    fn template_line(&self, at: &At) -> Option<Place> {
        self.own_chart.as_ref()?;
        Some(self.printed(at)?.place())
    }

    fn unseen(&self) -> Option<&str> {
        self.unseen.as_deref()
    }
}
