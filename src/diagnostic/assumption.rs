//! What keeps a failure from being proved.

use serde::Serialize;

use crate::text::Str;

/// Something that a verdict rests on and the input does not show. Any one of them makes an error a warning.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Assumption {
    /// The scheduler's choices can lead to the failure, and nothing proves that they must.
    Order,
    UnknownPools,
    /// The provider of this name may make a node for it, by settings that no snapshot shows.
    Provider(Str),
    /// Karpenter makes no node for this resource, unless a NodeOverlay tells it that some have it.
    NodeOverlay(Str),
    /// Neither the table nor a running node says how large an instance of this type is.
    UnknownInstanceType(Str),
    /// A pool that would help is defined in other manifests, which may be meant for another cluster.
    ForeignPool,
    /// The nodes that would do are cordoned or not ready for now.
    UnavailableNodes,
    /// An edited pool has replaced its nodes.
    NodesReplaced,
    /// The snapshot does not list every pod.
    UnseenPods,
    /// A HelmRelease or a failed render may hold what is missing.
    UncheckedSources,
    UnseenVolumes,
    /// The cluster has this, and it could not be read.
    Unread(String),
    /// The node has more of this resource than is allocatable now.
    UnhealthyDevices {
        resource: Str,
        node: Str,
    },
    /// It was rendered without this input.
    PartialRender(String),
    /// What is missing exists in this namespace, and the workload's own is assumed.
    AssumedNamespace(Str),
    /// Its pods seem to run under a namespace or release name other than the one that was assumed.
    AssumedIdentity,
    /// The object that it is compared with is in `default`, which also stands for no namespace at all.
    DefaultNamespace,
    /// The release has not been installed before.
    FirstInstall,
    /// What applies it asks the API server to refuse unknown fields.
    StrictClient,
    /// The Job of the last deploy is still there.
    JobKept,
    /// This workload is not in the manifests, and may be the one that was renamed.
    NotPruned(String),
    /// The workload that suffers is not among those that were asked about.
    OutsideManifests,
    /// Releases that each fit alone go to one cluster.
    DeployedTogether,
    /// The pods that are not ready stay so.
    Readiness,
    /// The DeviceClass of this name serves the resource from devices, which are not counted.
    DeviceClass(Str),
    UnknownRuntimeClass,
    /// An operator may change its pods, for the reason given.
    Operator(Str),
    /// No table describes this kind.
    UnknownKind(Str),
    /// The feature gate of this name is on.
    FeatureGate(&'static str),
    /// The API server's own configuration may exempt this from Pod Security.
    Exemption(String),
    /// Pods that Pod Security would refuse in the same way run now.
    AdmittedBefore,
    /// The cluster's Namespace has a label that its manifest lacks.
    NamespaceLabelKept,
    /// A queue, named by this label, may add tolerations.
    Queue(Str),
    /// Its namespace has default tolerations, and nothing shows whether the plugin that adds them is on.
    NamespaceTolerations,
    /// Its running pods tolerate more than it does, and nothing shows whether their template did.
    InjectedTolerations,
    /// Another scheduler, or whatever lifts its gates, may see it otherwise.
    ExternalScheduler,
    /// A placeholder stands for a part of the spec, or for the number of replicas.
    Placeholder,
    /// It, or the workload that it follows, makes no pods for now.
    Idle,
}

/// An assumption as a report gives it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Caveat {
    /// Programs read this, so it never changes.
    pub kind: &'static str,
    /// It follows "not an error, as". After a colon comes what would settle the matter.
    pub message: String,
}

impl Assumption {
    pub fn caveat(&self) -> Caveat {
        let (kind, message) = match self {
            Self::Order => (
                "order",
                "afflint could not prove that every order of placing the pods ends here".into(),
            ),
            Self::UnknownPools => (
                "unknown-pools",
                "this cluster may add nodes that would do: list its pools in the snapshot or under \
                 `nodePools` in the config, or pass --autoscaled or --fixed-nodes"
                    .into(),
            ),
            Self::Provider(name) => (
                "provider",
                format!(
                    "{name} may make nodes for it, by settings that no snapshot shows: check that \
                     they cover it, or pass --fixed-nodes"
                ),
            ),
            Self::NodesReplaced => (
"nodes-replaced",
"its pods go on running for as long as the old nodes stay".into(),
),
            Self::NodeOverlay(resource) => (
                "node-overlay",
                format!(
                    "Karpenter makes nodes for {resource} if a NodeOverlay declares it, which no \
                     snapshot shows"
                ),
            ),
            Self::UnknownInstanceType(name) => (
                "unknown-instance-type",
                format!("the size of a {name} is not known, and the pod may fit: check that it does"),
            ),
            Self::ForeignPool => (
                "foreign-pool",
                "other manifests define that pool; no node of this cluster is Karpenter's".into(),
            ),
            Self::UnavailableNodes => ("unavailable-nodes", "those nodes may come back".into()),
            Self::UnseenPods => (
                "unseen-pods",
                "the snapshot does not list every pod: `afflint snapshot` writes one that does"
                    .into(),
            ),
            Self::UncheckedSources => (
                "unchecked-sources",
                "a HelmRelease or a failed render went unchecked, and may supply what is missing"
                    .into(),
            ),
            Self::UnseenVolumes => (
                "unseen-volumes",
                "the snapshot lists no volumes: `afflint snapshot` writes one that does".into(),
            ),
            Self::Unread(what) => ("unread", format!("{what} could not be read, and may supply what is missing")),
            Self::UnhealthyDevices { resource, node } => ("unhealthy-devices", format!("node {node} has {resource} that is unhealthy for now: check its device plugin")),
            Self::PartialRender(input) => {
                ("partial-render", format!("it was rendered without {input}"))
            }
            Self::AssumedNamespace(namespace) => (
                "assumed-namespace",
                format!(
                    "namespace {namespace} may be the one meant: name it in the manifests or with \
                     --namespace"
                ),
            ),
            Self::AssumedIdentity => (
                "assumed-identity",
                "its namespace or release name is only assumed: name it in the manifests, with \
                 --namespace, or in the config"
                    .into(),
            ),
            Self::DefaultNamespace => (
                "default-namespace",
                "this takes its namespace to be `default`; name the real one with --namespace"
                    .into(),
            ),
            Self::FirstInstall => (
                "first-install",
                "an earlier install may have made the claim".into(),
            ),
            Self::StrictClient => (
                "strict-client",
                "Helm 3, and Argo CD without server-side apply, apply it without the field".into(),
            ),
            Self::JobKept => ("job-kept", "Jobs are often deleted between deploys".into()),
            Self::NotPruned(workload) => (
                "not-pruned",
                format!(
                    "{workload} is not in the manifests; if this replaces it and the apply prunes \
                     it, there may be room"
                ),
            ),
            Self::OutsideManifests => (
                "outside-manifests",
                "it is not among the manifests: leave out PATH to judge it".into(),
            ),
            Self::DeployedTogether => (
                "deployed-together",
                "each fits alone; in .afflint.yaml, give them one target if they share a cluster, \
                 or else a snapshot each"
                    .into(),
            ),
            Self::Readiness => (
                "readiness",
                "the pods that are not ready may yet become so".into(),
            ),
            Self::DeviceClass(name) => (
                "device-class",
                format!(
                    "DeviceClass {name} serves that resource from devices, whose allocation afflint \
                     does not simulate"
                ),
            ),
            Self::UnknownRuntimeClass => (
                "unknown-runtime-class",
                "its RuntimeClass is in neither the snapshot nor the manifests, and may add \
                 tolerations"
                    .into(),
            ),
            Self::Operator(because) => ("operator", because.to_string()),
            Self::UnknownKind(kind) => (
                "unknown-kind",
                format!("afflint does not know what a {kind} makes of these fields"),
            ),
            Self::FeatureGate(gate) => (
                "feature-gate",
                format!(
                    "this takes the feature gate {gate} to be on: if it is, list it under \
                     `featureGates` in the config"
                ),
            ),
            Self::Exemption(what) => (
                "exemption",
                format!("the API server may exempt {what} from Pod Security, which no snapshot shows"),
            ),
            Self::AdmittedBefore => (
                "admitted-before",
                "such pods run now, so they may be exempt or changed by a webhook, unless they are \
                 older than the namespace's label"
                    .into(),
            ),
            Self::NamespaceLabelKept => (
                "namespace-label-kept",
                "the Namespace's manifest lacks the label, so applying it may remove it".into(),
            ),
            Self::Queue(label) => (
                "queue",
                format!("the queue that {label} names may add tolerations"),
            ),
            Self::NamespaceTolerations => (
                "namespace-tolerations",
                "its namespace has default tolerations: say under `admissionPlugins` in \
                 .afflint.yaml whether PodTolerationRestriction is on"
                    .into(),
            ),
            Self::InjectedTolerations => (
                "injected-tolerations",
                "its running pods have such a toleration, which a webhook may add: a snapshot that \
                 lists their controller tells, or else --base"
                    .into(),
            ),
            Self::ExternalScheduler => (
                "external-scheduler",
                "another scheduler or a scheduling gate has a say".into(),
            ),
            Self::Placeholder => (
                "placeholder",
                "a placeholder stands for a part of the pod spec".into(),
            ),
            Self::Idle => (
                "idle",
                "a workload that is suspended or scaled to zero makes no pods".into(),
            ),
        };
        Caveat { kind, message }
    }
}
