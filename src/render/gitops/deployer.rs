//! An object that has a controller deploy something, and what following it leads to.

use std::path::PathBuf;
use std::sync::{Arc, LazyLock};

use regex::Regex;

use super::inventory::{Inventory, Object, Reference};
use super::{argo, flux};
use crate::model::{ApplyMethod, ApplyRules, Mark, ObjectHead, ReleasePolicy, Tool, read};
use crate::render::cache::Digest;
use crate::render::context::Context;
use crate::render::failure::Failure;
use crate::render::files::first_document;
use crate::render::helm::{ChartSource, Release, Remote};
use crate::render::root::{Root, Source};
use crate::render::roots::Roots;
use crate::render::setting::Setting;
use crate::render::{ArgoCluster, Subject, Unchecked, UnitSource};
use crate::source::walk::Found;
use crate::source::{At, Field, Value};
use crate::text::Str;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Kind {
    FluxKustomization,
    HelmRelease,
    ResourceSet,
    HelmOperatorRelease,
    Application,
    ApplicationSet,
    K3sHelmChart,
    Helmfile,
}

/// Each kind of object with its API group and its name.
pub(super) const KINDS: [(Kind, &str, &str); 7] = [
    (
        Kind::FluxKustomization,
        "kustomize.toolkit.fluxcd.io",
        "Kustomization",
    ),
    (Kind::HelmRelease, "helm.toolkit.fluxcd.io", "HelmRelease"),
    (Kind::ResourceSet, "fluxcd.controlplane.io", "ResourceSet"),
    (Kind::HelmOperatorRelease, "helm.fluxcd.io", "HelmRelease"),
    (Kind::Application, "argoproj.io", "Application"),
    (Kind::ApplicationSet, "argoproj.io", "ApplicationSet"),
    (Kind::K3sHelmChart, "helm.cattle.io", "HelmChart"),
];

impl Kind {
    pub fn of(group: &str, name: &str) -> Option<Self> {
        KINDS
            .iter()
            .find(|row| row.2 == name && row.1 == group)
            .map(|row| row.0)
    }

    fn name(self) -> &'static str {
        KINDS
            .iter()
            .find(|row| row.0 == self)
            .map_or("helmfile", |row| row.2)
    }
}

#[derive(Clone)]
pub struct Deployer {
    pub(super) kind: Kind,
    /// Empty where nothing says.
    pub(super) namespace: Str,
    pub(super) name: Str,
    pub(super) object: Value,
    pub(super) at: At,
    pub lineage: Lineage,
}

/// What an object takes over from those that deployed it.
#[derive(Clone)]
pub struct Lineage {
    /// The file or folder at which its tree starts.
    pub home: Found,
    /// `None` for the cluster in which the tree's controller runs.
    pub cluster: Option<Str>,
    pub unseen: Option<Str>,
    /// That of the release which it is a part of.
    pub policy: Option<Arc<ReleasePolicy>>,
    /// The identities of those that led to it, outermost first.
    pub ancestors: Vec<Digest>,
}

impl Lineage {
    pub fn starting_at(home: &Found) -> Self {
        Self {
            home: home.clone(),
            cluster: None,
            unseen: None,
            policy: None,
            ancestors: Vec::new(),
        }
    }
}

pub enum Step {
    Render(Root),
    Follow(Deployer),
    /// This file is judged through the deployer, and so not by itself.
    Cover(PathBuf),
    Unchecked(Unchecked),
}

/// All that a deployer can see.
pub struct Scope<'a> {
    pub context: &'a Context<'a>,
    pub all_roots: &'a Roots,
    /// What its own tree holds.
    pub tree: &'a Inventory,
    /// What the files of the walk hold, whichever tree they belong to.
    pub repository: &'a Inventory,
}

impl Scope<'_> {
    /// Says so if the files at `place` stand in for a tag or a commit of this repository.
    /// A branch may be the one that the change is merged into.
    pub(super) fn other_revision(&self, revision: &str, place: &Found) -> Option<Str> {
        if !is_tag_or_commit(revision) || !self.context.repositories.holds(&place.real) {
            return None;
        }
        let revision = revision.trim_start_matches("refs/tags/");
        Some(format!("revision {revision} of the repository, which is what it deploys").into())
    }

    pub(super) fn find(&self, reference: &Reference, deployer: &Deployer) -> Option<&Object> {
        // Settings elsewhere in the repository may be another cluster's, unless there is no tree to say so.
        let is_loose_release =
            deployer.kind == Kind::HelmRelease && deployer.lineage.ancestors.is_empty();
        let elsewhere = || {
            self.repository
                .find(reference)
                .filter(|object| is_loose_release || !object.holds_data())
        };
        self.tree.find(reference).or_else(elsewhere)
    }

    pub(super) fn local_chart(&self, found: &Found) -> Result<ChartSource, Failure> {
        ChartSource::at(found, |folder| self.all_roots.chart(folder))
    }

    pub(super) fn remote_chart(&self, remote: Remote) -> Result<ChartSource, Failure> {
        ChartSource::of(remote, |folder| self.all_roots.chart(folder), self.context)
    }
}

fn is_tag_or_commit(revision: &str) -> bool {
    static PINNED: LazyLock<Regex> = LazyLock::new(|| {
        let forms = r"^refs/tags/|^[0-9a-f]{7,64}$|^v?\d+(\.|$)|^[<>=~^*]|\d\.\d+\.\d";
        Regex::new(forms).expect("the pattern is valid")
    });
    PINNED.is_match(revision)
}

impl Deployer {
    pub fn of(object: &Object, lineage: &Lineage, context: &Context) -> Option<Self> {
        let Object {
            namespace,
            name,
            origin,
            ..
        } = object.clone();
        let kind = object.deploys?;
        let deployer = Self {
            kind,
            namespace,
            name,
            object: origin.value(),
            at: origin.at(Field::default()),
            lineage: lineage.clone(),
        };
        Some(deployer.with_destination(&context.options.argo_clusters))
    }

    pub fn of_helmfile(file: &Found, context: &Context) -> Self {
        let at = first_document(file).origin.at(Field::default());
        let lineage = Lineage::starting_at(file);
        Self {
            kind: Kind::Helmfile,
            namespace: Str::default(),
            name: context.name_of(&file.real),
            object: Value::default(),
            at,
            lineage,
        }
    }

    /// Notes the cluster that it names, if it names one. One that the config lists goes by its name.
    pub fn with_destination(mut self, clusters: &[ArgoCluster]) -> Self {
        let keys = [
            "destination.name",
            "destination.server",
            "kubeConfig.secretRef.name",
            "kubeConfig.configMapRef.name",
        ];
        let Some(named) = keys.iter().find_map(|key| self.spec().get(key).given()) else {
            return self;
        };
        match clusters.iter().find(|cluster| cluster.is_called(&named)) {
            Some(cluster) if argo::is_local(&cluster.server) => {}
            Some(cluster) => self.lineage.cluster = Some(cluster.name.clone()),
            None if argo::is_local(&named) => {}
            None => self.lineage.cluster = Some(named),
        }
        self
    }

    pub(super) fn setting(&self) -> Setting<'_> {
        Setting {
            value: &self.object,
            at: self.at.clone(),
        }
    }

    pub(super) fn spec(&self) -> Setting<'_> {
        self.setting().get("spec")
    }

    pub fn subject(&self) -> Subject {
        Subject {
            kind: self.kind.name(),
            namespace: self.namespace.clone(),
            name: self.name.clone(),
        }
    }

    /// A controller that manages itself meets an object of its own identity in what it deploys, patched or not.
    pub fn identity(&self) -> Digest {
        Digest::of((self.subject(), &self.lineage.cluster, self.named_paths()))
    }

    /// Two deployers with one digest deploy the same.
    pub fn digest(&self) -> Digest {
        Digest::of((
            self.subject(),
            &self.lineage.cluster,
            self.spec().json().to_string(),
        ))
    }

    /// Whether what it deploys may hold objects that others wait for.
    pub fn may_supply_others(&self) -> bool {
        matches!(self.kind, Kind::FluxKustomization | Kind::ResourceSet)
    }

    /// The objects that it needs, and that another part of its tree may yet yield.
    pub fn references(&self) -> Vec<Reference> {
        let spec = self.spec();
        let single = ["sourceRef", "chartRef", "chart.spec.sourceRef"].map(|key| spec.get(key));
        let listed = ["valuesFrom", "postBuild.substituteFrom"]
            .into_iter()
            .flat_map(|key| spec.get(key).items());
        single
            .into_iter()
            .chain(listed)
            .filter(Setting::is_set)
            .map(|it| Reference::of(&it, &self.namespace))
            .collect()
    }

    fn named_paths(&self) -> Vec<&str> {
        let spec = self.spec();
        let spec = if self.kind == Kind::ApplicationSet {
            spec.get("template.spec")
        } else {
            spec
        };
        let sources = spec
            .get("sources")
            .items()
            .into_iter()
            .chain([spec.get("source"), spec.clone()]);
        let paths = sources
            .map(|source| source.get("path"))
            .chain([spec.get("chart.spec.chart")]);
        paths
            .filter(Setting::is_set)
            .map(|path| path.text())
            .collect()
    }

    /// The folders of this repository that it names, as far as its own text tells.
    pub fn named_folders(&self, context: &Context) -> Vec<PathBuf> {
        let found = self
            .named_paths()
            .into_iter()
            .flat_map(|path| context.repositories.find(None, path, &self.lineage.home));
        found.map(|it| it.found.real).collect()
    }

    pub fn unchecked(&self, failure: Failure) -> Step {
        Step::Unchecked(Unchecked::new(self.subject(), &self.at, failure))
    }

    /// The unit of what it deploys. `namespace` is for the objects that name none.
    pub(super) fn unit(&self, namespace: Option<Str>) -> UnitSource {
        let Lineage { home, cluster, .. } = &self.lineage;
        let root = Some(home.shown().join(self.subject().id()));
        UnitSource {
            root,
            cluster: cluster.clone(),
            namespace,
            policy: Some(Arc::new(self.policy())),
            ..UnitSource::default()
        }
    }

    pub(super) fn policy(&self) -> ReleasePolicy {
        let mut policy = match self.kind {
            Kind::FluxKustomization => flux::policy::of_kustomization(self),
            Kind::ResourceSet => flux::policy::of_resource_set(self),
            Kind::HelmRelease => flux::policy::of_release(self),
            Kind::Application | Kind::ApplicationSet => argo::policy::of(self),
            Kind::HelmOperatorRelease | Kind::K3sHelmChart | Kind::Helmfile => ReleasePolicy {
                tool: Tool::Helm,
                prunes: true,
                ..ReleasePolicy::default()
            },
        };
        policy.id = self.subject().id().into();
        if let Some(parent) = &self.lineage.policy {
            policy.is_suspended |= parent.is_suspended || self.is_passed_over_by(parent);
            policy.depends_on.extend(parent.depends_on.iter().cloned());
        }
        policy
    }

    fn is_passed_over_by(&self, parent: &Arc<ReleasePolicy>) -> bool {
        let head = ObjectHead {
            group: self
                .object
                .str_at("apiVersion")
                .split('/')
                .next()
                .unwrap_or_default(),
            kind: self.kind.name(),
            namespace: &self.namespace,
            name: &self.name,
            labels: &read(self.object.dig("metadata.labels")),
            annotations: &read(self.object.dig("metadata.annotations")),
        };
        ApplyRules::of(parent, &head).method == ApplyMethod::Skip
    }

    /// The ids of those of its own kind that `spec.dependsOn` names.
    pub(super) fn dependencies(&self) -> Vec<Str> {
        let id = |entry: &Setting| {
            let Reference {
                namespace, name, ..
            } = Reference::of(entry, &self.namespace);
            let subject = Subject {
                kind: self.kind.name(),
                namespace,
                name,
            };
            subject.id().into()
        };
        self.spec()
            .get("dependsOn")
            .items()
            .iter()
            .map(id)
            .collect()
    }

    pub(super) fn root(&self, source: Source, at: &At, unit: UnitSource) -> Root {
        Root {
            unseen: self.lineage.unseen.clone(),
            ..Root::new(source, at, unit)
        }
    }

    pub(super) fn release_root(&self, mut release: Release) -> Root {
        let mut unit = UnitSource {
            is_chart: true,
            ..self.unit(release.namespace.clone())
        };
        if let Some(policy) = unit.policy.as_mut().map(Arc::make_mut)
            && policy.tool == Tool::Helm
        {
            policy.marks.push(Mark::Helm {
                namespace: release.namespace.clone().unwrap_or("default".into()),
                name: release.name.clone(),
            });
        }
        let encrypted: Vec<_> = release
            .values
            .extract_if(.., |values| values.is_encrypted())
            .collect();
        let encrypted = encrypted
            .first()
            .map(|values| format!("the values in {}", values.at.origin.file()).into());
        let unseen = encrypted
            .or(release.chart.unseen())
            .or(self.lineage.unseen.clone());
        Root {
            subject: Some(self.subject()),
            unseen,
            ..self.root(Source::Release(Arc::new(release)), &self.at, unit)
        }
    }
}
