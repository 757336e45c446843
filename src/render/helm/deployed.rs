//! From `helm template`, which always installs and never asks a cluster, to what the deployer would render.

use super::sources::Sources;
use super::{Attempt, Package, Release, dependencies, unknowns};
use crate::render::context::Context;
use crate::render::failure::Failure;
use crate::render::files::parse_text;
use crate::source::document_ranges;
use crate::text::Str;

/// A release's output, in parts that each have what it was rendered without.
pub struct Deployed {
    pub parts: Vec<(String, Option<Str>)>,
    /// It names the dependencies whose objects are missing.
    pub failure: Option<Failure>,
}

impl Release {
    pub(super) fn as_deployed(&self, context: &Context) -> Result<Deployed, Failure> {
        let package = Package::of(&self.chart, context);
        let sources = Sources::of(&package);
        let reads_defaults = |name: &&Str| {
            sources.mention(&format!(".Values.{name}"))
                || sources.mention(&format!(".Values \"{name}\""))
        };
        let read_dependency = package.stand_ins.iter().find(reads_defaults);
        let output = match self.template(&package, Attempt::Install, context) {
            Ok(output) => self.as_upgraded(output, &package, &sources, context),
            Err(failure) => {
                let is_its_own = failure.at.is_some()
                    || read_dependency.is_none()
                        && failure.complains_of(&["execution error at", "parse error"]);
                if package.stand_ins.is_empty() || is_its_own || failure.help.is_some() {
                    return Err(failure);
                }
                return Err(dependencies::lacking(package.stand_ins));
            }
        };
        let (output, lacking) = dependencies::without_marks(output);
        let unseen = read_dependency.filter(|name| lacking.contains(name));
        let unseen =
            unseen.map(|name| format!("the default values of its dependency {name}").into());
        let lookups = sources.lookups();
        let mut parts = Vec::new();
        if self.is_only_templated || lookups.is_empty() {
            parts.push((output, unseen));
        } else {
            let (certain, doubtful) = unknowns::split_by_lookups(&output, &lookups);
            parts.push((certain, unseen));
            if !doubtful.is_empty() {
                parts.push((
                    doubtful,
                    Some("what its `lookup` finds in the cluster".into()),
                ));
            }
        }
        let failure = if lacking.is_empty() {
            None
        } else {
            let mut failure = dependencies::lacking(lacking);
            failure.message += ", so only the chart's own templates were checked";
            Some(failure)
        };
        Ok(Deployed { parts, failure })
    }

    /// A release that runs is upgraded, and what differs on each render must not count as a change to it.
    fn as_upgraded(
        &self,
        installed: String,
        package: &Package,
        sources: &Sources,
        context: &Context,
    ) -> String {
        if !(package.has_archive() || sources.may_vary()) || !self.runs(&installed, context) {
            return installed;
        }
        let render = |attempt| self.template(package, attempt, context).ok();
        // Many charts refuse an upgrade unless `lookup` finds their passwords.
        let upgraded = if self.is_only_templated {
            None
        } else {
            render(Attempt::Upgrade)
        };
        let (first, attempt) = match upgraded {
            Some(upgraded) if upgraded == installed => return installed,
            Some(upgraded) => (upgraded, Attempt::UpgradeAgain),
            None => (installed, Attempt::InstallAgain),
        };
        match render(attempt) {
            Some(second) if second != first => unknowns::with_differences_unknown(&first, &second),
            _ => first,
        }
    }

    /// Whether the cluster has any of the long-running workloads in this output.
    fn runs(&self, output: &str, context: &Context) -> bool {
        let running = &context.capabilities.controllers;
        if running.is_empty() {
            return false;
        }
        let documents = document_ranges(output)
            .into_iter()
            .map(|range| &output[range]);
        let mut workloads = documents
            .filter(|text| text.contains("apps/v1"))
            .flat_map(parse_text);
        workloads.any(|object| {
            let namespace = match object.str_at("metadata.namespace") {
                "" => self.namespace.as_deref().unwrap_or("default"),
                written => written,
            };
            let [kind, name] = ["kind", "metadata.name"].map(|key| object.str_at(key));
            running.contains(&[kind, namespace, name].map(Str::from))
        })
    }
}
